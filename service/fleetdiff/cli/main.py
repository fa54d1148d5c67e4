"""The `fleetdiff` command. Each subcommand is imported only when it is run, so that starting is quick."""

import os
import re
import sys
from importlib import import_module
from typing import NoReturn

import typer

from fleetdiff import __version__
from fleetdiff.cli.repeats import given_flags
from fleetdiff.model.errors import InputError
from fleetdiff.model.source import sources

ERROR_EXIT = 2

COMMANDS = {
    "Find differences": {
        "diff": "Report the real differences, from snapshot files or the service.",
        "explain": "Say what sets a list of sick nodes apart from the others.",
        "groups": "Show how nodes are grouped, and why.",
        "nodes": "Compare two nodes' documents in full.",
        "collect": "Take snapshots of hosts over ssh, with nothing installed.",
        **{name: source.summary for name, source in sources().items()},
        "demo": "Serve a simulated fleet that has a hidden fault.",
    },
    "Gate deploys": {
        "check": "Pass or fail a deploy, or try proposed user data or an image.",
        "waiver": "Accept a finding, with a reason and an expiry.",
        "baseline": "Pin a group as it is, to compare with later.",
        "rollout": "Declare a staged rollout.",
        "deploy": "Record a deploy on the timelines.",
        "query": "Ask which nodes have a fact, and what values it has.",
    },
    "Follow over time": {
        "history": "Show what changed, and when.",
        "backtest": "Replay history, and show the messages that would have been sent.",
        "release-notes": "Say what a new image, or new user data, changes.",
        "stalls": "Show who held a node's cores, and in which kernel function.",
        "schedule": "Manage scheduled reports.",
        "destination": "Manage where reports are sent.",
        "report": "List and download the reports that were made.",
    },
    "Run the service": {
        "serve": "Serve the API and the pages.",
        "token": "Create, list and revoke tokens.",
        "key": "Encrypt stored secrets, and rotate the redaction key.",
        "push": "Upload snapshots.",
        "export": "Write the service's snapshots to files.",
        "replay": "Check in as the simulated nodes of one zone, for trials.",
        "audit": "Show who changed what.",
        "doctor": "Check the settings, the database and the fleet's data.",
    },
}
_SUMMARIES = {name: summary for commands in COMMANDS.values() for name, summary in commands.items()}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def main(argv: list[str] | None = None) -> NoReturn:
    arguments = sys.argv[1:] if argv is None else argv
    try:
        _dispatch(arguments)
    except BrokenPipeError:
        # Python would otherwise complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
    except InputError as error:
        _fail(str(error))
    except Exception as error:
        # Exit code 1 means findings, so not even a fault of ours may end with it.
        if os.environ.get("FLEETDIFF_TRACEBACK"):
            sys.excepthook(type(error), error, error.__traceback__)
        _fail(_explained(error))
    sys.exit(0)


def _dispatch(arguments: list[str]) -> None:
    name = arguments[0] if arguments else "--help"
    if name in ("--help", "-h"):
        print(_help(), flush=True)
    elif name == "--version":
        print(f"fleetdiff {__version__}", flush=True)
    elif name in _SUMMARIES:
        app = app_of(name)
        app._add_completion = False
        command = typer.main.get_command(app)
        flags = given_flags(command, arguments[1:])
        command.main(arguments[1:], f"fleetdiff {name}", help_option_names=["-h", "--help"], obj=flags)
    else:
        raise InputError(f"no command {name!r}; `fleetdiff --help` lists them")


def app_of(command: str) -> typer.Typer:
    if command in sources():
        from fleetdiff.cli.source_commands import app_for

        return app_for(command)
    app: typer.Typer = import_module(f"fleetdiff.cli.{command.replace('-', '_')}").app
    return app


def _help() -> str:
    lines = ["Usage: fleetdiff COMMAND [OPTIONS]", ""]
    lines += ["Finds the real differences between environments that are meant to be identical."]
    for heading, commands in COMMANDS.items():
        lines += ["", f"{heading}:", *(f"  {name:<15}{summary}" for name, summary in commands.items())]
    lines += ["", "Example:", "  fleetdiff collect node-a1 node-a2 node-b1 node-b2 --out snapshots"]
    lines += ["  fleetdiff diff snapshots", "", "`fleetdiff COMMAND --help` says more; `--version` gives the version."]
    return "\n".join(lines)


def _explained(error: Exception) -> str:
    if type(error).__module__.startswith("fleetdiff."):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror.lower()}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {str(error)[:300]} (FLEETDIFF_TRACEBACK=1 shows where)"


def _fail(message: str) -> NoReturn:
    print(f"fleetdiff: {_CONTROL_CHARACTERS.sub(' ', message)}", file=sys.stderr)
    sys.exit(ERROR_EXIT)
