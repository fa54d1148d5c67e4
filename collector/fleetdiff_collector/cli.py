"""The `fleetdiff-collector` command."""

from __future__ import annotations

import json
import os
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence

from . import __version__, settings
from .collector import Collector
from .delivery.errors import DeliveryError
from .delivery.keys import load_key
from .errors import Unreadable, describe
from .redact import Redactor

EXAMPLES = """examples:
  sudo fleetdiff-collector snapshot --label environment=train > node.json
  sudo fleetdiff-collector run --server https://fleetdiff.example.com"""


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    options = _parser(with_delivery=arguments[:1] != ["snapshot"]).parse_args(arguments)
    try:
        collector = Collector(_settings(options))
        if options.command == "snapshot":
            return _snapshot(options, collector)
        from .delivery import command

        return command.run(options, collector)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit complains again.
        return 0
    except (ValueError, OSError, Unreadable, DeliveryError) as error:
        print(f"fleetdiff-collector: {describe(error) if isinstance(error, OSError) else error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser(with_delivery: bool) -> ArgumentParser:
    parser = ArgumentParser(
        prog="fleetdiff-collector",
        description="Reads this node's configuration and health, and redacts its secrets.",
        epilog=EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    snapshot = commands.add_parser("snapshot", help="print one snapshot, exactly as it would be sent")
    settings.add_arguments(snapshot)
    snapshot.add_argument("--pretty", action="store_true", help="indent the JSON (the default on a terminal)")
    if with_delivery:
        from .delivery import command  # TLS and HTTP would double the start-up time of `snapshot`.

        run = commands.add_parser("run", help="check in with the service, again and again")
        command.add_arguments(run)
        settings.add_arguments(run)
    return parser


def _settings(options: Namespace) -> settings.Settings:
    loaded = settings.load(options)
    options.key_file = loaded.key_file
    if options.command == "run":
        known = settings.KEYS | (vars(options).keys() - {"command", "root", "config", "label", "file", "binary"})
        for key in sorted(loaded.raw.keys() - known):
            path = options.config or settings.CONFIG_PATH
            raise settings.SettingsError(f"{path}: unknown setting {key!r}; known are {', '.join(sorted(known))}")
    # Only on request: a first look over ssh leaves nothing behind.
    if options.state_dir or "state_dir" in loaded.raw:
        loaded.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return loaded


def _snapshot(options: Namespace, collector: Collector) -> int:
    snapshot = collector.snapshot(Redactor(load_key(options, collector.settings.state_dir)))
    pretty = options.pretty or sys.stdout.isatty()
    print(json.dumps(snapshot, indent=2) if pretty else json.dumps(snapshot, separators=(",", ":")), flush=True)
    return 0
