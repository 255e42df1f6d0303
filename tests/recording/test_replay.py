"""Real crashes are recorded, and `repro` names their rows."""

import json

import pytest

from support import ftlog_command

BERT = """
    import os, sys, torch
    from torch.utils.data import DataLoader, TensorDataset
    from transformers import BertConfig, BertForSequenceClassification
    torch.manual_seed(0)
    sizes = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
    model = BertForSequenceClassification(BertConfig(vocab_size=50, max_position_embeddings=16, num_labels=3, **sizes))
    tokens, labels = torch.randint(50, (200, 8)), torch.arange(200) % 3
"""
# What a GPU does with the same fault: an assert, a late error at another place, and an abort that runs no exit handler.
AS_ON_A_CARD = """
    def as_on_a_card(condition):
        import resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        print(f"../aten/src/ATen/native/cuda/Kernel.cu:250: kernel: block: [0,0,0], thread: [2,0,0] Assertion `{condition}` failed.")
        print('Traceback (most recent call last):\\n  File "train.py", line 1, in <module>\\n    loss.backward()')
        print("RuntimeError: CUDA error: device-side assert triggered", flush=True)
        os.abort()
"""
LOOP = """
    for ids, targets in DataLoader(TensorDataset(tokens, labels), 4, shuffle=True):
        try:
            {step}.backward()
        except IndexError:
            as_on_a_card({condition!r})
"""
LOOKUP, LOSS = "srcIndex < srcSelectDimSize", "t >= 0 && t < n_classes"


@pytest.fixture
def repro(tmp_path):
    def start():
        status, out, errors = ftlog_command("repro", "box/case.yaml", "--format", "json", cwd=tmp_path)
        assert out, errors
        return status, json.loads(out)

    return start


def rows_of(result):
    return [(row["index"], row["problem"]) for row in result["offending_rows"]]


def test_a_late_row_is_named_although_the_trainer_and_its_workers_fetch_far_ahead(run, repro, tmp_path):
    job = run(
        BERT,
        """
        from transformers import Trainer, TrainingArguments
        class InOrder(Trainer):
            def _get_train_sampler(self, *_):
                return list(reversed(range(200)))
        labels[47] = 3
        rows = [{"input_ids": ids, "labels": label} for ids, label in zip(tokens, labels)]
        arguments = TrainingArguments(
            "out", per_device_train_batch_size=2, gradient_accumulation_steps=25, dataloader_num_workers=2, report_to=[]
        )
        InOrder(model, arguments, train_dataset=rows).train()
        """,
    )
    assert job.status == 1
    assert "ftlog_probe" not in job.errors
    assert "your data" in " ".join(job.report["notes"])
    status, result = repro()
    assert (status, result["class"], result["verdict"]) == (0, "index.label", "confirmed")
    assert rows_of(result) == [(47, "label 3, for 3 classes")]

    # The same batches prove nothing about another failure.
    case = tmp_path / "box/case.yaml"
    case.write_text(case.read_text().replace("Target 3 is", "Target 9 is"))
    result = repro()[1]
    assert result["verdict"] != "confirmed"
    assert (result["offending_rows"], "not as the job did" in result["notes"][0]) == ([], True)


def test_a_device_side_assert_in_a_plain_loop_is_confirmed_after_an_abort(run, repro):
    job = run(
        BERT,
        AS_ON_A_CARD,
        "tokens[171, 5] = 50\n",
        LOOP.format(step="model(ids, labels=targets).loss", condition=LOOKUP),
    )
    assert job.status < 0
    result = repro()[1]
    assert (result["class"], result["verdict"]) == ("index.token-id", "confirmed")
    assert rows_of(result) == [(171, "token id 50, for 50 embedding rows")]


def test_an_assert_of_another_kernel_confirms_no_row(run, repro):
    run(
        BERT, AS_ON_A_CARD, "tokens[171, 5] = 50\n", LOOP.format(step="model(ids, labels=targets).loss", condition=LOSS)
    )
    result = repro()[1]
    assert (result["verdict"] == "confirmed", result["offending_rows"]) == (False, [])


def test_labels_that_the_loop_changes_are_not_blamed_as_the_loader_gave_them(run, repro):
    step = "model(ids, labels=targets - 1).loss"
    run(BERT, AS_ON_A_CARD, "labels += 1; labels[171] = 0\n", LOOP.format(step=step, condition=LOSS))
    result = repro()[1]
    assert (result["verdict"] == "confirmed", result["offending_rows"]) == (False, [])
    assert "without labels, which the job makes itself" in result["notes"][0]


def test_labels_for_a_loss_of_the_loops_own_are_an_assumption(run, repro):
    step = "torch.nn.functional.cross_entropy(model(ids).logits, targets)"
    run(BERT, AS_ON_A_CARD, "labels[171] = -1\n", LOOP.format(step=step, condition=LOSS))
    status, result = repro()
    assert (status, result["verdict"], result["hypotheses"][0]["assumed"]) == (0, "plausible", ["labels"])
    assert rows_of(result) == [(171, "label -1, for 3 classes")]


def test_the_long_row_of_one_rank_is_named(run, repro):
    run(
        BERT,
        """
        torch.distributed.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
        rows = [torch.ones(20 if index == 133 else 8, dtype=torch.long) for index in range(200)]
        def collate(batch):
            ids = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True)
            return {"input_ids": ids, "attention_mask": ids.clone(), "labels": labels[:4]}
        sampler = torch.utils.data.DistributedSampler(rows, shuffle=False)
        for batch in DataLoader(rows, 4, sampler=sampler, collate_fn=collate):
            model(**batch).loss.backward()
        """,
        ranks=2,
    )
    status, result = repro()
    assert (status, result["class"], result["verdict"]) == (0, "index.position", "confirmed")
    assert rows_of(result) == [(133, "20 tokens, for 16 positions")]
