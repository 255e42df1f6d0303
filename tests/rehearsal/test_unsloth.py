"""unsloth's path for a GPU. `tests/run` makes an environment that has it."""

import json
import sys
from importlib.util import find_spec

import pytest
import transformers as hf
from tokenizers import Tokenizer, models

from ftlog_probe.core import events
from support import ftlog_command

pytestmark = pytest.mark.skipif(not find_spec("unsloth"), reason="unsloth is not installed")
NAME, VOCABULARY, WIDTH, INNER, LAYERS, LENGTH = "unsloth/llama-3-8b-bnb-4bit", 128_256, 2048, 8192, 2, 64
START = f"""
from unsloth import FastLanguageModel, is_bfloat16_supported
import datasets, torch, transformers, trl
def load(**options):
    model, tokenizer = FastLanguageModel.from_pretrained({NAME!r}, max_seq_length={LENGTH}, **options)
    return FastLanguageModel.get_peft_model(model, r=8), tokenizer
options = dict(output_dir="out", per_device_train_batch_size=2, gradient_accumulation_steps=1, max_steps=2,
    optim="adamw_8bit", warmup_steps=0, logging_steps=1, report_to="none", fp16=not is_bfloat16_supported())
rows = lambda **row: datasets.Dataset.from_list([row] * 4)
"""
NOTEBOOK = f"""{START}
model, tokenizer = load()
data = rows(text="ab" * 20 + tokenizer.eos_token)
trainer = trl.SFTTrainer(model=model, tokenizer=tokenizer, train_dataset=data, args=trl.SFTConfig(**options))
print(torch.cuda.get_device_properties(0).name, torch.cuda.max_memory_reserved())
trainer.train()
FastLanguageModel.for_inference(model)
inputs = tokenizer(["ab"], return_tensors="pt").to("cuda")
model.generate(**inputs, streamer=transformers.TextStreamer(tokenizer), max_new_tokens=8)
model.save_pretrained_merged("merged", tokenizer, save_method="merged_16bit")
model.push_to_hub_gguf("someone/model", tokenizer, quantization_method="q4_k_m")
"""
OTHER_TRAINERS = f"""{START}
model, tokenizer = load(fast_inference=True)
shared = dict(model=model, processing_class=tokenizer)
dpo = trl.DPOTrainer(**shared, train_dataset=rows(prompt="a", chosen="ab", rejected="bb"), args=trl.DPOConfig(**options))
dpo.train()
print("DPO learns:", 0 < dpo.state.log_history[0]["grad_norm"] < 1e3)
arguments = trl.GRPOConfig(**options, use_vllm=True, num_generations=2, max_completion_length=8)
grpo = trl.GRPOTrainer(**shared, train_dataset=rows(prompt="a"), args=arguments, reward_funcs=lambda **_: [0.0, 1.0])
grpo.train()
print("GRPO learns:", 0 < grpo.state.log_history[0]["grad_norm"] < 1e3)
model.save_lora("lora")
from unsloth.models.loader_utils import get_model_name
print("Names kept:", all(get_model_name(name, True) == name for name in ("someone/model", {NAME!r})))
print("Generated:", bool(model.fast_generate(["a"], lora_request=model.load_lora("lora"))[0].outputs[0].token_ids))
trl.SFTTrainer(**shared, train_dataset=rows(text="ab"), args=trl.SFTConfig(**options | dict(fp16=False, bf16=True)))
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """A pre-quantized model of which the cache has no weights."""
    repository = tmp_path / "hub" / f"models--{NAME.replace('/', '--')}"
    sizes = {"hidden_size": WIDTH, "intermediate_size": INNER, "num_hidden_layers": LAYERS, "num_attention_heads": 16}
    bits = {"quant_method": "bitsandbytes", "load_in_4bit": True, "bnb_4bit_quant_type": "nf4"}
    config = hf.LlamaConfig(vocab_size=VOCABULARY, architectures=["LlamaForCausalLM"], **sizes)
    config.quantization_config = bits | {"bnb_4bit_use_double_quant": True}
    config.save_pretrained(folder := repository / "snapshots" / ("a" * 40))
    letters = Tokenizer(models.BPE({"<pad>": 0, "<s>": 1, "</s>": 2, "a": 3, "b": 4}, []))
    hf.PreTrainedTokenizerFast(tokenizer_object=letters, pad_token="<pad>", eos_token="</s>").save_pretrained(folder)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(folder.name)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))


def test_a_typical_notebook_passes_with_its_settings_and_a_figure(tmp_path):
    (tmp_path / "train.py").write_text(NOTEBOOK)
    command = ("rehearse", "--gpu", "T4", "--format", "json", "--", sys.executable, "train.py")
    status, out, errors = ftlog_command(*command, cwd=tmp_path)
    assert status == 0, out + errors
    report = json.loads(out)
    assert (report["settings"]["quantization.load_in_4bit"], report["settings"]["lora.r"]) == (True, 8)
    assert all(words in str(report["not_exercised"]) for words in ("merging into the real weights", "GGUF"))
    weights = 2 * VOCABULARY * WIDTH * 2 + LAYERS * (4 * WIDTH + 3 * INNER) * WIDTH // 2
    assert weights < report["memory"]["peak_allocated_bytes"] < 1.25 * weights


def test_dpo_and_grpo_learn_and_bf16_is_refused_on_a_t4(probed):
    done = probed(OTHER_TRAINERS, gpu_name="Tesla T4", gpu_capability=7.5)
    assert all(f"{words}: True" in done.out for words in ("DPO learns", "GRPO learns", "Generated", "Names kept")), (
        done.errors
    )
    assert [finding.class_id for finding in done.result.findings][:1] == ["precision.dtype-mismatch"]


def test_the_fused_loss_of_this_trl_takes_one_tile_of_logits(probed):
    script = f"""
    import datasets, peft, torch, trl
    rows = datasets.Dataset.from_list([{{"input_ids": [3] * 2048}}] * 4)
    arguments = trl.SFTConfig("out", per_device_train_batch_size=2, max_length=2048, report_to="none")
    trl.SFTTrainer({NAME!r}, args=arguments, train_dataset=rows, peft_config=peft.LoraConfig()).train()
    """
    done = probed(script, size="full")
    (measured,) = done.journal.of(events.Measured)
    assert 0 < measured.training - measured.uses["weights"] < 2 * 2048 * VOCABULARY * 4, done.errors


def test_the_backward_pass_of_its_import_is_no_training(probed):
    assert probed("import unsloth").result.doubts == ("The command ran to its end, and trained nothing.",)
