"""Plain values that are a little off: a split under another name, a number as text, a value that has no effect."""

import re

from ftlog.diagnosis.scene import Observation, Scene

_VALIDATION = ("val", "valid", "validation", "validate", "dev", "development", "eval", "evaluation")
_NAMESAKES = (_VALIDATION, ("train", "training"), ("test", "testing"))
_LISTED = re.compile(
    r"""(?:Unknown split "|Bad split: )([\w-]+)[^ ]* (?:Should be one of|Available splits:) (\[.*?\])"""
)
_IDLE = re.compile(r"However, `(\w+)` is set to `[^`]*` -- this flag is only used in")
_ABOUT_TEXT = re.compile(r"\bstr\b|sequence by non-int|dtype\('?<U\d")


def number_as_text(scene: Scene) -> Observation | None:
    """The error is about text, and a rehearsal saw a number as text among the values of the failing statement."""
    value = scene.settings.get("seen.number_as_text")
    is_about_it = value and _ABOUT_TEXT.search(scene.message) and 'concatenate str (not "int")' not in scene.message
    return Observation({"value": value}) if is_about_it else None


def idle_generation_values(scene: Scene) -> Observation | None:
    """The message names values that only sampling or beam search would read."""
    names = dict.fromkeys(_IDLE.findall(scene.message))
    return Observation({"unset": ", ".join(f"{name}=None" for name in names)}) if names else None


def missing_split(scene: Scene) -> Observation | None:
    """Both the split that was asked for and those that the dataset has are known."""
    wanted, splits = _splits(scene)
    statements = [frame.code.text.strip() for frame in scene.frames if frame.is_users and frame.code]
    values = {"split": wanted, "splits": ", ".join(splits), "statements": statements}
    return Observation(values) if splits else None


def one_like_split(scene: Scene) -> Observation | None:
    """Just one of the dataset's splits is the missing one under another name."""
    alike = _alike(*_splits(scene))
    return _with_split(scene, alike[0]) if len(alike) == 1 else None


def test_split_alone(scene: Scene) -> Observation | None:
    """A validation split is asked for, and the only rows that are held out are the test split's."""
    wanted, splits = _splits(scene)
    held_out = [name for name in splits if name not in _alike("train", splits) and name != "unsupervised"]
    return _with_split(scene, "test") if wanted.lower() in _VALIDATION and held_out == ["test"] else None


def _with_split(scene: Scene, other: str) -> Observation | None:
    found = missing_split(scene)
    return found and Observation(found.values | {"other": other})


def _splits(scene: Scene) -> tuple[str, list[str]]:
    if listed := _LISTED.search(scene.message):
        return listed[1], re.findall(r"'([\w.-]+)'", listed[2])
    wanted = str(scene.settings.get("seen.missing_split"))
    return wanted, scene.settings.get("seen.splits", []) if f"KeyError: '{wanted}'" in scene.message else []


def _alike(wanted: str, splits: list[str]) -> list[str]:
    """With those that add a word, as validation_matched does."""
    names = next((group for group in _NAMESAKES if wanted.lower() in group), (wanted.lower(),))
    return [name for name in splits if name.lower() in names or name.lower().partition("_")[0] in names]
