"""The page in real Chromium. FTLOG_SCREENSHOTS names a folder to keep pictures in."""

import gzip
import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from ftlog.run.case import load_case
from support import CORPUS, FILLER, ftlog_command

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")
FOLDER = CORPUS / "index/token-id"
TOKEN = "hf_" + "aB3dE" * 7
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # Under a name other than localhost, a browser withholds the clipboard API.
        flags = ["--host-resolver-rules=MAP ftlog.test 127.0.0.1", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def visit(browser):
    problems = []

    def opened(client, **options):
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options).new_page()
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(str(client.base_url)) or problems.append(request.url))
        page.goto(str(client.base_url))
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert not problems


def add(page, *files):
    """Each is a name and its text."""
    kinds = {"png": "image/png"}
    given = [
        {"name": name, "mimeType": kinds.get(name[-3:], "text/plain"), "buffer": text.encode()} for name, text in files
    ]
    page.set_input_files("#files", given)


def analyze(page, log):
    page.fill("#log", log)
    page.get_by_role("button", name="Analyze").click()


def text_of(name):
    return (CORPUS / name).read_bytes().decode()


def test_the_example_shows_cause_evidence_fix_and_case(visit, client, tmp_path):
    page = visit(client)
    page.get_by_text("Try an example").click()
    expect(page.locator("h2")).to_contain_text("index.token-id")
    expect(page.locator("mark").first).to_contain_text("IndexError")
    expect(page.locator("figure").last).to_contain_text("AutoTokenizer.from_pretrained")
    page.get_by_text("Copy").first.click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "model.resize_token_embeddings(len(tokenizer))"
    with page.expect_download() as download:
        page.get_by_text("Download case.yaml").click()
    assert load_case(download.value.path()).get("failure.class") == "index.token-id"


def test_a_paste_by_keyboard_alone_is_never_markup(visit, client):
    page = visit(client)
    expect(page.locator("#log")).to_be_focused()
    page.keyboard.insert_text("<b>before</b>\nWeirdError: <img src=x onerror=alert(1)>\n")
    page.keyboard.press("Control+Enter")
    expect(page.locator("figure mark")).to_have_text("WeirdError: <img src=x onerror=alert(1)>")
    expect(page.locator("#report")).to_be_focused()
    assert page.locator("#report img, pre b").count() == 0


def test_dropped_files_are_told_apart(visit, client):
    page = visit(client)
    files = {
        "run.log.gz": list(gzip.compress((FOLDER / "run.log").read_bytes())),
        "mine.py": list((FOLDER / "train.py").read_bytes()),
    }
    transfer = page.evaluate_handle(
        """files => { const transfer = new DataTransfer();
        for (const [name, bytes] of Object.entries(files)) transfer.items.add(new File([new Uint8Array(bytes)], name));
        return transfer; }""",
        files,
    )
    page.dispatch_event("body", "drop", {"dataTransfer": transfer})
    expect(page.locator("figcaption").first).to_contain_text("run.log.gz:")
    expect(page.locator("figcaption").last).to_contain_text("mine.py:")


def test_a_guarded_server_asks_for_its_token(visit, guarded):
    page = visit(guarded)
    page.get_by_text("Try an example").click()
    expect(page.locator("#token")).to_be_focused()
    page.keyboard.type("barley\n")
    expect(page.locator("#status")).to_have_text("That token is wrong.")
    page.fill("#token", "")
    page.keyboard.type("sesame\n")
    expect(page.locator("h2")).to_contain_text("index.token-id")


@pytest.mark.parametrize(("width", "scheme"), [(1000, "light"), (360, "dark")])
def test_it_fits_the_screen_and_follows_the_colour_scheme(visit, client, width, scheme):
    page = visit(client, viewport={"width": width, "height": 800}, color_scheme=scheme)
    page.get_by_text("Try an example").click()
    expect(page.locator("h2")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    is_white = page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert is_white == (scheme == "light")
    if folder := os.environ.get("FTLOG_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/page-{scheme}.png", full_page=True)


def test_the_example_never_mixes_with_ones_own_inputs(visit, client):
    page = visit(client)
    page.get_by_text("Try an example").click()
    expect(page.locator("#list li")).to_contain_text(["example log: run.log", "example script: train.py"])
    analyze(page, "WeirdError: mine\n")
    expect(page.locator("h2")).to_contain_text("unknown")
    expect(page.locator("#report")).not_to_contain_text("train.py")
    add(page, ("rank1.log", "hello\n"))
    expect(page.locator("#list li")).to_contain_text(["log: pasted.log", "log: rank1.log"])
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#list li, h2")).to_have_count(0)
    expect(page.locator("#log")).to_have_value("")


def test_what_cannot_be_used_is_named_and_overwrites_nothing(visit, client):
    page = visit(client)
    analyze(page, "Dear all, my run died.")
    expect(page.locator("h2.unsure")).to_contain_text("no training either")
    add(page, ("shot.png", "PNG"), ("empty.log", ""))
    expect(page.locator("#status")).to_contain_text("shot.png is not text, and was left out. empty.log is empty")
    expect(page.locator("h2")).to_have_count(0)
    expect(page.locator("#log")).to_have_value("Dear all, my run died.")
    add(page, ("a.py", "x = 1"), ("b.py", "x = 2"))
    expect(page.locator("#status")).to_contain_text("Keep one of a.py, b.py")
    page.get_by_label("Remove a.py").click()
    page.get_by_role("button", name="Analyze").click()
    expect(page.locator("#report")).to_contain_text("No training settings were read from b.py")


def test_a_pasted_config_is_read(visit, client):
    page = visit(client)
    page.fill("#script", "# mine\nbase_model: gpt2\nmicro_batch_size: 8\nsequence_len: 1024\n")
    analyze(page, text_of("index/token-id/run.log"))
    expect(page.locator("#report summary").last).to_have_text("pasted.yaml")
    expect(page.locator("#report")).not_to_contain_text("No training settings")


def test_context_is_masked_and_from_the_cited_log(visit, client):
    page = visit(client)
    key = f"-----BEGIN PRIVATE KEY-----\n{'aB3d' * 16}\naB3dE=\n-----END PRIVATE KEY-----\n"
    add(page, ("stderr.log", f"{key}rank zero has {TOKEN}\nWeirdError: no\n"), ("stderr.log", "rank one\n" * 9))
    expect(page.locator("figure").first).to_contain_text("rank zero has hf_[masked]")
    expect(page.locator("figure").first).not_to_contain_text("rank one")
    expect(page.locator("#report summary")).to_have_text(["stderr.log", "stderr (2).log"])
    assert "aB3d" not in page.content()


def test_a_notebook_is_cited_by_cell(visit, client):
    page = visit(client)
    error = {"output_type": "error", "traceback": [f"\x1b[31m{TOKEN}\x1b[0m", "WeirdError: no"]}
    cells = [{"cell_type": "code", "source": ["x = 1"]}, {"cell_type": "code", "source": ["go()"], "outputs": [error]}]
    add(page, ("run.ipynb", json.dumps({"cells": cells}, indent=1)))
    expect(page.locator("figcaption a")).to_have_text("run.ipynb, cell 2")
    expect(page.locator("figure pre > *")).to_have_text(["go()", "hf_[masked]", "WeirdError: no"])


def test_each_failure_to_send_has_its_own_words(visit, client, tmp_path):
    page, log = visit(client), tmp_path / "run.log"
    log.write_text("WeirdError: no\n")
    page.set_input_files("#files", log)
    expect(page.locator("h2")).to_be_visible()
    log.write_text("WeirdError: another\n")
    os.utime(log, (1e9, 1e9))
    page.get_by_role("button", name="Analyze").click()
    expect(page.locator("#status")).to_contain_text("run.log has changed on disk")
    add(page, ("large.log", "x" * (5 << 20)))
    expect(page.locator("#status")).to_contain_text("size limit of 4 MiB")
    page.get_by_role("button", name="Clear").click()
    page.context.set_offline(True)
    analyze(page, "WeirdError: no\n")
    expect(page.locator("#status")).to_contain_text("connection to the server was lost")


def test_evidence_leads_to_its_line_in_a_large_log(visit, client):
    page = visit(client)
    add(page, ("run.log", FILLER * 8 + "just before\nWeirdError: no\n" + FILLER * 8))
    page.locator("figure mark").first.click()
    expect(page.locator(".listing :target")).to_be_in_viewport()
    expect(page.locator(".listing :target")).to_have_attribute("data-number", "24002")
    expect(page.locator("#report summary")).to_have_text("run.log, in part")
    assert page.locator(".listing > *").count() < 2000


def test_a_paste_is_numbered_as_its_file_is(visit, client):
    page = visit(client)
    page.evaluate("text => navigator.clipboard.writeText(text)", " 1%| | 1/99\r 2%| | 2/99\nWeirdError: no\n")
    page.press("#log", "Control+v")
    page.get_by_role("button", name="Analyze").click()
    expect(page.locator("figcaption a")).to_have_text("pasted.log:2")


def test_it_says_all_that_the_terminal_does(visit, client):
    page = visit(client)
    page.fill("#script", text_of("index/token-id/train.py"))
    analyze(page, " 10%|#| 1/10 [00:01<00:09, 1.00it/s]\n")
    expect(page.locator("#report")).to_contain_text("The job is still running, hangs, or was killed from outside.")
    expect(page.locator("#report")).to_contain_text("stops at step 1 of 10")
    expect(page.locator("#report")).not_to_contain_text("Test it")
    page.fill("#script", "from transformers import TrainingArguments\nTrainingArguments('out')\nprint(oops)\n")
    analyze(page, "OSError: [Errno 28] No space left on device\n")
    later = page.locator("h3:text('What comes next') + ul")
    expect(later.locator("figcaption a")).to_have_text("pasted.py:3")
    expect(later.locator("ol > li").first).to_be_visible()
    expect(page.locator("#report")).not_to_contain_text("Test it")
    page.fill("#script", "")
    analyze(page, "I tune mistralai/Mistral-7B-v0.1 on a T4.\ntorch.OutOfMemoryError: CUDA out of memory.\n")
    expect(page.locator("#report")).to_contain_text(
        "Only mentioned, so assumed: model.name = mistralai/Mistral-7B-v0.1"
    )


def test_classes_are_linked_and_searchable(visit, client):
    page = visit(client)
    page.get_by_text("Try an example").click()
    page.locator("h2 a").click()
    expect(page.locator("#class-list details[open]")).to_contain_text("resize_token_embeddings")
    expect(page.locator("#class-list details[open] summary")).to_be_in_viewport()
    page.fill("#search", "no space LEFT device")
    expect(page.locator("#class-list summary:visible")).to_contain_text(["disk"])
    expect(page.locator("#class-list details[open]")).to_be_hidden()


def test_markdown_and_the_saved_file_are_the_command_lines(visit, client, tmp_path):
    page = visit(client)
    page.set_input_files("#files", [FOLDER / "run.log", FOLDER / "train.py"])
    command = ("analyze", "run.log", "--script", "train.py", "--format")
    page.get_by_text("Copy as Markdown").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") + "\n" == ftlog_command(*command, "markdown", cwd=FOLDER)[1]
    with page.expect_download() as download:
        page.get_by_text("Save as HTML").click()
    download.value.save_as(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_bytes().decode() == ftlog_command(*command, "html", cwd=FOLDER)[1]
    saved = page.context.new_page()
    saved.goto((tmp_path / "report.html").as_uri())
    saved.locator("figcaption a").first.click()
    expect(saved.locator(".listing :target")).to_be_in_viewport()


def test_a_saved_report_of_a_job_shows_its_markup_as_text(browser):
    job = ["echo", "WeirdError: </pre><img src=x><script>1</script>"]
    page = browser.new_page()
    page.set_content(ftlog_command("run", "--format", "html", "--", *job)[2].partition("\n")[2])
    expect(page.locator(".listing mark")).to_have_text(job[1])
    assert page.locator("img, script").count() == 0


@pytest.mark.parametrize(("width", "scheme"), [(1000, "light"), (360, "dark")])
def test_the_plots_show_where_it_went_wrong(visit, client, width, scheme):
    page = visit(client, viewport={"width": width, "height": 800}, color_scheme=scheme)
    values = [(round(3 - step / 20 + step % 3 / 9, 2), 1 + step * step / 50) for step in range(30)] + [
        ("nan", "nan")
    ] * 10
    steps = (
        f" {step}%|#| {step}/100 [00:01<00:09]\r{{'loss': {loss}, 'grad_norm': {norm}, 'epoch': 0.1}}\n"
        for step, (loss, norm) in enumerate(values, 1)
    )
    add(page, ("run.log", "".join(steps)))
    expect(page.locator(".plots figcaption")).to_contain_text(
        ["Loss: 1.65 to 3.12, 10 not finite", "Gradient norm: 1 to"]
    )
    expect(page.locator(".plots + p")).to_contain_text("where it went wrong, near step 31")
    assert (
        page.locator("path.wrong").first.get_attribute("d")
        == page.locator("path.broken").first.get_attribute("d").partition(",")[0] + ",0V120"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == width
    if folder := os.environ.get("FTLOG_SCREENSHOTS"):
        page.locator("figcaption a").first.click()
        page.screenshot(path=f"{folder}/plots-{scheme}.png", full_page=True)


def test_copy_works_on_plain_http(browser, client):
    page = browser.new_page()
    page.goto(f"http://ftlog.test:{client.base_url.port}/")
    assert page.evaluate("navigator.clipboard") is None
    page.get_by_text("Try an example").click()
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_text("Copied")).to_be_visible()
    page.press("#script", "Control+v")
    expect(page.locator("#script")).to_have_value("model.resize_token_embeddings(len(tokenizer))")
