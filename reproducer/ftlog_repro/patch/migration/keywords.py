"""Keywords that were renamed, changed their form, or went without a successor."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from ftlog.diagnosis.releases.catalog import Catalog
from ftlog.diagnosis.releases.successors import renames
from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.calls import MODEL_LOAD, Call, homes_of, releases_taking
from ftlog_repro.patch.migration.given import Keyword, Written
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Update
from ftlog_repro.patch.script import name_of


class _Switch(NamedTuple):
    """A flag that became one value of another keyword."""

    name: str
    on: Any
    off: Any


SWITCHES = {
    "group_by_length": _Switch("train_sampling_strategy", "group_by_length", "random"),
    "adafactor": _Switch("optim", "adafactor", "adamw_torch"),
    "include_inputs_for_metrics": _Switch("include_for_metrics", ["inputs"], []),
    "use_flash_attention_2": _Switch("attn_implementation", "flash_attention_2", None),
    "ignore_verifications": _Switch("verification_mode", "no_checks", None),
    "grouped_entities": _Switch("aggregation_strategy", "simple", None),
    "return_all_scores": _Switch("top_k", None, 1),
}
PROMPTS_STAY_WHOLE = (
    "Prompts are no longer cut on their own. max_length cuts the whole row, so a long prompt loses its answer."
)
# These only chose how the same work was done.
OF_NO_CONSEQUENCE = """
    overwrite_output_dir use_mps_device fp16_backend half_precision_backend fp16_opt_level jit_mode_eval use_ipex
    use_legacy_prediction_loop tpu_metrics_debug ray_scope resume_download local_dir_use_symlinks use_temp_dir
    dataset_batch_size num_of_sequences chars_per_token framework write_permission new_session force_use_ref_model
    tf_experimental_compile is_encoder_decoder use_logits_to_keep padding_value label_pad_token_id
""".split()  # noqa: SIM905
# What differs once each is dropped.
_DROPPED = dict.fromkeys(OF_NO_CONSEQUENCE, "") | {
    "logging_dir": "TensorBoard now writes to runs/ in the output folder, or to $TENSORBOARD_LOGGING_DIR.",
    "save_safetensors": "Weights are now always saved as safetensors.",
    "safe_serialization": "Weights are now always saved as safetensors.",
    "max_prompt_length": PROMPTS_STAY_WHOLE,
    "max_target_length": "Answers are no longer cut on their own. Where max_length is set, it cuts the whole row.",
    "max_completion_length": "Answers are no longer cut on their own. Where max_length is set, it cuts the whole row.",
    "completion_only_loss": "Which tokens are learnt now follows SFTConfig's completion_only_loss, and not the collator's.",
    "generate_during_eval": "No samples are generated during evaluation any more.",
    "vllm_device": "vLLM now runs in a server, or on the trainer's own GPUs, as vllm_mode says.",
}
# Gone from the signature, and still passed over without complaint.
_TOLERATED = {"low_cpu_mem_usage", "offload_state_dict", "from_tf", "from_flax", "mirror", "torch_dtype"}
# A pipeline hands these on, so no signature shows when they went.
_OF_PIPELINES = ("grouped_entities", "return_all_scores", "use_auth_token")
_QUANTIZES = ("load_in_4bit", "load_in_8bit")
_OF_QUANTIZATION = ("bnb_", "llm_int8_")
_IN_A_GROUP = ("dispatch_batches", "split_batches", "even_batches", "use_seedable_sampler")
_OF_FSDP = ("fsdp_transformer_layer_cls_to_wrap", "fsdp_min_num_params")


def stale(scene: Scene, call: Call) -> Iterator[tuple[Keyword, Catalog, int]]:
    """The keywords that the installed releases no longer take, each with the releases that did."""
    releases = scene.releases
    exists = call.library.having("calls", call.callee) | call.library.having("classes", call.owner)
    for keyword in call.given if not releases.is_gone(call.library, exists) else ():
        name, taking = keyword.name, releases_taking(call, keyword.name)
        is_handed_on = name in _OF_PIPELINES and (call.callee == "pipeline" or call.callee.endswith("from_pretrained"))
        is_tolerated = name in _TOLERATED and call.library.name != "trl"
        if is_handed_on and (before := releases.before("transformers", "5.0")):
            yield keyword, releases.installed["transformers"].library, before["transformers"]
        elif taking and not (is_tolerated or is_handed_on) and all(releases.is_gone(*each) for each in taking):
            yield keyword, *taking[0]


def successor(scene: Scene, call: Call, name: str) -> str:
    """The keyword that now means the same in this call."""
    if name == "use_auth_token":
        return "token"
    owners = ((library, each) for library, callee in homes_of(call) for each in (callee, callee.partition(".")[0]))
    names = (renames(library, owner).get(name, "") for library, owner in owners)
    return next((new for new in names if any(scene.releases.has(*each) for each in releases_taking(call, new))), "")


def successor_with_value(scene: Scene, call: Call, name: str, value: str) -> tuple[str, str]:
    """The new keyword, if there is one, and the code of its value, given that of the old one."""
    if switch := SWITCHES.get(name):
        return switch.name, repr(switch.on) if value == "True" else f"{switch.on!r} if {value} else {switch.off!r}"
    return successor(scene, call, name), value


def removed_keywords(scene: Scene) -> Iterator[Update]:
    for call in scene.calls:
        for keyword, library, mask in stale(scene, call):
            if update := _rewritten(scene, call, keyword, library, mask):
                summary = f"{update.summary} ({scene.releases.went(library, mask)})."
                yield replace(update, summary=summary, needs={library.name: mask}, at=keyword.place)


def without_successor(scene: Scene) -> set[str]:
    """Those that stay stale. To drop one would change the training in a way that no sentence here describes."""
    found = ((call, each) for call in scene.calls for each in stale(scene, call))
    return {each[0].name for call, each in found if not _rewritten(scene, call, *each)}


def _rewritten(scene: Scene, call: Call, keyword: Keyword, library: Catalog, mask: int) -> Update | None:
    name = keyword.name
    if keyword.is_read_back:
        return None
    if name in SWITCHES:
        return _switched(call, keyword, SWITCHES[name])
    if name in _QUANTIZES and call.callee == MODEL_LOAD:
        return _quantized(scene, call, keyword)
    if name in (*_IN_A_GROUP, *_OF_FSDP) and isinstance(keyword, Written):
        return _grouped(scene, call, keyword)
    if new := successor(scene, call, name):
        return renamed(call, keyword, new)
    is_default = keyword.is_plain and repr(keyword.literal) == library.default(call.owner, name, mask.bit_length() - 1)
    if name in _DROPPED or is_default or (keyword.is_plain and keyword.literal is None):
        is_as_now = name in ("save_safetensors", "safe_serialization") and keyword.literal is True
        differs = "" if is_as_now or (is_default and name != "max_prompt_length") else _DROPPED.get(name, "")
        return Update(keyword.removed(), f"{name} is dropped", differs)
    return None


def renamed(call: Call, old: Keyword, name: str) -> Update | None:
    if old.name == "warmup_ratio" and old.is_plain and old.literal == 1:  # which would now mean one step
        return Update(old.set_to(old.spell(0.999999)), "A warmup over the whole run is now a share just under 1")
    new = call.beside(old, name)
    if new and old.is_plain and old.literal is None:
        return Update(old.removed(), f"{old.name}, which was None, is dropped")
    if new and old.name == "warmup_ratio":
        return _one_warmup(old, new)
    if new:
        is_together = new.holder == old.holder
        return Update(new.removed(), f"{name} is dropped, since {old.name} overrode it") if is_together else None
    olds = [each for each in call.given if each.name == old.name]
    news = [each for each in call.given if each.name == name]
    if any(call.beside(each, name) for each in olds) or any(call.beside(each, old.name) for each in news):
        return None  # those come first
    differs = f"Where {old.name} and {name} are both given, the later one now counts." if news else ""
    return Update([edit for each in olds for edit in each.renamed(name)], f"{old.name} is now {name}", differs)


def _one_warmup(ratio: Keyword, steps: Keyword) -> Update | None:
    """The steps counted if there were any, and else the ratio."""
    if steps.is_plain or (ratio.is_plain and not ratio.literal):
        idle = steps if steps.is_plain and not steps.literal else ratio
        return Update(idle.removed(), f"{idle.name} is dropped, since it had no effect")
    if isinstance(ratio, Written) and isinstance(steps, Written) and ratio.holder == steps.holder:
        either = f"{steps.code.operand(steps.value)} or {ratio.code.operand(ratio.value)}"
        return Update([*steps.set_to(either), *ratio.removed()], f"{ratio.name} is now {steps.name}")
    return None


def _switched(call: Call, keyword: Keyword, switch: _Switch) -> Update | None:
    other = call.beside(keyword, switch.name)
    if keyword.is_plain and not keyword.literal:
        turned_on = (each for each in call.given if each.name == switch.name and each.literal == switch.on)
        may_override = any(turned_on) or any(each.name == keyword.name and each.literal for each in call.given)
        if may_override and not other:
            edits = [*keyword.renamed(switch.name), *keyword.set_to(keyword.spell(switch.off))]
            return Update(edits, f"{keyword.name}, which was off, is now {switch.name}={switch.off!r}")
        return Update(keyword.removed(), f"{keyword.name}, which was off, is dropped")
    if other and other.holder != keyword.holder:
        return None
    if keyword.is_plain:
        new = keyword.spell(switch.on)
    elif isinstance(keyword, Written) and not other:
        new = f"{keyword.spell(switch.on)} if {keyword.code.operand(keyword.value)} else {keyword.spell(switch.off)}"
    else:
        return None
    edits = (
        [*other.set_to(other.spell(switch.on)), *keyword.removed()]
        if other
        else [*keyword.renamed(switch.name), *keyword.set_to(new)]
    )
    return Update(edits, f"{keyword.name} is now {switch.name}={switch.on!r}")


def _quantized(scene: Scene, call: Call, keyword: Keyword) -> Update | None:
    if keyword.is_plain and not keyword.literal:
        return Update(keyword.removed(), f"{keyword.name}, which was off, is dropped")
    if not isinstance(keyword, Written):
        return None
    flags = [each for each in call.given if each.name in _QUANTIZES and isinstance(each, Written)]
    flags = [each for each in flags if each.holder == keyword.holder]
    if off := next((each for each in flags if each.is_plain and not each.literal), None):
        return Update(off.removed(), f"{off.name}, which was off, is dropped")
    details = [each for name in call.keywords if name.startswith(_OF_QUANTIZATION) and (each := call.written(name))]
    entries = (f"{each.name}={True if flags == [each] else each.text}" for each in (*flags, *details))
    config = f"BitsAndBytesConfig({', '.join(entries)})"
    if not any(each.is_plain for each in flags):
        config += f" if {' or '.join(_condition(each) for each in flags)} else None"
    edits = updates.imported(scene.code, keyword.key, "transformers", "BitsAndBytesConfig")
    if not isinstance(own := call.beside(keyword, "quantization_config"), Written):
        edits += [*keyword.renamed("quantization_config"), *keyword.set_to(config)]
    elif own.is_plain:
        return Update(own.removed(), "quantization_config=None is dropped")
    elif f"{keyword.name}={keyword.text}" in own.text or all(
        _is_a_config(each) for each in scene.code.values(own.value)
    ):
        return Update(keyword.removed(), f"{keyword.name} is dropped, since quantization_config decides")
    elif own.holder == keyword.holder:
        edits += [*own.set_to(f"{scene.code.operand(own.value)} or ({config})"), *keyword.removed()]
    else:
        return None
    return Update(edits, f"{keyword.name} is now part of quantization_config")


def _is_a_config(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and name_of(node.func).endswith("Config")


def _condition(flag: Written) -> str:
    """`True if x else False` is `x`."""
    match flag.value:
        case ast.IfExp(test=test, body=ast.Constant(True), orelse=ast.Constant(False | None)):
            return flag.code.text(test)
    return flag.code.operand(flag.value)


def quantization_leftovers(scene: Scene) -> Iterator[Update]:
    """The loader no longer takes the details of a quantization beside its config."""
    for call in scene.calls_of(MODEL_LOAD) if scene.releases.before("transformers", "5.0") else ():
        is_converted = "quantization_config" in call.keywords and call.keywords.keys().isdisjoint(_QUANTIZES)
        for keyword in call.given if is_converted else ():
            if keyword.name.startswith(_OF_QUANTIZATION):
                yield Update(keyword.removed(), f"{keyword.name} is dropped, since quantization_config decides.")


def _grouped(scene: Scene, call: Call, keyword: Written) -> Update | None:
    is_accelerator = call.owner == "Accelerator"
    group = "dataloader_config" if is_accelerator else "accelerator_config"
    group, key = (
        ("fsdp_config", keyword.name.removeprefix("fsdp_")) if keyword.name in _OF_FSDP else (group, keyword.name)
    )
    entry = f"{key}={keyword.text}" if is_accelerator else f"{keyword.spell(key)}: {keyword.text}"
    summary = f"{keyword.name} is now part of {group}"
    if own := call.written(group):
        is_there = isinstance(own.value, ast.Call if is_accelerator else ast.Dict) and len(own.text) > 2
        return (
            Update([*updates.append(scene.code, own.value, entry), *keyword.removed()], summary) if is_there else None
        )
    edits = keyword.renamed(group) + keyword.set_to(
        f"DataLoaderConfiguration({entry})" if is_accelerator else f"{{{entry}}}"
    )
    if is_accelerator:
        edits += updates.imported(scene.code, keyword.key, "accelerate", "DataLoaderConfiguration")
    return Update(edits, summary)


def removed_values(scene: Scene) -> Iterator[Update]:
    code, calls = scene.code, list(scene.calls_of(r"\w*TrainingArguments|\w+Config"))
    if needs := scene.releases.before("transformers", "4.50"):
        summary = "optim='adamw_hf' is now 'adamw_torch' (transformers 4.50)."
        written = (each for each in code.all(ast.Constant) if each.value == "adamw_hf" and not code.is_guarded(each))
        given = (each for call in calls for each in call.given if each.name == "optim" and each.literal == "adamw_hf")
        for edits in chain(
            (updates.replace(code, each, code.script(each).literal("adamw_torch", each)) for each in written),
            (each.set_to("adamw_torch") for each in given if not isinstance(each, Written)),
        ):
            yield Update(edits, summary, "torch's AdamW adds its epsilon after the bias correction.", needs)
    for keyword in (each for call in calls for each in call.given if each.name == "report_to"):
        needs, none = scene.releases.before("transformers", "5.0"), keyword.spell("none")
        if (
            needs
            and isinstance(keyword, Written)
            and any(code.literal(each) is None for each in code.values(keyword.value))
        ):
            if none in keyword.text:
                continue
            edits = keyword.set_to(none if keyword.is_plain else f"{code.operand(keyword.value)} or {none}")
            differs = 'None used to mean every installed tracker. To have that, write "all".'
            yield Update(edits, "report_to=None is now 'none' (transformers 5.0).", differs, needs)


def unset_switches(scene: Scene) -> Iterator[Update]:
    """A model's config now checks its types. None used to count as False."""
    for call in scene.calls_of(MODEL_LOAD):
        for keyword in (each for each in call.given if isinstance(each, Written) and not each.text.startswith("bool(")):
            if scene.says(rf"Field '{keyword.name}' expected bool, got NoneType") and keyword.literal not in (
                True,
                False,
            ):
                edits = keyword.set_to("False" if keyword.is_plain else f"bool({keyword.text})")
                summary = f"{keyword.name} is now False where it was None (transformers 5)."
                yield Update(edits, summary, needs=scene.releases.before("transformers", "5.0"))
