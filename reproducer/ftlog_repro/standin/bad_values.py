"""The values in a batch that look too large for a model's tables. These are suspicions, which only a replay proves."""

from dataclasses import dataclass
from typing import Any

import torch

from ftlog.run.batches import IGNORED_LABEL

Inputs = dict[str, Any]


@dataclass(frozen=True)
class BadValue:
    """`problems` is by a row's place in the batch. `cleaned` is the batch without them, and otherwise the same."""

    column: str
    problems: dict[int, str]
    cleaned: Inputs
    facts: dict[str, Any]


def bad_values_in(inputs: Inputs, model: Any) -> list[BadValue]:
    config = model.config
    tokens, types = getattr(config, "vocab_size", 0), getattr(config, "type_vocab_size", 0)
    has_classes = type(model).__name__.endswith("Classification")
    tables = {
        "input_ids": (tokens, "token id {:,}, for {:,} embedding rows"),
        "decoder_input_ids": (tokens, "decoder token id {:,}, for {:,} embedding rows"),
        "token_type_ids": (types, "token type {:,}, for a table of {:,}"),
        "labels": (config.num_labels if has_classes else tokens, "label {:,}, for {:,} classes"),
    }
    if type(model).__name__.endswith("MultipleChoice") and "input_ids" in inputs:
        tables["labels"] = inputs["input_ids"].shape[1], "label {:,}, for {:,} choices"
    found = [_past_table(inputs, name, *table) for name, table in tables.items() if name in inputs and table[0]]
    return [bad for bad in (*found, _too_long(inputs, model)) if bad]


def _past_table(inputs: Inputs, name: str, size: int, words: str) -> BadValue | None:
    values = inputs[name]
    if values.is_floating_point() or values.dtype == torch.bool:
        return None
    is_bad = ((values < 0) | (values >= size)) & ((values != IGNORED_LABEL) | (name != "labels"))
    rows = is_bad.reshape(len(values), -1).any(1).nonzero().flatten().tolist()
    problems = {row: words.format(int(values[row][is_bad[row]].flatten()[0]), size) for row in rows}
    cleaned = inputs | {name: values.masked_fill(is_bad, 0)}
    labels = inputs.get("labels")
    if name.endswith("input_ids") and labels is not None and labels.shape == values.shape:
        # A language model's labels are its tokens again.
        cleaned["labels"] = labels.masked_fill(torch.isin(labels, values[is_bad]) & (labels >= size), 0)
    if not rows:
        return None
    facts = {
        "labels": {"data.seen_label": int(values[is_bad][0])},
        "token_type_ids": {"data.highest_token_type": int(values.max())},
    }
    return BadValue(name, problems, cleaned, facts.get(name, {"data.highest_token": True}))


def _too_long(inputs: Inputs, model: Any) -> BadValue | None:
    tokens, limit = inputs.get("input_ids"), getattr(model.config, "max_position_embeddings", None)
    if tokens is None or not limit:
        return None
    # RoBERTa and its kin count positions from behind the padding index.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    limit -= 0 if getattr(table, "padding_idx", None) is None else table.padding_idx + 1  # type: ignore[union-attr]
    width, mask = tokens.shape[-1], inputs.get("attention_mask")
    if width <= limit:
        return None
    has_mask = mask is not None and mask.shape == tokens.shape
    lengths = (
        (inputs["attention_mask"] != 0 if has_mask else torch.ones_like(tokens))
        .sum(-1)
        .reshape(len(tokens), -1)
        .amax(1)
    )
    problems = {
        row: f"{length:,} tokens, for {limit:,} positions"
        for row, length in enumerate(lengths.tolist())
        if length > limit
    }
    padded = dict.fromkeys(range(len(tokens)), f"padded to {width:,} tokens, for {limit:,} positions")
    return BadValue("length", problems or padded, _cut(inputs, limit), {"data.longest_row": int(lengths.max())})


def _cut(inputs: Inputs, length: int) -> Inputs:
    shape = inputs["input_ids"].shape
    return {
        name: tensor[..., :length].contiguous() if tensor.shape == shape else tensor for name, tensor in inputs.items()
    }


def changed(inputs: Inputs, values: dict[str, Any]) -> tuple[dict[str, Any], Inputs]:
    """What a fix's settings do to the config and to a batch. Those that act elsewhere do nothing here."""
    config = {key.rpartition(".")[2]: value for key, value in values.items() if key.startswith("model.config.")}
    if rows := values.get("model.resize_token_embeddings"):
        config["vocab_size"] = rows
    if length := values.get("data.max_length"):
        inputs = _cut(inputs, int(length))
    if values.get("tokenizer.call.return_token_type_ids") is False:
        inputs = {name: tensor for name, tensor in inputs.items() if name != "token_type_ids"}
    if (edges := values.get("data.renumbered_labels")) and "labels" in inputs:
        labels, lowest = inputs["labels"], max(edges[0], 0)
        inputs = inputs | {"labels": (labels - lowest).masked_fill(labels < 0, IGNORED_LABEL)}
        config["num_labels"] = max(edges[1] - lowest + 1, 2)
    return config, inputs
