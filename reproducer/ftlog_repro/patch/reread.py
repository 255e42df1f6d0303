"""`repro --patch`: accepts the first edit after which the script, read again, has the settings that were tested."""

import ast
import re
from functools import cache
from pathlib import Path

from ftlog.diagnosis.findings import Fix
from ftlog.run.settings import Change, Settings
from ftlog.sources.script.data import classes_in
from ftlog.sources.script.parts import lineage
from ftlog_repro.patch.candidates import candidates
from ftlog_repro.patch.context import Context, keyword_of
from ftlog_repro.patch.edits import UnsafeEditError
from ftlog_repro.patch.keywords import traced_calls
from ftlog_repro.patch.project import Project, file_diff, read
from ftlog_repro.patch.script import Script, compiles, script_of
from ftlog_repro.results import Hypothesis

_SCRIPT = "script.py"
# These follow from other settings, or only say how one is spelled. They count when a fix names them.
_FOLLOWERS = r"data\.(?!label_range)|trainer\.(peft_config|collator\.|args_class)|lora\.attached|quantization\.load_in_"
# A loss that has a weight for each class, or reshapes the logits to a number that it spells out.
_FIXED_CLASSES = re.compile(
    r"(?:CrossEntropyLoss|cross_entropy|NLLLoss|nll_loss)\((?:[^()]|\([^()]*\))*\bweight\s*="
    r"|logits\S{0,20}\.(?:view|reshape)\(-1,\s*\d"
)


def patch_for(hypothesis: Hypothesis, case: Settings, script: Path) -> tuple[str | None, str]:
    """A unified diff for the first fix that passed and can be written, and what it holds; or None and the reason."""
    passed = [tested for tested in hypothesis.fixes if tested.passed]
    if not passed or hypothesis.verdict not in ("confirmed", "plausible"):
        return None, "no fix passed."
    if hypothesis.has_assumed_fault:
        return None, "the fault had to be assumed, so it is not known to be in the script."
    text = read(script)
    if script.suffix.lower() in (".ipynb", ".json", ".yaml", ".yml") or not compiles(text):
        return None, "only a whole Python script can be patched."
    reason = "the fixes that passed need a change to your own code or data, or to a value from outside the script."
    for tested in passed:
        fixes = [tested.fix, *(step.fix for step in tested.next_failures if step.fix)]
        try:
            own = script_of(text).settings
            # Where the log shows another value than the script, it came from the command line.
            shared = (key for fix in fixes for key in fix.change.set if key in own and key in case)
            if all(own.get(key) == case.get(key) for key in shared) and (new := patched(text, fixes)):
                return file_diff(script, new, script.name, script.name), f"The patch holds the fix {tested.fix.id}."
        except UnsafeEditError as error:
            reason = str(error)
        except RecursionError:
            reason = "the script is nested too deeply to be edited."
    return None, reason


def patched(text: str, fixes: list[Fix]) -> str | None:
    result: str | None = text
    for fix in fixes:
        result = result and _with_fix(result, fix)
    return result if result != text else None


def _with_fix(text: str, fix: Fix) -> str | None:
    change = fix.change
    named = [*change.rename, *change.rename.values(), *change.remove, *change.set]
    before = _settings(text, change, named)
    wanted = before.changed(change)

    @cache
    def differences(edited: str) -> set[str]:
        found = _settings(edited, change, named)
        others = (key for each in (found, wanted) for key in (*each, *each.unresolved) if not re.match(_FOLLOWERS, key))
        return {key for key in (*named, *others) if _differs(found, wanted, key, key in named)}

    def is_made(project: Project, key: str) -> bool:
        """An edit may not disturb a setting that the fix does not name."""
        return compiles(project.texts[_SCRIPT]) and differences(project.texts[_SCRIPT]) <= set(named) - {key}

    if not (open_keys := differences(text)):
        return text
    if any(_breaks_unseen(script_of(text), key) for key in open_keys):
        return None
    projects = candidates(fix, Context(Project({_SCRIPT: text}), before, [_SCRIPT]), is_made)
    return next((each.texts[_SCRIPT] for each in projects if not differences(each.texts[_SCRIPT])), None)


def _settings(text: str, change: Change, named: list[str]) -> Settings:
    """A fix may name a keyword that the reader skips, or that it files under another key."""
    script = Script(text)  # not the shared one, since its reading is added to
    reading, sites = script.reading, script.reading.sites
    for key in named:
        if key.startswith("trainer.") and isinstance(change.set.get(key), list | dict):
            sites.pop(key, None)  # the reader only notes that one is passed
        if key.startswith(("model.call.", "tokenizer.call.", "trainer.")) and key not in sites:
            reading.read_arguments(traced_calls(script, key), {keyword_of(key): key}.get)
            for other, site in sites.items():
                if other not in named and key in sites and site.key_node is sites[key].key_node:
                    reading.settings.forget(other)
    return reading.settings


def _differs(found: Settings, wanted: Settings, key: str, is_named: bool) -> bool:
    origins = found.origin(key), wanted.origin(key)
    if not is_named and all(origin is None or origin.kind == "default" for origin in origins):
        return False
    return (origins[0] is None, found.get(key)) != (origins[1] is None, wanted.get(key))


def _breaks_unseen(script: Script, key: str) -> bool:
    """Whether the script has code of its own that a change to this setting would break or miss, unseen by the reader."""
    parts, settings = script.parts, script.settings
    if key == "model.config.num_labels":
        # The names of new classes are the user's to give, and a head grown to fit a wrong label would hide it.
        classes = classes_in(parts)
        # A few sentences seldom show every tag.
        allowed = len(classes) if settings.get("model.task") == "token-classification" else 0
        has_stray = max(classes, default=-1) + 1 - len(classes) > allowed
        return has_stray or "model.config.id2label" in script.reading.sites or bool(_FIXED_CLASSES.search(script.text))
    if key.startswith("tokenizer.call.") and settings.get("data.own_rows"):
        # Truncation bounds nothing where the script joins or cuts the tokenizer's output itself.
        is_spliced = any(call in parts.encodings for value in parts.trace.spliced for call in lineage(value))
        are_alike = len({frozenset(call.kwargs.entries) for call in parts.encodings}) == 1
        return is_spliced or not are_alike or bool(parts.trace.block_sizes)
    if key == "training.remove_unused_columns":
        # Where the result of a `map` is thrown away, the columns are missing, not dropped.
        return any(isinstance(script.parent(call.node), ast.Expr) for call in parts.named("map"))
    return key == "tokenizer.pad_token" and any(store.key in ("pad_token", "pad_token_id") for store in parts.stores)
