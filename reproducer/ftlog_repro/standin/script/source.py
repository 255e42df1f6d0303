"""Python source from untrusted settings. A value enters it only as a literal, and a keyword only as a plain name."""

import ast
import json
import keyword
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from ftlog.base.masking import masked
from ftlog.run.settings import Settings
from ftlog_repro.standin.inspection import Inspection

STEPS = 2
LANGUAGE_TASKS = ("causal-lm", "masked-lm", "seq2seq")
_WIDTH = 116
_MODULES = ("copy", "itertools", "math", "tempfile", "torch")
_IMPORTED = {
    "datasets": "Dataset",
    "peft": "LoraConfig PeftModel get_peft_model prepare_model_for_kbit_training",
    "tokenizers": "Tokenizer models pre_tokenizers",
    "transformers": "AutoConfig AutoModelForCausalLM AutoModelForMaskedLM AutoModelForQuestionAnswering "
    "AutoModelForSeq2SeqLM AutoModelForSequenceClassification AutoModelForTokenClassification AutoTokenizer "
    "BitsAndBytesConfig DataCollatorForLanguageModeling DataCollatorForSeq2Seq DataCollatorForTokenClassification "
    "DataCollatorWithPadding PreTrainedTokenizerFast Seq2SeqTrainer Seq2SeqTrainingArguments Trainer "
    "TrainingArguments default_data_collator",
    "trl": "SFTConfig SFTTrainer",
}


class Code(str):
    """Source text of ftlog's own, where a value could stand."""


@dataclass(frozen=True)
class Plan:
    """What a script is written from. `keywords` are the settings that reach the libraries as they are spelled."""

    settings: Settings
    found: Inspection
    is_full_size: bool
    keywords: tuple[str, ...] = ()

    def get(self, key: str, default: Any = None) -> Any:
        return self.settings.get(key, default)

    def allowed(self, section: str, names: Container[str]) -> dict[str, Any]:
        return {name: value for name, value in self.settings.section(section).items() if name in names}

    def refused(self, section: str, known: Container[str]) -> dict[str, Any]:
        """The case's keywords that the installed library lacks. Only their names are passed on, for it to refuse."""
        names = (key.removeprefix(f"{section}.") for key in self.keywords if key.startswith(f"{section}."))
        return {name: None for name in names if name not in known}

    @property
    def task(self) -> str:
        return str(self.get("model.task"))

    @property
    def is_sft(self) -> bool:
        return bool(self.get("trainer.class") == "SFTTrainer")

    def batch_size(self, phase: str = "train") -> int:
        """In a small run two rows show all that many would. One row is different: nothing is padded or stacked."""
        size = int(self.get(f"training.per_device_{phase}_batch_size") or 8)
        return size if self.is_full_size else min(size, 2)

    @property
    def accumulation(self) -> int:
        return accumulation(self.settings) if self.is_full_size else 1


def accumulation(settings: Settings) -> int:
    """From the second batch of a step on, the gradients are in memory too. Further batches add nothing."""
    return min(int(settings.get("training.gradient_accumulation_steps") or 1), 2)


def is_quantized(settings: Settings) -> bool:
    return bool(settings.get("quantization.load_in_4bit") or settings.get("quantization.load_in_8bit"))


def is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text) and not text.startswith("_")


def literal(value: Any) -> str:
    if isinstance(value, Code):
        return value
    return ast.unparse(ast.Constant(masked(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))))


def call(head: str, *values: Any, keywords: Mapping[str, Any] | None = None) -> str:
    named = (f"{name}={literal(value)}" for name, value in (keywords or {}).items() if is_name(name))
    arguments = [*map(literal, values), *named]
    if len(line := f"{head}({', '.join(arguments)})") <= _WIDTH:
        return line
    lines = [f"{head}(", "   "]
    for argument in arguments:
        if lines[-1].strip() and len(f"{lines[-1]} {argument},") > _WIDTH:
            lines.append("   ")
        lines[-1] += f" {argument},"
    return "\n".join([*lines, ")"])


def imports_for(body: str) -> str:
    used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    lines = [f"import {module}" for module in _MODULES if module in used]
    for module, names in _IMPORTED.items():
        if own := [Code(name) for name in names.split() if name in used]:
            line = f"from {module} import {', '.join(own)}"
            lines.append(line if len(line) <= _WIDTH else call(f"from {module} import ", *own))
    return "\n".join(lines)
