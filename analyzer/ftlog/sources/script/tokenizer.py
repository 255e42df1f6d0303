"""The tokenizer's settings: where it comes from, what is added to it, and how it is called."""

from dataclasses import replace
from typing import Any

from ftlog.sources.script.parts import Parts, is_tokenizer
from ftlog.sources.script.reading import Reading
from ftlog.sources.script.unread import helpers_given
from ftlog.sources.script.values import UNRESOLVED, Call, Member, Symbol, Value, plain

_CALL_KEYS = ("truncation", "padding", "max_length", "return_tensors", "pad_to_multiple_of", "return_token_type_ids")
_LOAD_KEYS = ("model_max_length", "padding_side")
_TOKEN_KEYS = (
    "pad_token", "bos_token", "eos_token", "unk_token", "sep_token", "additional_special_tokens", "extra_special_tokens",
)  # fmt: skip


def read_tokenizer(reading: Reading) -> None:
    parts, settings = reading.parts, reading.settings
    if parts.tokenizers:
        load = parts.tokenizers[-1]
        name = load.argument(0, "pretrained_model_name_or_path")
        if name and isinstance(plain(name), str) and plain(name) != settings.get("model.name"):
            settings.put("tokenizer.name", plain(name), reading.origin(name.node or load.node))
        reading.read_arguments(parts.tokenizers, lambda name: f"tokenizer.{name}" if name in _LOAD_KEYS else None)
    _read_tokens(reading)
    # The first call encodes the inputs; a second one is usually for the targets.
    calls = [call for call in parts.encodings if call.kwargs.entries][:1] or parts.encodings[:1]
    reading.read_arguments(calls, lambda name: f"tokenizer.call.{name}" if name in _CALL_KEYS else None)
    if calls and "tokenizer.call.max_length" not in settings.unresolved:
        # Given only max_length, a tokenizer truncates to it. Padding switches that off.
        implied = bool(settings.get("tokenizer.call.max_length")) and not settings.get("tokenizer.call.padding")
        reading.read_defaults(calls, "tokenizer.call", {"truncation": implied, "padding": False})


def _read_tokens(reading: Reading) -> None:
    parts = reading.parts
    pad_stores = [
        store for store in parts.stores if store.key in ("pad_token", "pad_token_id") and is_tokenizer(store.owner)
    ]
    for store in parts.stores:
        if not is_tokenizer(store.owner):
            continue
        if store in pad_stores:
            # `if tokenizer.pad_token is None:` leaves a pad token on both of its paths.
            # The stand-in run sets it first, which a script that has already tokenized did not.
            is_late = len(parts.tokenizers) > 1 or any(call.order < store.order for call in parts.encodings)
            origin = replace(reading.origin(store.statement), may_differ=is_late)
            reading.settings.put("tokenizer.pad_token", _token(store.value), origin)
        elif store.key in ("model_max_length", "padding_side"):
            reading.note(f"tokenizer.{store.key}", plain(store.value), store)
        elif store.key == "chat_template":
            reading.note("tokenizer.chat_template", True, store)
    for call in parts.named("setup_chat_format", "clone_chat_template", "get_chat_template"):
        reading.note("tokenizer.chat_template", True, call)
    added: Any = []
    additions = token_additions(parts)
    for call in additions:
        for role, value in _new_tokens(call).items():
            tokens = plain(value)
            tokens = list(tokens.values()) if isinstance(tokens, dict) else tokens
            if role == "pad_token" and not any(store.order > call.order for store in pad_stores):
                reading.settings.put("tokenizer.pad_token", _token(value), reading.origin(call.node))
            if isinstance(tokens, str | list) and added is not UNRESOLVED:
                added += [tokens] if isinstance(tokens, str) else tokens
            elif not isinstance(value, Member):
                added = UNRESOLVED
    if additions and added is not UNRESOLVED:
        reading.settings.put("tokenizer.added_tokens", added, reading.origin(additions[-1].node))
    elif additions:
        reading.note("tokenizer.added_tokens", added, additions[-1])
    is_in_view = reading.whole and not helpers_given(parts, is_tokenizer)
    if is_in_view and parts.tokenizers and (parts.trainer or parts.named("backward")):
        reading.note_absent("tokenizer.added_tokens", [], parts.tokenizers[-1])
        reading.note_absent("tokenizer.pad_token", "none", parts.tokenizers[-1])


def token_additions(parts: Parts) -> list[Call]:
    """The calls that add tokens. Loading a tokenizer does so too, for each special token that it is given."""
    loads = [call for call in parts.tokenizers[-1:] if _new_tokens(call)]
    return loads + [call for call in parts.named("add_tokens", "add_special_tokens") if is_tokenizer(call.receiver)]


def _new_tokens(call: Call) -> dict[str, Any]:
    if call.name.startswith("add_"):
        argument = call.argument(0, "new_tokens", "special_tokens_dict")
        return dict(getattr(argument, "entries", {"": argument}))
    return {name: value for name, value in call.kwargs.entries.items() if name in _TOKEN_KEYS}


def _token(value: Value) -> str:
    """ "eos" for `tokenizer.eos_token`, a literal token as it is, and "eos" again for any other existing token."""
    if isinstance(token := plain(value), str):
        return token
    name = str(value.key) if isinstance(value, Member) else value.name if isinstance(value, Symbol) else ""
    return "unk" if "unk_token" in name else "eos"
