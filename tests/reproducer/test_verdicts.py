import json
from importlib import metadata

import pytest

import ftlog
from ftlog.diagnosis.rules.library import built_in
from ftlog_repro.proof.reproduce import reproduce
from support import CORPUS, ftlog_command

pytestmark = pytest.mark.shares_runs
TOKEN_LOOKUP = {"failure.class": "index.token-id", "failure.frames": ["inputs_embeds = self.wte(input_ids)"]}


def test_a_tokenizer_that_outgrows_its_table_confirms(reproduced, model_folder):
    result = reproduced(TOKEN_LOOKUP | {"model.name": model_folder(rows=200, tokens=201)})
    assert result.best.verdict == "confirmed"
    assert [(tested.fix.id, tested.passed) for tested in result.best.fixes] == [("resize-embeddings", True)]


def test_an_assumed_fault_is_only_plausible(reproduced, model_folder):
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
# A script is confirmed where it shows all that its fault needs, and plausible where a value must be assumed. It is
# inconclusive where the fault lies in its own code or rows, so that a stand-in passes or meets another error.
VERDICTS = {
    "confirmed": [
        "data/chat-template",
        "data/columns-dropped",
        "data/no-loss",
        "data/no-pad-token",
        "data/ragged-batch",
        "index/label",
        "index/token-id",
        "peft/target-modules",
        "precision/label-dtype",
        "quant/move-model",
        "quant/no-adapter",
        "trainer/max-steps",
        "trainer/metric-missing",
        "trainer/removed-argument",
        "trainer/strategy-mismatch",
    ],
    "inconclusive": [
        "autograd/backward-twice",
        "autograd/inplace",
        "data/label-shape",
        "index/position",
        "peft/no-grad",
        "precision/dtype-mismatch",
        "precision/unscale-fp16",
    ],
    "plausible": [
        "autograd/checkpoint-recompute",
        "data/all-labels-masked",
        "data/empty-dataset",
        "device/meta-tensor",
        "index/token-type",
        "peft/adapter-mismatch",
        "precision/bf16-unsupported",
        "quant/cpu-offload",
    ],
}
EXPECTED = {name: verdict for verdict, names in VERDICTS.items() for name in names}
if metadata.version("transformers").startswith("4."):  # which words these otherwise than their logs do
    EXPECTED |= dict.fromkeys(("trainer/max-steps", "trainer/strategy-mismatch"), "plausible")


def name_of(script):
    return "/".join(script.parts[-3:-1])


@pytest.mark.parametrize("script", TESTABLE, ids=name_of)
def test_each_script_gets_its_verdict_beside_its_own_log(attempts, script, model_folder, tmp_path):
    read = script
    if name_of(script) == "data/chat-template":  # it needs a real tokenizer, and its own may not be in the model cache
        read = tmp_path / script.name
        read.write_text(script.read_text().replace("distilbert/distilgpt2", model_folder()))
    result = reproduce(ftlog.analyze(script.with_name("run.log"), script=read).settings, attempts)
    verdict = next(each.verdict for each in result.hypotheses if each.class_id == name_of(script).replace("/", "."))
    assert verdict == EXPECTED[name_of(script)], result.best.reason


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


def best_of(attempts, tmp_path, log, old="", new=""):
    assert old in SCRIPT
    (tmp_path / "run.log").write_text(log)
    (tmp_path / "train.py").write_text(SCRIPT.replace(old, new))
    return reproduce(ftlog.analyze(tmp_path / "run.log", script=tmp_path / "train.py").settings, attempts).best


def test_a_script_that_shows_everything_refutes(attempts, tmp_path):
    assert best_of(attempts, tmp_path, OVERRUN).verdict == "refuted"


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
def test_what_was_not_seen_refutes_nothing(attempts, tmp_path, old, new, words):
    best = best_of(attempts, tmp_path, OVERRUN, old, new)
    assert (best.verdict, words in best.reason) == ("inconclusive", True), best.reason


@pytest.mark.parametrize(
    "override", ["own.update(prepare())", "prepare(own)", "own[input()] = input()", "setattr(own, input(), 1)"]
)
def test_a_value_that_unread_code_may_overwrite_refutes_nothing(attempts, tmp_path, override):
    old = SCRIPT[SCRIPT.index("rows = rows.map") : SCRIPT.index("arguments = ")]
    new = f"own = {{'length': 128}}\n{override}\n" + old.replace("=128", "=own['length']")
    assert best_of(attempts, tmp_path, OVERRUN, old, new).verdict == "inconclusive"


ADD = "tokenizer.add_tokens(['<x>'])\n"
RESIZES = {
    f"{ADD}model.resize_token_embeddings(len(tokenizer))": True,
    f"{ADD}model.resize_token_embeddings(tokenizer.vocab_size)": False,
    f"size = len(tokenizer)\n{ADD}model.resize_token_embeddings(size)": False,
    f"{ADD}model.resize_token_embeddings(len(tokenizer))\nmodel = AutoModelForCausalLM.from_pretrained('gpt2')": False,
}


@pytest.mark.parametrize(("code", "refutes"), RESIZES.items())
def test_only_a_resize_to_the_grown_tokenizer_refutes(attempts, tmp_path, code, refutes):
    log = OVERRUN.replace("position_embeds = self.wpe(position_ids)", "inputs_embeds = self.wte(input_ids)")
    assert (best_of(attempts, tmp_path, log, "arguments = ", f"{code}\narguments = ").verdict == "refuted") is refutes


def test_a_flag_that_the_log_shows_is_seen(attempts, tmp_path):
    verdicts = [
        best_of(attempts, tmp_path, f"$ python train.py --length {value}\n{OVERRUN}", "=128", "=flags.length").verdict
        for value in ("512", "$LENGTH")
    ]
    assert verdicts == ["refuted", "inconclusive"]


def test_another_keyword_confirms_nothing(attempts, tmp_path):
    best = best_of(attempts, tmp_path, REJECTED.format("evaluation_strategy"), '"out"', '"out", no_such_thing=True')
    assert (best.verdict, "another error" in best.reason) == ("inconclusive", True), best.reason


def test_the_logged_keyword_is_found_behind_another(attempts, tmp_path):
    both = '"out", evaluation_strategy="no", xpu_backend=True'
    best = best_of(attempts, tmp_path, REJECTED.format("xpu_backend"), '"out"', both)
    assert (best.verdict, "xpu_backend" in best.reason) == ("confirmed", True), best.reason


def test_no_fix_passes_for_another_failure_of_the_class(reproduced):
    """A grey picture among colour ones is ragged too, and no collator for text helps it."""
    message = "RuntimeError: stack expects each tensor to be equal size, but got [3, 8, 8] at entry 0 and [1, 8, 8] at entry 5"
    result = reproduced({"failure.class": "data.ragged-batch", "failure.message": message})
    assert (result.best.verdict, result.best.fixes, result.is_solved) == ("inconclusive", (), False)


def test_a_label_that_the_facts_cannot_hold_confirms_nothing(reproduced):
    values = {"model.name": "bert-base-uncased", "model.config.num_labels": 3, "data.label_range": [0, 4]}
    failure = {"failure.class": "index.label", "failure.message": "IndexError: Target 77 is out of bounds."}
    assert reproduced(values | failure).best.verdict == "plausible"


def test_a_tagger_with_untokenized_rows_gets_its_fix(reproduced):
    values = {"model.task": "token-classification", "data.columns": ["tokens", "labels"]}
    best = reproduced(values | {"trainer.collator.class": "none", "failure.class": "data.columns-dropped"}).best
    assert "tokenize-first" in [each.fix.id for each in best.fixes if each.passed]
