"""Puts patched files in place of the project's, and mapped ones at their paths. Only for use inside a rehearsal's protection."""

import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence


def write(files: Mapping[str, str]) -> None:
    """A link is replaced, not followed: in a mirror it leads to the real file."""
    for path, text in files.items():
        with open(new := f"{path}.ftlog-new", "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
        shutil.copymode(path, new)
        os.replace(new, path)


def link(links: Sequence[tuple[str, str, bool]]) -> None:
    for path, target, is_required in sorted(links):  # a folder before what is in it
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if os.path.lexists(path):
                os.rename(path, f"{path}.ftlog-hidden")
            os.symlink(target, path) if target else os.mkdir(path)
        except OSError:
            if is_required:
                raise


if __name__ == "__main__":
    files, links = json.load(sys.stdin)
    link(links)
    write(files)
