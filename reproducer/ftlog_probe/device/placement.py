"""Where a tensor is, as far as that is certain, and CUDA's errors for one that is in the wrong place.

What comes straight from a tokenizer or a loader is on the host, and what a factory makes on the GPU is there.
"""

import sys
import traceback
import weakref
from types import FrameType
from typing import Any

from ftlog_probe.core.calls import fail_as_on_a_gpu
from ftlog_probe.core.columns import columns_of
from ftlog_probe.device.view import Current, gpu_count, sees_gpu, stand_in

# Any other library might move a batch only once it sees that the devices differ.
_NEVER_MOVING = (
    *("torch.nn.modules.", "torch.utils._contextlib", "torch.amp.", "ftlog_probe.", "peft.", "runpy", "contextlib"),
    *("transformers.models.", "transformers.utils.", "transformers.generation.", "fire.", "hydra.", "click.", "typer."),
)
_on_host: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_made_on_gpu: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_tables_on_gpu: weakref.WeakSet[Any] = weakref.WeakSet()


class Known:
    is_unsure = False  # something may put batches on the GPU unseen
    has_started_cuda = is_forked = False


def lose_track() -> None:
    Known.is_unsure = True
    _on_host.clear()


def is_on_host(tensor: Any) -> bool:
    return bool(_on_host) and (id(tensor) in _on_host or id(tensor._base) in _on_host)


def note_fork() -> None:
    Known.is_forked = Known.has_started_cuda


def note_made_on_gpu(tensor: Any) -> None:
    if Known.is_forked:
        fail_as_on_a_gpu(
            "Cannot re-initialize CUDA in forked subprocess. "
            "To use CUDA with multiprocessing, you must use the 'spawn' start method"
        )
    Known.has_started_cuda, _made_on_gpu[id(tensor)] = True, tensor


def note_move(tensor: Any, is_to_gpu: bool) -> None:
    """A library's device is the CPU here, so any move at all may be one to the GPU, or one away from it."""
    Current.has_sent |= is_to_gpu
    if tensor is not None:
        _made_on_gpu.pop(id(tensor), None)
        _on_host.pop(id(tensor), None)
        _on_host.pop(id(tensor._base), None)


def note_model(model: Any, is_on_gpu: bool) -> None:
    modules = list(model.modules())
    Known.has_started_cuda |= is_on_gpu
    if any({"hf_device_map", "hf_quantizer"} & vars(module).keys() for module in modules):
        lose_track()  # accelerate's hooks move the inputs of such a model
    for module in (each for each in modules if isinstance(each, sys.modules["torch"].nn.Embedding)):
        (_tables_on_gpu.add if is_on_gpu else _tables_on_gpu.discard)(module)


def note_on_host(batch: Any) -> None:
    if not Known.is_unsure and gpu_count() == 1 and stand_in() == "cpu":
        _on_host.update((id(each), each) for _, each in columns_of(batch))


def check_pinning(batch: Any) -> None:
    for tensor in (each for _, each in columns_of(batch) if id(each) in _made_on_gpu):
        fail_as_on_a_gpu(f"cannot pin '{tensor.type().replace('.', '.cuda.')}' only dense CPU tensors can be pinned")


def check_shuffling() -> None:
    """For a sampler that makes a generator on the CPU."""
    if Current.is_default:
        fail_as_on_a_gpu("Expected a 'cuda' device type for generator but found 'cpu'")


def check_lookup(table: Any, ids: Any) -> None:
    if table in _tables_on_gpu and hasattr(ids, "_base") and is_on_host(ids) and _is_hand_written(sys._getframe()):
        fail_as_on_a_gpu(
            "Expected all tensors to be on the same device, but got index is on cpu, different from other tensors on "
            "cuda:0 (when checking argument in method wrapper_CUDA__index_select)"
        )


def _is_hand_written(frame: FrameType) -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(frame))
    return all(sees_gpu(frame) or frame.f_globals.get("__name__", "").startswith(_NEVER_MOVING) for frame in frames)
