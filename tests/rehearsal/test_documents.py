"""Notebooks, heredocs and templates as texts to edit. None of these starts a job."""

import ast
import json
import subprocess
import time
from pathlib import Path

import pytest

from ftlog.run.settings import Origin, Settings
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core.events import Source
from ftlog_repro.patch import shell
from ftlog_repro.patch.context import Context
from ftlog_repro.patch.edits import Binding, Edit, applied
from ftlog_repro.patch.project import Project, kind_of
from ftlog_repro.patch.script import Script, compiles

BOOK = "my train.ipynb"


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def project_of(command, files, opened=()):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text.encode())
    journal = ProbeFolder(Path.cwd())
    journal.events = [Source(str(Path(name).absolute())) for name in opened]
    return Project.used_by(command, journal)


def book(*codes, form=lambda code: code.splitlines(True), outputs=(), **style):
    cells = [{"cell_type": "markdown", "source": ["size = 1"]}]
    cells += [{"cell_type": "code", "outputs": list(outputs), "source": form(code)} for code in codes]
    return json.dumps({"cells": cells, "metadata": {"source": "é"}, "nbformat": 4}, **({"indent": 1} | style))


def notebook(*codes, opened=(), files=None):
    return project_of([BOOK], {BOOK: book(*codes)} | (files or {}), opened)


def cells_of(project):
    return ["".join(cell["source"]) for cell in json.loads(project.changed_files()[BOOK])["cells"][1:]]


def with_replaced(project, old, new, key=BOOK):
    start = project.texts[key].index(old)
    return project.edited(key, [Edit(start, start + len(old), new)])


def patched(project, name):
    changed = project.changed_files()
    subprocess.run(["patch", "-p1", "--binary", "--fuzz=0"], input=project.diff().encode(), check=True)
    assert Path(name).read_bytes().decode() == changed[name]
    return changed[name]


def longer(project):
    settings = Settings()
    settings.put("data.max_length", 64, Origin("seen"))
    return next(Context(project, settings).replaced("data.max_length", 512))


ODD_CELLS = [
    "!pip install a \\\n  b\n%env A=1\nif True:\n    !echo it's \\\n      so\nnames = !ls\nlen?\n?len",
    "text = '''\n!kept\n%kept'''\nrest = (7\n  % 2\n  != 0)",
    "#@title Timed\n%%time\n%time first = 1\nsecond = %time max(1, 2)",
    "def broken(:\n!ls",
    "import asyncio\nawait asyncio.sleep(0); third = 3",
    "from __future__ import annotations\nglobal first",
    "  indented = 1\n  !ls\n  also = 2",
    " stray = 1\nplain = 2\n",
    "%%html\n<b>it's</b>",
    "pip install a",
    "# <cell 2>\n_set_aside_(0)",
    "",
]


def test_the_cells_are_one_python_text_whatever_else_they_hold():
    project = notebook(*ODD_CELLS, "%%capture\nsize = 1")
    text = project.texts[BOOK]
    assert kind_of(BOOK) == "python" and compiles(text) and not project.changed_files()
    names = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    assert {"names", "text", "rest", "first", "second", "indented", "also", "stray", "plain", "size"} <= names
    assert "\n!kept\n%kept" in text
    assert cells_of(with_replaced(project, "size = 1", "size = 2")) == [*ODD_CELLS, "%%capture\nsize = 2"]
    assert cells_of(with_replaced(project, "max(", "min("))[2] == ODD_CELLS[2].replace("max", "min")


def test_statements_at_the_edge_of_a_cell_stay_in_it():
    project = notebook("%%time\na = 1\nb = 2", "c = 3", "%time d = 4\n!ls\n")
    script = Script(project.texts[BOOK])
    a, b, c, d, _ = script.tree.body
    added = [script.add_statement(b, "after = 1"), Edit(*[script.span(c)[0]] * 2, "before = 1\n")]
    added += [script.add_statement(d, "e = 5"), Edit(0, 0, "import os\n")]
    assert cells_of(project.edited(BOOK, added)) == [
        "%%time\nimport os\na = 1\nb = 2\nafter = 1",
        "before = 1\nc = 3",
        "%time d = 4\ne = 5\n!ls\n",
    ]
    assert cells_of(project.edited(BOOK, map(script.drop_statement, (a, c, d)))) == ["%%time\nb = 2", "", "!ls\n"]


def test_a_new_import_comes_after_the_installs():
    project = notebook("import os", "%pip install trl", "import torch\ntrain()")
    script = Script(project.texts[BOOK])
    edits = script.imports(script.tree.body[-1], "trl", "SFTConfig")
    assert cells_of(project.edited(BOOK, edits))[2] == "import torch\nfrom trl import SFTConfig\ntrain()"


STYLES = {
    "Jupyter": lambda *codes: book(*codes, ensure_ascii=False) + "\n",
    "escaped": lambda *codes: book(*codes, indent=2).replace("<", "\\u003c"),
    "Kaggle": lambda *codes: book(*codes, form=str, indent=None, separators=(",", ":")),
    "Windows": lambda *codes: "\ufeff" + book(*codes).replace("\n", "\r\n").replace("\\n", "\\r\\n"),
}


@pytest.mark.parametrize("saved", STYLES.values(), ids=STYLES)
def test_only_the_edited_source_changes_in_the_file(saved):
    project = project_of([BOOK], {BOOK: saved("a = '😀'\nb = 1 < 2  # é", "kept = 1", "c = 1\nd = 1")})
    project = with_replaced(with_replaced(project, "# é", "# é\ne = 'é'"), "c = 1\n", "")
    assert patched(project, BOOK) == saved("a = '😀'\nb = 1 < 2  # é\ne = 'é'", "kept = 1", "d = 1")


def test_long_outputs_are_no_obstacle():
    outputs = [{"text": [f"step {index % 300} of many, with a loss\n" for index in range(80_000)]}]
    start = time.process_time()
    project = project_of([BOOK], {BOOK: book("a = 1", "b = 1", "c = 1", outputs=outputs)})
    project = with_replaced(with_replaced(project, "a = 1", "a = 2"), "c = 1", "c = 2")
    assert len(project.diff()) < 1000 and time.process_time() - start < 10
    assert patched(project, BOOK) == book("a = 2", "b = 1", "c = 2", outputs=outputs)


def test_a_place_is_named_as_a_person_counts_and_found_again():
    codes = "a = 1", "%%time\n!python train.py \\\n  --rate 1\nb = 2", "%%writefile job.py\nc = 3\nd = 4"
    project = notebook(*codes, opened=["job.py", "train.py"], files={"train.py": "\ne = 5\n", "job.py": "stale = 1"})
    assert "job.py" not in project.texts
    for path, line, code, place in [
        (f"{Path(BOOK).absolute()}, cell 2", 1, "a = 1", f"{BOOK}, cell 2, line 1"),
        (f"{BOOK}, cell 3", 3, "  --rate", f"{BOOK}, cell 3, line 3"),
        (f"{BOOK}, cell 3", 4, "b = 2", f"{BOOK}, cell 3, line 4"),
        ("/content/job.py", 2, "d = 4", f"{BOOK}, cell 4, line 3"),
        ("train.py", 2, "e = 5", "train.py:2"),
    ]:
        key, offset = project.offset(path, line)
        assert project.texts[key].startswith(code, offset) and project.place(key, offset + 1) == place
    assert not any(project.offset(*each) for each in [("other.py", 1), (f"{BOOK}, cell 1", 1), ("train.py", 9)])
    assert project.place("", 0) == "the command"
    assert with_replaced(project, "b = 2", "b = 3").shown_diff() == (
        f"@@ {BOOK}, cell 3, line 4 @@\n %%time\n !python train.py \\\n   --rate 1\n-b = 2\n+b = 3\n"
    )


@pytest.mark.parametrize(
    "code",
    [
        "!python train.py \\\n  --max_length 64 --seed 1",
        "for seed in (1, 2):\n    %run train.py --max_length=64",
        "run train.py --max_length 64",
        "size = 64\n!python train.py --max_length {size}",
        "%env SIZE=64\n!python train.py --max_length $SIZE",
        "%%bash\ncd .\npython train.py --max_length 64\n",
        "%%bash\ncat > run.yaml <<EOF\nout: $HOME\nmax_length: 64\nEOF",
        "%%writefile run.yaml\nmax_length: 64",
        "%%writefile job.py\nencode(max_length=64)",
    ],
)
def test_a_value_is_edited_in_the_cell_that_passes_or_writes_it(code):
    assert cells_of(longer(notebook(code, opened=["job.py"]))) == [code.replace("64", "512")]


def test_a_notebook_brings_the_scripts_that_it_runs_and_no_others():
    files = {"tools/go.sh": "train --max_length 64", "other.ipynb": book("a = 1"), "torn.ipynb": "{"}
    project = notebook("%cd tools\n!bash go.sh other.ipynb torn.ipynb", "%%writefile app.py\nb = 1", files=files)
    assert not any(name in key for key in project.texts for name in ("other", "torn", "app.py"))
    assert longer(project).changed_files() == {"tools/go.sh": "train --max_length 512"}


TEMPLATES = {
    "Jinja": ("", "a.yaml.j2", "{% if x %}\r\nout: {{ root }}/a\r\n{% endif %}\r\nmax_length: 64\r\n"),
    "a default": ("", "a.yaml.j2", "out: {{ root }}/a\nmax_length: {{ size | default(64) }}\n"),
    "TOML": ("", "a.toml.in", 'rate = @RATE@\nout = "@ROOT@/a"\nmax_length = 64\n'),
    "a script": ("", "job.sh.j2", "train --out {{ root }} --max_length 64\n"),
    "Python": ("", "job.py.tmpl", "rate = ${RATE}\nencode(max_length=64)\n"),
    "envsubst": ("envsubst <a.json.tmpl >a.json", "a.json.tmpl", '{"rate": ${RATE}, "max_length": 64}'),
    "no known kind": ('envsubst < "$HERE/a.template" > a.yaml', "a.template", "a: [${A}]\nmax_length: 64\n"),
    "sed": ("sed 's/@A@/1/' base.yaml > a.yaml", "base.yaml", "a: @A@\nmax_length: 64\n"),
    "sed's own value": ("sed -e 's/__SIZE__/64/g' a.yaml.in > a.yaml", "a.yaml.in", "max_length: __SIZE__\n"),
    "a variable": ("export SIZE=64\nenvsubst < a.yaml.in > a.yaml", "a.yaml.in", "max_length: ${SIZE}\n"),
    "a heredoc": ('C=a.yaml\ncat <<EOF > "$C"\nout: $(pwd)\nmax_length: ${N:-64}\nEOF\n', "none.txt", ""),
    "a heredoc with no name": ('cat > "$1" <<\'EOF\'\n{"max_length": 64}\nEOF\n', "none.txt", ""),
    "a heredoc for Python": ("python - <<EOF\nencode('$A', max_length=64)\nEOF\n", "none.txt", ""),
}


@pytest.mark.parametrize(("script", "name", "template"), TEMPLATES.values(), ids=TEMPLATES)
def test_a_value_is_edited_in_the_template_and_not_in_what_was_made_of_it(script, name, template):
    files = {"run.sh": script, name: template}
    opened = ["a.yaml"] * ("encode" not in script + template) + [name] * (not script)
    project = project_of(["bash", "run.sh"], files | {"a.yaml": "max_length: 64\n"}, opened)
    assert not project.changed_files()
    assert longer(project).changed_files() == {
        path: text.replace("64", "512") for path, text in files.items() if "64" in text
    }


@pytest.mark.parametrize(
    ("text", "removed", "renamed"),
    [
        ("t \\\n  --old_one \\\n  --b 1", "t \\\n  --b 1", "--new_one \\"),
        ("t --b 1 \\\r\n  --old_one\r\nls", "t --b 1\r\nls", "--new_one\r"),
        ('t --old_one "$@"', 't "$@"', "--new_one "),
        ("t --old_one $EXTRA_ARGS", "t $EXTRA_ARGS", "--new_one "),
        ("t --old_one --b=1", "t --b=1", "--new_one "),
        ("t --old-one=1 --b", "t --b", "--new-one=1"),
        ("t --train.old_one 1", "t", "--train.new_one 1"),
        ("old_one=1\nt --old_one $old_one", "old_one=1\nt", "old_one=1\nt --new_one $old_one"),
        ("t --old_one ${A:-1} --b", "t --b", "--new_one ${A:-1}"),
        ("A=(\n  --old_one  # why\n  --b\n)", "A=(\n  --b\n)", "--new_one  #"),
    ],
)
def test_a_flag_can_be_removed_renamed_and_added_to(text, removed, renamed):
    found = [each for each in shell.find(text) if isinstance(each, Binding) and "old" in each.name and each.rename]
    assert {applied(text, [each.remove()]) for each in found} == {removed}
    assert renamed in applied(text, [each.rename("new_one") for each in found])
    assert "more" in {each.name.rpartition(".")[2] for each in shell.find(applied(text, [found[0].add("more", 1)]))}
