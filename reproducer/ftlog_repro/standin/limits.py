"""The largest sizes that a stand-in is written with. Each lies well past any real run, so a larger one is a slip."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ftlog.base.errors import InputError
from ftlog.run import models
from ftlog.run.settings import Settings

_CONFIG = r"model\.(?:config|call)\.(?:.*[._])?"
# By how a key ends, since each family of models has its own spellings. The first that fits holds.
_LIMITS = {
    # These cost nothing, and a huge one is a common way to say "no limit".
    r".*(?:model_max_length|window|window_size|max_shard_size)": None,
    rf"{_CONFIG}(?:n?layers?|n?blocks?|depths?|layers_\w+|attention_types)": 1_024,
    rf"{_CONFIG}(?:n?heads?|heads?_kv|groups?)": 4_096,
    rf"{_CONFIG}(?:experts?|experts_per_tok(?:en)?|moe_top_?k)|training\.dataloader_num_workers": 16_384,
    r"lora\.(?:r|rank_pattern\..*)": 65_536,
    r"gpu\.count": 500_000,
    r"training\.(?:per_\w+_batch_size|(?:train|eval)_batch_size|gradient_accumulation_steps)": 500_000,
    rf"{_CONFIG}(?:labels|classes)": 5_000_000,
    rf"{_CONFIG}vocab_sizes?|model\.(?:resize_token_embeddings|adapter_extra_rows)|tokenizer\.length": 10_000_000,
    r"data\.eval_examples": 10_000_000,
    r"data\.label_range": 10**18,
    r".*(?:length|_len|positions?|position_embeddings|n_ctx|block_size|chunk_size|longest_row|multiple_of)": 100_000_000,
    rf"{_CONFIG}(?:sizes?|dims?|d_[a-z]+|embe?d|inner|width|channels|rank|buckets|kernel)": 500_000,
    rf"{_CONFIG}(?:size|dim|vocab|experts?|num|n)_\w+|{_CONFIG}\w+(?:dim|dimension)": 100_000_000,
}


def refuse_absurd(settings: Settings) -> None:
    """Looks at the config in the model's folder too, since transformers can run out of memory in merely loading it."""
    for key in settings:
        _refuse(key, settings.get(key), str(settings[key].origin))
    for name in filter(None, map(settings.get, ("model.name", "tokenizer.name"))):
        if path := models.config_file(str(name)):
            refuse_absurd_config(models.read_config(path), str(path))


def refuse_absurd_config(config: Mapping[str, Any], source: str) -> None:
    _refuse("model.config", config, source)


def _refuse(name: str, values: Any, source: str) -> None:
    for key, value in _numbers(name, values):
        limit = next((most for pattern, most in _LIMITS.items() if re.fullmatch(pattern, key)), None)
        if limit and not abs(value) <= limit:
            raise InputError(f"{key} is {value:,} ({source}), over the limit of {limit:,}; correct that value")


def _numbers(name: str, values: Any) -> Iterator[tuple[str, float]]:
    """Those that are past the lowest limit, each with its key."""
    left, lowest = [(name, values)], min(filter(None, _LIMITS.values()))
    while left:
        key, value = left.pop()
        if isinstance(value, Mapping) and not key.endswith(("label2id", "id2label")):
            left += [(f"{key}.{inner}", item) for inner, item in value.items()]
        elif isinstance(value, list | tuple):
            left += [(key, item) for item in value]
        elif isinstance(value, int | float) and not abs(value) <= lowest:  # NaN too
            yield key, value
