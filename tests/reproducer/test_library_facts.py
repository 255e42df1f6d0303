"""What ftlog says of the libraries, held against the installed ones."""

import pytest
import torch
import transformers

from ftlog.run import models
from ftlog_repro.proof.preflight import preflight

BF16 = {
    "failure.class": "precision.bf16-unsupported", "model.name": "distilgpt2", "model.task": "causal-lm",
    "training.bf16": True,
}  # fmt: skip
GEMMA = {
    "model.name": "google/gemma-2-2b-it", "model.task": "causal-lm", "lora.r": 8, "model.dtype": "bfloat16",
    "training.per_device_train_batch_size": 1, "data.max_length": 4096, "data.padded": False,
    "environment.transformers": "5.21.0",
}  # fmt: skip


@pytest.mark.parametrize("model_type", sorted({*models.FAMILIES, *models.WITHOUT_SDPA}))
def test_sdpa_is_refused_where_transformers_refuses_it(case, model_type):
    kind = transformers.MODEL_MAPPING[transformers.CONFIG_MAPPING[model_type]]
    settings = case({"model.config.model_type": model_type})
    assert models.refuses_sdpa(settings, transformers.__version__) != kind._supports_sdpa


def test_torch_counts_emulated_bf16():
    assert torch.cuda.is_bf16_supported.__defaults__ == (True,)


@pytest.mark.parametrize(
    ("values", "verdict", "assumed"),
    [
        ({"gpu.name": "T4"}, "plausible", "environment.torch"),
        ({"gpu.name": "T4", "environment.torch": "2.6.0"}, "inconclusive", None),
        ({"gpu.name": "T4", "environment.torch": "2.6.0", "environment.transformers": "4.31.0"}, "plausible", None),
        ({"gpu.name": "A100", "gpu.count": 0}, "plausible", None),
    ],
)
def test_bf16_is_refused_by_older_releases_or_without_a_gpu(reproduced, values, verdict, assumed):
    best = reproduced(BF16 | values).best
    assert (best.verdict, best.has_assumed_fault) == (verdict, bool(assumed)), best.reason
    assert assumed is None or assumed in best.assumed
    assert any(tested.passed for tested in best.fixes) == (verdict == "plausible")


def test_check_foresees_that_sdpa_is_refused(case, attempts):
    found = preflight(case(GEMMA | {"model.attention": "sdpa", "data.max_length": 64}), None, attempts).findings
    assert [(each.class_id, each.fixes[0].id) for each in found] == [("env.flash-attention", "use-eager")]


def test_the_search_gives_gemma_2_flash_attention(case, attempts):
    first = preflight(case(GEMMA | {"gpu.name": "A100 40GB"}), None, attempts).memory.fixes[0]
    assert (first.passed, first.fix.code) == (True, 'attn_implementation="flash_attention_2"'), first.detail
