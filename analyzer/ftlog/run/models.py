"""What is known of a model without loading it: its folder's config, or a table of common shapes."""

import json
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ftlog.base.errors import InputError
from ftlog.base.files import read_document
from ftlog.base.versions import is_older
from ftlog.run.settings import Origin, Settings

# The model that stands in when only a family is named.
FAMILIES = {
    "llama": "meta-llama/Llama-2-7b-hf", "mistral": "mistralai/Mistral-7B-v0.1", "mixtral": "mistralai/Mixtral-8x7B-v0.1",
    "gpt2": "openai-community/gpt2", "bert": "google-bert/bert-base-uncased", "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base", "distilbert": "distilbert/distilbert-base-uncased",
    "t5": "google-t5/t5-small", "bart": "facebook/bart-large-cnn", "opt": "facebook/opt-125m", "gemma": "google/gemma-2b",
    "gemma2": "google/gemma-2-9b", "qwen2": "Qwen/Qwen2.5-7B-Instruct", "qwen3": "Qwen/Qwen3-8B", "phi": "microsoft/phi-2",
    "phi3": "microsoft/Phi-3-mini-4k-instruct", "gpt_neox": "EleutherAI/pythia-160m",
    "deberta-v2": "microsoft/deberta-v3-base", "gpt_bigcode": "bigcode/gpt_bigcode-santacoder",
}  # fmt: skip
_POSITION_TABLES = {
    **dict.fromkeys(("gpt2", "gpt_bigcode", "gpt_neo", "openai-gpt", "opt", "biogpt"), 0),
    **dict.fromkeys(("bert", "distilbert", "albert", "electra", "ernie", "mobilebert", "big_bird", "convbert"), 0),
    **dict.fromkeys(("bart", "mbart", "marian", "pegasus", "blenderbot"), 0),
    **dict.fromkeys(("roberta", "xlm-roberta", "camembert", "mpnet", "longformer"), 2),
}
_NO_POSITION_TABLE = ("llama", "mistral", "mixtral", "gemma", "qwen", "phi", "gpt_neox", "t5", "falcon")
_GATED_MLP = ("llama", "mistral", "mixtral", "gemma", "qwen", "phi3")
# sdpa can neither cap the attention scores, nor add sinks or DeBERTa's relative positions to them.
CAPS_SCORES = ("gemma2", "t5gemma", "vaultgemma")
WITHOUT_SDPA = (*CAPS_SCORES, "gpt_oss", "deberta", "deberta-v2")
_SDPA_SINCE = dict.fromkeys(("t5", "mt5", "umt5"), "5.15")
_SPELLINGS = {
    "hidden_size": ("hidden_size", "n_embd", "d_model", "dim"),
    "num_hidden_layers": ("num_hidden_layers", "n_layer", "num_layers", "n_layers", "encoder_layers"),
    "num_attention_heads": ("num_attention_heads", "n_head", "num_heads", "n_heads", "encoder_attention_heads"),
    "intermediate_size": ("intermediate_size", "n_inner", "d_ff", "hidden_dim", "encoder_ffn_dim", "ffn_dim"),
    "max_position_embeddings": ("max_position_embeddings", "n_positions"),
}
_TASKS = {
    "CausalLM|LMHead|FastLanguageModel": "causal-lm",
    "MaskedLM": "masked-lm",
    "SequenceClassification": "sequence-classification",
    "TokenClassification": "token-classification",
    "Seq2SeqLM|ConditionalGeneration": "seq2seq",
    "QuestionAnswering": "question-answering",
}
PEFT_TASKS = {
    "CAUSAL_LM": "causal-lm", "SEQ_CLS": "sequence-classification", "TOKEN_CLS": "token-classification",
    "SEQ_2_SEQ_LM": "seq2seq",
}  # fmt: skip
_OTHER_SHAPES = ("model_type", "vocab_size", "type_vocab_size", "num_key_value_heads", "tie_word_embeddings")
_VARIANT = re.compile(r"(?:[-_](?:instruct|chat|it|hf|bnb|[48]bit|unsloth))+$")


@cache
def table() -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = json.loads((Path(__file__).parent / "models.json").read_bytes())
    return entries


def short_name(name: str) -> str:
    """A name without its owner, letter case, punctuation, or the suffixes that leave the shapes alone."""
    last = name.lower().replace("\\", "/").rstrip("/").rpartition("/")[2]
    return re.sub(r"[^a-z0-9]", "", _VARIANT.sub("", last).removeprefix("meta-"))


def find(name: str) -> str | None:
    """The table's id for a hub id, an alias such as "gpt2", or the path of a local copy."""
    return _ids().get(name.lower()) or _ids().get(short_name(name))


@cache
def _ids() -> dict[str, str]:
    return {spelling: known for known in reversed(table()) for spelling in (known.lower(), short_name(known))}


def type_of_class(class_name: str) -> str | None:
    """ "gpt2" for GPT2LMHeadModel, and None for the Auto classes."""
    family = re.split(r"For[A-Z]|LMHead|Model|Config", class_name)[0].lower()
    return next((known for known in FAMILIES if re.sub("[-_]", "", known) == family), None)


def task_of_class(class_name: str) -> str | None:
    return next((task for pattern, task in _TASKS.items() if re.search(pattern, class_name)), None)


def peft_task_type(task: object) -> str | None:
    return next((name for name, known in PEFT_TASKS.items() if known == task), None)


def add_model_facts(settings: Settings, reads_files: bool = True) -> None:
    """Fill in `model.config`. Shapes of a model that is only mentioned are assumptions too."""
    name = settings.get("model.name")
    if not isinstance(name, str):
        return
    named_by = settings["model.name"].origin
    if reads_files and not named_by.is_assumption and (path := config_file(name)):
        config, origin = read_config(path), Origin("model config", str(path))
    elif known := find(name):
        config, origin = table()[known]["config"], Origin("assumed" if named_by.is_assumption else "table", known)
    else:
        return
    if settings.get("model.config.model_type") in (None, config.get("model_type")) or named_by.kind == "given":
        for key, value in config.items():
            if is_shape(key) and value is not None:
                settings.offer(f"model.config.{key}", value, origin)


def is_shape(key: str) -> bool:
    """Whether a config key describes the architecture, as opposed to a choice that a script makes."""
    name = key.removeprefix("model.config.")
    return name in _OTHER_SHAPES or any(name in spellings for spellings in _SPELLINGS.values())


def local_folder(name: str) -> Path | None:
    path = os.path.expanduser(name)
    return Path(path).resolve() if os.path.isdir(path) else None


def config_file(name: str) -> Path | None:
    folder = local_folder(name)
    return folder / "config.json" if folder and os.path.isfile(folder / "config.json") else None


def family_in(name: str) -> str | None:
    """The family that a fine-tune's name points to, as in "someone/medical-roberta"."""
    letters = re.sub(r"[^a-z0-9]", "", name.lower())
    found = (family for family in FAMILIES if re.sub("[-_]", "", family) in letters)
    return max(found, key=len, default="qwen2" if "qwen" in letters else None)


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(read_document(path, "model config"))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}); restore the model's config.json") from None
    if not isinstance(config, dict):
        raise InputError(f"{path} is not a JSON object; restore the model's config.json")
    return config


def dimension(settings: Settings, name: str) -> int | None:
    """A size from the config, under whichever name this family gives it."""
    return next(filter(None, (settings.number(f"model.config.{key}") for key in _SPELLINGS.get(name, (name,)))), None)


def usable_positions(settings: Settings) -> int | None:
    """How many tokens the learned position table takes. RoBERTa keeps two rows for padding."""
    reserved = _POSITION_TABLES.get(str(settings.get("model.config.model_type")))
    rows = dimension(settings, "max_position_embeddings")
    return rows - reserved if rows and reserved is not None else None


def lacks_position_table(settings: Settings) -> bool:
    return str(settings.get("model.config.model_type")).startswith(_NO_POSITION_TABLE)


def refuses_sdpa(settings: Settings, release: object) -> bool:
    """Before 5.21, transformers took sdpa for a model that caps its scores, and left the cap out."""
    model_type = settings.get("model.config.model_type")
    if model_type in _SDPA_SINCE:
        return is_older(release, _SDPA_SINCE[model_type])
    return model_type in WITHOUT_SDPA and not (model_type in CAPS_SCORES and is_older(release, "5.21"))


def defaults_to_eager(settings: Settings, release: object) -> bool:
    """Whether the model gets eager attention unless it asks for another."""
    is_capped = settings.get("model.config.model_type") in CAPS_SCORES
    return refuses_sdpa(settings, release) or (is_capped and is_older(release, "4.48"))


@dataclass(frozen=True)
class Shape:
    vocabulary: int
    hidden: int
    layers: int
    heads: int
    intermediate: int
    mlp_matrices: int
    embedding_parameters: int
    layer_parameters: int


def shape(settings: Settings) -> Shape | None:
    """A dense transformer's sizes, good for rough arithmetic."""
    vocabulary, hidden, layers, heads = (
        dimension(settings, name) for name in ("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads")
    )
    if not (vocabulary and hidden and layers and heads):
        return None
    is_gated = str(settings.get("model.config.model_type")).startswith(_GATED_MLP)
    intermediate, matrices = dimension(settings, "intermediate_size") or 4 * hidden, 3 if is_gated else 2
    shared_width = hidden * (dimension(settings, "num_key_value_heads") or heads) // heads
    per_layer = 2 * hidden * (hidden + shared_width) + matrices * hidden * intermediate
    tables = 2 if settings.get("model.config.tie_word_embeddings") is False else 1
    return Shape(
        vocabulary, hidden, layers, heads, intermediate, matrices, tables * vocabulary * hidden, layers * per_layer
    )
