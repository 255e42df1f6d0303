"""--download, with the real clients, against a Hub and a store that are made here."""

import hashlib
import http.server
import json
import ssl
import sys
import threading

import pytest
import trustme

from ftlog_probe.core.downloads import Refusal, is_permitted, is_too_large
from ftlog_repro.engine.sandbox.known_limits import known_limit
from sandboxes import in_both

COMMIT = "c" * 40
FILES = {
    "team/model": {
        "config.json": b'{"model_type": "gpt2"}',
        "spiece.model": b"pieces",
        "model.safetensors": b"weights",
    },
    "datasets/team/rows": {"train.jsonl": b'{"text": "a row"}\n', "tokens.bin": b"ids"},
}


class Server(http.server.BaseHTTPRequestHandler):
    """As the Hub does, it sends a file's reader on to an address that does not name the file."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self):
        self.server.requests.append((self.command, self.path))
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        repo, _, name = path[1:].partition("/resolve/")
        blobs = {
            f"/blobs/{hashlib.sha256(data).hexdigest()}": data for files in FILES.values() for data in files.values()
        }
        status, headers, body = 200, {"X-Repo-Commit": COMMIT}, blobs.get(path, b"text\na row\n")
        if name:
            data = FILES[repo][name.partition("/")[2]]
            digest = hashlib.sha256(data).hexdigest()
            status, body = 302, b""
            headers |= {
                "Location": f"{self.server.address}/blobs/{digest}",
                "X-Linked-Etag": digest,
                "X-Linked-Size": len(data),
            }
        elif path.startswith("/api/models/"):
            files = FILES["team/model"]
            listing = [{"type": "file", "path": name, "size": len(data), "oid": COMMIT} for name, data in files.items()]
            facts = {"id": "team/model", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
            body = json.dumps(listing if "/tree/" in path else facts).encode()
        elif path == "/broken.csv":
            headers, body, self.close_connection = {"Transfer-Encoding": "chunked"}, b"2\r\nab\r\n", True
        if "Transfer-Encoding" not in headers:
            headers |= {"Content-Length": len(body), "ETag": hashlib.sha256(body).hexdigest()}
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer


@pytest.fixture
def server(site):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(site.top / "authority.pem")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Server) as made:
        made.socket = context.wrap_socket(made.socket, server_side=True)
        made.requests, made.address = [], f"https://127.0.0.1:{made.server_port}"
        site.variables = {"HF_ENDPOINT": made.address, "SSL_CERT_FILE": str(site.top / "authority.pem")}
        threading.Thread(target=made.serve_forever, daemon=True).start()
        yield made
        made.shutdown()


JOB = """
import os, sys, pytest, requests
from urllib.request import Request, urlopen
from huggingface_hub import hf_hub_download, snapshot_download
store = os.environ["HF_ENDPOINT"]
assert sorted(os.listdir(snapshot_download("team/model"))) == ["config.json", "spiece.model"]
assert open(hf_hub_download("team/rows", "tokens.bin", repo_type="dataset")).read() == "ids"
assert urlopen(f"{store}/rows.csv").read() == requests.get(f"{store}/rows.csv?raw=1").content == b"text\\na row\\n"
with pytest.raises(requests.RequestException):
    requests.get(f"{store}/broken.csv")
with pytest.raises(Exception):
    hf_hub_download("team/model", "model.safetensors")
for method, path in ("GET", "/bot1:secret/sendMessage?text=done"), ("GET", "/hooks/k3J9x7Qm2Lp8Zr4T.send"), ("GET", "/best.pt"), ("DELETE", "/rows.csv"):
    assert requests.request(method, store + path).status_code == 403
assert requests.post(f"{store}/api/repos/create", json={}).status_code == 403
urlopen(Request(f"{store}/results.json", bytes(5 << 20), method="PUT"))
"""


@in_both
def test_the_job_reads_configs_tokenizers_and_data_and_nothing_else(site, server):
    (site.project / "job.py").write_text(JOB)
    done = site.run(f"{sys.executable} job.py", download=True)
    assert done.output.endswith("HTTP Error 403: Refused by ftlog\n"), done.output
    assert {method for method, _ in server.requests} == {"GET", "HEAD"}
    fetched = " ".join(path for method, path in server.requests if method == "GET")
    assert not any(part in fetched for part in (hashlib.sha256(b"weights").hexdigest(), "sendMessage", "best.pt"))
    assert [str(Refusal(*each)).removesuffix(" 127.0.0.1") for each in done.refused_requests] == [
        "fetching model.safetensors from",
        "a GET request to",
        "fetching best.pt from",
        *(f"a {method} request to" for method in ("DELETE", "POST", "PUT")),
    ]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://hf-mirror.com/Qwen/Qwen2.5-7B/resolve/main/tokenizer.json", True),
        ("https://huggingface.co/mistralai/M/resolve/refs%2Fpr%2F1/tokenizer.model.v3", True),
        ("https://huggingface.co/FacebookAI/xlm-roberta-base/resolve/main/sentencepiece.bpe.model", True),
        ("https://huggingface.co/spaces/evaluate-metric/accuracy/resolve/main/accuracy.py", True),
        ("https://huggingface.co/datasets/team/rows/resolve/main/shard.pt", True),
        ("https://raw.githubusercontent.com/team/project/main/Train.JSONL", True),
        ("https://huggingface.co/team/model/resolve/main/pytorch_model-00001-of-00002.bin", False),
        ("https://huggingface.co/team/model/resolve/main/unet/model.onnx.data", False),
        ("https://huggingface.co/team/model/resolve/main/checkpoint.tar.gz", False),
        ("https://huggingface.co/team/model/resolve/main/weights", False),
        ("https://huggingface.co/api/models/team/model/xet-write-token/main", False),
        ("https://download.pytorch.org/models/resnet18-f37072fd.pth", False),
        ("https://store.example/run/weights.pth.tar", False),
        ("https://store.example/output/model.tar.gz", False),
        ("https://store.example/model.onnx.data", False),
        ("https://store.example/models/imdb.tar.gz", True),
        ("https://huggingface.co/team/model/resolve/main/sparse.model", False),
        ("https://huggingface.co/team/model/resolve/main/vocab.model", True),
        ("https://hc-ping.com/0a1b2c3d", False),
    ],
)
def test_what_may_be_read(url, expected):
    assert is_permitted("GET", url) == expected


def test_only_a_models_file_is_limited_in_size():
    assert is_too_large("https://huggingface.co/team/model/resolve/main/weights.json", 1 << 30)
    assert not is_too_large("https://huggingface.co/datasets/team/rows/resolve/main/rows.json", 1 << 30)


def test_a_refusal_explains_only_a_crash_that_it_may_have_caused():
    notice, weights = Refusal("POST", "chat.example", ""), Refusal("GET", "store.example", "best.pt")
    assert known_limit("KeyError: 'text'", True, [notice, weights]) == ""
    assert "a POST request to chat.example" in known_limit("HTTPError: 403 Client Error", True, [notice])
    assert "fetching best.pt" in known_limit("UnpicklingError: invalid load key, '<'", True, [weights, notice])
