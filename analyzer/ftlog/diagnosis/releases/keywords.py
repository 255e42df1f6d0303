"""The keywords of the trainers, their arguments and `from_pretrained` that a release added or removed."""

import re
from dataclasses import dataclass

from ftlog.diagnosis.releases.catalog import Catalog, catalog
from ftlog.diagnosis.releases.history import History, history_of
from ftlog.diagnosis.releases.installation import installed
from ftlog.diagnosis.releases.successors import REWRITTEN, lineage, renames
from ftlog.run.settings import Settings

_MODEL = re.compile(r"\w+(?:Model|For[A-Z]\w+)")


@dataclass(frozen=True)
class KeywordChange:
    """A keyword under its case key. `counterpart` is the key that says the same on the other side of the change."""

    key: str
    history: History
    counterpart: str = ""
    new_name: str = ""

    @property
    def keyword(self) -> str:
        return self.key.rpartition(".")[2]

    @property
    def is_new(self) -> bool:
        return self.history.went is None and self.history.came is not None

    @property
    def description(self) -> str:
        return self.history.describe(self.keyword)

    @property
    def remedy(self) -> str:
        if self.is_new:
            return f"older releases call it {self.new_name}" if self.counterpart else "upgrade, or drop it"
        return f"it is now {name}" if (name := self.new_name or REWRITTEN.get(self.keyword)) else "drop it"

    def values(self) -> dict[str, str]:
        library = self.history.library
        values = {"keyword": self.keyword, "old_key": self.key, "library": library.name}
        values |= {"history": self.description, "remedy": self.remedy}
        if self.counterpart:
            return values | {"new_key": self.counterpart, "new_name": self.new_name}
        if self.keyword.startswith("load_in_"):
            return values | {"bnb_keyword": self.keyword}
        replacement = None if self.is_new else REWRITTEN.get(self.keyword)
        return values | ({"replacement": replacement} if replacement else {"dropped": self.keyword})


def keyword_change(settings: Settings, owner: str, keyword: str) -> KeywordChange | None:
    """What a release did to a keyword of this class, or of the library's class that it is named after."""
    if not (known := known_class(owner)):
        return None
    home, owner, section = known
    # A subclass may repeat an argument of its base to change the default, and then the base decides.
    others = [(each, base) for each, base in lineage(home, owner) if each is not home and section == "training"]
    for library, name in [*others[:1], (home, owner)]:
        if mask := _taking(library, name, keyword):
            history = history_of(library, mask, library.having("classes", name), installed(settings, library))
            if not history:
                return None
            return KeywordChange(f"{section}.{keyword}", history, *_counterpart(history, name, keyword, section))
    return None


def known_class(owner: str) -> tuple[Catalog, str, str] | None:
    """The library's class that stands for this one, with its library and its section of the case file."""
    transformers, trl = catalog("transformers"), catalog("trl")
    if not (transformers and trl):
        return None
    if owner.endswith(("Trainer", "Config")):
        section = "trainer" if owner.endswith("Trainer") else "training"
        trainers = (name for name in trl.owners("classes") if re.fullmatch(r"[A-Z]\w+Trainer", name))
        names = (name.replace("Trainer", "Config") if section == "training" else name for name in trainers)
        named = (name for name in names if owner.endswith(name) and trl.having("classes", name))
        if name := max(named, key=len, default=""):
            return trl, name, section
        return (transformers, "Trainer", section) if section == "trainer" else None
    if owner.endswith("Arguments"):
        return transformers, owner if transformers.having("classes", owner) else "TrainingArguments", "training"
    return (transformers, "PreTrainedModel", "model.call") if _MODEL.fullmatch(owner) else None


def _taking(library: Catalog, owner: str, keyword: str) -> int:
    if owner == "PreTrainedModel":
        return library.with_keyword(f"{owner}.from_pretrained", keyword)
    return library.with_keyword(f"{owner}.__init__", keyword)


def _counterpart(history: History, owner: str, keyword: str, section: str) -> tuple[str, str]:
    """The key and the spelling that the installed release takes instead, or else the nearest known one."""
    library, is_new = history.library, history.went is None and history.came is not None
    before = history.came - 1 if is_new and history.came else len(library.releases) - 1
    positions = [history.installed.position] if history.installed else [before, history.went or before]
    config = owner.replace("Trainer", "Config")
    places = [(owner, section)]
    if config != owner and not is_new:
        places.append((config, "training"))
    for position in positions:
        for place, its_section in places:
            pairs = renames(library, place).items()
            names = (
                [old for old, new in pairs if new == keyword]
                if is_new
                else [new for old, new in pairs if old == keyword]
            )
            if place != owner:
                names.insert(0, keyword)
            for name in names:
                bases = (
                    each for each in lineage(library, place) if each[0] is not library and its_section == "training"
                )
                is_inherited = name != keyword and any(_taking(*base, name) for base in bases)
                if is_inherited or _taking(library, place, name) >> position & 1:
                    return f"{its_section}.{name}", name if place == owner else f"{place}({name}=...)"
    return "", ""
