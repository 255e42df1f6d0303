"""What every step of a migration looks at."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ftlog.run.settings import Settings
from ftlog_repro.patch.migration.calls import Call, library_calls
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.releases import Releases


@dataclass(frozen=True)
class Scene:
    """`error` is the end of the failed run's output, and `settings` are those that the run had seen by then."""

    code: Code
    releases: Releases
    error: str
    settings: Settings
    blamed: frozenset[str]

    @cached_property
    def calls(self) -> list[Call]:
        return library_calls(self.code, self.blamed)

    def calls_of(self, pattern: str) -> Iterator[Call]:
        return (call for call in self.calls if re.fullmatch(pattern, call.callee.removesuffix(".__init__")))

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.error))

    def call_at(self, node: object) -> Call | None:
        return next((call for call in self.calls if call.node is node and call.is_direct), None)
