"""An installed Triton runs its kernels by its own interpreter."""

import inspect
import os
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import answer, replace, wrap
from ftlog_probe.core.config import PRETEND

adapter = Adapter("triton", oldest="2.3", newest="3.9")
os.environ["TRITON_INTERPRET"] = "1"  # read as each kernel is defined, Triton's own among them
_TIMES = answer([1.0] * 3)


@adapter.patch("triton.runtime.autotuner", PRETEND, optional="tuned Triton kernels")
def _take_the_first_config(module: Any) -> None:
    replace(module.Autotuner, _bench=_TIMES)

    @wrap(module.Autotuner, "__init__")
    def _(original: Any, /, *args: Any, **kwargs: Any) -> None:
        """Some releases ask the driver for a timer at once."""
        takes_one = "do_bench" in inspect.signature(original).parameters
        original(*args, **kwargs | ({"do_bench": _TIMES} if takes_one else {}))

    if hasattr(module.Autotuner, "check_disk_cache"):  # whose key names the GPU
        replace(module.Autotuner, check_disk_cache=lambda self, key, configs, measure: measure())


@adapter.patch("triton.runtime.interpreter", PRETEND, optional="Triton kernels")
def _interpret(module: Any) -> None:
    @wrap(module.GridExecutor, "__call__")
    def _(original: Any, launch: Any, /, *args: Any, **kwargs: Any) -> None:
        import torch
        from torch.utils._python_dispatch import _disable_current_modes

        from ftlog_probe.adapters.gpu_packages import kernels

        name, values = launch.fn.__name__, (*args, *kwargs.values())
        if any(torch.is_tensor(each) and each.is_meta for each in values):
            return  # a kernel allocates nothing
        journal.skipped("kernel", "compiling Triton kernels, which its interpreter ran")
        kernels.check_pointers(*values)
        copies: dict[int, tuple[Any, Any]] = {}

        def widened(value: Any) -> Any:
            """The interpreter would compute on a bfloat16's bits as on an integer."""
            if not torch.is_tensor(value) or value.dtype != torch.bfloat16:
                return value
            storage = value.untyped_storage()
            if storage.data_ptr() not in copies:
                whole = value.new_empty(0).set_(storage)
                copies[storage.data_ptr()] = whole, whole.float()
            return copies[storage.data_ptr()][1].as_strided(value.shape, value.stride(), value.storage_offset())

        with _disable_current_modes(), torch.no_grad():
            try:
                original(launch, *map(widened, args), **{key: widened(each) for key, each in kwargs.items()})
            except Exception as error:
                journal.give_up(f"Triton's interpreter cannot run the kernel {name}: {str(error)[:200]}.")
            for whole, wide in copies.values():
                whole.copy_(wide)
