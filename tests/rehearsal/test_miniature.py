import json
import os

import pytest

from ftlog_probe.core import events
from ftlog_probe.shrink.sizes import narrowed

LLAMA = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 2,
    "vocab_size": 20000,
    "eos_token_id": 2,
    "max_position_embeddings": 4096,
    "torch_dtype": "bfloat16",
}
CONFIGS = {
    "llama": LLAMA,
    "tiny": LLAMA | {"hidden_size": 64, "intermediate_size": 256, "num_attention_heads": 8},
    "gptq": LLAMA | {"quantization_config": {"quant_method": "gptq", "bits": 4}},
    "bnb": LLAMA | {"quantization_config": {"quant_method": "bitsandbytes", "load_in_4bit": True}},
    "qwen": LLAMA
    | {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "hidden_size": 1024, "head_dim": 128},
    "moe": LLAMA | {"architectures": ["Qwen3MoeForCausalLM"], "model_type": "qwen3_moe", "num_experts": 16},
    "phi": LLAMA
    | {"architectures": ["Phi3ForCausalLM"], "model_type": "phi3", "partial_rotary_factor": 0.75, "pad_token_id": 0}
    | {"rope_scaling": {"type": "longrope", "short_factor": [1.0] * 48, "long_factor": [2.0] * 48}},
    "vision": LLAMA
    | {"architectures": ["Qwen2VLForConditionalGeneration"], "model_type": "qwen2_vl"}
    | {"rope_scaling": {"type": "mrope", "mrope_section": [16, 24, 24]}}
    | {"vision_config": {"depth": 1, "hidden_size": 4096}},
    "t5": {"model_type": "t5", "num_layers": 1, "decoder_start_token_id": 0},
    "bert": {"architectures": ["BertForMaskedLM"], "model_type": "bert", "num_hidden_layers": 1},
    "rated": {"architectures": ["BertForSequenceClassification"], "model_type": "bert", "num_hidden_layers": 1},
    "remote": {
        "architectures": ["Own"],
        "model_type": "own",
        "hidden_size": 2048,
        "auto_map": {"AutoConfig": "own.OwnConfig", "AutoModel": "own.Own"},
    },
}
REMOTE = """
import torch, transformers
class OwnConfig(transformers.PretrainedConfig):
    model_type = "own"
class Own(transformers.PreTrainedModel):
    config_class = OwnConfig
    def __init__(self, config):
        super().__init__(config)
        self.layer = torch.nn.Linear(config.hidden_size, 3)
        self.post_init()
"""
START = """
        import pytest, torch, transformers as T
        from torch import nn
        load, ids = T.AutoModelForCausalLM.from_pretrained, torch.arange(5, 21).view(2, 8)
"""


@pytest.fixture
def run(probed, tmp_path):
    for name, config in CONFIGS.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text(json.dumps(config))
    (tmp_path / "tiny/model.safetensors").write_text("never read")
    (tmp_path / "remote/own.py").write_text(REMOTE)

    def run(script, status=0):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
            done = probed(START + script)
        assert done.status == status, (done.errors, done.result.doubts)
        return lambda kind, field: [getattr(event, field) for event in done.journal.of(kind)]

    return run


def test_architectures_shrink_and_keep_their_errors(run):
    emitted = run(
        """
        for name in "qwen", "moe", "phi", "gptq", "tiny", "vision", "t5":
            auto = {"vision": T.AutoModelForImageTextToText, "t5": T.AutoModelForSeq2SeqLM}.get(name)
            model, info = (auto.from_pretrained if auto else load)(name, output_loading_info=True)
            assert not info["missing_keys"] and model.num_parameters() < 5e6, name
            model(input_ids=ids, labels=ids).loss.backward()
        assert load("tiny").config.intermediate_size == 256
        assert T.AutoModel.from_pretrained("remote", trust_remote_code=True).layer.in_features == 88

        layer = T.models.llama.modeling_llama.LlamaMLP
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(layer, "forward", lambda self, hidden: hidden * self.gain)
            model = load("llama")
            with pytest.raises(AttributeError, match="gain"):
                model(ids)
            for each in model.model.layers:
                each.mlp.gain = 1
            model(ids)

        model = load("llama")
        assert model.config.hidden_size == T.AutoConfig.from_pretrained("llama").hidden_size == 56
        assert len(model.model.layers) == 2 and model(ids).logits.shape == (2, 8, 20000)
        with pytest.raises(IndexError):
            model(ids, labels=ids + 20000)
        with pytest.raises(ValueError, match="flash2"):
            load("llama", attn_implementation="flash2")
        with pytest.raises(ValueError, match="device_map"):
            load("llama", device_map="gpu")
        with pytest.raises(OSError):
            load("llama/absent")

        assert T.GPT2LMHeadModel(T.GPT2Config(n_layer=1)).lm_head.weight.shape == (50257, 56)
        with pytest.raises(ValueError, match="divisible"):
            T.GPT2LMHeadModel(T.GPT2Config(n_layer=1, n_embd=130, n_head=12))

        classify = T.AutoModelForSequenceClassification.from_pretrained
        assert "classifier.weight" in classify("bert", num_labels=5, output_loading_info=True)[1]["missing_keys"]
        with pytest.raises(RuntimeError, match="mismatch"):
            classify("rated", num_labels=5)

        hidden = T.AutoModel.from_pretrained("qwen", dtype=torch.float32)(ids).last_hidden_state
        assert nn.Linear(1024, 2)(hidden + nn.LayerNorm(1024)(hidden)).shape == (2, 8, 2)
        assert nn.Linear(2 * 1024 + 8, 2)(torch.cat([hidden, hidden, hidden[..., :8]], -1)).shape == (2, 8, 2)
        assert nn.LSTM(1024, 5)(hidden)[0].shape == (2, 8, 5)
        assert torch.jit.script(nn.Linear(72, 2))(hidden).shape == (2, 8, 2)
        with pytest.raises(RuntimeError, match="16x1024 and 768x2"):
            nn.Linear(768, 2)(hidden)

        load("nobody/absent")
        """,
        status=3,
    )
    assert "--download" in emitted(events.GaveUp, "reason")[0]
    assert "quantization by gptq" in emitted(events.Skipped, "what")
    assert any([4096, 56] in sizes for sizes in emitted(events.Shrunk, "sizes"))


def test_most_prompts_of_a_long_loop_get_an_earlier_answer_but_not_a_longer_one(run):
    emitted = run(
        """
        model, passes, counts = load("llama"), [], []
        model.lm_head.register_forward_hook(lambda *_: passes.append(1))
        for length in [3, 5] * 20 + [4, 6]:
            prompt = ids[:, :length].to(model.device)
            text = model.generate(input_ids=prompt, max_new_tokens=50, do_sample=True, num_return_sequences=2)
            assert text.shape == (4, length + 6) and (text[::2, :length] == prompt).all()
            counts.append(len(passes))
        assert counts[15] == counts[-2] == 16 * 6 < counts[-1]
        """
    )
    assert "generating for every prompt" in emitted(events.Skipped, "what")


def test_a_quantized_model_trains_generates_and_loads_again(run):
    emitted = run(
        """
        import peft
        assert type(load("bnb").model.layers[0].mlp.up_proj).__name__ == "Linear4bit"
        for bits in "load_in_8bit", "load_in_4bit":
            model = load(
                "llama", quantization_config=T.BitsAndBytesConfig(**{bits: True}), dtype=torch.bfloat16,
                attn_implementation="flash_attention_2", device_map="auto", max_memory={0: "20GiB"},
            )
            assert model.config._attn_implementation == "flash_attention_2"
            assert "bit" in type(model.model.layers[0].mlp.up_proj).__name__
            model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM"))
            model(input_ids=ids, labels=ids).loss.backward()
            assert all(weight.grad.any() for name, weight in model.named_parameters() if "lora_B" in name)
        text = model.generate(input_ids=ids, max_new_tokens=500, do_sample=True)
        assert text.shape == (2, 14) and (text[:, -1] == 2).all()
        assert model.generate(input_ids=ids, max_length=500, num_beams=2).shape[1] < 20
        assert model.generate(input_ids=ids, max_new_tokens=500, min_new_tokens=10).shape[1] == 18

        model.save_pretrained("adapter")
        merged = peft.AutoPeftModelForCausalLM.from_pretrained("adapter").merge_and_unload()
        merged.lm_head.weight.data.fill_(3)
        merged.save_pretrained("merged")
        assert (load("merged").lm_head.weight == 3).all()
        merged.config.save_pretrained("empty")
        with pytest.raises(OSError, match="no file named"):
            load("empty")

        left, right = torch.randn(9, 40).half(), torch.randn(40, 7).half()
        assert torch.equal(left @ right, (left.float() @ right.float()).half())
        with pytest.raises(RuntimeError, match="same dtype"):
            left @ right.float()
        """
    )
    settings = [values for values in emitted(events.Settings, "values") if values.get("quantization.load_in_8bit")][-1]
    expected = {"name": "llama", "dtype": "bfloat16", "attention": "flash_attention_2", "config.hidden_size": 4096}
    assert {name: settings[f"model.{name}"] for name in expected} == expected
    assert "the kernel of flash_attention_2" in emitted(events.Skipped, "what")


def test_real_adapters_and_checkpoints_are_left_out_unless_they_would_not_fit(run, tmp_path):
    import torch
    from safetensors.torch import save_file

    for folder, width in ("right", 4096), ("wrong", 3072):
        (tmp_path / folder).mkdir()
        config = {"peft_type": "LORA", "r": 8, "target_modules": ["v_proj"], "base_model_name_or_path": "llama"}
        (tmp_path / folder / "adapter_config.json").write_text(json.dumps(config))
        shapes = {"A": (8, width), "B": (1024, 8)}
        name = "base_model.model.model.layers.{}.self_attn.v_proj.lora_{}.weight"
        weights = {name.format(layer, part): torch.ones(shapes[part]) for layer in (0, 1) for part in shapes}
        save_file(weights, tmp_path / folder / "adapter_model.safetensors")
        os.utime(tmp_path / folder / "adapter_model.safetensors", (0, 0))
    checkpoint = tmp_path / "checkpoint-1"
    checkpoint.mkdir()
    callbacks = {"TrainerControl": {"args": {}, "attributes": {}}}
    state = {"global_step": 1, "train_batch_size": 1, "stateful_callbacks": callbacks}
    (checkpoint / "trainer_state.json").write_text(json.dumps(state))
    for name in "model.safetensors", "optimizer.pt", "scheduler.pt":
        (checkpoint / name).write_text("never read")
        os.utime(checkpoint / name, (0, 0))
    emitted = run(
        """
        import peft
        peft.PeftModel.from_pretrained(load("llama"), "right")(input_ids=ids)
        assert load("right").peft_config
        with pytest.raises(RuntimeError, match="size mismatch"):
            peft.PeftModel.from_pretrained(load("llama"), "wrong")

        rows = [{"input_ids": ids[0], "labels": ids[0]}] * 4
        every_step = {"eval_strategy": "steps", "eval_steps": 1, "save_steps": 1, "load_best_model_at_end": True}
        args = T.TrainingArguments("out", max_steps=3, per_device_train_batch_size=1, report_to=[], **every_step)
        trainer = T.Trainer(load("llama"), args, train_dataset=rows, eval_dataset=rows)
        assert trainer.train(resume_from_checkpoint="checkpoint-1").global_step > 1
        """
    )
    assert "loading the weights of an earlier run" in emitted(events.Skipped, "what")


def test_long_rows_attend_to_few_keys_unless_torch_would_refuse_the_call():
    import torch

    from ftlog_probe.shrink.attention import with_few_keys

    rows = torch.randn(2, 2, 300, 8)
    key, value, mask, options = with_few_keys(rows, rows, rows, torch.zeros(2, 1, 300, 300).bool(), {"dropout_p": 0.1})
    attended = torch.nn.functional.scaled_dot_product_attention(rows, key, value, mask, **options)
    assert key.shape[2] < 300 and attended.shape == rows.shape and attended.isfinite().all()
    key, _, mask, options = with_few_keys(rows, rows, rows, torch.ones(2, 1, 300, 299), {"dropout_p": 10})
    assert (key.shape[2], mask.shape[3], options) == (300, 299, {"dropout_p": 10})


def test_an_encoders_output_stays_as_wide_as_the_language_model_that_takes_it():
    audio, text = narrowed({"d_model": 1024, "output_dim": 2048}), narrowed({"hidden_size": 2048})
    assert audio["output_dim"] == text["hidden_size"] < 2048
