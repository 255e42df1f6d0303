"""A file's language, by its name."""

import re
from pathlib import PurePath

from ftlog_probe.core.events import TEMPLATE_SUFFIXES

CONFIGS = ("yaml", "json", "toml", "ini")
_KINDS = {".py": "python", ".ipynb": "python", ".yaml": "yaml", ".yml": "yaml", ".json": "json", ".toml": "toml"}
_KINDS |= {".ini": "ini", ".cfg": "ini"}
_SHELL_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch", ".env", ".mk")
# In the order in which make looks for them. Their recipes and variables are read as a shell script.
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def kind_of(path: str) -> str:
    """A template has the kind of what it becomes."""
    return _KINDS.get(PurePath(_rendered(path)).suffix, "shell")


def has_known_kind(path: str) -> bool:
    return _rendered(path).endswith((*_KINDS, *_SHELL_SUFFIXES)) or PurePath(path).name in MAKEFILES


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def is_template(path: str) -> bool:
    is_called_one = re.search(r"(?i)(?<![a-z])(?:templates?|tmpl|tpl)(?![a-z])", path) and kind_of(path) in CONFIGS
    return path.lower().endswith(TEMPLATE_SUFFIXES) or bool(is_called_one)


def _rendered(path: str) -> str:
    return path.lower().rpartition(".")[0] if path.lower().endswith(TEMPLATE_SUFFIXES) else path.lower()
