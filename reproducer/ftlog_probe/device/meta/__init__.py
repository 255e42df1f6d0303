"""The meta device plays the GPU: a run at full size, with tensors that have a shape and no data.

`simulator.install` is the way in. Each policy module restates one thing that CUDA does differently. They patch torch
for good and use its private interfaces, so they belong in a child process, and are tried by a self-test.
"""
