"""The pretend GPU: the CPU for values, and the meta device for memory.

The user's code sees the configured GPU. The libraries see none and take their CPU paths, and whoever names a CUDA
device gets the stand-in. In a miniature each tensor also remembers where it would really be, and what CUDA would refuse
is refused.
"""
