"""Finds a model's config and tokenizer files. Runs in the worker, where transformers is imported."""

from pathlib import Path
from typing import Any

from huggingface_hub import constants, snapshot_download
from transformers import AutoConfig, AutoTokenizer

_TOKENIZER_FILES = (
    "tokenizer.json",
    "vocab.json",
    "vocab.txt",
    "tokenizer.model",
    "spiece.model",
    "spm.model",
    "sentencepiece.bpe.model",
)
_SMALL_FILES = (
    "config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt",
    "chat_template.jinja", *_TOKENIZER_FILES,
)  # fmt: skip


def locate(name: str, download: bool) -> dict[str, Any]:
    """A folder, the local Hugging Face cache or, if allowed, the hub. Weights and code are never fetched."""
    found: dict[str, Any] = {}
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if download:
            try:
                snapshot_download(name, allow_patterns=list(_SMALL_FILES))
            except Exception as error:  # gated, misspelt, offline: the built-in table may still serve
                found["problem"] = f"{name} could not be downloaded ({type(error).__name__})"
        if not (cached := _cached(name)):
            return found
        folder = cached
    if (folder / "config.json").is_file():
        try:
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
            found["config"] = (getattr(config, "text_config", None) or config).to_dict()
        except Exception as error:
            found["problem"] = (
                f"the config of {name} cannot be loaded without its own code or a newer transformers ({type(error).__name__})"
            )
    if any((folder / file).is_file() for file in _TOKENIZER_FILES):
        try:
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
            found["tokenizer_length"] = max(tokenizer.get_vocab().values()) + 1
        except Exception as error:
            found["problem"] = f"the tokenizer of {name} cannot be loaded ({type(error).__name__})"
    return found | {"folder": str(folder.resolve())}


def _cached(name: str) -> Path | None:
    repository = Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"
    try:
        return repository / "snapshots" / (repository / "refs/main").read_text().strip()
    except (OSError, ValueError):
        return None
