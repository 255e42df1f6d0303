"""Which package provides a module that is missing, and which interpreter missed it."""

import re

from ftlog.diagnosis.scene import Observation, Scene, cite_line

_MISSING = re.compile(
    r"No module named ['‘]?([\w.]+)|requires (?:the )?([\w-]+) (?:library|to be installed)|metadata was found for ([\w-]+)|"
    r"optional dependency '([\w-]+)|have (sentencepiece)|but '(hf_transfer)'|found in your environment: ([\w-]+)\."
)
_DISTRIBUTIONS = {
    "sklearn": "scikit-learn", "pil": "pillow", "yaml": "pyyaml", "cv2": "opencv-python", "google.protobuf": "protobuf",
    "absl": "absl-py", "levenshtein": "Levenshtein", "pytorch": "torch", "pkg_resources": "setuptools<81",
}  # fmt: skip
# Unrelated projects hold some of these names on the package index; the others need their own instructions.
_NOT_BY_NAME = ("apex", "flash-attn", "google", "torch", "torchvision", "torchaudio", "triton", "xformers")


def known_package(scene: Scene) -> Observation | None:
    """`package` is one that an indexed library depends on. Any other name may be the user's own, or an unrelated project's."""
    if not (found := _MISSING.search(scene.message)):
        return None
    from ftlog.diagnosis.releases.catalog import catalog, catalogs_with  # most logs never need the index

    module = found[found.lastindex or 0].lower()
    name = _DISTRIBUTIONS.get(module, module.replace("_", "-"))
    if name in _NOT_BY_NAME or "." in name:
        return None
    users = (each.names(table, name) for each in catalogs_with(f'"{name}":') for table in ("requires", "supports"))
    return Observation({"package": name}) if module in _DISTRIBUTIONS or catalog(name) or any(users) else None


def launcher_has_other_python(scene: Scene) -> Observation | None:
    """The workers ran under the system's Python, and miss the very package that their script lies in."""
    found = _MISSING.search(scene.message)
    if not (found and found[1] and any(f"/{found[1]}/" in frame.path for frame in scene.frames)):
        return None
    lines = (
        (line, re.search(r"of binary: (/usr/(?:local/)?bin/python[\d.]*)", line.text))
        for line, _ in scene.log.holding("of binary: ")
    )
    return next((Observation({"python": binary[1]}, [cite_line(line)]) for line, binary in lines if binary), None)
