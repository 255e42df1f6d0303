"""Shrinks a config where it is read, or else where a model is built from it, so that script and model agree."""

import contextlib
import copy
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from ftlog_probe.core import config as probe_config
from ftlog_probe.core import events, journal
from ftlog_probe.shrink import sizes

REAL = "ftlog_real_sizes"  # kept on the config, so that it follows copies, and a saved model into another process
# A control keeps a small model as it is. A large one gets another narrow width, and the script is told the real one.
_MOST_REAL_WEIGHTS, _OTHER_WIDTH_BY = 200_000_000, 16
widths: set[tuple[int, int]] = set()  # real and narrow
shrunk_names: set[str] = set()
_built: dict[tuple[type, str], Any] = {}
_emitted: set[tuple[int, int]] = set()
_is_full_size = ContextVar("is_full_size", default=False)
_is_aside = ContextVar("is_aside", default=False)


def parts(config: Any) -> Iterator[Any]:
    yield config
    for value in list(vars(config).values()):
        if hasattr(value, "to_diff_dict") and hasattr(value, "model_type"):
            yield from parts(value)


def is_shrunk(config: Any) -> bool:
    return any(vars(part).get(REAL) for part in parts(config))


def shrink(config: Any) -> None:
    if _is_full_size.get():
        return
    is_control = probe_config.get().real_widths
    is_kept = is_control and sum(sizes.weights(vars(part)) for part in parts(config)) <= _MOST_REAL_WEIGHTS
    for part in parts(config):
        values = vars(part)
        changes = {} if is_kept else sizes.narrowed(values, _OTHER_WIDTH_BY if is_control else 0)
        values[REAL] = values.get(REAL, {}) | {name: values[name] for name in changes}
        values.update(changes)
        shrunk_names.update(values[REAL])
        pairs = {name: (real, values[name]) for name, real in values[REAL].items() if type(values.get(name)) is int}
        widths.update(pair for name, pair in pairs.items() if sizes.is_width(name))
        # A count of heads such as 2 would be found in any message.
        if news := {pair for pair in pairs.values() if pair[1] > 16} - _emitted:
            _emitted.update(news)
            journal.emit(events.Shrunk(sorted(news)))


@contextlib.contextmanager
def aside() -> Iterator[None]:
    """For a model that is built here and is not the script's."""
    token = _is_aside.set(True)
    try:
        yield
    finally:
        _is_aside.reset(token)


def is_aside() -> bool:
    return _is_aside.get()


def full_size(model_class: Any, config: Any) -> Any:
    """The real model, on the meta device."""
    import torch

    config = copy.deepcopy(config)
    for part in parts(config):
        vars(part).update(vars(part).pop(REAL, {}))
    token = _is_full_size.set(True)
    try:
        with aside(), torch.device("meta"):
            return model_class(config)
    finally:
        _is_full_size.reset(token)


def dimensions() -> set[tuple[int, int]]:
    """Each real dimension of a weight with its narrow one, also those that are derived, as a fused projection's is."""
    import torch

    pairs = set(widths)
    for (model_class, _), config in list(_built.items()):
        # A class may take more than a config, or have failed in the script too.
        with contextlib.suppress(Exception), aside(), torch.device("meta"):
            real, narrow = full_size(model_class, config).state_dict(), model_class(copy.deepcopy(config)).state_dict()
            for name in real.keys() & narrow.keys():
                pairs.update(zip(real[name].shape, narrow[name].shape, strict=False))
    return pairs


def note_built(model_class: type, config: Any) -> None:
    if not _is_aside.get():
        shrink(config)
        _built.setdefault((model_class, str([vars(part)[REAL] for part in parts(config)])), config)
