"""Where a fix is written, in each kind of file. Nothing is run here."""

import subprocess

import pytest

from ftlog.diagnosis.findings import Fix
from ftlog.run.settings import Change, Origin, Settings
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core.events import Encodes, Source
from ftlog_repro.patch.candidates import candidates
from ftlog_repro.patch.context import Context
from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.project import COMMAND, Project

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


def proposed(change=None, rewrite="", seen=SEEN, encodings=(), **texts):
    """`change` may be one key and its value."""
    settings = Settings()
    for key, value in seen.items():
        settings.put(key, value, Origin("seen"))
    project = Project({COMMAND: "run"} | {f"file.{suffix}": text for suffix, text in texts.items()})
    fix = Fix(
        "fix", "", change=Change(dict([change])) if isinstance(change, tuple) else change or Change(), rewrite=rewrite
    )
    return candidates(fix, Context(project, settings, ["file.py"] if "py" in texts else [], encodings))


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
    assert first(proposed(fix, **{suffix: text.replace("@", old)}), suffix) == text.replace("@", new)


SHELL = {
    "a quote in a heredoc": (LENGTH, "cat <<EOF\nIt's --max_length 2048\nEOF\ntrain --max_length @\necho 'done'", "2048", "1024"),
    "a heredoc that is run": (LENGTH, "bash <<EOF\ntrain --max_length @\nEOF\n", "2048", "1024"),
    "an indented heredoc": (LENGTH, "sbatch <<-EOF\n\ttrain --max_length @\n\tEOF\n", "2048", "1024"),
    "a command that is piped": (LENGTH, 'echo "train --max_length @" | qsub', "2048", "1024"),
    "a comment": (LENGTH, "# don't use --max_length 2048\ntrain --tag a#1 --max_length @ # it's 2048", "2048", "1024"),
    "a message": (LENGTH, 'echo "with --max_length 2048"\ntrain --max_length @', "2048", "1024"),
    "quotes within quotes": (LENGTH, 'train --name "$(date "+%F #1")" --max_length @', "2048", "1024"),
    "a quoted pair": (LENGTH, 'train "--max_length=@"', "2048", "1024"),
    "options in a variable": (LENGTH, 'export OPTIONS="--max_length @ --r 8"\ntrain $OPTIONS', "2048", "1024"),
    "continued lines": (LENGTH, "train --name größe \\\r\n  --max_length \\\r\n  @\r\n", "2048", "1024"),
    "a comment in backticks": (LENGTH, "train `# not --max_length 2048` \\\n  --max_length @", "2048", "1024"),
    "a substitution that runs it": (LENGTH, "OUT=$(train --max_length @ | tail -1)", "2048", "1024"),
    "a substitution among the values": (LENGTH, "train --gpus $(nproc --all) --max_length @ 2>&1", "2048", "1024"),
    "after a redirection": (LENGTH, "train > log --max_length @", "2048", "1024"),
    "a redirection is no value": (MODULES, "train --target_modules @ 2> log", "q v", "a b"),
    "an array of options": (LENGTH, "ARGS=(\n  --r 8  # it's small\n  --max_length  # tokens\n  @\n)", "2048", "1024"),
    "an array of values": (MODULES, 'NAMES=(@)\ntrain --target_modules "${NAMES[*]}"', "q v", "a b"),
    "a function in a loop": (LENGTH, "go() { for s in 1 2; do train --max_length @ & done; }", "2048", "1024"),
}  # fmt: skip


@pytest.mark.parametrize(("fix", "text", "old", "new"), SHELL.values(), ids=SHELL)
def test_a_shell_script_is_read_as_the_shell_reads_it(fix, text, old, new):
    edited = [project.texts["file.sh"] for project in proposed(fix, sh=text.replace("@", old))]
    assert edited == [text.replace("@", new)]


def test_a_script_with_a_syntax_error_further_down_is_still_edited():
    assert first(proposed(LENGTH, sh="train --max_length 2048\nif then ((\n"), "sh").startswith(
        "train --max_length 1024\n"
    )


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("toml", "[a]\nmax_length = @\n[b]\nmax_length = @\n"),
        ("yaml", "a: {max_length: @}\nb: {max_length: @}\n"),
        ("sh", "prepare --max_length @\ntrain --max_length @\n"),
    ],
)
def test_two_places_are_tried_alone_and_then_together(suffix, text):
    edited = [project.texts[f"file.{suffix}"] for project in proposed(LENGTH, **{suffix: text.replace("@", "2048")})]
    assert [each.count("1024") for each in edited] == [1, 1, 2]
    assert edited[-1] == text.replace("@", "1024")


def test_a_name_is_followed_from_the_code_into_a_config():
    found = proposed(LABELS, yaml="batch: 4\nqueues: 4\n", py="load(num_labels=hp['queues'], size=hp['batch'])")
    assert [project.texts["file.yaml"] for project in found] == ["batch: 4\nqueues: 5\n"]


def test_records_are_data_and_are_never_edited():
    assert not list(proposed(LENGTH, json='[{"max_length": 2048}]', yaml="rows:\n- max_length: 2048\n"))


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
    found = proposed(("lora.modules_to_save", ["a", "b"]), **{suffix: text.replace("@", "")})
    assert first(found, suffix) == text.replace("@", new)


@pytest.mark.parametrize(
    ("suffix", "text", "renamed", "removed"),
    [
        ("sh", "train --old 1 --x 2", "train --new 1 --x 2", "train --x 2"),
        ("yaml", "x: 2\nold: 1\ny: 3\n", "x: 2\nnew: 1\ny: 3\n", "x: 2\ny: 3\n"),
        ("json", '{"x": 2, "old": 1}', '{"x": 2, "new": 1}', '{"x": 2}'),
        ("py", "TrainingArguments(old=1, x=2)", "TrainingArguments(new=1, x=2)", "TrainingArguments(x=2)"),
        ("toml", "x = 2\nold = 1\n", "x = 2\nnew = 1\n", "x = 2\n"),
    ],
)
def test_a_key_is_renamed_or_removed(suffix, text, renamed, removed):
    assert first(proposed(Change(rename={"training.old": "training.new"}), **{suffix: text}), suffix) == renamed
    assert first(proposed(Change(remove=("training.old",)), **{suffix: text}), suffix) == removed


def test_the_table_is_resized_in_the_function_that_has_both_the_model_and_the_tokenizer():
    text = (
        "def get_tok():\n    tok = AutoTokenizer.from_pretrained(N)\n    tok.add_tokens(NEW)\n    return tok\n"
        "def main():\n    tokenizer = get_tok()\n    if small:\n        net = AutoModel.from_pretrained(N)\n"
        "    else:\n        net = AutoModel.from_pretrained(M)  # large@\n    train(net)\n"
    )
    found = proposed(("model.resize_token_embeddings", True), py=text.replace("@", ""))
    assert first(found, "py") == text.replace("@", "\n    net.resize_token_embeddings(len(tokenizer))")


def test_shifted_labels_take_the_slice_of_the_inputs_and_keep_their_mask():
    text = "row = {'input_ids': ids[:-1], 'labels': masked[1:]}"
    assert first(proposed(rewrite="same slice for labels", py=text), "py") == text.replace("[1:]", "[:-1]")


ENCODING = Encodes({"path": "file.py", "line": 1, "text": ""}, None, {}, "text", has_start=True)
LOADS = "tok = AutoTokenizer.from_pretrained(N)\nmodel = AutoModel.from_pretrained(N)\n"


@pytest.mark.parametrize(
    ("fix", "old", "new"),
    [
        ({"change": ("tokenizer.call.add_special_tokens", False)}, "tok(text)", "tok(text, add_special_tokens=False)"),
        ({"rewrite": "appended end token"}, "tok.encode(a or b)", "tok.encode((a or b) + tok.eos_token)"),
        (
            {"rewrite": "whole model saved"},
            "from safetensors.torch import save_file\nsave_file(net.state_dict(), path)",
            "from safetensors.torch import save_model\nsave_model(net, path)",
        ),
        (
            {"rewrite": "new pad token"},
            f"{LOADS}tok.pad_token = tok.eos_token",
            LOADS + 'tok.add_special_tokens({"pad_token": "[PAD]"})\nmodel.resize_token_embeddings(len(tok))',
        ),
        ({"rewrite": "unknown token as padding"}, "tok.pad_token = tok.eos_token", "tok.pad_token = tok.unk_token"),
        ({"change": ("training.seed", 1)}, "SFTConfig(**load())", "SFTConfig(**load(), seed=1)"),
    ],
)
def test_code_is_edited_in_a_project(fix, old, new):
    assert first(proposed(**fix, encodings=[ENCODING], py=old), "py") == new


def test_a_keyword_that_may_come_from_a_flag_is_not_overridden():
    assert not list(proposed(NO_BF16, py="TrainingArguments(bf16=options.half)"))


def test_a_keyword_that_moves_into_a_config_is_not_just_dropped():
    text = "import torch\nmodel = AutoModel.from_pretrained(N, load_in_8bit=True)"
    change = Change({"quantization.load_in_8bit": True}, remove=("model.call.load_in_8bit",))
    edited = [project.texts["file.py"] for project in proposed(change, seen=change.set, py=text)]
    assert edited[0].endswith("(N, quantization_config=BitsAndBytesConfig(load_in_8bit=True))")
    assert all("load_in_8bit=True" in each for each in edited)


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
    journal = ProbeFolder(tmp_path)
    journal.events = [Source(name) for name in ("my conf.yaml", "m/config.json", "link.yaml")]
    project = Project.used_by(["bash", "run.sh"], journal)
    assert list(project.texts) == [COMMAND, "run.sh", "env.sh", "my conf.yaml"]
    diff = project.edited("my conf.yaml", [Edit(9, 10, "3")]).diff()
    subprocess.run(["patch", "-p1"], input=diff.encode(), check=True)
    assert (tmp_path / "project/my conf.yaml").read_bytes() == "\ufeffa: 1\r\nb: 3".encode()
