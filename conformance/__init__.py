"""Holds the pretend GPU against a real one: `python -m conformance`."""
