"""Whether what the job saves gives the trained model back: each weight that learnt, or is new, must be in some file."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.device import sharding
from ftlog_probe.observe.state import run, stage
from ftlog_probe.observe.updates import trained

# Wide enough for a weight that is saved in half precision.
_TOLERANCE = 0.01


@dataclass
class Saves:
    new_heads: dict[int, Any] = field(default_factory=dict)
    covered: set[int] = field(default_factory=set)
    # Within a save whose files will not load as the model that they hold.
    is_unloadable: bool = False


saves = Saves()


def saving(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not run.steps:
        return original(*args, **kwargs)
    with stage("save"):
        result = original(*args, **kwargs)
    saved, target = [*args, *kwargs.values()][:2]
    path = os.fspath(target) if isinstance(target, str | os.PathLike) else ""
    if not sharding.running:  # what learns is then a shard, which matches nothing in the file
        _account_for([] if saves.is_unloadable else list(_tensors(saved)), path)
    return result


def _account_for(tensors: list[Any], path: str) -> None:
    """Weights are matched by their size and their values, since each library has its own names for them."""
    sums: dict[int, list[float]] = {}
    due = {key: weight for key, weight in (trained | saves.new_heads).items() if key not in saves.covered}
    sizes = {weight.numel() for weight in due.values()}
    for tensor in (tensor for tensor in tensors if tensor.numel() in sizes):
        sums.setdefault(tensor.numel(), []).append(_magnitude(tensor))
    for key, weight in due.items():
        own = _magnitude(weight) if weight.numel() in sums else 0
        if any(abs(other - own) <= _TOLERANCE * own for other in sums.get(weight.numel(), ())):
            saves.covered.add(key)
    names = {id(weight): name for name, weight in run.model.named_parameters()} if run.model is not None else {}
    # peft trains and saves a copy of a head, and keeps the first beside it.
    lacking = [key for key in due if key not in saves.covered and "original_module" not in names.get(key, "")]
    # A new head matters only in the model that was trained.
    lacking = [key for key in lacking if key in trained or key in names]
    if saves.covered or path.endswith((".safetensors", "model.bin")):
        unsaved = [names.get(key) or f"a weight of your own of shape {list(due[key].shape)}" for key in lacking]
        journal.observed({"seen.unsaved": unsaved, "seen.saved_to": os.path.dirname(path) or path or "a stream"})


def _magnitude(tensor: Any) -> float:
    return float(tensor.detach().abs().sum(dtype=float))


def _tensors(saved: Any, depth: int = 0) -> Iterator[Any]:
    import torch

    if isinstance(saved, torch.nn.Module):
        saved = saved.state_dict()
    if torch.is_tensor(saved):
        yield saved
    elif isinstance(saved, Mapping | list | tuple) and depth < 4:
        for value in saved.values() if isinstance(saved, Mapping) else saved:
            yield from _tensors(value, depth + 1)
