"""Signs that a run outlived an error: it was only quoted, or it was caught and the run went on."""

from collections.abc import Callable
from dataclasses import dataclass

from ftlog.base.patterns import lazy
from ftlog.diagnosis.handlers import Handler
from ftlog.diagnosis.incidents import Incident
from ftlog.sources.log.samples import is_sample, may_be_sample

# A dying run may still redraw its bar, or finish the step that it was in.
STEPS_THAT_SHOW_LIFE = 3
_SAMPLE_LINES, _HANDLER_LINES = 6, 2
_UNCAUGHT_STATUS = 1
_INSIDE_A_GROUP = lazy(r"\+-{16}|^\s*\|")
_RECOVERY = lazy(
    r"(?i)\b(?:retry|retrying|trying again|skipping (?:\w+ )?(?:batch|step)|continuing|"
    r"halving|reducing (?:the )?batch|falling back)\b"
)
_GIVING_UP = lazy(r"(?i)\b(?:fail\w*|fatal|abort\w*|could not|unable to)\b|^[^\"']*\b(?:error|exception)\b(?! [\"'])")
_LOGGED = lazy(r"^.{0,80}?\bINFO\b")
_IN_A_STEP = lazy(r"\bloss =|backward\(|\bin forward\b|\.step\(|\bmodel\(|\b(?:train|training)_step\b")


def is_quoted(incident: Incident, exit_code: int | None) -> bool:
    """Whether the error's words are part of a printed sample or prediction."""
    log, line, traceback = incident.transcript, incident.line, incident.traceback
    if not line or (traceback and traceback.frames):
        return False
    if is_sample(line.text):
        return True
    if may_be_sample(line.text):
        return log.is_complete or _logged_steps(incident) > 0 or (exit_code == 0 and not (log.bar or log.loop_counts))
    # A sample of several lines. A kill or a launcher's notice can follow a sample too, so those are never part of it.
    is_over = log.is_complete and not exit_code and _goes_on(incident)
    return is_over and incident.kind != "line" and _is_beside(incident, is_sample, _SAMPLE_LINES, 0)


def training_went_on(incident: Incident, exit_code: int | None) -> bool:
    log, traceback, steps = incident.transcript, incident.traceback, _logged_steps(incident)
    reached_end = steps > 0 and log.loop_finished and not _fell_silent(incident)
    if not (traceback and traceback.reached_top):
        finished = bool(log.finished and log.finished.position > incident.last.position)
        return finished or reached_end or (steps >= STEPS_THAT_SHOW_LIFE and not log.bar)
    # A `try` at a script's top level prints what a crash prints. Buffered standard output can arrive after a
    # crash, so later steps alone are no sign of life.
    if exit_code == _UNCAUGHT_STATUS or traceback.is_uncaught or _fell_silent(incident):
        return False
    if not reached_end and steps < STEPS_THAT_SHOW_LIFE:
        return False
    if _is_beside(incident, _RECOVERY.search, _HANDLER_LINES, _HANDLER_LINES):
        return True
    if _is_beside(incident, may_be_sample, _SAMPLE_LINES, 0) and log.is_complete:
        return True
    in_a_step = any(_IN_A_STEP.search(str(frame)) for link in traceback.chain() for frame in link.frames)
    return in_a_step and incident.first.metric_lines > 0 and log.is_complete


@dataclass(frozen=True)
class Ending:
    """`has_finished`: any of the run's files shows that. `is_pythons`: no shell stood between the job and its status."""

    exit_code: int | None
    has_finished: bool
    is_pythons: bool = False


def was_caught(incident: Incident, ending: Ending) -> bool:
    """Whether a job that came to its end had a handler for this exception."""
    log, traceback = incident.transcript, incident.latest
    if not (traceback and traceback.frames and traceback.exception) or ending.exit_code:
        return False
    if _logged_steps(incident) and _fell_silent(incident):
        return False
    if not ending.has_finished or (log.started and not log.is_complete):
        # A loop that prints no total has only its status to show that it ended.
        is_uncounted = log.started and not (log.bar or log.loop_counts)
        return ending.exit_code == 0 and is_uncounted and Handler(incident).fits_a_start
    handler = Handler(incident)
    # Here the order of the lines does not count, since a job's two pipes are read in any order.
    is_handled = ending.is_pythons or handler.fits_a_start or handler.logged_it
    if ending.exit_code == 0 and is_handled and not (handler.gave_up or handler.lost_the_model):
        return True
    if not log.started:  # standard error, in a file of its own
        return handler.logged_it and handler.was_starting
    if incident.last.metric_lines or incident.last.bar_updates:
        return handler.was_an_aside or (handler.logged_it and _has_logged_step(incident))
    return handler.was_starting or (not handler.gave_up and _has_logged_step(incident))


def _has_logged_step(incident: Incident) -> bool:
    """A logger writes at once, so its steps below an error were taken after it."""
    line = incident.latest.line if incident.latest else None
    later = (step.line for step in incident.transcript.metrics if line and step.line.order > line.order)
    return sum(bool(_LOGGED.search(each.text)) for each in later) >= STEPS_THAT_SHOW_LIFE


def was_handled(incident: Incident) -> bool:
    """For a job that exited with 0. A shell can swallow the status, so a crash that ends the log or the training counts."""
    log, traceback = incident.transcript, incident.traceback
    if incident.kind in ("line", "run"):
        return False
    if traceback and traceback.background:
        return log.is_complete or not log.started
    steps = _logged_steps(incident)
    if steps and ((traceback and traceback.is_uncaught) or _fell_silent(incident)):
        return False
    if steps >= STEPS_THAT_SHOW_LIFE or (steps and not (traceback and traceback.reached_top)):
        return log.is_complete or not (log.bar or log.loop_counts)
    if log.started and not log.is_complete:
        return False
    if not traceback:
        # These words may also be the message of a traceback that is cut off.
        if any(not seen.event.exception for seen in log.tracebacks):
            return False
        is_plain = log.is_complete and not _is_beside(incident, _GIVING_UP.search, 0, 0)
        return is_plain or _is_beside(incident, _RECOVERY.search, 0, _HANDLER_LINES)
    left_training = any(
        frame.function in ("train", "_run_trial") for link in traceback.chain() for frame in link.frames
    )
    return bool(traceback.exception) and _goes_on(incident) and not left_training


def _logged_steps(incident: Incident) -> int:
    return incident.transcript.end.metric_lines - incident.last.metric_lines


def _fell_silent(incident: Incident) -> bool:
    """Whether the later steps are all another process's."""
    line, metrics = incident.line, incident.transcript.metrics
    return bool(
        line
        and line.stream
        and not any(each.line.stream == line.stream and each.line.order > line.order for each in metrics)
    )


def _goes_on(incident: Incident) -> bool:
    traceback, end, last = incident.traceback, incident.line, incident.transcript.last_line
    if traceback and traceback.group and last and _INSIDE_A_GROUP.search(last.text):
        return False
    # The lines under a library's error may be the rest of its message.
    if traceback and traceback.reached_top and not all(frame.is_users for frame in traceback.frames):
        end = (traceback.line, *traceback.message)[-1]
    return bool(end and last and last.order > end.order)


def _is_beside(incident: Incident, says: Callable[[str], object], before: int, after: int) -> bool:
    """Whether such a line stands just above or below the error's last occurrence."""
    log, line = incident.transcript, incident.line
    traceback = incident.latest
    if not line:
        return False
    first = last = line.order
    if traceback:
        last = traceback.line.order
        first = min((frame.line.order - 1 for link in traceback.chain() for frame in link.frames[:1]), default=last)
    return any(
        first - before <= other.order <= last + after and says(other.text)
        for seen in log.lines
        for other in (seen.event, seen.latest)
    )
