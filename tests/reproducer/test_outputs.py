"""--patch's command, and --data."""

import json
import subprocess

import pyarrow
import pytest
from pyarrow import parquet

from ftlog.base.errors import InputError
from ftlog_repro.proof.reproduce import reproduce
from support import CORPUS, ftlog_command


def test_the_suggested_patch_command_works_when_pasted(tmp_path):
    script, case = tmp_path / "-my train;x.py", CORPUS / "index/token-id"
    script.write_bytes((case / "train.py").read_bytes())
    options = [f"--script={script.name}", f"--patch={'my  fix ' * 15}.diff"]
    out = ftlog_command("repro", case / "run.log", *options, cwd=tmp_path)[1]
    command = next(line for line in out.splitlines() if line.startswith("  patch "))
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    assert "resize_token_embeddings" in script.read_text()


ROWS = [{"text": "the of", "label": 0}, {"text": "the " * 70, "label": 1}, {"text": "of", "label": 2}]
WRITERS = {
    "rows.jsonl": lambda path: path.write_text("".join(json.dumps(row) + "\n" for row in ROWS)),
    "rows.json": lambda path: path.write_text(json.dumps(ROWS, indent=1)),
    "rows.csv": lambda path: path.write_text("Text;Label\r\n" + "".join(f"{row['text']};{row['label']}.0\r\n" for row in ROWS), "utf-16"),
    "rows.parquet": lambda path: parquet.write_table(pyarrow.Table.from_pylist(ROWS), path),
    "rows.txt": lambda path: path.write_text("\n".join(row["text"] for row in ROWS)),
}  # fmt: skip
PLACES = {"rows.jsonl": ["line 2", "line 3"], "rows.csv": ["line 3", "line 4"], "rows.txt": ["line 2"]}


@pytest.mark.parametrize("name", WRITERS)
def test_offending_rows_are_named_and_confirm(attempts, case, model_folder, tmp_path, name):
    WRITERS[name](tmp_path / name)
    values = {
        "failure.class": "index.position",
        "failure.message": "IndexError: index out of range in self",
        "model.name": model_folder(n_positions=64),
        "tokenizer.call.truncation": False,
    }
    values |= {"model.task": "sequence-classification", "model.config.num_labels": 2}
    result = reproduce(case(values), attempts, data=tmp_path / name)
    assert [row["row"] for row in result.offending_rows] == PLACES.get(name, ["row 2", "row 3"])
    assert result.offending_rows[0]["problem"] == "70 tokens, for 64 positions"
    assert result.best.verdict == "confirmed"
    following = [step.class_id for step in result.best.fixes[0].next_failures]
    assert (following, result.best.fixes[0].passed) == ([] if name == "rows.txt" else ["index.label"], True)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("rows.jsonl", '{"text": "a"}\n{"text": \n', "line 2 is not JSON"),
        ("rows.csv", "text,label\na,1\nb,c,1\n", "line 3 has more cells"),
    ],
)
def test_a_broken_data_file_is_refused_with_its_line(attempts, case, tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=words):
        reproduce(case({"failure.class": "index.position"}), attempts, data=tmp_path / name)


def labelled(attempts, case, model_folder, tmp_path, labels, **more):
    (tmp_path / "rows.csv").write_text("text,label\n" + "".join(f"the,{label}\n" for label in labels))
    values = {"failure.class": "index.label", "model.name": model_folder(), "model.task": "sequence-classification"}
    values |= {"model.config.num_labels": 3} | {f"data.{key}": value for key, value in more.items()}
    return reproduce(case(values), attempts, data=tmp_path / "rows.csv")


def test_labels_that_are_no_numbers_are_named_and_refute_nothing(attempts, case, model_folder, tmp_path):
    result = labelled(attempts, case, model_folder, tmp_path, [0, "", "n/a", 1, 2.5])
    assert [tuple(row.values()) for row in result.offending_rows] == [
        ("line 3", "a blank label"),
        ("line 4", 'label "n/a", which is no whole number'),
        ("line 6", "label 2.5, which is no whole number"),
    ]
    assert result.best.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("more", "verdict"), [({}, "refuted"), ({"own_labels": True}, "inconclusive"), ({"seen_label": 7}, "plausible")]
)
def test_good_labels_refute_only_if_they_are_what_the_run_saw(attempts, case, model_folder, tmp_path, more, verdict):
    assert labelled(attempts, case, model_folder, tmp_path, [0, 1, 2], **more).best.verdict == verdict
