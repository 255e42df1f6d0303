"""A data file gives the same rows however it was saved, or a message that names the cause."""

import pytest

from ftlog_repro.standin.tables import read_rows

SAVED = {
    "clean": "text,label\n\"a, b\",0\nc,1\n",
    "sep line": "sep=;\r\ntext;label\r\na, b;0\r\nc;1\r\n",
    "title": "Reviews, as exported\ntext,label\n\"a, b\",0\nc,1\n",
    "padded title and empty rows": "Reviews;\n;\nText;Label\na, b;0\n;\nc;1\n\n",
    "both": "\ufeff\"sep=|\"\nMy rows\n\ntext|label\na, b|0\nc|1",
    "a title with another separator": "Reviews, as exported\ntext\tlabel\na, b\t0\nc\t1\n",
    "a separator at the end": "text;label;\na, b;0;\nc;1;\n",
    "carriage returns": "text;label\ra, b;0\rc;1\r",
    "all quoted, with spaces": '"text", "label"\n"a, b", "0"\n"c", "1"\n',
}  # fmt: skip


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_is_read_as_a_spreadsheet_saves_it(tmp_path, text):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    rows = [row for _, row in read_rows(tmp_path / "rows.csv")]
    assert rows == [{"text": "a, b", "label": "0"}, {"text": "c", "label": "1"}]


def read(tmp_path, name, data):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return list(read_rows(tmp_path / name))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"), [("rows.CSV", "Text\ncafé au lait\n"), ("rows.jsonl", '\n{"text": "café au lait"}')]
)
def test_the_encoding_makes_no_difference(tmp_path, name, text, encoding):
    assert read(tmp_path, name, text.encode(encoding)) == [("line 2", {"text": "café au lait"})]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Export\n\nreview;stars, of 5\ngood;4\nbad;1\n", ("line 4", {"review": "good", "stars, of 5": "4"})),
        ("review\ngood; really\nbad\n", ("line 2", {"review": "good; really"})),
        ("review,stars\nsaid; 'no'; left,1\n", ("line 2", {"review": "said; 'no'; left", "stars": "1"})),
    ],
)
def test_columns_may_have_any_names(tmp_path, text, first):
    assert read(tmp_path, "rows.csv", text)[0] == first


@pytest.mark.parametrize("name", ["rows.csv", "rows.json", "rows.txt"])
def test_an_empty_file_has_no_rows(tmp_path, name):
    assert read(tmp_path, name, "") == read(tmp_path, name, "\n\n") == []


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("rows.csv", "Reviews\ntext,label\na,1\nb,c,1\n", "line 4 has more cells"),
        ("rows.jsonl", '{"text": "a"}\n{"text": \n', "line 2 is not JSON"),
        ("rows.json", '[\n{"text": "a"},\n{text}\n]', "line 3 is not JSON"),
        ("rows.json", '[{"text": "a"}, 2]', "row 2 is not a JSON object"),
        ("rows.csv", bytes(range(256)) * 4, "binary data"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, name, text, words):
    with pytest.raises(ValueError, match=words):
        read(tmp_path, name, text)
