"""The records in what CloudWatch, Google Cloud Logging and journalctl export."""

import codecs
import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import yaml

from ftlog.base.patterns import lazy
from ftlog.base.text import as_file, decode

EXPORT_SAMPLE_BYTES = 64 << 10
_LONGEST_RECORD = 2 << 20  # CloudWatch's largest event is 1 MB
_SAMPLE_RECORDS = 200
_TEXT_KEYS = (
    "log", "data", "message", "@message", "MESSAGE", "msg", "textPayload", "jsonPayload.message", "jsonPayload.log",
    "exc_info", "exception", "traceback", "stack_trace",
)  # fmt: skip
_TIME_KEYS = ("timestamp", "@timestamp", "__REALTIME_TIMESTAMP", "time")
_STREAM_KEYS = (
    "logStreamName", "@logStream", "_HOSTNAME", "_PID", "resource.labels.task_name", "resource.labels.pod_name",
    "resource.labels.instance_id",
)  # fmt: skip
_SERVICE_KEYS = lazy(r'"(?:MESSAGE|insertId|textPayload|jsonPayload|@message|ingestionTime|logStreamName)"\s*:')
# What stands before a record: punctuation, and the head of the answer that lists it.
_BEFORE_RECORD = lazy(
    r'(?:data: )?[\s,\[\]\x1e]{0,200}?(?:\{[^{}\[\]]{0,999}?"(?:events|logEvents|results|entries)"\s*:\s*\[\s*)?'
    r'(?=(?:\[\s*\{\s*"(?:field|value)"|\{\s*"))'
)
_OPENING = lazy(r"[\[{]")
_DECODER = json.JSONDecoder()
_TEXT_KEY = lazy(r'"(?:@?message|MESSAGE|textPayload|log|msg)"\s*(?::|,\s*"value")')
_JOURNAL_FIELD = lazy(r"(?: {4})?([A-Z_][A-Z\d_]*)=(.*)", re.DOTALL)
_JOURNAL_HEAD = lazy(r"__CURSOR=|\w{3} (\d{4}-\d\d-\d\d \S+) \S+ \[s=")
_JOURNAL_LINE = lazy(r"(?:[A-Z][a-z]{2} ([ \d]\d [\d:.]{8,15})|(\d{4}-[\d:.T-]{14,21})\S*) \S+ [^\s\[]+\[\d+\]: ")


class Record(NamedTuple):
    """`time` is only for comparing with that of the record before."""

    line: int
    text: str
    time: tuple[float, ...] = ()
    stream: str = ""


def export_records(start: bytes, chunks: Iterable[bytes]) -> Iterator[Record] | None:
    """None, with the chunks untouched, unless the start is that of an export."""
    text = start.removeprefix(codecs.BOM_UTF8).decode(errors="replace").lstrip()
    text = re.sub(r"\A-- (?:Logs|Journal) begin.*\n", "", text)
    parse: Callable[[Iterator[str]], Iterator[Record]]
    if _BEFORE_RECORD.match(text):
        parse = _json_records
    elif re.match(r"---\r?\n(?:httpRequest|insertId|jsonPayload|textPayload):", text):
        parse = _yaml_records
    elif _JOURNAL_HEAD.match(text):
        parse = _journal_records
    elif _JOURNAL_LINE.match(text):
        parse = _journal_lines
    elif _delimiter(text.partition("\n")[0]):
        parse = _csv_records
    else:
        return None
    sample = list(islice(parse(_lines([start])), _SAMPLE_RECORDS))
    if parse is _json_records and not _SERVICE_KEYS.search(text) and not any(record.time for record in sample):
        return None
    # A file of whole lines in their order is scanned as it stands, which is a hundred times as fast.
    is_lines = parse is _journal_lines or (is_json_log(start) and not _SERVICE_KEYS.search(text))
    if is_lines and len(start) == EXPORT_SAMPLE_BYTES and sum(map(direction, pairwise(sample))) >= 0:
        return None
    return parse(_lines(chunks)) if sample else None


def direction(pair: tuple[Record, Record]) -> int:
    """1 if the second record is the later one, -1 if the first is, and 0 if their times do not decide."""
    first, second = (record.time for record in pair)
    return (second > first) - (second < first) if first and second else 0


def is_json_log(start: bytes) -> bool:
    first = start.removeprefix(codecs.BOM_UTF8).partition(b"\n")[0].decode(errors="replace")
    return from_json_line(first) != first


def from_json_line(line: str) -> str:
    """The output inside one record of a JSON log, as Docker, Kaggle and cloud loggers write them."""
    if '{"' not in line[:3]:
        return line
    try:
        text = _text(json.loads(line.strip().lstrip("[,").rstrip("],")))
    except (ValueError, RecursionError):
        return line
    return line if text is None else re.sub("\r?\n", "\r", text).encode(errors="replace").decode()


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    file = as_file(chunks)
    lines = map(decode, iter(lambda: file.readline(_LONGEST_RECORD), b""))
    return chain([next(lines, "").removeprefix("\ufeff")], lines)


def _field(fields: dict[str, Any], key: str) -> Any:
    if "." not in key or key in fields:
        return fields.get(key)
    value: Any = fields
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def _text(fields: Any) -> str | None:
    if not isinstance(fields, dict):
        return None
    if isinstance(fields.get("MESSAGE"), list):  # the journal's form for text with colours or carriage returns
        with suppress(TypeError, ValueError):
            return decode(bytes(fields["MESSAGE"]))
    payload = fields.get("jsonPayload")
    values = [*map(fields.get, _TEXT_KEYS), *(map(payload.get, _TEXT_KEYS) if isinstance(payload, dict) else ())]
    parts = [value for value in values if isinstance(value, str)]
    return "\n".join(filter(None, parts)) if parts else None


def _record(line: int, fields: Any) -> Iterator[Record]:
    if isinstance(fields, list):  # a row of a Logs Insights query
        fields = {str(cell.get("field")): cell.get("value") for cell in fields if isinstance(cell, dict)}
    if (text := _text(fields)) is not None:
        time = next(filter(None, map(fields.get, _TIME_KEYS)), "")
        stream = "/".join(str(value) for key in _STREAM_KEYS if (value := _field(fields, key)))
        yield Record(line, from_json_line(text), _time(time), stream)


def _time(value: Any) -> tuple[float, ...]:
    return tuple(map(float, re.findall(r"\d+(?:\.\d+)?(?:E\+\d+)?", str(value)[:40])))


def _json_records(lines: Iterator[str]) -> Iterator[Record]:
    """From an array, an API's answer or a row of objects, whether whole or cut off, a piece at a time."""
    buffer, at, number = "", 0, 1
    is_document, has_more = None, True
    while True:
        if has_more and len(buffer) - at < _LONGEST_RECORD // 2:
            pieces, size = [buffer[at:]], 0
            while size < _LONGEST_RECORD and (line := next(lines, "")):
                pieces.append(line)
                size += len(line)
            buffer, at, has_more = "".join(pieces), 0, size >= _LONGEST_RECORD
        if at == len(buffer):
            return
        found = _BEFORE_RECORD.match(buffer, at)
        if found and is_document is None:
            is_document = "[" in found[0] or not buffer.startswith('{"', found.end())
        fields, end = _json_value(buffer, found.end()) if found else (None, 0)
        key = _TEXT_KEY.search(buffer, at, end)
        if records := list(_record(number + buffer.count("\n", at, key.end() if key else end), fields)):
            yield from records
        elif not is_document or not end:
            if is_document:  # on to the next record
                end = (
                    following.start()
                    if (following := _OPENING.search(buffer, found.end() + 1 if found else at + 1))
                    else len(buffer)
                )
            else:
                end = buffer.find("\n", at) + 1 or len(buffer)
            if not is_document and buffer[at:end].strip():  # standard error, between a logger's records
                yield Record(number, buffer[at:end])
        number, at = number + buffer.count("\n", at, end), end


def _json_value(text: str, start: int) -> tuple[Any, int]:
    """The value and its end, or (None, 0). An error costs the length of all text before it, so slices are tried."""
    for size in (4 << 10, 64 << 10, _LONGEST_RECORD):
        try:
            value, end = _DECODER.raw_decode(text[start : start + size])
            return value, start + end
        except json.JSONDecodeError as error:
            if error.pos < size - 16 and not error.msg.startswith("Unterminated"):
                break
        except (ValueError, RecursionError):
            break
    return None, 0


def _delimiter(header: str) -> str | None:
    for mark in ",;\t":
        names = {name.strip('"\r\n ') for name in header.split(mark)}
        if names & {"@message", "textPayload", "jsonPayload.message"} or ("message" in names and names & {*_TIME_KEYS}):
            return mark
    return None


def _csv_records(lines: Iterator[str]) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_RECORD))
    number, header = next(((number, line) for number, line in enumerate(lines, 1) if line.strip()), (0, ""))
    mark = _delimiter(header) or ","
    names = [name.strip('"\r\n ') for name in header.split(mark)]
    # An unquoted carriage return would end the row. #015 is syslog's spelling of it, and is undone later.
    rows = csv.reader((re.sub(r"\r(?!\n)|\0", "#015", line) for line in lines), delimiter=mark)
    while True:
        line = number + rows.line_num + 1
        with suppress(csv.Error):  # a cell that no service writes, after a quote that was never closed
            if (row := next(rows, None)) is None:
                return
            yield from _record(line, dict(zip(names, row, strict=False)))


def _blocks(lines: Iterator[str], is_head: Callable[[str], object]) -> Iterator[tuple[int, list[str]]]:
    first, size, block = 1, 0, list[str]()
    for number, line in enumerate(lines, 1):
        if is_head(line) or size > _LONGEST_RECORD:
            yield first, block
            first, size, block = number, 0, []
        block.append(line)
        size += len(line)
    yield first, block


def _yaml_records(lines: Iterator[str]) -> Iterator[Record]:
    """What `gcloud logging read` prints by default."""
    for first, block in _blocks(lines, lambda line: line.rstrip() == "---"):
        offset = next((n for n, line in enumerate(block) if line.startswith(("textPayload:", "  message:"))), 0)
        with suppress(yaml.YAMLError, RecursionError):
            fields = yaml.load("".join(block), yaml.BaseLoader)
            if isinstance(fields, dict):  # only text is taken, since aliases can make a list of any size
                flat = {key: _field(fields, key) for key in (*_TEXT_KEYS, *_TIME_KEYS, *_STREAM_KEYS)}
                yield from _record(first + offset, {key: text for key, text in flat.items() if isinstance(text, str)})


def _journal_records(lines: Iterator[str]) -> Iterator[Record]:
    """`journalctl -o export` and `-o verbose`."""
    for first, block in _blocks(lines, _JOURNAL_HEAD.match):
        head = _JOURNAL_HEAD.match(block[0]) if block else None
        fields, name, offset = {"time": head[1] or "" if head else ""}, "", 0
        for index, line in enumerate(block):
            if found := _JOURNAL_FIELD.match(line.rstrip("\r\n")):
                name, fields[found[1]] = found[1], found[2]
                offset = index if name == "MESSAGE" else offset
            elif line == "MESSAGE\n":  # the binary form: eight bytes of length, then the text
                name, offset, fields["MESSAGE"] = "MESSAGE", index + 1, ""
            elif name == "MESSAGE" and line.strip():
                text = line[8:] if index == offset else "\n" + line.removeprefix(" " * len("    MESSAGE="))
                fields[name] += text.rstrip("\r\n")
        yield from _record(first + offset, fields)


def _journal_lines(lines: Iterator[str]) -> Iterator[Record]:
    """journalctl's usual output, which `-r` turns round. The later lines of a message are indented to its start."""
    for first, block in _blocks(lines, lambda line: not line.startswith(" ")):
        found = _JOURNAL_LINE.match(block[0]) if block else None
        prefix = found[0] if found else ""
        for number, line in enumerate(block, first):
            text = prefix + line.removeprefix(" " * len(prefix)) if number > first else line
            yield Record(number, text, _time(found[1] or found[2]) if found and number == first else ())
