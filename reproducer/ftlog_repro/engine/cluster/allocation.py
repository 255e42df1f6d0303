"""What a Slurm command or a script's header asks for, and the variables that tell a job of it."""

import math
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

Options = dict[str, str]
HOST = "localhost"
_SHORT = {
    "N": "nodes", "n": "ntasks", "c": "cpus-per-task", "G": "gpus", "J": "job-name", "p": "partition", "A": "account",
    "C": "constraint", "a": "array", "D": "chdir", "q": "qos", "t": "time",
}  # fmt: skip
_RENAMED = {"--tasks-per-node": "ntasks-per-node", "--wrap": "shell-line"}
_SHORT_FLAGS = "EHhIKklOQsuVvXZ"
# Options that take no value, or only one behind an equals sign.
_FLAGS = re.compile(
    r"bell|contiguous|disable-status|exact|exclusive|get-user-env|help|hold|ignore-pbs|immediate|interactive"
    r"|kill-on-bad-exit|label|multi-prog|nice|no-.*|overcommit|overlap|oversubscribe|parsable|preserve-env|propagate|pty"
    r"|quiet|quit-on-interrupt|reboot|requeue|resv-ports|spread-job|test-only|unbuffered|usage|use-min-nodes|verbose"
    r"|version|whole|x11|(no-)?container-(mount-home|remap-root|writable|readonly|entrypoint)"
).fullmatch
_SHELL = re.compile(r"(ba|da|z|k)?sh").fullmatch
_LARGEST_HEADER = 1 << 16


def split(words: Sequence[str], program: str = "sbatch") -> tuple[Options, list[str]]:
    """The options by their long names, and the command that follows them."""
    options, rest = Options(), list(words)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = rest.pop(0)
        if word == "--":
            break
        if word.startswith("--"):
            name, is_given, value = word[2:].partition("=")
            is_flag = bool(_FLAGS(name)) or (name, program) == ("wait", "sbatch")
        else:
            name, is_given, value = _SHORT.get(word[1], word[1]), word[2:], word[2:].lstrip("=")
            is_flag = word[1] in _SHORT_FLAGS or (name, program) == ("W", "sbatch")
        options[_RENAMED.get(word.partition("=")[0], name)] = value if is_given or is_flag or not rest else rest.pop(0)
    return options, rest


def header_of(path: str) -> Options:
    """As for sbatch, it ends at the first command."""
    options = Options()
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            for line in file.read(_LARGEST_HEADER).splitlines():
                if line.strip() and not line.lstrip().startswith("#"):
                    break
                if re.match(r"#SBATCH\s", line):
                    with suppress(ValueError):
                        options |= split(shlex.split(line[7:], comments=True))[0]
    return options


def script_in(command: Sequence[str]) -> str:
    """The file of `bash -e job.sh` or of `./job.sh`."""
    if not _SHELL(os.path.basename(command[0])):
        return command[0]
    words = (word for before, word in pairwise(command) if not re.fullmatch(r"[-+]\w*o", before))
    return next((word for word in words if not word.startswith(("-", "+"))), "")


def asked_by(command: Sequence[str]) -> Options:
    """Nothing for a command that has nothing to do with Slurm."""
    program = os.path.basename(command[0])
    if program not in ("sbatch", "srun", "salloc"):
        return header_of(script_in(command))
    options, rest = split(command[1:], program)
    return (header_of(rest[0]) if program == "sbatch" and rest else {}) | options


def number(text: str | None) -> int:
    """The first, as of a range. 0 if there is none."""
    found = re.match(r"\d+", text or "")
    return int(found[0]) if found else 0


@dataclass(frozen=True)
class Allocation:
    """`gpus` are those of one node, and 0 where none are asked for. `kind` is their type in the site's words."""

    nodes: int
    tasks: int
    gpus: int
    kind: str

    @classmethod
    def of(cls, options: Mapping[str, str]) -> "Allocation":
        tasks, of_a_node = number(options.get("ntasks")), number(options.get("ntasks-per-node"))
        nodes = number(options.get("nodes")) or (math.ceil(tasks / of_a_node) if tasks and of_a_node else 1)
        tasks = tasks or nodes * (of_a_node or 1)
        nodes = min(nodes, tasks)
        generic = re.search(r"(?:^|,)(?:gres[:/])?gpu(?::([^,]*))?(?:,|$)", options.get("gres", ""))
        requests = (
            (generic and (generic[1] or "1"), 1),
            (options.get("gpus-per-node"), 1),
            (options.get("gpus"), 1 / nodes),
            (options.get("gpus-per-task"), math.ceil(tasks / nodes)),
        )
        gpus, kind = 0, ""
        for request, factor in requests:
            if request and not gpus:
                kind, _, count = request.partition(",")[0].rpartition(":")
                kind, count = (kind, count) if count.isdigit() else (kind or count, "1")
                gpus = math.ceil(round(int(count) * factor, 6))
        if not options.get("ntasks") and (of_a_gpu := number(options.get("ntasks-per-gpu"))):
            tasks = max(nodes * gpus * of_a_gpu, tasks)
        return cls(nodes, tasks, gpus, kind)

    @property
    def tasks_of_a_node(self) -> int:
        return math.ceil(self.tasks / self.nodes)

    def with_gpus(self, count: int) -> "Allocation":
        """A task for each GPU stays one for each."""
        is_one_each = self.tasks_of_a_node == self.gpus > 1
        return replace(self, gpus=count, tasks=self.nodes * count if is_one_each else self.tasks)

    def variables(self, options: Mapping[str, str], job: int) -> dict[str, str]:
        def for_each_node(count: int) -> str:
            return f"{count}(x{self.nodes})" if self.nodes > 1 else str(count)

        cpus = (number(options.get("cpus-per-task")) or 1) * self.tasks_of_a_node
        values: dict[str, object] = {
            "JOB_ID JOBID": job,
            "JOB_NAME": options.get("job-name", "job"),
            "JOB_NUM_NODES NNODES": self.nodes,
            "JOB_NODELIST NODELIST SUBMIT_HOST": HOST,
            "JOB_PARTITION": options.get("partition", "gpu"),
            "JOB_ACCOUNT": options.get("account", "rehearsal"),
            "JOB_USER": os.environ.get("USER", "user"),
            "CLUSTER_NAME": "rehearsal",
            "SUBMIT_DIR": os.getcwd(),
            "PROCID LOCALID NODEID": 0,
            "TASKS_PER_NODE": for_each_node(self.tasks_of_a_node),
            "CPUS_ON_NODE": cpus,
            "JOB_CPUS_PER_NODE": for_each_node(cpus),
            "GPUS_ON_NODE": self.gpus,
            "JOB_GPUS": ",".join(map(str, range(self.gpus))),
        }
        # Slurm sets these only where their option was given.
        stated = {
            "ntasks": {"NTASKS NPROCS": self.tasks},
            "ntasks-per-node": {"NTASKS NPROCS": self.tasks, "NTASKS_PER_NODE": self.tasks_of_a_node},
            "ntasks-per-gpu": {"NTASKS NPROCS": self.tasks},
            "gpus": {"GPUS": self.gpus * self.nodes},
            "gpus-per-node": {"GPUS_PER_NODE": self.gpus},
        }
        for name in options.keys() & stated.keys():
            values |= stated[name]
        for name in options.keys() & {"cpus-per-task", "cpus-per-gpu", "gpus-per-task"}:
            values[name.upper().replace("-", "_")] = options[name]
        for name, variable in ("mem", "MEM_PER_NODE"), ("mem-per-cpu", "MEM_PER_CPU"), ("mem-per-gpu", "MEM_PER_GPU"):
            if name in options:
                unit = options[name].upper().rstrip("B")[-1:]
                values[variable] = number(options[name]) << {"G": 10, "T": 20}.get(unit, 0)
        if indexes := array_of(options):
            values |= {"ARRAY_JOB_ID": job, "ARRAY_TASK_COUNT": len(indexes), "ARRAY_TASK_ID": indexes[0]}
            values |= {"ARRAY_TASK_MIN": min(indexes), "ARRAY_TASK_MAX": max(indexes)}
        named = {f"SLURM_{name}": str(value) for names, value in values.items() for name in names.split()}
        return named | {"SLURMD_NODENAME": HOST}


def array_of(options: Mapping[str, str]) -> list[int]:
    ranges = re.findall(r"(\d{1,7})(?:-(\d{1,7})(?::(\d+))?)?", options.get("array", "").partition("%")[0])
    return [
        each for first, last, step in ranges for each in range(int(first), int(last or first) + 1, number(step) or 1)
    ]
