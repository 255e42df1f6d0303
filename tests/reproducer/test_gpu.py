"""Everything that only a GPU runs: `pytest -m gpu`. It is offline, and each attempt pays for its own imports."""

import pytest

from ftlog.diagnosis.rules.library import built_in
from ftlog_repro.proof.reproduce import reproduce
from ftlog_repro.standin.engines import usable_card

needs_gpu = pytest.mark.skipif(not usable_card(), reason="no usable GPU")
SMALL = {
    "model.config.model_type": "llama",
    "model.config.vocab_size": 200,
    "model.task": "causal-lm",
    "tokenizer.length": 200,
}
FAULTS = {
    "index.token-id": {"tokenizer.added_tokens": ["[PAD]"], "model.resize_token_embeddings": False},
    "precision.unscale-fp16": {"training.fp16": True, "model.dtype": "float16"},
    "device.generator": {"environment.default_device": "cuda", "loop": "manual"},
    "device.pin-memory": {"data.on_device": True},
    "device.tensor-mismatch": {"data.moved_to_device": False, "loop": "manual"},
    "quant.no-adapter": {"quantization.load_in_4bit": True},
}


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("class_id", FAULTS)
def test_the_real_failure_is_confirmed(lab, case, class_id):
    best = reproduce(case(SMALL | FAULTS[class_id] | {"failure.class": class_id}), built_in(), lab, engine="cuda").best
    assert (best.verdict, best.engine) == ("confirmed", "cuda"), best.reason
    assert any(tested.passed for tested in best.fixes)


@pytest.mark.gpu
@needs_gpu
def test_a_capped_run_is_out_of_memory_and_its_fix_is_not(lab, case):
    values = {"model.name": "distilgpt2", "model.task": "causal-lm", "data.max_length": 1024, "gpu.memory": "4 GiB"}
    values |= {"training.per_device_train_batch_size": 16, "failure.class": "memory.train-step"}
    best = reproduce(case(values), built_in(), lab, engine="cuda").best
    assert (best.engine, best.fixes[0].passed) == ("cuda", True), best.fixes[0].detail
    assert "it runs out of memory" in best.observations[-1]


def test_a_job_in_a_process_of_its_own_runs_too(lab):
    """The GPU's way of starting a job, with the CPU's machine in it."""
    assert lab.perform("run", on_gpu=True, spec={"facts": SMALL}, engine="cpu").result["learnt"]
