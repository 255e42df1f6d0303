"""The runner and one run's settings as a single file that needs no ftlog."""

import ast
import json
import pprint
from pathlib import Path
from typing import Any

from ftlog.base.masking import is_secret_key, masked
from ftlog_repro.standin.engines import ENGINES
from ftlog_repro.standin.runner.spec import Spec

_RUNNER = Path(__file__).parent / "runner"
# Each module comes after those that it uses while it is loaded.
_MODULES = ("spec", "config", "tokenizer", "machine", "model", "data", "collator", "arguments", "own_code", "loop")
_HEADER = '''"""A small training run that ftlog rebuilt from a failed one, with random weights and made-up rows.

Run it with python. It needs torch, transformers, datasets, accelerate and peft.
"""
'''
_ENDING = """print(result)
    raise SystemExit(0 if result["learnt"] else 1)"""
_SIMULATED_HEADER = '''"""A training run that ftlog rebuilt from a failed one, at full size and with no weights.

Run it with python. It prints the peaks, and exits with 1 if they cannot fit the card. Its simulator is
too large to copy, so it needs ftlog with the [repro] extra.
"""
'''
_SIMULATED_ENDING = """peak = peak_of(result)
    del result["trace"]  # every allocation, which is too much to print
    card = parse_size(str(SETTINGS["facts"].get("gpu.memory")))
    verdict = fit_of(peak, card and card.bytes)
    print(result, f"Peak {format_size(peak)} on a card of {card or 'unknown size'}: {verdict}", sep="\\n")
    raise SystemExit(verdict == "exceeds")"""
_SIMULATED_IMPORTS = (
    "from pathlib import Path",
    "from ftlog.base.sizes import format_size, parse_size",
    "from ftlog_repro.memory.estimate import fit_of, peak_of",
    "from ftlog_repro.standin.runner.spec import Spec",
    "from ftlog_repro.standin.runner.training import run",
)


def emit(spec: Spec, engine: str) -> str:
    module, machine = ENGINES[engine]
    if engine == "simulated":
        header, ending, bodies = _SIMULATED_HEADER, _SIMULATED_ENDING, list[str]()
        imports = [*_SIMULATED_IMPORTS, f"from {module} import {machine}"]
    else:
        header, ending = _HEADER, _ENDING
        imports, bodies = _copied([*_MODULES, module.rpartition(".")[2], "training"])
    main = (
        'if __name__ == "__main__":\n    with tempfile.TemporaryDirectory() as scratch:\n'
        f"        result = run({machine}(Spec.of(SETTINGS)), Path(scratch))\n    {ending}\n"
    )
    settings = f"SETTINGS = {pprint.pformat(_harmless(spec), width=120)}"
    top = "\n".join([header, *sorted({"import tempfile", *imports}, key=_import_order)])
    return top + "\n\n" + "\n\n\n".join([settings, *bodies, main])


def _copied(names: list[str]) -> tuple[list[str], list[str]]:
    """What these modules of the runner import from elsewhere, and their code."""
    imports, bodies = [], []
    for name in dict.fromkeys(names):
        lines = (_RUNNER / f"{name}.py").read_text("utf-8").splitlines()
        statements = [
            node for node in ast.parse("\n".join(lines)).body if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        imports += [ast.unparse(node) for node in statements if "ftlog" not in ast.unparse(node)]
        bodies.append("\n".join(lines[statements[-1].end_lineno :]).strip())
    return imports, bodies


def _import_order(statement: str) -> tuple[bool, str]:
    return statement.startswith("from"), statement


def _harmless(spec: Spec) -> Any:
    """As plain literals, and without secrets."""
    kept = {key: value for key, value in spec.facts.items() if not is_secret_key(key)}
    return json.loads(json.dumps(spec.to_dict() | {"facts": masked(kept)}), parse_constant=lambda _: None)
