import random
import tracemalloc
from itertools import pairwise

import pytest

import ftlog
from ftlog.diagnosis.rules.library import built_in
from ftlog.sources.log.redraws import thinned
from ftlog.sources.log.scan import HEAD_PAGES, PAGE_BYTES, TAIL_PAGES, Scanner
from ftlog.sources.log.selection import select
from support import FILLER, report_of

CRASH = "IndexError: Target 7 is out of bounds.\n"


def test_only_head_tail_and_the_pages_around_a_hit_are_kept():
    pages = list(select(Scanner(["NEEDLE"]), [(FILLER * 2 + "a needle\n" + FILLER * 2).encode()]))
    assert len(pages) == HEAD_PAGES + 3 + TAIL_PAGES
    assert b"a needle" in pages[HEAD_PAGES + 1].data


def test_chunking_changes_nothing():
    data = (FILLER + "x" * 600_000 + CRASH + "\r50%" * 100_000 + FILLER).encode()
    scanner, chance = Scanner(["out of bounds"]), random.Random(0)
    cuts = [0, *sorted(chance.sample(range(len(data)), 300)), len(data)]
    chunks = [data[start:end] for start, end in pairwise(cuts)]
    assert list(select(scanner, chunks)) == list(select(scanner, [data]))


def test_lines_are_numbered_as_grep_counts_them():
    report = report_of(FILLER * 2 + "10%\r20%\r\n" + CRASH + FILLER)
    assert report.cause.evidence[0].line == 2 * FILLER.count("\n") + 2


def test_a_long_log_is_never_held_in_memory(tmp_path):
    log = tmp_path / "long.log"
    log.write_text(FILLER * 200 + CRASH)
    report_of(FILLER + CRASH)  # loads the rules
    tracemalloc.start()
    assert ftlog.analyze(log).cause.class_id == "index.label"
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < log.stat().st_size / 4


PROSE = "He killed the time, for the command had failed and its status was unknown.\n" + "So they went on.\n" * 300


def test_prose_with_the_words_of_rules_is_not_parsed():
    parts = list(select(built_in().scanner, [(PROSE * 600).encode()]))
    assert sum(len(part.data) for part in parts) < (HEAD_PAGES + TAIL_PAGES + 1) * PAGE_BYTES


@pytest.mark.parametrize(
    "line", ["Killed", "3: \x1b[31mKilled\x1b[0m", '{"log": "Killed\\n"}', "job.sh: line 4: 71 Killed python a.py"]
)
def test_a_failure_is_found_among_prose_with_its_words(line):
    report = report_of(f"{PROSE * 100}{line}\n{PROSE * 100}")
    assert report.cause.evidence[0].line == 100 * PROSE.count("\n") + 1


def bar(steps):
    return "".join(f"\r 10%|#         | {step}/90000 [00:01<00:09, 2.0it/s]" for step in steps)


def test_the_last_step_is_known_however_much_output_follows_it():
    log = f"{bar([1])}\n{FILLER}{bar([70])}\n{FILLER}{CRASH}"
    assert report_of(log.encode()).cause.step == 70


def test_a_message_between_thousands_of_redraws_is_kept():
    report = report_of(f"{bar(range(3000))}\r{CRASH.strip()}{bar([2999] * 3000)}".encode())
    assert (report.cause.class_id, report.cause.step) == ("index.label", 2999)
    assert len(thinned(bar(range(3000)).encode())) < 2000
