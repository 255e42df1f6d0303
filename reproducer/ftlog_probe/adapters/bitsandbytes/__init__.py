"""bitsandbytes. Its layers run on a CPU, and its optimizers do not."""

import copy
import math
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import answer, replace, wrap
from ftlog_probe.core.config import PRETEND, Mode

adapter = Adapter("bitsandbytes", oldest="0.43", newest="0.51")
_SCALE = 512


@adapter.patch("bitsandbytes.nn.modules", Mode.MINIATURE, since="0.49")
def _keep_the_gpus_layout(module: Any) -> None:
    """On some CPUs, evaluation repacks 4-bit weights for a kernel that can neither train nor take a narrow layer."""
    replace(module, has_avx512bf16=answer(False))


@adapter.patch("bitsandbytes.nn.modules", PRETEND, before="0.46")
def _do_without_kernels(module: Any) -> None:
    """These releases have kernels only for a GPU, so the miniature's weights are merely rounded."""

    def to(original: Any, *args: Any, **kwargs: Any) -> Any:
        weight = original(*args, **kwargs)
        if weight.is_floating_point() and not (weight.is_meta or weight.requires_grad):
            weight.data = (weight.data * _SCALE).char()  # peft would give an adapter the dtype of a float
        return weight

    def forward(original: Any, layer: Any, x: Any) -> Any:
        if x.is_meta:
            return original(layer, x) if isinstance(layer, module.Linear4bit) else refuse()
        journal.skipped("kernel", "the quantized layers of bitsandbytes")
        return module.F.linear(
            x, layer.weight.data.to(x.dtype) / _SCALE, layer.bias if layer.bias is None else layer.bias.to(x.dtype)
        )

    def dequantize(packed: Any, quant_state: Any = None, **_: Any) -> Any:
        weight = packed.new_empty(quant_state.shape, dtype=quant_state.dtype) if quant_state else packed / _SCALE
        return weight.t() if len(packed) == 1 else weight

    def refuse(*_: Any, **__: Any) -> None:
        journal.give_up("This use of bitsandbytes needs a GPU before its release 0.46.")

    for kind, weights in ((module.Linear4bit, module.Params4bit), (module.Linear8bitLt, module.Int8Params)):
        wrap(kind, "forward")(forward)
        wrap(weights, "to")(to)
    replace(module.bnb.functional, dequantize_4bit=dequantize, double_quant=refuse, gemv_4bit=refuse)


@adapter.patch("bitsandbytes.functional", Mode.MINIATURE, since="0.46", before="0.47")
def _pack_as_the_cpu_can(module: Any) -> None:
    only = {"quant_type": "nf4", "quant_storage": module.torch.uint8}

    @wrap(module, "quantize_4bit")
    def _(original: Any, weight: Any, **options: Any) -> Any:
        """The CPU's kernels also take only whole blocks, which a narrow layer need not fill."""
        lacking = -weight.numel() % (options.get("blocksize") or 64)
        packed, state = original(module.torch.nn.functional.pad(weight.flatten(), (0, lacking)), **options | only)
        state.shape = weight.shape
        return packed, state

    @wrap(module, "dequantize_4bit")
    def _(original: Any, packed: Any, quant_state: Any = None, *args: Any, **options: Any) -> Any:
        if quant_state is None or not (count := math.prod(quant_state.shape)) % quant_state.blocksize:
            return original(packed, quant_state, *args, **options)
        padded = copy.copy(quant_state)
        padded.shape = (1, count + -count % quant_state.blocksize)
        weight = original(packed.reshape(-1, 1), padded).flatten()[:count].view(quant_state.shape)
        return weight.t() if len(packed) == 1 else weight


@adapter.patch("bitsandbytes.optim.optimizer", Mode.MINIATURE)
def _step_without_kernels(module: Any) -> None:
    torch = module.torch

    @wrap(module.Optimizer8bit, "step")
    def _(_: Any, self: Any, closure: Any = None) -> Any:
        """One update rule for all: what matters is which parameters move."""
        journal.skipped("kernel", "the optimizer kernels of bitsandbytes")
        with torch.enable_grad():
            loss = closure and closure()
        with torch.no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if parameter.grad is not None:
                        parameter.sub_(parameter.grad.sign(), alpha=float(group["lr"]))
        return loss


@adapter.patch("bitsandbytes.nn.modules", Mode.FULL_SIZE)
def _pack_on_the_way_back(module: Any) -> None:
    """peft merges an adapter on the host, and a weight is quantized when it moves to a GPU but not to the meta device."""
    from ftlog_probe.adapters.bitsandbytes.packed import weight_4bit, weight_8bit

    def is_quantized_by(weight: Any, args: Any, kwargs: Any) -> bool:
        device = module.torch._C._nn._parse_to(*args, **kwargs)[0]
        return str(device) == "meta" and not weight.is_meta and weight.is_floating_point()

    @wrap(module.Params4bit, "to")
    def _(original: Any, weight: Any, /, *args: Any, **kwargs: Any) -> Any:
        if weight.bnb_quantized or not is_quantized_by(weight, args, kwargs):
            return original(weight, *args, **kwargs)
        outputs, inputs = weight.shape
        is_double = weight.quant_state.nested if weight.quant_state else weight.compress_statistics
        return weight_4bit(outputs, inputs, weight.dtype, is_double, weight.module)

    @wrap(module.Int8Params, "to")
    def _(original: Any, weight: Any, /, *args: Any, **kwargs: Any) -> Any:
        if weight.has_fp16_weights or not is_quantized_by(weight, args, kwargs):
            return original(weight, *args, **kwargs)
        return weight_8bit(*weight.shape)


@adapter.patch("bitsandbytes.optim.optimizer", Mode.FULL_SIZE)
def _allocate_state(module: Any) -> None:
    from ftlog_probe.adapters.bitsandbytes.packed import OptimizerState

    def step(self: Any, closure: Any = None) -> None:
        if "ftlog_state" not in vars(self):
            name = f"{'paged' * self.is_paged} {type(self).__name__.lower()} {self.args.optim_bits}bit"
            weights = [weight for group in self.param_groups for weight in group["params"]]
            self.ftlog_state = OptimizerState(weights, name, [], 0.0)
        self.ftlog_state.step()

    replace(module.Optimizer8bit, step=step)
