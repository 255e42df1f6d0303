"""The edited projects that may make one fix, the likeliest first. The caller decides which of them does."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

from ftlog.diagnosis.findings import Fix
from ftlog_repro.patch import keywords, statements, weights, writers
from ftlog_repro.patch.context import LENGTH, Context, keyword_of
from ftlog_repro.patch.edits import UnsafeEditError, is_same
from ftlog_repro.patch.keywords import Options
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.rewrites import REWRITES
from ftlog_repro.patch.script import Script, compiles

# The part of a fix that concerns one setting.
_Step = tuple[str, Callable[[Context, str], Iterator[Project]]]
_PASSED_AS_IT_IS = r"training\.|lora\.(?!attached)|quantization\.|model\.(config\.|call\.|dtype)|trainer\.collator\.mlm"


def candidates(fix: Fix, context: Context, is_made: Callable[[Project, str], bool] | None = None) -> Iterator[Project]:
    """`is_made` says whether one setting is as wanted, before the edits for the next are built on it.

    Without it the caller rehearses each candidate, so there are also those that the script reader could not check.
    """

    def after(steps: list[_Step], now: Context) -> Iterator[Project]:
        if not steps:
            yield now.project
            return
        key, step = steps[0]
        for edited in [now.project] if is_made and is_made(now.project, key) else step(now, key):
            if not is_made or is_made(edited, key):
                yield from after(steps[1:], now.after(edited))

    def proposed() -> Iterator[Project]:
        if fix.rewrite and not is_made:
            yield from REWRITES[fix.rewrite](context, fix)
        first: list[_Step] = [(old, partial(_renamed, new=new)) for old, new in fix.change.rename.items()]
        first += [(key, _removed) for key in fix.change.remove]
        setter = partial(_set, fix_code=fix.code, is_rehearsed=not is_made)
        for wanted in _variants(fix.change.set, context):
            sets = [(key, partial(setter, value=value)) for key, value in wanted.items()]
            yield from after([*first, *sets], context)

    known = [context.project]
    for project in proposed():
        changed = (text for path, script in context.scripts.items() if (text := project.texts[path]) != script.text)
        if project not in known and all(map(compiles, changed)):
            known.append(project)
            yield project


def _variants(wanted: Mapping[str, Any], context: Context) -> Iterator[Mapping[str, Any]]:
    """A length is changed where the run has its limit from, or else by the fix's other keys, which put a limit in."""
    limit = "training.max_length" if "training.max_length" in context.settings else LENGTH
    others = {key: value for key, value in wanted.items() if key != LENGTH}
    return context.in_order([others], [{limit: wanted[LENGTH]}] if LENGTH in wanted else [])


def _by_reader(context: Context, write: Callable[[Script], Options], keyword: str = "$^") -> Iterator[Project]:
    """In a larger project, a keyword that is passed a name may have it from a flag or a config, and is left alone."""
    passed = rf"\b{keyword}\s*=\s*(?!True|False|None|torch\.|Data)[A-Za-z_]"
    for path in context.traced:
        try:
            if context.is_lone_script or not re.search(passed, context.project.texts[path]):
                yield from (context.project.edited(path, edits) for edits in write(context.scripts[path]) if edits)
        except (UnsafeEditError, RecursionError):
            if context.is_lone_script:
                raise


def _renamed(context: Context, old: str, new: str) -> Iterator[Project]:
    named = context.named(old) if old.rpartition(".")[0] == new.rpartition(".")[0] else []
    by_name = (context.project.edited(path, [each.rename(keyword_of(new))]) for path, each in named if each.rename)
    return context.in_order(_by_reader(context, lambda script: keywords.rename_keyword(script, old, new)), by_name)


def _removed(context: Context, key: str) -> Iterator[Project]:
    by_name = (context.project.edited(path, [each.remove()]) for path, each in context.named(key) if each.remove)
    yield from context.in_order(_by_reader(context, lambda script: writers.remove(script, key)), by_name)
    yield context.project  # the run may not have had it


def _set(context: Context, key: str, value: Any, fix_code: str, is_rehearsed: bool) -> Iterator[Project]:
    by_reader = _by_reader(context, lambda script: writers.write(script, key, value, fix_code), keyword_of(key))
    if template := statements.TEMPLATES.get((key, str(value))):
        return context.in_order(by_reader, statements.in_any_scope(context, template) if is_rehearsed else ())
    old = context.settings.get(key)
    if old == value or (isinstance(value, bool) and is_same(old, value)):
        return iter([context.project])
    if key == "model.dtype" and old in (None, "auto") and is_rehearsed:
        return chain(weights.loaded_as(context, value), by_reader, _by_name(context, key, value))
    return context.in_order(by_reader, _by_name(context, key, value))


def _by_name(context: Context, key: str, value: Any) -> Iterator[Project]:
    if key.startswith("tokenizer.call."):
        yield from context.replaced(key, value) if key in context.settings else ()
        yield from keywords.set_in_encodings(context, keyword_of(key), value)
    elif key == LENGTH:
        yield from context.replaced(key, value)
    elif re.match(_PASSED_AS_IT_IS, key):
        if isinstance(value, dict) and len(value) == 1 and context.named(inner := f"{key}.{next(iter(value))}"):
            yield from context.replaced(inner, *value.values())
            return
        yield from context.replaced(key, value)
        if not any(is_same(each.value, context.settings.get(key, each.value)) for _, each in context.named(key)):
            yield from keywords.added_to_named_calls(context, key, value)
            yield from context.added(key, value)
