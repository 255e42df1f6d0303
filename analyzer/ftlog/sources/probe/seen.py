"""A job's settings, from the probe's journal."""

import os
import sys
from dataclasses import replace

from ftlog.base.files import shown_path
from ftlog.base.sizes import format_size
from ftlog.run import models
from ftlog.run.keys import is_declared
from ftlog.run.settings import Origin, Settings
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.journal import MEMORY

_SEEN = Origin("seen")
# What only a hand-written loop is described by. A Trainer builds these too, from its arguments.
_OF_A_LOOP = ("first loader", "shuffled loader", "optimizer", "loop")
_MEMORY_KEYS = {
    "peak_ram": "failure.peak_ram",
    "peak_allocated": "failure.peak_allocated",
    "allocated": "failure.last_allocated",
}


def seen_settings(folder: ProbeFolder) -> Settings:
    run, settings = _of_the_last_run(folder), Settings()
    parts = {event.part: event for event in run if isinstance(event, events.Settings)}
    for name, event in parts.items():
        if name in _OF_A_LOOP and "trainer" in parts:
            continue
        origin = replace(origin_of(event.place), may_differ=name == "shuffled loader")
        origin = replace(origin, kind="assumed") if name == "first loader" else origin
        for key, value in event.values.items():
            if value is not None and _is_kept(key):
                settings.offer(key, value, origin)
    if "trainer" not in parts:
        _add_loop(settings, run)
    if task := models.task_of_class(settings.get("seen.model_class", "")):
        settings.put("model.task", task, _SEEN)
    if length := settings.number("training.max_length"):
        settings.put("data.max_length", length, settings["training.max_length"].origin)
    if "gpu.name" in settings:
        settings.put("gpu.count", max(event.ranks for event in parts.values()), _SEEN)
    if parts and sys.platform == "linux":
        settings.put("environment.platform", "wsl" if "WSL_DISTRO_NAME" in os.environ else "linux", _SEEN)
    return settings


def memory_at_the_end(folder: ProbeFolder) -> Settings:
    """Of the process that had the most."""
    settings, processes = Settings(), folder.documents(MEMORY)
    for name, key in _MEMORY_KEYS.items():
        if most := max((each.get(name, 0) for each in processes), default=0):
            settings.put(key, format_size(most).replace(",", ""), _SEEN)
    return settings


def _of_the_last_run(folder: ProbeFolder) -> list[events.Event]:
    """Of the lowest rank. Launchers and helpers only import libraries, and a shell script may start several runs."""
    emitted = folder.of(events.Settings)
    built = [event for event in emitted if event.place or event.part in ("arguments", "model")]
    trained = [event for event in built if event.part in ("arguments", "optimizer")]
    chosen = min(reversed(trained or built or emitted), key=lambda event: event.rank, default=None)
    return [event for event in folder.events if chosen and event.pid == chosen.pid]


def _is_kept(key: str) -> bool:
    if key.startswith("environment."):
        return is_declared(key)
    return not key.startswith("model.config.") or models.is_shape(key) or key.endswith("num_labels")


def _add_loop(settings: Settings, run: list[events.Event]) -> None:
    sizes = {event.number: event.batch_size for event in run if isinstance(event, events.Loader)}
    for fed in [event for event in run if isinstance(event, events.Fed) and event.is_training][:1]:
        if "trainer.class" not in settings:
            settings.put("loop", "manual", _SEEN)
        if size := sizes.get(fed.loader):
            settings.put("training.per_device_train_batch_size", size, _SEEN)


def origin_of(place: events.Place | None) -> Origin:
    return Origin("seen", shown_path(place["path"]), place["line"], place["text"]) if place else _SEEN
