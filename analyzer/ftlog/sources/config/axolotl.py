"""A config of axolotl."""

import re

from ftlog.base.patterns import lazy
from ftlog.sources.config import kinds
from ftlog.sources.config.arguments import read_sharding
from ftlog.sources.config.config import Config
from ftlog.sources.config.kinds import UNKNOWN

MARKS = (
    "datasets pretraining_dataset sequence_len micro_batch_size adapter sample_packing val_set_size lora_target_linear "
    "pad_to_sequence_len dataset_prepared_path flash_attention evals_per_epoch saves_per_epoch"
)
_RL = {
    "dpo": "DPOTrainer", "ipo": "DPOTrainer", "grpo": "GRPOTrainer", "gdpo": "GRPOTrainer", "orpo": "ORPOTrainer",
    "kto": "KTOTrainer", "simpo": "CPOTrainer", "ebft": "EBFTTrainer",
}  # fmt: skip
_REWARD_MODELS = {
    "reward_model": ("RewardTrainer", "sequence-classification"),
    "process_reward_model": ("PRMTrainer", "token-classification"),
}
_ATTENTION_FLAGS = {"flash_attention": "flash_attention_2", "sdp_attention": "sdpa", "eager_attention": "eager"}
_ATTENTIONS = kinds.one_of("eager", "sdpa", "flash_attention_2", "flash_attention_3")
# axolotl adds optimizers of its own, which TrainingArguments would refuse.
_OPTIMIZERS = lazy(r"adamw_(torch(_fused)?|hf)|adafactor|sgd|adagrad|(paged_)?(adamw|lion)_(bnb_)?(8|32)bit")
_NOT_MODELLED = (
    r"deepspeed|deepcompile|fsdp(_config|_version)?|plugins|liger_\w+|\w*cross_entropy|unsloth_\w+|lora_\w+_kernel|"
    r"(xformers|sage|flex|s2)_attention|flash_attn_\w+|flash_optimum|fused_attn_kernel|use_kernels|tiled_mlp|"
    r"(activation|layer)_offloading|selective_checkpointing|torch_compile|fp8|qat|gptq|model_quantization_config|"
    r"quantize_moe_experts|use_onebitllms|unfrozen_parameters|peft_layers_to_transform|peft_layer_replication|peft|"
    r"peft_trainable_token_indices|lora_target_parameters|lora_rank_pattern|lora_model_dir|relora(_steps)?|"
    r"lisa_n_layers|processor_type|image_size|is_multimodal|vllm|trl\.use_vllm|trainer_cls|auto_find_batch_size|"
    r"optim_target_modules|overrides_of_model_config|model_config|do_(causal_lm|bench)_eval|use_eaft|eval_sequence_len"
)
_DEGREES = "sequence_parallel_degree context_parallel_size tensor_parallel_size dp_shard_size expert_parallel_size"


def read_axolotl(config: Config) -> None:
    config.open("trl")
    config.open("bnb_config_kwargs")
    _read_trainer(config)
    _read_steps(config)
    _read_evaluation(config)
    _read_precision(config)
    _read_attention(config)
    _read_rows(config)
    _read_adapter(config)
    read_sharding(config)
    config.cannot_model_if_on(_NOT_MODELLED)
    config.cannot_model(*(name for name in _DEGREES.split() if config.read(name, kinds.count, 1) != 1))


def _read_trainer(config: Config) -> None:
    config.put("trainer.class", config.choose("trainer.class", "rl", kinds.spelled(_RL), "Trainer"), "rl")
    config.put("model.task", "causal-lm")
    for name in config.switched_on(" ".join(_REWARD_MODELS)):
        config.put("trainer.class", _REWARD_MODELS[name][0], name)
        config.put("model.task", _REWARD_MODELS[name][1], name)
    if str(config.values.get("model_type")).endswith("ForCausalLM"):
        config.use("model_type")
    config.take("model.config.num_labels", "num_labels", kinds.count)


def _read_steps(config: Config) -> None:
    batch = config.take("training.per_device_train_batch_size", "micro_batch_size", kinds.count, 1)
    config.take("training.per_device_eval_batch_size", "eval_batch_size", kinds.count, batch)
    config.take("training.gradient_accumulation_steps", "gradient_accumulation_steps", kinds.count, 1)
    if (total := config.read("batch_size", kinds.count)) and not config.given("gradient_accumulation_steps"):
        steps = UNKNOWN if UNKNOWN in (total, batch) else max(total // batch, 1)
        config.put("training.gradient_accumulation_steps", steps, "batch_size")
    config.take("training.learning_rate", "learning_rate", kinds.number)
    config.take("training.max_steps", "max_steps", kinds.number)
    config.take("training.dataloader_num_workers", "dataloader_num_workers", kinds.number)
    config.take("training.ddp_find_unused_parameters", "ddp_find_unused_parameters", kinds.flag)
    optimizer = config.choose("training.optim", "optimizer", _optimizer, "adamw_torch_fused")
    config.put("training.optim", optimizer, "optimizer")
    # `offload` and `offload_disk` are values too.
    checkpoints = config.choose("training.gradient_checkpointing", "gradient_checkpointing", kinds.flag, False)
    config.put("training.gradient_checkpointing", checkpoints, "gradient_checkpointing")
    config.take("training.gradient_checkpointing_kwargs", "gradient_checkpointing_kwargs", kinds.mapping)


def _optimizer(value: object) -> object:
    return value if _OPTIMIZERS.fullmatch(str(value)) else UNKNOWN


def _read_evaluation(config: Config) -> None:
    has_rows = config.switched_on("val_set_size test_datasets")
    config.put("trainer.eval_dataset", bool(has_rows), " ".join(has_rows) or "val_set_size")
    config.put("trainer.compute_metrics", False)
    intervals = config.switched_on("eval_steps evals_per_epoch")
    config.take("training.eval_strategy", "eval_strategy evaluation_strategy", kinds.strategy, "no")
    if not has_rows:
        config.put("training.eval_strategy", "no", "val_set_size")
    elif intervals:
        config.put("training.eval_strategy", "steps", intervals[0])


def _read_precision(config: Config) -> None:
    fp16 = config.read("fp16", kinds.flag, False)
    bf16 = config.read("bf16", lambda value: value if value == "auto" else kinds.flag(value), "auto")
    depends_on_gpu = bf16 == "auto" and not fp16  # a GPU without bfloat16 gets float16 instead
    if bf16 == "auto":
        bf16 = UNKNOWN if fp16 is UNKNOWN else not fp16
    config.put("training.bf16", bf16, "bf16", may_differ=depends_on_gpu)
    config.put("training.fp16", False if bf16 is True else fp16, "fp16", may_differ=depends_on_gpu)
    wide, narrow = config.switched_on("bfloat16"), config.switched_on("fp16 float16 load_in_8bit")
    if bf16 is True or wide:
        config.put("model.dtype", "bfloat16", "bfloat16" if wide else "bf16", may_differ=depends_on_gpu)
    elif UNKNOWN in (bf16, fp16):
        config.put("model.dtype", UNKNOWN, "bf16 fp16")
    else:
        config.put("model.dtype", "float16" if narrow else "float32", " ".join(narrow) or "bf16")


def _read_attention(config: Config) -> None:
    for name in config.switched_on(" ".join(_ATTENTION_FLAGS))[:1]:
        config.put(
            "model.attention", _ATTENTION_FLAGS[name] if config.read(name, kinds.flag) is True else UNKNOWN, name
        )
    attention = config.choose("model.attention", "attn_implementation", _ATTENTIONS)
    config.put("model.attention", attention, "attn_implementation")


def _has_flash_attention(config: Config) -> bool:
    return str(config.settings.get("model.attention")).startswith("flash")


def _read_rows(config: Config) -> None:
    config.take("data.max_length", "sequence_len", kinds.count, 512)
    pads = config.switched_on("pad_to_sequence_len")
    if config.switched_on("sample_packing"):
        # Any other attention keeps the packed rows apart with a mask, as it would padding.
        config.put("data.padded", not _has_flash_attention(config), "sample_packing")
    elif pads:
        config.put("data.padded", True, "pad_to_sequence_len")


def _read_adapter(config: Config) -> None:
    adapter = config.choose("lora.r", "adapter", kinds.one_of("lora", "qlora"))
    # axolotl calls prepare_model_for_kbit_training, and then casts back what that made float32.
    config.put("model.prepare_for_kbit", False)
    for name, needs in (("load_in_4bit", "qlora"), ("load_in_8bit", "lora")):
        if config.switched_on(name):
            # What any other pair does depends on the release.
            config.put(f"quantization.{name}", config.read(name, kinds.flag) if adapter == needs else UNKNOWN, name)
    if config.settings.get("quantization.load_in_4bit"):
        for name, kind, default in (
            ("bnb_4bit_compute_dtype", kinds.dtype, config.settings.get("model.dtype", UNKNOWN)),
            ("bnb_4bit_quant_type", kinds.one_of("nf4", "fp4"), "nf4"),
            ("bnb_4bit_use_double_quant", kinds.flag, True),
        ):
            config.take(f"quantization.{name}", f"bnb_config_kwargs.{name}", kind, default)
    if adapter in ("lora", "qlora"):
        _read_lora(config)
    elif not adapter and config.settings.get("model.dtype") != "float32" and _keeps_float32_embeddings(config):
        config.cannot_model("axolotl's float32 embeddings")


def _keeps_float32_embeddings(config: Config) -> bool:
    """A full fine-tune has them cast back only for an attention that needs it."""
    is_settled = "model.attention" not in config.settings.unresolved and not config.given("fsdp fsdp_config")
    return is_settled and not _has_flash_attention(config)


def _read_lora(config: Config) -> None:
    config.take("lora.r", "lora_r", kinds.count, UNKNOWN)  # axolotl has no default
    config.take("lora.lora_alpha", "lora_alpha", kinds.number)
    config.take("lora.lora_dropout", "lora_dropout", kinds.number, 0.0)
    config.take("lora.modules_to_save", "lora_modules_to_save", kinds.names)
    config.take("lora.use_dora", "peft_use_dora", kinds.flag)
    config.take("lora.use_rslora", "peft_use_rslora", kinds.flag)
    config.put("lora.task_type", "CAUSAL_LM" if config.settings.get("model.task") == "causal-lm" else None)
    targets = config.take("lora.target_modules", "lora_target_modules", kinds.names)
    if is_linear := config.read("lora_target_linear", kinds.flag):
        config.put("lora.target_modules", "all-linear" if is_linear is True else UNKNOWN, "lora_target_linear")
        if re.search("embed|lm_head", str(targets)):  # these come on top of the linear layers
            config.cannot_model("lora_target_modules")
    if config.settings.get("training.gradient_checkpointing"):
        config.put("model.enable_input_require_grads", True)
