"""Stand-ins for Liger's kernels, which allocate and keep what those do. Its own need Triton and a GPU."""

import inspect
import re
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any
from weakref import WeakSet

import torch

from ftlog_probe.core.calls import replace, wrap
from ftlog_probe.device.meta.measurement import remark

# Liger leaves other types as they are. Of those in the second group it also fuses experts or a vision tower.
_DENSE = re.compile(
    r"llama|mi(ni)?stral|qwen[23]|gemma2?|gemma3_text|phi3|olmo[23]|glm4|smollm3|exaone4|granite"
).fullmatch
_IN_PART = re.compile(
    r"mixtral|gpt_oss|deepseek_v[234]|gemma[34]|glm4v|internvl|llama4|llava$|mllama|nemotron$|pixtral|paligemma|smolvlm"
    r"|qwen2(_5)?_vl|qwen3_(moe|next|5|vl)|falcon_h1|hunyuan_v1"
).match
_NOT_TEXT = re.compile("vis(ual|ion)|audio|projector|connector|expert").search
_PREFERENCE_TRAINERS = ("DPOTrainer", "GRPOTrainer", "KTOTrainer", "GKDTrainer", "ORPOTrainer", "CPOTrainer")
built_patched: "WeakSet[Any]" = WeakSet()  # models that were built of Liger's classes, and so have all its norms


def install(model: Any, options: Mapping[str, Any], trainer: Any = None) -> None:
    """`options` is the Trainer's `liger_kernel_config`."""
    kind, given = model.config.model_type, vars(trainer.args) if trainer else {}
    classes = {each.__name__: each for each in type(trainer).__mro__ if each.__module__.startswith("trl.")}
    # Later releases of trl have a loss of their own that never holds all logits.
    has_own_loss = given.get("loss_type") == "chunked_nll" or any(
        _says(each, "fused_lm_head") for each in classes.values()
    )
    if not has_own_loss and classes.keys() & _PREFERENCE_TRAINERS:
        remark("The trainer's loss counts as it is without Liger, so the figure is an upper bound.", True)
    if given.get("use_liger_loss") and not given.get("use_liger_kernel"):
        return
    if not (_DENSE(kind) or _IN_PART(kind)):
        remark(
            f"Liger is taken to have no kernels for a model of the type {kind}, so the figure is without them.", True
        )
        return
    if not _DENSE(kind) or options.get("cross_entropy"):
        remark("Only some of Liger's kernels for this run are modelled, so the figure is an upper bound.", True)
    _fuse_layers(model, options)
    is_causal = type(model).__name__.endswith(("ForCausalLM", "ForConditionalGeneration"))
    if options.get("fused_linear_cross_entropy", kind != "granite") and is_causal and not has_own_loss:
        _fuse_loss(model, trainer)
        if "SFTTrainer" in classes:  # which is not told of Liger here, and would take its metrics from the logits
            replace(classes["SFTTrainer"], compute_loss=_plain_loss)


def _says(kind: type, word: str) -> bool:
    return word in inspect.getsource(sys.modules[kind.__module__])


def _plain_loss(trainer: Any, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    base = sys.modules["transformers.trainer"].Trainer
    return base.compute_loss(trainer, model, {**inputs, "use_cache": False}, *args, **kwargs)


def _fuse_layers(model: Any, options: Mapping[str, Any]) -> None:
    kind, gates = model.config.model_type, options.get("swiglu", True) and options.get("geglu", True)
    has_all_norms = kind.startswith("gemma3") or model in built_patched
    for path, part in model.named_modules():
        is_left = _NOT_TEXT(path) or (path.endswith(("q_norm", "k_norm")) and not has_all_norms)
        name = "" if is_left else type(part).__name__
        if name.endswith("RMSNorm") and options.get("rms_norm", True) and hasattr(part, "weight"):
            part.forward = partial(lambda norm, rows: _Norm.apply(rows, norm.weight), part)
        elif name.endswith("MLP") and gates and (hasattr(part, "gate_proj") or hasattr(part, "gate_up_proj")):
            part.forward = partial(_feed_forward, part)
    if options.get("rope", kind != "glm4") and _DENSE(kind):
        vars(sys.modules[type(model).__module__]).update(apply_rotary_pos_emb=_rotate)


def _fuse_loss(model: Any, trainer: Any) -> None:
    """With labels, there are no logits in training, nor in an evaluation whose trainer says that it needs none."""
    head, needs_logits = model.get_output_embeddings(), [True]

    @wrap(model, "forward")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("labels") is None or (needs_logits[0] and not model.training):
            return original(*args, **kwargs)
        losses, project = [], head.forward

        def fuse(rows: Any) -> Any:
            losses.append(_FusedLoss.apply(rows, head.weight))
            return rows.new_empty(*rows.shape[:-1], 0)

        head.forward = fuse
        try:
            outputs = original(*args, **kwargs | {"labels": None})
        finally:
            head.forward = project
        if isinstance(outputs, tuple):
            return losses[0], None, *outputs[1:]
        return type(outputs)(**{**outputs, "loss": losses[0], "logits": None})

    libraries = [each for each in type(trainer).__mro__ if each.__module__.startswith(("trl.", "transformers."))]
    if any(_says(each, "skip_logits") for each in libraries):

        @wrap(trainer, "prediction_step")
        def _(original: Any, model: Any, inputs: Any, prediction_loss_only: bool, *args: Any, **kwargs: Any) -> Any:
            needs_logits[0] = not prediction_loss_only
            outputs = original(model, inputs, prediction_loss_only, *args, **kwargs)
            needs_logits[0] = True
            return outputs


def _feed_forward(part: Any, rows: Any) -> Any:
    if hasattr(part, "gate_up_proj"):  # the kernel takes contiguous halves
        return part.down_proj(_Gate.apply(*(half.contiguous() for half in part.gate_up_proj(rows).chunk(2, -1))))
    return part.down_proj(_Gate.apply(part.gate_proj(rows), part.up_proj(rows)))


def _rotate(query: Any, key: Any, *_: Any, **__: Any) -> Any:
    """In place, and so is its backward pass."""
    return query, key


class _Norm(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, rows: Any, weight: Any) -> Any:
        context.save_for_backward(rows, weight, rows.new_empty(rows.shape[:-1], dtype=torch.float32))
        return torch.empty_like(rows)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient, torch.empty_like(context.saved_tensors[1])


class _Gate(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, gate: Any, values: Any) -> Any:
        context.save_for_backward(gate, values)
        return torch.empty_like(gate)

    @staticmethod
    def backward(context: Any, _: Any) -> Any:
        return tuple(each.detach() for each in context.saved_tensors)  # the gradients overwrite the inputs


class _FusedLoss(torch.autograd.Function):  # type: ignore[misc]
    """Makes the logits in chunks of about the rows' size, and both gradients on the way."""

    @staticmethod
    def forward(context: Any, rows: Any, weight: Any) -> Any:
        flat, (vocabulary, width) = rows.flatten(0, -2), weight.shape
        chunk = 1 << (-(-len(flat) // -(-vocabulary // width)) - 1).bit_length()
        gradients = torch.empty_like(rows), torch.empty_like(weight) if weight.requires_grad else None
        for _ in range(2):  # each chunk is made while the one before is alive
            logits = flat[:chunk] @ weight.t()
            if weight.requires_grad:
                torch.mm(logits.t(), flat[:chunk]).float()
        context.save_for_backward(*gradients)
        return rows.new_empty((), dtype=torch.float32)

    @staticmethod
    def backward(context: Any, _: Any) -> Any:
        return tuple(each if each is None else each.detach() for each in context.saved_tensors)
