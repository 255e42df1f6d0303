"""Only its release is recorded, which ZeRO's memory depends on. A rehearsal keeps the other libraries from starting it."""

from ftlog_probe.core.adapter import Adapter

adapter = Adapter("deepspeed")
