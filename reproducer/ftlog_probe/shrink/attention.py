"""Attention over long rows would take most of a miniature's time, and what a random model attends to means nothing."""

from typing import Any

_KEYS, _LONG = 32, 256


def with_few_keys(query: Any, key: Any, value: Any, mask: Any, options: dict[str, Any]) -> tuple[Any, Any, Any, Any]:
    """The keys, values, mask and options to attend with. A call that torch might refuse is left as it is."""
    if 0 < (options.get("dropout_p") or 0) < 1:  # with it, a CPU builds the whole table of scores
        options = options | {"dropout_p": 0.0}
    is_plain = query.ndim == key.ndim == value.ndim == 4 and key.shape[2] == value.shape[2]
    if not is_plain or min(query.shape[2], key.shape[2]) < _LONG:
        return key, value, mask, options
    if mask is not None:
        scores = (*query.shape[:3], key.shape[2])
        fits = 2 <= mask.ndim <= 4 and all(
            own in (1, due) for own, due in zip(mask.shape[::-1], scores[::-1], strict=False)
        )
        if not fits or options.get("is_causal"):
            return key, value, mask, options
        mask = mask.new_ones(1, _KEYS)  # its dtype and place are still checked
    return key[:, :, :_KEYS], value[:, :, :_KEYS], mask, options | {"is_causal": False}
