"""The model's real tokenizer if its files are at hand, or else one of the same length."""

from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from ftlog_repro.standin.runner.spec import Spec, section, task_of

WORDS = ["the", "of", "and", "to", "in", "is", "that", "for"]
_CHAT_TEMPLATE = "{% for message in messages %}{{ message['content'] }} {% endfor %}"


def build_tokenizer(spec: Spec, config: Any) -> Any:
    if (folder := spec.get("tokenizer.folder")) and not spec.controls.full_size:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
    else:
        tokenizer = _stand_in(spec, config)
    for name, value in section(spec, "tokenizer", ("model_max_length", "padding_side")).items():
        setattr(tokenizer, name, value)
    if spec.get("tokenizer.chat_template"):
        tokenizer.chat_template = tokenizer.chat_template or _CHAT_TEMPLATE
    tokenizer.add_tokens(spec.get("tokenizer.added_tokens", []))
    # A case that says nothing of a pad token is taken to have a sound one.
    pad = spec.get("tokenizer.pad_token", "none" if tokenizer.pad_token else "eos")
    if pad in ("eos", "unk"):
        tokenizer.pad_token = getattr(tokenizer, f"{pad}_token") or tokenizer.pad_token or tokenizer.unk_token
    elif pad not in ("none", None):
        # Assigning a token that was never added, unlike adding it, leaves it without an id of its own.
        tokenizer.pad_token = pad
    return tokenizer


def _stand_in(spec: Spec, config: Any) -> Any:
    length = spec.get("tokenizer.length") or config.vocab_size
    if spec.controls.full_size and spec.get("model.resize_token_embeddings") is not True:
        spec, config, length = Spec({"model.task": task_of(spec)}), None, 32  # the rows are made without it
    eos = getattr(config, "eos_token_id", None)
    special = {
        "eos": spec.get("tokenizer.eos_token_id") or (eos if isinstance(eos, int) and eos < length else length - 1)
    }
    # What is not known of the real tokenizer is taken to be sound.
    listed = getattr(config, "pad_token_id", None)
    pad = spec.get("tokenizer.pad_token_id", listed if isinstance(listed, int) and listed >= 0 else special["eos"])
    if pad is not None:
        special["pad"] = pad
    names = {index: f"<{role}>" for role, index in special.items()}
    spare = (index for index in range(5, length) if index not in names)
    names |= dict(zip(spare, ["<unk>", "<mask>", *WORDS], strict=False))
    backend = Tokenizer(models.WordLevel({names.get(index, f"t{index}"): index for index in range(length)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        unk_token="<unk>",
        mask_token="<mask>" if task_of(spec) == "masked-lm" else None,
        model_max_length=spec.get("tokenizer.model_max_length", int(1e30)),
        chat_template=None if spec.get("tokenizer.chat_template") is False else _CHAT_TEMPLATE,
        model_input_names=["input_ids", "attention_mask"],
        **{f"{role}_token": names[index] for role, index in special.items()},
    )
