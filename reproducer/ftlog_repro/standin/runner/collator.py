"""The case's collator if it is one of the library's, or else a sound stand-in."""

from typing import Any

import torch
import transformers

from ftlog_repro.standin.runner.data import LABEL_COLUMNS, tokenizer_options
from ftlog_repro.standin.runner.spec import IGNORED_LABEL, LANGUAGE_TASKS, Spec, section, task_of

_PADDING_COLLATORS = ("DataCollatorWithPadding", "DataCollatorForSeq2Seq", "DataCollatorForTokenClassification")


def build_collator(spec: Spec, tokenizer: Any, device: str) -> Any:
    """None leaves the choice to the Trainer."""
    name = spec.get("trainer.collator.class")
    if spec.controls.full_size or name == "DefaultDataCollator":
        return transformers.default_data_collator
    if name == "none" or (name is None and spec.get("trainer.class") == "SFTTrainer"):
        return None
    if name == "DataCollatorForLanguageModeling":
        masks = bool(spec.get("trainer.collator.mlm", task_of(spec) == "masked-lm"))
        # With the usual share, a short row often has nothing masked.
        return transformers.DataCollatorForLanguageModeling(tokenizer, mlm=masks, mlm_probability=0.9)
    if name in _PADDING_COLLATORS:
        options = section(spec, "trainer.collator", ("padding", "max_length", "label_pad_token_id"))
        return getattr(transformers, name)(tokenizer, **options)
    return _StandIn(spec, tokenizer, device if spec.faults.get("data.on_device") else None)


class _StandIn:
    """Does what a script's own collator is there for. It reads the columns that the script's reads."""

    def __init__(self, spec: Spec, tokenizer: Any, device: str | None) -> None:
        self._spec, self._tokenizer, self._device = spec, tokenizer, device

    def __call__(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        spec = self._spec
        texts = [
            " ".join(str(row[name]) for name in spec.get("trainer.collator.reads", ())) or "the of" for row in rows
        ]
        batch = {name: [row[name] for row in rows] for name in rows[0] if not isinstance(rows[0][name], str)}
        if "input_ids" not in batch:
            batch = {name: values for name, values in batch.items() if name in LABEL_COLUMNS}
            batch |= self._tokenizer(texts, **(tokenizer_options(spec) | {"padding": True}))
        for name in batch.keys() & LABEL_COLUMNS:
            batch["labels"] = batch.pop(name)
        if "labels" not in batch and task_of(spec) != "question-answering":
            batch["labels"] = batch["input_ids"] if task_of(spec) in LANGUAGE_TASKS else [0] * len(rows)
        return {name: torch.tensor(self._padded(name, values), device=self._device) for name, values in batch.items()}

    def _padded(self, name: str, values: list[Any]) -> list[Any]:
        if not isinstance(values[0], list):
            return values
        filler = {"labels": IGNORED_LABEL, "input_ids": self._tokenizer.pad_token_id or 0}.get(name, 0)
        width = max(map(len, values))
        return [row + [filler] * (width - len(row)) for row in values]
