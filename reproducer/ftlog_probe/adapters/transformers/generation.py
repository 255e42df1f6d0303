"""A miniature generates a few ordinary tokens and ends, as a trained model would. At full size it goes to the limit."""

from typing import Any

from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.core import journal
from ftlog_probe.core.calls import wrap
from ftlog_probe.core.config import Mode
from ftlog_probe.observe.state import run

_TOKENS = 6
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


@adapter.patch("transformers.generation.utils", Mode.FULL_SIZE)
def _generate_to_the_limit(module: Any) -> None:
    """With no values, no end token comes. The longest output is the worst case anyway."""
    is_done = [False]

    @wrap(module.StoppingCriteriaList, "__call__")
    def stop(original: Any, criteria: Any, input_ids: Any, *args: Any, **kwargs: Any) -> Any:
        is_done[0] = input_ids.shape[-1] >= (criteria.max_length or 0)
        return original(criteria, input_ids, *args, **kwargs)

    @wrap(module.GenerationMixin, "_has_unfinished_sequences")
    def goes_on(*_: Any, **__: Any) -> bool:
        was_done, is_done[0] = is_done[0], False
        return not was_done

    @wrap(module.GenerationMixin, "generate")
    def generate(original: Any, *args: Any, **kwargs: Any) -> Any:
        """Its ids get values, since a trainer decodes them and builds masks from them."""
        ids = original(*args, **kwargs)
        return module.torch.full(ids.shape, _ORDINARY.start).to(ids.device) if module.torch.is_tensor(ids) else ids

    @wrap(module.GenerationMixin, "_beam_search")
    def search(*_: Any, **__: Any) -> None:
        journal.give_up("Beam search is not modelled.")
