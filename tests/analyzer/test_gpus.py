"""A GPU's size is the one that nvidia-smi reports."""

import pytest

from ftlog.run.gpus import NAMES, find_gpu

SIZES = {
    "Tesla T4": 15360, "T4 16GB": 15360, "a100": 40960, "NVIDIA A100-SXM4-80GB": 81920, "a100_80gb": 81920,
    "rtx3080ti": 12288, "NVIDIA A10G": 23028, "L4 24GB": 23034, "NVIDIA L20": 46068, "L40S 48GB": 46068,
    "NVIDIA H100 80GB HBM3": 81559, "H100 94GB": 95830, "NVIDIA H20-3e": 143771, "NVIDIA GH200 480GB": 97871,
    "NVIDIA GH200 120GB": 97871, "NVIDIA GH200 144G HBM3e": 146831, "NVIDIA GB200": 189471, "B200 192GB": 183359,
    "NVIDIA B300 SXM6 AC": 275040, "Tesla V100S-PCIE-32GB": 32768, "V100S": 32768, "NVIDIA GeForce RTX 5070 Ti": 16303,
    "RTX 5070": 12227, "RTX 4060 Ti 16GB": 16380, "RTX 4090 48GB": 49152, "RTX 4090 Laptop GPU 16GB": 16384,
    "NVIDIA H100 80GB HBM3 MIG 1g.10gb": 9728, "nvidia_h100_80gb_hbm3_3g.40gb": 40192, "NVIDIA H200 MIG 1g.18gb": 16384,
    "NVIDIA A100-SXM4-40GB MIG 1c.3g.20gb": 19968, "GRID A100-4C": 4096, "NVIDIA A10-12Q": 12288,
    "a100-80": 81920, "a100_40": 40960, "A100 80": 81920, "a100.80gb": 81920, "gpu:a100-80:4": 81920, "gpu:a100:4": 40960,
    "v100-32": 32768, "v100-sxm2": 16384, "h100-96": 95830, "h100nvl": 95830, "h200-141": 143771, "h100-47": 46684,
    "a100-20": 19968, "a100-20gb": 19968, "3g.20gb": 19968, "a100_3g20gb": 19968, "8xH100": 81559, "GPU T4 x2": 15360,
    "gpu_8x_a100_80gb_sxm4": 81920, "nvidia-tesla-a100": 40960, "a10g-large": 23028, "rtxa6000": 49140,
    "rtx6000ada": 49140, "NVIDIA H100 PCIe": 81559, "NVIDIA RTX PRO 6000 Blackwell Server Edition": 97887,
}  # fmt: skip
OPEN = (
    "GeForce RTX 4090 Laptop GPU", "RTX 3080 Mobile", "A100 80GB MIG", "a100-4", "a100_3g", "a100-large", "l40s-24",
    "Standard_NV6ads_A10_v5", "h100-half",
)  # fmt: skip


@pytest.mark.parametrize("name", SIZES)
def test_a_name_gives_the_size(name):
    assert find_gpu(name).memory == f"{SIZES[name]} MiB"


@pytest.mark.parametrize("name", OPEN)
def test_a_name_that_leaves_the_size_open_has_none(name):
    assert find_gpu(name).memory is None


def test_every_gpu_is_found_by_its_own_name():
    assert tuple(find_gpu(name).name for name in NAMES) == NAMES
