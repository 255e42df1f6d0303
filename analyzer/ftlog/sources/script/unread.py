"""What shapes the run and cannot be read in the script: other files' code, the user's own classes, stored rows."""

from collections.abc import Callable, Iterator

from ftlog.sources.script.foreign import is_foreign
from ftlog.sources.script.parts import Parts, is_encoding, is_model_load, is_tokenizer, lineage
from ftlog.sources.script.reading import Reading
from ftlog.sources.script.values import UNRESOLVED, Call, Class, Instance, Member, Value, options, plain

_WRAPPERS = ("compile", "FullyShardedDataParallel", "fully_shard", "DataParallel")
_SHAPES_ROWS = ("truncation", "max_length")


def helpers_given(parts: Parts, is_wanted: Callable[[Value], bool]) -> list[Call]:
    """The calls that hand such an object to code that is neither in the script nor in a known library."""
    return [
        call
        for call in parts.calls
        if is_foreign(call) and any(map(is_wanted, (*call.args, *call.kwargs.entries.values())))
    ]


def note_unread(reading: Reading) -> None:
    parts = reading.parts
    if not (event := parts.trainer or next(reversed(parts.named("backward")), None)):
        return
    if _trains_own_class(parts):
        reading.note_certain("model.own_class", True, event)
    for key, names in (("model.unread", _of_the_model(reading)), ("data.unread", _of_the_rows(reading))):
        if unread := list(dict.fromkeys(names)):
            reading.note_certain(key, unread, event)


def _of_the_model(reading: Reading) -> Iterator[str]:
    parts = reading.parts

    def is_part(value: Value) -> bool:
        is_model = isinstance(value, Call) and bool(parts.models) and parts.is_model(value)
        return is_model or value in (*parts.training, *parts.trainers)

    helpers = [*helpers_given(parts, is_part), *filter(is_foreign, parts.model_lineage)]
    yield from (f"{call.name}()" for call in helpers if call not in parts.models and "Collator" not in call.name)
    yield from (f"{call.name}()" for call in parts.named(*_WRAPPERS) if any(map(is_part, call.args)))
    yield from _later_changes(reading)
    yield from (f"the resize on line {reading.origin(call.node).line}" for call in _odd_resizes(parts))
    yield from (f"a second model (line {reading.origin(call.node).line})" for call in _other_models(parts))
    for call in (*parts.models, *parts.training, *parts.trainers, *parts.lora, *parts.quantization):
        if call.kwargs.partial:
            yield f"the options of {call.name}"
    load = parts.models[-1] if parts.models else None
    given = {
        "quantization_config": (load.argument(None, "quantization_config") if load else None, parts.quantization),
        "peft_config": (parts.passed(None, "peft_config"), parts.lora),
        "get_peft_model": (next(iter(parts.named("get_peft_model")), None), parts.lora),
        "args": (parts.passed(1, "args"), parts.training),
    }
    for name, (value, read) in given.items():
        if value and plain(value) is not None and not (read and all(isinstance(each, Call) for each in options(value))):
            yield f"the value of {name}"


def _later_changes(reading: Reading) -> Iterator[str]:
    """Assignments that alter the trainer, a config of peft or bitsandbytes, or a layer, once it has been built."""
    parts = reading.parts
    for store in parts.stores:
        root, path = store.owner, [str(store.key)]
        while isinstance(root, Member):
            path.append(str(root.key))
            root = root.owner
        is_setting = "requires_grad" in path or any(name.endswith("config") for name in path)
        is_layer = root in (*parts.models, *parts.model_lineage) and plain(store.value) is UNRESOLVED
        if not is_setting and (is_layer or root in (*parts.trainers, *parts.lora, *parts.quantization)):
            yield f"the change to {store.key} (line {reading.origin(store.statement).line})"


def _odd_resizes(parts: Parts) -> list[Call]:
    """The stand-in run can only resize the trained model, to a number or to the grown tokenizer's length."""
    added = max((call.order for call in parts.named("add_tokens", "add_special_tokens")), default=None)

    def is_usual(resize: Call) -> bool:
        size = resize.argument(0, "new_num_tokens")
        is_length = isinstance(size, Call) and size.name == "len" and is_tokenizer(size.argument(0))
        is_fresh = isinstance(size, Call) and size.order > (added or 0)
        return parts.is_model(resize.receiver) and ((is_length and is_fresh) or isinstance(plain(size), int))

    resizes = parts.named("resize_token_embeddings")[-1:]
    return [call for call in resizes if added is not None and call.order > added and not is_usual(call)]


def _other_models(parts: Parts) -> list[Call]:
    """Those in use beside the one that is trained, such as a teacher."""
    end = parts.trainer or parts.named("backward")[-1]
    calls = [call for call in parts.calls if call.order <= end.order]
    used = [call.callee for call in calls if call.name in ("", "to", "cuda", "eval")]
    used += end.kwargs.entries.values()
    loads = (call for value in used for call in lineage(value) if is_model_load(call))
    return [call for call in loads if parts.models and call not in parts.models]


def _other_rows(reading: Reading) -> Iterator[str]:
    """Only the training rows are followed, and the model may meet others."""
    parts = reading.parts

    def limits(call: Call) -> list[object]:
        return [plain(call.argument(None, name)) for name in _SHAPES_ROWS]

    def source(rows: Value | None) -> Call | None:
        first = [None, *lineage(rows)][-1]
        return None if first and first.name == "DatasetDict" else first

    read = [call for call in parts.encodings if call.kwargs.entries][:1]
    for call in filter(is_encoding, parts.trace.calls):
        if read and limits(call) != limits(read[0]):
            yield f"the tokenizer's call on line {reading.origin(call.node).line}"
    loaders = parts.named("DataLoader") if parts.loaders else []
    tests = [call for call in parts.trace.calls if call.name in ("evaluate", "predict")]
    given = [call.argument(0, "eval_dataset", "test_dataset") for call in tests if call.receiver in parts.trainers]
    given += [parts.passed(4, "eval_dataset"), *(call.argument(0, "dataset") for call in loaders)]
    others = [rows for rows in given if rows and rows is not parts.dataset and plain(rows) is not None]
    if any(not source(rows) or source(rows) is not source(parts.dataset) for rows in others):
        yield "the rows for evaluation"


def _of_the_rows(reading: Reading) -> Iterator[str]:
    parts = reading.parts
    if not reading.whole:
        yield "the rest of the script"
    made = [*lineage(parts.dataset), *lineage(parts.passed(2, "data_collator"))]
    yield from (f"{call.name}()" for call in (*helpers_given(parts, is_tokenizer), *filter(is_foreign, made)))
    yield from _other_rows(reading)
    if any(call.kwargs.partial for call in parts.encodings[:1]):
        yield "the tokenizer's options"
    if parts.trainer and not parts.trainer.name.startswith("SFT") and not parts.encodings:
        yield "the rows' token ids"


def _trains_own_class(parts: Parts) -> bool:
    if any(isinstance(load.receiver, Class) or _is_imported_class(load) for load in parts.models):
        return True
    if not parts.trainer:
        return any(map(_is_network, parts.trace.instances))
    wrapped = [call.argument(0, "model") for call in parts.model_lineage]
    given = [option for value in (parts.passed(0, "model"), *wrapped) for option in options(value)]
    given += [call.receiver for call in parts.model_lineage if call.receiver]
    return any(_is_network(value) or (isinstance(value, Call) and _is_imported_class(value)) for value in given)


def _is_imported_class(call: Call) -> bool:
    root, *rest = call.path.split(".")
    is_class = any(name[:1].isupper() for name in rest)
    return is_class and root.islower() and is_foreign(call) and not root.startswith(("unsloth", "modelscope"))


def _is_network(value: Value) -> bool:
    kind = value.of if isinstance(value, Instance) else None
    return bool(kind and kind.find("forward") and "loss" not in kind.name.lower())
