"""One adapter for each library. No other file patches that library, or names its private parts."""

_NAMES = "torch transformers accelerate peft trl datasets bitsandbytes safetensors huggingface_hub lightning deepspeed"
# Each package, with its adapter's module.
ADAPTERS = {package: f"{__name__}.{package}" for package in _NAMES.split()}
ADAPTERS["unsloth"] = f"{__name__}.unsloth"
ADAPTERS |= dict.fromkeys(("pytorch_lightning", "lightning_fabric"), ADAPTERS["lightning"])
