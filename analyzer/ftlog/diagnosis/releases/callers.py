"""Whose code, in a traceback, asked for the thing that is missing, and whose class lacks it."""

import re
from dataclasses import dataclass

from ftlog.diagnosis.releases.catalog import Catalog, catalog, catalogs_with, indexed
from ftlog.diagnosis.scene import Scene
from ftlog.sources.log.events import Frame

_PACKAGE = re.compile(r"(?:site|dist)-packages/(\w+)")
# These frames only hand a call or a lookup on.
_RELAY = re.compile(
    r"__getattr(ibute)?__|_(wrapped_)?call_impl|_?(wrap|inner(?!_training)|decorate)\w*|new_(func|forward)"
)
_IMPORTING = re.compile(r"importlib|^<frozen|/import_utils\.py")


@dataclass(frozen=True)
class Caller:
    """Without a name, the log does not show who asked."""

    name: str
    library: Catalog | None = None
    is_users: bool = False
    frame: Frame | None = None

    @property
    def is_library(self) -> bool:
        return bool(self.name and self.library)


def caller_of(scene: Scene, keyword: str = "") -> Caller:
    """A library that only hands a keyword on has not asked for it."""
    frames = scene.traceback.frames if scene.traceback else scene.frames
    asking = (each for each in frames[::-1] if each.is_users or not _only_relays(each))
    frame = next(asking, None)
    if not frame or not frame.path or "because of the following error" in scene.message:
        return Caller("")
    library = catalog(package_of(frame))
    if keyword and frame.code and "**" in frame.code.text and not re.search(rf"\b{keyword}\s*=", frame.code.text):
        frame = next((each for each in asking if each.code and re.search(rf"\b{keyword}\s*=", each.code.text)), frame)
        if frame.code and "**" in frame.code.text and not frame.is_users:
            return Caller("", library)
        library = catalog(package_of(frame))
    if frame.is_users:
        return Caller("your code", None, True, frame)
    is_models = "transformers_modules" in frame.path
    return Caller("the model's own code" if is_models else package_of(frame), library, False, frame)


def entry_of(scene: Scene) -> tuple[Caller, list[tuple[Catalog, str]]]:
    """The user's last call, with what the index may call the library's function that it entered."""
    frames = scene.frames
    last = max((at for at, each in enumerate(frames) if each.is_users), default=None)
    if last is None:
        return Caller(""), []
    caller = Caller("your code", None, True, frames[last])
    entered = next((each for each in frames[last + 1 :] if not _only_relays(each)), None)
    if not entered or not (library := catalog(package_of(entered))):
        return caller, []
    inside = entered.path.replace("\\", "/").removesuffix(".py").rpartition(f"/{library.module}/")[2]
    defined = library.names("modules", f"{library.module}/{inside}".removesuffix("/__init__").replace("/", "."))
    callees = [name if name == entered.function else f"{name}.{entered.function}" for name in defined]
    return caller, [(library, callee) for callee in callees if library.having("calls", callee)]


def package_of(frame: Frame) -> str:
    path = frame.path.replace("\\", "/")
    if found := _PACKAGE.search(path):
        return found[1]
    return "" if frame.is_users else next((part for part in path.split("/")[::-1] if part in indexed()), "")


def libraries_in(scene: Scene) -> list[Catalog]:
    """The indexed libraries that the traceback passes through, in the order in which it last does."""
    packages = dict.fromkeys(package_of(frame) for frame in scene.frames[::-1] if not _only_relays(frame))
    return [library for library in map(catalog, packages) if library][::-1]


def home_of(scene: Scene, owner: str) -> Catalog | None:
    """The library of a class. Of several with such a name, only one that the traceback passes through will do."""
    homes = [each for each in catalogs_with(f'"{owner}"') if each.having("classes", owner)]
    if len(homes) > 1 or (homes and any(each.modules_with(owner) for each in [catalog("torch")] if each)):
        homes = [each for each in libraries_in(scene)[::-1] if each in homes]
    return homes[0] if homes else None


def _only_relays(frame: Frame) -> bool:
    return bool(_RELAY.fullmatch(frame.function) or _IMPORTING.search(frame.path))
