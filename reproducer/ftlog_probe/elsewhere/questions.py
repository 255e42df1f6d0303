"""Nobody sits at a rehearsal. A job that asks for a secret, or whether to go on, gets an answer all the same."""

import builtins
import os
import re
from typing import Any

from ftlog_probe.adapters.hosted import secret
from ftlog_probe.core import config, imports, journal
from ftlog_probe.core.calls import wrap

_ASKS_FOR_A_SECRET = re.compile(r"(?i)\b(?:\w+_)?(?:token|key|password|secret)\b").search
_ASKS_FOR_A_YES = re.compile(r"(?i)\b(y|yes)\s*/\s*no?\b").search
_ASKS_FOR_ENTER = re.compile(r"(?i)press (?:enter|return|any key)").search
_answered: set[str] = set()


def answer_to(prompt: str) -> str | None:
    """None where only the person knows. A question is answered once, since a loop would put it for ever."""
    if prompt in _answered:
        return None
    _answered.add(prompt)
    yes = _ASKS_FOR_A_YES(prompt)
    if (yes or _ASKS_FOR_ENTER(prompt)) and config.get().is_protected:  # it may be "Delete the old run?"
        journal.skipped("service", f"another answer than yes to `{prompt.strip()}`")
        return yes[1].lower() if yes else ""
    return secret() if _ASKS_FOR_A_SECRET(prompt) and not yes else None


def _ask(original: Any, prompt: object = "", *args: Any, **kwargs: Any) -> Any:
    try:
        return original(prompt, *args, **kwargs)
    except EOFError:
        given = secret() if "getpass" in original.__name__ else answer_to(str(prompt))
        if given is not None:
            return given
    return original("")  # fails again, and as the job's own call


def install() -> None:
    if "SLURM_JOB_ID" not in os.environ:  # there the real job has nobody either
        wrap(builtins, "input")(_ask)
        imports.after("getpass", lambda module: wrap(module, "getpass")(_ask))
