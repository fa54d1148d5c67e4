"""What a key or a value says about itself: an opaque id, a version, a time."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from fleetdiff.model.keys import Key
from fleetdiff.sections.files import HASH, is_file
from fleetdiff.sections.kernel import RELEASE
from fleetdiff.sections.registry import home

ID = "⟦id⟧"
TIME = "⟦time⟧"

_LONGEST_READ = 20_000
_MOST_OUTLINES = 30
_HEX = r"(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]"
_OPAQUE = re.compile(
    r"<redacted(?::\w+)?>"
    r"|(?<![a-z0-9])(?:"
    r"[0-9a-f]{8}(?:(?:-|\\x2d)[0-9a-f]{4}){3}(?:-|\\x2d)[0-9a-f]{12}"
    r"|(?:[0-9a-f]{2}:){5}[0-9a-f]{2}"
    r"|(?<=[a-z]-)0[0-9a-f]{16}"
    rf"|{_HEX}{{8,}}"
    r"|\d{12}"
    r")(?![a-z0-9])",
    re.IGNORECASE,
)
_BLOB = re.compile(r"[A-Za-z0-9+/]{40,}={0,2}")
_IN_AN_ID = "[A-Za-z0-9+/=]"
_LONG_WORD = re.compile(r"[A-Za-z0-9]{10,}")
_PEM = re.compile(r"-----BEGIN [A-Z ]+-----.*?(?:-----END [A-Z ]+-----|\Z)", re.DOTALL)
# AWS ends these names with a random part too short to tell by itself.
_GENERATED_HOST = re.compile(r"\.[a-z]{2}\d(?=\.[^.]+\.eks\.amazonaws)|-\d{6,10}(?=\.[^.]+\.elb\.amazonaws)")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = r"\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d))?"
_TIME = re.compile(
    rf"(?:[A-Z][a-z]{{2}},? )?(?:\d{{4}}[-/]\d\d[-/]\d\d[T _]{_CLOCK}|\d?\d {_MONTH} \d{{4}} {_CLOCK}"
    rf"|{_MONTH} +\d?\d {_CLOCK}(?: \d{{4}})?)|(?<!\d)\d{{8}}T\d{{6}}Z?"
)
_TIME_OF_DAY = re.compile(r":\d\d|T\d{6}")  # far quicker to find
_DAY_OR_EPOCH = re.compile(r"\d{4}-\d\d-\d\d|1[5-9]\d{8}(\d{3}|\.\d+)?")
IPV4 = re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?![\d.]*\d)")

_VERSION_WORDS = frozenset(
    "sha sha1 sha256 sha512 sha256sum md5 checksum digest hash version image ami commit revision rev ref release "
    "build".split()
)
_ID_WORDS = frozenset(
    "uid token secret password passwd key keys credential credentials cert certs certificate crt pem ca uuid guid id "
    "arn serial kubeconfig fingerprint nonce salt seed pki authority iqn initiatorname hostid".split()
)
_TIME_WORDS = frozenset("time timestamp date at ts epoch since generated created updated modified started last".split())
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*")
_COMMIT_IN_PATH = re.compile(
    rf"(?m)^(?>.*?://[^/]{{1,300}}+/).*(?<![0-9a-z-]){_HEX}{{7}}(?:[0-9a-f]{{0,5}}|[0-9a-f]{{33}})(?![0-9a-z-])"
)


def words(text: str) -> list[str]:
    """`clusterDNS`, `cluster-dns` and `CLUSTER_DNS` all give cluster, dns."""
    return [word.lower() for word in _WORD.findall(text)]


def name_of(key: Key) -> str:
    """The part of a key that says what the value is."""
    if is_file(key) and key.detail:
        return key.entry
    return key.leaf or key.detail or key.entry


@lru_cache(maxsize=4096)
def names_an_id(key: Key) -> bool:
    """A token, a certificate or an id; for a hash or a bare line, the file of one."""
    if home(key).holds_versions:
        return False
    name = key.entry if is_file(key) and key.leaf.startswith(("line", "pem")) else name_of(key)
    named = words(name)
    if is_file(key) and name == key.entry:
        return not _ID_WORDS.isdisjoint(named)
    if named[-2:] == ["config", "hash"]:
        return True  # of a document that names its own cluster, as kops writes one
    return not _ID_WORDS.isdisjoint(named[-2:]) and (_VERSION_WORDS.isdisjoint(named[-2:]) or "cert" in named)


def names_a_version(key: Key, value: str) -> bool:
    """Versions, checksums and images may look opaque, but they must be the same everywhere."""
    if (by_its_name := _is_named_as_a_version(key)) is not None:
        return by_its_name
    return "@sha256:" in value or "sha256sum" in value or bool(_COMMIT_IN_PATH.search(value[:2000]))


@lru_cache(maxsize=4096)
def _is_named_as_a_version(key: Key) -> bool | None:
    """None where only its value can tell."""
    if home(key).holds_versions or key.text == RELEASE:
        return True
    if names_an_id(key):
        return False
    return key.detail == HASH or not _VERSION_WORDS.isdisjoint(words(name_of(key))[-2:]) or None


@lru_cache(maxsize=8192)
def without_ids(text: str) -> str:
    if len(text) > _LONGEST_READ:
        return ID if text.startswith("-----BEGIN") or _BLOB.fullmatch(text) else text
    text = _GENERATED_HOST.sub(ID, _PEM.sub(ID, text))
    text = _LONG_WORD.sub(_id_if_random, _OPAQUE.sub(ID, _BLOB.sub(_id_if_random, text)))
    return re.sub(rf"{ID}(?:[\s+/=_-]*{ID})+", ID, text)


def outlines(texts: Iterable[str]) -> dict[str, str]:
    """Each text without its ids. One id in fifty looks like a number or a word, and is known by its neighbours."""
    found = {text: without_ids(text) for text in texts}
    lengths: dict[str, set[int]] = {}
    for text, outline in found.items():
        lengths.setdefault(outline, set()).add(len(text))
    counts = Counter(found.values())
    usual = sorted((each for each in counts if ID in each and len(each) < 1000), key=lambda each: (-counts[each], each))
    for outline in usual[:_MOST_OUTLINES]:
        pieces = outline.split(ID)
        if len(pieces) > 4 or outline not in found.values():
            continue
        first, *middle, last = map(re.escape, pieces)
        # The earliest place for each piece is the best, so none is tried again.
        pattern = re.compile(first + "".join(f"(?>{_IN_AN_ID}+?{each})" for each in middle) + f"{_IN_AN_ID}+{last}")
        for text, own in found.items():
            is_rarer = own != outline and counts[own] <= counts[outline]
            if is_rarer and len(text) in lengths[outline] and pattern.fullmatch(text):
                found[text] = outline
    return found


def without_times(key: Key, text: str) -> str:
    if _DAY_OR_EPOCH.fullmatch(text) and not _TIME_WORDS.isdisjoint(words(name_of(key))):
        return TIME
    return _TIME.sub(TIME, text) if len(text) <= _LONGEST_READ and _TIME_OF_DAY.search(text) else text


def _id_if_random(match: re.Match[str]) -> str:
    return ID if _looks_random(match[0]) else match[0]


def _kind_of(character: str) -> str:
    if character.isdigit():
        return "digit"
    return "letter" if character.islower() else "capital"


def _looks_random(token: str) -> bool:
    """Words and paths change between letters, capitals and digits seldom; random text does so all the time."""
    kinds = [_kind_of(character) for character in token if character.isalnum()]
    changes = sum(one != other and (one, other) != ("capital", "letter") for one, other in pairwise(kinds))
    if len(token) >= 40:
        return changes >= len(kinds) / 4 and token.count("/") < len(token) / 10
    return "digit" in kinds and changes >= max(4, len(kinds) / 4)
