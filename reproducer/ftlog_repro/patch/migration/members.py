"""Methods and attributes that went, of trainers, their arguments, models' configs and data sets."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from ftlog.diagnosis.releases.catalog import Catalog, catalog
from ftlog.diagnosis.releases.successors import renamed_member, renames
from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.calls import releases_taking
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.keywords import OF_NO_CONSEQUENCE, SWITCHES, successor_with_value
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Update
from ftlog_repro.patch.script import name_of

_OF_GENERATION = re.compile(
    r"(?:max|min)_(?:length|new_tokens)|num_beams|no_repeat_ngram_size|(?:length|repetition)_penalty|early_stopping"
    r"|(?:begin_)?suppress_tokens|forced_decoder_ids|temperature|top_[kp]|do_sample|num_return_sequences"
).fullmatch
# How each is made, and what people call it where that cannot be followed.
_KINDS = {
    "tokenizer": (r"Tokenizer\w*\.from_pretrained", r"(?i)\w*(?:tokeni[sz]er\w*|tok)"),
    "Trainer": (r"Trainer", r"(?i)\w*trainer"),
    "TrainingArguments": (r"TrainingArguments|trl\.\w+Config", r"train(?:ing)?_arg(?:ument)?s"),
    "ModelConfig": (r"trl\.ModelConfig", r"model_(?:args|config)"),
    "Accelerator": (r"Accelerator", r"accelerator"),
    "model": (r"(?:Model\w*|For[A-Z]\w+)\.from_(?:\w+_)?pretrained|get_peft_model", r"(?i)\w*model"),
}


def is_a(code: Code, node: Any, kind: str) -> bool:
    maker, usual = _KINDS[kind]
    if name_of(node) == "self":
        own = next((each for each in code.around(node) if isinstance(each, ast.ClassDef)), None)
        return bool(own and code.base_of(own)[0].endswith(kind))
    if kind == "TrainingArguments" and isinstance(node, ast.Attribute) and node.attr == "args":
        return is_a(code, node.value, "Trainer")
    if code.made_by(node, maker):
        return True
    calls = [each for each in code.values(node) if isinstance(each, ast.Call)]
    is_own = any(isinstance(each, ast.ClassDef) for call in calls for each in code.values(call.func))
    is_own |= any(name_of(call.func) == "parse_args" for call in calls)
    return bool(re.fullmatch(usual, name_of(node))) and not is_own


def trainer_members(scene: Scene) -> Iterator[Update]:
    code = scene.code
    declared = {name_of(each.target) for each in code.all(ast.AnnAssign)}
    homes = {"Trainer": "transformers", "TrainingArguments": "transformers"}
    homes |= {"ModelConfig": "trl"} if any(scene.calls_of("ModelConfig")) else {}
    for owner in (each for each, home in homes.items() if home in scene.releases.installed):
        library = scene.releases.installed[homes[owner]].library
        for node in code.all(ast.Attribute):
            mask = library.with_member(owner, node.attr)
            if not scene.releases.is_gone(library, mask) or node.attr in declared or code.is_guarded(node):
                continue
            if not is_a(code, node.value, owner) or _is_stored_on_self(code, node):
                continue
            went, needs = scene.releases.went(library, mask), {library.name: mask}
            new = renames(library, owner).get(node.attr) or renamed_member(library, owner, node.attr)
            if new and (node.attr != "warmup_ratio" or _warms_up_by_ratio_alone(scene)):
                summary = f"{owner}.{node.attr} is now {new} ({went})."
                yield Update(updates.rename_attribute(code, node, new), summary, needs=needs)
            elif node.attr == "overwrite_output_dir" and isinstance(node.ctx, ast.Load):
                value = _overwrites(scene)
                differs = f"Whether the output folder is overwritten is now fixed in the code, as {value}."
                edits = updates.replace(code, node, repr(value))
                yield Update(edits, f"{node.attr} is read as {value} ({went}).", differs, needs)
            elif isinstance(node.ctx, ast.Load) and (other := _read_otherwise(scene, node, library, mask)):
                yield Update(
                    updates.replace(code, node, other), f"{node.attr} is read as {other} ({went}).", needs=needs
                )


def _read_otherwise(scene: Scene, node: ast.Attribute, library: Catalog, mask: int) -> str:
    """Its old default, if it only chose how the work was done. Or from the trainer's config, if the flag went there."""
    if node.attr in OF_NO_CONSEQUENCE:
        return library.default("TrainingArguments", node.attr, mask.bit_length() - 1) or ""
    parsed = (each for each in scene.calls_of(r"\w+Config") if not each.is_direct)
    has_moved = any(scene.releases.has(*each) for call in parsed for each in releases_taking(call, node.attr))
    return f"training_args.{node.attr}" if has_moved and scene.code.bindings(node, "training_args") else ""


def class_attributes(scene: Scene) -> Iterator[Update]:
    """Those that are read from the class itself, as an enum's are."""
    code = scene.code
    for node in code.all(ast.Attribute):
        owner = name_of(node.value)
        if not (owner[:1].isupper() and (library := catalog(code.qualified(node.value)))) or code.is_guarded(node):
            continue
        mask = library.with_member(owner, node.attr)
        if scene.releases.is_gone(library, mask) and (new := renamed_member(library, owner, node.attr)):
            summary = f"{owner}.{node.attr} is now {new} ({scene.releases.went(library, mask)})."
            yield Update(updates.rename_attribute(code, node, new), summary, needs={library.name: mask})


def _warms_up_by_ratio_alone(scene: Scene) -> bool:
    """Then warmup_steps will hold that ratio."""
    return {name for call in scene.calls for name in call.keywords if name.startswith("warmup_")} == {"warmup_ratio"}


def _overwrites(scene: Scene) -> bool:
    given = (each for call in scene.calls for each in call.given if each.name == "overwrite_output_dir")
    outside = (text for path, text in scene.code.project.texts.items() if path not in scene.code.scripts)
    is_on = re.compile(r"""(?im)^[^#\n]*overwrite[_-]output[_-]dir\b(?!["' :=]+(?:false|0|no)\b)""").search
    return any(each.literal is not False for each in given) or any(map(is_on, outside))


def stored_arguments(scene: Scene) -> Iterator[Update]:
    """`arguments.name = value` raises nothing where the name is gone, and does nothing."""
    code = scene.code
    for store in code.all(ast.Assign):
        target = store.targets[0]
        if not isinstance(target, ast.Attribute) or code.is_guarded(store) or _is_read(code, target):
            continue
        for call in filter(None, map(scene.call_at, code.made_by(target.value, _KINDS["TrainingArguments"][0]))):
            taking = releases_taking(call, target.attr)
            if taking and all(scene.releases.is_gone(*each) for each in taking):
                new, value = successor_with_value(scene, call, target.attr, code.operand(store.value))
                edits = updates.rename_attribute(code, target, new)
                edits += updates.replace(code, store.value, value) if target.attr in SWITCHES else []
                summary = f"{target.attr} is now {new} ({scene.releases.went(*taking[0])})."
                yield from [Update(edits, summary, needs={taking[0][0].name: taking[0][1]})] if new else []


def _is_read(code: Code, store: ast.Attribute) -> bool:
    reads = (each for each in code.all(ast.Attribute) if isinstance(each.ctx, ast.Load) and each.attr == store.attr)
    return any(code.text(each) == code.text(store) for each in reads)


def accelerator_members(scene: Scene) -> Iterator[Update]:
    code, needs = scene.code, scene.releases.before("accelerate", "1.0")
    for node in code.all(ast.Attribute) if needs else ():
        if node.attr == "use_fp16" and isinstance(node.ctx, ast.Load) and is_a(code, node.value, "Accelerator"):
            test = f"{code.text(node.value)}.mixed_precision != {code.script(node).literal('no')}"
            is_alone = isinstance(code.parent(node), ast.If | ast.IfExp | ast.Assign | ast.keyword)
            edits = updates.replace(code, node, test if is_alone else f"({test})")
            yield Update(edits, "use_fp16 is now read from mixed_precision (accelerate 1.0).", needs=needs)


def device_maps(scene: Scene) -> Iterator[Update]:
    """A model that is on one device no longer has a map."""
    code = scene.code
    for node in code.all(ast.Attribute) if scene.says("no attribute 'hf_device_map'") else ():
        if node.attr == "hf_device_map" and isinstance(node.ctx, ast.Load) and not code.is_guarded(node):
            model = code.operand(node.value)
            text = f"getattr({model}, 'hf_device_map', {{'': {model}.device}})"
            strings = (each for each in code.around(node) if isinstance(each, ast.JoinedStr))
            is_quoted = any(code.text(each).endswith("'") for each in strings)  # an f-string needs the other quote
            edits = updates.replace(code, node, text.replace("'", '"') if is_quoted else text)
            summary = "hf_device_map falls back to the model's one device (transformers 5.0)."
            yield Update(edits, summary, needs=scene.releases.before("transformers", "5.0"))


def image_padding(scene: Scene) -> Iterator[Update]:
    """An image processor's `pad` now takes one image, and the size to give it."""
    code = scene.code
    for call in code.all(ast.Call) if scene.says(r"ImageProcessor\w*\.pad\(\) (?:got|missing)") else ():
        is_batch = len(call.args) == 1 and [each.arg for each in call.keywords] == ["return_tensors"]
        if is_batch and re.search(r"(?i)(?:processor|extractor)\w*\.pad$", code.text(call.func)):
            edits = updates.defined(code, call, "padded_images") or updates.replace(code, call.func, "padded_images")
            summary = "The images are padded here, since the processor no longer pads a batch (transformers 5.0)."
            yield Update(
                edits, summary, needs=scene.releases.before("transformers", "5.0"), at=updates.place_of(code, call)
            )


def _is_stored_on_self(code: Code, node: ast.Attribute) -> bool:
    """Then it is the subclass's own."""
    stores = (each for each in code.all(ast.Attribute) if isinstance(each.ctx, ast.Store) and each.attr == node.attr)
    classes = {
        each: [outer for outer in code.around(each) if isinstance(outer, ast.ClassDef)] for each in (node, *stores)
    }
    return any(
        isinstance(each.ctx, ast.Store) and outers and outers == classes[node] for each, outers in classes.items()
    )


def generation_settings(scene: Scene) -> Iterator[Update]:
    code, needs = scene.code, scene.releases.before("transformers", "5.0")
    for node in code.all(ast.Attribute) if needs else ():
        config = node.value
        is_on_a_config = isinstance(config, ast.Attribute) and config.attr == "config" and _OF_GENERATION(node.attr)
        if is_on_a_config and isinstance(config, ast.Attribute) and _generates(code, config.value):
            is_stored = scene.code.mentions(rf"config\.{node.attr}\s*=[^=]")
            if not (is_stored or scene.says(rf"no attribute '{node.attr}'")):
                continue
            summary = f"{node.attr} now belongs to the model's generation_config (transformers 5.0)."
            yield Update(updates.rename_attribute(code, config, "generation_config"), summary, needs=needs)


def _generates(code: Code, model: ast.AST) -> bool:
    encoders = r"(?:(?<!LMHead)(?<!Decoder)Model|Classification|QuestionAnswering|MaskedLM)\.from_pretrained"
    return is_a(code, model, "model") and not code.made_by(model, encoders)


def whole_columns(scene: Scene, failing: list[ast.AST]) -> Iterator[Update]:
    """`rows["text"]` is now a lazy column. `[:]` gives what it gave before, and does nothing to a list or a text."""
    code, needs = scene.code, scene.releases.before("datasets", "4.0")
    if not (needs and scene.says(r"\bColumn\b|text input must be of type|TextEncodeInput must be")):
        return
    encodings = [each for each in code.all(ast.Call) if is_a(code, each.func, "tokenizer")]
    used = [each for call in encodings for each in (*call.args, *(keyword.value for keyword in call.keywords))]
    of_batches = (each for node in used for each in code.values(node) if _is_a_column(code, each))
    columns = [each for each in of_batches if not _is_of_a_row(code, each)]
    names = (each for node in failing for each in ast.walk(node) if isinstance(each, ast.expr))
    columns += [each for name in names for each in code.values(name) if _is_a_column(code, each)]
    ends = {(code.path(each), code.script(each).span(each)[1]) for each in columns}
    if edits := [(path, Edit(end, end, "[:]")) for path, end in sorted(ends)]:
        yield Update(edits, "A data set's column is read whole, with [:] (datasets 4.0).", needs=needs)


def _is_a_column(code: Code, node: Any) -> bool:
    if not (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load)):
        return False
    key, outer = code.literal(node.slice), code.parent(node)
    is_a_split = re.fullmatch(r"train|test|val(?:id(?:ation)?)?|dev|eval", str(key))
    is_indexed = isinstance(outer, ast.Subscript) and outer.value is node
    is_a_setting = re.search(r"(?i)conf|cfg|param|args|environ", code.text(node.value))
    return isinstance(key, str) and not (is_a_split or is_indexed or is_a_setting)


def _is_of_a_row(code: Code, node: ast.Subscript) -> bool:
    """Such as the parameter of a function for `map`, or the variable of a loop."""
    return all(isinstance(each, ast.arg | ast.Name) for each in code.values(node.value))
