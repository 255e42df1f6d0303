"""Writes a short training script from the settings. It imports nothing of ftlog, and has never run on a real GPU."""

from collections.abc import Iterator

from ftlog_repro.standin.script import model, rows, training
from ftlog_repro.standin.script.source import Plan, imports_for

NOTHING_LEARNT = training.NOTHING_LEARNT
_SMALL = "A failed run in small, written by ftlog: a narrow model with random weights, made-up rows, and two steps."
_FULL_SIZE = (
    "A run at full size, written by ftlog: random weights, rows of the greatest length, and two steps on one GPU."
)


def write(plan: Plan) -> str:
    parts = (_start, model.tokenizer_lines, model.model_lines, rows.dataset_lines, training.training_lines)
    body = "\n\n".join(text for part in parts if (text := "\n".join(part(plan))))
    return f'"""{_FULL_SIZE if plan.is_full_size else _SMALL}"""\n\n{imports_for(body)}\n\n{body}\n'


def _start(plan: Plan) -> Iterator[str]:
    yield "torch.manual_seed(0)"
    yield "scratch = tempfile.TemporaryDirectory()"
    if plan.is_full_size and (room := plan.settings.number("gpu.room")):
        yield f"room = {room:_}  # what the run's own GPU leaves for tensors"
        yield "torch.cuda.set_per_process_memory_fraction(min(room / torch.cuda.mem_get_info()[1], 1.0))"
    elif plan.is_full_size:
        yield "torch.cuda.init()"
    elif plan.get("environment.default_device") == "cuda":
        yield "torch.set_default_device('cuda')"
