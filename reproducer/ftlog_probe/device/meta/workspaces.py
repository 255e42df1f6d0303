"""Memory that CUDA's kernels take beside their results."""

from typing import Any

from ftlog_probe.core.releases import is_older
from ftlog_probe.device.meta.dispatch import Dispatch
from ftlog_probe.device.meta.ledger import Ledger

# torch's defaults for CUBLAS_WORKSPACE_CONFIG: ":4096:2:16:8", and ":4096:8" on Hopper and, from 2.12 on, Blackwell.
_CUBLAS_BYTES, _CUBLAS_BYTES_ON_HOPPER = (4096 * 2 + 16 * 8) << 10, (4096 * 8) << 10
_THREADS = 2  # forward and backward each have their own handle


def install(dispatch: Dispatch, capability: float, release: object) -> None:
    is_large = int(capability) == 9 or (capability >= 10 and not is_older(release, "2.12"))
    size = _CUBLAS_BYTES_ON_HOPPER if is_large else _CUBLAS_BYTES
    for _ in range(_THREADS):
        dispatch.ledger.keep(size, "activations")
    dispatch.temporaries["_softmax_backward_data"] = _softmax_backward


def _softmax_backward(ledger: Ledger, gradient: Any, *_: Any) -> None:
    """The kernel first multiplies the gradient by the output."""
    ledger.scratch(gradient.shape, gradient.dtype, "softmax backward")
