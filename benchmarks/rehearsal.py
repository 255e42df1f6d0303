"""A rehearsal's time against that of its imports, and its memory: QLoRA on an 8B config, at 2 x 1,024 tokens.

Then a hand-written loop that saves now and then, and a sweep of many rows. Linux only.
"""

import contextlib
import errno
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import datasets
import numpy
import psutil
from measure import FTLOG, Cost, measure, report
from tokenizers import Tokenizer, models, pre_tokenizers

from ftlog_repro.engine.sandbox import seccomp

# transformers and trl import their parts only when one is named.
IMPORTS = [
    sys.executable,
    "-c",
    "import torch; from transformers import AutoModelForCausalLM; from trl import SFTTrainer",
]
LLAMA_8B = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
    "vocab_size": 128256,
    "eos_token_id": 2,
}
SCRIPT = """
import sys, torch
from datasets import load_dataset
from peft import LoraConfig, get_peft_model, prepare_model_for_kbit_training
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
from transformers import DataCollatorForLanguageModeling, Trainer, TrainingArguments
from trl import SFTConfig, SFTTrainer

bits = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16)
model = AutoModelForCausalLM.from_pretrained(
    "llama", quantization_config=bits, dtype=torch.bfloat16, attn_implementation="flash_attention_2", device_map="auto"
)
tokenizer = AutoTokenizer.from_pretrained("llama")
rows = load_dataset("json", data_files="rows.jsonl", split="train")
lora = LoraConfig(r=16, target_modules="all-linear", task_type="CAUSAL_LM")
options = dict(output_dir="out", per_device_train_batch_size=2, gradient_accumulation_steps=8, bf16=True)
if sys.argv[1] == "sft":
    trainer = SFTTrainer(model, SFTConfig(**options), train_dataset=rows, processing_class=tokenizer, peft_config=lora)
else:
    trainer = Trainer(
        get_peft_model(prepare_model_for_kbit_training(model), lora),
        TrainingArguments(**options),
        DataCollatorForLanguageModeling(tokenizer, mlm=False),
        rows.map(lambda row: tokenizer(row["text"] + tokenizer.eos_token)),
    )
trainer.train()
trainer.save_model()
"""
SWEEP = """
import os, sys
from datasets import load_from_disk
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForSeq2Seq, Trainer, TrainingArguments

os.chdir(os.path.dirname(os.path.abspath(__file__)))
tokenizer = AutoTokenizer.from_pretrained("llama")
rows, collator = load_from_disk("tokenized"), DataCollatorForSeq2Seq(tokenizer)
if sys.argv[1] == "alone":
    from torch.utils.data import DataLoader

    for batch in DataLoader(rows, 8, shuffle=True, collate_fn=collator):
        pass
else:
    model = AutoModelForCausalLM.from_pretrained("llama", num_hidden_layers=2)
    Trainer(model, TrainingArguments("out"), collator, rows).train()
"""
LOOP = """
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

model = AutoModelForCausalLM.from_pretrained("llama", dtype=torch.bfloat16).cuda()
model = get_peft_model(model, LoraConfig(r=16, target_modules="all-linear", task_type="CAUSAL_LM"))
optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad])
rows = torch.randint(3, 128256, (2000, 256))
rows[:, -1] = 2
for step, ids in enumerate(torch.utils.data.DataLoader(rows, 2, shuffle=True), 1):
    model(input_ids=ids.cuda(), labels=ids.cuda()).loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()
    optimizer.zero_grad()
    if step % 300 == 0:
        model.save_pretrained("out")
"""
ROWS = 100_000


def write_tokenized(folder: Path) -> None:
    """Of 64 to 448 tokens, with a masked prompt."""

    def rows():
        for row in range(ROWS):
            draw = numpy.random.default_rng(row)
            ids = numpy.append(draw.integers(3, 128256, draw.integers(63, 448)), 2)
            labels = numpy.where(numpy.arange(len(ids)) < 32, -100, ids)
            yield {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "labels": labels}

    datasets.disable_progress_bars()
    datasets.Dataset.from_generator(rows, cache_dir=str(folder / "cache")).save_to_disk(folder / "tokenized")
    (folder / "sweep.py").write_text(SWEEP)


def write_project(folder: Path) -> None:
    words = ["<pad>", "<unk>", "</s>", *(f"w{number}" for number in range(3, 128256))]
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    special = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<pad>", "eos_token": "</s>"}
    special_inputs = special | {"model_input_names": ["input_ids", "attention_mask"]}
    (folder / "llama").mkdir()
    tokenizer.save(str(folder / "llama/tokenizer.json"))
    (folder / "llama/tokenizer_config.json").write_text(json.dumps(special_inputs))
    (folder / "llama/config.json").write_text(json.dumps(LLAMA_8B))
    texts = (" ".join(random.Random(row).choices(words[3:], k=1023)) for row in range(64))
    (folder / "rows.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    (folder / "train.py").write_text(SCRIPT)
    (folder / "loop.py").write_text(LOOP)


def forbid_namespaces() -> None:
    """As a default Docker container does, so that the job is traced."""
    seccomp.install(seccomp.rules("unshare", seccomp.FAIL | errno.EPERM))


def rehearse(folder: str, job: str, options: tuple[str, ...] = (), is_traced: bool = False) -> Cost:
    """The job may be killed rather than waited for, so the figures of all its processes are read while they run."""
    command = [*FTLOG, "rehearse", *options, "--", sys.executable, *job.split()]
    start, cpu, peaks = time.perf_counter(), {}, {}
    process = psutil.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        preexec_fn=forbid_namespaces if is_traced else None,
    )
    while process.poll() is None:
        with contextlib.suppress(psutil.Error, OSError, IndexError):
            for each in (process, *process.children(recursive=True)):
                cpu[each.pid] = sum(each.cpu_times()[:2])
                peaks[each.pid] = int(Path(f"/proc/{each.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{process.stdout.read()}\nThe rehearsal ended with status {process.returncode}")
    return Cost(time.perf_counter() - start, sum(cpu.values()), sum(peaks.values()) / 1024)


def main() -> int:
    imports = measure(IMPORTS, runs=2)
    print(f"imports: {imports.wall:.1f} s, {imports.cpu:.1f} s of CPU, on {os.cpu_count()} cores")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder))
        for trainer, options, name, times in (
            ("sft", (), "trl's SFT", 4),
            ("sft", ("--gpu", "A100"), "the same with its memory", 6),
            ("plain", (), "Trainer, which builds the logits", 6),
        ):
            cost = rehearse(folder, f"train.py {trainer}", options)
            results.append(report(f"{name} ({cost.cpu:.0f} s of CPU)", cost.wall / imports.wall, times))
            results.append(report("the peaks of its processes together", cost.megabytes, 3000, "MB"))
        traced = rehearse(folder, "train.py sft", is_traced=True)
        results.append(report("trl's SFT, traced as in a container", traced.wall / imports.wall, 6))
        loop = rehearse(folder, "loop.py")
        results.append(
            report(f"a hand-written loop that saves every 300 steps ({loop.wall:.0f} s)", loop.wall / imports.wall, 8)
        )
        write_tokenized(Path(folder))
        alone = measure([sys.executable, f"{folder}/sweep.py", "alone"], runs=1)
        swept = rehearse(folder, "sweep.py train")
        name = f"{ROWS:,} tokenized rows ({swept.wall:.0f} s), against their DataLoader alone"
        results.append(report(name, swept.wall / alone.wall, 2))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
