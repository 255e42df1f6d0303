"""What `ftlog check` read of a run, each value with its origin, then what it guessed and what it left out."""

from collections.abc import Iterable
from pathlib import Path

from ftlog.report.page import Page
from ftlog.run.settings import Origin, Settings

_INDENT, _NAME_WIDTH = 9, 14
_SHOWN = {
    "model": {"model.name": "{}", "model.config.model_type": "a {} from its config"},
    "trainer": {"trainer.class": "{}", "loop": "a hand-written loop"},
    "batch": {"training.per_device_train_batch_size": "{}"},
    "length": {"data.max_length": "{:,} tokens", "data.longest_row": "the longest row has {:,}"},
    "precision": {"model.dtype": "{} weights", "training.bf16": "bf16", "training.fp16": "fp16"},
    "quantization": {"quantization.load_in_4bit": "4-bit", "quantization.load_in_8bit": "8-bit"},
    "LoRA": {"lora.r": "rank {}", "lora.target_modules": "on {}"},
}
# Of these rows, only the first key that is known is shown.
_ALTERNATIVES = ("model", "trainer")
_WHEN_ABSENT = {"precision": "the libraries' default", "quantization": "none found", "LoRA": "none found"}


def show_reading(page: Page, settings: Settings, heading: str = "Read") -> None:
    for index, (name, keys) in enumerate(_SHOWN.items()):
        known = [key for key in keys if settings.get(key) and (key, settings.get(key)) != ("loop", "trainer")]
        parts = [_described(keys[key], settings, key) for key in known[: 1 if name in _ALTERNATIVES else None]]
        parts += [
            f"{key} is unreadable ({_place(settings.unresolved[key])})" for key in keys if key in settings.unresolved
        ]
        label = ("" if index else heading).ljust(_INDENT) + name
        page.paragraph("; ".join(parts) or _WHEN_ABSENT.get(name, "not found"), label, _INDENT + _NAME_WIDTH)


def show_left_out(page: Page, settings: Settings) -> None:
    _listed(page, "Unread", [*settings.get("model.unread", ()), *settings.get("data.unread", ())])
    _listed(page, "Ignored", settings.ignored)


def _listed(page: Page, label: str, names: Iterable[str]) -> None:
    page.paragraph(", ".join(names), label, _INDENT)


def _described(form: str, settings: Settings, key: str) -> str:
    value = settings.get(key)
    text = form.format(", ".join(map(str, value)) if isinstance(value, list) else value)
    origin = settings[key].origin
    return text if origin == Origin("seen") else f"{text} ({_place(origin)})"


def _place(origin: Origin) -> str:
    place = Path(origin.source).name.rpartition(".ipynb, ")[2] + (f":{origin.line}" if origin.line else "")
    if origin.kind == "default":
        return "the library's default" if origin.line else f"{origin.source}'s default"
    if origin.is_assumption:
        return f"guessed from {place}" if origin.line else "guessed"
    if origin.kind == "given":
        return "given"
    return f"{place}, unless overridden" if origin.may_differ else place
