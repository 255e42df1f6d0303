"""The project's own subclasses of trainers, their arguments, callbacks and models, whose bases have changed under them."""

import ast
from collections.abc import Iterator

from ftlog.diagnosis.releases.catalog import catalog
from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.migration import dicts, updates
from ftlog_repro.patch.migration.calls import Call, releases_taking
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.given import Written
from ftlog_repro.patch.migration.keywords import successor_with_value
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Edits, Update
from ftlog_repro.patch.script import name_of

# The parameter that each method of the Trainer has gained, and the release that began to pass it.
_GAINED = {
    "compute_loss": ("num_items_in_batch", "4.46"),
    "training_step": ("num_items_in_batch", "4.46"),
    "log": ("start_time", "4.47"),
    "_get_train_sampler": ("train_dataset", "4.52"),
}

_DIVIDES = "model_accepts_loss_kwargs"


def _overrides(code: Code) -> Iterator[ast.FunctionDef]:
    for method in code.all(ast.FunctionDef):
        owner = code.parent(method)
        if isinstance(owner, ast.ClassDef) and method.args.args and code.base_of(owner)[0].endswith("Trainer"):
            yield method


def _first_of(method: ast.FunctionDef) -> ast.stmt:
    return method.body[bool(ast.get_docstring(method) and method.body[1:])]


def outdated_overrides(scene: Scene) -> Iterator[Update]:
    code = scene.code
    for method in (each for each in _overrides(code) if each.name in _GAINED):
        (name, version), given = _GAINED[method.name], method.args
        needs = scene.releases.before("transformers", version)
        takes_it = given.kwarg or given.vararg or given.kwonlyargs or name in (each.arg for each in given.args)
        has_room = len(given.args) > {"compute_loss": 99, "training_step": 3, "log": 2}.get(method.name, 1)
        if needs and not takes_it and not has_room:
            divided = _still_divided(code, method)
            summary = f"{method.name} now takes {name}"
            summary += ", and its loss is still divided by the accumulation steps" if divided else ""
            edits = updates.append(code, method, f"{name}=None") + divided
            yield Update(edits, f"{summary} (transformers {version}).", needs=needs)


def _still_divided(code: Code, method: ast.FunctionDef) -> Edits:
    """The Trainer now leaves that to a loss which is told the number of tokens, and `backward` no longer does it."""
    this = method.args.args[0].arg
    if method.name == "compute_loss":
        return updates.insert_before(code, _first_of(method), f"{this}.{_DIVIDES} = False")
    calls = (each for each in ast.walk(method) if isinstance(each, ast.Call) and method.name == "training_step")
    losses = [call.args[0] for call in calls if code.text(call.func).endswith("accelerator.backward") and call.args]
    steps = f"{this}.args.gradient_accumulation_steps"
    return [edit for each in losses for edit in updates.replace(code, each, f"{code.operand(each)} / {steps}")]


def own_losses(scene: Scene) -> Iterator[Update]:
    """One that takes any keyword needs no new signature, and is no longer divided all the same."""
    code = scene.code
    for method in _overrides(code) if scene.releases.has_crossed("transformers", "4.46") else ():
        used = {name_of(each) for statement in method.body for each in ast.walk(statement)}
        if method.name == "compute_loss" and not used & {_DIVIDES, "num_items_in_batch", name_of(method.args.kwarg)} - {
            ""
        }:
            summary = "The loss is still divided by the accumulation steps (transformers 4.46)."
            yield Update(_still_divided(code, method), summary)


def idle_fields(scene: Scene) -> Iterator[Update]:
    """A field that overrode one of the library's is now the project's alone. It keeps its name, for flags and configs."""
    code = scene.code
    for field in code.all(ast.AnnAssign):
        owner, name = code.parent(field), name_of(field.target)
        base = code.base_of(owner)[0] if isinstance(owner, ast.ClassDef) else ""
        if not (base.endswith(("Arguments", "Config")) and (library := catalog(base))):
            continue
        call = Call(owner, library, f"{base.rpartition('.')[2]}.__init__", [])
        taking = releases_taking(call, name)
        new, value = successor_with_value(scene, call, name, f"self.{name}")
        if not (new and taking and all(scene.releases.is_gone(*each) for each in taking)):
            continue
        line = f"self.{new} = " + (f"self.{new} or {value}" if name == "warmup_ratio" else value)
        if f"self.{new} = " in code.text(owner):
            continue
        if own := next((each for each in owner.body if getattr(each, "name", "") == "__post_init__"), None):
            edits = updates.insert_before(code, _first_of(own), line)
        else:
            edits = updates.insert_after(
                code, owner.body[-1], f"\ndef __post_init__(self):\n    {line}\n    super().__post_init__()"
            )
        summary = f"The field {name} is handed on as {new} ({scene.releases.went(*taking[0])})."
        yield Update(edits, summary, needs={taking[0][0].name: taking[0][1]}, at=updates.place_of(code, field))


def tokenizers_of_callbacks(scene: Scene) -> Iterator[Update]:
    """A callback now gets it as processing_class. One that takes it from its ** keywords finds None, and goes on."""
    code, needs = scene.code, scene.releases.before("transformers", "4.46")
    summary = "A callback now gets the tokenizer as processing_class (transformers 4.46)."
    for method in code.all(ast.FunctionDef) if needs else ():
        owner = code.parent(method)
        is_of_a_callback = isinstance(owner, ast.ClassDef) and catalog(code.base_of(owner)[0])
        if not (is_of_a_callback and _is_an_event(method.name)) or "processing_class" in code.text(method):
            continue
        edits: Edits = []
        for parameter in (each for each in (*method.args.args, *method.args.kwonlyargs) if each.arg == "tokenizer"):
            path, start = updates.place_of(code, parameter)
            edits += [(path, Edit(start, start + len(parameter.arg), "processing_class"))]
            if any(isinstance(each, ast.Name) and each.id == "tokenizer" for each in ast.walk(method)):
                edits += updates.insert_before(code, _first_of(method), "tokenizer = processing_class")
        for key in (each for each in ast.walk(method) if isinstance(each, ast.Constant) and each.value == "tokenizer"):
            if method.args.kwarg and name_of(dicts.looked_up_in(code, key)) == method.args.kwarg.arg:
                edits += updates.replace(code, key, code.script(key).literal("processing_class", key))
        for call in (
            each for each in ast.walk(method) if isinstance(each, ast.Call) and _is_an_event(name_of(each.func))
        ):
            for given in (each for each in call.keywords if each.arg == "tokenizer"):
                edits += Written(code, "tokenizer", given, given.value).renamed("processing_class")
        yield from [Update(edits, summary, needs=needs)] if edits else []


def _is_an_event(name: str) -> bool:
    library = catalog("transformers")
    return bool(name.startswith("on_") and library and library.with_member("TrainerCallback", name))


def unfinished_models(scene: Scene) -> Iterator[Update]:
    code, needs = scene.code, scene.releases.before("transformers", "5.0")
    for method in code.all(ast.FunctionDef) if needs else ():
        owner = code.parent(method)
        if method.name != "__init__" or not code.base_of(owner)[0].endswith("PreTrainedModel"):
            continue
        members = {
            each.attr: each
            for each in ast.walk(method)
            if isinstance(each, ast.Attribute) and name_of(each.value) == "self"
        }
        if "post_init" in members:
            continue
        summary = "The model's constructor now ends with post_init (transformers 5.0)."
        if "init_weights" in members and "def init_weights" not in code.text(owner):
            yield Update(updates.rename_attribute(code, members["init_weights"], "post_init"), summary, needs=needs)
        elif scene.says("all_tied_weights_keys"):
            differs = (
                "Layers that the constructor makes and no checkpoint holds now start as the library initializes them."
            )
            yield Update(updates.insert_after(code, method.body[-1], "self.post_init()"), summary, differs, needs)
