import shutil
import subprocess
import sys
from importlib.resources import files

import pytest
import yaml

from ftlog.diagnosis import findings
from ftlog.run.settings import Change, Origin, Settings
from ftlog_repro import results
from ftlog_repro.patch.edits import UnsafeEditError
from ftlog_repro.patch.reread import patch_for, patched

LM = """\
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments
tok = AutoTokenizer.from_pretrained("gpt2")
model = AutoModelForCausalLM.from_pretrained("gpt2")
rows = Dataset.from_dict({"text": ["a"]}).map(lambda row: tok(row["text"]))
args = TrainingArguments("out")
Trainer(model, args, train_dataset=rows).train()
"""
CLASSIFIER = LM.replace("ForCausalLM", "ForSequenceClassification").replace('["a"]', '["a"], "labels": [0, 1, 2]')
TRAIN = "Trainer(model, args, train_dataset=rows).train()"
LOOP = CLASSIFIER.replace(
    TRAIN,
    "loader = DataLoader(rows)\nheld_out = DataLoader(rows)\nfor batch in loader:\n    model(**batch).loss.backward()",
)
SFT = LM.replace("\ntok", "\nfrom trl import SFTTrainer\ntok").replace(
    TRAIN, "SIZE = 64\nSFTTrainer(model, args, max_seq_length=SIZE).train()"
)
TRUNCATE = Change({"tokenizer.call.truncation": True})
THREE_CLASSES = Change({"model.config.num_labels": 3})
RESIZE = Change({"model.resize_token_embeddings": True})
PAD = Change({"tokenizer.pad_token": "eos"})
PADDING_COLLATOR = Change({"trainer.collator.class": "DataCollatorWithPadding"})
MOVE_LENGTH = Change(rename={"trainer.max_seq_length": "training.max_length"})
BATCH = "training.per_device_train_batch_size"


def before_rows(code, script=LM):
    return script.replace("rows =", f"{code}\nrows =", 1)


def with_arguments(code):
    return LM.replace('TrainingArguments("out")', f"TrainingArguments({code})")


def new_text(script, *changes, code=""):
    text = patched(script, [findings.Fix("fix", "", code=code, change=change) for change in changes])
    if text:
        compile(text, "script", "exec")
    return text


WRITTEN = {
    "pad token": (LM, PAD, '("gpt2")\ntok.pad_token = tok.eos_token\nmodel ='),
    "resize": (before_rows("tok.add_tokens('x')"), RESIZE, "'x')\nmodel.resize_token_embeddings(len(tok))\n"),
    "config pad token": (
        before_rows("tok.pad_token = tok.eos_token", CLASSIFIER),
        Change({"model.config.pad_token_id": "pad"}),
        "eos_token\nmodel.config.pad_token_id = tok.pad_token_id\n",
    ),
    "input grads": (LM, Change({"model.enable_input_require_grads": True}), "model.enable_input_require_grads()\n"),
    "own tokenizer": (LM.replace("gpt2", "t5-small", 1), Change(remove=("tokenizer.name",)), LM),
    "cast": (before_rows("model = model.half()"), Change(remove=("model.cast",)), LM),
    "default device": (
        before_rows("torch.set_default_device('cuda')"), Change({"environment.default_device": "cpu"}), LM,
    ),
    "dtype": (LM, Change({"model.dtype": "bfloat16"}), "import torch\n"),
    "dtype that was chosen at run time": (
        LM.replace('2")\nrows', '2", dtype=torch.half if old() else torch.float)\nrows'),
        Change({"model.dtype": "bfloat16"}),
        '("gpt2", dtype=torch.bfloat16)',
    ),
    "truncation": (LM, TRUNCATE, 'tok(row["text"], truncation=True)'),
    "truncation in both splits": (
        LM.replace(TRAIN, f'test = test.map(lambda row: tok(row["body"]))\n{TRAIN}'),
        TRUNCATE,
        'tok(row["body"], truncation=True)',
    ),
    "classes": (CLASSIFIER, THREE_CLASSES, '("gpt2", num_labels=3)'),
    "collator": (LM, PADDING_COLLATOR, "data_collator=DataCollatorWithPadding(tok))"),
    "collator of each loader": (
        LOOP, PADDING_COLLATOR, "(tok))\nheld_out = DataLoader(rows, collate_fn=DataCollatorWithPadding(tok))",
    ),
    "new adapter": (LM, Change({"lora.r": 8}), "model = get_peft_model(model, LoraConfig(r=8))\n"),
    "unused adapter": (
        before_rows("lora = LoraConfig()"), Change({"lora.attached": True}), "model = get_peft_model(model, lora)\n",
    ),
    "saved adapter": (
        before_rows("model = PeftModel.from_pretrained(model, 'dir')"),
        Change({"lora.inference_mode": False}),
        "'dir', is_trainable=True)",
    ),
    "quantization": (
        LM.replace('LM.from_pretrained("gpt2"', 'LM.from_pretrained("gpt2", load_in_8bit=True'),
        Change({"quantization.load_in_8bit": True}, remove=("model.call.load_in_8bit",)),
        '("gpt2", quantization_config=BitsAndBytesConfig(load_in_8bit=True))',
    ),
    "item count": (
        LM.replace(TRAIN, f"class OwnTrainer(Trainer):\n    def compute_loss(self, model, inputs): pass\nOwn{TRAIN}"),
        Change({"trainer.takes_num_items": True}),
        "inputs, num_items_in_batch=None)",
    ),
    "renamed dict key": (
        with_arguments('**{"no_cuda": True}'), Change(rename={"training.no_cuda": "training.use_cpu"}), '{"use_cpu": True}',
    ),
    "moved to TRL's config": (SFT, MOVE_LENGTH, 'args = SFTConfig("out", bf16=False, max_length=64)'),
    "own constant": (
        before_rows("SIZE = 16", with_arguments("per_device_train_batch_size=SIZE")), Change({BATCH: 2}), "SIZE = 2\n",
    ),
    "shared constant": (
        before_rows("SIZE = 16", with_arguments("per_device_train_batch_size=SIZE, seed=SIZE")),
        Change({BATCH: 2}),
        "(per_device_train_batch_size=2, seed=SIZE)",
    ),
    "comment after the last keyword": (
        with_arguments("\n    seed=1  # fixed\n"), Change({"training.fp16": True}), "seed=1,  # fixed\n    fp16=True\n)",
    ),
    "line of a dropped keyword": (
        with_arguments("\n    logging_dir='x',  # old\n    seed=1,  # fixed\n"),
        Change(remove=("training.logging_dir",)),
        "(\n    seed=1,  # fixed\n)",
    ),
    "assigned value": (
        CLASSIFIER.replace("model =", "config = AutoConfig.from_pretrained('gpt2')\nconfig.num_labels = 2\nmodel =")
        .replace('")\nrows', '", config=config)\nrows'),
        THREE_CLASSES,
        "config.num_labels = 3\n",
    ),
    "classes set too late": (before_rows("model.config.num_labels = 3", CLASSIFIER), THREE_CLASSES, ", num_labels=3)"),
    "block size": (
        before_rows("WIDTH = 2048", LM.replace('tok(row["text"])', '{"input_ids": ids[n : n + WIDTH]}')),
        Change({"data.block_size": 1024, "data.max_length": 1024}),
        "WIDTH = 1024\n",
    ),
    "keyword of a second trainer": (
        LM.replace(TRAIN, "run = Trainer(model, tokenizer=tok)\nrun.train()\nTrainer(tokenizer=run.tokenizer)"),
        Change(rename={"trainer.tokenizer": "trainer.processing_class"}),
        "processing_class=tok)\nrun.train()\nTrainer(processing_class=run.processing_class)\n",
    ),
    "non-ASCII": (with_arguments("'größe→', seed=1"), Change({"training.seed": 2}), "('größe→', seed=2)"),
}  # fmt: skip
REFUSED = {
    "nothing to change": (with_arguments("seed=1"), Change({"training.seed": 1})),
    "the user's data": (CLASSIFIER, Change({"data.renumbered_labels": True})),
    "stray label": (CLASSIFIER.replace("[0, 1, 2]", "[0, 1, 11]"), Change({"model.config.num_labels": 12})),
    "named classes": (CLASSIFIER.replace('2")\nrows', '2", id2label={0: "a", 1: "b"})\nrows'), THREE_CLASSES),
    "own collator": (LM.replace("=rows", "=rows, data_collator=lambda rows: rows"), PADDING_COLLATOR),
    "a loop that asks for label": (LOOP.replace('"labels"', '"label"'), PADDING_COLLATOR),
    "joined rows": (LM.replace('tok(row["text"])', '{"input_ids": tok(row["text"])["input_ids"] + [0]}'), TRUNCATE),
    "rows cut into blocks": (
        LM.replace('tok(row["text"])', '{"input_ids": tok(row["text"])["input_ids"][n * 9 : n * 9 + 9]}'), TRUNCATE,
    ),
    "a map that is thrown away": (before_rows("raw.map(encode)"), Change({"training.remove_unused_columns": False})),
    "class weights": (before_rows("loss = nn.CrossEntropyLoss(weight=weights)", CLASSIFIER), THREE_CLASSES),
    "a pad token of its own": (before_rows("tok.pad_token = '[PAD]'"), PAD),
    "a model that has no name but its wrapper's": (
        LOOP.replace("model = Auto", "model = DDP(Auto").replace('2")\nrows', '2"))\nrows'), RESIZE,
    ),
    "an adapter's setting where there is no adapter": (LM, Change({"lora.target_modules": ["q"]})),
    "a moved value that is not known": (SFT.replace("SIZE = 64", "SIZE = measure()"), MOVE_LENGTH),
    "a dict key that is used again": (
        before_rows("given = {'no_cuda': True}\nprint(given['no_cuda'])", with_arguments("**given")),
        Change(rename={"training.no_cuda": "training.use_cpu"}),
    ),
}  # fmt: skip


@pytest.mark.parametrize(("script", "change", "expected"), WRITTEN.values(), ids=WRITTEN)
def test_a_change_is_written(script, change, expected):
    assert expected in new_text(script, change)


@pytest.mark.parametrize(("script", "change"), REFUSED.values(), ids=REFUSED)
def test_a_change_is_refused(script, change):
    assert new_text(script, change) is None


def test_a_fix_is_written_whole_or_not_at_all():
    assert new_text(CLASSIFIER, PAD, Change({"data.renumbered_labels": True})) is None


def test_no_statement_goes_into_a_function_that_runs_for_each_row():
    encode = "def encode(row):\n    out = tok(row['text'])\n    return out\nrows = rows.map(encode)"
    script = LM.replace("args =", f"if tok.pad_token is None:\n    tok.add_tokens('x')\n{encode}\nargs =")
    assert "\nmodel.resize_token_embeddings" in new_text(script, RESIZE)


def hypothesis(change, passed=True, code="", **rest):
    fix = findings.Fix("fix", "", code=code, change=change)
    return results.Hypothesis("cause", "confirmed", "", fixes=(results.TestedFix(fix, passed, ""),), **rest)


SAVED_AS = {
    "plain": lambda text: text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-8": lambda text: text.replace("out", "größe\u2028").encode(),
    "Latin-1": lambda text: f"# coding: latin-1\n{text}".replace("out", "größe").encode("latin-1"),
}


@pytest.mark.skipif(not shutil.which("patch"), reason="needs the patch tool")
@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_the_patch_tool_takes_the_diff(save, tmp_path):
    script, change = tmp_path / "train.py", Change({**PAD.set, **PADDING_COLLATOR.set})
    script.write_bytes(save(LM))
    diff, _ = patch_for(hypothesis(change), Settings(), script)
    subprocess.run(["patch", script], input=diff.encode(errors="surrogateescape"), check=True, capture_output=True)
    assert script.read_bytes() == save(new_text(LM, change))


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("train.py", {"passed": False}, "no fix passed"),
        ("train.py", {"has_assumed_fault": True}, "assumed"),
        ("train.ipynb", {}, "whole Python script"),
    ],
)
def test_no_patch_comes_with_its_reason(name, options, reason, tmp_path):
    (tmp_path / name).write_text(LM)
    diff, note = patch_for(hypothesis(PAD, **options), Settings(), tmp_path / name)
    assert diff is None
    assert reason in note


def test_a_value_from_the_command_line_is_not_patched(tmp_path):
    script, case = tmp_path / "train.py", Settings()
    script.write_text(with_arguments("per_device_train_batch_size=4"))
    case.put(BATCH, 64, Origin("log"))
    assert patch_for(hypothesis(Change({BATCH: 2})), case, script)[0] is None


def with_metrics(body):
    function = f"def metrics(pair):\n    logits, labels = pair\n    {body}\n"
    return before_rows(function).replace("train_dataset=rows", "train_dataset=rows, compute_metrics=metrics")


REDUCE = Change({"trainer.preprocess_logits_for_metrics": True})
ARGMAX = "preprocess_logits_for_metrics=lambda logits, labels: logits.argmax(-1)"


def test_the_argmax_moves_out_of_compute_metrics():
    text = new_text(with_metrics('return {"a": (np.argmax(logits, axis=-1) == labels).mean()}'), REDUCE, code=ARGMAX)
    assert "(logits == labels).mean()" in text
    assert "preprocess_logits_for_metrics=lambda logits, labels:" in text
    text = new_text(
        with_metrics('logits = logits.argmax(-1)\n    return {"a": (logits == labels).mean()}'), REDUCE, code=ARGMAX
    )
    assert text.count("argmax") == 1


@pytest.mark.parametrize(
    "body", ['return {"a": logits.argmax(-1), "b": logits.max()}', 'return {"a": logits.argmax(1)}']
)
def test_metrics_that_need_the_logits_get_no_patch(body):
    assert new_text(with_metrics(body), REDUCE, code=ARGMAX) is None


def test_a_memory_fix_is_written_whole():
    values = {BATCH: 2, "training.gradient_accumulation_steps": 4, "training.gradient_checkpointing": True}
    text = new_text(with_arguments('"out", per_device_train_batch_size=8'), Change(values))
    assert "per_device_train_batch_size=2, gradient_accumulation_steps=4, gradient_checkpointing=True)" in text


@pytest.mark.parametrize(
    "code",
    [
        ARGMAX,
        "preprocess_logits_for_metrics=lambda logits, labels: (logits[0] if isinstance(logits, tuple) else logits).argmax(-1)",
    ],
)
@pytest.mark.parametrize("comments", ["", "\n# In compute_metrics, drop the argmax:\n#   ids = pair.predictions\n"])
def test_the_keyword_is_the_one_that_the_fix_prints(code, comments, tmp_path):
    (tmp_path / "train.py").write_text(with_metrics("return logits.argmax(-1)"))
    diff, _ = patch_for(hypothesis(REDUCE, code=code + comments), Settings(), tmp_path / "train.py")
    assert f"compute_metrics=metrics, {code}).train()\n" in diff


def test_the_built_in_fix_for_collected_logits_is_written():
    fixes = yaml.safe_load((files("ftlog_rules") / "memory/eval-logits.yaml").read_text())["fixes"]
    code = next(fix["code"] for fix in fixes if fix.get("set") == REDUCE.set)
    assert code.splitlines()[0] in new_text(with_metrics("return logits.argmax(-1)"), REDUCE, code=code)


@pytest.mark.parametrize("code", ["", "eval_dataset=split['test']", "eval_dataset=lambda: split", "pip install it"])
def test_an_object_that_the_fix_does_not_spell_out_is_not_passed(code):
    assert new_text(LM, Change({"trainer.eval_dataset": True}), code=code) is None


def test_any_object_that_a_fix_spells_out_is_passed():
    code = "formatting_func=lambda row: str(row)"
    assert f"=rows, {code})" in new_text(LM, Change({"trainer.formatting_func": True}), code=code)


EVERY_CALL = before_rows("model = get_peft_model(model, LoraConfig())").replace(
    'LM.from_pretrained("gpt2"', 'LM.from_pretrained("gpt2", quantization_config=BitsAndBytesConfig()'
)


@pytest.mark.parametrize(("value", "code"), [(True, "True"), (3, "3"), ("a", '"a"'), ({"a": [1]}, '{"a": [1]}')])
@pytest.mark.parametrize(
    ("key", "before"),
    [
        ("training.new_option", 'TrainingArguments("out", '),
        ("lora.new_option", "LoraConfig("),
        ("quantization.new_option", "BitsAndBytesConfig("),
        ("model.call.new_option", "BitsAndBytesConfig(), "),
        ("model.call.low_cpu_mem_usage", "BitsAndBytesConfig(), "),
        ("trainer.new_option", "train_dataset=rows, "),
        ("tokenizer.call.new_option", 'tok(row["text"], '),
    ],
)
def test_any_keyword_of_a_known_call_is_added_changed_and_removed(key, before, value, code):
    keyword = f"{before}{key.rpartition('.')[2]}="
    added = new_text(EVERY_CALL, Change({key: value}))
    assert f"{keyword}{code})" in added
    assert new_text(added, Change({key: 7})) == added.replace(keyword + code, f"{keyword}7")
    assert new_text(added, Change(remove=(key,))) == EVERY_CALL


FP16, NO_SEED = Change({"training.fp16": True}), Change(remove=("training.seed",))
ARGUMENTS = {
    "none": ("", FP16, "fp16=True"),
    "only a comment": ("  # none\n", FP16, "fp16=True  # none\n"),
    "trailing comma": ("seed=1,", FP16, "seed=1, fp16=True,"),
    "one a line": ("\n  'o',\n  seed=1,\n", FP16, "\n  'o',\n  seed=1,\n  fp16=True,\n"),
    "comments after the last": (
        "\n    seed=1,  # a, b)\n    # bf16=True,\n", FP16, "\n    seed=1,  # a, b)\n    fp16=True,\n    # bf16=True,\n",
    ),
    "comment above the last": ("\n    # why\n    seed=1\n", FP16, "\n    # why\n    seed=1,\n    fp16=True\n"),
    "hanging": ("'o',  # where\n      seed=1", FP16, "'o',  # where\n      seed=1,\n      fp16=True"),
    "several a line": ("\n    'o', seed=1  # c\n", FP16, "\n    'o', seed=1, fp16=True  # c\n"),
    "tabs": ("\n\tseed=1,\t# c\n", FP16, "\n\tseed=1,\t# c\n\tfp16=True,\n"),
    "value in brackets": ("seed=(1)", FP16, "seed=(1), fp16=True"),
    "known **": ("\n    **{'seed': 1},\n", FP16, "\n    **{'seed': 1},\n    fp16=True,\n"),
    "value inside **": ("**{'fp16': False}", FP16, "**{'fp16': True}"),
    "value beside unknown **": ("fp16=False, **load()", FP16, "fp16=True, **load()"),
    "non-ASCII": ("'größe→😀', fp16 = (False)", FP16, "'größe→😀', fp16 = (True)"),
    "single quotes": ("optim='sgd'", Change({"training.optim": "adafactor"}), "optim='adafactor'"),
    "tuple": ("report_to=('a', 'b')", Change({"training.report_to": ["c"]}), "report_to=['c']"),
    "joined strings": ('optim=("s"\n "gd")', Change({"training.optim": "adafactor"}), 'optim=("adafactor")'),
    "renamed": ("no_cuda = True,  # c\n", Change(rename={"training.no_cuda": "training.use_cpu"}), "use_cpu = True,  # c\n"),
    "drop the only": ("seed=1,", NO_SEED, ""),
    "drop the first": ("seed=1, fp16=True", NO_SEED, "fp16=True"),
    "drop the last": ("'o', seed=(1)", NO_SEED, "'o'"),
    "drop the end of a line": ("'o', seed=1,  # c\n  fp16=True", NO_SEED, "'o',  # c\n  fp16=True"),
    "drop a hanging last": ("'o',\n  seed=1", NO_SEED, "'o'"),
    "drop after a comment": ("'o',  # c\n  seed=1", NO_SEED, "'o'  # c\n  "),
    "drop between comments": ("\n  'o',  # a\n  # b\n  seed=1,\n  # c\n", NO_SEED, "\n  'o',  # a\n  # b\n  # c\n"),
    "drop from a dict": ("**{\n  'fp16': True,  # a\n  'seed': 1,\n}", NO_SEED, "**{\n  'fp16': True,  # a\n}"),
    "drop all of a dict": ("**{'seed': 1}", NO_SEED, "**{}"),
}  # fmt: skip
LOAD = 'model = AutoModelForCausalLM.from_pretrained("gpt2")'
GRADS, NO_CAST = Change({"model.enable_input_require_grads": True}), Change(remove=("model.cast",))
ENABLE = "model.enable_input_require_grads()"
STATEMENTS = {
    "comment": (f"{LOAD}  # c\n# next", GRADS, f"{LOAD}  # c\n{ENABLE}\n# next"),
    "before a semicolon": (f"{LOAD}; n = 1", GRADS, f"{LOAD}; {ENABLE}; n = 1"),
    "after a semicolon": (f"é = '→'; {LOAD}", GRADS, f"é = '→'; {LOAD}\n{ENABLE}"),
    "one-line block": (f"if True: {LOAD}  # c", GRADS, f"if True: {LOAD}; {ENABLE}  # c"),
    "keyword in a one-line block": (
        f"if True: {LOAD}", Change({"model.attention": "sdpa"}), f'if True: {LOAD[:-1]}, attn_implementation="sdpa")',
    ),
    "continued line": (LOAD.replace("= ", "= \\\n  "), GRADS, LOAD.replace("= ", "= \\\n  ") + f"\n{ENABLE}"),
    "drop under a comment": (f"{LOAD}\n\n# c\nmodel.half()", NO_CAST, f"{LOAD}\n\n# c"),
    "drop after a semicolon": (f"{LOAD}; model.half()  # c", NO_CAST, f"{LOAD}  # c"),
    "drop before a semicolon": (f"{LOAD}\nmodel.half(); n = 1", NO_CAST, f"{LOAD}\nn = 1"),
    "drop a one-line block": (f"{LOAD}\nif True: model.half()", NO_CAST, f"{LOAD}\nif True: pass"),
    "drop a whole block": (f"{LOAD}\nif True:\n  model.half()", NO_CAST, f"{LOAD}\nif True:\n  pass"),
    "drop the end of a block": (f"if True:\n  {LOAD}\n  # c\n  model.half()", NO_CAST, f"if True:\n  {LOAD}\n  # c"),
    "drop from a chain": (f"{LOAD}.half().cuda()", NO_CAST, f"{LOAD}.cuda()"),
    "wrapper thrown away": (
        f"{LOAD}\nget_peft_model(model, LoraConfig()); n = 1",
        Change({"lora.attached": True}),
        f"{LOAD}\nmodel = get_peft_model(model, LoraConfig()); n = 1",
    ),
}  # fmt: skip
SHAPES = {
    **{name: (with_arguments(old), change, with_arguments(new)) for name, (old, change, new) in ARGUMENTS.items()},
    **{name: (LM.replace(LOAD, old), change, LM.replace(LOAD, new)) for name, (old, change, new) in STATEMENTS.items()},
}


def nested(script, indent):
    imports, start, body = script.partition("tok =")
    lines = "".join(indent * 2 + line if line.strip() else line for line in (start + body).splitlines(keepends=True))
    return f"{imports}def main():\n{indent}with context():\n{lines}main()\n"


SETTINGS_OF_AN_EDITOR = {
    "plain": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no final newline": str.rstrip,
    "nested": lambda text: nested(text, "  "),
    "nested with tabs": lambda text: nested(text, "\t"),
}


@pytest.mark.parametrize("save", SETTINGS_OF_AN_EDITOR.values(), ids=SETTINGS_OF_AN_EDITOR)
@pytest.mark.parametrize(("script", "change", "expected"), SHAPES.values(), ids=SHAPES)
def test_only_the_edit_changes(script, change, expected, save):
    assert new_text(save(script), change) == save(expected)


def test_each_branch_gets_the_keyword():
    script = LM.replace(LOAD, f"if big():\n    {LOAD}\nelse:\n    {LOAD}")
    assert new_text(script, Change({"model.attention": "sdpa"})).count('attn_implementation="sdpa"') == 2


def test_a_keyword_that_a_dict_holds_is_not_given_twice():
    script = LM.replace(LOAD, f"{LOAD[:-1]}, **{{'quantization_config': None}})")
    with pytest.raises(UnsafeEditError, match="line 4 already has a quantization_config"):
        new_text(script, Change({"quantization.load_in_8bit": True}))


def test_a_statement_follows_a_last_line_with_no_newline():
    assert new_text(f"import torch\r\n{LOAD}", GRADS) == f"import torch\r\n{LOAD}\r\n{ENABLE}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(\n    set_seed,  # c\n)", "(\n    set_seed,  # c\n    DataCollatorWithPadding,\n)"),
        ("(\n    set_seed  # c\n)", "(\n    set_seed,  # c\n    DataCollatorWithPadding\n)"),
        ("set_seed as seed  # c", "set_seed as seed, DataCollatorWithPadding  # c"),
        ("*", "*"),
    ],
)
def test_an_import_keeps_its_layout(old, new):
    text = new_text(f"from transformers import {old}\n{LM}", PADDING_COLLATOR)
    assert text.startswith(f"from transformers import {new}\n{LM.partition(TRAIN)[0]}")


def test_an_import_further_down_does_not_serve():
    text = new_text(f"{LM}from peft import LoraConfig\n", Change({"lora.r": 8}))
    assert "TrainingArguments\nfrom peft import LoraConfig, get_peft_model\ntok =" in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n        self,\n        inputs: dict,  # c\n    ", "\n        self,\n        inputs: dict,  # c\n        num_items_in_batch=None,\n    "),
        ("self, inputs=(1), *, more=2", "self, inputs=(1), num_items_in_batch=None, *, more=2"),
    ],
)  # fmt: skip
def test_a_parameter_keeps_the_layout(old, new):
    script = LM.replace(TRAIN, f"class OwnTrainer(Trainer):\n    @wraps\n    def compute_loss(@@): pass\nOwn{TRAIN}")
    assert new_text(script.replace("@@", old), Change({"trainer.takes_num_items": True})) == script.replace("@@", new)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (
            with_arguments("**json.load(file)"),
            "the ** arguments on line 6 could not be read, and may already hold fp16",
        ),
        (f"{LM}%pip install peft\n", "whole Python script"),
    ],
    ids=["unknown **", "pasted cell"],
)
def test_an_unsafe_edit_is_refused_with_its_reason(script, reason, tmp_path):
    (tmp_path / "train.py").write_text(script)
    diff, note = patch_for(hypothesis(FP16), Settings(), tmp_path / "train.py")
    assert diff is None
    assert reason in note


def test_a_deeply_nested_expression_is_no_obstacle():
    total = f"total = {' + '.join(['n'] * 600)}\n"
    assert new_text(LM + total, FP16) == with_arguments('"out", fp16=True') + total


def test_only_a_patch_loads_its_parsers():
    commands = ", ".join(f"ftlog_repro.commands.{name}" for name in ("check", "repro", "rehearse"))
    code = f"import sys, {commands}; sys.exit('tree_sitter' in sys.modules or 'tomlkit' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
