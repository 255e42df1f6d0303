"""Counts what a language model's rows would teach it. The rules judge the counts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from ftlog_probe.observe.model import added_ids
from ftlog_probe.observe.state import run

IGNORED = -100
_OPENING = 3


class Row(NamedTuple):
    """Without its padding. `labels` is None where the batch has none."""

    ids: list[int]
    labels: list[int] | None


def rows_of(batch: Any, is_aligned: bool) -> Iterator[Row]:
    """`is_aligned` says that there is a label for each input token, as in a causal model."""
    if not isinstance(batch, Mapping):
        return
    ids, labels, masks, positions = (
        batch[name].tolist() if getattr(batch.get(name), "ndim", 0) == 2 else None
        for name in ("input_ids", "labels", "attention_mask", "position_ids")
    )
    for index, row in enumerate(ids or ()):
        own = labels[index] if labels and len(labels) == len(ids or ()) else None
        has_mask = masks and len(masks[index]) == len(row)
        kept = [place for place, flag in enumerate(masks[index]) if flag] if masks and has_mask else range(len(row))
        if is_aligned and own and len(own) != len(row):
            continue
        # Packed rows lie end to end, and each begins at position 0.
        is_packed = positions and not masks and len(positions) == len(ids or ())
        starts = [place for place, at in enumerate(positions[index]) if at == 0] if positions and is_packed else []
        for start, end in pairwise([0, *starts[1:], len(kept)]):
            places = kept[start:end]
            yield Row([row[at] for at in places], [own[at] for at in places] if own and is_aligned else own)


class Vocabulary:
    """The tokens that matter to what is learnt, as the job's own tokenizer has them."""

    def __init__(self, tokenizer: Any, model: Any) -> None:
        self._tokenizer = tokenizer
        self.start, self.pad = tokenizer.bos_token_id, tokenizer.pad_token_id
        self.added = set(added_ids(tokenizer)) - {self.pad}
        stops = getattr(getattr(model, "generation_config", None), "eos_token_id", None)
        ends = {tokenizer.eos_token_id, *(stops if isinstance(stops, list) else [stops]), *self._ends_of_a_turn()}
        self.ends = {end for end in ends if isinstance(end, int)}

    def text(self, ids: list[int]) -> str:
        size = len(self._tokenizer)
        return str(self._tokenizer.decode([token for token in ids if 0 <= token < size]))

    def _ends_of_a_turn(self) -> list[int]:
        """The special token with which the chat template closes an answer."""
        tokenizer = self._tokenizer
        try:
            turns = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "ANSWER"}]
            closing = tokenizer.apply_chat_template(turns, tokenize=False).rpartition("ANSWER")[2]
            ids = tokenizer(closing, add_special_tokens=False)["input_ids"]
        except Exception:  # no template, or one that wants other turns
            return []
        return [token for token in ids if token in tokenizer.added_tokens_decoder][:1]


class Tally:
    @classmethod
    def start(cls) -> "Tally | None":
        return None if run.tokenizer is None or run.model is None else cls(run.tokenizer, run.model)

    def __init__(self, tokenizer: Any, model: Any) -> None:
        self.vocabulary, self.is_aligned = Vocabulary(tokenizer, model), not model.config.is_encoder_decoder
        self.counts: Counter[str] = Counter()
        self.example: Row | None = None
        self._lengths: Counter[int] = Counter()
        self._unended: Counter[int] = Counter()
        self._openings: Counter[tuple[int, ...]] = Counter()
        self._new_tokens: set[int] = set()

    def add(self, batch: Any) -> None:
        for row in rows_of(batch, self.is_aligned):
            if row.ids:
                self._add(row)

    def _add(self, row: Row) -> None:
        words, counts, (ids, labels) = self.vocabulary, self.counts, row
        counts["rows"] += 1
        counts["rows_starting_twice"] += ids[:2] == [words.start] * 2 and words.start not in (words.pad, None)
        self._new_tokens |= words.added.intersection(ids)
        if self.example is None or (labels and not _taught(self.example.labels)):
            self.example = row
        if labels is None:
            return
        taught = _taught(labels)
        self._new_tokens |= words.added.intersection(taught)
        counts["labelled_rows"] += 1
        counts["rows_without_labels"] += not taught
        counts["rows_teaching_the_end"] += not words.ends.isdisjoint(taught)
        counts["rows_holding_the_end"] += self.is_aligned and not words.ends.isdisjoint(ids[1:])
        counts["rows_with_a_prompt"] += not self.is_aligned or labels[1:3] == [IGNORED] * 2
        length = len(ids) if self.is_aligned else len(taught)
        self._lengths[length] += 1
        # A template may put a newline after its end token.
        self._unended[length] += words.ends.isdisjoint((ids if self.is_aligned else taught)[-2:])
        self._openings[tuple(ids[ids[0] == words.start :][:_OPENING])] += 1
        if self.is_aligned:
            counts["labels"] += len(taught)
            counts["labels_one_ahead"] += sum(
                label == following != own for own, label, following in zip(ids, labels, ids[1:], strict=False)
            )

    def seen(self) -> dict[str, Any]:
        longest = max(self._lengths, default=0)
        found: dict[str, Any] = {
            "longest_row": longest,
            "rows_at_longest": self._lengths[longest],
            "rows_cut_short": self._unended[longest],
            "rows_opening_alike": max(self._openings.values(), default=0),
            "new_tokens": [self.vocabulary.text([token]) for token in sorted(self._new_tokens)[:8]],
            "new_token_ids": sorted(self.vocabulary.added) if self._new_tokens else [],
            "end_is_pad": self.vocabulary.pad in self.vocabulary.ends,
            "knows_the_end": bool(self.vocabulary.ends),
        }
        return {f"seen.{name}": value for name, value in (found | self.counts).items()}

    def shown(self) -> list[tuple[str, bool]]:
        """One row as stretches of text, each with whether it is learnt."""
        if not self.example:
            return []
        (ids, labels), text = self.example, self.vocabulary.text
        if not labels or not self.is_aligned:
            return [(text(ids), False), (text(_taught(labels)), True)][: 2 if labels else 1]
        stretches = groupby(zip(ids, labels, strict=True), lambda pair: pair[1] != IGNORED)
        return [(text([token for token, _ in pairs]), is_learnt) for is_learnt, pairs in stretches]


def _taught(labels: list[int] | None) -> list[int]:
    return [label for label in labels or () if label != IGNORED]
