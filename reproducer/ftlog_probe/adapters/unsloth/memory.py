"""At full size: those parts of unsloth that cannot run on the meta device, as what they allocate."""

import sys
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.utils.checkpoint import CheckpointFunction

from ftlog_probe.adapters.unsloth import put_in_place
from ftlog_probe.adapters.unsloth.kernels import multiply
from ftlog_probe.core.calls import pass_on, replace
from ftlog_probe.device.view import sees_gpu

_SMALLEST_OFFLOADED = 2 << 20
_LOSSES = "unsloth_zoo.fused_losses.cross_entropy_loss"
_buffers: dict[str, Any] = {}


def _buffer(name: str, count: int, dtype: Any) -> Any:
    """One that is kept, and only grows."""
    if name not in _buffers or len(_buffers[name]) < count or _buffers[name].dtype != dtype:
        _buffers.pop(name, None)
        with torch.inference_mode(False):
            _buffers[name] = torch.empty(count, dtype=dtype, device="meta")
    return _buffers[name][:count]


def _dequantize(
    weight: Any, quant_state: Any = None, out: Any = None, use_global_buffer: bool = False, **_: Any
) -> Any:
    if quant_state is None:
        return weight
    shape, dtype = quant_state.shape, quant_state.dtype
    if use_global_buffer:
        out = _buffer("weight", shape[0] * shape[1], dtype).view(shape)
    elif out is None:
        out = torch.empty(shape, dtype=dtype, device="meta")
    return out.t() if len(weight) == 1 else out


def _checkpoint(function: Any, keeps_random_state: bool, *args: Any) -> Any:
    """A layer's input waits on the host, and comes back through a buffer."""
    first = id(args[0]) if args else None

    def send(tensor: Any) -> Any:
        if id(tensor) != first or not tensor.requires_grad or tensor.nbytes <= _SMALLEST_OFFLOADED:
            return tensor.detach()
        _buffer("offloading", tensor.nbytes, torch.uint8)
        return tensor.shape, tensor.dtype

    def fetch(sent: Any) -> Any:
        return sent if torch.is_tensor(sent) else torch.empty(sent[0], dtype=sent[1], device="meta")

    with torch.autograd.graph.saved_tensors_hooks(send, fetch):
        return pass_on(CheckpointFunction.apply, function, keeps_random_state, *args)


class _ChunkedLoss(torch.autograd.Function):  # type: ignore[misc]
    """Makes the gradients on the way. Compiled, a chunk takes its logits and their gradient."""

    @staticmethod
    def forward(context: Any, rows: Any, weight: Any, chunk: int) -> Any:
        context.save_for_backward(torch.empty_like(rows), torch.empty_like(weight) if weight.requires_grad else None)
        logits = weight.new_empty(chunk, len(weight)), weight.new_empty(chunk, len(weight))
        if weight.requires_grad and chunk:
            torch.mm(logits[1].t(), weight.new_empty(chunk, weight.shape[1]))
        return rows.new_empty((), dtype=torch.float32)

    @staticmethod
    def backward(context: Any, _: Any) -> Any:
        return *(each if each is None else each.detach() for each in context.saved_tensors), None


def _fused_loss(trainer: Any, hidden_states: Any, lm_head_weight: Any, *_: Any, **options: Any) -> Any:
    (rows, length), losses = hidden_states.shape[:2], sys.modules[_LOSSES]
    chunks = losses.get_chunk_size(rows, length, len(lm_head_weight), target_gb=options.get("target_gb"))
    return _ChunkedLoss.apply(hidden_states, lm_head_weight, -(-rows * length // chunks))


def _cut_loss(hidden_states: Any, lm_weight: Any, *_: Any, **__: Any) -> Any:
    return _ChunkedLoss.apply(hidden_states, lm_weight, 0)


def _attend(*args: Any, **kwargs: Any) -> Any:
    """The simulator's, which was not there yet when unsloth took torch's."""
    return pass_on(functional.scaled_dot_product_attention, *args, **kwargs)


def _attend_as_xformers(query: Any, key: Any, value: Any, *_: Any, **__: Any) -> Any:
    """unsloth installs xformers, which needs no mask, and gets a copy of the keys for each head while it trains."""
    if (groups := query.shape[1] // key.shape[1]) > 1:
        if not torch.is_grad_enabled():
            return torch.empty_like(query)
        key, value = (each.unsqueeze(2).expand(-1, -1, groups, -1, -1).flatten(1, 2) for each in (key, value))
    return _attend(query, key, value)


def install() -> None:
    stand_ins = {
        "fast_dequantize": _dequantize,
        "fast_gemv": partial(multiply, partial(_dequantize, use_global_buffer=True)),
        "fused_linear_cross_entropy": _cut_loss,
        "scaled_dot_product_attention": _attend,
    }
    if hasattr(sys.modules.get(_LOSSES), "_use_chunked_ce"):  # a later loss has Triton kernels, and is not compiled
        replace(sys.modules[_LOSSES], _FUSED_CE_COMPILE_DISABLED=False)
    else:
        stand_ins["unsloth_fused_ce_loss"] = _fused_loss
    put_in_place(stand_ins)
    put_in_place({"scaled_dot_product_attention": _attend_as_xformers}, ("unsloth",))
    checkpointing = sys.modules["unsloth_zoo.gradient_checkpointing"]
    replace(checkpointing.UnslothCheckpointFunction, apply=staticmethod(_checkpoint))
    _hide_the_meta_device()


def _hide_the_meta_device() -> None:
    """It takes a weight there for one that failed to load, and two at the address 0 for tied ones."""
    is_meta, address = torch.Tensor.is_meta.__get__, torch.Tensor.data_ptr

    def data_ptr(self: Any) -> Any:
        is_hidden = is_meta(self) and sees_gpu(sys._getframe(1))
        return self.untyped_storage()._cdata + self.storage_offset() * self.itemsize if is_hidden else address(self)

    replace(torch.Tensor, data_ptr=data_ptr)
    replace(torch.Tensor, is_meta=property(lambda self: is_meta(self) and not sees_gpu(sys._getframe(1))))
