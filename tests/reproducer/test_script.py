"""The stand-in script, which --emit copies."""

import ast
import json
import subprocess
import sys

import pytest

from ftlog_repro.standin.script.source import call
from support import CORPUS, ftlog_command

WITHOUT_FTLOG = (
    "import runpy, sys; sys.modules.update(ftlog=None, ftlog_repro=None, ftlog_probe=None); runpy.run_path('run.py')"
)
QLORA = {
    "model.name": "meta-llama/Llama-3.1-8B-Instruct", "model.task": "causal-lm", "model.dtype": "bfloat16",
    "model.prepare_for_kbit": True, "quantization.load_in_4bit": True, "lora.r": 16, "training.bf16": True,
    "training.gradient_checkpointing": True, "training.eval_strategy": "steps", "data.max_length": 512,
}  # fmt: skip


def test_an_emitted_script_fails_as_the_log_did_without_ftlog_and_writes_nothing(tmp_path):
    folder = CORPUS / "index/label"
    ftlog_command("repro", folder / "run.log", "--script", folder / "train.py", "--emit", "run.py", cwd=tmp_path)
    done = subprocess.run([sys.executable, "-Bc", WITHOUT_FTLOG], cwd=tmp_path, capture_output=True, text=True)
    logged = next(line for line in (folder / "run.log").read_text().splitlines() if line.startswith("IndexError"))
    assert (done.returncode, logged in done.stderr.splitlines()) == (1, True), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["run.py"]


@pytest.mark.parametrize("class_id", ["peft.target-modules", "memory.train-step"])
def test_a_script_is_short_and_imports_only_the_libraries(reproduced, class_id):
    script = reproduced(QLORA | {"failure.class": class_id}).best.script
    imports = [
        ast.unparse(node) for node in ast.walk(ast.parse(script)) if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert 30 < len(script.splitlines()) <= 75
    assert not [line for line in imports if "ftlog" in line]


def test_a_rehearsal_of_the_emitted_script_has_the_same_peak(reproduced, tmp_path):
    values = {"failure.class": "memory.train-step", "model.name": "distilgpt2", "gpu.name": "T4", "data.max_length": 64}
    best = reproduced(values | {"model.config.num_hidden_layers": 2, "training.per_device_train_batch_size": 2}).best
    (tmp_path / "run.py").write_text(best.script)
    out = ftlog_command("rehearse", "--gpu", "T4", "--format", "json", "--", sys.executable, "run.py", cwd=tmp_path)[1]
    assert json.loads(out)["memory"]["peak_allocated_bytes"] == best.memory["peak_allocated_bytes"]


@pytest.mark.parametrize("text", ["'); import os #", '"""\nimport os', "\\", "{os}", "\u2028\0"])
def test_a_value_stays_a_literal_and_a_keyword_a_name(text):
    node = ast.parse(call("f", text, keywords={text: 1, "class": 2, "kept": {text: [text]}})).body[0].value
    assert [ast.literal_eval(each) for each in node.args] == [text]
    assert {each.arg: ast.literal_eval(each.value) for each in node.keywords} == {"kept": {text: [text]}}


def test_a_secret_in_a_case_stays_out_of_the_script(reproduced):
    secret = "hf_" + "aB3" * 12
    values = {"model.name": "distilgpt2", "model.config.use_auth_token": "hunter2", "model.config.note": secret}
    script = reproduced(values | {"failure.class": "data.no-loss"}).best.script
    assert ("note=" in script, secret in script, "hunter2" in script) == (True, False, False)
