"""The sources of what is known about a run: its log, its script and its config."""
