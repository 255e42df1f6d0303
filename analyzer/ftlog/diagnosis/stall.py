"""Distinguishes a hang from a long silent step, by where the ranks of a job stand when nothing has moved."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal, get_args

from ftlog.diagnosis.findings import Confidence, Evidence, Finding
from ftlog.diagnosis.rules.library import Library
from ftlog.diagnosis.silent import silent_faults
from ftlog.run.collectives import Record, Standstill, find_standstill, name_ranks
from ftlog.run.settings import Origin, Settings
from ftlog.sources.probe.standing import Frame, Standing

# "deadlock": ranks wait for each other. "idle": nothing runs. "silent": nothing runs, where a long wait is normal.
# "unclear": something works, or may. "step": a library is at work on a known long step.
Kind = Literal["deadlock", "idle", "silent", "unclear", "step"]
_CONFIDENCE: dict[Kind, Confidence] = {"deadlock": "high", "idle": "medium"}
# By the name of a function on the stack. The first that fits holds.
_STEPS = {
    "saving": r"_?(?:\w+_)?save(?:_\w+)?|push_to_hub|upload_\w+",
    "downloading": r"\w*download\w*|http_get",
    "loading": r"from_pretrained|_?load(?:_\w+)?|read_(?:csv|json|parquet)",
    "preparing data": r"_map_single|iflatmap_unordered|_prepare_dataset|_batch_encode_plus|_encode_plus|batch_encode_plus",
    "compiling": r"compile_fx\w*|_jit_compile|_compile|jit_load",
    "generating": r"generate",
    "importing": r"<import>",
}
_COLLECTIVE_MODULES = ("torch.distributed.distributed_c10d", "torch.nn.parallel.distributed")
_NETWORK_MODULES = ("socket", "ssl", "asyncio", "grpc", "ray")
_PAIRED = {"", "send", "recv"}  # these are meant to differ between ranks
_WHY_SILENT = "on another machine, ended, stopped, or holding Python's lock"
_MOST_PLACES, _MOST_USERS_FRAMES = 8, 3


@dataclass(frozen=True)
class Stall:
    kind: Kind
    summary: str
    evidence: tuple[Evidence, ...] = ()
    notes: tuple[str, ...] = ()
    is_among_ranks: bool = False

    def finding(self, library: Library) -> Finding:
        """Under the class whose rule speaks of ranks that wait. Its advice is about those alone."""
        settings = Settings()
        settings.put("seen.waiting", [self.summary], Origin("seen"))
        found = next(each for each in silent_faults(library, settings) if each.role == "cause")
        found = found if self.is_among_ranks else replace(found, fixes=(), does_not_help=())
        confidence = _CONFIDENCE.get(self.kind, "low")
        return replace(found, summary=self.summary, evidence=self.evidence, notes=self.notes, confidence=confidence)


@dataclass(frozen=True)
class Surroundings:
    """What the standings do not show.

    `other_work` is what another process of the job does, as words after "is". `busy_gpus` is None if it is not known.
    `own_ranks` are those that have been seen in this job, and so are on no other machine.
    """

    other_work: str = ""
    busy_gpus: int | None = 0
    own_ranks: Collection[int] = ()


def judge(standings: Sequence[Standing], around: Surroundings) -> Stall:
    if not standings:
        reason = "It is no Python that ftlog can see into, is stopped, or is in a call that holds Python's lock."
        doing = around.other_work or _gpu_work(around, ())
        summary = f"the job is {doing or 'idle'}, and does not say where it stands"
        return Stall("unclear" if doing else "silent", summary, notes=(reason,))
    size = max(each.ranks for each in standings)
    has_ranks = size > 1 or len({each.rank for each in standings}) > 1
    still, evidence = _standstill(standings, size), _evidence(standings, has_ranks)
    unseen = set(range(size)) - {each.rank for each in standings}
    notes = (f"No answer from {name_ranks(unseen)}: {_WHY_SILENT}.",) if unseen else ()
    is_all_seen = unseen <= set(around.own_ranks)
    if still and still.is_mismatch and not any(each.goes_on for each in standings if each.rank in still.waiting):
        return Stall("deadlock", str(still), evidence, notes, True)
    # A rank that waits for a GPU spins, so only the others' being busy says anything.
    free = [each for each in standings if not _waits(each, still)]
    if not free:
        if not unseen and not still and len({_collective(each.stack) for each in standings} - _PAIRED) > 1:
            return Stall("deadlock", "the ranks are in different collectives", evidence, notes, True)
        may_work = not is_all_seen or around.other_work or (unseen and _gpu_work(around, standings))
        summary = str(still or "every rank that answers waits for the others")
        return Stall("unclear" if may_work else "silent", summary, evidence, notes, True)
    awaited = [each for each in free if still and each.rank in still.absent] or free
    if any(each.is_busy or each.is_awake for each in free if each not in awaited):  # it may be what they wait for
        awaited = free
    gpu_work = _gpu_work(around, [each for each in standings if each not in free])
    doings = {each.pid: _doing(each, around.other_work, gpu_work) for each in awaited}
    kind, doing = max(doings.values(), key=lambda pair: get_args(Kind).index(pair[0]))
    doers = sorted({each.rank for each in awaited if doings[each.pid] == (kind, doing)})
    summary = f"{name_ranks(doers) if has_ranks else 'the job'} {'are' if doers[1:] else 'is'} {doing}"
    if waiting := [each.rank for each in standings if each not in free]:
        call = f" in {next(iter(still.waiting.values()))}" if still else ""
        summary += f", while {name_ranks(waiting)} {'wait' if waiting[1:] else 'waits'}{call}"
    if unseen and kind in ("idle", "silent"):
        kind = "silent" if is_all_seen else "unclear"
    return Stall(kind, summary, evidence, notes, bool(waiting))


def _gpu_work(around: Surroundings, waiting: Sequence[Standing]) -> str:
    """A rank that waits in NCCL spins, and keeps one GPU busy with that."""
    if around.busy_gpus is None:
        return "perhaps waiting for a GPU, whose load cannot be read"
    return "perhaps waiting for a busy GPU" if around.busy_gpus > sum(each.is_busy for each in waiting) else ""


def _standstill(standings: Sequence[Standing], size: int) -> Standstill | None:
    if not any(each.record for each in standings):
        return None
    return find_standstill({each.rank: each.record or Record() for each in standings if each.ranks}, size)


def _waits(standing: Standing, still: Standstill | None) -> bool:
    if standing.goes_on or (still and standing.rank in still.absent):
        return False
    is_open = bool(standing.record and any(call.is_open for call in standing.record.calls))
    return is_open or bool(standing.ranks and _collective(standing.stack))


def _collective(stack: Sequence[Frame]) -> str:
    """The outermost of the deepest frames that can wait for other ranks."""
    name = ""
    for frame in stack:
        if not frame.module.startswith("torch.distributed") and frame.module not in _COLLECTIVE_MODULES:
            break
        name = frame.function if frame.module in _COLLECTIVE_MODULES else name
    return name


def _doing(standing: Standing, other_work: str, gpu_work: str) -> tuple[Kind, str]:
    is_quiet = not (standing.is_awake or other_work or gpu_work)
    for step, names in _STEPS.items():
        if found := next((frame for frame in standing.stack if re.fullmatch(names, _function(frame))), None):
            if not standing.is_busy:
                return ("silent", f"{step}, with no sign of work") if is_quiet else ("unclear", step)
            # The user's own code may loop for ever, whatever its name and whoever calls it.
            is_known = not any(frame.is_users for frame in standing.stack[: standing.stack.index(found) + 1])
            return "step" if is_known else "unclear", step
    if standing.is_busy:
        return "unclear", "computing, in a long step or an endless loop"
    if other_work:
        return "unclear", f"waiting for another program, which is {other_work}"
    if not is_quiet:
        return "unclear", gpu_work or "running now and then, between pauses"
    if _is_in(standing, "torch.distributed.rendezvous") or _is_in(standing, "torch.distributed.elastic.rendezvous"):
        return "unclear", "waiting for the other ranks to start"
    deepest = [frame for stack in (standing.stack, *standing.workers) for frame in stack[:3]]
    if any(frame.module.partition(".")[0] in _NETWORK_MODULES for frame in deepest):
        return "unclear", "waiting for an answer over the network"
    if _is_in(standing, "subprocess") or _is_in(standing, "torch.distributed.elastic"):
        return "silent", "waiting for another program, which is idle"
    if standing.workers and _is_in(standing, "torch.utils.data.dataloader"):
        return "idle", "waiting for an idle DataLoader worker"
    return "idle", "idle"


def _function(frame: Frame) -> str:
    return (
        "<import>"
        if frame.function == "<module>" and not frame.is_users and frame.module != "__main__"
        else frame.function
    )


def _is_in(standing: Standing, package: str) -> bool:
    return any(frame.module.startswith(package) for frame in standing.stack)


def _evidence(standings: Sequence[Standing], has_ranks: bool) -> tuple[Evidence, ...]:
    """Ranks in the same place are listed together, and the odd ones first."""
    alike: dict[tuple[tuple[Frame, ...], str], list[Standing]] = {}
    for each in standings:
        call = each.record.calls[-1] if each.record else None
        last = f"; last collective: {call}, {'open' if call.is_open else 'done'}" if call else ""
        alike.setdefault((each.stack, last), []).append(each)
    evidence: list[Evidence] = []
    for (stack, last), group in sorted(alike.items(), key=lambda item: len(item[1]))[:_MOST_PLACES]:
        who = name_ranks({each.rank for each in group}) if has_ranks else "the job"
        evidence += _cited(stack, who, last)
        if _is_in(group[0], "torch.utils.data.dataloader"):
            fetching = [worker for worker in group[0].workers if any(frame.function == "fetch" for frame in worker)]
            if fetching:
                evidence += _cited(fetching[0], "its DataLoader worker", "")[:1]
    return tuple(evidence)


def _cited(stack: Sequence[Frame], who: str, last: str) -> list[Evidence]:
    """The user's own deepest lines, or a library's where there are none."""
    if not stack:
        return []
    own = [frame for frame in stack if frame.is_users and PurePath(frame.path).parent.name != "bin"]  # a launcher
    first, *callers = own[:_MOST_USERS_FRAMES] or stack[:1]
    deepest = (
        "" if first is stack[0] else f", in {_collective(stack) or stack[0].function} ({stack[0].path}:{stack[0].line})"
    )
    cited = [Evidence(first.path, first.line, first.text, f"{who}{deepest}{last}")]
    return cited + [Evidence(frame.path, frame.line, frame.text) for frame in callers]
