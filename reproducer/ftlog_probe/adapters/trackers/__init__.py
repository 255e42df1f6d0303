"""No tracker starts a run, and none has to be installed: the machine that trains may have it where this one has not."""

from ftlog_probe.adapters.trackers import dummy
from ftlog_probe.core import stand_ins

_PACKAGES = (
    *("wandb", "weave", "mlflow", "comet_ml", "neptune", "neptune_scale", "clearml", "swanlab", "trackio"),
    *("aim", "dagshub", "dvclive", "codecarbon", "litlogger"),
)


def install() -> None:
    for package in _PACKAGES:
        stand_ins.serve(package, dummy.Package, serves_a_try=True)
