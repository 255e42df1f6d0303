"""`ftlog mcp`, through the SDK's own client."""

import json
import os
import sys
from contextlib import asynccontextmanager

import anyio
import psutil
import pytest
from mcp import Client, StdioServerParameters

from support import CORPUS, ftlog_command

pytestmark = pytest.mark.anyio
LOG, SCRIPT = (str(CORPUS / "index/token-id" / name) for name in ("run.log", "train.py"))
TOKEN = "hf_" + "aB3dE" * 7


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def connected(*options):
    server = StdioServerParameters(command=sys.executable, args=["-m", "ftlog", "mcp", *options], env=dict(os.environ))
    async with Client(server) as client:
        yield client


@pytest.fixture(scope="module")
async def agent():
    async with connected() as client:
        yield client


async def test_it_offers_four_tools_and_no_rehearsal(agent):
    assert [tool.name for tool in (await agent.list_tools()).tools] == ["analyze", "explain", "check", "repro"]
    assert (await agent.call_tool("rehearse", {"command": ["true"]})).is_error


async def test_an_answer_is_the_command_lines_json(agent):
    result = await agent.call_tool("analyze", {"logs": [LOG], "script": SCRIPT})
    printed = json.loads(ftlog_command("analyze", LOG, "--script", SCRIPT, "--format", "json")[1])
    assert result.structured_content == json.loads(result.content[0].text) == printed
    assert (await agent.call_tool("explain", {"class_id": "index.token-id"})).structured_content["fixes"]


async def test_a_log_given_as_text_is_masked(agent):
    result = await agent.call_tool("analyze", {"text": f"WeirdError: refused {TOKEN}\n", "exit_code": 0})
    assert "refused hf_[masked]" in result.content[0].text
    assert TOKEN not in result.model_dump_json()


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("analyze", {}, "no log was given"),
        ("analyze", {"logs": ["--help"]}, "--help does not exist"),
        ("analyze", {"logs": [f"{TOKEN}.log"]}, "hf_[masked].log does not exist"),
        ("analyze", {"logs": ["a\0b"]}, "cannot be started"),
        ("check", {"source": SCRIPT, "gpu_memory": "lots"}, "is not a size"),
    ],
)
async def test_bad_input_is_a_tool_error_in_plain_words(agent, tool, arguments, words):
    result = await agent.call_tool(tool, arguments)
    assert result.is_error
    assert words in result.content[0].text


async def test_check_and_repro_answer(agent, tmp_path):
    (tmp_path / "dpo.yaml").write_text("base_model: gpt2\nrl: dpo\nmicro_batch_size: 1\nsequence_len: 128\n")
    checked = await agent.call_tool("check", {"source": str(tmp_path / "dpo.yaml"), "gpu": "T4"})
    assert checked.structured_content["status"] == "inconclusive"
    (tmp_path / "case.yaml").write_text("version: 1\nfailure: {class: hub.gated}\n")
    tested = await agent.call_tool("repro", {"source": str(tmp_path / "case.yaml")})
    assert [tested.structured_content[key] for key in ("class", "verdict")] == ["hub.gated", "inconclusive"]


async def test_a_rehearsal_is_protected_shows_progress_and_can_be_cancelled(tmp_path):
    (tmp_path / "train.py").write_text("open('kept.txt', 'w').write('lost')\nprint(oops)\n")
    (tmp_path / "kept.txt").write_text("kept")
    (tmp_path / "click.py").write_text("raise SystemExit('ftlog imported this from the working folder')\n")
    steps = []

    async def note(progress, total, message):
        steps.append(message)

    async with connected("--allow-rehearse") as client:
        arguments = {"command": [sys.executable, "train.py"], "folder": str(tmp_path), "unprotected": True}
        result = await client.call_tool("rehearse", arguments, progress_callback=note)
        assert result.structured_content["findings"][0]["class"] == "script.undefined-name"
        assert (steps[0], (tmp_path / "kept.txt").read_text()) == ("starting the command", "kept")

        def waiting():
            return [each for each in psutil.process_iter(["cmdline"]) if str(tmp_path) in (each.info["cmdline"] or ())]

        (tmp_path / "train.py").write_text("import signal\nsignal.pause()\n")
        arguments["command"].append(str(tmp_path))
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "rehearse", arguments)
            with anyio.fail_after(120):
                while len(waiting()) < 2:
                    await anyio.sleep(0.1)
            calls.cancel_scope.cancel()
        with anyio.fail_after(120):
            while waiting():
                await anyio.sleep(0.1)


async def test_a_diff_goes_in_and_comes_out_as_text_and_no_file_is_written(tmp_path):
    (tmp_path / "train.py").write_text("print(oops)\n")
    diff = "--- a/train.py\n+++ b/train.py\n@@ -1 +1,2 @@\n-print(oops)\n+try: oops()\n+except NameError: pass\n"
    arguments = {"command": [sys.executable, "train.py"], "folder": str(tmp_path)}
    async with connected("--allow-rehearse") as client:
        assert {"patch", "try"} <= {*(await client.list_tools()).tools[-1].input_schema["properties"]}
        tried = await client.call_tool("rehearse", arguments | {"try": diff})
        refused = await client.call_tool("rehearse", arguments | {"try": "print(1)"})
        patched = await client.call_tool("rehearse", arguments | {"patch": True})
    assert tried.structured_content["try"]["verdict"] == "hides"
    assert "no unified diff" in refused.content[0].text
    assert patched.structured_content["patch"]["note"]
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("train.py", "print(oops)\n")]
