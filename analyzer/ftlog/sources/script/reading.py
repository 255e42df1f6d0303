"""Collects settings while a script is read, and remembers where each one is written."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from ftlog.run.settings import Origin, Settings
from ftlog.sources.script.parts import Parts
from ftlog.sources.script.text import ScriptText
from ftlog.sources.script.values import UNRESOLVED, Call, Store, Value, plain

_SECRETS = ("token", "hub_token", "use_auth_token", "push_to_hub_token")


@dataclass(frozen=True)
class Site:
    """Where a setting is written: the call that takes it, its keyword or dict key, and its value."""

    call: Call
    key_node: ast.AST | None
    value: Value


class Reading:
    def __init__(self, parts: Parts, text: ScriptText, whole: bool) -> None:
        self.parts = parts
        self.settings = Settings()
        self.sites: dict[str, Site] = {}
        self.text = text
        self.whole = whole

    def origin(self, node: ast.AST | None, certain: bool = True) -> Origin:
        line = getattr(node, "lineno", 0)
        if not 0 < line <= len(self.text.lines):
            return Origin("script" if certain else "assumed", self.text.source)
        number = self.text.numbers[line - 1] if self.text.numbers else line
        return Origin("script" if certain else "assumed", self.text.source, number, self.text.shown[line - 1].strip())

    def note(self, key: str, value: Any, event: Call | Store) -> None:
        """A setting that a call or an assignment amounts to."""
        node = event.node if isinstance(event, Call) else event.statement
        self._put(key, value, self.origin(node, self.parts.is_certain(event)))

    def note_certain(self, key: str, value: Any, event: Call | Store) -> None:
        """The same, for an event whose branch the caller has accounted for."""
        self._put(key, value, self.origin(event.node if isinstance(event, Call) else event.statement))

    def note_absent(self, key: str, value: Any, event: Call) -> None:
        """What holds because the script, seen whole, does not do otherwise."""
        if self.settings.origin(key) is None:
            self.settings.put(key, value, replace(self.origin(event.node), kind="default"))

    def read_arguments(
        self,
        calls: list[Call],
        key_for: Callable[[str], str | None],
        convert: Callable[[str, Value], Any] = lambda _, value: plain(value),
    ) -> None:
        """Take each keyword as a setting. Where candidates disagree, it stays unresolved."""
        names: Iterable[str] = dict.fromkeys(
            name for call in calls for name in call.kwargs.entries if isinstance(name, str)
        )
        for name in names:
            if name in _SECRETS or not (key := key_for(name)):
                continue
            values = [
                convert(name, call.kwargs.entries[name]) if name in call.kwargs.entries else UNRESOLVED
                for call in calls
            ]
            call = next(call for call in reversed(calls) if name in call.kwargs.entries)
            site = self.sites[key] = Site(call, call.kwargs.key_nodes.get(name), call.kwargs.entries[name])
            certain = len(calls) > 1 or self.parts.is_certain(call)
            is_literal = plain(site.value) is not UNRESOLVED and site.value.node
            origin = self.origin(site.value.node if is_literal else site.key_node or call.node, certain)
            self._put(key, values[0] if all(value == values[0] for value in values) else UNRESOLVED, origin)

    def read_defaults(self, calls: list[Call], section: str, defaults: dict[str, Any]) -> None:
        if calls and not any(call.kwargs.partial for call in calls):
            for name, value in defaults.items():
                self.note_absent(f"{section}.{name}", value, calls[-1])

    def _put(self, key: str, value: Any, origin: Origin) -> None:
        if value is UNRESOLVED:
            self.settings.forget(key)
            self.settings.unresolved[key] = origin
        else:
            self.settings.put(key, value, origin)
