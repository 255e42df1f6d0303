"""A name that the script never defines is foreseen, and one that it may define is not."""

import ast

import pytest

from ftlog.diagnosis.undefined_names import undefined_in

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
