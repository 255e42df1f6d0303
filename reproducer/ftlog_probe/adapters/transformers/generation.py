"""A miniature generates a few ordinary tokens and ends, as a trained model would. At full size it goes to the limit."""

from types import SimpleNamespace
from typing import Any

from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.adapters.transformers.answers import generate_or_repeat
from ftlog_probe.core import config, journal
from ftlog_probe.core.calls import wrap
from ftlog_probe.core.config import Mode
from ftlog_probe.observe import sites
from ftlog_probe.observe.state import run

_TOKENS, _SIMULATED_TOKENS = 6, 3
_BEAMS = ("num_beams", "num_return_sequences")
# Special tokens lie at either end of a vocabulary, and its last rows often have no token at all.
_ORDINARY = slice(1000, 3000)
_PENALTY = 1e4  # finite, so that a script's own constraints still leave a choice


class _Steer:
    def __init__(self, ends: Any) -> None:
        self._ends, self._steps = ends, 0

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self._steps += 1
        steered = scores - _PENALTY
        ordinary = _ORDINARY if scores.shape[-1] > 2 * _ORDINARY.stop else slice(None)
        steered[:, ordinary] = scores[:, ordinary]
        if self._ends is not None:
            ends = input_ids.new_tensor(self._ends).flatten()
            steered[:, ends[ends < scores.shape[-1]]] = _PENALTY if self._steps >= _TOKENS else -_PENALTY
        return steered


class _Stop:
    """For a model with no end token, or one that is kept from it."""

    def __init__(self, tokens: int) -> None:
        self._left = tokens

    def __call__(self, input_ids: Any, scores: Any, **kwargs: Any) -> Any:
        self._left -= 1
        return input_ids.new_full((len(input_ids),), self._left <= 0).bool()


@adapter.patch("transformers.generation.utils", Mode.MINIATURE)
def _generate_briefly(module: Any) -> None:
    @wrap(module.GenerationMixin, "_get_logits_processor")
    def processors(original: Any, model: Any, generation_config: Any, *args: Any, **kwargs: Any) -> Any:
        found = original(model, generation_config, *args, **kwargs)
        return type(found)([_Steer(generation_config.eos_token_id), *found])

    @wrap(module.GenerationMixin, "_get_stopping_criteria")
    def criteria(original: Any, model: Any, generation_config: Any, *args: Any, **kwargs: Any) -> Any:
        run.has_generated |= not run.steps
        journal.skipped("generation", "generating more than a few tokens")
        found = original(model, generation_config, *args, **kwargs)
        return type(found)([*found, _Stop(max(_TOKENS, generation_config.min_new_tokens or 0))])

    wrap(module.GenerationMixin, "generate")(generate_or_repeat)


@adapter.patch("transformers.generation.utils", Mode.MINIATURE)
def _list_sites(module: Any) -> None:
    if config.get().lists_sites:
        wrap(module.GenerationMixin, "generate")(sites.note)


@adapter.patch("transformers.generation.utils", Mode.FULL_SIZE)
def _generate_to_the_limit(module: Any) -> None:
    """With no values, no end token comes. The longest output is the worst case anyway.

    Each token adds as much as the one before, so only the first few are run.
    """
    from ftlog_probe.device.meta import measurement, repeats

    live: list[int] = []  # after each token
    state = SimpleNamespace(is_done=False, left=0, crest=0)

    @wrap(module.StoppingCriteriaList, "__call__")
    def stop(original: Any, criteria: Any, input_ids: Any, *args: Any, **kwargs: Any) -> Any:
        ledger, length = measurement.simulator().ledger, input_ids.shape[-1]
        live.append(ledger.live)
        state.left = max((criteria.max_length or 0) - length, 0)
        state.is_done = not state.left or len(live) == _SIMULATED_TOKENS
        if state.is_done and state.left:
            growth = max(live[-1] - live[-2], 0)
            # What a step takes for a moment is mostly one layer's keys and values, so it grows as they do.
            passing = ledger.crest - ledger.live
            ledger.touch(growth * state.left + min(passing, growth * length) * state.left // length + passing)
        state.crest, ledger.crest = max(state.crest, ledger.crest), ledger.live
        return original(criteria, input_ids, *args, **kwargs)

    @wrap(module.GenerationMixin, "_has_unfinished_sequences")
    def goes_on(*_: Any, **__: Any) -> bool:
        was_done, state.is_done = state.is_done, False
        return not was_done

    @wrap(module.GenerationMixin, "generate")
    def generate(original: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Its ids get values, since a trainer decodes them and builds masks from them."""
        options = kwargs.get("generation_config") or model.generation_config
        beams, wanted = (kwargs.get(name) or getattr(options, name, None) or 1 for name in _BEAMS)
        if beams > 1:  # each beam is a row of its own, as each sample is
            kwargs |= {"num_beams": 1, "do_sample": True, "num_return_sequences": beams}
        live.clear()
        state.crest, ledger = 0, measurement.simulator().ledger
        outputs = original(model, *args, **kwargs)
        ledger.crest = max(ledger.crest, state.crest)
        ids = outputs if module.torch.is_tensor(outputs) else outputs.sequences
        rows = len(ids) // beams * wanted if beams > 1 else len(ids)
        with module.torch.inference_mode(False):  # in which a move would lose the values
            ids = module.torch.full((rows, ids.shape[1] + state.left), _ORDINARY.start).to(ids.device)
        if module.torch.is_tensor(outputs):
            return ids
        outputs.sequences = ids
        return outputs

    wrap(module.GenerationMixin, "generate")(repeats.call)

    @wrap(module.GenerationMixin, "_beam_search")
    def search(*_: Any, **__: Any) -> None:
        journal.give_up("This beam search is not modelled.")
