"""What is decided around a run on a real GPU. None of it needs one."""

import re

import pytest

from ftlog.base.sizes import GIB
from ftlog.diagnosis.findings import Fix
from ftlog.diagnosis.rules.library import built_in
from ftlog_repro import results
from ftlog_repro.memory.estimate import full_size_plan
from ftlog_repro.proof import real_gpu as real
from ftlog_repro.proof.real_gpu import weighed
from ftlog_repro.standin import script
from ftlog_repro.standin.local_gpu import LocalGpu
from ftlog_repro.standin.worker import Outcome

IDLE_H100 = LocalGpu("NVIDIA H100 80GB HBM3", 81559 << 20, 80995 << 20)
FITS = Outcome(0, b"The peak in bytes:\n1073741824\n")
RUNS_OUT = Outcome(1, b"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB")
BREAKS = Outcome(1, b"ImportError: bitsandbytes")
TIMES_OUT = Outcome(1, b"", "it passed the time limit")


@pytest.fixture
def completed(case, attempts):
    return lambda values: attempts.facts.complete(case({"model.name": "distilgpt2"} | values))


@pytest.mark.parametrize(
    ("class_id", "values", "verdict"),
    [
        ("precision.bf16-unsupported", {"gpu.name": "T4"}, "inconclusive"),
        ("precision.bf16-unsupported", {"gpu.name": "A100", "gpu.count": 0}, "inconclusive"),
        ("precision.bf16-unsupported", {"gpu.name": "A100"}, "refuted"),
        ("device.generator", {"environment.accelerate": "0.30.0"}, "inconclusive"),
        ("index.token-id", {"gpu.name": "T4"}, "refuted"),
    ],
)
def test_a_gpu_refutes_only_what_it_shares_with_the_case(completed, class_id, values, verdict):
    passed = results.Hypothesis(class_id, "refuted", "It passes.", "cuda")
    assert weighed(passed, built_in().find(class_id), completed(values), IDLE_H100).verdict == verdict


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"gpu.name": "H100"}, None),
        ({"gpu.name": "RTX 4090"}, None),
        ({}, "unknown"),
        ({"gpu.name": "H200"}, "free"),
        ({"gpu.name": "T4"}, "not of the same kind"),
        ({"gpu.name": "H100", "environment.transformers": "4.40.0"}, "transformers 4.40.0"),
        ({"gpu.name": "H100", "model.name": "google/gemma-2-9b", "model.attention": "flash_attention_2"}, "flash-attn"),
        ({"gpu.name": "H100", "training.fsdp": "full_shard"}, "sharding"),
    ],
)
def test_the_real_run_starts_where_it_can_speak_for_the_case(completed, values, reason):
    found = real.obstacle(completed(values), IDLE_H100)
    assert reason in found if reason else found is None


def test_the_script_leaves_room_for_the_context(completed, attempts):
    written = script.write(full_size_plan(completed({"gpu.memory": "16 GiB"}), attempts))
    assert 15 * GIB < int(re.search(r"room = (\w+)", written)[1]) < 15.7 * GIB


@pytest.mark.parametrize(
    ("outcome", "verdicts", "engine"),
    [
        (FITS, ["plausible", "inconclusive", "inconclusive", "refuted"], "cuda"),
        (RUNS_OUT, ["confirmed", "plausible", "plausible", "plausible"], "cuda"),
        (BREAKS, list(results.VERDICTS), "simulated"),
    ],
)
def test_a_real_run_moves_the_simulated_verdict(outcome, verdicts, engine):
    run = real.real_run_of(outcome, 16 * GIB)
    after = [
        real.after_real_run(results.Hypothesis("memory.train-step", verdict, "", "simulated"), run)
        for verdict in results.VERDICTS
    ]
    assert [(each.verdict, each.engine) for each in after] == [(verdict, engine) for verdict in verdicts]
    assert all(run.sentence in " ".join((each.reason, *each.observations)) for each in after)


@pytest.mark.parametrize(("outcome", "passed"), [(FITS, True), (RUNS_OUT, False), (BREAKS, True), (TIMES_OUT, True)])
def test_only_running_out_of_memory_fails_a_fix(outcome, passed):
    simulated = results.TestedFix(Fix("smaller-batch", "Halve it.", "Slower."), True, "It fits.")
    assert real.fix_after_real_run(simulated, real.real_run_of(outcome, 16 * GIB)).passed is passed
