"""Runs a notebook's cells in the job's own IPython, as "Run all" does."""
