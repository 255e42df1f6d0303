"""A Trainer's FSDP and DeepSpeed: what the run at full size must know of them, and DeepSpeed's config where it is absent."""

import json
import os
from contextlib import suppress
from typing import Any
from unittest import mock

from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.core import events, journal
from ftlog_probe.core.calls import check_as_on_a_gpu, wrap
from ftlog_probe.core.config import Mode
from ftlog_probe.device import ranks, sharding


@adapter.patch("transformers.training_args", Mode.MINIATURE)
def _emit_settings(module: Any) -> None:
    is_launched = "FSDP_AUTO_WRAP_POLICY" in os.environ or "FSDP_VERSION" in os.environ
    launched = {name.lower(): value for name, value in os.environ.items() if name.startswith("FSDP_")}
    launched["fsdp_transformer_layer_cls_to_wrap"] = launched.get("fsdp_transformer_cls_to_wrap", "")
    launched = {name: value for name, value in launched.items() if value not in ("", "0", "None")}

    @wrap(module.TrainingArguments, "__post_init__")
    def _(original: Any, self: Any) -> None:
        given, zero = vars(self), json.loads(os.environ.get(sharding.ZERO, "null"))
        values = {
            "training.deepspeed": _contents(given.get("deepspeed") or zero),
            "training.fsdp": is_launched or given.get("fsdp"),
            "training.fsdp_config": launched if is_launched else _contents(given.get("fsdp_config")),
            "training.liger_kernel_config": given.get("liger_kernel_config"),
            "gpu.count": ranks.ranks_asked() or int(os.environ.get("WORLD_SIZE") or 1),
        }
        journal.emit(events.Sharding({key: value for key, value in values.items() if value}))
        original(self)
        _unused_config(self)


def _contents(option: Any) -> Any:
    if isinstance(option, str):
        with suppress(OSError, ValueError), open(option, encoding="utf-8") as file:
            return json.load(file)
    return option


@adapter.patch("transformers.integrations.deepspeed", Mode.MINIATURE)
def _count_the_real_ranks(module: Any) -> None:
    @wrap(module.HfTrainerDeepSpeedConfig, "trainer_config_process")
    def _(original: Any, self: Any, args: Any, *rest: Any, **options: Any) -> None:
        of_a_rank = args.per_device_train_batch_size * args.gradient_accumulation_steps
        if self.config.get("train_batch_size") == of_a_rank * (ranks.ranks_asked() or 0):
            self.config["train_batch_size"] = "auto"  # right for the real ranks, and so not for these
        original(self, args, *rest, **options)


@adapter.patch("transformers.trainer", Mode.MINIATURE)
def _check_the_config_without_deepspeed(module: Any) -> None:
    @wrap(module.Trainer, "train")
    def _(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        if config := _unused_config(trainer.args):
            # Where the steps are not known yet, the config's own cannot be called wrong.
            steps = config.get_value("scheduler.params.total_num_steps")
            steps = trainer.args.max_steps if trainer.args.max_steps > 0 else steps if type(steps) is int else 1
            check_as_on_a_gpu(config.trainer_config_finalize, trainer.args, trainer.model, steps)
        return original(trainer, *args, **kwargs)


def _unused_config(arguments: Any) -> Any:
    """As transformers reads it, where DeepSpeed itself is not installed."""
    if not (given := vars(arguments).get("deepspeed")) or sharding.can_run("DeepSpeed"):
        return None
    from accelerate.utils.deepspeed import HfDeepSpeedConfig
    from transformers.integrations import deepspeed

    kind = type("Config", (deepspeed.HfTrainerDeepSpeedConfig, HfDeepSpeedConfig), {})  # the base that it then lacks
    # With the second, models that are loaded later would be sharded.
    with mock.patch.multiple(deepspeed, dep_version_check=id, set_hf_deepspeed_config=id):
        config = check_as_on_a_gpu(kind, given)
    check_as_on_a_gpu(config.trainer_config_process, arguments)
    return config
