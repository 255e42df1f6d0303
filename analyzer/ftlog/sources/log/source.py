"""One file as chunks of ASCII-compatible text, whether it is a log, a notebook or a log service's export."""

import codecs
from collections.abc import Iterable, Iterator, Sequence

from ftlog.base.errors import InputError
from ftlog.base.files import MAX_DOCUMENT_BYTES
from ftlog.base.text import decode, narrowed, peek
from ftlog.sources.log.exports import EXPORT_SAMPLE_BYTES, export_records
from ftlog.sources.log.names import should_hold_log
from ftlog.sources.notebook import NOTEBOOK_START, Notebook, parse_notebook

# NUL is not among them: real logs hold runs of it where a file was truncated under its writer.
_NEVER_IN_TEXT = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])


class NoLogError(InputError):
    """The file was read, and holds no run's output."""


class EmptyLogError(NoLogError):
    """The file holds nothing at all."""


class BinaryError(InputError):
    """The file is not text, so whether it hides a log is not known."""


def hides_log(error: InputError, name: str) -> bool:
    """Whether the file that was refused may hold a failure of the run."""
    return should_hold_log(name) if isinstance(error, BinaryError) else not isinstance(error, NoLogError)


class Source:
    """Iterate `chunks` once. For an export, `line_numbers` says where in the file each of their lines stands."""

    def __init__(self, chunks: Iterable[bytes], name: str) -> None:
        self.name = name
        self.notebook: Notebook | None = None
        self.unread: list[str] = []
        self.line_numbers: Sequence[int] | None = None
        self.start, chunks = peek(narrowed(chunks), EXPORT_SAMPLE_BYTES)
        if NOTEBOOK_START.match(self.start[:4096].decode(errors="ignore")):
            chunks = self._outputs(chunks)
        elif (records := export_records(self.start, chunks)) is not None:
            from ftlog.sources.log.ordering import oldest_first

            chunks, self.line_numbers = oldest_first(records)
        self.chunks = self._checked(chunks)

    def _outputs(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        data = bytearray()
        for chunk in chunks:
            data += chunk
            if len(data) > MAX_DOCUMENT_BYTES:
                raise InputError(
                    f"{self.name} is a notebook of over {MAX_DOCUMENT_BYTES >> 20} MiB; pass the failed cell's output"
                )
        self.notebook = parse_notebook(decode(bytes(data)), self.name)
        if self.notebook and not any(text.strip() for _, text in self.notebook.output):
            raise NoLogError(
                f"{self.name} is a notebook without outputs; save it after the failure, or pass it as --script"
            )
        if not self.notebook and b'"cell_type"' in data:
            self.unread.append(f"{self.name} is not a whole notebook, so its outputs could not be told from its code.")
        return iter([self.notebook.log() if self.notebook else bytes(data)])

    def _checked(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        start, chunks = peek(chunks)
        visible = start.replace(b"\0", b"")
        if len(visible) - len(visible.translate(None, _NEVER_IN_TEXT)) > max(1, 0.02 * len(visible)):
            raise BinaryError(f"{self.name} holds binary data, not a log; pass the text that the run printed")
        blank = True
        for chunk in chunks:
            blank = blank and not chunk.removeprefix(codecs.BOM_UTF8).strip(b"\0 \t\r\n")
            yield chunk
        if blank:
            raise EmptyLogError(f"{self.name} is empty; errors go to standard error, so capture the run with 2>&1")
