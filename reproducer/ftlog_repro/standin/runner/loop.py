"""A hand-written training loop. Unlike the Trainer it keeps the model's outputs alive."""

from itertools import islice
from typing import Any

import torch
import transformers

from ftlog_repro.standin.runner.spec import STEPS, Spec, accumulation, batch_size


def own_optimizer(spec: Spec, model: Any, arguments: Any) -> Any:
    name, weights = spec.get("optimizer.class"), [*model.parameters()]
    if name or "training.optim" not in spec:
        kind = getattr(torch.optim, name if name in ("SGD", "Adam", "Adagrad", "RMSprop") else "AdamW")
        return kind(weights, lr=arguments.learning_rate, **({"fused": True} if spec.get("optimizer.fused") else {}))
    kind, options = transformers.Trainer.get_optimizer_cls_and_kwargs(arguments)
    return kind([weight for weight in weights if weight.requires_grad], **options)


def train_by_hand(spec: Spec, model: Any, arguments: Any, dataset: Any, collator: Any, device: str) -> list[float]:
    """The loss of each step."""
    if not getattr(model, "is_quantized", False):
        model.to(device)
    model.train()
    optimizer = own_optimizer(spec, model, arguments)
    loader = torch.utils.data.DataLoader(
        dataset, batch_size(spec), shuffle=not spec.get("data.streaming"), collate_fn=collator,
        pin_memory=bool(spec.get("training.dataloader_pin_memory")), num_workers=arguments.dataloader_num_workers,
    )  # fmt: skip
    half = torch.bfloat16 if arguments.bf16 else torch.float16
    losses = []
    for index, batch in enumerate(islice(loader, STEPS * accumulation(spec)), 1):
        if spec.faults.get("data.moved_to_device") is not False:
            batch = {name: value.to(device) for name, value in batch.items()}
        with torch.autocast(device, half, enabled=arguments.bf16 or arguments.fp16):
            outputs = model(**batch)
        outputs.loss.backward()
        if index % accumulation(spec) == 0:
            optimizer.step()
            optimizer.zero_grad()
            losses.append(outputs.loss.item())
        del outputs
    return losses
