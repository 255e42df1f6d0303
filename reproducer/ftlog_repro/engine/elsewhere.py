"""Crashes that come of what this machine lacks and the one that trains has: a folder, a package, a download."""

import difflib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from ftlog.base.masking import mask
from ftlog.sources.log.events import Frame
from ftlog.sources.log.owners import PROJECTS
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_repro.engine.cluster.programs import NOT_HERE
from ftlog_repro.engine.installs import Installs
from ftlog_repro.engine.sandbox.plan import Link

_ABSOLUTE = re.compile(r"""['"`](/[^'"`\n]+)['"`]|(?<![\w.:/'"`~<>)-])(/[\w.@~+-][^\s'"`,;:()]*)""")
_IS_MISSING = re.compile(
    r"(?i)FileNotFound|no such|not (?:be )?found|not exist|n't exist|unable to (?:find|open)|(?:not|n't) (?:find|load|open)"
    r"|repo id must|incorrect path|not a (?:local folder|directory|file)|non-existent|missing (?:file|data|dir)"
    r"|invalid (?:path|dir)"
).search
# How a job ends that has looked into a folder and found nothing there: at any time, and before it has a model.
_IS_EMPTY = re.compile(
    r"(?i)\bempty|\bno \w+(?: \w+)? (?:found|in|to)\b|samples=0|size 0|at least one|No module named"
).search
_MAY_BE_EMPTY = re.compile(r"out of range|by zero|NameError|NoneType|KeyError|AssertionError").search
_CANNOT_MAKE = re.compile(r"Permission denied: '(/[^/']+)'")
_OF_THE_CLUSTER = re.compile(r"(\S+): (command not found|unbound variable)").search
_OF_TRAINING = (
    *("torch", "transformers", "trl", "peft", "accelerate", "datasets", "bitsandbytes", "unsloth", "tokenizers"),
    *("huggingface_hub", "numpy", "pandas", "lightning", "pytorch_lightning"),
)
_NO_MODULE = re.compile(
    r"No module named '([\w.]+)'|(?:requires?|needs?|install(?:ing)?) (?:the )?[`'\"]?(?!the\b)([\w-]+)"
    r"|No package metadata was found for (\S+)"
)
_STARTS_A_JOB = re.compile(
    r"(?:^|[;&|] *)(?:\w+=\S* +)*(?:\S*python[\d.]*|torchrun|accelerate launch|deepspeed|bash|sh|trl) "
)
_NOT_STARTED = re.compile(r"(?m)can't open file '.+|^\S+\.py: error: .+")  # as Python and argparse say it
_HOSTED = ("/content/", "/kaggle/")
_WHATEVER_THE_RELEASE = ("NameError", "SyntaxError", "IndentationError", "FileNotFoundError")
_MOST_OF_A_COMMAND, _MOST_WORDS = 80, 300


def lacking(message: str, journal: ProbeFolder, links: Sequence[Link]) -> str:
    """A sentence, or nothing if the job would lack it too. `message` is the crash's own, or the shell's last words."""
    named = [quoted or bare.rstrip(".") for quoted, bare in _ABSOLUTE.findall(message)] if _IS_MISSING(message) else []
    if advice := _to_map([*named, *_CANNOT_MAKE.findall(message)], journal, links) or _of_the_cluster(message, journal):
        return advice
    if re.search(r"ImportError|ModuleNotFoundError|PackageNotFoundError", message) and (
        advice := _to_install(message, journal)
    ):
        return advice
    if "EOF when reading a line" in message and not _is_under_slurm(journal):
        return "The job asks for input. Pipe the answers in, as with: ftlog rehearse -- bash -c 'echo 1 | python train.py'."
    has_a_model = any(each.stage == "load" and each.has_passed for each in journal.of(events.Staged))
    is_empty = _IS_EMPTY(message) or (_MAY_BE_EMPTY(message) and not has_a_model)
    if _IS_MISSING(message) or is_empty or not journal.of(events.Crashed):
        return looked_for(journal, links)
    return ""


def _is_under_slurm(journal: ProbeFolder) -> bool:
    return any(each.service == "Slurm" for each in journal.of(events.Hosted))


def _of_the_cluster(message: str, journal: ProbeFolder) -> str:
    found = _OF_THE_CLUSTER(message)
    if not (found and _is_under_slurm(journal)):
        return ""
    kind = "variable" if "variable" in found[2] else "program"
    return f"The job uses the {kind} {found[1]}, which the cluster may have and this machine has not."


def looked_for(journal: ProbeFolder, links: Sequence[Link]) -> str:
    """What the job did not get earlier, and went on without."""
    failed = journal.of(events.ShellFailed)
    sought = [path for event in journal.of(events.Missed) for path in event.paths]
    sought += [quoted or bare for each in failed for quoted, bare in _ABSOLUTE.findall(each.last_words)]
    making = [each for each in failed if _fetches(each.command) or _STARTS_A_JOB.search(each.command)]
    return _to_map(sought, journal, links) or next(
        (f"The job may need what {_failed(each)}" for each in making[-1:]), ""
    )


def _fetches(command: str) -> bool:
    return bool(
        re.search(r"\b(?:wget|curl|gdown|git (?:clone|lfs)|kaggle|gsutil|aws|unzip|unrar|tar|download)\b", command)
    )


def _failed(event: events.ShellFailed) -> str:
    return f"`{shown(event.command)}` gives. That failed here: {_last_words(event)}."


def _last_words(event: events.ShellFailed) -> str:
    return shown(event.last_words, _MOST_WORDS).rstrip(".") or f"status {event.status}"


def shown(text: str, most: int = _MOST_OF_A_COMMAND) -> str:
    """Masked first, since a secret that is cut may no longer be recognised."""
    text = mask(text)
    return text if len(text) <= most else f"{text[:most]} ..."


def _to_map(paths: Sequence[str], journal: ProbeFolder, links: Sequence[Link]) -> str:
    path = next(_not_here(paths, links), None)
    if not path:
        return ""
    for unset in journal.of(events.Unset):
        if f"{path}/".startswith(f"{unset.path}/"):
            return f"The job needs ${unset.variable}{path}. Set {unset.variable} to a folder here, or to one that --map fills."
    is_file = bool(re.search(r"\.[A-Za-z]\w{0,10}$", path))
    folder = os.path.dirname(path) if is_file else path
    if f"{folder}/" in _HOSTED or os.path.exists(folder):
        folder = path
    kind = "FILE" if folder == path and is_file else "FOLDER"
    return (
        f"The job needs {path}, which is not on this machine. Show it a copy or a sample with "
        f"--map {shlex.quote(folder)}={kind}{'' if is_file else ', or for a model give its hub id there'}."
    )


def _not_here(paths: Sequence[str], links: Sequence[Link]) -> Iterator[str]:
    """What is missing in the project, in a library or in a folder that was mapped, is missing for the job too."""
    own = [
        os.getcwd(),
        *(link.path for link in links if link.is_required),
        *filter(None, (link.target for link in links)),
    ]
    for path in (re.sub(r"/[^/]*[*?].*|/+$", "", each) for each in paths):
        is_own = any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in own)
        is_made = re.search(r"/\.ftlog-|-packages/|/\.cache/|^/(?:proc|sys|dev)/|^/tmp/tmp", path)
        if path and not (is_own or is_made or os.path.lexists(path)):
            yield path


def _to_install(message: str, journal: ProbeFolder) -> str:
    found = _NO_MODULE.search(message)
    if not found:
        return ""
    module = next(filter(None, found.groups())).partition(".")[0]
    if found[1] and "." in found[1] and module != "google":
        return ""  # the package is there, in another release
    if difflib.get_close_matches(module, [path.stem for path in Path().glob("*.py") if path.stem != module], 1, 0.8):
        return ""  # a module of the project's, misspelt
    absent, project = Installs.of(journal).absent, PROJECTS.get(module, module.replace("_", "-"))
    if absent:
        line = shlex.join(["pip", "install", *dict.fromkeys(absent)])
        return f"The job installs packages that this environment lacks, and a rehearsal installs nothing. First run: {line}"
    hosted = [each for each in journal.of(events.Hosted) if each.service != "Slurm"]  # it brings no packages
    installs = journal.of(events.Installs)
    setups = [each.what.removesuffix(NOT_HERE) for each in journal.of(events.Skipped) if each.what.endswith(NOT_HERE)]
    if hosted or installs or setups:
        place = f"{hosted[0].service} may have" if hosted else f"{[*setups, 'what the job installs'][0]} may bring"
        return f"This environment has no {module}, which {place}. If it is a package, first run: pip install {project}"
    return ""


def on_other_releases(message: str, frames: Sequence[Frame], journal: ProbeFolder) -> str:
    """A job that installs its own releases may not crash on them."""
    installs, owners = Installs.of(journal), {frame.owner for frame in frames}
    names = [release.split()[0].lower().replace("-", "_") for release in installs.differing.values()]
    bears_on_it = any(name in _OF_TRAINING or name.replace("_", "-") in owners or name in message for name in names)
    return installs.difference() if bears_on_it and not message.startswith(_WHATEVER_THE_RELEASE) else ""


def failed_jobs(journal: ProbeFolder, output: bytes) -> list[str]:
    """Scripts that failed with no traceback, after which a notebook or a shell went on."""
    in_cells = [
        f"The notebook went on, but `{shown(each.command)}` failed: {_last_words(each)}"
        for each in journal.of(events.ShellFailed)
        if _STARTS_A_JOB.search(each.command) and " -m pip " not in each.command
    ]
    refusals = _NOT_STARTED.findall(output.decode(errors="replace"))
    return in_cells or [f"The job went on, but a script did not start: {shown(each, _MOST_WORDS)}" for each in refusals]
