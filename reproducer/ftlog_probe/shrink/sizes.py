"""Which sizes of a config shrink, and to what. Layers, experts, vocabulary, positions and labels never do."""

import re
from typing import Any

TINY = 128
_HEADS, _INNER, _EXPERT = 2, 152, 8
# A function of the real width alone, so that all processes agree. The sizes of one family stay apart, so that a
# teacher and a student still differ. Multiples of 8 suit any kernel, and nobody picks these by hand.
_WIDTHS = {
    56: (768, 1152, 2304, 4096),
    72: (384, 1024, 2560, 3584, 8192),
    88: (512, 896, 2048, 5120),
    104: (256, 1280, 1536, 3072),
}
_OTHER_WIDTH = 120

_MAIN = ("embed_dim", "hidden_size", "d_model", "n_embd", "n_embed", "dim", "emb_dim", "hidden_dim")
_IS_WIDTH = re.compile(
    r"(.*_)?(hidden_size|hidden_dim|embed_dim|embedding_size|embedding_dim|proj_dim|projection_dim)"
    r"|d_model|n_embd|n_embed|dim|emb_dim|lru_width|output_dim"
).fullmatch
_IS_INNER = re.compile(r".*(intermediate_size|ffn_dim|ffn_hidden_size|ff_dim|mlp_dim).*|d_ff|dff|[nd]_inner").fullmatch
_IS_HEADS = re.compile(r"(num_|encoder_|decoder_|num_(en|de)coder_)attention_heads|n_heads?|num_heads").fullmatch
_IS_LAYERS = re.compile(r"(num_(hidden_|decoder_)?|n_|(en|de)coder_)layers?|depth").fullmatch
_USUAL_LAYERS = 32
_KEY_HEADS = ("num_key_value_heads", "num_kv_heads", "n_head_kv", "multi_query_group_num")
_HEAD_SIZES = ("head_dim", "d_kv", "d_head", "kv_channels", "attention_head_size")
_LIMITS = {
    "hidden_size_per_layer_input": 8,  # a table of the whole vocabulary for each layer
    "num_conv_pos_embedding_groups": 8,  # they must divide the width
    **dict.fromkeys(("q_lora_rank", "kv_lora_rank", "linear_key_head_dim", "linear_value_head_dim"), 16),
    **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), _HEADS),
}
_EXPERTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_ROTARY_SHARES = ("partial_rotary_factor", "rotary_pct")
# State-space layers whose heads must add up to the expanded width: heads, their size, the expansion, their groups.
_STATE_SPACES = (
    ("mamba_n_heads", "mamba_d_head", "mamba_expand", "mamba_n_groups"),
    ("num_heads", "head_dim", "expand", "n_groups"),
)


def narrow_width(real: int, less: int = 0) -> int:
    narrow = next((size for size, reals in _WIDTHS.items() if real in reals), _OTHER_WIDTH)
    return real if real <= TINY else narrow - less


def weights(values: dict[str, Any]) -> int:
    """Roughly how many the model has."""
    sizes = {name: value for name, value in values.items() if type(value) is int}
    width = next((sizes[name] for name in _MAIN if name in sizes), 0)
    layers = sum(size for name, size in sizes.items() if _IS_LAYERS(name)) or _USUAL_LAYERS
    experts = max(sizes.get(name, 1) for name in _EXPERTS)
    return int(width * (12 * width * layers * experts + sizes.get("vocab_size", 0)))


def is_width(name: str) -> bool:
    return bool(_IS_WIDTH(name))


def narrowed(values: dict[str, Any], less: int = 0) -> dict[str, Any]:
    """The changes to one config, without those nested in it. Its widths are `less` narrower than usual."""
    sizes = {name: value for name, value in values.items() if type(value) is int and value > 0}
    changes: dict[str, Any] = {name: narrow_width(size, less) for name, size in sizes.items() if is_width(name)}
    width = next((sizes[name] for name in _MAIN if name in sizes), None)
    if width is not None:
        if width <= TINY or _is_invalid(sizes, width) or "depths" in values:  # stages double their width and heads
            return {}
        inner = _EXPERT if any(sizes.get(name, 0) > 8 for name in _EXPERTS) else _INNER
        changes |= {name: min(size, inner) for name, size in sizes.items() if _IS_INNER(name)}
        lists = (name for name, value in values.items() if _IS_INNER(name) and isinstance(value, list))
        changes |= {name: [min(size, inner) for size in values[name]] for name in lists}
        changes |= {name: min(sizes[name], limit) for name, limit in _LIMITS.items() if name in sizes}
        changes |= _attention(values, sizes, width, less)
        for heads, head_size, expansion, groups in _STATE_SPACES:
            if {heads, head_size, expansion, groups} <= sizes.keys():
                expanded = narrow_width(width, less) * sizes[expansion]
                changes |= {heads: _HEADS, head_size: expanded // _HEADS, groups: 1}
                changes |= {name: expanded for name in ("mamba_d_ssm",) if name in sizes}
    return {name: value for name, value in changes.items() if value != values[name]}


def _heads(sizes: dict[str, int]) -> int:
    return next((size for name, size in sizes.items() if _IS_HEADS(name)), 1)


def _is_invalid(sizes: dict[str, int], width: int) -> bool:
    """The library refuses such a config, and shrinking would hide that."""
    heads = _heads(sizes)
    return width % heads != 0 and sizes.get("head_dim", width // heads) == width // heads and "d_kv" not in sizes


def _attention(values: dict[str, Any], sizes: dict[str, int], width: int, less: int) -> dict[str, Any]:
    changes: dict[str, Any] = {name: _HEADS for name in sizes if _IS_HEADS(name)}
    if not changes:
        return {}
    changes |= {name: _HEADS if sizes[name] == _heads(sizes) else 1 for name in _KEY_HEADS if name in sizes}
    if "qk_rope_head_dim" in sizes:  # latent attention sizes its heads apart from the width
        return changes
    head = narrow_width(width, less) // _HEADS
    changes |= {name: head for name in _HEAD_SIZES if name in sizes}
    changes |= {name: head // 2 for name in ("rotary_dim",) if name in sizes}
    changes |= {name: 0.5 for name in _ROTARY_SHARES if 0 < (values.get(name) or 1) < 1}
    is_partial = any(name in changes for name in _ROTARY_SHARES)
    ropes = (name for name in ("rope_parameters", "rope_scaling") if isinstance(values.get(name), dict))
    return changes | {name: _rope(values[name], head, is_partial) for name in ropes}


def _rope(real: dict[str, Any], head: int, is_partial: bool) -> dict[str, Any]:
    """Some kinds of rope list a value for each pair of a head's turning dimensions."""
    rope: dict[str, Any] = {
        name: _rope(value, head, is_partial) if isinstance(value, dict) else value for name, value in real.items()
    }
    if 0 < (rope.get("partial_rotary_factor") or 1) < 1:
        rope["partial_rotary_factor"], is_partial = 0.5, True
    pairs = head // (4 if is_partial else 2)
    for name in ("short_factor", "long_factor"):
        if rope.get(name):
            rope[name] = (rope[name] * pairs)[:pairs]
    if rope.get("mrope_section"):
        others = len(rope["mrope_section"]) - 1
        share = pairs // (others + 1)
        rope["mrope_section"] = [pairs - share * others, *[share] * others]
    return rope
