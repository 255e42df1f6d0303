"""What the dataset's columns and the collator leave the model with."""

import re

from ftlog.diagnosis.checks.numerics import never_any_loss
from ftlog.diagnosis.scene import Observation, Scene
from ftlog.run.batches import LABEL_COLUMNS

_ADD_NO_LABELS = ("none", "DataCollatorWithPadding", "DefaultDataCollator")
_BATCH_SIZES = re.compile(r"input batch_size \((\d{1,12})\) to match target batch_size \((\d{1,12})\)")


def no_labels(scene: Scene) -> Observation | None:
    """Neither the dataset nor the collator gives the plain Trainer any labels."""
    settings = scene.settings
    columns = settings.get("data.columns")
    if not columns or any(name in columns for name in LABEL_COLUMNS) or settings.get("trainer.class") != "Trainer":
        return None
    own_loss = "compute_loss" in settings.get("trainer.overrides", ()) or settings.get("trainer.compute_loss_func")
    # A classification set brings its label column along; plain text does not.
    may_be_unseen = settings.get("data.more_columns") and settings.get("model.task") not in ("causal-lm", "masked-lm")
    if own_loss or may_be_unseen or settings.get("trainer.collator.class") not in _ADD_NO_LABELS:
        return None
    note = f"the rows hold {', '.join(map(str, columns))}, and no collator adds labels"
    return Observation({}, scene.cite("data.columns", note))


def labels_for_each_prediction(scene: Scene) -> Observation | None:
    """The loss got a whole number of labels, more than one, for each prediction."""
    found = _BATCH_SIZES.search(scene.folded_message)
    return _multiple(int(found[2]), int(found[1])) if found else None


def predictions_for_each_label(scene: Scene) -> Observation | None:
    """The loss got a whole number of predictions, more than one, for each label."""
    found = _BATCH_SIZES.search(scene.folded_message)
    return _multiple(int(found[1]), int(found[2])) if found else None


def never_a_loss(scene: Scene) -> Observation | None:
    """More than one step is logged, and none has a loss. One batch may be masked by chance."""
    found = never_any_loss(scene)
    return found if found and found.values["steps"] > 1 else None


def nothing_learned(scene: Scene) -> Observation | None:
    """No step has a loss, and the gradient norm is always 0, which an overflow does not bring about."""
    norms = {step.grad_norm for series in scene.log.losses for step in series.steps if step.grad_norm is not None}
    return never_a_loss(scene) if norms == {0} else None


def _multiple(larger: int, smaller: int) -> Observation | None:
    return Observation({"ratio": larger // smaller}) if 0 < smaller < larger and larger % smaller == 0 else None
