"""A miniature writes random words, on which code that parses a trained model's answer fails."""

import re
from collections.abc import Sequence

from ftlog.sources.log.events import Frame
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events

_OF_PARSING = re.compile(
    r"(?:\w+\.)*(?:IndexError|KeyError|ValueError|JSONDecodeError|ValidationError|ZeroDivisionError|AssertionError"
    r"|StatisticsError|StopIteration)\b|.*NoneType"
).match
_RUN_THE_MODEL = ("torch", "transformers", "peft", "trl", "accelerate", "datasets", "unsloth", "bitsandbytes")


def may_come_of_it(message: str, frames: Sequence[Frame], journal: ProbeFolder) -> str:
    """A sentence, or nothing. A reward function must take any text, so a crash within training is the job's."""
    crashes = [index for index, event in enumerate(journal.events) if isinstance(event, events.Crashed)]
    before = journal.events[: crashes[0]] if crashes else []
    has_generated = any(isinstance(each, events.Skipped) and each.feature == "generation" for each in before)
    training = [each for each in before if isinstance(each, events.Staged) and each.stage == "train"]
    if not has_generated or (training and not training[-1].has_passed):
        return ""
    if not (_OF_PARSING(message) and frames) or frames[-1].owner in _RUN_THE_MODEL:
        return ""
    return "The crash may come of what the model wrote, which in a rehearsal is a few random words."
