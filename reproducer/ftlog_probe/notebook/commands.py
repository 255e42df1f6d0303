"""A notebook's shell commands. One that fails does not end the notebook, so it is reported."""

import os
import shlex
import subprocess
import sys
from collections import deque

from ftlog_probe.core import events, journal

_PIP = f'{shlex.quote(sys.executable)} -m pip "$@"'
_NOT_RUN = 'echo "ftlog does not run: ${FUNCNAME[0]} $*"'
# As exported functions, which every bash below the notebook has too. The probe in pip sees to it that nothing is installed.
_FUNCTIONS = {
    **dict.fromkeys(("pip", "pip3"), _PIP),
    **dict.fromkeys(("apt", "apt-get", "add-apt-repository", "yum"), _NOT_RUN),
    **{
        name: f'if [ "$1" = install ]; then pip install > /dev/null; {_NOT_RUN}; else command {name} "$@"; fi'
        for name in ("conda", "mamba", "micromamba")
    },
    "uv": 'if [ "$1" = pip ]; then shift; pip "$@"; elif [ "$1" = add ]; then shift; pip install "$@"; else command uv "$@"; fi',
    "sudo": 'while [ "${1#-}" != "$1" ]; do shift; done; "$@"',
}


def prepare() -> None:
    """`!python` is the notebook's own, as in an environment that was activated."""
    os.environ.update({f"BASH_FUNC_{name}%%": f"() {{ {body}\n}}" for name, body in _FUNCTIONS.items()})
    folders, own = os.get_exec_path(), os.path.dirname(sys.executable)
    pythons = (folder for folder in folders if ".ftlog-" not in folder and os.path.exists(f"{folder}/python"))
    if (first := next(pythons, None)) != own:
        folders.insert(folders.index(first) if first else 0, own)
        os.environ["PATH"] = os.pathsep.join(folders)


def run(command: str, is_shown: bool = True) -> tuple[int, list[str]]:
    """Its status, and its lines: all of them, or the last few if they were shown."""
    lines: deque[str] = deque(maxlen=5 if is_shown else None)
    shell = ["bash", "-c", command]
    if command.rstrip().endswith("&"):  # a server's pipe would never close
        return subprocess.call(shell), []
    with subprocess.Popen(
        shell, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as child:
        for line in child.stdout or ():
            lines.append(line.rstrip("\n"))
            if is_shown:
                sys.stdout.write(line)
    if child.returncode:
        last = next((line.strip() for line in reversed(lines) if line.strip()), "")
        journal.emit(events.ShellFailed(" ".join(command.split()), child.returncode, last))
    return child.returncode, list(lines)
