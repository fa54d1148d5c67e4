"""`fleetdiff diff`."""

import gc
from typing import Annotated, Any

import typer

from fleetdiff.cli.options import FailOnOption, FullOption, ReportFormatOption, ServerOption, connect
from fleetdiff.cli.sources import ByOption, ConfigOption, EnvironmentOption, PathsArgument, WaiversOption, from_files
from fleetdiff.cli.times import NowOption, optional_time
from fleetdiff.model.errors import InputError
from fleetdiff.model.two_sides import TwoSides

app = typer.Typer()


@app.command()
def diff(
    context: typer.Context,
    paths: PathsArgument = None,
    server: ServerOption = None,
    output_format: ReportFormatOption = "text",
    fail_on: FailOnOption = "warning",
    environment: EnvironmentOption = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Compare with this other environment, pool, region or image; pool=web says which."
        ),
    ] = None,
    pool: Annotated[str | None, typer.Option(metavar="NAME", help="With --against: the first side's pool.")] = None,
    region: Annotated[str | None, typer.Option(metavar="NAME", help="With --against: its region.")] = None,
    image: Annotated[str | None, typer.Option(metavar="NAME", help="With --against: its image's name or id.")] = None,
    by: ByOption = None,
    now: NowOption = None,
    config: ConfigOption = None,
    waivers: WaiversOption = None,
    show_set_aside: Annotated[
        bool, typer.Option("--show-set-aside", help="Also list the differences that were judged expected, and why.")
    ] = False,
    full: FullOption = False,
) -> None:
    """Report the real differences between nodes that are meant to be identical, the worst first.

    Exit code 0: nothing at or above --fail-on. 1: findings. 2: an error. 3: too little data to say.

    Example: fleetdiff diff snapshots/ --environment train

    Two sides: fleetdiff diff snapshots/ --environment staging --against prod
    """
    from fleetdiff.render.formats import EXIT_CODES, print_report
    from fleetdiff.render.summary import SetAside

    moment = optional_time(now, "--now")
    if against is None and (pool, region, image) != (None, None, None):
        raise InputError("--pool, --region and --image name the first of two sides; name the other with --against")
    if against is not None and by is not None:
        raise InputError("give either --by or --against: the two sides are the groups")
    if against is not None and "" in (against, environment, pool, region, image):
        raise InputError("a side's name is empty")
    sides = None if against is None else TwoSides(against, environment, pool, region, image)
    if from_files(context, paths, server):
        from fleetdiff.cli.selection import evaluate_files, evaluate_sides_in_files
        from fleetdiff.config.reading import load_policy, load_rules
        from fleetdiff.engine.explain.leads import with_leads
        from fleetdiff.gate.policy import apply_policy
        from fleetdiff.model.policy import Policy

        gc.set_threshold(100_000)  # A large fleet is many lasting objects, and few cycles.
        rules = load_rules(config)
        policy = rules.policy + load_policy(waivers)
        if sides:
            evaluation = evaluate_sides_in_files(paths or [], rules, sides, moment)
            # A staged rollout is within one environment.
            report = apply_policy(evaluation, Policy(policy.waivers), fail_on)
        else:
            evaluation = evaluate_files(paths or [], rules, environment, by, moment, policy.rollouts)
            report = with_leads(apply_policy(evaluation, policy, fail_on), evaluation, rules)
        rows = ((name, row) for name, each in evaluation.comparisons.items() for row in each.rows("set_aside"))
    else:
        if config or waivers:
            option = "--config" if config else "--waivers"
            raise InputError(f"{option} is for files; with --server, the service's own settings apply")
        client = connect(server)
        where: dict[str, Any] = {"pool": pool, "region": region, "image": image, "against": against, "by": by}
        report = client.report(environment, **where, now=moment, fail_on=fail_on)
        rows = (
            (each.name, row)
            for each in report.environments
            for row in client.compare(environment if sides else each.name, show="set_aside", **where, now=moment)
        )
    # `rows` is lazy, since they are costly and seldom asked for.
    set_aside = [SetAside.of(name, row) for name, row in rows] if show_set_aside else None
    print_report(report, output_format, fail_on=fail_on, set_aside=set_aside, full=full)
    raise typer.Exit(EXIT_CODES[report.verdict])
