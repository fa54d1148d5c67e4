"""`fleetdiff explain`."""

import sys
from typing import Annotated

import typer

from fleetdiff.cli.listing import FormatOption
from fleetdiff.cli.options import ServerOption, connect
from fleetdiff.cli.sources import ConfigOption, EnvironmentOption, PathsArgument, from_files, loaded_nodes
from fleetdiff.cli.times import PAST_HELP, optional_time
from fleetdiff.model.conditions import paired
from fleetdiff.model.errors import InputError

NOTHING_STANDS_OUT = 3

app = typer.Typer()


@app.command()
def explain(
    context: typer.Context,
    paths: PathsArgument = None,
    nodes: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The sick nodes: a list, CSV or Prometheus's JSON. - is standard input."),
    ] = None,
    node: Annotated[list[str] | None, typer.Option(metavar="NAME", help="One sick node. May repeat.")] = None,
    finding: Annotated[str | None, typer.Option(metavar="ID", help="The nodes of this finding.")] = None,
    key: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="The nodes that have this fact or measure. May repeat.")
    ] = None,
    value: Annotated[
        list[str] | None, typer.Option("--value", metavar="VALUE", help="For the --key before it: a glob, or '>100'.")
    ] = None,
    absent: Annotated[bool, typer.Option("--absent", help="The nodes that lack every --key, or its --value.")] = False,
    at: Annotated[str | None, typer.Option(metavar="TIME", help=f"As the nodes were then. {PAST_HELP}")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Keys to leave out. May repeat.")] = None,
    environment: EnvironmentOption = None,
    server: ServerOption = None,
    config: ConfigOption = None,
    output_format: FormatOption = "text",
    full: Annotated[bool, typer.Option("--full", help="Name every node and key.")] = False,
) -> None:
    """Say what sets some nodes apart from the others of their environments, or that nothing does.

    Exit code 0: an explanation. 2: an error. 3: nothing stands out beyond chance, or nothing could be tested.

    Example: fleetdiff explain snapshots/ --nodes sick.txt
    """
    from fleetdiff.model.explanation import ExplainRequest
    from fleetdiff.model.fields import validated
    from fleetdiff.render.explanation import explained_text
    from fleetdiff.render.screen import Screen, write

    on_files = from_files(context, paths, server)
    if not (nodes or node or finding or key or value):
        raise InputError("which nodes are sick? Give --nodes FILE (- for standard input), --node, --finding or --key")
    if config and not on_files:
        raise InputError("--config is for files; with --server, the service's own settings apply")
    fields = {
        "nodes": node or [],
        "pasted": _read_list(nodes) if nodes else None,
        "finding": finding,
        "having": [{"key": each.key, "values": list(each.values)} for each in paired(context.obj)],
        "absent": absent,
        "environment": environment,
        "at": optional_time(at, "--at"),
        "ignore": ignore or [],
    }
    request = validated(ExplainRequest, fields)
    if on_files:
        from fleetdiff.budget.evaluating import Warden
        from fleetdiff.config.reading import load_rules
        from fleetdiff.engine.explain.on_files import explain_snapshots
        from fleetdiff.gate.policy import apply_policy

        rules = load_rules(config)
        with loaded_nodes(paths or [], Warden.of(rules.budget)) as snapshots:
            answer = explain_snapshots(request, snapshots, rules, lambda each: apply_policy(each, rules.policy))
    else:
        answer = connect(server).explain(request)
    as_json = output_format == "json"
    write(answer.model_dump_json(indent=2) + "\n" if as_json else explained_text(answer, Screen.of_stdout(), full=full))
    raise typer.Exit(0 if answer.explanations else NOTHING_STANDS_OUT)


def _read_list(name: str) -> str:
    from fleetdiff.config.files import MAX_TEXT_BYTES, decode, read_text

    if name != "-":
        return read_text(name)
    if len(data := sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise InputError(f"standard input: larger than {MAX_TEXT_BYTES:,} bytes")
    return decode(data)
