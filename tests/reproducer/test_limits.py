"""A size that no run has is refused before anything is built."""

import json

import pytest
from click.testing import CliRunner

from ftlog.base.errors import InputError
from ftlog.cli import main
from ftlog.run.models import table
from ftlog_repro.standin.limits import refuse_absurd, refuse_absurd_config
from support import CORPUS

LOG = str(CORPUS / "index/token-id/run.log")
IN_CONFIG = (
    "n_layer num_hidden_layers num_layers n_layers decoder_layers num_decoder_layers n_head num_key_value_heads n_embd "
    "dim_feedforward d_model d_ff d_kv dim head_dim hidden_size n_inner moe_intermediate_size kv_lora_rank vocab_size type_vocab_size "
    "n_positions max_position_embeddings num_labels num_local_experts n_routed_experts num_experts_per_tok"
)
ELSEWHERE = (
    "lora.r gpu.count data.max_length data.block_size data.longest_row data.max_target_length tokenizer.call.max_length "
    "training.max_seq_length training.per_device_train_batch_size training.per_gpu_eval_batch_size "
    "training.gradient_accumulation_steps model.resize_token_embeddings trainer.collator.pad_to_multiple_of"
)
SCRIPT = """from transformers import AutoModelForCausalLM, Trainer, TrainingArguments
model = AutoModelForCausalLM.from_pretrained("gpt2")
Trainer(model=model, args=TrainingArguments(per_device_train_batch_size=10**9)).train()
"""
FILES = {
    "case.yaml": "version: 1\nmodel: {name: gpt2, config: {n_layer: 1e6}}\nfailure: {class: memory.train-step}",
    "folder.yaml": "version: 1\nmodel: {name: ./model}\nfailure: {class: memory.train-step}",
    "axolotl.yaml": "base_model: gpt2\nadapter: lora\nlora_r: 1000000000\nmicro_batch_size: 1\nsequence_len: 8",
    "model/config.json": json.dumps({"model_type": "llava", "text_config": {"num_local_experts": 10**9}}),
    "train.py": SCRIPT,
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, words)


@pytest.mark.parametrize("key", [*(f"model.config.{name}" for name in IN_CONFIG.split()), *ELSEWHERE.split()])
def test_a_billion_is_refused_under_every_spelling(case, key):
    with pytest.raises(InputError, match=rf"{key} is 1,000,000,000 .* limit of \d"):
        refuse_absurd(case({key: 10**9}))


@pytest.mark.parametrize(
    ("words", "key", "limit"),
    [
        (["check", "case.yaml"], "n_layer", "1,024"),
        (["repro", "case.yaml"], "n_layer", "1,024"),
        (["check", "train.py"], "train.py:3", "500,000"),
        (["repro", LOG, "--script", "train.py"], "per_device_train_batch_size", "500,000"),
        (["check", "axolotl.yaml"], "lora.r", "65,536"),
        (["check", "folder.yaml"], "text_config.num_local_experts", "16,384"),
        (["repro", LOG, "--model", "./model"], "num_local_experts", "16,384"),
    ],
)
def test_every_source_is_refused_before_the_libraries_load(run, words, key, limit):
    done = run(*words)
    assert (done.exit_code, key in done.output, limit in done.output) == (2, True, True), done.output
    assert "importing" not in done.output


def test_analyze_still_diagnoses_such_a_script(run):
    done = run("analyze", LOG, "--script", "train.py", "--format", "json")
    assert json.loads(done.stdout)["findings"][0]["class"].startswith("index.")


def test_the_largest_real_runs_pass(case):
    llama_405b = {"num_hidden_layers": 126, "hidden_size": 16384, "intermediate_size": 53248, "vocab_size": 128256}
    deepseek_v3 = {"n_routed_experts": 256, "num_attention_heads": 128, "q_lora_rank": 1536, "rope_theta": 10**10}
    scout = {"text_config": {"max_position_embeddings": 10_485_760, "attention_chunk_size": 8192}}
    ngrams = {"ngram_vocab_size_base": 20_000_000}
    for config in (llama_405b, deepseek_v3, scout, ngrams, *(entry["config"] for entry in table().values())):
        refuse_absurd_config(config, "config.json")
    sizes = {"data.max_length": 10_485_760, "tokenizer.model_max_length": 1e30, "data.train_examples": 10**10}
    refuse_absurd(case(sizes | {"gpu.count": 100_000, "training.max_steps": 10**9}))
