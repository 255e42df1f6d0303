"""A clash as a value: who asks for what, and which releases would end it."""

from dataclasses import dataclass

from ftlog.diagnosis.releases.callers import Caller
from ftlog.diagnosis.releases.catalog import Catalog


@dataclass(frozen=True)
class Side:
    """A library, with the releases of it that end the clash."""

    library: Catalog
    good: int
    # Decides where no version is known: an upgrade is the likelier to fit the rest of an environment.
    is_preferred: bool = False


@dataclass(frozen=True)
class Clash:
    summary: str
    sides: tuple[Side, ...]
    caller: Caller
    # The change to the calling code that ends the clash, in words and as code.
    edit: tuple[str, str] | None = None
    # Otherwise the same message has causes that are no release's.
    is_sure: bool = True
