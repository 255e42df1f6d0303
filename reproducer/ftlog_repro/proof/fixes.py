"""Applies each fix and runs again, going on through the failures that come next."""

from collections.abc import Iterator

from ftlog.diagnosis.findings import Fix
from ftlog.run.failure import Failure
from ftlog_repro.results import NextFailure, TestedFix
from ftlog_repro.standin.attempts import Attempt, Attempts

MAX_NEXT_FAILURES = 6


def try_fixes(failed: Attempt, fixes: tuple[Fix, ...], attempts: Attempts) -> tuple[TestedFix, ...]:
    return tuple(_tested(failed, fix, attempts) for fix in fixes if _changes_something(fix, failed))


def onward(failed: Attempt, attempts: Attempts) -> Iterator[Attempt]:
    """This failure, then each crash that comes next as the one before it is fixed."""
    seen: list[Attempt] = []
    last: Attempt | None = failed
    while last and last.failure and len(seen) <= MAX_NEXT_FAILURES:
        yield last
        seen.append(last)
        last = _further(last, last.failure.fixes, seen, attempts)[1]


def _further(
    failed: Attempt, fixes: tuple[Fix, ...], seen: list[Attempt], attempts: Attempts
) -> tuple[Fix | None, Attempt | None]:
    """The first fix with which the run passes or meets a new crash."""
    tried = ((each, _with(failed, each, attempts)) for each in fixes if _changes_something(each, failed))
    return next((pair for pair in tried if pair[1].passed or _is_further(pair[1], seen)), (None, None))


def _tested(failed: Attempt, fix: Fix, attempts: Attempts) -> TestedFix:
    seen = [failed]
    following: list[NextFailure] = []
    last = _with(failed, fix, attempts)
    while last.failure and _is_further(last, seen):
        seen.append(last)
        candidates = last.failure.fixes if len(following) < MAX_NEXT_FAILURES else ()
        helpful, further = _further(last, candidates, seen, attempts)
        following.append(NextFailure(last.failure.class_id, last.failure.summary, helpful))
        if not further:
            break
        last = further
    return TestedFix(fix, last.passed, last.description, tuple(following))


def _with(failed: Attempt, fix: Fix, attempts: Attempts) -> Attempt:
    return attempts.run(failed.given.changed(fix.change), failed.engine, f"with the fix {fix.id}")


def _changes_something(fix: Fix, failed: Attempt) -> bool:
    before, after = failed.settings, failed.settings.changed(fix.change)
    return (before.as_dict(), before.unresolved.keys()) != (after.as_dict(), after.unresolved.keys())


def _is_further(attempt: Attempt, seen: list[Attempt]) -> bool:
    """A crash that is new. A run that merely learns nothing is the fix's own doing."""
    met = Failure.of(attempt.met)
    earlier = (Failure.of(each.met) for each in seen)
    return attempt.crashed and all(each != met and each.likeness(met) != "same" for each in earlier)
