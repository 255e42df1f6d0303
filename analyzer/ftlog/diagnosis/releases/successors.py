"""What to write in place of a name that is gone."""

from collections.abc import Callable
from functools import partial, reduce
from operator import or_

from ftlog.diagnosis.releases.catalog import Catalog, catalog, catalogs_with
from ftlog.diagnosis.releases.facts import EXISTS

# Only what no wheel says in a form that can be read. When each one went is in the index.
RENAMED = {
    "TrainingArguments": {
        "push_to_hub_model_id": "hub_model_id",
        "per_gpu_train_batch_size": "per_device_train_batch_size",
        "per_gpu_eval_batch_size": "per_device_eval_batch_size",
        "include_tokens_per_second": "include_num_input_tokens_seen",
    },
    "Trainer": {"tokenizer": "processing_class"},
    "PreTrainedModel": {"use_auth_token": "token", "torch_dtype": "dtype"},
    "Accelerator": {"logging_dir": "project_dir"},
    "PPOConfig": {"log_with": "report_to", "ppo_epochs": "num_ppo_epochs"},
}
RENAMED_MEMBERS = {
    "PreTrainedTokenizerBase": {
        "additional_special_tokens": "extra_special_tokens",
        "additional_special_tokens_ids": "extra_special_tokens_ids",
    },
    "BatchEncoding": {"words": "word_ids"},
    "DistributedType": {"TPU": "XLA"},
}
# The libraries advise these, but the value or the meaning differs.
_NOT_THE_SAME = {
    "run_compressed>dequantize",
    "use_default_compile_configs>default_compile_level",
    "disable_exllama>use_exllama",
    "max_length>tokens_to_remove",
    "maximum_length>tokens_to_remove",
    "init_git_repo>init_hf_repo",
    "max_cache_len>get_max_length",
    "check_quantized_param>param_needs_quantization",
    "padding_value>pad_token",
    "use_transformers_paged>use_transformers_continuous_batching",
    "preprocess_logits_for_metrics>reward_funcs",
    "normalize_reward>normalize_advantages",
    "num_mini_batches>steps_per_generation",
    "num_sample_generations>logging_steps",
    "PPOTrainer>PPOv2Trainer",
    "RewardDataCollatorWithPadding>DataCollatorForPreference",
    "conversations_formatting_function>apply_chat_template",
    "instructions_formatting_function>apply_chat_template",
    "get_formatting_func_from_dataset>apply_chat_template",
    "setup_chat_format>clone_chat_template",
    "sharding_strategy>reshard_after_forward",
    "ignore_verifications>verification_mode",
    "load_metric>load",
}
REWRITTEN = {
    "sharded_ddp": "fsdp",
    "dispatch_batches": "an entry of accelerator_config",
    "split_batches": "an entry of accelerator_config",
    "adafactor": 'optim="adafactor"',
    "include_inputs_for_metrics": 'include_for_metrics=["inputs"]',
    "push_to_hub_organization": 'hub_model_id="organization/name"',
    "fsdp_min_num_params": "an entry of fsdp_config",
    "fsdp_transformer_layer_cls_to_wrap": "an entry of fsdp_config",
    "group_by_length": 'train_sampling_strategy="group_by_length"',
    "load_in_8bit": "quantization_config=BitsAndBytesConfig(load_in_8bit=True)",
    "load_in_4bit": "quantization_config=BitsAndBytesConfig(load_in_4bit=True)",
    "use_flash_attention_2": 'attn_implementation="flash_attention_2"',
}
REIMPORTED = {
    "load_metric": "from evaluate import load as load_metric",
    "prepare_model_for_int8_training": "from peft import prepare_model_for_kbit_training as prepare_model_for_int8_training",
    "AutoModelForVision2Seq": "from transformers import AutoModelForImageTextToText as AutoModelForVision2Seq",
    "is_torch_tpu_available": "from transformers import is_torch_xla_available as is_torch_tpu_available",
}
# What a replacement does not do as the old name did.
CAVEATS = {
    "AdamW": "To train as before, pass eps=1e-6 and weight_decay=0.0 where the call gives none: torch's defaults are "
    "1e-8 and 0.01. torch's takes no correct_bias, and always corrects.",
    "load_metric": "It needs the package evaluate, and some results have another form: ROUGE's are plain numbers.",
}
# What to write where no mere renaming does, by the class or the function that had the name.
_LOADER = "dataloader_config=DataLoaderConfiguration({}=...)"
_INSTEAD = {
    "PreTrainedTokenizerBase": {
        "encode_plus": "tokenizer(...)",
        "batch_encode_plus": "tokenizer(...)",
        "as_target_tokenizer": "tokenizer(text_target=...)",
    },
    "Accelerator": {
        name: _LOADER.format(name)
        for name in ("dispatch_batches", "split_batches", "even_batches", "use_seedable_sampler")
    },
    "load_dataset": {"ignore_verifications": 'verification_mode="no_checks" (for True)'},
}


def instead(library: Catalog, owner: str, name: str) -> str:
    """What to write, for a person, in place of a member or a keyword that was not merely renamed."""
    tables = (_INSTEAD.get(base, {}) for _, base in lineage(library, owner))
    return next((table[name] for table in tables if name in table), "")


def renames(library: Catalog, owner: str) -> dict[str, str]:
    """Old keywords with their new names: of a function, of `Class.method`, or of making a class. Its bases' count."""
    name, _, method = owner.partition(".")
    family = lineage(library, name)
    if (library, "_BaseAutoModelClass") in family:  # which hands its keywords on to the model's class
        family.append((library, "PreTrainedModel"))
    endings = [f".{method}"] if method else ["", ".__init__", ".from_pretrained"]

    def taking(each: Catalog, base: str, keyword: str) -> int:
        return reduce(or_, (each.with_keyword(base + ending, keyword) for ending in endings))

    found: dict[str, str] = {}
    for each, base in family[::-1]:
        for teller in dict.fromkeys([base, *(base + ending for ending in endings)]):
            found |= _announced(each, teller, partial(taking, each, base))
        found |= {old: new for old, new in RENAMED.get(base, {}).items() if not method or taking(each, base, old)}

    taken = {new for new in found.values() if any(taking(each, base, new) for each, base in family)}
    return {old: new for old, new in found.items() if old not in REWRITTEN and new in taken}


def renamed_member(library: Catalog, owner: str, name: str) -> str:
    """The new name of a method or an attribute of the class or its bases, or nothing."""
    family = lineage(library, owner)
    for each, base in family:
        by_hand = RENAMED.get(base, {}) | RENAMED_MEMBERS.get(base, {})
        new = (_announced(each, base, partial(each.with_member, base)) | by_hand).get(name, "")
        if new and name not in REWRITTEN and any(home.with_member(kind, new) for home, kind in family):
            return new
    return ""


def renamed_export(library: Catalog, name: str) -> str:
    """The new name of a function or a class in the same library, or nothing. `new_home` finds its module."""

    def defining(each: str) -> int:
        return reduce(or_, library.modules_with(each).values(), 0)

    new = _announced(library, "", defining, only=name).get(name, "")
    return new if new and defining(new) else ""


def _announced(library: Catalog, owner: str, having: Callable[[str], int], only: str = "") -> dict[str, str]:
    """Unless the library's code treats two names alike, its advice means a mere renaming only where the new name came
    later, and for this name alone."""

    def came(name: str) -> int:
        mask = having(name)
        return (mask & -mask).bit_length()

    def pairs(table: str) -> list[tuple[str, str]]:
        split = (each.partition(">")[::2] for each in library.names(table, owner) if each not in _NOT_THE_SAME)
        return [(old, new) for old, new in split if only in ("", old) and having(old)]

    advised = [(old, new) for old, new in pairs("successors") if came(old) < came(new)]
    alone = {old: new for old, new in advised if sum(old == one or new == other for one, other in advised) == 1}
    return alone | dict(pairs("aliases"))


def lineage(library: Catalog, owner: str) -> list[tuple[Catalog, str]]:
    """A class and every base that it ever had, each with its library."""
    found = [(library, owner)]
    for each, name in found:
        for base in each.names("bases", name):
            homes = [each] if each.having("classes", base) else _lenders(each, base)
            found += [(home, base) for home in homes[:1] if (home, base) not in found]
    return found


def _lenders(library: Catalog, name: str) -> list[Catalog]:
    modules = (module for module in library.owners("needs") if name in library.names("needs", module))
    return [other for other in map(catalog, modules) if other and other.having("classes", name)]


def new_home(library: Catalog, position: int, module: str, name: str) -> str:
    """The module to import the name from in this release, if it had it in `module` in any."""
    if not library.offering(module, name) and not library.having("modules", module):
        return ""
    homes = [home for home, mask in library.modules_with(name).items() if mask >> position & 1]
    # A name that each model or trainer defines for itself has no one home.
    if homes and all(home.startswith(min(homes, key=len)) for home in homes):
        return min(homes, key=len)
    if public := [home for home in homes if home.count(".") < 2 or home.split(".")[-1] in name.lower()]:
        return min(public, key=lambda home: (home.count("."), len(home)))
    return "" if homes else _borrowed_home(library, position, name)


def _borrowed_home(library: Catalog, position: int, name: str) -> str:
    """A library drops its copy of a name that one of those below it offers."""
    below = (each for each in catalogs_with(name) if each is not library and _rests_on(library, each, position))
    homes = (
        home
        for each in below
        for home, mask in each.modules_with(name).items()
        if mask == each.everywhere and home.count(".") < 2
    )
    return min(homes, key=len, default="")


def _rests_on(library: Catalog, other: Catalog, position: int) -> bool:
    return bool(library.having("needs", other.module, EXISTS) >> position & 1)
