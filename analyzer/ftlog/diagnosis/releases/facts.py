"""The index's format, which its generator and its reader share.

A library's file lists its releases, oldest first, and then tables of `{owner: {span: "name name"}}`. A span such
as `3-10,12-` counts in that list. In memory it is a mask, with a bit for each release.

| Table | Owner | Names |
|---|---|---|
| modules, imported | a module | what it defines or exports; what it only imports |
| classes, bases | a class | its own members; its base classes |
| calls | `function` or `Class.method` | its keywords, and `#N` where it takes N positional arguments at most |
| successors | a class, `function` or `Class.method`; none for exports | `old>new`, from deprecation messages |
| aliases | the same | those whose code hands the old name's value or call on, unchanged |
| defaults | a class | `keyword=source`, with spaces as in a URL, and no source unless it is a literal |
| model_types | none | the keys of the Auto classes |
| requires, supports | a distribution | the bounds that the wheel declares, outright or under an extra |
| needs, uses | another library's module | what is taken from it on import; within functions |
| reads, passes | none; a callee's last name | attributes and keywords that may be another library's |
"""

from pathlib import Path
from typing import NamedTuple

import ftlog_rules

FOLDER = Path(ftlog_rules.__file__).parent / "releases"
# Names that no program can have: the owner itself, `**kwargs`, and a dataclass's inherited fields.
EXISTS, ANY_KEYWORD, INHERITS = ".", "**", "^"


class Fact(NamedTuple):
    table: str
    owner: str
    name: str


def with_default(keyword: str, source: str) -> str:
    return f"{keyword}={source.replace('%', '%25').replace(' ', '%20')}"


def runs(mask: int) -> list[range]:
    """Each unbroken stretch of releases."""
    edges = [bit for bit in range(mask.bit_length() + 1) if (mask ^ mask << 1) >> bit & 1]
    return list(map(range, edges[::2], edges[1::2]))


def spelled(mask: int, count: int) -> str:
    return ",".join(f"{run.start}-{run.stop if run.stop < count else ''}" for run in runs(mask))


def unspelled(span: str, count: int) -> int:
    bounds = (part.split("-") for part in span.split(","))
    return sum((1 << int(stop or count)) - (1 << int(start)) for start, stop in bounds)
