"""Starts the probe. This folder is on a job's PYTHONPATH, for the sake of `sitecustomize`."""

import gc
import os
import sys
from importlib import import_module

from ftlog_probe.adapters import ADAPTERS
from ftlog_probe.core import adapter, config, journal


def install() -> None:
    journal.emit_start()
    adapter.activate(config.mode())
    adapter.register(ADAPTERS)
    _install_for_a_real_job() if config.IS_REAL else _install_for_a_rehearsal()


def _install_for_a_real_job() -> None:
    if config.get().stall:
        import_module("ftlog_probe.record.standing").start()


def _install_for_a_rehearsal() -> None:
    import_module("ftlog_probe.elsewhere.installs").end_if_this_is_pip()
    # Full collections come as the imports grow the heap, and would take a twentieth of a rehearsal.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    # Each of these acts when it is imported.
    for name in ("core.renames", "observe.sources", "observe.points", "observe.code"):
        import_module(f"ftlog_probe.{name}")
    for name in (
        "core.stand_ins",
        "adapters.trackers",
        "adapters.hosted",
        "observe.endings",
        "elsewhere.paths",
        "elsewhere.questions",
    ):
        import_module(f"ftlog_probe.{name}").install()
    import_module("ftlog_probe.adapters.gpu_packages").install()
    if config.get().mapped_models:
        import_module("ftlog_probe.elsewhere.models").fill_mapped_folders()
    import_module("ftlog_probe.device.sharding").switch_off_what_cannot_run()
    if config.get().fork_server == sys.argv and "FTLOG_FORKED" not in os.environ:
        os.environ["FTLOG_FORKED"] = "1"  # the script's own children start as usual
        import_module("ftlog_probe.core.fork_server").serve()
