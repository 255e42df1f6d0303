"""A softmax over a whole vocabulary would take most of the time and RAM, and a random model's loss means nothing.

So the libraries' own losses for language models run over the tokens that the batch holds. Logits keep their real shape.
"""

from typing import Any

LARGE = 16_000


def few_tokens(labels: Any, vocabulary: int, ignored: int = -100) -> tuple[Any, Any] | None:
    """Some ids, and the labels as places among them. None where a label is wrong, which the library must find."""
    import torch

    if labels.is_meta or labels.dtype != torch.long or vocabulary < LARGE:
        return None
    used = labels[labels != ignored]
    if ((used < 0) | (used >= vocabulary)).any():
        return None
    ids = torch.cat([used, torch.arange(64, device=used.device)]).unique()
    return ids, torch.where(labels == ignored, labels, torch.searchsorted(ids, labels.contiguous()))
