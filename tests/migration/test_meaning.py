"""An old program on its own releases, against the migrated one on today's. `tests/run` names the old environments."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

PROGRAMS = {"from_2024.py": "FTLOG_OLDEST_PYTHON", "from_2025.py": "FTLOG_MIDDLE_PYTHON"}
MODELS = """
import torch, transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers
names = "<pad> </s> <unk> ask answer a b c d e f user assistant".split()
words = Tokenizer(models.WordLevel(dict(zip(names, range(99))), "<unk>"))
words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
tokenizer = hf.PreTrainedTokenizerFast(
    tokenizer_object=words, pad_token="<pad>", eos_token="</s>", model_input_names=["input_ids", "attention_mask"]
)
pieces = Tokenizer(models.BPE({"<unk>": 0, "<s>": 1, "</s>": 2, "a": 3}, [], unk_token="<unk>"))
hf.LlamaTokenizerFast(tokenizer_object=pieces).save_pretrained("llama")
torch.manual_seed(0)
sizes = dict(vocab_size=len(names), hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
t5 = hf.T5Config(vocab_size=len(names), d_model=16, d_ff=16, d_kv=8, num_layers=1, num_heads=2, decoder_start_token_id=3)
for name, model in {
    "lm": hf.LlamaForCausalLM(hf.LlamaConfig(**sizes)).bfloat16(),
    "seq2seq": hf.T5ForConditionalGeneration(t5),
    "untied": hf.T5ForConditionalGeneration(hf.T5Config(**t5.to_dict() | {"tie_word_embeddings": False})),
    "reader": hf.BertForQuestionAnswering(hf.BertConfig(**sizes, initializer_range=1.0)),
}.items():
    model.save_pretrained(name)
    tokenizer.save_pretrained(name)
"""


def printed(python, code):
    Path("job.py").write_text(code)
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([python, "job.py"], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(("program", "variable"), PROGRAMS.items())
def test_the_migrated_program_trains_on_the_same_batches_at_the_same_rates(migrated, program, variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} names no Python with the old releases")
    source = (Path(__file__).parent / "programs" / program).read_text()
    before = printed(os.environ[variable], MODELS + source)
    pins = "trl==0.8.6\ntransformers==4.40.2" if "2024" in program else "trl==0.18.1\ntransformers==4.52.4"
    Path("requirements.txt").write_text(pins)
    installed = {name: version(name) for name in ("transformers", "trl", "peft", "accelerate", "datasets")}
    assert printed(sys.executable, migrated(source, **installed).project.texts["train.py"]) == before
