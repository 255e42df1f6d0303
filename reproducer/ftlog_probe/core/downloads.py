"""What --download lets a job read. A request is judged by its form and not by its host, since the Hub has mirrors."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

REFUSED = "Refused by ftlog"
_LARGEST_MODEL_FILE = 100 << 20  # the largest tokenizers have a third of that
_CONFIG_OR_TOKENIZER = r"json|ya?ml|toml|ini|cfg|txt|md|py|jinja2?|tiktoken|bpe|codes|merges|spm|vocab"
_DATA = (
    r"jsonl|ndjson|csv|tsv|parquet|arrow|feather|xlsx?|xml|conllu?|data|gz|tgz|bz2|xz|zst|zip|tar|"
    r"jpe?g|png|webp|wav|flac|mp3|ogg"
)
_ENDS_READABLE = re.compile(rf"(?i)\.(?:{_CONFIG_OR_TOKENIZER}|{_DATA})$").search
# SentencePiece's files end in .model, and so do some weights. So may an archive in a model's repository hold them.
_ENDS_AS_IN_A_MODEL = re.compile(
    rf"(?i)\.(?:{_CONFIG_OR_TOKENIZER}|jsonl|csv|tsv)$|(?:token|vocab|text|piece|bpe|spm|(?<![a-z])sp(?![a-z]))[^/]*\.model(?:\.v\w+)?$"
).search
_PACKED_WEIGHTS = re.compile(
    r"(?i)(?:\.(?:pth?|bin|safetensors|ckpt|onnx|gguf|h5)\.|(?:model|weights|checkpoint|ckpt)[^/]*\.(?=t|zip))"
    r"(?:tar|tgz|gz|bz2|xz|zst|zip|data)[.\w]*$"
).search
_HUB_FILE = re.compile(r"/.+?/resolve/[^/]+/(?P<name>.+)").fullmatch
_HUB_FACTS = re.compile(r"/api/(?:models|datasets|spaces)(?:/|$)(?!.*/xet-)").search
_HUB_QUERY = re.compile(r"/api/(?:models|datasets|spaces)/.+/paths-info/[^/]+$").search  # a POST that only reads
_DATASET_FACTS = "datasets-server.huggingface.co"


class Refusal(NamedTuple):
    """A path may hold a secret, as a webhook's does, so only the name of a file that was asked for is kept."""

    method: str
    host: str
    file: str

    @classmethod
    def of(cls, method: str, url: str) -> "Refusal":
        parts = urlsplit(url)
        name = unquote(parts.path).rpartition("/")[2]
        is_file = method in ("GET", "HEAD") and re.search(r"\.[A-Za-z]\w{0,11}$", name)
        return cls(method, parts.hostname or "", name if is_file else "")

    def __str__(self) -> str:
        return f"fetching {self.file} from {self.host}" if self.file else f"a {self.method} request to {self.host}"


def is_config_or_tokenizer(name: str) -> bool:
    """For a file in a model's repository."""
    return bool(_ENDS_AS_IN_A_MODEL(name))


def is_permitted(method: str, url: str) -> bool:
    """Webhooks act on a GET too, so an address outside the Hub must name a file of data."""
    parts = urlsplit(url)
    if method not in ("GET", "HEAD"):
        return method == "POST" and bool(_HUB_QUERY(parts.path))
    if name := _model_file(url):
        return method == "HEAD" or is_config_or_tokenizer(name)
    is_hubs = _HUB_FACTS(parts.path) or ("/datasets/" in parts.path and _HUB_FILE(parts.path))
    is_data = _ENDS_READABLE(parts.path) and not _PACKED_WEIGHTS(parts.path)
    return bool(is_hubs or parts.hostname == _DATASET_FACTS or is_data)


def is_too_large(url: str, size: int) -> bool:
    return size > _LARGEST_MODEL_FILE and bool(_model_file(url))


def _model_file(url: str) -> str:
    path = urlsplit(url).path
    found = _HUB_FILE(path) if "/datasets/" not in path else None
    return unquote(found["name"]) if found else ""
