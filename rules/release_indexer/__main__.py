"""python -m release_indexer FOLDER [--offline] [--only LIBRARY...] [pip's options, such as --index-url]"""

import argparse
import gc
import sys
from pathlib import Path

from ftlog.diagnosis.releases.facts import FOLDER
from release_indexer import tables, wheels
from release_indexer.libraries import LIBRARIES, Library
from release_indexer.release import Parsed, read_wheel


def read_library(library: Library, folder: Path) -> tuple[list[list[str]], tables.Masks]:
    parsed: Parsed = {}
    masks: tables.Masks = {}
    releases = {}
    for position, (version, path) in enumerate(wheels.stored(library, folder).items()):
        contents = read_wheel(path, library, parsed)
        tables.add(masks, position, contents)
        releases[version] = contents.built, contents.python
    if not releases:
        sys.exit(f"{folder} holds no wheel of {library.name}; leave out --offline")
    print(f"{library.name}: {len(releases)} releases", file=sys.stderr)
    return tables.dated(releases), masks


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the index of the libraries' releases from their wheels.")
    parser.add_argument("folder", type=Path, help="where the wheels are kept between runs")
    parser.add_argument("--offline", action="store_true", help="read the wheels that are there, and fetch none")
    names = [library.name for library in LIBRARIES]
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="LIBRARY", help="leave the others' files as they are"
    )
    options, for_pip = parser.parse_known_args()
    chosen = [library for library in LIBRARIES if library.name in options.only]
    if not options.offline:
        wheels.fetch(chosen, options.folder, for_pip)
    gc.disable()  # it would go through millions of facts again and again, and nothing here makes cycles
    read = {library.name: read_library(library, options.folder) for library in chosen}
    masks = {name: each for name, (_, each) in read.items()}
    masks |= {name: tables.masks_in((FOLDER / f"{name}.json").read_text("utf-8")) for name in names if name not in read}
    for name, (releases, _) in read.items():
        (FOLDER / f"{name}.json").write_text(tables.document(releases, tables.trimmed(name, masks)), "utf-8")


if __name__ == "__main__":
    main()
