"""A Python file: its syntax tree, what the script reader makes of it, and the edits that keep its layout."""

import ast
import json
import re
from functools import cached_property, lru_cache
from itertools import accumulate, takewhile
from typing import Any

from ftlog.run.settings import Settings
from ftlog.sources.script.parts import Parts
from ftlog.sources.script.reader import read_script
from ftlog.sources.script.reading import Reading
from ftlog.sources.script.text import ScriptText
from ftlog_repro.patch.documents.document import TOKEN
from ftlog_repro.patch.edits import Edit, Span, UnsafeEditError, line_around, new_line

# Between the items of a list there are only blanks, comments, commas and the brackets around an item.
_GAP = r"(?:\s|#.*\n)*"
_BRACKETS = re.compile(rf"(?:{_GAP}\)(?={_GAP}[,)}}]))*")
_COMMA = re.compile(rf"{_GAP},")
_REST_OF_LINE = re.compile(r"[ \t]*(?:#[^\r\n]*)?(?=\r?\n)")


class Script:
    """A file that does not parse has no nodes."""

    def __init__(self, text: str) -> None:
        self.text, self._lines = text, text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self.tree = ast.parse(text if compiles(text) else "")
        self._parents = _parents(self.tree)

    @cached_property
    def reading(self) -> Reading:
        read = read_script(ScriptText.of_text("script", self.text if self.tree.body else ""))
        self._parents |= _parents(read.module)  # the reader has a tree of its own
        return read.reading

    @property
    def parts(self) -> Parts:
        return self.reading.parts

    @property
    def settings(self) -> Settings:
        return self.reading.settings

    @cached_property
    def nodes(self) -> list[Any]:
        return self.within(self.tree)

    def within(self, outer: ast.AST) -> list[Any]:
        return sorted((node for node in ast.walk(outer) if hasattr(node, "lineno")), key=self.span)

    def calls(self, pattern: str) -> list[ast.Call]:
        return [node for node in self.nodes if is_call(node, pattern)]

    def parent(self, node: Any) -> Any:
        return self._parents.get(node)

    def span(self, node: Any) -> Span:
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int, column: int) -> int:
        """`ast` counts columns in UTF-8 bytes."""
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode(errors="ignore"))

    def code(self, node: Any) -> str:
        return self.text[slice(*self.span(node))]

    def literal(self, value: Any, like: Any = None) -> str:
        """The value as code, with the quotes of the node that it replaces, or else those of most of the file."""
        if isinstance(value, list):
            return f"[{', '.join(self.literal(item, like) for item in value)}]"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.literal(key)}: {self.literal(item)}" for key, item in value.items()) + "}"
        sample = self.code(like) if like and re.search("['\"]", self.code(like)) else self.text
        is_double = isinstance(value, str) and sample.count('"') >= sample.count("'")
        return json.dumps(value, ensure_ascii=False) if is_double else repr(value)

    def replace(self, node: Any, code: str) -> Edit:
        return Edit(*self.span(node), code)

    def append(self, owner: Any, *codes: str) -> Edit:
        """To a call, an import or a function's parameters. On a line of its own if the last item has one."""
        items, limit = self._items(owner), self.span(owner)[1]
        if not items:
            at = self.text.index("(", self.span(owner.func)[1]) + 1
            return Edit(at, at, ", ".join(codes))
        start, end = items[-1]
        if not self._starts_line(start):
            return Edit(end, end, "".join(f", {code}" for code in codes))
        comma = _COMMA.match(self.text, end, limit)
        at = comma.end() if comma else end
        rest = _REST_OF_LINE.match(self.text, at, limit)  # a comment stays with the item that it follows
        at, lines = rest.end() if rest else at, ",".join(new_line(self.text, start) + code for code in codes)
        return Edit(at, at, f"{lines},") if comma else Edit(end, at, f",{self.text[end:at]}{lines}")

    def drop_item(self, node: Any) -> list[Edit]:
        """A keyword, or the entry of a dict that has this key. One that has a line of its own takes it along."""
        (opening, limit), items = self.span(self.parent(node)), self._items(self.parent(node))
        index = [start for start, _ in items].index(self.span(node)[0])
        (start, end), previous = items[index], items[index - 1][1] if index else opening
        edits = []
        if comma := _COMMA.match(self.text, end, limit):
            end = comma.end()
        elif index and (comma := _COMMA.match(self.text, previous)):
            edits.append(Edit(comma.end() - 1, comma.end(), ""))
        ends_line = _REST_OF_LINE.match(self.text, end, limit)
        if ends_line and self._starts_line(start):
            start, end = line_around(self.text, start, end)
        elif not ends_line and items[index + 1 :]:
            end = len(self.text) - len(self.text[end:].lstrip())
        elif "#" not in self.text[previous:start]:
            start = len(self.text[:start].rstrip())
        return [*edits, Edit(start, end, "")]

    def _items(self, owner: Any) -> list[Span]:
        pairs: Any
        if isinstance(owner, ast.Dict):
            pairs = [(key or value, value) for key, value in zip(owner.keys, owner.values, strict=True)]
        elif isinstance(owner, ast.FunctionDef):
            pairs = [(owner.args.args[-1], (owner.args.defaults or owner.args.args)[-1])]
        elif isinstance(owner, ast.List | ast.Tuple):
            pairs = zip(owner.elts, owner.elts, strict=True)
        else:
            nodes = [*owner.args, *owner.keywords] if isinstance(owner, ast.Call) else owner.names
            pairs = zip(nodes, nodes, strict=True)
        spans = sorted((self.span(first)[0], self.span(last)[1]) for first, last in pairs)
        closed = ((start, _BRACKETS.match(self.text, end, self.span(owner)[1])) for start, end in spans)
        return [(start, brackets.end()) for start, brackets in closed if brackets]

    def _starts_line(self, offset: int) -> bool:
        before, _, line = self.text[:offset].rpartition("\n")
        return not line.strip() and not before.rstrip().endswith("\\")

    def add_statement(self, after: Any, code: str) -> Edit:
        """On a line of its own, unless that would take it past a `;` or out of a one-line block."""
        line, (start, end) = self._line_of(after), self.span(after)
        if after is not line[-1] or not self._starts_line(first := self.span(line[0])[0]):
            return Edit(end, end, f"; {code}")
        at = line_around(self.text, start, end)[1]
        return Edit(at, at, new_line(self.text, first) + code)

    def drop_statement(self, statement: Any) -> Edit:
        line, (start, end) = self._line_of(statement), self.span(statement)
        if index := line.index(statement):
            return Edit(self.span(line[index - 1])[1], end, "")
        if line[1:]:
            return Edit(start, self.span(line[1])[0], "")
        is_alone = len(self.block_of(statement)) == 1
        return Edit(start, end, "pass") if is_alone else Edit(*line_around(self.text, start, end), "")

    def block_of(self, statement: Any) -> list[Any]:
        fields = (field for _, field in ast.iter_fields(self.parent(statement)) if isinstance(field, list))
        return next(field for field in fields if statement in field)

    def _line_of(self, statement: Any) -> list[Any]:
        """With the statements that a `;` joins to it."""
        block = self.block_of(statement)
        return [each for each in block if each.lineno <= statement.end_lineno and statement.lineno <= each.end_lineno]

    def imports(self, user: Any, library: str, *names: str) -> list[Edit]:
        """Makes these names of a library, or else the library itself, known before the node that uses them."""
        body, line = self.tree.body, user.lineno
        top = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom) and node.lineno < line]
        own = [node for node in top if isinstance(node, ast.ImportFrom) and node.module == library]
        holders = own if names else [node for node in top if isinstance(node, ast.Import)]
        known = {alias.name.partition(".")[0] for node in holders for alias in node.names if not alias.asname}
        missing = [name for name in names or [library] if not known & {name, "*"}]
        if not missing:
            return []
        if names and own:
            return [self.append(own[0], *missing)]
        if not top:
            raise UnsafeEditError(f"line {line} needs an import from {library}, and no import stands above it.")
        magics = [each.start() for each in TOKEN.finditer(self.text, 0, self.span(top[-1])[0])]
        first = next(node for node in top if self.span(node)[0] >= max(magics, default=0))  # one may install it
        end_of_first_run = list(takewhile(top.__contains__, body[body.index(first) :]))[-1]
        code = f"from {library} import {', '.join(missing)}" if names else f"import {library}"
        return [self.add_statement(end_of_first_run, code)]


script_of = lru_cache(maxsize=512)(Script)


def compiles(text: str) -> bool:
    try:
        compile(text, "script", "exec", dont_inherit=True)  # unlike ast.parse, this refuses a repeated keyword
    except (SyntaxError, ValueError, RecursionError):
        return False
    return "\r" not in text.replace("\r\n", "")


def is_call(node: Any, pattern: str) -> bool:
    return isinstance(node, ast.Call) and bool(re.search(f"(?:{pattern})$", ast.unparse(node.func)))


def name_of(node: Any) -> str:
    """The last name in `a`, `a.b` or `a["b"]`, or that of a parameter or a keyword."""
    key = node.slice if isinstance(node, ast.Subscript) else node
    names = (getattr(node, field, None) for field in ("id", "attr", "arg"))
    name = key.value if isinstance(key, ast.Constant) and key is not node else next(filter(None, names), "")
    return name if isinstance(name, str) else ""


def _parents(tree: ast.AST) -> dict[Any, Any]:
    return {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
