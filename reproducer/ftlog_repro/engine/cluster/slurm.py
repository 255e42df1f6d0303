"""Slurm's commands. A job runs here and at once, and no controller is ever asked."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from ftlog_probe.core import config, events, journal
from ftlog_probe.device import ranks
from ftlog_repro.engine.cluster.allocation import (
    HOST,
    Allocation,
    Options,
    array_of,
    asked_by,
    header_of,
    script_in,
    split,
)

_FIRST_JOB = 1000
_LAUNCHER = re.compile(
    rb"(?m)^[^#\n]*(?:\btorchrun\b|torch\.distributed\.(?:run|launch)|accelerate[ -]launch|accelerate\.commands\.launch"
    rb"|(?<![\w-])deepspeed +(?:-|\S+\.py)|\btune run\b|\bfabric run\b|\baxolotl train\b|llamafactory-cli)"
).search
_SHAPE = ("nodes", "ntasks", "ntasks-per-node", "ntasks-per-gpu")
_SCRIPT = "FTLOG_SLURM_SCRIPT"


def sbatch(words: Sequence[str], is_the_command: bool = False) -> int:
    options, command = split(words)
    if options.keys() & {"version", "V", "help", "h", "usage", "test-only"}:
        return _version()
    if not command:
        text = f"#!/bin/sh\n{options['shell-line']}\n" if "shell-line" in options else sys.stdin.read()
        command = [os.path.join(tempfile.mkdtemp(dir=config.FOLDER), "script")]
        Path(command[0]).write_text(text)
    try:
        script = Path(command[0]).read_bytes()
    except OSError as error:
        return _error("sbatch", f"Unable to open file {command[0]}: {error.strerror}")
    if not script.startswith(b"#!"):
        return _error("sbatch", "This does not look like a batch script. The first line must start with #!")
    if b"\r\n" in script:
        return _error("sbatch", "Batch script contains DOS line breaks (\\r\\n)")
    name = "a script" if command[0].startswith(config.FOLDER) else os.path.basename(command[0])
    options = {"job-name": os.path.basename(command[0])} | header_of(command[0]) | options
    job, is_new = _enter_in_queue(script)
    is_new = is_new and ranks.JOB not in os.environ
    print(job if "parsable" in options else f"Submitted batch job {job}", flush=True)
    if not is_new:  # a job may submit itself without end, and a sweep has many alike
        journal.skipped("service", f"a further job (sbatch of {name})")
        return 0
    interpreter = os.fsdecode(script[2:].partition(b"\n")[0]).strip().split(None, 1) or ["/bin/sh"]
    if not os.path.exists(interpreter[0]):  # it may lie elsewhere on the cluster
        interpreter[0] = os.path.basename(interpreter[0])
    os.environ[_SCRIPT] = os.path.abspath(command[0])
    os.dup2(2, 1)  # the caller may be reading the job's number
    status = _run_job([*interpreter, os.environ[_SCRIPT], *command[1:]], options, job)
    if status and not is_the_command and _is_silent():
        journal.emit(events.GaveUp(f"The job that sbatch started ({name}) ended with status {status}."))
    return status


def _is_silent() -> bool:
    """Whether no Python has crashed, so that a failed job would go unseen behind a script that only submits it."""
    return b'"kind": "crashed"' not in Path(journal.path_of(journal.JOURNAL)).read_bytes()


def salloc(words: Sequence[str]) -> int:
    options, command = split(words, "salloc")
    return _run_job(command, options, _FIRST_JOB) if command else 0


def under_its_header(command: Sequence[str]) -> int:
    """For a batch script that is started by a shell, and not by sbatch."""
    os.environ[_SCRIPT] = os.path.abspath(script_in(command))
    return _run_job(command, {name: value for name, value in asked_by(command).items() if name != "chdir"}, _FIRST_JOB)


def _enter_in_queue(script: bytes) -> tuple[int, bool]:
    """The job's number, and whether no such script has come before."""
    queue, mark = Path(journal.path_of("queue")), f"{zlib.crc32(script):x}"
    with queue.open("a") as file:
        file.write(f"{mark}\n")
    marks = queue.read_text().split()
    return _FIRST_JOB + len(marks), marks.count(mark) == 1


def _run_job(command: Sequence[str], options: Options, job: int) -> int:
    before = config.get()
    try:
        variables = _allocate(options, job)
        _note_unset(variables)
        return _wait([subprocess.Popen(command, env=variables, cwd=options.get("chdir"), close_fds=False)])
    finally:
        _tell_the_probe(before)


def _note_unset(variables: Mapping[str, str]) -> None:
    """A site sets variables such as SCRATCH. Without one, `$SCRATCH/data` is /data."""
    if os.path.isfile(script := variables.get(_SCRIPT, "")):
        for name, path in re.findall(r"\$\{?(\w+)\}?(/[\w.-]+)", Path(script).read_text("utf-8", "replace")):
            if name not in variables:
                journal.emit(events.Unset(name, path))


def _allocate(options: Options, job: int) -> dict[str, str]:
    from ftlog_repro.engine.cluster import gpus  # it imports the analyzer, which the other stand-ins do without

    asked, told = Allocation.of(options), gpus.with_gpus_of(options, config.get())
    _tell_the_probe(told)
    journal.emit(events.Hosted("Slurm"))
    if gpus.is_unknown(asked.kind) and not told.lists_sites:
        journal.skipped("service", f"the GPU type {asked.kind}, which ftlog does not know (--gpu names one)")
    if len(indexes := array_of(options)) > 1:
        journal.skipped("service", f"the job array's tasks other than {indexes[0]}")
    given = asked.with_gpus(told.gpu_count)
    variables = {name: value for name, value in os.environ.items() if not re.match("SLURM_(?!CONF$)", name)}
    variables |= given.variables(options, job) | _exported(options)
    variables["SLURM_TMPDIR"] = tempfile.mkdtemp()
    if told.is_count_stated and told.is_protected:  # or the job could reach this machine's own
        variables["CUDA_VISIBLE_DEVICES"] = variables["SLURM_JOB_GPUS"]
    return variables | {ranks.JOB: json.dumps(options)}


def _exported(options: Mapping[str, str]) -> dict[str, str]:
    """All other variables are kept too, since the probe needs some."""
    return dict(re.findall(r"(?:^|,)(\w+)=([^,]*)", options.get("export", "")))


def _tell_the_probe(told: config.Config) -> None:
    """ftlog reads the header of the command itself, but cannot know of a job that a script submits."""
    if told != config.get():
        journal.replace(config.FILE, json.dumps(asdict(config.use(asdict(told)))).encode())


def srun(words: Sequence[str]) -> int:
    own, command = split(words, "srun")
    if not command:
        return _version() if own.keys() & {"version", "V", "help"} else _error("srun", "No command given to execute.")
    variables = dict(os.environ) if ranks.JOB in os.environ else _allocate(own, _FIRST_JOB)
    of_the_job: Options = json.loads(variables[ranks.JOB])
    step = _step(of_the_job, own)
    if image := own.get("container-image") or own.get("container"):
        journal.skipped("service", f"the container {image}")
    if step.tasks_of_a_node > 1 and "gpus-per-task" in of_the_job | own:
        journal.skipped("service", "Slurm's showing each task only its own GPU")
    if step.nodes > 1:
        journal.skipped("service", "several machines")
    # One launcher stands for those of all nodes, as does a program that has a node's GPUs to itself.
    if _starts_a_launcher(command) or step.tasks_of_a_node == 1 < step.gpus:
        if step.tasks_of_a_node > 1:
            journal.skipped("service", f"the {step.tasks_of_a_node} launchers that srun starts on a node (1 ran)")
        running = replace(step, nodes=1, tasks=1)
        variables[ranks.MACHINES] = str(step.nodes)
    else:
        count = ranks.capped(step.tasks)
        running = replace(step, nodes=count if step.tasks_of_a_node == 1 else 1, tasks=count)
        variables |= ranks.told_to_tasks(step.tasks, count, variables)
    shape = dict.fromkeys(("ntasks", *({"ntasks-per-node"} & (of_the_job | own).keys())), "")
    told = running.variables(of_the_job | own | shape, int(variables["SLURM_JOB_ID"]))
    variables |= {name: value for name, value in told.items() if not re.search("JOB_NAME|SUBMIT", name)} | _exported(
        own
    )
    variables |= {"SLURM_STEP_ID": "0", "SLURM_STEPID": "0", "SLURM_STEP_NODELIST": HOST}
    variables |= {"SLURM_STEP_NUM_TASKS": str(running.tasks), "SLURM_STEP_GPUS": told["SLURM_JOB_GPUS"]}
    variables["SLURM_LAUNCH_NODE_IPADDR"] = variables["SLURM_SRUN_COMM_HOST"] = "127.0.0.1"
    tasks = []
    for rank in range(running.tasks):
        node, local = divmod(rank, running.tasks_of_a_node)
        place = {"SLURM_PROCID": str(rank), "SLURM_NODEID": str(node), "SLURM_LOCALID": str(local)}
        tasks.append(subprocess.Popen(command, env=variables | place, cwd=own.get("chdir"), close_fds=False))
    return _wait(tasks)


def _step(of_the_job: Options, own: Options) -> Allocation:
    """What a step does not say is as in its job."""
    job = Allocation.of(of_the_job).with_gpus(config.get().gpu_count)
    if not own.keys() & set(_SHAPE) or own == of_the_job:
        return job
    inherited = {"nodes": str(job.nodes), "ntasks-per-node": str(job.tasks_of_a_node)}
    return replace(Allocation.of(inherited | own), gpus=job.gpus)


def _starts_a_launcher(command: Sequence[str]) -> bool:
    """In its words, or in a shell script among them."""
    texts = [os.fsencode(" ".join(command))]
    for word in filter(os.path.isfile, " ".join(command).split()):
        with suppress(OSError), open(word, "rb") as file:
            text = file.read(1 << 16)
            texts += [text] if word.endswith(".sh") or re.match(rb"#!.*sh\b", text) else []
    return any(map(_LAUNCHER, texts))


def _wait(tasks: Sequence["subprocess.Popen[bytes]"]) -> int:
    """The first failure ends the other task, which might wait for it for ever."""

    def pass_on(number: int, _: object) -> None:
        for task in tasks:
            task.send_signal(number)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, pass_on)
    while not (status := next(filter(None, [task.poll() for task in tasks]), 0)):
        if all(task.returncode == 0 for task in tasks):
            return 0
        time.sleep(0.05)
    for task in tasks:
        task.kill()
    return status if status > 0 else 128 - status


def scontrol(words: Sequence[str]) -> int:
    action, subject = [*(word.lower() for word in words if not word.startswith("-")), "", ""][:2]
    if action != "show":
        return does_nothing(f"scontrol {action}".strip())
    get = os.environ.get
    if subject.startswith("host"):
        print(HOST)  # once, since this machine stands for all
    elif subject.startswith("job") and ranks.JOB in os.environ:
        options = json.loads(os.environ[ranks.JOB])
        job = _step(options, {})
        print(f"JobId={get('SLURM_JOB_ID')} JobName={get('SLURM_JOB_NAME')}\n   JobState=RUNNING Restarts=0")
        print(f"   TimeLimit={options.get('time', 'UNLIMITED')}\n   Partition={get('SLURM_JOB_PARTITION')}")
        print(f"   NodeList={HOST}\n   BatchHost={HOST}\n   NumNodes={job.nodes} NumTasks={job.tasks}")
        print(f"   TresPerNode=gres/gpu:{job.gpus}\n   Command={get(_SCRIPT)}\n   WorkDir={get('SLURM_SUBMIT_DIR')}")
    elif subject.startswith("node"):
        print(f"NodeName={HOST}\n   Gres=gpu:{config.get().gpu_count}\n   NodeAddr=127.0.0.1 NodeHostName={HOST}")
    return 0


def does_nothing(name: str) -> int:
    journal.skipped("service", f"`{name}`")
    return 0


def _version() -> int:
    print("slurm 24.11.0")
    return 0


def _error(program: str, message: str) -> int:
    print(f"{program}: error: {message}", file=sys.stderr)
    return 1
