"""When a test in a loop will flip, which crashes need a control, and what a row teaches."""

import ast
import math
import sys
from collections import defaultdict
from types import SimpleNamespace

import numpy
import pytest
import torch

from ftlog.diagnosis.rules.library import built_in
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_probe.observe.tally import rows_of
from ftlog_probe.shrink.conditions import Condition, Counter
from ftlog_repro.engine.controls import controls_for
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
        ("step % math.ceil(args.every / 3) == 66", 66),
        ("step % intervals[which] == 39", 39),
        ("buffer % 25 == 24", 24),
        ("(buffer.item() + 1) % 40 == 0", 39),
        ("adam['step'].item() % 30 == 29", 29),
        ("args.every == 1", math.inf),
        ("width > 4096", math.inf),
    ],
)
def test_the_step_at_which_a_test_flips_is_foreseen(test, due):
    condition = Condition(ast.parse(test, mode="eval").body, defaultdict(Counter).__getitem__)
    for step in range(9):
        names = {"step": step, "left": 300 - step, "losses": [0] * step, "width": (40, 90, 60)[step % 3]}
        names |= {"args": SimpleNamespace(every=200, tracker=None), "state": {"updates": step // 4}}
        names |= {"intervals": [5, 40], "which": 1, "buffer": torch.tensor(step)}
        names |= {"adam": {"step": torch.tensor(float(step))}}
        condition.visit(SimpleNamespace(f_globals={}, f_locals=names), step)
    assert condition.due(None) == due


def test_a_number_that_has_come_to_rest_is_not_waited_for():
    condition, dues = Condition(ast.parse("width < 2", mode="eval").body, defaultdict(Counter).__getitem__), []
    for step, width in enumerate([90, 60] + [30] * 200):
        condition.visit(SimpleNamespace(f_globals={}, f_locals={"width": width}), step)
        dues.append(condition.due(None))
    assert (dues[2], dues[-1]) == (3, math.inf)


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


LOOP = """
        import time, torch
        from torch.utils import data

        model = torch.nn.Linear(2, 3)
        optimizer, labels = torch.optim.SGD(model.parameters(), 0.1), torch.zeros(401).long()
        rows = data.TensorDataset(torch.ones(401, 2), labels)

        def train(x, y):
            torch.nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
"""


def test_rows_are_swept_that_only_another_loader_or_epoch_takes(probed):
    script = """
        import pytest

        labels[400] = 7
        for x, y in data.DataLoader(rows, 4, sampler=data.SubsetRandomSampler(range(300))):
            train(x, y)
        weights = torch.ones(401).index_fill(0, torch.tensor(400), 1e-9)
        others = data.TensorDataset(*rows.tensors)
        for own, sampler in (rows, range(300, 401)), (others, data.WeightedRandomSampler(weights, 401)):
            with pytest.raises(IndexError, match="Target 7"):
                for x, y in data.DataLoader(own, 4, sampler=sampler):
                    torch.nn.functional.cross_entropy(model(x), y)
    """
    run = probed(LOOP + script)
    assert run.status == 0, run.errors


def test_rows_are_not_swept_that_a_sampler_of_the_jobs_own_never_gives(probed):
    script = """
        class Filtered(data.RandomSampler):
            def __iter__(self):
                return (row for row in super().__iter__() if row != 400)

        labels[400] = 7
        for x, y in data.DataLoader(rows, 4, sampler=Filtered(rows)):
            train(x, y)
    """
    run = probed(LOOP + script)
    assert run.status == 0, run.errors


def test_code_beyond_the_jobs_last_step_is_not_missed(probed):
    script = """
        step = 0
        while step < 50:
            for x, y in data.DataLoader(rows, 1):
                train(x, y)
                step += 1
                if step % 300 == 0:
                    raise ValueError
                if step >= 50:
                    break
    """
    assert probed(LOOP + script).result.status == "ok"


def test_a_file_that_the_clock_would_have_saved_is_not_blamed(probed):
    script = """
        start = time.time()
        for x, y in data.DataLoader(rows, 1):
            train(x, y)
            if time.time() - start > 600:
                torch.save(model.state_dict(), "last.pt")
        torch.load({!r})
    """
    for name, has_doubt in ("last.pt", True), ("other.pt", False):
        run = probed(LOOP + script.format(name))
        assert [bool(each.doubt) for each in controls_for(run.result.crash, run.journal, False, "")] == [has_doubt]
        assert any("`if time.time() - start > 600:`" in each.what for each in run.journal.of(events.Skipped))


def test_code_that_waits_for_a_trainers_later_epoch_is_listed_as_not_run(probed):
    script = """
        from transformers import Trainer, TrainerCallback, TrainingArguments

        class Model(torch.nn.Linear):
            def forward(self, x):
                return {"loss": super().forward(x).sum()}

        class Rarely(TrainerCallback):
            def on_epoch_end(self, args, state, control, **_):
                if (int(state.epoch) + 1) % 5 == 0:
                    raise ValueError

        arguments = TrainingArguments("out", num_train_epochs=10, report_to="none", save_strategy="no")
        Trainer(Model(2, 1), arguments, train_dataset=[{"x": torch.ones(2)}] * 400, callbacks=[Rarely()]).train()
    """
    run = probed(LOOP + script)
    assert any("(int(state.epoch) + 1) % 5" in each.what for each in run.journal.of(events.Skipped)), run.errors


TWO_RANKS = ("timeout", "100", sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc_per_node", "2")


def test_ranks_sweep_the_rows_that_their_samplers_leave_to_a_later_epoch(probed):
    script = """
        from accelerate.data_loader import prepare_data_loader

        torch.distributed.init_process_group("gloo")
        rank = torch.distributed.get_rank()
        for kind in "torch", "accelerate":
            seen = torch.zeros(401)
            note = lambda batch: seen.index_fill_(0, torch.tensor(batch), 1).sum()
            numbers = list(range(401))
            if kind == "torch":
                loader = data.DataLoader(numbers, 70, sampler=data.DistributedSampler(numbers), drop_last=True, collate_fn=note)
            else:
                loader = data.DataLoader(numbers, 70, shuffle=True, drop_last=True, collate_fn=note)
                loader = prepare_data_loader(loader, num_processes=2, process_index=rank)
            for _ in loader:
                train(*rows[:2])
            seen = seen.cuda()
            torch.distributed.all_reduce(seen)
            assert seen.all(), (kind, int(seen.eq(0).sum()))
    """
    run = probed(LOOP + script, TWO_RANKS)
    assert run.status == 0, run.errors


def test_ranks_agree_on_a_loop_that_one_of_them_also_evaluates_with(probed):
    script = """
        torch.distributed.init_process_group("gloo")
        steps = [0]

        def run_epoch(rows, trains):
            for x, y in data.DataLoader(rows, 4):
                if trains:
                    train(x, y), torch.distributed.all_reduce(torch.ones(1))
                    steps[0] += 1
                    step = steps[0]
                    if not torch.distributed.get_rank() and step % 150 == 0:
                        print("saved")

        for _ in range(3):
            run_epoch(rows, True)
            if not torch.distributed.get_rank():
                run_epoch(data.Subset(rows, range(40)), False)
            torch.distributed.barrier()
    """
    run = probed(LOOP + script, TWO_RANKS)
    assert run.status == 0 and "saved" in run.out, run.errors


def test_a_crash_in_a_plain_loops_first_step_is_no_failure_to_load(probed):
    stages = probed(LOOP + "        for x, y in data.DataLoader(rows, 4): train(x.cuda(), y)").result.stages
    assert (stages["load"], stages["data"], stages["train"]) == ("not reached", "passed", "failed")
