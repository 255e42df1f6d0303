import json
import re
import sys
import textwrap
from types import SimpleNamespace

import pytest

from support import ftlog_command


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    for name, value in {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")


@pytest.fixture
def run(tmp_path):
    """Runs the script's parts as train.py under `ftlog run`. With `ranks`, torchrun starts it."""

    def start(*parts, options=("--record", "box"), ranks=0):
        (tmp_path / "train.py").write_text("".join(map(textwrap.dedent, parts)))
        launcher = [
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr",
            "127.0.0.1",
            f"--nproc-per-node={ranks}",
        ]
        command = [sys.executable, *(launcher if ranks else []), "train.py"]
        status, out, errors = ftlog_command(
            "run", "--format", "json", "--output", "report.json", *options, "--", *command, cwd=tmp_path
        )
        report = tmp_path / "report.json"
        report = json.loads(report.read_text()) if report.exists() else None
        said = " ".join(errors.split())
        errors = re.sub(r"(?s)(.*)(?<![^\n])\n(?:ok|unknown|[a-z]+\.[a-z-]+): .*", r"\1", errors)  # less the report
        return SimpleNamespace(status=status, out=out, errors=errors, said=said, report=report)

    return start
