"""Prints one GPU's peak under torch's own FSDP 2 with a fake process group, then under the simulated one."""

import torch
from torch import distributed
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._tools.fsdp2_mem_tracker import FSDPMemTracker
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor._sharding_prop import ShardingPropagator
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils._python_dispatch import _disable_current_modes

from ftlog_probe.device.meta import simulator
from ftlog_probe.device.meta.sharding.layout import of_fsdp

GPUS, WIDTH = 16, 2048


class Block(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Linear(WIDTH, 4 * WIDTH), torch.nn.ReLU(), torch.nn.Linear(4 * WIDTH, WIDTH))


def build():
    return torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), *(Block() for _ in range(6)))


def train(model, optimizer, device, after_step=lambda: None):
    for _ in range(2):
        model(torch.zeros(512, WIDTH, dtype=torch.bfloat16, device=device)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        after_step()


def real():
    # DTensor works out shapes on whole tensors, which the tracker would count.
    propagate = ShardingPropagator._propagate_tensor_meta_non_cached
    ShardingPropagator._propagate_tensor_meta_non_cached = _disable_current_modes()(propagate)
    distributed.init_process_group("fake", rank=0, world_size=GPUS, store=FakeStore())
    mesh = distributed.device_mesh.init_device_mesh("cpu", (GPUS,))
    with FakeTensorMode(allow_non_fake_inputs=True):
        model = build()
        for part in (*[*model][1:], model):
            fully_shard(part, mesh=mesh, mp_policy=MixedPrecisionPolicy(torch.bfloat16))
        optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
        with (tracker := FSDPMemTracker(model, optimizer)):
            train(model, optimizer, "cpu", tracker.reset_mod_stats)
    return tracker.get_tracker_snapshot("peak")[torch.device("cpu")]["Total"]


def simulated():
    gpu = simulator.install()
    workspaces = gpu.ledger.live
    with torch.device("meta"):
        model = build()
    gpu.shard(model, of_fsdp(True, {"transformer_layer_cls_to_wrap": "Block"}, GPUS, "bfloat16"))
    with gpu.counting:
        train(model, torch.optim.AdamW(model.parameters(), foreach=False), "meta")
    return gpu.ledger.peak - workspaces


if __name__ == "__main__":
    print(real(), simulated())
