"""Tells a crash that the protection may have caused from the user's own."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ftlog_probe.core.downloads import REFUSED, Refusal

_WRITE = "the protection of your files refused a write that the real run may make"
_NO_NETWORK = re.compile(
    r"Network is unreachable|Connection refused|[Ff]ailure in name resolution|Name or service not known|nodename nor servname"
    r"|Could not resolve host|NameResolutionError|OfflineModeIsEnabled|[Oo]ffline mode is enabled|HF_HUB_OFFLINE"
    r"|LocalEntryNotFoundError|outgoing traffic has been disabled|[Cc]ouldn't (connect to|reach) "
    r"|Could not connect to the endpoint|Module '.+' doesn't exist on the Hugging Face Hub|ftlog could not reach"
)
# A script that did not get a file may go on, and find nothing there or the page of the refusal.
_BAD_FILE = re.compile(
    r"OSError|FileNotFound|No such file|EOFError|Unpickling|SafetensorError|BadZipFile|DecodeError|pickle"
)
_REASONS = {
    r"Read-only file system|Invalid cross-device link|Value too large for defined data type|Device or resource busy"
    r"|Operation not (permitted|supported)|Function not implemented|File .+ cannot be opened": _WRITE,
    r"Cannot call rmtree on a symbolic link": "a path that is mapped or mirrored is a link here",
    r"No space left on device": "the rehearsal's scratch space was full",
    r"No such process|no process found|NoSuchProcess": "a rehearsal cannot reach your other processes",
    r"EADDRINUSE|[Aa]ddress already in use": "a port that it needs is busy on this machine",
}


def known_limit(message: str, may_download: bool = False, refused_requests: Sequence[Refusal] = ()) -> str:
    """`message` is the crash's own, with its exception's name. Returns a clause, or nothing if the crash is the user's."""
    lacks_a_file = _BAD_FILE.search(message) or _NO_NETWORK.search(message)
    causes = [each for each in refused_requests if each.file and (lacks_a_file or each.file in message)]
    if causes := causes or (list(refused_requests) if re.search(rf"{REFUSED}|\b403\b|Forbidden", message) else []):
        return f"--download reads only configs, tokenizers and data, and refused {causes[-1]}"
    if _NO_NETWORK.search(message) or (may_download and "CERTIFICATE_VERIFY_FAILED" in message):
        lack = "which --download does not open to it" if may_download else "which a rehearsal has only with --download"
        return f"it needs a server or the network, {lack}"
    if "Permission denied" in message:
        named = re.search(r"Permission denied: '([^']+)'", message)
        return "" if named and _really_denied(Path(named[1]).absolute()) else _WRITE
    return next((reason for pattern, reason in _REASONS.items() if re.search(pattern, message)), "")


def _really_denied(path: Path) -> bool:
    nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
    return not os.access(nearest, os.W_OK)
