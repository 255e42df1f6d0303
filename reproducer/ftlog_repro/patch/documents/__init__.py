"""A file as the texts that can be edited, each in one language, and the way back from them to the file."""
