"""The files of the project that a job used, read as documents."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ftlog_repro.engine.notebooks import WORKING_FOLDERS, notebook_in
from ftlog_repro.patch.documents.document import PART, Document
from ftlog_repro.patch.documents.kinds import CONFIGS, MAKEFILES, has_known_kind, is_notebook, is_template, kind_of
from ftlog_repro.patch.documents.notebook import Notebook

_SHEBANG = re.compile(rb"#!.*\b(?:ba|z|da)?sh\b")
_LARGEST_NOTEBOOK, _LARGEST_SCRIPT, _LARGEST_CONFIG = 256 << 20, 500_000, 64_000
_OF_A_MODEL = ("tokenizer_config.json", "generation_config.json", "adapter_config.json", "dataset_info.json")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from +([\w.]+) +import +(\([^)]*|.*)|import +([\w., ]+))")
_NAME = r"[^\s\"';&|()<>=\0]{1,255}"
_MAKES_A_COPY = re.compile(r"\b(?:sed|envsubst|awk|perl|m4|cp|cat|yq|jq|j2|jinja2?)\s")


def read(path: str | Path) -> str:
    return Path(path).read_bytes().decode(encoding_of(path))


def encoding_of(path: str | Path) -> str:
    data = Path(path).read_bytes()
    if data.decode(errors="ignore").encode() != data:
        return "latin-1"
    return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"


def document_at(path: str) -> Document:
    status = os.stat(path)
    return _document(path, (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=512)
def _document(path: str, version: object) -> Document:
    return (Notebook if is_notebook(path) else Document)(path, read(path))


def used_texts(command: Sequence[str], opened: Sequence[str]) -> dict[str, str]:
    """`opened` are the files that the job's Python read. Those that a shell reads are found by their names."""
    notebook = own_path(notebook_in(command) or "")
    read_by_python = [path for name in opened if (path := own_path(at_home(name, command)))]
    named = _Named(command, read_by_python)
    paths = [*named.in_document(notebook), *read_by_python] if notebook else [*named.within(command), *read_by_python]
    documents = [document_at(path) for path in dict.fromkeys(paths) if not is_notebook(path) or path in named.seen]
    texts = {key: text for document in documents for key, text in document.texts.items()}
    names = {os.path.basename(name) for name in opened}
    for document in documents:
        for key, name, appends in document.written:
            if kind_of(key) == "python" and re.fullmatch(r"[\w.-]+", os.path.basename(name)):
                texts = texts if os.path.basename(name) in names else _without(texts, key)
            if key in texts and not appends and is_notebook(document.path):  # on disk it is an earlier run's copy
                texts = _without(texts, own_path(os.path.join(os.path.dirname(document.path), at_home(name, command))))
    return texts


def imported_by(path: str, text: str) -> Iterator[str]:
    """The project's files that an import in this one may name: beside it, or in a folder above it."""
    for module, names, plain in _IMPORT.findall(text):
        dotted = [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))] if module else plain.split(",")
        for name in (each.split()[0].strip(".").replace(".", "/") for each in dotted if each.strip()):
            files = (folder / f"{name}{end}" for folder in Path(path).parents for end in (".py", "/__init__.py"))
            yield from islice(filter(None, (own_path(str(each)) for each in files if name)), 1)


def _without(texts: dict[str, str], unwanted: str | None) -> dict[str, str]:
    return {key: text for key, text in texts.items() if unwanted not in (key, key.partition(PART)[0])}


def at_home(name: str, command: Sequence[str]) -> str:
    """For a notebook from Colab or Kaggle, the folder that it works in there is its own."""
    for folder in WORKING_FOLDERS.values() if (notebook := notebook_in(command)) else ():
        if name.startswith(f"{folder}/") and not os.path.exists(folder):
            return os.path.dirname(os.path.abspath(notebook or "")) + name.removeprefix(folder)
    return name


def own_path(name: str) -> str | None:
    """The path from the working folder, unless it leads out of it, or to data or a part of a model."""
    path = Path(os.path.realpath(name))
    if not (os.path.isfile(path) and path.is_relative_to(Path.cwd()) and os.access(path, os.R_OK)) or PART in name:
        return None
    own, kind = path.relative_to(Path.cwd()).as_posix(), kind_of(path.name)
    if is_notebook(own):
        with suppress(ValueError):
            is_small = path.stat().st_size <= _LARGEST_NOTEBOOK
            return own if is_small and len(document_at(own).texts[own]) <= _LARGEST_SCRIPT else None
        return None
    if path.stat().st_size > (_LARGEST_SCRIPT if kind == "python" else _LARGEST_CONFIG):
        return None
    is_stored = path.parent != Path.cwd() and any(map(os.path.exists, map(path.with_name, _OF_A_MODEL)))
    is_stored |= path.name == "config.json" and b'"model_type"' in path.read_bytes()
    return None if (is_stored and kind == "json") or path.name == "chat_template.jinja" else own


class _Named:
    """The shell scripts, templates and notebooks that a command names, and those that they name."""

    def __init__(self, command: Sequence[str], read_by_python: Sequence[str]) -> None:
        self._command, self._read_by_python = command, read_by_python
        self._folders = [""]
        self.seen: set[str] = set()

    def in_document(self, path: str) -> Iterator[str]:
        self.seen.add(path)
        yield path
        self._folders.append(os.path.dirname(path))
        texts = document_at(path).texts
        yield from self.within(text for key, text in texts.items() if kind_of(key) == "shell")

    def within(self, texts: Iterable[str]) -> Iterator[str]:
        for line in (line for text in texts for line in re.sub(r"\\\r?\n", " ", text).splitlines()):
            for folder in re.findall(rf"\bcd\s+[\"']?({_NAME})", line):
                self._folders.append(os.path.join(self._folders[-1], at_home(folder, self._command)))
            names = re.findall(_NAME, re.sub(r"(?:^|\s)#.*|>\s*\S+", "", line))
            for name in (*names, *(MAKEFILES if "make" in names[:1] or "&& make" in line else ())):
                path = self._found(name)
                if path and path not in self.seen and self._is_used(path, line):
                    yield from self.in_document(path)

    def _found(self, name: str) -> str | None:
        name = re.sub(r"^(?:\$\{?\w+\}?)/", "", at_home(name, self._command))  # mostly the script's own folder
        return next(filter(None, (own_path(os.path.join(each, name)) for each in dict.fromkeys(self._folders))), None)

    def _is_used(self, path: str, line: str) -> bool:
        if is_notebook(path):
            return path in self._read_by_python
        if is_template(path) or kind_of(path) in CONFIGS:
            return is_template(path) or bool(_MAKES_A_COPY.search(line))
        return kind_of(path) == "shell" and bool(has_known_kind(path) or _SHEBANG.match(Path(path).read_bytes()))
