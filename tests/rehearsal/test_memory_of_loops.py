"""Hand-written loops at full size: their evaluation, their batches' lengths, and what is said where they get no verdict."""

import json
import sys

import pytest

from ftlog_probe.core import events
from ftlog_probe.device.meta.remarks import OTHER_TRAINING
from ftlog_probe.observe.sites import name_of
from support import ftlog_command

MIB = 1 << 20
# A row's output takes 1 MiB.
HEAD = """
import torch
from torch import nn
from torch.utils.data import DataLoader
model = nn.Sequential(nn.Embedding(8, 16), nn.Linear(16, 1024)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
def rows(count, batch):
    return DataLoader(torch.ones(count, 256, dtype=torch.long), batch_size=batch)
def step(x):
    optimizer.zero_grad()
    model(x.cuda()).mean().backward()
    optimizer.step()
def train():
    for x in rows(64, 2):
        step(x)
@torch.no_grad()
def evaluate():
    return [model(x.cuda()).mean().item() for x in rows(400, 200)]
"""
# Each with the MiB that it takes.
EVALUATIONS = {
    "evaluate()": 200,
    "train()": 4,
    "with torch.inference_mode(): torch.cat([model(x.cuda()) for x in rows(150, 1)])": 300,
    "sum(model(x.cuda()).square().mean() for x in rows(300, 2))": 300,
    "with torch.no_grad(): [model(x.cuda()).cpu() for x in rows(300, 10)]": 10,
}
GENERATION = """
import torch, transformers as hf
from ftlog_probe.adapters.transformers import generation
from ftlog_probe.device.meta.measurement import simulator
config = hf.LlamaConfig(vocab_size=2048, hidden_size=1024, intermediate_size=64, num_hidden_layers=4, num_attention_heads=8)
model, prompts = hf.AutoModelForCausalLM.from_config(config).eval(), torch.ones(64, 2, dtype=torch.long)
model.generate(prompts.cuda(), max_new_tokens=1)
for tokens, rows, beams in ((3, 64, 1), (99, 64, 1), (3, 16, 4)):
    generation._SIMULATED_TOKENS, ledger = tokens, simulator().ledger
    ledger.restart_peak()
    ids = model.generate(prompts[:rows].cuda(), max_new_tokens=30, num_beams=beams, min_length=tokens % 2)
    print(ledger.peak - ledger.live, *ids.shape)
"""
PADDED = """
import random
random.seed(0)
lengths = [torch.ones(random.randint(64, 16384), dtype=torch.long) for _ in range(40)]
for x in DataLoader(sorted(lengths, key=len), batch_size=2, collate_fn=lambda rows: nn.utils.rnn.pad_sequence(rows, True)):
    step(x)
"""
FAILURES = """
import sys; sys.path.append("site-packages")
import scorer
from ftlog_probe.device.meta.measurement import simulator
train()
torch.set_grad_enabled(False)
for x in torch.ones(2, 1, 4).long():
    ended = model(x.cuda())
1 / 0
for x in torch.ones(9, 1, 4).long():
    cut = model(x.cuda())
    1 / 0
other = nn.Linear(1024, 1024, bias=False).cuda().to("cpu")
before = simulator().ledger.live
scorer.place(other)
print(simulator().ledger.live - before >> 20)
torch.set_grad_enabled(True)
train()
for x in rows(8, 2):
    unstepped = model(x.cuda())
    1 / 0
print("went on")
"""


def rehearse(folder, script):
    (folder / "train.py").write_text(HEAD + script + "\ntorch.save(model.state_dict(), 'model.pt')")
    command = ("rehearse", "--format", "json", "--gpu", "T4", "--", sys.executable, "train.py")
    status, out, errors = ftlog_command(*command, cwd=folder)
    assert out, errors
    return json.loads(out) | {"exit": status}


def test_an_evaluation_is_measured_over_all_its_batches(probed):
    ending = "\nmeasurement.end_stretch()\nprint(max(result.training, result.evaluation) >> 20)\n"
    ending += "result.training = result.evaluation = 0\n"
    script = HEAD + "from ftlog_probe.device.meta import measurement\nresult = measurement.result\n"
    run = probed(script + "".join(line + ending for line in EVALUATIONS), size="full", sites={"later": (False, 0)})
    workspaces = 16
    assert [int(each) - workspaces for each in run.out.split()] == pytest.approx([*EVALUATIONS.values()], abs=8), (
        run.errors
    )


def test_a_few_tokens_give_the_peak_of_a_whole_generation(probed):
    run = probed(GENERATION, size="full")
    assert not run.status, run.errors
    short, whole, beams = ([*map(int, line.split())] for line in run.out.splitlines())
    assert whole[0] * 0.97 < short[0] < whole[0] * 1.1 and beams[0] == pytest.approx(short[0], rel=0.1)
    assert (short[1:], whole[1:], beams[1:]) == ([64, 32], [64, 32], [16, 32])


def test_the_run_goes_on_to_an_evaluation_in_the_last_epoch_and_a_compiled_model_has_a_figure(tmp_path):
    script = "model = torch.compile(model)\nfor epoch in range(5):\n    train()\n    if epoch == 4: evaluate()"
    result = rehearse(tmp_path, script)
    assert (result["exit"], result["memory"]["verdict"]) == (0, "fits"), result["notes"]
    assert result["memory"]["evaluation_peak_bytes"] > 200 * MIB > 30 * MIB > result["memory"]["training_peak_bytes"]


def test_an_evaluation_that_only_real_values_lead_to_leaves_the_fit_open(tmp_path):
    result = rehearse(tmp_path, "train()\nif model[1].weight.sum().item() != 1:\n    evaluate()")
    assert (result["exit"], result["status"], result["memory"]["verdict"]) == (3, "inconclusive", "unknown")
    assert "call at train.py:18 was not measured" in result["notes"][0]


def test_batches_that_grow_reserve_far_more_than_the_largest_takes(tmp_path):
    memory = rehearse(tmp_path, PADDED)["memory"]
    assert (memory["batch_lengths"], memory["verdict"]) == ("varying", "fits")
    assert memory["peak_reserved_bytes"] > 2 * memory["peak_allocated_bytes"]


def test_what_a_failure_cuts_short_is_not_measured_and_a_misled_library_keeps_its_model_on_the_gpu(probed, tmp_path):
    (tmp_path / "site-packages").mkdir()
    scorer = "import torch\ndef place(model): model.to('cuda' if torch.cuda.is_available() else 'cpu')"
    (tmp_path / "site-packages/scorer.py").write_text(scorer)
    (copy := tmp_path / "copy.py").write_text(HEAD + FAILURES)
    lines = enumerate(copy.read_text().splitlines(), 1)
    sites = {text.split()[0]: name_of(str(copy), line) + "+" for line, text in lines if " = model(" in text}
    run = probed(HEAD + FAILURES, size="full", sites=dict.fromkeys(sites.values(), (True, 0)))
    assert run.out == "4\n", run.errors
    *_, measured = run.journal.of(events.Measured)
    assert [name for name, site in sites.items() if site in measured.sites] == ["ended"]
    assert OTHER_TRAINING in measured.notes


def test_a_second_training_that_fails_after_its_first_step_is_not_passed_over(probed):
    script = """
torch.set_grad_enabled(True)
train()
second = torch.optim.AdamW(model.parameters())
for x in rows(8, 2):
    model(x.cuda()).sum().backward()
    second.step()
    1 / 0
print("went on")
"""
    run = probed(HEAD + script, size="full", sites={"a later call": (False, 0)})
    assert "ZeroDivisionError" in run.errors and run.out == ""
