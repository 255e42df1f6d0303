"""A failure as a text to paste into an issue or a chat: versions, settings and the trimmed traceback, masked."""

import re
from collections.abc import Iterator

from ftlog.base.masking import MASK, mask
from ftlog.diagnosis.findings import Finding
from ftlog.diagnosis.phases import WORDS
from ftlog.diagnosis.unknown import real_error
from ftlog.run.settings import Settings
from ftlog.sources.log.events import Frame, Traceback

_SETTINGS = re.compile(
    r"model\.(name|dtype|attention|device_map|loader|config\.model_type)|trainer\.(class|tool)|lora\.r|gpu\.(name|count)|"
    r"quantization\.load_in_\w+|data\.max_length|training\.(per_device_train_batch_size|gradient_\w+(steps|ing)|"
    r"[bf]\w16|optim|learning_rate|deepspeed|fsdp|packing|use_liger_kernel|torch_compile)"
)
_HOME = re.compile(r"(?:(?<![\w.])/(?:home|Users)|\b[A-Za-z]:[\\/]+Users)[\\/]+[^\\/\s'\"]+")
_ADDRESS = re.compile(r"(?<=ip=)[\d.]+")
_INSTALLED = re.compile(r".*(?:(?:site|dist)-packages|/lib/python[\d.]+)/")
_PYTHON = re.compile(r"/python(3\.\d+)/")
_OWN_FRAMES, _DEEPEST_FRAMES, _MESSAGE_LINES, _LINE_CHARS = 2, 4, 8, 600


def issue_text(cause: Finding, traceback: Traceback | None, settings: Settings) -> str:
    links = list(traceback.chain()) if traceback else []
    paths = " ".join(frame.path for link in links for frame in link.frames)
    versions = [f"Python {version}" for version in _PYTHON.findall(paths)[:1]]
    versions += [f"{name} {value}" for name, value in (settings.section("environment")).items()]
    known = [key for key in settings if _SETTINGS.fullmatch(key) and settings.is_fact(key)]
    shown = [mask(f"{key}={settings.get(key)}")[:80] for key in known if settings[key].origin.kind != "default"]
    advice = "" if settings.section("environment") else " (add the output of `pip list`)"
    lines = [f"Fine-tuning failed {WORDS.get(cause.phase, '')}".strip() + "."]
    lines.append(f"Versions: {', '.join(versions) or 'not in the log'}{advice}")
    if shown:
        lines.append(f"Settings: {', '.join(shown)}")
    lines += _trimmed(traceback) if traceback else map(mask, [cause.summary, *(item.text for item in cause.evidence)])
    return "\n".join(_ADDRESS.sub(MASK, _HOME.sub("~", line))[:_LINE_CHARS] for line in lines)


def _trimmed(traceback: Traceback) -> Iterator[str]:
    """The user's last frames and the deepest ones, then the real error and the one that it was raised from."""
    real, links = real_error(traceback), list(traceback.chain())
    frames = [frame for link in links[: links.index(real) + 1] for frame in link.frames]
    informative = [index for index, frame in enumerate(frames) if not frame.function.endswith("_call_impl")]
    kept = {*[index for index in informative if frames[index].is_users][-_OWN_FRAMES:], *informative[-_DEEPEST_FRAMES:]}
    yield from ["Traceback (most recent call last):"] if frames else []
    for index in sorted(kept):
        yield from ["  ..."] if index and index - 1 not in kept else []
        yield from _frame_lines(frames[index])
    yield from (line.text for line in (real.line, *real.message)[:_MESSAGE_LINES] if real.exception)
    yield from (f"Raised from: {link.line.text}" for link in links[links.index(real) + 1 :][-1:])


def _frame_lines(frame: Frame) -> Iterator[str]:
    path = _INSTALLED.sub("", frame.path)
    if path == frame.path:  # the folders above a project name people and machines
        path = "/".join(path.split("/")[-2 if frame.owner else -1 :])
    yield from [f'  File "{path}", line {frame.lineno}, in {frame.function}'] if path else []
    yield from [f"    {frame.code.text.strip()}"] if frame.code else []
