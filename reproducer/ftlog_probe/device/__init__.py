"""The pretend GPU: the CPU for values, and the meta device for memory.

The user's code sees the configured GPU. The libraries see none and take their CPU paths, and whoever names a CUDA
device gets the stand-in.
"""
