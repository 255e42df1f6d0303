"""What the judges of a diff are given, and what they answer."""

from dataclasses import dataclass
from typing import Any, Literal

from ftlog.diagnosis.findings import Evidence
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.proof.trial.code import Change

Weight = Literal["hides", "unclear", "note"]
Kind = Literal["caught", "exit", "removed", "evaluate", "save", "metric", "rows", "training", "silenced"]


@dataclass(frozen=True)
class Sign:
    """Something that the diff does besides mending. `text` is a whole sentence."""

    weight: Weight
    kind: Kind
    text: str
    evidence: Evidence | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "text": self.text, "evidence": self.evidence and self.evidence.to_dict()}


@dataclass(frozen=True)
class Runs:
    before: Rehearsal
    after: Rehearsal
    change: Change

    @property
    def has_ended(self) -> bool:
        """With the diff. Only then does a line that did not run show anything."""
        return bool(self.after.settings.get("seen.finished"))

    @property
    def message(self) -> str:
        """Of the crash without the diff."""
        return str(self.before.crash.settings.get("failure.message") or "") if self.before.crash else ""
