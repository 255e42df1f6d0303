"""Written for transformers 4.40 and trl 0.8. It prints what its trainings were given."""

import json
from dataclasses import dataclass

import numpy
import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import (
    AdamW,
    AutoModelForCausalLM,
    AutoModelWithLMHead,
    AutoTokenizer,
    BertForSequenceClassification,
    BertModel,
    BertPreTrainedModel,
    BertTokenizer,
    DataCollatorForLanguageModeling,
    LineByLineTextDataset,
    T5ForConditionalGeneration,
    TextDataset,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    pipeline,
)
from transformers.trainer import ALL_LAYERNORM_LAYERS, get_parameter_names
from trl import DataCollatorForCompletionOnlyLM, DPOTrainer, RewardConfig, RewardTrainer, SFTTrainer, setup_chat_format
from trl.trainer import ConstantLengthDataset

seen = {}
tokenizer = AutoTokenizer.from_pretrained("lm")
pairs = Dataset.from_dict({"asked": ["a b", "c", "d e f a b c d e f a b c", "b"], "told": ["c d", "e", "f", "a a a"]})
texts = pairs.map(lambda row: {"text": f"ask {row['asked']} answer {row['told']} </s>"})


def load():
    return AutoModelForCausalLM.from_pretrained("lm", use_auth_token=False)


def note(name, trainer):
    batch = next(iter(trainer.get_eval_dataloader(trainer.train_dataset)))
    trainer.create_optimizer_and_scheduler(20)
    rates = [trainer.lr_scheduler.lr_lambdas[0](step) * trainer.args.learning_rate for step in range(20)]
    seen[name] = {key: batch[key].tolist() for key in ("input_ids", "attention_mask", "labels")}
    seen[name] |= {"rates": rates, "bf16": trainer.args.bf16, "dtype": str(trainer.model.dtype)}


def as_texts(batch):
    return [f"ask {batch['asked'][at]} answer {batch['told'][at]} </s>" for at in range(len(batch["asked"]))]


arguments = TrainingArguments("out", evaluation_strategy="no", warmup_ratio=0.2, no_cuda=True, report_to="none")
limit = 12
collator = DataCollatorForCompletionOnlyLM("answer", tokenizer=tokenizer)
note(
    "completions",
    SFTTrainer(load(), arguments, collator, pairs, tokenizer=tokenizer, formatting_func=as_texts, max_seq_length=20),
)

adapter = LoraConfig(r=2, target_modules=["q_proj"], task_type="CAUSAL_LM")
trainer = SFTTrainer(
    model=get_peft_model(load(), adapter),
    args=TrainingArguments("out", no_cuda=True, report_to="none"),
    train_dataset=texts.rename_column("text", "prompt"),
    data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
    dataset_text_field="prompt",
    max_seq_length=limit,
    peft_config=adapter,
    tokenizer=tokenizer,
)
note("a text named prompt", trainer)

padded = texts.map(lambda row: tokenizer(row["text"], padding="max_length", max_length=20))
plain = TrainingArguments("out", no_cuda=True, report_to="none")
note("padded rows", SFTTrainer(load(), plain, train_dataset=padded, tokenizer=tokenizer, dataset_text_field="text"))

padded = Dataset.from_dict(tokenizer(list(texts["text"]), padding=True))
note("padded, with no tokenizer", SFTTrainer(load(), plain, train_dataset=padded, dataset_text_field="text"))


def twice(batch):
    return [f"{each} </s>" for column in ("asked", "told") for each in batch[column]]


note("several texts", SFTTrainer(load(), plain, train_dataset=pairs, tokenizer=tokenizer, formatting_func=twice))
both = SFTTrainer(load(), plain, None, texts, tokenizer=tokenizer, formatting_func=twice, dataset_text_field="text")
note("a field and a function", both)
stream = ConstantLengthDataset(tokenizer, pairs, "asked", seq_length=4, shuffle=False)
seen["stream"] = [list(map(int, row["input_ids"])) for row in stream]

ready = TrainingArguments("out", no_cuda=True, report_to="none")
note(
    "ready blocks", SFTTrainer(load(), ready, train_dataset=stream, tokenizer=tokenizer, packing=True, max_seq_length=3)
)

packer = SFTTrainer(
    load(),
    TrainingArguments("out", no_cuda=True, report_to="none"),
    train_dataset=pairs,
    dataset_text_field="asked",
    packing=True,
    max_seq_length=5,
    tokenizer=tokenizer,
)
seen["packed"] = sorted(row["input_ids"] for row in packer.train_dataset)

turns = DataCollatorForCompletionOnlyLM("answer", "ask", tokenizer=tokenizer)
talks = ["ask a answer b ask c answer d e", "a answer b ask c", "ask a"]
seen["turns"] = turns([tokenizer(each) for each in talks])["labels"].tolist()

choices = Dataset.from_dict({"prompt": ["a b"], "chosen": [" c"], "rejected": [" d"]})
settings = TrainingArguments("out", no_cuda=True, report_to="none", remove_unused_columns=False)
beta, kind = 0.3, "ipo"
dpo = DPOTrainer(
    load(), load(), args=settings, beta=beta, loss_type=kind, max_length=9, train_dataset=choices, tokenizer=tokenizer
)
seen["preferences"] = [dpo.beta, dpo.args.learning_rate, dpo.args.bf16]


class Doubling(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False):
        return 2 * model(**inputs).loss


class TakingAnything(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **more):
        return model(**inputs).loss


class Stepping(Trainer):
    def training_step(self, model, inputs):
        loss = self.compute_loss(model, inputs)
        self.accelerator.backward(loss)
        return loss.detach()


options = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 4, "max_grad_norm": 0, "no_cuda": True}
steps = TrainingArguments("out", optim="sgd", learning_rate=1, max_steps=1, report_to="none", **options)
for own in (Doubling, TakingAnything, Stepping):
    model = load()
    before = model.lm_head.weight.clone()
    own(model, steps, train_dataset=[{"input_ids": [5, 6, 7], "labels": [5, 6, 7]}] * 4).train()
    seen[own.__name__] = round((model.lm_head.weight - before).norm().item(), 3)


@dataclass
class Arguments(TrainingArguments):
    warmup_ratio: float = 0.1
    evaluation_strategy: str = "epoch"


fields = Arguments("out", report_to="none")
seen["fields"] = [
    fields.get_warmup_steps(100),
    (getattr(fields, "eval_strategy", 0) or fields.evaluation_strategy).value,
]


class Reader(BertPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.bert = BertModel(config)
        self.init_weights()


seen["subclass"] = Reader.from_pretrained("reader").bert.embeddings.word_embeddings.weight[3].tolist()
with open("vocab.txt", "w") as file:
    file.write("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb")
seen["vocabulary"] = BertTokenizer(vocab_file="vocab.txt").batch_encode_plus(numpy.array(["a b"]))["input_ids"]

seen["decayed"] = get_parameter_names(load(), ALL_LAYERNORM_LAYERS)
group = AdamW(model.parameters(), lr=1e-5).param_groups[0]
seen["optimizer"] = [group[key] for key in ("lr", "eps", "weight_decay")]
ended = AutoTokenizer.from_pretrained("llama", add_eos_token=True)
later = AutoTokenizer.from_pretrained("llama")
later.add_eos_token = True
seen["ends"] = [[ids[0], ids[-1]] for ids in (ended("a")["input_ids"], later("a")["input_ids"])]
writer = T5ForConditionalGeneration.from_pretrained("untied")
writer.resize_token_embeddings(12)
seen["head"] = writer.lm_head.weight[0].tolist()
seen["encoded"] = [tokenizer.encode_plus(each, max_length=4, pad_to_max_length=True)["input_ids"] for each in talks]
with tokenizer.as_target_tokenizer():
    seen["targets"] = tokenizer(talks)["input_ids"]

with open("lines.txt", "w") as file:
    file.write("a b c\n\nd e f a b\nc d")
seen["blocks"] = [each.tolist() for each in TextDataset(tokenizer, "lines.txt", 4)]
seen["lines"] = [each["input_ids"].tolist() for each in LineByLineTextDataset(tokenizer, "lines.txt", 4)]
seen["summary"] = pipeline("summarization", model="seq2seq")("a b c", max_length=6, num_beams=1)
found = pipeline("question-answering", model="reader")(question="a", context="b c d e")
seen["answer"] = [found["answer"], found["start"], found["end"]]

torch.manual_seed(0)
judge = BertForSequenceClassification.from_pretrained("reader", num_labels=3)
judge.classifier.weight.data.zero_()
judge.classifier.bias.data = torch.tensor([0.0, 2.0, 1.0])
classify = pipeline("text-classification", model=judge, tokenizer=tokenizer, return_all_scores=True)
seen["scores"] = [
    [[each["label"], round(each["score"], 3)] for each in row] for row in classify("a") + classify(["a", "b"])
]

mask = torch.tensor([[1, 1, 0]])
seen["masks"] = [judge.invert_attention_mask(mask).tolist(), judge.get_head_mask(None, 2)]
for judge.config.is_decoder in (True, False):
    seen["masks"] += [judge.get_extended_attention_mask(mask, (1, 2)).tolist()]
seen["pair"] = dict(
    tokenizer.prepare_seq2seq_batch(["a b c d", "a"], ["c d e", "f"], max_length=3, max_target_length=2)
)
seen["heads"] = [type(AutoModelWithLMHead.from_pretrained(name)).__name__ for name in ("seq2seq", "reader")]


class Greeter(TrainerCallback):
    def on_init_end(self, args, state, control, tokenizer=None, **kwargs):
        seen["callback"] = tokenizer.eos_token


sides = {"input_ids_chosen": [[5, 6, 0]], "attention_mask_chosen": [[1, 1, 0]]}
sides |= {"input_ids_rejected": [[7]], "attention_mask_rejected": [[1]]}
ranker = RewardTrainer(
    model=BertForSequenceClassification.from_pretrained("reader", num_labels=1),
    args=RewardConfig("out", max_length=8, use_cpu=True, report_to="none"),
    train_dataset=Dataset.from_dict(sides),
    tokenizer=tokenizer,
    callbacks=[Greeter],
)
batch = ranker.data_collator([ranker.train_dataset[0]])
seen["ranked"] = [ids[ids > 0].tolist() for name, rows in batch.items() if name.startswith("input_ids") for ids in rows]

model, tokenizer = setup_chat_format(load(), tokenizer)
chat = [{"role": "user", "content": "a b"}]
seen["chat"] = [tokenizer.apply_chat_template(chat, add_generation_prompt=True), model.config.eos_token_id]
seen["embeddings"] = list(torch.as_tensor(model.get_input_embeddings().weight).shape)
print(json.dumps(seen))
