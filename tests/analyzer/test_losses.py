"""A NaN loss is found wherever it is printed, and placed at its first step."""

import io
import json
import math

import pytest

import ftlog
from ftlog.sources.log.lines import without_escapes
from support import FILLER, report_of

NAN = math.nan
PROSE = "It was a long way down to the river, and nobody spoke.\n" * 400


def healthy(step):
    return round(1 + 1 / step, 4)


def until(first_bad, bad=NAN):
    return lambda step: healthy(step) if step < first_bad else bad


def tqdm(step, postfix, label="Epoch 1: "):
    return f"\r{label} 50%|█████     | {step}/90000 [00:10<00:10,  9.00it/s, {postfix}]"


# Each prints one step.
FORMS = {
    "trainer": lambda step, loss: f"{ {'loss': loss, 'grad_norm': 1.5, 'learning_rate': 1e-05, 'epoch': step} }\n",
    "counter": lambda step, loss: f"step {step} loss: {loss}\n",
    "nanogpt": lambda step, loss: f"iter {step}: loss {loss}, time 35.10ms\n",
    "ranks": lambda step, loss: "".join(f"[rank{rank}]: step {step} loss={loss}\n" for rank in range(8)),
    "one rank": lambda step, loss: "".join(
        f"rank {r} | step {step} loss {loss if r == 2 else 1.5}\n" for r in range(4)
    ),
    "bare": lambda step, loss: f"loss: {loss} ({step})\n",
    "named": lambda step, loss: f"[{step}] avg_loss={loss}\n",
    "tqdm": lambda step, loss: tqdm(step, f"lr=1e-5, loss={loss}"),
    "tqdm, no label": lambda step, loss: tqdm(step, f"step_loss={loss}", ""),
    "tqdm, in the label": lambda step, loss: tqdm(step, "lr=1", f"train loss {loss}: "),
    "tqdm, no total": lambda step, loss: f"\r{step}it [00:10,  9.00it/s, loss={loss}]",
    "lightning": lambda step, loss: tqdm(step, f"v_num=0, train_loss_epoch=1.2, train_loss_step={loss:#.3g}"),
    "keras 2": lambda step, loss: f"\b\b\r{step}/90000 [==>....] - ETA: 9s - loss: {loss} - accuracy: 0.5",
    "keras 3": lambda step, loss: f"\r\x1b[1m{step}/90000\x1b[0m \x1b[32m━━━━\x1b[0m 9s 2ms/step - loss: {loss}",
}


def printed(form, loss_at, last, between=""):
    return "".join(FORMS[form](step, loss_at(step)) + between for step in range(1, last + 1))


def cited(report, note):
    assert report.cause.class_id == "numerics.nan-loss"
    return next(item for item in report.cause.evidence if item.note.startswith(note))


def assert_starts_at(report, form, step):
    assert cited(report, "it starts here").text in without_escapes(FORMS[form](step, NAN))
    assert str(step - 1) in cited(report, "the last healthy step").text


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("first_bad", "last"), [(11, 20), (71, 700), (5001, 16_000)])
def test_a_nan_is_placed_at_its_first_step(form, first_bad, last):
    report = report_of(printed(form, until(first_bad), last).encode())
    assert_starts_at(report, form, first_bad)
    assert "no step in this log" not in str(report.to_dict())


@pytest.mark.parametrize("form", FORMS)
def test_a_run_that_recovers_is_not_failed(form):
    log = printed(form, lambda step: NAN if step in (1, 9, 20, 21) else healthy(step), 30)
    assert report_of(log.encode()).cause is None


@pytest.mark.parametrize("form", ["trainer", "ranks", "tqdm"])
def test_an_earlier_spell_of_nan_is_not_taken_for_the_start(form):
    log = printed(form, lambda step: NAN if 2000 < step < 5000 or step >= 9001 else healthy(step), 12_000)
    assert_starts_at(report_of(log.encode()), form, 9001)


def test_steps_between_pages_of_other_output_are_followed():
    log = printed("trainer", until(31), 60, between=PROSE) + FILLER
    assert_starts_at(report_of(log), "trainer", 31)


def test_a_loss_that_trainer_logs_as_zero_is_placed_at_its_first_step():
    def step_at(step):
        loss, norm = (healthy(step), 1.5) if step < 4000 else (0.0, NAN)
        bar = "\r 50%|#####     | {}/9000 [00:10<00:10,  9.00it/s]"
        return f"{bar.format(step)}\r   \r{ {'loss': loss, 'grad_norm': norm, 'epoch': step} }\n{bar.format(step)}"

    report = report_of("".join(map(step_at, range(1, 9001))).encode())
    assert cited(report, "it starts here").text.endswith("'epoch': 4000}")
    assert report.cause.step == 4000


def test_no_step_is_named_where_the_bars_around_it_differ():
    steps = (f" 9%|#| {step}/90 [00:01<00:09]\r{FORMS['trainer'](step, until(5)(step))}" for step in range(1, 9))
    assert report_of("".join(steps).encode()).cause.step is None


def files_of(*logs):
    files = [io.BytesIO(log.encode()) for log in logs]
    for rank, file in enumerate(files):
        file.name = f"rank{rank}.log"
    return ftlog.analyze(*files)


@pytest.mark.parametrize("first_bad", [(40, 40, 40), (41, 40, 41), (40, 99, 99)])
def test_of_several_rank_files_the_first_to_turn_is_cited(first_bad):
    report = files_of(*(printed("counter", until(step), 80) for step in first_bad))
    start = cited(report, "it starts here")
    assert (start.source, start.line, report.cause.step) == (f"rank{first_bad.index(40)}.log", 40, 40)


def test_a_bar_places_the_nan_before_the_epochs_summary():
    log = printed("tqdm", until(11), 20) + "\nEpoch 1 loss: nan\n"
    assert_starts_at(report_of(log.encode()), "tqdm", 11)


@pytest.mark.parametrize("wrap", [" ", "\n" + " " * 60])
def test_lightnings_rich_bar_is_read(wrap):
    bar = "Epoch 4/4 ━━━━━━━━━━━━ 8/8 0:00:01 • 0:00:00 7.94it/s v_num: 0.000 train_loss:{}{}\n"
    assert report_of(bar.format(wrap, "nan").encode()).cause.class_id == "numerics.nan-loss"
    assert report_of(bar.format(wrap, "0.021").encode()).status == "ok"


@pytest.mark.parametrize(
    "log",
    [
        "".join(
            tqdm(step, f"v_num=0, train_loss_epoch=nan.0, train_loss_step={healthy(step)}") for step in range(1, 9)
        ),
        "".join(tqdm(step, f"loss=nan, v_num=0, g_loss={healthy(step)}") for step in range(1, 9)),
        "".join(tqdm(step, f"aux_loss=nan, best_loss=inf, loss={healthy(step)}") for step in range(1, 9)),
        "      train_loss_step: 0.4\n      train_loss_epoch: nan\n",
        tqdm(0, "loss=nan"),
        printed("tqdm", healthy, 9) + "".join(tqdm(step, "loss=nan", "Validation: ") for step in range(1, 9)),
        tqdm(1, "loss=1.5") + "\nWARNING step 2: loss=nan, skipping\n" + printed("tqdm", healthy, 9),
        printed("counter", healthy, 9) + "Average training loss: nan\n",
        printed("counter", healthy, 9) + "step 9 val loss: nan\n",
        "".join(f"[rank{rank}]: step {step} loss {rank * healthy(step)}\n" for step in range(1, 9) for rank in (1, 0)),
    ],
    ids=[
        "epoch mean",
        "no loss returned",
        "terms",
        "wrapped",
        "placeholder",
        "validation",
        "skipped",
        "mean",
        "val",
        "pipeline",
    ],
)
def test_a_nan_that_is_not_the_training_loss_fails_nothing(log):
    assert report_of(log.encode()).cause is None


HEADING = ("Step", "Training Loss", "Validation Loss")


def html(rows):
    def row(cells, tag):
        return "    <tr>\n" + "".join(f"      <{tag}>{cell}</{tag}>\n" for cell in cells) + "    </tr>\n"

    return f"<table>\n{row(rows[0], 'th')}{''.join(row(cells, 'td') for cells in rows[1:])}</table>"


def notebook(*tables):
    outputs = [{"output_type": "display_data", "data": {"text/html": table}} for table in tables]
    return json.dumps({"cells": [{"cell_type": "code", "source": ["go()"], "outputs": outputs}]}, indent=1)


TABLES = {
    "notebook": lambda rows: notebook(html(rows).splitlines(keepends=True)),
    "notebook, one string": lambda rows: notebook(html(rows)),
    "html": html,
    "html on one line": lambda rows: "".join(html(rows[:60]).split("\n")),
    "tabs": lambda rows: "".join("\t".join(cells) + "\n" for cells in rows),
    "columns": lambda rows: "".join("".join(f"{cell:<18}" for cell in cells) + "\n" for cells in rows),
    "csv": lambda rows: "".join(",".join(f'"{cell}"' for cell in cells) + "\n" for cells in rows),
    "quoted tabs": lambda rows: "".join("\t".join(f'"{cell}"' for cell in cells) + "\n" for cells in rows),
    "markdown": lambda rows: "".join(f"| {' | '.join(cells)} |\n" for cells in rows),
}


def rows_of(loss_at, evaluation_at, last=20):
    def cell(value):
        return value if isinstance(value, str) else f"{value:.6f}"

    return [HEADING, *((str(step), cell(loss_at(step)), cell(evaluation_at(step))) for step in range(1, last + 1))]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("bad", [NAN, 0.0])
def test_a_nan_in_a_table_is_placed_at_its_row(table, bad):
    assert report_of(TABLES[table](rows_of(until(11, bad), until(11))).encode()).cause.step == 11


@pytest.mark.parametrize("table", ["notebook", "tabs", "columns"])
def test_a_long_table_is_followed_between_other_output(table):
    log = TABLES[table](rows_of(until(5001), until(5001), 12_000))
    assert report_of((log if table == "notebook" else FILLER + log + FILLER).encode()).cause.step == 5001


@pytest.mark.parametrize("table", TABLES)
def test_a_tables_other_gaps_fail_nothing(table):
    def roles(loss_at, evaluation_at):
        return [each.role for each in report_of(TABLES[table](rows_of(loss_at, evaluation_at)).encode()).findings]

    assert roles(lambda step: "No log", healthy) == []
    assert roles(healthy, lambda step: "No log") == []
    assert roles(lambda step: NAN if step == 7 else healthy(step), healthy) == []
    assert roles(until(20, "NaN"), until(20, "NaN")) == []  # pandas, for a missing value
    assert roles(healthy, until(11)) == ["warning"]
    assert roles(lambda step: "No log", until(1)) == ["cause"]


def test_only_a_notebooks_last_table_counts():
    bad, good = (html(rows_of(loss_at, loss_at)) for loss_at in (until(11), healthy))
    assert report_of(notebook(bad, good).encode()).cause is None
    assert report_of(notebook(good, bad).encode()).cause.step == 11
