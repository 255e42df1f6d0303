"""An archive is read as the files of one run, within the limits on what it unpacks to."""

import gzip
import io
import lzma
import random
import resource
import subprocess
import sys
from contextlib import suppress

import pytest

import ftlog
from ftlog.base.files import document_text
from ftlog.diagnosis.rules.library import built_in
from ftlog.sources.logs import read_logs
from support import CORPUS, ftlog_command, report_of, tar_of, zip_of

LOG = (CORPUS / "index/token-id/run.log").read_bytes()
NOISE = random.Random(0).randbytes(300_000)
RUN = {
    "model.safetensors": NOISE,
    "optimizer": NOISE,
    "weights": bytes([0x12, 0x3C, 0, 0xBD, 0x85, 0x3D]) * 9000,
    "train.py": b'"""\nOSError: [Errno 28] No space left on device\n"""\n',
    "predictions.jsonl": b'{"text": "CUDA out of memory"}\n',
    "logs/rank0.log": b"",
    "logs/rank1.log.gz": gzip.compress(LOG),
    "logs/setup.txt": b"Runner version 2\n",
}


PACKERS = {
    "zip": zip_of,
    "tar": tar_of,
    **{f"tar.{kind}": lambda members, kind=kind: tar_of(members, kind) for kind in ("gz", "bz2", "xz")},
    "tar in zip": lambda members: zip_of({"in.tgz": tar_of(members, "gz")}),
    "zip in tar": lambda members: tar_of({"in.zip": zip_of(members)}, "gz"),
}


@pytest.mark.parametrize("packer", PACKERS)
def test_only_the_logs_in_an_archive_are_read(packer, tmp_path):
    (path := tmp_path / "run").write_bytes(PACKERS[packer](RUN))
    transcripts, _ = read_logs([path], built_in().scanner)
    assert [each.source.rpartition("/logs/")[2] for each in transcripts] == ["rank1.log.gz", "setup.txt"]
    assert not any(each.notes or each.unread for each in transcripts)
    for status, out, _ in (ftlog_command("analyze", str(path)), ftlog_command("analyze", stdin=path.read_bytes())):
        assert (status, out.partition(":")[0]) == (1, "index.token-id")


@pytest.mark.parametrize("packer", PACKERS)
def test_the_limit_holds_for_all_members_together(packer):
    data = PACKERS[packer]({f"{rank}.log": b"a line of a log\n" * 20_000 for rank in range(20)})
    transcripts, _ = read_logs([io.BytesIO(lzma.compress(data, preset=0))], built_in().scanner, 1 << 20)
    assert len(transcripts) <= 5
    assert transcripts[-1].is_cut and "unpacks to over 1.00 MiB" in transcripts[-1].unread[0]


@pytest.mark.parametrize("packer", PACKERS)
def test_no_damage_crashes_the_reader(packer):
    data, chance = PACKERS[packer]({"a.log": LOG, "b.log": LOG}), random.Random(1)
    for _ in range(25):
        at = chance.randrange(len(data))
        with suppress(ftlog.InputError):
            report = report_of(data[:at] + chance.choice([b"", chance.randbytes(2) + data[at + 2 :]]))
            assert (report.status == "failed") == bool(report.cause)


def test_packing_without_end_is_not_followed():
    data = LOG
    for _ in range(7):
        data = gzip.compress(data)
    with pytest.raises(ftlog.InputError, match="packed over 6 times"):
        report_of(data)


def test_a_gzip_whose_writer_was_killed_is_read_up_to_its_end():
    with gzip.open(file := io.BytesIO(), "wb") as writer:
        writer.write(LOG)
        writer.flush()
        report = report_of(file.getvalue())
    assert report.cause.class_id == "index.token-id" and "cut short" in report.notes[0]


@pytest.mark.parametrize(
    ("data", "words"),
    [(zip_of({"model.bin": NOISE}), "no log in it"), (zip_of({"a.log": LOG})[:-30], "damaged"), (NOISE, "binary")],
    ids=["weights", "cut", "noise"],
)
def test_what_holds_no_log_is_refused(data, words):
    with pytest.raises(ftlog.InputError, match=words):
        report_of(data)


def test_more_ranks_than_open_files(tmp_path):
    for rank in range(100):
        (tmp_path / f"{rank}.log").write_bytes({7: b"", 93: LOG}.get(rank, b"step 1\n"))
    done = subprocess.run(
        [sys.executable, "-m", "ftlog", "analyze", *tmp_path.iterdir()],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert done.stdout.startswith(b"index.token-id") and b"is empty" in b" ".join(done.stdout.split())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_document_keeps_its_letters(encoding):
    text = "name: “Größe”\r\nnote: café"
    assert document_text(text.encode(encoding), "a.yaml", "case") == text


def test_a_damaged_byte_spoils_no_other_line():
    assert document_text("a: █\n".encode() + b"b: \x81\n", "a.yaml", "case") == "a: █\nb: \ufffd\n"
