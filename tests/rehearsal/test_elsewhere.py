"""Paths and weights that only the machine that trains has."""

import json
import os
import sys
import textwrap

import pytest

from support import ftlog_command


@pytest.fixture
def rehearse(tmp_path):
    def run(script, *options, command=(sys.executable, "train.py"), **variables):
        (tmp_path / command[-1]).write_text(textwrap.dedent(script))
        words = ("rehearse", "--format", "json", "--log", "job.log", *options, "--", *command)
        status, out, errors = ftlog_command(*words, cwd=tmp_path, env=os.environ | variables)
        assert out, errors
        return json.loads(out) | {"exit": status, "log": (tmp_path / "job.log").read_text()}

    return run


@pytest.mark.parametrize(
    "script",
    [
        "open('/cluster/rows/train.csv')",
        "import os\nos.listdir('/cluster/rows')",
        "import glob\nglob.glob('/cluster/rows/*.csv')[0]",
        "import pathlib\nassert pathlib.Path('/cluster/rows').exists()",
        "import sys\nsys.path.append('/cluster/rows')\nimport helpers",
        "import os\nif not os.path.isdir('/cluster/rows'):\n    print('nothing to do')",
    ],
)
def test_a_missing_absolute_path_gives_the_map_and_no_verdict(rehearse, script):
    report = rehearse(script)
    assert (report["exit"], report["findings"]) == (3, [])
    assert "--map /cluster/rows=FOLDER" in report["notes"][0]


def test_so_does_one_in_a_shell_script(rehearse):
    report = rehearse("set -e\ncd /cluster/rows\n", command=("bash", "go.sh"))
    assert report["exit"] == 3 and "--map /cluster/rows=FOLDER" in report["notes"][0]


@pytest.mark.parametrize(
    ("script", "says"),
    [
        (
            "#SBATCH --gres=gpu:1\nset -e\na-program-of-theirs run\n",
            "the program a-program-of-theirs, which the cluster",
        ),
        ("#SBATCH --gres=gpu:1\nset -e\ncd $SITE_DISK/parcels\n", "needs $SITE_DISK/parcels. Set SITE_DISK to"),
        (f"{sys.executable} misspelt.py\necho done\n", "a script did not start: can't open file"),
    ],
)
def test_a_step_of_a_shell_script_that_did_not_run_gives_no_verdict(rehearse, script, says):
    report = rehearse(f"#!/bin/bash\n{script}", command=("bash", "go.sh"))
    assert report["exit"] == 3 and says in " ".join(report["notes"])


@pytest.mark.parametrize(
    "script",
    [
        "import os\nopen(os.path.abspath('rows/train.csv'))",
        "open('/cluster/rows/misspelt.csv')",
        "import os\nos.path.exists('/cluster/out')\n[].pushed(1)",
    ],
)
def test_a_fault_of_the_jobs_own_is_still_found(rehearse, tmp_path, script):
    (tmp_path / "sample").mkdir()
    assert rehearse(script, "--map", "/cluster/rows=sample")["exit"] == 1


def test_a_model_folder_can_stand_for_a_hub_id(rehearse, tmp_path):
    cached = tmp_path / "hub/models--maker--small"
    for name, text in {"refs/main": "abc", "snapshots/abc/config.json": '{"model_type": "llama"}'}.items():
        (cached / name).parent.mkdir(parents=True)
        (cached / name).write_text(text)
    script, cache = "print(open('/cluster/small/config.json').read())", str(tmp_path / "hub")
    assert "llama" in rehearse(script, "--map", "/cluster/small=maker/small", HF_HUB_CACHE=cache)["log"]
    assert "--download" in rehearse(script, "--map", "/cluster/small=maker/other", HF_HUB_CACHE=cache)["notes"][0]


def test_absent_weights_stay_random_until_the_job_reads_them(rehearse, tmp_path):
    (tmp_path / "pointer.pt").write_text("version https://git-lfs.github.com/spec/v1\n")
    script = """
        import os, pytest, tempfile, torch
        from safetensors.torch import load_file
        net = torch.nn.Linear(4, 1)
        checkpoint = torch.load("/cluster/base.pt", map_location="cuda")
        for weights in (checkpoint, checkpoint["model_state_dict"], load_file("/cluster/base.safetensors"), torch.load("pointer.pt")):
            assert net.load_state_dict(weights).missing_keys == []
        torch.nn.Linear(1, 1)(torch.ones(1)).backward()
        os.makedirs(out := f"{tempfile.gettempdir()}/saved-by-the-job")
        with pytest.raises(FileNotFoundError):
            torch.load(f"{out}/misspelt.pt")
        print("all loaded")
        checkpoint["epoch"]
    """
    report = rehearse(script)
    assert report["exit"] == 3 and "all loaded" in report["log"]
    assert "--map /cluster/base.pt=FILE" in report["notes"][0]
    assert "the weights in pointer.pt, which are not on this machine" in report["not_exercised"]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["/cluster"], "is not PATH=HERE"),
        (["/cluster=./gone"], "there is no ./gone"),
        (["/usr/lib=."], "cannot replace /usr/lib"),
        (["/cluster=.", "--map", "/cluster/=."], "twice"),
        (["/cluster=.", "--unprotected"], "leave --unprotected out"),
    ],
)
def test_a_map_that_cannot_hold_is_refused(tmp_path, options, says):
    status, _, errors = ftlog_command("rehearse", "--map", *options, "--", "true", cwd=tmp_path)
    assert status == 2 and says in errors


def test_parsing_what_the_miniature_wrote_gives_no_verdict(probed):
    script = """
        import json, torch, transformers as hf
        model = hf.GPT2LMHeadModel(hf.GPT2Config(n_layer=1, n_embd=8, n_head=1, vocab_size=20))
        json.loads(f"answer {model.generate(torch.tensor([[1]]))}")
    """
    result = probed(script).result
    assert result.status == "inconclusive" and "a few random words" in result.doubts[0]


def test_a_job_is_told_to_go_on_and_any_other_question_gives_no_verdict(rehearse):
    report = rehearse("import getpass\nprint(input('Start? (y/N) '), bool(getpass.getpass()))\ninput('Which model? ')")
    assert "y True" in report["log"] and "another answer than yes to `Start? (y/N)`" in report["not_exercised"]
    assert report["exit"] == 3 and "Pipe the answers in" in report["notes"][0]


def test_under_slurm_nobody_answers_the_real_job_either(rehearse):
    script = f"#!/bin/bash\n#SBATCH --gres=gpu:1\n{sys.executable} -c \"input('Start? (y/N) ')\"\n"
    assert rehearse(script, command=("sbatch", "job.sbatch"))["exit"] == 1


def test_joined_rows_keep_their_own_length_and_apples_gpu_gives_no_verdict(probed):
    script = """
        import torch
        batch = {"input_ids": torch.ones(1, 7).long(), "position_ids": torch.tensor([[0, 1, 2, 3, 0, 1, 2]])}
        list(torch.utils.data.DataLoader([0, 1], collate_fn=lambda _: batch))
        torch.nn.Linear(1, 1).to("mps")
    """
    result = probed(script).result
    assert result.settings.get("data.longest_row") == 4
    assert result.status == "inconclusive" and "Apple's GPU" in result.doubts[0]
