"""What is particular to a class stands in its rule. No engine names a class, a family or a fix."""

import ast

from ftlog.diagnosis.rules.library import built_in
from ftlog.run.keys import SECTIONS
from support import ROOT


def test_no_engine_names_a_class_a_family_or_a_fix():
    rules = list(built_in())
    ids = {rule.class_id for rule in rules} | {f"{rule.family}." for rule in rules if rule.family not in SECTIONS}
    libraries_words = {"", "all-linear", "autocast"}
    ids |= {fix.id for rule in rules for fix in rule.fixes} - libraries_words
    namesakes = {("paths.py", "truncate")}  # a system call
    found = [
        f"{path.name}:{node.lineno}: {node.value}"
        for root in ("analyzer", "reproducer")
        for path in (ROOT / root).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in ids and (path.name, node.value) not in namesakes
    ]
    assert found == []
