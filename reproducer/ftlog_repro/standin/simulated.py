"""The rebuilt run on the simulated card."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from ftlog.base.versions import is_older
from ftlog_probe.adapters.transformers import evaluation, liger, releases
from ftlog_probe.adapters.transformers.memory import _quantize
from ftlog_probe.core import config as probe_config
from ftlog_probe.device.meta import simulator as card
from ftlog_probe.device.meta.phases import Phases
from ftlog_probe.device.meta.sharding.layout import Zero
from ftlog_repro.standin import libraries
from ftlog_repro.standin.engines import REFUSAL
from ftlog_repro.standin.runner.machine import Machine, quantization_of
from ftlog_repro.standin.runner.spec import Spec
from ftlog_repro.standin.sharded import layout_of


class SimulatedMachine(Machine):
    device = "meta"

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        is_windows = spec.get("environment.platform") == "windows"
        has_flash = True if self._uses_flash_attn else False if is_windows else None
        try:
            self._card = card.install(spec.get("gpu.capability", 8), has_flash, spec.get("environment.torch"))
            libraries.install()
        except (card.CannotSimulateError, AttributeError) as error:
            raise SystemExit(f"{REFUSAL}{error}") from None
        self.ledger = self._card.ledger
        self._scope = ExitStack()
        self._watch: Phases | None = None
        self._host = evaluation.HostMemory()
        self._layout, self._offloaded = layout_of(spec), 0

    def running(self) -> ExitStack:
        return self._scope

    @property
    def _uses_flash_attn(self) -> bool:
        """The flash-attn package keeps what torch's own flash kernel keeps, and never needs a mask."""
        return str(self.spec.get("model.attention")).startswith("flash_attention")

    def load(self, auto: Any, config: Any, scratch: Path) -> Any:
        if self._uses_flash_attn and getattr(config, "sliding_window", None):
            config.sliding_window = self.spec["data.max_length"] + 1
        with torch.device("meta"):
            model = self.build(auto, config)
        is_fused = self.spec.get("model.attention") not in (None, "eager")
        probe_config.use({"imitated_releases": {"transformers": self.spec.get("environment.transformers")}})
        if is_fused and model._supports_flash_attn and not model._supports_sdpa:
            from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

            attend, model.config._attn_implementation = ALL_ATTENTION_FUNCTIONS["sdpa"], "sdpa"
            ALL_ATTENTION_FUNCTIONS["sdpa"] = lambda *args, softcap=None, s_aux=None, **kwargs: attend(*args, **kwargs)
        if bits := quantization_of(self.spec):
            _quantize(model, bits)
        releases.imitate(model, self._uses_flash_attn)
        if self.spec.get("training.use_liger_kernel"):
            liger.install(model, self.spec.get("training.liger_kernel_config") or {})
        return model

    def building(self) -> Any:
        return torch.device("meta")

    def arguments(self, values: dict[str, Any]) -> dict[str, Any]:
        # Before 5.0 the Trainer left the key and value cache on.
        keeps_cache = is_older(self.spec.get("environment.transformers"), "5.0")
        if isinstance(self._layout, Zero):  # DeepSpeed casts the weights, and nothing autocasts
            values = values | {"fp16": False, "bf16": False}
        return values | {"dataloader_pin_memory": False, "dataloader_num_workers": 0, "use_cache": keeps_cache}

    def adapt(self, trainer: Any) -> None:
        evaluation.replay_batches(trainer, self.ledger)
        predict = trainer.prediction_step

        def prediction_step(model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
            assert self._watch
            self._watch.phase = "evaluation"
            self._watch.samples += len(inputs["input_ids"])
            outputs = predict(model, inputs, *args, **kwargs)
            self._watch.phase = "collecting"
            return outputs

        trainer.prediction_step = prediction_step

    def enter(self, phase: str, model: Any) -> None:
        if phase == "training":
            if self._layout:
                self._offloaded = self._card.shard(model, self._layout)
            else:
                self._card.hold(model)
                if self.spec.get("gpu.count", 1) > 1:
                    self.ledger.keep(sum(each.nbytes for each in model.parameters() if each.requires_grad), "gradients")
            self._watch = Phases(self.ledger, model, self.spec.controls.logged_request)
            self._scope.enter_context(self._card.counting)
        elif self._watch:
            self._watch.samples = 0
        self.ledger.restart_peak()
        self._host.peak = self._host.live

    def leave(self) -> dict[str, Any]:
        return {
            "peak": self.ledger.peak,
            "uses": self.ledger.at_peak,
            "host": self._host.peak,
            "joined": self.ledger.most["collected predictions"],
        }

    def measurements(self) -> dict[str, Any]:
        nearest = self._watch.nearest if self._watch else {}
        return {"nearest": nearest, "trace": self.ledger.trace, "offloaded": self._offloaded}
