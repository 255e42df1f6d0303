"""unsloth loads with no weights, no network and no vLLM."""

import os
from types import SimpleNamespace
from typing import Any
from unittest import mock

from ftlog_probe.adapters.unsloth import adapter, generation, put_in_place
from ftlog_probe.core import config, journal
from ftlog_probe.core.calls import answer, wrap
from ftlog_probe.core.config import PRETEND
from ftlog_probe.device.meta import measurement
from ftlog_probe.shrink.checkpoints import trust_the_miniatures

_VLLM = "generation by vLLM"


@adapter.patch("unsloth.models._utils", PRETEND)
def _fetch_nothing(_: Any) -> None:
    def prefetch(model_name: Any, *_: Any, return_path: bool = False, **__: Any) -> Any:
        return model_name if return_path else False

    put_in_place({"get_statistics": answer(None), "maybe_prefetch_hf_snapshot": prefetch})


@adapter.patch("unsloth.tokenizer_utils", PRETEND)
def _seek_no_untrained_tokens(_: Any) -> None:
    def skip(*_: Any, **__: Any) -> None:
        journal.skipped("weights", "unsloth's search for untrained tokens")

    put_in_place({"fix_untrained_tokens": skip})


@adapter.patch("unsloth.models.loader_utils", PRETEND)
def _take_the_name_that_is_here(module: Any) -> None:
    @wrap(module, "get_model_name")
    def _(original: Any, model_name: Any, *args: Any, **kwargs: Any) -> Any:
        """It turns a name into that of its own copy, which has the same architecture."""
        with mock.patch("requests.get", side_effect=OSError):  # or it would fetch a newer list of names, and run that
            own = original(model_name, *args, **kwargs)
        if config.get().download or own is None or _is_here(own) or not _is_here(model_name):
            return own
        journal.skipped("weights", f"unsloth's own copy {own}, which is not in the model cache")
        return model_name


def _is_here(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    try:
        return os.path.isdir(name) or isinstance(try_to_load_from_cache(name, "config.json"), str)
    except ValueError:  # no id at all
        return False


@adapter.patch("unsloth.models.loader", PRETEND)
def _load_without_vllm(module: Any) -> None:
    def load(original: Any, *args: Any, **kwargs: Any) -> Any:
        is_fast = kwargs.get("fast_inference")
        loaded = original(*args, **kwargs | {"fast_inference": False} if is_fast else kwargs)
        trust_the_miniatures()
        if config.get().size == "full" and os.environ.get("UNSLOTH_USE_NEW_MODEL") == "1":
            measurement.remark("unsloth compiles this model, so the figure is an upper bound.", is_upper_bound=True)
        if is_fast:
            journal.skipped("engine", _VLLM)
            generation.serve(*loaded)
        return loaded

    # It lists a repository only to refuse one that holds both a model and an adapter.
    put_in_place({"HfFileSystem": answer(SimpleNamespace(glob=answer([])))}, ("unsloth",))
    for loader in (
        module.FastLanguageModel,
        getattr(module, "FastModel", None) or module.FastVisionModel,
    ):  # as it was called
        wrap(loader, "from_pretrained")(load)


@adapter.patch("transformers.training_args", PRETEND)
def _generate_with_the_model(module: Any) -> None:
    @wrap(module.TrainingArguments, "__post_init__")
    def _(original: Any, arguments: Any) -> None:
        if vars(arguments).get("use_vllm"):
            journal.skipped("engine", _VLLM)
            arguments.use_vllm = False
            if vars(arguments).get("top_k") == -1:  # vLLM's way to say none
                arguments.top_k = 0
        if config.get().size == "full" and any(hasattr(arguments, name) for name in ("beta", "num_generations")):
            measurement.remark("unsloth compiles this loss, so the figure is an upper bound.", is_upper_bound=True)
        original(arguments)
