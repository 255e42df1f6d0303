"""The job's model and tokenizer: how they were loaded, and what the script has made of them since."""

from typing import Any
from weakref import WeakKeyDictionary

from ftlog_probe.core import events, journal
from ftlog_probe.core.frames import is_library
from ftlog_probe.observe.state import emit_settings, run
from ftlog_probe.shrink.configs import REAL

_MOST_ADDED = 50
loaded: "WeakKeyDictionary[Any, tuple[events.Values, events.Place | None]]" = WeakKeyDictionary()
length_as_loaded: "WeakKeyDictionary[Any, int]" = WeakKeyDictionary()
last_changed: "WeakKeyDictionary[Any, events.Place | None]" = WeakKeyDictionary()


def inside(wrapper: Any) -> Any:
    """The outermost transformers model, or None."""
    return next((part for part in wrapper.modules() if hasattr(type(part), "base_model_prefix")), None)


def library_class(instance: Any) -> type:
    return next(kind for kind in type(instance).__mro__ if is_library(kind.__module__))


def is_language_model(model: Any) -> bool:
    if model is None:
        return False
    is_generative = type(model).__name__.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"))
    return bool(model.can_generate() if model.config.is_encoder_decoder else is_generative)


def embedding_rows(model: Any) -> int | None:
    """A script may change the config's figure and not the table, and a sharded weight has another shape."""
    try:
        table = model.get_input_embeddings()
        return int(getattr(table, "num_embeddings", None) or len(table.weight))
    except (AttributeError, NotImplementedError):
        return None


def added_ids(tokenizer: Any) -> range:
    return range(length_as_loaded.get(tokenizer, len(tokenizer)), len(tokenizer))


def shapes(config: Any) -> events.Values:
    """All of the config's numbers, as the real model has them. ftlog picks those that a case holds."""
    text = config.get_text_config() if "text_config" in vars(config) and hasattr(config, "get_text_config") else config
    numbers = {name: value for name, value in (vars(text) | vars(text).get(REAL, {})).items() if isinstance(value, int)}
    return {f"model.config.{name}": value for name, value in (numbers | {"model_type": text.model_type}).items()}


def describe(model: Any) -> None:
    """A job may load several models. This one trains, so its values replace the others'."""
    if model is None:
        return
    values, place = loaded.get(model) or (shapes(model.config), None)
    rows, name = embedding_rows(model), library_class(model).__name__
    name = type(model).__name__ if name.endswith("PreTrainedModel") else name
    seen = {"model_class": name, "embedding_rows": rows, "is_language_model": is_language_model(model)}
    values = values | {f"seen.{key}": value for key, value in seen.items()}
    if "Classification" in name:
        values["model.config.num_labels"] = model.config.num_labels
    if (tokenizer := run.tokenizer) is not None:
        added = added_ids(tokenizer)
        own = {"length": added.start, "added_tokens": tokenizer.convert_ids_to_tokens([*added[:_MOST_ADDED]])}
        if tokenizer.name_or_path != values.get("model.name"):
            own["name"] = tokenizer.name_or_path or None
        own = {f"tokenizer.{key}": value for key, value in own.items()}
        journal.emit(events.Settings("tokenizer", own, last_changed.get(tokenizer)))
        if rows:
            is_resized = rows != values.get("model.config.vocab_size", rows)
            values["model.resize_token_embeddings"] = is_resized and (rows >= len(tokenizer) or "before-adding")
    emit_settings("model", values, is_used=True, place=place)
