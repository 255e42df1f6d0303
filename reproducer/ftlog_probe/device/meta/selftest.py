"""A few allocations of known size, so that a torch whose private interfaces have changed gives no numbers."""

import torch
from torch.nn import functional

from ftlog_probe.device.meta.ledger import Ledger


def problem(ledger: Ledger) -> str | None:
    """Runs under the dispatch mode, with the policies installed."""
    start = ledger.live
    weight = torch.empty(256, 256, device="meta", requires_grad=True)
    if ledger.live - start != 256 * 256 * 4:
        return "a new tensor is not counted"
    with torch.autocast("meta", torch.float16):
        product = functional.linear(weight, weight)
        if (product.dtype, product.softmax(-1).dtype) != (torch.float16, torch.float32):
            return "autocast does not follow CUDA's lists"
    product.float().sum().backward()
    del product
    if ledger.live - start != 2 * 256 * 256 * 4:
        return "a backward pass does not leave just the gradient behind"
    if (torch.tensor([1, 2], device="meta") * 2).sum().item() != 6:
        return "small tensors lose their values"
    del weight
    return None if ledger.live == start else "freed tensors are still counted"
