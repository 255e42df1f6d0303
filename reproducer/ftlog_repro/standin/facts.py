"""Completes a case with the best facts about its model: real files, the built-in table, or its family."""

import os
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

from ftlog.base.errors import CannotRunError
from ftlog.base.versions import series
from ftlog.diagnosis.rules.library import Library
from ftlog.run import models
from ftlog.run.gpus import find_gpu
from ftlog.run.settings import Change, Origin, Settings
from ftlog_repro.standin.inspection import Inspection
from ftlog_repro.standin.limits import refuse_absurd_config
from ftlog_repro.standin.worker import Worker

TRAINERS = (None, "Trainer", "Seq2SeqTrainer", "SFTTrainer")
_ENCODERS = ("bert", "roberta", "xlm-roberta", "distilbert", "deberta-v2", "electra", "albert")
_ENCODER_DECODERS = ("t5", "mt5", "bart", "mbart", "marian", "pegasus")
_DTYPE_KEYS = ("dtype", "torch_dtype")
_FALLBACK = {"causal-lm": "gpt2", "seq2seq": "t5"}


def use_model(settings: Settings, name: str) -> None:
    """`--model` replaces the case's model, with all that was derived from it."""
    derived = [
        key
        for key in settings
        if key.startswith("model.config.") and (not settings.is_fact(key) or models.is_shape(key))
    ]
    for key in derived:
        settings.forget(key)
    settings.put("model.name", name, Origin("given"))


class Facts:
    """`notes` gathers what the user should know about where the facts came from."""

    def __init__(self, worker: Worker, library: Library, download: bool = False) -> None:
        self.notes: list[str] = []
        self.worker, self.library = worker, library
        self._download = download and os.environ.get("HF_HUB_OFFLINE", "").upper() not in ("1", "ON", "YES", "TRUE")
        self._located: dict[str, dict[str, Any]] = {}
        self._inspected: dict[str, Inspection] = {}

    def complete(self, given: Settings) -> Settings:
        settings = given.changed(Change())
        self._add_model(settings)
        settings.offer("model.task", _task_for(settings), Origin("assumed"))
        if gpu := find_gpu(str(settings.get("gpu.name"))):
            origin = Origin("table" if settings.is_fact("gpu.name") else "assumed", gpu.name)
            settings.offer("gpu.capability", gpu.capability, origin)
            if gpu.memory and "gpu.memory" not in settings:
                settings.put("gpu.memory", gpu.memory, origin)
        if "tokenizer.added_tokens" in settings.unresolved:
            settings.put("tokenizer.added_tokens", ["<added>"], Origin("assumed"))
        for library, version in installed_versions().items():
            settings.put(f"installed.{library}", version, Origin("given"))
        if rule := self.library.rules.get(settings.get("failure.class")):
            settings.put("experiment.phases", list(rule.experiment.phases), Origin("given"))
            settings.put("experiment.passes_keywords", rule.experiment.passes_keywords, Origin("given"))
        return settings

    def inspect(self, settings: Settings, is_small: bool) -> Inspection:
        """Of settings that are complete."""
        trainer = next((name for name in TRAINERS if name and name == settings.get("trainer.class")), "Trainer")
        is_seq2seq = trainer == "Seq2SeqTrainer" or settings.get("trainer.args_class") == "Seq2SeqTrainingArguments"
        arguments = "SFTConfig" if trainer == "SFTTrainer" else f"{'Seq2Seq' if is_seq2seq else ''}TrainingArguments"
        question = {
            "given": settings.section("model.config"),
            "folder": settings.get("model.folder"),
            "task": settings.get("model.task"),
            "classes": [trainer, arguments],
            "is_small": is_small,
        }
        if (key := repr(question)) not in self._inspected:
            found = self.worker.call("inspection.inspection", slow_modules(settings), **question)
            if "problem" in found:
                raise CannotRunError(f"the libraries could not be asked about the model, since {found['problem']}")
            self._inspected[key] = Inspection(**found)
        return self._inspected[key]

    def _add_model(self, settings: Settings) -> None:
        name = settings.get("model.name")
        if not name and not settings.number("model.config.vocab_size"):
            family = settings.get("model.config.model_type") or _FALLBACK.get(_task_for(settings), "bert")
            if name := models.FAMILIES.get(family):
                settings.put("model.name", name, Origin("assumed"))
        found = self._locate(name, settings.is_fact("model.name"))
        origin = Origin("model config" if settings.is_fact("model.name") else "assumed", str(name))
        if "config" in found:
            settings.put("model.folder", found["folder"], origin)
            _offer_config(settings, found["config"], origin, only_shapes=True)
            if any(kind.endswith("Classification") for kind in found["config"].get("architectures") or ()):
                settings.put("model.has_head", True, origin)
            _offer_classes(settings, found["config"], origin)
        elif known := _table_entry(settings, self.notes):
            origin = Origin("table" if settings.is_fact("model.name") and models.find(str(name)) else "assumed", known)
            _offer_config(settings, models.table()[known]["config"], origin, only_shapes=False)
            _offer_classes(settings, {}, origin)
        if other := settings.get("tokenizer.name"):
            name, found = other, self._locate(other, True)
            origin = Origin("model config" if settings.is_fact("tokenizer.name") else "assumed", other)
        _offer_tokenizer(settings, str(name), found, origin)

    def _locate(self, name: str | None, may_download: bool) -> dict[str, Any]:
        if name and name not in self._located:
            place = str(models.local_folder(name) or name)
            found = self.worker.call("inspection.locate", name=place, download=self._download and may_download)
            self.notes += [f"{found['problem']}."] if "problem" in found else []
            refuse_absurd_config(found.get("config", {}), name)
            self._located[name] = found
        return self._located.get(name or "", {})


def slow_modules(settings: Settings) -> list[str]:
    """Those that this run needs beside what every run does, for the worker to import only once."""
    family = str(settings.get("model.config.model_type")).replace("-", "_")
    modules = [f"transformers.models.{family}.modeling_{family}"] if family.isidentifier() else []
    if settings.get("trainer.class") == "SFTTrainer":
        modules.append("trl.trainer.sft_trainer")
    return [*modules, "bitsandbytes"] if settings.section("quantization") else modules


@cache
def installed_versions() -> dict[str, str]:
    versions = {}
    for library in ("torch", "transformers", "accelerate", "peft", "trl", "bitsandbytes"):
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def version_notes(settings: Settings) -> list[str]:
    """A library's behaviour changes between minor releases, so a patch release is not worth a word."""
    differing = [
        f"{library} {version} here, {own} in the case"
        for library, version in installed_versions().items()
        if (own := settings.get(f"environment.{library}")) and series(own) != series(version)
    ]
    return [f"The libraries differ, and may behave differently: {'; '.join(differing)}."] if differing else []


def _offer_classes(settings: Settings, config: dict[str, Any], origin: Origin) -> None:
    """A script that is seen whole and names no number of classes gets the checkpoint's, or 2."""
    is_seen = "model.resize_token_embeddings" in settings and not settings.origin("model.config.num_labels")
    if is_seen and _task_for(settings).endswith("classification"):
        settings.put("model.config.num_labels", len(config.get("id2label") or "01"), origin)


def _table_entry(settings: Settings, notes: list[str]) -> str | None:
    name, model_type = settings.get("model.name"), settings.get("model.config.model_type")
    known = models.find(str(name))
    if known and model_type in (None, models.table()[known]["config"]["model_type"]):
        return known
    if model_type and settings.number("model.config.vocab_size"):
        return None  # the case's own config stands in for the file
    guess = models.FAMILIES.get(model_type or models.family_in(str(name)) or _FALLBACK.get(_task_for(settings), "bert"))
    note = f"No config of {name} is at hand, so {guess or 'its family'} stands in; --download or --model DIR gives the real one."
    notes += [] if note in notes else [note]
    return guess


def _offer_config(settings: Settings, config: dict[str, Any], origin: Origin, only_shapes: bool) -> None:
    for key, value in config.items():
        # A pad token id of None would hide whether the script is known to leave it so.
        if (not only_shapes or models.is_shape(key) or key in _DTYPE_KEYS) and (key, value) != ("pad_token_id", None):
            settings.offer(f"model.config.{key}", value, origin)


def _offer_tokenizer(settings: Settings, name: str, found: dict[str, Any], origin: Origin) -> None:
    if "tokenizer_length" in found:
        settings.put("tokenizer.folder", found["source"], origin)
        settings.put("tokenizer.length", found["tokenizer_length"], origin)
        return
    known = models.table().get(models.find(name) or "", {}).get("tokenizer", {})
    for key in known.keys() & {"length", "pad_token_id", "eos_token_id", "model_max_length"}:
        settings.offer(f"tokenizer.{key}", known[key], origin)
    if rows := settings.number("model.config.vocab_size"):
        settings.offer("tokenizer.length", max(rows, known.get("eos_token_id", 0) + 1), Origin("assumed"))


def _task_for(settings: Settings) -> str:
    if "model.task" in settings:
        return str(settings.get("model.task"))
    model_type = settings.get("model.config.model_type")
    has_classes = any(key in settings for key in ("model.config.num_labels", "data.label_range", "data.seen_label"))
    if has_classes or model_type in _ENCODERS or "n_classes" in settings.get("failure.kernel_assert", ""):
        return "sequence-classification"
    return "seq2seq" if model_type in _ENCODER_DECODERS else "causal-lm"
