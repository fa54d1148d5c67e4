"""What one command of a script does, as facts."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from fleetdiff.parsers.arguments import IN_ORDER, PACKAGE_MANAGERS, TOOLS, Flag, read_arguments, spell
from fleetdiff.parsers.encodings import as_text, from_base64, from_gzip
from fleetdiff.parsers.formats.tables import sysctl_name
from fleetdiff.parsers.leaves import digest, numbered
from fleetdiff.parsers.shell.downloads import Download, artefact_name, find_download
from fleetdiff.parsers.shell.expansion import unescaped
from fleetdiff.parsers.shell.recorder import Recorder
from fleetdiff.parsers.values import add_flags
from fleetdiff.parsers.words import basename, is_plain, join_words, split_words

Content = str | bytes
OVERWRITES = "--overwrite"  # in the trace: `ln -f` replaces a unit's file, which `systemctl mask` never does

_UNIT_VERBS = re.compile(r"(?:re)?(?:enable|start)|disable|(?:un)?mask|stop|reload|try-restart|reload-or-restart|kill")
_UNIT_TYPE = re.compile(r"\.(?:service|socket|timer|target|mount|automount|slice|path|swap)$")
_SYSTEM_PROGRAMS = re.compile(r"(?:/usr)?/s?bin/[^/]+")
_OPTIONS = {"e": "errexit", "u": "nounset", "x": "xtrace", "v": "verbose", "a": "allexport", "E": "errtrace"}
_MESSAGES = frozenset({"echo", "printf", "logger", "test", "[", "[["})


@dataclass(slots=True)
class Call:
    """One command, expanded."""

    words: list[str]
    source: str
    used: set[str]
    record: Recorder
    stdin: Content | None = None  # where it is known
    output: str | None = None  # the file that standard output goes to
    append: bool = False
    redirects: list[str] = field(default_factory=list)  # the others
    stdout: Content | None = None  # set by commands whose output is known
    then_writes: str | None = None  # the file that the pipeline ends in
    directory: str = ""  # the working directory, where it is known

    @property
    def program(self) -> str:
        return basename(self.words[0])

    def arguments(self) -> tuple[list[Flag], list[str]]:
        return read_arguments(self.words[1:], TOOLS.get(self.program))

    def path(self, path: str) -> str:
        self.record.budget.spend(len(self.directory))
        return posixpath.normpath(path if path.startswith(("$", "~")) else posixpath.join(self.directory, path))

    def act(self, key: str, value: str, traced: str | None = None) -> None:
        """`traced` is the value for the trace, where that is another. An empty one says that it only wraps the next."""
        self.record.add(key, value, self.source, self.used)
        self.record.step(key, value if traced is None else traced)
        self.record.last_action = value if key.startswith("command.") else key, self.used

    def write(self, path: str, content: Content, *, append: bool) -> None:
        path = self.path(path)
        if path.startswith("/proc/sys/") and (text := as_text(content)) is not None:
            self.act(f"sysctl.{sysctl_name(path.removeprefix('/proc/sys/'))}", " ".join(text.split()))
        elif path != "/dev/null":
            self.record.write(path, content, self.source, self.used, append=append)
            self.record.step(f"file.{path}")
            self.record.last_action = f"file.{path}", set()


def perform(call: Call) -> None:
    """Record the command. If its output is known and goes to no file, it is left in `call.stdout`."""
    handler = _HANDLERS.get(call.program)
    if handler and not call.redirects and handler(call):
        if call.output and call.stdout is not None:
            call.write(call.output, call.stdout, append=call.append)
            call.stdout = None
        elif call.output:
            call.record.add("command.redirect", f"{call.program} {_redirects(call)}", call.source, call.used)
    elif call.stdin is None and (download := find_download(call.program, call.words[1:])):
        _download(call, download)
    else:
        _fetched_script(call)
        _any_command(call)


def _fetched_script(call: Call) -> None:
    """`bash -c "$(curl URL)"` and `source <(curl URL)` download a script."""
    if call.program in ("sh", "bash", "eval", "source", ".") or call.words[0].startswith("$(curl"):
        for fetch in re.findall(r"[$<]\(((?:curl|wget) [^()|;]*+)\)", " ".join(call.words)):
            program, *words = split_words(fetch)
            for url in download.urls if (download := find_download(program, words)) else ():
                call.act(f"url.{artefact_name(url, None)}", url)


def _redirects(call: Call) -> str:
    operator = ">>" if call.append else ">"
    output = [f"{operator} {call.output}"] if call.output else []
    return " ".join(output + call.redirects)


def _download(call: Call, download: Download) -> None:
    output = download.output or call.output or call.then_writes
    how = f"{download.how} {_redirects(call)}".strip()
    for url in download.urls:
        name = artefact_name(url, output if len(download.urls) == 1 else None)
        call.act(f"url.{name}", url)
        call.record.add(f"command.download.{name}", how, call.source, call.used)
        if output:
            call.record.writes[call.path(output)] = f"url.{name}"


def _any_command(call: Call) -> None:
    program, words = call.program, call.words[1:]
    name = program if len(program) < 60 and re.fullmatch(r"[\w.+:\[-]+", program) else "run"
    if program in TOOLS:
        flags, others = call.arguments()
        if program in PACKAGE_MANAGERS:
            others[1:] = sorted(others[1:])  # The first is the verb.
        elif program == "mkdir":
            others.sort()
        elif program == "chmod" and others and re.fullmatch(r"[0-7]{3}", others[0]):
            others[0] = f"0{others[0]}"
        spelled = spell(flags, others)
    elif IN_ORDER.fullmatch(program):
        others, spelled = [word for word in words if not word.startswith("-")], join_words(words)
    else:
        flags, others = read_arguments(words)
        spelled = join_words(others)
        _record_flags(call, name, flags)
    key = f"command.{_skeleton(name, others)}"
    called = program if _SYSTEM_PROGRAMS.fullmatch(call.words[0]) else join_words(call.words[:1])
    call.act(key, " ".join(filter(None, [called, spelled, _redirects(call), _input(call, key)])))
    _note_writes(call, key, others)


def _skeleton(name: str, others: list[str]) -> str:
    """The program, with its subcommand or else the path that it works on."""
    if name in _MESSAGES:
        return "test" if name.startswith("[") else name
    if len(others) > 1 and re.fullmatch(r"[a-z][a-z-]{1,19}|s3|ec2", others[0]) and not name.endswith(".sh"):
        return f"{name}.{others[0]}"
    if name != "mkdir" and others and others[-1].startswith("/") and is_plain(others[-1]):
        return f"{name}.{others[-1]}"
    return name


def _record_flags(call: Call, name: str, flags: list[Flag]) -> None:
    if not flags:
        return
    leaves = call.record.leaves()
    own = []
    for flag, value in flags:
        if flag == "kubelet-extra-args" and value is not None:
            extra, others = read_arguments(split_words(value))
            if others:
                extra.append(("args", join_words(others)))
            add_flags(extra, leaves.under("kubelet"))
        else:
            own.append((flag, value))
    add_flags(own, leaves.under(numbered(name, call.record.programs)))
    call.record.add_all("flag.", leaves.facts(), call.source, call.used)


def _input(call: Call, key: str) -> str:
    """Known input is part of the command: a line as it is, a document as leaves of its own."""
    if call.stdin is None:
        return ""
    text = as_text(call.stdin)
    if text is None:
        return f"<<< sha256:{digest(call.stdin)}"
    if "\n" not in text.strip() or call.program.startswith(("python", "perl", "fdisk", "sfdisk", "gdisk", "patch")):
        return f"<<< {text.strip()}"
    leaves = call.record.leaves()
    leaves.parse_file("", text, leaves)
    call.record.add_all(f"{key}:", leaves.facts(), text, call.used)
    return ""


def _note_writes(call: Call, key: str, others: list[str]) -> None:
    writes = call.record.writes
    paths = [call.output] if call.output else []
    if call.program in ("cp", "mv", "install", "ln") or (call.program == "sed" and "-i" in call.words):
        paths += others[-1:]
    elif call.program == "tee":
        paths += others
    for path in paths:
        writes.setdefault(call.path(path), key)
    # What is downloaded to one place and then moved is still written by its URL.
    if call.program in ("cp", "mv", "install") and len(others) == 2 and (origin := writes.get(call.path(others[0]))):
        into_folder = others[1].endswith(("/", "bin"))
        writes[call.path(f"{others[1]}/{basename(others[0])}" if into_folder else others[1])] = origin


def _echo(call: Call) -> bool:
    words, options = call.words[1:], ""
    if words and re.fullmatch(r"-[neE]+", words[0]):
        options, words = words[0], words[1:]
    text = " ".join(words)
    call.stdout = (unescaped(text) if "e" in options else text) + ("" if "n" in options else "\n")
    return True


def _printf(call: Call) -> bool:
    if len(call.words) < 2 or call.words[1] == "-v":
        return False
    parts = re.split(r"%[sd]", unescaped(call.words[1]))
    values = call.words[2:]
    if any("%" in part.replace("%%", "") for part in parts) or (values and len(parts) == 1):
        return False
    slots = len(parts) - 1
    pieces = []
    for start in range(0, len(values), slots) if values else [0]:
        call.record.budget.spend(len(call.words[1]))
        filling = (values[start : start + slots] + [""] * len(parts))[:slots]
        pieces += [part.replace("%%", "%") + value for part, value in zip(parts, [*filling, ""], strict=True)]
    call.stdout = "".join(pieces)
    return True


def _cat(call: Call) -> bool:
    call.stdout = call.stdin if call.words[1:] in ([], ["-"]) else None
    return call.stdout is not None


def _decode(call: Call) -> bool:
    flags, others = call.arguments()
    decodes = ("d", None) in flags or call.program in ("gunzip", "zcat")
    if call.stdin is None or others not in ([], ["-"]) or not decodes:
        return False
    if call.program == "base64":
        call.stdout = from_base64(call.stdin)
    elif isinstance(call.stdin, bytes):
        call.stdout = from_gzip(call.stdin)
    return call.stdout is not None


def _tee(call: Call) -> bool:
    flags, paths = call.arguments()
    if call.stdin is None or not paths:
        return False
    for path in paths:
        call.write(path, call.stdin, append=("a", None) in flags)
    return True


def _install(call: Call) -> bool:
    flags, paths = call.arguments()
    if call.stdin is None or len(paths) != 2 or paths[0] != "/dev/stdin":
        return False
    call.write(paths[1], call.stdin, append=False)
    for name, value in flags:
        leaf = {"m": "mode", "o": "owner", "g": "group"}.get(name, name)
        setting = (value or "true").zfill(4) if name == "m" else value or "true"
        call.record.add(f"file.{call.path(paths[1])}:@{leaf}", setting, call.source, call.used)
    return True


def _on_units(call: Call, verb: str, units: list[str]) -> bool:
    for unit in sorted(units):
        call.act(f"systemctl.{unit if _UNIT_TYPE.search(unit) else unit + '.service'}", verb)
    return bool(units)


def _systemctl(call: Call) -> bool:
    flags, others = call.arguments()
    if not others or not _UNIT_VERBS.fullmatch(others[0]):
        return False
    return _on_units(call, f"{others[0]} {spell([flag for flag in flags if flag[0] != 'q'], [])}".strip(), others[1:])


def _service(call: Call) -> bool:
    if len(call.words) != 3:
        return False
    verb = {"on": "enable", "off": "disable"}.get(call.words[2], call.words[2])
    return bool(_UNIT_VERBS.fullmatch(verb)) and _on_units(call, verb, call.words[1:2])


def _link(call: Call) -> bool:
    match call.arguments()[1]:
        case ["/dev/null", path] if posixpath.dirname(path) == "/etc/systemd/system" and _UNIT_TYPE.search(path):
            overwrites = ("f", None) in call.arguments()[0]
            call.act(
                f"systemctl.{basename(path)}", "mask", f"mask --no-reload {OVERWRITES if overwrites else ''}".strip()
            )
            return True
    return False


def _sysctl(call: Call) -> bool:
    flags, settings = call.arguments()
    if not settings or not all("=" in setting for setting in settings) or {name for name, _ in flags} - set("wqe"):
        return False
    for setting in settings:
        name, _, value = setting.partition("=")
        call.act(f"sysctl.{sysctl_name(name.strip())}", " ".join(value.split()))
    return True


def _set(call: Call) -> bool:
    """`set -eu -o pipefail` in any of its spellings."""
    options = []
    words = iter(call.words[1:])
    for word in words:
        if not re.fullmatch(r"[-+][A-Za-z]+", word):
            return False
        for letter in word[1:]:
            options.append((next(words, "o") if letter == "o" else _OPTIONS.get(letter, letter), word[0] == "-"))
    for name, on in options:
        call.record.options[name] = on
        call.record.add(f"option.{name}", "on" if on else "off", call.source)
        if name not in ("xtrace", "verbose"):  # Where logging starts changes nothing else.
            call.record.step(f"option.{name}", "on" if on else "off")
    return bool(options)


_HANDLERS: dict[str, Callable[[Call], bool]] = {
    "echo": _echo,
    "printf": _printf,
    "cat": _cat,
    "tee": _tee,
    "install": _install,
    "systemctl": _systemctl,
    "ln": _link,
    "sysctl": _sysctl,
    "set": _set,
    **dict.fromkeys(("service", "chkconfig"), _service),
    **dict.fromkeys(("base64", "gzip", "gunzip", "zcat"), _decode),
}
