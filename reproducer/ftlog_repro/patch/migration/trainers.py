"""Keywords that moved from a trl trainer to its config."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import or_

from ftlog.diagnosis.releases.catalog import Catalog
from ftlog_repro.patch.migration import keywords, updates
from ftlog_repro.patch.migration.calls import Call, releases_taking
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.given import Written
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Edits, Update
from ftlog_repro.patch.script import is_call, name_of

# Where trl's configs depart from TrainingArguments.
_PLAIN_DEFAULTS = {"learning_rate": "5e-5", "bf16": "False", "gradient_checkpointing": "False", "logging_steps": "500"}
# What a trainer made of a length of None.
_LENGTHS = {"SFTTrainer": 1024, "DPOTrainer": 512, "RewardTrainer": 512}


def trl_trainers(scene: Scene, pattern: str = r"\w+Trainer") -> Iterator[Call]:
    return (call for call in scene.calls_of(pattern) if call.library.name == "trl")


def config_name(trainer: Call) -> str:
    return trainer.owner.replace("Trainer", "Config")


def given_config(scene: Scene, trainer: Call) -> ast.expr | None:
    node: ast.expr | None = trainer.argument(
        2 if trainer.owner in ("DPOTrainer", "KTOTrainer", "GRPOTrainer") else 1, "args"
    )
    return node


def _copy_made(scene: Scene, trainer: Call) -> ast.Call | None:
    """The call of `dataclasses.replace` that gives the trainer its arguments."""
    given = given_config(scene, trainer)
    is_made = isinstance(given, ast.Call) and given.args and scene.code.qualified(given.func) == "dataclasses.replace"
    return given if is_made and isinstance(given, ast.Call) else None


def config_of(scene: Scene, trainer: Call) -> Call | None:
    """The one call that makes its arguments, or those that they are a copy of."""
    given = copy.args[0] if (copy := _copy_made(scene, trainer)) else given_config(scene, trainer)
    made = scene.code.values(given) if given else []
    found = scene.call_at(made[0]) if len(made) == 1 else None
    return found if found and found.owner.endswith(("Config", "TrainingArguments")) else None


def setting(scene: Scene, trainer: Call, name: str) -> ast.expr | None:
    """What its arguments are given under this name."""
    copy, config = _copy_made(scene, trainer), config_of(scene, trainer)
    written = config.written(name) if config else None
    changed = (each.value for each in copy.keywords if each.arg == name) if copy else iter(())
    return next(changed, written.value if written else None)


def moved_keywords(scene: Scene) -> Iterator[Update]:
    for trainer in trl_trainers(scene):
        like = replace(trainer, callee=f"{config_name(trainer)}.__init__")
        for keyword, library, mask in keywords.stale(scene, trainer):
            is_taken = any(scene.releases.has(*each) for each in releases_taking(like, keyword.name))
            name = keyword.name if is_taken else keywords.successor(scene, like, keyword.name)
            if name and isinstance(keyword, Written):
                renamed = f", as {name}" if name != keyword.name else ""
                summary = (
                    f"{keyword.name} moved to {config_name(trainer)}{renamed} ({scene.releases.went(library, mask)})."
                )
                edits = _moved(scene, trainer, keyword, name)
                yield Update(edits, summary, needs={library.name: mask}, at=keyword.place)
        config = config_of(scene, trainer)
        if trainer.owner != "SFTTrainer" and config and config.owner == "TrainingArguments":  # only that one converts
            summary = f"{trainer.owner} now needs its arguments as a {config_name(trainer)}."
            edits = own_config(scene, trainer)
            yield Update(edits, summary, needs=_before_configs(scene, trainer.library, config_name(trainer)))


def _before_configs(scene: Scene, library: Catalog, name: str) -> dict[str, int]:
    return scene.releases.before(library.name, "0.13") if library.having("classes", name) else {}


def _moved(scene: Scene, trainer: Call, keyword: Written, name: str) -> Edits:
    code, text = scene.code, keyword.text
    if name == "max_length" and trainer.owner in _LENGTHS and _may_be_none(code, keyword):
        text = (
            str(_LENGTHS[trainer.owner])
            if keyword.is_plain
            else f"{code.operand(keyword.value)} or {_LENGTHS[trainer.owner]}"
        )
    elif keyword.is_plain and keyword.literal is None:
        return keyword.removed()
    if edits := own_config(scene, trainer):
        return edits
    edits = set_in_config(scene, trainer, name, text, keyword.value)
    return edits and edits + keyword.removed()


def _may_be_none(code: Code, keyword: Written) -> bool:
    values = [each for value in code.values(keyword.value) for each in ast.walk(value)]
    return any(isinstance(each, ast.Constant) and each.value is None for each in values) and not isinstance(
        keyword.value, ast.BoolOp
    )


def own_config(scene: Scene, trainer: Call) -> Edits:
    """The edits that give the trainer arguments of its own class, with the same values. None if it has them."""
    code, name = scene.code, config_name(trainer)
    given, config = given_config(scene, trainer), config_of(scene, trainer)
    if given and (_copy_made(scene, trainer) or (config.owner == name if config else code.made_by(given, name))):
        return []
    departs = _PLAIN_DEFAULTS.items()
    bound = (each for binding in code.bindings(trainer.node, name) for each in code.values(binding))
    is_taken = any(not code.qualified(each).startswith("trl.") for each in bound)  # by a class of the project's
    wanted, name = ((), f"trl.{name}") if is_taken else ((name,), name)
    if config and config.owner == "TrainingArguments" and not config.is_open and _is_the_librarys(code, config):
        has_fp16 = "fp16" in config.keywords and config.keywords["fp16"].literal is True
        kept = [
            f"{key}={value}"
            for key, value in departs
            if key not in config.keywords and not (key == "bf16" and has_fp16)
        ]
        edits = updates.replace(code, config.node.func, name) + updates.append(code, config.node, *kept)
        return edits + updates.imported(code, config.node, "trl", *wanted)
    if given:
        # A subclass may have more fields, and to_dict would hide the token.
        edits = updates.defined(code, trainer.node, "shared_training_arguments") or updates.replace(
            code, given, f"{name}(**shared_training_arguments({code.text(given)}))"
        )
    elif trainer.is_open:
        return []
    else:
        values = ", ".join(f"{key}={value}" for key, value in departs)
        edits = updates.append(
            code, trainer.node, f"args={name}({code.script(trainer.node).literal('tmp_trainer')}, {values})"
        )
    return updates.imported(code, trainer.node, "trl", *wanted) or edits


def _is_the_librarys(code: Code, config: Call) -> bool:
    return not code.base_of(config.node.func)[1] and name_of(config.node.func) != "__init__"


def set_in_config(scene: Scene, trainer: Call, name: str, text: str, value: ast.expr | None = None) -> Edits:
    """In the call that makes the config, if that serves this trainer alone and knows the value. Else in a copy."""
    code, config, given = scene.code, config_of(scene, trainer), given_config(scene, trainer)
    if copy := _copy_made(scene, trainer):
        return updates.append(code, copy, f"{name}={text}")
    if not given:
        return []
    others = (config_of(scene, each) for each in trl_trainers(scene) if each.node is not trainer.node)
    is_own = config and not config.is_open and all(each is None or each.node is not config.node for each in others)
    if config and is_own and (config.node is given or means_the_same(code, value, config.node)):
        own = config.written(name)
        return own.set_to(text) if own else updates.append(code, config.node, f"{name}={text}")
    copied = updates.replace(code, given, f"dataclasses.replace({code.text(given)}, {name}={text})")
    return copied + updates.imported(code, given, "dataclasses")


def means_the_same(code: Code, value: ast.expr | None, there: ast.AST) -> bool:
    names = [each for each in ast.walk(value) if isinstance(each, ast.Name)] if value else []
    if value and names and code.scope(value) is not code.scope(there):
        is_global = all(
            isinstance(code.scope(each), ast.Module) for name in names for each in code.bindings(name, name.id)
        )
        if not is_global or code.path(value) != code.path(there):
            return False
    return all(code.bindings(name, name.id) == code.bindings(there, name.id) for name in names)


def missing_arguments(scene: Scene) -> Iterator[Update]:
    """A trainer that is given none used to take those of transformers, and now takes its own config's."""
    for trainer in trl_trainers(scene) if scene.releases.has_crossed("trl", "0.9") else ():
        if not given_config(scene, trainer):
            yield Update(own_config(scene, trainer), f"{trainer.owner} keeps its old default arguments (trl 0.9).")


def preference_lengths(scene: Scene) -> Iterator[Update]:
    for trainer in trl_trainers(scene, "DPOTrainer") if "trl" in scene.releases.origin else ():
        config = config_of(scene, trainer)
        is_unset = config and not config.is_open and not setting(scene, trainer, "max_length")
        if is_unset and scene.releases.has_crossed("trl", "0.12"):
            edits = set_in_config(scene, trainer, "max_length", str(_LENGTHS[trainer.owner]))
            yield Update(edits, "The rows keep their old default length (trl 0.12).")
        cutting = (
            trainer.library.with_keyword(f"{each}.__init__", "max_prompt_length")
            for each in ("DPOConfig", "DPOTrainer")
        )
        if (
            scene.releases.is_gone(trainer.library, mask := reduce(or_, cutting))
            and mask >> scene.releases.origin["trl"] & 1
        ):
            yield Update([], "", keywords.PROMPTS_STAY_WHOLE, at=updates.place_of(scene.code, trainer.node))


def encoded_pairs(scene: Scene) -> Iterator[Update]:
    """RewardTrainer no longer reads input_ids_chosen. A collator of the project's would still ask for it."""
    code, needs = scene.code, scene.releases.before("trl", "0.24")
    for trainer in trl_trainers(scene, "RewardTrainer") if needs and code.mentions("input_ids_chosen") else ():
        sets = filter(None, (trainer.argument(3, "train_dataset"), trainer.argument(4, "eval_dataset")))
        plain = [each for each in sets if not is_call(each, "with_pairs_renamed")]
        if plain and not trainer.argument(2, "data_collator"):
            wrapped = updates.replace(code, plain[0], f"with_pairs_renamed({code.text(plain[0])})")
            summary = "The encoded pairs get the names that RewardTrainer now reads (trl 0.24)."
            differs = "RewardTrainer now drops an encoded pair that is longer than max_length."
            edits = updates.defined(code, trainer.node, "with_pairs_renamed") or wrapped
            yield Update(edits, summary, differs, needs, updates.place_of(code, plain[0]))


def model_cards(scene: Scene) -> Iterator[Update]:
    """trl's trainers now write a card of their own, which takes few of the Trainer's keywords."""
    code = scene.code
    for call in code.all(ast.Call) if scene.says(r"create_model_card\(\) got an unexpected keyword") else ():
        match call.func:
            case ast.Attribute(value=owner, attr="create_model_card") if call.keywords and not call.args:
                given = ", ".join(map(code.text, (owner, *call.keywords)))
                edits = updates.replace(code, call, f"transformers.Trainer.create_model_card({given})")
                edits = updates.imported(code, call, "transformers") or edits
                yield Update(
                    edits, "The model card is still that of transformers.", needs=scene.releases.before("trl", "0.12")
                )
