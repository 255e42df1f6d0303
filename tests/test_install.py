"""ftlog in an environment of its own, as pipx and uv install it."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import transformers

from support import CORPUS, ROOT

LOG = CORPUS / "index/token-id/run.log"
TRAIN = """
import importlib.util
from transformers import AutoModelForSequenceClassification, Trainer, TrainingArguments
assert not importlib.util.find_spec("ftlog_rules")
model = AutoModelForSequenceClassification.from_pretrained("base", num_labels=3)
rows = [{"input_ids": [1, 2, 1], "labels": n % 4} for n in range(40)]
Trainer(model, TrainingArguments("out"), train_dataset=rows).train()
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    venv.create(folder / "env", with_pip=True)
    subprocess.run([folder / "env/bin/pip", "install", "-q", *folder.glob("*.whl")], check=True)

    def ftlog(*words, cwd=folder, **options):
        return subprocess.run([folder / "env/bin/ftlog", *words], cwd=cwd, capture_output=True, text=True, **options)

    return ftlog


def test_the_wheel_works_outside_the_checkout_without_torch(installed):
    assert installed("analyze", LOG).stdout.startswith("index.token-id: ")
    # The list of commands imports each of them, so this fails if any needs an extra to load.
    listed = installed("--help")
    assert (listed.returncode, "rehearse" in listed.stdout) == (0, True), listed.stderr
    for words in (["repro", LOG], ["check", LOG.with_name("train.py")]):
        refused = installed(*words)
        assert refused.returncode == 3
        assert "[repro]" in refused.stderr
        assert refused.stderr.count("\n") == 1
    refused = installed("mcp")
    assert (refused.returncode, "[mcp]" in refused.stderr) == (3, True)


def test_it_rehearses_measures_and_patches_a_job_whose_python_has_no_ftlog(installed, tmp_path):
    venv.create(tmp_path / "env")
    # A folder that a .pth file names is searched, but its own .pth files, which bring ftlog, are not read.
    libraries = Path(transformers.__file__).parents[1]
    (next(tmp_path.glob("env/lib/*/site-packages")) / "libraries.pth").write_text(str(libraries))
    project = tmp_path / "project"
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.BertConfig(vocab_size=3, **sizes).save_pretrained(project / "base")
    (project / "train.py").write_text(TRAIN)
    activated = {"cwd": project, "env": os.environ | {"PATH": f"{tmp_path}/env/bin:/usr/bin:/bin"}}
    patched = installed("rehearse", "--patch", "fix.diff", "--", "python", "train.py", **activated)
    assert (patched.returncode, patched.stdout.partition(":")[0]) == (1, "index.label"), patched.stdout + patched.stderr
    subprocess.run(["patch", "-p1", "-i", "fix.diff"], cwd=project, check=True)
    measured = installed("rehearse", "--gpu", "T4", "--format", "json", "--", "python", "train.py", **activated)
    report = json.loads(measured.stdout)
    assert (report["status"], report["memory"]["verdict"]) == ("ok", "fits")
