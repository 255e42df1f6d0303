"""The facts in one wheel."""

import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ftlog.diagnosis.releases.facts import EXISTS, Fact
from release_indexer import source
from release_indexer.libraries import LIBRARIES, Library

_INDEXED = {library.module for library in LIBRARIES}
_SIGNATURES = ("classes", "bases", "calls", "successors", "aliases")
_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64", "python_version": "3.11"}
# Most files are the same from one release to the next.
Parsed = dict[tuple[str, int], set[Fact]]


@dataclass(frozen=True)
class Contents:
    built: str
    python: str
    facts: set[Fact]


def read_wheel(path: Path, library: Library, parsed: Parsed) -> Contents:
    facts: set[Fact] = set()
    with zipfile.ZipFile(path) as wheel:
        files = wheel.infolist()
        for file in files:
            if file.filename.startswith(f"{library.module}/") and file.filename.endswith((".py", ".pyi", ".so")):
                if (key := (file.filename, file.CRC)) not in parsed:
                    parsed[key] = _read_file(wheel, file.filename, library)
                facts |= parsed[key]
        name = next(file for file in files if re.fullmatch(r"[^/]+\.dist-info/METADATA", file.filename))
        metadata = BytesHeaderParser().parsebytes(wheel.read(name))
    facts |= _starred(facts) | {fact for line in metadata.get_all("Requires-Dist", []) for fact in _required(line)}
    facts |= _respelled(facts, library.module)
    # Some build tools stamp every file with one fixed day in the past.
    year, month, day = max(file.date_time for file in files)[:3]
    built = f"{year}-{month:02}-{day:02}" if year > 2020 else ""
    kept = {fact for fact in facts if fact.table not in ("all", "stars", "endings")}
    return Contents(built, metadata.get("Requires-Python", ""), kept)


def _read_file(wheel: zipfile.ZipFile, path: str, library: Library) -> set[Fact]:
    parts = path.partition(".")[0].split("/")
    is_package = parts[-1] == "__init__"
    module = ".".join(parts[:-1] if is_package else parts)
    folders = {Fact("modules", ".".join(parts[:depth]), EXISTS) for depth in range(1, len(parts))}
    if path.endswith(".so"):
        return folders | source.skim("", module)
    text = wheel.read(path).decode("utf-8", "replace")
    if library.skims(path):
        facts = source.skim(text, module) | source.stubs(text, module)
    else:
        facts = source.read(text, module, is_package)
    return folders | {fact for fact in facts if _is_wanted(fact, library)}


def _is_wanted(fact: Fact, library: Library) -> bool:
    if fact.table == "defaults":
        return bool(re.fullmatch(library.with_defaults, fact.owner))
    if fact.table in ("needs", "uses"):
        return fact.owner.partition(".")[0] in _INDEXED - {library.module}
    return bool(fact.table and fact.name) and (library.has_signatures or fact.table not in _SIGNATURES)


def _starred(facts: set[Fact]) -> set[Fact]:
    """The names that each module gets through `import *`."""
    tables: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for fact in facts:
        tables[fact.table][fact.owner].add(fact.name)

    def offered(module: str, trail: tuple[str, ...]) -> set[str]:
        if listed := tables["all"][module]:
            return listed
        own = tables["modules"][module] | tables["imported"][module]
        return {name for name in own if not name.startswith("_")} | received(module, trail)

    def received(module: str, trail: tuple[str, ...]) -> set[str]:
        origins = tables["stars"][module] - {*trail}
        return {name for origin in origins for name in offered(origin, (*trail, module))}

    # Deeper packages would only repeat what the top one lists.
    modules = [module for module in tables["stars"] if not re.search(r"\.(models|pipelines)\b(?!\.auto$)", module)]
    return {Fact("modules", module, name) for module in modules for name in received(module, ())}


def _respelled(facts: set[Fact], module: str) -> set[Fact]:
    """The names that a lazy top module serves under another ending too."""
    endings = [fact.name.split(">") for fact in facts if fact.table == "endings"]
    names = [fact.name for fact in facts if fact.table == "modules" and fact.owner == module]
    return {
        Fact("modules", module, name.removesuffix(found) + asked)
        for asked, found in endings
        for name in names
        if name.endswith(found)
    }


def _required(line: str) -> list[Fact]:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return []
    name, marker = canonicalize_name(requirement.name), requirement.marker
    extras = re.findall(r"extra == .([\w.-]+)", str(marker)) or [""]
    if requirement.url or (marker and not marker.evaluate(_LINUX | {"extra": extras[0]})):
        return []
    return [Fact("supports" if extras[0] else "requires", name, str(requirement.specifier) or EXISTS)]
