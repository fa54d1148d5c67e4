"""Secrets that only their place gives away: an argument of a known command, or all that a secret file holds."""

from __future__ import annotations

import re
from typing import Iterator

from fleetdiff_collector.redact import values
from fleetdiff_collector.redact.names import is_literal, names_secret_file
from fleetdiff_collector.redact.source import Source, Span

_ARGUMENTS = r"\b(?:[^\n|;&]|\\\r?\n){0,400}?[ \t]"
_WORD = r"[ \t]+\S{1,200}"
# Each pattern ends where the secret begins. It is compiled and run only on a text that holds its key, in any case.
_BEFORE_SECRET = {
    "login": rf"(?:docker|podman|nerdctl|buildah|skopeo|crane|oras|registry|az|oc|cf) +login{_ARGUMENTS}-p[ \t=]*",
    " login": r"(?:vault|wandb) +login[ \t]+(?![-\s])",
    "useradd": rf"useradd{_ARGUMENTS}-p[ \t=]*",
    "usermod": rf"usermod{_ARGUMENTS}-p[ \t=]*",
    "mongo": rf"mongo(?:sh)?{_ARGUMENTS}-p[ \t=]*",
    "sshpass": r"sshpass[ \t]+-p[ \t]*",
    "mysql": rf"mysql[a-z-]{{0,20}}{_ARGUMENTS}-p(?=\S)",
    "mariadb": rf"mariadb[a-z-]{{0,20}}{_ARGUMENTS}-p(?=\S)",
    "redis-cli": rf"redis-cli{_ARGUMENTS}-a[ \t]+",
    "ldap": rf"ldap[a-z]+{_ARGUMENTS}-w[ \t]+",
    "htpasswd": rf"htpasswd[ \t]+-\w{{0,9}}b\w{{0,9}}{_WORD}{_WORD}[ \t]+",
    "rabbitmqctl": rf"rabbitmqctl[ \t]+(?:add_user|change_password){_WORD}[ \t]+",
    "unseal": r"vault +operator +unseal[ \t]+(?![-\s])",
    " attach": r"(?:pro|ua) +attach[ \t]+(?![-\s])",
    "cloudflared": r"cloudflared +service +install[ \t]+(?![-\s])",
    "ipmitool": rf"ipmitool{_ARGUMENTS}-P[ \t]+",
    "zip ": rf"(?:un)?zip{_ARGUMENTS}-P[ \t]+",
    "ssh-keygen": rf"ssh-keygen{_ARGUMENTS}-[NP][ \t]+",
    "openssl ": rf"openssl{_ARGUMENTS}-[kK][ \t]+",
    "pass:": r"pass(?:in|out)?[ \t]+pass:",
    "gitlab-runner": rf"gitlab-runner +register{_ARGUMENTS}-[rt][ \t]+",
    "alias set": rf"mc +alias set{_WORD}{_WORD}{_WORD}[ \t]+",
    "curl": rf"""curl{_ARGUMENTS}-b[ \t]+(?=["']?[\w.-]{{1,80}}=)""",
    "cert": rf"curl{_ARGUMENTS}(?:-E|--(?:proxy-)?cert)[ \t]+(?!pkcs11:)[\w./~$-]{{1,200}}:",
    "sqlplus": r"sqlplus(?:[ \t]+-\w{1,20}){0,9}[ \t]+\w{1,80}/(?=[^\s@])",
    "put-parameter": rf"put-parameter{_ARGUMENTS}--value[ \t=]+",
    "identified": r"(?i:identified +(?:with +\w+ +)?by) +(?=')",
    "password ": r"(?i:password) +(?=')",
    "community": r"r[ow]community6?[ \t]+",  # snmpd.conf
    "psk": r'PSK[ \t]+(?=")',  # ipsec.secrets
    "honeycomb": r"x-honeycomb-team[=:] ?",
    "securestring": r"ConvertTo-SecureString +(?:-String +)?(?![-\s])",
    "debconf-set": r"(?<=/)[\w-]{1,80}[ \t]+password[ \t]+(?=[^\n]{1,300}debconf-set-selections)",
}
HINTS = "|".join((*_BEFORE_SECRET, "--user|creds|ctr |ctl |smbclient|realm |adcli|kinit|cryptsetup"))

_USER_AND_PASSWORD = re.compile(
    r"""(?<!\S)(?:-[A-Za-z]{0,6}[uU]|--(?:proxy-)?user|--(?:src-|dest-)?creds)[ \t=]*(["']?)[\w.@${}\\-]{1,200}[:%]"""
)
_TAKES_USER_AND_PASSWORD = re.compile(r"\b(?:curl|ctr|crictl|skopeo|smbclient|etcdctl)\b")
# A line of curl's config, also where `echo` writes it.
_LOGIN_OPTION = re.compile(
    r"""(?:^[ \t#]{0,40}|(?<=["'])|(?<=\\n))(?P<option>(?:--)?(?:proxy-)?user|-[uU])(?P<separator>[ \t=:]{1,40})"""
    r"""(?P<quote>(?P<quoted>\\?["'])?)(?P<user>[\w.@${}\\+-]{0,200}):"""
    r"""(?P<password>(?!//)\S{1,512}?|(?(quoted)(?!//)[^\n"']{1,512}|(?!)))"""
    r"""(?P=quote)(?=[ \t]{0,40}\r?$|["']|\\n|[ \t]#)""",
    re.M,
)
LOGIN_HINT = re.compile(r"(?:user|-u)[ \t=:]{1,40}[^\s:]{0,200}:")
_USUAL_GROUP = re.compile(r"\d{1,5}|adm|daemon|docker|nobody|nogroup|root|staff|users|wheel|www-data")
_GROUP_NAME = re.compile(r"[a-z_-]{1,32}")
_QUALIFIED_USERS = ("system", "arn")  # Kubernetes' and AWS's names hold colons.
_STRING = r"""(?:"(?P<double>[^"\n]{1,4096})"|'(?P<single>[^'\n]{1,4096})'|(?P<bare>[^\s"'|<>;&]{1,4096}))"""
_ECHO = re.compile(
    rf"""\b(?:echo|printf)(?:[ \t]+-[neE]+|[ \t]+["']?%s(?:\\n)?["']?)?[ \t]+{_STRING}[ \t]*"""
    r"(?=(?P<sink>[|>](?:[^\n;&]|\\\n){1,300}))"
)
_HERE_STRING = re.compile(rf"<<<[ \t]*{_STRING}")
_READS_PASSWORD = re.compile(
    r"chpasswd|passwd[ \t]+--stdin|-(?:password|token)-stdin|--with-token|passphrase-fd|\bpasswd \w"
    r"|\b(?:realm|adcli) join|\bkinit\b|\bcryptsetup\b"
)
_REDIRECTION = re.compile(r"""(?:>|\btee(?:[ \t]+-a)?)[ \t]*["']?([\w./~${}-]{1,200})""")
_HERE_DOCUMENT = re.compile(r"""<<-?[ \t]*["']?(\w{1,40})["']?([^\n]{0,200})\n[ \t]*(\S{1,4096})\r?\n[ \t]*\1\b""")
_WRITTEN_PATH = re.compile(r"""^([ \t]*(?:- +)?)path:[ \t]*["']?([^\s"']+)""", re.M)
_CONTENT = re.compile(
    r"""^[ \t]*(?:- +)?content:[ \t]*(?:[|>][-+]?\s+)?["']?([^\s"']+)["']?\r?$(?!\n[ \t]+\S+\r?$)""", re.M
)
_CHPASSWD = re.compile(r"^([ \t]*)chpasswd:|\bchpasswd[ \t]*<<(?!<)", re.M)
_ACCOUNT_LINE = re.compile(r"""^[ \t]*(?:- +)?["']?[\w.-]+:([^\s"']\S*?)["']?\r?$""", re.M)
_PGPASS = re.compile(r"^[ \t]*[\w.*-]+:(?:\d{4,5}|\*):[A-Za-z*][\w*-]*:[A-Za-z*][\w.*-]*:(\S+)\r?$", re.M)
# Postfix's sasl_passwd.
_RELAY_LOGIN = re.compile(r"""\[[\w.-]{1,200}\]:\d{2,4}[ \t]+[\w.@+-]{1,200}:([^\s"']+)""")


def arguments(source: Source) -> Iterator[Span]:
    text = source.text
    lowered = text.lower()
    for pattern in (pattern for key, pattern in _BEFORE_SECRET.items() if key in lowered):
        done = 0
        for match in re.finditer(rf"\b{pattern}", text):
            if match.end() >= done:
                for span in values.word(source, match.end(), ""):
                    done = span.end
                    yield span
    for match in _USER_AND_PASSWORD.finditer(text):
        command = text[max(0, match.start() - 600) : match.start()].replace("\\\n", " ").rpartition("\n")[2]
        if not _TAKES_USER_AND_PASSWORD.search(command):
            continue  # docker run --user 1000:1000
        closing = text.find(match.group(1), match.end(), match.end() + 512)
        if match.group(1) and closing > match.end():
            yield from values.secret_part(source, match.end(), closing, "", match.group(1))
        elif not match.group(1):
            yield from values.word(source, match.end(), "")


def login_options(source: Source) -> Iterator[Span]:
    """`user = "name:password"`. A container's `user: name:group` looks the same, so what may be a group is kept."""
    for match in _LOGIN_OPTION.finditer(source.text):
        option, separator, quote, user, password = match.group("option", "separator", "quote", "user", "password")
        is_of_a_container = ":" in separator or option.startswith("-")
        is_group = password == user or _USUAL_GROUP.fullmatch(password)
        if user in _QUALIFIED_USERS and (":" in password or ":" in separator):
            continue
        if "proxy" in option or not (is_group or (is_of_a_container and _GROUP_NAME.fullmatch(password))):
            yield from values.secret_part(source, *match.span("password"), "", quote)


def standard_input(source: Source) -> Iterator[Span]:
    """`echo x | docker login --password-stdin`, `echo x > /etc/app/token`, and the same with `<<`."""
    text = source.text
    for match in _ECHO.finditer(text):
        yield from _fed(source, match.span(_string_group(match)), match.group("sink"))
    for match in _HERE_STRING.finditer(text):
        yield from _fed(source, match.span(_string_group(match)), source.line_before(match.start()))
    for match in _HERE_DOCUMENT.finditer(text):
        yield from _fed(source, match.span(3), source.line_before(match.start()) + match.group(2))


def _string_group(match: re.Match[str]) -> str:
    return next(name for name in ("double", "single", "bare") if match.group(name))


def _fed(source: Source, span: tuple[int, int], command: str) -> Iterator[Span]:
    start, end = span
    value = source.text[start:end]
    writes_secret_file = any(map(names_secret_file, _REDIRECTION.findall(command)))
    if "chpasswd" in command:
        yield from values.secret_part(source, start + value.find(":") + 1, end, "")
    elif _READS_PASSWORD.search(command) or (writes_secret_file and is_bare_secret(value)):
        yield from values.secret_part(source, start, end, "")


def is_bare_secret(content: str) -> bool:
    """Whether a secret file's content is the secret itself, not settings that the other rules read."""
    return len(content.split()) == 1 and "=" not in content.strip().rstrip("=") and is_literal(content)


def written_files(source: Source) -> Iterator[Span]:
    """A `write_files` item whose path names a secret and whose content is one word."""
    text = source.text
    for match in _WRITTEN_PATH.finditer(text):
        if not names_secret_file(match.group(2)):
            continue
        dash = "\n" + " " * (len(match.group(1)) - 2) + "- "
        first = text.rfind(dash, max(0, match.start() - 4096), match.end())
        last = text.find(dash, match.end(), match.end() + 4096)
        content = _CONTENT.search(text, max(first, match.start() - 4096, 0), last if last > 0 else match.end() + 4096)
        if content and is_bare_secret(content.group(1)) and content.group(1)[0] not in "|>":
            yield Span(*content.span(1))


def account_lists(source: Source) -> Iterator[Span]:
    """The `user:password` lines of chpasswd, as a command or as cloud-init's module, and of `.pgpass` and Postfix."""
    text = source.text
    last = 0
    for match in _CHPASSWD.finditer(text):
        if match.start() < last:
            continue
        if match.group(1) is None:
            last = source.line_end(match.end())
            while line := _ACCOUNT_LINE.match(text, last + 1):
                last = line.end()
        else:
            last = values.block(source, match.end(), len(match.group(1)))[1]
        for line in _ACCOUNT_LINE.finditer(text, match.end(), last):
            yield from values.secret_part(source, *line.span(1), "")
    for match in (*_PGPASS.finditer(text), *_RELAY_LOGIN.finditer(text)):
        yield from values.secret_part(source, *match.span(1), "")
