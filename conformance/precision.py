"""Autocast, the gradient scaler, and the dtypes for which CUDA has kernels."""

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from conformance.expected import expect

LACKING = "RuntimeError: \"{}\" not implemented for '{}'"


def half(*shape):
    return torch.rand(shape or (4, 4), device="cuda", dtype=torch.float16)


def dtypes(*tensors):
    return " ".join(str(tensor.dtype).removeprefix("torch.") for tensor in tensors)


def scaled_step(dtype):
    model, scaler = nn.Linear(4, 1).to("cuda", dtype), torch.amp.GradScaler()
    with torch.autocast("cuda"):
        loss = model(half()).sum()
    scaler.scale(loss).backward()
    scaler.step(torch.optim.SGD(model.parameters(), 0.1))
    return dtypes(loss, model.weight.grad)


@expect("float16 float16 float16 float16")
def autocast_narrows_products():
    x = half().float()
    with torch.autocast("cuda"):
        return dtypes(x @ x, nn.Linear(4, 4).cuda()(x), nn.Conv1d(4, 1, 1).cuda()(x), torch.einsum("ab,bc", x, x))


@expect("float32 float32 float32 float32 float32")
def autocast_widens_elements():
    x = half()
    with torch.autocast("cuda"):
        return dtypes(x.exp(), x.log(), x**2, x.rsqrt(), functional.softplus(x))


@expect("float32 float32 float32 float32 float32 float16")
def autocast_widens_reductions():
    x = half()
    with torch.autocast("cuda"):
        return dtypes(x.sum(), x.cumsum(0), x.norm(), x.softmax(0), functional.normalize(x), x.sum(dtype=x.dtype))


@expect("float32 float32 float32 float32")
def autocast_widens_norms_and_losses():
    x = half()
    with torch.autocast("cuda"):
        losses = functional.mse_loss(x, x), functional.cross_entropy(x, x.argmax(0))
        return dtypes(nn.LayerNorm(4).cuda()(x), nn.GroupNorm(1, 4).cuda()(x), *losses)


@expect("float16 float16 float16 float16")
def autocast_leaves_the_rest():
    x = half(1, 4, 4)
    with torch.autocast("cuda"):
        return dtypes(x.mean(), x.sigmoid(), functional.gelu(x), functional.pad(x, (1, 1), "reflect"))


@expect("float32 float32 float16")
def autocast_takes_the_widest():
    x = half(4)
    with torch.autocast("cuda"):
        return dtypes(x.dot(x.float()), x.index_put((x > 0,), x.float().sum()), x.dot(x))


@expect("float32 float64 float32")
def autocast_spares_the_host_and_doubles():
    x = half().float()
    with torch.autocast("cuda"):
        made = x.cpu() @ x.cpu(), x.double() @ x.double()
        with torch.autocast("cuda", enabled=False):
            return dtypes(*made, x @ x)


@expect("(False, True, torch.float16)")
def asking_about_autocast():
    before = torch.is_autocast_enabled()
    with torch.autocast("cuda"):
        return before, torch.is_autocast_enabled(), torch.get_autocast_gpu_dtype()


@expect("float32")
def function_that_casts_its_inputs():
    class Product(torch.autograd.Function):
        @staticmethod
        @torch.cuda.amp.custom_fwd(cast_inputs=torch.float32)
        def forward(context, x):
            return x @ torch.ones(4, device="cuda")

    with torch.autocast("cuda"):
        return dtypes(Product.apply(half()))


@expect("float16")
def recurrent_layer_under_autocast():
    with torch.autocast("cuda"):
        return dtypes(nn.LSTM(4, 4).cuda()(half(2, 2, 4))[0])


@expect("RuntimeError: torch.nn.functional.binary_cross_entropy and torch.nn.BCELoss are unsafe to autocast")
def bce_under_autocast():
    with torch.autocast("cuda"):
        nn.BCELoss()(half().float(), half().float())


@expect("float32 float32")
def bce_beside_autocast():
    with torch.autocast("cuda"):
        inside = nn.BCEWithLogitsLoss()(half(), half())
    return dtypes(inside, nn.BCELoss()(half().float(), half().float()))


@expect("float32 float32")
def scaler_on_float32_weights():
    return scaled_step(torch.float32)


@expect("ValueError: Attempting to unscale FP16 gradients")
def scaler_on_float16_weights():
    scaled_step(torch.float16)


@expect(LACKING.format("_amp_foreach_non_finite_check_and_unscale_cuda", "BFloat16"))
def scaler_on_bfloat16_weights():
    scaled_step(torch.bfloat16)


@expect(LACKING.format("addmm_cuda", "Long"))
def product_of_integers():
    half().long() @ half().long()


@expect("int64")
def product_of_integers_on_the_host():
    return dtypes(half().long().cpu() @ half().long().cpu())


@expect("float16 float16")
def half_precision_that_only_cuda_has():
    return dtypes(functional.avg_pool3d(half(1, 2, 2, 2), 2), functional.multi_margin_loss(half(), half(4).long()))


@expect('RuntimeError: "')
def distances_in_half_precision():
    torch.cdist(half(), half(), p=1)


@expect("RuntimeError: expected scalar type Half but found Float")
def float32_norm_on_a_half_input():
    nn.LayerNorm(4).cuda()(half())


@expect("float16")
def float32_batch_norm_on_a_half_input():
    return dtypes(nn.BatchNorm1d(4).cuda()(half()))


@expect("RuntimeError")
def float32_head_on_a_half_input():
    nn.Linear(4, 4).cuda()(half())


@expect("RuntimeError: No available kernel")
def flash_kernel_in_float32():
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        functional.scaled_dot_product_attention(*[half(1, 1, 8, 8).float()] * 3)


@expect("float32")
def efficient_kernel_alone():
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        return dtypes(functional.scaled_dot_product_attention(*[half(1, 1, 8, 8).float()] * 3))
