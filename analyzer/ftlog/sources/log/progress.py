"""Signs that training started, moved on or finished."""

from ftlog.base.patterns import lazy
from ftlog.sources.log.events import Line, Metrics, Progress

_BAR = lazy(r"\s*(?P<label>.{0,100}?):? *\d{1,3}%\|[^|]*\| *(?P<done>\d{1,12})/(?P<total>\d{1,12})")
_NOTEBOOK_BAR = lazy(r"\s*(?P<label>)\[ *(?P<done>\d{1,12})/(?P<total>\d{1,12}) [\d:]+(?: < [\d:]+)?.*Epoch")
_RICH_BAR = lazy(r"\s*(?P<label>Epoch \d+/-?\d+) +[━╸╺]+ +(?P<done>\d{1,12})/(?P<total>\d{1,12}) +\d+:\d\d")
_PREPARATION = lazy(
    r"(?i)load|fetch|map|filter|generat|token|extract|resolv|saving|writing|cast|convert|pack|format|apply|truncat|"
    r"adding|group|process|pars|flatten|creat|comput|quantiz|materializ|shard|\.(json|bin|safetensors|txt|model)"
)
_NUMBER = r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf)"
_LOSS = lazy(rf"""(?i)(?<![\w/])(?:train[_/ ])?loss['"]?(?: ?[:=] ?| )['"]?(?:tensor\()?({_NUMBER})\b""")
_ANY_LOSS = lazy(rf"""(?i)loss['"]?\s*[:=]?\s*['"]?(?:tensor\()?{_NUMBER}\b""")
_GRAD_NORM = lazy(rf"""(?i)grad[_ ]norm['"]? ?[:=] ?['"]?(?:tensor\()?({_NUMBER})\b""")
_TRAINERS_STEP = lazy(rf"\{{'loss': '?({_NUMBER})'?, 'grad_norm': '?({_NUMBER})'?, '(?:learning_rate|epoch)'")
_COUNTER = lazy(r"(?i)(?:epoch|step|iter|batch|lr|learning_rate)\w*\W{1,4}\d")
_PRINTING_CODE = lazy(r"\s*[\w.]*(?:print|info)\(")
STARTED = ("***** Running training",)
FINISHED = (
    "'train_runtime':", '"train_runtime":', "***** train metrics", "Training completed. Do not forget",
    "TrainOutput(global_step", "`Trainer.fit` stopped",
)  # fmt: skip
# Optuna's words after each trial. After "failed with value" it stops, unless it was told to catch that error.
_TRIAL = lazy(r"\bTrial \d+ (finished with value|pruned\b|failed with value)")
LAUNCHED = (
    "Setting OMP_NUM_THREADS environment variable",
    "The following values were not passed to `accelerate launch`",
)


def parse_progress(line: Line) -> Progress | None:
    if "%|" not in line.text and "Epoch" not in line.text:
        return None
    found = _BAR.match(line.text) or _NOTEBOOK_BAR.match(line.text) or _RICH_BAR.match(line.text)
    return Progress(found["label"], int(found["done"]), int(found["total"]), line) if found else None


def is_training(progress: Progress) -> bool:
    """False for the bars of downloads, model loading and dataset preparation."""
    return not _PREPARATION.search(progress.label) and "examples/s" not in progress.line.text


def parse_metrics(line: Line) -> Metrics | None:
    if usual := _TRAINERS_STEP.match(line.text):
        return Metrics(float(usual[1]), float(usual[2]), line)
    if "oss" not in line.text or not (loss := _LOSS.search(line.text)) or not _COUNTER.search(line.text):
        return None
    grad_norm = _GRAD_NORM.search(line.text)
    return Metrics(float(loss[1]), float(grad_norm[1]) if grad_norm else None, line)


def shows_loss(line: Line) -> bool:
    """True for a loss of any name, and with no counter beside it."""
    return "oss" in line.text and bool(_ANY_LOSS.search(line.text))


def trial_outcome(line: Line) -> str:
    """How a trial of a search ended, if the line says so: finished, pruned or failed."""
    found = _TRIAL.search(line.text) if "Trial " in line.text else None
    return found[1].split()[0] if found else ""


def announces(line: Line, signs: tuple[str, ...]) -> bool:
    """True for the message itself, and not for a pasted script's statement that prints it."""
    return any(map(line.text.__contains__, signs)) and not _PRINTING_CODE.match(line.text)
