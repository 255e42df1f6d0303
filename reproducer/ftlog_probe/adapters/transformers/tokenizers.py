"""The job's tokenizers: what is added to them, and where the user's code calls them."""

import sys
import weakref
from itertools import islice
from typing import Any

from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.core import config, events, journal
from ftlog_probe.core.calls import Watching, watch, wrap
from ftlog_probe.core.config import OBSERVE, Mode
from ftlog_probe.core.frames import is_users, users_line
from ftlog_probe.observe.model import last_changed, length_as_loaded
from ftlog_probe.observe.state import run

_KEYWORDS = ("max_length", "truncation", "padding", "add_special_tokens")
_COLUMNS = ("Series", "ndarray", "Column", "ArrowStringArray", "StringArray")
_emitted: set[tuple[Any, int]] = set()
_kept: list[Any] = []  # a script may drop its tokenizer before a rehearsal has read its rows with it


@adapter.patch("transformers.tokenization_utils_base", OBSERVE)
def _watch_tokenizers(module: Any) -> None:
    @watch(module.PreTrainedTokenizerBase, "from_pretrained")
    def load(*_: Any, **__: Any) -> Watching:
        tokenizer = yield
        if isinstance(tokenizer, module.PreTrainedTokenizerBase):
            run.tokenizers[:] = [*run.tokenizers[-7:], weakref.ref(tokenizer)]
            length_as_loaded[tokenizer], last_changed[tokenizer] = len(tokenizer), users_line()
            _kept[:] = [] if config.IS_REAL else [tokenizer]

    @watch(module.PreTrainedTokenizerBase, "add_tokens")
    def add(tokenizer: Any, *_: Any, **__: Any) -> Watching:
        if (yield):  # how many were new
            last_changed[tokenizer] = users_line()


@adapter.patch("transformers.tokenization_utils_base", Mode.MINIATURE)
def _watch_calls(module: Any) -> None:
    def encode(original: Any, tokenizer: Any, /, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(2)
        if is_users(caller.f_code.co_filename) and (caller.f_code, caller.f_lasti) not in _emitted:
            _emitted.add((caller.f_code, caller.f_lasti))
            _emit_call(caller, tokenizer, args[0] if args else kwargs.get("text"), kwargs)
        return original(tokenizer, *args, **kwargs)

    for name in ("__call__", "encode"):
        wrap(module.PreTrainedTokenizerBase, name)(encode)


def _emit_call(caller: Any, tokenizer: Any, text: Any, keywords: dict[str, Any]) -> None:
    first = text[0] if isinstance(text, list) and text else text
    positions: Any = getattr(caller.f_code, "co_positions", tuple)()  # from Python 3.11
    _, end_line, _, end_column = next(islice(positions, caller.f_lasti // 2, None), (None,) * 4)
    takes: Any = None if not isinstance(first, str) else "text" if first is text else "texts"
    has_start = bool(takes and tokenizer.bos_token and first.startswith(tokenizer.bos_token))
    given = {name: keywords[name] for name in _KEYWORDS if name in keywords}
    end, is_column = end_line and [end_line, end_column], type(text).__name__ in _COLUMNS
    journal.emit(events.Encodes(users_line(caller), end, given, takes, has_start, is_column))
