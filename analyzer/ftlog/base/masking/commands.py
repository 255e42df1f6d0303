"""A secret among a command's words, as a shell or a Python list spells them."""

import re
from collections.abc import Iterator
from functools import partial

from ftlog.base.masking.names import is_secret
from ftlog.base.masking.search import Form, Span, compiled
from ftlog.base.masking.values import is_placeholder, looks_random
from ftlog.base.patterns import lazy

# The patterns see one space between words, no quotes, and this in the place of a space within a word.
_INNER_SPACE = "\0"
_ANY = r"(?: \S+)*?"
_VALUE = r"([^-\s]\S*)"
# The programs, and where each takes a secret.
_PROGRAMS = {
    "sshpass": r"(?: -[^p]\S*)* -p ?(\S+)",
    "docker podman nerdctl buildah skopeo oras helm crane apptainer singularity az oc cf": rf"{_ANY} login{_ANY} -p[ =]?(\S+)",
    "mysql mysqldump mysqladmin mysqlimport mariadb mariadb-dump 7z 7za 7zz rar unrar": rf"{_ANY} -p(\S+)",
    "mongo mongosh mongodump mongorestore mongoexport mongoimport twine cqlsh": rf"{_ANY} -p ?(\S+)",
    "zip unzip sqlcmd snowsql bcp ipmitool mosquitto_pub mosquitto_sub": rf"{_ANY} -P ?(\S+)",
    "redis-cli valkey-cli": rf"{_ANY} (?:-a|--pass|(?i:auth)) (\S+)",
    "ldapsearch ldapmodify ldapadd ldapwhoami": rf"{_ANY} -w ?(\S+)",
    "plink pscp psftp": rf"{_ANY} -pw (\S+)",
    "ssh-keygen": rf"{_ANY} -[NP] (\S+)",
    "curl wget": rf"{_ANY} (?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =])[^\s:]*:(?!//)(\S+)",
    "lftp": rf"{_ANY} -u ?[^\s,]+,(\S+)",
    "smbclient": rf"{_ANY} (?:-U ?|--user[ =])[^\s%]+%(\S+)",
    "openssl": rf"{_ANY} (?:pass:|-k )(\S+)",
    "htpasswd": r" -\w*b\w*(?: \S+){1,2} (\S+)$",
    "mc": r" (?:alias set|config host add)(?: \S+){3} (\S+)",
    "ossutil ossutil64 obsutil": rf"{_ANY} -k[ =](\S+)",
    "net": rf" use{_ANY} /user:\S+ ([^/\s]\S*)",
    "ngrok": rf"{_ANY} (?:add-)?authtoken {_VALUE}",
    "wandb swanlab huggingface-cli hf vault": (
        r"(?: auth)? login(?: --host \S+| -\S+)* (?!https?:)((?=\S*\d)[^-\s]\S{7,}|[^-\s]\S{19,})"
    ),
    "echo printf": (
        rf"(?: -\w+| %s\S*)* (?:[\w-]+:)?(\S+) \|{_ANY} "
        r"(?:--pass(?:word|phrase)-(?:stdin|fd)|--with-token|sudo(?: -\w+)*? -\w*S\w*|chpasswd|passwd|kinit|login)(?!\S)"
    ),
}  # fmt: skip
_LISTED = lazy(r"""\\{0,7}['"],""")
_LIST_ITEM = lazy(
    r"""\s{0,200}[bfr]?(?P<quote>\\{0,7}['"])(?P<quoted>(?:(?!(?P=quote))(?:\\.|.)){0,4000})(?P=quote),?|"""
    r"\s{0,200}[\w.]{1,60}(?:\([^()]{0,200}\))?,"
)
_SHELL_WORD = lazy(
    r"(?:[ \t]|\\\r?\n(?:\[\w{1,20}\]:)?){1,200}"
    r"""(?:(?P<flag>-\w|--?[\w-]{1,40}=)?(?P<quote>\\{0,7}['"])(?P<quoted>(?:(?!(?P=quote)).){0,4000})(?P=quote)|"""
    r"""(?P<bare>(?!&&|;|#)(?:[^\s'"`;\\]|['"`;]\w|\\[^\s'"]){1,4000}))"""
)
_PROSE = lazy(r"(?:to|is|or|and|for|in|if|on|via|with|must|can|cannot|was|requires|expected|flag|option|argument)[.,]?")
_MOST_WORDS = 30


class _Command:
    """The words after a match, as one plain line."""

    def __init__(self, found: re.Match[str], most_words: int) -> None:
        self._text, self._places, self.line = found.string, [0], ""
        self._starts = [0]
        listed = _LISTED.match(self._text, found.end())
        place = listed.end() if listed else found.end()
        for _ in range(most_words):
            word = (_LIST_ITEM if listed else _SHELL_WORD).match(self._text, place)
            if not word or word[0].strip(" '\",") == found[0]:  # the next command has its own turn
                break
            place = word.end()
            parts = [name for name in ("flag", "quoted", "bare") if word.groupdict().get(name)]
            self.line += " " if parts else " ${unknown}"
            for name in parts:
                self._starts.append(len(self.line))
                self._places.append(word.start(name))
                self.line += word[name].replace(" ", _INNER_SPACE)

    def secret(self, pattern: str) -> Iterator[tuple[str, Span]]:
        """What the pattern's last group matches, and where in the text that is."""
        if (found := compiled(pattern).match(self.line)) and found.lastindex:
            start, end = found.span(found.lastindex)
            value = found[found.lastindex].replace(_INNER_SPACE, " ")
            index = max(index for index, each in enumerate(self._starts) if each <= start)
            place = self._places[index] + start - self._starts[index]
            if not is_placeholder(value):
                yield value, (place, place + end - start)


def _of_program(pattern: str, found: re.Match[str]) -> Iterator[Span]:
    return (span for _, span in _Command(found, _MOST_WORDS).secret(pattern))


def _after_user(found: re.Match[str]) -> Iterator[Span]:
    """Of any other program, where -p may as well be a port, a path or a partition."""
    spans = _Command(found, 3).secret(r" \S+ -[pP] ([^\s/]+)$")
    return (span for value, span in spans if looks_random(value, 10))


def _of_name(found: re.Match[str]) -> Iterator[Span]:
    name = "hub_token" if found["name"] == "token" else found["name"]
    for value, span in _Command(found, 1).secret(f" {_VALUE}"):
        is_usage = value.rstrip("],") == found["name"].upper().replace("-", "_") or re.fullmatch(r"[A-Z_]+\]+", value)
        if is_secret(name, value) and not (is_usage or _PROSE.fullmatch(value)):
            yield span


_NAMED = r"(?:pass\w*|pwd?|secret|key|token|auth|credentials?)"
FORMS = (
    *(
        Form(
            rf"""\b(?:{programs.replace(" ", "|")})(?:\.exe)?[ \t'"\\]""",
            rf"(?<![\w.-])(?:{programs.replace(' ', '|')})(?:\.exe)?(?![\w./-])",
            partial(_of_program, pattern),
        )
        for programs, pattern in _PROGRAMS.items()
    ),
    Form(
        rf"""-[\w.-]*{_NAMED}[ \t'"\\]""",
        rf"""(?<!option\(['"])(?:(?<![\w-])-|(?<![^\s'"]))-(?=\w)(?P<name>[\w.-]{{0,60}}?(?i:{_NAMED}))(?![\w-])""",
        _of_name,
    ),
    Form(r"""[ '"]-p[ '"]""", r"""(?<![^\s'"])(?:-[uU]|--user(?:name)?)(?![\w-])""", _after_user),
    Form("<<<", r"""(?:--pass\w{0,6}-stdin|--with-token|sudo -S|\blogin)\b[^<|]{0,200}<<< ?['"]?([^\s'"$][^\s'"]*)"""),
    # aws configure set, git config, a Dockerfile's ENV, IPython's %env
    Form(
        rf"""(?:set|setx|config|env|global)(?:['"], ['"]| ['"]?)[\w./:-]*{_NAMED}[ '"]""",
        rf"""(?:\b(?:configure|config|secret)['",]{{0,2}} ['"]?set|\bgit config(?: --\w+)?|\bsetenv|\bsetx|\bENV|%(?:set_)?env)"""
        rf"""['",]{{0,2}} ['"]?(?P<name>[\w./:-]{{0,80}}?(?i:{_NAMED}))(?![\w-])""",
        _of_name,
    ),
)  # fmt: skip
