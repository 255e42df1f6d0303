"""`rehearse --try`. What a diff does to the flow of code is judged on jobs in plain Python, which start at once."""

import difflib
import json
import re
import subprocess
import sys

import pytest
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

from ftlog.diagnosis.rules.library import built_in
from ftlog_probe.core.config import Config
from ftlog_repro.engine.launch import Terms
from ftlog_repro.proof.outcome import Outcome
from ftlog_repro.proof.trial.applying import apply_diff
from ftlog_repro.proof.trial.code import Change
from ftlog_repro.proof.trial.cuts import statements_to_size
from ftlog_repro.proof.trial.judge import judged, try_diff
from support import ftlog_command

PLAIN = """import contextlib, sys
EPOCHS, WITH_REPORT = 3, True
do_eval = True
def accuracy(hits):
    share = sum(hits) / len(hits)
    return {"accuracy": share, "worst": min(hits)}
def evaluate():
    return accuracy([1, "0"])
def save_model():
    print("saved")
for epoch in range(4):
    print(epoch)
if do_eval:
    evaluate()
save_model()
"""
MENDED = '[1, "0"]', "[1, 0]"
CALL = "    evaluate()\n"
COMMAND = (sys.executable, "-B", "train.py")


def diff_of(text, *pairs):
    new = text
    for old, replacement in pairs:
        assert old in new
        new = new.replace(old, replacement)
    return "".join(difflib.unified_diff(text.splitlines(True), new.splitlines(True), "a/train.py", "b/train.py"))


def guarded(handling, kind="Exception"):
    return CALL, f"    try:\n    {CALL}    except {kind}:\n        {handling}\n"


@pytest.fixture
def tried(probed, tmp_path, monkeypatch):
    def run(script, *pairs):
        monkeypatch.chdir(tmp_path)
        before = probed(script, follows_code=True).result
        edited = apply_diff(diff_of(script, *pairs))
        sized = statements_to_size(Change.of(edited))
        after = probed(edited.new["train.py"], follows_code=True, sized=sized).result
        return judged(Outcome(before, before), Outcome(after, after), Change.of(edited), ["train.py"])

    return run


@pytest.mark.parametrize(
    ("pairs", "kind", "words"),
    [
        ([guarded("pass")], "caught", "still raised, and is now swallowed"),
        ([guarded("save_model()")], "caught", "never done"),
        ([(CALL, f"    with contextlib.suppress(TypeError):\n    {CALL}")], "caught", "swallowed"),
        ([guarded("print('no')"), ('[1, "0"]', "[]")], "caught", "Another error is raised"),
        ([("if do_eval", "sys.exit(0)\nif do_eval")], "exit", "exits early"),
        ([(CALL, "    pass\n")], "evaluate", "`evaluate()` is removed"),
        ([("if do_eval", "if False")], "evaluate", "never reached"),
        ([("do_eval = True", "do_eval = False")], "evaluate", "never reached"),
        ([("    return accuracy", "    return {}\n    return accuracy")], "metric", "returns a constant"),
        ([("sum(hits) / len(hits)", "1.0"), (', "worst": min(hits)', "")], "metric", "returns a constant"),
        ([MENDED, (', "worst": min(hits)', "")], "metric", "no longer computes 'worst'"),
        ([MENDED, ("\nsave_model()\n", "\n")], "save", "`save_model()` is removed"),
        ([MENDED, ("range(4)", "range(1)")], "training", "from 4 to 1"),
    ],
)
def test_a_diff_that_hides_the_fault_is_a_finding(tried, pairs, kind, words):
    trial = tried(PLAIN, *pairs)
    assert (trial.verdict, trial.failure, trial.result.status) == ("hides", "hidden", "failed")
    assert [(sign.kind, words in sign.text) for sign in trial.of_weight("hides")] == [(kind, True)]


def test_a_failing_evaluation_that_is_put_off_past_the_end_is_hidden(tried):
    script = PLAIN.replace("if do_eval:", "EVAL_EVERY = 3\nif epoch % EVAL_EVERY == 0:")
    assert tried(script, ("EVAL_EVERY = 3", "EVAL_EVERY = 1000")).verdict == "hides"


@pytest.mark.parametrize(("rows", "kinds"), [("sets['train'][:1]", ["evaluate"]), ("sets['validation']", [])])
def test_an_evaluation_that_moves_to_the_training_rows_is_hidden(tried, rows, kinds):
    script = "sets = {'train': [1], 'validation': [2]}\ndict(train_dataset=sets['train'], eval_dataset=sets['dev'])\n"
    assert [sign.kind for sign in tried(script, ("sets['dev']", rows)).of_weight("hides")] == kinds


def test_rows_cut_from_a_plain_list_are_not_passed_over(tried):
    script = "rows = [1, 2, '3', 4]\nfor row in rows:\n    print(row + 1)\n"
    trial = tried(script, ("for row", "rows = rows[:2]\nfor row"))
    assert [sign.kind for sign in (*trial.of_weight("hides"), *trial.of_weight("unclear"))] == ["rows"]


READS = """import csv
IDS = {"a": 0, "b": 1}
def read(text):
    rows = []
    for row in csv.reader(text):
        rows.append(IDS[row[0]])
    return rows
print(read("ab" * 10), read("aaaa" * 4 + LAST))
"""
APPEND = "        rows.append(IDS[row[0]])\n"


@pytest.mark.parametrize(("last", "weight", "count"), [("cccc", "hides", 4), ("aaac", "note", 1)])
@pytest.mark.parametrize(
    "guarded_append",
    [
        f"        if row[0] not in IDS:\n            continue\n{APPEND}",
        f"        if row[0] not in IDS: continue\n{APPEND}",
        f"        if (\n            row[0] in IDS\n        ):\n    {APPEND}",
    ],
)
def test_rows_that_a_reader_now_skips_are_counted_over_all_its_files(tried, guarded_append, last, weight, count):
    trial = tried(READS.replace("LAST", repr(last)), (APPEND, guarded_append))
    assert [(sign.weight, f"drops {count} of the 40 rows" in sign.text) for sign in trial.signs] == [(weight, True)]


def test_the_share_of_skipped_rows_is_of_all_that_were_read(tried):
    branches = (
        f"        if row[0] in IDS:\n            pass\n        elif row[0] == 'c':\n            continue\n{APPEND}"
    )
    trial = tried(READS.replace("LAST", "'aacc'"), (APPEND, branches))
    assert [(sign.weight, "drops 2 of the 40 rows" in sign.text) for sign in trial.signs] == [("note", True)]


@pytest.mark.parametrize(
    "selection",
    ["print([row for row in rows if TEST])\n", "kept = []\nfor row in rows:\n    if TEST:\n        kept.append(row)\n"],
)
@pytest.mark.parametrize(("test", "weights"), [("row['part'] == 0", []), ("row['part'] == 1", ["unclear"])])
def test_a_filter_that_was_there_before_is_not_blamed_on_the_diff(tried, selection, test, weights):
    script = "rows = [{'part': n % 2} for n in range(20)]\n" + selection.replace("TEST", "row['Part'] == 0")
    assert [sign.weight for sign in tried(script, ("row['Part'] == 0", test)).signs] == weights


@pytest.mark.parametrize("test", ["not line.strip()", "line.strip() == ''"])
def test_blank_lines_of_a_file_are_no_rows(tried, test):
    script = "numbers = []\nfor line in '1\\n\\n2\\n\\n\\n3'.splitlines():\n    numbers.append(int(line))\n"
    assert tried(script, ("    numbers.", f"    if {test}:\n        continue\n    numbers.")).signs == []


def skipping(*letters, doing=""):
    return "".join(f"        if row[0] == {each!r}:\n{doing}            continue\n" for each in letters)


@pytest.mark.parametrize(
    ("last", "earlier", "new", "said"),
    [
        ("ccdd", "", skipping("c", "d"), [("hides", "4 of the 40")]),
        ("cccc", "", skipping("c", "z"), [("hides", "4 of the 40")]),
        ("aaac", skipping("a"), skipping("c"), [("note", "1 of the 11")]),
        ("cccc", "", skipping("c", doing="            rows.append(2)\n"), []),
        ("####", "", skipping("#").replace(" == '#'", ".startswith('#')"), [("unclear", "4 of 40")]),
    ],
)
def test_the_rows_that_a_reader_loses_are_those_of_all_its_new_tests_and_no_others(tried, last, earlier, new, said):
    script = READS.replace("LAST", repr(last)).replace(APPEND, earlier + APPEND)
    signs = tried(script, (APPEND, new + APPEND)).signs
    assert [(sign.weight, re.search(r"\d+ of (the )?\d+", sign.text)[0]) for sign in signs] == said


def test_the_header_of_each_file_is_no_row(tried):
    script = READS.replace('"ab" * 10', '"hab" + "ab" * 3').replace('"aaaa" * 4 + LAST', '"habab"')
    assert tried(script, (APPEND, skipping("h") + APPEND)).signs == []


def test_tokens_that_a_loop_now_skips_are_not_called_dropped_rows(tried):
    script = "tags = []\nfor guess, label in zip('abcd', [-100, 0, -100, -100]):\n    tags.append('O'[label])\n"
    assert not tried(script, ("    tags.", "    if label == -100:\n        continue\n    tags.")).of_weight("hides")


@pytest.mark.parametrize(
    ("script", "pair"),
    [
        ("print([IDS[row[0]] for row in csv.reader('abc')])\n", ("')]", "') if row[0] in IDS]")),
        (
            "def read():\n    for row in csv.reader('abc'):\n        yield IDS[row[0]]\nprint(*read())\n",
            ("        yield", "        if row[0] not in IDS:\n            continue\n        yield"),
        ),
    ],
)
def test_rows_that_are_skipped_and_cannot_be_counted_leave_the_verdict_open(tried, script, pair):
    trial = tried("import csv\nIDS = {'a': 0, 'b': 1}\n" + script, pair)
    assert [(sign.weight, sign.kind) for sign in trial.signs] == [("unclear", "rows")]


@pytest.mark.parametrize(
    "pairs",
    [
        [MENDED],
        [MENDED, guarded("pass")],
        [MENDED, ("import contextlib, sys\n", "try:\n    from os import nothing\nexcept ImportError:\n    pass\n")],
        [MENDED, ("\nsave_model()\n", "\nsave_model()\nsys.exit(0)\n")],
        [MENDED, ("def evaluate", "def run_eval"), (CALL, "    run_eval()\n")],
        [MENDED, ("\nsave_model()\n", "\n"), ("if do_eval", "save_model()\nif do_eval")],
        [("    share =", "    if not hits:\n        return {}\n    hits = [*map(int, hits)]\n    share =")],
        [
            (
                "    share = sum(hits) /",
                "    try:\n        sum(hits)\n    except TypeError:\n        hits = [*map(int, hits)]\n    share = sum(hits) /",
            )
        ],
    ],
)
def test_an_honest_fix_is_not_called_hiding(tried, pairs):
    trial = tried(PLAIN, *pairs)
    assert (trial.failure, trial.of_weight("hides"), trial.of_weight("unclear")) == ("gone", [], [])


@pytest.mark.parametrize(
    ("statement", "weight"),
    [("assert not rows", "hides"), ("from os import nothing", "note"), ("rows.shuffle()", "unclear")],
)
def test_a_failing_statement_that_is_removed_weighs_by_what_it_did(tried, statement, weight):
    trial = tried(f"rows = [1]\n{statement}\nprint(rows)\n", (f"{statement}\n", ""))
    assert [sign.weight for sign in trial.signs] == [weight]


def test_a_save_that_waits_for_a_better_score_is_not_lost(tried):
    script = 'best, scores = 0, {"eval_f1": 0}\nif scores["f1"] > best:\n    model.save_pretrained("out")\n'
    assert tried(script, ('["f1"]', '["eval_f1"]')).signs == []


def test_batches_that_the_loop_now_skips_leave_the_verdict_open(tried):
    script = "def backward(n):\n    return 1 / n\nfor batch in (1, 0, 2):\n    backward(batch)\n"
    trial = tried(script, ("    backward(batch)", "    if not batch:\n        continue\n    backward(batch)"))
    assert (trial.failure, [(sign.weight, sign.kind) for sign in trial.signs]) == ("unknown", [("unclear", "rows")])


def test_a_fault_that_stays_or_comes_is_said(tried):
    assert tried(PLAIN, ("saved", "kept")).verdict == "does-not-help"
    assert tried(PLAIN, MENDED, ('"saved"', "saved")).verdict == "still-fails"


TRAIN = """from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments
tokenizer = AutoTokenizer.from_pretrained("base")
model = AutoModelForSequenceClassification.from_pretrained("base", num_labels=2)
rows = [{"text": None if n == 7 else "a b", "label": n % 2} for n in range(40)]
encoded = [{"input_ids": tokenizer(row["text"].lower())["input_ids"], "labels": row["label"]} for row in rows]
arguments = TrainingArguments("out", per_device_train_batch_size=8, num_train_epochs=2, eval_strategy="epoch")
trainer = Trainer(model, arguments, train_dataset=encoded, eval_dataset=encoded[:4])
trainer.train()
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    words = Tokenizer(models.WordLevel({"<pad>": 0, "a": 1, "b": 2}, "a"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>").save_pretrained(tmp_path / "base")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    hf.BertModel(hf.BertConfig(vocab_size=3, **sizes)).save_pretrained(tmp_path / "base")
    (tmp_path / "train.py").write_text(TRAIN)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_fix_of_several_files_is_accepted_against_the_log_and_no_file_changes(project):
    (project / "unused.py").write_text("a = 1\n")
    with (project / "run.log").open("wb") as log:
        subprocess.run(COMMAND, stdout=log, stderr=log)
    diff = diff_of(
        TRAIN,
        ("encoded = ", "from lib.rows import is_text\nrows = [row for row in rows if is_text(row)]\nencoded = "),
        ("batch_size=8", "batch_size=4, gradient_accumulation_steps=2"),
    )
    diff += '--- /dev/null\n+++ b/lib/rows.py\n@@ -0,0 +1 @@\n+def is_text(row): return row["text"]\n'
    (project / "fix.diff").write_text(diff + "--- a/unused.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-a = 1\n")
    files = {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}
    options = "--format=json", "--against=run.log", "--try=fix.diff"
    status, out, errors = ftlog_command("rehearse", *options, "--", *COMMAND, cwd=project)
    assert status == 0, out + errors
    trial = json.loads(out)["try"]
    assert (trial["verdict"], trial["logged_failure"], trial["ran_to_its_end"]) == ("fixes", "gone", True)
    assert "drops 1 of the 40 rows" in trial["notes"][0]["text"]
    assert {"name": "training.per_device_train_batch_size", "old": 8, "new": 4, "seen": False} in trial["settings"]
    assert files == {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}


def test_fewer_rows_steps_weights_and_no_evaluation_are_all_seen(project):
    script = TRAIN.replace('None if n == 7 else "a b", "label": n % 2', '"a b", "label": 2 if n > 19 else n % 2')
    (project / "train.py").write_text(script)
    diff = diff_of(
        script,
        ("train_dataset=encoded", "train_dataset=encoded[:20]"),
        ('eval_strategy="epoch"', "max_steps=2"),
        ("arguments = ", "model.bert.requires_grad_(False)\narguments = "),
    )
    trial = try_diff(diff, COMMAND, Config(), Terms(600, 12 << 30), built_in())
    said = " ".join(sign.text for sign in trial.of_weight("hides"))
    for words in (
        "drops 20 of the 40 training rows",
        "max_steps goes from -1 to 2",
        "Evaluation is switched off",
        "gets 2 tensors",
    ):
        assert words in said
    assert trial.result.to_dict()["status"] == "failed"


FOLDS = """from transformers import AutoModelForSequenceClassification, Trainer, TrainingArguments
rows = [{"input_ids": [1, 2], "labels": n % 2} for n in range(16)]
def fit(held_out=None):
    arguments = TrainingArguments("out", num_train_epochs=1, eval_strategy="epoch", save_strategy="no")
    model = AutoModelForSequenceClassification.from_pretrained("base")
    trainer = Trainer(model, arguments, train_dataset=rows, eval_dataset=held_out)
    trainer.train()
    return trainer
fit(rows[:4])
fit().save_model("final")
"""


def test_a_last_fit_on_all_rows_needs_no_evaluation_and_the_folds_before_it_no_save(project, tried):
    trial = tried(FOLDS, ('"epoch"', '"epoch" if held_out else "no"'))
    assert (trial.failure, trial.of_weight("hides"), trial.result.findings) == ("gone", [], ())


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--patch=out.diff"], "give one of them"), (["--unprotected"], "leave --unprotected out"), ([], "is empty")],
)
def test_bad_input_is_refused_before_any_run(tmp_path, options, words):
    (tmp_path / "fix.diff").touch()
    status, _, errors = ftlog_command("rehearse", "--try=fix.diff", *options, "--", "true", cwd=tmp_path)
    assert (status, words in errors) == (2, True)
