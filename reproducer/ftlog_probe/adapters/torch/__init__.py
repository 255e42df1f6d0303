"""torch. Its private parts that the memory simulator uses are in `device.meta`, which tests itself."""

from ftlog_probe.core.adapter import Adapter

adapter = Adapter("torch", oldest="2.3", newest="2.13")

# Those that observe come last, and so see what the user's code asked for.
from ftlog_probe.adapters.torch import cuda, tensors, tracking, precision, distributed, fsdp, widths  # noqa
from ftlog_probe.adapters.torch import recording, training, absent_weights  # noqa
