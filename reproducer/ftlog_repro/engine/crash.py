"""Reads a rehearsal's crash, and says whether the rehearsal itself may have caused it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ftlog.base.files import shown_path
from ftlog.base.masking import is_secret_key
from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.findings import Evidence, Finding
from ftlog.diagnosis.rules.library import Library
from ftlog.run.failure import Failure
from ftlog.run.settings import Settings
from ftlog.sources.log.events import Frame, Traceback
from ftlog.sources.log.transcript import Transcript, read_transcript
from ftlog_repro.engine.account import with_releases
from ftlog_repro.engine.journal import Journal
from ftlog_repro.engine.launch import Launched
from ftlog_repro.engine.sandbox import excuses

SOURCE = "output"
# The probe's frames, with torch's way into them, are no part of the user's run.
_OWN_FRAME = re.compile(
    rb'(?m)^(?P<rank>.{0,20}?)  File "[^"\n]*(?:[/\\]ftlog_probe[/\\][^"\n]*", line \d+, in \S+'
    rb'|[/\\]torch[/\\]overrides\.py", line \d+, in handle_torch_function)\n(?:(?P=rank)    .*\n)*'
)
_PASSES_ON = re.compile(rb"original|raise ")
_NEEDS_A_GPU = re.compile(
    r"flash_attn|vllm|deepspeed|triton|unsloth|xformers|liger_kernel|apex|cupy|transformer_engine|mamba_ssm|causal_conv1d|"
    r"pynvml|nvidia-smi|nvcc|auto_gptq|gptqmodel|awq|Torch not compiled with CUDA|Found no NVIDIA driver|"
    r"No CUDA GPUs are available|not implemented for '(?:Half|BFloat16)'|from the 'CPU' backend"
)


@dataclass(frozen=True)
class Crash:
    """`excuse` is a sentence, if the rehearsal may be to blame."""

    finding: Finding
    failure: Failure
    excuse: str
    output: bytes
    frames: tuple[Frame, ...]


def read_crash(launched: Launched, settings: Settings, journal: Journal, library: Library) -> Crash:
    output, status = launched.output, launched.status
    cleaned = _OWN_FRAME.sub(b"", output)
    transcript = read_transcript([cleaned], SOURCE, library.scanner)
    report = diagnose([transcript], library, given=with_releases(settings, journal), exit_code=status or 1)
    assert report.cause
    finding, chain = report.cause, chain_of(report.cause, [transcript])
    message = " ".join(link.text for link in chain) or " ".join(item.text for item in finding.evidence[:1])
    # A shell's command that fails leaves no traceback, only its last words.
    last_words = "" if chain else " ".join(cleaned.decode(errors="replace").splitlines()[-3:])
    refusal = excuses.excuse(f"{message} {last_words}", launched.may_download, launched.refused_requests)
    refusal = refusal and f"The crash may be the rehearsal's own, since {refusal}."
    known = _known_limit(finding, library)
    first, second = (refusal, known) if launched.may_download else (known, refusal)  # a rule would advise --download
    excuse = _own_fault(output) or first or second or _excuse(message, journal)
    finding = _with_users_line(finding, chain, journal)
    return Crash(finding, Failure.of(report.settings), excuse, cleaned, frames_of(chain))


def chain_of(cause: Finding, transcripts: Sequence[Transcript]) -> list[Traceback]:
    """The exception that a finding cites, then those that it was raised from."""
    lines = {(item.source, item.line) for item in cause.evidence}
    chains = (list(seen.event.chain()) for transcript in transcripts for seen in transcript.tracebacks)
    return next((chain for chain in chains if any(lines & _lines_of(link) for link in chain)), [])


def frames_of(chain: Sequence[Traceback]) -> tuple[Frame, ...]:
    return tuple(frame for link in chain for frame in link.frames)


def _lines_of(traceback: Traceback) -> set[tuple[str, int]]:
    return {(line.source, line.number) for line in (traceback.line, *traceback.message)}


def _with_users_line(finding: Finding, chain: list[Traceback], journal: Journal) -> Finding:
    """The user has no log to look the line up in, so it is cited in their own file."""
    frame = next((frame for link in reversed(chain) for frame in reversed(link.frames) if frame.is_users), None)
    if not frame:
        return finding
    numbers = {frame.line.number, frame.code.number if frame.code else 0}
    others = [item for item in finding.evidence if item.source != SOURCE or item.line not in numbers]
    raised = (each for each in journal.of_kind("raised") if each["function"] == frame.function)
    there = [each["values"] for each in raised if each["line"] == frame.lineno]
    values = [f"{name} = {value}" for each in there[:1] for name, value in each.items() if not is_secret_key(name)]
    note = "\n".join(["your last line", *values])
    own = Evidence(shown_path(frame.path), frame.lineno, frame.code.text.strip() if frame.code else "", note)
    return replace(finding, evidence=(*others[:1], own, *others[1:]))


def _own_fault(output: bytes) -> str:
    for frame in _OWN_FRAME.finditer(output):
        following = output[frame.end() : frame.end() + 200].removeprefix(frame["rank"])
        if b"ftlog_probe" in frame[0] and not following.startswith(b"  ") and not _PASSES_ON.search(frame[0]):
            return "The crash came from ftlog's own code within the job."
    return ""


def _known_limit(finding: Finding, library: Library) -> str:
    rule = library.rules.get(finding.class_id)
    return rule.not_in_rehearsal if rule else ""


def _excuse(message: str, journal: Journal) -> str:
    if found := _NEEDS_A_GPU.search(message):
        return f"The job needs what only a machine with a GPU has ({found[0]})."
    figures = set(map(int, re.findall(r"(?<![\d.])\d{2,9}(?![\d])", message)))
    narrow = {small for entry in journal.of_kind("shrunk") for real, small in entry["sizes"] if real != small}
    if figures & narrow and re.search(r"(?i)shape|size|dim|divisible", message):
        return "The crash names a width of the narrow copy, so the real model may not have it."
    return ""
