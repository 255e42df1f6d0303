"""The memory of the user's own command: a second run of it, at full size on the simulated GPU."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ftlog.diagnosis.findings import Finding
from ftlog.diagnosis.rules.library import Library
from ftlog.run.settings import Change
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_probe.device.meta.remarks import OF_WEIGHTS, OTHER_TRAINING
from ftlog_probe.device.meta.sharding.layout import Layout, NotModelledError
from ftlog_repro.engine import rehearsal
from ftlog_repro.engine.account import why_it_gave_up, with_releases
from ftlog_repro.engine.launch import Terms
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.memory import plan
from ftlog_repro.memory.estimate import EVAL_BATCHES, MOST_EVAL_BATCHES, estimate_of, sharded_as
from ftlog_repro.memory.fit import Fit
from ftlog_repro.memory.forecast import Forecast, as_compiled, as_upper_bound, finding_of, with_doubt, without_verdict
from ftlog_repro.memory.head_start import HeadStart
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
    """A GPU was named, so without a verdict on it the rehearsal is not ok."""
    finding = too_large(memory, library)
    findings = (*run.findings, *filter(None, [finding]))
    if memory.verdict == "unknown":
        doubt = f"The command ran to its end, but whether it fits the GPU cannot be told. {memory.doubt}"
        return replace(run, findings=findings, doubts=(*run.doubts, doubt))
    return replace(run, findings=findings, skipped=tuple(what for what in run.skipped if what != rehearsal.FIT))


def measure(
    command: Sequence[str],
    config: Config,
    terms: Terms,
    small: Rehearsal,
    logged: Sequence[float] | None = None,
    ahead: HeadStart | None = None,
    **sizes: Any,
) -> Forecast:
    """`sizes` may hold a `batch` or a `length` to try in place of the command's own."""
    skipped = {event.feature: event.what for event in small.journal.of(events.Skipped)}
    if left_out := next((what for feature, what in skipped.items() if feature in _NOT_MODELLED), None):
        return Forecast(doubt=f"The memory is not modelled with {left_out}.")
    try:
        layout, config = _with_engines(config, small, skipped)
    except NotModelledError as error:
        return Forecast(doubt=_sentence(str(error)))
    config = replace(_informed(config, small, is_logged=bool(logged)), logged_request=logged, **sizes)
    launched, journal = (ahead and ahead.finish(config)) or rehearsal.run_once(command, config, terms)
    reports = [*{event.pid: event for event in journal.of(events.Measured)}.values()]
    why_not = _why_not(journal, launched.stopped, launched.output)
    if not reports:
        return Forecast(doubt=_sentence(why_not or "no step was taken on the GPU"))
    found = max(reports, key=lambda each: max(each.training, each.evaluation))
    result = estimate_of(found, config, layout, config.gpu_memory)
    is_trained = any(each.is_trained for each in reports)
    if not is_trained and result.verdict != "exceeds":
        return Forecast(doubt=_sentence(why_not or "no step was taken on the GPU"))
    memory = Forecast(result, result.verdict, smallest_gpu=smallest_gpu(result), batch=found.batch)
    if gap := _not_measured(reports, small, config, why_not):
        memory = with_doubt(memory, gap) if memory.verdict == "fits" else replace(with_doubt(memory, gap), notes=(gap,))
    memory = replace(memory, notes=(*memory.notes, *(note for note in found.notes if note != OTHER_TRAINING)))
    if OTHER_TRAINING in found.notes:
        memory = without_verdict(memory, OTHER_TRAINING)
    for note in found.bounds:
        memory = as_upper_bound(
            memory, note, "The figure is an upper bound, and that would not fit.", note in OF_WEIGHTS
        )
    return as_compiled(memory) if "compile" in skipped else memory


def _informed(config: Config, small: Rehearsal, is_logged: bool) -> Config:
    """With what the miniature saw."""
    sites: dict[str, tuple[bool, int]] = {}
    for event in small.journal.of(events.Called):
        sites[event.site] = (True, sites[event.site][1]) if event.site in sites else (False, event.backwards)
    batches = (MOST_EVAL_BATCHES if is_logged else EVAL_BATCHES) if small.stages["evaluate"] == "passed" else 0
    batched = [asdict(event) for event in small.journal.of(events.Batched)]
    return replace(
        config, eval_batches=batches, sites=sites, batched=batched, has_trainer="trainer.class" in small.settings
    )


def _not_measured(reports: list[events.Measured], small: Rehearsal, config: Config, why_not: str) -> str:
    passed, since = {site for each in reports for site in each.sites}, f", since {why_not}" if why_not else ""
    if missed := next((event for event in small.journal.of(events.Called) if event.site not in passed), None):
        place = f" at {Path(missed.place['path']).name}:{missed.place['line']}" if missed.place else ""
        since = since or ", since on weights with no values the run does not come there"
        return _sentence(f"the model's call{place} was not measured{since}")
    if config.has_trainer and config.eval_batches and why_not and not any(each.evaluation for each in reports):
        return _sentence(f"evaluation was not measured{since}")
    if not all(each.is_swept for each in reports):
        return "A larger batch may lie among the rows that --sweep left out."
    if not all(each.is_evaluation_known for each in reports):
        return "The predictions that evaluation collects grow further than was simulated."
    return ""


def _sentence(text: str) -> str:
    return f"{text[0] if text.startswith('ftlog') else text[0].upper()}{text[1:].rstrip('.')}."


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
            remarks.append(f"The largest {name} cannot be told. {_sentence(str(error))}")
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
    if ("sharding" in skipped or small.journal.of(events.Sharded)) and not (layout and is_trainer):
        raise NotModelledError("sharding is modelled only where a Trainer's arguments or its launcher set it up")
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
    return stopped or (f"on weights with no values the run ends with {errors[0]}" if errors else "")
