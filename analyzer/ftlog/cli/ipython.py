"""`%load_ext ftlog`: the diagnosis under a failed cell, with the cells run so far as the script."""

import io
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.findings import UNKNOWN_CLASS, Finding
from ftlog.diagnosis.rules.library import built_in
from ftlog.report.text import render_report
from ftlog.sources.log.owners import owner_of
from ftlog.sources.logs import read_logs
from ftlog.sources.script.text import ScriptText

_CELLS = "cells"
_hooks: dict[Any, Callable[[Any], None]] = {}


def load(shell: Any) -> None:
    shell.events.register("post_run_cell", _hooks.setdefault(shell, lambda result: _show_diagnosis(shell, result)))


def unload(shell: Any) -> None:
    shell.events.unregister("post_run_cell", _hooks.pop(shell))


def _show_diagnosis(shell: Any, result: Any) -> None:
    error = result.error_in_exec
    if isinstance(error, Exception):
        try:
            print(_diagnosis(error, shell.history_manager.input_hist_raw, result.info.raw_cell))
        except Exception as own:  # a second traceback would bury the user's
            print(f"ftlog: no diagnosis ({type(own).__name__})", file=sys.stderr)


def _diagnosis(error: Exception, history: list[str], current: str) -> str:
    cells = history if history[-1].strip() == current.strip() else [*history, current]
    lines = [
        (f"In[{count}]", number, text)
        for count, cell in enumerate(cells)
        for number, text in enumerate(cell.splitlines(), 1)
    ]
    log = io.BytesIO("".join(traceback.format_exception(error)).encode(errors="replace"))
    log.name = "traceback"
    script = ScriptText(_CELLS, [text for _, _, text in lines])
    report = diagnose(read_logs([log], built_in().scanner)[0], built_in(), script)
    # A typo in a cell needs no diagnosis, but an error from deep inside a library does.
    is_a_slip = all(
        not owner_of(frame.filename.replace("\\", "/")) for frame in traceback.extract_tb(error.__traceback__)[-1:]
    )
    if not report.cause or (report.cause.class_id == UNKNOWN_CLASS and is_a_slip):
        return "ftlog: no rule explains this error."

    def by_cell(finding: Finding) -> Finding:
        evidence = [
            replace(item, source=lines[item.line - 1][0], line=lines[item.line - 1][1])
            if item.source == _CELLS
            else item
            for item in finding.evidence
        ]
        return replace(finding, evidence=tuple(evidence))

    return render_report(replace(report, findings=tuple(map(by_cell, report.findings))))
