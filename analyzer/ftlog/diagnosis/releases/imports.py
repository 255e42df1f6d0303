"""Rewrites a failing import for the installed release."""

import re
from collections import Counter

from ftlog.diagnosis.releases.catalog import Catalog
from ftlog.diagnosis.releases.facts import EXISTS
from ftlog.diagnosis.releases.installation import Installed
from ftlog.diagnosis.releases.successors import REIMPORTED, new_home, renamed_export
from ftlog.diagnosis.scene import Scene


def new_import(scene: Scene, library: Catalog, module: str, name: str, own: Installed | None) -> str:
    """Lines in place of the import that lacks `name`, or the whole module. Empty unless all its names have a home."""
    position = own.position if own else len(library.releases) - 1
    if library.offering(module, name or EXISTS) >> position & 1:
        return ""
    code = scene.frames[-1].code if scene.frames else None
    statement = re.search(r"from ([\w.]+) import \(?([\w, ]+)\)?\s*(?:#|$)", code.text) if code else None
    if statement and f"{statement[1]}.".startswith(f"{module}."):
        module, entries = statement[1], [entry.strip() for entry in statement[2].split(",") if entry.strip()]
    else:
        entries = []
    if name and name not in (entry.split()[0] for entry in entries):
        entries = [name]
    if not entries:
        home = _successor_module(library, position, module)
        return home and f"from {home} import ..."
    homes: dict[str, list[str]] = {}
    whole_lines = []
    for entry in entries:
        wanted = entry.split()[0]
        stays = library.offering(module, wanted) >> position & 1
        if not stays and entry in REIMPORTED:
            whole_lines.append(REIMPORTED[entry])
        elif home := module if stays else new_home(library, position, module, wanted):
            homes.setdefault(home, []).append(entry)
        elif (new := renamed_export(library, wanted)) and (home := new_home(library, position, module, new)):
            homes.setdefault(home, []).append(f"{new} as {entry.split()[-1]}")
        else:
            return ""
    return "\n".join([*(f"from {home} import {', '.join(names)}" for home, names in homes.items()), *whole_lines])


def _successor_module(library: Catalog, position: int, module: str) -> str:
    """The module that now holds most of what this one held."""
    names = {*library.names("modules", module), *library.names("imported", module)} - {EXISTS}
    homes = Counter(new_home(library, position, module, name) for name in sorted(names)[:20])
    return next((home for home, count in homes.most_common(1) if 2 * count > homes.total()), "")
