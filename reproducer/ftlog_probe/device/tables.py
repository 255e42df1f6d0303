"""What torch's own tables say of CUDA's operators. `rules/cuda_tables.py` generates the file."""

import json
from pathlib import Path

_tables = json.loads(Path(__file__).with_name("cuda_tables.json").read_text("utf-8"))


def _by_operator(part: str) -> dict[str, str]:
    return {name: key for key, names in _tables[part].items() for name in names.split()}


AUTOCAST = _by_operator("autocast")
LACKS = {name: dtypes.split() for name, dtypes in _by_operator("lacks").items()}
CPU_ONLY = {name: dtypes.split() for name, dtypes in _by_operator("cpu_only").items()}
# What those tables leave out, from torch's sources: cuDNN's recurrent layers, and the gradient scaler's kernel.
AUTOCAST |= {f"{kind}.{form}": "half" for kind in ("lstm", "gru", "rnn_tanh", "rnn_relu") for form in ("input", "data")}
CPU_ONLY["_amp_foreach_non_finite_check_and_unscale_"] = ["bfloat16"]
