"""Common GPUs: their memory, and the compute capability that decides on bf16 and flash attention."""

import re
from dataclasses import dataclass

# By compute capability: each GPU's sizes in MiB, as nvidia-smi reports them. The first is for a name that states none.
_GENERATIONS: dict[float, dict[str, tuple[int, ...]]] = {
    3.7: {"K80": (11441,)},
    6.0: {"P100": (16384, 12288)},
    6.1: {"P40": (23040,), "GTX 1080": (8192,), "GTX 1080 Ti": (11264,)},
    7.0: {"V100": (16384, 32768), "V100S": (32768,), "Titan V": (12288,)},
    7.5: {
        "T4": (15360,), "RTX 2060": (6144, 12288), "RTX 2060 Super": (8192,), "RTX 2070": (8192,), "RTX 2080": (8192,),
        "RTX 2080 Ti": (11264,), "Titan RTX": (24576,), "Quadro RTX 6000": (24576,), "RTX 8000": (49152,),
    },
    8.0: {"A100": (40960, 81920), "A800": (81920, 40960), "A30": (24576,)},
    8.6: {
        "A10": (23028,), "A10G": (23028,), "A40": (46068,), "A4000": (16376,), "A4500": (20470,), "A5000": (24564,),
        "A6000": (49140,), "RTX 3050": (8192, 6144), "RTX 3060": (12288, 8192), "RTX 3060 Ti": (8192,),
        "RTX 3070": (8192,), "RTX 3080": (10240, 12288), "RTX 3080 Ti": (12288,), "RTX 3090": (24576,),
    },
    8.9: {
        "L4": (23034,), "L20": (46068,), "L40": (46068,), "L40S": (46068,), "RTX 4060": (8188,),
        "RTX 4060 Ti": (8188, 16380), "RTX 4070": (12282,), "RTX 4070 Ti Super": (16376,), "RTX 4080": (16376,),
        "RTX 4090": (24564,), "RTX 4000 Ada": (20475,), "RTX 5000 Ada": (32760,), "RTX 6000 Ada": (49140,),
    },
    9.0: {
        "H100": (81559, 95830), "H100 NVL": (95830,), "H800": (81559,), "H20": (97871, 143771), "H20 3e": (143771,),
        "H200": (143771,), "GH200": (97871, 146831),
    },
    10.0: {"B200": (183359,), "GB200": (189471,)},
    10.3: {"B300": (275040,), "GB300": (256703, 284208)},
    12.0: {
        "RTX 5060": (8151,), "RTX 5060 Ti": (8151, 16311), "RTX 5070": (12227,), "RTX 5070 Ti": (16303,),
        "RTX 5080": (16303,), "RTX 5090": (32607,), "RTX PRO 6000": (97887,),
    },
}  # fmt: skip
_GPUS = {name: (sizes, capability) for capability, gpus in _GENERATIONS.items() for name, sizes in gpus.items()}
NAMES = tuple(_GPUS)
# The size in these names may be that of the CPU's memory, as in "GH200 480GB".
_WITH_A_CPU = ("GH200", "GB200", "GB300")
# A MIG slice's MiB, by the GB in its profile's name. The others lose about 3%.
_SLICES = {5: 4864, 10: 9728, 12: 11008, 18: 16384, 20: 19968, 23: 20992, 35: 33280, 40: 40192}
# The slices that each GPU can be cut into. Sites name one by its size alone, as in "h100-47".
_CUT_INTO = {
    "A30": (6, 12), "A100": (5, 10, 20, 40), "A800": (5, 10, 20, 40), "H100": (10, 12, 20, 24, 40, 47),
    "H100 NVL": (12, 24, 47), "H800": (10, 20, 40), "H200": (18, 35, 71), "GH200": (12, 24, 48), "B200": (23, 45, 90),
    "RTX PRO 6000": (24, 48),
}  # fmt: skip
_MIG_PROFILE = re.compile(r"(?<![a-z\d])\dg[._-]?(\d{1,3})gb")
_VIRTUAL_PROFILE = re.compile(r"-(\d{1,2})[cq]\b")
_STATED_SIZE = re.compile(r"(?<![a-z\d])(?<!\b\d\.)(\d{1,3}) ?gi?b?(?![a-z\d])")
# How many there are, as in "gpu:a100:4", "8xH100" and "T4 x2".
_COUNT = re.compile(r":\d$|(?<![a-z\d])\d{1,2} ?x(?![a-z]{2})|(?<![a-z])x ?\d(?![a-z\d])")
# Each has less memory than the GPU whose name it bears.
_LESSER = {"laptop", "mobile", "mig", "slice", "shard", "half", "quarter", "vgpu"}
_SAYS_NO_SIZE = re.compile(
    r"nvidia|tesla|geforce|[rg]tx|gpus?|gres|sxm\d?|pcie?\d?|e|hbm\d?e?|nvlink|ampere|hopper|volta|oem"
)
_FIRST_WITH_MIG = 8.0


@dataclass(frozen=True)
class Gpu:
    """`memory` is None where the name leaves the size open: a laptop's GPU, a slice, or a site's own variant."""

    name: str
    memory: str | None
    capability: float


def find_gpu(name: str) -> Gpu | None:
    name = _COUNT.sub(" ", name.lower().strip())
    words = f" {' '.join(re.findall(r'[a-z]+[0-9]*[a-z]*|[0-9]+[a-z]*', name))} "
    words = re.sub(r"\b(rtx|gtx)(?=a?\d)|(?<=\d{4})(?=ti\b|ada\b)|(?<=00)(?=nvl|sxm|pcie)", r"\1 ", words)
    known = max((known for known in _GPUS if _spelled(known) in words), key=len, default=None)
    if profile := _MIG_PROFILE.search(name):
        capability = _GPUS[known][1] if known else _FIRST_WITH_MIG
        return Gpu(known or profile[0], f"{_slice(int(profile[1]))} MiB", capability)
    if not known:
        return None
    size = _mebibytes(known, name, words.replace(_spelled(known), " ", 1).split())
    return Gpu(known, f"{size} MiB" if size else None, _GPUS[known][1])


def _spelled(known: str) -> str:
    return f" {re.sub('^[RG]TX ', '', known).lower()} "


def _slice(nominal: int) -> int:
    return _SLICES.get(nominal) or round(nominal * 1024 * 0.97)


def _mebibytes(known: str, name: str, other_words: list[str]) -> int | None:
    if profile := _VIRTUAL_PROFILE.search(name):
        return int(profile[1]) * 1024
    sizes, rest = _GPUS[known][0], [word for word in other_words if not _SAYS_NO_SIZE.fullmatch(word)]
    if "mig" in rest or (known in _CUT_INTO and any(re.fullmatch("[1-7]g", word) for word in rest)):
        return None  # "3g" is a share of the cores
    if stated := _STATED_SIZE.search(name):
        return _of_nominal(known, int(stated[1])) or (sizes[0] if known in _WITH_A_CPU else int(stated[1]) * 1024)
    if len(rest) == 1 and re.fullmatch(r"\d{1,3}", rest[0]):
        return _of_nominal(known, int(rest[0]))
    # A word that is not understood may well choose the size, as in "a100-large" or Azure's "NV6ads A10".
    is_open = _LESSER.intersection(rest) or re.search(r"\d", "".join(rest)) or (rest and len(sizes) > 1)
    return None if is_open else sizes[0]


def _of_nominal(known: str, gigabytes: int) -> int | None:
    """The figure on the box is rounded, and counts what error correction takes."""
    nearest = min(_GPUS[known][0], key=lambda size: abs(size - gigabytes * 1024))
    if 0.9 * gigabytes <= nearest / 1024 <= 1.05 * gigabytes:
        return nearest
    return _slice(gigabytes) if gigabytes in _CUT_INTO.get(known, ()) else None
