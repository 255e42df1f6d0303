import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from ftlog_repro.engine.journal import Journal
from sandboxes import Site

ORDERS = {
    "gpu": {"name": "NVIDIA A100-SXM4-80GB", "capability": 8.0, "memory": 80 << 30, "count": 1},
    "download": False,
    "sweep_seconds": 20,
    "whole_evaluation": False,
}


@pytest.fixture
def probed(tmp_path):
    """Runs a script in a scratch folder with the probe in it, and nothing else of a rehearsal."""

    def run(script, launcher=(sys.executable,), **orders):
        folder = tmp_path / f"probe{len(list(tmp_path.glob('probe*')))}"
        folder.mkdir()
        journal = Journal(folder, ORDERS | orders)
        (tmp_path / "train.py").write_text(textwrap.dedent(script))
        environment = os.environ | journal.environment | {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}
        environment |= {"HF_DATASETS_CACHE": str(tmp_path / "cache"), "GLOO_SOCKET_IFNAME": "lo"}
        done = subprocess.run([*launcher, "train.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
        journal.read()
        return SimpleNamespace(status=done.returncode, out=done.stdout, errors=done.stderr, journal=journal)

    return run


@pytest.fixture
def site(request):
    kind, user = request.param
    if sys.platform != "linux":
        pytest.skip("these are Linux's kinds of protection")
    if user and os.geteuid():
        pytest.skip("the other case already runs without root")
    with tempfile.TemporaryDirectory() as top:  # another user cannot enter pytest's own
        made = Site(Path(top), kind, user)
        try:
            if not made.python:
                pytest.skip("no Python here is open to another user")
            yield made
        finally:
            made.unmount()
