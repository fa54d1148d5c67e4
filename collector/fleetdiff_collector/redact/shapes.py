"""Secrets that their own shape gives away, wherever they stand."""

from __future__ import annotations

import re
from typing import Iterator

from fleetdiff_collector.redact import values
from fleetdiff_collector.redact.names import looks_random
from fleetdiff_collector.redact.source import Source, Span

_TOKEN = re.compile(
    r"""(?:(?<![\w-])|(?<=\\n))(?:
        (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b
      | (?:IQoJb3JpZ2lu|FwoGZXIvYXdz|FQoGZXIvYXdz)[A-Za-z0-9+/=]{40,}         # AWS session tokens
      | (?:gh[pousr]|github_pat|npm|hf|dckr_pat|do[opr]_v1|shp(?:at|ss)|whsec|glsa|glc|[sr]k_(?:live|test))_
            (?=[a-z_]{0,40}[A-Z0-9])[\w-]{20,}
      | (?:gl(?:pat|rt|dt|ptt)|xox[abeprs]|xapp|tskey|sk|pypi|NRAK)-(?=[a-z-]{0,40}[A-Z0-9])[\w-]{20,}(?![\w@-])
      | AKCp[A-Za-z0-9]{60,} | cmVmdGtu[A-Za-z0-9]{50,}                       # JFrog
      | AIza[\w-]{35}
      | ya29\.[\w.-]{20,}
      | hv[sbr]\.[\w-]{20,}
      | SG\.[\w-]{16,}\.[\w-]{16,}
      | AGE-SECRET-KEY-1[A-Z0-9]{20,}
      | SWMTKN-1-[a-z0-9-]{20,}
      | K10[0-9a-f]{64}::\w+:[\w.]+                                           # k3s and RKE2
      | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w.-]*                                      # JSON Web Tokens
      | eyJhIjoi[A-Za-z0-9+/]{40,}={0,2}                                      # Cloudflare tunnels
      | (?<![./])(?=[a-z0-9]{6}\.[a-z]{0,15}[0-9])[a-z0-9]{6}\.[a-z0-9]{16}(?![\w./-])  # Kubernetes bootstrap tokens
    )""",
    re.X,
)
_PASSWORD_HASH = re.compile(
    r"\\?\$(?:[156y7]|2[abxy]|apr1|argon2id?)\\?\$(?=[\w./=,+-]{2,40}\\?\$)[\w./=,+$\\-]{16,}\w"
)
_WEBHOOK = re.compile(
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks"
    r"|\.office\.com/webhook(?:b2)?|hc-ping\.com)/([\w/@-]{16,})|api\.telegram\.org/bot(\d+:[\w-]{20,})"
)
_BEARER = re.compile(r"\b[Bb]earer[ \t]+([\w.~+/=-]{12,})")
_USER_INFO = re.compile(
    r"""://(?:[^\s/:"'?#]{0,200}:(?!\d{1,5}[/?#,])"""
    r"""(?P<password>[^\s"',]{1,200}?(?=@[\w.-]{1,200}:\d{2,5}/?(?![^\s"',]))|[^\s"'/]{1,512}|[^\s"'@]{1,200})"""
    r"""|(?P<token>[\w.%~-]{16,512}))@(?=[\w\[$])"""
)
_GO_DSN = re.compile(r"""(?<![\w.-])[\w.-]{1,64}:([^\s"'@]{1,200})@(?:tcp|unix)\(""")
_PEM_EDGE = re.compile(r"-{4,5} ?(BEGIN|END) ([A-Z0-9a-z ]{3,60}?) ?-{4,5}")
_PEM_BODY = re.compile(r"(?:(?:\s|\\[nr]){1,80}(?:[A-Za-z0-9+/=]{16,}|[\w-]{1,20}: [\w,-]{1,80}))+")
_PUBLIC_PEM = ("CERTIFICATE", "PUBLIC", "PARAMETERS", "CRL", "SIGNATURE", "SIGNED")

HINTS = (
    r"akia|asia|abia|acca|gh[pousr]_|npm_|hf_|_v1_|shp|whsec|gl[a-z]{1,3}[_-]|k_live|k_test|xox|xapp|sk-|pypi-|nrak|aiza"
    r"|ya29|hv[sbr]\.|sg\.|swmtkn|eyj|\.[a-z0-9]{16}|[$@]|hook|hc-ping|telegram|begin |akcp|cmvmdgtu"
)


def tokens(source: Source) -> Iterator[Span]:
    text = source.text
    for pattern in (_TOKEN, _PASSWORD_HASH):
        for match in pattern.finditer(text):
            yield Span(*match.span())
    for match in _WEBHOOK.finditer(text):
        yield Span(*match.span(match.lastindex or 0))
    for match in _BEARER.finditer(text):
        if looks_random(match.group(1)):
            yield Span(*match.span(1))


def url_credentials(source: Source) -> Iterator[Span]:
    if "@" not in source.text:
        return
    for match in _USER_INFO.finditer(source.text):
        if match.group("password"):
            if not source.text.startswith("@sha256:", match.end() - 1):  # docker://name:tag@sha256:…
                yield from values.secret_part(source, *match.span("password"), "")
        elif looks_random(match.group("token")):
            yield Span(*match.span("token"))
    for match in _GO_DSN.finditer(source.text):
        yield from values.secret_part(source, *match.span(1), "")


def pem_blocks(source: Source) -> Iterator[Span]:
    """Every armoured block but the public ones. One that is cut short ends where its base64 does."""
    edges = list(_PEM_EDGE.finditer(source.text))
    for edge, following in zip(edges, [*edges[1:], None]):
        if edge.group(1) == "END" or any(word in edge.group(2) for word in _PUBLIC_PEM):
            continue
        if following and following.group(1) == "END":
            yield Span(edge.start(), following.end())
        elif body := _PEM_BODY.match(source.text, edge.end()):
            yield Span(edge.start(), body.end())
