"""The memory of the user's own command, at full size."""

import json
import sys

import pytest
import transformers as hf
from tokenizers import Tokenizer, models

from support import ftlog_command

VOCABULARY = 2048
TRAIN = """
import torch, transformers as hf
BATCH = 8
model = hf.AutoModelForCausalLM.from_pretrained("base", dtype=torch.bfloat16)
rows = [{"input_ids": [5] * 256, "labels": [5] * 256}] * 24
arguments = hf.TrainingArguments("out", per_device_train_batch_size=BATCH, bf16=True, save_strategy="no")
hf.Trainer(model, arguments, train_dataset=rows).train()
"""
CASE = """
version: 1
model: {name: base, task: causal-lm, dtype: bfloat16}
training: {per_device_train_batch_size: 8, bf16: true}
data: {max_length: 256}
"""
# 64 x 256 tokens x 8,192 features x 2 bytes are 256 MiB. The memory in use is that of the stand-in run.
OUT_OF_MEMORY = """Traceback (most recent call last):
  File "/venv/lib/python3.11/site-packages/transformers/trainer.py", line 1900, in training_step
    loss = self.compute_loss(model, inputs)
  File "/venv/lib/python3.11/site-packages/transformers/models/llama/modeling_llama.py", line 170, in forward
    down_proj = self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x))
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 256.00 MiB. GPU 0 has a total capacity of 3.81 GiB of \
which 120.00 MiB is free. Of the allocated memory 3.22 GiB is allocated by PyTorch, and 21.00 MiB is reserved by PyTorch \
but unallocated.
"""
DPO = """
import datasets, trl
rows = datasets.Dataset.from_list([{"prompt": "a", "chosen": "a" * (40 if n == 20 else 2), "rejected": "b"} for n in range(32)])
trl.DPOTrainer("base", args=trl.DPOConfig("out", per_device_train_batch_size=2, save_strategy="no"), train_dataset=rows).train()
"""


@pytest.fixture
def project(tmp_path):
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 2, "num_attention_heads": 16}
    config = hf.LlamaConfig(vocab_size=VOCABULARY, architectures=["LlamaForCausalLM"], **sizes)
    config.save_pretrained(tmp_path / "base")
    letters = Tokenizer(models.BPE({"<pad>": 0, "<s>": 1, "</s>": 2, "a": 3, "b": 4}, []))
    hf.PreTrainedTokenizerFast(tokenizer_object=letters, pad_token="<pad>", eos_token="</s>").save_pretrained(
        tmp_path / "base"
    )
    (tmp_path / "train.py").write_text(TRAIN)
    return tmp_path


def ftlog(folder, command, *options, launcher=(sys.executable,)):
    rest = ("--", *launcher, "train.py") if command == "rehearse" else ()
    status, out, errors = ftlog_command(command, "--format", "json", *options, *rest, cwd=folder)
    assert out, errors
    return json.loads(out) | {"exit": status}


def test_a_plain_trainer_has_the_same_peak_rehearsed_and_rebuilt(project):
    (project / "case.yaml").write_text(CASE)
    rebuilt = ftlog(project, "check", "case.yaml", "--gpu", "A100")["memory"]["peak_allocated_bytes"]
    result = ftlog(project, "rehearse", "--gpu", "A100")
    assert result["memory"]["peak_allocated_bytes"] == pytest.approx(rebuilt, rel=0.01)
    assert (result["exit"], result["memory"]["verdict"], result["memory"]["largest_batch"]) == (0, "fits", [8, 256])


def test_the_gpu_that_was_simulated_can_be_the_smallest_that_would_do(project):
    memory = ftlog(project, "rehearse", "--gpu", "T4")["memory"]
    assert (memory["verdict"], memory["smallest_card"]) == ("fits", "T4")


def test_a_command_that_is_too_large_gets_a_smaller_batch_with_as_many_rows_in_a_step(project):
    (project / "train.py").write_text(TRAIN.replace("BATCH = 8", "BATCH = 64").replace("* 24", "* 128"))
    result = ftlog(project, "rehearse", "--gpu", "A100", "--gpu-memory", "5GiB", "--patch", "fix.diff")
    assert (result["exit"], result["memory"]["verdict"], result["findings"][0]["class"]) == (
        1,
        "exceeds",
        "memory.train-step",
    )
    diff = (project / "fix.diff").read_text()
    assert "+BATCH = 32" in diff and "gradient_accumulation_steps=2" in diff


def test_the_largest_batch_and_length_are_those_that_check_finds(project):
    (project / "case.yaml").write_text(CASE)
    options = ("--gpu", "A100", "--gpu-memory", "5GiB", "--largest")
    rebuilt, rehearsed = ftlog(project, "check", "case.yaml", *options), ftlog(project, "rehearse", *options)
    for key, own in (("fits_up_to_batch", 8), ("fits_up_to_length", 256)):
        assert own < rehearsed["memory"][key] == rebuilt["memory"][key]


def test_a_logged_allocation_is_confirmed_only_by_the_command_that_makes_it(project):
    (project / "train.py").write_text(TRAIN.replace("BATCH = 8", "BATCH = 64").replace("* 24", "* 128"))
    (project / "oom.log").write_text(OUT_OF_MEMORY)
    assert ftlog(project, "rehearse", "--against", "oom.log")["verdict"] == "confirmed"
    (project / "train.py").write_text(TRAIN.replace("BATCH = 8", "BATCH = 2"))
    assert ftlog(project, "rehearse", "--against", "oom.log")["verdict"] == "refuted"


def test_dpo_holds_its_reference_model_and_is_measured_on_the_one_long_row(project):
    (project / "train.py").write_text(DPO)
    memory = ftlog(project, "rehearse", "--gpu", "A100")["memory"]
    weights = 2 * VOCABULARY * 2048 + 2 * (4 * 2048 * 2048 + 3 * 2048 * 8192)
    assert memory["uses"]["weights"] == pytest.approx(2 * 4 * weights, rel=0.01)
    assert memory["largest_batch"] == [4, 42]


@pytest.mark.parametrize(
    ("config", "sharding", "liger"),
    [
        ("distributed_type: DEEPSPEED\ndeepspeed_config: {zero_stage: 3}", "ZeRO-3", True),
        (
            "distributed_type: FSDP\nfsdp_config: {fsdp_version: 2, fsdp_activation_checkpointing: true,"
            " fsdp_reshard_after_forward: true, fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP}",
            "FSDP",
            False,
        ),
    ],
    ids=["zero", "fsdp"],
)
def test_sharding_from_the_launchers_config_gives_the_peak_that_check_gives(project, config, sharding, liger):
    (project / "GPUs.yaml").write_text(f"num_processes: 4\nmixed_precision: bf16\n{config}\n")
    (project / "case.yaml").write_text(CASE.replace("bf16: true", f"bf16: true, use_liger_kernel: {liger}"))
    (project / "train.py").write_text(TRAIN.replace("bf16=True", f"bf16=True, use_liger_kernel={liger}"))
    rebuilt = ftlog(project, "check", "case.yaml", "--gpu", "A100", "--sharding", "GPUs.yaml")["memory"]
    launcher = (sys.executable, "-m", "accelerate.commands.launch", "--config_file", "GPUs.yaml")
    result = ftlog(project, "rehearse", "--gpu", "A100", launcher=launcher)
    assert result["memory"], result["not_exercised"]
    assert result["memory"]["sharding"] == rebuilt["sharding"] and sharding in rebuilt["sharding"]
    assert result["memory"]["peak_allocated_bytes"] == pytest.approx(rebuilt["peak_allocated_bytes"], rel=0.01)


def test_a_tracker_that_is_switched_off_does_not_cost_the_figure(project):
    (project / "train.py").write_text(TRAIN.replace("save_strategy=", 'report_to="dagshub", save_strategy='))
    result = ftlog(project, "rehearse", "--gpu", "A100")
    assert "logging to dagshub" in json.dumps(result)
    assert result["memory"]["peak_allocated_bytes"] > 0
