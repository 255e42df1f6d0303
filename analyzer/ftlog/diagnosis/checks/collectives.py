"""Which rank the others wait for, from flight-recorder dumps or from the watchdog's lines."""

import re

from ftlog.diagnosis.findings import Evidence
from ftlog.diagnosis.scene import Observation, RunLog, Scene, cite_line
from ftlog.run.collectives import Standstill, find_standstill, name_ranks
from ftlog.sources.log.watchdog import watchdog_records

_WORLD_SIZE = re.compile(r"(?:\bnranks|world[_ ]size\W{0,2}) (\d{1,6})\b|world_size=(\d{1,6})\b")


def absent_rank(scene: Scene) -> Observation | None:
    """A rank's own record shows that it never made the call that others are in."""
    found = _standstill(scene)
    return found[1] if found and found[0].absent else None


def unseen_rank(scene: Scene) -> Observation | None:
    """All ranks but one are in the same call. With more left over, the log is as likely to be a part of the whole."""
    found = _standstill(scene)
    return found[1] if found and len(found[0].unseen) == 1 else None


def mismatch(scene: Scene) -> Observation | None:
    found = _standstill(scene)
    return found[1] if found and found[0].is_mismatch else None


def open_call(scene: Scene) -> Observation | None:
    """A dump holds a call that has not ended, whether or not a rank is to blame."""
    found = _standstill(scene) if scene.log.records else None
    return found[1] if found else None


def _standstill(scene: Scene) -> tuple[Standstill, Observation] | None:
    found = scene.log.once(_standstill, lambda: _find_standstill(scene.log))
    return found and (found[0], Observation(dict(found[1].values), list(found[1].evidence)))


def _find_standstill(log: RunLog) -> tuple[Standstill, Observation] | None:
    cited = {
        rank: (record, Evidence(source, 1, f"rank {rank}'s last call: {record.calls[-1] if record.calls else 'none'}"))
        for rank, (record, source) in log.records.items()
    } or {rank: (record, cite_line(line)) for rank, (record, line) in watchdog_records(log.watchdog).items()}
    if not cited:
        return None
    stating = (text for word in ("nranks", "world") for _, text in log.holding(word))
    stated = max((int("".join(sizes)) for text in stating for sizes in _WORLD_SIZE.findall(text)), default=0)
    named = {*cited, *(line.rank for line, _ in log.lines if line.rank is not None)}
    found = find_standstill({rank: record for rank, (record, _) in cited.items()}, max(stated, max(named) + 1))
    if not found or (found.unseen and len(named) == 1 and not (stated or log.records)):
        return None  # a single line does not show how many ranks there are
    sides = {(call.group, call.operation, call.sizes): rank for rank, call in reversed(list(found.waiting.items()))}
    shown = [*sorted(sides.values())[: 2 if found.is_mismatch else 1], *found.absent[:1]]
    missing = found.absent or found.unseen
    values = {"standstill": str(found)} | ({"missing": name_ranks(missing)} if missing else {})
    return found, Observation(values, [cited[rank][1] for rank in shown])
