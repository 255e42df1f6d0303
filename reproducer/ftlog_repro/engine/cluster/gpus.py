"""The GPUs that a job is told of, where Slurm's options name them."""

import re
from dataclasses import replace

from ftlog.base.sizes import parse_size
from ftlog.run.gpus import find_gpu
from ftlog_probe.core.config import Config
from ftlog_repro.engine.cluster.allocation import Allocation, Options


def with_gpus_of(options: Options, config: Config) -> Config:
    """What the user has said comes first. Sites are listed only where the user has named a GPU."""
    asked = Allocation.of(options)
    if asked.gpus and not config.is_count_stated:
        # Two nodes with one GPU each are played by two ranks of this machine.
        is_exact = asked.gpus > 1 or asked.nodes == 1
        config = replace(config, gpu_count=asked.gpus, is_count_stated=is_exact, is_gpu_stated=True)
    # Many sites choose the type by a feature or a queue. One that offers a choice names none.
    names = [asked.kind, *(options.get(name, "") for name in ("constraint", "partition"))]
    found = [gpu for name in names if not re.search("[|,]", name) and (gpu := find_gpu(name))]
    if config.lists_sites or not found:
        return config
    gpu = found[0]
    if not re.search(r"\d\d ?g", asked.kind.lower()) and (size := re.search(r"(?i)\d\dg", names[1])):
        gpu = find_gpu(f"{gpu.name} {size[0]}") or gpu  # as with --gres=gpu:a100 --constraint=80gb
    sized = gpu if gpu.memory else find_gpu(gpu.name)
    memory = parse_size(str(sized and sized.memory))
    config = replace(config, gpu_name=gpu.name, gpu_capability=gpu.capability)
    return replace(config, gpu_memory=memory.bytes) if memory else config


def is_unknown(kind: str) -> bool:
    return bool(kind) and not find_gpu(kind)
