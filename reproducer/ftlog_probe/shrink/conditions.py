"""A test in the user's loop, such as `step % 50 == 0`: what it reads, and at which step it will come out otherwise."""

import ast
import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any

_FURTHEST = 20_000
_LONGEST_REST = 128  # steps; more than a usual accumulation
_READS_THE_CLOCK = re.compile(r"\b(time|monotonic|perf_counter|now|utcnow)\(\)").search
_PURE = ("int", "float", "max", "min", "abs", "round", "range", "bool")
_ROUNDING = {"ceil": math.ceil, "floor": math.floor}  # math's or numpy's
_ARITHMETIC = (ast.Compare, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Constant, ast.Tuple, ast.List, ast.Set)
_PLAIN = (int, float, str, type(None), tuple, list, set, frozenset, range)
Values = dict[str, Any]


@dataclass
class Counter:
    """A whole number that may move by `stride` once in `period` steps. One that wanders has no stride."""

    stride: int = 0
    period: int = 1
    value: int | None = None
    moved_at: int | None = None
    wanders: bool = False
    restarts: bool = False
    before_this_pass: int | None = None

    def begin_pass(self) -> None:
        """What changes only between passes counts epochs, and those all run."""
        if self.value is not None:
            self.before_this_pass, self.value = self.value, None

    def see(self, value: int, step: int) -> None:
        if self.value is None:
            self.moved_at = step
            self.restarts |= self.before_this_pass is not None and (value - self.before_this_pass) * self.stride < 0
        elif (change := value - self.value) and not self.wanders:
            if change * self.stride >= 0:
                steps = max(step - (self.moved_at or 0), 1)
                # One that is read only now and then still moves at each step.
                self.stride, self.period = (change // steps, 1) if change % steps == 0 else (change, steps)
            elif abs(self.stride) != 1:  # a count of steps since the last save starts anew
                self.stride, self.wanders = 0, True
            self.moved_at = step
        elif step - (self.moved_at or 0) > max(2 * self.period, _LONGEST_REST):
            self.stride = 0  # it only seemed to count, as a width does until the batches are all alike
        self.value = value


class _Term:
    """An operand of `and`, `or` and `not`. Only arithmetic on names and attributes is evaluated, which changes nothing."""

    def __init__(self, node: ast.expr) -> None:
        self.reads: dict[str, Any] = {}
        self.seen: set[bool] = set()
        self.is_modular = any(isinstance(each, ast.Mod) for each in ast.walk(node))
        self.reads_the_clock = bool(_READS_THE_CLOCK(ast.unparse(node)))
        try:
            self._code = _compiled(self._over_reads(ast.parse(ast.unparse(node), mode="eval").body))
        except (ValueError, SyntaxError):
            self._code, self.reads = None, {}

    def truth(self, values: Values) -> bool | None:
        try:
            return bool(eval(self._code, dict(_ROUNDING), values))
        except Exception:  # a value is missing, or the job guards this term by another
            return None

    def _over_reads(self, node: Any) -> Any:
        is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords
        if _is_chain(node) or (is_call and node.func.id == "len" and all(map(_is_chain, node.args))):
            self.reads[name := f"<{ast.unparse(node)}>"] = _compiled(node)
            return ast.Name(name, ast.Load())
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "item" and not node.args:
            return self._over_reads(vars(node.func)["value"])
        if isinstance(node, ast.Subscript) and _is_chain(node.value):  # only a plain container is ever read
            return ast.Subscript(self._over_reads(node.value), self._over_reads(node.slice), ast.Load())
        if is_call and node.func.id in _PURE:
            return ast.Call(node.func, list(map(self._over_reads, node.args)), [])
        if isinstance(node, ast.Call) and (name := ast.unparse(node.func).rpartition(".")[2]) in _ROUNDING:
            return ast.Call(ast.Name(name, ast.Load()), list(map(self._over_reads, node.args)), [])
        if isinstance(node, ast.expr) and not isinstance(node, _ARITHMETIC):
            raise ValueError
        for name, part in ast.iter_fields(node) if isinstance(node, ast.AST) else ():
            setattr(node, name, list(map(self._over_reads, part)) if isinstance(part, list) else self._over_reads(part))
        return node


def _compiled(node: ast.expr) -> Any:
    return compile(ast.fix_missing_locations(ast.Expression(node)), "<ftlog_probe>", "eval")


def _is_chain(node: ast.AST) -> bool:
    """A name with its attributes and keys, as in `config.get("every", 50)`."""
    match node:
        case ast.Attribute(value=owner) | ast.Subscript(value=owner, slice=ast.Constant(value=str())):
            return _is_chain(owner)
        case ast.Call(
            func=ast.Attribute(attr="get" | "getenv") | ast.Name(id="getattr") as function, args=[_, *_], keywords=[]
        ):
            names_a_key = any(isinstance(getattr(each, "value", None), str) for each in node.args[:2])
            return names_a_key and all(
                isinstance(each, ast.Constant) or _is_chain(each) for each in (function, *node.args)
            )
    return isinstance(node, ast.Name)


def _is_count(value: Any) -> bool:
    """As a module keeps one in a buffer, or an optimizer in a float."""
    return type(value).__module__ == "torch" and value.numel() == 1 and float(value.item()).is_integer()


class Condition:
    """`flips` counts how often its outcome has changed."""

    def __init__(self, node: ast.expr, counter_for: Callable[[str], Counter]) -> None:
        self._node, self._counter_for = node, counter_for
        self._terms: dict[ast.expr, _Term] = {}
        self._values: Values = {}
        self._counters: dict[str, Counter] = {}
        self._outcome = self._truth(node, {})
        self._step = self.flips = 0
        self._due: tuple[object, float] = (None, math.inf)

    @property
    def counters(self) -> dict[str, Counter]:
        return {name: each for name, each in self._counters.items() if each.stride and name in self._values}

    @property
    def is_periodic(self) -> bool:
        return any(term.is_modular and self.counters.keys() & term.reads for term in self._terms.values())

    @property
    def is_unreadable(self) -> bool:
        """Whether it goes by the clock, or may be periodic by what cannot be evaluated without running the user's code."""
        return any(term.reads_the_clock or (term.is_modular and not term.reads) for term in self._terms.values())

    @property
    def counts_epochs(self) -> bool:
        names = (name for term in self._terms.values() if term.is_modular for name in term.reads)
        return not self.counters and any("epoch" in name.lower() for name in names)

    def visit(self, frame: FrameType, step: int) -> None:
        self._values, self._step = {}, step
        for term in self._terms.values():
            for name, code in term.reads.items():
                with suppress(Exception):  # not bound yet, or guarded by another term
                    value: Any = eval(code, frame.f_globals, frame.f_locals)
                    if type(value).__module__ == "numpy" and not value.shape:
                        value = value.item()
                    elif term.is_modular and _is_count(value):
                        value = int(value.item())
                    if isinstance(value, _PLAIN) or type(value) is dict:
                        self._values[name] = value
                    if type(value) is int:
                        self._counters.setdefault(name, self._counter_for(name)).see(value, step)
            if (truth := term.truth(self._values)) is not None:
                term.seen.add(truth)
        outcome = self._truth(self._node, self._values)
        self.flips += None not in (outcome, self._outcome) and outcome != self._outcome
        self._outcome = outcome

    def due(self, pass_length: int | None) -> float:
        """The step at which it next flips. Infinite if it never does."""
        if not (counters := self.counters) or self._outcome is None:
            return math.inf
        basis = (self.flips, [(each.period, each.restarts) for each in counters.values()])
        if basis != self._due[0] or self._due[1] < self._step:
            self._due = basis, self._predicted(counters, pass_length)
        return self._due[1]

    def _predicted(self, counters: dict[str, Counter], pass_length: int | None) -> float:
        period, values = min(each.period for each in counters.values()), dict(self._values)
        reach = [
            pass_length - abs(values[name] // each.stride) * each.period
            for name, each in counters.items()
            if each.restarts and pass_length
        ]
        for ahead in range(period, min([_FURTHEST * period, *reach]) + 1, period):
            values.update(
                {name: self._values[name] + ahead // each.period * each.stride for name, each in counters.items()}
            )
            if (outcome := self._truth(self._node, values, counters)) is not None and outcome != self._outcome:
                return self._step + ahead
        is_beyond = not reach and self.is_periodic and not self._is_blocked(self._node)
        return self._step + 2 * _FURTHEST * period if is_beyond else math.inf

    def _is_blocked(self, node: ast.expr) -> bool:
        """By a term that counts nothing, as `args.save_every and ...` is where that is None."""
        if not isinstance(node, ast.BoolOp):
            return False
        fixed = (self._terms[each] for each in node.values if each in self._terms)
        decisive = {isinstance(node.op, ast.Or)}
        return any(term.seen == decisive and not self.counters.keys() & term.reads for term in fixed)

    def _truth(self, node: ast.expr, values: Values, counters: dict[str, Counter] | None = None) -> bool | None:
        """None for what is unknown, or goes either way by something else than a count. That decides nothing."""
        counters = self.counters if counters is None else counters
        if isinstance(node, ast.BoolOp):
            known = [each for part in node.values if (each := self._truth(part, values, counters)) is not None]
            return (any if isinstance(node.op, ast.Or) else all)(known) if known else None
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return None if (inner := self._truth(node.operand, values, counters)) is None else not inner
        term = self._terms.get(node) or self._terms.setdefault(node, _Term(node))
        if not counters.keys().isdisjoint(term.reads):
            return term.truth(values)
        return next(iter(term.seen)) if len(term.seen) == 1 else None
