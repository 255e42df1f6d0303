"""--rules reaches every command that judges a run."""

import json
import sys

import pytest

from support import ftlog_command

RULE = """
version: 1
class: team.empty-shard
title: a shard holds no rows
explanation: Our exporter leaves empty shards.
signs:
  - {message: [num_samples should be a positive integer, the shard is empty], score: 100}
foresee:
  - {setting: {data.train_examples: 0}, score: 90}
fixes:
  - {id: export-again, summary: Export the shard again., cost: None., set: {data.train_examples: 4}}
experiment:
  assume:
    - {set: {data.train_examples: 0}, find_out: Count the rows.}
examples:
  - log: "ValueError: the shard is empty"
near_misses:
  - log: "ValueError: the shard is missing"
"""
CASE = {"version": 1, "model": {"name": "distilgpt2", "task": "causal-lm"}, "data": {"train_examples": 0}}
FAILURE = {"class": "team.empty-shard", "message": "ValueError: num_samples should be a positive integer value"}


@pytest.fixture
def with_rules(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/empty-shard.yaml").write_text(RULE)
    (tmp_path / "case.yaml").write_text(json.dumps(CASE | {"failure": FAILURE}))

    def run(command, *words):
        _, out, errors = ftlog_command(command, "--rules", "rules", "--format", "json", *words, cwd=tmp_path)
        assert out, errors
        return json.loads(out)

    return run


def test_repro_runs_a_teams_experiment_and_its_fix(with_rules):
    result = with_rules("repro", "case.yaml")
    assert (result["class"], result["verdict"]) == ("team.empty-shard", "confirmed")
    assert [(fix["id"], fix["passed"]) for fix in result["fixes"]] == [("export-again", True)]


def test_check_foresees_a_teams_class(with_rules):
    assert "team.empty-shard" in [finding["class"] for finding in with_rules("check", "case.yaml")["findings"]]


def test_rehearse_names_a_teams_class(with_rules):
    result = with_rules("rehearse", "--", sys.executable, "-c", "raise ValueError('the shard is empty')")
    assert result["findings"][0]["class"] == "team.empty-shard"
