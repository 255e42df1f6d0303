"""datasets: its stages, and no uploads."""

from typing import Any

from ftlog_probe.adapters.huggingface_hub import pretend_to_upload
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.observe.state import as_stage

adapter = Adapter("datasets", oldest="2.19", newest="5.2")


@adapter.patch("datasets", PRETEND)
def _upload_nothing(module: Any) -> None:
    """These read from the repository that they believe they have made. Streams have the method only in later releases."""
    for kind in (module.Dataset, module.DatasetDict, module.IterableDataset, module.IterableDatasetDict):
        if hasattr(kind, "push_to_hub"):
            wrap(kind, "push_to_hub")(pretend_to_upload)


@adapter.patch("datasets", Mode.MINIATURE)
def _mark_stages(module: Any) -> None:
    as_stage(module, "load_dataset", "data")
    as_stage(module.Dataset, "map", "data")
