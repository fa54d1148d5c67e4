"""`fleetdiff groups`."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from fleetdiff.cli.listing import FormatOption
from fleetdiff.cli.options import ServerOption, connect
from fleetdiff.cli.sources import ByOption, ConfigOption, EnvironmentOption, PathsArgument, from_files, loaded_nodes
from fleetdiff.cli.times import NowOption, optional_time
from fleetdiff.config.model import DEFAULT_CONFIG
from fleetdiff.config.reading import load_rules
from fleetdiff.model.errors import InputError
from fleetdiff.model.node import Placement
from fleetdiff.model.words import counted, listed
from fleetdiff.render.screen import Screen, write

app = typer.Typer()

_STATES = ("reporting", "booting", "stale", "retired", "never_reported", "launch_templates")


@dataclass(frozen=True, slots=True)
class _Member:
    id: str
    state: str
    placement: Placement


@dataclass
class _Group:
    environment: str
    name: str
    why: list[str]
    states: dict[str, int]
    pools: dict[str, int]
    nodes: list[str]


@app.command()
def groups(
    context: typer.Context,
    paths: PathsArgument = None,
    server: ServerOption = None,
    environment: EnvironmentOption = None,
    by: ByOption = None,
    now: NowOption = None,
    config: ConfigOption = None,
    show_nodes: Annotated[bool, typer.Option("--nodes", help="List each group's nodes too.")] = False,
    output_format: FormatOption = "text",
) -> None:
    """Show how nodes fall into environments and groups, and why.

    With --server it shows the service's own grouping, or, given --config or --by, what those would make of its nodes.

    Example: fleetdiff groups snapshots/ --config fleetdiff.toml
    """
    if from_files(context, paths, server):
        members = _of_files(paths or [], config, environment, by, optional_time(now, "--now"))
    elif now is not None:
        raise InputError("--now is for files; the service's nodes are shown as they are now")
    else:
        members = _of_service(server, config, environment, by)
    found = _grouped(members)
    if output_format == "json":
        write(json.dumps([asdict(group) for group in found], indent=2) + "\n")
    else:
        write(_text(found, show_nodes))


def _of_files(
    paths: list[Path], config_path: Path | None, environment: str | None, by: str | None, now: datetime | None
) -> list[_Member]:
    from fleetdiff.budget.evaluating import Warden
    from fleetdiff.cli.selection import selected
    from fleetdiff.engine.roster import latest_time, rosters

    config = load_rules(config_path)
    with loaded_nodes(paths, Warden.of(config.budget)) as nodes:
        found = rosters(selected(nodes, config, environment, by), now or latest_time(nodes), config, by)
    return [
        _Member(node.id, state, node.placement)
        for roster in found.values()
        for state in _STATES
        for node in (roster.ready if state == "reporting" else getattr(roster, state))
    ]


def _of_service(server: str | None, config_path: Path | None, environment: str | None, by: str | None) -> list[_Member]:
    from fleetdiff.engine.grouping import place

    config, client = load_rules(config_path) if config_path else DEFAULT_CONFIG, connect(server)
    asked = None if config_path else environment
    members = []
    for node in {node.id: node for stale in (False, True) for node in client.nodes(asked, stale=stale)}.values():
        placement = place(node.labels, config, by)
        # The service's own answer stands, but for what --config or --by would change.
        name = placement.environment if config_path else node.environment
        group = placement.group if config_path or by else node.group
        if (name, group) != (placement.environment, placement.group):
            placement = Placement(name, group, "by the service's own rules", placement.pool)
        if environment in (None, name):
            members.append(_Member(node.id, node.state, placement))
    return members


def _grouped(members: Iterable[_Member]) -> list[_Group]:
    by_place: dict[tuple[str, str], list[_Member]] = {}
    for member in sorted(members, key=lambda member: member.id):
        by_place.setdefault((member.placement.environment, member.placement.group), []).append(member)
    found = []
    for (environment, name), own in sorted(by_place.items()):
        states = Counter(member.state for member in own)
        pools = Counter(member.placement.pool for member in own if member.placement.pool)
        why = sorted({member.placement.why for member in own})
        in_order = {state: states[state] for state in _STATES if states[state]}
        found.append(_Group(environment, name, why, in_order, dict(sorted(pools.items())), [each.id for each in own]))
    return found


def _text(found: list[_Group], show_nodes: bool) -> str:
    screen = Screen.of_stdout()
    environments = [(name, list(run)) for name, run in groupby(found, key=lambda group: group.environment)]
    for name, own in environments:
        shared = own[0].why if all(group.why == own[0].why for group in own) else []
        screen.add(screen.styled(name, "strong"), f": {counted(len(own), 'group')}")
        for why in shared:
            screen.paragraph(f"({why})", "quiet", first="  ")
        width = min(40, max(len(group.name) for group in own))
        for group in own:
            screen.paragraph(f"{group.name.ljust(width)}  {_counts(group)}", first="  ", rest="      ")
            for why in [] if shared else group.why:
                screen.paragraph(f"({why})", "quiet", first="    ")
            if show_nodes:
                screen.paragraph(listed(group.nodes, len(group.nodes)), first="    ")
        if len(own) == 1:
            screen.paragraph("With one group there is no drift to find, only outliers and hazards.", first="  ")
        screen.add()
    nodes = sum(len(group.nodes) - group.states.get("launch_templates", 0) for group in found)
    screen.add(
        f"{counted(nodes, 'node')} in {counted(len(found), 'group')} of {counted(len(environments), 'environment')}."
    )
    return screen.text()


def _counts(group: _Group) -> str:
    states = ", ".join(
        counted(count, "launch template") if state == "launch_templates" else f"{count:,} {state.replace('_', ' ')}"
        for state, count in group.states.items()
    )
    pools = ", ".join(f"{count:,} {name}" for name, count in group.pools.items())
    return f"{states}; pools: {pools}" if pools else states
