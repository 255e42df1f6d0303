"""Whether a run that passes rules a cause out. It does only if all that the cause rests on was seen."""

from collections.abc import Iterator

from ftlog.base.versions import series
from ftlog.diagnosis.rules.conditions import observe
from ftlog.diagnosis.rules.rule import Condition, Refutation, Rule
from ftlog.diagnosis.scene import RunLog, Scene
from ftlog.run.settings import Settings

_MAY_DIFFER = " (the run may have had another value, as through a flag or a file)"
_OWN_CODE = {
    "trainer.overrides": "your Trainer subclass",
    "trainer.compute_loss_func": "your own loss",
    "trainer.formatting_func": "your formatting function",
    "data.own_rows": "the code that shapes your rows",
}
_OTHER_MACHINERY = {
    "model.own_class": "your own model class",
    "model.loader": "the library that loads your model",
    "training.deepspeed": "DeepSpeed",
    "training.fsdp": "FSDP",
}


def holds(condition: Condition, settings: Settings) -> bool:
    return observe(condition, Scene(RunLog(), settings)) is not None


def doubt(rule: Rule, settings: Settings) -> str:
    """Why a passing run does not rule the cause out, as a clause. Empty if it does."""
    experiment = rule.experiment
    refutations = [refutation for refutation in experiment.refuted_by if holds(refutation.when, settings)]
    if not refutations or any(holds(condition, settings) for condition in experiment.blind_when):
        return "this fault can lie in code, rows or releases that a stand-in run does not have"
    # The simulator follows the case's releases. Any other run is on the installed ones.
    releases = [] if experiment.engine == "simulated" else list(_other_releases(settings))
    if any(_gaps(refutation, settings, releases) == ([], []) for refutation in refutations):
        return ""
    nearest = min(refutations, key=lambda refutation: sum(key not in settings for key in refutation.seen))
    lacking, unseen = _gaps(nearest, settings, releases)
    clauses = [f"it lacks {', '.join(lacking)}"] if lacking else []
    clauses += [f"{', '.join(unseen)} {'was' if len(unseen) == 1 else 'were'} not seen"] if unseen else []
    return ", and ".join(clauses)


def own_code(settings: Settings) -> list[str]:
    """What of the user's run the stand-in lacks."""
    parts = [name for key, name in _OWN_CODE.items() if settings.get(key) or key in settings.unresolved]
    parts += ["your own loop"] if settings.get("loop") == "manual" else []
    parts += ["your own collator"] if settings.get("trainer.collator.class") == "custom" else []
    return [*parts, *settings.get("model.unread", ()), *settings.get("data.unread", ())]


def _gaps(refutation: Refutation, settings: Settings, releases: list[str]) -> tuple[list[str], list[str]]:
    """What the stand-in run lacks, and the settings that were not seen."""
    lacking = [name for key, name in _OTHER_MACHINERY.items() if settings.get(key) or key in settings.unresolved]
    if not refutation.despite_own_code:
        lacking += [*own_code(settings), *releases]
    origin = settings.origin("model.name")
    may_be_mentioned = refutation.model_may_be_mentioned and origin and origin.kind == "mentioned"
    unseen = [
        key + (_MAY_DIFFER if key in settings and settings[key].origin.may_differ else "")
        for key in refutation.seen
        if not settings.is_seen(key) and not (may_be_mentioned and key.startswith("model.config."))
    ]
    return lacking, unseen


def _other_releases(settings: Settings) -> Iterator[str]:
    for library in ("transformers", "peft", "trl"):
        own, installed = settings.get(f"environment.{library}"), settings.get(f"installed.{library}")
        if own and series(own) != series(installed):
            yield f"your {library} {own}"
