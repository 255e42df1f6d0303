"""Learns which model a loader's batches go to, and as which arguments, from the first call after its first batch.

A loop may rename or change a column on the way. A replay must know, or it would blame a healthy row.
The models' `__call__` is replaced only until that call, so later steps run none of this.
"""

import inspect
import sys
from collections import deque
from typing import Any

from ftlog_probe.core import events, journal
from ftlog_probe.core.calls import hide_frame, safely, unseen
from ftlog_probe.observe import model as models
from ftlog_probe.record import batches

_MOST_AHEAD = 1024
_MOST_COMPARED = 1 << 19

model_classes: list[Any] = []  # from the adapters
_known: set[int] = set()
_waiting: deque[tuple[int, dict[str, Any]]] = deque(maxlen=_MOST_AHEAD)
_armed: list[Any] = []
_uses_modes = False


def expect(loader: int, columns: dict[str, Any]) -> None:
    if loader in _known or not columns:
        return
    _waiting.append((loader, {name: _mark(tensor) for name, tensor in columns.items()}))
    if len(_waiting) == _MOST_AHEAD:  # this loader feeds no model that can be replayed
        _disarm()
        _known.add(loader)
        _waiting.clear()
        return
    for owner in model_classes:
        if "__call__" not in vars(owner):
            owner.__call__ = _first_call
            _armed.append(owner)


@unseen
def _first_call(model: Any, /, *args: Any, **kwargs: Any) -> Any:
    torch = sys.modules["torch"]
    if not _is_compiling(torch):
        safely(_see, model, args, kwargs)
    try:
        return torch.nn.Module.__call__(model, *args, **kwargs)
    except BaseException as error:
        hide_frame(error)
        raise


def _is_compiling(torch: Any) -> bool:
    return hasattr(torch, "compiler") and hasattr(torch.compiler, "is_compiling") and torch.compiler.is_compiling()


def _disarm() -> None:
    while _armed:
        del _armed.pop().__call__


def _see(called: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    global _uses_modes
    torch = sys.modules["torch"]
    _disarm()
    if not _waiting:
        return
    loader, marks = _waiting[-1][0], [*_waiting]
    _known.add(loader)
    _waiting.clear()
    model = models.inside(called)
    given = dict(zip(inspect.signature(model.forward).parameters, args, strict=False)) | kwargs
    tensors = {name: value for name, value in given.items() if torch.is_tensor(value) and value.ndim}
    fed = {name: _mark(value.detach().cpu()) for name, value in tensors.items() if value.numel() <= _MOST_COMPARED}
    matches = [_columns_of(fed, columns) for number, columns in marks if number == loader]
    best = max(matches, key=len)
    # Some loops never call `train()`, and some evaluate with gradients on.
    _uses_modes |= model.training
    is_training = torch.is_grad_enabled() and (model.training or not _uses_modes)
    arguments = {name: {"column": best.get(name), "dimensions": value.ndim} for name, value in tensors.items()}
    kind, kinds = models.library_class(model), type(model).__mro__
    is_own = any("forward" in vars(each) for each in kinds[: kinds.index(kind)])
    config = model.config.to_dict()
    if "vocab_size" in config:
        config["vocab_size"] = models.embedding_rows(model) or config["vocab_size"]
    tokens = max(map(len, models.length_as_loaded), default=None)
    journal.emit(events.Fed(loader, is_training, arguments, tokens, kind.__name__, is_own, config))
    if is_training:
        models.describe(model)


def _columns_of(fed: dict[str, Any], columns: dict[str, Any]) -> dict[str, str]:
    """Labels often equal the tokens, so a column of the argument's own name goes first."""
    return {
        name: column
        for name, mark in fed.items()
        for column in [*(column for column in (name, *columns) if mark and columns.get(column) == mark)][:1]
    }


def _mark(tensor: Any) -> Any:
    """Equal for equal tensors, also where one is squeezed."""
    data = batches.bytes_of(tensor)
    if not data:
        return None
    return (tensor.dtype, tensor.shape[:1], [size for size in tensor.shape[1:] if size != 1], hash(bytes(data)))
