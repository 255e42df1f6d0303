"""A fix's code in the words of the tool that the run uses: a key of its config, or a flag of its command."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ftlog.diagnosis.findings import Fix
from ftlog.run.settings import Settings
from ftlog.sources.config.options import key_of_option
from ftlog.sources.log.commands import logged_flags
from ftlog.sources.log.transcript import Transcript
from ftlog.sources.script.text import ScriptText


def _same(names: str) -> dict[str, str]:
    return {name: f"{name}={{}}" for name in names.split()}


_YAML, _FLAGS, _OVERRIDES = "{}: {}", "--{} {}", "{}={}"
_SHARED = _same(
    "gradient_accumulation_steps gradient_checkpointing bf16 fp16 tf32 learning_rate max_steps eval_strategy eval_steps "
    "save_strategy save_steps save_total_limit ddp_timeout ddp_find_unused_parameters dataloader_num_workers "
    "dataloader_pin_memory remove_unused_columns"
)
_ARGUMENTS = _SHARED | _same(
    "per_device_train_batch_size per_device_eval_batch_size optim eval_accumulation_steps ddp_backend report_to "
    "metric_for_best_model load_best_model_at_end save_only_model use_liger_kernel push_to_hub prediction_loss_only"
)
# A tool sets these itself.
_IMPLIED = dict.fromkeys(("bnb_4bit_quant_type", "bnb_4bit_compute_dtype", "task_type"), "")
_CARRIERS = ("quantization_config",)
# Each tool's form, and its options for a keyword, or for a keyword with one value. `{}` stands for the value.
_TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "axolotl": (_YAML, _SHARED | _IMPLIED | _same("attn_implementation") | {
        "per_device_train_batch_size": "micro_batch_size={}", "per_device_eval_batch_size": "eval_batch_size={}",
        "max_length": "sequence_len={}", "optim": "optimizer={}", "torch_dtype=bfloat16": "",
        "load_in_4bit=true": "adapter=qlora load_in_4bit=true", "r": "adapter=lora lora_r={}",
        "target_modules=all-linear": "lora_target_linear=true",
    }),
    "LLaMA-Factory": (_YAML, _ARGUMENTS | _IMPLIED | {
        "max_length": "cutoff_len={}", "use_liger_kernel": "enable_liger_kernel={}", "torch_dtype=bfloat16": "",
        "gradient_checkpointing=true": "disable_gradient_checkpointing=false", "load_in_4bit=true": "quantization_bit=4",
        "attn_implementation=sdpa": "flash_attn=sdpa", "attn_implementation=eager": "flash_attn=disabled",
        "attn_implementation=flash_attention_2": "flash_attn=fa2", "r": "finetuning_type=lora lora_rank={}",
        "target_modules=all-linear": "lora_target=all",
    }),
    "ms-swift": (_FLAGS, _ARGUMENTS | _IMPLIED | _same("max_length torch_dtype use_vllm vllm_gpu_memory_utilization") | {
        "attn_implementation": "attn_impl={}", "attn_implementation=flash_attention_2": "attn_impl=flash_attn",
        "load_in_4bit=true": "quant_method=bnb quant_bits=4", "num_generations": "num_generations={}",
    }),
    "torchtune": (_OVERRIDES, _same("gradient_accumulation_steps") | {
        "per_device_train_batch_size": "batch_size={}", "max_length": "tokenizer.max_seq_len={}",
        "gradient_checkpointing": "enable_activation_checkpointing={}", "learning_rate": "optimizer.lr={}",
        "optim=adamw_bnb_8bit": "optimizer._component_=bitsandbytes.optim.AdamW8bit ~optimizer.fused",
        "torch_dtype=bfloat16": "dtype=bf16", "torch_dtype=float32": "dtype=fp32", "bf16": "", "fp16": "",
    }),
    "verl": (_OVERRIDES, {
        "per_device_train_batch_size": "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu={}",
        "gradient_accumulation_steps": "", "max_length": "data.max_response_length={}",
        "gradient_checkpointing": "actor_rollout_ref.model.enable_gradient_checkpointing={}",
        "vllm_gpu_memory_utilization": "actor_rollout_ref.rollout.gpu_memory_utilization={}",
        "ddp_timeout": "actor_rollout_ref.nccl_timeout={}", "save_total_limit": "trainer.max_actor_ckpt_to_keep={}",
        "dataloader_num_workers": "data.dataloader_num_workers={}",
    }),
    "trl": (_YAML, _ARGUMENTS | _IMPLIED | _same(
        "max_length attn_implementation load_in_4bit use_vllm vllm_gpu_memory_utilization num_generations"
    )),
    "transformers": (_YAML, _ARGUMENTS),
}  # fmt: skip
_PACKAGES = {"llamafactory": "LLaMA-Factory", **{name: name for name in ("axolotl", "ms-swift", "torchtune", "verl")}}
_BANNERS = {
    "LLaMA-Factory": ("] llamafactory.", "- llamafactory.", "- llmtuner.", "llamafactory-cli train"),
    "axolotl": ("[axolotl.", "axolotl train", "axolotl.cli.train"),
    "ms-swift": ("[INFO:swift]", "swift sft ", "swift rlhf "),
    "torchtune": ("INFO:torchtune.", "tune run --", "tune run lora_", "tune run full_"),
    "verl": ("verl.trainer.main_ppo", "actor_rollout_ref"),
}
_DONE_BY_TOOLS = "model.enable_input_require_grads()"
# A command with this many of TrainingArguments' own names hands them all to it.
_FLAGS_THAT_SHOW_A_PARSER = 4


@dataclass(frozen=True)
class Dialect:
    form: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    tool: str = ""

    def spell(self, fix: Fix) -> Fix:
        """The fix as it is, unless the whole of its code can be said in this dialect."""
        lines = fix.code.splitlines() if self.options else []
        keywords = [_keywords(line) for line in lines if not (self.tool and line == _DONE_BY_TOOLS)]
        if not keywords or not all(keywords):
            return fix
        words: list[str] = []
        for name, value in (pair for line in keywords for pair in line):
            if (options := self.options.get(f"{name}={value}", self.options.get(name))) is None:
                return fix
            value = '"no"' if (value, self.form) == ("no", _YAML) else value  # YAML reads a bare no as false
            pairs = (option.replace("{}", value).partition("=") for option in options.split())
            words += [self.form.format(key, given) if equals else key for key, equals, given in pairs]
        return replace(fix, spelled=("\n" if self.form == _YAML else " ").join(words))


def dialect_of(
    transcripts: Sequence[Transcript], script: ScriptText | None, settings: Settings, flags: Mapping[str, Any] | None
) -> Dialect:
    head = [line for each in transcripts for line in each.head]
    text = "\n".join(line.text for line in head)
    given = set(flags or logged_flags(head))
    has_parser = len(given & {*_ARGUMENTS, "output_dir", "do_train"}) >= _FLAGS_THAT_SHOW_A_PARSER
    has_config = bool(script and script.is_config)
    if tool := (has_config and settings.get("trainer.tool")) or _tool_in(transcripts, text):
        form, options = _TOOLS[tool]
        return Dialect(_FLAGS if has_parser and form == _YAML and not has_config else form, options, tool)
    # A script of one's own takes the flags that it was seen to take, under its own spelling.
    if script:
        text += "\n".join(script.lines)
    spelled = {name: dashed if f"--{(dashed := name.replace('_', '-'))}" in text else name for name in given}
    own = {key_of_option(name) or name: f"{spelling}={{}}" for name, spelling in sorted(spelled.items())}
    names = (*_ARGUMENTS, "max_length", "attn_implementation", "torch_dtype")
    options = {name: own[key] for name in names if (key := key_of_option(name) or name) in own}
    if not has_parser:  # such a switch takes no value, and cannot be turned off
        options = {name: each for name, each in options.items() if name not in ("bf16", "fp16", "tf32")}
    return Dialect(_FLAGS, (_ARGUMENTS if has_parser else {}) | options)


def _tool_in(transcripts: Sequence[Transcript], head: str) -> str:
    links = (link for each in transcripts for seen in each.tracebacks for link in seen.event.chain())
    owners = (frame.owner for link in links for frame in link.frames)
    by_banner = (tool for tool, banners in _BANNERS.items() if any(banner in head for banner in banners))
    return next((_PACKAGES[owner] for owner in owners if owner in _PACKAGES), "") or next(by_banner, "")


def _keywords(line: str) -> list[tuple[str, str]]:
    """Those of a line that is a list of keywords or a call, each with its value as a config writes it."""
    try:
        tree = ast.parse(f"f({line})" if re.match(r"\w+=", line) else line)
    except (SyntaxError, ValueError):
        return []
    keywords = [node for node in ast.walk(tree) if isinstance(node, ast.keyword) and node.arg not in _CARRIERS]
    values = (ast.unparse(keyword.value).removeprefix("torch.").strip("'") for keyword in keywords)
    plain = (value.lower() if value in ("True", "False") else "null" if value == "None" else value for value in values)
    return [(str(keyword.arg), value) for keyword, value in zip(keywords, plain, strict=True)]
