"""Puts recorded batches through the recorded model, shrunk and with random weights. Runs in the worker."""

import json
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open

from ftlog_probe.core.journal import ABOUT
from ftlog_repro.standin.bad_values import Inputs, bad_values_in, changed
from ftlog_repro.standin.inspection import narrowed, safe_values

_MOST_LOGITS = 1 << 26
_HEALTHY_BATCH_SECONDS = 20
_MOST_FAILURES = 8
_PREVIEW = 120


@dataclass(frozen=True)
class Batch:
    """`feed` is what the probe saw of the first call with this loader's batches."""

    path: str
    about: dict[str, Any]
    feed: dict[str, Any]
    inputs: Inputs
    unfed: list[str]
    guesses_labels: bool


def replay(paths: list[str], feeds: list[dict[str, Any]], tokenizer: str | None) -> dict[str, Any]:
    """Batches with a value that looks out of range go first. The others, newest first, get what time is left."""
    batches = [batch for path in paths if (batch := _read(path, feeds))]
    batches.sort(key=lambda batch: batch.about["number"])
    models: dict[int, Any] = {}
    for batch in batches:
        models[id(batch.feed)] = models.get(id(batch.feed)) or _model(batch.feed, {})
    suspected = [batch for batch in batches if bad_values_in(batch.inputs, models[id(batch.feed)])]
    others = [batch for batch in reversed(batches) if batch.path not in {each.path for each in suspected}]
    failures: list[dict[str, Any]] = []
    count, deadline = 0, time.monotonic() + _HEALTHY_BATCH_SECONDS
    for index, batch in enumerate([*suspected, *others]):
        is_spare = index >= len(suspected) and (failures or (index and time.monotonic() > deadline))
        if is_spare or len(failures) == _MOST_FAILURES or (failures and time.monotonic() > deadline):
            break
        count += 1
        if error := _failure(models[id(batch.feed)], batch.inputs):
            failures.append(_isolated(batch, models[id(batch.feed)], error, tokenizer))
    unfed = sorted({name for batch in batches for name in batch.unfed})
    return {"readable": len(batches), "replayed": count, "failures": failures, "unfed": unfed, **_labels(batches)}


def retry(path: str, feeds: list[dict[str, Any]], values: dict[str, Any]) -> dict[str, Any]:
    """One batch again, with a fix's settings."""
    batch = _read(path, feeds)
    assert batch
    config, inputs = changed(batch.inputs, values)
    error = _failure(_model(batch.feed, config), inputs)
    return {"problem": error.strip().splitlines()[-1] if error else ""}


def _read(path: str, feeds: list[dict[str, Any]]) -> Batch | None:
    try:
        with safe_open(path, "pt") as file:
            about, names = json.loads(file.metadata()[ABOUT]), file.keys()
            columns = {name: file.get_tensor(name) for name in names}
    except (SafetensorError, OSError, LookupError, TypeError, ValueError):
        return None
    owner = about["rank"], about["pid"], about["loader"]
    if not (feed := next((each for each in feeds if (each["rank"], each["pid"], each["loader"]) == owner), None)):
        return None
    inputs, unfed = {}, []
    for name, argument in feed["arguments"].items():
        if (tensor := columns.get(argument["column"])) is not None:
            inputs[name] = _with_dimensions(tensor, argument["dimensions"])
        elif (shape := about["left_out"].get(name)) and name.endswith(("_values", "_features")):
            inputs[name] = torch.zeros(shape)  # pictures and sound hold no index
        else:
            unfed.append(name)
    # A loop that computes its own loss keeps the labels from the model.
    used = {argument["column"] for argument in feed["arguments"].values()}
    spare = [name for name, tensor in columns.items() if name not in used and tensor.dtype == torch.int64]
    spare = [
        name for name in spare if name.rpartition(".")[2] in ("label", "labels") or (name.isdigit() and not spare[1:])
    ]
    guesses_labels = "labels" not in feed["arguments"] and len(spare) == 1 and "For" in feed["model_class"]
    inputs |= {"labels": columns[spare[0]]} if guesses_labels else {}
    has_input = any(name.endswith(("input_ids", "_values", "_features")) for name in inputs)
    return Batch(path, about, feed, inputs, unfed, guesses_labels) if has_input else None


def _with_dimensions(tensor: Any, count: int) -> Any:
    while tensor.ndim > count and 1 in tensor.shape[1:]:
        tensor = tensor.squeeze(1 + tensor.shape[1:].index(1))
    return tensor.reshape(*tensor.shape, *[1] * (count - tensor.ndim))


def _model(feed: dict[str, Any], changes: dict[str, Any]) -> Any:
    kind = getattr(transformers, feed["model_class"])
    if not issubclass(kind, transformers.PreTrainedModel):
        raise TypeError(f"{feed['model_class']} is no model of transformers")
    values = safe_values(feed["config"] | changes)
    # A script may set a pad token that has no row, once the table is built. No table can be built with one.
    narrow = narrowed(values | {"pad_token_id": None} if _lacks_a_row(values) else values)
    model = kind(transformers.AutoConfig.for_model(**narrow))
    model.config.pad_token_id = values.get("pad_token_id")
    return model.eval()


def _lacks_a_row(config: dict[str, Any]) -> bool:
    return bool((config.get("pad_token_id") or 0) >= config.get("vocab_size", float("inf")))


def _failure(model: Any, inputs: Inputs) -> str:
    """The traceback, or nothing."""
    try:
        with torch.no_grad():
            for part in _parts(inputs, getattr(model.config, "vocab_size", 1)):
                model(**part)
    except Exception:
        return traceback.format_exc()
    return ""


def _parts(inputs: Inputs, vocabulary: int) -> Iterator[Inputs]:
    """Row by row where the logits would be large, if the columns agree on what a row is."""
    tokens, sizes = inputs.get("input_ids"), {len(tensor) for tensor in inputs.values()}
    if tokens is None or len(sizes) > 1 or tokens.numel() * vocabulary <= _MOST_LOGITS:
        yield inputs
    else:
        yield from ({name: tensor[row : row + 1] for name, tensor in inputs.items()} for row in range(len(tokens)))


def _isolated(batch: Batch, model: Any, error: str, tokenizer: str | None) -> dict[str, Any]:
    """The control: the one kind of bad value without which this error goes away."""
    found = {"path": batch.path, "traceback": error, "guesses_labels": batch.guesses_labels, **batch.about}
    found |= {"is_own_model": batch.feed["is_own"], "size": max(map(len, batch.inputs.values()))}
    for bad in bad_values_in(batch.inputs, model):
        if (following := _failure(model, bad.cleaned)) != error:
            places = [{"place": row, "problem": problem} for row, problem in bad.problems.items()]
            return found | {
                "kind": bad.column,
                "facts": bad.facts,
                "passes": not following,
                "places": _shown(places, batch, tokenizer),
            }
    return found | {"places": []}


def _shown(places: list[dict[str, Any]], batch: Batch, folder: str | None) -> list[dict[str, Any]]:
    """Each with the start of its text, by which a row can be found again after a shuffle or a split."""
    with suppress(Exception):
        assert folder
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
        for each in places:
            ids = [
                token
                for token in batch.inputs["input_ids"][each["place"]].flatten().tolist()
                if 0 <= token < len(tokenizer)
            ]
            each["text"] = " ".join(tokenizer.decode(ids, skip_special_tokens=True).split())[:_PREVIEW]
    return places


def _labels(batches: list[Batch]) -> dict[str, Any]:
    columns = [batch.inputs["labels"].flatten() for batch in batches if "labels" in batch.inputs]
    labels = [
        int(edge)
        for column in columns
        if len(kept := column[column != -100]) and not column.is_floating_point()
        for edge in kept.aminmax()
    ]
    return {"label_range": [min(labels), max(labels)]} if labels else {}
