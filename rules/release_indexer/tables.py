"""Joins the releases of each library into its file of the index."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from packaging.version import Version

from ftlog.diagnosis.releases.facts import ANY_KEYWORD, EXISTS, INHERITS, Fact, spelled, unspelled
from release_indexer.release import Contents

# Each fact, with a bit for each release that has it.
Masks = dict[Fact, int]


def add(masks: Masks, position: int, contents: Contents) -> None:
    for fact in contents.facts:
        masks[fact] = masks.get(fact, 0) | 1 << position


def trimmed(name: str, libraries: Mapping[str, Masks]) -> Masks:
    """Of what a library takes by bare name, only that can clash which another one has not always had."""
    changing = {each for other, masks in libraries.items() if other != name for each in _changing(masks)}
    named = {(each.owner, each.name) for masks in libraries.values() for each in masks if each.table == "needs"}
    own = libraries[name]
    return {
        fact: mask
        for fact, mask in own.items()
        if (fact.table not in ("reads", "passes") or fact in changing)
        and (fact.table != "imported" or (fact.owner, fact.name) in named or _is_imported_from(fact, own))
    }


def _is_imported_from(fact: Fact, masks: Masks) -> bool:
    """People import from a module what it only passes on, but seldom from a deep one."""
    return fact.owner.count(".") < 3 or fact._replace(table="modules") in masks


def _changing(masks: Masks) -> Iterator[Fact]:
    for fact, mask in masks.items():
        if fact.table in ("classes", "calls") and mask != masks[fact._replace(name=EXISTS)]:
            if fact.table == "classes":
                yield Fact("reads", "", fact.name)
            elif fact.name not in (ANY_KEYWORD, INHERITS):
                yield Fact("passes", fact.owner.removesuffix(".__init__").rpartition(".")[2], fact.name)
                yield Fact("passes", fact.owner.rpartition(".")[2], fact.name)  # as in `super().__init__(...)`


def dated(releases: Mapping[Version, tuple[str, str]]) -> list[list[str]]:
    """A wheel without a date may have one in its version. A late patch of an old series counts as of that series."""
    rows, latest = [], "9"
    for version, (built, python) in list(releases.items())[::-1]:
        month = built[:7] or (f"{version.major}-{version.minor:02}" if version.major > 2000 else "")
        latest = min(latest, month or latest)
        rows.append([str(version), month and latest, python])
    return rows[::-1]


def document(releases: Sequence[Sequence[str]], masks: Masks) -> str:
    """JSON with a line for each owner, so that a new release makes a small diff."""
    tables: dict[str, dict[str, dict[str, list[str]]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for fact, mask in sorted(masks.items()):
        tables[fact.table][fact.owner][spelled(mask, len(releases))].append(fact.name)
    parts = ['"releases":[\n' + ",\n".join(map(_compact, releases)) + "]"]
    for table, owners in tables.items():
        lines = (
            f"{_compact(owner)}:{_compact({span: ' '.join(names) for span, names in groups.items()})}"
            for owner, groups in owners.items()
        )
        parts.append(f'"{table}":{{\n' + ",\n".join(lines) + "}")
    return "{" + ",\n".join(parts) + "}\n"


def masks_in(text: str) -> Masks:
    """Reads a `document` back."""
    tables = json.loads(text)
    count = len(tables.pop("releases"))
    return {
        Fact(table, owner, name): unspelled(span, count)
        for table, owners in tables.items()
        for owner, groups in owners.items()
        for span, names in groups.items()
        for name in names.split()
    }


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
