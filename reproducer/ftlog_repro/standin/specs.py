"""From a run's settings to what the runner is told."""

from ftlog.base.versions import series
from ftlog.diagnosis.rules.library import built_in
from ftlog.diagnosis.rules.rule import Experiment
from ftlog.run.keys import FAULTS
from ftlog.run.settings import Settings
from ftlog_repro.standin.runner.spec import Controls, Spec

REBUILT_TRAINERS = (None, "Trainer", "Seq2SeqTrainer", "SFTTrainer")
_REDUCES_LOGITS = "trainer.preprocess_logits_for_metrics"


def spec_of(settings: Settings) -> Spec:
    facts = {key: value for key, value in settings.as_dict().items() if not key.startswith(("failure.", "installed."))}
    faults = {key: facts.pop(key) for key in FAULTS if key in facts}
    if facts.get("model.dtype") == "auto":
        facts["model.dtype"] = facts.get("model.config.dtype") or facts.get("model.config.torch_dtype") or "float32"
    reducing = _printed_code(_REDUCES_LOGITS) if facts.get(_REDUCES_LOGITS) else ""
    controls = Controls(keywords=_unproven_keywords(settings), reduce_logits=reducing)
    return Spec(facts, list(settings.unresolved), faults, controls)


def experiment_of(settings: Settings) -> Experiment:
    """What the rule of the case's failure says about testing it."""
    rule = built_in().rules.get(settings.get("failure.class"))
    return rule.experiment if rule else Experiment()


def _printed_code(key: str) -> str:
    return next(fix.code for rule in built_in() for fix in rule.fixes if key in fix.change.set)


def _unproven_keywords(settings: Settings) -> list[str]:
    """The keywords to put to the installed libraries as they are spelled. All others are translated or left out.

    A run that got as far as training has shown that its own libraries take its keywords.
    """
    own, installed = (series(settings.get(f"{section}.transformers")) for section in ("environment", "installed"))
    is_open = settings.get("failure.before_training") or "failure.class" not in settings
    if not experiment_of(settings).passes_keywords and not (is_open and own in (None, installed)):
        return []
    if settings.get("trainer.tool") or settings.get("model.loader"):
        return []  # they go to that tool, which has its own names
    sections = ["model.call."]
    sections += [] if settings.get("trainer.own_arguments") else ["training."]
    sections += [] if "__init__" in settings.get("trainer.overrides", ()) else ["trainer."]
    written = [key for key in settings if settings[key].origin.kind in ("script", "case", "given")]
    return [key for key in (*written, *settings.unresolved) if key.startswith(tuple(sections)) and key not in FAULTS]
