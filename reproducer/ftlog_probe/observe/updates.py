"""Follows backward passes and optimizer steps: whether anything learns, and a loop that will not end."""

import time
from collections import Counter
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.core.frames import is_importing_a_library
from ftlog_probe.device import sharding
from ftlog_probe.observe.state import mark, run
from ftlog_probe.shrink import replay

_WATCHED_STEPS = 32
_MOST_SECONDS = 150
_counts: Counter[str] = Counter()
_began: list[float] = []
# Each weight that has had a gradient, by its id.
trained: dict[int, Any] = {}
_last_stepped: list[Any] = [None]


def backward(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    if is_importing_a_library():  # unsloth tests itself then
        return original(*args, **kwargs)
    now = time.monotonic() - run.seconds_swept
    _began[:] = _began or [now]
    if not run.is_training and run.steps and now - _began[0] > _MOST_SECONDS:
        mark("train", has_passed=True)
        journal.give_up(
            f"The loop could not be shortened, and was stopped after {run.steps:,} steps. "
            "What follows it was not rehearsed; give the command fewer steps."
        )
    mark("train", has_passed=False)
    run.backwards += 1
    if not run.steps:
        _emit({"backward_passes": run.backwards})
    return original(*args, **kwargs)


def stepped(optimizer: Any, *_: Any) -> None:
    run.steps += 1
    mark("train", has_passed=True)
    _follow_the_model()
    if replay.give_back() or run.steps > _WATCHED_STEPS:
        return
    groups = [(group, [weight for weight in group["params"] if _learns(weight)]) for group in optimizer.param_groups]
    trained.update((id(weight), weight) for _, weights in groups for weight in weights)
    _counts["steps"] += 1
    _counts["steps_with_gradient"] += any(weights for _, weights in groups)
    _counts["steps_with_rate"] += any(group.get("lr") != 0 for group, _ in groups)
    _emit({**_counts, **_of_the_model(run.model)})


def _follow_the_model() -> None:
    """A job may train one model after another, as for the folds of a cross-validation, and save only the last."""
    earlier, _last_stepped[0] = _last_stepped[0], run.model
    if earlier is not None and run.model is not None and earlier is not run.model:
        for key in {*map(id, earlier.parameters())} - {*map(id, run.model.parameters())}:
            trained.pop(key, None)


def _learns(weight: Any) -> bool:
    # Rewards for a random model's answers are often all equal, which rightly gives a gradient of 0.
    return weight.grad is not None and (run.has_generated or weight.grad.is_sparse or bool(weight.grad.any()))


def _of_the_model(model: Any) -> dict[str, Any]:
    if model is None or sharding.running:  # the optimizer then holds shards, and not the model's weights
        return {}
    adapter = [weight for name, weight in model.named_parameters() if "lora_" in name and weight.requires_grad]
    found: dict[str, Any] = {"adapter_learns": any(id(weight) in trained for weight in adapter)} if adapter else {}
    try:
        tables = [table for table in (model.get_input_embeddings(), model.get_output_embeddings()) if table is not None]
    except NotImplementedError:
        return found
    found["token_tables"] = [name.rpartition(".")[2] for name, part in model.named_modules() if part in tables]
    found["tables_are_tied"] = len({id(getattr(table, "weight", table)) for table in tables}) == 1
    return found | {"embeddings_learn": any(id(weight) in trained for table in tables for weight in table.parameters())}


def _emit(values: dict[str, Any]) -> None:
    journal.observed({f"seen.{name}": value for name, value in values.items()})
