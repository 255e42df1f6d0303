"""Pins that would bring back the releases which the migrated code no longer runs on."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from ftlog.diagnosis.releases.installation import version_of
from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.migration.releases import MIGRATED, pins_in
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Update
from ftlog_repro.patch.project import kind_of

# They must fit the migrated ones.
_ALONG = ("tokenizers", "bitsandbytes", "evaluate", "safetensors")
_INSTALL = re.compile(r"(?m)^[^#\n]*\bpip3? +(?:-\S+ +)*install\b(?:.*\\\r?\n)*.*")
_LARGEST = 64_000


def requirements() -> dict[str, str]:
    """The working folder's lists of packages."""
    paths = (each for name in ("requirements*.txt", "pyproject.toml", "environment.y*ml") for each in Path().glob(name))
    return {
        path.name: path.read_text("utf-8", "replace")
        for path in paths
        if path.is_file() and path.stat().st_size < _LARGEST
    }


def install_lines(scene: Scene) -> Iterator[tuple[str, re.Match[str]]]:
    """Not those in comments. A notebook's `!` lines are shell texts of their own."""
    shell = ((path, text) for path, text in scene.code.project.texts.items() if kind_of(path) == "shell")
    return ((path, line) for path, text in shell for line in _INSTALL.finditer(text))


def _outdated(
    scene: Scene, text: str, names: Collection[str] = (*MIGRATED, *_ALONG)
) -> Iterator[tuple[re.Match[str], str]]:
    for found, pin in pins_in(text):
        version = version_of(scene.settings, pin.name.replace("-", "_")) if pin.name in names else None
        if version and version not in pin.specifier:
            yield found, f"=={version}"


def own_installs(scene: Scene) -> Iterator[Update]:
    for path, line in install_lines(scene):
        pins = list(_outdated(scene, line[0]))
        edits = [(path, Edit(line.start() + found.start(2), line.start() + found.end(2), new)) for found, new in pins]
        if edits:
            yield Update(
                edits, f"The job now installs what was rehearsed: {', '.join(each[1] + new for each, new in pins)}."
            )


def outdated_requirements(scene: Scene) -> Iterator[str]:
    if names := [name for name, text in requirements().items() if any(_outdated(scene, text))]:
        yield f"The pins in {', '.join(names)} stay, but the patched code was rehearsed only on the installed releases."


def installs_left(scene: Scene) -> Iterator[str]:
    """The job's own pins of what is built for a GPU, or on which such builds rest. Those stay."""
    lines = "\n".join(line[0] for _, line in install_lines(scene))
    if pins := [found[0] for found, _ in _outdated(scene, lines, ("torch", "numpy"))]:
        yield f"The job still installs {', '.join(pins)}, on which the patched code was not rehearsed."
