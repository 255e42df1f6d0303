"""Healthy runs that look like failures, and failures that look like nothing."""

import random
import re
import subprocess
import sys
import textwrap

import click
import pytest

from ftlog.report.text import render_report
from support import CORPUS, FILLER, report_of

OOM = "CUDA out of memory. Tried to allocate 2.00 GiB"
STACK = f'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    loss = model(x)\nRuntimeError: {OOM}\n'


def printed(form, numbers):
    return "".join(form.format(number) + "\n" for number in numbers)


def epochs(first, last):
    return printed("Epoch {}/9, loss: 0.5", range(first, last + 1))


def nested(heading, form, steps, summary="", count=3):
    return "".join(
        f"{heading}\n{printed(form.replace('#', str(epoch)), steps)}{summary}\n".replace("#", str(epoch))
        for epoch in range(1, count + 1)
    )


@pytest.fixture
def run(tmp_path):
    def output_of(code, *arguments):
        (tmp_path / "job.py").write_text(textwrap.dedent(code))
        command = [sys.executable, *(arguments or ("-u", "job.py"))]
        return subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env={}).stdout

    return output_of


LOOPS = [
    *(
        printed(form, range(1, 11))
        for form in (
            "Epoch {}/10, Loss: 0.5",
            "Epoch [{}/10], Loss: 0.5",
            "[Epoch {:03d}/010] train_loss=0.5 val_loss=0.6",
            "EPOCH {} / 10 | loss 0.5",
            "Epoch: {} of 10 - loss: 0.5",
            "2025/01/02 10:00:00 - INFO - step {}/10 loss=0.5 lr=1e-4",
            "global_step={}/10 loss=0.5 | 120 tok/s",
            "iter {:5d}/   10: loss 0.5",
            "[{}/10] loss 0.5 lr 0.1",
            "Epoch {}/10 | avg_loss: 0.5",
            "Epoch {}/10 | Training Loss: 0.5 | Accuracy: 90/100",
        )
    ),
    printed("epoch {}/10 loss 0.5", range(10)),
    printed("step {:,}/2,000 loss 0.5", range(200, 2001, 200)),
    printed("step {}/938 loss 0.5", range(100, 938, 100)),
    printed("step {}/100 loss 0.5", range(0, 100, 10)) + "Done.\n",
    printed("step {} loss 0.5", range(10)) + "Finished Training\n",
    printed("epoch {} loss 0.5", range(10)) + "INFO: Training completed in 3m 2s\n",
    epochs(1, 9) + "Best model at epoch 4/9, loss 0.3\n",
    epochs(1, 9) + "Sample: 'Epoch 1/10, step 4 loss: nan'\n",
    printed("Step {}/10\n  loss 0.5", range(1, 11)),
    printed("{{'loss': 0.5, 'step': {}}}", range(9)) + "Training complete\n",
    "".join(f"Epoch {1 + step // 4}/30 step {step + 1}/12 loss 0.5\n" for step in range(12)),
    epochs(1, 6) + "Early stopping at epoch 6\n",
    nested("", "Epoch [#/3], Step [{}/600], Loss: 0.5", range(100, 601, 100)),
    nested("", "Epoch #/3 step {} loss 0.5", range(5)),
    nested("", "Epoch #/3 batch {}/50 loss 0.5", range(0, 50, 10), "Epoch #/3 done, loss 0.5"),
    nested("Epoch #/3", "  batch {}/50 loss 0.5", range(0, 50, 10)),
    nested("======== Epoch # / 3 ========", "  step {} loss 0.5", range(5), "Average training loss: 0.5"),
    nested("", "Train Epoch: # [{}/6000 (10%)]\tLoss: 0.5", range(0, 6000, 640)),
]


@pytest.mark.parametrize("log", LOOPS, ids=lambda log: log.strip().splitlines()[-1])
def test_a_loop_has_finished_only_at_its_end(log):
    assert report_of(log).status == "ok"
    assert report_of(FILLER + log + "Saved to out/\n").status == "ok"
    assert report_of("\n".join(log.strip().splitlines()[:-3])).status == "incomplete"
    assert report_of(log + STACK).status == "failed"
    assert report_of(log, exit_code=137).status == "failed"


@pytest.mark.parametrize(
    "log",
    [
        epochs(1, 8),
        printed("step {}/9 loss 0.5", range(1, 10)) + printed("step {} loss 0.5", range(9)),
        nested("", "Epoch #/3 step {}/5 loss 0.5", [5], count=2),
        epochs(1, 9) + epochs(1, 2),
        epochs(1, 4) + "Training finished\n",
        epochs(1, 4) + "Saving checkpoint\nDone.\n",
        epochs(1, 4) + "EarlyStopping counter: 1 out of 3\n",
        epochs(1, 8) + "Epoch 9/9\n",
        epochs(1, 8) + "Epoch 9/9:  40%|##  | 4/10 [00:01<00:09, 2.0it/s]\n",
        epochs(1, 9) + "{'loss': 1.0, 'epoch': 0.1}\n",
        printed("step {} loss 0.5", range(9)) + "Saving checkpoint\nDone.\n",
        printed("step {} loss 0.5", range(9)) + "Training finished with errors\n",
        printed("step {}/100 loss 0.5", range(10, 91, 10)),
        nested("", "Epoch #/3 step {}/5 loss 0.5", range(1, 6), count=2),
        "Epoch 1/1\n" + printed("step {} loss 0.5", range(9)),
        printed("Epoch 1/1 step {} loss 0.5", range(9)),
        printed("Epoch 1/1 step {}/50 loss 0.5", range(9)),
        printed("Epoch 3/3 step {} loss 0.5", range(20_000)),
        printed("Epoch {} loss 0.5 accuracy [10/10]", range(9)),
    ],
    ids=lambda log: log.strip().splitlines()[-1],
)
def test_a_loop_that_stops_short_is_incomplete(log):
    assert report_of(log).status == "incomplete"


def test_a_long_loop_is_followed_past_the_pages_that_are_skipped():
    assert report_of(printed("step {}/20000 loss 0.5", range(20_000))).status == "ok"
    assert report_of(printed("step {}/20000 loss 0.5", range(19_000))).status == "incomplete"
    assert report_of(f"{epochs(1, 2)}{FILLER}{epochs(3, 9)}Training complete\n{FILLER}").status == "ok"


def test_a_wiped_bar_does_not_hide_the_loops_end():
    assert (
        report_of(printed(" 40%|##  | 4/10 [00:01<00:09, 2.0it/s]\r   \rEpoch {}/3 loss 0.5", (1, 2, 3))).status == "ok"
    )


SAMPLES = [
    f'Prediction: The error "{OOM}" means that the card is full.',
    f"Generated text: RuntimeError: {OOM}",
    f"[sample 3] {OOM}",
    f"2025-01-02 10:00:00,123 - INFO - Model output: {OOM}",
    f"01/02/2025 10:00:00 - INFO - __main__ - Sample 12 of the training set: {{'text': {STACK!r}}}.",
    f"{{'prompt': {STACK!r}, 'completion': 'Lower the batch size.'}}",
    "Completion: slurmstepd: error: Detected 1 oom-kill event(s) in StepId=1.0",
    "Output: Segmentation fault (core dumped)",
    f"id=3 | gold='none' | pred='{OOM}'",
    f"Q: What does {OOM} mean?",
    f"Generated:\nRuntimeError: {OOM}\n-----",
]


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("exit_code", [None, 0])
@pytest.mark.parametrize("after", [0, 4, 8, 9])
def test_an_error_in_a_sample_is_no_cause(sample, exit_code, after):
    log = f"{epochs(1, after)}{sample}\n{epochs(after + 1, 9)}"
    assert report_of(log, exit_code=exit_code).status == "ok"
    assert report_of(log + "Saving\nZeroDivisionError: by zero\n").status == "failed"


@pytest.mark.parametrize("exit_code", [None, 0])
def test_a_sample_may_hold_a_whole_traceback(exit_code):
    assert report_of(f"Example 1:\nWhy this?\n{STACK}{epochs(1, 9)}", exit_code=exit_code).status == "ok"


@pytest.mark.parametrize(
    "log",
    [
        f"{epochs(1, 9)}Prediction:\n{STACK}",
        f"{epochs(1, 9)}Prediction: a cat\nKilled\nJob ended\n",
        f"{epochs(1, 9)}Prediction failed: {OOM}\n",
        f"{epochs(1, 9)}Could not evaluate: {OOM}\nCleaning up\n",
        f"{epochs(1, 4)}Sample 12: failed with RuntimeError: {OOM}\n",
        f"Prediction: 10%|#| 1/10 [00:01<00:09, 2it/s]RuntimeError: {OOM}\n",
        epochs(1, 4) + textwrap.indent(STACK, "[rank1]: ") + epochs(5, 9),
        f"{OOM}\nJob ended\n",
        f"Error during generation: {OOM}\nCleaning up\n",
        f"{epochs(1, 4)}Training failed: {OOM}\nCleaning up\n",
        f"{epochs(1, 4)}{STACK}Training complete.\n",
        f"{epochs(1, 4)}[ERROR] Generation: {OOM}\n",
        f"{epochs(1, 9)}Prediction: {STACK}",
    ],
)
@pytest.mark.parametrize("exit_code", [None, 0])
def test_a_real_error_beside_a_sample_or_closing_words_stays(log, exit_code):
    assert report_of(log, exit_code=exit_code).status == "failed"


@pytest.mark.parametrize(
    "handler",
    [
        "traceback.print_exc()",
        "logging.exception('out of memory, retrying')",
        "print(error)",
        "print(f'{type(error).__name__}: {error}')",
        "logging.error('step failed', error)",
        "logging.error('step failed', stack_info=True)",
    ],
)
@pytest.mark.parametrize("exit_code", [None, 0])
@pytest.mark.parametrize("at", [2, 9])
@pytest.mark.parametrize("scope", ["if True:", "def train():"])
def test_a_caught_and_retried_error_is_no_cause(run, handler, exit_code, at, scope):
    log = run(f"""
        import logging, traceback
        def model(step):
            if step == {at}:
                raise RuntimeError({OOM!r})
        def train(): pass
        {scope}
            for step in range(1, 10):
                try:
                    loss = model(step)
                except RuntimeError as error:
                    {handler}
                print(f"step {{step}}/9 loss 0.5")
        train()
    """)
    assert report_of(log, exit_code=exit_code).status == "ok"


@pytest.mark.parametrize("arguments", [("job.py",), ("-m", "job")])
@pytest.mark.parametrize("exit_code", [None, 0])
def test_a_crash_is_not_hidden_by_the_steps_that_were_buffered(run, arguments, exit_code):
    code = 'for step in range(1, 1001):\n    print(f"step {step}/1000 loss 0.5")\nloss = model(0)'
    assert report_of(run(code, *arguments), exit_code=exit_code).cause.class_id == "script.undefined-name"


def test_a_logging_error_is_no_cause_and_hides_none(run):
    code = "import logging\nlogging.error('a', 1)\n"
    assert report_of(run(code)).status == "ok"
    assert "ZeroDivisionError" in report_of(run(code + "1 / 0")).cause.summary


ARGPARSE = """
    import argparse
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--optim", choices=["sgd"])
    parser.parse_args()
    parser.error("too few epochs")
"""
CLICK = """
    import click
    click.command()(click.option("--epochs", type=int, required=True)(lambda epochs: None))()
"""


@pytest.mark.parametrize("code", [ARGPARSE, CLICK], ids=["argparse", "click"])
@pytest.mark.parametrize(
    "flags", ["", "--epochs", "--epochs x", "--epochs 1 more", "--epochs 1 --optim x", "--epochs 1 --rate 2"]
)
def test_a_refused_command_line_is_a_failure(run, code, flags):
    assert report_of(run(code, "job.py", *flags.split())).cause.class_id == "config.bad-argument"


@pytest.mark.parametrize(
    ("arguments", "class_id"),
    [
        ("-m absent", "env.missing-package"),
        ("-m absent.train", "env.missing-package"),
        ("-m json.absent", "env.missing-package"),
        ("-m job.py", "env.missing-package"),
        ("absent.py", "script.not-found"),
        (".", "script.not-found"),
    ],
)
def test_python_finding_nothing_to_run_is_a_failure(run, arguments, class_id):
    assert report_of(run("", *arguments.split())).cause.class_id == class_id


@pytest.mark.parametrize(
    "log",
    [
        "[rank1]: AssertionError",
        "[rank1]: NotImplementedError",
        "| 10:00:00 node-0 >> [rank1]: AssertionError |",
        "    assert len(rows) == 2\nAssertionError",
    ],
)
def test_an_exception_without_message_or_stack_is_a_failure(log):
    assert report_of(f"{FILLER}{log}\n{FILLER}").cause.summary.endswith("Error")


def test_an_exceptions_name_alone_is_no_failure():
    assert report_of("Classes:\nAssertionError\nKeyError\n").status == "ok"


GROUPS = f"""
    import asyncio
    def step(): raise RuntimeError({OOM!r})
    def caught(function):
        try:
            function()
        except Exception as error:
            return error
    async def work(): step()
    async def main():
        async with asyncio.TaskGroup() as group:
            group.create_task(work())
            group.create_task(work())
    def chained():
        raise KeyError("wrapper") from caught(step)
    other = caught(lambda: 1 / 0)
"""


@pytest.mark.skipif(sys.version_info < (3, 11), reason="exception groups came with Python 3.11")
@pytest.mark.parametrize("prefix", ["", "[rank3]: ", "worker says >> "])
@pytest.mark.parametrize(
    "ending",
    [
        "asyncio.run(main())",
        "raise ExceptionGroup('all', [caught(step), other])",
        "raise ExceptionGroup('all', [other, caught(step)])",
        "raise ExceptionGroup('all', [caught(chained)])",
        f"raise ExceptionGroup('all', [RuntimeError({OOM!r})])",
        "raise ExceptionGroup('all', [ExceptionGroup('some', [other]), caught(step)])",
        "raise ExceptionGroup('all', [caught(lambda: asyncio.run(main())), other])",
        "raise SystemError('job failed') from caught(lambda: asyncio.run(main()))",
    ],
)
def test_the_error_inside_an_exception_group_is_the_cause(run, ending, prefix):
    report = report_of(textwrap.indent(run(f"{GROUPS}    {ending}").decode(), prefix).encode())
    assert report.cause.class_id.startswith("memory.")
    assert not any(finding.role == "earlier-run" or "Group" in finding.summary for finding in report.findings)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="exception groups came with Python 3.11")
def test_an_exception_group_is_a_failure_wherever_it_is_cut(run):
    lines = run(f"{GROUPS}    asyncio.run(main())").splitlines(keepends=True)
    assert {report_of(b"".join(lines[:end])).status for end in range(2, len(lines))} == {"failed"}
    assert report_of(b"".join(lines), exit_code=0).status == "failed"


def test_ranks_in_lockstep_keep_frames_that_differ_only_in_their_numbers():
    log = (CORPUS / "index/token-id/run.log").read_text()
    lines = log[log.index("Traceback (most") :].splitlines()
    report = report_of("".join(f"[rank{rank}]: {line}\n" for line in lines for rank in range(1000)))
    assert (report.cause.class_id, report.cause.confidence) == ("index.token-id", "high")


@pytest.mark.parametrize("prefix", ["[rank{}]: ", "{}: ", ""])
@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("error", ["KeyError: 'answer'", f"torch.OutOfMemoryError: {OOM}. {'More advice. ' * 40}"])
def test_a_thousand_ranks_in_lockstep_read_like_one(prefix, is_shuffled, error):
    lines = ["Traceback (most recent call last):"]
    for function in ("<module>", "train", "training_step", "forward"):
        lines += [
            f'  File "/job/{"src/" * 40}a.py", line 3, in {function}',
            f"    go({'rows, ' * 40})",
            "    " + "^" * 240,
        ]
    ranks, log, shuffler = list(range(1000)), FILLER, random.Random(0)
    for line in (*lines, error):
        if is_shuffled:
            shuffler.shuffle(ranks)
        log += "".join(f"{prefix.format(rank)}{line}\n" for rank in ranks)
    alone, report = report_of("\n".join((*lines, error))), report_of(log)
    assert [(each.class_id, each.summary, each.confidence) for each in report.findings] == [
        (each.class_id, each.summary, each.confidence) for each in alone.findings
    ]
    assert [item.note for item in report.cause.evidence] == [item.note for item in alone.cause.evidence]
    assert report.cause.count == 1000


def long_run(loss_at, grad_norm_at):
    return "".join(
        f"{{'loss': {loss_at(step)}, 'grad_norm': {grad_norm_at(step)}, 'learning_rate': 1e-05, 'epoch': {step}}}\n"
        for step in range(20_000)
    )


def test_a_slow_climb_is_held_against_the_start_of_a_long_log():
    assert report_of(long_run(lambda step: 2 + step / 10, lambda step: 1.5)).cause.class_id == "numerics.divergence"


def test_a_gradient_that_dies_out_was_not_always_zero():
    assert report_of(long_run(lambda step: 0.3, lambda step: 1.5 if step < 100 else 0.0)).cause is None


def test_an_error_that_a_warning_only_supposes_is_none():
    error = "CUDA error: invalid device function"
    assert report_of(f"Two runtimes were found.\nIf you see `{error}`, remove one.\n").status == "ok"
    assert report_of(f"The kernel failed with `{error}`.\n").status == "failed"


IN_A_FOLDER = {
    "env.version-mismatch": "ImportError: cannot import name 'fit' from 'tools' (/work/{}/tools.py)",
    "rollout.vllm-setup": 'Traceback (most recent call last):\n  File "/work/{}/vllm/plan.py", line 3, in plan\n    step()\nOddError: no',
}


@pytest.mark.parametrize("class_id", IN_A_FOLDER)
def test_a_project_under_ml_packages_is_not_taken_for_an_installed_library(class_id):
    own, installed = (report_of(IN_A_FOLDER[class_id].format(name)).cause for name in ("ml-packages", "site-packages"))
    assert installed.class_id == class_id
    assert (own.class_id, own.confidence) != (class_id, installed.confidence)


def test_a_path_under_ml_packages_is_quoted_whole():
    log = 'Traceback (most recent call last):\n  File "/work/ml-packages/a.py", line 3, in f\nOddError: no /work/ml-packages/b.txt'
    assert re.search(r":3 +OddError: no /work/ml-packages/b\.txt", click.unstyle(render_report(report_of(log))))
