"""When a test in a loop will flip, which crashes need a control, and what a row teaches."""

import ast
import math
from collections import defaultdict
from types import SimpleNamespace

import numpy
import pytest

from ftlog.diagnosis.rules.library import built_in
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_probe.observe.tally import rows_of
from ftlog_probe.shrink.conditions import Condition, Counter
from ftlog_repro.engine.launch import Launched, Terms
from ftlog_repro.engine.rehearsal import controlled


@pytest.mark.parametrize(
    ("test", "due"),
    [
        ("(step + 1) % 50 == 0", 49),
        ("step > 0 and not step % args.every", 200),
        ("step in (30, 60)", 30),
        ("len(losses) >= 100", 100),
        ("state['updates'] % 100 == 99", 396),
        ("step % 70 == 69 and loss.item() < 1", 69),
        ("left <= 0", 300),
        ("step % state.get('every', 80) == getattr(args, 'at', 79)", 79),
        ("args.tracker and step % 10 == 9", math.inf),
        ("args.every == 1", math.inf),
        ("width > 4096", math.inf),
    ],
)
def test_the_step_at_which_a_test_flips_is_foreseen(test, due):
    condition = Condition(ast.parse(test, mode="eval").body, defaultdict(Counter).__getitem__)
    for step in range(9):
        names = {"step": step, "left": 300 - step, "losses": [0] * step, "width": (40, 90, 60)[step % 3]}
        names |= {"args": SimpleNamespace(every=200, tracker=None), "state": {"updates": step // 4}}
        condition.visit(SimpleNamespace(f_globals={}, f_locals=names), step)
    assert condition.due(None) == due


SHORT, LONG = events.Cut(True, 1), events.Cut(True, 1e6)


@pytest.mark.parametrize(
    ("before", "kind", "message", "passes_with", "runs", "status"),
    [
        ([], "IndexError", "list index out of range", "whole_loops", 1, "failed"),
        ([SHORT], "AttributeError", "'Trainer' object has no attribute 'safe'", "whole_loops", 1, "failed"),
        ([SHORT], "TypeError", "'NoneType' object is not iterable", "whole_loops", 2, "ok"),
        ([SHORT], "IndexError", "list index out of range", "real_widths", 2, "failed"),
        ([LONG], "ValueError", "no file out/checkpoint-5000", "whole_loops", 1, "inconclusive"),
        ([LONG], "RuntimeError", "Parent directory out does not exist.", "whole_loops", 1, "failed"),
        ([LONG, events.Cut(False, 1)], "AssertionError", "", "whole_evaluation", 2, "ok"),
        ([events.Changed("steps")], "RuntimeError", "the graph was freed", "real_steps_from", 2, "ok"),
        ([events.Shrunk([(512, 88)])], "KeyError", "88", "real_widths", 2, "ok"),
    ],
)
def test_a_crash_is_the_users_if_it_survives_its_controls(tmp_path, before, kind, message, passes_with, runs, status):
    text, configs = (
        f'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n{kind}: {message}\n',
        [],
    )

    def run(config, terms):
        configs.append(config)
        journal, passes = ProbeFolder(tmp_path), getattr(config, passes_with)
        journal.events = [events.Started(), events.Observed({"seen.backward_passes": 1})]
        journal.events += [] if passes else [*before, events.Crashed(text, [kind], message, backwards=50)]
        return Launched(0, b"") if passes else Launched(1, text.encode()), journal

    assert (controlled(run, Config(), Terms(60, 1), built_in()).status, len(configs)) == (status, runs)


@pytest.mark.parametrize(
    ("pad", "ids", "labels", "mask", "kept"),
    [
        (2, [5, 6, 2, 2, 2], [-100, 6, 2, -100, -100], [1, 1, 0, 0, 0], [5, 6, 2]),
        (2, [5, 6, 2, 2, 2], [5, 6, 2, 2, 2], [1, 1, 0, 0, 0], [5, 6, 2]),
        (2, [5, 6, 2, 2, 2], [5, 6, -100, -100, -100], [1, 1, 0, 0, 0], [5, 6]),
        (2, [2, 2, 5, 6, 7], [2, 2, 5, 6, 7], [0, 0, 1, 1, 1], [5, 6, 7]),
        (0, [5, 6, 2, 0, 0], [-100, 6, 2, -100, -100], None, [5, 6, 2]),
        (None, [5, 6, 2, 9, 9], [-100, 6, 2, -100, -100], None, [5, 6, 2]),
        (0, [0, 0, 5, 6, 2], [-100, -100, 5, 6, 2], None, [5, 6, 2]),
        (0, [5, 6, 7, 8, 9], [-100, 6, 7, 8, 9], None, [5, 6, 7, 8, 9]),
    ],
)
def test_a_row_is_what_is_attended_to_or_learnt(pad, ids, labels, mask, kept):
    columns = {"input_ids": ids, "labels": labels, "attention_mask": mask}
    batch = {name: numpy.array([each]) for name, each in columns.items() if each}
    assert [row.ids for row in rows_of(batch, True, SimpleNamespace(pad=pad, start=1, ends={2}))] == [kept]
