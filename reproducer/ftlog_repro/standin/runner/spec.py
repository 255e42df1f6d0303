"""A run as the runner sees it: facts, faults to act out, and controls."""

from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

STEPS = 2
REMARK = "Observed: "
IGNORED_LABEL = -100
# Stands for the first value that a table cannot take, whatever its size turns out to be.
PAST_LIMIT = "past-limit"
LANGUAGE_TASKS = ("causal-lm", "masked-lm", "seq2seq")


@dataclass(frozen=True)
class Controls:
    """How the runner is to go about it. No case file can set these."""

    full_size: bool = False
    # The settings whose keywords reach the installed libraries as they are spelled.
    keywords: Sequence[str] = ()
    eval_examples: Sequence[int] = ()
    logged_request: Sequence[float] | None = None
    memory_cap: int | None = None
    # The keyword argument that reduces the logits, as the report prints it.
    reduce_logits: str = ""


@dataclass(frozen=True)
class Spec:
    """`get`, `in` and `[]` read the facts."""

    facts: dict[str, Any]
    unresolved: Sequence[str] = ()
    faults: dict[str, Any] = field(default_factory=dict)
    controls: Controls = Controls()

    @classmethod
    def of(cls, data: dict[str, Any]) -> "Spec":
        return cls(**{**data, "controls": Controls(**data.get("controls", {}))})

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __contains__(self, key: str) -> bool:
        return key in self.facts

    def __getitem__(self, key: str) -> Any:
        return self.facts[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self.facts.get(key, default)

    def controlled(self, **controls: Any) -> "Spec":
        return replace(self, controls=replace(self.controls, **controls))


def section(spec: Spec, name: str, allowed: Container[str] | None = None) -> dict[str, Any]:
    values = {key[len(name) + 1 :]: value for key, value in spec.facts.items() if key.startswith(name + ".")}
    return {key: value for key, value in values.items() if allowed is None or key in allowed}


def task_of(spec: Spec) -> str:
    return str(spec["model.task"])


def batch_size(spec: Spec, phase: str = "train") -> int:
    """In a shrunken run two rows show all that many would. One row is different: nothing is padded or stacked."""
    size = int(spec.get(f"training.per_device_{phase}_batch_size") or 8)
    return size if spec.controls.full_size else min(size, 2)


def accumulation(spec: Spec) -> int:
    """From the second batch of a step on, the gradients are in memory too. Further batches add nothing."""
    return min(int(spec.get("training.gradient_accumulation_steps") or 1), 2) if spec.controls.full_size else 1


def unknown_keywords(spec: Spec, name: str, known: Container[str]) -> dict[str, None]:
    """The case's keywords that the installed library lacks. Only their names are passed on, for it to refuse."""
    given = section(Spec(dict.fromkeys(spec.controls.keywords)), name)
    return {keyword: None for keyword in given if keyword not in known}


def remark(sentence: str) -> None:
    """An observation for the report, which picks it out of the run's output."""
    print(f"{REMARK}{sentence}")
