import json

import pytest

from ftlog.diagnosis.rules.library import built_in
from ftlog_repro.memory.estimate import NoEstimateError, estimate
from ftlog_repro.memory.fit import fit_of
from support import ftlog_command

GIB = 1 << 30
GPT2 = {
    "model.name": "gpt2",
    "model.task": "causal-lm",
    "environment.transformers": "4.48.1",
    "data.padded": False,
    "loop": "trainer",
}
EVALUATING = GPT2 | {
    "training.per_device_train_batch_size": 1, "training.per_device_eval_batch_size": 1, "training.fp16": True,
    "training.eval_strategy": "steps", "trainer.compute_metrics": True, "data.max_length": 256, "gpu.memory": "24 GiB",
    "failure.class": "memory.eval-logits",
    # 100 samples of float32 logits, joined while 99 are held beside the weights and AdamW's two moments.
    "failure.requested": "4.79 GiB", "failure.allocated": "6.20 GiB",
}  # fmt: skip
TRAINING = GPT2 | {
    "training.per_device_train_batch_size": 16,
    "data.max_length": 1024,
    "failure.class": "memory.train-step",
}


def test_the_logged_figures_confirm_collected_logits(reproduced):
    best = reproduced(EVALUATING).best
    assert (best.verdict, best.engine, best.memory["place"]) == ("confirmed", "simulated", "at evaluation sample 100")
    assert [(tested.fix.id, tested.passed) for tested in best.fixes] == [
        ("reduce-logits", True),
        ("eval-accumulation", False),
    ]
    assert "host RAM" in best.fixes[1].detail


def test_a_request_that_every_layer_makes_is_not_pinned_to_one(reproduced):
    # The feed-forward layers' 4 x 512 x 3072 float32 values are 24 MiB.
    values = {"model.config.num_hidden_layers": 96, "training.per_device_train_batch_size": 4, "data.max_length": 512}
    logged = {"failure.requested": "24.00 MiB", "failure.allocated": "22.00 GiB", "gpu.memory": "23 GiB"}
    best = reproduced(TRAINING | values | logged).best
    assert best.verdict == "confirmed"
    assert any("is the nearest of" in sentence for sentence in best.observations)


def test_other_figures_do_not_confirm(reproduced):
    best = reproduced(EVALUATING | {"data.max_length": 1000}).best
    assert best.verdict == "plausible"
    assert any("No simulated allocation matches" in sentence for sentence in best.observations)


def test_a_run_that_fits_refutes(reproduced):
    assert (
        reproduced(EVALUATING | {"trainer.preprocess_logits_for_metrics": True, "data.eval_examples": 100}).best.verdict
        == "refuted"
    )


@pytest.mark.parametrize("class_id", [rule.class_id for rule in built_in() if rule.experiment.phases])
def test_each_class_is_reproduced_fixed_and_refuted(reproduced, class_id):
    values = EVALUATING | {"data.eval_examples": 100} if class_id == "memory.eval-logits" else TRAINING
    values = {key: value for key, value in values.items() if not key.startswith("failure.")}
    values |= {"failure.class": class_id, "model.config.num_hidden_layers": 2}
    full, roomy = (reproduced(values | {"gpu.memory": size}).best for size in ("8 GiB", "80 GiB"))
    assert (full.verdict, full.fixes[0].passed, roomy.verdict) == ("plausible", True, "refuted")


def test_the_cheapest_fix_keeps_the_effective_batch(reproduced):
    best = reproduced(TRAINING | {"gpu.name": "RTX 4090"}).best
    change = best.fixes[0].fix.change.set
    assert (best.verdict, best.fixes[0].passed) == ("plausible", True)
    assert change["training.per_device_train_batch_size"] * change["training.gradient_accumulation_steps"] == 16
    assert change["training.per_device_train_batch_size"] > 1


def test_a_hand_written_loop_gets_code_that_needs_no_trainer(reproduced):
    fixes = reproduced(TRAINING | {"gpu.name": "RTX 4090", "loop": "manual"}).best.fixes
    code = "\n".join(tested.fix.code for tested in fixes)
    assert ("DataLoader(" in code, "gradient_checkpointing_enable()" in code, "per_device" in code) == (
        True,
        True,
        False,
    )


def test_the_result_is_changed_only_when_nothing_else_fits(reproduced):
    fixes = reproduced(TRAINING | {"gpu.memory": "2560 MiB"}).best.fixes
    assert fixes[0].passed
    assert "Changes the result" in fixes[0].fix.cost
    assert any(not tested.passed and "Changes" not in tested.fix.cost for tested in fixes)


def test_a_long_evaluation_is_extrapolated(case, attempts):
    found = estimate(case(EVALUATING | {"data.eval_examples": 5000}), attempts, "")
    logits = 5000 * 256 * 50257 * 4
    assert found.uses["collected predictions"] == pytest.approx(2 * logits, rel=0.01)
    assert found.host == pytest.approx(logits, rel=0.01)


def test_full_fine_tuning_holds_four_copies_of_the_weights(case, attempts):
    uses = estimate(case(GPT2 | {"data.max_length": 8, "training.optim": "adamw_torch_fused"}), attempts, "").uses
    assert uses["weights"] + uses["gradients"] + uses["optimizer"] == pytest.approx(4 * 4 * 124_439_808, rel=0.1)


def test_several_gpus_keep_a_second_copy_of_the_gradients(case, attempts):
    one, two = (estimate(case(GPT2 | {"data.max_length": 8, "gpu.count": count}), attempts, "") for count in (1, 2))
    assert two.peak - one.peak == 4 * 124_439_808


SMALL = {"model.config.vocab_size": 1000, "model.config.num_hidden_layers": 2, "data.max_length": 64}
LLAMA = SMALL | {"model.config.model_type": "llama", "model.task": "causal-lm", "lora.r": 8}
KINDS = {
    "8-bit": LLAMA | {"quantization.load_in_8bit": True, "training.gradient_checkpointing": True},
    "SFT": LLAMA | {"trainer.class": "SFTTrainer", "trainer.peft_config": True, "quantization.load_in_4bit": True},
    "manual": LLAMA | {"loop": "manual", "training.bf16": True},
    "encoder": SMALL | {"model.config.model_type": "bert", "model.task": "sequence-classification", "training.optim": "adafactor"},
    "seq2seq": {"model.name": "t5-small", "model.task": "seq2seq", "data.eval_examples": 16, "data.max_length": 64},
}  # fmt: skip


@pytest.mark.parametrize("values", KINDS.values(), ids=KINDS)
def test_longer_rows_take_more_memory(case, attempts, values):
    short, long = (estimate(case(values | {"data.max_length": length}), attempts, "") for length in (64, 512))
    assert short.uses["weights"] < short.peak < long.peak


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"training.deepspeed": "zero3.json"}, "DeepSpeed"),
        ({"training.fsdp": "full_shard"}, "FSDP"),
        ({"model.attention": "flex_attention"}, "flex_attention"),
        ({"model.loader": "unsloth"}, "unsloth"),
        ({"training.optim": "galore_adamw"}, "galore_adamw"),
        ({"model.name": "someone/private-llama"}, "sizes are unknown"),
    ],
)
def test_what_is_not_modelled_gets_no_number(case, attempts, values, reason):
    with pytest.raises(NoEstimateError, match=reason):
        estimate(case(GPT2 | values), attempts, "")


def test_near_the_limit_is_marginal():
    assert [fit_of(size * GIB, 16 * GIB) for size in (12, 15.28, 15.9)] == ["fits", "marginal", "exceeds"]


GEMMA = {
    "model.name": "google/gemma-2-2b-it", "model.task": "causal-lm", "model.config.num_hidden_layers": 4, "lora.r": 8,
    "model.dtype": "bfloat16", "training.per_device_train_batch_size": 1, "data.max_length": 4096, "data.padded": False,
}  # fmt: skip


def test_gemma_2_keeps_its_scores_only_where_its_attention_is_eager(case, attempts):
    def peak(release, attention=None):
        values = GEMMA | {"environment.transformers": release} | ({"model.attention": attention} if attention else {})
        return estimate(case(values), attempts, "").peak

    scores = 4 * 8 * 4096 * 4096 * 4
    assert peak("5.21.0") == peak("5.21.0", "eager") > peak("5.21.0", "flash_attention_2") + scores
    assert peak("5.20.0") < peak("5.21.0") - scores
    assert peak("4.47.1") > peak("4.48.0") + scores


SCRIPT = """
from datasets import load_dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForLanguageModeling, Trainer, TrainingArguments
tokenizer = AutoTokenizer.from_pretrained("distilgpt2")
{pad}
model = AutoModelForCausalLM.from_pretrained("distilgpt2")
rows = load_dataset("text", data_files="a.txt")["train"]
rows = rows.map(lambda batch: tokenizer(batch["text"], truncation=True, max_length=1024), batched=True)
arguments = TrainingArguments("out", per_device_train_batch_size=8)
Trainer(model, arguments, DataCollatorForLanguageModeling(tokenizer, mlm=False), rows).train()
"""


def checked(tmp_path, pad, *options):
    (tmp_path / "train.py").write_text(SCRIPT.format(pad=pad))
    return ftlog_command("check", tmp_path / "train.py", *options)


def test_check_foresees_a_crash_and_a_full_gpu(tmp_path):
    status, out, _ = checked(tmp_path, "", "--gpu", "RTX 2080", "--format", "json")
    result = json.loads(out)
    assert (status, result["memory"]["verdict"]) == (1, "exceeds")
    assert [finding["class"] for finding in result["findings"]] == ["data.no-pad-token", "memory.train-step"]
    assert result["findings"][1]["fixes"][0]["id"] == "smaller-batch"


def test_check_passes_a_sound_script(tmp_path):
    status, out, _ = checked(tmp_path, "tokenizer.pad_token = tokenizer.eos_token", "--gpu-memory", "80GiB")
    assert (status, "ok: no failure foreseen" in out.splitlines()) == (0, True)


def test_a_check_that_was_stopped_is_not_ok(tmp_path):
    status, out, error = checked(tmp_path, "tokenizer.pad_token = tokenizer.eos_token", "--timeout", "0.01")
    assert (status, out, "--timeout" in error) == (3, "", True)


def test_check_refuses_a_case_with_no_run(tmp_path):
    (tmp_path / "case.yaml").write_text("version: 1")
    status, _, error = ftlog_command("check", tmp_path / "case.yaml")
    assert (status, "no training run" in error) == (2, True)


@pytest.mark.parametrize(
    ("options", "words"), [(["--gpu", "Voodoo 3"], "--gpu-memory"), (["--gpu-memory", "lots"], "16GiB")]
)
def test_check_refuses_a_gpu_that_it_cannot_size(tmp_path, options, words):
    status, _, error = checked(tmp_path, "", *options)
    assert status == 2
    assert words in error


QWEN_7B = {
    "model.name": "Qwen/Qwen2.5-7B-Instruct", "model.dtype": "float16", "model.attention": "eager", "loop": "manual",
    "model.prepare_for_kbit": True, "quantization.load_in_4bit": True, "quantization.bnb_4bit_compute_dtype": "float16",
    "training.per_device_train_batch_size": 1, "data.max_length": 1024, "gpu.name": "T4", "environment.transformers": "5.0.0",
}  # fmt: skip
MISTRAL = {
    "model.name": "mistralai/Mistral-7B-v0.1", "model.dtype": "bfloat16", "model.attention": "flash_attention_2",
    "lora.lora_dropout": 0.1, "training.per_device_train_batch_size": 4, "data.max_length": 4096, "gpu.name": "A100 80GB",
    "environment.transformers": "4.48.1",
}  # fmt: skip
# Peaks in MiB, as measured by Anassbzdd/fitcheck (data/measurements/final-t4-20260921.json) and by
# foundation-model-stack/fms-acceleration (scripts/benchmarks/refs/a100_80gb.csv).
PUBLISHED = [(QWEN_7B, 10584.8), (MISTRAL, 25467.5)]


@pytest.mark.parametrize(("values", "measured"), PUBLISHED, ids=["QLoRA on a T4", "LoRA on an A100"])
def test_a_published_peak_is_met(case, attempts, values, measured):
    shared = {"lora.r": 16, "lora.target_modules": ["q_proj", "k_proj", "v_proj", "o_proj"], "model.task": "causal-lm"}
    found = estimate(case(shared | values | {"training.gradient_checkpointing": True}), attempts, "")
    assert found.peak / 2**20 == pytest.approx(measured, rel=0.02)
