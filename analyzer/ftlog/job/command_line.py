"""The job's command line: its variables and its script, and starting it as a shell would."""

import errno
import itertools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", re.DOTALL)


def split_variables(words: Sequence[str]) -> tuple[dict[str, str], Sequence[str]]:
    """The leading NAME=value words, and the command after them."""
    found = list(filter(None, itertools.takewhile(bool, map(_ASSIGNMENT.fullmatch, words[:-1]))))
    return {match[1]: match[2] for match in found}, words[len(found) :]


def find_script(command: Sequence[str]) -> tuple[Path | None, Sequence[str]]:
    """The script or the training config in a command line, and the arguments after it."""
    for suffixes in ((".py", ".ipynb"), (".yaml", ".yml", ".json")):
        for index, word in enumerate(command):
            previous = command[index - 1] if index else ""
            name = f"{word.replace('.', '/')}.py" if previous == "-m" else word
            is_launchers = previous in ("--config_file", "--deepspeed")
            if name.endswith(suffixes) and os.path.isfile(name) and not is_launchers:
                return Path(name), command[index + 1 :]
    return None, command


def start(
    command: Sequence[str], stdout: int | None, stderr: int | None, environment: Mapping[str, str]
) -> "subprocess.Popen[bytes]":
    """A text file with no #! line is a shell script."""
    # Left to itself, Popen would pass over such a file for a program of the same name later on the PATH.
    path = shutil.which(command[0]) if os.name == "posix" else None

    def launch(words: Sequence[str], program: str | None = None) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            words, executable=program, stdout=stdout, stderr=stderr, env=environment, close_fds=False
        )

    try:
        return launch(command, path)
    except OSError as error:
        if error.errno != errno.ENOEXEC or not path or _is_binary(path):
            raise
    return launch([shutil.which("bash") or "/bin/sh", "--", path, *command[1:]])


def _is_binary(path: str) -> bool:
    with open(path, "rb") as file:
        return b"\0" in file.readline(128)
