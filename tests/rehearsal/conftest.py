import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from ftlog.diagnosis.rules.library import built_in
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core.config import Config
from ftlog_repro.engine.launch import Launched
from ftlog_repro.engine.rehearsal import judged
from sandboxes import Site


@pytest.fixture
def probed(tmp_path):
    """Runs a script in a scratch folder with the probe in it, and nothing else of a rehearsal."""

    def run(script, launcher=(sys.executable,), **config):
        folder = tmp_path / f"probe{len(list(tmp_path.glob('probe*')))}"
        folder.mkdir()
        journal = ProbeFolder(folder)
        (tmp_path / "train.py").write_text(textwrap.dedent(script))
        environment = (
            os.environ | journal.configure(Config(**config)) | {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}
        )
        environment |= {"HF_DATASETS_CACHE": str(tmp_path / "cache"), "GLOO_SOCKET_IFNAME": "lo"}
        done = subprocess.run([*launcher, "train.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
        journal.read()
        result = judged(Launched(done.returncode, done.stderr.encode()), journal, built_in())
        return SimpleNamespace(
            status=done.returncode, out=done.stdout, errors=done.stderr, journal=journal, result=result
        )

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
