"""The state of the CPU's autocast, which stands in for CUDA's. Its functions were renamed in torch 2.4."""

import sys
from typing import Any


def is_on() -> Any:
    torch = sys.modules["torch"]
    return torch.is_autocast_enabled("cpu") if hasattr(torch, "get_autocast_dtype") else torch.is_autocast_cpu_enabled()


def dtype() -> Any:
    torch = sys.modules["torch"]
    return torch.get_autocast_dtype("cpu") if hasattr(torch, "get_autocast_dtype") else torch.get_autocast_cpu_dtype()
