"""Scores a rule against a scene, and words the result as a finding."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ftlog.diagnosis.findings import Confidence, Evidence, Finding, Fix, Role
from ftlog.diagnosis.phrases import render, resolve
from ftlog.diagnosis.rules.conditions import observe
from ftlog.diagnosis.rules.installing import installing
from ftlog.diagnosis.rules.rule import STAGES, Clue, FixPart, FixTemplate, Rule, Sign
from ftlog.diagnosis.scene import Observation, Scene
from ftlog.run.settings import Change

HIGH, MEDIUM = 80, 50
# Below this a rule is ruled out, and is not even an alternative.
POSSIBLE = 15
_CLOSE_CALL = 5
_ALTERNATIVE_WITHIN = 50


@dataclass
class Match:
    rule: Rule
    sign: Sign
    scene: Scene
    score: int
    found: Observation
    notes: list[str] = field(default_factory=list)
    revealed: dict[str, Any] = field(default_factory=dict)

    @property
    def stage(self) -> int:
        return STAGES.index(self.sign.stage or self.rule.stage)

    @property
    def values(self) -> dict[str, Any]:
        return self.scene.settings.as_dict() | self.found.values

    @property
    def summary(self) -> str:
        return render(self.sign.summary, self.values) or self.rule.title


def match(rule: Rule, signs: Iterable[Sign], scene: Scene) -> Match | None:
    """The rule's best sign among these, with the rule's further evidence weighed in."""
    held = ((sign, observe(sign.when, scene)) for sign in signs)
    results = [Match(rule, sign, scene, sign.score, found) for sign, found in held if found]
    if not results:
        return None
    result = max(results, key=lambda candidate: candidate.score)
    found, result.found = result.found, Observation()
    _take(result, result.sign, found)
    for clue in rule.evidence if result.sign in rule.signs else ():
        if further := observe(clue.when, scene):
            result.score += clue.weight
            _take(result, clue, further)
    return result if result.score >= POSSIBLE else None


def _take(result: Match, entry: Sign | Clue, found: Observation) -> None:
    """Keep what a sign or a clue found. Its sentence goes under the last line that it cites, or among the notes."""
    result.found.values.update(found.values)
    result.revealed |= {key: resolve(value, result.values) for key, value in entry.reveals.items()}
    sentence = render(entry.says, result.values)
    if sentence and found.evidence and not found.evidence[-1].note:
        found.evidence[-1] = replace(found.evidence[-1], note=sentence)
    elif sentence:
        result.notes.append(sentence)
    if sentence or entry is result.sign or any(item.note for item in found.evidence):
        result.found.evidence += found.evidence


def to_finding(ranked: Sequence[Match], role: Role) -> Finding:
    """The first match as a finding, and the others as its alternatives."""
    best, rule = ranked[0], ranked[0].rule
    rivals = [
        other
        for other in ranked[1:]
        if not other.rule.is_general and other.stage <= best.stage and best.score - other.score <= _ALTERNATIVE_WITHIN
    ]
    is_close = any(best.score - rival.score < _CLOSE_CALL for rival in rivals)
    confidence: Confidence = (
        "high" if best.score >= HIGH and not is_close else "medium" if best.score >= MEDIUM else "low"
    )
    fixes = fixes_of(best) or (fixes_of(rivals[0]) if rivals else ())
    return Finding(
        rule.class_id,
        role,
        confidence,
        best.summary,
        evidence=_merged(best.found.evidence),
        notes=tuple(best.notes),
        alternatives=tuple(rival.rule.class_id for rival in rivals),
        alternative_summaries=tuple(_case_for(rival) for rival in rivals),
        deciding_check=(render(rule.decide, best.values) or "") if rivals or confidence != "high" else "",
        fixes=fixes,
        does_not_help=tuple(text.strip() for text in rule.does_not_help),
        phase=best.scene.phase,
    )


def _case_for(rival: Match) -> str:
    reasons = [*rival.notes, *(item.note for item in rival.found.evidence if item.note)]
    return rival.summary + "".join(f". {reason.rstrip('.')}" for reason in reasons[:2])


def fixes_of(result: Match) -> tuple[Fix, ...]:
    fixes: dict[str, Fix] = {}
    for template in result.rule.fixes:
        if (fix := fix_of(template, result.scene, result.found.values)) and not _is_done(fix.change, result.scene):
            fixes.setdefault(fix.id, fix)
    return tuple(fixes.values())


def _is_done(change: Change, scene: Scene) -> bool:
    """Whether the run that failed is known to have had all that the change sets."""
    settings = scene.settings
    if not change.set or change.rename or any(map(settings.origin, change.remove)):
        return False
    return all(settings.is_seen(key) and settings.get(key) == value for key, value in change.set.items())


def fix_of(template: FixTemplate, scene: Scene, captured: Mapping[str, Any] | None = None) -> Fix | None:
    """The fix in the scene's own values, or None if it does not apply there."""
    if not (found := observe(template.when, scene)):
        return None
    values = {**scene.settings.as_dict(), **(captured or {}), **found.values}
    parts: list[FixPart] = [template]
    for part in template.also:
        if further := observe(part.when, scene):
            parts.append(part)
            values |= further.values
    if not (summary := render(template.summary, values)):
        return None
    is_own_loop = scene.settings.get("loop") == "manual"
    lines = (render((is_own_loop and part.own_loop_code) or part.code, values) for part in parts)
    code, cost = "\n".join(filter(None, lines)), render(template.cost, values) or ""
    fix = Fix(template.id, summary, cost, code, _change(parts, values), template.needs_the_owner, template.rewrite)
    fix = replace(fix, found=found.values) if template.rewrite else fix
    return fix if template.requirements is None else installing(fix, template.requirements, values, scene)


def _change(parts: Iterable[FixPart], values: Mapping[str, Any]) -> Change:
    def filled(change: Change) -> Change:
        return Change(
            {resolve(key, values): resolve(value, values) for key, value in change.set.items()},
            {resolve(old, values): resolve(new, values) for old, new in change.rename.items()},
            tuple(resolve(key, values) for key in change.remove),
        )

    try:
        return Change.of_all([filled(part.change) for part in parts])
    except KeyError:
        return Change()  # the log lacks a value that the change needs, so the fix stays advice


def _merged(evidence: Iterable[Evidence]) -> tuple[Evidence, ...]:
    """Each line once, with all that is said about it."""
    notes: dict[Evidence, list[str]] = {}
    for item in evidence:
        notes.setdefault(replace(item, note=""), []).append(item.note)
    return tuple(replace(item, note="\n".join(dict.fromkeys(filter(None, said)))) for item, said in notes.items())
