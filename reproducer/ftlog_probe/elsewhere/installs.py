"""pip installs nothing in a rehearsal. It is a Python process of the job, so this holds however it is started."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from ftlog_probe.core import events, journal

_TAKE_A_VALUE = (
    *("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "-t", "--target", "-c", "--constraint"),
    *("--no-binary", "--only-binary", "--upgrade-strategy", "--progress-bar", "--root-user-action", "--cache-dir"),
    *("--trusted-host", "--timeout", "--retries", "--prefix", "-C", "--config-settings", "--python", "--torch-backend"),
)
_NAMES_A_LIST = re.compile(r"--requirement|-[qU]*r").fullmatch


def end_if_this_is_pip() -> None:
    """An install from local files alone, with --no-index, runs as it is."""
    own = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]  # up to the script or the module
    words = sys.argv[1:]
    if not re.fullmatch(r"(-m)?pip[\d.]*", os.path.basename(own[-1])) or "--no-index" in words:
        return
    if not all(map(os.path.exists, _lists_in(words))):
        return  # pip refuses that before it installs anything
    if "install" in words:
        journal.emit(events.Installs([*_requirements(words[words.index("install") + 1 :])]))
    if "install" in words or "uninstall" in words:
        print(f"ftlog does not run: pip {' '.join(words)}", flush=True)
        os._exit(0)


def _lists_in(words: Sequence[str]) -> list[str]:
    return [word for before, word in pairwise(words) if _NAMES_A_LIST(before) and "://" not in word]


def _requirements(words: Sequence[str]) -> Iterator[str]:
    for before, word in pairwise(["", *words]):
        if _NAMES_A_LIST(before):
            yield from _listed(word)
        elif not word.startswith("-") and before not in _TAKE_A_VALUE:
            yield word


def _listed(path: str) -> Iterator[str]:
    with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = (re.sub(r"(^|\s)(#|--hash|\\$).*", "", line).strip() for line in file)
        yield from (line for line in lines if line and not line.startswith("-"))
