"""Counts what a language model's rows would teach it. The rules judge the counts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import compress, count, groupby, pairwise
from typing import Any, NamedTuple

from ftlog_probe.observe.model import added_ids
from ftlog_probe.observe.state import run

IGNORED = -100
_OPENING = 3


class Row(NamedTuple):
    """Without its padding. `labels` is None where the batch has none."""

    ids: list[int]
    labels: list[int] | None


def rows_of(batch: Any, is_aligned: bool, words: "Vocabulary") -> Iterator[Row]:
    """`is_aligned` says that there is a label for each input token, as in a causal model."""
    if not isinstance(batch, Mapping):
        return
    ids, labels, masks, positions = (
        batch[name].tolist() if getattr(batch.get(name), "ndim", 0) == 2 else None
        for name in ("input_ids", "labels", "attention_mask", "position_ids")
    )
    for index, row in enumerate(ids or ()):
        own = labels[index] if labels and len(labels) == len(ids or ()) else None
        if not row or (is_aligned and own and len(own) != len(row)):
            continue
        aligned = own if own and is_aligned else [IGNORED] * len(row)
        if masks and len(masks[index]) == len(row):
            edges = _attended(row, aligned, masks[index], words.pad)
        elif positions and len(positions) == len(ids or ()):  # packed rows lie end to end, each from position 0
            edges = [0, *[place for place, at in enumerate(positions[index]) if at == 0][1:], len(row)]
        else:
            edges = _unpadded(row, aligned, words)
        for start, end in pairwise(edges):
            yield Row(row[start:end], own[start:end] if own and is_aligned else own)


def _attended(ids: list[int], labels: list[int], mask: list[int], pad: int | None) -> list[int]:
    """Where the row begins and ends. The loss takes no notice of the mask, so labels beyond it count too."""
    start = next(compress(count(), mask), 0)
    end = len(mask) - next(compress(count(), reversed(mask)), len(mask))
    while end < len(ids) and labels[end] != IGNORED:
        end += 1
        if ids[end - 1] == pad:  # which may be the end token; more of it is padding that is learnt
            break
    return [start, end]


def _unpadded(ids: list[int], labels: list[int], words: "Vocabulary") -> list[int]:
    """Where a row without a mask begins and ends. Any token may pad it, and the first may be its end token."""
    start, end, last = 0, len(ids), ids[-1]
    while start < end and ids[start] == words.pad != words.start:
        start += 1
    if last == words.pad or (labels[-1] == IGNORED and ids[-2:] == [last] * 2):
        end -= next(compress(count(), map(last.__ne__, reversed(ids))), end)
        end += last in words.ends or labels[end] != IGNORED
    return [start, end]


class Vocabulary:
    """The tokens that matter to what is learnt, as the job's own tokenizer has them."""

    def __init__(self, tokenizer: Any, model: Any) -> None:
        self._tokenizer = tokenizer
        self.start, self.pad = tokenizer.bos_token_id, tokenizer.pad_token_id
        self.unknown = tokenizer.unk_token_id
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
    """`sees_shift` also compares each label with the next token, which is too slow for all rows."""

    @classmethod
    def start(cls, sees_shift: bool = False) -> "Tally | None":
        return None if run.tokenizer is None or run.model is None else cls(run.tokenizer, run.model, sees_shift)

    def __init__(self, tokenizer: Any, model: Any, sees_shift: bool) -> None:
        self.vocabulary, self.is_aligned = Vocabulary(tokenizer, model), not model.config.is_encoder_decoder
        self._sees_shift = sees_shift
        self.counts: Counter[str] = Counter()
        self.example: Row | None = None
        self._lengths: Counter[int] = Counter()
        self._unended: Counter[int] = Counter()
        self._openings: Counter[tuple[int, ...]] = Counter()
        self._new_tokens: set[int] = set()
        self._has_unknown = False

    def add(self, batch: Any) -> None:
        for row in rows_of(batch, self.is_aligned, self.vocabulary):
            if row.ids:
                self._add(row)

    def _add(self, row: Row) -> None:
        words, counts, (ids, labels) = self.vocabulary, self.counts, row
        counts["rows"] += 1
        counts["rows_starting_twice"] += ids[:2] == [words.start] * 2 and words.start not in (words.pad, None)
        self._has_unknown |= words.unknown in ids
        if words.added:
            self._new_tokens |= words.added.intersection(ids) | words.added.intersection(labels or ())
        if self.example is None or (labels and counts["rows_without_labels"] == counts["labelled_rows"]):
            self.example = row
        if labels is None:
            return
        counts["labelled_rows"] += 1
        counts["rows_without_labels"] += not any(map(IGNORED.__ne__, reversed(labels)))
        # From the back, where an end token is soonest found.
        counts["rows_teaching_the_end"] += not words.ends.isdisjoint(reversed(labels))
        counts["rows_holding_the_end"] += self.is_aligned and not words.ends.isdisjoint(ids[:0:-1])
        counts["rows_with_a_prompt"] += not self.is_aligned or labels[1:3] == [IGNORED] * 2
        tokens = ids if self.is_aligned else _taught(labels)
        length = len(tokens)
        self._lengths[length] += 1
        # A template may put a newline after its end token.
        self._unended[length] += words.ends.isdisjoint(tokens[-2:])
        self._openings[tuple(ids[ids[0] == words.start :][:_OPENING])] += 1
        if self.is_aligned and self._sees_shift:
            counts["labels"] += len(_taught(labels))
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
            "unknown_is_unused": self.vocabulary.unknown not in (None, *self.vocabulary.ends) and not self._has_unknown,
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
