"""What ftlog asks of the supervisor, and the folders that a job is likely to write to."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

CACHES = ("HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "HF_MODULES_CACHE", "XDG_CACHE_HOME", "TORCH_HOME")
_SHORT = 40


class Link(NamedTuple):
    """The job finds `target` at `path`, or with no target an empty folder. Both are absolute."""

    path: str
    target: str
    is_required: bool = True


@dataclass(frozen=True)
class Plan:
    """`private` takes the writes that the job believes it makes elsewhere. All paths are real ones."""

    command: list[str]
    environment: dict[str, str]
    folder: Path
    scratch: Path
    private: Path
    memory: int
    disk: int
    download: bool
    unprotected: bool
    files: dict[str, str | None] = field(default_factory=dict)
    links: tuple[Link, ...] = ()

    @property
    def mirror(self) -> Path:
        return self.private / "mirror"

    @property
    def temporary(self) -> Path:
        return self.private / "tmp"

    @property
    def shortcut(self) -> Path:
        return Path("/tmp", f"{self.private.name}.tmp")

    @property
    def for_sockets(self) -> Path:
        """`temporary` by its shortest name."""
        return self.shortcut if self.shortcut.resolve() == self.temporary else self.temporary

    @contextmanager
    def with_shortcut(self) -> Iterator[None]:
        """A socket's path may have 104 bytes on macOS and 108 on Linux, and ours lie deeper than the job's own would."""
        with ExitStack() as stack:
            if len(bytes(self.temporary)) > _SHORT:
                with suppress(OSError):
                    self.shortcut.symlink_to(self.temporary)
                    stack.callback(self.shortcut.unlink, missing_ok=True)
            yield

    @property
    def writable(self) -> list[Path]:
        """Where a job that works on copies may write."""
        return [self.scratch, self.mirror, self.temporary]

    @property
    def home(self) -> Path:
        return Path(self.environment.get("HOME", "/")).resolve()

    def places(self) -> list[Path]:
        """The likeliest first. They need not exist."""
        named = [*map(named_path, self.command[1:]), *(self.environment.get(name) for name in CACHES)]
        named += [link.target for link in self.links if link.is_required]
        paths = [".", *filter(None, named), f"{self.home}/.cache/huggingface"]
        return [Path(os.path.realpath(self.folder / path)) for path in paths]


def named_path(argument: str) -> str:
    """The path in `/data/out`, `--out=/data/out` or `out=../out`, if it may lead out of the working folder."""
    value = argument.rpartition("=")[2]
    top = "/".join(value.split("/")[:2])
    return value if value.startswith("../") or (value.startswith("/") and top != "/" and os.path.isdir(top)) else ""


def is_bulk(folder: Path) -> bool:
    """Holds many files, to none of which a job writes."""
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name in (".git", "node_modules", "__pycache__") or any(
        os.path.exists(folder / mark) for mark in marks
    )


def entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []
