"""Crashes that come of what this machine lacks and the one that trains has: a folder, a package, a download."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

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
# How a job ends that has looked into a folder and found nothing there.
_IS_EMPTY = re.compile(
    r"(?i)\bempty|\bno \w+(?: \w+)? (?:found|in|to)\b|samples=0|size 0|at least one|out of range|No module named|by zero"
    r"|NameError|NoneType|KeyError|AssertionError"
).search
_NO_MODULE = re.compile(
    r"No module named '([\w.]+)'|(?:requires?|needs?|install(?:ing)?) (?:the )?[`'\"]?(?!the\b)([\w-]+)"
    r"|No package metadata was found for (\S+)"
)
_STARTS_A_JOB = re.compile(
    r"(?:^|[;&|] *)(?:\w+=\S* +)*(?:\S*python[\d.]*|torchrun|accelerate launch|deepspeed|bash|sh|trl) "
)
_HOSTED = ("/content/", "/kaggle/")
_PROJECTS = {
    "sklearn": "scikit-learn",
    "cv2": "opencv-python",
    "PIL": "pillow",
    "yaml": "pyyaml",
    "bs4": "beautifulsoup4",
}
_WHATEVER_THE_RELEASE = ("NameError", "SyntaxError", "IndentationError", "FileNotFoundError")
_MOST_SHOWN = 80


def lacking(message: str, journal: ProbeFolder, links: Sequence[Link]) -> str:
    """A sentence, or nothing if the job would lack it too. `message` is the crash's own, or the shell's last words."""
    named = [quoted or bare.rstrip(".") for quoted, bare in _ABSOLUTE.findall(message)] if _IS_MISSING(message) else []
    if advice := _to_map(named, links):
        return advice
    if re.search(r"ImportError|ModuleNotFoundError|PackageNotFoundError", message) and (
        advice := _to_install(message, journal)
    ):
        return advice
    if _IS_MISSING(message) or _IS_EMPTY(message) or not journal.of(events.Crashed):
        return looked_for(journal, links, is_after_a_miss=bool(_IS_MISSING(message)) or "No module" in message)
    return ""


def looked_for(journal: ProbeFolder, links: Sequence[Link], is_after_a_miss: bool = True) -> str:
    """What the job did not get earlier, and went on without."""
    failed = [each for each in journal.of(events.ShellFailed) if each.status != 127 or _fetches(each.command)]
    sought = [path for event in journal.of(events.Missed) for path in event.paths]
    sought += [quoted or bare for each in failed for quoted, bare in _ABSOLUTE.findall(each.last_words)]
    failed = [each for each in failed if is_after_a_miss or _fetches(each.command)]
    return _to_map(sought, links) or next((f"The job may need what {_failed(each)}" for each in failed[-1:]), "")


def _fetches(command: str) -> bool:
    return bool(
        re.search(r"\b(?:wget|curl|gdown|git (?:clone|lfs)|kaggle|gsutil|aws|unzip|unrar|tar|download)\b", command)
    )


def _failed(event: events.ShellFailed) -> str:
    return (
        f"`{shown(event.command)}` gives. That failed here: {event.last_words.rstrip('.') or f'status {event.status}'}."
    )


def shown(command: str) -> str:
    return command if len(command) <= _MOST_SHOWN else f"{command[:_MOST_SHOWN]} ..."


def _to_map(paths: Sequence[str], links: Sequence[Link]) -> str:
    path = next(_not_here(paths, links), None)
    if not path:
        return ""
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
    absent, project = Installs.of(journal).absent, _PROJECTS.get(module, module.replace("_", "-"))
    if absent:
        line = shlex.join(["pip", "install", *dict.fromkeys(absent)])
        return f"The job installs packages that this environment lacks, and a rehearsal installs nothing. First run: {line}"
    hosted, installs = journal.of(events.Hosted), journal.of(events.Installs)
    setups = [each.what.removesuffix(NOT_HERE) for each in journal.of(events.Skipped) if each.what.endswith(NOT_HERE)]
    if hosted or installs or setups:
        place = f"{hosted[0].service} may have" if hosted else f"{[*setups, 'what the job installs'][0]} may bring"
        return f"This environment has no {module}, which {place}. If it is a package, first run: pip install {project}"
    return ""


def on_other_releases(journal: ProbeFolder, kind: str) -> str:
    """A job that installs its own releases may not crash on them."""
    return "" if kind.endswith(_WHATEVER_THE_RELEASE) else Installs.of(journal).difference()


def failed_jobs(journal: ProbeFolder) -> list[str]:
    """Scripts that a notebook started, and that failed with no traceback."""
    return [
        f"The notebook went on, but `{shown(each.command)}` failed: {each.last_words or f'status {each.status}'}"
        for each in journal.of(events.ShellFailed)
        if _STARTS_A_JOB.search(each.command) and " -m pip " not in each.command
    ]
