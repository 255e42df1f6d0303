"""Reads a unified diff. People and agents miscount its lines and wrap it in prose, which the usual parsers refuse."""

import codecs
import re
from dataclasses import dataclass, field

from ftlog.base.errors import InputError

MOST_BYTES = 8 << 20
TOO_LARGE = f"the diff is over {MOST_BYTES >> 20} MiB; leave data and a notebook's outputs out of it"
_HUNK = re.compile(r"@@(?: *-(\d{1,9})(?:,(\d{1,9}))? +\+\d+(?:,(\d{1,9}))? *@@)?")
_GIT = re.compile(r'diff --git ("[^"]+"|\S+|a/.+) ("[^"]+"|b/.+|\S+)$')
_MOVED = re.compile(r"(rename|copy) (from|to) (.+)")
_OF_AN_AGENT = re.compile(r"\*\*\* (Update File|Add File|Delete File|Move to): (.+)")
_BINARY = re.compile(r"GIT binary patch|Binary files .* differ")
_NO_FILE_MODE = re.compile(r"(?:(?:new|deleted) file mode|new mode|index \S+) 1[26]0000")
_ENDS_A_HUNK = re.compile(r"@@|```|~~~|diff -|Index: |Only in |\*\*\* |Binary files |# Written by ftlog|\.\.\.$")
_EDITS_CODE = re.compile(r"[+-](?: {2,}|\t+)?[^\s+-]")  # and is no item of a list
_IS_PROSE = re.compile(r"[+-] \S|---+$|-- $")
_NEVER = re.compile(r"\s(?:1970-01-01|1969-12-31) \d\d:\d\d:00")  # the time that diff -N gives a missing file
_TIME = re.compile(r"\t.*| +\d{4}-\d\d-\d\d[ T]\d\d:.*")


@dataclass
class Hunk:
    """`start` is the line that its header names. Each of the `lines` begins with a space, a minus or a plus."""

    start: int | None
    lines: list[str]
    ends_bare: bool = False  # the new file has no line break at its end

    def side(self, sign: str) -> list[str]:
        return [line[1:] for line in self.lines if line[0] in f" {sign}"]


@dataclass
class FileDiff:
    """A name is None for a file that is made or deleted. `how` is "rename" or "copy" where git says so."""

    old: str | None
    new: str | None
    hunks: list[Hunk] = field(default_factory=list)
    how: str = ""


def parse(text: str) -> list[FileDiff]:
    if len(text) > MOST_BYTES:
        raise InputError(TOO_LARGE)
    if "\0" in text:
        raise InputError("the diff holds binary data, and only changes to text can be tried")
    if not text.strip():
        raise InputError("the diff is empty")
    lines = _dedented([line.rstrip("\r") for line in text.removeprefix("\ufeff").split("\n")])
    files, at, is_open = list[FileDiff](), 0, False  # open: git has named the file, and its --- and +++ may follow
    while at < len(lines):
        line, at = lines[at], at + 1
        if _BINARY.match(line):
            raise InputError("the diff changes a binary file, and only changes to text can be tried")
        if _NO_FILE_MODE.match(line):
            raise InputError("the diff changes a symbolic link or a submodule, and only changes to text can be tried")
        if named := _GIT.match(line):
            files.append(FileDiff(_name(named[1]), _name(named[2])))
            is_open = True
        elif _is_header(lines, at - 1):
            names = _name(line[4:]), _name(lines[at][4:])
            if not (is_open and files[-1].how):
                files[len(files) - is_open :] = [FileDiff(*names)]
            at, is_open = at + 1, False
        elif line == "..." and files and files[-1].hunks:
            at = _read_hunk(lines, at, "@@", files[-1])
        elif line.startswith("@@"):
            if not files:
                raise InputError("the diff does not name its file; put `--- a/FILE` and `+++ b/FILE` before the @@")
            at, is_open = _read_hunk(lines, at, line, files[-1]), False
        elif named := _OF_AN_AGENT.match(line):
            at, is_open = _read_agents_header(lines, at, named[1], named[2].strip(), files), False
        elif is_open:
            _read_gits_remark(line, files[-1])
        elif files and _EDITS_CODE.match(line):
            raise InputError(f"line {at} of the diff edits code outside any hunk; put a line `@@` before its context")
        elif re.fullmatch(r"Only in .*\.py", line):
            raise InputError(f"the diff lacks the text of a file ({line}); make it with `diff -ruN`")
    if not files:
        raise InputError("this is no unified diff; make one with `git diff` or `diff -u OLD NEW`")
    return files


def _dedented(lines: list[str]) -> list[str]:
    """As in an item of a Markdown list."""
    indents = [found[1] for line in lines if (found := re.match(r"( *)(?:\+\+\+ |diff --git |\*\*\* )", line))]
    return [line.removeprefix(min(indents, default="")) for line in lines]


def _is_header(lines: list[str], at: int) -> bool:
    return [line[:4] for line in lines[at : at + 2]] == ["--- ", "+++ "]


def _name(text: str) -> str | None:
    if _NEVER.search(text):
        return None
    name = _TIME.sub("", text).strip()
    if len(name) > 1 and name[0] == name[-1] == '"':  # git's octal escapes
        data = codecs.decode(name[1:-1].encode(errors="surrogateescape"), "unicode_escape", "replace")
        name = data.encode("latin-1", "replace").decode(errors="surrogateescape")
    return None if name in ("/dev/null", "a/dev/null", "b/dev/null") else name


def _read_gits_remark(line: str, file: FileDiff) -> None:
    if line.startswith("new file mode"):
        file.old = None
    elif line.startswith("deleted file mode"):
        file.new = None
    elif moved := _MOVED.match(line):
        file.how = moved[1]
        if moved[2] == "from":
            file.old = f"a/{_name(moved[3])}"
        else:
            file.new = f"b/{_name(moved[3])}"


def _read_agents_header(lines: list[str], at: int, action: str, name: str, files: list[FileDiff]) -> int:
    """The form that begins with `*** Begin Patch`, whose first hunk needs no @@."""
    if action == "Move to" and files:
        files[-1].new, files[-1].how = name, "rename"
    else:
        files.append(FileDiff(None if action == "Add File" else name, None if action == "Delete File" else name))
    return _read_hunk(lines, at, "@@", files[-1])


def _read_hunk(lines: list[str], at: int, header: str, file: FileDiff) -> int:
    """Returns where it ends. Its counts only help to tell it from prose that follows."""
    end, numbers = at, _HUNK.match(header)
    assert numbers
    while end < len(lines) and not (_ENDS_A_HUNK.match(lines[end]) or _is_header(lines, end)):
        end += 1
    body = lines[at:end]
    if numbers[1]:
        body = _without_prose(body, int(numbers[2] or 1), int(numbers[3] or 1))
    last = max((index for index, line in enumerate(body) if line.startswith(("+", "-"))), default=None)
    if last is None:
        return end
    body = body[: next((n for n in range(last, len(body)) if body[n][:1] not in " +-\\"), len(body))]
    while not body[-1]:
        body.pop()
    ends_bare = body[-1].startswith("\\") and not body[-2].startswith("-")
    # Editors and agents drop the space before a line that stays.
    kept = [line if line.startswith((" ", "+", "-")) else f" {line}" for line in body if not line.startswith("\\ ")]
    file.hunks.append(Hunk(int(numbers[1]) if numbers[1] else None, kept, ends_bare))
    return end


def _without_prose(body: list[str], old: int, new: int) -> list[str]:
    for index, line in enumerate(body):
        if old == new == 0 and not line.startswith("\\"):
            following = next((each for each in body[index:] if each), "")
            is_prose = following[:1] not in " +-" or following == "-- " or (not line and _IS_PROSE.match(following))
            return body[:index] if is_prose and not any(map(_EDITS_CODE.match, body[index:])) else body
        old, new = old - (line[:1] not in ("+", "\\")), new - (line[:1] not in ("-", "\\"))
    return body
