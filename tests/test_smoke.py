"""One run of each command that needs torch, from the command line to its verdict."""

import json
import sys

import pytest

from support import ftlog_command, traceback_of

MODEL = {"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"], "n_layer": 2, "n_positions": 32, "vocab_size": 512}
TRAIN = """
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments
model = AutoModelForCausalLM.from_pretrained("base")
rows = [{"input_ids": [5] * 16, "labels": [5] * 16}] * 4
Trainer(model, TrainingArguments("out", per_device_train_batch_size=2), train_dataset=rows).train()
"""
CASE = """
version: 1
model: {name: base, task: causal-lm}
training: {per_device_train_batch_size: 2}
data: {max_length: 16}
"""


@pytest.fixture
def ftlog(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/config.json").write_text(json.dumps(MODEL))

    def run(command, *arguments, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        status, out, errors = ftlog_command(command, "--format", "json", *arguments, cwd=tmp_path)
        assert out, errors
        return status, json.loads(out)

    return run


def test_rehearse_finds_an_id_past_the_table(ftlog):
    status, report = ftlog("rehearse", "--", sys.executable, "train.py", train_py=TRAIN.replace("[5]", "[512]"))
    assert (status, report["findings"][0]["class"]) == (1, "index.token-id")


def test_check_says_that_a_small_run_fits(ftlog):
    status, report = ftlog("check", "case.yaml", "--gpu", "A100", case_yaml=CASE)
    assert (status, report["memory"]["verdict"]) == (0, "fits")


def test_repro_confirms_a_refused_keyword(ftlog):
    log = traceback_of(
        '/project/train.py|<module>|TrainingArguments("out", evaluation_strategy="no")',
        error="TypeError: TrainingArguments.__init__() got an unexpected keyword argument 'evaluation_strategy'",
    )
    script = TRAIN.replace('"out"', '"out", evaluation_strategy="no"')
    _, report = ftlog("repro", "run.log", "--script", "train.py", run_log=log, train_py=script)
    assert report["verdict"] == "confirmed"
