"""Assembles the lines of one process into tracebacks, whole or cut off at either end."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ftlog.base.patterns import lazy
from ftlog.sources.log.events import Frame, Line, Traceback
from ftlog.sources.log.frames import parse_boxed_frame, parse_frame, with_marked_code

_HEADER = lazy(r"Traceback \(most recent call last\)")
_CHAIN = lazy(r"The above exception was the direct cause|During handling of the above exception")
_BACKGROUND = lazy(r"Exception in thread|Exception ignored|--- Logging error|Error in (atexit|callback)")
# Where a traceback starts that Python prints and ignores as it cleans up.
_CLEAN_UP = ("_run_finalizers", "__del__", "_exitfunc", "_run_exitfuncs")
# Printed under a logging error, or for `stack_info`: where a call came from, with no exception to follow.
_CALL_STACK = ("Call stack:", "Stack (most recent call last):")
_GROUP_RULE = lazy(r"(?P<opens>\+-)?\+-{16}(?: (?P<member>\d+|\.\.\.) -{16}|-{20})$")
_GROUP_MARGIN = lazy(r"^\s*\|(?: |$)")
_RANKS_EXCEPTION = lazy(r"\[rank(?P<rank>\d{1,6})\]: (?P<text>[\w.]*(?:Error|Exception)(?::.*)?)[\s|]*$")
_FAILING_CODE = lazy(r"(?:^|\]:)\s*(?:assert|raise) ")
_NAME = r"(?:[A-Za-z_][\w<>]*\.)*[A-Za-z_]\w*"
_ENDINGS = "Error|Exception|ExceptionGroup|KeyboardInterrupt|StopIteration|NotFound|Timeout|TimeoutExpired"
_EXCEPTION = lazy(rf"[\s\"'`*|]*(?P<name>(?:[A-Za-z_]\w*\.)*\w*(?:{_ENDINGS}))(?:\**:|\(\w+\):|$)")
_ANY_EXCEPTION = lazy(rf"(?P<name>{_NAME})(?:: |:?$)")
_NOT_EXCEPTIONS = lazy(r"(?i:warn(ing)?|info|debug|error|note|wandb|srun|slurmstepd|else|try|finally|except)$")
_NUMBERED_CODE = lazy(r"\s*\[?\d+\]?(?:\s|$|\()|\s*\(\.\.\.\)|\s*[~^]+$")
_LOG_RECORD = lazy(
    r"\W{0,3}(?:INFO|WARNING|ERROR|DEBUG|[IWE]\d{4} |wandb:|srun:|slurmstepd|\d\d/\d\d/\d{4})|\{'|```|"
    r"Set the environment variable HYDRA_FULL_ERROR"
)
_STATEMENT = lazy(r"(?: {2,}|(?=return |raise ))(?:return |raise |[\w., ]{1,80} [-+*]?= )?[\w.\[\]]+\(")
_MAX_MESSAGE_LINES = 60
_MAX_FRAMES = 300
_MAX_CHAIN = 16
# Lines of other output that may fall between two frames before a traceback counts as cut off.
_MAX_UNRELATED_LINES = 12


@dataclass
class _Draft:
    first: Line
    has_header: bool
    cause: Traceback | None = None
    wrapper: Traceback | None = None
    background: bool = False
    frames: list[Frame] = field(default_factory=list)
    exception: str = ""
    message: list[Line] = field(default_factory=list)
    message_ended: bool = False
    unrelated_lines: int = 0
    is_call_stack: bool = False
    group: Traceback | None = None
    # The failing statement, in a paste that starts after its frame's heading.
    orphan: Frame | None = None


class TracebackParser:
    def __init__(self, emit: Callable[[Traceback], None]) -> None:
        self._emit = emit
        self._draft: _Draft | None = None
        self._chained: Traceback | None = None
        self._background_within = 0
        self._box_text = ""
        self._last_line: Line | None = None
        self._in_group = self._was_underlined = False
        self._group: Traceback | None = None
        self._group_has_member = False
        self._previous_text = ""
        self.ended_at: Line | None = None
        # How often the last line of a traceback came again, as from many ranks that print with no prefix.
        self.echoes = 0

    @property
    def is_in_stack(self) -> bool:
        return bool(self._chained or (self._draft and not self._draft.exception))

    @property
    def is_fatal(self) -> bool:
        """Whether the exception just read can have ended its process."""
        return bool(self._draft and self._draft.frames and not self._draft.background)

    @property
    def has_exception(self) -> bool:
        return bool(self._draft and self._draft.exception)

    def feed(self, line: Line) -> bool:
        """Take the next line. True if it is stack or quoted code, which is no evidence of its own."""
        self.echoes = self.echoes + 1 if line.text == self._previous_text and (self._draft or self._chained) else 0
        self._previous_text = line.text
        if self.echoes and line.text and not self.has_exception:
            return True
        if "+---" in line.text and (rule := _GROUP_RULE.search(line.text)):
            self._feed_group_rule(rule)
            return True
        self._in_group |= "Exception Group Traceback" in line.text
        bare = line._replace(text=_GROUP_MARGIN.sub("", line.text)) if self._in_group else line
        if "[rank" in line.text and (own := _RANKS_EXCEPTION.search(line.text)):
            bare = line._replace(text=own["text"], rank=int(own["rank"]))  # behind a prefix too rare to learn
        is_stack = self._feed(bare)
        if self.ended_at is bare:
            self.ended_at = line
        self._was_underlined = "^" in line.text and not line.text.strip(" ^~")
        if line.text.strip(" ^~"):
            self._last_line = line
        return is_stack

    def _feed(self, line: Line) -> bool:
        text = line.text
        self._background_within = max(self._background_within - 1, 0)
        if not self._draft and text.startswith("{'") and "Error" not in text and "Traceback" not in text:
            return False  # most lines are logged steps
        if _CHAIN.search(text):
            self._chained = self._take()
        elif _HEADER.search(text):
            self._start_at_header(line)
        elif _BACKGROUND.search(text):
            self.close()
            self._background_within = 3
            return False
        elif text.startswith(_CALL_STACK):
            self._start(line, has_header=False).is_call_stack = True
        elif text.lstrip().startswith(("│", "╰")):
            return self._feed_boxed(line)
        elif frame := parse_frame(line):
            self._add_frame(frame)
        else:
            return self._feed_other(line)
        return True

    def _feed_group_rule(self, rule: re.Match[str]) -> None:
        """The line above, between or below the members of an exception group. Each is an exception of its own."""
        if rule["opens"]:
            group = self._take()
            if group and not group.group:
                self._group, self._group_has_member = group, False
        elif rule["member"]:
            self.close()
        else:
            self.end_message()
        self._in_group = bool(rule["member"])

    def end_message(self) -> None:
        """Other output follows, so a finished exception's message is over."""
        if self._draft and self._draft.exception:
            self._draft.message_ended = True

    def close(self) -> None:
        self._emit_draft()
        if self._group and not self._group_has_member:
            self._emit(self._group)  # the log is cut off before its members
            self._group_has_member = True

    def _emit_draft(self) -> None:
        if finished := self._take() or self._chained:
            self._group_has_member |= bool(finished.group)
            self._emit(finished)
        self._chained = None

    def _take(self) -> Traceback | None:
        draft, self._draft = self._draft, None
        if not draft:
            return None
        # Frames with no header may be a dump of a live process, unless the last one is about to raise.
        raises = draft.frames and (code := draft.frames[-1].code) and _FAILING_CODE.match(code.text)
        if (
            not draft.exception
            and not raises
            and not (draft.has_header and (draft.frames or draft.unrelated_lines <= 1))
        ):
            return draft.wrapper or draft.cause
        line, *message = draft.message or [draft.first]
        cause = draft.cause if draft.cause and sum(1 for _ in draft.cause.chain()) < _MAX_CHAIN else None
        is_clean_up = any(frame.function in _CLEAN_UP for frame in draft.frames[:1])
        background = draft.background or is_clean_up or bool(cause and cause.background)
        frames = (draft.orphan,) if draft.orphan else tuple(draft.frames)
        announced = "" if draft.exception else _exception_name(line.text.partition("Traceback")[0].strip(), True)
        result = Traceback(draft.exception, line, tuple(message), frames, cause, background, announced)
        if group := draft.group:
            result = replace(
                result,
                frames=group.frames + frames,
                cause=cause or group.cause,
                background=group.background,
                group=group.line,
            )
        return replace(draft.wrapper, cause=result) if draft.wrapper else result

    def _start(self, line: Line, has_header: bool) -> _Draft:
        cause, self._chained = self._chained, None
        self._emit_draft()
        if "Exception Group Traceback" in line.text and "+ " in line.text:
            self._group = None  # a nested group's header has a bar for its margin
        group = self._group if self._in_group else None
        self._draft = _Draft(line, has_header, cause, background=self._background_within > 0, group=group)
        return self._draft

    def _start_at_header(self, line: Line) -> None:
        draft = self._draft
        if draft and draft.exception and line.text.lstrip().startswith("Original Traceback"):
            # A DataLoader worker's or a replica's error comes after the exception that wraps it.
            wrapper = self._take()
            self._start(line, has_header=True).wrapper = wrapper
        elif not draft or draft.exception or not draft.has_header:
            self._start(line, has_header=True)

    def _add_frame(self, frame: Frame) -> None:
        draft = self._draft
        if not draft or draft.exception:
            draft = self._start(frame.line, has_header=False)
        if len(draft.frames) == _MAX_FRAMES:
            del draft.frames[_MAX_FRAMES // 2]
        draft.frames.append(frame)
        draft.unrelated_lines = 0

    def _feed_boxed(self, line: Line) -> bool:
        inner = line._replace(text=line.text.strip().strip("│").strip())
        draft = self._draft
        if draft and draft.frames and (marked := with_marked_code(draft.frames[-1], inner)):
            draft.frames[-1] = marked
        if not inner.text or re.match(r"(❱ *)?\d+( |$)(?!in )|[╰╭│]", inner.text):
            self._box_text = ""
        elif frame := parse_boxed_frame(self._box_text + inner.text, inner):
            self._add_frame(frame)
            self._box_text = ""
        else:
            self._box_text = (self._box_text + inner.text)[-400:]
        return bool(draft and not draft.exception)

    def _feed_other(self, line: Line) -> bool:
        draft = self._draft
        in_stack = bool(draft and not draft.exception)
        if draft and draft.is_call_stack and not line.text.startswith(" "):
            self._draft, draft, in_stack = None, None, False
        after_frames = bool(draft and in_stack and draft.frames and not draft.unrelated_lines)
        if name := _exception_name(line.text, after_frames) or self._bare_name(line) or self._raised_name(line):
            # NCCL adds its own status, such as "ncclSystemError: ...", as the message's second line.
            if draft and not in_stack and not draft.message_ended and (line.text[0].isspace() or name[0].islower()):
                draft.message.append(line)
                return False
            if not draft or not in_stack:
                draft = self._start(line, has_header=False)
                if (code := self._last_line) and (self._was_underlined or _STATEMENT.match(code.text)):
                    draft.orphan = Frame("", 0, "", code, code)
            draft.exception, draft.message = name, [line._replace(text=line.text.strip())]
            self.ended_at = line
            return False
        if draft and in_stack:
            return self._feed_stack(draft, line)
        if draft:
            self._feed_message(draft, line)
        return False

    def _bare_name(self, line: Line) -> str:
        """An exception with no message and no stack, if a rank's prefix or the statement above shows it to be one."""
        found = _EXCEPTION.fullmatch(line.text) if line.text.endswith(("Error", "Exception")) else None
        if not found or found["name"] in ("Error", "Exception") or line.text != found["name"]:
            return ""
        is_raised = line.rank is not None or (self._last_line and _FAILING_CODE.search(self._last_line.text))
        return found["name"].rpartition(".")[2] if is_raised or self._in_group else ""

    def _raised_name(self, line: Line) -> str:
        """A class of any spelling, if the statement above raises it."""
        code = self._draft.frames[-1].code if self._draft and self._draft.frames and self.is_in_stack else None
        found = _ANY_EXCEPTION.match(line.text) if code else None
        name = found["name"].rpartition(".")[2] if found else ""
        return name if code and name and f"raise {name}(" in code.text else ""

    def _feed_stack(self, draft: _Draft, line: Line) -> bool:
        if not line.text.strip():
            return True
        if draft.frames:
            last = draft.frames[-1]
            if marked := with_marked_code(last, line):
                draft.frames[-1] = marked
                return True
            if _NUMBERED_CODE.match(line.text):
                return True
            if not last.code and not _LOG_RECORD.match(line.text):
                draft.frames[-1] = replace(last, code=line)
                return True
            if line.text.startswith("    "):
                return True
        draft.unrelated_lines += 1
        if draft.unrelated_lines > _MAX_UNRELATED_LINES:
            self.close()
        return False

    def _feed_message(self, draft: _Draft, line: Line) -> None:
        if not line.text.strip():
            draft.message_ended |= not draft.message[-1].text.endswith(":")
        elif draft.message_ended or len(draft.message) > _MAX_MESSAGE_LINES or _LOG_RECORD.match(line.text):
            draft.message_ended = True
        else:
            draft.message.append(line)


def _exception_name(text: str, after_frames: bool) -> str:
    """Right after a stack any class name will do; elsewhere only one that is spelled like an exception."""
    if found := _EXCEPTION.match(text):
        is_word = found["name"] in ("Error", "Timeout", "NotFound") or not found[0].endswith(":")
        if after_frames or not is_word or found["name"] == "KeyboardInterrupt":
            return found["name"].rpartition(".")[2]
    elif after_frames and (found := _ANY_EXCEPTION.match(text)):
        name = found["name"].rpartition(".")[2]
        if "." in found["name"] or (name[0].isupper() and not _NOT_EXCEPTIONS.match(name)):
            return name if name[0].isupper() or name.endswith(("error", "timeout")) else ""
    return ""
