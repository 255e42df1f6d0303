"""A few made-up rows, in the case's columns and tokenized as the case tokenizes its own."""

from typing import Any

import torch
from datasets import Dataset

from ftlog_repro.standin.runner.spec import (
    IGNORED_LABEL,
    LANGUAGE_TASKS,
    PAST_LIMIT,
    STEPS,
    Spec,
    accumulation,
    batch_size,
    section,
    task_of,
)
from ftlog_repro.standin.runner.tokenizer import WORDS

LABEL_COLUMNS = ("labels", "label", "label_ids")
Columns = dict[str, list[Any]]
_SHORT = 24
# A model without a position table has no limit to pass; this is longer than most fine-tuning rows.
_LONG = 2048


def position_rows(model: Any) -> int | None:
    """The size of the model's learned position table, if it has one."""
    tables = (module for name, module in model.named_modules() if "pos" in name or name.endswith("wpe"))
    return next((table.num_embeddings for table in tables if isinstance(table, torch.nn.Embedding)), None)


def build_dataset(spec: Spec, tokenizer: Any, model: Any) -> Any:
    if spec.controls.full_size:
        return full_size_dataset(spec, batch_size(spec) * accumulation(spec) * STEPS, model.config)
    names = spec.get("data.columns")
    texts = _texts(spec, tokenizer, position_rows(model))
    is_tokenized = names is None or "input_ids" in names
    columns = _encoded(spec, texts, tokenizer, model) if is_tokenized else {}
    rows = columns.get("input_ids") or [[0]] * len(texts)
    if label_name := _label_column(spec):
        columns[label_name] = _labels(spec, rows, model.config)
    for name in names or ():
        columns.setdefault(name, _other_column(name, texts, rows))
    dataset = Dataset.from_dict(columns)
    if spec.get("data.train_examples") == 0:
        return dataset.filter(lambda _: False)
    if spec.get("data.transform"):
        return dataset.with_transform(lambda batch: _transformed(spec, batch, tokenizer, model))
    return dataset.to_iterable_dataset() if spec.get("data.streaming") else dataset


def full_size_dataset(spec: Spec, count: int, config: Any) -> Any:
    """Rows of the case's greatest length, which set the peak. Padding changes the attention kernel."""
    length = spec["data.max_length"]
    padding = min(8, length - 1) if spec.get("data.padded") else 0
    row = {
        "input_ids": [min(5, config.vocab_size - 1)] * length,
        "attention_mask": [1] * (length - padding) + [0] * padding,
    }
    labels: dict[str, dict[str, Any]] = {
        "sequence-classification": {"labels": 0 if config.num_labels > 1 else 0.0},
        "token-classification": {"labels": [0] * length},
        "question-answering": {"start_positions": 0, "end_positions": 0},
        "seq2seq": {"labels": row["input_ids"][: spec.get("data.max_target_length", length)]},
    }
    return [row | labels.get(task_of(spec), {"labels": row["input_ids"]})] * count


def _texts(spec: Spec, tokenizer: Any, limit: int | None) -> list[str]:
    longest = spec.get("data.block_size") or spec.get("data.longest_row", _SHORT)
    if longest == PAST_LIMIT:
        longest = (limit or _LONG) + 8
    # Beyond the table, or where there is none, more tokens would only take time.
    longest = min(longest, (limit or _LONG) + 8)
    if limit and longest <= limit - 2:  # RoBERTa keeps two rows for padding
        longest = min(longest, _SHORT)
    count = batch_size(spec) * STEPS
    is_even = spec.get("data.padded") is False or "data.block_size" in spec
    lengths = [longest if is_even else longest + index for index in range(count)]
    if not is_even and longest <= _SHORT:  # some must be short enough to be padded, and to escape truncation
        lengths[1:] = range(6, 5 + count)
    # Tokens are added because the data holds them.
    words = [*spec.get("tokenizer.added_tokens", ())[-1:], *WORDS]
    texts = [" ".join(words[index % len(words)] for index in range(length)) for length in lengths]
    if spec.get("data.chat"):
        return [tokenizer.apply_chat_template(_conversation(text), tokenize=False) for text in texts]
    return texts


def tokenizer_options(spec: Spec) -> dict[str, Any]:
    call = section(spec, "tokenizer.call", ("truncation", "padding", "max_length"))
    if "truncation" not in call and "data.max_length" in spec and "data.block_size" not in spec:
        call |= {"truncation": True, "max_length": spec["data.max_length"]}
    return call


def _encoded(spec: Spec, texts: list[str], tokenizer: Any, model: Any) -> Columns:
    call, limit = tokenizer_options(spec), position_rows(model)
    padded_to = call.get("max_length") or min(tokenizer.model_max_length, limit or _LONG)
    if call.get("padding") == "max_length" and not (limit and padded_to > limit):
        call["max_length"] = min(padded_to, len(texts[0].split()) + 8)  # more padding would only take time
    groups = [[text] for text in texts] if spec.get("data.batched") is False else [texts]
    encoded = [tokenizer(group, return_attention_mask=True, **call) for group in groups]
    columns = {name: [row for group in encoded for row in group[name]] for name in encoded[0]}
    if spec.get("data.own_rows") or spec.get("data.padded") is False:
        # The script's own code is taken to even the rows out.
        width = max(map(len, columns["input_ids"]))
        columns = {name: [row + row[-1:] * (width - len(row)) for row in rows] for name, rows in columns.items()}
    if spec.get("data.highest_token"):
        for row, mask in zip(columns["input_ids"], columns["attention_mask"], strict=True):
            row[mask.index(1)] = max(tokenizer.get_vocab().values())
    highest_type = spec.get("data.highest_token_type")
    if highest_type and spec.get("tokenizer.call.return_token_type_ids") is not False:
        highest_type = model.config.type_vocab_size if highest_type == PAST_LIMIT else highest_type
        columns["token_type_ids"] = [[highest_type] * len(row) for row in columns["input_ids"]]
    if task_of(spec) == "question-answering":
        columns |= {"start_positions": [0] * len(texts), "end_positions": [1] * len(texts)}
    return columns


def _transformed(spec: Spec, batch: Columns, tokenizer: Any, model: Any) -> Columns:
    texts = next((batch[name] for name in spec["data.transform"]), None) or []
    columns = _encoded(Spec(spec.facts | {"data.own_rows": True}), [str(text) for text in texts], tokenizer, model)
    return columns | {"labels": _labels(spec, columns["input_ids"], model.config)}


def _label_column(spec: Spec) -> str | None:
    names, task = spec.get("data.columns"), task_of(spec)
    if known := next((name for name in names or () if name in LABEL_COLUMNS), None):
        return str(known)
    if "data.labels" in spec:
        return None if spec["data.labels"] == "none" else "labels"
    if names is None:
        from_collator = str(spec.get("trainer.collator.class")).endswith("ForLanguageModeling")
        return None if from_collator or task == "question-answering" else "labels"
    return "labels" if spec.get("data.more_columns") and task.endswith("classification") else None


def _labels(spec: Spec, rows: list[list[int]], config: Any) -> list[Any]:
    if spec.get("data.labels") == "masked":
        return [[IGNORED_LABEL] * len(row) for row in rows]
    if spec.get("data.labels") in ("targets", "padded-targets"):
        is_padded = spec["data.labels"] == "padded-targets"
        return [[5] * (4 if is_padded else 3 + index) for index in range(len(rows))]
    if task_of(spec) in LANGUAGE_TASKS:
        return [list(row) for row in rows]
    classes = config.num_labels
    low, high = spec.get("data.label_range", (0, classes - 1))
    seen = spec.get("data.seen_label")
    if seen is not None and "data.label_range" not in spec:
        high = classes if seen == PAST_LIMIT else seen
    if spec.faults.get("data.renumbered_labels"):
        low, high = 0, high - low if "data.label_range" in spec else classes - 1
    elif isinstance(seen, int) and low <= seen <= high:  # so that the message names the label that the log does
        low, high = (low if 0 <= low < classes else seen), seen
    is_multi_label = config.problem_type == "multi_label_classification"
    usual = "float" if classes == 1 or is_multi_label or config.problem_type == "regression" else "int"
    kind: Any = {"int": int, "float": float, "str": str}[spec.get("data.label_type", usual)]
    labels = [kind((high, low)[index % 2]) for index in range(len(rows))]
    if task_of(spec) == "token-classification":
        return [[label] * len(row) for label, row in zip(labels, rows, strict=True)]
    return [[kind(index % 2) for index in range(classes)] for _ in rows] if is_multi_label else labels


def _other_column(name: str, texts: list[str], rows: list[list[int]]) -> list[Any]:
    if name in ("messages", "conversations"):
        return [_conversation(text) for text in texts]
    if name.endswith(("_ids", "_mask")):
        return [[int(name.endswith("_mask"))] * len(row) for row in rows]
    return [f" {text}" if name == "completion" else text for text in texts]


def _conversation(text: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": text}, {"role": "assistant", "content": WORDS[0]}]
