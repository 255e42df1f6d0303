"""transformers, peft and accelerate, which see no GPU in a rehearsal and must still put everything where it would be."""

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import (
    AutoModelForCausalLM,
    ByT5Tokenizer,
    LlamaConfig,
    LlamaForCausalLM,
    Trainer,
    TrainingArguments,
    pipeline,
)

from conformance.expected import MIXED, NOT_NUMPY, expect

ROWS = [{"input_ids": [3, 4, 5], "labels": [3, 4, 5]}] * 4


def loaded(**options):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=32, **sizes)).save_pretrained("tiny")
    return AutoModelForCausalLM.from_pretrained("tiny", **options)


def with_lora(model):
    return get_peft_model(model, LoraConfig(target_modules=["q_proj"], task_type="CAUSAL_LM"))


def trained(model, kind=Trainer, **options):
    AcceleratorState._reset_state(reset_partial_state=True)
    arguments = TrainingArguments("out", max_steps=2, report_to="none", **options)
    trainer = kind(model, arguments, train_dataset=ROWS, eval_dataset=ROWS)
    trainer.train()
    trainer.evaluate()
    return str(model.device)


def ids():
    return torch.tensor([[3, 4, 5]])


@expect("cpu cuda:0 cuda:0")
def where_a_model_is_loaded():
    return " ".join(str(loaded(device_map=choice).device) for choice in (None, "auto", {"": 0}))


@expect(MIXED)
def loaded_model_left_on_the_host():
    loaded()(ids().cuda())


@expect(MIXED)
def ids_on_the_host_for_a_placed_model():
    loaded(device_map="auto")(ids())


@expect("cuda:0")
def generating_on_the_models_device():
    model = loaded(device_map="auto")
    return str(model.generate(ids().to(model.device), max_new_tokens=2, do_sample=True).device)


@expect("cuda:0")
def trainer_moves_the_model():
    return trained(loaded(), fp16=True, gradient_checkpointing=True)


@expect("cpu")
def trainer_told_to_use_the_cpu():
    return trained(loaded(), use_cpu=True)


@expect("RuntimeError: \"_amp_foreach_non_finite_check_and_unscale_cuda\" not implemented for 'BFloat16'")
def trainer_in_fp16_on_bfloat16_weights():
    trained(loaded().bfloat16(), fp16=True)


@expect("cuda:0")
def trainer_in_fp16_on_an_adapter_of_them():
    return trained(with_lora(loaded().bfloat16()), fp16=True)


@expect(MIXED)
def own_loss_with_weights_on_the_host():
    class Weighted(Trainer):
        def compute_loss(self, model, inputs, **_):
            logits = model(**inputs).logits.flatten(0, 1)
            return torch.nn.functional.cross_entropy(logits, inputs["labels"].flatten(), torch.ones(32))

    trained(loaded(), Weighted)


@expect(MIXED)
def inputs_on_the_host_after_training():
    trained(model := loaded())
    model(ids())


@expect("cuda:0")
def adapter_reloaded_and_merged():
    with_lora(loaded(device_map="cuda")).save_pretrained("adapter")
    merged = PeftModel.from_pretrained(loaded(device_map="cuda"), "adapter").merge_and_unload()
    return str(merged(ids().cuda()).logits.device)


@expect("cuda:0")
def pipeline_moves_the_model():
    pipeline("feature-extraction", model := loaded(), tokenizer=ByT5Tokenizer(), device=0)
    return str(model(ids().cuda()).logits.device)


@expect(NOT_NUMPY)
def accelerate_moves_the_batches():
    AcceleratorState._reset_state(reset_partial_state=True)
    model, loader = Accelerator().prepare(loaded(), torch.utils.data.DataLoader(ids()))
    model(next(iter(loader))).logits.detach().numpy()
