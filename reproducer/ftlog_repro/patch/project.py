"""A command, and the files of the project that it used, as text. A lone script is a project of one file."""

import codecs
import difflib
import io
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core.events import Source
from ftlog_repro.patch.edits import Edit, applied

# The command is edited as one more shell script, under this name.
COMMAND = ""
_KINDS = {".py": "python", ".yaml": "yaml", ".yml": "yaml", ".json": "json", ".toml": "toml"}
_SHELL_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch", ".env")
_SHEBANG = re.compile(rb"#!.*\b(?:ba|z|da)?sh\b")
_LARGEST_SCRIPT, _LARGEST_CONFIG = 500_000, 64_000
_OF_A_MODEL = ("tokenizer_config.json", "generation_config.json", "adapter_config.json", "dataset_info.json")


def kind_of(path: str) -> str:
    return _KINDS.get(Path(path).suffix.lower(), "shell")


@dataclass(frozen=True)
class Project:
    """`texts` has the command first, then scripts, configs and code: the order in which one overrides the next."""

    texts: Mapping[str, str]

    @classmethod
    def used_by(cls, command: Sequence[str], journal: ProbeFolder) -> "Project":
        used = filter(None, (_own(event.path) for event in journal.of(Source)))
        paths = [*_shell_scripts(command, set()), *used]
        return cls({COMMAND: shlex.join(command)}).with_files({path: read(path) for path in paths})

    @property
    def command(self) -> list[str]:
        return shlex.split(self.texts[COMMAND])

    def edited(self, path: str, edits: Iterable[Edit]) -> "Project":
        return Project({**self.texts, path: applied(self.texts[path], edits)})

    def with_files(self, more: Mapping[str, str]) -> "Project":
        """Those that it has stay as they are."""
        texts = {**self.texts, **more, **self.texts}
        return Project(dict(sorted(texts.items(), key=lambda pair: kind_of(pair[0]) == "python")))

    def changed_files(self) -> dict[str, str]:
        return {path: _saved(path, text) for path, text in self.texts.items() if path != COMMAND and text != read(path)}

    def diff(self) -> str:
        # patch ends a name at a space, unless a tab follows.
        names = {path: f"{path}\t" if " " in path else path for path in self.changed_files()}
        return "".join(file_diff(path, self.texts[path], f"a/{name}", f"b/{name}") for path, name in names.items())


def read(path: str | Path) -> str:
    return Path(path).read_bytes().decode(_encoding(path))


def file_diff(path: str | Path, text: str, old_name: str, new_name: str) -> str:
    # Unlike str.splitlines, this ends a line only where patch does.
    old, new = (io.StringIO(_saved(path, each)).readlines() for each in (read(path), text))
    lines = difflib.unified_diff(old, new, old_name, new_name)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _saved(path: str | Path, text: str) -> str:
    """In the file's own encoding. Bytes that are no UTF-8 stand as surrogates."""
    return text.encode(_encoding(path), "backslashreplace").decode(errors="surrogateescape")


def _encoding(path: str | Path) -> str:
    data = Path(path).read_bytes()
    if data.decode(errors="ignore").encode() != data:
        return "latin-1"
    return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"


def _own(name: str) -> str | None:
    """The path from the working folder, unless it leads out of it, or to data or a part of a model."""
    path = Path(os.path.realpath(name))
    if not (os.path.isfile(path) and path.is_relative_to(Path.cwd()) and os.access(path, os.R_OK)):
        return None
    if path.stat().st_size > (_LARGEST_SCRIPT if kind_of(path.name) == "python" else _LARGEST_CONFIG):
        return None
    is_stored = path.parent != Path.cwd() and any(map(os.path.exists, map(path.with_name, _OF_A_MODEL)))
    is_stored |= path.name == "config.json" and b'"model_type"' in path.read_bytes()
    return None if is_stored and kind_of(path.name) == "json" else path.relative_to(Path.cwd()).as_posix()


def _shell_scripts(words: Sequence[str], seen: set[str]) -> Iterator[str]:
    """Those that the command names, and those that they name."""
    for name in (part for word in words for part in re.findall(r"[^\s\"';&|()\0]{1,255}", word)):
        path = _own(name) if kind_of(name) == "shell" else None
        if path and path not in seen and (path.endswith(_SHELL_SUFFIXES) or _SHEBANG.match(Path(path).read_bytes())):
            seen.add(path)
            yield path
            yield from _shell_scripts([read(path)], seen)
