"""safetensors: what is loaded onto the GPU, and what is saved."""

from typing import Any

from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.elsewhere import weights
from ftlog_probe.observe.saved import saving

adapter = Adapter("safetensors", oldest="0.4", newest="0.8")


@adapter.patch("safetensors.torch", PRETEND)
def _follow_files(module: Any) -> None:
    wrap(module, "save_file")(saving)

    @wrap(module, "load_file")
    def _(original: Any, filename: Any, device: Any = "cpu", **kwargs: Any) -> Any:
        return {name: tensor.to(device) for name, tensor in original(filename, **kwargs).items()}

    wrap(module, "load_file")(weights.load)


@adapter.patch("safetensors.torch", Mode.FULL_SIZE)
def _save_no_values(module: Any) -> None:
    wrap(module, "save_file")(lambda original, tensors, *args, **kwargs: original({}, *args, **kwargs))
