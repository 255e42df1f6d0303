"""Reading and applying the diff of `rehearse --try`."""

import json
import subprocess

import pytest

from ftlog.base.errors import InputError
from ftlog_repro.proof.trial.applying import apply_diff
from ftlog_repro.proof.trial.diffs import MOST_BYTES

OLD = "import os\n\na = 1\nb = 2\n\nprint(a, b)\n"
NEW = OLD.replace("b = 2", "b = 3")
NAMES = "--- a/train.py\n+++ b/train.py\n"
BODY = " a = 1\n-b = 2\n+b = 3\n \n print(a, b)\n"
DIFF = f"{NAMES}@@ -3,4 +3,4 @@\n{BODY}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    (work / "train.py").write_text(OLD)
    monkeypatch.chdir(work)
    return work


@pytest.mark.parametrize(
    "diff",
    [
        DIFF,
        DIFF.replace("\n", "\r\n"),
        f"\ufeff{DIFF}",
        DIFF.replace("a/", "").replace("b/", ""),
        DIFF.replace("a/", "a/work/").replace("b/", "b/work/"),
        DIFF.replace("a/", "before/").replace("b/", "after/"),
        DIFF.replace("a/train.py", "train.py.orig\t2026-01-01 10:00:00").replace("b/train.py", "train.py"),
        DIFF.replace("a/train.py", "train.py").replace("b/train.py", "/tmp/fixed.py"),
        DIFF.replace("-3,4 +3,4", "-40,1 +40,1"),
        DIFF.replace("-3,4 +3,4", "-3,90 +3,91"),
        DIFF.replace("-3,4 +3,4", "..."),
        DIFF.replace(" \n", "\n").replace(" a = 1", "a = 1"),
        DIFF.replace("print(a, b)", "print(a)"),
        f"Here is the fix:\n\n```diff\n{DIFF}```\n\n- it sets b\n+ and no more\n",
        f"{DIFF}\n- it sets b\n\n---\n",
        f"{DIFF}\nWhat it does:\n- it sets b\n",
        "1. Apply this:\n" + "".join(f"   {line}\n" for line in ["```", *DIFF.splitlines(), "```"]),
        f"Subject: fix\n---\n train.py | 2 +-\n\ndiff --git a/train.py b/train.py\nindex 1..2 100644\n{DIFF}-- \n2.40\n",
        f"{DIFF}\n# Written by ftlog, checksum 0123456789abcdef\n",
        f"*** Begin Patch\n*** Update File: train.py\n@@\n{BODY}*** End Patch\n",
    ],
)
def test_a_diff_applies_as_people_and_agents_write_it(diff, folder):
    assert apply_diff(diff).new == {"train.py": NEW}
    assert (folder / "train.py").read_text() == OLD


def test_edits_after_an_ellipsis_are_not_lost():
    diff = f"{NAMES}@@ -1 +1 @@\n-import os\n+import sys\n...\n-b = 2\n+b = 3\n"
    assert apply_diff(diff).new == {"train.py": NEW.replace("import os", "import sys")}


def test_a_file_that_diff_dates_to_1970_is_deleted():
    removed = "".join(f"-{line}\n" for line in OLD.splitlines())
    diff = f"--- a/train.py\n+++ b/train.py\t1970-01-01 00:00:00.000000000 +0000\n@@ -1,6 +0,0 @@\n{removed}"
    assert apply_diff(diff).new == {"train.py": None}


def test_a_file_keeps_its_line_endings_its_mark_and_its_bytes(folder):
    def saved(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() + b"# caf\xe9"

    (folder / "train.py").write_bytes(saved(OLD))
    assert apply_diff(DIFF).new["train.py"].encode(errors="surrogateescape") == saved(NEW)


def test_gits_own_diff_gives_gits_own_files(folder):
    def git(*words):
        return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout

    long = "".join(f"x{n} = {n}\n" for n in range(40))
    old = {"gone.py": "g = 1\n", "same.py": "s = 1\n", "moved.py": long, "twice é.py": long * 2, "a b.txt": "-- x"}
    new = {"gone.py": None, "same.py": None, "lib/same.py": "s = 1\n", "moved.py": None, "lib/__init__.py": ""}
    new |= {"lib/moved.py": long + "y = 1", "twice é.py": long + long.replace("= 9", "= 0"), "a b.txt": "y\n"}
    git("init")
    trees = []
    for files in (old, new, dict.fromkeys(new) | old):
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).unlink(missing_ok=True) if text is None else (folder / name).write_text(text)
        git("add", "-A")
        trees.append(git("write-tree").strip())
    for context in ("-U3", "-U0"):
        edited = apply_diff(git("diff", "-M", context, *trees[:2]))
        assert (edited.new, edited.renamed["moved.py"]) == (new, "lib/moved.py")


def test_a_notebook_takes_a_diff_of_its_json_or_of_its_code(folder):
    cells = [{"cell_type": "code", "source": OLD.splitlines(keepends=True)}]
    (folder / "t.ipynb").write_text(json.dumps({"cells": cells}, indent=1))
    of_json = '--- a/t.ipynb\n+++ b/t.ipynb\n@@ -9 +9 @@\n-    "b = 2\\n",\n+    "b = 3\\n",\n'
    for diff in (of_json, DIFF.replace("train.py", "t.ipynb")):
        assert "".join(json.loads(apply_diff(diff).new["t.ipynb"])["cells"][0]["source"]) == NEW
    with pytest.raises(InputError, match="no whole notebook"):
        apply_diff(of_json.removesuffix(",\n"))


@pytest.mark.parametrize(
    ("diff", "cause"),
    [
        (" \n", "is empty"),
        (OLD, "no unified diff"),
        (f"@@ -3,4 +3,4 @@\n{BODY}", "does not name its file"),
        (DIFF.replace("b = 3", "b = 2"), "changes nothing"),
        (DIFF.replace("-b = 2", "-b = 7"), "hunk 1 expects `b = 7`, which is not there"),
        (DIFF.replace("-b = 2", "-    b = 2"), "is indented otherwise"),
        (DIFF.replace("-b = 2\n+b = 3", "-b = 1\n+b = 2"), "is in the file already"),
        (f"{DIFF}@@ -4 +4 @@\n-b = 2\n+b = 4\n", "two of its hunks change line 4"),
        (f"{NAMES}@@ -3,1 +3,2 @@\n a = 1\n+b = 2\n", "is in the file already"),
        (f"{NAMES}@@ -6,2 +6,2 @@\n print(a, b)\n-a = 1\n+a = 5\n", "do not follow each other"),
        (
            f"```\n{DIFF}```\nAnd:\n```\n-import os\n+import sys\n```\n",
            "line 13 of the diff edits code outside any hunk",
        ),
        (f"Only in b: helper.py\n{DIFF}", "diff -ruN"),
        (f"{NAMES}@@\n-\n+pass\n", "fits in 2 places"),
        (DIFF.replace("train.py", "other.py"), "other.py, which is not in the working folder"),
        ("--- /dev/null\n+++ b/train.py\n@@ -0,0 +1 @@\n+a\n", "is there already"),
        ("--- /dev/null\n+++ b/train.py/x\n@@ -0,0 +1 @@\n+a\n", "lies below a file"),
        (DIFF.replace("train.py", "../outside.py"), "leads out of the working folder;"),
        (DIFF.replace("train.py", "link.py"), "through a symbolic link"),
        ("--- /dev/null\n+++ b/up/new.py\n@@ -0,0 +1 @@\n+a\n", "through a symbolic link"),
        ("diff --git a/l b/l\nnew file mode 120000\n", "a symbolic link"),
        ("diff --git a/w.bin b/w.bin\nBinary files a/w.bin and b/w.bin differ\n", "a binary file"),
        (DIFF.replace("train.py", "w.bin"), "which is binary"),
        ("\0", "binary data"),
        pytest.param("+" * (MOST_BYTES + 1), "over 8 MiB", id="large"),
    ],
)
def test_a_diff_that_cannot_be_tried_is_refused_with_its_cause(diff, cause, folder):
    (folder.parent / "outside.py").write_text(OLD)
    (folder / "link.py").symlink_to("../outside.py")
    (folder / "up").symlink_to("..")
    (folder / "w.bin").write_bytes(b"\0\1")
    with pytest.raises(InputError, match=cause):
        apply_diff(diff)
