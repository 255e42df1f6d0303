"""The project's calls into the libraries, each with its keywords, wherever those are written."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ftlog.diagnosis.releases.catalog import Catalog, catalog
from ftlog.diagnosis.releases.successors import lineage
from ftlog_repro.patch.context import bindings_in
from ftlog_repro.patch.edits import Binding
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.given import Configured, Keyword, Written, entries_of, keywords_of
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.script import name_of

MODEL_LOAD = "PreTrainedModel.from_pretrained"
_IS_A_MODEL = re.compile(r"(?!Peft|TF|Flax)\w*(?:Model(?:For\w+|WithLMHead)?|For[A-Z]\w+)").fullmatch
_HOLDS_A_MODELS_KEYWORDS = ("model_kwargs", "model_init_kwargs")
_REFUSAL = re.compile(r"keyword argument '\w+|(?:not used by the \S+|unrecognized arguments):.*|\w+ is not a valid")
_KEYWORD = re.compile(r"[a-z]\w+_\w+|(?<=__)[a-z]+|\badafactor\b")  # of one word, only a flag or a rare one
_PARSERS = ("HfArgumentParser", "TrlParser")
# Methods that are known by their name, whatever they are called on.
_METHODS = {"push_to_hub": "PushToHubMixin.push_to_hub", "save_pretrained": "PreTrainedModel.save_pretrained"}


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
    keywords, is_open = keywords_of(code, node)
    own = {name for each in subclasses for name in _own_keywords(each)}
    yield Call(node, library, callee, [each for each in keywords if each.name not in own], is_open)
    for inner in (each for each in keywords if each.name in _HOLDS_A_MODELS_KEYWORDS):
        if isinstance(inner, Written) and (transformers := catalog("transformers")):
            yield Call(node, transformers, MODEL_LOAD, entries_of(code, inner.value)[0], is_direct=False)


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


def blamed_files(project: Project, error: str) -> frozenset[str]:
    """Those that hold a keyword which the error refuses."""
    names = [name for found in _REFUSAL.finditer(error) for name in _KEYWORD.findall(found[0].replace("-", "_"))]
    texts = {path: text.replace("-", "_") for path, text in project.texts.items()}
    return frozenset(path for path, text in texts.items() if any(name in text for name in names))


def _with_outside_keywords(code: Code, call: Call, blamed: Collection[str]) -> Call:
    """Flags, keys of configs and fields of dataclasses, but for those that the code reads for itself."""
    outside: list[Keyword] = []
    for path in (each for each in code.project.texts if each in blamed and each not in code.scripts):
        bindings = [each for each in bindings_in(path, code.project.texts[path]) if isinstance(each, Binding)]
        foreign = _sections_of_others(code, call, bindings)
        for each in bindings:
            if each.rename and each.remove and not isinstance(each.value, list) and each.group not in foreign:
                name = _keyword_in(each)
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


def _keyword_in(binding: Binding) -> str:
    return binding.name.rpartition(".")[2].replace("-", "_")


def _sections_of_others(code: Code, call: Call, bindings: list[Binding]) -> set[int]:
    """Beside a section of the call's keywords: those with just one of them, and with keys that the code never names."""
    taken = Counter(each.group for each in bindings if releases_taking(call, _keyword_in(each)))
    lone = {group for group, count in taken.items() if count == 1} if max(taken.values(), default=0) > 1 else set()
    others = (each for each in bindings if each.group in lone and not releases_taking(call, _keyword_in(each)))
    return {each.group for each in others if each.name[:1] != "_" and not _times_named(code, _keyword_in(each))}


def _times_named(code: Code, name: str) -> int:
    """As a key, a member or a flag. A call's keyword is the library's name, and not the project's."""
    if not code.mentions(name.replace("_", "[_-]")):
        return 0
    texts = [each.value.lstrip("-").replace("-", "_") for each in code.all(ast.Constant) if isinstance(each.value, str)]
    variables = (each for each in code.all(ast.Name) if each.id == name and not _is_local(code, each))
    return [*texts, *map(name_of, (*code.all(ast.Attribute, ast.arg), *variables))].count(name)


def _is_local(code: Code, variable: ast.Name) -> bool:
    outer = next((each for each in code.around(variable) if isinstance(each, ast.FunctionDef | ast.ClassDef)), None)
    return isinstance(outer, ast.FunctionDef)


def homes_of(call: Call) -> list[tuple[Catalog, str]]:
    """Where its keywords are declared. A config has those of its base in another library too, and a trainer has not."""
    inherits = call.callee.endswith(("Config.__init__", "Arguments.__init__"))
    bases = [(each, name) for each, name in lineage(call.library, call.owner) if each is not call.library]
    return [*((each, f"{name}.__init__") for each, name in bases[:1] if inherits), (call.library, call.callee)]


def releases_taking(call: Call, name: str) -> list[tuple[Catalog, int]]:
    found = ((library, library.with_keyword(callee, name)) for library, callee in homes_of(call))
    return [(library, mask) for library, mask in found if mask]
