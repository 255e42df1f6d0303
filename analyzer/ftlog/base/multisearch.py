"""Searches for many patterns in one pass, with Hyperscan."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from ftlog.base.cache import cached


class MultiSearch:
    """Each pattern has an id, and ignores letter case. They are compiled at the first use, and cached under `name`.

    With `once`, an id is reported only at its first match.
    """

    def __init__(
        self, name: str, patterns: Sequence[tuple[int, str]], are_literal: bool = False, once: bool = False
    ) -> None:
        self._name, self._patterns, self._are_literal, self._once = name, patterns, are_literal, once
        self._thread = threading.local()

    def scan(self, data: bytes, on_match: Callable[[int, int, int, int, Any], None], context: Any) -> None:
        """`on_match` gets the id, the match's start and end, flags, and `context`."""
        if not hasattr(self._thread, "scratch"):
            import hyperscan

            self._thread.scratch = hyperscan.Scratch(self._database)
        self._database.scan(data, on_match, 0, context, self._thread.scratch)

    @cached_property
    def _database(self) -> Any:
        import hyperscan

        flags = hyperscan.HS_FLAG_CASELESS | (hyperscan.HS_FLAG_SINGLEMATCH if self._once else 0)

        def compiled() -> bytes:
            database = hyperscan.Database()
            database.compile(
                [pattern.encode() for _, pattern in self._patterns],
                ids=[number for number, _ in self._patterns],
                flags=flags,
                literal=self._are_literal,
            )
            return hyperscan.dumpb(database)

        key = (os.stat(hyperscan.__file__).st_mtime_ns, flags, self._patterns)
        return cached(self._name, key, compiled, lambda data: hyperscan.loadb(data, hyperscan.HS_MODE_BLOCK))
