"""The facts of a file or a command line. The format goes by the path, then by the content; lines are the fallback."""

import re
from functools import lru_cache, partial
from itertools import islice

from fleetdiff.parsers import values
from fleetdiff.parsers.documents import add_documents
from fleetdiff.parsers.encodings import clean
from fleetdiff.parsers.formats import settings, structured, tables
from fleetdiff.parsers.leaves import MAX_EMBEDDING, MAX_TEXT, Budget, Leaves, Parser, TooComplex, digest
from fleetdiff.parsers.lines import exact_lines, lines, meaningful
from fleetdiff.parsers.loaders import load_json, load_toml
from fleetdiff.parsers.shell.scripts import add_script, is_script

# The first pattern that is found in a file's path chooses its parser.
_BY_PATH: list[tuple[str, Parser]] = [
    (r"resolv\.conf\Z", tables.resolv),  # also under /run/systemd
    (r"\.(?:json|conflist)$", structured.json),
    (r"\.ya?ml$", structured.yaml),
    (r"/hosts\.toml$", structured.registry_hosts),
    (r"\.toml$", structured.toml),
    (r"^/proc/cmdline$|/kernel/cmdline$", tables.kernel_command_line),
    (r"^/proc/.+/cmdline$", values.command_line),
    (r"\.(?:service|socket|timer|target|mount|automount|slice|path|swap|link|network|netdev)$", settings.unit),
    (r"/systemd/.{1,300}\.conf$", settings.unit),
    (r"/sysctl\.d/|/sysctl\.conf$", tables.sysctl),
    (r"/modprobe\.d/|/modprobe\.conf$", tables.modprobe),
    (r"/modules-load\.d/|^/etc/modules$", tables.modules),
    (r"/hosts$", tables.hosts),
    (r"/fstab$", tables.fstab),
    (r"/limits\.d/|/limits\.conf$", tables.limits),
    (r"/sshd?_config(?:\.d/|$)|/(?:chrony|ntp)(?:\.conf$|\.d/|/.{1,300}\.(?:conf|sources)$)", tables.keywords),
    (r"/login\.defs$", tables.keywords),
    (r"/pam\.d/|/sudoers|/iptables|/nftables|/haproxy|/udev/rules\.d/", partial(lines, ordered=True)),
    (r"^/etc/(?:default|sysconfig)/[^/]+$|\.env$|/environment$|/os-release$|/ecs\.config$", settings.environment),
    (r"\.(?:ini|repo|cnf)$", settings.ini),
    (r"\.(?:py|rb|pl|lua)$", exact_lines),
]
_UNIT_SECTION = re.compile(r"\[(?:Unit|Service|Install|Socket|Timer|Mount|Slice|Match|Link|Network|Manager)\]")
_SECTION = re.compile(r"\[\[?[\w\"' .:/@-]{1,300}\]\]?\s*(?:#.*)?")
_ASSIGNMENT = re.compile(r"(?:export\s+)?[\w.\"/-]{1,200}\s*=")
_YAML_KEY = re.compile(r"(?:- +)?[\w.\"'/-]{1,200} *:(?:\s|$)|---|%YAML")
_LINES_SNIFFED = 20


def file_facts(path: str, text: str) -> dict[str, str]:
    """A value for each leaf of the file. Never raises, and never runs what it reads."""
    return parse_with(text, partial(parse_file, path), lambda text, out: lines(clean(text), out))


def command_facts(text: str) -> dict[str, str]:
    """`program`, `flag.NAME` for each flag, and `args` for the other arguments."""
    return parse_with(text, values.command_line, lines)


def parse_with(text: str, *parsers: Parser) -> dict[str, str]:
    """The facts of the first parser that stays within the limits; the text's hash if none does."""
    if len(text) <= MAX_TEXT:
        for parser in parsers:
            leaves = Leaves(Budget(), parse_file)
            try:
                parser(text, leaves)
            except (TooComplex, RecursionError):
                continue
            return leaves.facts()
    return {"sha256": digest(text)}


def parse_file(path: str, text: str, out: Leaves) -> None:
    text = clean(text)
    out.budget.spend(len(text))
    out.budget.embedding += 1
    if out.budget.embedding > MAX_EMBEDDING:
        lines(text, out)
    elif is_script(path, text):
        add_script(text, out)
    elif text.startswith("#!"):
        exact_lines(text, out)
    else:
        _parser_for(path)(text, out)
    out.budget.embedding -= 1


@lru_cache(maxsize=1024)
def _parser_for(path: str) -> Parser:
    return next((parser for pattern, parser in _BY_PATH if re.search(pattern, path[-300:])), _by_content)


def _by_content(text: str, out: Leaves) -> None:
    """For a file whose path does not tell its format."""
    sample = list(islice(meaningful(text, ("#", ";")), _LINES_SNIFFED))
    if not sample:
        return
    first = sample[0]
    if first.startswith("-----BEGIN "):
        tables.pem(text, out)
    elif _UNIT_SECTION.match(first):
        settings.unit(text, out)
    elif any(map(_SECTION.fullmatch, sample)) and any(map(_ASSIGNMENT.match, sample)):
        if not add_documents(load_toml(text, out.budget), out):
            settings.ini(text, out)
    elif first[0] in "{[":
        if not add_documents(load_json(text, out.budget), out):
            structured.yaml_or_lines(text, out)
    elif _ASSIGNMENT.match(first):
        has_arrays = any(line.endswith(("[", "]")) for line in sample)
        if not (has_arrays and add_documents(load_toml(text, out.budget), out)):
            settings.environment(text, out, last_wins=False)  # Here a name that is repeated may make a list.
    elif _YAML_KEY.match(first):
        structured.yaml_or_lines(text, out)
    elif first.startswith("--"):
        values.add_arguments(" ".join(meaningful(text)).split(), out)
    else:
        lines(text, out)
