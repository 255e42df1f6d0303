"""What the name of a variable, a flag or a header says about its value."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from ftlog.base.masking.search import Span
from ftlog.base.masking.values import is_placeholder, is_wordy, looks_random
from ftlog.base.patterns import lazy

_ENDS = (
    r"(?:pass|pwd?|key|token|pat|sk|auth|authorization|sig|creds?|signature|session_?id|passphrase|passcode|credentials?)"
    r"(?:_?\d\d?)?"
)
_HOLDS = r"(?:passw(?:or)?d|secret|api[_-]?key|(?:hf|api|access|auth)_token|key[_-]data)"
# The names worth asking about, as a hint and as a pattern.
HINT = rf"(?:{_ENDS}|{_HOLDS}[\w-]*)"
NAME = rf"(?<![\w-])(?P<name>(?i:(?:api|access|secret|private) )?[\w-]{{0,60}}?(?i:{_ENDS}|{_HOLDS}[\w-]{{0,20}}))"

_SERVICES = (
    "hf|hub|hugging_?face|wandb|kaggle|comet|neptune|swanlab|modelscope|openai|anthropic|gemini|azure|aws|s3|minio|"
    "github|gitlab|gh|git|slack|telegram|discord|bot|ngrok|vault|databricks|npm|pypi"
)
# Names are matched in snake case. After these, any value is a secret.
_SECRET = lazy(
    r"(?:pass_?(?:w(?:or)?d|phrase|code)|(?<![a-z])pwd|secret|(?:store|key)pass|secret_key_base|key_data|"
    r"(?:db|pg|sql|smtp|redis|proxy|ssh|ftp|mail|mongo|user|admin|root|login|auth|registry|docker|require)_?(?:pass|pw)|"
    r"(?:api|access|account|secret|private|subscription|app|auth|license|master|encryption|signing)_?key|"
    rf"(?<![a-z])(?:{_SERVICES})_?(?:key|token|pat)|api_?keys|passwords|"
    r"(?<![a-z])(?:api|access|auth|oauth|refresh|session|sas|private|bearer|security)_?token)(?:_?\d{1,2})?$"
)
# After these, only a value that looks like one.
_MAYBE = lazy(
    r"(?:token|(?<![a-z])(?:key|pass|pw|pat|sk|auth|sig|creds?)|authorization|credentials?|signature|secrets|session_?id|"
    r"(?:password|secret|api_?key|(?:hf|api|access|auth)_token)_[a-z]{1,12})(?:_?\d{1,2})?$"
)
_NEVER = lazy(
    r"(?<![a-z])(?:(?:pad|[be]os|unk|mask|sep|cls|special|image|start|end|stop|next|last|first|per)_token|"
    r"(?:cache|sort|primary|foreign|public|host|hash|object|partition|idempotency|metric|text|input|label|state|"
    r"missing|unexpected|unknown|duplicate)_key|(?:for|back)ward_pass|"
    r"file|path|dir|name|env|var|id(?<!session_id)|type|length|url|arn|ref|hash|version)$"
)
_WORD_BREAK = lazy(r"(?<=[a-z\d])(?=[A-Z])|[-. ]")


@lru_cache(maxsize=1024)
def _snake(name: str) -> str:
    return _WORD_BREAK.sub("_", name[-80:]).lower()


def is_secret_key(key: str) -> bool:
    """Whether the value of this setting, or under this key of a mapping, is a secret whatever it looks like."""
    return key.endswith(".token") or is_secret_name(key)


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET.search(_snake(name)) or _SECRET.search(name[-80:].lower()))


@lru_cache(maxsize=1024)
def may_be_secret_name(name: str) -> bool:
    return is_secret_name(name) or bool(_MAYBE.search(_snake(name)) and not _NEVER.search(_snake(name)))


def secrets_among(text: str, name: str, values: Iterable[Span]) -> Iterator[Span]:
    return ((start, end) for start, end in values if is_secret(name, text[start:end]))


def is_secret(name: str, value: str) -> bool:
    if not may_be_secret_name(name) or is_placeholder(value):
        return False
    if is_secret_name(name):
        return True
    if " " in value or "(" in value or "://" in value:
        return False
    if not _snake(name).endswith(("key", "sig", "signature")):
        return looks_random(value, 7 if name.isupper() else 8)
    # Mostly of a dict, a file in a bucket, or a function.
    if "/" in value and "." in value:
        return False
    if "_" in _snake(name) or name.isupper():
        return looks_random(value, 12)
    return looks_random(value, 20) and not is_wordy(value)
