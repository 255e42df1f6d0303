"""FSDP and DeepSpeed, for real on two CPU ranks."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from ftlog_probe.core import events

TORCHRUN = (sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc_per_node", "4")
START = """
        import os, pytest, torch, torch.distributed as dist
        from peft import LoraConfig, get_peft_model
        from transformers import AutoModelForCausalLM, LlamaConfig, Trainer, TrainingArguments

        dist.init_process_group("nccl")
        sizes = dict(hidden_size=512, intermediate_size=512, num_hidden_layers=2, num_attention_heads=2)
        LlamaConfig(vocab_size=64, architectures=["LlamaForCausalLM"], **sizes).save_pretrained(base := f"base{os.getpid()}")

        def trained(has_adapter=False, **options):
            arguments = TrainingArguments("out", report_to="none", per_device_train_batch_size=2, save_steps=2, **options)
            model = AutoModelForCausalLM.from_pretrained(base)
            model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM")) if has_adapter else model
            rows = [{"input_ids": [5, 6, 2], "labels": [5, 6, 2]}] * 32
            trainer = Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:4])
            trainer.train(), trainer.evaluate(), trainer.save_model()
            return trainer
"""


@pytest.fixture
def deepspeed(monkeypatch):
    """`tests/run` installs it apart."""
    apart = Path(sys.prefix, "deepspeed/site-packages")
    if apart.exists():
        monkeypatch.setenv("PYTHONPATH", str(apart))
    elif not find_spec("deepspeed"):
        pytest.skip("needs DeepSpeed")


def found(run):
    assert "end\n" in run.out, run.errors[-6000:]
    assert not [each.what for each in run.journal.of(events.Skipped) if each.feature in ("sharding", "patch")]
    return [finding.class_id for finding in run.result.findings]


def test_fsdp_shards_under_a_trainer_and_by_hand(probed):
    script = """
        from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard

        for wrap, numel in (FullyShardedDataParallel, lambda each: each.numel()), (fully_shard, lambda each: each.to_local().numel()):
            model = wrap(torch.nn.Linear(8, 8).cuda())
            assert sum(map(numel, model.parameters())) == 72 // 2
            model(torch.ones(2, 8)).sum().backward()
            torch.optim.AdamW(model.parameters()).step()
        with pytest.raises(ValueError, match="uniform dtype"):
            FullyShardedDataParallel(torch.nn.Sequential(torch.nn.Linear(1, 1).half(), torch.nn.Linear(1, 1)), device_id=0)

        assert type(trained(True, fsdp=True, fp16=True).model).__name__.startswith("FSDP")
        first = trained(fsdp="full_shard auto_wrap offload", bf16=True, fsdp_config={"version": 1})
        assert isinstance(first.model_wrapped, FullyShardedDataParallel)
        print("end")
        trained(fsdp=True, fsdp_config={"transformer_layer_cls_to_wrap": "BertLayer"})
    """
    assert found(probed(START + script, TORCHRUN)) == ["distributed.fsdp-wrap"]


def test_deepspeed_runs_under_a_trainer_and_by_hand(probed, deepspeed):
    script = """
        import deepspeed

        def initialized(**config):
            model, adam = torch.nn.Linear(8, 8), {"type": "AdamW", "params": {"lr": 0.1}}
            config |= {"train_micro_batch_size_per_gpu": 2, "gradient_accumulation_steps": 1, "optimizer": adam}
            return deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)[0]

        engine = initialized(train_batch_size=2 * 4, zero_optimization={"stage": 2}, fp16={"enabled": True})
        engine.backward(engine(torch.ones(2, 8).half().to(engine.device) + torch.ones(8).half().cuda()).sum())
        engine.step()
        assert engine.global_steps == 1 and not engine.skipped_steps
        with pytest.raises(AssertionError, match=r"6 != 2 \\* 1 \\* 4"):
            initialized(train_batch_size=6)

        auto = dict.fromkeys(("train_micro_batch_size_per_gpu", "gradient_accumulation_steps"), "auto")
        offloaded = {"stage": 3, "offload_optimizer": {"device": "cpu"}, "stage3_gather_16bit_weights_on_model_save": True}
        zero = auto | {"zero_optimization": offloaded, "bf16": {"enabled": "auto"}, "train_batch_size": 2 * 3 * 4}
        trainer = trained(True, deepspeed=zero, bf16=True, gradient_accumulation_steps=3)
        assert trainer.model_wrapped.global_steps >= 2 and next(trainer.model.parameters()).ds_tensor is not None
        print("end")
        initialized(fp16={"enabled": True}, bf16={"enabled": True})
    """
    assert found(probed(START + script, TORCHRUN)) == ["distributed.deepspeed-config"]


def test_the_deepspeed_launcher_starts_two_ranks_for_several_machines(probed, deepspeed, tmp_path):
    run = probed("""
        import pathlib, socket
        from deepspeed.launcher.runner import main

        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        pathlib.Path("hosts").write_text("first slots=4\\nsecond slots=4\\n")
        rank = ["sh", "-c", "echo $RANK $WORLD_SIZE $FTLOG_RANKS_ASKED >> ranks"]
        main(["--hostfile=hosts", "--num_gpus=3", f"--master_port={port}", "--no_python", "--no_local_rank", *rank])
    """)
    assert sorted((tmp_path / "ranks").read_text().splitlines()) == ["0 2 6", "1 2 6"], run.errors
