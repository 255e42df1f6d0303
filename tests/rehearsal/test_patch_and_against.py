"""`rehearse --patch` and `--against` on whole projects, with the real libraries."""

import json
import subprocess
import sys
import textwrap
from importlib.metadata import version

import pytest
import transformers as hf
from packaging.version import Version
from tokenizers import Tokenizer, models, pre_tokenizers

from ftlog.diagnosis.rules.library import built_in
from ftlog_repro.proof.against import Logged, judge
from support import ftlog_command

TRAIN = """
import sys, yaml
from transformers import AutoModelForSequenceClassification, AutoTokenizer, DataCollatorWithPadding, Trainer, TrainingArguments
from rows import Rows
hp = yaml.safe_load(open("hp.yaml"))
tokenizer = AutoTokenizer.from_pretrained("base")
model = AutoModelForSequenceClassification.from_pretrained("base", num_labels=hp["kinds"])
arguments = TrainingArguments(**hp["trainer"], use_cpu=True, num_train_epochs=1)
rows = Rows(tokenizer)
trainer = Trainer(model, arguments, DataCollatorWithPadding(tokenizer), rows, rows)
trainer.train()
if "--predict" in sys.argv:
    trainer.predict(Rows(tokenizer, shift=9))
"""
ROWS = """
class Rows:
    def __init__(self, tokenizer, shift=0):
        self.tokenizer, self.shift = tokenizer, shift
    def __len__(self):
        return 40
    def __getitem__(self, n):
        label = LABEL
        return {"input_ids": self.tokenizer("a b a")["input_ids"], "labels": label + self.shift}
"""
COMMAND = (sys.executable, "-B", "train.py")


@pytest.fixture
def project(tmp_path):
    words = Tokenizer(models.WordLevel({"<pad>": 0, "a": 1, "b": 2}, "a"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>").save_pretrained(tmp_path / "base")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    hf.BertModel(hf.BertConfig(vocab_size=3, **sizes)).save_pretrained(tmp_path / "base")

    def write(label="n % 4", kinds=3, trainer=""):
        (tmp_path / "train.py").write_text(TRAIN)
        (tmp_path / "rows.py").write_text(ROWS.replace("LABEL", label))
        (tmp_path / "hp.yaml").write_text(f"kinds: {kinds}  # queues\ntrainer:\n  output_dir: out\n{trainer}")
        return tmp_path

    return write


def rehearse(folder, *options, command=COMMAND):
    status, out, errors = ftlog_command("rehearse", "--format", "json", *options, "--", *command, cwd=folder)
    assert out, errors
    return json.loads(out) | {"exit": status}


def real_run(folder, *flags):
    with (folder / "run.log").open("wb") as log:
        return subprocess.run([*COMMAND, *flags], cwd=folder, stdout=log, stderr=log).returncode


def test_stacked_faults_are_fixed_in_turn_and_the_real_run_then_works(project):
    folder = project(
        trainer="  eval_strategy: epoch\n  load_best_model_at_end: true\n  metric_for_best_model: samples\n"
    )
    before = (folder / "hp.yaml").read_text()
    result = rehearse(folder, "--patch", "fix.diff")
    fixed = [fix["class"] for fix in result["patch"]["fixes"]]
    assert fixed == ["trainer.strategy-mismatch", "index.label", "trainer.metric-missing"], result["patch"]
    assert (result["exit"], (folder / "hp.yaml").read_text(), "command" in result) == (1, before, False)
    assert sorted(path.name for path in folder.iterdir()) == ["base", "fix.diff", "hp.yaml", "rows.py", "train.py"]
    subprocess.run(["patch", "-p1", "-i", "fix.diff"], cwd=folder, check=True)
    assert (folder / "hp.yaml").read_text().startswith("kinds: 4  # queues\n")
    assert real_run(folder) == 0


def test_stacked_faults_are_fixed_in_the_cells_of_a_notebook(project):
    folder = project(trainer="  eval_strategy: epoch\n  load_best_model_at_end: true\n")
    written = [f"%%writefile /content/{name}\n{(folder / name).read_text()}" for name in ("hp.yaml", "rows.py")]
    codes = [*written, "%%time\n!ls" + TRAIN]
    cells = [{"cell_type": "code", "source": code.splitlines(True), "outputs": []} for code in codes]
    (folder / "train.ipynb").write_text(json.dumps({"cells": cells, "metadata": {"colab": {}}}, indent=2))
    result = rehearse(folder, "--patch", "fix.diff", command=(sys.executable, "train.ipynb"))
    assert [fix["class"] for fix in result["patch"]["fixes"]] == ["trainer.strategy-mismatch", "index.label"], result
    assert (folder / "fix.diff").read_text().count("+++ ") == 1
    subprocess.run(["patch", "-p1", "-i", "fix.diff"], cwd=folder, check=True)
    config, rows, train = (
        "".join(cell["source"]) for cell in json.loads((folder / "train.ipynb").read_text())["cells"]
    )
    assert [config, rows] == [codes[0].replace("kinds: 3", "kinds: 4"), codes[1]]
    assert train == codes[2].replace("num_train_epochs=1", 'num_train_epochs=1, save_strategy="epoch"')


STALE = "  evaluation_strategy: epoch\n  overwrite_output_dir: true\n  warmup_ratio: 0.1\n"


@pytest.mark.skipif(Version(hf.__version__) < Version("5.15"), reason="these releases still take the keywords")
@pytest.mark.parametrize(
    ("tail", "left", "says"),
    [
        ("hp['epochs']", 1, "stops at line 14 of the patched train.py"),
        ("AutoTokenizer.from_pretrained('someone/demo')", 0, "passes the stages load, data, train, evaluate"),
    ],
)
def test_all_stale_keywords_go_in_one_attempt_and_a_later_stop_vetoes_none(project, tail, left, says):
    folder = project(kinds=4, trainer=STALE)
    (folder / "train.py").write_text(TRAIN + tail)
    status, out, progress = ftlog_command(
        "rehearse", "--format", "json", "--patch", "fix.diff", "--", *COMMAND, cwd=folder
    )
    patch = json.loads(out)["patch"]
    assert sorted(place for fix in patch["fixes"] for place in fix["places"]) == ["hp.yaml:4", "hp.yaml:5", "hp.yaml:6"]
    assert (status, patch["runs_to_its_end"], len(patch["left"])) == (1, False, left)
    assert (progress.count("trying the migration"), says in patch["note"]) == (1, True), patch["note"]
    assert any(each.startswith("transformers==4.") for each in patch["pin"])
    subprocess.run(["patch", "-p1", "-i", "fix.diff"], cwd=folder, check=True)
    assert (folder / "hp.yaml").read_text().endswith("out\n  eval_strategy: epoch\n  warmup_steps: 0.1\n")


@pytest.mark.skipif(Version(hf.__version__) < Version("5"), reason="these releases still take the keyword")
def test_a_stale_keyword_of_an_upload_is_the_scripts_fault_though_nothing_is_uploaded(project):
    folder = project()
    (folder / "train.py").write_text(
        TRAIN.partition("arguments =")[0] + "model.push_to_hub('a/b', use_auth_token=True)"
    )
    assert rehearse(folder)["findings"][0]["summary"].startswith("your code calls PushToHubMixin.push_to_hub(use_auth")


ADAPTED_HEAD = """
import datasets, peft, transformers, trl
config = transformers.LlamaConfig(vocab_size=3, hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
transformers.LlamaForCausalLM(config).save_pretrained("lm")
trl.SFTTrainer(
    transformers.AutoModelForCausalLM.from_pretrained("lm"),
    trl.SFTConfig("out", max_steps=2, bf16=False),
    train_dataset=datasets.Dataset.from_dict({"text": ["a a"] * 8}),
    processing_class=transformers.AutoTokenizer.from_pretrained("base", eos_token="b"),
    peft_config=peft.LoraConfig(target_modules=["q_proj", "k_proj", "o_proj", "lm_head"]),
).train()
"""


@pytest.mark.skipif(Version(version("trl")) < Version("1.20"), reason="these releases still adapt the head")
def test_a_head_that_cannot_be_adapted_costs_no_other_layer_its_adapter(project):
    folder = project()
    (folder / "train.py").write_text(ADAPTED_HEAD)
    result = rehearse(folder, "--patch", "fix.diff")
    assert [fix["id"] for fix in result["findings"][0]["fixes"]] == ["leave-out-the-head"]
    assert '+    peft_config=peft.LoraConfig(target_modules=["q_proj", "k_proj", "o_proj"]),' in result["patch"]["diff"]
    assert result["patch"]["runs_to_its_end"] and "output layer gets no adapter" in result["patch"]["differs"][0]


@pytest.mark.skipif(Version(hf.__version__) < Version("5.15"), reason="these releases still take the keywords")
def test_a_stale_keyword_is_found_and_patched_though_the_job_catches_its_error(project):
    folder = project(kinds=4, trainer=STALE)
    (folder / "train.py").write_text(
        f"try:{textwrap.indent(TRAIN, ' ')}except Exception as error:\n print('Failed:', error)"
    )
    result = rehearse(folder, "--patch", "fix.diff")
    assert (result["exit"], result["findings"][0]["class"]) == (1, "trainer.removed-argument")
    assert result["patch"]["runs_to_its_end"] and "+  eval_strategy: epoch" in result["patch"]["diff"]


def test_a_stray_label_is_not_hidden_under_a_larger_head(project):
    folder = project(label="99 if n == 31 else n % 3")
    result = rehearse(folder, "--patch", "fix.diff")
    assert (result["findings"][0]["class"], result["patch"]["fixes"]) == ("index.label", [])
    assert not (folder / "fix.diff").exists()


def test_the_owners_own_bug_is_confirmed_and_gets_its_line_and_values_but_no_patch(project):
    folder = project(label="[0, 1].index(n // 39 * 7)")
    assert real_run(folder) == 1
    hint = ftlog_command("analyze", "run.log", cwd=folder)[1]
    assert "ftlog rehearse --against run.log -- YOUR_COMMAND" in hint
    result = rehearse(folder, "--patch", "fix.diff", "--against", "run.log")
    own = next(item for item in result["findings"][0]["evidence"] if item["source"] == "rows.py")
    assert (result["verdict"], own["line"], "n = 39" in own["note"]) == ("confirmed", 8, True)
    assert not (folder / "fix.diff").exists()


def test_a_log_is_refuted_only_by_a_run_that_passes_its_very_place(project):
    folder = project(kinds=4)
    assert real_run(folder, "--predict") == 1
    elsewhere = rehearse(folder, "--against", "run.log")
    assert (elsewhere["verdict"], elsewhere["exit"], "never came to" in elsewhere["reason"]) == (
        "inconclusive",
        3,
        True,
    )
    there = rehearse(project(kinds=13), "--against", "run.log", command=(*COMMAND, "--predict"))
    assert (there["verdict"], there["exit"]) == ("refuted", 0)


def test_a_failure_of_the_gpu_is_neither_refuted_by_a_pass_nor_confirmed_by_another_crash(project):
    folder = project(kinds=4)
    (folder / "run.log").write_text("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n")
    assert rehearse(folder, "--against", "run.log")["verdict"] == "inconclusive"
    crashed = rehearse(folder, "--against", "run.log", command=(sys.executable, "-c", "1 / 0"))
    assert (crashed["verdict"], "another failure" in crashed["reason"]) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--against", "run.log"), "shows no failure"),
        (("--patch", "train.py"), "would be overwritten"),
        (("--patch", "absent/fix.diff"), "cannot write"),
        (("--log", "absent/job.log"), "cannot write"),
        (("--patch", "fix.diff", "--unprotected"), "leave --unprotected out"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tmp_path, options, cause):
    (tmp_path / "run.log").write_text("all is well\n")
    (tmp_path / "train.py").write_text("pass\n")
    status, _, errors = ftlog_command("rehearse", *options, "--", *COMMAND, cwd=tmp_path)
    assert (status, cause in errors) == (2, True), errors


@pytest.mark.parametrize(
    ("option", "name"), [("--log", "train.py"), ("--log", "hp.yaml"), ("--log", "inner.sh"), ("--patch", "inner.sh")]
)
def test_a_file_that_the_command_reaches_through_another_is_not_overwritten(tmp_path, option, name):
    texts = {
        "run.sh": "sh inner.sh\n",
        "inner.sh": f"{sys.executable} train.py\n",
        "train.py": "print(open('hp.yaml').read())\n",
        "hp.yaml": "kinds: 2\n",
    }
    for each, text in texts.items():
        (tmp_path / each).write_text(text)
    status, _, errors = ftlog_command("rehearse", option, name, "--", "sh", "run.sh", cwd=tmp_path)
    assert (status, "would be overwritten" in errors, (tmp_path / name).read_text()) == (2, True, texts[name])


def test_a_librarys_line_that_raises_for_another_name_confirms_nothing(tmp_path):
    script = "import enum\nKind = enum.Enum('Kind', 'a')\nKind({!r})\n"
    (tmp_path / "train.py").write_text(script.format("spam"))
    assert real_run(tmp_path) == 1
    assert rehearse(tmp_path, "--against", "run.log")["verdict"] == "confirmed"
    (tmp_path / "train.py").write_text(script.format("eggs"))
    assert rehearse(tmp_path, "--against", "run.log")["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("rows", "verdicts"),
    [
        ("[0, 1, 2, 99]", {"IndexError: Target 2 is out of bounds.": False, "IndexError: Target 3 is out of bounds.": True}),
        ("[0, 1, 'spam', 'eggs']", {"KeyError: 'ham'": False, "KeyError: 'eggs'": True}),
    ],
)  # fmt: skip
def test_another_value_confirms_a_log_only_if_the_job_refuses_the_logged_one_too(probed, tmp_path, rows, verdicts):
    done = probed(
        f"""
        import torch
        def collate(rows): return torch.tensor([{{"ham": 0}}[row] if isinstance(row, str) else row for row in rows])
        for labels in torch.utils.data.DataLoader({rows}, 4, collate_fn=collate):
            torch.nn.functional.cross_entropy(torch.ones(4, 3), labels)
        """,
        points=[{"file": "train.py", "function": "<module>", "code": ""}],
    )
    traceback = done.result.output.decode().rstrip().rpartition("\n")[0]
    for message, is_confirmed in verdicts.items():
        (tmp_path / "run.log").write_text(f"{traceback}\n{message}\n")
        verdict = judge(Logged.read(tmp_path / "run.log", built_in()), done.result, COMMAND, built_in(), None)
        assert verdict.name == ("confirmed" if is_confirmed else "inconclusive"), message
