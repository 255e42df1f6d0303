"""The script's rows and its collator: made up, in the case's columns, and tokenized as the case tokenizes its own."""

from collections.abc import Iterator
from typing import Any

from ftlog.run.batches import LABEL_COLUMNS, PADDING_COLLATORS
from ftlog_repro.standin.script.model import word
from ftlog_repro.standin.script.source import LANGUAGE_TASKS, STEPS, Code, Plan, call, literal

# Stands for the first value that a table cannot take, whatever its size turns out to be.
_PAST_LIMIT = "past-limit"
_SHORT = 24
# A model without a position table has no limit to pass; this is longer than most fine-tuning rows.
_LONG = 2048
_TOKENIZED = ("input_ids", "attention_mask")
_EACH_ROW = "for row in columns['input_ids']"
_CHATS = "[[{'role': 'user', 'content': text}, {'role': 'assistant', 'content': text.split()[-1]}] for text in texts]"
_OTHER_LABELS = {
    "masked": f"[[-100] * len(row) {_EACH_ROW}]",
    "targets": "[[5] * (3 + index) for index in range(len(texts))]",
    "padded-targets": "[[5] * 4 for text in texts]",
}


def dataset_lines(plan: Plan) -> Iterator[str]:
    """They define `dataset`, and `collator` unless that is left to the Trainer."""
    if plan.is_full_size:
        yield from _longest_rows(plan)
        return
    # Tokens are added because the data holds them.
    start, lengths = plan.get("tokenizer.added_tokens", [])[-1:], _lengths(plan)
    words = (
        f"{literal(start)} + {literal([word(plan)])} * (length - 1)" if start else f"{literal([word(plan)])} * length"
    )
    yield f"texts = [' '.join({words}) for length in {literal(lengths)}]"
    if plan.get("data.chat"):
        yield f"chats = {_CHATS}"
        yield "texts = tokenizer.apply_chat_template(chats, tokenize=False)"
    names, label = plan.get("data.columns"), _label_column(plan)
    is_tokenized = names is None or "input_ids" in names
    yield from _encoding(plan, lengths[0]) if is_tokenized else ["columns = {}"]
    others = {name: _other_column(name) for name in names or () if not (is_tokenized and name in _TOKENIZED)}
    for name, code in (others | ({label: _labels(plan, len(lengths))} if label else {})).items():
        code = code if is_tokenized else code.replace("columns['input_ids']", "[[0]] * len(texts)")
        yield f"columns[{literal(name)}] = {code}" if name == label else f"columns.setdefault({literal(name)}, {code})"
    yield "dataset = Dataset.from_dict(columns)"
    if plan.get("data.train_examples") == 0:
        yield "dataset = dataset.filter(lambda row: False)"
    elif plan.get("data.transform"):
        yield f"def transform(batch):\n    texts = [str(text) for text in batch[{literal(plan.get('data.transform')[0])}]]"
        yield from (f"    {line}" for line in _encoding(plan, lengths[0], is_even=True))
        yield f"    return columns | {{'labels': {_labels(plan, len(lengths))}[: len(texts)]}}"
        yield "dataset = dataset.with_transform(transform)"
    elif plan.get("data.streaming"):
        yield "dataset = dataset.to_iterable_dataset()"
    yield from _collator(plan, label, is_tokenized or bool(plan.get("data.transform")))


def has_collator(plan: Plan) -> bool:
    name = plan.get("trainer.collator.class")
    return plan.is_full_size or not (name == "none" or (name is None and plan.is_sft))


def _longest_rows(plan: Plan) -> Iterator[str]:
    """They set the peak. Padding changes the attention kernel."""
    length = int(plan.get("data.max_length"))
    padding = min(8, length - 1) if plan.get("data.padded") else 0
    mask = f"[1] * {length - padding} + [0] * {padding}" if padding else f"[1] * {length}"
    token, targets = min(5, plan.found.vocab_size - 1), min(int(plan.get("data.max_target_length", length)), length)
    labels = {
        "sequence-classification": f"'labels': {0 if plan.found.num_labels > 1 else 0.0}",
        "token-classification": f"'labels': [0] * {length}",
        "question-answering": "'start_positions': 0, 'end_positions': 0",
    }.get(plan.task, f"'labels': [{token}] * {targets if plan.task == 'seq2seq' else length}")
    yield f"row = {{'input_ids': [{token}] * {length}, 'attention_mask': {mask}, {labels}}}"
    counts = {"dataset": plan.batch_size() * plan.accumulation * STEPS, "held_out": plan.get("data.eval_examples")}
    for name, count in ((name, int(count)) for name, count in counts.items() if count):
        yield f"{name} = " + (f"Dataset.from_list([row]).select([0] * {count})" if plan.is_sft else f"[row] * {count}")
    yield "collator = default_data_collator"


def _lengths(plan: Plan) -> list[int]:
    limit, count = plan.found.position_rows, plan.batch_size() * STEPS
    longest = plan.get("data.block_size") or plan.get("data.longest_row", _SHORT)
    # Beyond the table, or where there is none, more tokens would only take time.
    longest = (limit or _LONG) + 8 if longest == _PAST_LIMIT else min(longest, (limit or _LONG) + 8)
    if limit and longest <= limit - 2:  # RoBERTa keeps two rows for padding
        longest = min(longest, _SHORT)
    if plan.get("data.padded") is False or "data.block_size" in plan.settings:
        return [longest] * count
    # Some must be short enough to be padded, and to escape truncation.
    return [longest, *range(6, 5 + count)] if longest <= _SHORT else [*range(longest, longest + count)]


def _tokenizer_options(plan: Plan) -> dict[str, Any]:
    options, settings = plan.allowed("tokenizer.call", ("truncation", "padding", "max_length")), plan.settings
    if "truncation" not in options and "data.max_length" in settings and "data.block_size" not in settings:
        options |= {"truncation": True, "max_length": plan.get("data.max_length")}
    return options


def _encoding(plan: Plan, longest: int, is_even: bool = False) -> Iterator[str]:
    options, limit = _tokenizer_options(plan), plan.found.position_rows
    padded_to = options.get("max_length")
    if options.get("padding") == "max_length" and not (limit and (padded_to or 0) > limit):
        # More padding would only take time.
        most = min(padded_to or limit or _LONG, longest + 8)
        options["max_length"] = most if padded_to else Code(f"min(tokenizer.model_max_length, {most})")
    if plan.get("data.batched") is False:
        yield call("rows = [tokenizer", Code("text"), keywords=options) + " for text in texts]"
        yield "columns = {name: [row[name] for row in rows] for name in rows[0]}"
    else:
        yield call("columns = dict(tokenizer", Code("texts"), keywords=options) + ")"
    if is_even or plan.get("data.own_rows") or plan.get("data.padded") is False:
        yield "width = max(map(len, columns['input_ids']))  # the run's own code is taken to even the rows out"
        yield "columns = {name: [row + row[-1:] * (width - len(row)) for row in rows] for name, rows in columns.items()}"
    if plan.get("data.highest_token"):
        yield "for ids, mask in zip(columns['input_ids'], columns['attention_mask']):"
        yield "    ids[mask.index(1)] = max(tokenizer.get_vocab().values())"
    if (kind := plan.get("data.highest_token_type")) and plan.get("tokenizer.call.return_token_type_ids") is not False:
        kind = plan.found.type_vocab_size if kind == _PAST_LIMIT else kind
        yield f"columns['token_type_ids'] = [[{literal(kind)}] * len(row) {_EACH_ROW}]"
    if plan.task == "question-answering":
        yield "columns |= {'start_positions': [0] * len(texts), 'end_positions': [1] * len(texts)}"


def _label_column(plan: Plan) -> str | None:
    names = plan.get("data.columns")
    if known := next((name for name in names or () if name in LABEL_COLUMNS), None):
        return str(known)
    if "data.labels" in plan.settings:
        return None if plan.get("data.labels") == "none" else "labels"
    if names is None:
        from_collator = str(plan.get("trainer.collator.class")).endswith("ForLanguageModeling")
        return None if from_collator or plan.task == "question-answering" else "labels"
    return "labels" if plan.get("data.more_columns") and plan.task.endswith("classification") else None


def _labels(plan: Plan, count: int) -> str:
    if plan.get("data.labels") in _OTHER_LABELS or plan.task in LANGUAGE_TASKS:
        return _OTHER_LABELS.get(plan.get("data.labels"), f"[list(row) {_EACH_ROW}]")
    classes, problem, has_range = plan.found.num_labels, plan.found.problem_type, "data.label_range" in plan.settings
    (low, high), seen = plan.get("data.label_range", (0, classes - 1)), plan.get("data.seen_label")
    if seen is not None and not has_range:
        high = classes if seen == _PAST_LIMIT else seen
    if plan.get("data.renumbered_labels"):
        low, high = 0, high - low if has_range else classes - 1
    elif isinstance(seen, int) and low <= seen <= high:  # so that the message names the label that the log does
        low, high = (low if 0 <= low < classes else seen), seen
    usual = "float" if classes == 1 or problem in ("multi_label_classification", "regression") else "int"
    kind: Any = {"int": int, "float": float, "str": str}[plan.get("data.label_type", usual)]
    labels = literal([kind((high, low)[index % 2]) for index in range(count)])
    if plan.task == "token-classification":
        return f"[[{labels}[index]] * len(row) for index, row in enumerate(columns['input_ids'])]"
    if problem == "multi_label_classification":
        return f"[[{kind.__name__}(index % 2) for index in range({classes})]] * {count}"
    return labels


def _other_column(name: str) -> str:
    if name in ("messages", "conversations"):
        return _CHATS
    if name.endswith(("_ids", "_mask")):
        return f"[[{int(name.endswith('_mask'))}] * len(row) {_EACH_ROW}]"
    return "[' ' + text for text in texts]" if name == "completion" else "texts"


def _collator(plan: Plan, label: str | None, is_tokenized: bool) -> Iterator[str]:
    name, tokenizer = plan.get("trainer.collator.class"), Code("tokenizer")
    if name == "DefaultDataCollator":
        yield "collator = default_data_collator"
    elif name == "DataCollatorForLanguageModeling":
        # With the usual share, a short row often has nothing masked.
        masks = plan.get("trainer.collator.mlm", plan.task == "masked-lm")
        yield call(f"collator = {name}", tokenizer, keywords={"mlm_probability": 0.9} if masks else {"mlm": False})
    elif name in PADDING_COLLATORS:
        options = plan.allowed("trainer.collator", ("padding", "max_length", "label_pad_token_id"))
        yield call(f"collator = {name}", tokenizer, keywords=options)
    elif has_collator(plan):
        yield from _own_collator(plan, label, is_tokenized or plan.is_sft)


def _own_collator(plan: Plan, label: str | None, is_tokenized: bool) -> Iterator[str]:
    """Does what a script's own is there for. It reads the columns that the script's reads."""
    yield "def collator(rows):"
    if (reads := plan.get("trainer.collator.reads", [])) or not is_tokenized:
        text = (
            f"' '.join(str(row[name]) for name in {literal(reads)})" if reads else literal(f"{word(plan)} {word(plan)}")
        )
        yield f"    texts = [{text} for row in rows]"
    yield "    batch = {name: [row[name] for row in rows] for name in rows[0] if not isinstance(rows[0][name], str)}"
    if not is_tokenized:
        yield f"    batch = {{name: batch[name] for name in batch if name == {literal(label)}}}"
        yield call("    batch |= tokenizer", Code("texts"), keywords=_tokenizer_options(plan) | {"padding": True})
    if plan.task != "question-answering":
        usual = "batch['input_ids']" if plan.task in LANGUAGE_TASKS else "[0] * len(rows)"
        yield f"    batch['labels'] = batch.pop({literal(label or 'labels')}, {usual})"
    yield "    for name in [name for name in batch if isinstance(batch[name][0], list)]:"
    yield "        filler = {'labels': -100, 'input_ids': tokenizer.pad_token_id or 0}.get(name, 0)"
    yield "        batch[name] = [row + [filler] * (max(map(len, batch[name])) - len(row)) for row in batch[name]]"
    device = ", device='cuda'" if plan.get("data.on_device") else ""
    yield f"    return {{name: torch.tensor(values{device}) for name, values in batch.items()}}"
