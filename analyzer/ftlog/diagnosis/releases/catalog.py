"""One library's part of the index. A set of its releases is a mask, with a bit for each."""

import json
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import unquote

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ftlog.diagnosis.releases.facts import ANY_KEYWORD, EXISTS, FOLDER, INHERITS, runs, unspelled

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"


@dataclass(frozen=True)
class Release:
    version: Version
    # As "2024-07", or empty where the wheel has no date.
    built: str
    python: str


class Catalog:
    def __init__(self, name: str, document: dict[str, Any]) -> None:
        self.name, self.module = name, name.replace("-", "_")
        self.releases = [Release(Version(version), *rest) for version, *rest in document["releases"]]
        self.everywhere = (1 << len(self.releases)) - 1
        self._tables = document
        self._names: dict[tuple[str, str], dict[str, int]] = {}

    def owners(self, table: str) -> list[str]:
        return list(self._tables.get(table, ()))

    def names(self, table: str, owner: str) -> dict[str, int]:
        if not (groups := self._tables.get(table, {}).get(owner)):
            return {}
        if (table, owner) not in self._names:
            masks = ((unspelled(span, len(self.releases)), names) for span, names in groups.items())
            self._names[table, owner] = {name: mask for mask, names in masks for name in names.split()}
        return self._names[table, owner]

    def having(self, table: str, owner: str, name: str = EXISTS) -> int:
        return self.names(table, owner).get(name, 0)

    def offering(self, module: str, name: str = EXISTS) -> int:
        """The releases in which `from module import name` works."""
        named = self.having("modules", module, name) | self.having("imported", module, name)
        return named | self.having("modules", f"{module}.{name}")

    def modules_with(self, name: str) -> dict[str, int]:
        modules = self._tables["modules"].items()
        likely = (module for module, groups in modules if any(name in names for names in groups.values()))
        return {module: mask for module in likely if (mask := self.having("modules", module, name))}

    def with_member(self, owner: str, name: str, depth: int = 8) -> int:
        """The releases in which a class has the member, itself or through a base in this library."""
        mask = self.having("classes", owner, name)
        for base, span in self.names("bases", owner).items() if depth else ():
            mask |= span & self.with_member(base, name, depth - 1)
        return mask

    def with_keyword(self, callee: str, keyword: str, depth: int = 8) -> int:
        """The releases in which a function or a method names the keyword, or hands it to a base's that does."""
        mask = self.having("calls", callee, keyword)
        owner, _, method = callee.rpartition(".")
        defers = ~self.having("calls", callee) | self.having("calls", callee, INHERITS)
        defers |= self.having("calls", callee, ANY_KEYWORD)
        for base, span in self.names("bases", owner).items() if depth else ():
            mask |= span & defers & self.with_keyword(f"{base}.{method}", keyword, depth - 1)
        return mask

    def default(self, owner: str, keyword: str, position: int) -> str | None:
        """As Python source, from the class or its nearest base in this library. None unless that declares a literal."""
        owners = [owner]
        for each in owners:
            for entry, mask in self.names("defaults", each).items():
                if mask >> position & 1 and entry.startswith(f"{keyword}="):
                    return unquote(entry.partition("=")[2]) or None
            bases = self.names("bases", each).items()
            owners += [base for base, mask in bases if mask >> position & 1 and base not in owners]
        return None

    def within(self, bounds: str) -> int:
        wanted = SpecifierSet("" if bounds == EXISTS else bounds)
        return sum(1 << at for at, release in enumerate(self.releases) if release.version in wanted)

    def position(self, version: Version) -> int:
        """The release that stands for a version: itself, or the last one before it that was read."""
        return max(bisect_right([release.version for release in self.releases], version) - 1, 0)

    def month(self, position: int) -> int:
        """Counted from the year 0. An undated release takes the date of the last dated one before it."""
        built = next((each.built for each in self.releases[position::-1] if each.built), "2023-01")
        return int(built[:4]) * 12 + int(built[5:])

    def short(self, position: int) -> str:
        """A change in this release is one of "4.43", or of "0.7.11" if the patch before it was read too."""
        version, before = self.releases[position].version, self.releases[max(position - 1, 0)].version
        follows = version.release == (before.major, before.minor, before.micro + 1)
        return str(version) if follows else f"{version.major}.{version.minor}"

    def when(self, position: int) -> str:
        """As in "4.43 (Jul 2024)"."""
        built = self.releases[position].built
        return self.short(position) + (f" ({_MONTHS.split()[int(built[5:]) - 1]} {built[:4]})" if built else "")

    def bounds(self, mask: int) -> str:
        """A requirement for the last stretch of these releases."""
        run, parts = runs(mask)[-1], []
        first, last = self.releases[run.start].version, self.releases[run.stop - 1].version
        if run.start:
            parts.append(f">={str(first).removesuffix('.0') if len(first.release) > 2 else first}")
        if run.start and first.major < last.major < 2000:  # a new major release would break the script in turn
            parts.append(f"<{first.major + 1}")
        elif run.stop < len(self.releases):
            is_patch = self.releases[run.stop].version.release[:2] == last.release[:2]
            parts.append(f"<={last}" if is_patch else f"<{self.short(run.stop)}")
        return self.name + ",".join(parts)


@cache
def indexed() -> dict[str, str]:
    """Each library's name for pip, under its name for `import`."""
    return {path.stem.replace("-", "_"): path.stem for path in sorted(FOLDER.glob("*.json"))}


def catalog(name: str) -> Catalog | None:
    """By either name of the library, or by any of its modules."""
    known = indexed().get(name.partition(".")[0].replace("-", "_").lower())
    return _load(known) if known else None


def catalogs_with(*words: str) -> list[Catalog]:
    """Those whose file holds all of these texts, which spares reading the others."""
    return [_load(name) for name in indexed().values() if all(word in _text(name) for word in words)]


@cache
def _text(name: str) -> str:
    return (FOLDER / f"{name}.json").read_text("utf-8")


@cache
def _load(name: str) -> Catalog:
    return Catalog(name, json.loads(_text(name)))
