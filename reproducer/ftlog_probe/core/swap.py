"""Puts patched files in place of the project's. Only for use inside a rehearsal's protection."""

import json
import os
import shutil
import sys
from collections.abc import Mapping


def write(files: Mapping[str, str | None]) -> None:
    """A link is replaced, not followed: in a mirror it leads to the real file. None removes a file."""
    for path, text in files.items():
        if text is None:
            os.remove(path)
            continue
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(new := f"{path}.ftlog-new", "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
        if os.path.exists(path):
            shutil.copymode(path, new)
        elif text.startswith("#!"):
            os.chmod(new, 0o755)
        os.replace(new, path)


if __name__ == "__main__":
    write(json.load(sys.stdin))
