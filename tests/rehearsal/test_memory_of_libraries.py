"""At full size: other kinds of models and trainers, and what scripts do around their training."""

import json
import sys
from dataclasses import asdict
from types import SimpleNamespace

import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer, models

from ftlog_probe.core import events
from ftlog_probe.device.meta.sharding.layout import of_deepspeed
from ftlog_repro.memory.forecast import Forecast, as_upper_bound
from support import ftlog_command

MIB = 1 << 20
WEIGHTS = 2 * 32768 * 512 + 4 * 512 * 512 + 3 * 512 * 1024
TO_THE_END = {"size": "full", "sites": {"later": (False, 0)}, "has_trainer": True, "eval_batches": 2}
HEAD = """
import json, torch, transformers as hf
from ftlog_probe.device.meta import measurement
def say(name, value):
    print("said", json.dumps([name, value]))
def peak(name):
    measurement.end_stretch()
    result = measurement.result
    say(name, [result.training, result.evaluation])
    result.training = result.evaluation = 0
def live(name):
    say(name, measurement.simulator().ledger.live)
"""
MODALITIES = """
small = dict(hidden_size=64, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2)
text = small | dict(vocab_size=2048, num_key_value_heads=2, pad_token_id=0)
ids = torch.tensor([5, 8, 9, 9, 9, 9, 5, 5])
row = dict(input_ids=ids, attention_mask=torch.ones_like(ids), labels=ids)
def train(config, kind, row, **options):
    config.save_pretrained("base")
    model = kind.from_pretrained("base")
    def collate(rows):
        return {key: value if key == "pixel_values" else value[None] for key, value in rows[0].items()}
    arguments = hf.Seq2SeqTrainingArguments("out", save_strategy="no", remove_unused_columns=False, **options)
    rows = {"train_dataset": [row] * 8} | ({"eval_dataset": [row], "compute_metrics": len} if options else {})
    hf.Seq2SeqTrainer(model, arguments, data_collator=collate, **rows).train()
    return model

rope = dict(rope_type="default", mrope_section=[4, 6, 6])
config = hf.Qwen2VLConfig(
    text_config=text | dict(rope_parameters=rope), vision_config=dict(depth=1, num_heads=2, embed_dim=32, hidden_size=64),
    image_token_id=9, vision_start_token_id=8,
)
image = dict(pixel_values=torch.rand(16, 1176), image_grid_thw=torch.tensor([1, 4, 4]), mm_token_type_ids=(ids == 9).int())
train(config, hf.AutoModelForImageTextToText, row | image)
peak("qwen")

config = hf.Idefics3Config(text_config=text, vision_config=small | dict(image_size=56, patch_size=14), image_token_id=9)
tiles = torch.stack([torch.rand(3, 56, 56), torch.zeros(3, 56, 56)])  # the second is padding
train(config, hf.AutoModelForImageTextToText, row | dict(pixel_values=tiles[None]))
peak("tiles")

for share in (0.0, 1.0):
    config = hf.Wav2Vec2Config(**small | dict(intermediate_size=32768), conv_dim=[8] * 7, layerdrop=share)
    train(config, hf.AutoModelForCTC, dict(input_values=torch.rand(16000), labels=torch.tensor([3, 4, -100])))
    peak(f"layerdrop {share}")

layers = dict(encoder_layers=1, decoder_layers=1, encoder_attention_heads=2, decoder_attention_heads=2)
config = hf.WhisperConfig(d_model=64, apply_spec_augment=True, **layers)
speech = dict(input_features=torch.rand(80, 3000), labels=ids)
train(config, hf.AutoModelForSpeechSeq2Seq, speech, predict_with_generate=True, generation_max_length=30)
peak("whisper")
"""
AFTERWARDS = """
import datasets, gc, peft, threading, trl
tokenizer = hf.AutoTokenizer.from_pretrained("base")
def load(**options):
    return hf.AutoModelForCausalLM.from_pretrained("base", dtype=torch.bfloat16, **options)
def answer(model):
    return model.generate(**tokenizer("ab", return_tensors="pt").to(model.device), max_new_tokens=4)[0].tolist()
def main():
    rows = [{"input_ids": [3] * 1024, "labels": [3] * 1024}] * 8
    trainer = hf.Trainer(load(), hf.TrainingArguments("out", save_strategy="no"), train_dataset=rows)
    trainer.train()
    peak("fused loss")
    rows = datasets.Dataset.from_list(rows)
    arguments = trl.SFTConfig("out", use_liger_kernel=True, eval_strategy="epoch", save_strategy="epoch", load_best_model_at_end=True)
    trainer = trl.SFTTrainer(load(), arguments, train_dataset=rows, eval_dataset=rows, peft_config=peft.LoraConfig())
    trainer.train()
    peak("sft")
    say("printed", f"{trainer.model.lm_head.weight.mean():.1f} {trainer.state.log_history[0]['loss']}")
    streamer = hf.TextIteratorStreamer(tokenizer, timeout=100)
    options = dict(inputs=torch.tensor([[3]]).cuda(), streamer=streamer, max_new_tokens=4)
    (thread := threading.Thread(target=trainer.model.generate, kwargs=options)).start()
    say("streamed", "".join(streamer)[0])
    thread.join()
    best = trainer.state.best_model_checkpoint
    [][0]
    del trainer, thread
    gc.collect()
    live("deleted")
    merged = peft.PeftModel.from_pretrained(load(), best).merge_and_unload()
    merged.save_pretrained("merged")
    merged(**tokenizer("ab", return_tensors="pt")).logits.float().detach().numpy()
    live("on the host")
    say("answer", answer(merged.cuda()))
    live("moved")
main()
"""
DPO = """
import datasets, trl
rows = datasets.Dataset.from_list([{"prompt": "a", "chosen": "aa", "rejected": "b"}] * 8)
trl.DPOTrainer("base", args=trl.DPOConfig("out", per_device_train_batch_size=2), train_dataset=rows).train()
"""
# T5 keeps some layers in float32 and unquantized, and peft packs a merged weight anew.
LOADINGS = """
import peft
def weights(model):
    return {name: [str(weight.dtype), weight.nbytes] for name, weight in model.named_parameters()}
for kind in ("float16", "bfloat16", "load_in_8bit", "load_in_4bit"):
    options = {"dtype": getattr(torch, kind, torch.float16), "device_map": DEVICE}
    if "bit" in kind:
        options["quantization_config"] = hf.BitsAndBytesConfig(**{kind: True})
    model = hf.AutoModelForSeq2SeqLM.from_pretrained("t5", **options)
    say(kind, weights(model))
    model = peft.get_peft_model(model, peft.LoraConfig()).merge_and_unload()
    say(f"{kind}, merged", weights(model))
if DEVICE != "cpu":  # only now does the counting begin
    model.generate(torch.tensor([[3, 4]]).cuda(), max_new_tokens=2, num_beams=2)
    assert weights(model) == weights(peft.get_peft_model(model, peft.LoraConfig()).merge_and_unload())
"""
# A row's output takes 1 MiB, and the table 16.
LIGHTNING = """
import lightning, torch, torchmetrics
def rows(count, batch):
    return torch.utils.data.DataLoader(torch.ones(count, 256, dtype=torch.long), batch_size=batch)
class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Embedding(1 << 18, 16), torch.nn.Linear(16, 1024))
        self.accuracy = torchmetrics.Accuracy("multiclass", num_classes=1024)
    def training_step(self, batch):
        return self.layers(batch).mean()
    def validation_step(self, batch):
        self.log("accuracy", self.accuracy(self.layers(batch)[:, 0], batch[:, 0]))
    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())
def report(model):
    with torch.no_grad():
        score = 1 / (model.layers[1].weight.sum().item() - 1)
        model.layers(torch.ones(200, 256, dtype=torch.long, device="cuda"))
model = Module()
lightning.Trainer(max_epochs=9, logger=False).fit(model, rows(640, 2), rows(20, 10))
report(model.cuda())
"""


@pytest.fixture
def base(tmp_path):
    sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 1, "num_attention_heads": 4}
    hf.LlamaConfig(vocab_size=32768, architectures=["LlamaForCausalLM"], **sizes).save_pretrained(tmp_path / "base")
    letters = Tokenizer(models.BPE({"<pad>": 0, "<s>": 1, "</s>": 2, "a": 3, "b": 4}, []))
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=letters, pad_token="<pad>", eos_token="</s>")
    tokenizer.save_pretrained(tmp_path / "base")


def said(run):
    return dict(json.loads(line[5:]) for line in run.out.splitlines() if line.startswith("said "))


def test_models_of_images_and_speech_train_and_none_of_their_layers_is_dropped(probed):
    run = probed(HEAD + MODALITIES, **TO_THE_END)
    assert not run.status, run.errors
    peaks = said(run)
    assert all(training > 0 for training, _ in peaks.values()) and peaks["whisper"][1] > 0
    # The first may still be held while the second trains.
    assert peaks["layerdrop 1.0"][0] >= 0.95 * peaks["layerdrop 0.0"][0] > 64 * MIB


def test_a_script_with_liger_goes_on_to_merge_and_to_generate(probed, base):
    run = probed(HEAD + AFTERWARDS, liger={}, **TO_THE_END)
    found, logits = said(run), 8 * 1024 * 32768 * 2
    assert "moved" in found and run.errors.count("Traceback") == 1, run.errors
    assert 0 < found["fused loss"][0] < logits and found["sft"][0] > 0
    assert (found["printed"], found["streamed"]) == ("1.0 1.0", "a")
    assert found["deleted"] < 20 * MIB and found["on the host"] < 20 * MIB
    assert found["moved"] - found["on the host"] == pytest.approx(2 * WEIGHTS, rel=0.01)
    assert found["answer"][:2] == [3, 4] and len(found["answer"]) == 6


def test_weights_are_held_as_transformers_loads_them_and_as_peft_merges_them(probed, tmp_path, monkeypatch):
    config = hf.T5Config(vocab_size=64, d_model=64, d_ff=128, num_layers=1, num_heads=2, decoder_start_token_id=0)
    hf.T5ForConditionalGeneration(config).save_pretrained(tmp_path / "t5")
    run = probed(HEAD + "DEVICE = 0" + LOADINGS, **TO_THE_END)
    assert not run.status, run.errors
    real = {}
    monkeypatch.chdir(tmp_path)
    exec(LOADINGS, {"torch": torch, "hf": hf, "say": real.__setitem__, "DEVICE": "cpu"})
    assert said(run) == json.loads(json.dumps(real))


def test_zero_3_shards_the_reference_model_too(probed, base):
    layout = of_deepspeed({"zero_optimization": {"stage": 3, "reduce_bucket_size": 1000}}, gpus=4, half="bfloat16")
    run = probed(DPO, size="full", has_trainer=True, layout=("Zero", asdict(layout)))
    *_, measured = run.journal.of(events.Measured) or pytest.fail(run.errors)
    assert measured.uses["weights"] == pytest.approx(2 * 2 * WEIGHTS / 4, rel=0.01)
    assert measured.is_trained and not measured.bounds


def test_a_bound_that_overstates_the_weights_gives_no_verdict():
    bound = Forecast(
        SimpleNamespace(uses={"weights": 2 << 34, "gradients": 0, "optimizer": 0}, capacity=1 << 34), "exceeds"
    )
    assert [as_upper_bound(bound, "", "", of_weights).verdict for of_weights in (False, True)] == ["exceeds", "unknown"]


def test_lightning_has_a_figure_that_reaches_past_a_statement_that_needs_real_values(tmp_path):
    (tmp_path / "train.py").write_text(LIGHTNING)
    command = ("rehearse", "--format", "json", "--gpu", "T4", "--", sys.executable, "train.py")
    status, out, errors = ftlog_command(*command, cwd=tmp_path)
    result = json.loads(out or pytest.fail(errors))
    memory, workspaces = result["memory"], 16
    assert (status, memory["verdict"]) == (0, "fits"), result["notes"]
    # The table, its gradient, two moments, and the step's temporary.
    assert memory["training_peak_bytes"] / MIB == pytest.approx(5 * 16 + workspaces, abs=3)
    assert 200 + 16 + workspaces < memory["evaluation_peak_bytes"] / MIB < 300
    assert "train.py:18 fails on weights with no values" in " ".join(memory["notes"])
