"""Separates a run's logs from the predictions, data and checkpoints that lie beside them."""

import re
from pathlib import Path

from ftlog.sources.log.names import HIDDEN_AND_NO_LOG, is_named_like_log

_NEVER_LOGS = re.compile(
    r"\.(py|pyc|sh|md|ya?ml|toml|png|jpe?g|pdf|html|bin|pth?|ckpt|pkl|np[yz]|gguf|safetensors|model|arrow|parquet|"
    rf"wandb|jinja)$|tfevents|{HIDDEN_AND_NO_LOG}"
)
_DATA_NAME = re.compile(
    r"(?i)(?<![a-z])(?:predictions?|preds|generations|generated|completions|samples|responses|answers|references|"
    r"hypotheses|prompts|vocab|merges)(?![a-z])"
)
_DATA_FOLDERS = {"data", "dataset", "datasets", "predictions", "preds", "generations", "completions", "samples"}
_TABLES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv"}
# The field in which a logger or a log service puts the text, as a JSON key or in a table's heading.
_LOG_FIELD = re.compile(
    rb'(?i)"(?:@?message|msg|log|textPayload|stream_name|exc_info|exception|traceback|stderr|levelname|severity)"\s*:|'
    rb'\A(?:[^\n{]*[,\t]|\xef\xbb\xbf)?"?(?:@?message|msg|log|textPayload)"?(?:[,\t]|\r?\n)'
)
_SAMPLE_BYTES = 64 << 10


def could_be_log(path: Path) -> bool:
    return not _NEVER_LOGS.search(path.name)


def is_data(path: Path, folder: Path) -> bool:
    """`folder` holds the runs. A file in doubt is read as a log, so that no crash goes unseen."""
    if not could_be_log(path):
        return True
    if not path.is_file():
        return False
    is_in_data = not _DATA_FOLDERS.isdisjoint(path.relative_to(folder).parts[1:-1])
    if (is_in_data or _DATA_NAME.search(path.name)) and not is_named_like_log(path.name):
        return True
    if path.suffix.lower() not in _TABLES:
        return False
    try:
        with path.open("rb") as file:
            start = file.read(_SAMPLE_BYTES)
    except OSError:
        return False  # reading it as a log reports why
    is_table = path.suffix.lower() in (".csv", ".tsv") or start.lstrip(b"\xef\xbb\xbf \r\n[").startswith((b"{", b'"'))
    return is_table and not _LOG_FIELD.search(start)
