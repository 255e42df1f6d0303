"""Optimizers and the loss scaler as they run on a GPU."""

import sys

from ftlog_probe.device.meta.dispatch import Dispatch

_IN_PLACE = ("_fused_adamw_", "_fused_adam_", "_fused_sgd_", "_amp_foreach_non_finite_check_and_unscale_")


def install(dispatch: Dispatch) -> None:
    # On a GPU torch updates all weights at once, which takes a temporary of their whole size unless it is fused.
    for module in (sys.modules["torch.utils._foreach_utils"], sys.modules["torch.optim.optimizer"]):
        for name in ("_get_fused_kernels_supported_devices", "_get_foreach_kernels_supported_devices"):
            setattr(module, name, lambda: ["meta", "cuda"])
    dispatch.kernels |= dict.fromkeys(_IN_PLACE, lambda *_, **__: None)
    dispatch.kernels["_amp_update_scale_"] = lambda _, scale, *__: scale
