"""The losses that a run prints, wherever it prints them."""

import math

from ftlog.base.patterns import lazy
from ftlog.sources.log.events import Line, Metrics, Progress
from ftlog.sources.log.series import Form, Series
from ftlog.sources.log.tables import Table

NUMBER = r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan\b|inf\b)"
IS = r"""['"]? *[:=] *['"]?(?:tensor\()?"""
# What loops call the whole training loss. "best_loss" and "aux_loss" are something else.
WHOLE = r"(?:avg|avr|average|mean|running|total|step|batch|epoch|train|training|lm)"
_NOT_TRAINING = "".join(f"(?<!{word} )" for word in ("val", "valid", "eval", "validation", "test", "best", "aux"))
_SUFFIX = r"(?:_step|_epoch|/train)?"
_WHOLE_LOSS = lazy(rf"(?<![\w/]){_NOT_TRAINING}((?:{WHOLE}[_/ .]){{0,3}}loss{_SUFFIX})(?:{IS}| )({NUMBER})")
_OWN_NAME = lazy(r"(?:(?:train(?:ing)?|step)[_/ ])?loss(?:_step)?")
_BARE = lazy(rf"\W*(?:train(?:ing)?[_ ])?loss{IS}({NUMBER})")
_NAMED = lazy(
    rf"(?:(?<![\w/]){_NOT_TRAINING}(?:{WHOLE}[_/ .]){{1,3}}loss{_SUFFIX}"
    rf"(?:{IS}| (?:at|for|in) (?:epoch|step) \d+ ?[-:=] )|tensor\((?=[^()]*grad_fn=<\w*loss))({NUMBER})"
)
_EVALUATION = lazy(rf"\b(?:eval|val|valid|validation)[_/ ]loss(?:_epoch)?(?:{IS}| )({NUMBER})")
_ANY = lazy(rf"loss\w*{IS}({NUMBER})")
_MARGIN = lazy(rf"(?<!eval_)rewards/margins{IS}({NUMBER})")
# tqdm's bar with no total, and Keras's.
_OTHER_BAR = lazy(
    r"\[[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?(?:\w+/s|s/\w+),|^\s*\d+/(?:\d+|unknown) +(?:\[[=>.]+\]|━|-? ?\d+s )"
)
_EVALUATING = lazy(r"\W*(?:epoch\W*[\d/]+\W*)?(?:val|eval|test|sanity)")
_RANK = lazy(r"(?<![a-z_])(?:rank|gpu|worker)[ =:_]{0,2}(\d{1,6})(?![\d.%]| ?[gm]i?b)")
_STEP = lazy(r"(?<![a-z])(?:step|iter|iteration)['\"]?[ :=]{1,8}(\d[\d,]{0,15})(?![\d.])")
# Lightning's rich bar wraps its figures, even between a name and its value.
_WRAPPED_NAME, _WRAPPED_VALUE = lazy(r"(?<!\S)(\S{0,40}loss\w{0,8}:)$"), lazy(rf"\s{{8,}}{NUMBER}")
# Further ranks share one series.
_MOST_SERIES = 256


class Losses:
    """Follows one run's lines."""

    def __init__(self) -> None:
        self._series: dict[tuple[Form, int | None], Series] = {}
        self._table = Table()
        self._drawn: dict[int | None, tuple[str, int]] = {}
        self._bar: Progress | None = None
        self._after_bar: Series | None = None
        self._last_text = ""
        self._shows_step_loss = False

    def series(self) -> list[Series]:
        return list(self._series.values())

    def skip(self) -> None:
        """Lines were left out."""
        self._table.skip()

    def add_bar(self, bar: Progress) -> None:
        # Trainer prints a step's figures between two drawings of its bar. Either alone may be a step off.
        series, is_same = self._after_bar, self._bar and self._bar.done == bar.done
        if series and is_same and not bar.label and _adjoin(series.steps[-1].line, bar.line):
            series.steps[-1] = series.steps[-1]._replace(step=bar.done)
        self._bar, self._after_bar, self._last_text = bar, None, bar.line.text
        # At 0 a bar shows a placeholder, or the last epoch's value.
        if bar.done and "oss" in bar.line.text:
            self._add_drawn(bar.line, bar.line.text.lower(), (bar.label.partition("oss")[0], bar.done))

    def add(self, line: Line, metrics: Metrics | None) -> None:
        """`metrics` is the line's loss beside a counter."""
        before, self._last_text = self._last_text, line.text
        if before.endswith(":") and _WRAPPED_VALUE.match(line.text) and (name := _WRAPPED_NAME.search(before)):
            line = line._replace(text=f"{name[1]} {line.text.strip()}")
        if not metrics:
            self._add_rows(line)
        if "oss" not in line.text or "train_runtime" in line.text:  # the closing summary holds a mean
            return
        text = line.text.lower()
        if text.startswith("{'loss'") and metrics:
            self._add_step(metrics, metrics.loss, text)
        elif _OTHER_BAR.search(text):
            self._add_drawn(line, text, None)
        else:
            self._add_evaluation(line, text)
            if metrics and (loss := _whole_loss(text)) is not None:
                self._add_step(metrics, loss, text)
            elif found := _BARE.match(text):
                self._add("bare", Metrics(float(found[1]), None, line), text)
            # Where a wrapped bar shows a mean too, the step's own loss has been read.
            elif (found := _NAMED.search(text)) and not (self._shows_step_loss and "loss_epoch" in found[0]):
                self._add("named", Metrics(float(found[1]), None, line), text)
        self._shows_step_loss |= "loss_step" in text

    def _add_step(self, metrics: Metrics, loss: float, text: str) -> None:
        # KTO, which logs no accuracy, has no margin in a batch of one kind of row.
        margin = _MARGIN.search(text) if "accuracies" in text else None
        is_trainers = text.startswith("{'loss'") and "'step'" not in text
        # Beside an epoch, the step may be counted from that epoch's start.
        own = None if is_trainers or "epoch" in text else _STEP.search(text)
        series = self._series_of("step", metrics.line, text)
        step = int(own[1].replace(",", "")) if own else None
        series.add(Metrics(loss, metrics.grad_norm, metrics.line, float(margin[1]) if margin else None, step))
        follows_bar = is_trainers and not self._after_bar and self._bar and _adjoin(self._bar.line, metrics.line)
        self._after_bar = series if follows_bar else None

    def _add_drawn(self, line: Line, text: str, position: tuple[str, int] | None) -> None:
        self._add_evaluation(line, text)
        # Lightning 1 shows "loss=nan" throughout when a step returns no loss.
        if "v_num" in text and any(math.isfinite(float(each)) for each in _ANY.findall(text)):
            text = text.replace(" loss=nan,", "")
        if (loss := _whole_loss(text)) is None:
            return
        form: Form = "evaluation" if _EVALUATING.match(text) else "bar"
        series = self._series_of(form, line, text)
        if form == "bar" and position:
            is_redrawn = self._drawn.get(series.rank) == position and repr(series.steps[-1].loss) == repr(loss)
            self._drawn[series.rank] = position
            if is_redrawn:
                return
        series.add(Metrics(loss, None, line))

    def _add_evaluation(self, line: Line, text: str) -> None:
        if "val" in text and (found := _EVALUATION.search(text)):
            self._add("evaluation", Metrics(float(found[1]), None, line), text)

    def _add_rows(self, line: Line) -> None:
        before = self._table.heading
        rows = self._table.rows(line)
        if (heading := self._table.heading) is not before and before:  # a cell that trains anew
            self._series = {key: series for key, series in self._series.items() if not series.heading}
        for row in rows:
            columns: dict[Form, float | None] = {"table": row.loss, "evaluation": row.evaluation_loss}
            for form, loss in columns.items():
                if heading and loss is not None:
                    series = self._series_of(form, row.line, "")
                    series.heading = heading.text
                    series.add(Metrics(loss, None, row.line, step=row.step))

    def _add(self, form: Form, metrics: Metrics, text: str) -> None:
        self._series_of(form, metrics.line, text).add(metrics)

    def _series_of(self, form: Form, line: Line, text: str) -> Series:
        rank = line.rank
        if rank is None and (named := _RANK.search(text[: max(text.find("loss"), 0)])):
            rank = int(named[1])
        if (form, rank) not in self._series:
            rank = rank if len(self._series) < _MOST_SERIES else None
            self._series.setdefault((form, rank), Series(form, rank))
        return self._series[form, rank]


def _adjoin(first: Line, second: Line) -> bool:
    return second.order - first.order <= 2


def _whole_loss(text: str) -> float | None:
    """A mean is NaN after one bad batch, so the step's own loss counts where a line shows both."""
    found = min(_WHOLE_LOSS.finditer(text), key=lambda each: not _OWN_NAME.fullmatch(each[1]), default=None)
    return float(found[2]) if found else None
