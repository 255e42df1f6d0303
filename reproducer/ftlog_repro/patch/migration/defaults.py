"""Defaults that changed between the code's releases and the installed ones. The old value is written out."""

import ast
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ftlog.run.models import config_file
from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.calls import MODEL_LOAD, Call
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Update
from ftlog_repro.patch.script import name_of

# Those that decide the batches, the labels, the loss or the rate.
_SHAPES_THE_TRAINING = re.compile(
    r"learning_rate|bf16|beta|\w*loss_type|\w*length|truncation_mode|temperature|top_[kp]|num_\w+|epsilon|scale_rewards"
    r"|\w+_batch_size|gradient_accumulation_steps|disable_dropout|ref_model_\w+|mask_\w+|\w+_coef\w*|\w+_alpha"
).fullmatch
# How code fails that takes a BatchEncoding for a list or a tensor.
_OF_AN_ENCODING = r"KeyError: 'shape'|\b(?:Batch)?Encoding\b|tokenization_utils_base.py.*, in __get(?:attr|item)__"
_ONLY_WITH = {"ref_model_": "sync_ref_model", "f_alpha_": "f_divergence_type"}


def config_defaults(scene: Scene) -> Iterator[Update]:
    releases = scene.releases
    for call in scene.calls_of(r"\w+Config") if "trl" in releases.origin else ():
        if call.library.name != "trl" or scene.code.mentions("unsloth"):  # which has defaults of its own
            continue
        for name, (old, new) in _changed(scene, call).items():
            sentence = f"{call.owner}'s {name} was {old} by default in {releases.written_for('trl')}, and is now {new}."
            if call.is_open or not call.is_direct:
                yield Update([], "", sentence, at=updates.place_of(scene.code, call.node))
            else:
                text = scene.code.script(call.node).literal(ast.literal_eval(old))
                yield Update(
                    updates.append(scene.code, call.node, f"{name}={text}"), f"{sentence} The old value is kept."
                )


def _changed(scene: Scene, call: Call) -> dict[str, tuple[str, str]]:
    library, then, now = call.library, scene.releases.origin["trl"], scene.releases.installed["trl"].position
    if not library.having("classes", call.owner) >> then & 1:
        return {}
    inherited = {"learning_rate": "5e-05", "bf16": "False"}  # from TrainingArguments
    found = {}
    for name in {**library.names("calls", call.callee), **inherited}:
        if _SHAPES_THE_TRAINING(name) and name not in call.keywords and not scene.code.mentions(rf"\.{name} = "):
            old, new = (library.default(call.owner, name, at) or inherited.get(name) for at in (then, now))
            if name == "bf16":  # None stands for "unless fp16"
                old, new = ("False" if each == "False" or _has_fp16(call) else "True" for each in (old, new))
            is_idle = any(name.startswith(start) and on not in call.keywords for start, on in _ONLY_WITH.items())
            if old and new and new not in (old, f"[{old}]") and "None" not in (old, new) and not is_idle:
                found[name] = old, new
    return found


def _has_fp16(call: Call) -> bool:
    return "fp16" in call.keywords and call.keywords["fp16"].literal is True


def model_dtypes(scene: Scene) -> Iterator[Update]:
    """A model used to load as float32, and now loads as it was saved."""
    if not scene.releases.may_have_crossed("transformers", "5.0", months=12):
        return
    configs = _saved_configs(scene)
    if configs and not any(re.search(r'dtype": *"b?float16', each) for each in configs):
        return
    comes_quantized = any("quantization_config" in each for each in configs) or scene.code.mentions("-GPTQ|-AWQ|-4bit")
    for call in scene.calls_of(MODEL_LOAD):
        if not call.is_direct or call.keywords.keys() & {"dtype", "torch_dtype"}:
            continue
        at = updates.place_of(scene.code, call.node)
        is_unsure = call.is_open or not scene.releases.has_crossed("transformers", "5.0")
        if is_unsure or comes_quantized or "quantization_config" in call.keywords:
            differs = (
                "Weights with no dtype load as saved. Before transformers 5 it was float32, or float16 if quantized."
            )
            yield Update([], "", differs, at=at)
        else:
            edits = updates.append(scene.code, call.node, f"dtype={scene.code.script(call.node).literal('float32')}")
            yield Update(edits, "The model still loads as float32, and not as it was saved (transformers 5.0).", at=at)


def _saved_configs(scene: Scene) -> list[str]:
    """Those of the project's models that are on this machine."""
    given = (call.argument(0, "pretrained_model_name_or_path") for call in scene.calls_of(MODEL_LOAD))
    names = {scene.settings.get("model.name"), *(str(scene.code.literal(each)) for each in given if each)}
    paths = (_config_of(name) for name in names if name)
    return [path.read_text("utf-8", "replace") for path in paths if path]


def _config_of(model: str) -> Path | None:
    """huggingface_hub is in the job's environment, and need not be in ftlog's."""
    home = os.environ.get("HF_HOME") or os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = os.path.expanduser(os.environ.get("HF_HUB_CACHE") or os.path.join(home, "hub"))
    cached = glob.glob(
        os.path.join(glob.escape(f"{cache}/models--{model.replace('/', '--')}"), "snapshots/*/config.json")
    )
    return config_file(model) or next(map(Path, filter(os.path.isfile, cached)), None)


def chat_template_results(scene: Scene) -> Iterator[Update]:
    code = scene.code
    has_failed = scene.says(_OF_AN_ENCODING) and scene.releases.before("transformers", "5.0")
    for call in code.all(ast.Call) if has_failed or scene.releases.has_crossed("transformers", "5.0") else ():
        given = {each.arg: each.value for each in call.keywords}
        if name_of(call.func) != "apply_chat_template" or not isinstance(call.func, ast.Attribute):
            continue
        is_text = (
            code.literal(given["tokenize"]) is False if "tokenize" in given else "processor" in code.text(call.func)
        )
        if not is_text and not given.keys() & {"return_dict", None} and not _is_used_as_a_dict(scene, call):
            summary = "apply_chat_template still returns the ids alone (transformers 5.0)."
            needs = scene.releases.before("transformers", "5.0")
            yield Update(updates.append(code, call, "return_dict=False"), summary, needs=needs)


def _is_used_as_a_dict(scene: Scene, call: ast.Call) -> bool:
    statement = scene.code.statement(call)
    name = re.escape(scene.code.text(statement.targets[0])) if isinstance(statement, ast.Assign) else "$^"
    scope = scene.code.scope(call)
    text = scene.code.script(call).text if isinstance(scope, ast.Module) else scene.code.text(scope)
    after = text.partition(scene.code.text(statement))[2]
    until_reassigned = re.split(rf"(?m)^\s*{name}\s*=(?!\s*{name}\b)", after)[0]
    return bool(re.search(rf"""\*\*{name}\b|\b{name}(?:\[['"]|\.input_ids)""", until_reassigned))


def untied_heads(scene: Scene) -> Iterator[Update]:
    """A T5's config now always says that its head is tied, and a resize then replaces a head that was not."""
    code = scene.code
    is_a_t5 = code.mentions(r"(?i)t5") or "t5" in str(scene.settings.get("model.name")).lower()
    for call in (
        code.all(ast.Call) if is_a_t5 and scene.releases.may_have_crossed("transformers", "5.0", months=12) else ()
    ):
        match call.func:
            case ast.Attribute(value=owner, attr="resize_token_embeddings"):
                model = code.text(owner)
                is_set = code.mentions(re.escape(f"{model}.config.tie_word_embeddings = "))
                if not is_set and code.made_by(owner, r"(?:Seq2SeqLM|T5ForConditionalGeneration)\.from_pretrained"):
                    is_tied = f"{model}.get_output_embeddings().weight is {model}.get_input_embeddings().weight"
                    edits = updates.insert_before(
                        code, code.statement(call), f"{model}.config.tie_word_embeddings = {is_tied}"
                    )
                    yield Update(edits, "The resize still keeps an output layer that is not tied (transformers 5.0).")
