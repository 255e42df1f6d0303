"""A rehearsal's time against that of its imports, and its memory: QLoRA on an 8B config, at 2 x 1,024 tokens. Linux only."""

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


def forbid_namespaces() -> None:
    """As a default Docker container does, so that the job is traced."""
    seccomp.install(seccomp.rules("unshare", seccomp.FAIL | errno.EPERM))


def rehearse(folder: str, trainer: str, options: tuple[str, ...], is_traced: bool = False) -> Cost:
    """The job may be killed rather than waited for, so the figures of all its processes are read while they run."""
    command = [*FTLOG, "rehearse", *options, "--", sys.executable, "train.py", trainer]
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
            cost = rehearse(folder, trainer, options)
            results.append(report(f"{name} ({cost.cpu:.0f} s of CPU)", cost.wall / imports.wall, times))
            results.append(report("the peaks of its processes together", cost.megabytes, 3000, "MB"))
        traced = rehearse(folder, "sft", (), is_traced=True)
        results.append(report("trl's SFT, traced as in a container", traced.wall / imports.wall, 6))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
