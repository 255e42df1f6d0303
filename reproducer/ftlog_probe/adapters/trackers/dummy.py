"""What stands for a tracker's package, and for everything that comes out of it."""

import os
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

from ftlog_probe.core import journal

_NAME = "rehearsal"
_TEXTS = ("name", "id", "run_id", "run_name", "experiment_id", "project", "entity", "url", "artifact_uri")
_FETCHES = ("use_artifact", "download", "download_artifacts", "load_model", "get_local_copy", "restore", "agent")
started: set[str] = set()


class Config(dict[str, Any]):
    """Scripts read their settings back from the tracker."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __missing__(self, name: str) -> Any:
        journal.give_up(f"The job reads `{name}` from its tracker's config, and a rehearsal starts no tracker.")

    def update(self, values: Any = None, *args: Any, **options: Any) -> None:  # type: ignore[override]
        super().update(values if isinstance(values, Mapping) else getattr(values, "__dict__", {}))

    def setdefaults(self, values: Mapping[str, Any]) -> None:
        self.update({**values, **self})

    def as_dict(self) -> dict[str, Any]:
        return dict(self)


_config = Config()


def start(tracker: str) -> None:
    journal.skipped("service", f"logging to {tracker}")
    started.add(tracker)


def member(tracker: str, name: str) -> Any:
    if name.startswith("__") and "__" not in name[2:-2]:  # Python's own, and not Comet's __internal_api__...
        raise AttributeError(name)
    if name == "run" and tracker not in started:
        return None
    if name.endswith(("Error", "Exception")):
        return type(name, (Exception,), {})
    known = {"config": _config, "dir": os.getcwd(), "step": 0, "resumed": False, "sweep_id": None}
    return (known | dict.fromkeys(_TEXTS, _NAME)).get(name, Dummy(tracker, name))


class Dummy:
    """Takes any call, and serves as a class, a decorator, a context, a table or a name."""

    def __init__(self, tracker: str, name: str) -> None:
        self._tracker, self._name = tracker, name

    def __getattr__(self, name: str) -> Any:
        if name == "_tracker":  # while it is being unpickled
            raise AttributeError(name)
        return member(self._tracker, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._name in _FETCHES:
            journal.give_up(
                f"The job takes its input from {self._tracker} ({self._name}), and a rehearsal starts no tracker."
            )
        journal.skipped("service", f"logging to {self._tracker}")
        if self._name == "init":
            started.add(self._tracker)
            _config.update(kwargs.get("config"))
        if args and (isinstance(args[0], FunctionType) or self._name in ("connect", "connect_configuration")):
            return args[0]
        return Dummy(self._tracker, "")

    def __enter__(self) -> "Dummy":
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __getitem__(self, key: object) -> "Dummy":
        return self

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return (type(self._name, (), {"__init__": lambda self, *args, **kwargs: None}),)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, Dummy)

    def __or__(self, other: object) -> "Dummy":
        return self

    def __repr__(self) -> str:
        return _NAME

    __ror__, __fspath__ = __or__, __repr__


class Package(ModuleType):
    __version__ = "99.0"

    def __getattr__(self, name: str) -> Any:
        return member(self.__name__.partition(".")[0], name)
