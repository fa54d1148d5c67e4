"""Commands that fetch something, and what to call the thing that they fetch."""

import re
from dataclasses import dataclass

from fleetdiff.parsers.arguments import TOOLS, read_arguments, spell
from fleetdiff.parsers.words import MARK, PLACE, basename

_SCHEME = re.compile(r"[a-z][a-z0-9+]{1,15}://")
_EXTENSION = re.compile(r"(?:\.(?:tar|t?gz|t?xz|bz2|zst|zip|rpm|deb|sh|bin|run|py|whl|jar|git|tmp|ya?ml|json)){1,9}$")
_UNKNOWN = re.compile(rf"\$\{{[^}}]{{0,200}}\}}|\$\(.{{0,200}}\)|{MARK.pattern}")
_PLATFORM = re.compile(r"(?i)(?<![a-z])(?:linux|amd64|x86[-_]64|x64|arm64|aarch64|noarch|latest|stable)(?![a-z])")
_VERSION = re.compile(r"(?i)(?:^|[-_.])(?:v?\d|[0-9a-f]{8,}(?![a-z])).*|\d+\.\d.*")
_SENDING = frozenset({"d", "F", "T", "data-binary", "data-raw", "data-urlencode", "json", "post-data", "post-file"})
_STANDARD_OUTPUT = (None, "-", "/dev/stdout", "/dev/null")
_INSTALLERS = frozenset({"rpm", "yum", "dnf", "zypper", "pip", "pip3", "kubectl"})


@dataclass(frozen=True, slots=True)
class Download:
    urls: list[str]
    output: str | None  # None where it goes to standard output
    how: str  # the command without its URLs


def find_download(program: str, words: list[str]) -> Download | None:
    if program in ("curl", "wget"):
        return _web_download(program, words)
    flags, others = read_arguments(words)
    match [program, *others]:
        case ["aws", "s3", "cp" | "sync", url, output] | ["gsutil", "cp", url, output] if _SCHEME.match(url):
            how = f"{program} {' '.join(others[:-2])} {spell(flags, ['URL', output])}"
            return Download([url], _output_path(output, url), how)
        case ["git", "clone", url, *place]:
            return Download([url], place[0] if place else basename(url), f"git clone {spell(flags, ['URL', *place])}")
    if program in _INSTALLERS and (urls := [word for word in words if _SCHEME.match(word)]):
        return Download(urls, None, " ".join([program, *("URL" if _SCHEME.match(word) else word for word in words)]))
    return None


def _web_download(program: str, words: list[str]) -> Download | None:
    flags, urls = read_arguments(words, TOOLS[program])
    urls += [value for name, value in flags if name == "url" and value]
    flags = [flag for flag in flags if flag[0] != "url"]
    others = []
    if any(map(_SCHEME.match, urls)):  # The rest are then values of flags that we do not know.
        urls, others = list(filter(_SCHEME.match, urls)), [word for word in urls if not _SCHEME.match(word)]
    given = dict(flags)
    if not urls or _SENDING & given.keys() or given.get("X", "GET") != "GET":
        return None
    output = given.get("o" if program == "curl" else "O")
    if output is None and (program == "wget" or "O" in given):
        folder = given.get("output-dir" if program == "curl" else "P")
        output = f"{folder}/" if folder else "."
    return Download(urls, _output_path(output, urls[0]), f"{program} {spell(flags, [*others, 'URL'])}")


def _output_path(output: str | None, url: str) -> str | None:
    if output is None or output in _STANDARD_OUTPUT:
        return None
    name = basename(url.partition("?")[0])
    if output in (".", "./"):
        return name
    return f"{output.rstrip('/')}/{name}" if output.endswith("/") else output


def artefact_name(url: str, output: str | None) -> str:
    """A name that outlasts a change of host, version or architecture: `cni-plugins`, `kubelet`."""
    segments = _SCHEME.sub("", url[:2000].partition("?")[0], count=1).split("/")
    for candidate in [basename(output or ""), *segments[:0:-1], segments[0].partition(".")[0]]:
        name = candidate[:200]
        for varying in (_EXTENSION, _UNKNOWN, _PLATFORM, PLACE, _VERSION):
            name = varying.sub("", name)
        name = re.sub(r"[^A-Za-z0-9_.]+", "-", name).strip("-_.")
        if name:
            checksum = re.search(r"\.(sha\d*(?:sum)?|md5|asc|sig)$", candidate)
            return f"{name}.{checksum[1]}" if checksum and not name.endswith(checksum[0]) else name
    variable = re.search(r"\$\{(\w+)", url[:2000])
    return variable[1].lower().removesuffix("_url") if variable else "download"
