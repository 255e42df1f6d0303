"""Turns the first fix that passed, and that can be written, into a diff to the user's script."""

import codecs
import difflib
import io
from pathlib import Path

from ftlog.run.settings import Change, Settings
from ftlog_repro.proof.patch.stated import stated_keywords
from ftlog_repro.results import Hypothesis


def patch_for(hypothesis: Hypothesis, case: Settings, script: Path) -> tuple[str | None, str]:
    """A unified diff and what it holds, or None and the reason."""
    # libcst is slow to import, and only a patch needs it.
    from ftlog_repro.proof.patch.search import compiles, patched
    from ftlog_repro.proof.patch.source import Source
    from ftlog_repro.proof.patch.tree import UnsafeEditError

    passed = [tested for tested in hypothesis.fixes if tested.passed]
    if not passed or hypothesis.verdict not in ("confirmed", "plausible"):
        return None, "no fix passed."
    if hypothesis.is_planted:
        return None, "the fault had to be assumed, so it is not known to be in the script."
    data = script.read_bytes()
    encoding = next(name for name in ("utf-8", "latin-1") if _decodes(data, name))
    mark = "\ufeff" if data.startswith(codecs.BOM_UTF8) else ""
    text = data.decode(encoding).removeprefix(mark)
    if script.suffix.lower() in (".ipynb", ".json", ".yaml", ".yml") or not compiles(text):
        return None, "only a whole Python script can be patched."
    settings = Source(text, {}).settings
    reason = "the fixes that passed need a change to your own code or data, or to a value from outside the script."
    for tested in (each for each in passed if _holds_the_failing_values(settings, case, each.changes)):
        fixes = [tested.fix, *(step.fix for step in tested.next_failures if step.fix)]
        stated = {name: code for fix in fixes for name, code in stated_keywords(fix.code).items()}
        try:
            if new := patched(text, tested.changes, stated):
                diff = unified_diff(mark + text, mark + new, script.name, script.name).encode(encoding)
                return diff.decode(errors="surrogateescape"), f"The patch holds the fix {tested.fix.id}."
        except UnsafeEditError as error:
            reason = str(error)
        except RecursionError:
            reason = "the script is nested too deeply to be edited."
    return None, reason


def _holds_the_failing_values(script: Settings, case: Settings, changes: list[Change]) -> bool:
    """Where the log shows another value than the script, it came from the command line."""
    keys = [key for change in changes for key in change.set if key in script and key in case]
    return all(script.get(key) == case.get(key) for key in keys)


def _decodes(data: bytes, encoding: str) -> bool:
    return data.decode(encoding, "ignore").encode(encoding) == data


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    # Unlike str.splitlines, this ends a line only where patch does.
    lines = difflib.unified_diff(io.StringIO(old).readlines(), io.StringIO(new).readlines(), old_name, new_name)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
