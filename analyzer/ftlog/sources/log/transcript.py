"""What is kept of one log: its events in order, with repeats folded."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from ftlog.sources.log import progress, tables
from ftlog.sources.log.copy import LogCopy
from ftlog.sources.log.cuda import parse_kernel_assert
from ftlog.sources.log.events import KernelAssert, Line, Metrics, Progress, Traceback
from ftlog.sources.log.lines import Unwrapper
from ftlog.sources.log.loops import CLOSING_WORDS, Loop
from ftlog.sources.log.losses import Losses
from ftlog.sources.log.redraws import thinned
from ftlog.sources.log.repeats import Repeats, text_shape, without_digits
from ftlog.sources.log.samples import is_sample
from ftlog.sources.log.scan import HEAD_PAGES, Scanner
from ftlog.sources.log.selection import select
from ftlog.sources.log.series import Series
from ftlog.sources.log.tracebacks import TracebackParser

if TYPE_CHECKING:
    from ftlog.run.collectives import Record

# What the parsers need the scanner to find, whatever the rules ask for.
LITERALS = (
    "Traceback (most", 'File "', "File “", 'File \\"', "Error:", "Exception:", "KeyboardInterrupt", "❱",
    "--> ", "\n-> ", "32m-> ", "tensor(nan", "AssertionError", "NotImplementedError", "the above exception",
    *progress.STARTED, *progress.FINISHED, *progress.LAUNCHED, *CLOSING_WORDS, *tables.LITERALS,
)  # fmt: skip
MAX_LINES = 20_000
MAX_TRACEBACKS = 400
_MAX_CHARS = 6_000_000
_MAX_STREAMS = 4096
_EXACT_VARIANTS = 8
_RANKS_IN_LOCKSTEP = 16
_MOST_LOCKSTEP_PAGES = 1024

Event = TypeVar("Event", Line, Traceback)


class Moment(NamedTuple):
    """How far the log had come. `run` counts the restarts after a crash or a finish."""

    position: int = 0
    run: int = 0
    bar_updates: int = 0
    metric_lines: int = 0
    step: int | None = None


@dataclass(slots=True)
class Seen(Generic[Event]):
    """An event's first occurrence, standing for all that differ from it only in their numbers."""

    event: Event
    first: Moment
    last: Moment
    latest: Event
    count: int = 1


@dataclass
class Transcript:
    source: str
    head: list[Line] = field(default_factory=list)
    lines: list[Seen[Line]] = field(default_factory=list)
    tracebacks: list[Seen[Traceback]] = field(default_factory=list)
    asserts: list[KernelAssert] = field(default_factory=list)
    # Of the last run.
    losses: list[Series] = field(default_factory=list)
    # Kept apart from `lines`, where the ranks' reports would be folded into one.
    watchdog: list[Line] = field(default_factory=list)
    # Of a flight recorder's dump: its rank, and that rank's collectives.
    records: "dict[int, Record]" = field(default_factory=dict)
    bar: Progress | None = None
    started: bool = False
    is_cut: bool = False
    finished: Moment | None = None
    # Of a hand-written loop: whether it prints how far it has to go, and whether it got there.
    loop_counts: bool = False
    loop_finished: bool = False
    end: Moment = field(default_factory=Moment)
    last_line: Line | None = None
    notes: list[str] = field(default_factory=list)
    # A sentence for each log or part of one, here or packed with this one, that could not be read.
    unread: list[str] = field(default_factory=list)
    copy: LogCopy | None = None

    @property
    def metrics(self) -> list[Metrics]:
        """The training losses that are kept, of every rank and form."""
        return [step for series in self.losses if series.form != "evaluation" for step in series.steps]

    @property
    def is_complete(self) -> bool:
        return bool(self.finished or self.loop_finished or (self.bar and self.bar.done >= self.bar.total))


def read_transcript(
    chunks: Iterable[bytes],
    source: str,
    scanner: Scanner,
    line_numbers: Sequence[int] | None = None,
    copy: LogCopy | None = None,
) -> Transcript:
    """`line_numbers` gives each line its place in the file, where that is not its place in the chunks."""
    unwrapper, recorder = Unwrapper(source), _Recorder(source, scanner)
    repeats, expected, lockstep_pages = Repeats(), 0, 0
    for page, after_repeats in repeats.select(select(scanner, chunks, copy.add if copy else None)):
        if page.number != expected or page.is_excerpt:
            recorder.skip(after_repeats)
        expected = -1 if page.is_excerpt else page.number + 1
        lines = list(unwrapper.lines(page._replace(data=thinned(page.data))))
        cited = lines
        if line_numbers is not None:
            cited = [line._replace(number=line_numbers[line.number - 1], printed_as=line.number) for line in lines]
        for line in cited:
            recorder.add(line, in_head=page.number < HEAD_PAGES)
        # Two frames can differ in their numbers alone, so no page of a stack printed in lockstep is a repeat.
        if lockstep_pages < _MOST_LOCKSTEP_PAGES and recorder.ranks_in_stack >= _RANKS_IN_LOCKSTEP:
            lockstep_pages += 1
        else:
            repeats.learn(page, lines)
    transcript = recorder.finish()
    transcript.copy = copy
    _add_counts(transcript, repeats.counts)
    return transcript


def _add_counts(transcript: Transcript, counts: Mapping[int, int]) -> None:
    if counts:
        latest = {text_shape(seen.event.text): seen for seen in transcript.lines}
        raised = {text_shape(seen.event.line.text): seen for seen in transcript.tracebacks}
        for kept in (latest, raised):
            for shape in counts.keys() & kept.keys():
                kept[shape].count += counts[shape]


class _Recorder:
    def __init__(self, source: str, scanner: Scanner) -> None:
        self._result = Transcript(source)
        self._scanner = scanner
        self._parsers: dict[str, TracebackParser] = {}
        self._lines: dict[tuple[int, str], Seen[Line]] = {}
        self._tracebacks: dict[tuple[int, str], Seen[Traceback]] = {}
        self._variants: dict[str, int] = {}
        self._open_at: dict[str, Moment] = {}
        self._position = self._run = self._bar_updates = self._metric_lines = self._kept_chars = 0
        self._bar_updates_at_stop = 0
        self._run_ended = self._in_lockstep = self._has_result = self._is_between_trials = False
        self._loop, self._losses = Loop(), Losses()

    def add(self, line: Line, in_head: bool) -> None:
        self._position += 1
        result, parser = self._result, self._parser(line.stream)
        if line.text.strip():
            result.last_line = line
        if bar := progress.parse_progress(line):
            parser.end_message()
            self._add_progress(bar)
            self._losses.add_bar(bar)
            return
        if kernel_assert := parse_kernel_assert(line):
            parser.end_message()
            if self._add_line(line) and len(result.asserts) < MAX_TRACEBACKS:
                result.asserts.append(kernel_assert)
            return
        is_stack = parser.feed(line)
        self._in_lockstep |= is_stack and parser.echoes >= _RANKS_IN_LOCKSTEP
        if parser.ended_at is line:
            self._open_at[line.stream] = self._now()
            self._run_ended |= parser.is_fatal
        if in_head and len(result.head) < MAX_LINES:
            result.head.append(line._replace(text="") if is_stack or parser.ended_at is line else line)
        if not is_stack and line.text.strip():
            self._follow_run(line)
            self._add_line(line)

    @property
    def ranks_in_stack(self) -> int:
        return sum(parser.is_in_stack for parser in self._parsers.values())

    def skip(self, were_repeats: bool) -> None:
        """Pages were left out. Where ranks print in lockstep, these hold the same line from further ranks."""
        self._loop.skip()
        self._losses.skip()
        if self.ranks_in_stack + sum(parser.echoes for parser in self._parsers.values()) >= _RANKS_IN_LOCKSTEP:
            self._in_lockstep = True
        else:
            self.close_tracebacks(keep_unfinished=not were_repeats)

    def close_tracebacks(self, keep_unfinished: bool = True) -> None:
        for parser in self._parsers.values():
            if keep_unfinished or parser.has_exception:
                parser.close()
        self._parsers.clear()

    def finish(self) -> Transcript:
        # A rank whose exception was on a page of repeats was not cut off.
        has_exception = any(parser.has_exception for parser in self._parsers.values())
        self.close_tracebacks(keep_unfinished=not (self._in_lockstep and has_exception))
        bar, loop = self._result.bar, self._loop
        # A bar that is wiped at its end never shows its last step, but the loop's counter then follows it.
        bar_waits = bar and bar.done < bar.total and (bar.line.order > loop.line_order or not loop.has_counter)
        # One that a loop breaks out of is drawn once more.
        bar_waits = bar_waits and not (loop.has_stopped_early and self._bar_updates - self._bar_updates_at_stop <= 1)
        self._result.loop_counts, self._result.loop_finished = loop.has_counter, loop.is_finished and not bar_waits
        self._result.losses = self._losses.series()
        self._result.lines = list(self._lines.values())
        self._result.tracebacks = sorted(self._tracebacks.values(), key=lambda seen: seen.first.position)
        self._result.end = self._now()
        return self._result

    def _now(self) -> Moment:
        bar = self._result.bar
        return Moment(self._position, self._run, self._bar_updates, self._metric_lines, bar.done if bar else None)

    def _parser(self, stream: str) -> TracebackParser:
        if stream not in self._parsers:
            if len(self._parsers) == _MAX_STREAMS:
                self.close_tracebacks()
            self._parsers[stream] = TracebackParser(self._add_traceback)
        return self._parsers[stream]

    def _begin_run(self) -> None:
        """A sign of start-up begins a new run only once the last one has crashed or finished."""
        if self._run_ended:
            self._run, self._run_ended = self._run + 1, False
            self._result.bar = None
            self._result.watchdog.clear()
            self._loop, self._losses = Loop(), Losses()

    def _add_progress(self, bar: Progress) -> None:
        result, last = self._result, self._result.bar
        if bar.done == 0 and not result.finished and not (last and (last.done, last.total) == (0, bar.total)):
            self._begin_run()
            last = result.bar
        if not progress.is_training(bar):
            return
        if last and bar.done != last.done:
            self._bar_updates += 1
        # Evaluation draws its own bar while the training bar waits.
        if (
            not last
            or bar.total == last.total
            or (last.done == last.total and not result.finished)
            or bar.total > last.total
        ):
            result.bar = bar
        result.started = True

    def _follow_run(self, line: Line) -> None:
        result = self._result
        is_step, is_trainers = False, line.text.startswith(("{'loss'", "{'eval_")) and "'step'" not in line.text
        if not is_trainers and "oss" in line.text and is_sample(line.text):
            return
        metrics = progress.parse_metrics(line)
        self._losses.add(line, metrics)
        if ("Watchdog caught" in line.text or "ast enqueued" in line.text) and len(result.watchdog) < MAX_LINES:
            result.watchdog.append(line)
        if not is_trainers:
            is_step = self._loop.add(line, progress.shows_loss(line), has_bar=bool(result.bar))
            if self._loop.line_order == line.order:
                self._bar_updates_at_stop = self._bar_updates
        elif self._loop.line_order:
            self._loop = Loop()  # Trainer announces its own end
        if metrics or is_step:
            self._metric_lines += 1
            result.started = True
            self._begin_trial()
        if outcome := progress.trial_outcome(line):
            self._end_trial(outcome)
        elif progress.announces(line, progress.FINISHED):
            result.finished, self._run_ended = self._now(), True
        elif progress.announces(line, progress.STARTED + progress.LAUNCHED):
            self._begin_run()
            result.finished, self._loop = None, Loop()
            result.started = progress.announces(line, progress.STARTED)

    def _begin_trial(self) -> None:
        if self._is_between_trials:
            self._result.finished, self._is_between_trials = None, False

    def _end_trial(self, outcome: str) -> None:
        """A search may end after any trial, and has done its work if one of them gave a result."""
        self._has_result |= outcome != "failed"
        if self._has_result:
            self._result.finished, self._result.bar, self._is_between_trials = self._now(), None, True
            self._loop, self._losses = Loop(), Losses()

    def _add_line(self, line: Line) -> bool:
        if len(self._lines) >= MAX_LINES or self._kept_chars > _MAX_CHARS:
            self._lines = {
                key: seen for key, seen in self._lines.items() if self._scanner.finds(seen.event.text.encode())
            }
            self._drop_middle(self._lines, MAX_LINES // 2)
            while (size := sum(len(text) for _, text in self._lines)) > _MAX_CHARS // 2:
                self._drop_middle(self._lines, len(self._lines) // 2)
            self._kept_chars = size
            self._variants.clear()
        text = line.text.strip()
        if (self._run, text) not in self._lines:
            shape = without_digits(text)
            # Numbers can matter, as in "exitcode: -9", so a few variants of each line are kept as they are.
            self._variants[shape] = self._variants.get(shape, 0) + 1
            text = text if self._variants[shape] <= _EXACT_VARIANTS else shape
        is_new = _fold(self._lines, text, line, self._now())
        if is_new:
            self._kept_chars += len(text)
        return is_new

    def _add_traceback(self, traceback: Traceback) -> None:
        moment = self._open_at.pop(traceback.line.stream, None) or self._now()
        deepest = traceback.frames[-1] if traceback.frames else ""
        text = without_digits(f"{traceback.background} {'' if self._in_lockstep else deepest} {traceback.line.text}")
        fullest = seen.event if (seen := self._tracebacks.get((moment.run, text))) else traceback
        _fold(self._tracebacks, text, traceback, moment)
        if seen and self._in_lockstep:  # some ranks have lost frames
            seen.event = max(seen.event, fullest, traceback, key=_detail)
        if len(self._tracebacks) > MAX_TRACEBACKS:
            self._drop_middle(self._tracebacks, MAX_TRACEBACKS // 2)

    def _drop_middle(self, kept: dict[tuple[int, str], Seen[Event]], limit: int) -> None:
        if len(kept) > limit:
            self._result.notes = [
                f"{self._result.source} holds more distinct errors than are kept; those in its middle were left out."
            ]
            for key in list(kept)[limit // 2 : -limit // 2]:
                del kept[key]


def _detail(traceback: Traceback) -> int:
    return sum(2 + bool(frame.code) for link in traceback.chain() for frame in link.frames) + len(traceback.message)


def _fold(kept: dict[tuple[int, str], Seen[Event]], text: str, event: Event, moment: Moment) -> bool:
    """Keep the event, or count it as a repeat. True if it is new."""
    key = (moment.run, text)
    if seen := kept.get(key):
        seen.count += 1
        # A rank's traceback is complete only when that rank writes again, so they arrive in any order.
        if moment.position < seen.first.position:
            seen.event, seen.first = event, moment
        if moment.position >= seen.last.position:
            seen.latest, seen.last = event, moment
        return False
    kept[key] = Seen(event, moment, moment, event)
    return True
