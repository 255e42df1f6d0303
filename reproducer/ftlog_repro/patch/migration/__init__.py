"""Carries code that was written for older releases of the libraries over to the installed ones."""
