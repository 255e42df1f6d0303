"""The real architecture, shrunk in width and depth but never in vocabulary, positions or labels."""

from typing import Any

from transformers import AutoConfig

from ftlog_repro.standin.runner.spec import Spec, section

_SMALL = {
    64: "hidden_size n_embd d_model dim embedding_size word_embed_proj_dim pooler_hidden_size",
    128: "intermediate_size n_inner d_ff hidden_dim ffn_dim ffn_hidden_size encoder_ffn_dim decoder_ffn_dim "
    "moe_intermediate_size shared_expert_intermediate_size",
    32: "head_dim d_kv",
    16: "rotary_dim",
    2: "num_hidden_layers n_layer n_layers num_layers num_decoder_layers encoder_layers decoder_layers "
    "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads "
    "num_local_experts num_experts num_experts_per_tok",
    1: "num_key_value_heads num_kv_heads",
}
# Lists with one entry for each layer or head dimension; the config class makes them anew.
_SIZED_BY_SHAPE = ("layer_types", "rope_scaling", "rope_parameters", "no_rope_layers", "attention_layers")
# These could make transformers fetch or import code.
_UNSAFE = (
    "auto_map",
    "quantization_config",
    "attn_implementation",
    "experts_implementation",
    "custom_pipelines",
    "architectures",
)
_TOKEN_NAMES = ("eos", "pad", "bos", "unk", "none")


def full_config(spec: Spec) -> Any:
    """The folder's config if there is one, under the case's own keys."""
    values: dict[str, Any] = {}
    if folder := spec.get("model.folder"):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
        values = (getattr(config, "text_config", None) or config).to_dict()
    given = section(spec, "model.config")
    if "num_labels" in given:
        values = {key: value for key, value in values.items() if key not in ("id2label", "label2id")}
    values |= {key: value for key, value in given.items() if not (key.endswith("_token_id") and value in _TOKEN_NAMES)}
    return from_values(values)


def shrunk_config(config: Any) -> Any:
    values = {key: value for key, value in config.to_dict().items() if key not in _SIZED_BY_SHAPE}
    for size, names in _SMALL.items():
        values |= {name: size for name in names.split() if values.get(name)}
    if "attention_types" in values:
        values["attention_types"] = [[["global", "local"], 1]]
    return from_values(values)


def from_values(values: dict[str, Any]) -> Any:
    safe = {key: value for key, value in values.items() if not key.startswith("_") and key not in _UNSAFE}
    return AutoConfig.for_model(safe.pop("model_type"), **safe)
