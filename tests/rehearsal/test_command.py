"""`ftlog rehearse` on whole scripts, with the real libraries."""

import json
import sys
import textwrap

import pytest

from ftlog_probe.core import events
from support import ftlog_command

START = """
import torch, transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers
words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(["<s>", "</s>", "<pad>", *map(str, range(97))])}, "0"))
words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
hf.PreTrainedTokenizerFast(tokenizer_object=words, bos_token="<s>", eos_token="</s>", pad_token="<pad>").save_pretrained("base")
sizes = dict(vocab_size=100, hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2)
hf.LlamaConfig(**sizes, architectures=["LlamaForCausalLM"], bos_token_id=0, eos_token_id=1, pad_token_id=2).save_pretrained("base")
tokenizer = hf.AutoTokenizer.from_pretrained("base")
def encoded(text): return {"input_ids": tokenizer(text)["input_ids"]}
TEXTS = [" ".join(str((n + k) % 97) for k in range(3 + n % 7)) for n in range(300)]
"""


@pytest.fixture
def rehearsed(tmp_path, monkeypatch):
    def run(script, *options, start=START, launcher=(sys.executable,)):
        (tmp_path / "train.py").write_text(start + textwrap.dedent(script))
        status, out, errors = ftlog_command(
            "rehearse", "--format", "json", *options, "--", *launcher, "train.py", cwd=tmp_path
        )
        assert out, errors
        assert [path.name for path in tmp_path.iterdir()] == ["train.py"]
        result = json.loads(out)
        return result | {"exit": status, "classes": [finding["class"] for finding in result["findings"]]}

    return run


def test_a_healthy_run_passes_every_stage_and_shows_what_it_learns(rehearsed):
    result = rehearsed("""
        from peft import LoraConfig, get_peft_model
        rows = [encoded(f"<s> 1 2 {text} </s>") for text in TEXTS]
        rows = [row | {"labels": [-100] * 3 + row["input_ids"][3:]} for row in rows]
        model = get_peft_model(hf.AutoModelForCausalLM.from_pretrained("base"), LoraConfig(r=4, task_type="CAUSAL_LM"))
        arguments = hf.TrainingArguments(
            "out", num_train_epochs=500, gradient_accumulation_steps=16, eval_strategy="steps", eval_steps=100, save_steps=100,
            load_best_model_at_end=True, warmup_steps=10,
        )
        trainer = hf.Trainer(model, arguments, hf.DataCollatorForSeq2Seq(tokenizer), rows, rows[:100])
        trainer.train()
        assert (trainer.state.global_step, arguments.gradient_accumulation_steps) == (2, 16)
        trainer.save_model()
    """)
    assert (result["exit"], set(result["stages"].values())) == (0, {"passed"}), result
    wanted = {
        "lora.r": 4,
        "training.gradient_accumulation_steps": 16,
        "trainer.class": "Trainer",
        "model.task": "causal-lm",
    }
    assert wanted.items() <= result["settings"].items()
    assert [(part["learnt"], part["text"].endswith("</s>")) for part in result["row"]] == [(False, False), (True, True)]
    assert [(sweep["set"], sweep["rows"]) for sweep in result["sweeps"]] == [("training", 300), ("evaluation", 100)]


def test_one_bad_label_among_many_rows_is_met_and_named(rehearsed):
    result = rehearsed("""
        rows = [encoded(text) | {"labels": 3 if n == 271 else n % 3} for n, text in enumerate(TEXTS)]
        model = hf.AutoModelForSequenceClassification.from_pretrained("base", num_labels=3)
        hf.Trainer(model, hf.TrainingArguments("out"), hf.DataCollatorWithPadding(tokenizer), rows).train()
    """)
    assert (result["exit"], result["classes"], result["stages"]["train"]) == (1, ["index.label"], "failed")
    assert result["stages"]["evaluate"] == "not reached"
    assert [(row["row"], row["problem"]) for row in result["offending_rows"]] == [
        ("index 271 of the training set", "label 3, for classes 0 to 2")
    ]


def test_a_null_that_the_users_collator_fails_on_is_named_with_the_line(rehearsed):
    result = rehearsed(
        """
        import torch
        def collate(rows):
            return torch.tensor([len(row.split()) for row in rows])
        rows = [None if n == 140 else "a b" for n in range(200)]
        for batch in torch.utils.data.DataLoader(rows, 8, shuffle=True, collate_fn=collate):
            pass
        """,
        start="",
    )
    lines = [(item["source"], item["line"]) for item in result["findings"][0]["evidence"]]
    assert (result["offending_rows"][0]["row"], ("train.py", 4) in lines, result["stages"]["data"]) == (
        "index 140",
        True,
        "failed",
    )


def test_silent_faults_of_a_hand_written_loop(rehearsed):
    result = rehearsed("""
        model = hf.AutoModelForCausalLM.from_pretrained("base")
        optimizer = torch.optim.AdamW(model.parameters())
        rows = [torch.tensor(encoded(f"<s> <s> {n} {n + 1} {n + 2} {n + 3} {n + 4} {n + 5} </s>")["input_ids"]) for n in range(80)]
        for epoch in range(3):
            for ids in torch.utils.data.DataLoader(rows, 4):
                model(input_ids=ids[:, :-1], labels=ids[:, 1:].contiguous()).loss.backward()
                optimizer.zero_grad()
                optimizer.step()
    """)
    assert sorted(result["classes"]) == ["data.double-bos", "data.double-shift", "peft.nothing-trains"]


def test_silent_faults_of_an_adapter(rehearsed):
    result = rehearsed("""
        from peft import LoraConfig, get_peft_model
        tokenizer.pad_token = tokenizer.eos_token
        tokenizer.add_tokens(["<call>"])
        model = hf.AutoModelForCausalLM.from_pretrained("base")
        model.resize_token_embeddings(len(tokenizer))
        model = get_peft_model(model, LoraConfig())
        model.base_model.model.model.norm.weight.requires_grad = True
        rows = [encoded(f"{text} <call> </s>") for text in TEXTS]
        trainer = hf.Trainer(model, hf.TrainingArguments("out"), hf.DataCollatorForLanguageModeling(tokenizer, mlm=False), rows)
        trainer.train()
        trainer.save_model()
    """)
    assert sorted(result["classes"]) == ["checkpoint.incomplete", "data.eos-unlearned", "peft.new-tokens-frozen"]
    assert result["settings"]["seen.unsaved"] == ["model.norm.weight"]


PLAIN = """
import torch
from torch.utils.data import DataLoader
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
rows = torch.randn(400, 4)
def train():
    for batch in DataLoader(rows, 4):
        model(batch).sum().backward()
        optimizer.step()
"""


def test_a_metric_that_expects_every_row_is_no_false_alarm(rehearsed):
    script = """
        train()
        with torch.no_grad():
            predictions = torch.cat([model(batch) for batch in DataLoader(rows, 4)])
        assert len(predictions) == len(rows)
        torch.save(model.state_dict(), "model.pt")
    """
    assert rehearsed(script, start=PLAIN)["exit"] == 0


def test_a_loop_goes_on_to_its_periodic_code_and_what_follows_it_needs_a_control(rehearsed):
    script = """
        import os
        def every(steps): return step > 0 and step % steps == 0
        step = 0
        for epoch in range(3):
            for batch in DataLoader(rows, 4, shuffle=True):
                model(batch).sum().backward()
                optimizer.step()
                step += 1
                if every(10): print(step)
                if every(150): torch.save(model.state_dict(), FILE)
        batches = iter(DataLoader(rows, 4, shuffle=True))
        for _ in range(100):
            next(batches)
    """
    broken = rehearsed(script.replace("FILE", "'absent/model.pt'"), start=PLAIN)
    assert (broken["exit"], broken["stages"]["save"]) == (1, "failed")
    assert rehearsed(script.replace("FILE", "'model.pt'"), start=PLAIN)["exit"] == 0


def test_code_and_rows_that_are_too_far_to_reach_are_inconclusive(probed):
    done = probed(
        PLAIN
        + textwrap.dedent("""
        import itertools
        class Endless(torch.utils.data.IterableDataset):
            def __iter__(self): return itertools.repeat(rows[0])
        for step, batch in enumerate(DataLoader(Endless(), 4), 1):
            model(batch).sum().backward()
            optimizer.step()
            if step % 1_000_000 == 0: print("far")
        """),
        sweep_deadline=1,
    )
    far, unswept = done.result.gaps
    assert (done.result.status, "step % 1_000_000" in far, "all its rows" in unswept) == ("inconclusive", True, True)


def test_streams_are_read_once_and_rows_only_as_far_as_the_job_takes_them(probed):
    done = probed(
        PLAIN
        + textwrap.dedent("""
        import itertools
        class Stream(torch.utils.data.IterableDataset):
            def __init__(self, rows): self.rows = rows
            def __iter__(self): return self.rows
        def highest(batches):
            seen = []
            for batch in batches:
                model(rows[: len(batch)]).sum().backward()
                optimizer.step()
                seen.append(int(batch.max()))
            return max(seen)
        assert highest(DataLoader(Stream(99 if n == 301 else n % 2 for n in range(400)), 4)) == 99
        for step, batch in enumerate(DataLoader(Stream(itertools.count()), 4), 1):
            if step == 30: break
        for batch in itertools.islice(DataLoader([1] * 40 + [None], 4), 10): pass
        """)
    )
    assert done.result.status == "ok", done.errors
    assert sorted(sweep.rows for sweep in done.result.sweeps if sweep.is_whole) == [40, 120, 400]


def test_a_trainer_goes_on_cheaply_for_a_callback_and_sweeps_a_stream_up_to_its_last_step(probed):
    done = probed(
        START
        + textwrap.dedent("""
        import itertools, time, peft
        class Stream(torch.utils.data.IterableDataset):
            def __iter__(self): return itertools.repeat({"input_ids": [5, 6, 1], "labels": [5, 6, 1]})
        class Report(hf.TrainerCallback):
            def on_log(self, args, state, control, **_):
                if state.global_step % 40 == 0: print("at", state.global_step)
        model, real = hf.AutoModelForCausalLM.from_pretrained("base"), []
        model.model.norm.register_forward_hook(lambda *_: real.append(time.sleep(0.03)))
        model = peft.get_peft_model(model, peft.PromptEncoderConfig(task_type="CAUSAL_LM", num_virtual_tokens=2))
        arguments = hf.TrainingArguments("out", max_steps=70, logging_steps=10, per_device_train_batch_size=2)
        trainer = hf.Trainer(model, arguments, train_dataset=Stream(), callbacks=[Report()])
        trainer.train()
        trainer.save_model()
        assert 40 < trainer.state.global_step < 70 and len(real) < 10, (trainer.state.global_step, len(real))
        """)
    )
    assert (done.result.status, "at 40" in done.out) == ("ok", True), (done.errors, done.result.findings)
    assert [(sweep.rows, sweep.is_whole) for sweep in done.result.sweeps] == [(140, True)]


def test_a_width_that_leaks_from_the_config_is_no_false_alarm(rehearsed):
    script = """
        from transformers import LlamaConfig
        for layers, width in (2, 512), (32, 4096):
            config = LlamaConfig.from_dict({"hidden_size": width, "num_hidden_layers": layers})
            {512: "small", 4096: "large"}[config.hidden_size]
            assert config.to_dict()["hidden_size"] in (512, 40)
        train()
    """
    assert rehearsed(script, start=PLAIN)["exit"] == 0


def test_ranks_that_wait_for_each_other_are_a_finding(rehearsed):
    script = """
        import torch.distributed as dist
        dist.init_process_group("nccl")
        train()
        if dist.get_rank() == 0:
            dist.all_reduce(torch.ones(1).cuda())
        dist.barrier()
    """
    result = rehearsed(
        script, start=PLAIN, launcher=(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2")
    )
    notes = [item["note"] for item in result["findings"][0]["evidence"]]
    assert (result["classes"], notes) == (["process.hang"], ["rank 0 waits in all_reduce", "rank 1 waits in barrier"])


@pytest.mark.parametrize(
    ("script", "options", "words"),
    [
        ("print('hello')", [], "trained nothing"),
        ("import cupy", [], "only a machine with a GPU"),
        ("import time; time.sleep(60)", ["--timeout", "2"], "--timeout"),
    ],
)
def test_what_cannot_be_judged_is_inconclusive(rehearsed, script, options, words):
    result = rehearsed(script, *options, start="")
    assert (result["exit"], result["findings"], words in result["notes"][0]) == (3, [], True), result["notes"]


def test_a_sitecustomize_that_was_there_still_runs(probed, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('theirs')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    done = probed("print('script')")
    assert (done.out, len(done.journal.of(events.Started))) == ("theirs\nscript\n", 1)
