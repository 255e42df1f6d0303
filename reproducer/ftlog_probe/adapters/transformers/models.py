"""Follows a miniature: what its forward pass is given, and what is saved of it. Its loss is made cheap."""

import inspect
import sys
import weakref
from contextlib import nullcontext
from typing import Any

from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.core import config, events, journal
from ftlog_probe.core.calls import pass_on, replace, wrap
from ftlog_probe.core.config import Mode
from ftlog_probe.core.frames import is_users, users_line
from ftlog_probe.device import sharding
from ftlog_probe.observe.model import describe
from ftlog_probe.observe.saved import saves
from ftlog_probe.observe.state import as_stage, mark, run, stage
from ftlog_probe.observe.tally import Tally
from ftlog_probe.shrink import replay
from ftlog_probe.shrink.checkpoints import try_the_miniatures
from ftlog_probe.shrink.configs import REAL, is_aside
from ftlog_probe.shrink.losses import LARGE, few_tokens

_MOST_TALLIED_BATCHES = 64
_watched: set[type] = set()
_heads: dict[int, tuple[Any, Any]] = {}  # the layer and the input that each living tensor of logits came from


class _Forward:
    """Sees the outermost model's inputs, which a hand-written loop may have made after its loader."""

    def __init__(self) -> None:
        self._depth = self._batches = 0
        self._tally: Tally | None = None

    def __call__(self, original: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        import torch

        is_outermost, learns = not self._depth, torch.is_grad_enabled()
        if is_outermost and learns:
            self._see(model, {"input_ids": args[0] if args else None} | kwargs)
        is_busy = run.is_training and run.is_training()
        is_evaluating = is_outermost and not learns and not is_busy
        self._depth += 1
        try:
            with stage("evaluate") if is_evaluating else nullcontext():
                return original(model, *args, **kwargs)
        except Exception:
            if is_outermost:
                try_the_miniatures()
            raise
        finally:
            self._depth -= 1

    def _see(self, model: Any, inputs: dict[str, Any]) -> None:
        if not self._batches:
            if not run.has_trainer:
                run.models.append(weakref.ref(model))
            mark("load", has_passed=True)
            mark("data", has_passed=True)
            describe(run.model)
            self._tally = Tally.start(sees_shift=True)
        mark("train", has_passed=False)
        self._batches += 1
        is_the_jobs = self._batches <= _MOST_TALLIED_BATCHES and not replay.has_begun()
        if self._tally and is_the_jobs and inputs.get("shift_labels") is None:
            self._tally.add(inputs)
            journal.emit(events.Tallied(None, self._tally.seen(), self._tally.shown(), users_line()))


_forward = _Forward()


@adapter.patch("transformers.modeling_utils", Mode.MINIATURE)
def _watch_models(module: Any) -> None:
    base = module.PreTrainedModel
    as_stage(base, "from_pretrained", "load")

    @wrap(base, "post_init")
    def post_init(original: Any, model: Any, /, *args: Any, **kwargs: Any) -> None:
        original(model, *args, **kwargs)
        if not run.backwards and not run.is_training and not is_aside():
            run.models.append(weakref.ref(model))
        owner: Any = next(kind for kind in type(model).__mro__ if "forward" in vars(kind))
        if owner not in _watched and [*inspect.signature(owner.forward).parameters][1:2] == ["input_ids"]:
            _watched.add(owner)
            wrap(owner, "forward")(_forward)

    @wrap(base, "from_pretrained")
    def from_pretrained(original: Any, /, *args: Any, output_loading_info: bool = False, **kwargs: Any) -> Any:
        model, loaded = original(*args, output_loading_info=True, **kwargs)
        if not run.backwards and model.base_model is not model:
            new = {*loaded["missing_keys"], *(each[0] for each in loaded["mismatched_keys"] if isinstance(each, tuple))}
            heads = [name for name in new if not name.startswith(f"{model.base_model_prefix}.")]
            saves.new_heads = {id(weight): weight for name, weight in model.named_parameters() if name in heads}
        return (model, loaded) if output_loading_info else model

    @wrap(base, "save_pretrained")
    def save_pretrained(original: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        has_adapter = any(".base_layer." in name for name, _ in model.named_parameters())
        given = kwargs.get("state_dict")
        # The library may split or rename weights as it saves them, so a whole model is taken on trust.
        is_followed = run.steps and not has_adapter and not sharding.running  # gathering takes all ranks
        if is_followed and (given is None or len(given) >= len(model.state_dict())):
            saves.covered.update(map(id, model.parameters()))
        # The layers' names are then those of peft's wrappers, which from_pretrained does not know.
        saves.is_unloadable = has_adapter and not getattr(model, "_hf_peft_config_loaded", False)
        try:
            with stage("save"):
                return original(model, *args, **kwargs)
        finally:
            saves.is_unloadable = False


@adapter.patch("transformers.configuration_utils", Mode.MINIATURE)
def _tell_the_real_sizes(module: Any) -> None:
    def attribute(self: Any, name: str) -> Any:
        value, caller = pass_on(original, self, name), sys._getframe(1)
        if type(value) is not int or not is_users(caller.f_code.co_filename):
            return value
        is_a_models = "PreTrainedModel" in caller.f_globals  # code that builds the layers
        return value if is_a_models else vars(self).get(REAL, {}).get(self.attribute_map.get(name, name), value)

    if config.get().real_widths:
        original = module.PretrainedConfig.__getattribute__
        replace(module.PretrainedConfig, __getattribute__=attribute)


@adapter.patch("transformers.loss.loss_utils", Mode.MINIATURE, optional="a cheaper loss", since="4.46")
def _shorten_the_causal_loss(module: Any) -> None:
    import torch

    @wrap(torch.nn.Linear, "forward")
    def project(original: Any, layer: Any, input: Any) -> Any:
        output = original(layer, input)
        if layer.out_features >= LARGE and input.shape[-1] == layer.in_features:
            _heads[id(output)] = (layer, input)
            weakref.finalize(output, _heads.pop, id(output))
        return output

    whole = module.ForCausalLMLoss

    @wrap(module, "ForCausalLMLoss")
    def loss(original: Any, logits: Any, labels: Any, vocab_size: int, *args: Any, **kwargs: Any) -> Any:
        name = "labels" if kwargs.get("shift_labels") is None else "shift_labels"
        targets = {"labels": labels} | kwargs
        is_plain = not args and logits.shape[-1] == vocab_size and kwargs.get("ignore_index", -100) == -100
        few = few_tokens(targets[name], vocab_size) if is_plain else None
        if few is None:
            return original(logits, labels, vocab_size, *args, **kwargs)
        ids, targets[name] = few
        layer, hidden = _heads.get(id(logits), (None, None))
        if layer is not None and type(layer.weight) is torch.nn.Parameter and not sharding.running:
            # This spares the gradient of all logits.
            bias = None if layer.bias is None else layer.bias[ids]
            logits = torch.nn.functional.linear(hidden, layer.weight[ids], bias)
        else:
            logits = logits.index_select(-1, ids.to(logits.device))
        return original(logits, vocab_size=len(ids), **targets)

    module.LOSS_MAPPING.update(
        {name: module.ForCausalLMLoss for name, held in module.LOSS_MAPPING.items() if held is whole}
    )
