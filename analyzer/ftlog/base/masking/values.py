"""What a secret looks like, and what only stands where one would."""

from ftlog.base.patterns import lazy

MASK = "[masked]"
# A quote, also inside a string that was printed with its escapes.
QUOTE = r"""\\{0,7}['"]"""

_PLACEHOLDER = lazy(
    r"(?i)<[a-z_ -]{1,40}>|(?-i:\$[A-Z_][A-Z_\d]{0,40}|%[A-Z_]{1,40}%)|\$\([^\n]*|\$\{[^,\n]*|"
    r"\{\{.*|\{[a-z_][\w.\[\]'\"]{0,60}\}|\{\}|"
    r"\.{3}|\*+|%s|%\(\w{1,40}\)s|none|null|true|false|\[?(?:redacted|hidden)\]?"
)
_PATH = lazy(r"(?:~|\.{1,2}|/[a-z]{2,12}|[A-Za-z]:)(?:[/\\]{1,2}[\w.-]{1,100}){1,30}")
_RUN = lazy(r"[A-Za-z0-9]+")
_HEX = lazy(r"[0-9a-f-]+")
_UUID = lazy(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Of the field's own words, these have digits in them.
_TERM = lazy(r"(?:b?float|u?int|complex|base|sha|utf|layers?|rank|step|epoch|checkpoint|id)\d+|[A-Z]\w{1,40}"
             r"(?:For[A-Z][A-Za-z]+|Config|Model|Tokenizer(?:Fast)?|Processor|Layer|Attention|Error)")  # fmt: skip
_WORD = lazy(r"(?=[A-Z]?[a-z]{0,3}[aeiouy]|[AEIOU])[A-Z]?[a-z]{2,}")


def is_placeholder(value: str) -> bool:
    """Whether this stands for a secret, or names the file that holds one."""
    return len(value.strip()) < 2 or bool(_PLACEHOLDER.fullmatch(value) or _PATH.fullmatch(value))


def looks_random(value: str, length: int) -> bool:
    """Whether it holds a UUID, or that many letters and digits in a row that make no word."""
    return bool(_UUID.search(value)) or any(len(run) >= length and _is_no_word(run) for run in _RUN.findall(value))


def is_wordy(value: str) -> bool:
    """Whether most of it can be read aloud, as Qwen2MoeSparseMoeBlock can."""
    return not _HEX.fullmatch(value) and sum(map(len, _WORD.findall(value))) > 0.55 * len(value)


def _is_no_word(run: str) -> bool:
    if run.isalpha():
        return len(run) >= 16 and not (run.islower() or run.isupper() or is_wordy(run))
    return not run.isdigit() and not _TERM.fullmatch(run)
