"""An adapter holds all that the probe does to one library, and knows the releases on which that works."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

from ftlog_probe.core import config, events, frames, imports, journal
from ftlog_probe.core.calls import Function, pass_on, safely
from ftlog_probe.core.config import Mode
from ftlog_probe.core.releases import installed, is_older

loaded: list["Adapter"] = []
_active: Mode | None = None


@dataclass
class Patch:
    module: str
    function: Callable[[Any], None]
    modes: Mode
    optional: str
    since: str
    before: str
    is_scheduled: bool = False

    def is_for(self, release: str | None) -> bool:
        return not is_older(release, self.since) and (not self.before or is_older(release, self.before))


@dataclass
class Adapter:
    """`oldest` and `newest` are series, such as 4.40. An adapter with no patches needs neither."""

    package: str
    oldest: str = ""
    newest: str = ""
    patches: list[Patch] = field(default_factory=list)

    def __post_init__(self) -> None:
        loaded.append(self)

    def patch(
        self, module: str, modes: Mode, optional: str = "", since: str = "", before: str = ""
    ) -> Callable[[Function], Function]:
        """The function gets the module once that is imported. A later patch of a name wraps an earlier one.

        A patch is required, and a rehearsal gives up without it, unless `optional` names what is then not run.
        """

        def register(function: Function) -> Function:
            self.patches.append(Patch(module, function, modes, optional, since, before))
            return function

        return register

    def schedule(self) -> None:
        due = [patch for patch in self.patches if _active and _active in patch.modes and not patch.is_scheduled]
        for patch in due:
            patch.is_scheduled = True
            if self._is_inside(patch):  # the package may copy its names while it is imported
                imports.after(patch.module, partial(self._apply, patch))
        imports.after(self.package, partial(safely, self._finish, due))

    def _finish(self, due: list[Patch], package: Any) -> None:
        release = installed(self.package)
        if not hasattr(package, "__version__") and frames.is_users(getattr(package, "__file__", None) or ""):
            return  # a namesake, as a project's own datasets.py is
        for patch in due:
            if not self._is_inside(patch):
                imports.after(patch.module, partial(self._apply, patch))
            elif patch.is_for(release) and not imports.exists(patch.module):  # it would wait for ever
                self._go_without(patch, f"there is no module {patch.module}")
        if _active in (Mode.RECORD, Mode.MINIATURE):
            journal.emit(events.Settings(self.package, {f"environment.{self.package}": release}, None))
        if not config.IS_REAL and (advice := self._advice()):
            journal.skipped("patch", f"a test of ftlog on {self.package} {release} ({advice})")

    def _is_inside(self, patch: Patch) -> bool:
        return patch.module.startswith(f"{self.package}.")

    def _apply(self, patch: Patch, module: Any) -> None:
        if not patch.is_for(installed(self.package)):
            return
        if config.IS_REAL:
            safely(patch.function, module)
            return
        try:
            patch.function(module)
        except Exception as error:
            self._go_without(patch, repr(error))

    def _go_without(self, patch: Patch, problem: str) -> None:
        library, advice = f"{self.package} {installed(self.package)}", self._advice()
        if config.IS_REAL:
            journal.emit(events.Fault(f"{library}: {problem}"))
        elif patch.optional:
            journal.skipped("patch", f"{patch.optional}, on {library}")
        else:
            journal.give_up(f"ftlog cannot adapt {library}: {problem}" + (f"; {advice}." if advice else "."))

    def _advice(self) -> str:
        release = installed(self.package)
        is_newer = is_older(f"{self.newest}.999", str(release))
        if not is_newer and not is_older(release, self.oldest):
            return ""
        nearest = self.newest if is_newer else self.oldest
        return f"it knows {self.oldest} to {self.newest}, so {self.package} {nearest} would work"


def register(adapters: Mapping[str, str]) -> None:
    """Each adapter, by the name of its module, is loaded just before its package."""
    frames.libraries.update(adapters)
    for package, module in adapters.items():
        imports.before(package, partial(safely if config.IS_REAL else pass_on, _load, package, module))


def _load(package: str, module: str) -> None:
    import_module(module)
    next(each for each in loaded if each.package == package).schedule()


def activate(mode: Mode) -> None:
    """A fork server applies only what all its attempts need. Each attempt then adds the patches of its own mode."""
    global _active
    _active = mode
    for adapter in (each for each in loaded if each.package in sys.modules):
        adapter.schedule()
