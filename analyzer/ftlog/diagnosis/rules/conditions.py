"""Evaluates a rule's condition on a scene."""

from collections.abc import Iterator, Sequence
from itertools import islice

from ftlog.diagnosis.checks import find_check
from ftlog.diagnosis.phases import WORDS
from ftlog.diagnosis.phrases import Phrase, fold
from ftlog.diagnosis.rules.rule import Condition
from ftlog.diagnosis.scene import Observation, Scene, cite_line

DEEPEST_FRAMES = 4


def observe(condition: Condition, scene: Scene) -> Observation | None:
    """What the condition finds, or None if it does not hold."""
    result = Observation()
    for found in _parts(condition, scene):
        if found is None:
            return None
        result.add(found)
    return None if any(observe(excluded, scene) for excluded in condition.unless) else result


def _parts(condition: Condition, scene: Scene) -> Iterator[Observation | None]:
    for key, phrases in condition.phrases.items():
        yield next(_SEARCHES[key](phrases, scene), None)
    if condition.exceptions:
        fits = scene.exception in condition.exceptions
        yield Observation(evidence=[cite_line(scene.message_lines[0])]) if fits else None
    if condition.phases:
        yield Observation({"phase": WORDS[scene.phase]}) if scene.phase in condition.phases else None
    for key, wanted in condition.settings.items():
        fits_setting = any(_setting_is(scene, key, option) for option in wanted)
        yield Observation(evidence=scene.cite(key)) if fits_setting else None
    if condition.checks:
        yield next(filter(None, (check(scene) for check in map(find_check, condition.checks) if check)), None)


def _setting_is(scene: Scene, key: str, wanted: object) -> bool:
    value = scene.settings.get(key)
    if wanted == "<any>":
        return scene.settings.origin(key) is not None or bool(scene.settings.section(key))
    if wanted == "<true>":
        return bool(value)
    return key in scene.settings and bool(value == wanted)


def _in_message(phrases: Sequence[Phrase], scene: Scene) -> Iterator[Observation]:
    for phrase in phrases:
        if phrase.literal not in scene.folded_message:
            continue
        values = phrase.search(scene.message, scene.folded_message)
        if values is None and scene.message_lines[1:]:  # other output may have been taken for the message's rest
            values = phrase.search(scene.message_lines[0].text)
        if values is not None:
            lines = scene.message_lines
            yield Observation(
                values, [cite_line(next((line for line in lines if phrase.literal in fold(line.text)), lines[0]))]
            )
    if scene.ends_log and any(phrase.begins_at_end_of(scene.folded_message) for phrase in phrases):
        yield Observation(evidence=[cite_line(scene.message_lines[-1])])


def _in_frames(phrases: Sequence[Phrase], scene: Scene, depth: int | None = None) -> Iterator[Observation]:
    for frame, folded in islice(zip(reversed(scene.frames), reversed(scene.folded_frames), strict=True), depth):
        for phrase in phrases:
            if phrase.literal in folded and (values := phrase.search(str(frame), folded)) is not None:
                shows_it = frame.code and phrase.literal in fold(frame.code.text)
                yield Observation(values, [cite_line(frame.code if frame.code and shows_it else frame.line)])


def _in_asserts(phrases: Sequence[Phrase], scene: Scene) -> Iterator[Observation]:
    for found in scene.log.asserts:
        for phrase in phrases:
            if (values := phrase.search(f"{found.file} {found.kernel}: {found.condition}")) is not None:
                yield Observation(values, [cite_line(found.line)])


def _in_log(phrases: Sequence[Phrase], scene: Scene) -> Iterator[Observation]:
    return (
        Observation(dict(values), [cite_line(line)]) for phrase in phrases for line, values in scene.log.find(phrase)
    )


_SEARCHES = {
    "message": _in_message,
    "line": _in_message,
    "frame": _in_frames,
    "deepest": lambda phrases, scene: _in_frames(phrases, scene, DEEPEST_FRAMES),
    "raised_in": lambda phrases, scene: _in_frames(phrases, scene, 1),
    "kernel_assert": _in_asserts,
    "log": _in_log,
}
