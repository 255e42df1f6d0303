"""Works out the files that a diff gives, in memory. It writes nothing."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path, PurePosixPath

from ftlog.base.errors import InputError
from ftlog.base.files import MAX_DOCUMENT_BYTES
from ftlog_repro.proof.trial.diffs import FileDiff, Hunk, parse

_BOM = "\ufeff"
_MOST_FUZZ = 2  # lines at each end of a hunk's context that may differ, as for patch
_APPLIED = "is in the file already; try the diff on the files as they were before it"
_BACKUP = re.compile(r"(?:[._-](?:orig|bak|old)(?:\.\w+)?|~)$")


class _Misfit(InputError):
    pass


@dataclass(frozen=True)
class Edited:
    """By paths from the working folder. None stands for no file, and bytes that are no UTF-8 stand as surrogates."""

    old: dict[str, str | None]
    new: dict[str, str | None]
    renamed: dict[str, str]  # the new path of an old one

    def text(self, path: str) -> str | None:
        return self.new[path] if path in self.new else _read(path)

    def put(self, path: str, text: str | None) -> None:
        self.old.setdefault(path, _read(path))
        self.new[path] = text
        if text == self.old[path]:
            del self.old[path], self.new[path]


def apply_diff(diff: str) -> Edited:
    """Raises InputError, with the cause, unless all of it applies."""
    edited = Edited({}, {}, {})
    for file in parse(diff):
        source, target = _paths(file, edited)
        text = edited.text(source) if source else ""
        if target and target != source and edited.text(target):
            raise InputError(f"the diff makes {target}, which is there already")
        new = _patched(source or target or "", text or "", file.hunks)
        if source and source != target and file.how != "copy":
            edited.put(source, None)
        if source and target and file.how == "rename":
            edited.renamed[source] = target
        if target:
            edited.put(target, new)
    if not edited.new:
        raise InputError("the diff changes nothing")
    return edited


def _paths(file: FileDiff, edited: Edited) -> tuple[str | None, str | None]:
    """The file that is read, and the one that is written."""
    old, new = file.old, file.new
    if all(re.match(r"[abciwo]/", name) for name in (old, new) if name) and (
        old != new or not os.path.exists(old or "")
    ):
        old, new = old and old[2:], new and new[2:]
    found = [path for name in _candidates(old, None if file.how else new) if (path := _inside(name))]
    source = next((path for path in found if edited.text(path) is not None), None)
    if old and not source:
        if new and not file.how and file.hunks and not any(hunk.side("-") for hunk in file.hunks):
            return None, _required(new)  # as diff -N has it
        raise InputError(f"the diff changes {_required(old)}, which is not in the working folder {Path.cwd()}")
    if old and os.path.islink(old) and (not new or file.how == "rename"):
        raise InputError(f"the diff removes the symbolic link {old}, and only changes to text can be tried")
    return source, _required(new) if new and (file.how or not old) else source if new else None


def _candidates(old: str | None, new: str | None) -> Iterator[str]:
    """`diff -u` names two files, or two folders, and git names its paths from the repository's root."""
    if not old:
        return
    names = [name for name in ((new, old) if _BACKUP.search(old) else (old, new)) if name]
    tails = {name.partition("/")[2] for name in names}
    if len(set(names)) > len(tails) and not old.startswith(("/", "../")):
        yield from filter(None, tails)
    yield from names
    yield from map(_from_the_root, names)


def _from_the_root(name: str) -> str:
    parts, here = PurePosixPath(name).parts, Path.cwd().parts
    depth = next((n for n in range(len(parts) - 1, 0, -1) if parts[:n] == here[-n:] and not os.path.isdir(parts[0])), 0)
    return str(PurePosixPath(*parts[depth:]))


def _inside(name: str) -> str | None:
    path = Path(os.path.realpath(name))
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else None


def _required(name: str) -> str:
    if not (path := _inside(_from_the_root(name))):
        how = "" if os.path.realpath(name) == os.path.abspath(name) else ", through a symbolic link"
        raise InputError(
            f"the diff's {name} leads out of the working folder{how}; rehearse from a folder that holds it"
        )
    return path


def _read(path: str) -> str | None:
    try:
        if not Path(path).exists():
            if any(folder.is_file() for folder in Path(path).parents):
                raise InputError(f"the diff's {path} lies below a file")
            return None
        if not Path(path).is_file():
            raise InputError(f"the diff's {path} is no ordinary file")
        if os.path.getsize(path) > MAX_DOCUMENT_BYTES:
            raise InputError(f"the diff changes {path}, which is over {MAX_DOCUMENT_BYTES >> 20} MiB")
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}, which the diff changes: {error.strerror}") from None
    if b"\0" in data:
        raise InputError(f"the diff changes {path}, which is binary, and only changes to text can be tried")
    return data.decode(errors="surrogateescape")


def _patched(path: str, text: str, hunks: Sequence[Hunk]) -> str:
    if not path.lower().endswith(".ipynb"):
        return _spliced(path, text, hunks)
    try:
        new = _spliced(path, text, hunks)
    except _Misfit:
        if not (new := _in_cells(path, text, hunks)):
            raise
    try:
        json.loads(new.removeprefix(_BOM) or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"with the diff, {path} is no whole notebook: {error}") from None
    return new


def _in_cells(path: str, text: str, hunks: Sequence[Hunk]) -> str:
    """For a diff of a notebook's code, and not of its JSON. Each hunk must fit one cell only."""
    try:
        notebook = json.loads(text.removeprefix(_BOM))
        cells = [(cell, "".join(cell["source"])) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""
    for hunk in hunks:
        wanted = "\n".join(hunk.side("-"))
        fitting = [cell for cell, source in cells if f"\n{wanted}\n" in f"\n{source}\n"]
        if len(fitting) != 1:
            return ""
        fitting[0]["source"] = _lines(_spliced(path, "".join(fitting[0]["source"]), [Hunk(None, hunk.lines)]))
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _spliced(path: str, text: str, hunks: Sequence[Hunk]) -> str:
    """The lines that stay keep their bytes, and new ones get the file's own line ending."""
    lines, ending = _lines(text.removeprefix(_BOM)), "\r\n" if "\r\n" in text else "\n"
    bare = [line.rstrip("\r\n") for line in lines]
    removed, added, offset, done = set[int](), dict[int, list[str]](), 0, 0
    for number, hunk in enumerate(hunks, 1):
        try:
            at, body = _place(bare, hunk, offset, done)
        except _Misfit as error:
            raise _Misfit(f"the diff does not apply to {path}: its hunk {number} {error}") from None
        offset = at + 1 - hunk.start if hunk.start and hunk.side("-") else offset
        for line in body:
            if line[0] == "+":
                added.setdefault(at, []).append(line[1:].removeprefix(_BOM) + ending)
                continue
            if line[0] == "-" and at in removed:
                raise _Misfit(f"the diff does not apply to {path}: two of its hunks change line {at + 1}")
            removed |= {at} if line[0] == "-" else set()
            at += 1
        done = at
    if lines and not lines[-1].endswith("\n") and len(lines) in added:
        lines[-1] += ending
    new = "".join("".join(added.get(n, ())) + line * (n not in removed) for n, line in enumerate([*lines, ""]))
    return _BOM * text.startswith(_BOM) + (new.removesuffix(ending) if hunks and hunks[-1].ends_bare else new)


def _place(lines: list[str], hunk: Hunk, offset: int, done: int) -> tuple[int, list[str]]:
    """Where the hunk fits, and as much of it as fits there. `done` is where the one before it ended."""
    old = hunk.side("-")
    if not old:
        if lines and (hunk.start is None or hunk.start > len(lines)):
            raise _Misfit("shows no line of the file, so its place is unknown")
        return (hunk.start or 0) if lines else 0, hunk.lines
    if found := _matches(lines, old):
        if hunk.start is not None:
            wanted = hunk.start - 1 + offset
            return _unless_applied(lines, hunk, min(found, key=lambda at: abs(at - wanted)), wanted), hunk.lines
        if len(later := [at for at in found if at >= done] or found) > 1:
            raise _Misfit(f"fits in {len(later)} places; give it line numbers or more context")
        return _unless_applied(lines, hunk, later[0], later[0]), hunk.lines
    if hunk.side("+") and _matches(lines, hunk.side("+")):
        raise _Misfit(_APPLIED)
    for head, tail in sorted(product(range(_MOST_FUZZ + 1), repeat=2), key=sum):
        body = hunk.lines[head : len(hunk.lines) - tail]
        left_out = [*hunk.lines[:head], *hunk.lines[len(hunk.lines) - tail :]]
        rest = Hunk(None, body).side("-")
        is_context = all(line[0] == " " for line in left_out)
        if is_context and "".join(rest).strip() and len(found := _matches(lines, rest)) == 1:
            # A line of context that the file has only on the other side shows that this is not the place.
            sides = ((left_out[:head], lines[: found[0]]), (left_out[head:], lines[found[0] :]))
            if not any(
                each[1:].strip() and each[1:] in lines and each[1:] not in side for own, side in sides for each in own
            ):
                return found[0], body
    known = {line.rstrip() for line in lines}
    if lacking := next((line for line in old if line.removeprefix(_BOM).rstrip() not in known), None):
        is_indented = lacking.strip() in map(str.strip, known)
        raise _Misfit(
            f"expects `{lacking.strip()[:120]}`, which {'is indented otherwise' if is_indented else 'is not there'}"
        )
    raise _Misfit("expects lines that do not follow each other there")


def _unless_applied(lines: list[str], hunk: Hunk, at: int, wanted: int) -> int:
    """The old lines may still be found: inside the new ones, or further off in a function that is alike."""
    old, new = hunk.side("-"), hunk.side("+")
    for start in _matches(lines, new) if "".join(new).strip() else ():
        is_around = len(new) > len(old) and start <= at and at + len(old) <= start + len(new)
        is_apart = start + len(new) <= at or at + len(old) <= start
        if is_around or (is_apart and start == wanted != at):
            raise _Misfit(_APPLIED)
    return at


def _matches(lines: list[str], wanted: list[str]) -> list[int]:
    """Exact ones, or else those that differ only in blanks at the ends of lines."""
    forms: tuple[Callable[[str], str], ...] = (str, str.rstrip)
    for form in forms:
        own, sought = list(map(form, lines)), [form(line.removeprefix(_BOM)) for line in wanted]
        if found := [at for at, line in enumerate(own) if line == sought[0] and own[at : at + len(sought)] == sought]:
            return found
    return []
