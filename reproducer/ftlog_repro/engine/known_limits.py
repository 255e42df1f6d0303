"""Crashes that a rehearsal itself may have caused. They give no verdict, in place of a false alarm."""

import re
from collections.abc import Iterator, Sequence

from ftlog.diagnosis.findings import UNKNOWN_CLASS, Finding
from ftlog.diagnosis.rules.library import Library
from ftlog.sources.log.events import Frame, Traceback
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_repro.engine.launch import Launched
from ftlog_repro.engine.sandbox import known_limits as of_the_sandbox

_GPU_PACKAGE = re.compile(
    r"\b(?:flash_attn|vllm|deepspeed|triton|unsloth|xformers|liger_kernel|apex|cupy|transformer_engine|mamba_ssm|"
    r"causal_conv1d|cut_cross_entropy|pynvml|auto_gptq|gptqmodel|(?:auto)?awq)(?:_\w+)?\b"
)
_FAILED_IMPORT = re.compile(r"ImportError|ModuleNotFoundError|PackageNotFoundError|Failed to import|pip install")
_ABSENT = re.compile(r"No module named '(\w+)'|No package metadata was found for (\w+)")
_RUN_HERE = ("unsloth", "unsloth_zoo", "deepspeed", "triton")  # once they are installed
_NEEDS_A_GPU = re.compile(
    r"\bnvidia-smi\b|\bnvcc\b|Torch not compiled with CUDA|Found no NVIDIA driver|No CUDA GPUs are available|"
    r"not implemented for '(?:Half|BFloat16)'|from the 'CPU' backend"
)
# Each is sought in the message and in the line of code that raised it.
_ALWAYS = {
    r"from the 'CUDA' backend|not linked with support for cuda|Cannot access accelerator device|have NCCL built in"
    r"|instantiate dummy base class|module 'torch._C' has no attribute '_cuda": (
        "The job uses a part of CUDA that cannot be imitated on a CPU."
    ),
    r"not linked with support for mps": "The job asks for Apple's GPU. A rehearsal pretends NVIDIA's, where that fails.",
    r"\nassert .*\.is_pinned\b": "The job checks that a tensor is pinned, and a rehearsal does not follow that.",
    r"has no stand-in|'NoStandIn'": "The job uses a part of a GPU package that has no stand-in.",
    r"\nassert .*is_(flash_attn|liger|vllm|xformers)\w*available": "The job insists on a package that needs a GPU.",
}
_OF_THE_DEFAULT_ATTENTION = re.compile(r"sdpa_attention|mask(?:ing)?_utils|scaled_dot_product|causal_mask")
_OF_DTYPES = re.compile(r"dtype|scalar type|\b(?:Half|BFloat16|Float)")
_OF_EXPORTS = re.compile(r"(?i)gguf|Modelfile|ollama|llama.cpp|safetensors")
_MODELLING = re.compile(r"forward|backward|generate|compute_loss")
_UNSLOTH_AS_IT_IS = re.compile(
    r": raise (?:TypeError|ValueError)\b|Trainer\.py in __init__|\b(?:trainer|chat_templates|dataset_utils)\.py in "
)
_IS_A_WRONG_CALL = re.compile(r"TypeError: unsloth_\w+\(\) (?:got|missing|takes) ").match
_ENGINE_FILE = re.compile(r"[/\\](?:deepspeed|torch[/\\]distributed)[/\\]")
_OF_SHARDING = (
    r"deepspeed|fsdp|megatron|Dummy(Optim|Scheduler)|finished reduction|ready only once|'DistributedDataParallel'"
)
_WHEN_SKIPPED = {
    "ranks": r"world.?size|num_processes|device_count|n(um)?_?gpus?\b|divisible|\bmesh|\branks\b",
    **dict.fromkeys(("sharding", "parallelism"), _OF_SHARDING),
}


def message_of(finding: Finding, chain: Sequence[Traceback]) -> str:
    return " ".join(link.text for link in chain) or " ".join(item.text for item in finding.evidence[:1])


def known_limit(
    finding: Finding,
    chain: Sequence[Traceback],
    last_words: str,
    launched: Launched,
    journal: ProbeFolder,
    library: Library,
) -> str:
    """A sentence, or nothing if the crash is the user's."""
    message = message_of(finding, chain)
    refusal = of_the_sandbox.known_limit(f"{message} {last_words}", launched.may_download, launched.refused_requests)
    refusal = refusal and f"The crash may be the rehearsal's own, since {refusal}."
    rule = library.rules.get(finding.class_id)
    by_rule = rule.not_in_rehearsal if rule else ""
    first, second = (
        (refusal, by_rule) if launched.may_download else (by_rule, refusal)
    )  # a rule would advise --download
    return (
        first
        or second
        or _of_sharding(finding, chain, journal)
        or _of_unsloth(finding, chain, journal)
        or next(_of_the_pretence(finding, message, chain, journal), "")
    )


def is_refused_by_a_gpu(message: str, journal: ProbeFolder) -> bool:
    """Whether the probe raised this because the real run would."""
    return any(each.message.partition("\n")[0] in message for each in journal.of(events.Refused) if each.message)


def _of_sharding(finding: Finding, chain: Sequence[Traceback], journal: ProbeFolder) -> str:
    """What no rule knows may well be a limit of the engine's CPU backend."""
    deepest = next((link.frames[-1].path for link in chain if link.frames), "")
    engine = next((event.engine for event in journal.of(events.Sharded)), "")
    is_its_own = engine and finding.class_id == UNKNOWN_CLASS and _ENGINE_FILE.search(deepest)
    return f"The crash came from within {engine}, which runs otherwise on a GPU." if is_its_own else ""


def _of_unsloth(finding: Finding, chain: Sequence[Traceback], journal: ProbeFolder) -> str:
    """Its models run on stand-ins, which may be to blame for a wrong dtype or for what no rule knows."""
    unwritten = next(
        (each.what for each in journal.of(events.Skipped) if re.search("GGUF|merging into", each.what)), ""
    )
    code = " ".join(frame.code.text for link in chain for frame in link.frames if frame.is_users and frame.code)
    if (
        unwritten
        and not _IS_A_WRONG_CALL(message_of(finding, chain))
        and _OF_EXPORTS.search(f"{message_of(finding, chain)} {code}")
    ):
        return f"The job may depend on what a rehearsal leaves out: {unwritten}."
    frames = [frame for link in chain[-1:] for frame in link.frames]
    inside = [each for each in frames if "unsloth" in each.owner and _MODELLING.search(each.function)]
    is_doubtful = finding.class_id == UNKNOWN_CLASS or _OF_DTYPES.search(message_of(finding, chain))
    if inside and is_doubtful and not frames[-1].is_users and not _is_meant(frames[-1]):
        return "The crash came from within unsloth's model, whose kernels are stand-ins here."
    return ""


def _is_meant(frame: Frame) -> bool:
    """Whether unsloth refuses the job there, or does what needs no GPU."""
    return "unsloth" in frame.owner and bool(_UNSLOTH_AS_IT_IS.search(str(frame)))


def _of_the_pretence(finding: Finding, message: str, chain: Sequence[Traceback], journal: ProbeFolder) -> Iterator[str]:
    deepest = [frame for link in chain for frame in link.frames[-1:]]
    code = next((frame.code.text.strip() for frame in deepest if frame.code), "")
    reasons = _ALWAYS | {
        _WHEN_SKIPPED[each.feature]: f"The job may depend on what a rehearsal leaves out: {each.what}."
        for each in journal.of(events.Skipped)
        if each.feature in _WHEN_SKIPPED
    }
    for pattern, reason in reasons.items():
        if re.search(pattern, f"{message}\n{code}", re.IGNORECASE):
            yield f"{reason} It stopped at `{code}`." if code else reason
    if _is_in_place_of_flash(chain, journal):
        yield "The crash came from the attention that runs here in place of flash attention, which takes other masks."
    is_explained = finding.class_id != UNKNOWN_CLASS or _IS_A_WRONG_CALL(message)
    that_run = ("deepspeed", "unsloth") if is_explained else ("deepspeed",)
    owners = " ".join(frame.owner for frame in deepest if frame.owner not in that_run and not _is_meant(frame))
    named = message if _FAILED_IMPORT.search(message) or not chain else owners
    absent = next((name for pair in _ABSENT.findall(message) for name in pair if _GPU_PACKAGE.fullmatch(name)), "")
    if absent in _RUN_HERE:
        yield f"The job needs {absent}, which is not installed here. Install it (no GPU is needed), and rehearse again."
    if found := _GPU_PACKAGE.search(named) or _NEEDS_A_GPU.search(message):
        advice = f" It has no stand-in here: install {absent} if it builds on this machine." if absent else ""
        yield f"The job needs what only a machine with a GPU has ({found[0]}).{advice}"
    figures = set(map(int, re.findall(r"(?<![\d.])\d{2,9}(?![\d])", message)))
    narrow = {small for event in journal.of(events.Shrunk) for real, small in event.sizes if real != small}
    if figures & narrow and re.search(r"(?i)shape|size|dim|divisible", message):
        yield "The crash names a width of the narrow copy, so the real model may not have it."


def _is_in_place_of_flash(chain: Sequence[Traceback], journal: ProbeFolder) -> bool:
    """A job that packs its rows may hand flash attention their lengths as the mask."""
    frames = [frame for link in chain for frame in link.frames if frame.owner == "transformers"][-1:]
    return any(each.what.startswith("the kernel of flash") for each in journal.of(events.Skipped)) and any(
        _OF_THE_DEFAULT_ATTENTION.search(f"{frame.path} {frame.code.text if frame.code else ''}") for frame in frames
    )
