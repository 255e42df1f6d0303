"""datasets: its stages, and no uploads."""

from typing import Any

from ftlog_probe.adapters.huggingface_hub import pretend_to_upload
from ftlog_probe.core import config, events, journal
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import Watching, watch, wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.core.frames import users_line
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


@adapter.patch("datasets", Mode.MINIATURE)
def _watch_splits(module: Any) -> None:
    """The error for a missing split does not say which there are."""

    def look_up(splits: Any, name: Any) -> Watching:
        if isinstance((yield), KeyError) and name not in splits:
            journal.emit(events.Observed({"seen.missing_split": str(name), "seen.splits": [*map(str, splits)]}))

    for kind in (module.DatasetDict, module.IterableDatasetDict):
        watch(kind, "__getitem__")(look_up)


@adapter.patch("datasets", Mode.MINIATURE)
def _count_dropped_rows(module: Any) -> None:
    def follow(method: str) -> None:
        @watch(module.Dataset, method)
        def narrow(rows: Any, *_: Any, **__: Any) -> Watching:
            if isinstance(kept := (yield), module.Dataset):
                journal.emit(events.Narrowed(method, len(rows), len(kept), users_line()))

    for method in ("filter", "select", "take", "skip", "shard") if config.get().follows_code else ():
        if hasattr(module.Dataset, method):
            follow(method)
