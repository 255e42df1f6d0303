"""Stand-ins for the packages that need a GPU: what they compute, what they refuse, and who gets them."""

import importlib.util
import json
import sys

import pytest

from ftlog_probe.core import events
from support import ftlog_command

ATTENTION = """
import pytest, torch, xformers.ops as xops
from flash_attn import flash_attn_func, flash_attn_qkvpacked_func, flash_attn_varlen_func
from flash_attn.bert_padding import pad_input, unpad_input
from flash_attn.layers.rotary import apply_rotary_emb
from flash_attn.losses.cross_entropy import CrossEntropyLoss
from torch.nn import functional as F

def same(one, other):
    torch.testing.assert_close(one.float().cpu(), other.float().cpu(), atol=0.02, rtol=0.02)

def plain(q, k, v, seen):
    k, v = (each.repeat_interleave(q.shape[2] // each.shape[2], 2) for each in (k, v))
    scores = torch.einsum("bqhd,bkhd->bhqk", q.float(), k.float()) / 8 ** 0.5
    return torch.einsum("bhqk,bkhd->bqhd", scores.masked_fill(~seen.cuda(), -1e9).softmax(-1), v.float())

q, k, v = (torch.randn(2, 6, heads, 8).cuda().half().requires_grad_() for heads in (4, 2, 2))
causal = torch.ones(6, 6).tril().bool()
out = flash_attn_func(q, k, v, causal=True)
assert out.is_cuda and out.dtype == torch.half
same(out, plain(q, k, v, causal))
same(*(torch.autograd.grad(each.sum(), k)[0] for each in (out, plain(q, k, v, causal))))
same(flash_attn_func(q[:, 4:], k, v, causal=True), out[:, 4:])
same(flash_attn_func(q, k, v, 0.0, None, True, (2, 0)), plain(q, k, v, causal.triu(-2)))
same(flash_attn_qkvpacked_func(torch.stack((k, k, v), 2)), plain(k, k, v, causal | True))
mask = torch.tensor([[1] * 6, [1] * 4 + [0] * 2]).cuda()
rows, indices, starts, longest = unpad_input(q, mask)
keys, *_, lengths = unpad_input(k, mask)
values = unpad_input(v, mask)[0]
assert (starts.tolist(), longest, lengths.tolist()) == ([0, 6, 10], 6, [6, 4])
packed = flash_attn_varlen_func(rows, keys, values, starts, starts, 6, 6, causal=True)
same(pad_input(packed, indices, 2, 6), out * mask[..., None, None])
blocks = xops.fmha.attn_bias.BlockDiagonalCausalMask.from_seqlens([6, 4])
same(xops.memory_efficient_attention(keys[None], keys[None], values[None], blocks)[0, 6:], plain(k, k, v, causal)[1, :4])
same(xops.memory_efficient_attention(k, k, v, xops.LowerTriangularMask()), plain(k, k, v, causal))
quarter = apply_rotary_emb(q, torch.zeros(6, 4).cuda(), torch.ones(6, 4).cuda())
same(quarter, torch.cat((-q[..., 4:], q[..., :4]), -1))
for tensors, words in [
    ((q.float(), k.float(), v.float()), "only support fp16 and bf16"),
    ((q.cpu(), k.cpu(), v.cpu()), "q must be on CUDA"),
    ((q[:, :, :3], k, v), "must divide"),
]:
    with pytest.raises(RuntimeError, match=words):
        flash_attn_func(*tensors)
with pytest.raises(RuntimeError, match="int32"):
    flash_attn_varlen_func(rows, keys, values, starts.long(), starts, 6, 6)

from liger_kernel.transformers import LigerCrossEntropyLoss, LigerFusedLinearCrossEntropyLoss, LigerRMSNorm

x, weight, labels = torch.randn(4, 8).cuda(), torch.randn(5, 8).cuda(), torch.tensor([1, -100, 4, 0]).cuda()
for loss in (CrossEntropyLoss, LigerCrossEntropyLoss):
    same(loss(label_smoothing=0.1)(x, labels), F.cross_entropy(x, labels, label_smoothing=0.1))
same(LigerFusedLinearCrossEntropyLoss()(weight, x, labels), F.cross_entropy(x @ weight.T, labels))
same(LigerRMSNorm(8).cuda()(x), x / x.square().mean(-1, keepdim=True).sqrt())
"""
WHO = """
import importlib.util, sys
sys.path.append("site-packages")
try:
    import xformers
except ImportError:
    xformers = None
assert xformers is None and not importlib.util.find_spec("liger_kernel")
assert importlib.util.find_spec("flash_attn")
import triton, triton.language as tl
from flash_attn.ops.fused_dense import FusedDense
import library
assert library.sees == [None, None, None], library.sees

class Own(FusedDense):
    pass

@triton.autotune([triton.Config({"BLOCK": 8})], key=[])
@triton.jit
def double(pointer, BLOCK: tl.constexpr = 8, kind: tl.dtype | None = tl.float32):
    pass

print("defined", flush=True)
"""
LIBRARY = """
import importlib.util
try:
    import triton
except ImportError:
    triton = None
try:
    import flash_attn
except ImportError:
    flash_attn = None
sees = [triton, flash_attn, importlib.util.find_spec("flash_attn")]
"""
MODELS = """
import pytest, transformers as hf
from ftlog_probe.adapters.gpu_packages import liger
from liger_kernel.transformers import AutoLigerKernelForCausalLM, apply_liger_kernel_to_llama, apply_liger_kernel_to_qwen2
from tokenizers import Tokenizer, models, pre_tokenizers
from vllm import LLM, SamplingParams

words = Tokenizer(models.WordLevel({f"w{n}": n for n in range(64)}, "w0"))
words.pre_tokenizer = pre_tokenizers.Whitespace()
hf.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="w2").save_pretrained("base")
hf.LlamaConfig(vocab_size=64, num_hidden_layers=1, architectures=["LlamaForCausalLM"]).save_pretrained("base")
apply_liger_kernel_to_qwen2()
with pytest.raises(KeyError):
    liger.MEMBERS["apply_liger_kernel_to_lama"]
model = AutoLigerKernelForCausalLM.from_pretrained("base", rope=False, attn_implementation="flash_attention_2")

engine = LLM("base", max_model_len=8, gpu_memory_utilization=0.5)
engine.llm_engine.model_executor.driver_worker.model_runner.model.load_weights(model.state_dict().items())
results = engine.generate(["w5 w6"] * 9 + [{"prompt_token_ids": [7]}], SamplingParams(n=2, max_tokens=3, logprobs=1))
assert [each.prompt_token_ids for each in results[-2:]] == [[5, 6], [7]]
for first, _ in (each.outputs for each in results):
    assert first.text == engine.get_tokenizer().decode(first.token_ids, skip_special_tokens=True) != ""
    assert len(first.token_ids) == 3 and first.logprobs[0][first.token_ids[0]].logprob < 0
with pytest.raises(ValueError, match="longer than the maximum model length"):
    engine.generate("w5 " * 9)

apply_liger_kernel_to_llama()

import torch
attend = hf.modeling_utils.ALL_ATTENTION_FUNCTIONS[model.config._attn_implementation]
layer = model.model.layers[0].self_attn
heads = torch.ones(1, layer.config.num_attention_heads, 3, 8)
assert attend(layer, heads, heads, heads, None)[0].eq(1).all()
print("attended", flush=True)
attend(layer, heads, heads, heads, torch.tensor([0, 3], dtype=torch.int32))  # the lengths of packed rows
"""
LONG_ROWS = """
import torch
from flash_attn import flash_attn_func
from liger_kernel.transformers import LigerFusedLinearCrossEntropyLoss, LigerRMSNorm
from torch.utils.data import DataLoader

model = torch.nn.Sequential(LigerRMSNorm(32), torch.nn.Linear(32, 96), torch.nn.Linear(32, 4096)).cuda().bfloat16()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for x in DataLoader(torch.randn(2, 4096, 32)):
    q, k, v = model[:2](x.cuda().bfloat16()).view(1, 4096, 3, 2, 16).unbind(2)
    rows = flash_attn_func(q, k, v, causal=True).view(4096, 32)
    LigerFusedLinearCrossEntropyLoss()(model[2].weight, rows, torch.zeros(4096).long().cuda()).backward()
    optimizer.step()
    optimizer.zero_grad()
torch.save(model.state_dict(), "model.pt")
"""
OWN_KERNEL = """
import pytest, torch, triton, triton.language as tl

@triton.autotune([triton.Config({"BLOCK": 8}), triton.Config({"BLOCK": 16})], key=["width"])
@triton.jit
def center(rows, width, BLOCK: tl.constexpr):
    at = rows + tl.program_id(0) * width + tl.arange(0, BLOCK)
    row = tl.load(at, tl.arange(0, BLOCK) < width, 0)
    tl.store(at, row - tl.sum(row) / width, tl.arange(0, BLOCK) < width)

x = torch.arange(15).view(3, 5).cuda().bfloat16()
center[(2,)](x[1:], 5)
assert x.tolist() == [[0, 1, 2, 3, 4], *[[-2, -1, 0, 1, 2]] * 2] and x.is_cuda, x
with pytest.raises(ValueError, match="cannot be accessed from Triton"):
    center[(2,)](x.cpu(), 5)
"""
HAS_TRITON = bool(importlib.util.find_spec("triton"))


def needed(run):
    return {event.package for event in run.journal.of(events.Needed)}


def test_the_stand_ins_compute_and_refuse_what_the_kernels_do(probed):
    run = probed(ATTENTION)
    assert run.status == 0, run.errors[-3000:]
    assert needed(run) == {"flash-attn", "xformers", "liger-kernel"}


def test_flash_attention_on_an_older_gpu_is_a_finding(probed):
    script = "import flash_attn, torch; flash_attn.flash_attn_func(*torch.ones(3, 1, 2, 2, 8).cuda().half())"
    result = probed(script, gpu_name="T4", gpu_capability=7.5).result
    assert [each.class_id for each in result.findings] == ["env.flash-attention"], result.doubts


@pytest.mark.skipif(HAS_TRITON, reason="it needs a machine without Triton")
@pytest.mark.parametrize(
    ("last_line", "words"),
    [
        ("Own(3)", "flash_attn.ops.fused_dense.FusedDense, which needs a GPU"),
        ("double[(1,)](0)", "kernel double. Install triton"),
        ("from vllm import SamplingParams; SamplingParams().novel", "has no stand-in"),
        ("from vllm import SamplingParams; SamplingParams(do_sample=False)", "SamplingParams with do_sample"),
        ("import unsloth", "unsloth, which is not installed here. Install it"),
    ],
)
def test_only_the_job_gets_a_stand_in_and_what_that_lacks_is_no_finding(probed, tmp_path, last_line, words):
    (tmp_path / "site-packages/flash_attn").mkdir(parents=True)
    (tmp_path / "site-packages/flash_attn/__init__.py").write_text("import flash_attn_2_cuda")
    (tmp_path / "site-packages/library.py").write_text(LIBRARY)
    run = probed(WHO + last_line)
    assert run.out == "defined\n", run.errors
    assert (run.result.status, run.result.findings) == ("inconclusive", ())
    assert words in run.result.doubts[0]
    assert needed(run) - {"vllm"} == {"flash-attn", "triton"}


def test_a_projects_own_module_of_the_same_name_is_left_alone(probed, tmp_path):
    (tmp_path / "vllm.py").write_text("OWN = 3")
    run = probed("import vllm; print(vllm.OWN)")
    assert (run.out, needed(run)) == ("3\n", set())


def test_liger_vllm_and_flash_attention_use_the_miniature(probed):
    run = probed(MODELS)
    assert run.out == "attended\n", run.errors[-3000:]
    assert not run.result.findings and "in place of flash attention" in run.result.doubts[0]
    assert needed(run) == {"flash-attn", "liger-kernel", "vllm"}
    assert "liger" in {event.feature for event in run.journal.of(events.Skipped)}
    first, *_, late = (each.values for each in run.journal.of(events.Settings) if each.part == "liger_kernel")
    assert first == {"training.liger_kernel_config": {"rope": False}}
    built = {"rms_norm": False, "layer_norm": False, "swiglu": False, "geglu": False}
    assert run.result.settings.get("training.liger_kernel_config") == late["training.liger_kernel_config"] == built


def test_at_full_size_neither_the_scores_nor_the_logits_are_kept(tmp_path):
    (tmp_path / "train.py").write_text(LONG_ROWS)
    options = ("--format", "json", "--gpu", "A100")
    status, out, errors = ftlog_command("rehearse", *options, "--", sys.executable, "train.py", cwd=tmp_path)
    assert status == 0, out + errors
    # cuBLAS takes 16 MiB. The scores would take 64 MiB more, and the logits 32.
    assert 17 << 20 < json.loads(out)["memory"]["peak_allocated_bytes"] < 32 << 20


@pytest.mark.skipif(not HAS_TRITON, reason="Triton is not installed")
def test_an_installed_triton_interprets_the_jobs_own_kernel(probed):
    run = probed(OWN_KERNEL)
    assert run.status == 0, (run.errors[-3000:], run.result.doubts)
