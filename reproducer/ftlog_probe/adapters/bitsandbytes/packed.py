"""At full size: the real layers around weights of the packed shapes, and the optimizers' state."""

from typing import Any

import torch

# The library's own block sizes and thresholds.
_BLOCK, _NESTED_BLOCK, _STATE_BLOCK = 64, 256, 256
_SMALLEST_8BIT, _SMALLEST_PAGED = 4096, 100_000


def packed_layer(layer: Any, outputs: int, inputs: int, config: Any) -> Any:
    dtype = layer.weight.dtype
    packed = _layer_8bit(outputs, inputs) if config.load_in_8bit else _layer_4bit(outputs, inputs, dtype, config)
    packed.bias = layer.bias
    return packed


def _empty(*shape: int, dtype: Any = torch.float32) -> Any:
    return torch.empty(shape, dtype=dtype, device="meta")


def _layer_8bit(outputs: int, inputs: int) -> Any:
    from bitsandbytes import nn

    layer = nn.Linear8bitLt(inputs, outputs, False, has_fp16_weights=False, threshold=6.0, device="meta")
    layer.weight = weight_8bit(outputs, inputs)
    return layer


def weight_8bit(outputs: int, inputs: int) -> Any:
    from bitsandbytes import nn

    packed = _empty(outputs, inputs, dtype=torch.int8)
    return nn.Int8Params(packed, requires_grad=False, CB=packed, SCB=_empty(outputs))


def _layer_4bit(outputs: int, inputs: int, dtype: Any, config: Any) -> Any:
    from bitsandbytes import nn

    layer = nn.Linear4bit(inputs, outputs, False, config.bnb_4bit_compute_dtype, quant_type="nf4", device="meta")
    layer.weight = weight_4bit(outputs, inputs, dtype, config.bnb_4bit_use_double_quant, layer)
    return layer


def weight_4bit(outputs: int, inputs: int, dtype: Any, is_double: bool, layer: Any) -> Any:
    from bitsandbytes import nn
    from bitsandbytes.functional import QuantState

    blocks = -(-outputs * inputs // _BLOCK)
    nested = QuantState(_empty(-(-blocks // _NESTED_BLOCK)), None, _empty(256), _NESTED_BLOCK, None, torch.float32)
    state = QuantState(
        _empty(blocks, dtype=torch.uint8 if is_double else torch.float32), torch.Size((outputs, inputs)), _empty(16),
        _BLOCK, "nf4", dtype, _empty() if is_double else None, nested if is_double else None,
    )  # fmt: skip
    if layer is not None:
        layer.quant_state = state
    packed = _empty(-(-outputs * inputs // 2), 1, dtype=torch.uint8)
    return nn.Params4bit(packed, False, state, quant_type="nf4", module=layer, bnb_quantized=True)


class OptimizerState(torch.optim.Optimizer):  # type: ignore[misc]
    """Allocates what a bitsandbytes optimizer does. Its update is one kernel, with no temporaries."""

    def __init__(self, params: Any, name: str, in_32_bits: list[Any], lr: float) -> None:
        super().__init__(params, {"lr": lr})
        self._name = name
        self._in_32_bits = set(map(id, in_32_bits))  # the Trainer exempts embeddings from 8 bits

    def step(self, closure: Any = None) -> None:
        for weight in (weight for group in self.param_groups for weight in group["params"]):
            if weight.grad is not None and weight not in self.state:
                moments = 1 if "lion" in self._name or "rmsprop" in self._name else 2
                self.state[weight] = {"moments": [self._moment(weight) for _ in range(moments)]}

    def _moment(self, weight: Any) -> list[Any]:
        count = weight.numel()
        is_8bit = "8bit" in self._name and count >= _SMALLEST_8BIT and id(weight) not in self._in_32_bits
        parts = [torch.empty(-(-count // _STATE_BLOCK), device="meta")] if is_8bit else []
        # Paged state lies outside torch's allocator, and moves to the host when the GPU is full.
        if "paged" not in self._name or count < _SMALLEST_PAGED:
            parts.append(torch.empty(count, dtype=torch.uint8 if is_8bit else torch.float32, device="meta"))
        return parts
