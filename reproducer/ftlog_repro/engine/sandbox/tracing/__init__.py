"""Does for a job what namespaces and overlays would, where they are not to be had, by tracing its system calls.

The job's writes go to copies, and its signals and connections reach only its own processes. Where the kernel can keep
the real files read-only too, a call that is missed here fails, and changes nothing.

PRoot traces in the same way, but has no copy-on-write and is not on PyPI. sandlock copies only one folder, and confines
signals only from Linux 6.12.
"""
