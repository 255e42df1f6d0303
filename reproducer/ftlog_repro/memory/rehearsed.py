"""The memory of the user's own command: a second run of it, at full size on the simulated GPU."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any

from ftlog.diagnosis.findings import Finding
from ftlog.diagnosis.rules.library import Library
from ftlog.run.settings import Change
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_probe.device.meta.sharding.layout import Layout, NotModelledError
from ftlog_repro.engine import rehearsal
from ftlog_repro.engine.account import why_it_gave_up, with_releases
from ftlog_repro.engine.launch import Terms
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.memory import plan
from ftlog_repro.memory.estimate import EVAL_BATCHES, MOST_EVAL_BATCHES, estimate_of, sharded_as
from ftlog_repro.memory.fit import Fit
from ftlog_repro.memory.forecast import Forecast, finding_of
from ftlog_repro.memory.headroom import BATCHES, last_that_fits, lengths_for, smallest_gpu
from ftlog_repro.memory.sharded import layout_of

# Of what a rehearsal leaves out, these change the memory.
_NOT_MODELLED = ("parallelism", "engine")
_TAKE_ROWS_WHOLE = ("Trainer", "SFTTrainer")


def too_large(memory: Forecast, library: Library) -> Finding | None:
    if not memory.estimate or memory.verdict not in ("exceeds", "marginal"):
        return None
    found = finding_of(memory.estimate, (), library, is_sure=True)
    return replace(found, notes=("--patch looks for a change to your command that fits.",))


def with_memory(run: Rehearsal, memory: Forecast, library: Library) -> Rehearsal:
    """No figure is no failure of the rehearsal, so it joins what was not run."""
    skipped = [what for what in run.skipped if what != rehearsal.FIT]
    if memory.verdict == "unknown":
        skipped.append(f"{rehearsal.FIT}, since {memory.doubt}")
    finding = too_large(memory, library)
    return replace(run, findings=(*run.findings, *filter(None, [finding])), skipped=tuple(skipped))


def measure(
    command: Sequence[str],
    config: Config,
    terms: Terms,
    small: Rehearsal,
    logged: Sequence[float] | None = None,
    **sizes: Any,
) -> Forecast:
    """`sizes` may hold a `batch` or a `length` to try in place of the command's own."""
    skipped = {event.feature: event.what for event in small.journal.of(events.Skipped)}
    if left_out := next((what for feature, what in skipped.items() if feature in _NOT_MODELLED), None):
        return Forecast(doubt=f"{left_out} is not modelled here")
    try:
        layout, config = _with_engines(config, small, skipped)
    except NotModelledError as error:
        return Forecast(doubt=str(error))
    evaluates = small.stages["evaluate"] == "passed"
    batches = (MOST_EVAL_BATCHES if logged else EVAL_BATCHES) if evaluates else 0
    config = replace(config, eval_batches=batches, logged_request=logged, **sizes)
    launched, journal = rehearsal.run_once(command, config, terms)
    is_complete = not (launched.status or launched.stopped) and journal.of(events.Measured)
    doubt = "" if is_complete else _why_not(journal, launched.stopped, launched.output)
    if not journal.of(events.Measured):
        return Forecast(doubt=doubt)
    found = journal.of(events.Measured)[-1]
    if not found.is_swept:
        doubt = doubt or "a larger batch may lie among the rows that --sweep left no time for"
    if not found.is_evaluation_known:
        doubt = doubt or "the predictions that evaluation collects grow further than was simulated"
    notes = ("Evaluation was not measured.",) if evaluates and not found.evaluation else ()
    result = estimate_of(found, config, layout, config.gpu_memory)
    verdict = "unknown" if doubt and result.verdict == "fits" else result.verdict
    smallest = None if doubt else smallest_gpu(result)
    return Forecast(result, verdict, doubt, smallest_gpu=smallest, notes=notes, batch=found.batch)


def with_headroom(
    memory: Forecast, small: Rehearsal, measure_at: Callable[..., Forecast], progress: Callable[[str], None]
) -> Forecast:
    """Adds the largest batch and length that fit, or a remark on why one of them cannot be told."""
    if not memory.estimate or memory.doubt:
        return memory
    remarks = [*memory.notes]

    def search(name: str, values: Sequence[int], obstacle: str) -> int | None:
        def fit_at(value: int) -> Fit:
            progress(f"simulating a {name} of {value:,}")
            tried = measure_at(**{name: value})
            if tried.verdict == "unknown":
                raise NotModelledError(tried.doubt)
            return tried.verdict

        try:
            if obstacle:
                raise NotModelledError(obstacle)
            return last_that_fits(values, fit_at)
        except NotModelledError as error:
            remarks.append(f"The largest {name} cannot be told, since {error}.")
            return None

    trainer = small.settings.get("trainer.class", "Trainer")
    makes_rows = "" if memory.batch else "the batches are not made by a loader"
    cuts_rows = "" if trainer in _TAKE_ROWS_WHOLE else f"{trainer} may cut the rows itself"
    batch = search("batch", BATCHES, makes_rows)
    longest = search("length", lengths_for(small.settings), makes_rows or cuts_rows)
    return replace(memory, largest_batch=batch, longest=longest, notes=tuple(remarks))


def _with_engines(config: Config, small: Rehearsal, skipped: Container[str]) -> tuple[Layout | None, Config]:
    """The sharding and the kernels that the miniature left out, for the simulator to model."""
    # Libraries make throwaway arguments too, which have none of them.
    stated = max((event.values for event in small.journal.of(events.Sharding)), key=len, default=dict[str, Any]())
    settings = with_releases(small.settings, small.journal).changed(Change(stated))
    layout, is_trainer = layout_of(settings), "trainer.class" in settings
    if "sharding" in skipped and not (layout and is_trainer):
        raise NotModelledError("sharding is modelled only where a Trainer's arguments or its launcher set it up")
    if "liger" in skipped and (reason := plan.liger_obstacle(settings) or settings.get("trainer.class") != "Trainer"):
        raise NotModelledError(reason if isinstance(reason, str) else "Liger's kernels are modelled only under Trainer")
    return layout, replace(
        sharded_as(config, layout),
        checkpoints=plan.fsdp_checkpoints(settings),
        liger=settings.get("training.liger_kernel_config", {}) if "liger" in skipped else None,
    )


def _why_not(journal: ProbeFolder, stopped: str, output: bytes) -> str:
    if reason := why_it_gave_up(journal):
        return reason
    errors = re.findall(
        r"(?m)^(?:\[rank\d+\]: )?([\w.]*(?:Error|Exception)\b.{0,200})", output.decode(errors="replace")
    )
    return stopped or (
        f"on weights with no values the run ends with {errors[0]}" if errors else "no step was taken on the GPU"
    )
