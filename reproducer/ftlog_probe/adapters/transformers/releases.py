"""What a case's older release did differently inside a step. Their defaults are settled before the run."""

from functools import partial
from typing import Any

import torch

from ftlog_probe.core.calls import answer, replace
from ftlog_probe.core.releases import imitated, installed, is_older
from ftlog_probe.observe.model import is_language_model

# Before 4.49 these had a loss of their own, which did not widen the logits first.
_OWN_LOSS = ("bloom", "falcon", "gpt2", "gpt_bigcode", "gpt_neox", "mpt", "opt", "persimmon", "stablelm")


def _predates(change: str) -> bool:
    """Whether the imitated release lacks a change that the installed one has."""
    return is_older(imitated("transformers"), change) and not is_older(installed("transformers"), change)


def allow_sdpa(model_class: Any) -> None:
    """Before 5.21, a model that caps its scores was let through sdpa, which left the cap out."""
    if _predates("5.21") and model_class._supports_flash_attn and not model_class._supports_sdpa:
        from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

        family = next(base for base in model_class.__mro__ if "_supports_sdpa" in vars(base))  # its inner model too
        replace(family, _supports_sdpa=True)
        attend = ALL_ATTENTION_FUNCTIONS["sdpa"]
        ALL_ATTENTION_FUNCTIONS["sdpa"] = lambda *args, softcap=None, s_aux=None, **kwargs: attend(*args, **kwargs)


def imitate(model: Any, is_flash: bool) -> None:
    if _predates("4.54") and not is_flash:
        # Grouped keys and values were copied for each head, and so never reached the math kernel.
        from transformers.integrations import sdpa_attention

        replace(sdpa_attention, use_gqa_in_sdpa=answer(False))
    if not _predates("4.49") or not is_language_model(model) or model.config.is_encoder_decoder:
        return
    widens = model.config.model_type not in _OWN_LOSS
    for part in model.modules():
        if hasattr(part, "loss_function"):
            part.loss_function = partial(_copying_loss, widens=widens)
    if _predates("4.46") and widens:
        # The model returned float32 logits, so the half-precision ones were freed.
        model.get_output_embeddings().register_forward_hook(lambda _, __, logits: logits.float())


def _copying_loss(logits: Any, labels: Any, vocab_size: int, widens: bool, **_: Any) -> Any:
    """Before 4.49 the logits were shifted against the labels, which copies them. Now the labels are."""
    logits = logits.float() if widens else logits
    shifted = logits[..., :-1, :].contiguous().view(-1, vocab_size)
    return torch.nn.functional.cross_entropy(shifted, labels[..., 1:].reshape(-1))
