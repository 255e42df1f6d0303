import json

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from ftlog.diagnosis.rules.library import built_in
from ftlog.run.settings import Origin, Settings
from ftlog_repro.proof.reproduce import reproduce
from ftlog_repro.standin.attempts import Attempts
from ftlog_repro.standin.facts import Facts
from ftlog_repro.standin.worker import Worker


@pytest.fixture(autouse=True)
def hidden_gpu(request, monkeypatch):
    """The tests of the other engines give the same results on a machine with a GPU."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(scope="session")
def worker():
    with Worker() as shared:
        yield shared


@pytest.fixture
def case():
    """Makes a case's settings from dotted keys."""

    def make(values):
        settings = Settings()
        for key, value in values.items():
            settings.put(key, value, Origin("case"))
        return settings

    return make


@pytest.fixture
def reproduced(attempts, case):
    return lambda values, **options: reproduce(case(values), attempts, **options)


@pytest.fixture(scope="module")
def shared_attempts(worker):
    return Attempts(Facts(worker, built_in()))


@pytest.fixture
def attempts(request, worker):
    is_shared = request.node.get_closest_marker("shares_runs")
    return request.getfixturevalue("shared_attempts") if is_shared else Attempts(Facts(worker, built_in()))


@pytest.fixture
def model_folder(tmp_path):
    """Makes a folder with a config and a tokenizer, and no weights."""

    def make(rows=200, tokens=200, **config):
        folder = tmp_path / f"model-{rows}-{tokens}"
        folder.mkdir()
        words = ["<unk>", "the", "of", *(f"w{index}" for index in range(tokens - 4)), "<end>"]
        tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.save(str(folder / "tokenizer.json"))
        special = {"tokenizer_class": "PreTrainedTokenizerFast", "unk_token": "<unk>", "eos_token": "<end>"}
        special["model_input_names"] = ["input_ids", "attention_mask"]
        (folder / "tokenizer_config.json").write_text(json.dumps(special))
        (folder / "config.json").write_text(json.dumps({"model_type": "gpt2", "vocab_size": rows, **config}))
        return str(folder)

    return make
