"""Where a fix is written, in each kind of file. Nothing is run here."""

import subprocess

import pytest
from ftlog_repro.engine.journal import Journal

from ftlog.run.settings import Origin, Settings
from ftlog_repro.proof.mend import calls, statements
from ftlog_repro.proof.mend.places import Places
from ftlog_repro.proof.mend.project import COMMAND, Project
from ftlog_repro.proof.patch import templates

SEEN = {
    "data.max_length": 2048,
    "lora.r": 8,
    "lora.target_modules": ["q", "v"],
    "lora.inference_mode": True,
    "model.config.num_labels": 4,
    "model.dtype": "float16",
    "training.save_strategy": "epoch",
    "training.bf16": True,
}
LENGTH, LABELS = ("data.max_length", 1024), ("model.config.num_labels", 5)
MODULES, NO_BF16 = ("lora.target_modules", ["a", "b"]), ("training.bf16", False)


def places(**texts):
    seen = Settings()
    for key, value in SEEN.items():
        seen.put(key, value, Origin("seen"))
    return Places(Project({f"file.{suffix}": text for suffix, text in texts.items()}), seen)


def first(projects, suffix):
    return next(projects).texts[f"file.{suffix}"]


@pytest.mark.parametrize(
    ("suffix", "fix", "text", "old", "new"),
    [
        ("sh", LENGTH, "train --seed 2048 --block-size @ # --max_len 2048", "2048", "1024"),
        ("sh", LENGTH, "train --max_seq_length=@", "2048", "1024"),
        ("sh", LENGTH, "train +data.cutoff_len=@", "2048", "1024"),
        ("sh", LENGTH, 'N=@\nSTEPS=2048\ntrain \\\n  --max_length "$N"\n', "2048", "1024"),
        ("sh", LENGTH, "N=${N:-@}\ntrain --max_length ${N}", "2048", "1024"),
        ("sh", LENGTH, "bash -c 'train --max_length @ --r 8'", "2048", "1024"),
        ("sh", MODULES, "train --lora_target_modules @ --r 8", "q v", "a b"),
        ("sh", MODULES, "train --lora_target_modules @", '"v,q"', '"a,b"'),
        ("sh", MODULES, "train 'lora.target_modules=@'", "[q,v]", "[a,b]"),
        ("sh", NO_BF16, "train --bf16 @ --r 8", "true", "false"),
        ("sh", NO_BF16, "train@ --r 8", " \\\n  --bf16", ""),
        ("yaml", LENGTH, "# größe\r\ndata:\r\n  max_length: @  # tokens\r\nsteps: 2048\r\n", "2048", "1024"),
        ("yaml", LENGTH, "n: &n @\ndata: {max_length: *n}\n", "2048", "1024"),
        ("yaml", LENGTH, "width: @\ndata:\n  max_length: ${width}\n", "2048", "1024"),
        ("yaml", MODULES, "lora_target_modules:@\n\n# rank\nr: 8\n", "\n  - q\n  - v", "\n  - a\n  - b"),
        ("yaml", ("lora.target_modules", "all-linear"), "target_modules:@\nr: 8\n", "\n- q\n- v", " all-linear"),
        ("yaml", ("training.save_strategy", "no"), "save_strategy: @\n", "epoch", "'no'"),
        ("json", ("lora.inference_mode", False), '{\n\t"inference_mode": @,\n\t"r": 8\n}', "true", "false"),
        ("toml", LENGTH, "[sft]\nmax_length = @  # tokens\n\n[x]\nsteps = 2048\n", "2048", "1024"),
        ("py", LABELS, "BATCH = 4\nQUEUES = @  # é\nload(num_labels=QUEUES)", "4", "5"),
        ("py", LABELS, "p.add_argument('-k', dest='kinds', default=@)\nload(num_labels=args.kinds)", "4", "5"),
        ("py", LABELS, "class C:\n    kinds: int = field(default=@)\nload(num_labels=c.kinds)", "4", "5"),
        ("py", LABELS, "K = int(os.getenv('K', @))\nload(num_labels=K)", "'4'", "'5'"),
        ("py", LABELS, "def build(name, k):\n    load(num_labels=k)\nbuild('é', @)", "4", "5"),
        ("py", ("model.dtype", "float32"), "load(torch_dtype=@)", "torch.float16", "torch.float32"),
    ],
)
def test_a_value_is_changed_where_it_was_given_and_all_else_stays(suffix, fix, text, old, new):
    found = places(**{suffix: text.replace("@", old)})
    assert first(found.replaced(*fix), suffix) == text.replace("@", new)


def test_a_name_is_followed_from_the_code_into_a_config():
    found = places(yaml="batch: 4\nqueues: 4\n", py="load(num_labels=hp['queues'], size=hp['batch'])")
    assert [project.texts["file.yaml"] for project in found.replaced(*LABELS)] == ["batch: 4\nqueues: 5\n"]


def test_records_are_data_and_are_never_edited():
    assert not list(places(json='[{"max_length": 2048}]', yaml="rows:\n- max_length: 2048\n").replaced(*LENGTH))


@pytest.mark.parametrize(
    ("suffix", "text", "new"),
    [
        ("sh", "train \\\n  --lora_r 8@ \\\n  --x 1", " \\\n  --lora_modules_to_save a b"),
        ("yaml", "m:\n  lora_r: 8  # rank@\nx: 1\n", "\n  lora_modules_to_save: [a, b]"),
        ("json", '{\n  @"r": 8\n}', '"modules_to_save": ["a", "b"],\n  '),
        ("toml", "[lora]\nr = 8\n@", 'modules_to_save = ["a", "b"]\n'),
    ],
)
def test_a_new_setting_goes_beside_its_kin(suffix, text, new):
    found = places(**{suffix: text.replace("@", "")})
    assert first(found.added("lora.modules_to_save", ["a", "b"]), suffix) == text.replace("@", new)


@pytest.mark.parametrize(
    ("suffix", "text", "renamed", "removed"),
    [
        ("sh", "train --old 1 --x 2", "train --new 1 --x 2", "train --x 2"),
        ("yaml", "x: 2\nold: 1\ny: 3\n", "x: 2\nnew: 1\ny: 3\n", "x: 2\ny: 3\n"),
        ("json", '{"x": 2, "old": 1}', '{"x": 2, "new": 1}', '{"x": 2}'),
        ("toml", "x = 2\nold = 1\n", "x = 2\nnew = 1\n", "x = 2\n"),
    ],
)
def test_a_key_is_renamed_or_removed(suffix, text, renamed, removed):
    slot = places(**{suffix: text}).named("training.old")[0][1]
    assert (slot.renamed("new"), slot.removed()) == (renamed, removed)


def test_the_table_is_resized_in_the_function_that_has_both_the_model_and_the_tokenizer():
    text = (
        "def get_tok():\n    tok = AutoTokenizer.from_pretrained(N)\n    tok.add_tokens(NEW)\n    return tok\n"
        "def main():\n    tokenizer = get_tok()\n    if small:\n        net = AutoModel.from_pretrained(N)\n"
        "    else:\n        net = AutoModel.from_pretrained(M)  # large@\n    train(net)\n"
    )
    found = statements.with_statement(places(py=text.replace("@", "")).project, templates.RESIZE)
    assert first(found, "py") == text.replace("@", "\n    net.resize_token_embeddings(len(tokenizer))")


def test_shifted_labels_take_the_slice_of_the_inputs_and_keep_their_mask():
    text = "row = {'input_ids': ids[:-1], 'labels': masked[1:]}"
    assert first(calls.with_unshifted_labels(places(py=text)), "py") == text.replace("[1:]", "[:-1]")


def test_only_the_projects_own_files_are_taken_and_the_diff_applies(tmp_path, monkeypatch):
    texts = {
        "my conf.yaml": "\ufeffa: 1\r\nb: 2",
        "run.sh": ". ./env.sh",
        "env.sh": "A=1",
        "m/config.json": '{"model_type": 1}',
    }
    for name, text in {**{f"project/{name}": text for name, text in texts.items()}, "other.yaml": "a: 1"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    monkeypatch.chdir(tmp_path / "project")
    (tmp_path / "project/link.yaml").symlink_to("../other.yaml")
    journal = Journal(tmp_path, {})
    journal.entries = [{"kind": "source", "path": name} for name in ("my conf.yaml", "m/config.json", "link.yaml")]
    project = Project.used_by(["bash", "run.sh"], journal)
    assert list(project.texts) == [COMMAND, "run.sh", "env.sh", "my conf.yaml"]
    diff = project.with_text("my conf.yaml", "a: 1\r\nb: 3").diff()
    subprocess.run(["patch", "-p1"], input=diff.encode(), check=True)
    assert (tmp_path / "project/my conf.yaml").read_bytes() == "\ufeffa: 1\r\nb: 3".encode()
