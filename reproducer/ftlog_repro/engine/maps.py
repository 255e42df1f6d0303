"""`--map PATH=HERE`: what the job finds at a path of the machine that trains."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ftlog.base.errors import InputError
from ftlog_repro.engine.sandbox.plan import Link

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_OF_THE_SYSTEM = re.compile(r"/|/(?:proc|sys|dev|usr|bin|lib|lib64|etc)(?:/.*)?|/tmp")


@dataclass(frozen=True)
class Maps:
    """`models` has the paths that stand for a hub id. Each is an empty folder, which the probe fills."""

    links: list[Link] = field(default_factory=list)
    models: dict[str, str] = field(default_factory=dict)


def read_maps(options: Sequence[str]) -> Maps:
    maps = Maps()
    for option in options:
        there, _, here = map(os.path.expanduser, _parts(option))
        if not (there and here):
            raise InputError(f"--map {option} is not PATH=HERE, as in --map /content/drive/MyDrive/data=./data")
        path = os.path.abspath(there)
        if _OF_THE_SYSTEM.fullmatch(path) or f"{os.getcwd()}/".startswith(f"{path}/"):
            raise InputError(f"--map cannot replace {path}, which the rehearsal itself needs")
        if any(link.path == path for link in maps.links):
            raise InputError(f"--map names {path} twice")
        if os.path.exists(here):
            if f"{os.path.realpath(here)}/".startswith(f"{path}/"):
                raise InputError(f"--map {option} would hide {here} itself, which lies in {there}")
            maps.links.append(Link(path, os.path.realpath(here)))
        elif _HUB_ID.fullmatch(here):
            maps.links.append(Link(path, ""))
            maps.models[path] = here
        else:
            raise InputError(f"--map {option}: there is no {here}, and it is no hub id either")
    return maps


def _parts(option: str) -> tuple[str, str, str]:
    """A path may hold an equals sign itself, as in runs/lr=0.1."""
    splits = [(option[: found.start()], "=", option[found.end() :]) for found in re.finditer("=", option)]
    return next((each for each in splits if os.path.exists(os.path.expanduser(each[2]))), option.rpartition("="))
