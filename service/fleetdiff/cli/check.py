"""`fleetdiff check`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetdiff.cli.options import FailOnOption, FullOption, ReportFormatOption, ServerOption, connect
from fleetdiff.cli.sources import ConfigOption, PathsArgument, WaiversOption, from_files, loaded_nodes
from fleetdiff.cli.times import optional_time
from fleetdiff.model.errors import InputError
from fleetdiff.model.times import parse_duration
from fleetdiff.model.words import one_line

if TYPE_CHECKING:
    from fleetdiff.model.checks import CheckRequest, CheckResult

app = typer.Typer()

_SCOPE, _PROPOSAL, _AFTER = "Scope", "Before a deploy", "After a deploy"


def _text(panel: str, metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


@app.command()
def check(
    context: typer.Context,
    environment: Annotated[str, _text(_SCOPE, "NAME", "The environment to check.")],
    paths: PathsArgument = None,
    cluster: Annotated[str | None, _text(_SCOPE, "NAME", "Only this cluster.")] = None,
    zone: Annotated[str | None, _text(_SCOPE, "NAME", "Only this zone, by name or id.")] = None,
    pool: Annotated[str | None, _text(_SCOPE, "NAME", "Only this pool.")] = None,
    user_data: Annotated[Path | None, _text(_PROPOSAL, "FILE", "Proposed user data; - reads standard input.")] = None,
    image: Annotated[str | None, _text(_PROPOSAL, "AMI", "A proposed image's id or name.")] = None,
    plan: Annotated[Path | None, _text(_PROPOSAL, "FILE", "The output of `terraform show -json PLAN`.")] = None,
    node_class: Annotated[Path | None, _text(_PROPOSAL, "FILE", "Karpenter's EC2NodeClass manifests.")] = None,
    resource: Annotated[
        list[str] | None, _text(_PROPOSAL, "GLOB", "Only this launch template or node class. May be repeated.")
    ] = None,
    key_file: Annotated[Path | None, _text(_PROPOSAL, "FILE", "The fleet's redaction key, to compare secrets.")] = None,
    since: Annotated[
        str | None, _text(_AFTER, "WHEN", "Only what is new since a time, 2h, or a deploy: its id, version or `last`.")
    ] = None,
    wait: Annotated[str | None, _text(_AFTER, "DURATION", "Wait up to this long for the scope to converge.")] = None,
    every: Annotated[str, _text(_AFTER, "DURATION", "With --wait, ask this often. Default: 15s.")] = "15s",
    expect: Annotated[
        list[str] | None, _text(_AFTER, "KEY=VALUE", "A fact that every node must have by now. May be repeated.")
    ] = None,
    canary: Annotated[int | None, _text(_AFTER, "N", "With --expect, N booted nodes that have it are enough.")] = None,
    server: ServerOption = None,
    output_format: ReportFormatOption = "text",
    fail_on: FailOnOption = "warning",
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="Judge as of this time.", show_default="the clock")
    ] = None,
    config: ConfigOption = None,
    waivers: WaiversOption = None,
    full: FullOption = False,
) -> None:
    """Pass or fail a deploy. With --user-data, --image, --plan or --node-class, judge that before it is deployed.

    With --server, only the waivers and rollouts in --config count.

    Exit code 0: pass. 1: fail. 2: an error. 3: too little data, or not converged.

    Example: fleetdiff check --server URL --environment train --zone us-east-1b --user-data boot.sh
    """
    from fleetdiff.cli.check_output import print_check
    from fleetdiff.cli.check_proposal import proposal
    from fleetdiff.config.reading import config_file, load_policy, load_rules
    from fleetdiff.model.checks import CheckRequest
    from fleetdiff.model.fields import validated
    from fleetdiff.render.formats import EXIT_CODES

    client = None if from_files(context, paths, server) else connect(server)
    if wait is not None and (client is None or now):
        raise InputError("--wait follows a running fleet: it needs --server, and takes no --now")
    policy = load_policy(config_file(config)) + load_policy(waivers)
    fields = {
        "environment": environment,
        "cluster": cluster,
        "zone": zone,
        "pool": pool,
        "fail_on": fail_on,
        "now": optional_time(now, "--now"),
        "since": since,
        "converged": wait is not None,
        "expect": dict(map(_expectation, expect or ())),
        "canary": canary,
        "image": image,
        "waivers": policy.waivers,
        "rollouts": policy.rollouts,
        **proposal(user_data, plan, node_class, resource or [], key_file, client),
    }
    request = validated(CheckRequest, fields)
    if client is None:
        from fleetdiff.budget.evaluating import Warden
        from fleetdiff.gate.offline import check_nodes

        rules = load_rules(config)
        with loaded_nodes(paths or [], warden := Warden.of(rules.budget)) as nodes:
            result = check_nodes(request, nodes, rules, request.now or datetime.now(UTC), warden.examine)
    elif wait is None:
        result = client.check(request)
    else:
        result = wait_for(since_fixed(client.check, request), parse_duration(wait), parse_duration(every))
    print_check(result, output_format, full=full)
    raise typer.Exit(EXIT_CODES[result.verdict])


def _expectation(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--expect: write {text!r} as KEY=VALUE, such as image.ami_name=gpu-node-2026.02.26")
    return key, value


def since_fixed(run: Callable[[CheckRequest], CheckResult], request: CheckRequest) -> Callable[[], CheckResult]:
    """`2h` and `last` move on. A finding that came while we waited must not slip out of the window."""

    def ask() -> CheckResult:
        nonlocal request
        result = run(request)
        request = request.model_copy(update={"since": result.since and result.since.isoformat()})
        return result

    return ask


def wait_for(ask: Callable[[], CheckResult], limit: timedelta, every: timedelta) -> CheckResult:
    """Until the check passes, or a failure is final: it shows harm, or nothing is under way that could end it."""
    from fleetdiff.client.base import ClientError
    from fleetdiff.gate.check import shows_harm

    started, said = time.monotonic(), ""
    while True:
        left = limit.total_seconds() - (time.monotonic() - started)
        try:
            result = ask()
        except ClientError as error:
            if left <= 0 or not said or (error.status or 500) < 500:
                raise
            progress = str(error)  # the service may itself be restarting
        else:
            settled = result.verdict == "fail" and (shows_harm(result) or not result.waiting_for)
            if result.verdict == "pass" or settled or left <= 0:
                return result
            progress = "; ".join(result.waiting_for) or result.too_little_data or ""
        if progress != said:
            elapsed = timedelta(seconds=round(time.monotonic() - started))
            print(f"{elapsed} waiting: {one_line(progress)}", file=sys.stderr, flush=True)
            said = progress
        time.sleep(min(max(every.total_seconds(), 0.1), left))
