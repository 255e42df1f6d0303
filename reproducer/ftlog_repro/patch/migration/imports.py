"""Names that moved to another module, were renamed, or went."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ftlog.diagnosis.releases.catalog import Catalog, catalog
from ftlog.diagnosis.releases.successors import REIMPORTED, new_home, renamed_export
from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.releases import MIGRATED
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Edits, Update
from ftlog_repro.patch.script import is_call, name_of

_ANY_HEAD, _NORMS = "AutoModelWithLMHead", "ALL_LAYERNORM_LAYERS"
# Those that no library has any more. A snippet of that name does the same, in the project's own file.
_SNIPPETS = {
    **dict.fromkeys(
        ("DataCollatorForCompletionOnlyLM", "TextDataset", "LineByLineTextDataset", "setup_chat_format"), ""
    ),
    **dict.fromkeys(
        ("HfFolder", "get_kbit_device_map", "send_example_telemetry", "set_caching_enabled", _ANY_HEAD), ""
    ),
    _NORMS: f"{_NORMS} now matches every model's norm layers. Only some, as Llama's, used to be in it.",
    "ConstantLengthDataset": "An epoch of ConstantLengthDataset is now one pass over its blocks, in the Trainer's order.",
}
_MOVED = {"is_offline_mode": ("huggingface_hub.constants", "is_offline_mode"), "AdamW": ("torch.optim", "AdamW")}
_MOVED["TRANSFORMERS_CACHE"] = ("huggingface_hub.constants", "HF_HUB_CACHE")
# Which head `AutoModelWithLMHead` gave, by the models that the project names. If they do not say, its snippet asks.
_HEADS = {
    "AutoModelForSeq2SeqLM": r"(?i)t5|bart|opus-mt|pegasus",
    "AutoModelForCausalLM": r"(?i)gpt|bloom|llama",
    "AutoModelForMaskedLM": r"(?i)bert",
}


class _Home(NamedTuple):
    module: str
    name: str


def removed_names(scene: Scene) -> Iterator[Update]:
    code = scene.code
    for statement in code.all(ast.ImportFrom):
        for alias in statement.names if not statement.level and not code.is_guarded(statement) else ():
            if gone := _gone(scene, statement.module or "", alias.name):
                yield from _reimported(scene, statement, alias, *gone)
    for node in code.all(ast.Attribute):
        module = code.qualified(node.value) if isinstance(node.ctx, ast.Load) else ""
        if (gone := _gone(scene, module, node.attr)) and not code.is_guarded(node):
            yield from _through_its_module(scene, node, module, *gone)


def unindexed_names(scene: Scene) -> Iterator[Update]:
    """What went before the index begins, or was never in it. Only the error says that it is gone."""
    code = scene.code
    for statement in (each for each in code.all(ast.ImportFrom) if not each.level and not code.is_guarded(each)):
        module, used = statement.module or "", set(map(name_of, code.all(ast.Name, ast.Attribute)))
        if not (library := catalog(module)) or library.name not in MIGRATED:
            continue
        has_no_module = scene.says(rf"No module named '{re.escape(module)}'")
        if has_no_module and all(
            scene.releases.has(library, library.offering(library.module, each.name)) for each in statement.names
        ):
            line = code.text(statement).replace(module, library.module, 1)
            yield Update(
                updates.replace(code, statement, line), f"{module} is gone, and its names are in {library.module}."
            )
        for alias in statement.names:
            is_gone = has_no_module or scene.says(
                rf"cannot import name '{re.escape(alias.name)}' from '{library.module}"
            )
            if is_gone and alias.name != "*" and (alias.asname or alias.name) not in used:
                dropped = updates.drop(code, alias if statement.names[1:] else statement)
                yield Update(dropped, f"The import of {alias.name}, which nothing uses, is dropped.")


def starred_names(scene: Scene) -> Iterator[Update]:
    """A name that came with `import *` is imported by name, for the other steps to find."""
    code = scene.code
    for statement in (each for each in code.all(ast.ImportFrom) if each.names[0].name == "*" and not each.level):
        for use in (each for each in code.script(statement).nodes if isinstance(each, ast.Name)):
            if not code.bindings(use, use.id) and _gone(scene, statement.module or "", use.id):
                line = f"from {statement.module} import {use.id}"
                yield Update(updates.insert_after(code, statement, line), f"{use.id} is now imported by name.")


def bleu_of_tokens(scene: Scene) -> Iterator[Update]:
    code = scene.code
    for call in code.all(ast.Call) if (needs := scene.releases.before("datasets", "3.0")) else ():
        is_bleu = call.args and code.literal(call.args[0]) == "bleu"
        is_wrapped = is_call(code.parent(call), "BleuOfTokens")
        if is_bleu and not is_wrapped and code.qualified(call.func) == "datasets.load_metric":
            wrapped = updates.replace(code, call, f"BleuOfTokens({code.text(call)})")
            summary = "BLEU is still given lists of tokens (datasets 3.0)."
            at = updates.place_of(code, call)
            yield Update(updates.defined(code, call, "BleuOfTokens") or wrapped, summary, needs=needs, at=at)


def norm_layers(scene: Scene) -> Iterator[Update]:
    """The list is still there, but without the models' own layers, whose weights would now decay."""
    code = scene.code
    is_asked = scene.releases.has_crossed("transformers", "4.53") and code.mentions("get_parameter_names")
    for statement in (each for each in code.all(ast.ImportFrom) if is_asked and catalog(each.module or "")):
        for alias in (each for each in statement.names if each.name == _NORMS and not each.asname):
            dropped = updates.drop(code, alias if statement.names[1:] else statement)
            summary = f"{_NORMS} is now defined here, so that it still holds RMSNorm (transformers 4.53)."
            edits = updates.defined(code, statement, _NORMS) or dropped
            yield Update(edits, summary, _SNIPPETS[_NORMS], at=updates.place_of(code, alias))


def names_used(code: Code) -> Iterator[tuple[Catalog, int]]:
    """The releases that have each imported name."""
    for statement in code.all(ast.ImportFrom):
        if not statement.level and (library := catalog(statement.module or "")) and not code.is_guarded(statement):
            yield from ((library, library.offering(statement.module or "", each.name)) for each in statement.names)


def _gone(scene: Scene, module: str, name: str) -> tuple[Catalog, int] | None:
    library = catalog(module)
    mask = library.offering(module, name) if library else 0
    if not (library and scene.releases.is_gone(library, mask)):
        return None
    # transformers serves some tokenizers under old names that no source file spells out.
    is_served = re.search(r"Tokenizer(?:Fast)?$", name) and not scene.says(rf"(?:import name '|attribute '?){name}\b")
    return None if is_served else (library, mask)


def _home(scene: Scene, library: Catalog, module: str, name: str) -> _Home | None:
    position = scene.releases.installed[library.name].position
    if name in _SNIPPETS and name != _ANY_HEAD:
        return None
    if name in _MOVED:
        return _Home(*_MOVED[name])
    if found := re.match(r"from (\S+) import (\w+)", REIMPORTED.get(name, "")):
        return _Home(*found.groups())
    if home := new_home(library, position, module, name):
        return _Home(home, name)
    names = [renamed_export(library, name), name.replace("FeatureExtractor", "ImageProcessor")]
    if name.endswith(("Tokenizer", "TokenizerFast")):
        names.append("AutoTokenizer")
    if name == _ANY_HEAD:
        loads = (call for call in scene.code.all(ast.Call) if call.args and name in scene.code.text(call.func))
        given = (each for call in loads for each in scene.code.values(call.args[0]) if isinstance(each, ast.Constant))
        texts = " ".join(str(each.value) for each in given) or str(scene.settings.get("model.name"))
        heads = [head for head, pattern in _HEADS.items() if re.search(pattern, texts)]
        names += heads if len(heads) == 1 else []
    offered = (each for each in names if each and scene.releases.has(library, library.offering(library.module, each)))
    return next((_Home(library.module, each) for each in offered), None)


def _reimported(
    scene: Scene, statement: ast.ImportFrom, alias: ast.alias, library: Catalog, mask: int
) -> Iterator[Update]:
    code, name, local = scene.code, alias.name, alias.asname or alias.name
    went, needs, at = scene.releases.went(library, mask), {library.name: mask}, updates.place_of(code, alias)
    is_alone, home = len(statement.names) == 1, _home(scene, library, statement.module or "", name)
    dropped = updates.drop(code, statement if is_alone else alias)
    uses = [each for each in code.all(ast.Name) if each.id == local]
    is_passed_on = any(
        each.name == local and each is not alias and alias in code.values(each) for each in code.all(ast.alias)
    )
    if not uses and not is_passed_on and local not in map(name_of, code.all(ast.Attribute)):
        yield Update(dropped, f"The import of {name}, which nothing uses, is dropped ({went}).", needs=needs, at=at)
    elif name in _SNIPPETS and not home:
        # Two steps, since both edits touch the same line.
        edits = updates.defined(code, statement, name) or (
            _as_assignment(code, statement, alias) if alias.asname else dropped
        )
        yield Update(edits, f"{name} is now defined here, since {went} removed it.", _SNIPPETS[name], needs, at)
    elif home:
        own = [each for each in uses if alias in code.values(each)]
        is_respelled = (
            not alias.asname and not is_passed_on and home.name.isidentifier() and len(home.name) > len("load")
        )
        is_respelled &= all(code.path(each) == code.path(alias) for each in own)
        entry = home.name if is_respelled or home.name == local else f"{home.name} as {local}"
        edits = [edit for use in own if is_respelled for edit in updates.replace(code, use, home.name)]
        line = f"from {home.module} import {entry}"
        if entry in (each.name for each in statement.names if each is not alias) and home.module == statement.module:
            edits += dropped
        elif is_alone or home.module == statement.module:
            edits += updates.replace(code, statement, line) if is_alone else updates.replace(code, alias, entry)
        else:
            edits += [*dropped, (code.path(alias), code.script(alias).add_statement(statement, line))]
        more, differs = _as_before(code, name, own)
        yield Update(edits + more, f"{name} is now {home.module}.{home.name} ({went}).", differs, needs, at)


def _as_assignment(code: Code, statement: ast.ImportFrom, alias: ast.alias) -> Edits:
    line = f"{alias.asname} = {alias.name}"
    if len(statement.names) == 1:
        return updates.replace(code, statement, line)
    return [*updates.drop(code, alias), (code.path(alias), code.script(alias).add_statement(statement, line))]


def _through_its_module(
    scene: Scene, node: ast.Attribute, module: str, library: Catalog, mask: int
) -> Iterator[Update]:
    code, went, needs = scene.code, scene.releases.went(library, mask), {library.name: mask}
    home = _home(scene, library, module, node.attr)
    if node.attr in _SNIPPETS and not home:
        edits = updates.defined(code, node, node.attr) or updates.replace(code, node, node.attr)
        yield Update(edits, f"{node.attr} is now defined here, since {went} removed it.", _SNIPPETS[node.attr], needs)
    elif home:
        if home.module == module:
            edits = updates.rename_attribute(code, node, home.name)
        elif home.module in ("torch.optim", "evaluate"):
            edits = updates.replace(code, node, ".".join(home)) + updates.imported(
                code, node, home.module.partition(".")[0]
            )
        else:
            edits = updates.replace(code, node, home.name) + updates.imported(code, node, *home)
        more, differs = _as_before(code, node.attr, [node])
        yield Update(edits + more, f"{node.attr} is now {home.module}.{home.name} ({went}).", differs, needs)


def _as_before(code: Code, name: str, uses: list[ast.Name] | list[ast.Attribute]) -> tuple[Edits, str]:
    """Where the successor has other defaults or results."""
    calls = [call for use in uses if isinstance(call := code.parent(use), ast.Call) and call.func is use]
    if name == "AdamW":
        return _adamw_as_before(code, calls, len(calls) < len(uses))
    if name == "is_torch_tpu_available":  # its successor takes other arguments, and asks no device
        given = (each for call in calls for each in (*call.args, *call.keywords))
        return [edit for each in given for edit in updates.drop(code, each)], ""
    if name == "load_metric" and code.mentions("rouge"):  # evaluate gives the F-measure itself
        scores = (each for each in code.all(ast.Attribute) if each.attr == "fmeasure" and name_of(each.value) == "mid")
        inner = {each: each.value.value for each in scores if isinstance(each.value, ast.Attribute)}
        edits = [edit for each, score in inner.items() for edit in updates.replace(code, each, code.text(score))]
        return edits, "Each ROUGE score is now one number, its F-measure, with no precision, recall or interval."
    return [], ""


def _adamw_as_before(code: Code, calls: list[ast.Call], is_passed_on: bool) -> tuple[Edits, str]:
    edits: Edits = []
    differs = "torch's AdamW adds its epsilon after the bias correction, so the first steps differ slightly."
    for call in calls:
        given = {each.arg: each for each in call.keywords}
        defaults = {"eps": (3, "eps=1e-6"), "weight_decay": (4, "weight_decay=0.0")}
        missing = [text for name, (at, text) in defaults.items() if name not in given and len(call.args) <= at]
        gone = [given[name] for name in ("correct_bias", "no_deprecation_warning") if name in given]
        if "correct_bias" in given and code.literal(given["correct_bias"].value) is not True:
            differs = "torch's AdamW always corrects the bias, so its early steps are smaller than without that."
        if None in given:
            is_passed_on, missing = True, []
        if gone and missing:
            edits += updates.replace(code, gone.pop(), ", ".join(missing))
        else:
            edits += updates.append(code, call, *missing)
        edits += [edit for each in gone for edit in updates.drop(code, each)]
    if is_passed_on:
        differs += " Where they are not given, eps is now 1e-8 (it was 1e-6) and weight_decay 0.01 (it was 0)."
    return edits, differs
