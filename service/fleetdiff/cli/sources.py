"""Where a command gets its snapshots: from files, or from the service."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetdiff.cli.progress import Progress
from fleetdiff.model.errors import InputError

if TYPE_CHECKING:
    from fleetdiff.budget.evaluating import Warden
    from fleetdiff.model.node import Node

PathsArgument = Annotated[
    list[Path] | None,
    typer.Argument(metavar="PATH", help="Snapshots: .json or .jsonl files, gzipped or not, or folders of them."),
]
ConfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Rules and thresholds.", show_default="./fleetdiff.toml")
]
WaiversOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Waivers and staged rollouts, besides those in the config.")
]
ByOption = Annotated[
    str | None,
    typer.Option(metavar="LABEL", help="Compare along this label (pool, account, image) in place of cluster and zone."),
]
EnvironmentOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this environment.")]


def from_files(context: typer.Context, paths: Sequence[Path] | None, server: str | None) -> bool:
    """Paths outrank FLEETDIFF_SERVER, but cannot be given together with --server."""
    source = context.get_parameter_source("server")
    if paths and source and source.name == "COMMANDLINE":
        raise InputError("give either paths or --server, not both")
    if not paths and not server:
        raise InputError("nothing to read; give snapshot files or a folder of them, or --server URL")
    return bool(paths)


@contextmanager
def loaded_nodes(paths: Sequence[Path], warden: Warden) -> Iterator[list[Node]]:
    """The nodes in the files, less what exceeds the budget. Progress shows until the block ends."""
    from fleetdiff.sources.files.loading import load_nodes

    with closing(Progress()) as progress:

        def show(done: int, size: int) -> None:
            progress.step(f"reading snapshots: {100 * done // (size or 1)}%")

        nodes = load_nodes(paths, show, warden.screen.allowance)
        progress.stage(f"comparing {len(nodes):,} snapshots")
        nodes = warden.screen.nodes(nodes)
        yield nodes
