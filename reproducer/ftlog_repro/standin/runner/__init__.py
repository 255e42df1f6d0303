"""Builds a small run from settings and trains it with the real libraries.

Nothing here imports ftlog, and every setting arrives as JSON data. The settings are untrusted:
only those named in this package ever reach a library.
"""
