"""Sets, adds, renames and removes the keywords that hold settings in Python code."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from ftlog.base.files import shown_path
from ftlog.sources.script.values import Call
from ftlog_probe.core.events import Encodes
from ftlog_repro.patch.context import LOADER_KEYWORDS, Context, keyword_of
from ftlog_repro.patch.edits import Edit, UnsafeEditError
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.script import Script, is_call, name_of

# The sets of edits to one script that may make a change, best first.
Options = Iterator[list[Edit]]
MODEL_LOAD = r"(?<!Peft)(?:Model\w*|For[A-Z]\w+|model_?(?:class|cls))\.from_pretrained"
_CALLEES = {
    "training": [r"TrainingArguments|\b(?:SFT|DPO|GRPO|KTO|ORPO|CPO|RLOO|Reward|OnlineDPO)Config"],
    "lora": ["LoraConfig"],
    "quantization": ["BitsAndBytesConfig"],
    "trainer.collator": [r"DataCollator\w+"],
    "model.config": [r"Config\.from_pretrained", MODEL_LOAD],
    "model.call": [MODEL_LOAD],
}


def traced_calls(script: Script, key: str) -> list[Call]:
    """The calls that take this setting, among those that the reader finds in the run."""
    parts = script.parts
    configs = [each for load in parts.models for each in (load.argument(None, "config"), load)]
    calls: dict[str, Sequence[Any]] = {
        "training": parts.training,
        "trainer": parts.trainers,
        "trainer.collator": [parts.passed(2, "data_collator")],
        "lora": parts.lora,
        "quantization": parts.quantization,
        # As for the reader, the first one encodes the inputs.
        "tokenizer.call": [call for call in parts.encodings if call.kwargs.entries][:1] or parts.encodings[:1],
        "model.config": [each for each in configs if isinstance(each, Call)][:1],
        "model.call": parts.models,
    }
    section = "model.call" if key in LOADER_KEYWORDS else key.rpartition(".")[0]
    return [call for call in calls.get(section, ()) if isinstance(call, Call)]


def added_to_named_calls(context: Context, key: str, value: Any) -> Iterator[Project]:
    """In any file, to the calls that are spelled like one that takes this setting."""
    for pattern in _CALLEES.get(key.rpartition(".")[0], ()):
        for path, script in context.scripts.items():
            calls = script.calls(pattern)
            if calls and not any(argument(call, None, keyword_of(key)) for call in calls):
                new = f"{keyword_of(key)}={script.literal(value)}"
                yield context.project.edited(path, [script.append(call, new) for call in calls])


def set_in_encodings(context: Context, name: str, value: Any) -> Iterator[Project]:
    """In the calls of the tokenizer that the run made. Only in those that need it, where that can be told."""
    needy = [each for each in context.encodings if each.has_start or name != "add_special_tokens"]
    project = context.project
    for path, script in context.scripts.items():
        given = {call: argument(call, None, name) for seen in needy for call in encoding_calls(path, script, seen)}
        if all(isinstance(old, ast.Constant | None) for old in given.values()):
            new = script.literal(value)
            edits = [script.append(call, f"{name}={new}") for call, old in given.items() if not old]
            project = project.edited(path, edits + [script.replace(old, new) for old in given.values() if old])
    if project != context.project:
        yield project


def encoding_calls(path: str, script: Script, seen: Encodes) -> list[ast.Call]:
    """By its line and its callee. An earlier edit may have moved its end."""
    if not seen.place or shown_path(seen.place["path"]) != path:
        return []
    calls = [call for call in script.calls("") if call.lineno <= seen.place["line"] <= (call.func.end_lineno or 0)]
    exact = [call for call in calls if [call.end_lineno, call.end_col_offset] == seen.end]
    return exact or [call for call in calls if is_call(call, r"(?i:tok\w*(?:\.encode)?)")]


def argument(call: Any, position: int | None, name: str) -> ast.expr | None:
    passed = call.args[position] if position is not None and position < len(call.args) else None
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), passed)


def add_keyword(script: Script, call: Call, **codes: str) -> Edit:
    line = getattr(call.node, "lineno", 0)
    for name in codes:
        if name in call.kwargs.entries:
            raise UnsafeEditError(f"the call on line {line} already has a {name} of your own.")
        if call.kwargs.partial:  # Python refuses a keyword that is given twice
            raise UnsafeEditError(f"the ** arguments on line {line} could not be read, and may already hold {name}.")
    return script.append(call.node, *(f"{name}={code}" for name, code in codes.items()))


def set_keyword(script: Script, key: str, value: Any) -> Options:
    call, use = _site(script, key)[0], _value_at(script, _site(script, key)[1])
    if call and key.endswith("dtype") and str(value).isidentifier():
        for edits in set_code(script, key, f"torch.{value}", value):
            yield edits + script.imports(use or call.node, "torch")
    old = script.settings.get(key)
    if isinstance(old, str) and old.split(",") == value and name_of(use):
        yield [script.replace(use, f"{script.code(use)}.split({script.literal(',')})")]
    yield from set_code(script, key, script.literal(value, use), value)


def set_code(script: Script, key: str, code: str, value: Any) -> Options:
    (call, key_node), name, origin = _site(script, key), keyword_of(key), script.settings.origin(key)
    for store in (each.statement for each in script.parts.stores if each.key == name):  # as in `config.num_labels = 2`
        if isinstance(store, ast.Assign) and origin and store.lineno == origin.line:
            yield [script.replace(store.value, code)]
    if not (call and key_node):
        if calls := [each for traced in traced_calls(script, key) for each in _alike(script, traced)]:
            yield [add_keyword(script, each, **{name: code}) for each in calls]
        return
    # Where the value is defined, unless it serves other settings too. Whoever accepts the edit sees which.
    site, use = script.reading.sites.get(key), _value_at(script, key_node)
    definition = (site.value if site else call.kwargs.entries[name]).node
    is_literal = isinstance(definition, ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Attribute)
    keeps_type = type(script.settings.get(key)) is type(value)
    if is_literal and definition is not use and (keeps_type or not isinstance(script.parent(definition), ast.keyword)):
        yield [script.replace(definition, code)]
    uses = [use, *(_value_at(script, each.kwargs.key_nodes.get(name)) for each in _alike(script, call))]
    yield [script.replace(node, code) for node in uses if node]


def rename_keyword(script: Script, old: str, new: str) -> Options:
    node, name = _site(script, old)[1], keyword_of(new)
    if old.rpartition(".")[0] != new.rpartition(".")[0]:
        yield from _move_to_config(script, old, new)
    elif isinstance(node, ast.keyword):
        starts = [script.span(each)[0] for each in _same_keywords(script, old)]
        if old == "trainer.tokenizer":  # the attribute went with the keyword
            pairs = (pair for place in script.parts.trace.places for pair in place.names.items())
            reads = {f"{variable}.tokenizer" for variable, value in pairs if value in script.parts.trainers}
            attributes = (each for each in script.nodes if isinstance(each, ast.Attribute))
            starts += [script.span(each)[1] - len(each.attr) for each in attributes if script.code(each) in reads]
        yield [Edit(start, start + len(str(node.arg)), name) for start in starts]
    elif node and _is_named_once(script, keyword_of(old)):
        yield [script.replace(node, name if isinstance(node, ast.Name) else script.literal(name, node))]


def _move_to_config(script: Script, old: str, new: str) -> Options:
    """From a TRL trainer to its config. A name may not be defined there yet, so the value must be a known one."""
    parts, settings, use = script.parts, script.settings, _value_at(script, _site(script, old)[1])
    if not (use and old in settings and parts.trainer and len(parts.training) == 1):
        return
    call, edits, more = parts.training[0], [], {}
    if not call.name.endswith("Config"):
        if call.name != "TrainingArguments" or call in parts.trace.subclasses or not isinstance(call.node, ast.Call):
            return
        # TrainingArguments takes none of TRL's keywords. TRL's configs do, but switch bf16 on unless told otherwise.
        name = parts.trainer.name.replace("Trainer", "Config")
        edits = [script.replace(call.node.func, name), *script.imports(call.node, "trl", name)]
        more = {} if "bf16" in call.kwargs.entries else {"bf16": "False"}
    for removal in remove_keyword(script, old):
        for code in (script.code(use), script.literal(settings.get(old))):
            yield [*edits, *removal, add_keyword(script, call, **more, **{keyword_of(new): code})]


def remove_keyword(script: Script, key: str) -> Options:
    node = _site(script, key)[1]
    if isinstance(node, ast.keyword):
        yield [edit for each in _same_keywords(script, key) for edit in script.drop_item(each)]
    elif _value_at(script, node) and _is_named_once(script, keyword_of(key)):
        field = script.parent(node)
        yield [script.drop_statement(field)] if isinstance(field, ast.AnnAssign) else script.drop_item(node)


def _site(script: Script, key: str) -> tuple[Call | None, ast.AST | None]:
    """The call that takes this setting, and its keyword, dict key or field, if it has one."""
    if site := script.reading.sites.get(key):
        return site.call, site.key_node
    sites = [(call, call.kwargs.key_nodes.get(keyword_of(key))) for call in traced_calls(script, key)]
    return max(sites, key=lambda each: bool(each[1]), default=(None, None))


def _value_at(script: Script, key_node: Any) -> Any:
    parent = script.parent(key_node)
    if isinstance(parent, ast.Dict):
        return parent.values[parent.keys.index(key_node)]
    if isinstance(key_node, ast.keyword):
        return key_node.value
    return parent.value if isinstance(parent, ast.AnnAssign) else None


def _alike(script: Script, call: Call) -> list[Call]:
    """Calls of the tokenizer that were spelled alike, as for the training and the test split, stay alike."""
    calls = script.parts.encodings if call in script.parts.encodings else [call]
    spelling = {each: [ast.dump(keyword) for keyword in getattr(each.node, "keywords", ())] for each in calls}
    return [each for each in calls if spelling[each] == spelling[call]]


def _same_keywords(script: Script, key: str) -> set[ast.keyword]:
    """A second trainer, as for testing, would reject the keyword too."""
    call, node = _site(script, key)
    calls = script.parts.trace.calls if key.rpartition(".")[0] in ("training", "trainer") else []
    others = (each.kwargs.key_nodes.get(name_of(node)) for each in calls if call and each.name == call.name)
    return {each for each in (node, *others) if isinstance(each, ast.keyword)}


def _is_named_once(script: Script, name: str) -> bool:
    """Another use of a dict key or a field would be left pointing at nothing."""
    fields = ("id", "attr", "value", "arg")
    return sum(getattr(node, field, None) == name for node in script.nodes for field in fields) == 1
