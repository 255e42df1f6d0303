import textwrap

import pytest

from ftlog.run.settings import Origin, Settings
from ftlog_repro.patch.migration.migrate import migrate
from ftlog_repro.patch.project import COMMAND, Project

NEWEST = {"transformers": "5.27.1", "trl": "1.20.0", "peft": "0.22.0", "accelerate": "1.16.0", "datasets": "5.2.0"}


@pytest.fixture
def migrated(tmp_path, monkeypatch):
    """Migrates a script, or files by their names, with nothing run."""
    monkeypatch.chdir(tmp_path)

    def make(files, error="", command="python train.py", failing=(), **releases):
        settings = Settings()
        for name, version in (NEWEST | {"huggingface_hub": "2.8.0"} | releases).items():
            settings.put(f"environment.{name}", version, Origin("seen"))
        files = {"train.py": files} if isinstance(files, str) else files
        texts = {name: textwrap.dedent(text).lstrip("\n") for name, text in files.items()}
        return migrate(Project({COMMAND: command, **texts}), settings, error, failing)

    return make
