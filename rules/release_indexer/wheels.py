"""Fetches the released wheels with pip, which knows the index's address. No source archive: pip would run it."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from itertools import groupby, zip_longest
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from release_indexer.libraries import Library

# The Python files are the same everywhere, and without CUDA torch's wheel is a tenth of the size.
_WHEELS = ("--only-binary=:all:", "--platform=macosx_14_0_arm64", "--python-version=3.11")


def fetch(libraries: Sequence[Library], folder: Path, options: Sequence[str]) -> None:
    """Add to the folder the wheels that it lacks."""
    missing = [
        [f"{each.name}=={version}" for version in _released(each, options) if version not in _held(each, folder)]
        for each in libraries
    ]
    download = ("download", "--quiet", "--no-deps", "--dest", str(folder), *options)
    # One call takes one release of each library.
    for row in zip_longest(*missing):
        pins = list(filter(None, row))
        print(*pins, file=sys.stderr)
        if _pip(*download, *pins).returncode:
            for pin in pins:
                if _pip(*download, pin).returncode:
                    print(f"left out, since pip cannot fetch it: {pin}", file=sys.stderr)


def stored(library: Library, folder: Path) -> dict[Version, Path]:
    """The wheels to index, oldest first."""
    held = _held(library, folder)
    return {version: held[version] for version in _chosen(library, list(held))}


def _held(library: Library, folder: Path) -> dict[Version, Path]:
    named = ((parse_wheel_filename(path.name), path) for path in folder.glob("*.whl"))
    return {version: path for (name, version, _, _), path in named if name == library.name}


def _released(library: Library, options: Sequence[str]) -> list[Version]:
    answer = _pip("index", "versions", library.name, *options)
    if not (listed := re.search(r"Available versions: (.*)", answer.stdout)):
        sys.exit(f"pip lists no release of {library.name}: {answer.stderr.strip()}")
    return _chosen(library, [Version(word) for word in listed[1].split(", ")])


def _chosen(library: Library, versions: Sequence[Version]) -> list[Version]:
    wanted = sorted(each for each in versions if each >= Version(library.since) and not each.local)
    series = [list(patches) for _, patches in groupby(wanted, lambda each: each.release[:2])]
    return sorted({each for patches in series for each in library.patches(patches)})


def _pip(*arguments: str) -> "subprocess.CompletedProcess[str]":
    command = [sys.executable, "-m", "pip", *arguments, *_WHEELS]
    # A pip that is set to be quiet lists no versions.
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PIP_QUIET": "0"})
