"""Training configs: which tool a file is for, and what that tool makes of it."""

import dataclasses
import json

import pytest
import yaml

from ftlog.base.errors import InputError
from ftlog.run.keys import is_possible
from ftlog.run.settings import Origin
from ftlog.sources.config.reader import read_config
from support import settings_of

TRL = {"model_name_or_path": "org/model", "dataset_name": "org/rows", "learning_rate": 2e-5}
AXOLOTL = {"base_model": "org/model", "datasets": [{"path": "rows.jsonl", "max_length": 77}], "micro_batch_size": 2}
QLORA = AXOLOTL | {"adapter": "qlora", "load_in_4bit": True, "lora_r": 32}
FACTORY = {"model_name_or_path": "org/model", "stage": "sft", "do_train": True, "template": "qwen", "dataset": "rows"}
EXAMPLE = {"model_name_or_path": "org/model", "train_file": "rows.txt", "do_train": True}
V1 = {"model": "org/model", "model_class": "llm", "train_dataset": "rows", "cutoff_len": 64, "micro_batch_size": 1}


def read(options, source="run.yaml"):
    settings = read_config(yaml.safe_dump(options, sort_keys=False), source)
    assert all(map(is_possible, (*settings, *settings.unresolved)))
    return settings


def check(options, expected):
    settings = read(options)
    assert {key: settings.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("options", "tool", "trainer"),
    [
        (TRL, "trl", "SFTTrainer"),
        ({"model_name_or_path": "org/model", "dataset_name": "org/rows"}, "trl", "SFTTrainer"),
        (TRL | {"loss_type": "dft"}, "trl", "SFTTrainer"),
        (TRL | {"do_train": True, "packing": True, "use_peft": True}, "trl", "SFTTrainer"),
        (TRL | {"beta": 0.1}, "trl", "DPOTrainer"),
        (TRL | {"loss_type": ["sigmoid", "sft"]}, "trl", "DPOTrainer"),
        (TRL | {"dataset_name": "org/feedback_binarized"}, "trl", "DPOTrainer"),
        (TRL | {"output_dir": "out/model-sft-dpo"}, "trl", "DPOTrainer"),
        (TRL | {"output_dir": "out/before-dpo", "packing": True}, "trl", "SFTTrainer"),
        (TRL | {"beta": 0.1, "output_dir": "out/orpo"}, "trl", "ORPOTrainer"),
        (TRL | {"beta": 0.1, "num_generations": 8}, "trl", "GRPOTrainer"),
        (TRL | {"beta": 0.1, "desirable_weight": 1.0}, "trl", "KTOTrainer"),
        (TRL | {"center_rewards_coefficient": 0.01}, "trl", "RewardTrainer"),
        (AXOLOTL, "axolotl", "Trainer"),
        (AXOLOTL | {"rl": "ipo"}, "axolotl", "DPOTrainer"),
        (AXOLOTL | {"rl": "grpo"}, "axolotl", "GRPOTrainer"),
        (AXOLOTL | {"reward_model": True}, "axolotl", "RewardTrainer"),
        (FACTORY, "LLaMA-Factory", "Trainer"),
        (FACTORY | {"stage": "pt", "packing": True, "max_length": 9}, "LLaMA-Factory", "Trainer"),
        (FACTORY | {"stage": "dpo", "pref_loss": "orpo"}, "LLaMA-Factory", "ORPOTrainer"),
        (FACTORY | {"stage": "ppo"}, "LLaMA-Factory", "PPOTrainer"),
        (V1, "LLaMA-Factory", None),
        (EXAMPLE | {"task_name": "mrpc", "max_seq_length": 64}, "transformers", "Trainer"),
        (EXAMPLE | {"max_source_length": 64}, "transformers", "Seq2SeqTrainer"),
        ({"model_name": "org/model", "per_device_train_batch_size": 4}, None, None),
        ({"model_name": "org/model", "per_device_train_batch_size": 4, "beta": 0.1}, None, "DPOTrainer"),
    ],
)
def test_the_tool_and_its_trainer_are_inferred_from_the_options(options, tool, trainer):
    check(options, {"trainer.tool": tool, "trainer.class": trainer, "loop": "trainer", "model.name": "org/model"})


@pytest.mark.parametrize(
    "options",
    [
        {"foo": 1, "learning_rate": 0.1},
        {"model_name_or_path": "org/model", "template": "qwen", "infer_backend": "vllm"},
        {"model_name_or_path": "org/model", "adapter_name_or_path": "saves/a", "export_dir": "out"},
        FACTORY | {"do_train": False, "do_predict": True},
        {"model_name_or_path": "org/model", "dataset_name": "org/rows", "max_length": 64, "temperature": 0.7},
        {"model_name_or_path": "org/model", "dataset_name": "org/rows", "batch_size": 32, "learning_rate": 0.1},
        {"distributed_type": "FSDP", "mixed_precision": "bf16", "num_processes": 8},
        {"train_micro_batch_size_per_gpu": 4, "bf16": {"enabled": True}, "zero_optimization": {"stage": 2}},
    ],
)
def test_a_file_that_shows_no_training_gets_no_loop_and_no_defaults(options):
    settings = read(options)
    assert "loop" not in settings
    assert not [key for key in settings if settings[key].origin.kind == "default"]


def test_a_trl_config_says_what_its_script_says():
    config = read(TRL | {"packing": True, "max_length": 4096}).as_dict()
    script = settings_of("""
        from datasets import load_dataset
        from trl import SFTConfig, SFTTrainer
        args = SFTConfig(learning_rate=2e-5, packing=True, max_length=4096)
        SFTTrainer(model="org/model", args=args, train_dataset=load_dataset("org/rows", split="train")).train()
    """).as_dict()
    assert script.items() <= config.items()
    assert script["model.dtype"] == "float32"
    assert config.keys() - script.keys() == {"trainer.tool", "model.task", "model.prepare_for_kbit"}


def test_sft_is_an_assumption_where_nothing_shows_it():
    assert not read(TRL).is_fact("trainer.class")
    assert read(TRL | {"packing": False}).is_fact("trainer.class")
    assert read(TRL, "recipes/kto.yaml").get("trainer.class") == "KTOTrainer"


def test_trls_defaults_are_the_installed_ones():
    trl = pytest.importorskip("trl")
    theirs = {field.name: field.default for field in dataclasses.fields(trl.ModelConfig)}
    names = {
        "lora.r": "lora_r", "lora.lora_alpha": "lora_alpha", "lora.lora_dropout": "lora_dropout", "model.dtype": "dtype",
        "quantization.bnb_4bit_use_double_quant": "use_bnb_nested_quant",
        "quantization.bnb_4bit_quant_type": "bnb_4bit_quant_type",
    }  # fmt: skip
    check(TRL | {"use_peft": True, "load_in_4bit": True}, {key: theirs[name] for key, name in names.items()})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (TRL | {"lora_r": 4}, {"lora.r": None}),
        (TRL | {"use_peft": "yes", "lora_target_modules": ["all-linear"]}, {"lora.target_modules": "all-linear"}),
        (TRL | {"load_in_4bit": True, "torch_dtype": "bfloat16"}, {"quantization.bnb_4bit_compute_dtype": "bfloat16"}),
        (TRL | {"model_init_kwargs": {"dtype": "float16"}}, {"model.dtype": "float16"}),
        (TRL | {"eval_strategy": False}, {"training.eval_strategy": "no", "trainer.eval_dataset": False}),
        (AXOLOTL, {"training.bf16": True, "model.dtype": "bfloat16", "data.max_length": 512}),
        (AXOLOTL, {"training.per_device_eval_batch_size": 2, "training.gradient_checkpointing": False}),
        (AXOLOTL | {"bf16": "auto", "fp16": True}, {"training.bf16": False, "model.dtype": "float16"}),
        (AXOLOTL | {"bf16": False}, {"training.fp16": False, "model.dtype": "float32"}),
        (AXOLOTL | {"batch_size": 16}, {"training.gradient_accumulation_steps": 8}),
        (AXOLOTL | {"adapter": None, "lora_r": 8}, {"lora.r": None}),
        (AXOLOTL | {"evals_per_epoch": 4}, {"training.eval_strategy": "no"}),
        (AXOLOTL | {"evals_per_epoch": 4, "val_set_size": 0.1}, {"training.eval_strategy": "steps"}),
        (AXOLOTL | {"sample_packing": True, "flash_attention": True}, {"data.padded": False, "training.packing": None}),
        (QLORA | {"lora_target_linear": True}, {"lora.target_modules": "all-linear", "lora.r": 32}),
        (QLORA, {"quantization.bnb_4bit_use_double_quant": True, "quantization.bnb_4bit_compute_dtype": "bfloat16"}),
        (FACTORY, {"lora.r": 8, "lora.lora_alpha": 16, "lora.target_modules": "all-linear", "data.max_length": 2048}),
        (FACTORY | {"lora_target": "q_proj, v_proj"}, {"lora.target_modules": ["q_proj", "v_proj"]}),
        (FACTORY | {"lora_target": "all", "flash_attn": "fa2"}, {"model.attention": "flash_attention_2"}),
        (FACTORY | {"gradient_checkpointing": False}, {"training.gradient_checkpointing": True}),
        (FACTORY | {"disable_gradient_checkpointing": True}, {"training.gradient_checkpointing": False}),
        (FACTORY | {"finetuning_type": "full", "bf16": True}, {"model.dtype": "float32", "lora.r": None}),
        (FACTORY | {"finetuning_type": "full", "pure_bf16": True}, {"model.dtype": "auto"}),
        (FACTORY | {"quantization_bit": 4, "fp16": True}, {"quantization.bnb_4bit_compute_dtype": "float16"}),
        (FACTORY | {"quantization_bit": 4, "quantization_method": "hqq"}, {"quantization.load_in_4bit": None}),
        (EXAMPLE | {"block_size": 256}, {"model.task": "causal-lm", "data.max_length": 256, "training.bf16": False}),
        (EXAMPLE | {"task_name": "sst2"}, {"model.task": "sequence-classification", "data.max_length": 128}),
        (EXAMPLE | {"task_name": "ner"}, {"model.task": "token-classification", "data.max_length": None}),
        ({"training": {"fp16": True}, "lora": {"r": 4}}, {"training.fp16": True, "lora.r": 4}),
        ({"lora": {"enabled": False, "r": 4}}, {"lora.r": None}),
        (
            {"generation": {"max_length": 9}, "deepspeed": {"fp16": True}},
            {"data.max_length": None, "training.fp16": None},
        ),
    ],
)
def test_spellings_and_defaults(options, expected):
    check(options, expected)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (QLORA | {"deepspeed": None, "fsdp": [], "gptq": False, "tensor_parallel_size": 1}, None),
        (QLORA | {"deepspeed": "zero3.json", "liger_rope": True}, ["deepspeed", "liger_rope"]),
        (QLORA | {"context_parallel_size": 2}, ["context_parallel_size"]),
        (QLORA | {"optimizer": "muon", "gradient_checkpointing": "offload"}, ["optimizer", "gradient_checkpointing"]),
        (QLORA | {"lora_target_linear": True, "lora_target_modules": ["lm_head"]}, ["lora_target_modules"]),
        (AXOLOTL, ["axolotl's float32 embeddings"]),
        (AXOLOTL | {"flash_attention": True}, None),
        (FACTORY | {"finetuning_type": "freeze", "use_unsloth": True}, ["finetuning_type", "use_unsloth"]),
        (FACTORY | {"stage": "unheard-of"}, ["stage"]),
        (TRL | {"use_vllm": True, "accelerate_config": "zero3"}, ["use_vllm", "accelerate_config"]),
        (TRL | {"use_peft": "${PEFT}"}, ["use_peft"]),
    ],
)
def test_what_is_not_modelled_is_named_as_the_file_spells_it(options, names):
    assert read(options).get("trainer.not_modelled") == names


@pytest.mark.parametrize(
    ("options", "key"),
    [
        (AXOLOTL | {"sequence_len": "${LENGTH}"}, "data.max_length"),
        (AXOLOTL | {"base_model": "${oc.env:MODEL}"}, "model.name"),
        (AXOLOTL | {"bf16": "sometimes"}, "model.dtype"),
        (AXOLOTL | {"rl": "unheard-of"}, "trainer.class"),
        (QLORA | {"adapter": "lora"}, "quantization.load_in_4bit"),
        (TRL | {"max_length": None}, "data.max_length"),
        (TRL | {"per_device_train_batch_size": -1}, "training.per_device_train_batch_size"),
        (FACTORY | {"flash_attn": "fa9"}, "model.attention"),
        (EXAMPLE, "model.task"),
        ({"max_length": "${data.length}"}, "data.max_length"),
    ],
)
def test_a_value_that_cannot_be_resolved_gets_no_default(options, key):
    settings = read(options)
    assert key in settings.unresolved
    assert key not in settings


@pytest.mark.parametrize("base", [TRL | {"use_peft": True}, QLORA, FACTORY, EXAMPLE, {"model_name": "org/model"}])
@pytest.mark.parametrize("odd", [[1, [2]], {"a": {"b": 1}, 3: 4}, -1.5, True, "a b"])
def test_a_value_of_the_wrong_kind_is_never_taken_as_a_size(base, odd):
    names = (
        "stage adapter rl loss_type pref_loss task_name lora_r lora_rank lora_target lora_target_modules batch_size bf16 "
        "micro_batch_size cutoff_len sequence_len max_length quantization_bit model_init_kwargs optimizer output_dir"
    )
    for name in names.split():
        settings = read(base | {name: odd})
        sizes = [
            key for key in ("lora.r", "data.max_length", "training.per_device_train_batch_size") if key in settings
        ]
        assert all(map(settings.number, sizes))


def test_each_value_has_its_line_and_the_rest_is_listed():
    settings = read_config(
        "# sequence_len: 1\nbase_model: org/model\ndatasets:\n  - sequence_len: 2\nsequence_len: 3\n"
        "neftune_noise_alpha: 5\nwandb_project: mine\noutput_dir: out\nlora_r: 8\n",
        "run.yaml",
    )
    assert settings["data.max_length"].origin == Origin("script", "run.yaml", 5, "sequence_len: 3")
    assert settings["training.optim"].origin == Origin("default", "axolotl")
    assert {name: origin.line for name, origin in settings.ignored.items()} == {"neftune_noise_alpha": 6, "lora_r": 9}
    assert not settings.is_seen("training.bf16")  # `auto` depends on the GPU


def test_json_reads_as_yaml_does():
    assert read_config(json.dumps(FACTORY, indent="\t"), "run.json").as_dict() == read(FACTORY).as_dict()


def test_a_file_without_options_is_refused():
    with pytest.raises(InputError, match="no named options"):
        read_config("- 1\n- 2\n", "run.yaml")
