"""Liger's layers and losses. Its patching functions leave a model as it is, and tell the memory model what they were asked."""

import gc
import sys
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from ftlog_probe.adapters.gpu_packages import kernels
from ftlog_probe.adapters.gpu_packages.members import Partial, known, without
from ftlog_probe.core import config, events, imports, journal
from ftlog_probe.core.calls import fail_as_on_a_gpu, pass_on, watch

_PATCHER = "apply_liger_kernel_to_"
_KERNELS = ("rope", "cross_entropy", "fused_linear_cross_entropy", "rms_norm", "layer_norm", "swiglu", "geglu")
# Frameworks look a model up here, and patch the others by hand.
_MODEL_TYPES = """gemma gemma2 gemma3 gemma3_text glm4 gpt_oss granite llama llava mistral mixtral mllama olmo2 olmo3
paligemma phi3 qwen2 qwen2_vl qwen2_5_vl qwen3 qwen3_moe qwen3_vl qwen3_vl_moe smollm3"""
_FURTHER_PATCHERS = """deepseek_v3 deepseek_v4 exaone4 falcon_h1 gemma4 gemma4_text glm4v glm4v_moe hunyuan_v1_dense
hunyuan_v1_moe internvl llama4 ministral muse_glimmer nemotron pixtral qwen3_5 qwen3_5_moe qwen3_next smolvlm"""
# These replace classes, which does nothing to layers that are already built.
_TOO_LATE = dict.fromkeys(("rms_norm", "layer_norm", "swiglu", "geglu"), False)
_patched: dict[str, dict[str, Any]] = {}  # the options for each model type, or under "" for whichever is loaded


def _note(model: Any, **changes: bool) -> None:
    """A patch for another type of model saves no memory."""
    options = _patched.get(model.config.model_type, _patched.get(""))
    if options is not None:
        journal.skipped("liger", "Liger kernels")
        journal.emit(events.Settings("liger_kernel", {"training.liger_kernel_config": options | changes}, None))


@cache
def _follow_models() -> None:
    def note(model: Any) -> Any:
        yield
        _note(model)
        if config.get().size == "full" and _patched.keys() & {model.config.model_type, ""}:
            from ftlog_probe.adapters.transformers import liger

            liger.built_patched.add(model)

    imports.after("transformers.modeling_utils", lambda module: watch(module.PreTrainedModel, "post_init")(note))


def _apply_liger_kernel(model_type: str, model: Any = None, **options: Any) -> None:
    journal.skipped("kernel", "Liger kernels")
    options = {name: value for name, value in options.items() if name in _KERNELS and value is not None}
    _patched[model_type] = options
    _follow_models()
    if model is not None:
        _note(model)
    elif base := getattr(sys.modules.get("transformers.modeling_utils"), "PreTrainedModel", None):
        for each in gc.get_objects():
            if issubclass(type(each), base) and getattr(vars(each).get("config"), "model_type", None) == model_type:
                _note(each, **_TOO_LATE)


def _apply_liger_kernel_to_instance(model: Any, **options: Any) -> None:
    _apply_liger_kernel(model.config.model_type, model, **options)


@cache
def _patcher(model_type: str) -> Any:
    def patch(
        rope: Any = None, cross_entropy: Any = None, fused_linear_cross_entropy: Any = None, rms_norm: Any = None,
        swiglu: Any = None, model: Any = None, **others: Any,
    ) -> None:  # fmt: skip
        if cross_entropy and fused_linear_cross_entropy:
            fail_as_on_a_gpu("cross_entropy and fused_linear_cross_entropy cannot both be True.", AssertionError)
        losses = {"cross_entropy": cross_entropy, "fused_linear_cross_entropy": fused_linear_cross_entropy}
        _apply_liger_kernel(model_type, model, rope=rope, rms_norm=rms_norm, swiglu=swiglu, **losses, **others)

    return patch


class AutoLigerKernelForCausalLM:
    @staticmethod
    def _load(method: str, *args: Any, **kwargs: Any) -> Any:
        from transformers import AutoModelForCausalLM

        options = {name: kwargs.pop(name) for name in _KERNELS if name in kwargs}
        _apply_liger_kernel("", **options)
        try:
            return pass_on(getattr(AutoModelForCausalLM, method), *args, **kwargs)
        finally:
            del _patched[""]

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        return cls._load("from_pretrained", *args, **kwargs)

    @classmethod
    def from_config(cls, *args: Any, **kwargs: Any) -> Any:
        return cls._load("from_config", *args, **kwargs)


class _Layer(Partial, nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        journal.skipped("kernel", "Liger kernels")


def liger_rms_norm(
    X: Any, W: Any, eps: float, offset: float = 0.0, casting_mode: str = "llama", in_place: bool = True
) -> Any:
    return kernels.rms_norm(X, W, eps, offset)


class LigerRMSNorm(_Layer):
    @known
    def __init__(
        self, hidden_size: int, eps: float = 1e-6, offset: float = 0.0, casting_mode: str = "llama",
        init_fn: str = "ones", in_place: bool = True, row_mode: Any = None, elementwise_affine: bool = True,
    ) -> None:  # fmt: skip
        super().__init__()
        self.weight = nn.Parameter(getattr(torch, init_fn)(hidden_size)) if elementwise_affine else None
        self.variance_epsilon, self.offset = eps, offset

    def forward(self, hidden_states: Any) -> Any:
        return kernels.rms_norm(hidden_states, self.weight, self.variance_epsilon, self.offset)


def liger_layer_norm(X: Any, W: Any, B: Any, eps: float) -> Any:
    return kernels.fused(lambda rows, *own: functional.layer_norm(rows, rows.shape[-1:], *own, eps), X, W, B)


class LigerLayerNorm(_Layer):
    @known
    def __init__(self, hidden_size: int, eps: float = 1e-6, bias: bool = False, init_fn: str = "ones") -> None:
        super().__init__()
        self.weight = nn.Parameter(getattr(torch, init_fn)(hidden_size))
        self.bias, self.variance_epsilon = nn.Parameter(torch.zeros(hidden_size)), eps

    def forward(self, hidden_states: Any) -> Any:
        return liger_layer_norm(hidden_states, self.weight, self.bias, self.variance_epsilon)


class LigerSwiGLUMLP(_Layer):
    _gate = staticmethod(kernels.swiglu)

    @known
    def __init__(self, config: Any, intermediate_size: int | None = None) -> None:
        super().__init__()
        self.config, self.hidden_size = config, config.hidden_size
        self.intermediate_size = intermediate_size or config.intermediate_size
        self.gate_proj, self.up_proj = (nn.Linear(self.hidden_size, self.intermediate_size, False) for _ in range(2))
        self.down_proj = nn.Linear(self.intermediate_size, self.hidden_size, False)

    def forward(self, x: Any) -> Any:
        return self.down_proj(self._gate(self.gate_proj(x), self.up_proj(x)))


class LigerGEGLUMLP(LigerSwiGLUMLP):
    _gate = staticmethod(kernels.geglu)


def liger_rotary_pos_emb(q: Any, k: Any, cos: Any, sin: Any, position_ids: Any = None, unsqueeze_dim: int = 1) -> Any:
    def turned(rows: Any) -> Any:
        first, second = rows.chunk(2, -1)
        across = torch.cat((-second, first), -1)
        return (rows * cos.unsqueeze(unsqueeze_dim) + across * sin.unsqueeze(unsqueeze_dim)).to(rows.dtype)

    return (q, k) if q.is_meta else (turned(q), turned(k))  # the kernel works in place


def liger_cross_entropy(
    input: Any, target: Any, weight: Any = None, size_average: Any = None, ignore_index: int = -100, reduce: Any = None,
    reduction: str = "mean", label_smoothing: float = 0.0, lse_square_scale: float = 0.0, softcap: float | None = None,
    **others: Any,
) -> Any:  # fmt: skip
    without("Liger's loss", **others)
    return kernels.cross_entropy(
        input, target, weight, ignore_index, label_smoothing, reduction, lse_square_scale, softcap
    )


def liger_fused_linear_cross_entropy(
    input: Any, weight: Any, target: Any, bias: Any = None, ce_weight: Any = None, ignore_index: int = -100,
    lse_square_scale: float = 0.0, label_smoothing: float = 0.0, reduction: str = "mean", softcap: float | None = None,
    *, accum_dtype: Any = None, **others: Any,
) -> Any:  # fmt: skip
    without("Liger's fused loss", **others)
    if input.is_meta:
        from ftlog_probe.adapters.transformers import liger

        loss = liger._FusedLoss.apply(input, weight)
        return loss.expand(len(input)) if reduction == "none" else loss
    logits = pass_on(functional.linear, input, weight, bias)
    return kernels.cross_entropy(
        logits, target, ce_weight, ignore_index, label_smoothing, reduction, lse_square_scale, softcap
    )


class _Loss(_Layer):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__()
        without(type(self).__name__, **{"options that have no names": bool(args)})
        self._options = options
        self.ignore_index, self.reduction = options.get("ignore_index", -100), options.get("reduction", "mean")

    def _all_options(self) -> dict[str, Any]:
        return self._options | {"ignore_index": self.ignore_index, "reduction": self.reduction}


class LigerCrossEntropyLoss(_Loss):
    def forward(self, _input: Any, target: Any) -> Any:
        return liger_cross_entropy(_input, target, **self._all_options())


class LigerFusedLinearCrossEntropyLoss(_Loss):
    def forward(self, lin_weight: Any, _input: Any, target: Any, bias: Any = None) -> Any:
        return liger_fused_linear_cross_entropy(_input, lin_weight, target, bias, **self._all_options())


class LigerSiLUMulFunction(Partial):
    apply = staticmethod(known(kernels.swiglu))


class LigerGELUMulFunction(Partial):
    apply = staticmethod(known(kernels.geglu))


class _Members(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        if name not in (_PATCHER + each for each in f"{_MODEL_TYPES} {_FURTHER_PATCHERS}".split()):
            raise KeyError(name)
        return _patcher(name.removeprefix(_PATCHER))


_FUNCTIONS: tuple[Any, ...] = (
    *(_apply_liger_kernel, _apply_liger_kernel_to_instance, liger_rms_norm, liger_layer_norm, liger_rotary_pos_emb),
    *(liger_cross_entropy, liger_fused_linear_cross_entropy),
)
_CLASSES = (
    *(AutoLigerKernelForCausalLM, LigerRMSNorm, LigerLayerNorm, LigerSwiGLUMLP, LigerGEGLUMLP, LigerCrossEntropyLoss),
    *(LigerFusedLinearCrossEntropyLoss, LigerSiLUMulFunction, LigerGELUMulFunction),
)
MEMBERS = _Members({each.__name__: known(each) for each in _FUNCTIONS} | {each.__name__: each for each in _CLASSES})
MEMBERS |= {"liger_swiglu": kernels.swiglu, "liger_geglu": kernels.geglu, "liger_rope": MEMBERS["liger_rotary_pos_emb"]}
MEMBERS["MODEL_TYPE_TO_APPLY_LIGER_FN"] = {name: _patcher(name) for name in _MODEL_TYPES.split()}
