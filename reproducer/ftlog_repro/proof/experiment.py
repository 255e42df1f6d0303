"""Tests one candidate cause: the case's own facts first, and only then a planted fault."""

from collections.abc import Iterator, Mapping
from typing import Any

from ftlog.diagnosis.phrases import render
from ftlog.diagnosis.rules.matching import Match, fixes_of
from ftlog.diagnosis.rules.rule import Assumption, Rule
from ftlog.diagnosis.scene import Observation, RunLog, Scene
from ftlog.run.failure import Failure, Likeness
from ftlog.run.keys import FAULTS
from ftlog.run.settings import Change, Settings
from ftlog_repro.proof.fixes import onward, try_fixes
from ftlog_repro.proof.refutation import doubt, holds
from ftlog_repro.results import Hypothesis, Verdict
from ftlog_repro.standin.attempts import Attempt, Attempts
from ftlog_repro.standin.specs import REBUILT_TRAINERS, spec_of

REAL_MODEL = "Pass --model with the model's folder, or its hub id and --download."
_FROM_THE_MODEL = {"model.config.model_type", "model.config.vocab_size", "tokenizer.length", "tokenizer.folder"}
_NO_MESSAGE = "Give the log itself, or put its error into the case as failure.message."
_SHORT_OF_PROOF: dict[Likeness, str] = {
    "other figures": "The log has the same message with other figures.",
    "reworded": "The log has this fault in other words or in another operation, as another release may put it.",
    "unplaced": "The log's CUDA error does not say what went wrong, so it cannot be held against this one.",
    "different": "The log has another message.",
}


def untestable(rule: Rule, reason: str, engine: str = "cpu") -> Hypothesis:
    checks = (rule.decide,) if rule.decide else ()
    return Hypothesis(rule.class_id, "inconclusive", reason, engine, find_out=checks)


def examine(rule: Rule, given: Settings, engine: str, attempts: Attempts) -> Hypothesis:
    if (kind := given.get("trainer.class")) not in REBUILT_TRAINERS:
        return untestable(rule, f"Only Trainer, Seq2SeqTrainer and SFTTrainer can be rebuilt, not {kind}.", engine)
    signs = (rule.class_id, *rule.experiment.shows_as)
    last = attempts.run(given, engine, f"{rule.class_id}: the case as it is")
    if last.fails_with(*signs):
        # A script may hold several faults of one class, and the logged one need not come first here.
        met = (each for each in onward(last, attempts) if each.fails_with(*signs))
        logged = next((each for each in met if _likeness(rule, given, each) != "different"), None)
        return _reproduced(rule, given, logged, attempts) if logged else _another_error(rule, last)
    blocked = None if last.passed else last
    for plant, planted in _plants(rule, last.settings):
        last = attempts.run(given.changed(Change(planted)), engine, f"{rule.class_id}: with {', '.join(planted)}")
        if last.fails_with(*signs):
            if _log_shows(plant, given):
                return _reproduced(rule, given, last, attempts)
            return _reproduced(rule, given, last, attempts, planted, (plant.find_out,))
        blocked = blocked or (None if last.passed else last)
    return _not_reproduced(rule, blocked or attempts.run(given, engine, ""), last)


def _plants(rule: Rule, settings: Settings) -> Iterator[tuple[Assumption, dict[str, Any]]]:
    """Each fault that the case leaves open, with the values that it adds."""
    for plant in rule.experiment.assume:
        values = {name: value for key, value in plant.set.items() if (name := render(key, settings.as_dict()))}
        settled = {key for key in values if settings.is_seen(key) or (key in FAULTS and key in settings)}
        is_denied = any(settings.get(key) != values[key] for key in settled)
        planted = {key: value for key, value in values.items() if key not in settled}
        if planted and not is_denied and holds(plant.when, settings):
            yield plant, planted


def _log_shows(plant: Assumption, settings: Settings) -> bool:
    phrases = plant.shown_by
    return any(phrase.search(frame) is not None for phrase in phrases for frame in settings.get("failure.frames", ()))


def _likeness(rule: Rule, given: Settings, met: Attempt) -> Likeness:
    """Of the logged failure and the one that a run met."""
    experiment = rule.experiment
    if not met.fails_with(rule.class_id) or met.outcome.result:  # a run that learns nothing raises nothing
        return "reworded"
    likeness = Failure.of(given).likeness(met.error)
    if likeness in ("unplaced", "unstated") and any(_log_shows(plant, given) for plant in experiment.assume):
        return "twin"  # the frames say what the message does not
    return "same" if likeness == "other figures" and experiment.made_up_figures else likeness


def unproven(rule: Rule, settings: Settings) -> dict[str, Any]:
    """What a verdict on this cause rests on, as far as it is guessed."""
    keys = rule.experiment.rests_on
    return {key: settings.get(key, "a stand-in") for key in keys if not settings.is_fact(key)}


def _another_error(rule: Rule, met: Attempt) -> Hypothesis:
    reason = (
        f"The rebuilt run fails with another error of this class, and never with the logged one: {met.description} "
        "The script may have changed since the log was written."
    )
    return Hypothesis(rule.class_id, "inconclusive", reason, met.engine, spec=spec_of(met.settings))


def _not_reproduced(rule: Rule, own: Attempt, last: Attempt) -> Hypothesis:
    """`own` is the case as it is, or else the first run that did not pass. `last` may hold a planted fault."""
    verdict: Verdict = "inconclusive"
    if own.outcome.stopped:
        reason = f"No verdict, since {own.description}."
    elif not own.passed:
        reason = f"The rebuilt run fails in another way first: {own.description}"
    elif why := doubt(rule, own.settings):
        reason = f"The rebuilt run passes. That rules nothing out, since {why}."
    else:
        verdict, reason = "refuted", f"With the case's settings the run passes ({own.description})"
        if last.outcome.result and "data.longest_row" in last.settings and not last.outcome.result["position_rows"]:
            reason += ", and the model has no position table to overrun"
        reason += "."
    assumed = unproven(rule, own.settings)
    check = () if verdict == "refuted" else (rule.decide or (REAL_MODEL if assumed else ""),)
    return Hypothesis(
        rule.class_id, verdict, reason, own.engine, assumed, tuple(filter(None, check)), spec=spec_of(own.settings)
    )


def _reproduced(
    rule: Rule,
    given: Settings,
    failed: Attempt,
    attempts: Attempts,
    planted: Mapping[str, Any] | None = None,
    find_out: tuple[str, ...] = (),
) -> Hypothesis:
    assert failed.failure
    own = Match(rule, rule.signs[0], Scene(RunLog(), failed.settings), 0, Observation())
    fixes = try_fixes(failed, failed.failure.fixes if failed.fails_with(rule.class_id) else fixes_of(own), attempts)
    planted = {key: given.get(key) for key in FAULTS if key in given} | dict(planted or {})
    assumed = unproven(rule, failed.settings) | planted
    find_out += (REAL_MODEL,) if assumed.keys() & _FROM_THE_MODEL else ()
    likeness = _likeness(rule, given, failed)
    if likeness == "unstated":
        assumed["failure.message"] = failed.description
        find_out += (_NO_MESSAGE,)
    reason = f"The rebuilt run fails with {failed.description}"
    verdict: Verdict = "confirmed" if likeness in ("same", "twin") and not assumed else "plausible"
    if verdict == "confirmed" and not any(fix.passed or fix.next_failures for fix in fixes):
        verdict, reason = "inconclusive", f"{reason} No fix made it go away, so the cause is not isolated."
    observations = (*failed.observations, *filter(None, [_SHORT_OF_PROOF.get(likeness)]))
    return Hypothesis(
        rule.class_id, verdict, reason, failed.engine, assumed, find_out, observations, fixes,
        is_planted=bool(planted), spec=spec_of(failed.settings),
    )  # fmt: skip
