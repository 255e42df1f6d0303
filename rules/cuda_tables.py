"""Writes the pretend GPU's tables from those of the installed torch: `python rules/cuda_tables.py`.

autocast  Each operator's policy under CUDA's autocast, from autocast_mode.h and torch's test lists.
lacks     The dtypes for which an operator has no CUDA kernel, from OpInfo.
cpu_only  Those of them that the CPU takes, so that a rehearsal must refuse them itself.
"""

import json
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

TABLES = Path(__file__).parents[1] / "reproducer/ftlog_probe/device/cuda_tables.json"
_DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64")
_POLICIES = {
    "LOWER_PRECISION_FP": "half",
    "FP32": "float32",
    "DIFFERENT_REDISPATCH_SIGNATURE": "float32",
    "FP32_SET_OPT_DTYPE": "float32 result",
    "PROMOTE": "widest",
}


def autocast_policies() -> dict[str, list[str]]:
    from torch.testing._internal.autocast_test_lists import AutocastTestLists

    header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text().replace("\\\n", " ")
    policies: dict[str, list[str]] = defaultdict(list)
    for macro, policy in _POLICIES.items():
        entries = header.partition(f"#define AT_FORALL_{macro}(_)")[2].partition("\n")[0]
        quoted = re.findall(r'"([\w.]+)"', entries)
        policies[policy] += quoted or [each.replace(", ", ".") for each in re.findall(r"_\(([\w, ]+)\)", entries)]
    return policies | {"banned": [name for name, *_ in AutocastTestLists("cpu").banned]}


class _Trace(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not operator.is_view and any(map(torch.is_tensor, args)) and "copy" not in operator.__name__:
            self.names.add(operator.overloadpacket.__name__)
        return operator(*args, **kwargs or {})


def _operators(info: Any) -> Iterator[str]:
    """OpInfo describes functions. One that comes down to a single operator speaks for that."""
    if torch.float32 not in info.supported_dtypes("cpu") or info.name.startswith("jiterator"):  # that needs a GPU
        return
    for sample in islice(info.sample_inputs("cpu", torch.float32), 8):
        with _Trace() as trace:
            info(sample.input, *sample.args, **sample.kwargs)
        if len(trace.names) == 1:
            yield from trace.names


def kernel_dtypes() -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """For CUDA and for the CPU."""
    from torch.testing._internal import common_cuda

    # OpInfo asks the GPU at hand. The newest has every kernel, so nothing is refused that some GPU runs.
    vars(common_cuda).update({name: True for name in vars(common_cuda) if name.endswith("OrLater")})
    from torch.testing._internal.common_methods_invocations import op_db

    found: dict[str, dict[str, set[str]]] = {"cuda": defaultdict(set), "cpu": defaultdict(set)}
    for info in op_db:
        for name in set(_operators(info)):
            for device, dtypes in found.items():
                dtypes[name] |= {each for each in _DTYPES if getattr(torch, each) in info.supported_dtypes(device)}
    return found["cuda"], found["cpu"]


def _by_dtypes(table: Mapping[str, set[str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, dtypes in table.items():
        groups[" ".join(each for each in _DTYPES if each in dtypes)].append(name)
    return groups


def tables() -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cuda, cpu = kernel_dtypes()
    parts = {
        "autocast": autocast_policies(),
        "lacks": _by_dtypes({name: set(_DTYPES) - dtypes for name, dtypes in cuda.items()}),
        "cpu_only": _by_dtypes({name: only for name in cpu if (only := cpu[name] - cuda[name])}),
    }
    joined = {
        part: {key: " ".join(sorted(names)) for key, names in sorted(groups.items())} for part, groups in parts.items()
    }
    return {"torch": torch.__version__.partition("+")[0], **joined}


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else TABLES).write_text(json.dumps(tables(), indent=1) + "\n")
