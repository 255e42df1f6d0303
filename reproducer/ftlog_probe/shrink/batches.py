"""A batch for replayed steps. A loss of the user's own over a whole vocabulary is most of what is left of one."""

from collections.abc import MutableMapping
from typing import Any

from ftlog_probe.core.columns import columns_of
from ftlog_probe.observe import model
from ftlog_probe.observe.state import run
from ftlog_probe.observe.tally import IGNORED
from ftlog_probe.shrink.losses import LARGE

_TOKENS = 8


def with_few_tokens(batch: Any) -> Any:
    """Tokens are left out evenly, and each row keeps its last label. A batch that is not one table of them stays as it is."""
    columns = dict(columns_of(batch))
    shapes = {tensor.shape for tensor in columns.values()}
    is_table = len(shapes) == 1 and len(shape := shapes.pop()) == 2 and "position_ids" not in columns
    is_large = model.is_language_model(run.model) and (model.embedding_rows(run.model) or 0) >= LARGE
    if not (is_large and is_table) or shape[1] <= 2 * _TOKENS or any("." in name for name in columns):
        return batch
    places = {*range(0, shape[1], shape[1] // _TOKENS)}
    for row in columns.get("labels", [*columns.values()][-1]).tolist():
        places.add(max((place for place, label in enumerate(row) if label != IGNORED), default=0))

    def cut(value: Any) -> Any:
        return value[:, sorted(places)] if any(value is each for each in columns.values()) else value

    if isinstance(batch, MutableMapping):
        batch.update({name: cut(value) for name, value in batch.items()})
        return batch
    return type(batch)(map(cut, batch)) if type(batch) in (list, tuple) else cut(batch)
