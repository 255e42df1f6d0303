"""unsloth's exports read the published 16-bit weights, build llama.cpp or upload, so they are not run."""

import copy
import inspect
import os
import re
from contextlib import suppress
from typing import Any

from ftlog_probe.adapters.unsloth import adapter, generation
from ftlog_probe.core import journal
from ftlog_probe.core.calls import wrap
from ftlog_probe.core.config import PRETEND
from ftlog_probe.observe.saved import saves
from ftlog_probe.shrink import configs

_IS_AN_EXPORT = re.compile(
    r"unsloth_(generic_)?(save_pretrained|push_to_hub)_(merged|gguf|torchao|openvino)|unsloth_convert_lora_to_ggml_\w+"
).fullmatch
_FORMATS = {"merged": "merging into the real weights", "gguf": "conversion to GGUF"}


@adapter.patch("unsloth.save", PRETEND)
def _export_nothing(module: Any) -> None:
    for name in list(filter(_IS_AN_EXPORT, vars(module))):
        wrap(module, name)(_export)

    @wrap(module, "patch_saving_functions")
    def _(original: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
        generation.attach(model)
        return original(model, *args, **kwargs)


def _export(original: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    name, signature = original.__name__, inspect.signature(original)
    given = None
    with suppress(TypeError):
        given = signature.bind(model, *args, **kwargs).arguments
    if given is None:
        return original(model, *args, **kwargs)  # which refuses the call at once
    journal.skipped("weights", f"unsloth's {_FORMATS.get(name.rpartition('_')[2], 'export to other formats')}")
    saves.covered.update(map(id, model.parameters()))
    if "push_to_hub" in name:
        return journal.skipped("service", "uploads to the Hugging Face Hub")
    folder = os.fspath(given["save_directory"])
    if given.get("save_method") == "lora":
        model.save_pretrained(folder)
    else:
        _describe(model.config, folder)
    if tokenizer := given.get("tokenizer"):
        tokenizer.save_pretrained(folder)
    return None


def _describe(config: Any, folder: str) -> None:
    """A folder with the real config, from which a rehearsal can load a miniature again."""
    config = copy.deepcopy(config)
    for part in configs.parts(config):
        vars(part).update(vars(part).pop(configs.REAL, {}))
        for name in ("quantization_config", "_pre_quantization_dtype"):
            vars(part).pop(name, None)
    config.save_pretrained(folder)
