"""A job that finished is not failed for what it outlived, and a crash beside the same signs still fails it."""

import io

import pytest

import ftlog
from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.rules.library import built_in
from ftlog.sources.logs import read_logs
from support import report_of, traceback_of


def printed(form, numbers):
    return "".join(form.format(number) + "\n" for number in numbers)


def raised(code, error):
    return traceback_of(f"/job/train.py|<module>|{code}", error=error)


TRAINING = printed("Epoch {}/6 loss: 0.5", range(1, 7))
CUT_SHORT = printed("Epoch {}/6 loss: 0.5", range(1, 5))
IMPORT = raised("import apex", "ModuleNotFoundError: No module named 'apex'")
RESUME = raised("state = torch.load(path)", "FileNotFoundError: [Errno 2] No such file or directory: 'last.pt'")
NOTICE = raised("post(url)", "TimeoutError: timed out")
SAVE = raised("model.save_pretrained(out)", "OSError: [Errno 28] No space left on device")
CAUGHT = {
    "import": IMPORT,
    "logged import": f"WARNING:root:apex is not installed\n{IMPORT}",
    "resume": f"2025-01-02 10:00:00 - WARNING - could not resume\n{RESUME}",
    "words below": f"{RESUME}Starting from scratch\n",
    "words above": f"Could not resume:\n{RESUME}",
    "notice": f"ERROR:root:the webhook is down\n{NOTICE}",
}


@pytest.mark.parametrize("error", CAUGHT.values(), ids=CAUGHT)
def test_an_error_that_a_whole_training_follows_is_a_warning(error):
    report = report_of(error + TRAINING)
    assert (report.status, [finding.role for finding in report.findings]) == ("ok", ["warning"])
    assert ftlog.analyze(io.BytesIO(TRAINING.encode()), io.BytesIO(error.encode()), exit_code=0).status == "ok"
    assert report_of(error).status == "failed"
    assert report_of(error + TRAINING, exit_code=1).status == "failed"
    assert "No space" in str(report_of(error + TRAINING + SAVE).cause.evidence)


@pytest.mark.parametrize("error", CAUGHT.values(), ids=CAUGHT)
def test_under_status_0_the_order_of_the_pipes_does_not_count(error):
    lines = TRAINING.splitlines(keepends=True)
    logs = ("".join([*lines[:at], error, *lines[at:]]) for at in range(len(lines) + 1))
    assert {report_of(log, exit_code=0).status for log in logs} == {"ok"}


def test_pythons_own_status_shows_that_a_bare_traceback_was_caught():
    def status(log, *command):
        transcripts, _ = read_logs([io.BytesIO(log.encode())], built_in().scanner)
        return diagnose(transcripts, built_in(), exit_code=0, command=command).status

    assert status(TRAINING + NOTICE, "/env/bin/python3.11", "train.py") == "ok"
    assert status(TRAINING + NOTICE, "bash", "job.sh") == "failed"
    assert status(TRAINING + SAVE, "python", "train.py") == "failed"
    assert status(CUT_SHORT + NOTICE, "python", "train.py") == "failed"


@pytest.mark.parametrize(
    "crash",
    [
        NOTICE,
        RESUME,
        f"WARNING:root:apex is not installed\n{NOTICE}",
        f"ERROR:root:could not finish\n{SAVE}",
        f"Could not load the best model\n{RESUME}",
        f"ERROR:root:Training failed\n{NOTICE}",
        f"ERROR:root:oh no\n{raised('main()', 'KeyError: 3')}",
        f"ERROR:root:the webhook is down\n{NOTICE}{NOTICE}",
        raised("main()", "ModuleNotFoundError: No module named 'matplotlib'"),
    ],
    ids=["bare", "load", "warning above", "save", "best", "gives up", "whole job", "raised again", "late import"],
)
def test_a_crash_after_training_stays_wherever_the_buffered_steps_land(crash):
    assert report_of(crash + TRAINING).status == "failed"
    assert report_of(TRAINING + crash + "Job finished\n").status == "failed"
    assert ftlog.analyze(io.BytesIO(TRAINING.encode()), io.BytesIO(crash.encode())).status == "failed"


def test_an_error_after_the_end_needs_a_later_success():
    assert report_of(TRAINING + CAUGHT["notice"] + "Weights saved\n").status == "ok"
    assert report_of(f"{TRAINING}WARNING:root:could not post\n{NOTICE}Weights saved\n").status == "ok"
    assert report_of(f"{TRAINING}WARNING:root:could not post\n{NOTICE}Done\n").status == "failed"
    assert report_of(TRAINING + CAUGHT["notice"]).status == "failed"
    assert report_of(CUT_SHORT + CAUGHT["notice"] + "Weights saved\n").status == "failed"


def test_steps_from_a_logger_cannot_have_been_held_back():
    assert report_of(NOTICE + printed("INFO:root:Epoch {}/6 loss: 0.5", range(1, 7))).status == "ok"


@pytest.mark.parametrize("function", ["_run_finalizers", "__del__"])
def test_an_error_in_pythons_clean_up_fails_nothing(function):
    error = traceback_of(f"multiprocessing/util.py|{function}|close()", error="OSError: [Errno 39] Directory not empty")
    assert report_of(TRAINING + error).status == "ok"
    assert report_of(CUT_SHORT + error).status == "incomplete"


TRIAL_FRAMES = ("optuna/study/_optimize.py|_run_trial|value = func(trial)", "/job/tune.py|objective|fit(rate)")
OOM = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB"
FAILED_TRIAL = (
    "[W 2025-01-02 10:00:00,000] Trial 4 failed with parameters: {'size': 64} because of the following error: "
    f"RuntimeError('CUDA out of memory.').\n{traceback_of(*TRIAL_FRAMES, error=OOM)}"
    "[W 2025-01-02 10:00:00,001] Trial 4 failed with value None.\n"
)
TRIAL = "[I 2025-01-02 10:00:00,000] Trial 5 finished with value: 0.8 and parameters: {'size': 8}.\n"
PRUNED = "[I 2025-01-02 10:00:00,000] Trial 6 pruned.\n"


@pytest.mark.parametrize("exit_code", [None, 0])
@pytest.mark.parametrize(
    ("log", "status"),
    [
        (FAILED_TRIAL + TRIAL, "ok"),
        (TRAINING + TRIAL + CUT_SHORT + FAILED_TRIAL, "ok"),
        (TRAINING + TRIAL + CUT_SHORT + PRUNED, "ok"),
        (TRIAL + printed("Epoch {}/6 loss: nan", range(1, 7)) + PRUNED, "ok"),
        (FAILED_TRIAL * 3, "failed"),
        (TRIAL + FAILED_TRIAL + traceback_of("/job/tune.py|<module>|optimize()", *TRIAL_FRAMES, error=OOM), "failed"),
    ],
    ids=["first fails", "last fails", "pruned", "nan", "all fail", "not caught"],
)
def test_a_search_outlives_a_trial(log, status, exit_code):
    assert report_of(log, exit_code=exit_code).status == status


def test_a_search_that_stops_within_a_trial_is_incomplete():
    assert report_of(TRAINING + TRIAL + CUT_SHORT).status == "incomplete"


BAR = " 20%|██        | 4/20 [00:04<00:16,  1.00it/s]\n"


@pytest.mark.parametrize(
    "words",
    [
        "Early stopping!",
        "Early stop triggered",
        "Epoch 4: early stopping",
        "EarlyStopping: patience exhausted",
        "No improvement for 3 epochs, stopping.",
        "Monitored metric val_loss did not improve in the last 3 records. Best score: 0.5. Signaling Trainer to stop.",
    ],
)
def test_a_run_that_stops_early_has_finished(words):
    for log in (f"{CUT_SHORT}{words}\n", f"{CUT_SHORT}{BAR}{words}\n{BAR}", f"{BAR}{words}\n{BAR}"):
        assert report_of(log).status == "ok"
    assert report_of(f"{CUT_SHORT}{words}\n{SAVE}").status == "failed"
    assert report_of(f"{words}\n{CUT_SHORT}").status == "incomplete"


@pytest.mark.parametrize(
    "words", ["Using early stopping", "Will stop early after 2 more", "EarlyStopping counter: 2 of 3", "patience: 3"]
)
def test_talk_of_stopping_early_ends_nothing(words):
    assert report_of(f"{CUT_SHORT}{words}\n").status == "incomplete"


EACH_50TH = printed("step {}/400 loss 0.5", range(0, 400, 50))


@pytest.mark.parametrize(
    ("log", "status"),
    [
        (EACH_50TH + "Saving the model\n", "ok"),
        (EACH_50TH, "incomplete"),
        (EACH_50TH + "Saved checkpoint\n", "incomplete"),
        (EACH_50TH.replace("\n", "\nSaved\n"), "incomplete"),
        (printed("step {}/400 loss 0.5", range(0, 350, 50)) + "Saved\n", "incomplete"),
        ("max_iters = 300\n" + printed("iter {}: loss 0.5", range(0, 301, 100)), "ok"),
        ("max_iters = 300\n" + printed("iter {}: loss 0.5", range(0, 201, 100)), "incomplete"),
        ("Namespace(epochs=4, lr=0.1)\n" + printed("epoch {} loss 0.5", range(4)), "ok"),
        ("num_epochs: 4\n" + printed("epoch {} loss 0.5", range(1, 4)), "incomplete"),
        ("num_epochs: 1\n" + printed("epoch 1 step {} loss 0.5", range(9)), "incomplete"),
        ("warmup_steps = 8\n" + printed("step {} loss 0.5", range(9)), "incomplete"),
    ],
)
def test_a_loop_ends_where_its_settings_or_its_save_say(log, status):
    assert report_of(log).status == status
