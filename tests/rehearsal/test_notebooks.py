"""Notebooks as the command. Few of these import torch, so most take a second or two."""

import json
import os
import sys
import textwrap

import pytest

from support import ftlog_command

TRAINS = """
import torch
from torch.utils.data import DataLoader
net = torch.nn.Linear(4, 1).cuda()
optimizer = torch.optim.SGD(net.parameters(), 0.1)
for x in DataLoader(torch.randn(8, 4), batch_size=2):
    net(x.cuda()).sum().backward()
    optimizer.step()
torch.save(net.state_dict(), "net.pt")
"""
SECRET = "q7Zr2LmX9vT4bN8cK1wY5pD3"
NOTHING = "The command ran to its end, and trained nothing."


@pytest.fixture
def rehearse(tmp_path):
    def run(*sources, options=(), metadata=None, name="train.ipynb"):
        cells = [{"cell_type": "markdown", "source": ["# Title"]}]
        cells += [{"cell_type": "code", "source": textwrap.dedent(each).splitlines(True)} for each in sources]
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps({"cells": cells, "metadata": metadata or {}, "nbformat": 4}))
        words = ("rehearse", "--format", "json", "--log", "job.log", *options, "--", sys.executable, name)
        status, out, errors = ftlog_command(*words, cwd=tmp_path)
        assert out, errors
        return json.loads(out) | {"exit": status, "log": (tmp_path / "job.log").read_text()}

    return run


def cited(report):
    return [(each["source"], each["line"]) for each in report["findings"][0]["evidence"] if "cell" in each["source"]]


def test_a_colab_notebook_passes_with_its_magics_installs_and_services(rehearse, tmp_path):
    report = rehearse(
        "%%capture\n!pip install -q 'pyyaml==0.1' \\\n  pytest\n%pip install -U click\n!sudo apt-get install -y ffmpeg",
        "import os\nos.kill(os.getpid(), 9)",
        "os._exit(0)",
        f"!cd /content && mkdir -p sources && git clone --depth 1 https://oauth2:{SECRET}@localhost/rows.git",
        """
        from google.colab import drive, files, userdata
        from kaggle_secrets import UserSecretsClient
        from getpass import getpass
        from tqdm.notebook import tqdm
        import ipywidgets as widgets
        drive.mount("/content/drive")
        assert userdata.get("KEY") and UserSecretsClient().get_secret("KEY") and getpass() and input("Your token: ")
        assert widgets.Dropdown(options=["first", "second"]).value == "first" and list(tqdm(range(2))) == [0, 1]
        %matplotlib inline
        %load_ext an_extension_of_theirs
        %its_magic
        """,
        "#@title A helper\n%%writefile helper.py\nRATE = 3",
        "from helper import RATE\nlisted = !ls /content/helper.py\n!echo rate {RATE} in {listed[0]}\n%cd /content/drive/MyDrive",
        f"%%time\n{TRAINS}",
        "files.download('net.pt')\nwhile True:\n    input('You: ')",
        metadata={"colab": {}},
    )
    assert (report["exit"], report["stages"]["train"]) == (0, "passed"), report
    assert "rate 3 in /content/helper.py" in report["log"]
    assert report["notes"][0].endswith("To match: pip install pyyaml==0.1")
    assert {"the job's installs", "the magic %its_magic", "the rest of cell 10, which asks for input"} <= {
        *report["not_exercised"]
    }
    assert SECRET[:5] not in str(report["not_exercised"])
    assert sorted(os.listdir(tmp_path)) == ["job.log", "train.ipynb"]


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("\n\nrows = []\nrows.pushed(1)", 4),
        ("%%time\nrows = []\nrows.pushed(1)", 3),
        ("\n%%capture shown\nrows = []\nrows.pushed(1)", 4),
        ("!echo one \\\n  two\nrows = []\n%time rows.pushed(1)", 4),
        ("rows = []\nrows.pushed(1", 2),
    ],
)
def test_a_finding_cites_its_cell_and_line(rehearse, source, line):
    report = rehearse(source, "print('went on')", name="books/Bob's run (1).ipynb")
    assert (report["exit"], cited(report)) == (1, [("books/Bob's run (1).ipynb, cell 2", line)])
    assert "went on" not in report["log"] and "IPython" not in report["log"].partition("cell 2")[0]


@pytest.mark.parametrize("start", ["!python job.py", "%run job.py", "%%bash\npython job.py"])
def test_a_crash_in_a_script_that_a_cell_starts_is_found(rehearse, start):
    report = rehearse("%%writefile job.py\n[].pushed(1)", start)
    assert report["exit"] == 1 and "pushed" in report["findings"][0]["summary"]


@pytest.mark.parametrize(
    ("sources", "says"),
    [
        (["!pip install 'click<1'", "import click\nclick.gone"], "To match: pip install 'click<1'"),
        (["import subprocess, sys\nsubprocess.check_call([sys.executable, '-m', 'pip', 'install', 'rare-one'])", "import rare"], "First run: pip install rare-one"),
        (["from google.colab import drive", "import rare_plots"], "Colab may have"),
        (["!git clone nowhere.git", "open('repository/rows.csv')"], "git clone"),
        (["from google.colab import files", "name = list(files.upload())[0]"], "--map NAME=FILE"),
        (["open('/content/drive/MyDrive/data/rows.csv')"], "--map /content/drive/MyDrive/data=FOLDER"),
        (["%cd /content/drive/MyDrive/work", "open('rows.csv')"], "--map /content/drive/MyDrive/work=FOLDER"),
        (["rate = input('Rate: ')", "print(rate)"], "Cell 2 asks for input"),
    ],
)  # fmt: skip
def test_what_only_the_real_machine_has_gives_no_verdict(rehearse, sources, says):
    report = rehearse(*sources)
    assert (report["exit"], report["findings"]) == (3, [])
    assert says in report["notes"][0]


@pytest.mark.parametrize(
    "sources",
    [
        ["!pip install 'click>=1'", "import click\nclick.gone"],
        ["!pip install 'click<1'", "{'text': 1}['txt']"],
        ["!ls gone", "open('misspelt.csv')"],
        ["!pip install rare-one", "import my_utlis"],
    ],
)
def test_what_has_no_bearing_on_a_crash_excuses_nothing(rehearse, tmp_path, sources):
    (tmp_path / "my_utils.py").touch()
    assert rehearse(*sources)["exit"] == 1


def test_a_script_that_fails_without_a_traceback_is_not_passed_over(rehearse):
    report = rehearse("!python misspelt.py")
    assert any("`python misspelt.py` failed" in note for note in report["notes"])


def test_a_notebook_that_also_runs_at_home_takes_that_way(rehearse):
    report = rehearse("try:\n    import google.colab\nexcept ImportError:\n    print('at home')")
    assert "at home" in report["log"] and report["notes"] == [NOTHING]


def test_an_upload_comes_from_a_map(rehearse, tmp_path):
    (tmp_path / "sample.csv").write_text("a,b")
    report = rehearse(
        "from google.colab import files\nprint(dict(files.upload()))", options=("--map", "rows.csv=sample.csv")
    )
    assert "{'rows.csv': b'a,b'}" in report["log"]


def test_a_bare_notebook_runs_on_a_python_that_has_torch(tmp_path):
    cells = [{"cell_type": "code", "source": "import importlib.util\nassert importlib.util.find_spec('torch')"}]
    (tmp_path / "Train.IPYNB").write_text(json.dumps({"cells": cells}), "utf-8-sig")
    status, out, _ = ftlog_command("rehearse", "Train.IPYNB", cwd=tmp_path, env=os.environ | {"PATH": os.defpath})
    assert status == 3 and NOTHING in out


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"cells": [', "is not a whole notebook"),
        ('{"worksheets": []}', "no list of cells"),
        ('{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "is a notebook in R"),
        (None, "Cannot read train.ipynb"),
    ],
)
def test_what_is_no_python_notebook_is_refused(tmp_path, text, says):
    if text:
        (tmp_path / "train.ipynb").write_text(text)
    status, _, errors = ftlog_command("rehearse", "train.ipynb", cwd=tmp_path)
    assert status == 2 and says in errors
