"""The pretend cluster, as a job's scripts see it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ftlog.base.errors import InputError
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_repro.engine.cluster.allocation import Allocation, asked_by, split
from ftlog_repro.engine.cluster.gpus import with_gpus_of
from ftlog_repro.engine.launch import Terms
from ftlog_repro.engine.rehearsal import run_once


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{Path(sys.executable).parent}:/usr/bin:/bin")
    return tmp_path


def write(path, text):
    Path(path).write_text(f"#!/bin/bash\n{text}\n")
    Path(path).chmod(0o755)


def run(*command, unprotected=False, **config):
    told = Config(is_protected=not unprotected, is_gpu_stated=False, **config)
    done, journal = run_once(command, told, Terms(200, 4 << 30, unprotected=unprotected))
    return done.status, done.output.decode(), [each.what for each in journal.of(events.Skipped)], journal


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--gres=gpu", (1, 1, 1, "")),
        ("--gres gpu:a100:4 -N2", (2, 2, 4, "a100")),
        ("--gres=lscratch:10,gpu:v100", (1, 1, 1, "v100")),
        ("--exclusive -N 2-4 --gpus=h100:16 --ntasks-per-node=8", (2, 16, 8, "h100")),
        ("-n 8 --tasks-per-node 4 --gpus-per-task=1", (2, 8, 4, "")),
        ("-G2 --ntasks-per-gpu=1", (1, 2, 2, "")),
        ("--nodes=many --gres=gpumem:20g --mem", (1, 1, 0, "")),
    ],
)
def test_what_options_ask_for(words, expected):
    assert Allocation.of(split(words.split())[0]) == Allocation(*expected)


def test_the_command_line_comes_before_the_header_and_the_user_before_both(project):
    write("job", "#SBATCH --gres=gpu:t4:2  # two\n##SBATCH -N 3\n#SBATCH -J it's\necho\n#SBATCH -N 4")
    assert asked_by(["bash", "-eo", "pipefail", "job"]) == asked_by(["./job"]) == {"gres": "gpu:t4:2"}
    told = with_gpus_of(asked_by(["sbatch", "--gres=gpu:t4:3", "job", "-N", "5"]), Config())
    assert (told.gpu_name, told.gpu_capability, told.gpu_count, told.lists_sites) == ("T4", 7.5, 3, False)
    stated = Config(gpu_name="H100", lists_sites=True, gpu_count=8, is_count_stated=True)
    assert with_gpus_of(asked_by(["sbatch", "job"]), stated) == stated
    for words, name, gibibytes in (
        ("-p gpu_v100", "V100", 16),
        ("--gres=gpu:v100:1 -C volta32gb", "V100", 32),
        ("-C a100|v100 -p long", "A100 80GB", 80),
    ):
        told = with_gpus_of(split(words.split())[0], Config())
        assert (told.gpu_name, told.gpu_memory >> 30) == (name, gibibytes)
    with pytest.raises(InputError, match="cannot read absent"):
        run("sbatch", "absent")


@pytest.mark.parametrize("starter", ["sbatch", "bash"])
def test_a_batch_script_sees_its_allocation(project, starter):
    write("options.sh", "declare kept=$1; shift")
    write(
        "job",
        """#SBATCH -N 2 --ntasks-per-node=4 --gres=gpu:t4:4 --mem=2G
#SBATCH --array=3-9:2%2
set -euo pipefail
source ~/no-conda/etc/profile.d/conda.sh
eval "$(conda shell.bash hook)"
PATH=/usr/bin:/bin
conda activate tuning
python -c 'import ftlog_probe, torchgen'
source activate tuning || exit 9
. "$PWD/.venv/bin/activate"
module purge; module load cuda/12.4; ml gcc
source options.sh
mkdir -p made && echo "arguments $kept $1 $_"
echo "job $SLURM_NNODES $SLURM_NTASKS $SLURM_ARRAY_TASK_ID $SLURM_MEM_PER_NODE $CUDA_VISIBLE_DEVICES"
echo "cards $(nvidia-smi -L | wc -l) at $(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)"
nvidia-smi --query-gpu=name,memory.total --format=csv -i 1
sh -c 'nvidia-smi --query-gpu=index,memory.free --format=csv,noheader,nounits' | tail -1
nvidia-smi | grep -c 15360MiB
export WORLD_SIZE=$SLURM_NTASKS
srun -l --cpu-bind none sh -c 'echo "task $SLURM_PROCID $SLURM_LOCALID of $SLURM_NTASKS $WORLD_SIZE"'
srun -N1 -n1 -w localhost echo alone
conda run -n tuning echo within
sbatch job
no-such-program || source missing.sh || srun sh -c 'exit 7'""",
    )
    status, output, skipped, _ = run(starter, "job", "one", "two")
    lines = output.splitlines()
    assert status == 7, output
    assert {"arguments one two made", "job 2 8 3 2048 0,1,2,3", "cards 4 at localhost", "3, 15360", "4"} <= set(lines)
    assert "name, memory.total [MiB]\nTesla T4, 15360 MiB\n" in output
    assert sorted(line for line in lines if line.startswith("task")) == ["task 0 0 of 2 2", "task 1 1 of 2 2"]
    assert lines.count("alone") == lines.count("within") == 1
    assert "no-such-program: command not found" in output
    for part in ("conda.sh", "conda activate tuning", "source activate", ".venv/bin", "cuda/12.4", "ml gcc", "8 ranks"):
        assert any(part in each for each in skipped), (part, skipped)
    assert {"several machines", "a further job (sbatch of job)", "the job array's tasks other than 3"} <= set(skipped)


def test_an_environment_that_is_here_is_really_activated(project):
    Path("conda.sh").write_text('conda() { [ "$2" = here ] && ACTIVE=$2; }\nmodule() { [ $2 = gcc ] && LOADED=$2; }')
    Path("bin/activate").write_text('conda activate "${@:-here}"')
    write(
        "job",
        """set -e; . ./conda.sh; source bin/activate; echo $ACTIVE; ACTIVE=; source bin/activate other
conda activate here; conda activate gone; module load gcc; echo $ACTIVE $LOADED""",
    )
    status, output, skipped, _ = run("./job")
    assert (status, output) == (0, "here\nhere gcc\n")
    assert [each.split("`")[1] for each in skipped] == ["source bin/activate other", "conda activate gone"]


@pytest.mark.parametrize("unprotected", [False, True])
def test_nothing_reaches_a_real_slurm(project, unprotected):
    for name in ("sbatch", "scancel", "srun", "scontrol"):
        write(f"bin/{name}", 'echo "REAL with $SLURM_CONF"')
    write("job", '#SBATCH --gpus=h100:2\necho "$RATE on $(nvidia-smi -L | grep -c H100)"; scontrol requeue 1')
    write(
        "submit",
        f"""{sys.executable} -c 'import subprocess; subprocess.run(["scancel", "-u", "me"])'
PATH=$PWD/bin:$PATH
for rate in 1 2; do echo "number $(sbatch --parsable --export=ALL,RATE=$rate job)"; done
scancel 5; bin/scancel 5
printf '#!/bin/sh\\nexit 4' | sbatch; true""",
    )
    _, output, skipped, journal = run("./submit", unprotected=unprotected)
    by_path = [f"REAL with {os.devnull}"] * unprotected
    output = output.partition("./submit: line 6")[0]  # the shell may live to see its last pipe ended
    assert output.splitlines() == ["1 on 2", "number 1001", "number 1002", *by_path, "Submitted batch job 1003"]
    assert {"`scancel`", "`scontrol requeue`", "a further job (sbatch of job)"} <= set(skipped)
    assert "ended with status 4" in journal.of(events.GaveUp)[0].reason


TRAIN = """
import os, sys, torch
rank = int(os.environ.get("RANK") or os.environ["SLURM_PROCID"])
torch.distributed.init_process_group("nccl", rank=rank, world_size=int(sys.argv[1]) or int(os.environ["WORLD_SIZE"]))
torch.cuda.set_device(int(os.environ.get("LOCAL_RANK") or os.environ["SLURM_LOCALID"]))
net = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1).cuda())
net(torch.ones(2).cuda()).sum().backward()
torch.optim.SGD(net.parameters()).step()
torch.save(net.state_dict(), f"net{rank}.pt")
os.write(1, f"rank {rank} of {torch.distributed.get_world_size()}\\n".encode())
"""


def test_a_job_of_several_nodes_trains_on_two_ranks(project):
    Path("train.py").write_text(TRAIN)
    write(
        "job",
        """#SBATCH --nodes=2 --gpus-per-node=4 --ntasks-per-node=4
set -e
export MASTER_ADDR=$(scontrol show hostnames | head -1) MASTER_PORT=29617
srun python train.py $SLURM_NTASKS
srun --ntasks-per-node=1 bash -c 'python -m accelerate.commands.launch --num_machines 2 --num_processes 8 \\
    --machine_rank $SLURM_PROCID --main_process_ip node17 --main_process_port 29618 train.py 0'""",
    )
    command = [sys.executable, "-m", "ftlog", "rehearse", "--format", "json", "--log", "log", "--", "sbatch", "job"]
    report = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)
    ranks = sorted(line for line in Path("log").read_text().splitlines() if line.startswith("rank "))
    assert (report["status"], ranks) == ("ok", ["rank 0 of 2"] * 2 + ["rank 1 of 2"] * 2), report["notes"]
    assert [each for each in report["not_exercised"] if "ranks" in each] == ["8 ranks (2 ran)"]
