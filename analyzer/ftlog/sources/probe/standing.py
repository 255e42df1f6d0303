"""Where each rank of a running job stands, from two answers of the probe some seconds apart."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ftlog.base.files import shown_path
from ftlog.run.collectives import Record
from ftlog.sources.probe.folder import Document
from ftlog.sources.probe.polling import is_polling

BUSY_SHARE = 0.05
BUSY_BYTES_A_SECOND = 16 << 10
_WAITING_MODULES = ("threading", "queue", "selectors", "multiprocessing", "multiprocess")
# These wake now and then while they wait, however long that is.
_POLLING_MODULES = (
    "torch.utils.data",
    "torch.distributed",
    "torch.multiprocessing",
    "filelock",
    "datasets.utils.py_utils",
)


class Frame(NamedTuple):
    path: str
    line: int
    text: str
    module: str
    function: str
    is_users: bool


@dataclass(frozen=True)
class Standing:
    """`stack` is deepest first. `ranks` is 0 outside a group.

    `is_busy`: it computes or moves data. `is_awake`: its code runs, if only between pauses. Both count its Python
    children too. `goes_on`: its main thread has written or come to another line, so it is not blocked.
    """

    rank: int
    ranks: int
    pid: int
    stack: tuple[Frame, ...]
    record: Record | None
    is_busy: bool
    workers: tuple[tuple[Frame, ...], ...] = ()
    is_awake: bool = False
    goes_on: bool = False


def standings(before: Sequence[Document], now: Sequence[Document]) -> list[Standing]:
    """Of the processes that do the job's work: its ranks, or those that take batches, or its innermost programs."""
    earlier = {_name(answer): answer for answer in before}
    own = [answer for answer in now if not answer["is_worker"]]
    programs = [answer for answer in own if not _is_helper(answer)] or sorted(own, key=lambda each: each["born"])[:1]
    chosen = (
        list({each["rank"]: each for each in sorted(own, key=lambda each: -each["born"]) if each["ranks"]}.values())
        or [answer for answer in own if answer["batches"]]
        or [answer for answer in programs if not any(_is_child(other, answer) for other in programs)]
    )
    found = []
    for answer in sorted(chosen, key=lambda each: each["rank"]):
        family = _family(answer, now)
        is_busy = any(_is_busy(earlier.get(_name(each)), each) for each in family)
        workers = tuple(_stack(each) for each in family if each["is_worker"])
        is_awake = any(_is_awake(earlier.get(_name(each)), each, is_program=each is answer) for each in family)
        who, goes_on = (answer["rank"], answer["ranks"], answer["pid"]), _goes_on(earlier.get(_name(answer)), answer)
        found.append(Standing(*who, _stack(answer), _record(answer), is_busy, workers, is_awake, goes_on))
    return found


def others_work(before: Sequence[Document], now: Sequence[Document], chosen: Sequence[Standing]) -> bool:
    """Whether a Python process beside those is at work, such as a server that the job has started."""
    earlier, pids = {_name(answer): answer for answer in before}, {each.pid for each in chosen}
    counted = {_name(each) for answer in now if answer["pid"] in pids for each in _family(answer, now)}
    others = [(earlier.get(_name(answer)), answer) for answer in now if _name(answer) not in counted]
    return any(_is_busy(*pair) or _is_awake(*pair, is_program=False) for pair in others)


def has_moved(before: Sequence[Document], now: Sequence[Document]) -> bool:
    """Whether a rank has taken a batch, or begun or ended a collective, between two rounds of answers."""
    earlier = {_name(answer): answer for answer in before}
    pairs = [(earlier[_name(answer)], answer) for answer in now if _name(answer) in earlier]
    return any(one["batches"] != other["batches"] or _record(one) != _record(other) for one, other in pairs)


def has_logged(before: Sequence[Document], now: Sequence[Document]) -> bool:
    """Whether a main thread has written, to whichever file, between two rounds of answers."""
    earlier = {_name(answer): answer["threads"][:1] for answer in before}
    pairs = (zip(earlier.get(_name(answer), []), answer["threads"], strict=False) for answer in now)
    return any(one["written"] != other["written"] for pair in pairs for one, other in pair)


def _name(answer: Document) -> tuple[str, int]:
    return answer["host"], answer["pid"]


def _is_child(answer: Document, parent: Document) -> bool:
    return (answer["host"], answer["parent"]) == _name(parent)


def _is_helper(answer: Document) -> bool:
    """As a pool's worker or a tracker's service: it runs no line of the user's, or was started by `multiprocessing`."""
    functions = {(frame["module"], frame["function"]) for frame in answer["stack"]}
    is_forked = any(module.startswith("multiprocess") and name in ("_bootstrap", "main") for module, name in functions)
    return is_forked or not any(frame["is_users"] for frame in answer["stack"])


def _family(head: Document, answers: Sequence[Document]) -> list[Document]:
    family = [head]
    for member in family:
        family += [answer for answer in answers if _is_child(answer, member) and answer not in family]
    return family


def _is_busy(before: Document | None, now: Document) -> bool:
    if before is None:  # it has only just started, or it held the interpreter's lock
        return True
    seconds = now["clock"] - before["clock"]
    computes = now["cpu"] - before["cpu"] > BUSY_SHARE * seconds
    return bool(computes or now["bytes"] - before["bytes"] > BUSY_BYTES_A_SECOND * seconds)


def _is_awake(before: Document | None, now: Document, is_program: bool) -> bool:
    """Launchers and services wake for as long as the job lives, so beside the program only the user's code counts."""
    earlier = {thread["id"]: thread for thread in before["threads"]} if before else {}
    return any(_has_run(earlier.get(thread["id"]), thread, is_program) for thread in now["threads"])


def _has_run(before: Document | None, now: Document, is_program: bool) -> bool:
    """Of a thread. Where the system does not count its switches, nothing shows that it has not."""
    if before is None or now["written"] != before["written"]:
        return True
    if not (is_program or any(frame["is_users"] for frame in now["stack"])):
        return False
    has_woken = now["switches"] != before["switches"] or not now["switches"]
    return has_woken and not (_only_waits(before["stack"]) and _only_waits(now["stack"]))


def _goes_on(before: Document | None, now: Document) -> bool:
    for one, other in zip(before["threads"][:1] if before else [], now["threads"], strict=False):
        is_elsewhere = one["stack"][-1:] != other["stack"][-1:]
        is_waiting = _only_waits(one["stack"]) and _only_waits(other["stack"])
        return bool(one["written"] != other["written"] or (is_elsewhere and not is_waiting))
    return False


def _only_waits(stack: Sequence[Document]) -> bool:
    callers = (frame["module"] for frame in stack if frame["module"].partition(".")[0] not in _WAITING_MODULES)
    if next(callers, "").startswith(_POLLING_MODULES):
        return True
    return bool(stack) and is_polling(stack[-1]["path"], stack[-1]["line"])


def _stack(answer: Document) -> tuple[Frame, ...]:
    frames = (Frame(**frame) for frame in answer["stack"])
    return tuple(
        frame._replace(path=shown_path(frame.path) if frame.is_users else _short(frame.path)) for frame in frames
    )


def _short(path: str) -> str:
    return "/".join(path.split(os.sep)[-2:])


def _record(answer: Document) -> Record | None:
    """None where the flight recorder is off, or is not in this release of torch."""
    with suppress(ValueError):
        record = Record.of_dump(answer.get("recorder"))
        return record if record.calls else None
    return None
