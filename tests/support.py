"""Shortcuts that many tests share."""

import io
import subprocess
import sys
import tarfile
import textwrap
import zipfile
from pathlib import Path, PurePosixPath

import ftlog
from ftlog.sources.script.reader import read_script
from ftlog.sources.script.text import ScriptText

ROOT = Path(__file__).parents[1]
CORPUS = ROOT / "corpus"
# Pages of ordinary output with nothing in them for the scanner.
FILLER = "node01:12:34 [0] NCCL INFO AllReduce: opCount 1f count 5242880 datatype 9\n" * 3000


def report_of(log, **options):
    return ftlog.analyze(io.BytesIO(log if isinstance(log, bytes) else textwrap.dedent(log).encode()), **options)


def traceback_of(*frames, error):
    """Each frame is `path|function|code`. A relative path is an installed library's."""
    lines = ["Traceback (most recent call last):"]
    for path, function, code in (frame.split("|") for frame in frames):
        lines += [f'  File "{PurePosixPath("/env/site-packages", path)}", line 90, in {function}', f"    {code}"]
    return "\n".join([*lines, error, ""])


def settings_of(script):
    return read_script(ScriptText.of_text("train.py", textwrap.dedent(script))).reading.settings


def ftlog_command(*arguments, stdin=b"", **options):
    done = subprocess.run(
        [sys.executable, "-m", "ftlog", *map(str, arguments)], input=stdin, capture_output=True, **options
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def tar_of(members, compression=""):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return file.getvalue()


def zip_of(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()
