"""How a run is sharded, from the libraries' own options. It needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ftlog_probe.core.releases import is_older

_GPUS_IN_A_NODE = 8
_STRATEGIES = ("full_shard", "shard_grad_op", "no_shard", "hybrid_shard", "hybrid_shard_zero2")  # as torch numbers them
_OTHER_ENGINES = ("amp", "torch_autocast", "tensor_parallel", "pipeline", "compile", "data_types", "hybrid_engine")
_OTHER_ZERO = (
    "zero_quantized_weights", "zero_quantized_nontrainable_weights", "zero_quantized_gradients", "zenflow",
    "mics_shard_size", "zero_hpz_partition_size",
)  # fmt: skip


class NotModelledError(Exception):
    """The message says what is not."""


@dataclass(frozen=True)
class Layout:
    """`half` is the dtype of mixed precision. Gradients are reduced at every `batches`th backward pass."""

    gpus: int
    half: str | None
    batches: int
    offloads_optimizer: bool
    offloads_weights: bool

    def with_gpus(self) -> str:
        return f"{self} on {self.gpus} {'GPUs' if self.gpus > 1 else 'GPU'}"


@dataclass(frozen=True)
class Fsdp(Layout):
    """`layers` names the classes that are units. Empty stands for the model's own choice, and None for no wrapping.

    With `wraps_adapters`, a PEFT model's layers and adapters are units whatever `layers` says.
    """

    version: int
    layers: tuple[str, ...] | None
    reshards: bool
    prefetches_forward: bool
    prefetches_backward: bool
    wraps_embeddings: bool
    wraps_adapters: bool

    def __str__(self) -> str:
        return f"FSDP {self.version}"


@dataclass(frozen=True)
class Zero(Layout):
    """Sizes are in elements. With `keeps_views`, autograd holds each gathered weight until its backward pass."""

    stage: int
    has_own_adam: bool
    overlaps: bool
    bucket: int
    sub_group: int
    prefetch: int
    persistent: int
    most_live: int
    reuse_distance: int
    keeps_views: bool

    def __str__(self) -> str:
        return f"ZeRO-{self.stage}"


def of_fsdp(
    options: object, config: Mapping[str, Any], gpus: int, half: str | None = None, batches: int = 1,
    default_version: int = 2, accelerate: object = None, is_trainer: bool = False,
) -> Fsdp | None:  # fmt: skip
    """From the Trainer's `fsdp` and `fsdp_config`, or `True` and accelerate's `fsdp_config`. None if nothing is sharded.

    `batches` is the accumulation of a loop that puts off the reduction, as the Trainer's does.
    """
    values = {str(key).removeprefix("fsdp_"): value for key, value in config.items()}
    words = (" ".join(map(str, options)) if isinstance(options, list) else str(options)).lower().split()
    stated = [*words, *(str(values.get(key)).lower() for key in ("sharding_strategy", "reshard_after_forward"))]
    names = dict(zip("12345", _STRATEGIES, strict=True)) | {"false": "shard_grad_op"}
    strategy = next((name for word in stated if (name := names.get(word, word)) in _STRATEGIES), "full_shard")
    if strategy == "no_shard":
        return None
    wraps = default_version == 2 or "auto_wrap" in words
    policy = str(values.get("auto_wrap_policy") or ("transformer" if wraps else "no_wrap"))
    if "size" in policy.lower() or (values.get("min_num_params") and "auto_wrap_policy" not in values):
        raise NotModelledError("FSDP's wrapping by size is not modelled")
    if "hybrid" in strategy and gpus > _GPUS_IN_A_NODE:
        raise NotModelledError("FSDP's hybrid sharding over several nodes is not modelled")
    if other := [key for key in ("xla", "ignored_modules") if values.get(key)]:
        raise NotModelledError(f"FSDP's {other[0]} is not modelled")
    if gpus < 2:
        raise NotModelledError("FSDP needs the number of GPUs, and at least 2; pass --gpus")
    version, classes = _number(values, "version", default_version), values.get("transformer_layer_cls_to_wrap") or ()
    layers = tuple(
        str(name).strip() for name in (classes if isinstance(classes, list | tuple) else str(classes).split(","))
    )
    offloads = "offload" in words or is_on(values.get("offload_params")) or is_on(values.get("cpu_offload"))
    prefetch = str(values.get("backward_prefetch") or values.get("backward_prefetch_policy")).lower()
    return Fsdp(
        gpus, half, batches, offloads, offloads, version,
        layers=None if policy.lower() == "no_wrap" else layers,
        reshards=strategy in ("full_shard", "hybrid_shard"),
        prefetches_forward=is_on(values.get("forward_prefetch")),
        prefetches_backward=version == 2 or prefetch == "backward_pre",
        wraps_embeddings=version == 2 and bool(accelerate) and not is_older(accelerate, "1.14"),
        wraps_adapters=version == 1 and is_trainer,
    )  # fmt: skip


def of_deepspeed(
    config: Mapping[str, Any], gpus: int, half: str | None = None, batches: int = 1, width: int | None = None,
    release: object = None,
) -> Zero:  # fmt: skip
    """From DeepSpeed's JSON. `half` and the model's `width` fill in its "auto" values, as the Trainer does."""
    zero = _section(config, "zero_optimization")
    stage = _number(zero, "stage", 0)
    if stage not in (1, 2, 3):
        raise NotModelledError("DeepSpeed without a ZeRO stage from 1 to 3 is not modelled")
    other = [key for key in _OTHER_ENGINES if _section(config, key).get("enabled", config.get(key))]
    if other := other + [key for key in _OTHER_ZERO if zero.get(key) is True or zero.get(key) not in (None, 0, 1, -1)]:
        raise NotModelledError(f"DeepSpeed's {other[0]} is not modelled")
    optimizer = str(_section(config, "optimizer").get("type", ""))
    if optimizer.lower() not in ("", "adam", "adamw"):
        raise NotModelledError(f"DeepSpeed's optimizer {optimizer} is not modelled")

    def size(name: str, default: float, automatic: float = 0) -> int:
        key = f"stage3_{name}" if f"stage3_{name}" in zero else name
        return int(automatic) if zero.get(key) == "auto" and automatic else _number(zero, key, int(default))

    sections = {"float16": config.get("fp16"), "bfloat16": config.get("bf16") or config.get("bfloat16")}
    states = {name: part.get("enabled") if isinstance(part, Mapping) else "auto" for name, part in sections.items()}
    dtype = next((name for name, state in states.items() if is_on(state) or (state, name) == ("auto", half)), None)
    square = (width or 0) ** 2
    return Zero(
        gpus, dtype, batches if stage == 1 else 1,
        offloads_optimizer=_offloads(zero, "offload_optimizer") or is_on(zero.get("cpu_offload")),
        offloads_weights=stage == 3 and _offloads(zero, "offload_param"),
        stage=stage,
        has_own_adam=bool(optimizer),
        overlaps=is_on(zero.get("overlap_comm", stage == 3)),
        bucket=size("reduce_bucket_size", 5e8, square),
        sub_group=size("sub_group_size", 1e9),
        prefetch=size("prefetch_bucket_size", 5e7, 0.9 * square),
        persistent=size("param_persistence_threshold", 1e5, 10 * (width or 0)),
        most_live=size("max_live_parameters", 1e9),
        reuse_distance=size("max_reuse_distance", 1e9),
        # Older releases swapped in their own linear layer only for a model that was built under zero.Init.
        keeps_views=zero.get("memory_efficient_linear") is False or is_older(release, "0.19.4"),
    )  # fmt: skip


def is_on(value: object) -> bool:
    return str(value).lower() in ("true", "1", "yes")


def _section(config: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    value = config.get(name)
    return value if isinstance(value, Mapping) else {}


def _number(config: Mapping[str, Any], name: str, default: int) -> int:
    try:
        return int(float(config.get(name, default)))
    except (TypeError, ValueError, OverflowError):
        raise NotModelledError(f"{name} is {config[name]}, where the sharding needs a number") from None


def _offloads(zero: Mapping[str, Any], name: str) -> bool:
    offload = _section(zero, name)
    device = str(offload.get("device")).lower()
    if device not in ("cpu", "none") or offload.get("ratio", 1) != 1:
        raise NotModelledError(f"DeepSpeed's {name} is modelled only where all of it goes to the CPU")
    return device == "cpu"
