"""Judges whether a name announces a secret, and whether the value beside it really is one."""

from __future__ import annotations

import re
from enum import IntEnum
from functools import lru_cache

MARK = re.compile(r"<redacted(?::[0-9a-f]+)?>")
NAME_HINTS = (
    "pass|pw|pswd|secret|token|key|auth|cred|sig|psk|cookie|salt|bearer|jwt|encrypt|code|pat(?![a-z])"
    r"|pin(?![a-z])|community|licen|header|x-(?<![a-z]x-)"
)


class Secrecy(IntEnum):
    NONE = 0
    IF_RANDOM = 1  # `key`, `auth`: as often a label's name or a mode as a secret
    ALWAYS = 2


_SECRET_ENDINGS = (
    *("password", "passwd", "passphrase", "passcode", "passkey", "pswd", "secret", "token", "authtok", "credential"),
    "apikey",
)
_SECRET_WORDS = frozenset("pass pwd pw psk creds masterauth".split())
# `rootpw`, `bindpass`, `srcstorepass`: a word that ends so is a password, if whose it is comes before. `bypass` is not.
_SHORT_PASSWORD = re.compile(
    "(?:admin|api|app|auth|bind|cert|db|ftp|key|ldap|login|mail|master|mysql|pg|priv|proxy|redis|require|root|smtp|ssh"
    "|store|user|vpn)(?:pass|pwd?)$"
)
_SECRET_PAIRS = frozenset(
    {
        *((kind, "pin") for kind in "card hsm key pkcs slot so tpm user".split()),
        *((kind, "community") for kind in "snmp trap read write ro rw".split()),
        *((kind, "bearer") for kind in "auth oauth xoauth".split()),
        *((kind, "code") for kind in "activation registration reg".split()),
    }
)
_DOUBTFUL_WORDS = frozenset("key keys auth salt pat jwt bearer encrypt code license licence".split())
_KINDS_OF_SECRET_KEY = frozenset(
    "access account activation admin api app application auth certificate client customer deploy enc encryption "
    "fastopen gossip heartbeat hmac ingest ingestion integration licence license master preshared priv private "
    "routing rss secret session shared signing subscription unseal wep write".split()
)
_KINDS_OF_PUBLIC_KEY = frozenset(
    "public pub gpg pgp recv authorized host kms cache object s3 tag label taint topology partition sort".split()
)
_FORMS = frozenset("b64 base64 data value hash hex string plain text raw".split())
# After a secret word, these say that the value is about the secret: `token_ttl`, `--password-file`.
_DESCRIPTORS = frozenset(
    "age algorithm arn audience audiences auth authentication backend bin cache command cmd config count days dir "
    "directory driver duration enable enabled encryption endpoint env expiration expire expires expiry fd field file "
    "filename files format header helper helpers host id ids image interval issuer kind label len length lifetime "
    "limit location manager max method min mode mount name names namespace param parameter path policy port process "
    "prompt provider providers ref region required retries role seconds server service sha256 size socket source "
    "stdin store strategy target timeout ttl type uri url user username version webhook".split()
)
_COLLECTIONS = frozenset("credentials creds passwords secrets tokens".split())
_HEADER = re.compile(r"(?i)x(?:-[a-z0-9]+)+")
_SECRET_HEADER_ENDINGS = frozenset("api auth authentication key session signature".split())
_PUBLIC_HEADER_WORDS = frozenset(
    "checksum commit correlation digest etag fingerprint hash idempotency match md org owner request revision sha "
    "tenant trace traceparent".split()
)
_SETTINGS = frozenset(
    "true false yes no on off none null nil ~ always never auto default optional required enabled disabled "
    "random prompt ask unset".split()
)
_WORD = re.compile(r"[A-Z]?[a-z]+(?:64|256)?|[A-Z]+(?![a-z])(?:64|256)?")
_VARIABLE = re.compile(r"\\?\$(?:\{[^{}]*\}|[A-Z_][A-Z0-9_]*(?![a-z])|[0-9@*](?!\w))|%\w+%|%[a-zA-Z](?!\w)")
_ANY_VARIABLE = re.compile(r"\\?\$[A-Za-z_]\w*")
_COMPUTED = re.compile(r"\\?\$\(|\\?`|\$?\{\{|\{%|<%|\$\{[^}]*\Z")
_PATH = re.compile(r"(?:[\w.-]+:|[-@])?(?:~|\.\.?|\$\{?\w+\}?|%\w)?/[a-z.$][\w.${}-]*(?:/[\w.@:*${}%-]*)*")
_PLAIN = re.compile(
    r"""[a-z][a-z0-9+.-]*://\S*                       # a URL's own secrets have their own rules
      | arn:aws\S*
      | (?:sha\d+|md5)[:-][\w+/=]+
      | v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?
      | \d:\d+\.\d[\d.]*-[\w.+~]+                     # a package's version, with its epoch
      | [\w./+-]+\.(?:tar(?:\.[a-z]{2,3})?|tgz|zip|rpm|deb|whl|jar)
      | \d{1,3} | (?:\d+(?:ms|[smhd])){1,3}
      | ssh-(?:rsa|ed25519)\ .*
      | [a-z0-9_./-]+\.(?:key|pem|crt|pub|gpg|asc|json|ya?ml|conf|txt|p12|service|socket|target)
      | (?:files|compat|sss)(?:\s.*)?                 # nsswitch.conf's `passwd:`
      | \W{1,3}
    """,
    re.X,
)
_CREDENTIAL_BY_NAME = re.compile(r"(?:Load|Import|Condition|Assert)Credential")  # systemd's
_AMOUNT = re.compile(r"(?i)(?:max|min|num)[\w-]{0,120}tokens$")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_OPAQUE = re.compile(r"[\w+/=.:~-]{12,}")
_LONG_RUN = re.compile(r"[A-Za-z0-9+/]{12,}")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")


@lru_cache(maxsize=4096)
def secrecy(name: str) -> Secrecy:
    """`DB_PASSWORD`, `apiKey` and `--join-token` announce secrets; `token_ttl` and `tlsPrivateKeyFile` do not."""
    words = [word.lower() for word in _WORD.findall(name)]
    if "for" in words[1:]:  # PASSWORD_FOR_SERVER
        del words[words.index("for", 1) :]
    while len(words) > 1 and words[-1] in _FORMS:
        words.pop()
    if not words or words[-1] == "nopasswd" or _CREDENTIAL_BY_NAME.match(name):
        return Secrecy.NONE
    if words[-1].endswith("authorization") or words[-1] == "cookie" or tuple(words[-2:]) in _SECRET_PAIRS:
        return Secrecy.ALWAYS
    for index in reversed(range(len(words))):
        word, before = words[index], words[index - 1] if index else ""
        if word in _DESCRIPTORS and not (word == "auth" and index == len(words) - 1):
            return Secrecy.NONE
        if word in _SECRET_WORDS or word.rstrip("s").endswith(_SECRET_ENDINGS) or _SHORT_PASSWORD.search(word):
            return Secrecy.ALWAYS
        if word.endswith("key") and (word[:-3] or before) in _KINDS_OF_SECRET_KEY:
            return Secrecy.ALWAYS
        if word == "keys" and index == len(words) - 1 and before in _KINDS_OF_SECRET_KEY:
            return Secrecy.ALWAYS
    if words[-1] in _DOUBTFUL_WORDS and _KINDS_OF_PUBLIC_KEY.isdisjoint(words):
        return Secrecy.ALWAYS if name.isupper() and words[-1] == "key" else Secrecy.IF_RANDOM
    is_public = not (_KINDS_OF_PUBLIC_KEY.isdisjoint(words) and _PUBLIC_HEADER_WORDS.isdisjoint(words))
    return Secrecy.IF_RANDOM if _HEADER.fullmatch(name) and not is_public else Secrecy.NONE


def _last_word(name: str) -> str:
    return "".join(_WORD.findall(name)[-1:]).lower()


def as_header(name: str) -> str:
    """Every vendor names its own header for a token. Most begin with `X-`, and the others are judged as if they did."""
    return name if _HEADER.fullmatch(name) else f"X-{name}"


def holds_headers(name: str) -> bool:
    return name.lower().endswith(("header", "headers"))


def inherited(parent: str | None, field: str) -> str | None:
    """The name by which a field under `parent` is judged, beside its own; None if only its own counts."""
    if not parent:
        return None
    if holds_headers(parent):
        return as_header(field)
    if field.lower().rstrip("s") in _FORMS:
        return parent
    if field == "registry" and parent.lower().endswith("credentials"):
        return None  # Bottlerocket's says where they are used.
    # kubelet's `authorization:` holds settings, and a header's holds a token.
    covers_fields = secrecy(parent) == Secrecy.ALWAYS and not parent.lower().endswith("authorization")
    return parent if covers_fields and not describes(field) else None


def names_a_table(heading: str) -> str | None:
    """The name that covers the settings under `[heading]`. `[secrets]` has secrets; `[token]` has settings of one."""
    name = None
    for part in re.sub(r""""[^"]*"|'[^']*'""", "", heading).split("."):
        is_collection = _last_word(part) in _COLLECTIONS or (
            _last_word(part) == "keys" and secrecy(part) == Secrecy.ALWAYS
        )
        name = part if is_collection or holds_headers(part) else inherited(name, part)
    return name


def describes(name: str) -> bool:
    """Whether a field under `credentials:` is about the secret, as `name` and `username` are."""
    word = _last_word(name)
    return word != "auth" and (word in _DESCRIPTORS or word == "key") and secrecy(name) != Secrecy.ALWAYS


def names_secret_file(path: str) -> bool:
    """`/etc/app/token`, `db_password.txt`, `/run/secrets/db`, `license.key`."""
    *folders, name = path.split("/")
    return secrecy(name) == Secrecy.ALWAYS or name.endswith((".key", "_key", "-key")) or "secrets" in folders[-1:]


def is_secret(name: str, value: str, *, expands: bool = False) -> bool:
    """Whether `value`, given to `name`, must be hidden. `expands` says that a shell would expand `$lower_case`."""
    level = secrecy(name)
    if level == Secrecy.NONE:
        # Vault's secret id is a secret; AWS's is the name of one.
        return name.lower().replace("-", "_").endswith(("secret_id", "secretid")) and bool(_UUID.fullmatch(value))
    if value.isdigit() and _AMOUNT.search(name):
        return False
    if level == Secrecy.IF_RANDOM and _HEADER.fullmatch(name):
        is_token = _last_word(name) in _SECRET_HEADER_ENDINGS or _holds_token(value)
        return is_token and is_literal(value, expands=expands)
    is_login = name.lower().endswith("auth") and ":" in value
    return (level == Secrecy.ALWAYS or is_login or looks_random(value)) and is_literal(value, expands=expands)


def is_literal(value: str, *, expands: bool = False) -> bool:
    """False for what only points at a secret (a variable, a command, a path, a URL), a switch, or a mark."""
    value = value.strip()
    if not value or value.lower() in _SETTINGS or MARK.search(value) or _COMPUTED.match(value):
        return False
    if len(value) > 1024:
        return True
    if _PLAIN.fullmatch(value) or (_PATH.fullmatch(value) and not (value[0] == "/" and _is_scrambled(value))):
        return False
    rest = _VARIABLE.sub("", value)
    if expands:
        rest = _ANY_VARIABLE.sub("", rest)
    return rest == value or sum(character.isalnum() for character in rest) >= 4


def looks_random(value: str) -> bool:
    return bool(_OPAQUE.fullmatch(value)) and _mean_run(value) < 3.2


def _holds_token(value: str) -> bool:
    """Stricter than `looks_random`, which an address or a date passes."""
    runs = (run for run in _LONG_RUN.findall(value) if not run.isdigit())
    return bool(_UUID.fullmatch(value)) or any(map(looks_random, runs))


def _is_scrambled(path: str) -> bool:
    """A base64 secret may begin with a slash."""
    return len(path) >= 16 and _mean_run(path) < 2.6 and sum(character.isupper() for character in path) >= 4


def _mean_run(value: str) -> float:
    """Words are long runs of one kind of character; random text changes kind every second or third."""
    runs = _RUN.findall(value)
    if len(value) >= 32 and not value.lower().strip("0123456789abcdef-"):
        return 1.0
    return sum(map(len, runs)) / len(runs) if runs else float("inf")
