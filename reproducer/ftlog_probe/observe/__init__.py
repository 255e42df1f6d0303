"""What the probe sees of a job: its settings, and in a rehearsal its rows, its updates and its files."""
