"""One test for each thing that CUDA does differently. The policies patch torch for good, so each test forks."""

import multiprocessing
import subprocess
import sys

import pytest
import torch
import transformers
from torch.nn import functional

from ftlog_probe.adapters.bitsandbytes.packed import OptimizerState
from ftlog_probe.adapters.transformers import evaluation, releases, weight_formats
from ftlog_probe.core import config
from ftlog_probe.device.meta import selftest
from ftlog_probe.device.meta.allocator import segment_for
from ftlog_probe.device.meta.ledger import Ledger
from ftlog_probe.device.meta.simulator import install

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
MIB = 1 << 20


def simulated(gpu_capability=8.0, environment_torch=None):
    """Runs the test in a child, with a ledger that is counting."""

    def decorate(test):
        def child():
            torch.set_num_threads(1)
            gpu = install(gpu_capability, release=environment_torch)
            with gpu.counting:
                test(gpu)

        def run():
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join()
            assert process.exitcode == 0

        return run

    return decorate


def meta(*shape, dtype=torch.float32, grad=False):
    return torch.empty(shape, dtype=dtype, device="meta", requires_grad=grad)


def cost(ledger, action):
    """The bytes that an action's result keeps, and the most that it held."""
    start = ledger.live
    ledger.restart_peak()
    result = action()
    return ledger.live - start, ledger.peak - start, result


@simulated()
def test_storage_is_counted_once_in_blocks_of_512(gpu):
    kept, _, tensor = cost(gpu.ledger, lambda: meta(129))
    assert kept == 1024
    assert cost(gpu.ledger, lambda: tensor[1:].view(2, 64))[0] == 0


@simulated()
def test_a_repeated_operation_gives_the_same_layout(gpu):
    tensor = meta(300, 200).t()
    first, second = tensor * 2, tensor * 2
    assert first.stride() == second.stride() == (1, 200)
    assert tensor.mul_(2) is tensor.mul_(2) is tensor


@simulated()
def test_masks_keep_their_values(gpu):
    mask = torch.tensor([1, 1, 0], device="meta")
    assert not mask.all()
    mask[2] = 1
    assert mask.all()


@simulated()
def test_autocast_follows_cudas_lists(gpu):
    with torch.autocast("meta", torch.bfloat16):
        half = meta(100, 100) @ meta(100, 100)
        widened = (half.softmax(-1), functional.layer_norm(half, [100]), half.pow(2), half.sum(-1))
        assert (half.dtype, functional.gelu(half).dtype) == (torch.bfloat16, torch.bfloat16)
        assert {tensor.dtype for tensor in widened} == {torch.float32}


def attention_keeps_scores(ledger, dtype, key_heads):
    query, key = meta(1, 8, 2048, 64, dtype=dtype, grad=True), meta(1, key_heads, 2048, 64, dtype=dtype)
    attend = functional.scaled_dot_product_attention
    return cost(ledger, lambda: attend(query, key, key, is_causal=True, enable_gqa=True))[0] >= 8 * 2048 * 2048 * 2


@simulated(gpu_capability=8.0, environment_torch="2.13.0")
def test_flash_attention_shares_keys_in_half_precision_only(gpu):
    assert not attention_keeps_scores(gpu.ledger, torch.float16, 2)
    assert not attention_keeps_scores(gpu.ledger, torch.float32, 8)
    assert attention_keeps_scores(gpu.ledger, torch.float32, 2)


@simulated(gpu_capability=7.5, environment_torch="2.14.0")
def test_the_efficient_kernel_shares_keys_from_torch_2_14(gpu):
    assert not attention_keeps_scores(gpu.ledger, torch.float16, 2)
    assert not attention_keeps_scores(gpu.ledger, torch.float32, 2)
    assert attention_keeps_scores(gpu.ledger, torch.bfloat16, 2)
    query, key = meta(1, 8, 256, 64, grad=True), meta(1, 2, 256, 64, grad=True)
    functional.scaled_dot_product_attention(query, key, key, enable_gqa=True).sum().backward()
    assert key.grad.shape == key.shape


@simulated(gpu_capability=12.0, environment_torch="2.13.0")
def test_blackwell_has_hoppers_workspace(gpu):
    assert gpu.ledger.live == 64 * MIB


@simulated(gpu_capability=10.0, environment_torch="2.8.0")
def test_blackwell_had_the_small_workspace(gpu):
    assert gpu.ledger.live // MIB == 16


@simulated(gpu_capability=7.5, environment_torch="2.13.0")
def test_an_older_gpu_has_no_flash_attention(gpu):
    assert attention_keeps_scores(gpu.ledger, torch.float16, 2)
    assert not attention_keeps_scores(gpu.ledger, torch.float16, 8)


@simulated()
def test_dropout_keeps_a_byte_for_each_element(gpu):
    tensor = meta(MIB, grad=True)
    assert cost(gpu.ledger, lambda: functional.dropout(tensor, 0.1))[0] == 5 * MIB


@simulated(gpu_capability=9.0)
def test_kernels_take_workspaces(gpu):
    assert gpu.ledger.live == 64 * MIB
    scores = meta(1024, 256)
    assert cost(gpu.ledger, lambda: torch._softmax_backward_data(scores, scores, -1, torch.float32))[:2] == (
        MIB,
        2 * MIB,
    )


@simulated()
def test_adamw_takes_a_temporary_unless_it_is_fused(gpu):
    for options, copies in (({}, 3), ({"fused": True}, 2)):
        weights = [meta(MIB, grad=True) for _ in range(4)]
        for weight in weights:
            weight.grad = meta(MIB)
        optimizer = torch.optim.AdamW(weights, **options)
        assert cost(gpu.ledger, optimizer.step)[1] // (16 * MIB) == copies


@simulated()
def test_paged_state_lies_outside_the_allocator(gpu):
    weight = meta(MIB, grad=True)
    weight.grad = meta(MIB)
    for name, size in (("adamw_bnb_8bit", 2 * MIB), ("paged_adamw_8bit", 0)):
        optimizer = OptimizerState([weight], name, in_32_bits=[], lr=0.1)
        assert cost(gpu.ledger, optimizer.step)[0] == size + 2 * MIB // 256 * 4


@simulated()
def test_a_4_bit_layer_holds_half_a_byte_a_weight_and_unpacks_it_to_multiply(gpu):
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024, False, "meta") for _ in range(2)))
    model.get_output_embeddings = lambda: model[1]
    weight_formats.quantize(model, transformers.BitsAndBytesConfig(load_in_4bit=True))
    assert (model[0].weight.nbytes, type(model[1])) == (MIB // 2, torch.nn.Linear)
    rows = meta(256, 1024)
    kept, peak, _ = cost(gpu.ledger, lambda: model[0](rows))
    assert (kept, peak // MIB) == (MIB, 5)


@simulated()
def test_experts_multiply_in_float32_too(gpu):
    offsets = meta(4, dtype=torch.int32)
    assert torch._grouped_mm(meta(64, 32), meta(4, 32, 16), offsets).shape == (64, 16)
    assert torch._grouped_mm(meta(32, 64), meta(64, 16), offsets).shape == (4, 32, 16)


@simulated()
def test_predictions_on_the_host_are_counted_there(gpu):
    host = evaluation.HostMemory()
    array = transformers.trainer_pt_utils.nested_numpify(meta(1024, MIB, dtype=torch.bfloat16))
    assert (array.shape, host.peak) == ((1024, MIB), 4096 * MIB)


@simulated()
def test_the_loss_of_older_releases_copies_the_logits(gpu):
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=0))
    logits, labels = meta(2, 129, 1024, grad=True), meta(2, 129, dtype=torch.long)
    current = cost(gpu.ledger, lambda: model.loss_function(logits, labels, 1024))[1]
    config.use({"imitated_releases": {"transformers": "4.48.1"}})
    releases.imitate(model, is_flash=True)
    assert round((cost(gpu.ledger, lambda: model.loss_function(logits, labels, 1024))[1] - current) / MIB) == 1


def test_the_self_test_notices_a_torch_that_ignores_the_simulator():
    assert selftest.problem(Ledger()) == "a new tensor is not counted"


def test_small_requests_are_reported_as_their_segment():
    assert [segment_for(size * MIB) // MIB for size in (1, 3, 11, 12)] == [2, 20, 12, 12]


PLAIN_TORCH = """
import sys, torch
from ftlog_probe.device.meta.simulator import install
gpu = install()
model = torch.nn.Linear(1024, 1024, bias=False, device="meta")
before = gpu.ledger.live
gpu.hold(model)
optimizer = torch.optim.AdamW(model.parameters())
with gpu.counting:
    model(torch.ones(8, 1024, device="meta")).sum().backward()
    optimizer.step()
print((gpu.ledger.live - before) >> 20, [name for name in sys.modules if name.startswith(("ftlog_repro", "transformers"))])
"""


def test_the_gpu_installs_into_a_process_that_has_only_torch():
    done = subprocess.run([sys.executable, "-c", PLAIN_TORCH], capture_output=True, text=True)
    assert done.stdout == "16 []\n", done.stderr  # a weight of 4 MiB, its gradient and two moments
