import gzip
import json
import shutil
import socket

import pytest
from click.testing import CliRunner

from ftlog.cli import main
from support import CORPUS, zip_of

LOG = (CORPUS / "index/token-id/run.log").read_bytes()


@pytest.mark.parametrize("path", sorted(CORPUS.glob("*/*/*.log")), ids=lambda path: path.parent.name)
def test_the_answer_is_the_command_lines(client, path, tmp_path, monkeypatch):
    folder = shutil.copytree(path.parent, tmp_path / "run")
    (folder / path.name).rename(folder / "run.log")  # the name that the service gives to a body
    monkeypatch.chdir(folder)

    def printed(*options):
        return json.loads(CliRunner().invoke(main, ["analyze", "run.log", "--format", "json", *options]).stdout)

    log, script = folder / "run.log", folder / "train.py"
    assert client.post("/v1/analyze", content=log.read_bytes()).json() == printed()
    if script.exists():
        files = {"log": (log.name, log.read_bytes()), "script": (script.name, script.read_bytes())}
        assert client.post("/v1/analyze", files=files).json() == printed("--script", "train.py")


@pytest.mark.parametrize(
    "request_",
    [
        {"content": gzip.compress(LOG), "headers": {"content-encoding": "gzip"}},
        {"content": LOG, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"files": [("log", ("rank0.log", b"Loading\n")), ("log", ("rank1.log.gz", gzip.compress(LOG)))]},
        {"files": {"log": (None, LOG), "script": (None, b"")}},
        {"content": zip_of({"model.bin": b"\0" * (8 << 20), "run.log": LOG})},
    ],
    ids=["gzip", "curl's default type", "several ranks", "plain fields", "zip"],
)
def test_every_way_to_send_a_log(client, request_):
    assert client.post("/v1/analyze", **request_).json()["findings"][0]["class"] == "index.token-id"


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"content": b""}, 400, "empty"),
        ({"content": bytes(range(256)) * 9}, 400, "binary"),
        ({"files": {"file": ("a.log", LOG)}}, 400, "named log"),
        ({"content": b"x", "headers": {"content-type": "multipart/form-data; boundary=b"}}, 400, "form"),
        ({"content": LOG, "params": {"exit_code": "x"}}, 400, "exit_code"),
        ({"content": zip_of({"0.log": b"All done\n", "1.log": b"\1\2\3" * 50})}, 400, "cannot tell"),
        ({"content": b"a\n" * (3 << 20)}, 413, "4.00 MiB"),
        ({"content": iter([b"a line\n" * 1000] * 700)}, 413, "4.00 MiB"),
        ({"content": gzip.compress(b"a line of a log\n" * (1 << 20))}, 413, "4.00 MiB"),
        ({"content": zip_of({"a.zip": zip_of({"a.log": b"a line\n" * (1 << 20)})})}, 413, "4.00 MiB"),
        ({"files": [("log", ("a.gz", gzip.compress(b"a line\n" * 400_000)))] * 2}, 413, "4.00 MiB"),
    ],
    ids=[
        "empty",
        "binary",
        "wrong part",
        "broken form",
        "bad query",
        "partly read",
        "large",
        "large in chunks",
        "large unpacked",
        "large nested",
        "large together",
    ],
)
def test_an_error_is_json_that_names_its_cause(client, request_, status, words):
    answer = client.post("/v1/analyze", **request_)
    assert (answer.status_code, words in answer.json()["error"]) == (status, True), answer.text


def test_a_path_in_a_request_is_never_opened(client, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2", "vocab_size": 31337}')
    script = f"model = AutoModelForCausalLM.from_pretrained({str(tmp_path)!r})"
    case = client.post("/v1/analyze?case=true", files={"log": LOG, "script": script.encode()}).json()["case"]
    assert (tmp_path.name in case, "31337" in case) == (True, False)


def test_stalled_uploads_do_not_hold_up_others(client):
    stalled = [socket.create_connection(("127.0.0.1", client.base_url.port)) for _ in range(50)]
    for connection in stalled:
        connection.sendall(b"POST /v1/analyze HTTP/1.1\r\nHost: a\r\nContent-Length: 3000000\r\n\r\nthe start")
    assert client.post("/v1/analyze", content=LOG).status_code == 200
    for connection in stalled:
        connection.close()


def test_the_rules_and_the_openapi_document(client):
    assert "index.label" in [entry["class"] for entry in client.get("/v1/rules").json()["classes"]]
    assert client.get("/v1/rules/index.label").json()["class"] == "index.label"
    assert client.get("/v1/rules/nothing").status_code == 404
    assert (
        "multipart/form-data"
        in client.get("/openapi.json").json()["paths"]["/v1/analyze"]["post"]["requestBody"]["content"]
    )


def test_a_token_guards_the_api_but_not_the_health_check(guarded):
    headers = [{}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer sesame"}]
    assert [guarded.post("/v1/analyze", content=LOG, headers=each).status_code for each in headers] == [401, 401, 200]
    assert guarded.get("/healthz").status_code == 200
