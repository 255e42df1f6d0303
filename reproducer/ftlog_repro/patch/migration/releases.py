"""The installed releases, and those that a project was written for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement

from ftlog.diagnosis.releases.catalog import Catalog
from ftlog.diagnosis.releases.facts import runs
from ftlog.diagnosis.releases.installation import Installed

MIGRATED = ("transformers", "trl", "peft", "accelerate", "datasets", "huggingface-hub")
_PIN = re.compile(r"(?i)(?<![\w./-])([a-z][\w-]*)(?:\[[\w,-]*\])?((?:[ \t]*,?(?:[=~<>]=|<)[ \t]*\d[\w.*]*)+)")


@dataclass(frozen=True)
class Releases:
    """`possible` has each library's releases that the code may have been written for, where that can be told."""

    installed: Mapping[str, Installed]
    possible: Mapping[str, int] = field(default_factory=dict)

    @property
    def origin(self) -> dict[str, int]:
        """The position of the newest of them, which asks for the fewest edits."""
        return {name: mask.bit_length() - 1 for name, mask in self.possible.items()}

    def has(self, library: Catalog, mask: int) -> bool:
        return library.name in self.installed and self.installed[library.name].among(mask)

    def is_gone(self, library: Catalog, mask: int) -> bool:
        """Whether only releases before the installed one are among these."""
        own = self.installed.get(library.name) if library.name in MIGRATED else None
        return bool(own and not own.among(mask) and mask & (1 << own.position) - 1)

    def before(self, name: str, version: str) -> dict[str, int]:
        """The releases before a change, if the installed one is past it."""
        own = self.installed.get(name)
        return {name: mask} if own and self.is_gone(own.library, mask := own.library.within(f"<{version}")) else {}

    def has_crossed(self, name: str, version: str) -> bool:
        """Whether a change came between the code's release and the installed one."""
        return name in self.origin and bool(self.before(name, version).get(name, 0) >> self.origin[name] & 1)

    def may_have_crossed(self, name: str, version: str, months: int = 4) -> bool:
        """For code that is at most some months younger than the change."""
        if self.has_crossed(name, version):
            return True
        if not (before := self.before(name, version).get(name, 0) & self.possible.get(name, 0)):
            return False
        month = self.installed[name].library.month
        return month(self.origin[name]) - month(before.bit_length()) <= months

    def went(self, library: Catalog, mask: int) -> str:
        """As in "transformers 5.0"."""
        position = self.installed[library.name].position
        return f"{library.name} {library.short(runs(mask & (1 << position) - 1)[-1].stop)}"

    def written_for(self, name: str) -> str:
        return f"{name} {self.installed[name].library.releases[self.origin[name]].version}"


def pins_in(text: str) -> Iterable[tuple[re.Match[str], Requirement]]:
    for found in _PIN.finditer(text):
        try:
            yield found, Requirement(f"{found[1].lower().replace('_', '-')}{found[2]}")
        except InvalidRequirement:
            continue


def working(installed: Mapping[str, Installed], needs: Iterable[Mapping[str, int]], pins: str) -> dict[str, int]:
    """Each library's releases that run the code as it is: those that it pins, or else those of its time.

    Empty if the code asks for things that no one release has.
    """
    masks = {name: (2 << installed[name].position) - 1 for name in MIGRATED if name in installed}
    for name, mask in (pair for need in needs for pair in need.items()):
        masks[name] &= mask
    if not all(masks.values()):
        return {}
    for _, pin in pins_in(pins):
        if pin.name in masks:
            masks[pin.name] = masks[pin.name] & _allowed(installed[pin.name].library, pin) or masks[pin.name]
    older = {name: mask for name, mask in masks.items() if not installed[name].among(mask)}
    month = min((installed[name].library.month(mask.bit_length()) for name, mask in older.items()), default=None)
    for name, mask in masks.items() if month else ():
        library = installed[name].library
        in_time = sum(1 << at for at in range(mask.bit_length()) if library.month(at) <= (month or 0))
        masks[name] = mask if name in older else mask & in_time or mask & -mask
    return masks


def _allowed(library: Catalog, pin: Requirement) -> int:
    """A patch that the index has not read counts as its minor release."""
    exact = next((each.version for each in pin.specifier if each.operator == "=="), "")
    return library.within(str(pin.specifier)) or (
        library.within(f"=={'.'.join(exact.split('.')[:2])}.*") if exact.count(".") else 0
    )
