"""A config file while it is read: its options with their lines, and the settings made of them so far."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ftlog.base.masking import mask
from ftlog.run.settings import Origin, Settings
from ftlog.sources.config import kinds
from ftlog.sources.config.kinds import UNKNOWN, Kind

_NAME = re.compile(r"""(?<![\w.-])([\w.-]+)["']? ?:""")


class Config:
    """An option left empty counts as not given. Where `names` are passed, they are spellings of one option."""

    def __init__(self, document: Mapping[Any, Any], text: str, source: str) -> None:
        self.source = source
        self.tool = ""
        self.settings = Settings()
        self.values: dict[str, Any] = {}
        self.empty: set[str] = set()
        self._origins: dict[str, Origin] = {}
        self._used: set[str] = set()
        self._quotes = ["", *(line.strip() for line in mask(text).split("\n"))]
        self._places: dict[str, list[tuple[int, int]]] = {}
        for number, line in enumerate(text.split("\n"), 1):
            for found in _NAME.finditer(line.partition("#")[0]):
                self._places.setdefault(found[1], []).append((found.start(), number))
        for name, value in document.items():
            _, number = min(self._places.get(str(name), [(0, 0)]))  # the top level is the least indented
            self._add(str(name), value, number)

    def _add(self, name: str, value: Any, line: int) -> None:
        self._origins[name] = Origin("script", self.source, line, self._quotes[line])
        if value in (None, "", [], {}):
            self.empty.add(name)
        else:
            self.values[name] = value

    def open(self, section: str) -> None:
        """Make the options of a section readable, as `section.name`."""
        if isinstance(self.values.get(section), dict):
            start = self._origins[section].line
            for name, value in self.values.pop(section).items():
                below = (line for _, line in self._places.get(str(name), ()) if line >= start)
                self._add(f"{section}.{name}", value, next(below, start))

    def given(self, names: str) -> list[str]:
        return [name for name in names.split() if name in self.values]

    def origin(self, names: str) -> Origin:
        written = self.given(names) or [name for name in names.split() if name in self.empty]
        return self._origins[written[0]] if written else Origin("default", self.tool)

    def use(self, names: str) -> None:
        self._used.update(names.split())

    def read(self, names: str, kind: Kind, default: Any = None) -> Any:
        self.use(names)
        return next((kind(self.values[name]) for name in self.given(names)), default)

    def switched_on(self, names: str) -> list[str]:
        """A value that cannot be resolved may be on, so it counts."""
        self.use(names)
        return [name for name in self.given(names) if self.values[name] and kinds.flag(self.values[name]) is not False]

    def put(self, key: str, value: Any, names: str = "", may_differ: bool = False) -> None:
        """Set what follows from an option, or from the tool's default where the file lacks that option."""
        origin = self.origin(names if value is UNKNOWN else " ".join(self.given(names)))
        if value is UNKNOWN:
            self.settings.forget(key)
            self.settings.unresolved[key] = origin
        elif value is not None:
            self.settings.put(key, value, replace(origin, may_differ=may_differ))

    def take(self, key: str, names: str, kind: Kind, default: Any = None) -> Any:
        value = self.read(names, kind, default)
        self.put(key, value, names)
        return value

    def choose(self, key: str, names: str, kind: Kind, default: Any = None) -> Any:
        """Read an option that decides the kind of run. If it cannot be resolved, nor can `key` or the memory."""
        value = self.read(names, kind, default)
        if value is UNKNOWN:
            self.put(key, UNKNOWN, names)
            self.cannot_model(*self.given(names))
        return value

    def cannot_model(self, *names: str) -> None:
        self._used.update(names)
        if listed := list(dict.fromkeys([*self.settings.get("trainer.not_modelled", ()), *names])):
            self.put("trainer.not_modelled", listed, listed[0])

    def cannot_model_if_on(self, pattern: str) -> None:
        matching = [name for name in self.values if re.fullmatch(pattern, name)]
        self.cannot_model(*self.switched_on(" ".join(matching)))

    def unused(self) -> dict[str, Origin]:
        return {name: self._origins[name] for name in self.values if name not in self._used}
