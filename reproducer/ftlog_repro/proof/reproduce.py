"""From a case to a verdict on each of its candidate causes."""

from pathlib import Path
from typing import Any

from ftlog.base.errors import InputError
from ftlog.diagnosis.findings import UNKNOWN_CLASS
from ftlog.diagnosis.rules.library import Library
from ftlog.diagnosis.rules.rule import Rule
from ftlog.run.settings import Origin, Settings
from ftlog_repro.proof.experiment import examine, untestable
from ftlog_repro.proof.out_of_memory import examine_memory
from ftlog_repro.proof.real_gpu import weighed, with_real_runs
from ftlog_repro.results import VERDICTS, Hypothesis, Reproduction
from ftlog_repro.standin.attempts import Attempts
from ftlog_repro.standin.facts import Facts, version_notes
from ftlog_repro.standin.local_gpu import usable_gpu

_CANNOT_SHOW = "A stand-in run on one machine cannot show this failure."
_SHRUNKEN_RUN_BYTES = 3 << 30


def reproduce(
    settings: Settings,
    attempts: Attempts,
    engine: str | None = None,
    data: Path | None = None,
) -> Reproduction:
    """Without `engine`, each cause gets the one that its rule names."""
    candidates = _candidates(settings, attempts.library)
    if not candidates:
        reason = "No rule explains this failure, so there is no cause to test."
        return Reproduction((Hypothesis(UNKNOWN_CLASS, "inconclusive", reason),))
    if not any(rule.has_experiment for rule in candidates):
        return Reproduction(tuple(untestable(rule, _CANNOT_SHOW) for rule in candidates))
    survey = _survey(data, settings, attempts.facts) if data else {}
    hypotheses = [_examine(rule, settings, engine, attempts) for rule in candidates]
    hypotheses.sort(key=lambda hypothesis: VERDICTS.index(hypothesis.verdict))
    notes = (*attempts.facts.notes, *version_notes(settings), *survey.get("notes", ()))
    return Reproduction(tuple(hypotheses), notes, tuple(survey.get("offending", ())))


def _examine(rule: Rule, settings: Settings, engine: str | None, attempts: Attempts) -> Hypothesis:
    if not rule.has_experiment:
        return untestable(rule, _CANNOT_SHOW)
    stand_in = rule.experiment.engine
    gpu = usable_gpu() if engine in (None, "cuda") else None
    if stand_in == "simulated":
        if engine not in (None, "simulated", "cuda"):
            return untestable(rule, "A shrunken run cannot run out of memory; leave --engine out.", engine)
        simulated = examine_memory(rule, settings, attempts)
        return (
            with_real_runs(simulated, settings, attempts, gpu) if gpu and not rule.experiment.in_pieces else simulated
        )
    if engine == "simulated":
        return untestable(
            rule, "The simulator computes no values, so it shows only memory; leave --engine out.", engine
        )
    if gpu and (engine or gpu.free_bytes >= _SHRUNKEN_RUN_BYTES):
        real = weighed(examine(rule, settings, "cuda", attempts), rule, attempts.facts.complete(settings), gpu)
        # A busy GPU or a broken driver must not cost the answer that a CPU can give.
        if engine or real.verdict != "inconclusive":
            return real
    return examine(rule, settings, stand_in, attempts)


def _survey(data: Path, settings: Settings, facts: Facts) -> dict[str, Any]:
    """Puts what the user's rows show into the settings."""
    complete = facts.complete(settings)
    table = facts.inspect(complete, is_small=False).vocab_size
    survey = facts.worker.call("rows.survey", path=data.resolve(), values=complete.as_dict(), table=table)
    if "problem" in survey:
        raise InputError(f"cannot read {data}: {survey['problem']}; --data takes JSON Lines, CSV, Parquet or text")
    seen = settings.get("data.seen_label")
    for key, value in survey["facts"].items():
        is_labels = key == "data.label_range"
        is_reshaped = settings.get("data.own_labels" if is_labels else "data.own_rows") or settings.get("data.unread")
        if is_labels and isinstance(seen, int) and not value[0] <= seen <= value[1]:
            survey["notes"].append(f"The log names the label {seen}, which is not in the file as it stands.")
        elif is_labels and settings.get("data.own_labels"):
            settings.offer(key, value, Origin("assumed", str(data)))
        else:
            may_differ = bool(is_reshaped or key in survey["unseen"])
            settings.put(key, value, Origin("given", str(data), may_differ=may_differ))
    return survey


def _candidates(settings: Settings, library: Library) -> list[Rule]:
    class_id = settings.get("failure.class")
    if not class_id:
        raise InputError(
            "there is no failure to reproduce; give a log that holds one, or set failure.class in the case"
        )
    names = [name for name in (class_id, *settings.get("failure.alternatives", ())) if name != UNKNOWN_CLASS]
    rules = [library.find(name) for name in names]
    if len(rules) == 1 and rules[0].is_general and not rules[0].has_experiment:
        return [rule for rule in library if rule.family == rules[0].family and rule.has_experiment] or rules
    testable = [rule for rule in rules if rule.has_experiment]
    return testable if rules and rules[0].is_general and testable else rules
