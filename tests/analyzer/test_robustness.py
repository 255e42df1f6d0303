"""Seeded property tests: chunk boundaries never matter, and no bytes crash a reader."""

import gzip
import io
from contextlib import suppress
from itertools import cycle

from hypothesis import given, settings
from hypothesis import strategies as st

import ftlog
from ftlog.base.cache import cached
from ftlog.diagnosis.rules.library import built_in
from ftlog.run.case import load_case
from ftlog.sources.logs import read_logs
from support import CORPUS, FILLER, report_of, settings_of

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)
LOGS = [path.read_bytes() for path in sorted(CORPUS.glob("*/*/run.log"))]
SCRIPTS = [path.read_text() for path in sorted(CORPUS.glob("*/*/train.py"))]
ASSERT = (
    "Loss.cu:250: nll_loss_forward: block: [{0},0,0], thread: [1,0,0] Assertion `t >= 0 && t < n_classes` failed.\n"
)
RANK_CRASH = (
    '[rank{0}]: Traceback (most recent call last):\n[rank{0}]:   File "train.py", line 8, in <module>\n'
    "[rank{0}]:     trainer.train()\n[rank{0}]: RuntimeError: CUDA error: device-side assert triggered\n"
)
FLOOD = "".join((ASSERT * 3 + RANK_CRASH).format((index + 5) % 64) for index in range(2000))


class Chunked(io.BytesIO):
    def __init__(self, data, sizes):
        super().__init__(data)
        self._sizes = cycle(sizes)

    def read(self, _=-1):
        return super().read(next(self._sizes))


@seeded
@given(
    st.sampled_from(LOGS),
    st.lists(st.integers(1, 70_000), min_size=1, max_size=5),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_chunk_boundary_gives_the_same_report(log, sizes, encoding):
    data = (FILLER + log.decode() + FILLER).encode(encoding)
    assert ftlog.analyze(Chunked(data, [*sizes, 4099])) == report_of(data)


def spliced(samples, junk):
    """A sample with stretches replaced by junk, or by parts of itself."""

    @st.composite
    def splice(draw):
        data = draw(st.sampled_from(samples))
        for _ in range(draw(st.integers(1, 6))):
            start, other = (draw(st.integers(0, len(data))) for _ in range(2))
            data = (
                data[:start] + draw(junk | st.just(data[other : other + 80])) + data[start + draw(st.integers(0, 60)) :]
            )
        return data

    return splice()


@seeded
@given(spliced(LOGS, st.binary(max_size=8)) | st.binary())
def test_no_bytes_crash_the_log_reader(data):
    with suppress(ftlog.InputError):
        report = report_of(data)
        assert (report.status == "failed") == bool(report.cause)


@seeded
@given(spliced(SCRIPTS, st.text(max_size=4)))
def test_no_text_crashes_the_script_reader(text):
    assert all(isinstance(key, str) for key in settings_of(text))


CASE = b"version: 1\nmodel: {name: gpt2, config: {n_layer: 2}}\nlora: &a {r: 8}\ntraining:\n  fp16: true\nassumed: [model.name]\n"


@seeded
@given(spliced([CASE], st.binary(max_size=4)))
def test_no_bytes_crash_the_case_reader(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "case.yaml"
    path.write_bytes(data)
    with suppress(ftlog.InputError):
        assert all(isinstance(key, str) for key in load_case(path))


def test_a_flood_is_one_finding_with_its_first_rank_and_its_count():
    report = report_of(FLOOD.encode())
    assert [(each.class_id, each.rank, each.count) for each in report.findings] == [("index.label", 5, 2000)]


def test_one_other_error_in_a_flood_is_not_lost():
    report = report_of(f"{FLOOD}OSError: [Errno 28] No space left on device\n{FLOOD}".encode())
    assert "system.disk-full" in [finding.class_id for finding in report.findings]


def test_a_damaged_cache_is_made_anew(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [cached("a", 1, lambda value=value: value, bytes) for value in (b"first", b"second")] == [b"first", b"first"]
    assert cached("a", 2, lambda: b"third", bytes) == b"third"
    (path,) = (tmp_path / "ftlog").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert cached("a", 2, lambda: b"fourth", bytes) == b"fourth"


def test_a_log_of_very_many_runs_says_how_many_were_examined():
    run = '***** Running training *****\nTraceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: {}\n'
    report = report_of("".join(run.format(chr(0x4E00 + index)) for index in range(300)).encode())
    assert "300 runs; only the last 20" in report.notes[0]
    assert len(report.findings) == 20


def test_reading_gives_up_on_brackets_that_never_close():
    assert not list(settings_of("x = Trainer(\n" * 20_000 + "?\nTrainingArguments(fp16=True)"))


def test_an_archive_is_unpacked_only_up_to_the_limit():
    (transcript,), _ = read_logs(
        [io.BytesIO(gzip.compress(b"a line of a log\n" * 500_000))], built_in().scanner, 1 << 20
    )
    assert "unpacks to over 1.00 MiB" in transcript.unread[0]
