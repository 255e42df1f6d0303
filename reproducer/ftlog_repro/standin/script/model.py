"""The script's tokenizer and model, put through what the case does to them."""

import re
from collections.abc import Iterator
from typing import Any

from ftlog.base.versions import is_older
from ftlog_repro.standin.inspection import AUTO_CLASSES, TOKEN_NAMES
from ftlog_repro.standin.script.source import Code, Plan, call, is_name, is_quantized, literal

_DTYPES = {name: Code(f"torch.{name}") for name in ("float32", "float16", "bfloat16")}
_QUANTIZATION_KEYS = (
    "load_in_4bit", "load_in_8bit", "bnb_4bit_quant_type", "bnb_4bit_use_double_quant", "bnb_4bit_compute_dtype",
)  # fmt: skip
_LORA_KEYS = (
    "r", "lora_alpha", "lora_dropout", "target_modules", "modules_to_save", "bias", "task_type", "fan_in_fan_out",
    "inference_mode", "use_rslora", "use_dora", "exclude_modules",
)  # fmt: skip
_CHAT_TEMPLATE = "{% for message in messages %}{{ message.content }} {% endfor %}"
_SCRATCH = Code("scratch.name")


def tokenizer_lines(plan: Plan) -> Iterator[str]:
    if plan.is_full_size:  # the rows are made without one
        yield from _made_up_tokenizer(plan, 32, {"eos": 31, "pad": 31}) if plan.is_sft else ()
        return
    if source := plan.get("tokenizer.folder"):
        yield call(
            "tokenizer = AutoTokenizer.from_pretrained", Code(repr(str(source))), keywords={"trust_remote_code": False}
        )
    else:
        yield from _made_up_tokenizer(plan, _length(plan), _special_tokens(plan))
    for name, value in plan.allowed("tokenizer", ("model_max_length", "padding_side")).items():
        yield f"tokenizer.{name} = {literal(value)}"
    uses_chat = plan.get("data.chat") or {"messages", "conversations"} & {*plan.get("data.columns", ())}
    if uses_chat and plan.get("tokenizer.chat_template", not source):
        yield f"tokenizer.chat_template = tokenizer.chat_template or {literal(_CHAT_TEMPLATE)}"
    if added := plan.get("tokenizer.added_tokens"):
        yield f"tokenizer.add_tokens({literal(added)})"
    pad = plan.get("tokenizer.pad_token", "unknown")
    if pad == "unknown":  # what is not known is taken to be healthy
        yield "tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token"
    elif pad in ("eos", "unk"):
        yield f"tokenizer.pad_token = tokenizer.{pad}_token or tokenizer.pad_token or tokenizer.unk_token"
    elif pad not in ("none", None):
        yield f"tokenizer.pad_token = {literal(pad)}"


def word(plan: Plan) -> str:
    """One ordinary token."""
    return "the" if plan.get("tokenizer.folder") else f"<{_ordinary_ids(_special_tokens(plan))[2]}>"


def _length(plan: Plan) -> int:
    return plan.settings.number("tokenizer.length") or plan.found.vocab_size


def _special_tokens(plan: Plan) -> dict[str, int]:
    found, length = plan.found, _length(plan)
    own_end = found.eos_token_id if isinstance(found.eos_token_id, int) and found.eos_token_id < length else length - 1
    end = plan.get("tokenizer.eos_token_id") or own_end
    pad = plan.get("tokenizer.pad_token_id", found.pad_token_id if found.pad_token_id in range(length) else end)
    return {"eos": end} if pad is None else {"eos": end, "pad": pad}


def _ordinary_ids(special: dict[str, int]) -> list[int]:
    return [index for index in range(5, 10) if index not in special.values()]


def _made_up_tokenizer(plan: Plan, length: int, special: dict[str, int]) -> Iterator[str]:
    unknown, mask = _ordinary_ids(special)[:2]
    special = special | {"unk": unknown} | ({"mask": mask} if plan.task == "masked-lm" else {})
    yield f"words = Tokenizer(models.WordLevel({{f'<{{n}}>': n for n in range({literal(length)})}}, '<{unknown}>'))"
    yield "words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()"
    options: dict[str, Any] = {"tokenizer_object": Code("words"), "model_input_names": ["input_ids", "attention_mask"]}
    options |= {f"{role}_token": f"<{index}>" for role, index in special.items()}
    yield call("tokenizer = PreTrainedTokenizerFast", keywords=options)


def model_lines(plan: Plan) -> Iterator[str]:
    yield from _loading(plan)
    if cast := plan.get("model.cast"):
        method = {"float16": "half", "bfloat16": "bfloat16"}.get(cast, "float")
        yield f"model = model.{method}()"
    if head := _DTYPES.get(plan.get("model.head_dtype")):
        yield f"[*model.children()][-1].to({head})"
    yield from _token_ids(plan)
    if extra := plan.settings.number("model.adapter_extra_rows") or 0:
        yield "earlier = copy.deepcopy(model)  # an earlier run, which had added tokens"
        yield f"earlier.resize_token_embeddings(model.config.vocab_size + {extra})"
        yield "earlier = get_peft_model(earlier, LoraConfig(target_modules='all-linear'))"
        yield "earlier.save_pretrained(scratch.name, save_embedding_layers=True)"
    if (rows := plan.get("model.resize_token_embeddings")) is True:
        grown = _length(plan) + len(plan.get("tokenizer.added_tokens", ())) + extra
        rows = grown if plan.is_full_size or extra else Code("len(tokenizer)")
    if rows and rows != "before-adding":
        yield call("model.resize_token_embeddings", rows)
    yield from _checkpointing(plan)
    yield from _freezing(plan, after_lora=False)
    if extra:
        yield "model = PeftModel.from_pretrained(model, scratch.name, is_trainable=True)"
    elif has_lora(plan):
        targets = {"target_modules": "all-linear"} if "lora.target_modules" in plan.settings.unresolved else {}
        yield call("lora = LoraConfig", keywords=plan.allowed("lora", _LORA_KEYS) | targets)
        if not plan.get("trainer.peft_config"):
            yield f"{'' if plan.get('lora.attached') == 'unwrapped' else 'model = '}get_peft_model(model, lora)"
    yield from _freezing(plan, after_lora=True)
    if plan.get("model.varying_forward"):
        yield "calls = itertools.count()  # a layer takes another path when it is run again, as one with a cache does"
        yield "layer = next(part for part in model.modules() if isinstance(part, torch.nn.ModuleList))[0]"
        yield "norm = next(part for part in layer.modules() if 'Norm' in type(part).__name__)"
        yield "norm.register_forward_pre_hook(lambda _, inputs: inputs[0].tanh() if next(calls) % 2 else None)"


def has_lora(plan: Plan) -> bool:
    return bool(plan.settings.section("lora")) and plan.get("lora.attached") is not False


def checkpointing_options(plan: Plan) -> dict[str, bool] | None:
    options = plan.get("training.gradient_checkpointing_kwargs")
    is_stated = isinstance(options, dict) and "use_reentrant" in options
    return {"use_reentrant": bool(options["use_reentrant"])} if is_stated else None


def _loading(plan: Plan) -> Iterator[str]:
    values, auto, dtype = dict(plan.found.config), AUTO_CLASSES[plan.task], plan.get("model.dtype")
    yield call("config = AutoConfig.for_model", values.pop("model_type", None), keywords=values)
    if dtype == "auto":
        dtype = plan.get("model.config.dtype") or plan.get("model.config.torch_dtype")
    dtype_key = "torch_dtype" if is_older(plan.get("installed.transformers"), "4.56") else "dtype"
    options: dict[str, Any] = {dtype_key: _DTYPES.get(str(dtype), _DTYPES["float32"])}
    # At full size the plan has checked the attention. A small run needs no kernel of a package.
    if (attention := plan.get("model.attention")) == "eager" or (attention and plan.is_full_size):
        options["attn_implementation"] = attention
    built = call(f"model = {auto}.from_config", Code("config"), keywords=options)
    if not is_quantized(plan.settings):
        device = "meta" if plan.get("model.empty_weights") else "cuda" if plan.is_full_size else None
        yield f"with torch.device('{device}'):\n    {built}" if device else built
        return
    yield built
    yield "model.save_pretrained(scratch.name)  # bitsandbytes quantizes while it loads"
    if old := [name for name in plan.refused("model.call", ()) if name.startswith("load_in_")]:
        options[old[0]] = True
    else:
        yield call("bits = BitsAndBytesConfig", keywords=plan.allowed("quantization", _QUANTIZATION_KEYS))
        options["quantization_config"] = Code("bits")
    options["device_map"] = {"": "cpu", (plan.found.roots or [""])[0]: 0} if plan.get("model.offloaded") else "auto"
    yield call(f"model = {auto}.from_pretrained", _SCRATCH, keywords=options)


def _token_ids(plan: Plan) -> Iterator[str]:
    for name, value in plan.settings.section("model.config").items():
        if name.endswith("_token_id") and is_name(name) and value in TOKEN_NAMES[:-1] and not plan.is_full_size:
            yield f"model.config.{name} = tokenizer.{value}_token_id"
    is_unknown = plan.is_full_size or "model.config.pad_token_id" not in plan.settings
    if is_unknown and plan.found.pad_token_id is None and plan.task != "causal-lm":  # and so taken to be healthy
        own = "tokenizer.pad_token_id if tokenizer.pad_token else tokenizer.eos_token_id"
        yield f"model.config.pad_token_id = {0 if plan.is_full_size else own}"


def _checkpointing(plan: Plan) -> Iterator[str]:
    options = {"gradient_checkpointing_kwargs": stated} if (stated := checkpointing_options(plan)) else {}
    if plan.get("model.prepare_for_kbit"):
        # The helper switches checkpointing on, unless the case is known to run without it.
        wanted = plan.get("model.kbit_checkpointing", plan.get("training.gradient_checkpointing") is not False)
        own = {"use_gradient_checkpointing": wanted} | options
        yield call("model = prepare_model_for_kbit_training", Code("model"), keywords=own)
    by_hand = plan.get("loop") == "manual" and plan.get("training.gradient_checkpointing")
    if by_hand or plan.get("model.gradient_checkpointing"):
        yield f"model.gradient_checkpointing_enable({literal(stated) if stated else ''})"
    if plan.get("model.enable_input_require_grads"):
        yield "model.enable_input_require_grads()"


def _freezing(plan: Plan, after_lora: bool) -> Iterator[str]:
    """A small model lacks the later layers, so its own stand for them."""
    for step in (each for each in plan.get("model.freezing", ()) if each.get("after_lora", False) == after_lora):
        if "prefixes" in step:
            prefixes = [
                each if plan.is_full_size else re.sub(r"\.\d+(?=\.|$)", ".0", each) for each in step["prefixes"]
            ]
            yield "for name, weight in model.named_parameters():"
            yield f"    weight.requires_grad = name.startswith(tuple({literal(prefixes)})) and weight.is_floating_point()"
            continue
        part = "model"
        for name in filter(None, str(step.get("part", "")).split(".")):
            if re.fullmatch(r"-?[0-9]{1,9}", name):
                part += f"[{int(name) if plan.is_full_size else max(-2, min(int(name), 1))}]"
            else:
                part += f".get_submodule({literal(name)})"
        yield f"for weight in {part}.parameters():"
        yield f"    weight.requires_grad = {'weight.is_floating_point()' if step.get('trainable') else False}"
