"""What `ftlog run --record` keeps, and that the job is none the worse for it."""

import os
import shutil
import subprocess
import sys
import venv

import pytest
from safetensors.torch import load_file

from ftlog.run.case import load_case
from ftlog.sources.probe.folder import BOOT
from support import ftlog_command

LOOP = """
    import os, sys, time, torch
    from torch.utils.data import DataLoader, TensorDataset
    torch.manual_seed(0)
    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=float("0.0" + "3"))
    rows = TensorDataset(torch.arange(200.0).reshape(100, 2))
"""


def test_a_job_prints_and_computes_the_same_with_the_probe(run, tmp_path):
    job = run(
        """
        import random, threading, warnings, torch
        from peft import LoraConfig, get_peft_model
        from transformers import GPT2Config, GPT2LMHeadModel, set_seed
        set_seed(0)
        model = GPT2LMHeadModel(GPT2Config(vocab_size=50, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0))
        model = get_peft_model(model, LoraConfig(r=2, target_modules=["c_attn"], fan_in_fan_out=True)).train()
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
        def loader(**options):
            return torch.utils.data.DataLoader(torch.randint(50, (12, 8)), 4, shuffle=True, **options)
        whole = torch.compile(lambda ids: model(input_ids=ids, use_cache=False).logits, backend="eager", fullgraph=True)
        for step, batches in ((whole, loader()), (lambda ids: model(ids).logits, loader(num_workers=1, pin_memory=True))):
            for ids in batches:
                step(ids).square().mean().backward()
                optimizer.step()
        print(sum(weight.sum().item() for weight in model.parameters()), torch.rand(1), random.random())
        for thread in threading.enumerate():
            if thread.name == "QueueFeederThread":  # the loader's own, which it does not wait for
                thread.join(60)
        print(len(threading.enumerate()))
        next(iter(loader(collate_fn=lambda rows: rows[9])))
        """,
        options=("--record", "box", "--stall", "600"),
    )
    alone = subprocess.run([sys.executable, "train.py"], cwd=tmp_path, capture_output=True, text=True)
    assert alone.stderr.endswith("IndexError: list index out of range\n")
    assert (job.status, job.out) == (alone.returncode, alone.stdout)
    assert job.errors == alone.stderr or sys.version_info < (3, 11)
    case = load_case(tmp_path / "box/case.yaml")
    seen = [case.get(key) for key in ("lora.r", "training.per_device_train_batch_size", "loop", "model.task")]
    assert seen == [2, 4, "manual", "causal-lm"]
    assert "unrecorded" not in str(job.report["notes"])


def test_the_case_is_written_while_the_job_runs_and_outlasts_a_kill_of_everything(tmp_path):
    job = """
    for _ in DataLoader(rows, 5, shuffle=True):
        pass
    while "batch_size" not in open("box/case.yaml").read():
        time.sleep(0.02)
    os.killpg(0, 9)
    """
    command = [sys.executable, "-c", "if True:" + LOOP + job]
    status = ftlog_command("run", "--record", "box", "--", *command, cwd=tmp_path, start_new_session=True, timeout=300)[
        0
    ]
    case = load_case(tmp_path / "box/case.yaml")
    assert (status, case.get("training.learning_rate"), case.get("training.per_device_train_batch_size")) == (
        -9,
        0.03,
        5,
    )
    assert case.get("environment.torch")
    assert len(list(tmp_path.glob("box/recorded/*.safetensors"))) == 16


def test_a_crash_leaves_private_batches_the_failing_rows_and_the_memory(run, tmp_path):
    job = run(
        LOOP,
        """
        os.umask(0)
        def collate(batch):
            assert batch[0][0][0] != 180
            return torch.stack([row for row, in batch])
        for _ in DataLoader(rows, 2, collate_fn=collate, num_workers=2):
            pass
        """,
    )
    kept = sorted(tmp_path.glob("box/recorded/*.safetensors"))
    assert max(load_file(path)["0"].tolist() for path in kept) == [[176, 177], [178, 179]]
    assert {path.stat().st_mode & 0o777 for path in kept} == {0o600}
    assert kept[0].parent.stat().st_mode & 0o777 == 0o700
    assert "on the batch with index 90, 91 of" in job.report["notes"][0]
    assert load_case(tmp_path / "box/case.yaml").get("failure.peak_ram")


def test_a_short_batch_in_the_file_of_a_longer_one_is_read_as_it_was(run, tmp_path):
    run(LOOP, "list(DataLoader([torch.arange(40 - index) for index in range(40)])); sys.exit(1)")
    kept = [load_file(path)["0"].tolist() for path in tmp_path.glob("box/recorded/*.safetensors")]
    assert sorted(kept) == [[list(range(length))] for length in range(1, 17)]


def test_a_healthy_run_takes_the_place_of_an_earlier_recording_and_keeps_no_batches(run, tmp_path):
    run("raise ValueError")
    (tmp_path / "box/notes.txt").write_text("mine")
    assert run(LOOP, "list(DataLoader(rows, 2))").report["status"] == "ok"
    assert "failure.class" not in load_case(tmp_path / "box/case.yaml")
    assert (list(tmp_path.glob("box/recorded/*.safetensors")), (tmp_path / "box/notes.txt").read_text()) == ([], "mine")


def test_batches_leave_a_nearly_full_disk_to_the_job(run, tmp_path):
    nearly_full = "    os.statvfs = lambda _: os.statvfs_result((1, 1, 10**9, 30_000, 30_000, 0, 0, 0, 0, 255))\n"
    run(LOOP, nearly_full, "list(DataLoader(rows, 2)); sys.exit(1)")
    kept = list(tmp_path.glob("box/recorded/*.safetensors"))
    assert 0 < sum(path.stat().st_size for path in kept) <= 3000
    assert max(load_file(path)["0"].max() for path in kept) == 199


def test_a_job_runs_on_when_nothing_can_be_written(run):
    job = run(LOOP, "import shutil; shutil.rmtree('box'); print(len(list(DataLoader(rows, 2))))")
    assert (job.status, job.out.split()[0], job.errors) == (0, "50", "")
    assert "incomplete" in job.report["notes"][0]


def test_a_release_that_the_probe_does_not_know_goes_unwatched(run, tmp_path):
    (tmp_path / "transformers").mkdir()
    (tmp_path / "transformers/__init__.py").write_text("__version__ = '9.0'")
    (tmp_path / "transformers/trainer.py").write_text("")
    job = run("import transformers.trainer; print('trained')")
    assert (job.status, job.out.split()[0], job.errors) == (0, "trained", "")
    assert "went unrecorded" in job.report["notes"][-1]
    assert load_case(tmp_path / "box/case.yaml").get("environment.transformers") == "9.0"


@pytest.mark.parametrize("handler", ["stop", "functools.partial(stop, 1)", "Stopper()"])
def test_an_error_from_the_jobs_signal_handler_is_not_taken_for_the_probes(run, handler):
    job = run(
        LOOP,
        f"""
        import functools, signal
        def stop(*_):
            raise TimeoutError
        class Stopper:
            def __call__(self, *_):
                raise TimeoutError
        class Batch(dict):
            def items(self):  # only the probe calls this
                signal.raise_signal(signal.SIGUSR1)
        signal.signal(signal.SIGUSR1, {handler})
        next(iter(DataLoader(rows, collate_fn=lambda _: Batch())))
        """,
    )
    assert job.errors.endswith("TimeoutError\n")


def test_a_signal_while_a_library_is_patched_is_the_jobs_to_handle(run):
    job = run("""
        import signal
        from ftlog_probe.core import adapter, config
        def stop(*_):
            raise TimeoutError
        signal.signal(signal.SIGUSR1, stop)
        colours = adapter.Adapter("colorsys", "1.0", "1.0")
        colours.patch("colorsys", config.Mode.RECORD)(lambda _: signal.raise_signal(signal.SIGUSR1))
        colours.schedule()
        try:
            import colorsys
        except TimeoutError:
            print("saved")
    """)
    assert (job.status, job.out.split()[:1]) == (0, ["saved"])


def test_a_mistyped_command_leaves_the_last_recording(run, tmp_path):
    run("1 / 0")
    before = {path: path.read_bytes() for path in (tmp_path / "box").rglob("*") if path.is_file()}
    status, _, errors = ftlog_command("run", "--record", "box", "--", "no-such-program", cwd=tmp_path)
    assert (status, "cannot start" in errors) == (127, True)
    assert {path: path.read_bytes() for path in before} == before != {}


def test_the_probe_of_another_install_does_not_hide_the_jobs_sitecustomize(run, tmp_path):
    shutil.copytree(BOOT.parent, tmp_path / "other/ftlog_probe")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("MARK = 'own'")
    job = run(f"""
        import os, subprocess, sys
        os.environ["PYTHONPATH"] = os.pathsep.join(["other/ftlog_probe/boot", {str(BOOT)!r}, "own"])
        subprocess.run([sys.executable, "-c", "import sitecustomize; print(sitecustomize.MARK)"])
    """)
    assert (job.out.split()[0], job.errors) == ("own", "")


@pytest.mark.parametrize("name", ["peft", "deepspeed"])
def test_an_interpreter_without_ftlog_is_seen_and_keeps_its_own_sitecustomize(tmp_path, name):
    venv.create(tmp_path / "bare", symlinks=True)
    site = next(tmp_path.glob("bare/lib/*/site-packages"))
    (site / "sitecustomize.py").write_text("MARK = 'own'")
    (site / f"{name}.py").write_text("__version__ = '0.1'")
    command = [tmp_path / "bare/bin/python", "-c", f"import {name}, sitecustomize; print(sitecustomize.MARK)"]
    status, out, _ = ftlog_command("run", "--record", "box", "--", *command, cwd=tmp_path)
    assert (status, out.split()[0], load_case(tmp_path / "box/case.yaml").get(f"environment.{name}")) == (
        0,
        "own",
        "0.1",
    )


def test_a_job_that_the_probe_cannot_reach_is_said_to_be_one(tmp_path):
    status, _, out = ftlog_command("run", "--record", "box", "--", sys.executable, "-I", "-c", "", cwd=tmp_path)
    assert (status, "could not see into the job" in out) == (0, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--record", "box", "--output", "box/case.yaml"], "named for two outputs"),
        (["--kill-on-stall"], "add --stall SECONDS"),
        (["--stall", "0"], "--stall"),
        (["--stall", "nan"], "a number of seconds"),
    ],
)
def test_bad_options_start_no_job_and_overwrite_nothing(tmp_path, options, message):
    (tmp_path / "case.yaml").write_text("mine")
    status, _, errors = ftlog_command("run", *options, "--", "touch", "started", cwd=tmp_path)
    assert (status, message in errors) == (2, True)
    assert (os.listdir(tmp_path), (tmp_path / "case.yaml").read_text()) == (["case.yaml"], "mine")


def test_a_projects_module_with_a_librarys_name_runs_as_it_is(tmp_path):
    (tmp_path / "lightning.py").write_text("if __name__ == '__main__':\n    print('trained')\n")
    status, out, _ = ftlog_command("run", "--record", "box", "--", sys.executable, "-m", "lightning", cwd=tmp_path)
    assert (status, out.splitlines()[0]) == (0, "trained")
