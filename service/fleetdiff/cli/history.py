"""`fleetdiff history`."""

import sys
from itertools import islice
from typing import Annotated, Literal

import typer

from fleetdiff.cli.listing import FormatOption, print_listing, print_record
from fleetdiff.cli.options import ServerOption, connect
from fleetdiff.cli.times import PAST_HELP, LimitOption, SinceOption, UntilOption, optional_time, past_time
from fleetdiff.model.history import Changes, State
from fleetdiff.model.words import counted, listed, one_line, shown_value

app = typer.Typer(no_args_is_help=True, help="What changed, and when.")
EnvironmentOption = Annotated[str | None, typer.Option(help="Only this environment.")]
NodeOption = Annotated[str | None, typer.Option(metavar="NAME", help="One node's id, name or address.")]
FindingArgument = Annotated[str | None, typer.Argument(metavar="[FINDING]", help="A finding's id.")]
_WHEN = "%Y-%m-%d %H:%MZ"


@app.command()
def report(
    at: Annotated[str, typer.Argument(metavar="TIME", help=PAST_HELP)],
    environment: EnvironmentOption = None,
    output_format: Annotated[
        Literal["text", "json", "markdown", "csv"], typer.Option("--format", help="Its form.")
    ] = "text",
    server: ServerOption = None,
) -> None:
    """Print the report as it was at a past time. The exit code is 0 whatever it says.

    Example: fleetdiff history report 3d --environment train
    """
    from fleetdiff.render.formats import print_report

    print_report(connect(server).report(environment, at=past_time(at, "--at")), output_format)


@app.command()
def findings(
    environment: EnvironmentOption = None,
    state: Annotated[State | None, typer.Option(help="Only these.")] = None,
    limit: LimitOption = 50,
    output_format: FormatOption = "text",
    server: ServerOption = None,
) -> None:
    """List findings, open and closed, with their dates.

    Example: fleetdiff history findings --environment train --state open
    """
    lives = list(islice(connect(server).finding_lives(environment, state=state), limit))
    if output_format == "json" or not lives:
        print_listing(lives, (), output_format, "History holds no such finding.")
        return
    for life in lives:
        until = f" to {life.closed_at:{_WHEN}}" if life.closed_at else ""
        when = f"{life.opened_at:{_WHEN}}{until}"
        print(one_line(f"{life.id}  {life.environment}  {life.finding.severity}  {life.state}  {when}"))
        print(f"  {one_line(life.finding.title)}")
        if life.bearing.why and life.present and not life.closed:
            print(f"  {one_line(life.bearing.why)}")
        if life.unverified:
            print(f"  Not known to be fixed: {one_line(life.unverified)}")


@app.command()
def in_progress(
    environment: EnvironmentOption = None, output_format: FormatOption = "text", server: ServerOption = None
) -> None:
    """List the changes that are on their way, with each group's progress.

    Example: fleetdiff history in-progress --environment train
    """
    from fleetdiff.render.changes import add_change
    from fleetdiff.render.screen import Screen, write

    found = list(connect(server).changes_in_progress(environment))
    if output_format == "json" or not found:
        print_listing(found, (), output_format, "No change is in progress.")
        return
    screen = Screen.of_stdout()
    for change in found:
        add_change(change, screen, with_environment=True, full=True)
        screen.add()
    write(screen.text().removesuffix("\n"))


@app.command()
def events(
    finding: FindingArgument = None,
    environment: EnvironmentOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    limit: LimitOption = 50,
    output_format: FormatOption = "text",
    server: ServerOption = None,
) -> None:
    """List when findings opened, changed, were waived and resolved. Newest first.

    Example: fleetdiff history events --environment train --since 7d
    """
    start, end = optional_time(since, "--since"), optional_time(until, "--until")
    found = connect(server).finding_events(environment, finding=finding, since=start, until=end)
    columns = ("at", "kind", "severity", "detail") if finding else ("at", "kind", "severity", "finding_id", "title")
    print_listing(list(islice(found, limit)), columns, output_format, "Nothing happened to a finding in that time.")


@app.command()
def changes(
    since: Annotated[str, typer.Option(metavar="TIME", help=PAST_HELP)] = "1d",
    until: UntilOption = None,
    environment: EnvironmentOption = None,
    group: Annotated[str | None, typer.Option(help="One group, as `fleetdiff groups` names it.")] = None,
    node: NodeOption = None,
    limit: LimitOption = 100,
    output_format: FormatOption = "text",
    server: ServerOption = None,
) -> None:
    """Show what changed between two times, for an environment, a group or a node.

    Example: fleetdiff history changes --environment train --since 2026-03-01 --until 2026-03-02
    """
    start, end = past_time(since, "--since"), optional_time(until, "--until")
    found = connect(server).changes(start, end, environment=environment, group=group, node=node, limit=limit)
    print_record(found, _describe(found), output_format)


def _describe(found: Changes) -> list[str]:
    lines = [f"{found.node or found.group or found.environment}, from {found.since:{_WHEN}} to {found.until:{_WHEN}}"]
    lines.append("")
    for fact in found.facts:
        in_place = fact.changed_in_place
        how = f"changed on {counted(in_place, 'node')}" if in_place else "as nodes came and went"
        lines.append(fact.key if found.node else f"{fact.key}  ({how}, in {listed(fact.groups)})")
        for word, values in (("was", fact.before), ("now", fact.after)):
            for each in values:
                lines.append(f"  {word}  {shown_value(each.value)}" + ("" if found.node else f"  ({each.count:,})"))
    if found.more_facts:
        lines.append(f"... and {found.more_facts:,} more; raise --limit to see them")
    if found.set_aside:
        lines.append(f"Set aside as routine (--format json lists them): {listed([f.key for f in found.set_aside])}")
    happened = [(deploy.at, f"deployed: {deploy.title}") for deploy in found.deploys]
    happened += [(event.at, f"{event.kind}: {event.title}") for event in found.events]
    lines += [""] if found.facts and happened else []
    lines += [f"{at:{_WHEN}}  {text}" for at, text in sorted(happened)]
    joined = counted(found.joined.count, "node")
    nodes = f"{joined} joined, {found.left.count:,} left, {found.rebooted.count:,} rebooted"
    nodes += f", {found.came_and_went.count:,} came and went" if found.came_and_went.count else ""
    lines += [""] if found.facts or happened else []
    if found.history_begins:
        lines.append(f"History begins at {found.history_begins:{_WHEN}}; nothing is known of changes before that.")
    if found.silent.count:
        lines.append(f"{counted(found.silent.count, 'node')} had fallen silent; later changes there are not known.")
    return [*lines, f"{counted(len(found.facts) + found.more_facts, 'fact')} changed; {nodes}."]


@app.command()
def origin(
    finding: FindingArgument = None,
    environment: Annotated[str | None, typer.Option(help="With --key, in place of a finding.")] = None,
    key: Annotated[str | None, typer.Option(help="A fact's key.")] = None,
    value: Annotated[str | None, typer.Option(help="Its value. Without it, the fact's absence is traced.")] = None,
    output_format: FormatOption = "text",
    server: ServerOption = None,
) -> None:
    """Show when a difference first appeared, and on which node.

    Example: fleetdiff history origin --environment train --key bootstrap.status --value failed
    """
    found = connect(server).origin(finding, environment=environment, key=key, value=value)
    how = "It had that in its oldest snapshot." if found.arrived_with_node else f"It was {shown_value(found.previous)}."
    where = f"First seen {found.at:{_WHEN}} on {found.node_id} in {found.group}."
    lines = [f"{found.key} = {shown_value(found.value)}", where, how]
    if found.deploy:
        lines.append(f"Deployed before that, {found.deploy.at:{_WHEN}}: {found.deploy.title}")
    print_record(found, lines, output_format)


@app.command()
def timeline(
    node: NodeOption = None,
    environment: Annotated[str | None, typer.Option(help="An environment, in place of a node.")] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    output_format: FormatOption = "text",
    server: ServerOption = None,
) -> None:
    """Show boots, stalls, NIC resets, changes, deploys and findings in order, and how the measures moved.

    Example: fleetdiff history timeline --node i-0a1b2c3d4e5f60718 --since 14d
    """
    start, end = optional_time(since, "--since"), optional_time(until, "--until")
    found = connect(server).timeline(node=node, environment=environment, since=start, until=end)
    if output_format == "json":
        print(found.model_dump_json(indent=2))
        return
    for moment in found.moments:
        print(f"{moment.at:{_WHEN}}  {one_line(moment.text)}")
    for series in found.series:
        values = [value for _, value in series.points]
        title = series.title if found.node else f"Dying cgroups in {series.title}"
        print(f"{one_line(title)}: from {values[0]:,g} to {values[-1]:,g} {series.unit}, at most {max(values):,g}")
    if not found.moments and not found.series:
        print("Nothing was recorded in that time.", file=sys.stderr)
