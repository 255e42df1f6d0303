"""A secret that takes several lines to recognise reaches no format, whichever input holds it."""

import json
import os

import pytest

from ftlog import analyze
from ftlog.cli.reporting import FORMATS
from ftlog.sources.log.scan import PAGE_BYTES
from ftlog.sources.script.text import ScriptText
from support import ftlog_command

SECRET = "sesame"
BODY = "Xq7zKw+/" * 8
STACK = 'Traceback (most recent call last):\n  File "train.py", line 1, in <module>\n'
SCRIPT = f'import x\nTrainingArguments(output_dir="out")\npassword = (\n    "{SECRET}" or oops\n)\n'


def written(folder, *arguments):
    inputs = set(folder.iterdir())
    env = os.environ | {"GITHUB_STEP_SUMMARY": "summary.md"}
    status, out, err = ftlog_command("analyze", *arguments, "--case", "case.yaml", cwd=folder, env=env)
    assert status == 1
    return out + err + "".join(path.read_text() for path in set(folder.iterdir()) - inputs)


@pytest.mark.parametrize("output_format", FORMATS)
def test_a_log_and_a_script(tmp_path, output_format):
    log = f"{STACK}WeirdError: bad password:\n  {SECRET}\n{BODY}\n"
    (tmp_path / "run.log").write_text("".join(f"[rank0]: {line}\n" for line in log.splitlines()))
    (tmp_path / "train.py").write_text(SCRIPT)
    output = written(tmp_path, "run.log", "--script", "train.py", "--format", output_format)
    assert ("WeirdError" in output, "undefined-name" in output) == (True, True)
    assert (SECRET in output, BODY[:8] in output) == (False, False)


def test_a_config(tmp_path):
    (tmp_path / "run.log").write_text(f"{STACK}WeirdError: no\n")
    (tmp_path / "sft.yaml").write_text(f"base_model: gpt2\nwandb_api_key: >\n  {SECRET}\nmicro_batch_size: 2\n")
    output = written(tmp_path, "run.log", "--script", "sft.yaml", "--format", "html")
    assert ("micro_batch_size: 2" in output, SECRET in output) == (True, False)


def test_a_notebook(tmp_path):
    error = {"output_type": "error", "traceback": ["\x1b[31mWeirdError\x1b[0m: bad password:", f"  {SECRET}"]}
    cell = {"cell_type": "code", "source": SCRIPT.splitlines(keepends=True), "outputs": [error]}
    (tmp_path / "run.ipynb").write_text(json.dumps({"cells": [cell]}, indent=1))
    output = written(tmp_path, "run.ipynb", "--format", "html")
    assert ("oops" in output, SECRET in output) == (True, False)


def test_a_name_that_ends_a_page(tmp_path):
    start = "loading\n" * ((PAGE_BYTES - len(STACK)) // 8 - 1) + STACK
    (tmp_path / "run.log").write_text(f"{start}WeirdError: these settings have a bad password:\n  {SECRET}\n")
    output = written(tmp_path, "run.log", "--format", "html")
    assert ("bad password:" in output, SECRET in output) == (True, False)


def test_code_in_an_escaped_traceback(tmp_path):
    stack = f'{STACK}    go(os.getenv("DB_PASSWORD", "{SECRET}"))\nWeirdError: no'
    (tmp_path / "run.log").write_text(f"worker failed: {json.dumps(stack)}\n")
    output = json.dumps(analyze(tmp_path / "run.log").to_dict())
    assert ("DB_PASSWORD" in output, SECRET in output) == (True, False)


def test_a_script_keeps_its_own_text_for_a_patch():
    text = ScriptText.of_text("train.py", SCRIPT)
    assert "\n".join(text.lines) == SCRIPT
    assert "\n".join(text.shown) == SCRIPT.replace(SECRET, "[masked]")


def test_a_long_setting_is_masked_before_it_is_cut(tmp_path):
    (tmp_path / "run.log").write_text(f"{STACK}WeirdError: no\n")
    (tmp_path / "train.py").write_text(f'AutoModel.from_pretrained("s3://bob:{SECRET * 20}@store/gpt2")\n')
    to_paste = analyze(tmp_path / "run.log", script=tmp_path / "train.py").to_paste
    assert "model.name=s3://[masked]@store/gpt2" in to_paste
