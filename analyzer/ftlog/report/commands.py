"""Shell commands that a report suggests."""

import os
import shlex
from pathlib import Path

from ftlog.diagnosis.findings import Report
from ftlog.diagnosis.rules.library import built_in


def can_rebuild(report: Report) -> bool:
    """Whether `ftlog repro` has an experiment for the cause, or for one of its rivals."""
    rules = built_in().rules
    candidates = (report.cause.class_id, *report.cause.alternatives) if report.cause else ()
    return any(rules[name].has_experiment for name in candidates if name in rules)


def needs_rehearsal(report: Report) -> bool:
    """Whether the log leaves a doubt that the user's own command can settle."""
    cause = report.cause
    is_open = cause and cause.confidence != "high" and built_in().is_rehearsable(cause.class_id)
    return bool(is_open) and "failure.message" in report.settings


def shell_command(*words: str | Path) -> str:
    """Safe to paste. A Path is a file, and is never taken for an option."""
    return " ".join(_quoted(_file(word) if isinstance(word, Path) else word) for word in words)


def rehearse_command(failure: Path) -> str:
    """The user fills in their own command, since none is ever taken from a log."""
    return shell_command("ftlog", "rehearse", "--against", failure, "--", "YOUR_COMMAND")


def _file(path: Path) -> str:
    return os.path.join(os.curdir, path) if str(path).startswith("-") else str(path)


def _quoted(word: str) -> str:
    if word.isprintable() and "::" not in word and "##" not in word:
        return shlex.quote(word)
    # A report would alter these characters, so they are spelt in the escapes of bash and zsh.
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\:#!" else f"\\x{byte:02x}" for byte in os.fsencode(word)
    )
    return f"$'{''.join(plain)}'"
