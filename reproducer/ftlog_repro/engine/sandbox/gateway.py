"""The job's only way to the network under --download: a proxy that passes on the reading of configs, tokenizers and data.

It must see the method and the path of an HTTPS request too, so it answers as the server, under a certificate authority
that lasts for one rehearsal and that only the job trusts.
"""

import os
import socket
import ssl
import threading
from collections.abc import Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
import trustme

from ftlog.base.masking import MASK, mask
from ftlog_probe.core import downloads

_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_AUTHORITIES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO")
_LOOPBACK = ("localhost", "127.0.0.1", "0.0.0.0")
# Those of one hop, and those that would lead the Hub's client to its Xet protocol, whose addresses name no file.
_DROPPED_HEADERS = ("connection", "keep-alive", "proxy-", "transfer-encoding", "upgrade", "x-xet-")
_SECONDS, _LARGEST_QUERY = 120, 1 << 20


class Gateway(ThreadingHTTPServer):
    """Made before the job's protection, and opened with a socket that was made inside it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Request, bind_and_activate=False)
        self.refused: list[downloads.Refusal] = []
        self.redirects: dict[str, str] = {}  # each address that a permitted one led to, with the first
        self.authority = trustme.CA(organization_name="ftlog rehearsal")
        self._certificate, self._wgetrc = folder / "gateway.pem", folder / "wgetrc"
        self.authority.cert_pem.write_to_path(str(self._certificate))
        self._wgetrc.write_text(f"ca_certificate = {self._certificate}\n")

    def variables(self, port: int, command: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
        """A server on this machine counts as the job's own, unless the command or HF_ENDPOINT names its host."""
        named = " ".join([*command, environment.get("HF_ENDPOINT", "")])
        proxies = dict.fromkeys(_PROXIES, f"http://127.0.0.1:{port}")
        proxies["no_proxy"] = ",".join(host for host in _LOOPBACK if f"//{host}" not in named)
        variables = proxies | {name.upper(): value for name, value in proxies.items()}
        return variables | dict.fromkeys(_AUTHORITIES, str(self._certificate)) | {"WGETRC": str(self._wgetrc)}

    def open(self, descriptor: int) -> None:
        self.socket.close()
        self.socket = socket.socket(fileno=descriptor)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is nothing to print into the job's output."""


class _Request(BaseHTTPRequestHandler):
    """One request a connection."""

    server: Gateway
    protocol_version = "HTTP/1.1"
    _tunnel = ""

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_CONNECT(self) -> None:
        self.send_response(200)
        self.end_headers()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.authority.issue_cert(urlsplit(f"//{self.path}").hostname or "").configure_cert(context)
        self._tunnel = f"https://{self.path.removesuffix(':443')}"
        with context.wrap_socket(self.request, server_side=True) as self.request:
            self.setup()
            self.handle_one_request()
            self.finish()
            self.request.settimeout(1)
            self.request.unwrap()

    def _answer(self) -> None:
        url = requests.utils.requote_uri(self._tunnel + self.path)
        first = self.server.redirects.get(url, url) if self.command in ("GET", "HEAD") else url
        size = int(self.headers.get("Content-Length", 0))
        if not downloads.is_permitted(self.command, first) or size > (_LARGEST_QUERY if self.command == "POST" else 0):
            return self._refuse(first, size)
        try:
            response = self._fetch(url, self.rfile.read(size))
        except requests.RequestException as error:
            return self.send_error(502, f"ftlog could not reach {urlsplit(url).hostname} ({type(error).__name__})")
        with response:
            if self.command == "GET" and downloads.is_too_large(first, int(response.headers.get("Content-Length", 0))):
                return self._refuse(first, 0)
            if location := response.headers.get("Location"):
                self.server.redirects[requests.utils.requote_uri(urljoin(url, location))] = first
            self._relay(response)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _answer

    def _fetch(self, url: str, body: bytes) -> requests.Response:
        """Through the user's own proxy, if there is one. The client follows a redirect itself, and reads its headers."""
        headers = {name: value for name, value in self.headers.items() if not name.lower().startswith(_DROPPED_HEADERS)}
        headers.setdefault("Accept-Encoding", "identity")
        authorities = next(filter(None, map(os.environ.get, _AUTHORITIES)), True)
        options: dict[str, Any] = {"stream": True, "allow_redirects": False, "timeout": _SECONDS, "verify": authorities}
        # Left to itself, requests would put a login from ~/.netrc in place of the job's own.
        return requests.request(self.command, url, headers=headers, data=body, auth=lambda same: same, **options)

    def _relay(self, response: requests.Response) -> None:
        self.send_response_only(response.status_code, response.reason)
        for name, value in response.raw.headers.items():
            if not name.lower().startswith(_DROPPED_HEADERS):
                self.send_header(name, value)
        is_chunked = self.command != "HEAD" and response.raw.chunked
        if is_chunked:  # an answer that breaks off must not pass for a whole file
            self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        for chunk in response.raw.stream(1 << 16, decode_content=False):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if is_chunked else chunk)
        self.wfile.write(b"0\r\n\r\n" * is_chunked)

    def _refuse(self, url: str, unread: int) -> None:
        # A webhook's key can look like a file's name, and only the whole address shows that it is a secret.
        self.server.refused.append(downloads.Refusal.of(self.command, mask(url).replace(MASK, "")))
        while unread > 0 and (part := self.rfile.read(min(unread, 1 << 16))):  # or the client never hears why
            unread -= len(part)
        self.send_error(403, downloads.REFUSED)
