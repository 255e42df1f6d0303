"""The project's calls into the libraries, each with its keywords, wherever those are written."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import yaml

from ftlog.diagnosis.releases.catalog import Catalog, catalog
from ftlog.diagnosis.releases.successors import lineage
from ftlog_repro.patch.context import bindings_in
from ftlog_repro.patch.edits import Binding, Edit
from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.code import UNKNOWN, Code
from ftlog_repro.patch.migration.updates import Edits
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.script import name_of

MODEL_LOAD = "PreTrainedModel.from_pretrained"
_IS_A_MODEL = re.compile(r"(?!Peft|TF|Flax)\w*(?:Model(?:For\w+|WithLMHead)?|For[A-Z]\w+)").fullmatch
_HOLDS_A_MODELS_KEYWORDS = ("model_kwargs", "model_init_kwargs")
_REFUSAL = re.compile(r"keyword argument '\w+|(?:not used by the \w+|unrecognized arguments):.*|\w+ is not a valid")
_PARSERS = ("HfArgumentParser", "TrlParser")
# Methods that are known by their name, whatever they are called on.
_METHODS = {"push_to_hub": "PushToHubMixin.push_to_hub", "save_pretrained": "PreTrainedModel.save_pretrained"}


@dataclass(frozen=True)
class Written:
    """A keyword in Python: in a call, in a dict, stored under its key, or as a dataclass's field."""

    code: Code
    name: str
    key: Any
    value: Any

    @property
    def place(self) -> tuple[str, int]:
        return updates.place_of(self.code, self.key)

    @property
    def holder(self) -> Any:
        """Keywords of one holder are given together. Those of two may be on different branches."""
        outer = self.code.parent(self.key)
        if isinstance(outer, ast.Call | ast.Dict):
            return outer
        return self.code.script(self.key).block_of(self.code.statement(self.key))[0]

    @property
    def is_read_back(self) -> bool:
        """Whether the code also takes it out of its dict, under this name."""
        outer = self.code.parent(self.key)
        mappings = set(self.code.values(outer.value if isinstance(outer, ast.Subscript) else outer))
        for key in (each for each in self.code.all(ast.Constant) if each.value == self.name and each is not self.key):
            match self.code.parent(key):
                case ast.Subscript(value=mapping, ctx=ast.Load()) | ast.Call(func=ast.Attribute(value=mapping)):
                    if mappings & set(self.code.values(mapping)):
                        return True
        return False

    @property
    def literal(self) -> Any:
        return self.code.literal(self.value)

    @property
    def is_plain(self) -> bool:
        """Whether its value stands right there, so that nothing else decides it."""
        return isinstance(self.value, ast.Constant)

    @property
    def text(self) -> str:
        return self.code.text(self.value)

    def spell(self, value: Any) -> str:
        return self.code.script(self.key).literal(value)

    def renamed(self, name: str) -> Edits:
        path, start = self.place
        if isinstance(self.key, ast.Constant):
            return updates.replace(self.code, self.key, self.code.script(self.key).literal(name, self.key))
        return [(path, Edit(start, start + len(self.name), name))]

    def set_to(self, text: str) -> Edits:
        return updates.replace(self.code, self.value, text)

    def removed(self) -> Edits:
        is_item = isinstance(self.key, ast.keyword) or isinstance(self.code.parent(self.key), ast.Dict)
        return updates.drop(self.code, self.key if is_item else self.code.statement(self.key))


@dataclass(frozen=True)
class Configured:
    """A keyword as a flag, or as the key of a config."""

    name: str
    path: str
    binding: Binding
    holder: tuple[str, int]
    is_read_back = False

    @property
    def is_plain(self) -> bool:
        return not re.search(r"\$|\{\{", str(self.binding.value))

    @property
    def place(self) -> tuple[str, int]:
        return self.path, self.renamed(self.name)[0][1].start

    @property
    def literal(self) -> Any:
        if not self.is_plain:
            return UNKNOWN
        try:
            return yaml.safe_load(value) if isinstance(value := self.binding.value, str) else value
        except yaml.YAMLError:
            return UNKNOWN

    def spell(self, value: Any) -> Any:
        return value

    def renamed(self, name: str) -> Edits:
        assert self.binding.rename
        return [(self.path, self.binding.rename(name))]

    def set_to(self, value: Any) -> Edits:
        return [(self.path, self.binding.set(value))]

    def removed(self) -> Edits:
        assert self.binding.remove
        return [(self.path, self.binding.remove())]


Keyword = Written | Configured


@dataclass(frozen=True)
class Call:
    """`callee` is as the index names it. The call `is_open` if it takes keywords that could not be followed."""

    node: ast.Call
    library: Catalog
    callee: str
    given: list[Keyword]
    is_open: bool = False
    is_direct: bool = True  # its own brackets take the keywords

    @property
    def owner(self) -> str:
        return self.callee.partition(".")[0]

    @cached_property
    def keywords(self) -> dict[str, Keyword]:
        """Of a name that is written several times, the last."""
        return {each.name: each for each in self.given}

    def beside(self, keyword: Keyword, name: str) -> Keyword | None:
        """The keyword of this name that is given whenever the other is."""
        holders = (keyword.holder, self.node)
        return next((each for each in self.given if each.name == name and each.holder in holders), None)

    def written(self, name: str) -> Written | None:
        return found if isinstance(found := self.keywords.get(name), Written) else None

    def argument(self, position: int, name: str) -> Any:
        if found := self.written(name):
            return found.value
        positional = self.node.args[: position + 1]
        is_given = len(positional) > position and not any(isinstance(each, ast.Starred) for each in positional)
        return positional[-1] if is_given else None


def library_calls(code: Code, blamed: Collection[str]) -> list[Call]:
    """Keywords that could not be followed are taken to come from the `blamed` files."""
    calls = [call for node in code.all(ast.Call) if not code.is_guarded(node) for call in _calls_at(code, node)]
    return [_with_outside_keywords(code, call, blamed) if call.is_open else call for call in calls]


def _calls_at(code: Code, node: ast.Call) -> Iterator[Call]:
    name, subclasses = _callee(code, node)
    if name.endswith(_PARSERS):
        listed = (each for argument in node.args for each in getattr(argument, "elts", [argument]))
        for parsed, _ in map(code.base_of, listed):
            if library := catalog(parsed):
                yield Call(node, library, f"{parsed.rpartition('.')[2]}.__init__", [], is_open=True, is_direct=False)
        return
    if not (library := catalog(name)):
        return
    *_, owner, last = f".{name}".split(".")
    if last == "from_pretrained" and _IS_A_MODEL(owner) and library.name in ("transformers", "peft", "trl"):
        library, callee = catalog("transformers") or library, MODEL_LOAD
    else:
        callee = f"{owner}.{last}" if owner[:1].isupper() else f"{last}.__init__" if last[:1].isupper() else last
    keywords, is_open = _keywords_of(code, node)
    own = {name for each in subclasses for name in _own_keywords(each)}
    yield Call(node, library, callee, [each for each in keywords if each.name not in own], is_open)
    for inner in (each for each in keywords if each.name in _HOLDS_A_MODELS_KEYWORDS):
        if isinstance(inner, Written) and (transformers := catalog("transformers")):
            yield Call(node, transformers, MODEL_LOAD, _entries_of(code, inner.value)[0], is_direct=False)


def _callee(code: Code, node: ast.Call) -> tuple[str, list[ast.ClassDef]]:
    function, method = node.func, name_of(node.func)
    if isinstance(function, ast.Attribute):
        if method == "__init__" and ast.unparse(function.value).startswith("super("):
            own = next((each for each in code.around(node) if isinstance(each, ast.ClassDef)), None)
            return code.base_of(own.bases[0]) if own and own.bases else ("", [])
        if method in _METHODS and not code.functions(node):
            return f"transformers.{_METHODS[method]}", []
        if method == "train" and code.made_by(function.value, "Trainer"):
            return "transformers.Trainer.train", []
        if method == "from_pretrained" and (owner := code.base_of(function.value)[0]):
            return f"{owner}.{method}", []
    name, subclasses = code.base_of(function)
    makers = [each for own in subclasses for each in own.body if getattr(each, "name", "") == "__init__"]
    return ("", []) if any(not getattr(each, "args").kwarg for each in makers) else (name, subclasses)  # noqa: B009


def _own_keywords(subclass: ast.ClassDef) -> Iterator[str]:
    for member in subclass.body:
        if isinstance(member, ast.AnnAssign):
            yield name_of(member.target)
        elif isinstance(member, ast.FunctionDef) and member.name == "__init__":
            yield from (each.arg for each in (*member.args.args, *member.args.kwonlyargs))


Entries = tuple[list[Keyword], bool]  # and whether there may be more


def _joined(parts: Iterable[Entries]) -> Entries:
    listed = list(parts)
    return [each for entries, _ in listed for each in entries], any(is_open for _, is_open in listed)


def _keywords_of(code: Code, call: ast.Call, depth: int = 3) -> Entries:
    return _joined(
        ([Written(code, each.arg, each, each.value)], False) if each.arg else _entries_of(code, each.value, depth)
        for each in call.keywords
    )


def _entries_of(code: Code, mapping: Any, depth: int = 3) -> Entries:
    """Those of a dict as it is built and filled."""
    if not depth:
        return [], True
    parts: list[Entries] = []
    for value in code.values(mapping):
        if isinstance(value, ast.Dict):
            for key, item in zip(value.keys, value.values, strict=True):
                if isinstance(key, ast.Constant):
                    parts.append(([Written(code, str(key.value), key, item)], False))
                else:
                    parts.append(([], True) if key else _entries_of(code, item, depth - 1))
        elif isinstance(value, ast.Call) and name_of(value.func) == "dict" and not value.args:
            parts.append(_keywords_of(code, value, depth - 1))
        elif isinstance(value, ast.arg) and value is code.scope(value).args.kwarg:
            function = code.scope(value)
            own = {each.arg for each in (*function.args.args, *function.args.kwonlyargs)}
            for keywords, is_open in (_keywords_of(code, call, depth - 1) for call in code.callers(function)):
                parts.append(([each for each in keywords if each.name not in own], is_open))
        else:
            parts.append(([], True))
    found, is_open = _joined([*parts, *_filled_in(code, mapping, depth)])
    return [
        each for each in dict.fromkeys(found) if not (isinstance(each, Written) and code.is_guarded(each.key))
    ], is_open


def _filled_in(code: Code, mapping: Any, depth: int) -> Iterator[Entries]:
    """By `d[key] = value` and `d.update(...)`."""

    def is_it(other: Any) -> bool:
        return name_of(other) == name_of(mapping) != "" and bool(set(code.values(other)) & set(code.values(mapping)))

    for store in code.all(ast.Assign):
        target = store.targets[0]
        if isinstance(target, ast.Subscript) and is_it(target.value):
            is_named = isinstance(target.slice, ast.Constant)
            yield ([Written(code, name_of(target), target.slice, store.value)], False) if is_named else ([], True)
    for call in code.all(ast.Call):
        if isinstance(call.func, ast.Attribute) and call.func.attr == "update" and is_it(call.func.value):
            yield _keywords_of(code, call, depth - 1)
            yield from (_entries_of(code, each, depth - 1) for each in call.args)


def blamed_files(project: Project, error: str) -> frozenset[str]:
    """Those that hold a keyword which the error refuses."""
    names = [
        name for found in _REFUSAL.finditer(error) for name in re.findall(r"[a-z]\w+_\w+", found[0].replace("-", "_"))
    ]
    texts = {path: text.replace("-", "_") for path, text in project.texts.items()}
    return frozenset(path for path, text in texts.items() if any(name in text for name in names))


def _with_outside_keywords(code: Code, call: Call, blamed: Collection[str]) -> Call:
    """Flags, keys of configs and fields of dataclasses, but for those that the code reads for itself."""
    outside: list[Keyword] = []
    for path in (each for each in code.project.texts if each in blamed and each not in code.scripts):
        for each in bindings_in(path, code.project.texts[path]):
            if isinstance(each, Binding) and each.rename and each.remove and not isinstance(each.value, list):
                name = each.name.rpartition(".")[2].replace("-", "_")
                if releases_taking(call, name) and not _times_named(code, name):
                    outside.append(Configured(name, path, each, (path, each.group)))
    for field in (each for each in code.all(ast.AnnAssign) if code.path(each) in blamed and each.value):
        name, owner = name_of(field.target), code.parent(field)
        if (
            isinstance(owner, ast.ClassDef)
            and not owner.bases
            and releases_taking(call, name)
            and _times_named(code, name) == 1
        ):
            outside.append(Written(code, name, field.target, field.value))
    # A flag is found once for each way to write its value.
    return replace(call, given=[*{each.place: each for each in outside}.values(), *call.given])


def _times_named(code: Code, name: str) -> int:
    """As a key, a member or a flag. A call's keyword is the library's name, and not the project's."""
    if not code.mentions(name.replace("_", "[_-]")):
        return 0
    texts = [each.value.lstrip("-").replace("-", "_") for each in code.all(ast.Constant) if isinstance(each.value, str)]
    return [*texts, *map(name_of, code.all(ast.Attribute, ast.Name, ast.arg))].count(name)


def homes_of(call: Call) -> list[tuple[Catalog, str]]:
    """Where its keywords are declared. A config has those of its base in another library too, and a trainer has not."""
    inherits = call.callee.endswith(("Config.__init__", "Arguments.__init__"))
    bases = [(each, name) for each, name in lineage(call.library, call.owner) if each is not call.library]
    return [*((each, f"{name}.__init__") for each, name in bases[:1] if inherits), (call.library, call.callee)]


def releases_taking(call: Call, name: str) -> list[tuple[Catalog, int]]:
    found = ((library, library.with_keyword(callee, name)) for library, callee in homes_of(call))
    return [(library, mask) for library, mask in found if mask]
