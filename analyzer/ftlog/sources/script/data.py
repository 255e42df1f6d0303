"""What the script shows of its data: the columns, the labels and the length of a row."""

from dataclasses import dataclass, field, replace

from ftlog.run.batches import IGNORED_LABEL, LABEL_COLUMNS, PADDING_COLLATORS
from ftlog.sources.script.frames import Frame, columns_of
from ftlog.sources.script.labels import Labels
from ftlog.sources.script.parts import Parts, is_tokenizer
from ftlog.sources.script.reading import Reading
from ftlog.sources.script.trainer import keys_read_by
from ftlog.sources.script.values import UNRESOLVED, Call, Const, Items, Member, Record, Store, Value, plain

_ENCODED_COLUMNS = ("input_ids", "attention_mask", "token_type_ids")
_SMALLEST_BLOCK = 16
_KEEPS_COLUMNS = (
    "shuffle",
    "select",
    "filter",
    "train_test_split",
    "with_format",
    "with_transform",
    "take",
    "skip",
    "sort",
    "shard",
    "flatten_indices",
)


@dataclass
class _Table:
    """Columns with sample values. When `partial`, the raw data may bring more."""

    columns: dict[str, Value] = field(default_factory=dict)
    partial: bool = False
    batched: bool = True
    streaming: bool = False


def read_data(reading: Reading) -> None:
    parts, settings = reading.parts, reading.settings
    table = (_table(parts.dataset, 0) or _own_table(parts)) if parts.trainer else _stacked_table(parts)
    if table:
        _read_table(reading, table, parts.trainer or parts.loaders[0])
    if table and not parts.trainer:
        reading.note_certain("trainer.collator.class", _loader_collator(parts), parts.loaders[0])
    if str(settings.get("model.task")).endswith("classification") and "data.label_range" not in settings:
        _read_classes(reading)
    if "data.label_range" not in settings and (event := _computes_labels(parts)):
        reading.note_certain("data.own_labels", True, event)
    is_straight = bool(table and ("input_ids" not in table.columns or _encoding(table.columns["input_ids"])))
    if not is_straight and (parts.trainer or parts.named("backward")):
        _read_own_rows(reading)
    for call in parts.named("apply_chat_template")[:1]:
        reading.note("data.chat", True, call)
    for call in parts.named("TextDataset", "LineByLineTextDataset"):
        reading.read_arguments([call], lambda name: "data.max_length" if name == "block_size" else None)
        reading.note("data.padded", call.name != "TextDataset", call)
        reading.note("data.class", call.name, call)
    cut_by = ["training.max_length", "training.max_seq_length", "trainer.max_seq_length"]
    if settings.get("tokenizer.call.truncation"):
        cut_by += ["tokenizer.call.max_length", "tokenizer.model_max_length"]
    if key := next((key for key in ("data.block_size", *cut_by) if settings.number(key)), None):
        origin = settings[key].origin
        if key.startswith("tokenizer.") and _may_outgrow(parts, settings.get(key), is_straight):
            origin = replace(origin, kind="assumed")
        settings.put("data.max_length", settings.get(key), origin)
    elif parts.trainer and not parts.encodings and (length := _written_length(parts.dataset)):
        reading.note("data.max_length", length, parts.trainer)
    if settings.get("tokenizer.call.padding") not in (None, False, "do_not_pad"):
        settings.put("data.padded", True, settings["tokenizer.call.padding"].origin)


def _written_length(rows: Value | None) -> int | None:
    """Of the longest row, where the script writes out their token ids."""
    if isinstance(rows, Call) and rows.name == "from_list":
        rows = rows.argument(0)
    ids = [row.entries.get("input_ids") if isinstance(row, Record) else None for row in getattr(rows, "items", ())]
    lengths = [len(each.items) for each in ids if isinstance(each, Items) and not each.partial]
    return max(lengths) if lengths and len(lengths) == len(ids) else None


def _may_outgrow(parts: Parts, length: int, is_straight: bool) -> bool:
    """Whether the script's own code may make rows longer than the tokenizer's call that was read."""
    joined = {_encoding(value) for value in parts.trace.spliced} - {None}
    sizes = [*parts.trace.block_sizes, *(call.argument(None, "max_length") for call in parts.encodings)]
    return not is_straight and (
        len(joined) > 1 or any(type(size) is int and size > length for size in map(plain, sizes))
    )


def _computes_labels(parts: Parts) -> Call | Store | None:
    """A step that writes labels which are no plain copy of a column."""
    written: list[tuple[Call | Store, Value]] = [
        (each, each.value) for each in parts.stores if each.key in LABEL_COLUMNS
    ]
    for call in parts.named("map"):
        entries = row.entries if (row := _row(call.callback_result)) else {}
        written += [(call, entries[name]) for name in LABEL_COLUMNS if name in entries]
    computed = (event for event, value in written if not _is_column(value) and not _encoding(value))
    return next(computed, None) or next(iter(parts.named("class_encode_column")), None)


def _is_column(value: Value) -> bool:
    return isinstance(value, Member) and isinstance(value.owner, Call) and value.owner.name == "<rows>"


def _read_table(reading: Reading, table: _Table, trainer: Call) -> None:
    if table.streaming:
        reading.note("data.streaming", True, trainer)
    if not table.columns:
        return
    reading.note("data.columns", [name for name in table.columns if isinstance(name, str)], trainer)
    if table.partial:
        reading.note("data.more_columns", True, trainer)
    if not table.batched:
        reading.note("data.batched", False, trainer)
    for call in reading.parts.named("set_transform", "with_transform")[:1]:
        reading.note("data.transform", keys_read_by(call.argument(0, "transform") or Value()), call)
    labels = next((table.columns[name] for name in LABEL_COLUMNS if name in table.columns), None)
    inputs, targets = _encoding(table.columns.get("input_ids")), _encoding(labels)
    if targets and (targets is not inputs or (isinstance(labels, Member) and labels.key == "labels")):
        padding = plain(targets.argument(None, "padding") or Const(value=False))
        is_padded = padding == "max_length" or (padding and table.batched)
        reading.note("data.labels", "padded-targets" if is_padded else "targets", targets)
    if isinstance(labels, Items) and not labels.partial and labels.items:
        values, origin = [plain(item) for item in labels.items], reading.origin(labels.items[0].node)
        kinds = {type(value) for value in values}
        if kinds <= {int, float}:
            reading.settings.put("data.label_range", [min(values), max(values)], origin)
        if kinds <= {int, float} or kinds == {str}:
            reading.settings.put("data.label_type", "float" if float in kinds else kinds.pop().__name__, origin)


def _loader_collator(parts: Parts) -> str | None:
    """Without one, a DataLoader stacks rows as the default collator does."""
    collator = parts.loaders[0].argument(None, "collate_fn")
    if collator is None or getattr(collator, "name", "").endswith("default_data_collator"):
        return "DefaultDataCollator"
    return collator.name if isinstance(collator, Call) and collator.name in PADDING_COLLATORS else None


def _stacked_table(parts: Parts) -> _Table | None:
    """The rows of a hand-written loop, if they hold all that the model needs and the loader only pads or stacks them."""
    table = _table(parts.dataset, 0)
    if not table or not _loader_collator(parts) or not _encoding(table.columns.get("input_ids")):
        return None
    for call in parts.named("set_format", "with_format")[-1:]:
        if isinstance(kept := plain(call.argument(1, "columns")), list):
            table = replace(table, columns={name: table.columns.get(name, Value()) for name in kept}, partial=False)
    return table if any(name in table.columns for name in LABEL_COLUMNS) else None


def classes_in(parts: Parts) -> set[int]:
    """The labels that training meets, if the script writes them all out."""
    labels = _labels(parts)
    return Labels(_column).numbers(labels) - {IGNORED_LABEL} if labels else set()


def _read_classes(reading: Reading) -> None:
    if (labels := _labels(reading.parts)) and (classes := classes_in(reading.parts)):
        node = labels.node or getattr(reading.parts.dataset, "node", None)
        reading.settings.put("data.label_range", [min(classes), max(classes)], reading.origin(node))


def _labels(parts: Parts) -> Value | None:
    dataset = parts.dataset
    if not parts.trainer and parts.models:
        given = [call.argument(None, "labels") for call in parts.calls if parts.is_model(call.callee)]
        if (labels := next(filter(None, given), None)) and not parts.loaders:
            return labels
        if isinstance(dataset, Call) and dataset.name == "TensorDataset":
            while isinstance(labels, Call) and labels.name in ("to", "cuda"):
                labels = labels.receiver
            return dataset.argument(labels.key) if isinstance(labels, Member) and labels.key in range(9) else None
        if labels and not (isinstance(labels, Member) or getattr(labels, "name", "") in ("to", "cuda")):
            return None
    if dataset in parts.trace.rows:
        row = parts.trace.rows[dataset]
        columns = getattr(row.stored if isinstance(row, Call) else row, "entries", {})
    else:
        columns = table.columns if (table := _table(dataset, 0)) else {}
    return next((columns[name] for name in LABEL_COLUMNS if name in columns), None)


def _column(rows: Call, name: str) -> Value | None:
    table = _table(rows.receiver, 0)
    return table.columns.get(name) if table else None


def _read_own_rows(reading: Reading) -> None:
    """The script's own code stands between the tokenizer and the rows, so their lengths are not followed."""
    parts = reading.parts
    event = parts.trainer or parts.named("backward")[-1]
    reading.note_certain("data.own_rows", True, event)
    sizes = [size for size in parts.trace.block_sizes if type(plain(size)) is int and plain(size) >= _SMALLEST_BLOCK]
    # A slice of that form also cuts batches, which leaves the rows as the tokenizer made them.
    if (
        sizes
        and not reading.settings.get("tokenizer.call.truncation")
        and not reading.settings.get("tokenizer.call.padding")
    ):
        reading.settings.put("data.block_size", plain(sizes[-1]), reading.origin(sizes[-1].node))


def _encoding(value: Value | None) -> Call | None:
    """The tokenizer's call that a column comes straight from."""
    if isinstance(value, Call) and value.name in ("copy", "clone", "list", "deepcopy"):
        return _encoding(value.argument(0) or value.receiver)
    source = value.owner if isinstance(value, Member) and value.key in ("input_ids", "labels") else None
    return source if isinstance(source, Call) and is_tokenizer(source.callee) else None


def _table(value: Value | None, depth: int) -> _Table | None:
    if depth > 24:
        return None
    if isinstance(value, Member):  # a split
        return _table(value.owner, depth + 1)
    if isinstance(value, Items):
        return _from_rows(value)
    if not isinstance(value, Call):
        return None
    first = value.argument(0)
    if value.name in ("from_dict", "from_pandas") and isinstance(first, Frame):
        return _Table(dict(first.entries), first.partial)
    if value.name == "from_dict" and (encoded := _row(first)):
        return _Table(encoded.entries, encoded.partial)
    if value.name == "DatasetDict":
        splits = first if isinstance(first, Record) else value.kwargs
        return _table(splits.entries.get("train"), depth + 1)
    if value.name == "from_list" and isinstance(first, Items):
        return _from_rows(first)
    if value.name in ("load_dataset", "load_from_disk") or value.name.startswith("from_"):
        return _Table(partial=True, streaming=plain(value.argument(None, "streaming")) is True)
    table = _table(value.receiver, depth + 1) or _Table(partial=True)
    if value.name == "map":
        return _mapped(table, value)
    if value.name == "remove_columns":
        return _without(table, value.argument(0, "column_names"))
    if value.name == "rename_column" and len(value.args) == 2 and isinstance(new := plain(value.args[1]), str):
        table.columns[new] = table.columns.pop(str(plain(first)), Value())
        return table
    if value.name in ("cast_column", "class_encode_column"):
        return replace(table, columns=table.columns | {str(plain(first)): Value()})
    if value.name == "to_iterable_dataset":
        return replace(table, streaming=True)
    return table if value.name in _KEEPS_COLUMNS else None


def _from_rows(rows: Items) -> _Table | None:
    records = [record for row in rows.items if (record := _row(row))]
    if not records or len(records) < len(rows.items):
        return None
    columns = columns_of(Items(items=list(records), partial=rows.partial))
    if _encoding(ids := records[0].entries.get("input_ids")) and ids:
        columns["input_ids"] = ids
    return _Table(columns, records[0].partial, batched="input_ids" not in columns or not _encoding(ids))


def _row(value: Value | None) -> Record | None:
    """A dict, with the keys that a tokenizer's output brings along."""
    if isinstance(value, Call) and is_tokenizer(value.callee):
        entries: dict[str, Value] = {"input_ids": Member(owner=value, key="input_ids"), "attention_mask": Value()}
        if "text_target" in value.kwargs.entries:
            entries["labels"] = Member(owner=value, key="labels")
        return Record(entries=entries | value.stored.entries, partial=value.stored.partial)
    if isinstance(value, Call) and value.name == "<rows>":
        return value.stored
    if type(value) is not Record:
        return None
    if len(value.unpacked) == 1 and (encoded := _row(value.unpacked[0])):
        return Record(entries=encoded.entries | value.entries, partial=encoded.partial)
    return value


def _own_table(parts: Parts) -> _Table | None:
    """The rows of a Dataset class, if they go to the model as they are."""
    row = _row(parts.trace.rows.get(parts.dataset or Value()))
    if not row or row.partial or parts.trainer in parts.trace.subclasses:
        return None
    is_usual = "input_ids" in row.entries and row.entries.keys() <= {*_ENCODED_COLUMNS, *LABEL_COLUMNS}
    return _Table(dict(row.entries), batched=not _encoding(row.entries["input_ids"])) if is_usual else None


def _without(table: _Table, removed: Value | None) -> _Table | None:
    if removed is None:
        return table
    if isinstance(removed, Member) and removed.key == "column_names":
        return replace(table, columns={}, partial=False)
    names = plain(removed)
    if names is UNRESOLVED:
        return None
    gone = names if isinstance(names, list) else [names]
    return replace(table, columns={name: value for name, value in table.columns.items() if name not in gone})


def _mapped(before: _Table, call: Call) -> _Table | None:
    table, record = _without(before, call.argument(None, "remove_columns")), _row(call.callback_result)
    if table is None or record is None or record.partial:
        return None
    added: dict[str, Value] = {}
    for name, value in record.entries.items():
        added[name] = (
            before.columns.get(value.key, Value()) if _is_column(value) and isinstance(value, Member) else value
        )
    batched = plain(call.argument(None, "batched")) is True if "input_ids" in added else table.batched
    return replace(table, columns=table.columns | added, batched=batched)
