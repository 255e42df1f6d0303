"""Puts the stand-ins where a job finds them."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from ftlog.base.errors import InputError
from ftlog_repro.engine.cluster import programs
from ftlog_repro.engine.cluster.allocation import header_of, script_in, split
from ftlog_repro.engine.sandbox.plan import Link

# Every bash that runs a script reads this first.
_START = r"""
if [ -r {earlier} ]; then . {earlier}; fi
if shopt -q login_shell; then PATH={path}:$PATH; fi  # /etc/profile may have reset it
{functions}
command_not_found_handle() {{
    case $1 in {if_missing}) {run} "$@"; return ;; esac
    echo "${{BASH_SOURCE[1]:-$0}}: line ${{BASH_LINENO[0]}}: $1: command not found" >&2
    return 127
}}
# The next call of $1 is tried as it is, and passed over if this machine cannot do it.
__ftlog_once() {{
    __ftlog_before=$(declare -f "$1" || :)
    eval "function $1 {{ unset -f $1; eval \"\$__ftlog_before\"; $2 $1 \"\$@\"; }}"
}}
# In place of the job's environment comes ftlog's, which a .bashrc may have put behind another.
__ftlog_pass_over() {{
    case "$1 $2" in *activate) PATH={path}:$PATH ;; esac
    {run} not-here "$@"
}}
__ftlog_try() {{ type "$1" > /dev/null 2>&1 && "$@" || __ftlog_pass_over "$@"; }}
__ftlog_source() {{
    local __ftlog_file=$2
    shift 2  # a file that is given no arguments sees those of this function
    source "$__ftlog_file" "$@"
}}
__ftlog_read() {{
    case ${{2-}} in
        activate | */activate)
            if [ -e "$2" ] || type -P conda > /dev/null && __ftlog_source "$@"; then return; fi ;;
        */conda.sh | */mamba.sh | *bashrc | *profile | /etc/profile.d/* | */init/*sh)
            if [ -e "$2" ]; then __ftlog_source "$@"; return; fi ;;
        *) __ftlog_source "$@"; return ;;
    esac
    __ftlog_pass_over "$@"
}}
# No lasting function can stand in: conda and Lmod define their own, and a file that is read in one has other arguments.
trap '{{ case $BASH_COMMAND in
    "conda activate"* | "mamba activate"* | "micromamba activate"* | "module load "* | "module add "* | "ml "*)
        __ftlog_once "${{BASH_COMMAND%% *}}" __ftlog_try ;;
    "source "* | ". "*) case $BASH_COMMAND in
        *activate* | *ACTIVATE* | *conda* | *CONDA* | *mamba* | *bashrc* | *profile* | */init/*)
            __ftlog_once "${{BASH_COMMAND%% *}}" __ftlog_read ;; esac ;;
esac; }} 2> /dev/null' DEBUG
"""


def with_stand_ins(environment: dict[str, str], folder: Path) -> tuple[dict[str, str], list[Link]]:
    """The links put them in place of the real programs, for a script that names one by its path."""
    first, last, start, run = folder / "first", folder / "last", folder / "start.bash", folder / "run"
    places = [os.path.abspath(each) for each in sys.path if each]
    code = f"import sys; sys.path[:] = {places!a}; from {programs.__name__} import main; main()"
    _write(run, f'exec {shlex.join([sys.executable, "-ISBc", code])} "$@"')
    for place, names in (first, programs.ALWAYS), (last, programs.IF_MISSING):
        for name in names:
            _write(place / name, f'exec {shlex.quote(str(run))} {name} "$@"')
    path = os.pathsep.join([str(first), *os.get_exec_path(environment), str(last)])
    words = {"earlier": environment.get("BASH_ENV", ""), "path": path, "run": run}
    quoted = {key: shlex.quote(str(word)) for key, word in words.items()}
    # A function holds wherever a script takes PATH.
    functions = "\n".join(f'function {name} {{ {quoted["run"]} {name} "$@"; }}' for name in programs.ALWAYS)
    missing = " | ".join([*programs.IF_MISSING, *programs.FOR_BASH])
    start.write_text(_START.format(functions=functions, if_missing=missing, **quoted))
    real = {name: shutil.which(name, path=environment.get("PATH")) for name in programs.ALWAYS}
    links = [Link(os.path.abspath(found), str(first / name), False) for name, found in real.items() if found]
    # With an empty config, a real client that is reached all the same knows of no controller.
    return environment | {"PATH": path, "BASH_ENV": str(start), "SLURM_CONF": os.devnull}, links


def as_a_job(command: Sequence[str], folder: Path) -> list[str]:
    """The command, led to its stand-in, or under the header of its script."""
    name, run = os.path.basename(command[0]), str(folder / "run")
    if name == "sbatch":
        options, rest = split(command[1:])
        if "shell-line" not in options and not (rest and os.path.isfile(rest[0])):
            raise InputError(f"sbatch cannot read {rest[0]}" if rest else "sbatch needs a script, or --wrap")
        return [run, "sbatch-as-command", *command[1:]]
    if name in programs.ALWAYS:
        return [run, name, *command[1:]]
    return [run, "under-its-header", *command] if header_of(script_in(command)) else list(command)


def _write(path: Path, line: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
