import json
from importlib import metadata

import pytest

import ftlog
from ftlog.diagnosis.rules.library import built_in
from ftlog_repro.proof.reproduce import reproduce
from support import CORPUS, ftlog_command

TOKEN_LOOKUP = {"failure.class": "index.token-id", "failure.frames": ["inputs_embeds = self.wte(input_ids)"]}


def test_a_tokenizer_that_outgrows_its_table_confirms(reproduced, model_folder):
    result = reproduced(TOKEN_LOOKUP | {"model.name": model_folder(rows=200, tokens=201)})
    assert result.best.verdict == "confirmed"
    assert [(tested.fix.id, tested.passed) for tested in result.best.fixes] == [("resize-embeddings", True)]


def test_a_planted_fault_is_only_plausible(reproduced, model_folder):
    best = reproduced(TOKEN_LOOKUP | {"model.name": model_folder()}).best
    assert best.verdict == "plausible"
    assert "tokenizer.added_tokens" in best.assumed


def test_an_unused_id_past_the_table_needs_the_logged_frame_to_confirm(reproduced, model_folder):
    case = {"failure.class": "index.token-id", "model.name": model_folder(tokens=201), "tokenizer.pad_token": "unk"}
    assert list(reproduced(case).best.assumed) == ["data.highest_token", "failure.message"]
    assert reproduced(case | TOKEN_LOOKUP).best.verdict == "confirmed"


def test_a_script_that_resizes_refutes(reproduced, model_folder):
    case = TOKEN_LOOKUP | {"model.name": model_folder(tokens=201), "model.resize_token_embeddings": True}
    assert reproduced(case).best.verdict == "refuted"


def test_rotary_positions_refute_a_position_overrun(reproduced, model_folder):
    case = {"failure.class": "index.position", "model.name": model_folder(model_type="mistral")}
    best = reproduced(case).best
    assert best.verdict == "refuted"
    assert "no position table" in best.reason


def test_a_case_written_by_analyze_goes_through_repro(tmp_path):
    folder = CORPUS / "index/token-id"
    ftlog_command("analyze", folder / "run.log", "--script", folder / "train.py", "--case", tmp_path / "case.yaml")
    status, out, _ = ftlog_command("repro", tmp_path / "case.yaml", "--format", "json")
    result = json.loads(out)
    assert (status, result["class"], result["verdict"], result["engine"]) == (0, "index.token-id", "confirmed", "cpu")
    assert result["hypotheses"][0]["assumed"] == []
    assert result["fixes"][0]["passed"] is True


TESTABLE = [
    script
    for script in sorted(CORPUS.glob("*/*/train.py"))
    if (rule := built_in().rules.get(".".join(script.parts[-3:-1]))) and rule.has_experiment
]
# These scripts show all that their fault needs, in libraries' terms that no release between has changed.
CONFIRMED = {
    "data/no-loss", "data/no-pad-token", "data/ragged-batch", "index/label", "index/token-id", "peft/target-modules",
    "trainer/metric-missing",
}  # fmt: skip
if metadata.version("transformers").startswith("5."):  # 4 words this one otherwise than its log does
    CONFIRMED.add("trainer/max-steps")


def name_of(script):
    return "/".join(script.parts[-3:-1])


@pytest.mark.parametrize("script", TESTABLE, ids=name_of)
def test_no_script_is_refuted_beside_its_own_log(lab, script):
    result = reproduce(ftlog.analyze(script.with_name("run.log"), script=script).settings, built_in(), lab)
    verdict = next(each.verdict for each in result.hypotheses if each.class_id == name_of(script).replace("/", "."))
    assert verdict == "confirmed" if name_of(script) in CONFIRMED else verdict != "refuted", result.best.reason


SCRIPT = """
import argparse
from datasets import load_dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForLanguageModeling, Trainer, TrainingArguments
from helpers import prepare
parser = argparse.ArgumentParser()
parser.add_argument("--length", type=int, default=256)
flags = parser.parse_args()
tokenizer = AutoTokenizer.from_pretrained("distilgpt2")
tokenizer.pad_token = tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained("distilgpt2")
rows = load_dataset("text", data_files="a.txt")["train"]
rows = rows.map(lambda row: tokenizer(row["text"], truncation=True, padding="max_length", max_length=128))
arguments = TrainingArguments("out")
Trainer(model, arguments, DataCollatorForLanguageModeling(tokenizer, mlm=False), rows).train()
"""
OVERRUN = """Traceback (most recent call last):
  File "/env/site-packages/transformers/models/gpt2/modeling_gpt2.py", line 800, in forward
    position_embeds = self.wpe(position_ids)
IndexError: index out of range in self
"""
REJECTED = """Traceback (most recent call last):
  File "train.py", line 14, in <module>
    arguments = TrainingArguments("out", {0}=1)
TypeError: TrainingArguments.__init__() got an unexpected keyword argument '{0}'
"""


def best_of(lab, tmp_path, log, old="", new=""):
    assert old in SCRIPT
    (tmp_path / "run.log").write_text(log)
    (tmp_path / "train.py").write_text(SCRIPT.replace(old, new))
    return reproduce(ftlog.analyze(tmp_path / "run.log", script=tmp_path / "train.py").settings, built_in(), lab).best


def test_a_script_that_shows_everything_refutes(lab, tmp_path):
    assert best_of(lab, tmp_path, OVERRUN).verdict == "refuted"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("max_length=128", "max_length=flags.length", "through a flag"),
        ("arguments = ", "rows = prepare(rows, tokenizer)\narguments = ", "prepare()"),
        ("arguments = ", "prepare(model)\narguments = ", "prepare()"),
        ("mlm=False), rows)", "mlm=False), rows, compute_loss_func=prepare)", "your own loss"),
        ("rows).train()", "rows).train()\nmodel(**tokenizer(input()))", "the tokenizer's call on line 16"),
        ("rows).train()", "rows, load_dataset('b')).train()", "the rows for evaluation"),
        ("arguments = ", "model.transformer.wpe = prepare\narguments = ", "the change to wpe"),
    ],
)
def test_what_was_not_seen_refutes_nothing(lab, tmp_path, old, new, words):
    best = best_of(lab, tmp_path, OVERRUN, old, new)
    assert (best.verdict, words in best.reason) == ("inconclusive", True), best.reason


@pytest.mark.parametrize(
    "override", ["own.update(prepare())", "prepare(own)", "own[input()] = input()", "setattr(own, input(), 1)"]
)
def test_a_value_that_unread_code_may_overwrite_refutes_nothing(lab, tmp_path, override):
    old = SCRIPT[SCRIPT.index("rows = rows.map") : SCRIPT.index("arguments = ")]
    new = f"own = {{'length': 128}}\n{override}\n" + old.replace("=128", "=own['length']")
    assert best_of(lab, tmp_path, OVERRUN, old, new).verdict == "inconclusive"


ADD = "tokenizer.add_tokens(['<x>'])\n"
RESIZES = {
    f"{ADD}model.resize_token_embeddings(len(tokenizer))": True,
    f"{ADD}model.resize_token_embeddings(tokenizer.vocab_size)": False,
    f"size = len(tokenizer)\n{ADD}model.resize_token_embeddings(size)": False,
    f"{ADD}model.resize_token_embeddings(len(tokenizer))\nmodel = AutoModelForCausalLM.from_pretrained('gpt2')": False,
}


@pytest.mark.parametrize(("code", "refutes"), RESIZES.items())
def test_only_a_resize_to_the_grown_tokenizer_refutes(lab, tmp_path, code, refutes):
    log = OVERRUN.replace("position_embeds = self.wpe(position_ids)", "inputs_embeds = self.wte(input_ids)")
    assert (best_of(lab, tmp_path, log, "arguments = ", f"{code}\narguments = ").verdict == "refuted") is refutes


def test_a_flag_that_the_log_shows_is_seen(lab, tmp_path):
    verdicts = [
        best_of(lab, tmp_path, f"$ python train.py --length {value}\n{OVERRUN}", "=128", "=flags.length").verdict
        for value in ("512", "$LENGTH")
    ]
    assert (verdicts[0], verdicts[1] in ("plausible", "inconclusive")) == ("refuted", True)


def test_another_keyword_confirms_nothing(lab, tmp_path):
    best = best_of(lab, tmp_path, REJECTED.format("evaluation_strategy"), '"out"', '"out", no_such_thing=True')
    assert (best.verdict, "another error" in best.reason) == ("inconclusive", True), best.reason


def test_the_logged_keyword_is_found_behind_another(lab, tmp_path):
    both = '"out", evaluation_strategy="no", xpu_backend=True'
    best = best_of(lab, tmp_path, REJECTED.format("xpu_backend"), '"out"', both)
    assert (best.verdict, "xpu_backend" in best.reason) == ("confirmed", True), best.reason
