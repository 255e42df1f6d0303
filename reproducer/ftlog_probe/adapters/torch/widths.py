"""A layer whose width is written out in the script gets the miniature's output at the width of the real model.

So a right width works, and a wrong one fails with the real run's figures.
"""

from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.core.calls import wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.shrink import configs

# Each kind of layer: the attribute with the width that it takes, and the axis that has it.
_LAYERS = {
    "Linear": ("in_features", -1),
    "LayerNorm": ("normalized_shape", -1),
    "RMSNorm": ("normalized_shape", -1),
    "BatchNorm1d": ("num_features", 1),
    "Conv1d": ("in_channels", -2),
    "LSTM": ("input_size", -1),
    "GRU": ("input_size", -1),
    "RNN": ("input_size", -1),
}


def real_width(given: int, wanted: int) -> int:
    """What the real model would hand over where the miniature hands over `given`, as far as that is sure."""
    for real, narrow in configs.widths:
        # Several outputs may be joined, with further features beside them.
        copies, rest = divmod(wanted - given, real - narrow or wanted)
        if not rest and 0 < copies * narrow <= given:
            return wanted
    reals = {real for real, narrow in configs.widths if narrow == given}
    is_from_config = any(wanted % narrow == 0 and wanted <= 4 * narrow for _, narrow in configs.widths)
    return reals.pop() if len(reals) == 1 and not is_from_config else given


def _widened(tensor: Any, axis: int, width: int) -> Any:
    import torch

    return tensor.index_select(axis, torch.arange(width, device=tensor.device) % tensor.shape[axis])


def _narrowed(output: Any, axis: int, given: int) -> Any:
    """What comes out at the real width may be added to what went in."""
    if hasattr(output, "shape") and (output.shape[axis], given) in configs.widths:
        return output.narrow(axis, 0, given).contiguous()
    return output


@adapter.patch("torch", Mode.MINIATURE)
def _widen_inputs(torch: Any) -> None:
    def patch(layer_class: Any, attribute: str, axis: int) -> None:
        @wrap(layer_class, "forward")
        def forward(original: Any, layer: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
            is_packed = isinstance(input, torch.nn.utils.rnn.PackedSequence)
            tensor = input.data if is_packed else input
            if not (configs.widths and isinstance(tensor, torch.Tensor) and tensor.ndim > (axis != -1)):
                return original(layer, input, *args, **kwargs)
            wanted, given = getattr(layer, attribute), tensor.shape[axis]
            wanted = wanted[-1] if isinstance(wanted, tuple) else wanted
            if given == wanted or (width := real_width(given, wanted)) == given:
                return original(layer, input, *args, **kwargs)
            tensor = _widened(tensor, axis, width)
            output = original(layer, input._replace(data=tensor) if is_packed else tensor, *args, **kwargs)
            return _narrowed(output, axis, given)

    for name, (attribute, axis) in _LAYERS.items():
        if hasattr(torch.nn, name):
            patch(getattr(torch.nn, name), attribute, axis)

    @wrap(torch.nn.MultiheadAttention, "forward")
    def attend(original: Any, layer: Any, query: Any, key: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
        given = query.shape[-1]
        if (layer.embed_dim, given) not in configs.widths:
            return original(layer, query, key, value, *args, **kwargs)
        inputs = [
            _widened(each, -1, layer.embed_dim) if each.shape[-1] == given else each for each in (query, key, value)
        ]
        output, weights = original(layer, *inputs, *args, **kwargs)
        return _narrowed(output, -1, given), weights


@adapter.patch("torch", PRETEND, optional="TorchScript")
def _script_the_real_layers(torch: Any) -> None:
    """TorchScript reads the source of the function within a wrapper, but would look its names up in the wrapper."""

    @wrap(torch._jit_internal, "get_closure")
    def names(original: Any, function: Any) -> Any:
        while getattr(function, "__globals__", None) is wrap.__globals__:
            function = function.__wrapped__
        return original(function)
