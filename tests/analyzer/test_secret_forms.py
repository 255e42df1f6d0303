"""Each kind of secret, with § where the mask must stand, and the near misses that must stay."""

import pytest

from ftlog.base.masking import MASK, mask, masked

# Built from pieces, so that no secret scanner takes them for real.
WORD, SHORT, LONG = "sesame", "Xq7" + "zKw9Vb", "Xq7zKw9V" * 4
UUID, BODY = "-".join(["0a1b0a1b", "0a1b", "0a1b", "0a1b", "0a1b" * 3]), "Xq7zKw+/" * 8
BEGIN, END = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
RETRIES = "HTTPSConnectionPool(host='{}', port=443): Max retries exceeded with url: {} (Caused by X)"

URLS = [
    (RETRIES.format("hooks.slack.com", "/services/§"), f"T0AA/B0AA/{LONG}"), ("https://hooks.slack.com/§", f"workflows/T0/A0/{LONG}"),
    (RETRIES.format("discord.com", "/api/webhooks/§"), f"1234/{LONG}"), ("POST /bot§/sendMessage", f"123456:{LONG}"),
    ("https://a.webhook.office.com/webhookb2/§", f"{UUID}@{UUID}/IncomingWebhook/{LONG}"),
    ("https://open.feishu.cn/open-apis/bot/v2/hook/§ failed", UUID), ("/robot/send?access_token=§&ts=1", LONG),
    ("/cgi-bin/webhook/send?key=§", UUID), (RETRIES.format("ntfy.sh", "/§"), "my-topic"), ("https://hc-ping.com/§", f"{UUID}/fail"),
    ('https://hc-ping.com:443 "GET /§ HTTP/1.1"', UUID), ("https://chat.example.org/hooks/§", LONG),
    ('WEBHOOK_URL = "https://example.org/§"', WORD), ("/a.bin?X-Amz-Credential=§&X-Amz-Expires=60", f"{LONG}%2F2024"),
    ("https://§@host.example/data", f"bob:123/{WORD}"), ("https://§@host.example/a", f"bob.b:12#{WORD}"),
    ("https://§@github.com/a/b.git", f"{SHORT}abc"), ("jdbc:oracle:thin:scott/§@db:1521/x", WORD),
]  # fmt: skip
COMMANDS = [(command, WORD) for command in (
    "Command '['sshpass', '-p', '§', 'scp', '-p', 'a']' returned", "sshpass -p§ ssh -p 22 a", "['bash', '-c', 'sshpass -p § ssh a']",
    "Command 'docker login -u a -p §' returned", "['docker', '--config', PosixPath('/a'), 'login', '-p', '§']",
    "run([\n    'sshpass',\n    '-p',\n    '§',\n])", "mysql -u root -p§ db", "mysql -p'§' db", "redis-cli -h a -a § ping",
    "huggingface-cli login --token §", "az login -u a -p § --tenant t", "aws configure set aws_secret_access_key §",
    "['aws', 'configure', 'set', 'aws_secret_access_key', '§']", "echo § | docker login --password-stdin", "echo '§' | sudo -S ls",
    "gh auth login --with-token <<< §", "unzip -P § a.zip", "7z x -p§ a.7z", "mc alias set s3 http://a:9000 admin §",
    "['curl', '-u', 'bob:§']", "lftp -u bob,§ a", "smbclient //a/b -U bob%§", "keytool -storepass § -list", "%env WANDB_API_KEY §",
    "python a.py --password \\\n  § --lr 1", "net use Z: \\\\a\\b /user:bob §",
)] + [("sshpass -p '§' ssh a", "two words"), ("wandb login --relogin §", SHORT), ("any-tool -u bob -p § a", LONG[:12])]  # fmt: skip
CODE = [(code, WORD) for code in (
    'add_argument("--api_key", default="§")', 'add_argument(\n    "-p",\n    "--db-password",\n    help="whose",\n    default="§",\n)',
    'x = os.getenv("DB_PASSWORD", "§")', 'environ.get(\n    "SMTP_PASS",\n    "§",\n)', 'DEFINE_string("api_key", "§", "help")',
    'api_key: str = "§"', 'api_key: "str | None" = "§"', 'secret = (  # why\n    "§"\n    "§"\n)', 'secret = "§" \\\n    "§"',
    'hub_token: Optional[str] = field(\n    default="§", metadata={"help": "mine"}\n)', 'api_key: str = Field("§", env="NAME")',
    'password = os.getenv("NAME") or "§"', 'password = "§" if stage == "test" else "§"', 'password = """\n§\n"""',
    'API_KEYS = ["§", "§"]', '{\n  "password":\n     "§",\n  "user": "bob"}', 'os.environ[\n    "HF_TOKEN"\n] = "§"',
    'def go(user="bob", password: str = "§", port="22"):', 'smtp.login("bob", "§")', 'wandb.login(key="§")', 'FTP("host", "bob", "§")',
    'mine = "§"\nconnect(password=mine)', 'if password == "§":', "DB_PASSWORD=${DB_PASSWORD:§}",
)] + [('Client("§")', LONG), ('TOKEN = "§"', SHORT), ('login("§")', SHORT)]  # fmt: skip
BELOW = [(text, WORD) for text in (
    "ValueError: bad password:\n  §\nnext", "api_key: >-\n  §\n\n  §\nlr: 1", "passwords:\n- §\n- §\nlr: 1", 'password: "§\n  §"',
    "- name: DB_PASSWORD\n  value: §", "[rank0]: secret:\n[rank1]: secret:\n[rank0]:   §", "step 9 | secret: |\nstep 10 |   §\nstep 10 | on",
    "password:\r\n  §\r\n", "'password:\\n  §'",
)] + [("Password:\n§", SHORT), ("secrets:\n  wandb: §\n  count: 1", SHORT), ("password: §\nlr: 1", "two words")]  # fmt: skip
KEYS = [
    (f"{BEGIN}\n§\n§\n{END}\nnext", BODY), (f"{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n§\n", LONG), (f"[rank0]: §\n[rank0]: {END}", "aB=="),
    (f"[rank0]: {BEGIN}\n[rank1]: step 3\n[rank0]: §", LONG), ("12:00:00 §\n12:00:01 on we go", BODY), (f'("{BEGIN}\\n"\n "§\\n"', LONG),
]  # fmt: skip
OTHERS = [
    ("{'Authorization': 'Api-Key §'}", WORD), ('{"Authorization": "Bearer " + "§"}', SHORT), ("[(b'x-api-key', b'§')]", WORD),
    ("PRIVATE-TOKEN: §", WORD), ("Cookie: id=§", "a; b=c"), ('cookies={"id": "§"}', WORD), ("<password>§</password>", WORD),
    ("machine a login bob password §", WORD), ("Incorrect API key provided: §.", SHORT), ("  wandb_key ........ §", LONG),
    ("CREATE USER a IDENTIFIED BY '§'", WORD), ("api_key=§ was refused\nno user has §", f"{SHORT}1"),
    *((f"bad {prefix}§", LONG) for prefix in ("r8_", "npm_", "xai-", "nvapi-", "dckr_pat_", "sk_live_", "newvendor_")),
]  # fmt: skip
FORMS = URLS + COMMANDS + CODE + BELOW + KEYS + OTHERS
ORDINARY = [
    "ssh -p 2222 login", "docker run -u root -p 8080:80 image", "squeue -u bob -p gpu", "mkdir -p out", "mysql -u root -p db",
    "sshpass -p $PASSWORD ssh a", "run `wandb login` first", "wandb login --relogin", "--password requires --user", "an `N`-token input",
    "https://ntfy.sh/{topic}", "https://example.org/docs/hooks/overview", "http://minio:9000/bucket@v1", "https://bob@example.org/a",
    'File "/a/torch/hooks/run20240101abc/x.py"', "https://huggingface.co/a/b/resolve/" + "0f" * 20, "commit " + "0f" * 20,
    "sha256 " + "0f" * 32, "/home/bob/" + "projects/" * 5 + "Data2024x", "KeyError: 'Qwen2VLForConditionalGeneration'",
    "unknown key 'Qwen3OmniMoeThinkerTextRMSNorm'", "'PPOCRV5ServerRecEncoderWithSVTR'", "undefined symbol: _ZN3c104cuda9SetDeviceEi",
    "key: model.layers.10.self_attn.q_proj.weight", "Key='runs/20240101120000abc/model.bin'", "Unexpected token: bfloat16",
    "eos_token_id: 128009", "token: 50256", 'IMAGE_TOKEN = "<image>"', 'add_argument("--pad_token", default="[PAD]")',
    'add_argument("--api_key", default=None, help="The key")', 'click.option("--password", "chosen")', 'os.getenv("HF_TOKEN", "")',
    'api_key = secrets.get("wandb")', 'password = input("Yours? ")', '["password", "email"]', 'password_file = "a1b2c3d4e5.txt"',
    'private_key = "/home/bob/.ssh/id_rsa"', "self.hub_token = token", "key_pass = key[..., 4:]", '{"api_key": key}', "if not password:\n    return",
    "password:\nuser: bob", "api_key:\n    The key to use.", "api_key: missing", "Password:\nTraceback", "secret: Annotated[\n",
    f"Request ID: {LONG}", f"req_{LONG}", "sk-learn-compatible-estimators", "\x1b[31mred\x1b[0m",
]  # fmt: skip


@pytest.mark.parametrize(("context", "secret"), FORMS, ids=range(len(FORMS)))
def test_the_secret_goes_and_nothing_else(context, secret):
    expected = context.replace("§", MASK)
    assert mask(context.replace("§", secret)) == expected
    assert mask(expected) == expected


@pytest.mark.parametrize("prefix", ["[rank3]: ", "2025-01-01T10:00:00.123Z ", "0: ", "(Worker pid=12) "])
def test_a_launchers_prefix_hides_no_secret(prefix):
    for context, secret in CODE + COMMANDS:
        prefixed = prefix + context.replace("\n", f"\n{prefix}")
        assert mask(prefixed.replace("§", secret)).split() == prefixed.replace("§", MASK).split()


@pytest.mark.parametrize(
    "text", ["api_key: |\n  a\n  {}\n", "- name: DB_PASSWORD\n  value: {}\n", f"{BEGIN}\nA: b\n\n{{}}\n"]
)
def test_a_file_printed_as_one_string(text):
    assert LONG[:16] not in mask(f"cannot parse {text.format(LONG[:16])!r}")


@pytest.mark.parametrize("text", ORDINARY)
def test_a_near_miss_stays(text):
    assert mask(text) == text


def test_each_name_of_several_gets_its_own_value():
    assert mask(f'password, user = "{WORD}", "bob"') == f'password, user = "{MASK}", "bob"'


def test_a_colour_code_hides_no_secret():
    text = f"\x1b[1mpassword\x1b[0m=\x1b[32m'{WORD}'\x1b[0m\n\x1b[1mbold\x1b[0m"
    assert mask(text) == f"password='{MASK}'\n\x1b[1mbold\x1b[0m"


def test_a_vague_key_marks_only_a_random_value():
    assert masked({"push_token": SHORT, "new_token": "<tool>"}) == {"push_token": MASK, "new_token": "<tool>"}


def test_a_command_in_json_data_loses_its_password():
    words = ["python", "a.py", "--password", WORD, "--lr", "1"]
    assert masked({"command": words}) == {"command": [*words[:3], MASK, *words[4:]]}
