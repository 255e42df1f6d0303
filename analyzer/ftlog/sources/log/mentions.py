"""A model or a GPU that the text only names. What is found here is an assumption."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ftlog.base.patterns import lazy
from ftlog.run import models
from ftlog.run.settings import Origin, Settings
from ftlog.sources.log.events import Line
from ftlog.sources.log.repeats import without_digits

_ID = r"[A-Za-z][\w-]{1,40}/[\w.-]{2,80}"
_HUB_ID = lazy(rf"(?<![\w./\\~-]){_ID}(?![\w./\\-])")
# An address on the hub, or a folder of its cache. Unlike other paths, these hold the id that was asked for.
_FETCHED = lazy(rf"(?:huggingface|hf)\.co/({_ID})|url: /({_ID})/resolve/|\bmodels--([\w.-]{{3,120}})")
_LOADED = lazy(
    r"(?i)(?:(?<![\w.-])(?:--)?(?:(?:base_|pretrained_)?model(?:_name|_id|_checkpoint)?(?:_or_path)?|_name_or_path)"
    r"""["']? {0,40}[:=]|--model(?:_name|_id)?(?:_or_path)? |(?<!tokenizer\.)from_pretrained\(|\bloading (?:model )?)"""
    r""" {0,40}["']?([a-z][\w.-]{1,80}(?:/[\w.-]{2,80})?)(?![\w./\\-])"""
)
_FOLDER = lazy(
    r"(?i)(?:\w*[-_])?(?:out|output|result|model|checkpoint|ckpt|run|save|log|experiment|weight|data|tmp|cache|config)s?/"
)
_WRITES = lazy(r"(?i)\b(?:sav(?:e|ed|ing)|writ(?:ing|ten)|push(?:ed|ing)|upload(?:ed|ing)|wandb|run[ _]name)\b")
# A logger's line, an entry of a dump, code, or a row of a table.
_NOT_PROSE = lazy(
    r"""\b(?:INFO|WARNING|DEBUG|ERROR)\b|\d\d:\d\d:\d\d|^\W*[a-z_][\w.]*["']? *(?:[:=]|\.{3})|["']: |\w=\S|^\s*[|│$]"""
)
_PERSONAL = lazy(r"\bI\b|(?i:\b(?:my|we|our|fine[- ]?tun(?:e|ing))\b)|微调")
_FAMILY = lazy(r"(?i)llama|mistral|mixtral|gpt-?2|distilbert|roberta|bert|gemma|qwen|t5|bart|pythia")
_WORD = lazy(r"[\w./\\~=-]+", re.ASCII)
_PLAIN_WORD = lazy(r"[A-Za-z0-9][A-Za-z0-9.-]*")
# After a family's name, these make it a tool or a model other than the family's stand-in.
_ANOTHER_THING = lazy(r"(?i)v?\d.*|factory|index|recipes|cookbook|cpp|nemo|small|medium|large|xl")
_GPU = lazy(r"(?i)\b(?:RTX ?A?\d{4}(?: ?Ti)?|GTX ?\d{4}(?: ?Ti)?|[AH]100|H200|A10G?|A40|A6000|V100|P100|T4|L40S?|L4)\b")
_GPU_MEMORY = lazy(r"(?i)\b(\d{1,3}) ?Gi?B\b")
_ABOUT_A_GPU = lazy(r"(?i)\bVRAM\b|\bGPU\b")
_NEAR_CHARS = 24


def add_mentions(settings: Settings, lines: Sequence[Line]) -> None:
    # Most of a log is the same few lines with other numbers, and those name nothing new.
    lines = list(
        {without_digits(line.text) if "loss" in line.text else line.text: line for line in reversed(lines)}.values()
    )
    lines.sort(key=lambda line: line.order)
    if "model.name" not in settings and (mention := _model(lines, settings.get("model.config.model_type"))):
        settings.offer("model.name", mention[0], _origin(mention[1]))
    for line in lines:
        if named := _GPU.search(line.text):
            settings.offer("gpu.name", named[0], _origin(line))
        if gpu := named or ("VRAM" in line.text and _ABOUT_A_GPU.search(line.text)):
            nearby = line.text[max(gpu.start() - _NEAR_CHARS, 0) : gpu.end() + _NEAR_CHARS]
            if memory := _GPU_MEMORY.search(nearby):
                settings.offer("gpu.memory", f"{memory[1]} GiB", _origin(line))
                break
    if line_with_wsl := next((line for line in lines if re.search(r"\bWSL2?\b", line.text)), None):
        settings.offer("environment.platform", "wsl", _origin(line_with_wsl))


def _origin(line: Line) -> Origin:
    return Origin("mentioned", line.source, line.number, line.text.strip())


def _model(lines: Sequence[Line], model_type: str | None) -> tuple[str, Line] | None:
    """A hub id if there is one, else a name with its size, else the family that a person names most often."""

    def fits(known: str | None) -> bool:
        return bool(known) and model_type in (None, models.table()[str(known)]["config"]["model_type"])

    for line in lines:
        if known := next(filter(fits, map(_known_id, _hub_ids(line.text))), None):
            return known, line
    naming = [line for line in lines if _FAMILY.search(line.text)]
    families: dict[str, list[Line]] = {}
    for line in (line for line in naming if _is_prose(line.text)):
        for words in _names(line.text):
            family = words[0].lower().removesuffix("-based").replace("-", "")
            # A family's name alone says less, even where it is a model's too, as "GPT-2" is.
            shortest = 2 if family in models.FAMILIES else 1
            sized = (models.find("-".join(words[:count])) for count in range(len(words), shortest - 1, -1))
            if known := next(filter(fits, sized), None):
                return known, line
            is_bare = not (words[1:] and _ANOTHER_THING.fullmatch(words[1]))
            if is_bare and _PERSONAL.search(line.text) and fits(models.FAMILIES.get(family)):
                families.setdefault(family, []).append(line)

    def weight(family: str) -> tuple[int, int]:
        """Paths and code name no model, but may settle a tie between two that the prose names."""
        return len(families[family]), sum(family in line.text.lower() for line in naming)

    best = max(families, key=weight, default=None)
    return (models.FAMILIES[best], families[best][0]) if best else None


def _is_prose(text: str) -> bool:
    return not _NOT_PROSE.search(text) and bool(_PERSONAL.search(text) or not _WRITES.search(text))


def _hub_ids(text: str) -> Iterator[str]:
    """The ids that a line loads, fetches, or names in a sentence."""
    lowered = text.lower()
    if ("model" in lowered or "load" in lowered or "_name_or" in text or "pretrained" in text) and not _WRITES.search(
        text
    ):
        yield from _LOADED.findall(text)
    if "/" in text or "models--" in text:
        yield from ("".join(found).replace("--", "/") for found in _FETCHED.findall(text))
        if (ids := _HUB_ID.findall(text)) and _is_prose(text):
            # `some-folder/gpt2` looks like an id too, so a program's line must name the real owner.
            is_personal = _PERSONAL.search(text)
            yield from (name for name in ids if is_personal or _has_its_owner(name))


def _has_its_owner(name: str) -> bool:
    return str(_known_id(name)).lower().startswith(name.lower().partition("/")[0] + "/")


def _known_id(name: str) -> str | None:
    if _FOLDER.match(name):
        return None
    name = name.rstrip(".")
    completions = [known for known in models.table() if "/" in name and known.lower().startswith(name.lower())]
    return models.find(name) or (completions[0] if len(completions) == 1 else None)


def _names(text: str) -> Iterator[list[str]]:
    """Each word that holds a family's name and is no path or identifier, with the plain words that follow it."""
    words = [word.rstrip(".") for word in _WORD.findall(text)]
    for index, word in enumerate(words):
        if _FAMILY.search(word) and (name := list(takewhile(_PLAIN_WORD.fullmatch, words[index : index + 5]))):
            yield name
