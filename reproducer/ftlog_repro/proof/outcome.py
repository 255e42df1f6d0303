"""All that one rehearsal is asked for: the miniature's run, the memory at full size, and the verdict on a log."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ftlog.diagnosis.rules.library import Library
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_repro.engine import rehearsal
from ftlog_repro.engine.launch import Terms
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.memory.forecast import Forecast
from ftlog_repro.memory.head_start import HeadStart
from ftlog_repro.memory.plan import logged_request
from ftlog_repro.memory.rehearsed import measure, with_headroom, with_memory
from ftlog_repro.proof.against import Logged, Verdict, judge

Follower = rehearsal.Progress


@dataclass(frozen=True)
class Outcome:
    """`result` is the miniature's run, `small`, with what the memory adds to it."""

    small: Rehearsal
    result: Rehearsal
    memory: Forecast | None = None
    verdict: Verdict | None = None


def rehearse_fully(
    command: Sequence[str],
    config: Config,
    terms: Terms,
    library: Library,
    logged: Logged | None,
    largest: bool,
    follower: Follower,
    progress: Callable[[str], None],
) -> Outcome:
    request = logged_request(logged.settings) if logged and logged.phases(library) else None
    followed, memory = replace(config, points=logged.points() if logged else []), None
    config = replace(config, follows_code=False)
    with HeadStart(command, replace(config, logged_request=request), terms) as ahead:

        def follow(event: events.Event | str) -> None:
            if config.lists_sites:
                ahead.follow(event)
            follower(event)

        small = rehearsal.rehearse(command, followed, terms, library, follow)
        if config.lists_sites and small.settings.get("seen.finished") and not small.doubts:
            progress("again at full size, for the memory")
            memory = measure(command, config, terms, small, request, ahead)
    if memory and largest:
        memory = with_headroom(memory, small, partial(measure, command, config, terms, small), progress)
    verdict = judge(logged, small, command, library, memory) if logged else None
    return Outcome(small, with_memory(small, memory, library) if memory else small, memory, verdict)
