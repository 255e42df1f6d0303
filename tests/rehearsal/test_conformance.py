"""The conformance command's pretended half, its comparison, and the tables that torch's own give."""

import json
import subprocess
import sys

import pytest
import torch

from ftlog_probe.device import tables
from support import ROOT

sys.path.append(str(ROOT))
from conformance.table import peak_rows, program_rows, show


def test_the_pretended_half_does_what_is_expected_of_a_gpu():
    """With a GPU, this runs the real half too."""
    done = subprocess.run([sys.executable, "-m", "conformance"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = {line.split()[1]: int(line.split()[0]) for line in done.stdout.splitlines() if line.endswith("0 differ")}
    assert counts["programs,"] >= 40 and counts["peaks,"] >= 7


def test_the_table_lists_where_a_real_gpu_differs(capsys):
    pairs = {
        "equal": ("float32", "float32"),
        "full": ("RuntimeError: CUDA out of memory", "RuntimeError: no"),
        "value": ("float32", "float16"),
        "passes": ("RuntimeError: no", "None"),
        "words": ("RuntimeError: a | b", "RuntimeError: c"),
    }
    real, own = ({name: {"expected": "", "outcome": pair[side]} for name, pair in pairs.items()} for side in (0, 1))
    assert show("programs", list(program_rows(real, own)), has_gpu=True) == 3
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "| value | DIFFERS | float32 | float16 |",
        "| passes | DIFFERS | RuntimeError: no | None |",
        "| words | other words | RuntimeError: a \\| b | RuntimeError: c |",
    ]
    real = {name: {"peak": 100 << 20, "outcome": "None"} for name in "abc"} | {"d": {"peak": 1, "outcome": "OOM"}}
    own = {"a": {"peak": 102 << 20}, "b": {"peak": 90 << 20}, "c": {"peak": None}, "d": {"peak": 1}}
    assert [row.verdict for row in peak_rows(real, own)] == ["within +2.0%", "DIFFERS -10.0%", "DIFFERS", "DIFFERS"]


def test_the_tables_are_those_that_torch_gives(tmp_path):
    stored = json.loads((ROOT / "reproducer/ftlog_probe/device/cuda_tables.json").read_text())
    if not torch.__version__.startswith(stored["torch"]):
        pytest.skip(f"they are those of torch {stored['torch']}")
    subprocess.run([sys.executable, ROOT / "rules/cuda_tables.py", tmp_path / "made.json"], check=True)
    assert json.loads((tmp_path / "made.json").read_text()) == stored
    cast = {
        name.removeprefix("aten::") for name in torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCUDA")
    }
    assert cast - tables.AUTOCAST.keys() == {"cudnn_convolution", "cudnn_convolution_transpose"}  # no CPU has these
