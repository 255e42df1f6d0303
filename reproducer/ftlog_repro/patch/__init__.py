"""Writes a fix into the user's files. `candidates` proposes the edits, and `reread` or `rehearsed` accepts one."""
