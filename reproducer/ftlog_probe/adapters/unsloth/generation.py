"""What a model that was loaded with `fast_inference` can do, answered by the miniature in place of vLLM."""

from functools import partial
from types import SimpleNamespace
from typing import Any


def serve(model: Any, processor: Any) -> None:
    tokenizer = getattr(processor, "tokenizer", processor)
    model.ftlog_fast_generate = partial(_generate, model, tokenizer)
    attach(model)


def attach(model: Any) -> None:
    """unsloth sets its own slow versions on a model that has no engine, also when it adds adapters."""
    if generate := getattr(model, "ftlog_fast_generate", None):
        model.fast_generate = model.fast_generate_batches = generate
        model.save_lora, model.load_lora = partial(_save_lora, model), _load_lora


def _generate(model: Any, tokenizer: Any, prompts: Any, sampling_params: Any = None, *_: Any, **__: Any) -> list[Any]:
    results = []
    is_one = not isinstance(prompts, list | tuple) or (prompts and isinstance(prompts[0], int))
    for prompt in [prompts] if is_one else prompts:
        given = prompt.get("prompt") or prompt["prompt_token_ids"] if isinstance(prompt, dict) else prompt
        ids = tokenizer.encode(given) if isinstance(given, str) else list(given)
        inputs = model.get_input_embeddings().weight.new_tensor([ids], dtype=int)
        limit = getattr(sampling_params, "max_tokens", None) or 16
        made = model.generate(input_ids=inputs, max_new_tokens=limit)[0, len(ids) :].tolist()
        output = {"text": tokenizer.decode(made, skip_special_tokens=True), "token_ids": made, "finish_reason": "stop"}
        count = getattr(sampling_params, "n", None) or 1
        outputs = [SimpleNamespace(index=index, logprobs=None, **output) for index in range(count)]
        results.append(SimpleNamespace(prompt=given, prompt_token_ids=ids, outputs=outputs, finished=True))
    return results


def _save_lora(model: Any, save_directory: Any, *args: Any, **kwargs: Any) -> None:
    model.save_pretrained(save_directory, *args, **kwargs)


def _load_lora(save_directory: Any, *_: Any, **__: Any) -> Any:
    return SimpleNamespace(lora_name="1", lora_int_id=1, lora_path=save_directory)
