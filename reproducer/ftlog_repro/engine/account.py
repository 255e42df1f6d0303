"""What the probe's journal shows of a run: its settings, its stages, its rows and its ranks."""

from dataclasses import dataclass, field, replace
from typing import get_args

from ftlog.run import models
from ftlog.run.settings import Origin, Settings
from ftlog.sources.installed import installed_in
from ftlog.sources.probe.folder import ProbeFolder
from ftlog.sources.probe.seen import origin_of, seen_settings
from ftlog_probe.core import events

STAGES = get_args(events.Stage)
_SEEN = Origin("seen")


@dataclass
class Sweep:
    """One set of rows, over all ranks."""

    set: str
    total: int | None
    rows: int = 0
    is_whole: bool = True
    extremes: list[events.Extreme] = field(default_factory=list)


def settings_of(journal: ProbeFolder) -> Settings:
    settings, extremes = seen_settings(journal), [each for sweep in sweeps(journal) for each in sweep.extremes]
    observed: list[events.Observed | events.Tallied] = [*journal.of(events.Observed), *_tallies(journal)]
    for event in (each for each in observed if each.rank == 0):
        for key, value in event.values.items():
            if not settings.is_seen(key) or settings.get(key) != value:
                settings.put(key, value, origin_of(event.place))
    if settings.get("seen.backward_passes") and "trainer.class" not in settings:
        settings.put("loop", "manual", _SEEN)
    if longest := max((each["value"] for each in extremes if each["what"] == "longest"), default=0):
        settings.put("data.longest_row", longest, _SEEN)
    _add_encoding(settings, journal)
    _add_classes(settings, journal)
    if any(event.is_training for event in journal.of(events.Cut)):
        settings.put("seen.was_shortened", True, _SEEN)
    if unusable := [each["column"] for each in extremes if each["what"] == "not finite"]:
        settings.put("seen.not_finite", unusable, _SEEN)
    return settings


def with_releases(settings: Settings, journal: ProbeFolder) -> Settings:
    """A launcher may start the job under another interpreter than its own, so the last to start counts."""
    last = [events.Started(), *journal.of(events.Started)][-1]
    known = installed_in([*last.path], last.python)
    known.merge(settings)
    return known


def _add_encoding(settings: Settings, journal: ProbeFolder) -> None:
    """What gave the rows their length: a call of the tokenizer, or else the code that cuts a stream into blocks."""
    calls, longest = journal.of(events.Encodes), settings.number("data.longest_row")
    limited = [call for call in calls if type(call.keywords.get("max_length")) is int]
    if call := max(limited, key=lambda call: call.keywords["max_length"], default=None):
        for name, value in call.keywords.items():
            settings.put(f"tokenizer.call.{name}", value, origin_of(call.place))
        limit = call.keywords["max_length"]
        if call.keywords.get("truncation") and "data.max_length" not in settings and (longest or 0) <= limit:
            settings.put("data.max_length", limit, origin_of(call.place))
    rows, at_longest = settings.get("seen.labelled_rows", 0), settings.get("seen.rows_at_longest", 0)
    is_stream = rows > 1 and at_longest >= rows - 1 > 0 and not settings.get("seen.rows_with_a_prompt")
    if is_stream and longest and "data.max_length" not in settings:
        settings.put("data.block_size", longest, _SEEN)


def _add_classes(settings: Settings, journal: ProbeFolder) -> None:
    labels = sorted({label for event in journal.of(events.Swept) for label in event.classes})
    if labels and str(settings.get("model.task")).endswith("classification"):
        settings.put("data.label_range", [labels[0], labels[-1]], _SEEN)
        settings.put("seen.skips_classes", len(labels) <= labels[-1] - labels[0], _SEEN)


def _tallies(journal: ProbeFolder) -> list[events.Tallied]:
    """The sweep has all the rows. The forward pass has few, but as the model really got them, so it alone shows a shift."""
    own = [event for event in journal.of(events.Tallied) if event.rank == 0]
    fed = [event for event in own if event.loader is None][-1:]
    swept = next((event for event in own if event.loader is not None and event.values.get("seen.rows")), None)
    if not swept or (fed and fed[0].values.get("seen.labelled_rows") and not swept.values.get("seen.labelled_rows")):
        return fed
    shift = {key: fed[0].values.get(key, 0) if fed else 0 for key in ("seen.labels", "seen.labels_one_ahead")}
    return [replace(swept, values=swept.values | shift, place=fed[0].place if fed else None)]


def shown_row(journal: ProbeFolder) -> list[tuple[str, bool]]:
    return [(text, is_learnt) for event in _tallies(journal) for text, is_learnt in event.shown]


def stages_of(journal: ProbeFolder, has_failed: bool) -> dict[str, str]:
    stages = dict.fromkeys(STAGES, "not reached")
    running: dict[int, list[str]] = {}
    for event in journal.of(events.Staged):
        own = running[event.pid] = [name for name in running.get(event.pid, ()) if name != event.stage]
        if event.has_passed:
            stages[event.stage] = "passed"
        else:
            own.append(event.stage)
    if has_failed:
        inner = next((names[-1] for names in running.values() if names), None)
        # Between two stages, a crash belongs to the one that was next.
        # A model that is built from torch's layers is never loaded.
        to_come = ("train",) if stages["train"] == "passed" or journal.of(events.Swept) else STAGES[:3]
        if failed := inner or next((name for name in to_come if stages[name] != "passed"), None):
            stages[failed] = "failed"
    elif any("train" in names for names in running.values()) and journal.of(events.Exited):
        stages["train"] = "passed"  # a loop that moves its weights with no optimizer
    return stages


def sweeps(journal: ProbeFolder) -> list[Sweep]:
    """Every rank sweeps its own share."""
    training = {(event.pid, event.loader) for event in journal.of(events.Tallied) if event.loader is not None}
    found: dict[int, Sweep] = {}
    counts: dict[int, int] = {}
    for event in journal.of(events.Swept):
        index = counts[event.pid] = counts.get(event.pid, -1) + 1
        name = "training" if (event.pid, event.loader) in training else "evaluation" if training else "first"
        own = found.setdefault(index, Sweep(name, event.total))
        own.rows = min(own.rows + event.rows, own.total or own.rows + event.rows)
        own.is_whole &= event.is_whole
        own.extremes += event.extremes
    return list(found.values())


def offending_rows(journal: ProbeFolder, settings: Settings) -> list[dict[str, str]]:
    """The rows that hold what the model cannot take."""
    rows = [
        {"row": f"index {event.row}", "problem": "the dataset or the collator fails on it", "text": event.text}
        for event in journal.of(events.BadRow)
    ]
    for sweep in sweeps(journal):
        where = "" if sweep.set == "first" else f" of the {sweep.set} set"
        for each in sweep.extremes:
            if problem := _problem(each, settings):
                row = "a row" if each["row"] is None else f"index {each['row']}"
                rows.append({"row": row + where, "problem": problem, "text": each["text"]})
    return list({(row["row"], row["text"]): row for row in reversed(rows)}.values())[::-1]


def _problem(extreme: events.Extreme, settings: Settings) -> str:
    column, what, value = extreme["column"], extreme["what"], extreme["value"]
    table, classes = settings.number("seen.embedding_rows"), settings.number("model.config.num_labels")
    is_label, positions = column.rpartition(".")[2] in ("label", "labels"), models.usable_positions(settings)
    is_classifier = str(settings.get("model.task")).endswith("classification")
    if what == "not finite":
        return f"{column} is not a finite number"
    if what == "below zero" and (is_label or column.endswith("input_ids")):
        return f"{column} holds {-value}"
    if what == "longest" and positions and value > positions:
        return f"{value:,} tokens, for {positions:,} positions"
    if what == "highest" and is_label and is_classifier and classes and value >= classes > 1:
        return f"label {value}, for classes 0 to {classes - 1}"
    if (
        what == "highest"
        and table
        and value >= table
        and (column.endswith("input_ids") or (is_label and not is_classifier))
    ):
        return f"token id {value:,}, for {table:,} embedding rows"
    return ""


def why_it_gave_up(journal: ProbeFolder) -> str:
    """As a clause, to follow "since"."""
    return next(((each.reason[0].lower() + each.reason[1:]).rstrip(".") for each in journal.of(events.GaveUp)), "")


def waiting_ranks(journal: ProbeFolder) -> list[events.Waiting]:
    """Where each rank stands, if all of them have long been idle in a collective."""
    last = {event.rank: event for event in journal.of(events.Waiting)}
    waiting = [last[rank] for rank in sorted(last) if last[rank].operation]
    return waiting if waiting and len(waiting) == waiting[0].ranks else []
