"""A name that the script never defines is foreseen, and one that it may define is not."""

import ast

import pytest

from ftlog.diagnosis.dead_code import dead_nodes
from ftlog.diagnosis.undefined_names import undefined_in
from ftlog.sources.script.interpreter import trace_script
from ftlog.sources.script.stdlib import Flags

UNDEFINED = {
    "never bound": ("print(size, rate)", ["size", "rate"]),
    "another function's local": ("def load():\n    model = 1\ndef train():\n    return model", ["model"]),
    "a comprehension's variable": ("rows = [row for row in 'ab']\nprint(row)", ["row"]),
}
DEFINED = {
    "in a later cell": "print(model)\nmodel = 1",
    "in an earlier turn of a loop": "def train():\n    for step in range(2):\n        if step:\n            print(last)\n        last = step",
    "deleted after its use": "model = 1\ndef train():\n    return model\ntrain()\ndel model",
    "as a global": "def train():\n    return model\ndef load():\n    global model\n    model = 1",
    "by a star import": "print(early)\nfrom helpers import *\nprint(late)",
    "by the notebook": "display(get_ipython(), __file__)",
    "only in a quoted annotation": "def train(model: 'Model'): ...",
    "or else caught": "try:\n    profile\nexcept NameError:\n    pass",
    "too deep to check": "x = " + " + ".join(["1"] * 400),
}


@pytest.mark.parametrize(("code", "names"), UNDEFINED.values(), ids=UNDEFINED)
def test_an_undefined_name_is_found(code, names):
    assert [node.id for node in undefined_in(ast.parse(code))] == names


@pytest.mark.parametrize("code", DEFINED.values(), ids=DEFINED)
def test_a_name_that_may_be_defined_is_left_alone(code):
    assert undefined_in(ast.parse(code)) == []


@pytest.mark.parametrize(
    ("code", "may_run"),
    [
        ("DEBUG = False\nif DEBUG:\n    print(absent)", False),
        ("MODE = 'lora'\nif MODE == 'lora':\n    print(1)\nelse:\n    print(absent)", False),
        ("OLD = 0\nprint(absent if OLD else 1, OLD and absent)", False),
        ("def old():\n    return absent\nif False:\n    old()\nprint(1)", False),
        ("DEBUG = True\nif DEBUG:\n    print(absent)", True),
        ("if input():\n    print(absent)", True),
        ("seen = 0\nfor row in open('f'):\n    if seen:\n        print(absent)\n    seen += 1", True),
        ("seen = []\nfor row in open('f'):\n    if seen:\n        print(absent)\n    seen.append(row)", True),
        ("def score(row):\n    return absent\nprint(map(score, []))", True),
        ("def main():\n    return absent", True),
    ],
)
def test_a_name_counts_only_in_code_that_may_run(code, may_run):
    module = ast.parse(code)
    dead = dead_nodes(module, trace_script(module, Flags({})).truths)
    assert any(node not in dead for node in undefined_in(module)) == may_run
