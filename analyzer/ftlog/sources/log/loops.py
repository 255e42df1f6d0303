"""Whether a hand-written loop reached its end, read from its counters and its closing words."""

import re
from collections import deque
from dataclasses import dataclass

from ftlog.base.patterns import lazy
from ftlog.sources.log.events import Line

_NUMBER = r"\d{1,3}(?:,\d{3}){1,3}|\d{1,12}"
_FRACTION = rf"(?P<done>{_NUMBER})(?:\.0+)?\]? *(?:/|(?:out )?of) *\[?(?P<total>{_NUMBER})(?![\d/]|\.\d*[1-9])"
_EPOCH = lazy(rf"(?i)(?<![a-z])(?:epochs?|ep|round)[\s:=#\[(|'\"]{{0,8}}{_FRACTION}")
_STEP = lazy(
    rf"(?i)(?:(?<![a-z])(?:steps?|it|iters?|iteration|batch|update)(?:\(train\))?[\s:=#\[(|'\"]{{0,12}}|[\[(] *|^\s*){_FRACTION}"
)
_STEP_HEADING = lazy(r"(?i)\W*(?:step|iter)")
_LOOKS_BACK = lazy(r"(?i)\W*(?:.*\W)?(?:best|restor|loaded|loading)")
_ANY_STEP = lazy(r"(?i)(?:step|iter|batch)\w*\W{1,4}\d")
_ENDED = r"(?:complete|completed|finished|done|ended)"
_TRAINING = r"(?:training|fine-?tuning)"
_CLOSING = lazy(
    rf"(?i)\b(?:{_TRAINING}(?: (?:is|has|was|loop|run|successfully))* {_ENDED}|{_ENDED}(?: with)? {_TRAINING})\b"
    r"(?!.*\b(?:epoch \d|step \d|fold|error|fail|(?:code|status):? -?[1-9]))"
)
_DONE = lazy(rf"(?i)\W*(?:all )?{_ENDED}(?: in [\w. :]+)?\W*$")
_EARLY_STOP = lazy(
    r"(?i)\b(?:early[ -]?stop(?:ping|ped)?(?:[:!,]? (?:is |was )?(?:triggered|activated|reached|at|after|on epoch|due to|"
    r"because|criteri\w+ (?:met|reached))\b|[.!\s]*$|[:!,] no improvement)|stopp(?:ing|ed) (?:training )?early|"
    r"signaling trainer to stop|patience (?:of \d+ )?(?:\w+ )?(?:exhausted|exceeded|reached)|"
    r"(?:no|not) improve.{0,80}[.,;:] +stopping(?: training)?\W*$)"
)
# A setting or a promise, and not the stop itself.
_NOT_YET = lazy(
    r"(?i)\b(?:will|would|if|using|use|enabl\w+|disabl\w+|with(?:out)?|no|not|before|until) (?:\w+ )?early|\bwill\b"
)
_SAVED = lazy(r"(?i)(?!.*(?:checkpoint|ckpt|best)).*\bsav(?:ed|ing)\b")
_WORDS = ("omplete", "inish", "one", "nded", "arly", "COMPLETE", "FINISH", "DONE", "EARLY", "top", "atience")
# How far a loop is to go, where its settings are printed and its counter stands alone.
_LIMIT = lazy(
    r"(?i)(?<![a-z_])(?:(?:max|num|total|n)[_ -](?:train(?:ing)?[_ -]|optimization )?(iter|step|epoch)\w*|(epoch)s)"
    rf"['\"]?(?: ?[:=] ?| )({_NUMBER})(?:\.0)?(?![\d./])"
)
_ALONE = lazy(rf"(?i)(?<![a-z])(iter|step|epoch)(?:ation)?['\"]?[ :=#]{{1,8}}({_NUMBER})(?![\d./]| ?/| of)")
# Evaluation may print a few losses after the last step. More are another loop's.
_LOSSES_AFTER_THE_END = 4
# For the scanner, since much other output can follow the loop.
CLOSING_WORDS = ("training complete", "training finished", "finished training", "early stopping at", "stopping early")


@dataclass
class _Counter:
    first: int
    done: int
    total: int
    stride: int = 1
    is_stale: bool = False

    def is_at_end(self, nearly: bool) -> bool:
        """Whether the loop has no further line to print, or at most one. One that counts from 0 stops short of its total."""
        return self.done + self.stride + nearly > self.total or (self.first == 0 and self.done == self.total - 1)


class Loop:
    """Follows one run's lines. `line_order` is that of the last one that was about the loop."""

    def __init__(self) -> None:
        self.line_order = 0
        self._epoch: _Counter | None = None
        self._step: _Counter | None = None
        # The step counter again, for a loop in which it runs on from epoch to epoch.
        self._overall: _Counter | None = None
        self._spans_epochs = False
        self._heading = ""
        # Lines with a loss since the last step counter.
        self._uncounted = 0
        # Lines with a loss in this epoch, and in the last two whole ones.
        self._losses = 0
        self._losses_before: deque[int] = deque(maxlen=2)
        self._saw_epoch_begin = self._is_mid_epoch = self._closed = self.has_stopped_early = False
        # A save ends the loop only if no step has followed one before.
        self._has_saved = self._saves_as_it_goes = False
        self._limits: dict[str, int] = {}
        self._is_at_limit = False
        self._alone: dict[str, _Counter] = {}

    def add(self, line: Line, has_loss: bool, has_bar: bool = False) -> bool:
        """True if the line reports a loss beside a counter."""
        text, step, heading, self._heading = line.text, None, self._heading, line.text
        if has_loss and "oss" not in heading and _STEP_HEADING.match(heading):
            text = f"{heading} {text}"
        counts = "/" in text or " of " in text
        epoch = _EPOCH.search(text) if counts and (has_loss or "poch" in text or "POCH" in text) else None
        if epoch and _LOOKS_BACK.match(text, 0, epoch.start()):
            return False
        if epoch:
            self._add_epoch(epoch)
        if has_loss:
            self._losses += 1
            self._uncounted += 1
            self._is_mid_epoch = bool(self._epoch and _ANY_STEP.search(text))
            step = _STEP.search(text.replace(epoch[0], " | ") if epoch else text) if counts else None
            if step and not (step[0][0] in "[(" and "oss" in text[: step.start()]):  # else a score
                self._add_step(step)
            elif epoch:
                self._step = None  # the epoch's summary
            self._saves_as_it_goes |= self._has_saved
            if self._limits:
                self._add_lone_counters(text)
        elif not self.line_order and ("poch" in text or "teps" in text or "iters" in text):
            self._limits |= {(a or b).lower(): _count(total) for a, b, total in _LIMIT.findall(text)}
        if epoch or has_loss:
            self._closed = self.has_stopped_early = False
            self.line_order = line.order
        if self.line_order and "av" in text and _SAVED.match(text):
            self._has_saved = True
        if (self.line_order or has_bar) and any(map(text.__contains__, _WORDS)):
            self._add_closing_words(line)
        return has_loss and bool(epoch or (step and self._step))

    def skip(self) -> None:
        """Lines were left out, so the counters no longer say where the loop stands."""
        self._losses, self._saw_epoch_begin = 0, False
        self._losses_before.clear()
        self._overall, self._spans_epochs = None, False
        for counter in filter(None, (self._epoch, self._step)):
            counter.is_stale = True

    @property
    def has_counter(self) -> bool:
        return bool(self._epoch or self._step)

    @property
    def is_finished(self) -> bool:
        if self.has_stopped_early or (self._is_at_limit and not self.has_counter):
            return True
        outer = self._epoch or self._step
        if not outer or outer.is_stale:
            return self._closed
        last = self._step if outer is self._step else self._overall if self._spans_epochs else None
        # A loop over range(total) that prints each 100th step ends on 900 of 1,000.
        is_saved = bool(last and last.first == 0 and self._has_saved and not self._saves_as_it_goes)
        if last and last.is_at_end(self._closed or is_saved) and self._uncounted <= _LOSSES_AFTER_THE_END:
            return True
        # A shell prints its "Training finished" after a killed job too, so the counters must allow it.
        return outer.is_at_end(self._closed) and (self._is_epoch_over() if self._epoch else self._closed)

    def _is_epoch_over(self) -> bool:
        """The last epoch's number also heads its first line, so it must have printed as much as those before."""
        if self._step and self._step.is_at_end(self._closed):
            return True
        if expected := min(self._losses_before, default=0):
            return self._losses >= expected - self._closed and (
                self._closed or self._losses <= 2 * expected + _LOSSES_AFTER_THE_END
            )
        return not self._step and (self._closed or (self._losses > 0 and not self._is_mid_epoch))

    def _add_step(self, found: re.Match[str]) -> None:
        self._step, self._uncounted = _advanced(self._step, *_fraction(found)), 0
        before, self._overall = self._overall, _advanced(self._overall, *_fraction(found))
        has_grown = bool(before and self._overall.done > before.done and self._overall.total == before.total)
        if before and self._overall.done != before.done:
            self._spans_epochs = has_grown and (self._spans_epochs or self._losses == 1)

    def _add_lone_counters(self, text: str) -> None:
        if not (counts := {name.lower(): _count(done) for name, done in _ALONE.findall(text)}):
            return
        at_limit = False
        for name, done in counts.items():
            if total := self._limits.get(name):
                counter = self._alone[name] = _advanced(self._alone.get(name), done, total)
                # The last epoch's number also stands beside its first step.
                at_limit |= done <= total and counter.is_at_end(False) and (name != "epoch" or len(counts) == 1)
        self._is_at_limit = at_limit or (self._is_at_limit and counts.keys().isdisjoint(self._limits))

    def _add_epoch(self, found: re.Match[str]) -> None:
        before, self._epoch = self._epoch, _advanced(self._epoch, *_fraction(found))
        if not before or (before.done, before.total) != (self._epoch.done, self._epoch.total):
            if self._saw_epoch_begin:
                self._losses_before.append(self._losses)
            self._saw_epoch_begin = not before.is_stale if before else self._epoch.done <= 1
            self._losses, self._step = 0, None

    def _add_closing_words(self, line: Line) -> None:
        # A bare "Done" also ends the saving of a checkpoint.
        may_be_done = self.has_counter or line.order == self.line_order + 1
        closed = bool(self.line_order and (_CLOSING.search(line.text) or (may_be_done and _DONE.match(line.text))))
        stopped = bool(_EARLY_STOP.search(line.text)) and not _NOT_YET.search(line.text)
        if closed or stopped:
            self._closed, self.has_stopped_early, self.line_order = True, self.has_stopped_early or stopped, line.order


def _count(text: str) -> int:
    return int(text.replace(",", ""))


def _fraction(found: re.Match[str]) -> tuple[int, int]:
    return _count(found["done"]), _count(found["total"])


def _advanced(counter: _Counter | None, done: int, total: int) -> _Counter:
    if not counter or total != counter.total or done < counter.done:
        return _Counter(done, done, total)
    return _Counter(counter.first, done, total, (not counter.is_stale and done - counter.done) or counter.stride)
