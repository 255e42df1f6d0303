"""vLLM's offline engine. Its completions come from the miniature."""

import copy
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from ftlog_probe.adapters.gpu_packages.members import Partial, known, lacks, without
from ftlog_probe.core import config, journal
from ftlog_probe.core.calls import answer, fail_as_on_a_gpu, pass_on

# Further prompts of one call get the same completions again, and the model reads only a prompt's end.
_MOST_PROMPTS, _MOST_TOKENS = 4, 32
_SAMPLING_OPTIONS = """allowed_token_ids bad_words best_of detokenize extra_args flat_logprobs frequency_penalty
guided_decoding ignore_eos include_stop_str_in_output logit_bias logits_processors logprobs max_tokens min_p min_tokens
output_kind presence_penalty prompt_logprobs repetition_penalty seed skip_special_tokens spaces_between_special_tokens stop
stop_token_ids structured_outputs temperature top_k top_p truncate_prompt_tokens"""
_ENGINE_OPTIONS = """allowed_local_media_path block_size compilation_config config_format convert cpu_offload_gb
data_parallel_size device disable_cascade_attn disable_custom_all_reduce disable_log_stats disable_sliding_window
distributed_executor_backend download_dir dtype enable_chunked_prefill enable_expert_parallel enable_lora
enable_prefix_caching enable_sleep_mode enforce_eager generation_config gpu_memory_utilization hf_overrides hf_token
kv_cache_dtype kv_cache_memory_bytes limit_mm_per_prompt load_format logprobs_mode lora_dtype max_cpu_loras max_logprobs
max_lora_rank max_loras max_model_len max_num_batched_tokens max_num_seqs max_seq_len_to_capture mm_processor_kwargs
model_impl pipeline_parallel_size quantization revision rope_scaling runner seed served_model_name skip_tokenizer_init
speculative_config swap_space task tensor_parallel_size tokenizer_mode tokenizer_revision trust_remote_code
worker_extension_cls"""


def _take_only(names: str, owner: str, options: Iterable[str]) -> None:
    if unknown := sorted({*options} - {*names.split()}):
        lacks(f"vLLM's {owner} with {', '.join(unknown)}")


class _Record(Partial, SimpleNamespace):
    pass


class RequestOutput(_Record):
    pass


class CompletionOutput(_Record):
    pass


class SamplingParams(_Record):
    def __init__(self, n: int = 1, **options: Any) -> None:
        _take_only(_SAMPLING_OPTIONS, "SamplingParams", options)
        usual: dict[str, Any] = {
            "temperature": 1.0,
            "top_p": 1.0,
            "top_k": 0,
            "max_tokens": 16,
            "min_tokens": 0,
            "seed": None,
        }
        usual |= {"stop": [], "stop_token_ids": [], "logprobs": None, "skip_special_tokens": True}
        super().__init__(n=n, **usual | options)

    def clone(self) -> "SamplingParams":
        return copy.deepcopy(self)


class LoRARequest(_Record):
    def __init__(self, lora_name: str = "", lora_int_id: int = 1, lora_path: str = "", **options: Any) -> None:
        super().__init__(lora_name=lora_name, lora_int_id=lora_int_id, lora_path=lora_path, **options)


class _Inside(Partial):
    """The way by which a loop hands its new weights to the engine, and resets it."""

    llm_engine = model_executor = driver_worker = worker = model_runner = model = property(lambda self: self)
    sleep = wake_up = reset_prefix_cache = add_lora = remove_lora = staticmethod(answer(True))

    def load_weights(self, weights: Iterable[tuple[str, Any]]) -> set[str]:
        return {name for name, _ in weights}


class LLM(Partial):
    llm_engine = _Inside()
    sleep = wake_up = reset_prefix_cache = staticmethod(answer(True))

    def __init__(self, model: str, tokenizer: str | None = None, **options: Any) -> None:
        import transformers

        _take_only(_ENGINE_OPTIONS, "LLM", options)
        if config.get().size == "full":
            journal.give_up("The memory of vLLM is not modelled.")
        journal.skipped("engine", "generation by vLLM")
        if str(options.get("dtype")).endswith("bfloat16") and config.get().gpu_capability < 8:
            fail_as_on_a_gpu("Bfloat16 is only supported on GPUs with compute capability of at least 8.0.", ValueError)
        source = {name: options[name] for name in ("revision", "trust_remote_code") if name in options}
        described = pass_on(transformers.AutoConfig.from_pretrained, model, **source)
        if type(described) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not hasattr(described, "auto_map"):
            lacks(f"vLLM with a model of the type {described.model_type}")
        self._tokenizer = pass_on(transformers.AutoTokenizer.from_pretrained, tokenizer or model, **source)
        self._model = transformers.AutoModelForCausalLM.from_pretrained(model, **source).requires_grad_(False)
        self._longest = options.get("max_model_len")

    def get_tokenizer(self) -> Any:
        return self._tokenizer

    @known
    def generate(
        self, prompts: Any = None, sampling_params: Any = None, *, prompt_token_ids: Any = None, use_tqdm: Any = True,
        lora_request: Any = None,
    ) -> list[RequestOutput]:  # fmt: skip
        if prompt_token_ids is not None:
            rows = [prompt_token_ids] if isinstance(prompt_token_ids[0], int) else prompt_token_ids
            prompts = [{"prompt_token_ids": each} for each in rows]
        prompts = [prompts] if isinstance(prompts, str | Mapping) else list(prompts)
        if not isinstance(sampling_params, list | tuple):
            sampling_params = [sampling_params or SamplingParams()] * len(prompts)
        results, made = list[RequestOutput](), dict[Any, list[CompletionOutput]]()
        for index, (prompt, options) in enumerate(zip(prompts, sampling_params, strict=True)):
            text, ids = self._read(prompt, vars(options).get("truncate_prompt_tokens"))
            key = (index % _MOST_PROMPTS, options.n, options.max_tokens, options.logprobs)
            made[key] = made.get(key) or self._complete(ids, options)
            outputs = copy.deepcopy(made[key])
            results.append(
                RequestOutput(request_id=str(index), prompt=text, prompt_token_ids=ids, outputs=outputs, finished=True)
            )
        return results

    def chat(
        self, messages: Any, sampling_params: Any = None, use_tqdm: Any = True, lora_request: Any = None,
        chat_template_kwargs: Any = None, **options: Any,
    ) -> list[RequestOutput]:  # fmt: skip
        options = {"add_generation_prompt": True, "tokenize": False} | options | (chat_template_kwargs or {})
        talks = [messages] if isinstance(messages[0], Mapping) else messages
        texts = [pass_on(self._tokenizer.apply_chat_template, each, **options) for each in talks]
        ids = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        prompts = [{"prompt": text, "prompt_token_ids": own} for text, own in zip(texts, ids, strict=True)]
        return self.generate(prompts, sampling_params)

    def _read(self, prompt: Any, kept: int | None) -> tuple[str | None, list[int]]:
        prompt = {"prompt": prompt} if isinstance(prompt, str) else prompt
        prompt = prompt if isinstance(prompt, Mapping) else {"prompt_token_ids": prompt}
        without("vLLM", multi_modal_data=prompt.get("multi_modal_data"), prompt_embeds=prompt.get("prompt_embeds"))
        ids = list(
            prompt["prompt_token_ids"] if "prompt_token_ids" in prompt else self._tokenizer.encode(prompt["prompt"])
        )
        ids = ids[-kept:] if kept and kept > 0 else ids
        if not kept and isinstance(self._longest, int) and 0 < self._longest < len(ids):
            message = (
                f"The decoder prompt (length {len(ids)}) is longer than the maximum model length of {self._longest}."
            )
            fail_as_on_a_gpu(message, ValueError)
        return prompt.get("prompt"), ids

    def _complete(self, ids: list[int], options: SamplingParams) -> list[CompletionOutput]:
        import torch

        beyond = ("guided_decoding", "structured_outputs", "prompt_logprobs", "allowed_token_ids")
        without("vLLM", **{name: vars(options).get(name) for name in beyond})
        rows = torch.tensor([ids[-_MOST_TOKENS:]] * options.n, device=self._model.device)
        made = self._model.generate(
            rows, attention_mask=torch.ones_like(rows), do_sample=options.temperature > 0, output_logits=True,
            max_new_tokens=min(options.max_tokens or _MOST_TOKENS, _MOST_TOKENS), return_dict_in_generate=True,
        )  # fmt: skip
        scores = torch.stack(made.logits, 1).float().log_softmax(-1)
        tokens = made.sequences[:, rows.shape[1] :].tolist()
        return [self._completion(index, own, scores[index], options) for index, own in enumerate(tokens)]

    def _completion(self, index: int, tokens: list[int], scores: Any, options: SamplingParams) -> CompletionOutput:
        def entry(row: Any, token: int) -> _Record:
            rank = int((row > row[token]).sum()) + 1
            return _Record(logprob=float(row[token]), rank=rank, decoded_token=self._tokenizer.decode([token]))

        steps = [
            {each: entry(row, each) for each in (token, *row.topk(max(options.logprobs or 0, 0)).indices.tolist())}
            for token, row in zip(tokens, scores, strict=True)
        ]
        return CompletionOutput(
            index=index,
            text=self._tokenizer.decode(tokens, skip_special_tokens=options.skip_special_tokens),
            token_ids=tokens,
            cumulative_logprob=sum(step[token].logprob for step, token in zip(steps, tokens, strict=True)),
            logprobs=None if options.logprobs is None else steps,
            finish_reason="length" if len(tokens) == options.max_tokens else "stop",
            stop_reason=None,
        )


MEMBERS: dict[str, Any] = {
    **{each.__name__: each for each in (LLM, SamplingParams, LoRARequest, RequestOutput, CompletionOutput)},
    **dict.fromkeys(("TokensPrompt", "TextPrompt"), dict),
    **dict.fromkeys(("set_random_seed", "destroy_model_parallel", "destroy_distributed_environment"), answer(None)),
}
