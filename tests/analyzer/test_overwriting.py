"""An output replaces only what ftlog wrote."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from ftlog.base.errors import InputError
from ftlog.cli import main
from ftlog.cli.reporting import FORMATS
from ftlog.report.outputs import refuse_overwrite, write_output
from ftlog.run.case import load_case
from support import CORPUS, ftlog_command, report_of

LOG = CORPUS / "index/token-id/run.log"
DIFF = "--- a/train.py\n+++ b/train.py\n@@ -1 +1 @@\n-old\n+new\n"
CASE = "# An ftlog case. Edit it freely.\n# Each comment says where a value came from.\nversion: 1\nlora:\n  r: 8  # train.py:3\n"
# As ftlog wrote them before it added a checksum.
UNSEALED = {
    "text": "index.label: a label is past the\n  classes     confidence: high\n\n  run.log:3  IndexError\n\nFix    Count them.\n",
    "healthy": "ok: no failure found\n",
    "github": "::warning title=ftlog::incomplete\nincomplete: training began, and the log stops without an error\n",
    "json": '{\n  "schema": 1,\n  "status": "ok",\n  "findings": [],\n  "notes": []\n}\n',
    "markdown": "### `index.label`: a label is past the classes\n\nConfidence: high\n",
    "junit": '<?xml version="1.0"?>\n<testsuites tests="1">\n  <testsuite tests="1" name="ftlog">\n    <testcase classname="ftlog" name="training run">\n',
    "html": '<!doctype html>\n<html lang="en">\n<meta a>\n<meta b>\n<meta c>\n<title>ftlog: ok</title>\n',
    "case": CASE,
    "script": '"""A small training run that ftlog rebuilt from a failed one, with random weights.\n"""\n',
}
FOREIGN = {
    "diff": DIFF,
    "json": '{"schema": 1, "status": "ok", "findings": []}\n',
    "junit": '<?xml version="1.0"?>\n<testsuites tests="1">\n  <testsuite name="pytest"/>\n</testsuites>\n',
    "case": "version: 1\nlora: {r: 8}\n",
    "case with a line added": CASE + "  lora_alpha: 16\n",
    "log that ends in a report": "step 1\n\nok: no failure found\n",
    "report with notes": "ok: no failure found\nSo try a larger batch.\n",
    "script that calls ftlog": "# Written by ftlog users\nftlog run -- python train.py\n",
    "weights": "\0\1\2",
    "blank line": "\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def analyze(*options):
    return CliRunner().invoke(main, ["analyze", str(LOG), *options]).exit_code


@pytest.mark.parametrize(
    "words",
    [
        ["analyze", LOG, "--output", "mine"],
        ["analyze", LOG, "--case", "link"],
        ["run", "--output", "link", "--", "touch", "ran"],
        ["run", "--case", "mine", "--", "touch", "ran"],
        ["repro", LOG, "--emit", "mine"],
        ["repro", LOG, "--script", LOG.with_name("train.py"), "--patch", "mine"],
        ["rehearse", "--log", "mine", "--", "true"],
        ["rehearse", "--patch", "mine", "--", "true"],
    ],
    ids=lambda words: " ".join(word for word in words if isinstance(word, str)),
)
def test_no_option_replaces_a_file_that_nothing_else_names(words, tmp_path):
    (tmp_path / "mine").write_text("rows\n")
    (tmp_path / "link").symlink_to("mine")
    status, _, error = ftlog_command(*words)
    assert (status, "would be overwritten" in error) == (2, True)
    assert (sorted(os.listdir()), (tmp_path / "link").read_text()) == (["link", "mine"], "rows\n")


@pytest.mark.parametrize("text", FOREIGN.values(), ids=FOREIGN)
def test_a_file_of_the_same_kind_is_not_ours(text, tmp_path):
    (tmp_path / "out").write_text(text)
    with pytest.raises(InputError, match="not known as ftlog's own"):
        refuse_overwrite([tmp_path / "out"])


def test_each_format_replaces_the_one_before_and_stays_valid(tmp_path):
    out, written = tmp_path / "out", {}
    for name in FORMATS:
        assert analyze("--format", name, "--output", "out") == 1
        written[name] = out.read_text()
    assert (analyze("--case", "out"), load_case(out).get("failure.class")) == (1, "index.token-id")
    assert (analyze("--output", "out"), out.read_text(), os.listdir()) == (1, written["text"], ["out"])
    assert json.loads(written["json"])["status"] == "failed"
    assert ElementTree.fromstring(written["junit"]).get("failures") == "1"


@pytest.mark.parametrize(
    "edit", [lambda text: text.replace("token-id", "position"), lambda text: text + "lora: {r: 4}\n" * 50]
)
def test_a_case_that_was_edited_is_the_users(edit, tmp_path):
    analyze("--case", "case.yaml")
    case = tmp_path / "case.yaml"
    case.write_text(edited := edit(case.read_text()))
    assert (analyze("--case", "case.yaml"), case.read_text()) == (2, edited)


def test_other_line_endings_are_no_edit(tmp_path):
    out = write_output(tmp_path / "out", "one\ntwo\n")
    out.write_bytes(out.read_bytes().replace(b"\n", b"\r\n"))
    assert (write_output(out, "three\n"), os.listdir()) == (out, ["out"])


@pytest.mark.parametrize("text", UNSEALED.values(), ids=UNSEALED)
def test_output_with_no_checksum_is_replaced_and_a_copy_is_kept(text, tmp_path):
    out = tmp_path / "out.txt"
    out.write_text(text)
    refuse_overwrite([out])
    write_output(out, "new\n")
    assert (out.read_text()[:4], (tmp_path / "out.old-1.txt").read_text()) == ("new\n", text)


def test_a_link_stays_one_and_an_empty_file_is_filled_in_place(tmp_path):
    (tmp_path / "link").symlink_to("empty")
    with open("empty", "w+") as held:
        write_output(tmp_path / "link", "first\n")
        assert held.readline() == "first\n"
    write_output(tmp_path / "link", "second\n")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "empty").read_text()[:7]) == (True, "second\n")


def test_a_pipe_and_an_open_file_get_the_text_alone(tmp_path):
    reader, writer = os.pipe()
    (tmp_path / "log").write_text("before\n")
    with open(reader) as pipe, open(writer, "w"), open("log", "a") as log:
        for descriptor in (writer, log.fileno()):
            write_output(tmp_path / f"/dev/fd/{descriptor}", "text\n")
        assert (pipe.readline(), (tmp_path / "log").read_text()) == ("text\n", "before\ntext\n")


def test_a_file_that_the_job_makes_meanwhile_is_kept_and_so_is_the_report(tmp_path):
    job = [sys.executable, "-c", "open('out.json', 'w').write('scores')"]
    status, _, error = ftlog_command("run", "--format", "json", "--output", "out.json", "--", *job)
    assert (status, (tmp_path / "out.json").read_text(), "out.ftlog-1.json" in error) == (0, "scores", True)
    assert json.loads((tmp_path / "out.ftlog-1.json").read_text())["status"] == "ok"


@pytest.mark.parametrize("command", ["patch -p1 -i fix.diff", "patch train.py fix.diff", "git apply fix.diff"])
def test_a_written_diff_applies(command, tmp_path):
    (tmp_path / "train.py").write_text("old\n")
    write_output(tmp_path / "fix.diff", DIFF)
    done = subprocess.run(command.split(), capture_output=True)
    assert (done.returncode, done.stderr, (tmp_path / "train.py").read_text()) == (0, b"", "new\n")


def test_the_checksum_of_a_log_is_no_part_of_its_error(tmp_path):
    log = 'Traceback (most recent call last):\n  File "train.py", line 1, in <module>\nValueError: my own\n'
    written = write_output(tmp_path / "job.log", log).read_bytes()
    assert report_of(written).to_dict() == report_of(log).to_dict()
