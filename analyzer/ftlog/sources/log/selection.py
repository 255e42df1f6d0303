"""Which parts of a long log are parsed: its two ends, the pages around an error, and single lines elsewhere."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from ftlog.sources.log.exports import from_json_line
from ftlog.sources.log.lines import without_escapes
from ftlog.sources.log.prefixes import Prefixes
from ftlog.sources.log.scan import HEAD_PAGES, TAIL_PAGES, Figures, Needle, Page, Scanner, cut_pages

_BYTES_BEFORE, _BYTES_AFTER = 500, 250
# How far from its literal the rest of a phrase may stand.
_NEAR_BYTES = 1000
# Prose, as in a printed sample, does not hold a literal of this length by chance.
_DISTINCTIVE_CHARS = 24
# A clue is needed once, or a few times to show a trend.
_LINES_PER_CLUE = 32
# A line that has a phrase's words and does not fit it may be wrapped, or have a prefix that is learnt only later.
_DOUBTFUL_LINES = 2
_LOSS = b"loss"
# What stands in the lines that show how far training has come.
_MARKS = {_LOSS: Figures.ANY_LOSS, b"%|": Figures.BAR}
_LAST_STEPS = 4
# A run that comes back from a loss of 0 this often, as GRPO does, has that for a normal value.
_RECOVERIES_FROM_ZERO = 8


@dataclass(eq=False, slots=True)
class _Pick:
    """A page, and the places in it whose lines are wanted."""

    page: Page
    is_whole: bool
    figures: int
    places: list[int] = field(default_factory=list)
    has_turn: bool = False

    def add_lines(self, mark: bytes, last: int = 0) -> None:
        """All of them, or the `last` few."""
        if not self.is_whole:
            self.places += list(_places(self.page.data.lower(), mark))[-last:]

    def add_last_steps(self, mark: bytes) -> None:
        # A page of both good and bad steps may hold the first of those that last.
        self.add_lines(mark, 0 if mark == _LOSS and Figures.is_mixed(self.figures) else _LAST_STEPS)

    def parts(self) -> Iterator[Page]:
        page = self.page
        if self.is_whole:
            yield page._replace(has_turn=self.has_turn)
            return
        for start, end in _spans(page.data, self.places):
            yield Page(page.number, page.first_line + page.data.count(b"\n", 0, start), page.data[start:end], True)


def select(scanner: Scanner, chunks: Iterable[bytes], keep: Callable[[Page], None] | None = None) -> Iterator[Page]:
    """The pages and excerpts to parse, in their order. `keep` gets every page."""
    selection = _Selection(scanner)
    for page in cut_pages(chunks):
        if keep:
            keep(page)
        yield from selection.add(page)
    yield from selection.finish()


class _Selection:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        # The last pages wait, since a later hit or the log's end may call for them.
        self._waiting: deque[_Pick] = deque()
        self._whole_through = HEAD_PAGES - 1
        self._clues: Counter[Needle] = Counter()
        self._doubts: Counter[Needle] = Counter()
        self._with_losses: _Pick | None = None
        self._state, self._recoveries = Figures.HEALTHY, 0
        # For each mark, the last page with it that was left out since anything was kept.
        self._passed: dict[bytes, _Pick] = {}

    def add(self, page: Page) -> list[Page]:
        if page.number < HEAD_PAGES - 1:
            return [page]
        hits = self._scanner.scan(page.data)
        pick = _Pick(page, page.number <= self._whole_through, hits.figures)
        if hits.is_sure or (hits.needles and self._confirm(pick, hits.needles)):
            pick.is_whole, self._whole_through = True, page.number + 1
            self._clues.clear()  # another run may begin here
            if self._waiting:
                self._waiting[-1].is_whole = True
        if hits.figures & Figures.ANY_LOSS:
            if not self._with_losses or self._with_losses.figures != hits.figures:
                self._look_for_turn(pick)
            self._with_losses = pick
        self._waiting.append(pick)
        return self._release(self._waiting.popleft()) if len(self._waiting) > TAIL_PAGES else []

    def finish(self) -> Iterator[Page]:
        for pick in self._waiting:
            pick.is_whole = True
            yield from self._release(pick)

    def _confirm(self, pick: _Pick, needles: Iterable[Needle]) -> bool:
        """Pick the lines that hold a rule's phrase. True if one may be a failure, which calls for the whole page."""
        data, lowered = pick.page.data, b""
        for needle in (each for each in needles if self._clues[each] < _LINES_PER_CLUE):
            lowered = lowered or data.lower()
            for place in _places(lowered, needle.literal.encode()):
                if self._clues[needle] >= _LINES_PER_CLUE:
                    break
                if not _has_words(needle, lowered, place):
                    continue
                if len(needle.literal) >= _DISTINCTIVE_CHARS or self._scanner.matches(
                    needle.phrase, _text(data, place)
                ):
                    if not needle.is_clue:
                        return True
                    taken, most = self._clues, _LINES_PER_CLUE
                else:
                    taken, most = self._doubts, _DOUBTFUL_LINES
                if taken[needle] < most:
                    taken[needle] += 1
                    pick.places.append(place)
        return False

    def _look_for_turn(self, pick: _Pick) -> None:
        """Where the losses turn bad or recover, the steps on both sides are kept, so that the first bad one is known."""
        is_normal = pick.figures & Figures.ZERO and self._recoveries >= _RECOVERIES_FROM_ZERO
        state = Figures.state(pick.figures | (Figures.HEALTHY if is_normal else 0))
        if state != self._state:
            if not self._state and state & Figures.HEALTHY:
                self._recoveries += 1
            for each in filter(None, (self._with_losses, pick)):
                each.add_lines(_LOSS)
                each.has_turn = True
        self._state = state

    def _release(self, pick: _Pick) -> list[Page]:
        if not (pick.is_whole or pick.places):
            for mark, kinds in _MARKS.items():
                if pick.figures & kinds:
                    self._passed[mark] = pick
            return []
        # The last steps before it show how far training came, however much other output lies between.
        own = [mark for mark, kinds in _MARKS.items() if pick.figures & kinds]
        wanted = [(mark, each) for mark, each in self._passed.items() if each.has_turn or mark not in own]
        for mark, each in (*wanted, *((mark, pick) for mark in own)):
            each.add_last_steps(mark)
        picks = sorted({pick, *(each for _, each in wanted)}, key=lambda each: each.page.number)
        self._passed.clear()
        return [part for each in picks for part in each.parts()]


def _places(data: bytes, literal: bytes) -> Iterator[int]:
    """The first place on each line, and on a long line further ones."""
    start = 0
    while (place := data.find(literal, start)) >= 0:
        yield place
        start = _line_end(data, place, _NEAR_BYTES // 2)


def _has_words(needle: Needle, lowered: bytes, place: int) -> bool:
    near = lowered[max(place - _NEAR_BYTES, 0) : place + _NEAR_BYTES] if needle.words else b""
    # A terminal may have broken any word in two.
    return all(map(near.replace(b"\n", b"").replace(b"\r", b"").__contains__, needle.words.encode().split()))


def _text(data: bytes, place: int) -> str:
    """Roughly the line at this place as the rules will see it, at a fraction of the cost."""
    start, end = max(_line_start(data, place), place - _NEAR_BYTES), _line_end(data, place, _NEAR_BYTES)
    text = from_json_line(data[start:end].decode(errors="replace"))
    return Prefixes().strip(without_escapes(text).strip())[0].strip()


def _spans(data: bytes, places: Iterable[int]) -> list[tuple[int, int]]:
    """The line at each place, with the short lines around it: they may label it as a sample, or be its wrapped rest."""
    spans: list[tuple[int, int]] = []
    for place in sorted(places):
        if spans and place < spans[-1][1] - _BYTES_AFTER:
            continue
        start = _line_start(data, place)
        earliest = max(start - _BYTES_BEFORE, 0)
        start = min(_line_end(data, earliest - 1), start) if earliest else 0
        end = _line_end(data, place)
        end = max(_line_start(data, end + _BYTES_AFTER), end)
        if spans and start <= spans[-1][1]:
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def _line_start(data: bytes, place: int) -> int:
    start = data.rfind(b"\n", 0, place) + 1
    return data.rfind(b"\r", start, place) + 1 or start


def _line_end(data: bytes, place: int, within: int | None = None) -> int:
    limit = min(place + within, len(data)) if within else len(data)
    end = data.find(b"\n", place, limit) + 1 or limit
    return data.find(b"\r", place, end - 2) + 1 or end
