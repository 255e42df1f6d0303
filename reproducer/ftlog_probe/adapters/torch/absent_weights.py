"""`torch.load` of a file that only the machine that trains has."""

from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.core.calls import wrap
from ftlog_probe.core.config import PRETEND
from ftlog_probe.elsewhere import weights


@adapter.patch("torch", PRETEND)
def _keep_random_weights(torch: Any) -> None:
    wrap(torch, "load")(weights.load)

    @wrap(torch.nn.Module, "load_state_dict")
    def _(original: Any, model: Any, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(state_dict, weights.Absent):
            return torch.nn.modules.module._IncompatibleKeys([], [])
        return original(model, state_dict, *args, **kwargs)
