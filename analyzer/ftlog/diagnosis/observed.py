"""The `failure` section of a case: what was seen, for a reproduction to be compared with."""

import re
from collections.abc import Sequence
from itertools import takewhile

from ftlog.base.sizes import format_size
from ftlog.diagnosis.findings import Finding
from ftlog.diagnosis.incidents import Incident
from ftlog.diagnosis.scene import RunLog, Scene
from ftlog.run.failure import MESSAGE_CHARS
from ftlog.run.settings import Origin, Settings
from ftlog.sources.log.facts import logged

_IN_TRAINING = re.compile(r"trainer\.py|\.train\(|backward|forward")
_KEPT_FRAMES = 6
_IN_TORCH = re.compile(r"(?:^|/)torch/")


def add_failure(settings: Settings, cause: Finding, incidents: Sequence[Incident]) -> None:
    first = cause.evidence[0] if cause.evidence else None
    origin = Origin("log", first.source, first.line, first.text) if first else Origin("log")
    settings.put("failure.class", cause.class_id, origin)
    if cause.alternatives:
        settings.put("failure.alternatives", list(cause.alternatives), origin)
    best = (incident.ranked[0] for incident in incidents if incident.ranked)
    for found in best:
        if (
            found.rule.class_id == cause.class_id
            and first
            and any(item.line == first.line for item in found.found.evidence)
        ):
            _add_scene(settings, found.scene)
            for key, value in found.revealed.items():
                if key not in settings:
                    settings.put(key, value, origin)
            return
    cited = {(item.source, item.line) for item in cause.evidence}
    for chain in ([*each.traceback.chain()] for each in incidents if each.traceback and not each.ranked):
        if any((link.line.source, link.line.number) in cited for link in chain):
            outer = tuple(frame for link in chain[:-1] for frame in link.frames)
            return _add_scene(settings, Scene(RunLog(), settings, traceback=chain[-1], outer_frames=outer))


def _add_scene(settings: Settings, scene: Scene) -> None:
    if scene.message_lines:
        settings.put("failure.message", scene.message[:MESSAGE_CHARS], logged(scene.message_lines[0]))
    # Every layer is called through the same few frames of torch, which say nothing of the place.
    frames = [frame for frame in scene.frames if not frame.path.endswith("nn/modules/module.py")][-_KEPT_FRAMES:]
    if frames:
        texts = [str(frame).replace(frame.path, "/".join(frame.path.split("/")[-2:])) for frame in frames]
        settings.put("failure.frames", texts, logged(frames[-1].line))
    in_torch = takewhile(lambda frame: _IN_TORCH.search(frame.path), reversed(frames))
    if raising := next((frame for frame in in_torch if not frame.function.startswith(("_", "<"))), None):
        settings.put("failure.operation", raising.function, logged(raising.line))
    if (
        scene.traceback
        and scene.traceback.reached_top
        and not any(_IN_TRAINING.search(str(each)) for each in scene.frames)
    ):
        settings.put("failure.before_training", True, logged(scene.traceback.line))
    if scene.log.asserts:
        settings.put("failure.kernel_assert", scene.log.asserts[0].condition, logged(scene.log.asserts[0].line))
    if memory := scene.out_of_memory:
        sizes = {
            "failure.requested": memory.requested,
            "failure.allocated": memory.allocated,
            "failure.free": memory.free,
        }
        for key, size in (sizes | {"gpu.memory": memory.capacity}).items():
            if size:
                settings.offer(key, format_size(size.bytes).replace(",", ""), logged(memory.line))
