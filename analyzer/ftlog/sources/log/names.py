"""What a file's name says about whether it is a log."""

import re

HIDDEN_AND_NO_LOG = r"^\.(?!\w.*\.(log|out|err)$)"
# PBS and Grid Engine name a log after its job, as in long_prompts.o4412.
_LOG_NAME = re.compile(r"(?i)(?<![a-z])(?:logs?|out|err|stdout|stderr)(?![a-z])|\.[oe]\d+(?!\w)")
_TEXT_NAME = re.compile(r"(?i)\.(?:txt|ipynb)(?![a-z])|^(?:output|console)$")
# Archives that are not opened. Any of them may hold a log.
_OTHER_PACKING = re.compile(r"(?i)\.(?:7z|rar|lz4|lz|lzo|z|br|gpg|enc|age|zip|tar|tgz|gz|bz2|xz|zst)$")
_BINARY = re.compile(r"(?i)tfevents|\.(?:wandb|png|jpe?g|pdf|bin|pth?|pkl|np[yz]|arrow|parquet|db|sqlite3?|swp|so|o)$")


def is_named_like_log(name: str) -> bool:
    return bool(_LOG_NAME.search(name))


def should_hold_log(name: str) -> bool:
    """Whether a file of this name that cannot be read may hide a failure. macOS adds a binary `._` file to each."""
    if name.startswith("._") or _BINARY.search(name):
        return False
    return is_named_like_log(name) or bool(_TEXT_NAME.search(name) or _OTHER_PACKING.search(name))


def is_lost_log(parts: tuple[str, ...]) -> bool:
    """For a link that leads nowhere. wandb links to logs of its own in the user's cache."""
    return is_named_like_log(parts[-1]) and "wandb" not in parts
