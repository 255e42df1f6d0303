"""A command, and the files of the project that it used, as text."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_repro.proof.patch.patcher import unified_diff

# The command is edited as one more shell script, under this name.
COMMAND = ""
_KINDS = {".py": "python", ".yaml": "yaml", ".yml": "yaml", ".json": "json", ".toml": "toml"}
_SHELL_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch", ".env")
_SHEBANG = re.compile(rb"#!.*\b(?:ba|z|da)?sh\b")
_LARGEST = {"python": 500_000}
_LARGEST_CONFIG = 64_000
_OF_A_MODEL = ("tokenizer_config.json", "generation_config.json", "adapter_config.json", "dataset_info.json")
_MARK = "\ufeff"


def kind_of(path: str) -> str:
    return _KINDS.get(Path(path).suffix.lower(), "shell")


@dataclass(frozen=True)
class Project:
    """`texts` has the command first, then scripts, configs and code: the order in which one overrides the next."""

    texts: Mapping[str, str]
    marked: frozenset[str] = frozenset()  # those that begin with a byte order mark

    @classmethod
    def used_by(cls, command: Sequence[str], journal: ProbeFolder) -> "Project":
        read = filter(None, (_own(entry.path) for entry in journal.of(events.Source)))
        paths = [*_shell_scripts(command, set()), *sorted(read, key=lambda path: kind_of(path) == "python")]
        texts = {path: _read(path) for path in paths}
        marked = frozenset(path for path, text in texts.items() if text.startswith(_MARK))
        return cls({COMMAND: shlex.join(command)} | {path: texts[path].removeprefix(_MARK) for path in texts}, marked)

    @property
    def command(self) -> list[str]:
        return shlex.split(self.texts[COMMAND])

    def with_text(self, path: str, text: str) -> "Project":
        return Project({**self.texts, path: text}, self.marked)

    def with_files_of(self, other: "Project") -> "Project":
        """A run that gets further may use more files."""
        texts = {**self.texts, **other.texts, **self.texts}
        return Project(
            dict(sorted(texts.items(), key=lambda pair: kind_of(pair[0]) == "python")), self.marked | other.marked
        )

    def changed_files(self) -> dict[str, str]:
        whole = {path: _MARK * (path in self.marked) + text for path, text in self.texts.items() if path != COMMAND}
        return {path: text for path, text in whole.items() if text != _read(path)}

    def diff(self) -> str:
        changed = self.changed_files().items()
        return "".join(unified_diff(_read(path), text, _named("a", path), _named("b", path)) for path, text in changed)


def _named(side: str, path: str) -> str:
    return f"{side}/{path}" + "\t" * (" " in path)  # patch ends a name at a space, unless a tab follows


def _read(path: str) -> str:
    return Path(path).read_bytes().decode(errors="surrogateescape")


def _own(name: str) -> str | None:
    """The path from the working folder, unless it leads out of it, or to data or a part of a model."""
    path = Path(os.path.realpath(name))
    if not (os.path.isfile(path) and path.is_relative_to(Path.cwd())):
        return None
    kind = kind_of(path.name)
    if path.stat().st_size > _LARGEST.get(kind, _LARGEST_CONFIG) or not os.access(path, os.R_OK):
        return None
    is_stored = (
        kind == "json" and path.parent != Path.cwd() and any(map(os.path.exists, map(path.with_name, _OF_A_MODEL)))
    )
    is_stored |= kind == "json" and b'"model_type"' in path.read_bytes() and path.name == "config.json"
    return None if is_stored else path.relative_to(Path.cwd()).as_posix()


def _shell_scripts(words: Sequence[str], seen: set[str]) -> Iterator[str]:
    """Those that the command names, and those that they name."""
    for name in (part for word in words for part in re.findall(r"[^\s\"';&|()\0]{1,255}", word)):
        path = _own(name) if kind_of(name) == "shell" else None
        if path and path not in seen and (path.endswith(_SHELL_SUFFIXES) or _SHEBANG.match(Path(path).read_bytes())):
            seen.add(path)
            yield path
            yield from _shell_scripts([_read(path)], seen)
