"""Makes a job small: a narrow random copy of the real architecture, and short epochs."""
