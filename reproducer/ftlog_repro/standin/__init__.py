"""A stand-in for the run, written from its settings, for when a log, a case or a script is all there is."""
