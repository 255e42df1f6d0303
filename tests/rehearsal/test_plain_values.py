"""The edits for a length, a number, a split's name and the weights' dtype. Only the last test rehearses."""

import json
import subprocess
import sys

import pytest
import torch
import transformers as hf
import yaml
from tokenizers import Tokenizer, models, pre_tokenizers

from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.findings import Fix
from ftlog.diagnosis.rules.library import built_in
from ftlog.run.settings import Change, Settings
from ftlog.sources.log.transcript import read_transcript
from ftlog_probe.core.events import Encodes
from ftlog_repro.patch.candidates import candidates
from ftlog_repro.patch.context import Context
from ftlog_repro.patch.project import COMMAND, Project
from support import ftlog_command


def edited(fix, texts, seen=None, encodings=()):
    """Each candidate, as the files that it changes."""
    texts = {COMMAND: "run"} | texts
    traced = [path for path in texts if path.endswith(".py")]
    context = Context(Project(texts), Settings().changed(Change(seen or {})), traced, encodings)
    projects = candidates(fix, context)
    return [{path: text for path, text in each.texts.items() if text != texts[path]} for each in projects]


def rewrite(name, code="", **found):
    return Fix("fix", "", code=code, rewrite=name, found=found)


def both(text):
    """Before and after, from a text that marks each change as «old→new»."""
    pieces = [piece.split("→") for piece in text.replace("»", "«").split("«")]
    return "".join(piece[0] for piece in pieces), "".join(piece[-1] for piece in pieces)


def assert_proposed(fix, texts, index=0, **context):
    old, new = ({path: both(text)[side] for path, text in texts.items()} for side in (0, 1))
    assert edited(fix, old, **context)[index] == {path: text for path, text in new.items() if text != old[path]}


def test_every_number_that_yaml_reads_as_text_is_respelled_and_names_are_not():
    text = (
        "run_name: 1e-4\r\nlr: &lr «5e-5→5.0e-5»  # größe\r\nagain: *lr\r\nfine: 1.0e-3\r\nsteps: «1e4→10000»\r\n"
        "groups:\r\n- {eps: «'1E-8'→1.0e-8», rates: [«-2e-3→-2.0e-3», «3e20→3.0e+20»]}\r\ntyped: !!float 1e-3\r\n"
    )
    assert_proposed(rewrite("numbers for text"), {"hp.yaml": text})
    assert yaml.safe_load(both(text)[1])["groups"] == [{"eps": 1e-8, "rates": [-2e-3, 3e20]}]


def test_a_number_in_json_stays_and_a_quoted_one_loses_its_quotes():
    assert_proposed(rewrite("numbers for text"), {"hp.json": '{"eps": 1e-8,\t"lr": «"5e-5"→5.0e-5»}'})


def test_only_a_flag_that_is_given_gets_a_type():
    script = "p.add_argument('--lr', default=2e-5«→, type=float»)\np.add_argument('--l', default=1)"
    assert_proposed(rewrite("numbers for text"), {COMMAND: "run --lr 1e-4", "a.py": script})


@pytest.mark.parametrize(
    ("wanted", "splits", "other"),
    [
        ("validation", ["train", "dev", "test"], "dev"),
        ("val", ["train", "test", "unsupervised"], "test"),
        ("Train", ["train", "test"], "train"),
        ("validation", ["train"], None),
        ("test", ["train", "validation"], None),
        ("val", ["train", "dev", "valid", "test"], None),
        ("validation", ["train", "validation_matched", "validation_mismatched", "test"], None),
    ],
)
def test_a_split_is_taken_only_if_it_is_the_one_namesake_or_the_one_that_is_held_out(wanted, splits, other):
    log = f'ValueError: Unknown split "{wanted}". Should be one of {splits}.'
    report = diagnose([read_transcript([log.encode()], "log", built_in().scanner)], built_in())
    fixes = [fix for fix in report.cause.fixes if fix.rewrite]
    assert [fix.found["other"] for fix in fixes] == ([other] if other else [])
    assert all(("test split" in fix.cost) == (other == "test") for fix in fixes)


@pytest.mark.parametrize(
    "texts",
    [
        {"a.py": "load_dataset(N, split='train+«val→dev»[:10%]')\nlog(mode='val')"},
        {"a.py": "load_dataset(N, split=['train', f'«val→dev»[:{n}]'])"},
        {"a.py": "rows = ds['«val→dev»']\nloaders = {'val': load(rows)}\nuse(loaders['val'], cfg['val'])"},
        {"a.py": "def get(part):\n    if part == '«val→dev»': pass\n    load(split=part)\nget('«val→dev»')"},
        {"a.py": "for split in ('train', '«val→dev»'):\n    made[split] = ds[split]\nuse(made['«val→dev»'])"},
        {"a.py": "@dataclass\nclass C:\n    held: str = '«val→dev»'\n", "b.py": "load(**{'split': c.held})"},
        {"a.py": "load(split=hp['held'])", "hp.yaml": "mode: val\nheld: '«val→dev»[:5]'\n"},
        {"hp.yaml": "splits: [train, «val→dev»]\n"},
        {COMMAND: "run --eval_split «val→dev» --tag val"},
    ],
)
def test_a_split_is_renamed_wherever_it_is_named_and_nothing_else_is(texts):
    assert_proposed(rewrite("other split", split="val", other="dev", statements=[]), texts)


def test_the_failing_statement_is_tried_before_another_dataset_is_touched():
    fix = rewrite("other split", split="validation", other="test", statements=["b = load(B,"])
    text = "a = load(A, split='validation')\nb = load(B,\n    split=«Split.VALIDATION→'test'»)"
    assert_proposed(fix, {"a.py": text})


UPCASTS = {
    "a trainer": "t = SFTTrainer(m)  # built«→\nfor param in t.model.parameters():\n@»\nt.train()",
    "a trainer with no name": (
        "«Trainer(m)→trainer = Trainer(m)\nfor param in trainer.model.parameters():\n@\ntrainer».train()"
    ),
    "a trainer from elsewhere": "trainer = build()\n«→for param in trainer.model.parameters():\n@\n»trainer.train()",
    "a loop": "net.train()\n«→for param in net.parameters():\n@\n»o = AdamW(p for p in net.parameters())",
}


@pytest.mark.parametrize("text", UPCASTS.values(), ids=UPCASTS)
def test_the_cast_stands_where_the_weights_are_final(text):
    text = text.replace("@", "    if param.requires_grad:\n        param.data = param.data.float()")
    assert_proposed(rewrite("trainable weights in float32"), {"a.py": f"{text}\n".replace("\n", "\r\n")})


def test_the_cast_reaches_the_weights_of_several_models_and_keeps_the_scripts_names():
    script = "def make(weights, param):\n\toptimizer = torch.optim.SGD(weights)\n\treturn optimizer, param\n"
    names = {"torch": torch}
    exec(edited(rewrite("trainable weights in float32"), {"a.py": script})[0]["a.py"], names)
    weights = [torch.zeros(1, dtype=torch.float16, requires_grad=learns) for learns in (True, False)]
    assert names["make"](weights, "mine")[1] == "mine"
    assert [each.dtype for each in weights] == [torch.float32, torch.float16]


@pytest.mark.parametrize(("release", "keyword"), [("5.2.0", "dtype"), ("4.46.0", "torch_dtype")])
def test_a_model_that_takes_its_checkpoints_dtype_is_told_another(release, keyword):
    text = (
        f"import os«→\nimport torch»\ndef get():\n    return AutoModel.from_pretrained(N«→, {keyword}=torch.float32»)"
    )
    fix = Fix("fix", "", change=Change({"model.dtype": "float32"}))
    assert_proposed(fix, {"a.py": text}, seen={"environment.transformers": release})


def encoding(line, takes="text", **keywords):
    return Encodes({"path": "a.py", "line": line, "text": ""}, None, keywords, takes, False, not takes)


LONG, SHORT = {"max_length": 900, "truncation": True}, {"max_length": 64, "truncation": True}


@pytest.mark.parametrize(
    ("texts", "calls"),
    [
        ({"a.py": "tok(a«→, truncation=True, max_length=512»)\nlen(tok(a)['input_ids'])"}, [{}, {}]),
        ({"a.py": "tok(a, truncation=True«→, max_length=512»)\ntok(b, **SHORT)"}, [{"truncation": True}, SHORT]),
        ({"a.py": "tok(a, max_length=64, truncation=«False→True»)"}, [{"max_length": 64, "truncation": False}]),
        ({"a.py": "tok(a, truncation=True, max_length=«2 * n→min(2 * n, 512)»)"}, [LONG]),
        ({"a.py": "tok(a, truncation=True, max_length=«n→n or 512»)"}, [LONG | {"max_length": None}]),
        ({"a.py": "tok(a, **KW)\nKW = dict(truncation=True, max_length=«900→512»)"}, [LONG]),
        ({"a.py": "tok(a, truncation=True, max_length=hp.n)", "hp.toml": "steps = 900\nn = «900→512»\n"}, [LONG]),
    ],
)
def test_a_length_is_held_to_the_positions(texts, calls):
    encodings = [encoding(line, **keywords) for line, keywords in enumerate(calls, 1)]
    assert_proposed(rewrite("lengths within the limit", limit=512), texts, encodings=encodings)


@pytest.mark.parametrize(
    ("fix", "text"),
    [
        (
            rewrite("blocks within the limit", limit=512),
            "block_size = «tok.model_max_length→min(tok.model_max_length, 512)»",
        ),
        (
            rewrite("padding replaced before decoding"),
            "import numpy as np\ndef metrics(p, y):\n    y[y == -100] = 0\n    tok.batch_decode(y)\n"
            "    tok.batch_decode(«p→np.where(p != -100, p, tok.pad_token_id)»)\ndef demo(x):\n    tok.decode(x)",
        ),
        (
            rewrite("the fix's statement", "model.config.use_cache = False"),
            "class Job:\n    def load(self):\n        self.net = AutoModel.from_pretrained(N)"
            "«→\n        self.net.config.use_cache = False»\n",
        ),
        (
            rewrite("column as a list"),
            "tok(«a['text']→list(a['text'])»)\ntok(«b['text']→list(b['text'])»)\ntok(prompt)",
        ),
    ],
)
def test_a_printed_fix_is_written(fix, text):
    assert_proposed(fix, {"a.py": text}, encodings=[encoding(1, takes=None)])


JOB = """
import torch, yaml
from datasets import Dataset, DatasetDict
from transformers import AutoModelForSequenceClassification, AutoTokenizer
hp = yaml.safe_load(open("hp.yaml"))
tokenizer = AutoTokenizer.from_pretrained("base")
model = AutoModelForSequenceClassification.from_pretrained("base").cuda()
rows = Dataset.from_dict({"text": ["a b", "a b " * 20]})
rows = DatasetDict(train=rows, dev=rows)[hp["part"]]
optimizer, scaler = torch.optim.SGD(model.parameters(), lr=hp["lr"] / 2), torch.amp.GradScaler()
for row in rows:
    batch = tokenizer(row["text"], return_tensors="pt").to("cuda")
    with torch.autocast("cuda"):
        loss = model(**batch, labels=torch.tensor([1]).cuda()).loss
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
"""


def test_a_loop_with_all_four_faults_is_carried_to_its_end(tmp_path):
    words = Tokenizer(models.WordLevel({"a": 0, "<pad>": 1, "b": 2}, "a"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>").save_pretrained(tmp_path / "base")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = hf.RobertaConfig(vocab_size=3, max_position_embeddings=18, **sizes)
    hf.RobertaModel(config).to(torch.bfloat16).save_pretrained(tmp_path / "base")
    (tmp_path / "train.py").write_text(JOB)
    (tmp_path / "hp.yaml").write_text("lr: 5e-5\npart: validation\n")
    words = ("rehearse", "--format", "json", "--patch", "fix.diff", "--", sys.executable, "-B", "train.py")
    patch = json.loads(ftlog_command(*words, cwd=tmp_path)[1])["patch"]
    assert [fix["id"] for fix in patch["fixes"]] == ["use-its-split", "write-a-number", "load-in-float32", "truncate"]
    subprocess.run(["patch", "-p1", "-i", "fix.diff"], cwd=tmp_path, check=True)
    assert yaml.safe_load((tmp_path / "hp.yaml").read_text()) == {"lr": 5e-5, "part": "dev"}
    script = (tmp_path / "train.py").read_text()
    assert "truncation=True, max_length=16" in script and "dtype=torch.float32" in script
