"""Everything that only a GPU runs: `pytest -m gpu`. It is offline, and each attempt pays for its own imports."""

import pytest

from ftlog_repro.standin.local_gpu import usable_gpu

needs_gpu = pytest.mark.skipif(not usable_gpu(), reason="no usable GPU")
SMALL = {
    "model.config.model_type": "llama",
    "model.config.vocab_size": 200,
    "model.task": "causal-lm",
    "tokenizer.length": 200,
}
# The settings, the logged message and the verdict. A fault in code that the stand-in has to act out is only plausible.
FAULTS = {
    "index.token-id": (
        {"tokenizer.added_tokens": ["[PAD]"], "model.resize_token_embeddings": False},
        "RuntimeError: CUDA error: device-side assert triggered",
        "confirmed",
    ),
    "precision.unscale-fp16": (
        {"training.fp16": True, "model.dtype": "float16"},
        "ValueError: Attempting to unscale FP16 gradients.",
        "confirmed",
    ),
    "device.generator": (
        {"environment.default_device": "cuda", "loop": "manual"},
        "RuntimeError: Expected a 'cuda' device type for generator but found 'cpu'",
        "confirmed",
    ),
    "device.pin-memory": (
        {"data.on_device": True},
        "RuntimeError: cannot pin 'torch.cuda.LongTensor' only dense CPU tensors can be pinned",
        "plausible",
    ),
    "device.tensor-mismatch": (
        {"data.moved_to_device": False, "loop": "manual"},
        "RuntimeError: Expected all tensors to be on the same device",
        "plausible",
    ),
    "quant.no-adapter": (
        {"quantization.load_in_4bit": True},
        "ValueError: You cannot perform fine-tuning on purely quantized models.",
        "confirmed",
    ),
}


@pytest.mark.parametrize("class_id", FAULTS)
def test_the_pretend_gpu_gives_what_the_real_one_must(reproduced, class_id):
    """So that the test below asks for no verdict that cannot be had."""
    values, message, verdict = FAULTS[class_id]
    assert reproduced(SMALL | values | {"failure.class": class_id, "failure.message": message}).best.verdict == verdict


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("class_id", FAULTS)
def test_the_real_failure_is_met(reproduced, class_id):
    values, message, verdict = FAULTS[class_id]
    best = reproduced(SMALL | values | {"failure.class": class_id, "failure.message": message}, engine="cuda").best
    assert (best.verdict, best.engine) == (verdict, "cuda"), best.reason
    assert any(tested.passed for tested in best.fixes)


@pytest.mark.gpu
@needs_gpu
def test_a_capped_run_is_out_of_memory_and_its_fix_is_not(reproduced):
    values = {"model.name": "distilgpt2", "model.task": "causal-lm", "data.max_length": 1024, "gpu.memory": "4 GiB"}
    values |= {"training.per_device_train_batch_size": 16, "failure.class": "memory.train-step"}
    best = reproduced(values, engine="cuda").best
    assert (best.engine, best.fixes[0].passed) == ("cuda", True), best.fixes[0].detail
    assert "it runs out of memory" in best.observations[-1]


def test_the_cuda_engine_runs_the_script_as_it_is(attempts, case):
    """With no GPU the same script takes the CPU, so all but CUDA itself is tried here."""
    faulty = attempts.run(case(SMALL | FAULTS["index.token-id"][0]), "cuda", "")
    assert (faulty.fails_with("index.token-id"), attempts.run(case(SMALL), "cuda", "").passed) == (True, True)
