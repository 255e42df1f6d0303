"""What the probe's journal tells of a run: its settings, its stages, its rows and its ranks."""

from typing import Any

from ftlog.base.files import shown_path
from ftlog.run import models
from ftlog.run.settings import Origin, Settings
from ftlog.sources.installed import installed_in
from ftlog_repro.engine.journal import Entry, Journal

STAGES = ("load", "data", "train", "evaluate", "save")


def origin_of(place: dict[str, Any] | None) -> Origin:
    return Origin("seen", shown_path(place["path"]), place["line"], place["text"]) if place else Origin("seen")


def settings_of(journal: Journal) -> Settings:
    settings = Settings()
    first_rank = [entry for entry in journal.entries if entry["rank"] == 0]
    # The arguments as they were last built. What the trainer then really got is told later, and wins.
    arguments = [entry for entry in first_rank if entry["kind"] == "arguments"][-1:]
    for entry in (*arguments, *(entry for entry in first_rank if entry["kind"] == "settings"), *_tallies(journal)):
        for key, value in entry["values"].items():
            if value is not None and (key not in settings or settings.get(key) != value):
                settings.put(key, value, origin_of(entry.get("place")))
    if task := models.task_of_class(settings.get("seen.model_class", "")):
        settings.put("model.task", task, Origin("seen"))
    if settings.get("seen.backward_passes") and "trainer.class" not in settings:
        settings.put("loop", "manual", Origin("seen"))
    if length := settings.number("training.max_length"):
        settings.put("data.max_length", length, settings["training.max_length"].origin)
    if longest := max((each["value"] for each in extremes(journal) if each["what"] == "longest"), default=0):
        settings.put("data.longest_row", longest, Origin("seen"))
    _add_encoding(settings, journal)
    _add_classes(settings, journal)
    if any(entry["is_training"] for entry in journal.of_kind("cut")):
        settings.put("seen.was_shortened", True, Origin("seen"))
    if unusable := [each["column"] for each in extremes(journal) if each["what"] == "not finite"]:
        settings.put("seen.not_finite", unusable, Origin("seen"))
    return settings


def with_releases(settings: Settings, journal: Journal) -> Settings:
    """A launcher may start the job under another interpreter than its own, so the last to start counts."""
    last = [{}, *journal.of_kind("started")][-1]
    known = installed_in(last.get("path", []), last.get("python"))
    known.merge(settings)
    return known


def _add_encoding(settings: Settings, journal: Journal) -> None:
    """What gave the rows their length: a call of the tokenizer, or else the code that cuts a stream into blocks."""
    calls, longest = journal.of_kind("encodes"), settings.number("data.longest_row")
    limited = [call for call in calls if type(call["keywords"].get("max_length")) is int]
    if call := max(limited, key=lambda call: call["keywords"]["max_length"], default=None):
        for name, value in call["keywords"].items():
            settings.put(f"tokenizer.call.{name}", value, origin_of(call["place"]))
        limit = call["keywords"]["max_length"]
        if call["keywords"].get("truncation") and "data.max_length" not in settings and (longest or 0) <= limit:
            settings.put("data.max_length", limit, origin_of(call["place"]))
    rows, at_longest = settings.get("seen.labelled_rows", 0), settings.get("seen.rows_at_longest", 0)
    is_stream = rows > 1 and at_longest >= rows - 1 > 0 and not settings.get("seen.rows_with_a_prompt")
    if is_stream and longest and "data.max_length" not in settings:
        settings.put("data.block_size", longest, Origin("seen"))


def _add_classes(settings: Settings, journal: Journal) -> None:
    labels = sorted({label for entry in journal.of_kind("classes") for label in entry["labels"]})
    if labels and str(settings.get("model.task")).endswith("classification"):
        settings.put("data.label_range", [labels[0], labels[-1]], Origin("seen"))
        settings.put("seen.skips_classes", len(labels) <= labels[-1] - labels[0], Origin("seen"))


def _tallies(journal: Journal) -> list[Entry]:
    """The sweep has all the rows. The forward pass has few, but as the model really got them, so it alone shows a shift."""
    fed = [entry for entry in journal.of_kind("fed") if entry["rank"] == 0][-1:]
    swept = [entry for entry in journal.of_kind("trains on") if entry["rank"] == 0 and entry["values"].get("seen.rows")]
    if not swept or (
        fed and fed[0]["values"].get("seen.labelled_rows") and not swept[0]["values"].get("seen.labelled_rows")
    ):
        return fed
    shift = {key: fed[0]["values"].get(key, 0) if fed else 0 for key in ("seen.labels", "seen.labels_one_ahead")}
    return [swept[0] | {"values": swept[0]["values"] | shift, "place": fed[0]["place"] if fed else None}]


def shown_row(journal: Journal) -> list[tuple[str, bool]]:
    return [(text, is_learnt) for entry in _tallies(journal) for text, is_learnt in entry["shown"]]


def stages_of(journal: Journal, has_failed: bool) -> dict[str, str]:
    stages = dict.fromkeys(STAGES, "not reached")
    running: dict[int, list[str]] = {}
    for entry in journal.of_kind("stage"):
        own = running[entry["pid"]] = [name for name in running.get(entry["pid"], ()) if name != entry["name"]]
        if entry["state"] == "passed":
            stages[entry["name"]] = "passed"
        else:
            own.append(entry["name"])
    if has_failed:
        inner = next((names[-1] for names in running.values() if names), None)
        # Between two stages, a crash belongs to the one that was next.
        if failed := inner or next((name for name in STAGES[:3] if stages[name] != "passed"), None):
            stages[failed] = "failed"
    return stages


def sweeps(journal: Journal) -> list[dict[str, Any]]:
    """For each set of rows, what was swept. Every rank sweeps its own share."""
    training = {(entry["pid"], entry["loader"]) for entry in journal.of_kind("trains on")}
    found: dict[int, dict[str, Any]] = {}
    counts: dict[int, int] = {}
    for entry in journal.of_kind("swept"):
        index = counts[entry["pid"]] = counts.get(entry["pid"], -1) + 1
        name = "training" if (entry["pid"], entry["loader"]) in training else "evaluation" if training else "first"
        own = found.setdefault(
            index, {"set": name, "rows": 0, "total": entry["total"], "is_whole": True, "extremes": []}
        )
        own["rows"] = min(own["rows"] + entry["rows"], own["total"] or own["rows"] + entry["rows"])
        own["is_whole"] &= entry["is_whole"]
        own["extremes"] += entry["extremes"]
    return list(found.values())


def extremes(journal: Journal) -> list[dict[str, Any]]:
    return [each | {"set": sweep["set"]} for sweep in sweeps(journal) for each in sweep["extremes"]]


def offending_rows(journal: Journal, settings: Settings) -> list[dict[str, str]]:
    """The rows that hold what the model cannot take."""
    rows = [
        {"row": _place(entry), "problem": "the dataset or the collator fails on it", "text": entry["text"]}
        for entry in journal.of_kind("bad row")
        if entry["is_alone"]
    ]
    for each in extremes(journal):
        if problem := _problem(each, settings):
            rows.append({"row": _place(each), "problem": problem, "text": each["text"]})
    return list({(row["row"], row["text"]): row for row in reversed(rows)}.values())[::-1]


def _place(entry: dict[str, Any]) -> str:
    where = f" of the {entry['set']} set" if entry.get("set", "first") != "first" else ""
    return f"index {entry['row']}{where}" if entry["row"] is not None else f"a row{where}"


def _problem(extreme: dict[str, Any], settings: Settings) -> str:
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


def waiting_ranks(journal: Journal) -> list[Entry]:
    """Where each rank stands, if all of them have long been idle in a collective."""
    last = {entry["rank"]: entry for entry in journal.entries if entry["kind"] in ("waiting", "moving")}
    waiting = [entry for _, entry in sorted(last.items()) if entry["kind"] == "waiting"]
    return waiting if waiting and len(waiting) == waiting[0]["ranks"] else []
