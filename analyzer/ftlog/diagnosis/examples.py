"""Runs a rule's own examples and near misses."""

import json
from collections.abc import Iterator

from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.findings import Report
from ftlog.diagnosis.rules.library import Library
from ftlog.diagnosis.rules.rule import Example, Rule
from ftlog.diagnosis.silent import silent_faults
from ftlog.run.keys import is_possible
from ftlog.run.settings import Change, Settings
from ftlog.sources.log.transcript import read_transcript
from ftlog.sources.script.text import ScriptText


def run_example(example: Example, library: Library) -> Report:
    if example.rehearsal is not None:
        findings = silent_faults(library, Settings().changed(Change(example.rehearsal)))
        return Report("failed" if findings else "ok", tuple(findings))
    transcript = read_transcript([example.log.encode()], "example.log", library.scanner)
    script = ScriptText.of_text("train.py", example.script) if example.script is not None else None
    return diagnose([transcript], library, script, exit_code=example.exit_code)


def problems(rule: Rule, library: Library) -> Iterator[str]:
    """One sentence for each example that the rule gets wrong, with all the other rules competing."""
    for key in rule.setting_keys:
        if not is_possible(key):
            yield f"{key} is no setting; docs/case-keys.md lists them"
    for number, example in enumerate(rule.examples, 1):
        report, role = run_example(example, library), example.role
        found = next((each for each in report.findings if (each.class_id, each.role) == (rule.class_id, role)), None)
        if not found:
            got = ", ".join(f"{each.class_id} ({each.role})" for each in report.findings) or "nothing"
            yield f"example {number} should give {rule.class_id} ({role}), but gives {got}"
            continue
        if example.confidence not in (None, found.confidence):
            yield f"example {number} should have {example.confidence} confidence, but has {found.confidence}"
        said = found.to_dict() | {"evidence": [item.note for item in found.evidence]}
        for words in example.says:
            if json.dumps(words)[1:-1] not in json.dumps(said):
                yield f"example {number} should say {words!r}"
    for number, example in enumerate(rule.near_misses, 1):
        findings = run_example(example, library).findings
        if any(each.class_id == rule.class_id and each.role in ("cause", "latent") for each in findings):
            yield f"near miss {number} should not give {rule.class_id}, but does"
