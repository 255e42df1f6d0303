"""A rule, as read from its YAML file. The schema beside the rule files says what each key means."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ftlog.diagnosis.phrases import Phrase
from ftlog.sources.log.scan import Needle

STAGES = ("initiates", "cascades", "tears-down")
_FRAME_KEYS = ("frame", "deepest", "raised_in")
_PHRASE_KEYS = ("message", "line", *_FRAME_KEYS, "kernel_assert", "log")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


@dataclass(frozen=True)
class Condition:
    """Every key must hold, each by any one of its entries."""

    phrases: Mapping[str, tuple[Phrase, ...]]
    exceptions: tuple[str, ...]
    settings: Mapping[str, Any]
    checks: tuple[str, ...]
    unless: tuple["Condition", ...]
    phases: tuple[str, ...] = ()

    @classmethod
    def parse(cls, data: Mapping[str, Any]) -> "Condition":
        return cls(
            {key: tuple(map(Phrase, as_list(data[key]))) for key in _PHRASE_KEYS if key in data},
            tuple(as_list(data.get("exception"))),
            data.get("setting", {}),
            tuple(as_list(data.get("check"))),
            tuple(map(cls.parse, as_list(data.get("unless")))),
            tuple(as_list(data.get("phase"))),
        )

    @property
    def needs_exception(self) -> bool:
        return bool(self.exceptions) or any(key in self.phrases for key in ("message", *_FRAME_KEYS))

    def needed_literals(self) -> list[str]:
        """One of these stands in the message or the frames wherever the condition holds."""
        keys = (key for key in ("message", "line", *_FRAME_KEYS) if key in self.phrases)
        return [phrase.literal for phrase in self.phrases[key]] if (key := next(keys, None)) else [""]

    def only_where(self, other: "Condition") -> "Condition":
        """Holds where both do, with the values that this one finds."""
        return replace(self, unless=(*self.unless, Condition({}, (), {}, (), unless=(other,))))

    def walk(self) -> Iterator["Condition"]:
        yield self
        for inner in self.unless:
            yield from inner.walk()


@dataclass(frozen=True)
class Clause:
    """A condition together with the other keys of its YAML entry, such as `score` or `says`."""

    when: Condition
    data: Mapping[str, Any]
    # The further parts of a fix, each with a condition of its own.
    also: tuple["Clause", ...] = ()

    @classmethod
    def of_fix(cls, data: Mapping[str, Any]) -> "Clause":
        return cls(Condition.parse(data.get("when", {})), data, tuple(map(cls.of_fix, data.get("also", ()))))

    def text(self, key: str) -> str:
        return str(self.data.get(key, "")).strip()


def _clauses(key: str) -> "cached_property[tuple[Clause, ...]]":
    return cached_property(lambda rule: tuple(Clause(Condition.parse(each), each) for each in rule.data.get(key, ())))


class Rule:
    """Each part is parsed when it is first used, since a log calls for few of them."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self.class_id: str = data["class"]
        self.title: str = data["title"]
        self.data = data

    signs, evidence, foresee, observed = map(_clauses, ("signs", "evidence", "foresee", "observed"))

    @cached_property
    def fixes(self) -> tuple[Clause, ...]:
        """What a report offers."""
        return tuple(Clause.of_fix(fix) for fix in self.data.get("fixes", ()) if fix.get("offered", True))

    @cached_property
    def searched(self) -> tuple[Clause, ...]:
        """What the search for a memory fix tries. It has no log, so a fix may have another condition there."""
        fixes = (fix for fix in self.data.get("fixes", ()) if "search" in fix)
        return tuple(Clause.of_fix(fix | {"when": fix["search"].get("when", fix.get("when", {}))}) for fix in fixes)

    @property
    def family(self) -> str:
        return self.class_id.partition(".")[0]

    @property
    def is_general(self) -> bool:
        """A class that only says "one of this family", and yields to a sibling that says which."""
        return bool(self.data.get("general"))

    def conditions(self) -> Iterator[Condition]:
        for clause in (*self.signs, *self.evidence, *self.foresee, *self.observed, *self.fixes, *self.searched):
            for part in (clause, *clause.also):
                yield from part.when.walk()

    def needles(self) -> set[Needle]:
        """What the scanner must find for this rule. A traceback, with its message, is found by its own form."""
        alone = (
            sign.when
            for sign in self.signs
            if not (sign.when.exceptions or set(_FRAME_KEYS) & sign.when.phrases.keys())
        )
        wanted = [
            *((when, key) for when in self.conditions() for key in ("line", "log")),
            *((when, "message") for when in alone),
        ]
        return {
            Needle(phrase.literal, " ".join(phrase.other_words), phrase.source, is_clue=key == "log")
            for when, key in wanted
            for phrase in when.phrases.get(key, ())
        }

    def literals(self) -> set[str]:
        return {needle.literal for needle in self.needles()}
