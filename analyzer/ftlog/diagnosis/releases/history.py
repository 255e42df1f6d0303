"""Says when something came or went."""

from dataclasses import dataclass

from ftlog.diagnosis.releases.catalog import Catalog
from ftlog.diagnosis.releases.facts import runs
from ftlog.diagnosis.releases.installation import Installed

# A name that returns after this many months is another thing, and the code that misses it wants the old one.
_LONG_GAP = 6


@dataclass(frozen=True)
class History:
    """`mask` holds the releases that have the thing, and `scope` those that have its module or its class."""

    library: Catalog
    mask: int
    scope: int
    installed: Installed | None = None

    @property
    def came(self) -> int | None:
        """The release that added it, unless the installed one is known to be later."""
        starts = [run.start for run in runs(self.mask) if self.scope & (1 << run.start) - 1 & ~self.mask]
        if self.installed:
            return None if self.went else next((at for at in starts if at > self.installed.position), None)
        return starts[-1] if starts else None

    @property
    def went(self) -> int | None:
        """The release that removed it, unless the installed one is known to be earlier."""
        stops = [run.stop for run in runs(self.mask) if self.scope >> run.stop]
        if self.installed:
            # A patch that was not read may already lack it.
            return next((at for at in stops[::-1] if at <= self.installed.position + self._is_unread()), None)
        return stops[-1] if stops and not self.mask >> stops[-1] else None

    def _is_unread(self) -> bool:
        return bool(self.installed and self.installed.among(self.mask) and not self.installed.is_indexed)

    @property
    def explains(self) -> bool:
        """Whether the release can be the reason for which the thing is missing."""
        is_newer = bool(self.mask and self.installed and self.installed.is_newer)
        return is_newer or self.came is not None or self.went is not None

    def describe(self, thing: str) -> str:
        """As a sentence, or with no `thing` as what follows "which"."""
        name, came, went = self.library.name, self.came, self.went
        if went is not None:
            since = f" (it came with {self.library.short(came)})" if came is not None else ""
            return f"{name} {self.library.when(went)} removed {thing}".rstrip() + since
        if came is not None:
            return f"{thing} came with {name} {self.library.when(came)}".lstrip()
        return f"{name} {self.library.releases[-1].version} still had {thing}".rstrip()


def history_of(library: Catalog, mask: int, scope: int, installed: Installed | None) -> History | None:
    """None if the index cannot explain why the thing is missing."""
    if installed and installed.surely_among(mask):
        if installed.is_seen:
            return None
        installed = None  # the log quotes another environment, or a notebook that was not restarted
    if not installed and len(stretches := runs(mask)) > 1:
        gone, back = stretches[-2].stop, stretches[-1].start
        if library.month(back) - library.month(gone) >= _LONG_GAP:
            mask &= (1 << gone) - 1
    history = History(library, mask, scope | mask, installed)
    return history if history.explains else None
