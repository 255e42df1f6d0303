"""What is known about a run: values under the case file's dotted keys, each with its origin."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from ftlog.run.keys import FAULTS

# Weakest first. What a run printed about itself outranks what its script seems to say.
OriginKind = Literal[
    "injected", "assumed", "mentioned", "default", "table", "model config", "script", "case", "log", "given", "seen"
]
_STRENGTH = get_args(OriginKind)


@dataclass(frozen=True)
class Origin:
    """`may_differ` marks a value that the real run need not have had, such as a flag's default."""

    kind: OriginKind
    source: str = ""
    line: int = 0
    text: str = ""
    may_differ: bool = False

    @property
    def is_assumption(self) -> bool:
        return self.kind in ("injected", "assumed", "mentioned")

    def __str__(self) -> str:
        place = f"{self.source}:{self.line}" if self.line else self.source
        return f"{self.kind}, {place}" if place else self.kind


@dataclass(frozen=True)
class Setting:
    value: Any
    origin: Origin


@dataclass(frozen=True)
class Change:
    """A fix, as a change of settings."""

    set: Mapping[str, Any] = field(default_factory=dict)
    rename: Mapping[str, str] = field(default_factory=dict)
    remove: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.set or self.rename or self.remove)

    @classmethod
    def of_all(cls, changes: list["Change"]) -> "Change":
        """Where two set the same key, the later one holds."""
        return cls(
            {key: value for change in changes for key, value in change.set.items()},
            {old: new for change in changes for old, new in change.rename.items()},
            tuple(key for change in changes for key in change.remove),
        )


class Settings:
    """A key that is absent is unknown. `unresolved` holds those that are passed, but with an unknown value."""

    def __init__(self) -> None:
        self._entries: dict[str, Setting] = {}
        self.unresolved: dict[str, Origin] = {}
        # Options that the source holds and that no reader took up, under the source's own names.
        self.ignored: dict[str, Origin] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __getitem__(self, key: str) -> Setting:
        return self._entries[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self._entries[key].value if key in self._entries else default

    def number(self, key: str) -> int | None:
        """The value, if it is a positive whole number."""
        value = self.get(key)
        return value if type(value) is int and value > 0 else None

    def is_fact(self, key: str) -> bool:
        return key in self._entries and not self._entries[key].origin.is_assumption

    def is_seen(self, key: str) -> bool:
        """Whether the run itself is known to have had this value. Only such a value can rule a cause out."""
        if not self.is_fact(key) or self[key].origin.may_differ:
            return False
        looked_up_by = "gpu.name" if key.startswith("gpu.") else "model.name"
        return self[key].origin.kind not in ("table", "model config") or self.is_seen(looked_up_by)

    def origin(self, key: str) -> Origin | None:
        return self._entries[key].origin if key in self._entries else self.unresolved.get(key)

    def section(self, name: str) -> dict[str, Any]:
        """The values under `name.`, without that prefix."""
        return {key[len(name) + 1 :]: self.get(key) for key in self._entries if key.startswith(name + ".")}

    def as_dict(self) -> dict[str, Any]:
        return {key: setting.value for key, setting in self._entries.items()}

    def offer(self, key: str, value: Any, origin: Origin) -> None:
        """Take the value unless one with a stronger origin is already known."""
        known = self._entries.get(key)
        if known is None or _STRENGTH.index(origin.kind) >= _STRENGTH.index(known.origin.kind):
            self.put(key, value, origin)

    def put(self, key: str, value: Any, origin: Origin) -> None:
        self._entries[key] = Setting(value, replace(origin, kind="injected") if key in FAULTS else origin)
        self.unresolved.pop(key, None)

    def doubt_all_but(self, certain: "Settings") -> None:
        """Marks each value that `certain` does not hold as well."""
        for key, setting in self._entries.items():
            if key not in certain or (certain.get(key), certain.is_fact(key)) != (setting.value, self.is_fact(key)):
                self._entries[key] = Setting(setting.value, replace(setting.origin, may_differ=True))

    def forget(self, key: str) -> None:
        self._entries.pop(key, None)
        self.unresolved.pop(key, None)

    def merge(self, other: "Settings") -> None:
        for key in other:
            self.offer(key, other[key].value, other[key].origin)
        self.unresolved.update({key: origin for key, origin in other.unresolved.items() if key not in self})
        self.ignored.update(other.ignored)

    def changed(self, change: Change) -> "Settings":
        result = Settings()
        result.merge(self)
        for old, new in change.rename.items():
            if old in self:
                result.put(new, self[old].value, self[old].origin)
            elif old in self.unresolved:
                result.unresolved[new] = self.unresolved[old]
            result.forget(old)
        for key in change.remove:
            result.forget(key)
        for key, value in change.set.items():
            result.put(key, value, Origin("given"))
        return result
