"""Distinguishes the code of known libraries from code that was not read."""

from ftlog.sources.script.values import Call, Symbol

_LIBRARIES = ("torch", "transformers", "peft", "trl", "accelerate", "datasets", "bitsandbytes", "wandb", "functools")
_HARMLESS = ("print", "len", "type", "isinstance", "hasattr", "sum")


def is_foreign(call: Call) -> bool:
    if not isinstance(call.callee, Symbol):
        return False
    if "." in call.path:
        return call.path.partition(".")[0] not in _LIBRARIES
    is_known = call.name in _HARMLESS or "peft" in call.name or "prepare_model" in call.name
    return call.name.islower() and not is_known
