"""Two steps of training at real sizes and on random weights. Each needs less than 12 GiB."""

from importlib.util import find_spec

import torch
import transformers
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoModelForSequenceClassification

LENGTH, BATCH = 512, 4
_HALF_A_BILLION = {"hidden_size": 896, "intermediate_size": 4864, "num_attention_heads": 14, "num_key_value_heads": 2}


def gpt2(**options):
    return AutoModelForCausalLM.from_config(transformers.GPT2Config(), **options)


def bert():
    return AutoModelForSequenceClassification.from_config(transformers.BertConfig())


def t5():
    return AutoModelForSeq2SeqLM.from_config(transformers.T5Config(decoder_start_token_id=0))


def lora(**bits):
    config = transformers.Qwen2Config(num_hidden_layers=24, tie_word_embeddings=True, **_HALF_A_BILLION)
    model = AutoModelForCausalLM.from_config(config).half()
    if bits:
        model.save_pretrained("base")
        model = AutoModelForCausalLM.from_pretrained(
            "base", quantization_config=transformers.BitsAndBytesConfig(**bits)
        )
    return get_peft_model(model, LoraConfig(r=16, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM"))


def rows(model, padding=0):
    ids, mask = [5] * LENGTH, [1] * (LENGTH - padding) + [0] * padding
    labels = 1 if "Classification" in type(model).__name__ else ids
    return [{"input_ids": ids, "attention_mask": mask, "labels": labels}] * 2 * BATCH


def train(model, padding=0, **options):
    arguments = transformers.TrainingArguments(
        "out", per_device_train_batch_size=BATCH, max_steps=2, report_to="none", save_strategy="no", **options
    )
    transformers.Trainer(model, arguments, train_dataset=rows(model, padding)).train()


def train_by_hand(model):
    optimizer = torch.optim.AdamW(weight for weight in model.cuda().train().parameters() if weight.requires_grad)
    for batch in torch.utils.data.DataLoader(rows(model), BATCH, collate_fn=transformers.default_data_collator):
        outputs = model(**{name: column.cuda() for name, column in batch.items()})
        outputs.loss.backward()
        optimizer.step()
        optimizer.zero_grad()


PEAKS = {
    "GPT-2, float32": lambda: train(gpt2()),
    "GPT-2, fp16, eager attention": lambda: train(gpt2(attn_implementation="eager"), fp16=True),
    "BERT, fp16": lambda: train(bert(), fp16=True),
    "BERT, Adafactor, checkpointed": lambda: train(bert(), optim="adafactor", gradient_checkpointing=True),
    "T5, float32": lambda: train(t5()),
    "LoRA, padded": lambda: train(lora(), padding=100),
    "LoRA, by hand": lambda: train_by_hand(lora()),
}
if find_spec("bitsandbytes"):
    PEAKS["LoRA, 8-bit"] = lambda: train(lora(load_in_8bit=True))
    PEAKS["LoRA, 4-bit, paged"] = lambda: train(lora(load_in_4bit=True), optim="paged_adamw_8bit")
