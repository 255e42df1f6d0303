"""A notebook's code cells. ftlog reads them too, before it starts the job."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

_MAGIC_AFTER_COMMENTS = re.compile(r"\A(?:[ \t]*(?:#.*)?\n)*[ \t]*(%%.*\n?)")
_ONLY_OBSERVES = re.compile(r"%%(?:time|timeit|prun|capture(?:\s+--\S+)*|ftlog|wandb)(?:(?<!capture)\s.*)?\s*")
_TIMED_LINE = re.compile(r"(?m)^([ \t]*(?:[\w, ]+=[ \t]*)?)%time(?:it)?[ \t]+(?!-)")
_CONTINUED_COMMAND = re.compile(r"(?m)^[ \t]*(?:\w+[ \t]*=[ \t]*)?[!%](?:.*\\\n)+.*")


@dataclass(frozen=True)
class Cell:
    """`number` counts all cells, those of text too."""

    number: int
    source: str
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class Notebook:
    """`folder` is where its kernel starts, and `service` is Colab or Kaggle if it was written there."""

    cells: Sequence[Cell]
    folder: str
    language: str
    service: str


def read(path: str) -> Notebook:
    """Raises OSError, or ValueError with the cause."""
    with open(path, "rb") as file:
        document = json.load(file)
    try:
        about = document.get("metadata") or {}
        cells = [
            Cell(
                number, re.sub(r"\r\n?", "\n", "".join(cell["source"])), (cell.get("metadata") or {}).get("tags") or ()
            )
            for number, cell in enumerate(document["cells"], 1)
            if cell["cell_type"] == "code"
        ]
        language = (about.get("kernelspec") or {}).get("language") or "python"
        folder = (about.get("ftlog") or {}).get("folder") or os.path.dirname(os.path.abspath(path))
    except (AttributeError, KeyError, TypeError):
        raise ValueError("it has no list of cells as Jupyter's format 4 has") from None
    service = next((name for name in ("Kaggle", "Colab") if name.lower() in about), "")
    return Notebook([cell for cell in cells if "skip-execution" not in cell.tags], folder, language, service)


def without_observers(source: str) -> str:
    """Timing and capturing change nothing that a job does, and would hide its lines. All lines keep their numbers."""
    if magic := _MAGIC_AFTER_COMMENTS.match(source):  # Colab allows comments above it
        blank, body = "\n" * source.count("\n", 0, magic.start(1)), source[magic.end() :]
        if not _ONLY_OBSERVES.fullmatch(magic[1]) or re.fullmatch(r"%%capture(\s+--\S+)*\s+\w+\s*", magic[1]):
            return blank + magic[1] + body
        return f"{blank}\n{without_observers(body)}"
    joined = _CONTINUED_COMMAND.sub(lambda found: found[0].replace("\\\n", " ") + "\n" * found[0].count("\n"), source)
    return _TIMED_LINE.sub(r"\1", joined)
