"""A script that generates for each of a thousand prompts would outlast the rehearsal, so most get an earlier answer."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.observe import sites

_REALLY_GENERATED = 16
_PROMPTS = ("input_ids", "inputs")
_BESIDE_THE_PROMPT = ("attention_mask", "token_type_ids")


@dataclass
class _Answered:
    """What one line of the script, with one set of options, was given and got."""

    answers: list[Any] = field(default_factory=list)
    lengths: set[int] = field(default_factory=set)
    highest_id: int = 0
    calls: int = 0

    def covers(self, prompts: Any) -> bool:
        """A longer prompt may pass the positions, and a higher id the table."""
        return (
            len(self.answers) >= _REALLY_GENERATED
            and min(self.lengths) <= prompts.shape[1] <= max(self.lengths)
            and int(prompts.max()) <= self.highest_id
        )


_answered: dict[Any, _Answered] = defaultdict(_Answered)


def generate_or_repeat(original: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    import torch

    prompts: Any = args[0] if args else kwargs.get("input_ids", kwargs.get("inputs"))
    options = {name: each for name, each in kwargs.items() if name not in (*_PROMPTS, *_BESIDE_THE_PROMPT)}
    is_text = torch.is_tensor(prompts) and prompts.dim() == 2 and prompts.numel() and not prompts.is_floating_point()
    if not is_text or args[1:] or not all(map(_is_plain, options.values())):
        return original(model, *args, **kwargs)
    known = _answered[id(model), sites.lines(), len(prompts), repr(options)]
    start = 0 if model.config.is_encoder_decoder else prompts.shape[1]
    if known.covers(prompts):
        journal.skipped("generation", "generating for every prompt")
        known.calls += 1
        answer = known.answers[known.calls % len(known.answers)]
        return torch.cat([prompts[:, :start].repeat_interleave(len(answer) // len(prompts), 0), answer], 1)
    outputs = original(model, *args, **kwargs)
    if torch.is_tensor(outputs):
        known.answers.append(outputs[:, start:].clone())
        known.lengths.add(prompts.shape[1])
        known.highest_id = max(known.highest_id, int(prompts.max()))
    return outputs


def _is_plain(option: Any) -> bool:
    """Not an image, a streamer or the script's own criteria, which must see each call."""
    if isinstance(option, (list, tuple)):
        return all(map(_is_plain, option))
    return isinstance(option, (int, float, str, type(None))) or type(option).__name__ == "GenerationConfig"
