"""`fleetdiff demo`."""

from __future__ import annotations

import os
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetdiff.model.errors import InputError

if TYPE_CHECKING:
    from fleetdiff.client import Client
    from fleetdiff.demo.node import SimulatedNode
    from fleetdiff.service.context import Context

app = typer.Typer()

_USUAL_PORT = 8000
_SECONDS_BETWEEN_CHECK_INS = 60


class _Clock:
    """The real time, unless it has been set."""

    def __init__(self) -> None:
        self._time: datetime | None = None

    def __call__(self) -> datetime:
        return self._time or datetime.now(UTC)

    def set(self, moment: datetime | None) -> None:
        self._time = moment


@app.command()
def demo(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="On 127.0.0.1.", show_default=f"{_USUAL_PORT}, or a free one")
    ] = None,
    nodes: Annotated[int, typer.Option(min=2, max=1000, help="Nodes in each of the three zones.")] = 8,
    once: Annotated[bool, typer.Option("--once", help="Print the findings and exit.")] = False,
) -> None:
    """Serve a simulated fleet in which one zone escapes a fault only by accident. Nothing is kept afterwards.

    Example: fleetdiff demo --port 8080
    """
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    print(f"Simulating {3 * nodes} nodes in three zones, and their last few days...", file=sys.stderr, flush=True)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        _run(stack, port, nodes, once)


def _run(stack: ExitStack, port: int | None, nodes_per_zone: int, once: bool) -> None:
    import httpx

    from fleetdiff.client import Client
    from fleetdiff.demo.story import load_past
    from fleetdiff.render.formats import print_report
    from fleetdiff.service import tokens
    from fleetdiff.service.context import Context
    from fleetdiff.service.ingest import ingest_many
    from fleetdiff.service.settings import Settings

    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fleetdiff-demo-"))
    # Not from the environment, which may name a real database or real receivers of messages.
    settings = Settings.model_construct(database_url=f"sqlite:///{folder}/demo.db", demo=True, shutdown_seconds=2)
    clock = _Clock()
    context = Context(settings, clock=clock)
    stack.callback(context.db.close)
    context.db.migrate()
    nodes = load_past(context, clock.set, clock(), nodes_per_zone)
    clock.set(None)
    # Before the service's jobs start: to them, nodes that last reported hours ago would be stale.
    ingest_many(context, [node.snapshot(clock() - timedelta(minutes=1)) for node in nodes])
    url = _serve(stack, context, port)
    token = tokens.create(context, "admin", name="demo", actor="demo").token
    client = stack.enter_context(Client(url, token, http=httpx.Client(trust_env=False, timeout=60)))
    _check_in(client, nodes)
    print_report(client.report(), "text", hints=False)
    _explain(client, nodes, None if once else url)
    if once:
        return
    _suggest_preflight(Path(folder), nodes, url, token)
    for notes in client.release_notes():
        print(f"\nA canary tried {notes.image} some days ago. Its release notes say what it would change:")
        print(f"  {url}/environments/release-notes?environment={notes.environment}")
    print(f"\nThe fleet is simulated. Open {url} (no sign-in). Ctrl-C stops it.", flush=True)
    while True:
        time.sleep(_SECONDS_BETWEEN_CHECK_INS)
        _check_in(client, nodes)


def _serve(stack: ExitStack, context: Context, port: int | None) -> str:
    from fleetdiff.server.run import background

    if port is None:
        with suppress(InputError):  # it is in use
            return stack.enter_context(background(context, port=_USUAL_PORT))
    return stack.enter_context(background(context, port=port or 0))


def _explain(client: Client, nodes: list[SimulatedNode], url: str | None) -> None:
    from fleetdiff.demo.story import losing_jobs
    from fleetdiff.model.explanation import ExplainRequest
    from fleetdiff.render.explanation import explained_text
    from fleetdiff.render.screen import Screen, write

    if len(names := losing_jobs(nodes)) > 1:
        print(f"\nJobs also die on {len(names)} nodes, and no finding says why. `fleetdiff explain` does:\n")
        write(explained_text(client.explain(ExplainRequest(nodes=names)), Screen.of_stdout()))
        if url:
            print(f"On the page: {url}/explain?key=counters.oom_kills&value=%3E0")


def _suggest_preflight(folder: Path, nodes: Sequence[SimulatedNode], url: str, token: str) -> None:
    from fleetdiff.demo.setup import KUBELET_URL

    zone = next(node.zone for node in nodes if node.kubelet_url != KUBELET_URL)
    proposal = folder / "same-url.sh"
    proposal.write_text(zone.user_data(KUBELET_URL))
    print(f"\nTo see the gate stop the obvious fix, the same URL in {zone.name}, run in another terminal:")
    print(f"  export FLEETDIFF_SERVER={url} FLEETDIFF_TOKEN={token} PROPOSAL={shlex.quote(str(proposal))}")
    print(f"  {shlex.quote(os.path.abspath(sys.argv[0]))} check --environment {zone.environment} \\")
    print(f'    --zone {zone.name} --user-data "$PROPOSAL"')


def _check_in(client: Client, nodes: Sequence[SimulatedNode]) -> None:
    for node in nodes:
        client.send_snapshot(node.snapshot(datetime.now(UTC)))
