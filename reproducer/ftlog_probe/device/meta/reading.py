"""A job reads and prints tensors that have no values here. torch would refuse, and the dispatch mode has an answer."""

from typing import Any

import torch

from ftlog_probe.core.calls import wrap
from ftlog_probe.device.meta.dispatch import Dispatch


def install(dispatch: Dispatch) -> None:
    tensor_class = torch.Tensor

    def read(original: Any, tensor: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not tensor.is_meta:
            return original(tensor, *args, **kwargs)
        with dispatch.in_force():
            return original(tensor, *args, **kwargs)

    def read_a_copy(original: Any, tensor: Any, /, *args: Any, **kwargs: Any) -> Any:
        return original(tensor.detach().cpu() if tensor.is_meta else tensor, *args, **kwargs)

    for name in ("item", "cpu", "__bool__", "__float__", "__int__"):
        wrap(tensor_class, name)(read)
    for name in ("tolist", "numpy"):
        wrap(tensor_class, name)(read_a_copy)
    torch.nn.parameter.UninitializedTensorMixin._allowed_methods.append(tensor_class.cpu)

    @wrap(tensor_class, "to")
    def _(original: Any, tensor: Any, /, *args: Any, **kwargs: Any) -> Any:
        if str(args[0] if args and not torch.is_tensor(args[0]) else kwargs.get("device")) == "cpu":
            return read(original, tensor, *args, **kwargs)
        return original(tensor, *args, **kwargs)

    @wrap(tensor_class, "__format__")
    def _(original: Any, tensor: Any, spec: str) -> Any:
        return format(tensor.item(), spec) if tensor.is_meta and not tensor.dim() else original(tensor, spec)
