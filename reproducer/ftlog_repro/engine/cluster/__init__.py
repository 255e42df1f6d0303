"""The pretend cluster: stand-ins for the programs that a job's scripts call on the machine that trains."""
