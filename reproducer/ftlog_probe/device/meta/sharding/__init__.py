"""One GPU's share of a run under FSDP or ZeRO. `layout` reads their configs, and `Simulator.shard` takes the result.

Neither library runs: FSDP refuses the meta device, and DeepSpeed need not be installed. The model's own forward and
backward passes do, and hooks allocate the shards and buffers that the library would, on the streams that it uses.
"""
