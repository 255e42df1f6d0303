"""The simulator of this process, how far the job has come in it, and what it reports. It imports torch only once the job has.

The run ends once training has taken two steps, and every site at which the miniature called a model has been passed.
"""

import atexit
import gc
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ftlog_probe.core import config, events, journal
from ftlog_probe.core.releases import imitated
from ftlog_probe.device.meta import remarks, resuming
from ftlog_probe.device.meta.allocator import has_expandable_segments
from ftlog_probe.device.meta.sharding import layout
from ftlog_probe.device.ranks import ranks_asked
from ftlog_probe.observe.state import STEPS

if TYPE_CHECKING:
    from ftlog_probe.device.meta.phases import Phases
    from ftlog_probe.device.meta.simulator import Simulator

# By then a loop has been through its body with the outputs that stand in for a call's, too.
_VISITS_OF_A_LOOP = 4
_PASSED_OVER = "fails on weights with no values, so the figure leaves it out, and any later one that does."


@dataclass
class Progress:
    replicas: int = 1  # as a library that starts its own ranks has them
    calls: int = 0
    backwards: int = 0
    steps: int = 0
    steps_of: "WeakKeyDictionary[Any, int]" = field(default_factory=WeakKeyDictionary)
    # Whether the peak since the last `end_stretch` is training's, and where in the trace that was.
    is_training: bool = True
    start: int = 0
    has_trained_model: bool = False
    is_in_call: bool = False  # still so after one that failed
    is_in_trainer: bool = False
    is_in_trainers_evaluation: bool = False
    is_loaded_whole: bool = False  # not under zero.Init
    visits: Counter[str] = field(default_factory=Counter)
    left: set[str] = field(default_factory=set)  # the sites whose loop has been seen to go on or to end
    cut: set[str] = field(default_factory=set)  # those whose loop a failure ended first
    unstepped: str = ""  # the site of the last call, if it had gradients and its training is not yet measured
    has_passed_over: bool = False

    @property
    def is_settled(self) -> bool:
        """Further steps would take no more memory."""
        return bool(self.steps) and all(steps >= STEPS for steps in self.steps_of.values())

    @property
    def due(self) -> list[int]:
        """For each site that is still to be passed, the backward passes that the miniature took to reach it."""
        passed = self.passed
        return [backwards for site, (_, backwards) in config.final().sites.items() if site not in passed]

    @property
    def passed(self) -> set[str]:
        repeating = {site for site, (repeats, _) in config.final().sites.items() if repeats}
        seen = {site for site, count in self.visits.items() if site not in repeating or count >= _VISITS_OF_A_LOOP}
        return (self.left | seen) - self.cut

    def cut_short(self, lines: set[str]) -> None:
        """The loops with these lines are not taken up again, so what they would collect or train stays unknown."""
        for site, (repeats, _) in config.final().sites.items():
            is_open = site == self.unstepped or (repeats and site not in self.left)
            if is_open and site in self.visits and any(line in site for line in lines):
                self.cut.add(site)

    def pass_visited(self) -> None:
        self.left.update(self.visits)


result, progress = events.Measured(), Progress()
preparations: list[Callable[[Any], None]] = []  # what adapters do to the model before it is measured


@cache
def simulator() -> "Simulator":
    from ftlog_probe.device.meta.simulator import CannotSimulateError, install

    try:
        return install(config.get().gpu_capability, config.get().has_flash, imitated("torch"))
    except CannotSimulateError as error:
        journal.give_up(f"The simulator cannot run, since {error}.")


@cache
def phases() -> "Phases":
    from ftlog_probe.device.meta.phases import Phases

    found = Phases(simulator().ledger, config.get().logged_request)
    result.nearest = found.nearest
    return found


def is_counting() -> bool:
    return bool(phases.cache_info().currsize)


def remark(sentence: str, is_upper_bound: bool = False) -> None:
    """For the report. An upper bound that does not fit gives no verdict, unless weights and state alone are too large."""
    if sentence not in (known := result.bounds if is_upper_bound else result.notes):
        known.append(sentence)


def keep_value(moved: Any, tensor: Any) -> None:
    """A loop moves its first batch before the counting begins, and its mask decides on the attention kernel."""
    if simulator.cache_info().currsize and not simulator().counting.values.knows(moved):
        simulator().counting.values.remember(moved, tensor)


def begin(model: Any, trains: bool, frozen: Sequence[Any] = ()) -> None:
    """Books what is on the GPU by now, and counts from here on. A model may be evaluated before another trains.

    `frozen` are further models that its trainer shards.
    """
    import torch

    gpu, wanted, is_first = simulator(), config.get(), not is_counting()
    _prepare(model) if trains else gpu.hold(model)  # first and in its own order, since the segments depend on that
    if trains and wanted.layout:
        result.offloaded += sum(gpu.shard_frozen(each, _layout(*wanted.layout)) for each in frozen)
        if not is_first:
            remark(remarks.UNSHARDED_AT_FIRST, is_upper_bound=True)
    held = gpu.ledger.live
    if _others_on_gpu(model):
        gc.collect()  # which takes long
        modules, tensors = (
            [each for each in _others_on_gpu(model) if torch.is_tensor(each) is kind] for kind in (False, True)
        )
        for other in modules:
            gpu.hold(other)  # a reference model or a teacher
        if trains and wanted.layout and gpu.ledger.live > held:
            remark(remarks.WHOLE_FURTHER_MODEL, is_upper_bound=True)
        for tensor in () if wanted.layout else tensors:
            gpu.ledger.add(tensor, "load", "activations")  # rows that were moved there, or a loop's own state
    phases().follow(model)
    if is_first:
        gpu.ledger.restart_peak()
        gpu.counting.__enter__()
        atexit.register(_report_at_exit)
        resuming.install(_passes_over)
    if trains and progress.is_loaded_whole and wanted.layout and wanted.layout[1].get("stage") == 3:
        whole = sum(weight.nbytes for weight in model.parameters())
        gpu.ledger.touch(max(whole - gpu.ledger.live, 0), "weights")  # DeepSpeed moves it there, and then shards it


def _layout(kind: str, options: Any) -> Any:
    return getattr(layout, kind)(**options)


def goes_on_after(error: BaseException) -> bool:
    """For a notebook, whose errors reach no hook. It runs the rest of the cell."""
    return is_counting() and resuming.after(error, _passes_over)


def _passes_over(place: str, loops: set[str]) -> bool:
    """Whether the script goes on after a statement that failed. Within a training, the figure would then lack a part."""
    progress.cut_short(loops)
    is_between = (result.is_trained or not progress.has_trained_model) and not progress.unstepped
    if not is_between or progress.is_in_trainer or progress.is_in_trainers_evaluation or progress.is_in_call:
        return False
    if not progress.has_passed_over:
        remark(f"The statement at {place} {_PASSED_OVER}")
    progress.has_passed_over = True
    progress.pass_visited()
    end_stretch()
    finish_if_done()
    return True


def _others_on_gpu(model: Any) -> list[Any]:
    """The modules and plain tensors there that are not booked yet."""
    import torch

    kinds, own, ledger = (torch.nn.Module, torch.Tensor), set(model.modules()), simulator().ledger

    def is_new(found: Any) -> bool:
        if isinstance(found, torch.Tensor):
            return type(found) is torch.Tensor and found.is_meta and not ledger.has(found)
        return found not in own and any(each.is_meta and not ledger.has(each) for each in found.parameters(False))

    return [each for each in gc.get_objects() if issubclass(type(each), kinds) and is_new(each)]


def _prepare(model: Any) -> None:
    gpu, wanted = simulator(), config.get()
    if wanted.layout and progress.has_trained_model:
        journal.give_up("A second sharded training is not modelled.")
    progress.has_trained_model = True
    for prepare in preparations:
        prepare(model)
    if wanted.layout:
        result.offloaded = gpu.shard(model, _layout(*wanted.layout))
        return
    gpu.hold(model)
    if (wanted.replicas or ranks_asked() or progress.replicas) > 1:  # DDP's buckets hold each gradient again
        gpu.ledger.keep(sum(weight.nbytes for weight in model.parameters() if weight.requires_grad), "gradients")


def note_backward() -> None:
    progress.backwards, progress.is_training = progress.backwards + 1, True
    progress.pass_visited()
    result.steps = result.steps or [progress.start]
    if progress.has_passed_over:
        remark(remarks.OTHER_TRAINING)
    if is_counting():
        phases().phase = "training"


def note_step(optimizer: Any, *_: Any) -> None:
    if not is_counting():
        return
    progress.steps += 1
    progress.steps_of[optimizer] = progress.steps_of.get(optimizer, 0) + 1
    if (
        progress.steps_of[optimizer] >= STEPS
    ):  # in its first step, the optimizer's state has not yet met the activations
        progress.unstepped = ""
    if progress.steps_of[optimizer] == len(result.steps) <= STEPS:
        result.steps.append(len(simulator().ledger.trace))
    if progress.is_settled and not progress.is_in_trainer:
        end_step()


def end_step() -> None:
    """Of a training that has settled. The first is reported at once, in case the run gets no further."""
    is_first, result.is_trained = not result.is_trained, True
    end_stretch()
    if not progress.is_in_trainer:
        finish_if_done()
    if is_first and (progress.due or config.final().eval_batches):
        report()


def end_stretch(peak: int = 0, uses: dict[str, int] | None = None) -> None:
    """Books the peak since the last call, or a higher one that was worked out, to training or to evaluation."""
    if not is_counting():
        return
    ledger = simulator().ledger
    peak = max(peak, ledger.peak)
    if peak > max(result.training, result.evaluation):
        result.uses = uses or ledger.at_peak
    if progress.is_training:
        result.training = max(result.training, peak)
    else:
        result.evaluation = max(result.evaluation, peak)
    progress.start = len(ledger.trace)
    ledger.restart_peak()


def report() -> None:
    ledger, sites = simulator().ledger, [*progress.passed]
    journal.emit(
        replace(result, trace=ledger.trace, needed=ledger.needed, sites=sites, expandable=has_expandable_segments())
    )


def finish_if_done() -> None:
    """The rest of the script would work on weights that have no values."""
    if result.is_trained and not progress.due:
        report()
        os._exit(0)


def _report_at_exit() -> None:
    if not hasattr(sys, "last_value"):  # no exception cut a loop short
        result.is_trained |= bool(progress.backwards)
        progress.pass_visited()
    end_stretch()
    report()
