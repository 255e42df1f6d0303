"""Written for transformers 4.52 and trl 0.18. It prints what its trainings were given."""

import json

from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, SFTConfig, SFTTrainer

tokenizer = AutoTokenizer.from_pretrained("lm")
rows = Dataset.from_dict({"text": ["a b c d e f a b c", "c", "d e f", "b a"]})
config = SFTConfig("out", max_seq_length=6, warmup_ratio=0.25, group_by_length=True, use_cpu=True, report_to="none")
model = AutoModelForCausalLM.from_pretrained("lm")
trainer = SFTTrainer(model, config, train_dataset=rows, processing_class=tokenizer)
batch = next(iter(trainer.get_train_dataloader()))
seen = {key: batch[key].tolist() for key in ("input_ids", "attention_mask", "labels")}
seen["training"] = [config.learning_rate, config.get_warmup_steps(20), config.bf16, str(model.dtype)]

packed = SFTConfig("out", max_seq_length=4, packing=True, use_cpu=True, report_to="none")
packer = SFTTrainer(model, packed, train_dataset=rows, processing_class=tokenizer)
seen["packed"] = [row["input_ids"] for row in packer.train_dataset]

sampling = GRPOConfig("out", max_prompt_length=64, use_cpu=True, report_to="none")
names = ("learning_rate", "beta", "loss_type", "temperature", "max_completion_length", "num_generations", "bf16")
seen["sampling"] = [getattr(sampling, name) for name in names]
print(json.dumps(seen))
