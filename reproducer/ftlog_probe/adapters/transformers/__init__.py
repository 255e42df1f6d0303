"""transformers."""

from ftlog_probe.core.adapter import Adapter

adapter = Adapter("transformers", oldest="4.40", newest="5.27")

# Those that observe come last, and so see what the user's code asked for.
from ftlog_probe.adapters.transformers import attention, loading, generation, memory, trainer  # noqa
from ftlog_probe.adapters.transformers import sharding, models, tokenizers, settings  # noqa
