import sys

import pytest

from ftlog_probe.core import events

ABSENT = "sharding by DeepSpeed, which is not installed here"
TINY = """
        import torch
        from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

        def tiny():
            sizes = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
            return LlamaForCausalLM(LlamaConfig(vocab_size=32, **sizes))

        def trainer(model, **options):
            rows = [{"input_ids": [1, 2, 3], "labels": [1, 2, 3]}] * 8
            arguments = TrainingArguments("out", max_steps=2, report_to="none", learning_rate=0.01, **options)
            return Trainer(model, arguments, train_dataset=rows)
"""


def skipped(run):
    return {event.what for event in run.journal.of(events.Skipped)}


def passed(run):
    assert run.status == 0, run.errors[-4000:]
    return run


def test_torch_code_for_a_gpu_runs(probed):
    run = probed(
        """
        import copy, pickle, threading
        import dill, pytest, safetensors.torch, torch
        from torch import nn
        from torch.utils.checkpoint import checkpoint

        assert torch.cuda.is_available() and torch.cuda.device_count() == 1
        assert torch.cuda.get_device_name(0) == "T4" and torch.cuda.get_device_capability() == (7, 5)
        assert torch.cuda.get_device_properties(0).total_memory == torch.cuda.mem_get_info()[1] == 16 << 30
        assert torch.cuda.get_device_properties(0).L2_cache_size and not hasattr(torch.cuda.get_device_properties(0), 'total_mem')
        assert not torch.cuda.is_bf16_supported(including_emulation=False)
        torch.cuda.manual_seed_all(0), torch.cuda.reset_peak_memory_stats(), torch.cuda.empty_cache()

        gpu = torch.device(0)
        assert isinstance(gpu, torch.device) and gpu == torch.device("cuda:0") == pickle.loads(pickle.dumps(gpu))
        x = torch.randn(4, 2, device="cuda", generator=torch.Generator("cuda").manual_seed(0))
        for moved in (x.cuda(), x.to(0), x.to(gpu, torch.half), x.to(device="cuda:0"), x.new_ones(1, device=gpu)):
            assert moved.is_cuda and moved.device == gpu
        assert torch.zeros(1, pin_memory=True).pin_memory().cuda(non_blocking=True).type("torch.cuda.LongTensor") == 0
        with torch.device("cuda"), torch.cuda.device(0), torch.cuda.stream(torch.cuda.Stream()):
            model = nn.Sequential(nn.Linear(2, 2), nn.LayerNorm(2)).to(0).cuda()
        with torch.device("meta"):
            assert torch.empty(1).is_meta and nn.Linear(1, 1).weight.device.type == "meta"
        assert next(copy.deepcopy(model).parameters()).device.type == "cuda"
        torch.set_default_device("cuda")
        assert torch.ones(1).item() == 1
        torch.set_default_device(None)

        made = []
        thread = threading.Thread(target=lambda: made.append(torch.ones(1, device="cuda")))
        thread.start(), thread.join()
        assert made
        checkpoint(lambda x: model(x) * torch.ones(1, device="cuda"), x, use_reentrant=False).sum().backward()
        assert dill.loads(dill.dumps(lambda: torch.ones(1), recurse=True))() == 1

        @torch.jit.script
        def scripted(x):
            return torch.softmax(x + torch.zeros(2, device=x.device), 0)
        scripted(x)
        torch.jit.script(nn.Linear(2, 2)).save("layer.pt")
        for layer in (torch.jit.load("layer.pt", map_location="cuda"), torch.jit.load("layer.pt").to(gpu)):
            assert layer.weight.is_cuda and (layer(x) + x).is_cuda

        torch.save(x, "x.pt"), safetensors.torch.save_file({"x": x}, "x.st")
        for place in ("cuda:0", gpu, lambda storage, _: storage.cuda(0)):
            assert torch.load("x.pt", map_location=place).equal(x)
        assert safetensors.torch.load_file("x.st", device="cuda")["x"].equal(x)
        with safetensors.safe_open("x.st", "pt", device=0) as file:
            assert file.get_tensor("x").equal(x)

        def step(model):
            optimizer, scaler = torch.optim.AdamW(model.parameters(), fused=True), torch.cuda.amp.GradScaler()
            with torch.cuda.amp.autocast():
                assert model[0](x).dtype == torch.half and model(x).dtype == torch.float
                loss = model(x).pow(2).sum()
            scaler.scale(loss).backward(), scaler.unscale_(optimizer), scaler.step(optimizer), scaler.update()

        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        before = model[1].weight.clone()
        start.record(), step(model), end.record(), torch.cuda.synchronize()
        assert start.elapsed_time(end) > 0 and not model[1].weight.equal(before)
        with pytest.raises(ValueError, match="Attempting to unscale FP16 gradients"):
            step(copy.deepcopy(model).half())

        compiled = torch.compile(model, mode="max-autotune")
        assert compiled(x).equal(model(x)) and "_orig_mod.0.weight" in compiled.state_dict()
        print("end", flush=True)
        torch.ops.aten.ones([1], device='cuda')
        """,
        gpu_name="T4",
        gpu_capability=7.5,
        gpu_memory=16 << 30,
    )
    assert run.out == "end\n", run.errors
    assert skipped(run) == {"torch.compile"}
    assert "cannot be imitated" in run.result.doubts[0]


def test_trainers_take_options_for_a_gpu(probed):
    run = probed(
        TINY
        + """
        import lightning, pytest, pytorch_lightning

        for options in (dict(fp16=True, optim="paged_adamw_8bit"), dict(bf16=True, tf32=True, torch_compile=True)):
            model = tiny().to("cuda")
            before = model.lm_head.weight.clone()
            (made := trainer(model, **options)).train()
            assert not model.lm_head.weight.equal(before)
            assert model.device == before.device == made.args.device == made.accelerator.device
        with pytest.raises(ValueError, match="Attempting to unscale FP16 gradients"):
            trainer(tiny().half(), fp16=True, optim="adamw_torch").train()

        for package in (lightning, pytorch_lightning):
            class Module(package.LightningModule):
                def __init__(self):
                    super().__init__()
                    self.layer = torch.nn.Linear(2, 1)
                def training_step(self, batch):
                    assert self.layer(batch).dtype == torch.half and batch.device == self.device
                    with pytest.raises(RuntimeError, match="Expected all tensors to be on the same device"):
                        batch + torch.ones(2)
                    return self.layer(batch).sum()
                def configure_optimizers(self):
                    return torch.optim.AdamW(self.parameters())

            def fit(module):
                options = dict(accelerator="gpu", devices=[0], precision="16-mixed", max_steps=2, logger=False)
                package.Trainer(**options).fit(module, torch.utils.data.DataLoader(torch.ones(4, 2), pin_memory=True))

            fit(Module())
            with pytest.raises(ValueError, match="Attempting to unscale FP16 gradients"):
                fit(Module().half())
        fabric = lightning.Fabric(accelerator="cuda", strategy="fsdp", precision="bf16-mixed")
        fabric.launch()
        fabric.backward(fabric.setup(torch.nn.Linear(2, 1))(torch.ones(2, device=fabric.device)))

        zero = {"zero_optimization": {"stage": 3}, "fp16": {"enabled": "auto"}, "train_micro_batch_size_per_gpu": 8}
        made = trainer(tiny().half(), fp16=True, deepspeed=zero, use_liger_kernel=True)
        made.train()
        assert made.args.deepspeed and made.args.use_liger_kernel
        with pytest.raises(ValueError, match="train_micro_batch_size_per_gpu=8 vs hf per_device_train_batch_size=2"):
            trainer(tiny(), deepspeed=zero, per_device_train_batch_size=2).train()
        """
    )
    assert skipped(passed(run)) == {
        *("torch.compile", "the optimizer kernels of bitsandbytes", "Liger kernels"),
        *("sharding by FSDP", ABSENT),
    }


def test_a_config_for_eight_sharded_gpus_runs_two_ranks_together(probed, tmp_path):
    (tmp_path / "zero.yaml").write_text(
        "compute_environment: LOCAL_MACHINE\ndistributed_type: DEEPSPEED\ndeepspeed_config: {zero_stage: 3}\n"
        "mixed_precision: bf16\nnum_machines: 2\nnum_processes: 8\nmain_process_port: 29741\n"
    )
    run = probed(
        TINY
        + """
        from trl import GRPOConfig

        made = trainer(tiny(), ddp_backend="nccl")
        made.train()
        assert made.accelerator.gather(torch.ones(1).cuda()).tolist() == [1, 1]
        config = GRPOConfig("out", per_device_train_batch_size=1, num_generations=8, use_vllm=True)
        assert config.generation_batch_size == 8
        """,
        launcher=(sys.executable, "-m", "accelerate.commands.accelerate_cli", "launch", "--config_file", "zero.yaml"),
    )
    assert skipped(passed(run)) >= {ABSENT, "several machines", "8 ranks (2 ran)"}


def test_torchrun_with_nccl_gives_no_verdict_on_a_check_of_its_size(probed):
    run = probed(
        """
        import collections, os, pytest, torch, torch.distributed as dist

        rank = int(os.environ["LOCAL_RANK"])
        torch.cuda.set_device(rank)
        dist.init_process_group("nccl", device_id=torch.device(rank))
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).to(rank), [rank], output_device=rank)
        model(torch.full((1,), 2.0 * rank, device=rank)).backward()
        assert model.module.weight.grad == 1 and model.module.weight.device.index == rank
        dist.all_reduce(mean := torch.tensor(2.0 * rank).cuda(), dist.ReduceOp.AVG, dist.new_group(backend="nccl"))
        assert mean == 1
        with pytest.raises(RuntimeError, match="No backend type associated with device type cpu"):
            dist.all_reduce(torch.ones(1))
        with pytest.raises(RuntimeError, match=f"cuda:{rank} and cuda:3"):
            mean + torch.ones(1, device="cuda:3")
        assert model(torch.ones(1)).is_cuda
        batch = collections.defaultdict(list, x=torch.ones(1))
        model.module.forward = lambda batch: batch["x"]
        with torch.no_grad():
            assert model(batch).is_cuda and not batch["x"].is_cuda
        dist.barrier(device_ids=[rank])
        assert dist.get_world_size() == 4
        """,
        launcher=(sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc_per_node", "gpu"),
        gpu_count=4,
    )
    reasons = run.result.doubts
    assert reasons and "4 ranks (2 ran)" in reasons[0], run.errors
    assert "assert dist.get_world_size() == 4" in reasons[0]


def test_a_rank_that_ends_right_after_a_collective_does_not_abort(probed):
    run = probed(
        """
        import atexit, os, sys, time, torch, torch.distributed as dist

        def gather_last():
            # Keeps gloo's thread waiting for the interpreter, as a busy machine does now and then.
            sys.setswitchinterval(0.5)
            dist.all_reduce(torch.ones(1).cuda(), async_op=True)
            end = time.monotonic() + 0.05
            while time.monotonic() < end:
                pass

        for _ in range(12):
            if not os.fork():
                atexit.register(gather_last)
                dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
                sys.exit()
            assert os.wait()[1] == 0
        """
    )
    assert "Exception ignored" not in passed(run).errors


@pytest.mark.parametrize(
    ("device", "loader", "status"),
    [
        ("'cuda'", "pin_memory=True", "device.pin-memory"),
        ("'cuda'", "num_workers=1", "device.fork"),
        ("rows[0].cuda().device", "pin_memory=True", "device.pin-memory"),
        ("rows[0].device", "pin_memory=True, num_workers=1", None),
    ],
)
def test_a_collator_is_refused_only_where_it_surely_uses_the_gpu(probed, device, loader, status):
    run = probed(
        f"""
        import torch
        model = torch.nn.Linear(3, 1).cuda()
        collate = lambda rows: torch.zeros(len(rows), 3, device={device})
        for batch in torch.utils.data.DataLoader([torch.ones(3)] * 4, 2, collate_fn=collate, {loader}):
            model(batch.cuda()).sum().backward()
        """
    )
    assert (run.result.crash and run.result.crash.finding.class_id) == status, run.errors


def test_flash_attention_needs_ampere_and_half_precision(probed):
    run = probed(
        TINY
        + """
        import dataclasses, pytest
        from ftlog_probe.core import config

        def loaded(dtype, version=2):
            tiny().save_pretrained("tiny")
            return LlamaForCausalLM.from_pretrained("tiny", dtype=dtype, attn_implementation=f"flash_attention_{version}")

        trainer(loaded(torch.bfloat16)).train(), trainer(loaded(torch.float32), bf16=True).train()
        with pytest.raises(RuntimeError, match="only support fp16 and bf16"):
            loaded(torch.float32).cuda()(torch.ones(1, 2).long().cuda())
        with pytest.raises(ImportError, match="requires compute capability >= 9"):
            trainer(loaded(torch.bfloat16, version=4)).train()
        config.use({"gpu_capability": 7.5})
        trainer(loaded(torch.float16)).train()
        """
    )
    assert [finding.class_id for finding in run.result.findings] == ["env.flash-attention"], run.errors
    assert run.result.findings[0].summary == "this GPU is too old for FlashAttention"


@pytest.mark.parametrize(
    ("visible", "config", "status"),
    [
        ("", {"is_gpu_stated": False}, "inconclusive"),
        ("", {}, "failed"),
        ("2,3", {"is_gpu_stated": False}, "ok"),
        ("3", {"gpu_count": 4, "is_count_stated": True}, "failed"),
    ],
)
def test_a_second_gpu_is_refused_only_where_it_is_known_to_be_absent(probed, visible, config, status):
    script = f"""
        import os, torch
        os.environ["CUDA_VISIBLE_DEVICES"] = {visible!r}
        model = torch.nn.Linear(1, 1).to("cuda:1")
        with torch.cuda.device(1):
            model(torch.ones(1).cuda()).backward()
        torch.optim.SGD(model.parameters(), 0.1).step()
    """
    result = probed(script, **config).result
    assert result.status == status
    assert [finding.class_id for finding in result.findings] == ["device.ordinal"] * (status == "failed")


def test_a_library_that_was_told_of_no_gpu_is_not_blamed(probed, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/metric.py").write_text(
        "import torch\n"
        "def scaled(x): return x * (torch.ones(2).cuda() if torch.cuda.is_available() else torch.ones(2))\n"
        "def array(x): return (x.cpu() if x.device.type == 'cuda' else x).numpy()\n"
        "def best(): return torch.ones(2).to('cuda' if torch.cuda.is_available() else 'cpu')\n"
    )
    (tmp_path / "site-packages/careless.py").write_text("def array(x): return x.numpy()")
    run = probed(
        """
        import sys, torch
        sys.path.append("site-packages")
        import careless, metric
        x = torch.ones(2).cuda()
        metric.array(x), metric.scaled(x), metric.best() + x, metric.best() + x.cpu()
        print("end")
        careless.array(x)
        """
    )
    assert (run.out, run.result.findings[0].class_id) == ("end\n", "device.tensor-mismatch"), run.errors
