"""What unsloth needs of its machine while it is imported, and which of its kernels are replaced."""

import ctypes
import gc
import os
import sys
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from ftlog_probe.adapters.unsloth import adapter, put_in_place
from ftlog_probe.core import config, frames, imports, journal
from ftlog_probe.core.calls import answer, replace, wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.device import view
from ftlog_probe.device.meta import measurement

# Each only makes it faster, or reaches for the network.
_OFF = (
    *("AUTO_INSTALL", "BNB_TRITON", "BNB_GEMM_4BIT", "BNB_NF4_LINEAR", "TRITON_FAST_LAUNCH", "ENABLE_FLEX_ATTENTION"),
    *("BNB_4BIT_DIRECT", "FUSED_ADD_RMSNORM"),
    *("DECODE_CUDA_GRAPHS", "DECODE_FUSED_ROPE", "FUSED_QKNORM_ROPE", "GRPO_PREFIX_GROUPER", "GRPO_SEQ_PACKING"),
)
_ON = ("DISABLE_STATISTICS", "DISABLE_AUTO_UPDATES", "DISABLE_STATIC_GENERATION")
_HIDDEN = ("xformers", "flash_attn", "vllm")  # it then takes torch's attention and its own generation
_GPU_SYMBOLS = (
    *(f"cdequantize_blockwise_{kind}" for kind in ("fp32", "fp16_nf4", "bf16_nf4", "fp32_nf4")),
    *(f"cgemm_4bit_inference_naive_{kind}" for kind in ("fp16", "bf16")),
)
_hidden: dict[str, Any] = {}


class NoStandInError(RuntimeError):
    """unsloth has a way round many a failing kernel. If it has none, a crash that ends here is no finding."""


def _prepare() -> None:
    # It writes changed copies of trl's trainers and of models. In the project's folder they would count as the user's.
    written = journal.path_of(os.path.join(f"unsloth-{os.getpid()}", "site-packages", "unsloth_compiled_cache"))
    os.makedirs(written, exist_ok=True)
    options = dict.fromkeys(_OFF, "0") | dict.fromkeys(_ON, "1") | {"COMPILE_LOCATION": written}
    options["COMPILE_DISABLE"] = "partial"  # it still rewrites the models, which fuses their loss and casts for float16
    os.environ.update({f"UNSLOTH_{name}": value for name, value in options.items()})
    view.gpu_folders.append(written)
    frames.libraries.add("unsloth_zoo")
    _hidden.update({name: sys.modules.get(name) for name in _HIDDEN})
    sys.modules.update(dict.fromkeys(_HIDDEN))  # type: ignore[arg-type]
    imports.after("unsloth_zoo.compiler", lambda older: vars(older).update(UNSLOTH_COMPILE_LOCATION=written))
    imports.after("torch", _complete_torch)
    imports.after("bitsandbytes.functional", _complete_bitsandbytes)
    imports.after("triton.backends.nvidia.driver", lambda driver: replace(driver, libcuda_dirs=answer([])))


def _complete_torch(torch: Any) -> None:
    vars(torch._C).update(_cuda_getCurrentRawStream=answer(0))


def _complete_bitsandbytes(functional: Any) -> None:
    """It looks these up, and only the functions that are replaced would call them."""
    if functional.lib is None:  # older releases, where their native library does not load
        replace(functional, lib=SimpleNamespace())
    for name in _GPU_SYMBOLS:
        if not hasattr(getattr(functional.lib, name, None), "restype"):
            vars(functional.lib)[name] = ctypes.CFUNCTYPE(None)(answer(None))


# The adapter is loaded just before its package, and no patch comes early enough for this.
if not config.IS_REAL and find_spec("unsloth"):
    _prepare()


@adapter.patch("unsloth", PRETEND)
def _end_the_import(_: Any) -> None:
    for name, module in _hidden.items():
        sys.modules.pop(name, None) if module is None else sys.modules.update({name: module})
    gc.freeze()  # it collects dozens of times, and would go through all that it has imported
    journal.skipped("kernel", "the kernels and the compilation of unsloth")


@adapter.patch("unsloth.models", Mode.MINIATURE)
def _compute_with_torch(_: Any) -> None:
    from ftlog_probe.adapters.unsloth import kernels

    put_in_place(kernels.STAND_INS)
    _on_launch(_refuse)


@adapter.patch("unsloth.models", Mode.FULL_SIZE)
def _only_allocate(_: Any) -> None:
    """A Triton kernel allocates nothing. unsloth's own code around it does, and that runs."""
    from ftlog_probe.adapters.unsloth import memory

    memory.install()
    measurement.remark("unsloth's attention is counted as with xformers, which it installs on a GPU machine.")
    _on_launch(answer(None))


def _refuse(name: str) -> None:
    raise NoStandInError(f"ftlog has no stand-in for unsloth's kernel {name}")


def _on_launch(action: Any) -> None:
    if "triton.runtime.jit" not in sys.modules:
        journal.give_up("unsloth needs triton, which is not installed here. Install it (no GPU is needed).")

    @wrap(sys.modules["triton.runtime.jit"].KernelInterface, "__getitem__")
    def _(original: Any, kernel: Any, grid: Any) -> Any:
        function = kernel
        while hasattr(function, "fn"):  # autotuning and heuristics wrap it
            function = function.fn
        if not function.__module__.startswith(("unsloth", "cut_cross_entropy")):
            return original(kernel, grid)
        return lambda *args, **kwargs: action(function.__name__)
