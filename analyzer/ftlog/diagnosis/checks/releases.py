"""What the index of the libraries' releases says about an exception. The index is read only from here on."""

import re
from typing import TYPE_CHECKING

from ftlog.diagnosis.scene import Observation, Scene, cite_line

if TYPE_CHECKING:
    from ftlog.diagnosis.releases.advice import Advice


def clash(scene: Scene) -> Observation | None:
    """The exception is about a name, a keyword or a model type that some releases have and others lack."""
    advice = _advice(scene)
    if not (advice and advice.clash):
        return None
    frame = advice.clash.caller.frame
    evidence = [cite_line(frame.code or frame.line)] if frame else []
    return Observation({"clash": advice.clash.summary}, evidence)


def sure_clash(scene: Scene) -> Observation | None:
    """A clash that nothing but the release explains."""
    advice = _advice(scene)
    return clash(scene) if advice and advice.clash and advice.clash.is_sure else None


def library_asks(scene: Scene) -> Observation | None:
    """A sure clash between two indexed libraries, in which the user's code has no part."""
    advice = _advice(scene)
    return sure_clash(scene) if advice and advice.clash and advice.clash.caller.is_library else None


def outside_bounds(scene: Scene) -> Observation | None:
    """One library in the traceback calls a release of another that its own metadata rules out."""
    if len(scene.settings.section("environment")) < 2:
        return None
    advice = _advice(scene)
    return Observation({"clash": advice.broken_bound}) if advice and advice.broken_bound else None


def imports_from_itself(scene: Scene) -> Observation | None:
    """An indexed library misses a name in its own package, which no one release does."""
    from ftlog.diagnosis.releases.callers import caller_of

    caller, module = caller_of(scene), re.search(r"cannot import name \W\w+\W from \W(\w+)\.", scene.message)
    if module and caller.library and caller.library.module == module[1]:
        return Observation({"library": caller.library.name})
    return None


def raised_in_models_code(scene: Scene) -> Observation | None:
    """The statement that failed is in code that came with the model."""
    last = scene.frames[-1] if scene.frames else None
    return Observation(evidence=[cite_line(last.line)]) if last and "transformers_modules" in last.path else None


def edit(scene: Scene) -> Observation | None:
    """The change to the user's code that ends the clash: `edit` in words, and `edited` as code."""
    advice = _advice(scene)
    if not (advice and advice.clash and advice.clash.edit):
        return None
    words, code = advice.clash.edit
    return Observation({"edit": words, "edited": code})


def smallest_change(scene: Scene) -> Observation | None:
    """The releases to install: `change` in words, `pins` for pip, and `basis` for how far that is known to help."""
    return _change(scene, 0)


def next_change(scene: Scene) -> Observation | None:
    """The same, by moving the other library."""
    return _change(scene, 1)


def predates_numpy_2(scene: Scene) -> Observation | None:
    """The library that raised is older than NumPy 2. `needed` is the requirement for a later release of it."""
    advice = _advice(scene)
    return Observation({"needed": advice.since_numpy_2}) if advice and advice.since_numpy_2 else None


def beyond_index(scene: Scene) -> Observation | None:
    """A library in the traceback is newer than the index."""
    advice = _advice(scene) if scene.settings.section("environment") else None
    return Observation({"beyond": advice.beyond}) if advice and advice.beyond else None


def _change(scene: Scene, rank: int) -> Observation | None:
    advice = _advice(scene)
    return Observation(advice.changes[rank]) if advice and rank < len(advice.changes) else None


def _advice(scene: Scene) -> "Advice | None":
    """Kept on the scene, as its own cached properties are, since every sign and fix asks."""
    if scene.message and "advice" not in vars(scene):
        from ftlog.diagnosis.releases.advice import Advice

        vars(scene)["advice"] = Advice(scene)
    return vars(scene).get("advice")
