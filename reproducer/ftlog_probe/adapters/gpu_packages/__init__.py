"""Packages that run only on a GPU. Each has a module here, whose `MEMBERS` stand in for its own."""

from ftlog_probe.adapters.gpu_packages import serving
from ftlog_probe.core import adapter


def install() -> None:
    adapter.register({"triton": f"{__name__}.interpreter", "axolotl": "ftlog_probe.adapters.axolotl"})
    serving.install()
