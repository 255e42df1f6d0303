"""Who wrote a file, judged by its content alone."""

import re
from pathlib import Path
from typing import Literal

from ftlog.base import seal

# "unsealed": in the form of ftlog's output, but with no checksum to show that nobody has edited it.
Author = Literal["ftlog", "edited", "unsealed", "other"]
_MOST_UNSEALED_BYTES = 64 << 20
_START_BYTES = 4096

# The forms of the files that ftlog wrote before it sealed them. They are history, and do not follow today's reports.
_HEALTHY = r"(?:ok: no failure found|incomplete: training began, and the log\s+stops\s+without\s+an\s+error)\n"
_CLASS = r"(?:[a-z]+\.[\w.-]+|unknown)"
_LABELS = r"(?:Maybe|Check|Fix|Or|Not|Next|Then|Before|Note)  |Test it: |Only mentioned, so |To paste into an issue "
_TEXT = (
    rf"(?:{_HEALTHY}|{_CLASS}: (?:.*\n){{0,9}}?.* confidence: (?:high|medium|low)\n)"
    rf"(?:(?:(?: |{_LABELS}).*)?\n)*\Z"
)
_FORMS = (
    rf"(?:::(?:error|warning) .*title=ftlog.*\n)?{_TEXT}",
    rf"### (?:{_HEALTHY}|`{_CLASS}`: .*\n\nConfidence: (?:high|medium|low)\b)",
    r'\{\n  "schema": 1,\n  "status": "(?:ok|failed|incomplete)",\n  "findings": \[.*\n(?: .*\n)*\}\n\Z',
    r'<\?xml .*\n<testsuites .*\n  <testsuite .*name="ftlog">\n    <testcase classname="ftlog" name="training run">\n',
    r'<!doctype html>\n<html lang="en">\n(?:<meta .*\n){3}<title>ftlog: ',
    r"# An ftlog case\. .*\n# Each comment says .*\nversion: 1\n"
    r"(?:(?: *\S+:| *- .*|# Left out, .*|(?= *\S+:.*  # \S).*)\n)*\Z",
    r'"""A (?:small )?training run that ftlog rebuilt from a failed one, ',
)


def author_of(path: Path) -> Author:
    """Of a regular file. Raises OSError if it cannot be read."""
    with path.open("rb") as file:
        start, size = file.read(_START_BYTES), file.seek(0, 2)
        file.seek(max(size - seal.TAIL_BYTES, 0))
        if not seal.has_seal(file.read()) and (size > _MOST_UNSEALED_BYTES or b"\0" in start):
            return "other"
        file.seek(0)
        data = file.read()
    if seal.has_seal(data):
        return "ftlog" if seal.is_intact(data) else "edited"
    text = data.decode(errors="replace")
    return "unsealed" if any(re.match(form, text) for form in _FORMS) else "other"
