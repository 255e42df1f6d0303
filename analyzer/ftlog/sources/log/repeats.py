"""Counts, instead of parsing, the pages of a flood: those whose every line has been parsed before with other numbers."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator

from ftlog.sources.log.events import Line
from ftlog.sources.log.scan import Page

# A flood's first and last pages are parsed like any others, since they show how it began and ended.
_FIRST_PAGES, _LAST_PAGES = 8, 2
_MOST_SHAPES = 100_000
_VARYING = b"0123456789abcdef"


def without_digits(text: str) -> str:
    return text.encode(errors="replace").translate(None, b"0123456789").decode()  # str.translate is far slower


def text_shape(text: str) -> int:
    return hash(without_digits(text.strip()))


class Repeats:
    """`counts` holds how often each shape of text stood on a page that was left out."""

    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()
        self._texts: dict[int, tuple[int, ...]] = {}

    def select(self, pages: Iterable[Page]) -> Iterator[tuple[Page, bool]]:
        """Each page to parse, and whether repeats were left out just before it. The caller reports back with `learn`."""
        held: deque[tuple[Page, Counter[int]]] = deque()
        streak, left_out = 0, False
        for page in pages:
            shapes = Counter(_shapes(page)) if _may_repeat(page) else None
            streak = streak + 1 if shapes and shapes.keys() <= self._texts.keys() else 0
            if shapes and streak > _FIRST_PAGES:
                held.append((page, shapes))
                if len(held) > _LAST_PAGES:
                    self._count(held.popleft()[1])
                    left_out = True
                continue
            for waiting in (*(each for each, _ in held), page):
                yield waiting, left_out
                left_out = False
            held.clear()
        for waiting, _ in held:
            yield waiting, left_out
            left_out = False

    def learn(self, page: Page, lines: list[Line]) -> None:
        if page.number < _FIRST_PAGES or page.is_excerpt:
            return
        if len(self._texts) > _MOST_SHAPES:
            self._texts.clear()
        texts: dict[int, list[int]] = {}
        for line in lines:
            texts.setdefault(line.number - page.first_line, []).append(text_shape(line.text))
        for offset, physical in enumerate(page.data.translate(None, _VARYING).split(b"\n")):
            parts = physical.rstrip(b"\r").split(b"\r")
            # Only a line of its own can be counted; the updates of a progress bar need not be.
            self._texts.update(dict.fromkeys(map(hash, parts), tuple(texts.get(offset, ())) if len(parts) == 1 else ()))

    def _count(self, shapes: Counter[int]) -> None:
        for shape, count in shapes.items():
            for text in self._texts.get(shape, ()):
                self.counts[text] += count


def _may_repeat(page: Page) -> bool:
    return page.number >= _FIRST_PAGES and not page.is_excerpt and not page.has_turn


def _shapes(page: Page) -> Iterator[int]:
    return map(hash, page.data.translate(None, _VARYING).splitlines())
