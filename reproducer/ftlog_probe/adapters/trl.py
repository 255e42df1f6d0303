"""trl: its options and kernels that need a GPU, and its trainers that sample their own rows."""

import math
import sys
from functools import partial
from types import SimpleNamespace
from typing import Any

from ftlog_probe.adapters.trackers import dummy
from ftlog_probe.adapters.transformers.trainer import switched_off
from ftlog_probe.core import journal
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import answer, pass_on, replace, wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.device import sharding
from ftlog_probe.device.ranks import ranks_asked
from ftlog_probe.observe.state import run
from ftlog_probe.shrink.losses import few_tokens

adapter = Adapter("trl", oldest="0.8", newest="1.21")
_CHUNKED, _CHUNKED_SINCE = "trl.kernels.chunked_logprob", "1.16"
_TILE_ROWS = 4096
switched_off |= dict.fromkeys(("use_liger_loss", "use_liger"), ("liger", "Liger kernels"))
switched_off["use_vllm"] = ("engine", "generation by vLLM")
for _name in ("use_transformers_paged", "use_transformers_continuous_batching"):
    switched_off[_name] = ("engine", "continuous batching")


@adapter.patch("transformers.training_args", PRETEND)
def _keep_the_generation_batch(module: Any) -> None:
    @wrap(module.TrainingArguments, "__post_init__")
    def _(original: Any, self: Any) -> None:
        """trl wants whole groups of completions in one round of all ranks, so fewer ranks take more steps to a round."""
        original(self)
        if (asked := ranks_asked()) and hasattr(self, "steps_per_generation") and self.generation_batch_size is None:
            steps = self.steps_per_generation or self.gradient_accumulation_steps
            if steps * self.per_device_train_batch_size * self.world_size % self.num_generations:
                self.steps_per_generation = steps * asked // math.gcd(steps * asked, self.world_size)


@adapter.patch("transformers.trainer", PRETEND)
def _follow_trainers(module: Any) -> None:
    @wrap(module.Trainer, "__init__")
    def _(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> None:
        original(trainer, *args, **kwargs)
        run.keeps_order = hasattr(trainer.args, "num_generations")
        for own in [each for name, each in sys.modules.items() if name.startswith("trl.")]:
            for tracker in dummy.started:  # trl takes for granted what report_to names
                vars(own).setdefault(tracker, dummy.Package(tracker))


@adapter.patch(_CHUNKED, Mode.MINIATURE, optional="a cheaper loss", since=_CHUNKED_SINCE)
def _shorten_the_fused_loss(module: Any) -> None:
    import torch

    original = partial(pass_on, module.ChunkedLogProbFunction.apply)

    def apply(hidden: Any, weight: Any, bias: Any, targets: Any, *options: Any) -> Any:
        names_more_ids = any(isinstance(option, torch.Tensor) for option in options)
        few = None if names_more_ids or sharding.running else few_tokens(targets, len(weight))
        if few is None:
            return original(hidden, weight, bias, targets, *options)
        ids, targets = few
        with torch.autocast("cpu", enabled=False):
            return original(
                hidden.float(), weight[ids].float(), None if bias is None else bias[ids].float(), targets, *options
            )

    replace(module.ChunkedLogProbFunction, apply=staticmethod(apply))


@adapter.patch(_CHUNKED, Mode.FULL_SIZE, since=_CHUNKED_SINCE)
def _work_in_place(module: Any) -> None:
    """On a GPU these are Triton kernels that allocate nothing. Elsewhere they take float32 temporaries."""
    replace(module, **dict.fromkeys(("_forward_tile", "_backward_tile", "_addmm_fp32"), answer(None)))


@adapter.patch("trl.trainer.utils", PRETEND, since="1.15", before=_CHUNKED_SINCE)
def _do_without_triton(module: Any) -> None:
    torch = module.torch

    class Tiled(torch.autograd.Function):  # type: ignore[misc, name-defined]
        """Allocates as its kernels do: one tile of logits, and both gradients in float32."""

        @staticmethod
        def forward(context: Any, hidden: Any, weight: Any, width: int) -> Any:
            context.save_for_backward(hidden, weight)
            dtype = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else hidden.dtype
            context.tile = partial(torch.empty, min(len(hidden), _TILE_ROWS), width, dtype=dtype, device="meta")
            context.tile()
            return hidden.new_empty(len(hidden), dtype=torch.float32)

        @staticmethod
        def backward(context: Any, _: Any) -> Any:
            due = {index: each for index, each in enumerate(context.saved_tensors) if context.needs_input_grad[index]}
            sums = {index: torch.empty_like(each, dtype=torch.float32) for index, each in due.items()}
            _ = context.tile()
            return tuple(sums[index].to(due[index].dtype) if index in due else None for index in range(3))

    def apply(hidden: Any, weight: Any, bias: Any, targets: Any, temperature: float, width: int, *_: Any) -> Any:
        if hidden.is_meta:
            scores = Tiled.apply(hidden, weight, width)
            return scores, *[scores.detach()] * 3, scores > 0
        logits = module.F.linear(hidden.to(weight.dtype), weight, bias).float()
        losses = module.F.cross_entropy(logits, targets, reduction="none")
        return -losses, *[losses.detach()] * 3, logits.argmax(-1) == targets

    replace(module, _ChunkedLogProbFunction=SimpleNamespace(apply=apply))


@adapter.patch("trl.trainer.utils", Mode.FULL_SIZE, since="1.14")
def _refuse_other_kernels(module: Any) -> None:
    @wrap(module, "_supports_trl_loss_kernel")
    def _(*args: Any, **kwargs: Any) -> None:
        journal.give_up("The kernel of trl for logits is not modelled.")
