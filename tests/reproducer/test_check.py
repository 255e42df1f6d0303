"""`ftlog check` says what it read, and is never ok on what it could not check."""

import json

import pytest

from ftlog.run.settings import Origin, Settings
from ftlog.sources.gather import gather
from ftlog.sources.script.text import ScriptText
from ftlog_repro.proof.preflight import preflight
from support import ftlog_command

SCRIPT = """
import torch, trl, helpers
from datasets import load_dataset
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForLanguageModeling, Trainer, TrainingArguments
tokenizer = AutoTokenizer.from_pretrained("distilgpt2")
tokenizer.pad_token = tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained("distilgpt2")
rows = load_dataset("text", data_files="a.txt")["train"]
rows = rows.map(lambda batch: tokenizer(batch["text"], truncation=True, max_length=128), batched=True)
arguments = TrainingArguments("out", per_device_train_batch_size=4)
Trainer(model, arguments, DataCollatorForLanguageModeling(tokenizer, mlm=False), rows).train()
"""
OWN_CLASS = """
class Net(torch.nn.Module):
    def forward(self, **rows): ...
model = Net(model)
rows = load"""


@pytest.fixture
def checked(attempts):
    def check(old="", new="", capacity="16 GiB"):
        assert old in SCRIPT
        settings, script = gather([], ScriptText.of_text("train.py", SCRIPT.replace(old, new)), Settings())
        settings.put("gpu.memory", capacity, Origin("given"))
        return preflight(settings, script, attempts).to_dict()

    return check


def test_a_script_that_is_read_whole_is_ok_and_lists_its_settings(checked):
    result = checked()
    assert (result["status"], result["memory"]["verdict"]) == ("ok", "fits")
    assert (result["settings"]["data.max_length"], result["origins"]["data.max_length"]) == (128, "script, train.py:10")


TEACHER = 'AutoModelForCausalLM.from_pretrained("gpt2-xl").cuda()'
JOINED = 'lambda row: {"input_ids": tokenizer(row["q"], max_length=9)["input_ids"] + tokenizer(row["a"])["input_ids"]}'
GROUPED = 'lambda rows: {"input_ids": [sum(rows["input_ids"], [])[i : i + 1024] for i in rows.starts]}'
RETRY = """
try:
    arguments = TrainingArguments("out", evaluation_strategy="no")
except TypeError:
    arguments = TrainingArguments("out", eval_strategy="no")"""
BY_SIGNATURE = """import inspect
more = {}
if "evaluation_strategy" in inspect.signature(TrainingArguments).parameters:
    more["evaluation_strategy"] = "no"
arguments = TrainingArguments("out", **more,"""
DOUBTS = {
    "no model": ('LM.from_pretrained("distilgpt2")', "LM.from_pretrained(input())", "No model was found"),
    "no training": ("\nTrainer(", "\nprint(", "No training was found"),
    "another trainer": ("\nTrainer(", "\ntrl.DPOTrainer(", "DPOTrainer is not modelled"),
    "own class": ("\nrows = load", OWN_CLASS, "a class of your own"),
    "unread helper": ("\nrows = load", "\nmodel = helpers.shrink(model)\nrows = load", "shrink()"),
    "unread options": ("batch_size=4", "batch_size=4, **helpers.OPTIONS", "the options of TrainingArguments"),
    "sharding": ("batch_size=4", 'batch_size=4, deepspeed="zero3.json"', "zero3.json, was not read"),
    "never started": ("rows).train()", "rows).evaluate()", "no call of its train()"),
    "a namesake": ("\nTrainer(", "\nimport lightning\nlightning.Trainer(", "lightning.Trainer is not modelled"),
    "compiled": ("\nrows = load", "\nmodel = torch.compile(model)\nrows = load", "compile()"),
    "new layer": ("\nrows = load", "\nmodel.lm_head = torch.nn.Linear(768, 9)\nrows = load", "change to lm_head"),
    "teacher": ("\nrows = load", f"\nteacher = {TEACHER}\nrows = load", "a second model (line 9)"),
    "joined rows": ("\narguments =", f"\nrows = rows.map({JOINED})\narguments =", "length could not be read"),
    "regrouped rows": ("\narguments =", f"\nrows = rows.map({GROUPED})\narguments =", "length could not be read"),
    "retry": ("\nTrainer(", f"{RETRY}\nTrainer(", "adapt its keywords"),
    "by signature": ('arguments = TrainingArguments("out",', BY_SIGNATURE, "adapt its keywords"),
    "guessed batch": ("batch_size=4", "batch_size=helpers.BATCH", "rows of up to 128 tokens would fit"),
}


@pytest.mark.parametrize(("old", "new", "words"), DOUBTS.values(), ids=DOUBTS)
def test_what_could_not_be_checked_is_inconclusive(checked, old, new, words):
    result = checked(old, new)
    assert (result["status"], any(words in note for note in result["notes"])) == ("inconclusive", True), result


def test_a_run_that_fails_for_an_unknown_reason_is_not_ok(checked):
    result = checked("\nrows = load", "\nmodel = get_peft_model(model, LoraConfig(bias='sideways'))\nrows = load")
    assert result["status"] != "ok"


def test_a_guessed_length_gives_the_longest_that_fits(checked):
    memory = checked(", max_length=128", "", capacity="5 GiB")["memory"]
    longest = memory["fits_up_to_length"]
    assert (memory["verdict"], "data.max_length" in memory["assumed"]) == ("unknown", True)
    at, past = (
        checked("=128", f"={length}", capacity="5 GiB")["memory"]["verdict"] for length in (longest, 2 * longest)
    )
    assert (at, past != "fits") == ("fits", True)


def test_a_model_too_large_for_any_length_is_a_finding(checked):
    result = checked(", max_length=128", "", capacity="1 GiB")
    assert (result["status"], result["memory"]["verdict"]) == ("failed", "exceeds")


def test_a_length_that_is_only_a_bound_gives_medium_confidence(checked):
    bounded, padded = (checked("=128", f"=1024{more}", capacity="3 GiB") for more in ("", ", padding='max_length'"))
    assert [each["findings"][0]["confidence"] for each in (bounded, padded)] == ["medium", "high"]


def test_unsloths_loader_is_not_judged_by_the_signature_of_transformers(checked):
    loading = 'model = AutoModelForCausalLM.from_pretrained("distilgpt2")'
    unsloth = 'import unsloth\nmodel, _ = unsloth.FastLanguageModel.from_pretrained("distilgpt2", load_in_4bit=True)'
    result = checked(loading, f"{unsloth}\nmodel = unsloth.FastLanguageModel.get_peft_model(model, r=8)")
    assert (result["status"], result["memory"]) == ("inconclusive", None), result["findings"]


def test_inconclusive_exits_with_3(tmp_path):
    (tmp_path / "dpo.yaml").write_text("base_model: gpt2\nrl: dpo\nmicro_batch_size: 1\nsequence_len: 128\n")
    status, out, _ = ftlog_command("check", tmp_path / "dpo.yaml", "--format", "json")
    assert (status, json.loads(out)["status"]) == (3, "inconclusive")


def test_a_program_that_trains_in_another_file_exits_with_3(tmp_path):
    (tmp_path / "train.py").write_text("from project import main\nmain()\n")
    assert ftlog_command("check", tmp_path / "train.py")[0] == 3


def test_a_printed_version_excuses_no_keyword(checked):
    old = 'arguments = TrainingArguments("out",'
    result = checked(old, f'print(torch.__version__)\nmore = {{"dispatch_batches": False}}\n{old} **more,')
    assert result["status"] == "failed"


def test_an_sft_trainer_without_arguments_has_the_defaults_of_trl(checked):
    result = checked(SCRIPT, 'from trl import SFTTrainer\nSFTTrainer("distilgpt2", train_dataset=[]).train()', "80 GiB")
    assert (result["settings"]["data.max_length"], result["memory"]["verdict"]) == (1024, "fits")


LOOP = (
    SCRIPT[: SCRIPT.index("arguments =")]
    + """
tests = torch.utils.data.DataLoader(rows, batch_size=1)
batches = torch.utils.data.DataLoader(rows, 64, shuffle=True)
optimizer = torch.optim.AdamW(model.parameters())
for batch in batches:
    model(**batch).loss.backward()
"""
)
SHORT_ROWS = 'load_dataset("b").map(lambda row: tokenizer(row["text"], truncation=True, max_length=8))\nrows = load'
READINGS = {
    "the training loader": ("", "", "training.per_device_train_batch_size", 64),
    "loaders that look alike": (", shuffle=True", "", "training.per_device_train_batch_size", None),
    "the optimized model": ("for batch", f"teacher = {TEACHER}\nfor batch", "model.name", "distilgpt2"),
    "the training rows": ("rows = load", SHORT_ROWS, "data.max_length", 128),
    "an optimizer from elsewhere": ("torch.optim.AdamW", "helpers.Adafactor", "optimizer.class", "Adafactor"),
}


@pytest.mark.parametrize(("old", "new", "key", "value"), READINGS.values(), ids=READINGS)
def test_of_several_candidates_the_one_that_trains_is_read(old, new, key, value):
    assert old in LOOP
    assert gather([], ScriptText.of_text("train.py", LOOP.replace(old, new)), Settings())[0].get(key) == value


def test_a_loop_under_autocast_is_not_judged_as_float32(checked):
    result = checked(SCRIPT, LOOP.replace("    model(**", "    with torch.autocast('cuda'): model(**"), "4 GiB")
    assert (result["status"], result["memory"]["verdict"]) == ("inconclusive", "unknown")


@pytest.mark.parametrize(("release", "status"), [("2.1.2", "failed"), ("2.6.0", "ok")])
def test_bf16_on_an_older_gpu_is_refused_only_by_an_older_torch(case, attempts, release, status):
    values = {"model.name": "distilgpt2", "training.bf16": True, "gpu.name": "Tesla T4", "environment.torch": release}
    values |= {"model.task": "causal-lm", "training.per_device_train_batch_size": 1, "data.max_length": 64}
    assert preflight(case(values), None, attempts).status == status


def test_a_run_with_an_unread_part_is_not_said_to_fit(checked):
    assert checked(*DOUBTS["teacher"][:2])["memory"]["verdict"] == "unknown"
