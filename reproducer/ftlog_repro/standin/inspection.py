"""Asks the installed libraries about a model and a trainer. The functions run in the worker, which has imported them."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ftlog.base.masking import is_secret_key
from ftlog_probe.shrink import sizes

AUTO_CLASSES = {
    "causal-lm": "AutoModelForCausalLM",
    "masked-lm": "AutoModelForMaskedLM",
    "sequence-classification": "AutoModelForSequenceClassification",
    "token-classification": "AutoModelForTokenClassification",
    "question-answering": "AutoModelForQuestionAnswering",
    "seq2seq": "AutoModelForSeq2SeqLM",
}
TOKEN_NAMES = ("eos", "pad", "bos", "unk", "none")
_TOKENIZER_FILES = (
    "tokenizer.json", "vocab.json", "vocab.txt", "tokenizer.model", "spiece.model", "spm.model", "sentencepiece.bpe.model",
)  # fmt: skip
_SMALL_FILES = (
    "config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt",
    "chat_template.jinja", *_TOKENIZER_FILES,
)  # fmt: skip
_DEPTHS = (
    "num_hidden_layers",
    "n_layer",
    "n_layers",
    "num_layers",
    "num_decoder_layers",
    "encoder_layers",
    "decoder_layers",
)
# By how they start. The first could make transformers fetch or import code, and the others do not shape the model.
_LEFT_OUT = (
    *("_", "auto_map", "quantization_config", "attn_implementation", "experts_implementation", "custom_pipelines"),
    *(
        "architectures",
        "transformers_version",
        "task_specific",
        "summary_",
        "id2label",
        "label2id",
        "dtype",
        "torch_dtype",
    ),
)


@dataclasses.dataclass(frozen=True)
class Inspection:
    """`config` holds what the script builds its model from. The defaults serve where the library refuses that."""

    config: Mapping[str, Any]
    trainer_class: str
    parameters: Sequence[str]
    arguments_class: str
    arguments: Sequence[str]
    vocab_size: int = 32
    num_labels: int = 2
    type_vocab_size: int = 0
    problem_type: str | None = None
    eos_token_id: Any = None
    pad_token_id: int | None = None
    # Of a small model: the size of its learned position table, its parts, and the arguments of its forward pass.
    position_rows: int | None = None
    roots: Sequence[str] = ()
    inputs: Sequence[str] = ()


def inspection(
    given: dict[str, Any], folder: str | None, task: str, classes: list[str], is_small: bool
) -> dict[str, Any]:
    """The folder's config if there is one, under the case's own keys."""
    import torch
    import transformers

    library = __import__("trl") if classes[0] == "SFTTrainer" else transformers
    trainer, arguments = (getattr(library, name) for name in classes)
    values = _text_config(folder).to_diff_dict() if folder else {}
    values = safe_values(
        values | {key: each for key, each in given.items() if each not in TOKEN_NAMES or not key.endswith("_id")}
    )
    fields = [field.name for field in dataclasses.fields(arguments) if field.init]
    found = Inspection(values, classes[0], [*inspect.signature(trainer.__init__).parameters], classes[1], fields)
    with suppress(Exception):  # the script then meets that error
        found = dataclasses.replace(found, config=narrowed(values) if is_small else values)
        config = transformers.AutoConfig.for_model(**found.config)
        names = ("vocab_size", "num_labels", "type_vocab_size", "problem_type", "eos_token_id", "pad_token_id")
        found = dataclasses.replace(found, **{name: getattr(config, name) for name in names if hasattr(config, name)})
        if is_small:
            with torch.device("meta"):
                model = getattr(transformers, AUTO_CLASSES[task]).from_config(config, trust_remote_code=False)
            tables = (part for name, part in model.named_modules() if "pos" in name or name.endswith("wpe"))
            rows = next((table.num_embeddings for table in tables if isinstance(table, torch.nn.Embedding)), None)
            roots, inputs = [name for name, _ in model.named_children()], [*inspect.signature(model.forward).parameters]
            found = dataclasses.replace(found, position_rows=rows, roots=roots, inputs=inputs)
    return vars(found)


def safe_values(values: Mapping[str, Any]) -> dict[str, Any]:
    values = {"num_labels": len(values["id2label"]), **values} if values.get("id2label") else values
    return {key: each for key, each in values.items() if not key.startswith(_LEFT_OUT) and not is_secret_key(key)}


def narrowed(values: Mapping[str, Any]) -> dict[str, Any]:
    """As narrow as a rehearsal's miniature, and with two layers, since no code of the user's counts them."""
    from transformers import AutoConfig

    config = AutoConfig.for_model(**values)
    whole = vars(config)
    depths = {name: 2 for name in _DEPTHS if (whole.get(name) or 0) > 2}
    layers = {whole[name] for name in depths}
    # A list with an entry for each layer is made anew by the config's class.
    own = {config.attribute_map.get(key, key): each for key, each in values.items() if not _has_length(each, layers)}
    own |= {"attention_types": [[["global", "local"], 1]]} if "attention_types" in whole else {}
    return own | sizes.narrowed(whole) | depths


def _has_length(value: Any, lengths: set[int]) -> bool:
    return isinstance(value, list) and len(value) in lengths


def _text_config(folder: str | Path) -> Any:
    from transformers import AutoConfig

    config = AutoConfig.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
    return getattr(config, "text_config", None) or config


def locate(name: str, download: bool) -> dict[str, Any]:
    """A folder, the local Hugging Face cache or, if allowed, the hub. Weights and code are never fetched."""
    from huggingface_hub import constants, snapshot_download
    from transformers import AutoTokenizer

    found: dict[str, Any] = {}
    folder = Path(name).expanduser()
    if not folder.is_dir():
        try:
            if download:
                constants.HF_HUB_OFFLINE = False  # in this fork alone
                snapshot_download(name, allow_patterns=list(_SMALL_FILES))
        except Exception as error:  # gated, misspelt, offline: the built-in table may still serve
            found["problem"] = f"{name} could not be downloaded ({type(error).__name__})"
        repository = Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
        try:
            folder = repository / "snapshots" / (repository / "refs/main").read_text().strip()
        except (OSError, ValueError):
            return found
    if (folder / "config.json").is_file():
        try:
            found["config"] = _text_config(folder).to_dict()
        except Exception as error:
            found["problem"] = (
                f"the config of {name} cannot be loaded without its own code or a newer transformers ({type(error).__name__})"
            )
    if any((folder / file).is_file() for file in _TOKENIZER_FILES):
        try:
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, local_files_only=True)
            found["tokenizer_length"] = max(tokenizer.get_vocab().values()) + 1
        except Exception as error:
            found["problem"] = f"the tokenizer of {name} cannot be loaded ({type(error).__name__})"
    return found | {"folder": str(folder.resolve()), "source": name}
