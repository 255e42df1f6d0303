"""The edits of a project that may make one fix, the likeliest first. A rehearsal says which does."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from ftlog.diagnosis.findings import Fix
from ftlog.run.settings import Change
from ftlog_probe.core import events
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.proof.mend import calls, statements
from ftlog_repro.proof.mend.places import LENGTH, Places
from ftlog_repro.proof.mend.project import Project
from ftlog_repro.proof.mend.slots import is_same
from ftlog_repro.proof.patch import templates
from ftlog_repro.proof.patch.search import patched
from ftlog_repro.proof.patch.source import keyword_of
from ftlog_repro.proof.patch.stated import stated_keywords
from ftlog_repro.proof.patch.tree import UnsafeEditError

# What a fix may name as its `rewrite`.
_REWRITES: dict[str, Callable[[Project, Rehearsal], Iterator[Project]]] = {
    "new pad token": lambda project, _: statements.with_own_pad_token(project, "[PAD]"),
    "appended end token": lambda project, run: calls.with_end_token(
        project, [*map(vars, run.journal.of(events.Encodes))]
    ),
    "same slice for labels": lambda project, run: calls.with_unshifted_labels(Places(project, run.settings)),
    "whole model saved": lambda project, _: calls.with_model_saved_whole(project),
}
_STATEMENTS: dict[tuple[str, str], str] = {
    ("model.resize_token_embeddings", "True"): templates.RESIZE,
    ("model.enable_input_require_grads", "True"): templates.INPUT_GRADS,
    ("model.config.pad_token_id", "pad"): templates.CONFIG_PAD,
    ("tokenizer.pad_token", "eos"): templates.PAD_WITH_EOS,
}
_PASSED_AS_IT_IS = (
    "training.",
    "lora.",
    "quantization.",
    "model.config.",
    "model.call.",
    "model.dtype",
    "trainer.collator.mlm",
)
_MOST_SCRIPTS = 4


def edits_for(fix: Fix, project: Project, run: Rehearsal) -> Iterator[Project]:
    with suppress(UnsafeEditError):
        if fix.rewrite:
            yield from _REWRITES[fix.rewrite](project, run)
        elif fix.change:
            for wanted in _readings(fix.change.set, run):
                for renamed in _respelt(project, fix.change, run):
                    yield from _all_set(renamed, list(wanted.items()), run)
    if fix.change:
        yield from _by_reading_a_script(fix, project, run)


def _readings(wanted: Mapping[str, Any], run: Rehearsal) -> Iterator[Mapping[str, Any]]:
    """A length is best changed where the run has its limit from. Only then is a limit put in."""
    if LENGTH not in wanted:
        yield wanted
    elif "training.max_length" in run.settings:
        yield {"training.max_length": wanted[LENGTH]}
    else:
        yield {LENGTH: wanted[LENGTH]}
        if others := {key: value for key, value in wanted.items() if not key.startswith("data.")}:
            yield others


def _respelt(project: Project, change: Change, run: Rehearsal) -> Iterator[Project]:
    """With its keys renamed and removed. One to remove that the run does not have is no obstacle."""
    for old, new in change.rename.items():
        places = Places(project, run.settings)
        edited = next(places.edited(places.named(old), lambda slot: slot.renamed(keyword_of(new))), None)  # noqa: B023
        if not edited or old.rpartition(".")[0] != new.rpartition(".")[0]:
            return
        project = edited
    for key in change.remove:
        places = Places(project, run.settings)
        project = next(places.edited(places.named(key), lambda slot: slot.removed()), project)
    yield project


def _all_set(project: Project, wanted: list[tuple[str, Any]], run: Rehearsal) -> Iterator[Project]:
    if not wanted:
        yield project
        return
    for edited in _set(project, *wanted[0], run):
        yield from _all_set(edited, wanted[1:], run)


def _set(project: Project, key: str, value: Any, run: Rehearsal) -> Iterator[Project]:
    places, section = Places(project, run.settings), key.rpartition(".")[0]
    if template := _STATEMENTS.get((key, str(value))):
        return statements.with_statement(project, template)
    if run.settings.get(key) == value or (isinstance(value, bool) and is_same(run.settings.get(key), value)):
        return iter([project])
    if section == "tokenizer.call":
        given = places.replaced(key, value) if key in run.settings else ()
        return chain(
            given, calls.with_encoding(project, [*map(vars, run.journal.of(events.Encodes))], keyword_of(key), value)
        )
    if key == LENGTH:
        return places.replaced(key, value)
    if not key.startswith(_PASSED_AS_IT_IS):
        return iter(())
    if isinstance(value, dict) and len(value) == 1 and places.named(inner := f"{key}.{next(iter(value))}"):
        return places.replaced(inner, *value.values())
    is_given = any(is_same(slot.value, run.settings.get(key, slot.value)) for _, slot in places.named(key))
    new = () if is_given else chain(calls.with_keyword(project, key, value), places.added(key, value))
    return chain(places.replaced(key, value), new)


def _by_reading_a_script(fix: Fix, project: Project, run: Rehearsal) -> Iterator[Project]:
    """`repro`'s patcher knows more edits, where one file holds the whole run. It may not override a flag or a config."""
    cited = [run.settings[key].origin.source for key in run.settings]
    cited += [item.source for finding in run.findings for item in finding.evidence]
    passed = "|".join(map(keyword_of, fix.change.set)) or "$^"
    for path, module in [pair for pair in calls.modules(project) if pair[0] in cited][:_MOST_SCRIPTS]:
        if not re.search(rf"\b(?:{passed})\s*=\s*(?!True|False|None|torch\.|Data)[A-Za-z_]", module.text):
            with suppress(UnsafeEditError, RecursionError):
                if text := patched(module.text, [fix.change], stated_keywords(fix.code)):
                    yield project.with_text(path, text)
