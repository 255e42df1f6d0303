"""CUDA's dropout keeps a mask of one byte for each element. Elsewhere the mask has the input's dtype."""

from typing import Any

import torch
from torch.nn import functional


def install() -> None:
    original = functional.dropout

    def dropout(input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
        if input.is_meta and training and 0 < p < 1 and not inplace:
            return torch.native_dropout(input, p, True)[0]
        return original(input, p, training, inplace)

    functional.dropout = dropout
