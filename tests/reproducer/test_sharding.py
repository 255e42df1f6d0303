import json
import subprocess
import sys
from pathlib import Path

import pytest

from ftlog.base.errors import InputError
from ftlog.run.settings import Settings
from ftlog.sources.config.sharding import read_named_files, use_sharding
from ftlog_probe.device.meta.sharding.layout import NotModelledError, of_deepspeed, of_fsdp
from ftlog_repro.memory.estimate import NoEstimateError, estimate
from ftlog_repro.memory.fit import USUAL_CONTEXT
from ftlog_repro.memory.forecast import forecast
from ftlog_repro.memory.sharded import layout_of

MIB = 1 << 20
RUN = {
    "model.config.model_type": "llama", "model.task": "causal-lm", "model.config.vocab_size": 1000,
    "model.config.num_hidden_layers": 4, "model.config.hidden_size": 4096, "model.config.intermediate_size": 11008,
    "model.config.num_attention_heads": 32, "model.dtype": "bfloat16", "training.bf16": True,
    "training.per_device_train_batch_size": 1, "data.max_length": 64, "gpu.count": 8,
}  # fmt: skip
WEIGHTS = 4 * (4 * 4096 * 4096 + 3 * 4096 * 11008) + 2 * 1000 * 4096
FSDP = {"training.fsdp": "full_shard auto_wrap"}


def zero(stage, **options):
    return {"training.deepspeed": {"zero_optimization": {"stage": stage, "reduce_bucket_size": "auto", **options}}}


def test_the_arithmetic_meets_torchs_own_fsdp():
    script = Path(__file__).with_name("fsdp_peaks.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    real, simulated = map(int, done.stdout.split())
    assert simulated == pytest.approx(real, rel=0.01)


def test_each_stage_of_zero_shards_more(case, attempts):
    first, second, third = (estimate(case(RUN | zero(stage, max_live_parameters=1e8, max_reuse_distance=0)), attempts, "") for stage in (1, 2, 3))  # fmt: skip
    assert first.peak > second.peak > third.peak
    assert (first.uses["weights"], third.uses["weights"]) == pytest.approx((2 * WEIGHTS, 2 * WEIGHTS / 8), rel=0.01)
    assert third.uses["optimizer"] == pytest.approx(12 * WEIGHTS / 8, rel=0.01)


@pytest.mark.parametrize(
    ("values", "bytes_each"),
    [
        (zero(3, offload_optimizer={"device": "cpu"}, offload_param={"device": "cpu"}), 20),
        ({"training.fsdp": "full_shard auto_wrap offload"}, 16),
    ],
    ids=["ZeRO-3", "FSDP"],
)
def test_what_is_offloaded_is_counted_on_the_host(case, attempts, values, bytes_each):
    found = estimate(case(RUN | values | {"data.eval_examples": 16}), attempts, "")
    assert found.offloaded == pytest.approx(bytes_each * WEIGHTS, rel=0.01)
    assert found.uses["weights"] + found.uses["optimizer"] < MIB


def test_fsdp_keeps_whole_gradients_while_the_trainer_accumulates(case, attempts):
    found = estimate(case(RUN | FSDP | {"training.gradient_accumulation_steps": 4}), attempts, "")
    assert found.uses["gradients"] >= 2 * WEIGHTS * 0.9


def test_zero_3_keeps_the_inputs_of_frozen_layers(case, attempts):
    values = RUN | {"lora.r": 8, "data.max_length": 1024, "model.config.vocab_size": 128256}  # peaks at the loss
    whole, sharded = (estimate(case(values | zero(stage)), attempts, "").uses["activations"] for stage in (2, 3))
    assert sharded - whole > 3 * 1024 * 11008 * 2


@pytest.mark.parametrize(("release", "name"), [("5.9.0", "FSDP 1"), ("5.10.0", "FSDP 2")])
def test_fsdps_default_version_follows_the_release(case, release, name):
    assert str(layout_of(case(RUN | FSDP | {"environment.transformers": release}))) == name


def test_a_published_zero_3_run_is_met(case, attempts):
    """Measured by Giles Thomas (gpjt/fine-tune-2024-04, sequence-length-memory-modeling/results-without-env-var.csv)."""
    config = {"zero_optimization": {"stage": 3}, "fp16": {"enabled": True}, "optimizer": {"type": "AdamW"}}
    sizes = {"vocab_size": 151936, "hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 24}
    sizes |= {"model_type": "qwen2", "num_attention_heads": 16, "num_key_value_heads": 16, "tie_word_embeddings": True}
    values = {f"model.config.{name}": value for name, value in sizes.items()} | {
        "model.task": "causal-lm", "training.deepspeed": config, "training.per_device_train_batch_size": 1,
        "data.max_length": 512, "environment.transformers": "4.40.0",
    }  # fmt: skip
    found = estimate(case(values), attempts, "")
    assert (found.peak / MIB, found.reserved / MIB) == pytest.approx((10900, 14270), rel=0.05)
    assert found.assumed["gpu.count"] == 1


def test_the_search_shards_a_run_whose_state_does_not_fit(case, attempts):
    result = forecast(case(RUN | {"gpu.count": 1, "gpu.memory": "6 GiB"}), attempts)
    (sharded,) = [each for each in result.fixes if each.passed and "shard-across-cards" in each.fix.id]
    assert sharded.memory["sharding"].endswith(f"on {sharded.fix.change.set['gpu.count']} GPUs")
    assert result.smallest_gpu == "L4"


def test_an_unknown_number_of_gpus_gives_no_finding(case, attempts):
    values = {key: value for key, value in RUN.items() if key != "gpu.count"} | zero(3) | {"gpu.memory": "6 GiB"}
    result = forecast(case(values), attempts)
    assert (result.verdict, result.finding, "--gpus" in result.doubt) == ("unknown", None, True)


LARGE_LOGITS = RUN | {
    "model.config.num_hidden_layers": 1, "model.config.vocab_size": 128256, "data.max_length": 4096, "lora.r": 8,
    "gpu.count": 1,
}  # fmt: skip


@pytest.mark.parametrize("loop", ["trainer", "manual"])
def test_liger_never_holds_all_the_logits(case, attempts, loop):
    plain, fused = (
        estimate(case(LARGE_LOGITS | {"training.use_liger_kernel": on, "loop": loop}), attempts, "")
        for on in (False, True)
    )
    assert fused.peak < plain.peak - 2 * 4096 * 128256 * 4


def test_fragmentation_is_tested_by_the_replay(case, attempts, reproduced):
    values = RUN | zero(3, reduce_bucket_size=5e8) | {"failure.class": "memory.fragmentation"}
    found = estimate(case(values), attempts, "")
    assert reproduced(values | {"gpu.memory": "80 GiB"}).best.verdict == "inconclusive"
    tight = reproduced(values | {"gpu.memory": f"{found.peak + int(USUAL_CONTEXT) + MIB} bytes"}).best
    assert (tight.verdict, "no piece" in tight.reason) == ("plausible", True)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (zero(0), "ZeRO stage"),
        (zero(3, offload_param={"device": "nvme"}), "goes to the CPU"),
        (zero(3, zero_hpz_partition_size=4), "hpz"),
        (zero(3, sub_group_size="large"), "needs a number"),
        (FSDP | {"training.fsdp_config": {"min_num_params": 1000}}, "by size"),
        (FSDP | {"training.optim": "adafactor"}, "adafactor"),
        (FSDP | {"quantization.load_in_4bit": True, "lora.r": 8}, "quant_storage"),
        ({"training.use_liger_kernel": True, "model.config.model_type": "gemma"}, "Liger"),
    ],
)
def test_what_is_not_modelled_gets_no_number(case, attempts, values, reason):
    with pytest.raises(NoEstimateError, match=reason):
        estimate(case(RUN | values), attempts, "")


def test_fsdps_spellings():
    assert of_fsdp("no_shard", {}, 2) is None
    assert not of_fsdp(True, {"fsdp_sharding_strategy": 2}, 2).reshards
    assert not of_fsdp(True, {"fsdp_version": 2, "fsdp_reshard_after_forward": False}, 2).reshards
    assert of_fsdp("full_shard", {}, 2, default_version=1).layers is None
    with pytest.raises(NotModelledError, match="--gpus"):
        of_fsdp("full_shard", {}, 1)


def test_deepspeeds_auto_values_follow_the_run():
    config = {"fp16": {"enabled": "auto"}, "zero_optimization": {"stage": 3, "stage3_prefetch_bucket_size": "auto"}}
    layout = of_deepspeed(config, 8, "bfloat16", width=100)
    assert (layout.half, layout.prefetch, layout.bucket) == ("bfloat16", 9000, 500_000_000)


def test_an_accelerate_config_gives_the_gpus_the_precision_and_the_stage(tmp_path):
    path, settings = tmp_path / "accelerate.yaml", Settings()
    path.write_text(
        "distributed_type: DEEPSPEED\nnum_processes: '4'\nmixed_precision: bf16\n"
        "deepspeed_config: {zero_stage: 3, offload_optimizer_device: cpu, offload_param_device: none}"
    )
    use_sharding(settings, path)
    layout = of_deepspeed(settings.get("training.deepspeed"), settings.get("gpu.count"))
    assert (layout.stage, layout.gpus, layout.offloads_optimizer, layout.offloads_weights) == (3, 4, True, False)
    assert settings.get("training.bf16")


def test_a_named_file_is_read_beside_the_source(tmp_path, case):
    config, settings = {"zero_optimization": {"stage": 2}}, case({"training.deepspeed": "zero.json"})
    (tmp_path / "zero.json").write_text(json.dumps(config, indent="\t"))
    read_named_files(settings, tmp_path)
    assert settings.get("training.deepspeed") == config


def test_another_file_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(InputError, match="distributed_type"):
        use_sharding(Settings(), tmp_path / "config.json")
