"""What every part of the probe stands on: its config, its journal, and the ways to patch a library."""
