"""A subclass whose method was written for an earlier release of its base class."""

from ftlog.diagnosis.releases.callers import Caller, caller_of, home_of
from ftlog.diagnosis.releases.catalog import Catalog
from ftlog.diagnosis.releases.clash import Clash, Side
from ftlog.diagnosis.releases.facts import ANY_KEYWORD, runs
from ftlog.diagnosis.releases.installation import installed
from ftlog.diagnosis.releases.successors import lineage
from ftlog.diagnosis.scene import Scene


def outdated_override(scene: Scene, owner: str, method: str, argument: str) -> Clash | None:
    """A base class passes its method a keyword, or `#N` arguments, which a subclass's version does not take."""
    caller = caller_of(scene)
    if not (base_library := caller.library) or method == "__init__" or not owner:
        return None
    home = home_of(scene, owner)
    bases = [base for each, base in lineage(home, owner) if each is base_library] if home else []
    if not home or home is base_library:  # the subclass is the user's, or that of a library that is not indexed
        home, bases = None, ["Trainer"] if owner.endswith("Trainer") else []
    callee = next((f"{base}.{method}" for base in bases if _accepting(base_library, f"{base}.{method}", argument)), "")
    passing = _accepting(base_library, callee, argument, is_base=True) if callee else 0
    if not passing or passing & 1:
        return None
    since = runs(passing)[0].start
    sides = [Side(base_library, (1 << since) - 1)]
    added = [name for name, mask in base_library.names("calls", callee).items() if runs(mask)[0].start == since]
    what = argument if argument[0] != "#" else ", ".join(name for name in added if name.isidentifier()) or "more"
    summary = f"since {base_library.name} {base_library.when(since)}, {callee} is given {what}, which "
    if not home:
        summary += f"the override in {owner} does not take"
        return Clash(summary, tuple(sides), Caller(""), (f"Add {what}=None to the override's parameters.", ""))
    failing = home.having("calls", f"{owner}.{method}") & ~_accepting(home, f"{owner}.{method}", argument)
    if not failing:
        return None
    if good := home.having("classes", owner) >> failing.bit_length() << failing.bit_length():
        sides.insert(0, Side(home, good, True))
    summary += f"{owner} of {installed(scene.settings, home) or home.name} does not take"
    return Clash(summary + (f" before {home.when(failing.bit_length())}" if good else ""), tuple(sides), caller)


def _accepting(library: Catalog, callee: str, argument: str, is_base: bool = False) -> int:
    mask = 0
    for name, having in library.names("calls", callee).items():
        has_room = argument[0] == "#" == name[0] and int(name[1:]) >= int(argument[1:])
        is_open = argument[0] != "#" and name == ANY_KEYWORD and not is_base
        mask |= having if name == argument or has_room or is_open else 0
    return mask
