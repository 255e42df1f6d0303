"""A script's text, wherever it came from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from ftlog.base.errors import InputError
from ftlog.base.files import read_document
from ftlog.base.masking import mask_lines
from ftlog.sources.notebook import NOTEBOOK_START, Notebook, parse_notebook

_MAX_CHARS = 4_000_000
_MAX_LINES = 50_000
# Python's parser takes up to 1 KB for each of these.
_MAX_TOKENS = 150_000
_TOKEN = re.compile(r"\w+|\S")


def excess_of(code: str) -> str:
    """The limit on a script's size that this text is past, if any."""
    if len(code) > _MAX_CHARS:
        return f"{_MAX_CHARS:,} characters"
    if max(code.count("\n"), code.count("\r")) > _MAX_LINES:
        return f"{_MAX_LINES:,} lines"
    return f"{_MAX_TOKENS:,} words and signs" if any(islice(_TOKEN.finditer(code), _MAX_TOKENS, None)) else ""


def _refuse_large(source: str, code: str) -> None:
    if excess := excess_of(code):
        raise InputError(f"{source} has over {excess}, too much for a script; move its data into a file of its own")


@dataclass(frozen=True)
class ScriptText:
    """`lines` are for parsing and patching, and `shown` for quoting.

    `numbers` gives each line's number in the source file, where that is not its own index.
    """

    source: str
    lines: Sequence[str]
    numbers: Sequence[int] = ()
    cells: Mapping[int, int] = field(default_factory=dict, compare=False)
    notebook: Notebook | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of_text(cls, source: str, text: str) -> "ScriptText":
        _refuse_large(source, text)
        return cls(source, text.replace("\r\n", "\n").replace("\r", "\n").split("\n"))

    @classmethod
    def of_notebook(cls, source: str, notebook: Notebook) -> "ScriptText":
        lines = [line for _, line in notebook.code]
        _refuse_large(source, "\n".join(lines))
        return cls(source, lines, [number for number, _ in notebook.code], notebook.cells, notebook)

    @classmethod
    def of_file(cls, path: Path) -> "ScriptText":
        return cls.of_document(str(path), read_document(path, "script"))

    @classmethod
    def of_document(cls, source: str, text: str) -> "ScriptText":
        notebook = parse_notebook(text, source) if NOTEBOOK_START.match(text) else None
        if not notebook and source.lower().endswith(".ipynb"):
            raise InputError(f"{source} is not a whole notebook; save it again, or export it as a script")
        return cls.of_notebook(source, notebook) if notebook else cls.of_text(source, text)

    @cached_property
    def shown(self) -> Sequence[str]:
        """The same lines, masked."""
        return mask_lines(self.lines)

    @property
    def is_config(self) -> bool:
        return not self.numbers and self.source.lower().endswith((".yaml", ".yml", ".json"))
