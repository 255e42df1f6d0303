"""Supervises the real job of `ftlog run`: its output, signals and stalls, and the recording."""
