"""Which libraries are indexed, and how closely."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from packaging.version import Version

# The models that other libraries patch, and that people import from by path.
_MODELS = "auto|llama|mistral|mixtral|qwen[23]|qwen2(_5)?_vl|gemma[23]?|phi3|bert|gpt2|t5|bart|bloom|whisper|clip"


def _ends(patches: list[Version]) -> list[Version]:
    return [patches[0], patches[-1]]


def _last(patches: list[Version]) -> list[Version]:
    return patches[-1:]


@dataclass(frozen=True)
class Library:
    name: str
    since: str
    # Which patches of each minor release are read.
    patches: Callable[[list[Version]], list[Version]] = _ends
    # Of the files that match, only their existence and their `__all__` are kept.
    skimmed: str = r"(?!)"
    # Whether its classes' members and its functions' parameters are kept, besides its names.
    has_signatures: bool = True
    # The classes whose defaults are kept.
    with_defaults: str = r"(?!)"

    @property
    def module(self) -> str:
        return self.name.replace("-", "_")

    def skims(self, path: str) -> bool:
        return bool(re.match(self.skimmed, path.partition("/")[2]))


LIBRARIES = (
    Library(
        "transformers",
        "4.26",
        skimmed=rf"models/(?!({_MODELS})/(?!modeling_(tf|flax)|modular|convert)).+/?|utils/dummy",
        with_defaults="(Seq2Seq)?TrainingArguments",
    ),
    Library("trl", "0.4", list, with_defaults=r"\w*(Config|Trainer)"),
    Library("peft", "0.1", list, with_defaults="LoraConfig|PeftConfig(Mixin)?"),
    Library("accelerate", "0.16", skimmed="test_utils/|commands/(?!config/config_args)"),
    Library("datasets", "2.9"),
    Library("huggingface-hub", "0.12", skimmed="inference/|cli/|commands/"),
    Library(
        "diffusers",
        "0.12",
        skimmed=r"\w*pipelines/.+/|utils/dummy|schedulers/s|models/(transformers|autoencoders)/[a-z]",
    ),
    Library("tokenizers", "0.13.2", has_signatures=False),
    Library("kernels", "0.3"),
    Library("sentence-transformers", "2.3"),
    Library("evaluate", "0.4", list),
    Library("liger-kernel", "0.1", skimmed="ops/", has_signatures=False),
    Library("unsloth", "2024.8", has_signatures=False),
    Library("unsloth-zoo", "2024.10", has_signatures=False),
    Library("torchao", "0.3", _last, skimmed="prototype/|_models/|experimental/|testing/", has_signatures=False),
    Library("fsspec", "2023.1", _last, skimmed="implementations/|tests/", has_signatures=False),
    Library("pyarrow", "11", _last, skimmed="(?!__init__)", has_signatures=False),
    Library("numpy", "1.23", _last, skimmed="(?!__init__)", has_signatures=False),
    Library("torchvision", "0.15", list, skimmed="(?!(io/|transforms/(v2/)?)?__init__)", has_signatures=False),
    Library(
        "torch",
        "2.0",
        _last,
        skimmed=r"(?!((amp|cuda|cuda/amp|compiler|distributed(/\w+)?|nn|nn/modules|nn/attention|optim|utils|utils/data)/)?__init__"
        r"|library|serialization|optim/lr_scheduler|utils/(_pytree|checkpoint)|nn/functional)",
        has_signatures=False,
    ),
)
