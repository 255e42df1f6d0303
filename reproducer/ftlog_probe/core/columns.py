"""The tensors of a batch, whatever holds them."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any


def columns_of(batch: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each with its keys, joined by dots. A long list is one column's rows, and is passed over."""
    if isinstance(batch, sys.modules["torch"].Tensor):
        yield name or "0", batch
    elif isinstance(batch, Mapping) or (isinstance(batch, list | tuple) and len(batch) <= 8):
        for key, value in batch.items() if isinstance(batch, Mapping) else enumerate(batch):
            yield from columns_of(value, f"{name}.{key}".lstrip("."))
