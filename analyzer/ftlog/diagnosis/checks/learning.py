"""What a run would learn, from the counts that a rehearsal took of its rows and its steps."""

from ftlog.base.words import first_few
from ftlog.diagnosis.scene import Observation, Scene
from ftlog.run import models

_FEWEST_ROWS = 4
_FEW, _MANY, _MOST, _NEARLY_ALL = 0.01, 0.25, 0.5, 0.9


def _count(scene: Scene, name: str) -> int:
    return int(scene.settings.get(f"seen.{name}", 0))


def _share(scene: Scene, name: str, least: float, of: str = "labelled_rows") -> Observation | None:
    count, rows = _count(scene, name), _count(scene, of)
    return Observation({"count": count, "rows": rows}) if rows >= _FEWEST_ROWS and count >= least * rows else None


def _of_language_model(scene: Scene, name: str, least: float) -> Observation | None:
    return _share(scene, name, least) if scene.settings.get("seen.is_language_model") else None


def _are_answers(scene: Scene) -> bool:
    return bool(_of_language_model(scene, "rows_with_a_prompt", _MOST))


def _are_blocks(scene: Scene) -> bool:
    """Rows of one length, cut from a stream of text. They have no end of their own."""
    return bool(_share(scene, "rows_at_longest", _MOST)) and not _are_answers(scene)


def end_never_taught(scene: Scene) -> Observation | None:
    """Rows that end by themselves, and no label that is an end token."""
    found = _of_language_model(scene, "labelled_rows", 1)
    if not found or _count(scene, "rows_teaching_the_end") or not scene.settings.get("seen.knows_the_end"):
        return None
    return None if _are_blocks(scene) or answers_cut(scene) or no_labels_left(scene) else found


def end_masked(scene: Scene) -> Observation | None:
    """The rows hold an end token, and it is never a label."""
    is_lost = not (_count(scene, "rows_teaching_the_end") or no_labels_left(scene) or answers_cut(scene))
    is_padding = _share(scene, "rows_at_longest", 1) and not _share(scene, "rows_holding_the_end", _NEARLY_ALL)
    return _of_language_model(scene, "rows_holding_the_end", _MANY) if is_lost and not is_padding else None


def answers_cut(scene: Scene) -> Observation | None:
    """Many rows stop at one length, short of their end token. Of rows that are learnt whole, it must be most."""
    is_templated = _share(scene, "rows_opening_alike", _NEARLY_ALL)
    if not _are_answers(scene) and not is_templated:
        return None
    found = _of_language_model(scene, "rows_cut_short", _MANY if _are_answers(scene) else _MOST)
    length = _count(scene, "longest_row")
    if not found or found.values["count"] < _FEWEST_ROWS or not _is_a_limit(scene, length):
        return None
    found.values |= {"length": length} | ({"empty": empty} if (empty := _count(scene, "rows_without_labels")) else {})
    found.evidence += scene.cite("data.max_length", f"rows are cut to {length:,} tokens")
    return found


def longer_limit(scene: Scene) -> Observation | None:
    """Rows are cut, and the model can take longer ones: up to the next power of two that is half as long again."""
    length = _count(scene, "longest_row")
    if _count(scene, "rows_cut_short") <= _FEW * _count(scene, "labelled_rows") or not _is_a_limit(scene, length):
        return None
    longer = 1 << (length * 3 // 2 - 1).bit_length()
    longer = min(longer, models.dimension(scene.settings, "max_position_embeddings") or longer)
    longer = min(longer, models.usable_positions(scene.settings) or longer)
    return Observation({"longer": longer}) if longer > length else None


def _is_a_limit(scene: Scene, length: int) -> bool:
    """Rows may also be equally long by their nature, as one-word answers are."""
    return length == scene.settings.get("data.max_length") or length % 8 == 0 or length % 10 == 0


def no_labels_left(scene: Scene) -> Observation | None:
    return _of_language_model(scene, "rows_without_labels", _MOST)


def starts_twice(scene: Scene) -> Observation | None:
    return _share(scene, "rows_starting_twice", _MOST, of="rows")


def labels_ahead(scene: Scene) -> Observation | None:
    """The model, which shifts the labels itself, gets the next token as each token's label."""
    found = (
        _share(scene, "labels_one_ahead", 0.75, of="labels") if scene.settings.get("seen.is_language_model") else None
    )
    if found:
        found.evidence += scene.cite("seen.labels_one_ahead", "the labels that go in here are already one token ahead")
    return found


def no_gradient(scene: Scene) -> Observation | None:
    """Steps are taken, and no weight of the optimizer has a gradient, though there are labels."""
    is_idle = _count(scene, "steps") and not _count(scene, "steps_with_gradient")
    return Observation({"steps": _count(scene, "steps")}) if is_idle and not no_labels_left(scene) else None


def no_rate(scene: Scene) -> Observation | None:
    """A warm-up starts at 0, so one step says nothing. DeepSpeed's stays there for two."""
    at_zero = 2 if scene.settings.get("training.deepspeed") else 1
    is_idle = _count(scene, "steps") > at_zero and not _count(scene, "steps_with_rate")
    return Observation({"steps": _count(scene, "steps")}) if is_idle else None


def no_step(scene: Scene) -> Observation | None:
    """A whole run of backward passes, with an optimizer that never steps."""
    settings, passes = scene.settings, _count(scene, "backward_passes")
    is_whole = settings.get("seen.finished") and not settings.get("seen.was_shortened")
    is_idle = is_whole and passes > 1 and "optimizer.class" in settings and not _count(scene, "steps")
    return Observation({"passes": passes}, scene.cite("optimizer.class")) if is_idle else None


def unsaved_weights(scene: Scene) -> Observation | None:
    names = scene.settings.get("seen.unsaved")
    if not names or not scene.settings.get("seen.finished"):
        return None
    return Observation({"weights": first_few(names, 2)}, scene.cite("seen.unsaved", "it is saved here"))
