"""A mixture of experts multiplies in groups. CUDA can do so in any precision, and the meta kernel only in bf16."""

from typing import Any

from ftlog_probe.device.meta.dispatch import Dispatch
from ftlog_probe.device.meta.ledger import Ledger


def install(dispatch: Dispatch) -> None:
    dispatch.kernels["_grouped_mm"] = _grouped_product


def _grouped_product(ledger: Ledger, left: Any, right: Any, offs: Any = None, *_: Any, **__: Any) -> Any:
    if left.dim() == right.dim():  # one product for each group, as in the weights' gradient
        shape = (len(offs) if left.dim() == 2 else len(left), left.shape[-2], right.shape[-1])
        return ledger.scratch(shape, left.dtype, "grouped_mm")
    return ledger.scratch((left.shape[-2], right.shape[-1]), left.dtype, "grouped_mm")
