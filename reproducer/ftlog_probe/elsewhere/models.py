"""Fills the folder of a model that --map has given a hub id, with that model's config and tokenizer."""

import os
import subprocess
import sys

from ftlog_probe.core import config, journal

_FILLING = "FTLOG_FILLING"
# In a process of its own: huggingface_hub reads its variables once, and the job may yet set them.
_FETCH = """
import os, sys, huggingface_hub as hub
cached = hub.try_to_load_from_cache(sys.argv[1], "config.json")
print(os.path.dirname(cached) if isinstance(cached, str) else hub.snapshot_download(sys.argv[1]))
"""


def fill_mapped_folders() -> None:
    for folder, name in config.get().mapped_models.items():
        if _FILLING not in os.environ and not os.listdir(folder):
            source = _snapshot(name)
            for entry in os.listdir(source):
                if not os.path.lexists(link := os.path.join(folder, entry)):
                    os.symlink(os.path.realpath(os.path.join(source, entry)), link)


def _snapshot(name: str) -> str:
    command = [sys.executable, "-c", _FETCH, name]
    done = subprocess.run(command, env=os.environ | {_FILLING: "1"}, cwd="/", capture_output=True, text=True)
    if done.returncode:
        is_open = config.get().download
        why = "nor could it be fetched" if is_open else "nor a model in the cache: --download fetches its config"
        journal.give_up(f"--map names {name}, which is no folder here, {why}.")
    return done.stdout.splitlines()[-1]
