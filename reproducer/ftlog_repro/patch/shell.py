"""The bindings of a command or a shell script: flags, `name=value` words, variables and arrays."""

import json
import re
import shlex
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ftlog_repro.patch.edits import Binding, Edit, Found, Link, Span, line_around, new_line

_BASH = Language(tree_sitter_bash.language())
_FLAG = re.compile(r"--?([A-Za-z][\w.-]*)")
_PAIR = re.compile(r"""(['"]?)(-{0,2}|\+{1,2})([A-Za-z_][\w.-]*)=""")
_VARIABLE = re.compile(r'"?(?:\$\{?|\{)(\w+)(?:\[[@*]\]|:?[-=]([^}]*))?\}?"?')
_RUNS_CODE = re.compile(r"\b(?:ba|z|da|s)?sh\b|sbatch|python")
_HEREDOC = re.compile(r"""<<-?\s*(?P<quote>["'\\]?)(?P<end>[\w-]+).*\n(?P<body>(?s:.*?))\r?\n\t*(?P=end)(?![^\r\n])""")
_SAVED = re.compile(r"((?<![\d>])>>?|\btee(?:\s+-a)?\s)\s*(?!/dev/)([^\s;&|<>]+)")
# Words that stand for more flags, and so are no value of the flag before them.
_MORE_FLAGS = re.compile(r"""(?i)"?\$[({]?(?:[@*]|\w*(?:args|opts|options|flags|params|extra)(?![a-z]))|`\s*#""")
_SUBSTITUTION = re.compile(r"s([/|#,])[^\w/|#,]*_*([A-Za-z]\w*)[^\w/|#,]*\1([^\s\\&]+?)\1")
_NO_WORDS = ("comment", "file_redirect", "heredoc_redirect", "herestring_redirect")
_HOLDS_WORDS = ("command", "array", "file_redirect", "ERROR")


class Heredoc(NamedTuple):
    """`name` is the file that it is saved as. The shell fills in variables, unless it `is_literal`."""

    start: int
    end: int
    name: str
    appends: bool
    is_literal: bool


def heredocs(text: str) -> Iterator[Heredoc]:
    """Those that are saved as a file, or that Python runs. A body's last line break is not part of it."""
    nodes = [_parsed(text)] if "<<" in text else []
    while nodes:
        node = nodes.pop()
        nodes += reversed(node.named_children)
        if node.type != "heredoc_redirect" or not (body := _HEREDOC.match(text, node.start_byte)):
            continue
        line = text[text.rfind("\n", 0, node.start_byte) + 1 : body.start("body")]
        saved = _SAVED.search(line) if re.search(r"\b(?:cat|tee|envsubst)\b", line) else None
        name = saved[2].replace('"', "").replace("'", "") if saved else ""
        if variable := _VARIABLE.fullmatch(name):
            name = "".join(re.findall(rf"""\b{variable[1]}=["']?([^\s"';]+)""", text[: node.start_byte])[-1:]) or name
        name = name or ("<stdin>.py" if re.search(r"\bpython[\d.]*(?:\s+-u)?(?:\s+-\s.*|\s*)<<", line) else "")
        if name and not body["body"].startswith("\t"):
            yield Heredoc(*body.span("body"), name, bool(saved and re.search(">>|-a", saved[1])), bool(body["quote"]))


def _parsed(text: str) -> Node:
    """With one byte for each character, the parser's offsets are those of the text."""
    return Parser(_BASH).parse(text.encode("ascii", "replace")).root_node


def find(text: str, start: int = 0, end: int | None = None) -> Found:
    nodes = [_parsed(" " * start + text[start:end])]
    while nodes:
        node = nodes.pop()
        first, last = node.byte_range
        is_passed_on = node.parent and node.parent.type in ("pipeline", "redirected_statement")
        if node.type == "command" and re.match(r"(?:echo|printf)\s", text[first:last]) and not is_passed_on:
            continue
        if node.type == "command" and text.startswith("sed ", first):
            yield from _of_sed(text, first, last)
            continue
        if node.type in ("string", "raw_string") and re.search(r"\s", text[first:last]):
            yield from find(text, first + 1, last - 1)  # as in bash -c, or OPTIONS="--a 1 --b 2"
            continue
        if node.type == "heredoc_body" and _RUNS_CODE.search(text[:first].rstrip().rpartition("\n")[2]):
            yield from find(text, first, last)  # any other is text, not code
            continue
        if node.type == "variable_assignment":
            yield from _of_pair(text, node)
        if node.type in _HOLDS_WORDS:
            yield from _of_words(text, [each for each in node.named_children if each.type not in _NO_WORDS])
        nodes += reversed(node.named_children)


def _of_sed(text: str, start: int, end: int) -> Found:
    """As in `s/__LENGTH__/512/`, which fills a template's gap."""
    for each in _SUBSTITUTION.finditer(text, start, end):
        binding = Binding(each[2], each[3], partial(_set, text, each.span(3), True))
        yield from _or_its_variable(text, each.span(3), binding)


def _of_words(text: str, words: list[Node]) -> Found:
    for index, word in enumerate(words):
        if flag := _FLAG.fullmatch(text, *word.byte_range):
            values = takewhile(partial(_is_value, text, flag[1]), words[index + 1 :])
            yield from _of_flag(text, flag, [each.byte_range for each in values])
        elif word.type != "variable_assignment":
            yield from _of_pair(text, word)


def _is_value(text: str, flag: str, word: Node) -> bool:
    takes_flags = _MORE_FLAGS.match(f"${flag.replace('-', '_')}")  # as `--optim_args $OPTIM_ARGS` does
    return not _FLAG.match(text, word.start_byte) and bool(takes_flags or not _stands_for_flags(text, word.start_byte))


def _stands_for_flags(text: str, start: int) -> bool:
    """By its name, or since the script or the Makefile sets it to some."""
    variable = re.compile(r'"?\$[({]?(\w+)').match(text, start)
    is_set = variable and re.search(rf"""\b{variable[1]}[ \t]*[:?+]?=[\s"'(]*--[A-Za-z]""", text)
    return bool(is_set or _MORE_FLAGS.match(text, start))


def _of_pair(text: str, word: Node) -> Found:
    (start, end), array = word.byte_range, word.child_by_field_name("value")
    if not (pair := _PAIR.match(text, start, end)):
        return
    quote, dashes, name = pair.groups()
    if array and array.type == "array":
        items = [each.byte_range for each in array.named_children if each.type != "comment"]
        yield from _of_list(text, Binding(name, None, partial(Edit, end, end)), items)
        return
    span, last = (pair.end(), end - len(quote)), name.rpartition(".")[2]

    def add(other: str, value: Any) -> Edit:
        new = f"{dashes}{name.removesuffix(last)}{other}={_spelt(value, is_quoted=True)}"
        return Edit(end, end, _gap(text, start) + shlex.quote(new))

    binding = Binding(name, _value(text, span), partial(_set, text, span, bool(quote)))
    if word.type != "variable_assignment":  # whoever reads a variable would miss it
        rename = partial(_renamed, text, (span[0] - 1 - len(last), span[0] - 1))
        binding = binding._replace(rename=rename, remove=partial(_removed, text, start, end))
    binding = binding._replace(add=add if dashes or not name.isupper() else None)
    yield from _or_its_variable(text, span, binding)


def _of_flag(text: str, flag: re.Match[str], values: list[Span]) -> Found:
    (start, end), name = flag.span(), flag[1]
    last = values[-1][1] if values else end

    def add(other: str, value: Any) -> Edit:
        dashed = other.replace("_", "-") if "-" in name else other
        return Edit(last, last, f"{_gap(text, start)}--{dashed} {_words(value)}")

    rename = partial(_renamed, text, (end - len(name.rpartition(".")[2]), end))
    remove = partial(_removed, text, start, last)
    bare = Binding(name, True, lambda value: Edit(end, end, f" {_words(value)}"), rename, remove, add)
    if not values:
        yield bare._replace(set=lambda value: Edit(end, end, "") if value else remove())
        yield bare
        return
    if values[1:]:  # a list, or one value and then a positional argument
        yield from _of_list(text, bare, values)
        yield from _of_flag(text, flag, values[:1])
        return
    one = bare._replace(value=_value(text, values[0]), set=partial(_set, text, values[0], False))
    yield from _or_its_variable(text, values[0], one)
    if not re.search("[,${]", one.value):
        yield from _of_list(text, bare, values)


def _renamed(text: str, span: Span, name: str) -> Edit:
    return Edit(*span, name.replace("_", "-") if "-" in text[slice(*span)] else name)


def _removed(text: str, start: int, end: int) -> Edit:
    """With the blanks before it, or with its line if it has that to itself, as in an array."""
    gap, line = _gap_start(text, start), line_around(text, start, end)
    is_alone = text.endswith("\n", 0, gap) and re.fullmatch(r"\s*(?:#.*)?", text[end : line[1]])
    return Edit(*line, "") if is_alone else Edit(gap, end, "")


def _of_list(text: str, binding: Binding, items: list[Span]) -> Found:
    if items:
        values = [_value(text, span) for span in items]
        yield binding._replace(value=values, set=lambda new: Edit(items[0][0], items[-1][1], _words(new)))


def _or_its_variable(text: str, span: Span, binding: Binding) -> Found:
    variable = _VARIABLE.fullmatch(text, *span)
    if variable:
        yield Link(binding.name, variable[1])
    if variable and variable[2] is not None:  # ${LENGTH:-512}
        yield binding._replace(value=_value(text, variable.span(2)), set=partial(_set, text, variable.span(2), True))
    elif not variable or binding.rename:
        yield binding


def _value(text: str, span: Span) -> str:
    return text[slice(*span)].strip("'\"")


def _set(text: str, span: Span, is_quoted: bool, value: Any) -> Edit:
    return Edit(*span, _spelt(value, text[slice(*span)], is_quoted))


def _spelt(value: Any, like: str = "", is_quoted: bool = False) -> str:
    if isinstance(value, list):
        joined = ",".join(map(str, value))
        word = f"[{joined}]" if "[" in like or not like else joined
    elif isinstance(value, dict):
        word = json.dumps(value)
    else:
        word = str(value).lower() if isinstance(value, bool) and like.islower() else str(value)
    quote = like[:1] if like[:1] in ("'", '"') and re.fullmatch(r"[\w,.\[\]-]*", word) else ""
    return word if is_quoted else f"{quote}{word}{quote}" if quote else shlex.quote(word)


def _words(value: Any) -> str:
    return " ".join(map(_spelt, value if isinstance(value, list) else [value]))


def _gap_start(text: str, word_start: int) -> int:
    return len(text[:word_start].rstrip(" \t").removesuffix("\\\n").removesuffix("\\\r\n").rstrip(" \t"))


def _gap(text: str, word_start: int) -> str:
    """A word that has a line of its own gets a neighbour that has one."""
    return f" \\{new_line(text, word_start)}" if "\n" in text[_gap_start(text, word_start) : word_start] else " "
