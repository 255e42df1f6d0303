"""The settings that a diff changes, and whether the job then trains, evaluates or saves less."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ftlog.base.masking import is_secret_key
from ftlog.diagnosis.findings import Evidence
from ftlog_probe.core import events
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.proof.trial.code import Change, Code, called, calls_in, is_python
from ftlog_repro.proof.trial.signs import Kind, Runs, Sign

_VALUE = r"""("[^"\n]{0,200}"|'[^'\n]{0,200}'|[\w.+/-]+)"""
_FLAG = re.compile(rf"--([A-Za-z][\w.-]*)(?:(?:=|[ \t]+(?!--)){_VALUE})?")
_KEY = re.compile(rf"""(?<![\w-])([A-Za-z_]\w*)["']?[ \t]*[:=][ \t]*{_VALUE}""")
_DATA = (".jsonl", ".csv", ".tsv", ".txt", ".md")
_MOST_LINES = 5000
_FORMER_NAMES = {"evaluation_strategy": "eval_strategy", "max_seq_length": "max_length"}
_DEFAULTS = {"max_steps": -1, "num_train_epochs": 3, "eval_strategy": "no", "save_strategy": "steps"}
# Each shows by its key that a run got as far as making the object that holds the group.
_GROUPS = {
    "training.": "training.num_train_epochs",
    "lora.": "seen.backward_passes",
    "quantization.": "seen.backward_passes",
}
_SHOWN = ("training.", "model.", "lora.", "quantization.", "tokenizer.", "trainer.", "optimizer.", "data.")
_NOT_SHOWN = ("training.logging_dir", "training.run_name", "training.do_eval", "model.task", "data.longest_row")
_LENGTH = re.compile(
    r"(?:num?_|n_|max_|total_)?(?:train(?:ing)?_)?epochs?|(?:num_|n_|max_|total_)(?:train(?:ing)?_)?(?:steps|iters)"
)
_RATE = re.compile(r"lr|learning_rate")
_LEAST_RATE, _ABOUT_ALL = 1e-8, 0.9
_SWITCHES: dict[str, tuple[Kind, str]] = {
    "eval_strategy": ("evaluate", "Evaluation"),
    "save_strategy": ("save", "The saving of checkpoints"),
}
_FREEZES = re.compile(r"requires_grad(?:\s*=\s*|_\(\s*)False|\.freeze\w*\(")


@dataclass(frozen=True)
class Changed:
    """None is a value that is not given. `place` is where it is written, if it was read there and not seen in a run."""

    name: str
    old: Any
    new: Any
    place: Evidence | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "old": self.old, "new": self.new, "seen": not self.place}


def written_changes(change: Change) -> list[Changed]:
    """Names with a plain value in the lines that differ. A run that fails early shows no settings."""
    found = []
    for sides in change.files:
        old, new = _written(sides.old), _written(sides.new)
        for name in dict.fromkeys([*old, *new]):
            then, now = old.get(name, []), new.get(name, [])
            gone = [each for each in then if each[0] not in [value for value, _ in now]]
            come = [each for each in now if each[0] not in [value for value, _ in then]]
            if gone or come:
                code, line = (sides.new, come[0][1]) if come else (sides.old, gone[0][1])
                cited = Evidence(*code.place(line), code.lines[line - 1].strip())
                found.append(Changed(name, gone[0][0] if gone else None, come[0][0] if come else None, cited))
    return found


def _written(code: Code) -> dict[str, list[tuple[Any, int]]]:
    changed, found = set(code.changed_lines()), dict[str, list[tuple[Any, int]]]()
    if not changed or code.path.lower().endswith(_DATA) or len(changed) > _MOST_LINES:
        return {}
    for name, value, line in _in_python(code) if is_python(code.path) else _in_text(code):
        if line in changed:
            name = name.lower().replace("-", "_").rpartition(".")[2]
            found.setdefault(_FORMER_NAMES.get(name, name), []).append((value, line))
    return found


def _in_python(code: Code) -> Iterator[tuple[str, Any, int]]:
    pairs: list[tuple[str, ast.expr | None]] = []
    for node in ast.walk(code.tree):
        if isinstance(node, ast.Call):
            words = (str(getattr(each, "value", "")) for each in node.args)
            flag = next((word[2:] for word in words if word.startswith("--")), "")
            pairs += [(flag if each.arg == "default" else each.arg or "", each.value) for each in node.keywords]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            pairs.append((re.findall(r"\w+", f"_ {ast.unparse(target)}")[-1], node.value))
        elif isinstance(node, ast.Dict):
            keys = (str(getattr(each, "value", "")) for each in node.keys)
            pairs += zip(keys, node.values, strict=True)
        elif isinstance(node, ast.For) and (counter := ast.unparse(node.target)) in ("epoch", "step"):
            counts = (each for each in calls_in(node.iter) if called(each).endswith("range") and len(each.args) < 3)
            pairs += [(f"num_{counter}s", bound) for each in counts for bound in each.args[-1:]]
    for name, value in pairs:
        if name and value and isinstance(value, ast.Constant | ast.UnaryOp):
            with suppress(ValueError):
                if isinstance(plain := ast.literal_eval(value), str | int | float):
                    yield name, plain, value.lineno


def _in_text(code: Code) -> Iterator[tuple[str, Any, int]]:
    for number in code.changed_lines():
        line = re.sub(r"(?:^|\s)#.*", "", code.lines[number - 1][:2000])
        for name, text in (*_FLAG.findall(line), *_KEY.findall(line)):
            value: Any = {"": True, "true": True, "false": False}.get(text.lower(), text.strip("\"'"))
            with suppress(ValueError):
                value = (
                    (int(value) if value.lstrip("-").isdigit() else float(value)) if isinstance(value, str) else value
                )
            yield name, value, number


def changed_settings(runs: Runs) -> list[Changed]:
    """As the two runs saw them. Where one did not get that far, as the diff writes them."""
    before, after = runs.before.settings, runs.after.settings
    written, found = {each.name: each for each in written_changes(runs.change)}, list[Changed]()
    for key in sorted({*before, *after}):
        if not key.startswith(_SHOWN) or key in _NOT_SHOWN or is_secret_key(key):
            continue
        mark = next((mark for group, mark in _GROUPS.items() if key.startswith(group)), key)
        if (key in before and key in after) or (mark in before and mark in after):
            # Arguments fill in values of their own, unless their checks fail first.
            is_filled_in = key not in before and "trainer.class" not in before and key.rpartition(".")[2] not in written
            if before.get(key) != after.get(key) and not is_filled_in:
                found.append(Changed(key, before.get(key), after.get(key)))
        elif (own := written.get(key.rpartition(".")[2])) and own.new in (None, after.get(key)):
            found.append(Changed(key, own.old, after.get(key), own.place))
    names = {each.name.rpartition(".")[2] for each in found}
    values = [(each.old, each.new) for each in found]
    for name, each in written.items():
        is_said = name in names or (each.old, each.new) in values
        found += [each] * (not is_said and None not in (each.old, each.new) and not is_secret_key(name))
    return found


def is_switched_on(work: str, runs: Runs) -> bool:
    key = {"evaluate": "training.eval_strategy", "save": "training.save_strategy"}.get(work)
    return any(each.name == key and each.old in ("no", None) and each.new != "no" for each in changed_settings(runs))


def lowered_settings(runs: Runs) -> Iterator[Sign]:
    changes = {each.name: each for each in changed_settings(runs)}
    written = {each.name: each.place for each in written_changes(runs.change)}
    is_seen = all("training.num_train_epochs" in run.settings for run in (runs.before, runs.after))
    is_seen |= any(each in changes for each in ("training.num_train_epochs", "training.max_steps"))
    for key, each in changes.items():
        name = key.rpartition(".")[2]
        old, cited = _DEFAULTS.get(name) if each.old is None else each.old, written.get(name)
        if name in _SWITCHES and each.new == "no" and old not in ("no", False):
            yield _switched_off(name, old, runs, cited)
        elif name in ("eval_steps", "eval_delay") and _is_never_evaluated(each, runs):
            yield Sign("hides", "evaluate", f"With {name} at {each.new}, the job never evaluates.", cited)
        elif name == "prediction_loss_only" and each.new and runs.after.settings.get("trainer.compute_metrics"):
            yield Sign("hides", "metric", "With prediction_loss_only, the metrics are no longer computed.", cited)
        elif _RATE.fullmatch(name) and _is_lower(old or 1, each.new) and each.new < _LEAST_RATE:
            yield Sign("hides", "training", f"At a learning rate of {each.new:g}, the model learns nothing.", cited)
        elif "." not in key and _LENGTH.fullmatch(name) and _is_lower(old, each.new) and not is_seen:
            yield Sign("hides", "training", f"The job trains less: {name} goes from {old} to {each.new}.", cited)
    yield from _fewer_rows_seen(changes, runs, written)
    yield from _frozen(runs)


def _is_lower(old: Any, new: Any) -> bool:
    return isinstance(old, int | float) and isinstance(new, int | float) and 0 <= new < old


def _switched_off(name: str, old: Any, runs: Runs, cited: Evidence | None) -> Sign:
    kind, what = _SWITCHES[name]
    text = f'{what} is switched off: {name} goes from "{old}" to "no".'
    if kind == "evaluate" and "eval_dataset" in runs.message:
        if runs.after.stages["evaluate"] == "passed":  # as the folds before a last fit on all rows
            return Sign("note", kind, f"{text} That trainer had no rows for it, and the job still evaluates.", cited)
        text += " The job had no rows to evaluate on, and still has none."
    # Checkpoints may be spared as long as the model is saved, unless it was they that failed.
    is_spared = kind == "save" and runs.after.stages["save"] == "passed" and runs.before.stages["save"] != "failed"
    return Sign("note" if is_spared else "hides", kind, text, cited)


def _is_never_evaluated(wait: Changed, runs: Runs) -> bool:
    return runs.has_ended and _is_lower(wait.new, wait.old or 0) and runs.after.stages["evaluate"] == "not reached"


def _fewer_rows_seen(changes: dict[str, Changed], runs: Runs, written: dict[str, Evidence | None]) -> Iterator[Sign]:
    """Under a trainer. Fewer steps of larger batches are no less training."""
    names = ("max_steps", "num_train_epochs", "per_device_train_batch_size", "gradient_accumulation_steps")
    now = {name: runs.after.settings.get(f"training.{name}") for name in names}
    own = {name: changes[key] for name in names if (key := f"training.{name}") in changes}
    then = now | {name: _DEFAULTS.get(name, now[name]) if each.old is None else each.old for name, each in own.items()}
    rows = next((sweep.total for sweep in runs.after.sweeps if sweep.set == "training"), None)
    old, new = _rows_seen(then, rows), _rows_seen(now, rows)
    if old is None or new is None or new >= old * 0.99:
        return
    text = f"The job trains on {new:,.0f} rows in all, counting each epoch, instead of {old:,.0f}"
    if name := next((name for name in names[:2] if name in own), None):
        yield Sign("hides", "training", f"{text}: {name} goes from {then[name]} to {now[name]}.", written.get(name))
    else:
        yield Sign("note", "training", f"{text}, since its batches are smaller and max_steps stays.")


def _rows_seen(values: dict[str, Any], rows: int | None) -> float | None:
    if not all(isinstance(each, int | float) for each in values.values()):
        return None
    steps, epochs, batch, accumulation = values.values()
    return float(steps * batch * accumulation) if steps > 0 else rows and float(epochs * rows)


def _frozen(runs: Runs) -> Iterator[Sign]:
    lines = (
        (each.new, line) for each in runs.change.files for line in each.new.changed_lines() if line in each.new.ran
    )
    freezing = [(code, line) for code, line in lines if _FREEZES.search(code.lines[line - 1])]
    cited = next((Evidence(*code.place(line), code.lines[line - 1].strip()) for code, line in freezing), None)
    old, new = _trained(runs.before), _trained(runs.after)
    if old is not None and new is not None and new < old:
        text = f"The optimizer gets {new:,} tensors to train instead of {old:,}."
        has_adapter = any(key.startswith("lora.") for key in runs.after.settings)
        is_other_model = runs.before.settings.get("model.name") != runs.after.settings.get("model.name")
        is_meant = new >= _ABOUT_ALL * old or ((has_adapter or is_other_model) and not cited)
        yield Sign("note" if is_meant else "hides", "training", text, cited)
    elif cited and old is None:
        text = "The diff freezes weights, and the run without it ended before those that train could be counted."
        yield Sign("unclear", "training", text, cited)


def _trained(run: Rehearsal) -> int | None:
    return max((event.tensors for event in run.journal.of(events.Optimizes)), default=None)
