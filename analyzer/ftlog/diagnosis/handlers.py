"""Whether a handler printed a traceback, and what the words around it say that it did next.

A `try` at a script's top level prints the same frames as a crash, and buffered output can arrive after either. So the
order of the lines proves little, and these signs decide.
"""

from ftlog.base.patterns import lazy
from ftlog.diagnosis.incidents import Incident
from ftlog.sources.log.events import Line

_ERROR_RECORD = lazy(r"^.{0,80}?\b(?:ERROR|EXCEPTION)\b|^\W*E ?\d{4}[ -]")
_RECORD = lazy(r"^.{0,80}?\b(?:WARN(?:ING)?|INFO|DEBUG)\b|^\W*[WI] ?\d{4}[ -]")
_FAILED = lazy(r"(?i)\b(?:failed|could ?n.?t|cannot|unable to)\b")
_TROUBLE = lazy(r"(?i)\b(?:fail\w*|could ?n.?t|can ?n?.?t|unable|error|exception|problem|unavailable|missing|not? )")
_GOES_ON = lazy(
    r"(?i)\b(?:retry|retrying|trying again|skipp(?:ing|ed)|continuing|carrying on|ignor(?:ing|ed)|halving|"
    r"reducing (?:the )?batch|fall(?:ing|s)? ?back|from scratch|starting (?:fresh|anew|over)|non-?fatal)\b"
)
_GIVES_UP = lazy(
    r"(?i)(?<!non-)\b(?:fatal|critical|abort\w*|crash\w*|exiting|un(?:handled|caught)|giving up|gave up|"
    r"(?:train\w*|job|run|fine-?tuning) (?:has )?failed|(?:in|during) (?:the )?(?:train\w*|main))\b"
)
# What a job exists to do once it has trained. An error there is never taken for one before the first step.
_RESULTS = lazy(r"(?i)(?<![a-z])(?:sav(?:e|ing)|export|merge|push|eval|predict|test|dump|best|final)")
_SAVING = lazy(r"(?i)(?<![a-z])sav(?:e|ing)")
_WHOLE_JOB = lazy(r"(?i)(?<![a-z_])(?:main|train\w*|run|fit|fire|cli|app)\(")
_STARTING = lazy(r"(?i)import|resum|restor|checkpoint|ckpt|compile|login|(?<![a-z])(?:init|setup|load)")
_SUCCESS = lazy(r"(?i)\b(?:saved|done|finished|complete|completed|success\w*)\b")
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
_NEAR_LINES = 2


class Handler:
    """Judges an exception's last occurrence."""

    def __init__(self, incident: Incident) -> None:
        assert incident.latest
        self._traceback = traceback = incident.latest
        self._was_raised_again = bool(incident.traceback and len(incident.traceback.frames) < len(traceback.frames))
        starts = (frame.line.order - 1 for link in traceback.chain() for frame in link.frames[:1])
        first, last = min(starts, default=traceback.line.order), traceback.line.order
        lines = (line for seen in incident.transcript.lines for line in (seen.event, seen.latest))
        later = {line for line in lines if line.order >= first - 1 and line.stream == traceback.line.stream}
        own = sorted(later, key=lambda line: line.order)
        self._above = next((line.text for line in own if line.order == first - 1), "")
        self._after = [line for line in own if line.order > last]
        self._beside = [self._above, *(line.text for line in self._after if line.order <= last + _NEAR_LINES)]
        self._code = " ".join(
            f"{frame.function} {frame.code.text if frame.code else ''}"
            for link in traceback.chain()
            for frame in link.frames
            if frame.is_users
        )

    @property
    def gave_up(self) -> bool:
        if self._traceback.is_uncaught or self._was_raised_again or any(map(_GIVES_UP.search, self._beside)):
            return True
        # Nothing is left to do after a handler around the whole job, unless it tries again.
        outermost = (frame.code.text for frame in self._traceback.frames[:1] if frame.code)
        return any(map(_WHOLE_JOB.search, outermost)) and not any(map(_GOES_ON.search, self._beside))

    @property
    def logged_it(self) -> bool:
        """The line above reports this error. A warning may also stand above a crash by chance."""
        above = self._above
        is_record = _ERROR_RECORD.search(above) or (_RECORD.search(above) and _TROUBLE.search(above))
        return not self.gave_up and bool(is_record or self._names_a_failed_start or self.says_it_goes_on)

    @property
    def _names_a_failed_start(self) -> bool:
        return bool(_FAILED.search(self._above) and _STARTING.search(self._above))

    @property
    def says_it_goes_on(self) -> bool:
        return not self.gave_up and any(map(_GOES_ON.search, self._beside))

    @property
    def lost_results(self) -> bool:
        return bool(_RESULTS.search(f"{self._above} {self._code}"))

    @property
    def lost_the_model(self) -> bool:
        return bool(_SAVING.search(f"{self._above} {self._code}"))

    @property
    def fits_a_start(self) -> bool:
        """An import or a load, such as a job tries before its first step."""
        is_start_up = self._traceback.exception in _IMPORT_ERRORS or bool(_STARTING.search(self._code))
        return (is_start_up or self._names_a_failed_start) and not (self.gave_up or self.lost_results)

    @property
    def was_starting(self) -> bool:
        """The steps that follow it were taken after it. A load also fails after training, so that needs a logger's word."""
        if self.fits_a_start:
            return self.logged_it or self._traceback.exception in _IMPORT_ERRORS
        return self._is_surely_caught and not self.lost_results

    @property
    def was_an_aside(self) -> bool:
        """The job logged the error, such as that of a notice that it could not send, and then reported its success."""
        successes = [line.text for line in self._after[-_NEAR_LINES:] if _is_success(line)]
        if self.lost_results or not successes:
            return False
        # A shell says "Done" after a crash too, but only the job says that it saved.
        has_saved = any(map(_SAVING.search, successes))
        return self._is_surely_caught or (has_saved and self.logged_it and bool(_FAILED.search(self._above)))

    @property
    def _is_surely_caught(self) -> bool:
        return self.says_it_goes_on or (self.logged_it and bool(_ERROR_RECORD.search(self._above)))


def _is_success(line: Line) -> bool:
    return bool(_SUCCESS.search(line.text)) and not _TROUBLE.search(line.text)
