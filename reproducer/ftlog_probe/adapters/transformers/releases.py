"""What a case's older release did differently inside a step. Their defaults are settled before the run."""

from functools import partial
from typing import Any

import torch

from ftlog_probe.core.calls import answer, replace
from ftlog_probe.core.releases import imitated, installed, is_older
from ftlog_probe.observe.model import is_language_model

# Before 4.49 these had a loss of their own, which did not widen the logits first.
_OWN_LOSS = ("bloom", "falcon", "gpt2", "gpt_bigcode", "gpt_neox", "mpt", "opt", "persimmon", "stablelm")
# Until these releases each layer kept its own cosines and sines for all positions.
_ROTARY_TABLES = {"llama": "4.41", "mistral": "4.42", "qwen2": "4.45"}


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
    config = model.config
    if config.model_type in _ROTARY_TABLES and _predates(_ROTARY_TABLES[config.model_type]):
        width = config.hidden_size // config.num_attention_heads
        for index in range(2 * config.num_hidden_layers):
            table = torch.empty(config.max_position_embeddings, width, dtype=model.dtype, device="meta")
            model.register_buffer(f"rotary_table_{index}", table, persistent=False)
    if config.model_type == "gpt_bigcode" and _predates("4.54") and config.use_cache:
        _cache_whole_projections(model)
    if not _predates("4.49") or not is_language_model(model) or model.config.is_encoder_decoder:
        return
    widens = model.config.model_type not in _OWN_LOSS
    for part in model.modules():
        if hasattr(part, "loss_function"):
            part.loss_function = partial(_copying_loss, widens=widens)
    if _predates("4.46") and widens:
        # The model returned float32 logits, so the half-precision ones were freed.
        model.get_output_embeddings().register_forward_hook(lambda _, __, logits: logits.float())


def _cache_whole_projections(model: Any) -> None:
    """Its cache stayed on under checkpointing, and held views of each layer's queries, keys and values together."""
    cache: list[Any] = []

    def keep(_: Any, __: Any, projected: Any) -> None:
        if torch._C._current_graph_task_id() < 0:
            cache.append(projected)

    for part in (each for name, each in model.named_modules() if name.endswith(".c_attn")):
        part.register_forward_hook(keep)
    model.register_forward_hook(lambda *_: cache.clear())


def _copying_loss(logits: Any, labels: Any, vocab_size: int, widens: bool, **_: Any) -> Any:
    """Before 4.49 the logits were shifted against the labels, which copies them. Now the labels are."""
    logits = logits.float() if widens else logits
    shifted = logits[..., :-1, :].contiguous().view(-1, vocab_size)
    return torch.nn.functional.cross_entropy(shifted, labels[..., 1:].reshape(-1))
