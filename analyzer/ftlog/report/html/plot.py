"""Loss and gradient norm in the order that the log prints them, and where things went wrong."""

import math
import re

from ftlog.diagnosis.findings import STARTS_HERE, Finding, Report
from ftlog.report.html.listings import pages_around
from ftlog.report.html.nodes import Node, node
from ftlog.sources.log.copy import LogCopy
from ftlog.sources.log.events import Line, Metrics
from ftlog.sources.log.progress import is_training, parse_metrics, parse_progress

_MOST_PAGES = 64
_FEWEST_POINTS = 3
_WIDTH, _HEIGHT, _MARGIN = 600, 120, 4
_LONGEST_LINE = 2000
_STEP = re.compile(r"(?i)(?<![a-z])(?:step|iter(?:ation)?)\W{1,4}(\d{1,12})\b")


def plots(report: Report) -> list[Node]:
    cause = report.cause
    cited = {item.source for item in cause.evidence} if cause else set()
    logs = [log for log in report.logs if log.metrics and log.copy]
    log = next((log for log in logs if log.source in cited), logs[0] if logs else None)
    if not log or not log.copy:
        return []
    evidence = sorted(cause.evidence if cause else (), key=lambda item: item.note != STARTS_HERE)
    lines = [item.line for item in evidence if item.source == log.source]
    stride = math.ceil(len(log.copy.first_lines) / _MOST_PAGES)
    points = _points(log.copy, stride, lines)
    if len(points) < _FEWEST_POINTS:
        return []
    wrong, words = _turn(points, cause, lines[0], log.copy) if cause and lines else (None, "")
    series: dict[str, list[float | None]] = {
        "Loss": [point.loss for point in points],
        "Gradient norm": [point.grad_norm for point in points],
    }
    figures = [_figure(name, values, wrong) for name, values in series.items() if set(values) != {None}]
    read = f"{'A sample of ' if stride > 1 else 'The '}{len(points):,} values of {log.source}, in their order."
    return [node("h3", "Training"), node("div.plots", *figures), node("p.quiet", f"{read} {words}".strip())]


def _points(copy: LogCopy, stride: int, cited: list[int]) -> list[Metrics]:
    pages = sorted({*range(0, len(copy.first_lines), stride), *pages_around(copy, cited)})
    lines = (Line("", number, text[:_LONGEST_LINE].strip()) for page in pages for number, text in copy.texts(page))
    return [metrics for line in lines if (metrics := parse_metrics(line))]


def _turn(points: list[Metrics], cause: Finding, cited: int, copy: LogCopy) -> tuple[int | None, str]:
    """The point of the cited line, or the last one printed before that."""
    numbers = [point.line.number for point in points]
    sign = -1 if numbers[0] > numbers[-1] else 1  # an export may start with its newest record
    before = [index for index, number in enumerate(numbers) if sign * number <= sign * cited]
    step = _step_near(copy, cited) if cause.step is None else f", at step {cause.step:,}"
    return (before[-1], f"The dashed line is where it went wrong{step}.") if before else (None, "")


def _step_near(copy: LogCopy, cited: int) -> str:
    """The line's own counter, or the progress bar on it, which may be a few steps behind."""
    pages = sorted(pages_around(copy, [cited]))
    texts = [text[:_LONGEST_LINE] for page in pages for number, text in copy.texts(page) if number == cited]
    steps = [int(found[1]) for found in map(_STEP.search, texts) if found]
    steps = steps or [bar.done for text in texts if (bar := parse_progress(Line("", cited, text))) and is_training(bar)]
    return f", near step {steps[-1]:,}" if steps else ""


def _figure(name: str, values: list[float | None], wrong: int | None) -> Node:
    finite = {index: value for index, value in enumerate(values) if value is not None and math.isfinite(value)}
    broken = [index for index, value in enumerate(values) if value is not None and index not in finite]
    low, high = min(finite.values(), default=0), max(finite.values(), default=0)

    def x(index: int) -> int:
        return _MARGIN + index * (_WIDTH - 2 * _MARGIN) // (len(values) - 1)

    def y(value: float) -> int:
        share = (value / 2 - low / 2) / (high / 2 - low / 2 or 1)  # halved, or the span could overflow
        return round(_HEIGHT - _MARGIN - share * (_HEIGHT - 2 * _MARGIN))

    # A stroke of no length is a dot, so that a single value shows too.
    curve = " ".join(dict.fromkeys(f"{x(index)},{y(value)}" for index, value in finite.items()))
    shapes = [
        node("path.curve", d=f"M{curve}h0") if curve else None,
        node("path.broken", d="".join(dict.fromkeys(f"M{x(index)},{_MARGIN * 2}h0" for index in broken))),
        None if wrong is None else node("path.wrong", d=f"M{x(wrong)},0V{_HEIGHT}"),
    ]
    facts = [f"{low:.4g} to {high:.4g}" if low < high else f"{low:.4g}"] if finite else []
    if broken:
        facts.append(f"{len(broken):,} not finite (dots)")
    drawing = node("svg", *shapes, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=name)
    return node("figure", node("figcaption", node("b", name), f": {', '.join(facts)}"), drawing)
