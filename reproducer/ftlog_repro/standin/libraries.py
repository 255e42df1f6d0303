"""Makes accelerate and transformers' Trainer take the simulated card for a GPU."""

import os
from typing import Any

import accelerate.accelerator
import torch
import transformers

from ftlog_probe.adapters.bitsandbytes.packed import OptimizerState


def install() -> None:
    os.environ["ACCELERATE_TORCH_DEVICE"] = "meta"
    accelerate.accelerator.is_bf16_available = lambda *_: True
    transformers.training_args.is_torch_bf16_gpu_available = lambda: True
    accelerate.accelerator.get_grad_scaler = lambda *_, **options: torch.amp.GradScaler("cpu", **options)
    choose = transformers.Trainer.get_optimizer_cls_and_kwargs

    def choose_for_meta(arguments: Any, model: Any = None) -> Any:
        name = arguments.optim.value
        if "bit" not in name and "lion" not in name:
            return choose(arguments, model)
        tables = [part.weight for part in model.modules() if isinstance(part, torch.nn.Embedding)] if model else []
        return OptimizerState, {"name": name, "in_32_bits": tables, "lr": arguments.learning_rate}

    transformers.Trainer.get_optimizer_cls_and_kwargs = staticmethod(choose_for_meta)
