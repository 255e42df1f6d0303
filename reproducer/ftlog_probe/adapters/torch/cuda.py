"""`torch.cuda` as the user's code sees it."""

import collections
import contextlib
import sys
import time
from types import SimpleNamespace
from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.core import config, journal
from ftlog_probe.core.calls import answer, replace
from ftlog_probe.core.config import PRETEND
from ftlog_probe.device import gpus
from ftlog_probe.device.gpus import Current, gpu_count
from ftlog_probe.device.meta import measurement
from ftlog_probe.device.view import show

_IN_USE = 1 << 20  # not 0, since scripts divide by it
_FIGURES = (
    *("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"),
    *("memory_cached", "max_memory_cached", "device_memory_used"),
)
_SENSORS = ("utilization", "memory_usage", "temperature", "power_draw", "clock_rate")
_WITHOUT_EFFECT = (
    *("init", "synchronize", "empty_cache", "ipc_collect", "set_stream", "set_sync_debug_mode"),
    *("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_max_memory_cached"),
    *("reset_accumulated_memory_stats", "set_per_process_memory_fraction"),
    *("_record_memory_history", "_dump_snapshot", "_set_allocator_settings"),
)


class Event:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.record()

    def record(self, stream: Any = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        return (end_event._time - self._time) * 1000

    query = answer(True)
    wait = synchronize = answer(None)


class Stream(contextlib.nullcontext[None]):
    cuda_stream = priority = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    query = answer(True)
    wait_event = wait_stream = synchronize = answer(None)


@contextlib.contextmanager
def _nothing(*args: Any, **kwargs: Any) -> Any:
    yield


def _index(device: Any) -> int:
    index = str(device).rpartition(":")[2]
    return int(index) if index.isdigit() else gpus.current()


def _set_device(device: Any) -> None:
    Current.index = gpus.checked(_index(device))


def _enter_device(context: Any) -> None:
    context.prev_idx = gpus.current()
    _set_device(context.idx)


def _memory() -> dict[str, Any]:
    def free_and_total(device: Any = None) -> tuple[int, int]:
        """At full size it is the simulator's count, since unsloth sizes its chunks by it."""
        in_use = measurement.simulator().ledger.live if measurement.is_counting() else 0
        return max(config.get().gpu_memory - in_use, 2 * _IN_USE) - _IN_USE, config.get().gpu_memory

    return {
        **dict.fromkeys(_FIGURES, answer(_IN_USE)),
        **dict.fromkeys(_WITHOUT_EFFECT, answer(None)),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), free_and_total),
        "memory_stats": answer(collections.defaultdict(int)),
        "memory_snapshot": answer([]),
        **dict.fromkeys(("memory_summary", "list_gpu_processes"), answer("")),
    }


class _CudaDeviceProperties(SimpleNamespace):
    """Under torch's name, which an error shows. What the config does not say is an A100's."""

    multi_processor_count, max_threads_per_multi_processor, warp_size = 108, 2048, 32
    regs_per_multiprocessor, max_threads_per_block, L2_cache_size = 65536, 1024, 40 << 20
    shared_memory_per_block, shared_memory_per_block_optin, shared_memory_per_multiprocessor = 49152, 166912, 167936
    clock_rate, memory_clock_rate, memory_bus_width = 1_410_000, 1_215_000, 5120
    is_integrated = is_multi_gpu_board = pci_bus_id = pci_device_id = pci_domain_id = 0
    uuid = "0"


def _properties(device: Any = None) -> Any:
    gpus.checked(_index(device), "Invalid device id", AssertionError)
    gpu = config.get()
    major, minor = divmod(round(gpu.gpu_capability * 10), 10)
    names = dict.fromkeys(("name", "gcnArchName"), gpu.gpu_name)
    return _CudaDeviceProperties(major=major, minor=minor, total_memory=gpu.gpu_memory, **names)


@adapter.patch("torch", PRETEND)
def _show_the_gpu(torch: Any) -> None:
    shared = {
        **_memory(),
        **dict.fromkeys(("is_available", "is_initialized"), answer(True)),
        **dict.fromkeys(("current_stream", "default_stream"), answer(Stream())),
        **dict.fromkeys(("current_device", "current_device_index"), gpus.current),
        **dict.fromkeys(("set_device", "set_device_index"), _set_device),
        "device_count": gpu_count,
    }
    cuda = {
        **dict.fromkeys(_SENSORS, answer(0)),
        "get_device_name": lambda device=None: _properties(device).name,
        "get_device_capability": lambda device=None: (_properties(device).major, _properties().minor),
        "get_device_properties": _properties,
        "get_arch_list": lambda: [f"sm_{_properties().major}{_properties().minor}"],
        "is_bf16_supported": lambda including_emulation=True: including_emulation or _properties().major >= 8,
        "is_tf32_supported": lambda: _properties().major >= 8,
        "is_current_stream_capturing": answer(False),
        "can_device_access_peer": answer(True),
        "Event": Event,
        "Stream": Stream,
        "stream": _nothing,
        "initial_seed": torch.initial_seed,
        "get_rng_state": lambda device="cuda": torch.get_rng_state(),
        "get_rng_state_all": lambda: [torch.get_rng_state()] * gpu_count(),
        **dict.fromkeys(("set_rng_state", "set_rng_state_all"), answer(None)),
        **dict.fromkeys(("CUDAGraph", "graph", "make_graphed_callables"), _refuse_graphs),
    }
    show(torch.cuda, shared | cuda)
    show(torch.cuda.memory, _memory())
    show(torch.cuda.nvtx, {"range": _nothing, **dict.fromkeys(("range_push", "range_pop", "mark"), answer(0))})
    show(torch.version, {"cuda": torch.version.cuda or "12.8"})
    show(torch.distributed, {"is_nccl_available": answer(True)})
    if "torch.accelerator" in sys.modules:
        show(torch.accelerator, shared | {"current_accelerator": answer(torch.device("cuda"))})
    # A library calls these on a device that the user's code has handed to it.
    replace(torch.cuda, set_device=_set_device, current_device=gpus.current, synchronize=answer(None))
    replace(
        torch.cuda.device,
        __init__=lambda self, device: setattr(self, "idx", _index(device)),
        __enter__=_enter_device,
        __exit__=lambda self, *_: _set_device(self.prev_idx),
    )
    # On a Mac the libraries would take its GPU, which no variable hides.
    replace(torch._C, _mps_is_available=answer(False))
    replace(torch.backends.mps, is_available=answer(False))


def _refuse_graphs(*args: Any, **kwargs: Any) -> None:
    journal.give_up("The job records CUDA graphs, which cannot be imitated on a CPU.")
