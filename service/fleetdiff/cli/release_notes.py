"""`fleetdiff release-notes`."""

import sys
from typing import Annotated, Literal

import typer

from fleetdiff.cli.listing import print_listing
from fleetdiff.cli.options import ServerOption, connect
from fleetdiff.cli.sources import ConfigOption, EnvironmentOption, PathsArgument, from_files, loaded_nodes
from fleetdiff.cli.times import SinceOption, optional_time
from fleetdiff.model.errors import InputError
from fleetdiff.model.words import some

app = typer.Typer()


@app.command()
def release_notes(
    context: typer.Context,
    paths: PathsArgument = None,
    server: ServerOption = None,
    environment: EnvironmentOption = None,
    image: Annotated[str | None, typer.Option(metavar="NAME", help="Only this new image, by its name or id.")] = None,
    since: SinceOption = None,
    output_format: Annotated[
        Literal["text", "json", "markdown"], typer.Option("--format", metavar="FORMAT", help="text, json or markdown.")
    ] = "text",
    config: ConfigOption = None,
    full: Annotated[bool, typer.Option("--full", help="Show every fact, and list the routine updates.")] = False,
) -> None:
    """Say what each new image, or new user data, changes against what it replaces. The newest comes first.

    Example: fleetdiff release-notes snapshots/ --environment train
    """
    from fleetdiff.render.release_notes import notes_markdown, notes_text
    from fleetdiff.render.screen import Screen, write

    start = optional_time(since, "--since")
    if from_files(context, paths, server):
        from fleetdiff.budget.evaluating import Warden
        from fleetdiff.cli.selection import selected
        from fleetdiff.config.reading import load_rules
        from fleetdiff.engine.releases.replay import notes_in

        rules = load_rules(config)
        with loaded_nodes(paths or [], Warden.of(rules.budget)) as nodes:
            releases = notes_in(selected(nodes, rules, environment, None), rules)
        releases = [notes for notes in releases if start is None or notes.noticed_at > start]
    elif config:
        raise InputError("--config is for files; with --server, the service's own settings apply")
    else:
        releases = list(connect(server).release_notes(environment, since=start))
    if image is not None:
        known = some(str(notes.image) for notes in releases if notes.kind == "image")
        if not (releases := [notes for notes in releases if notes.is_about(image)]):
            raise InputError(f"--image: there are no notes on {image!r}; the images that have some are: {known}")
    if output_format == "json":
        print_listing(releases, (), "json")
    elif not releases:
        print("No new image and no new user data.", file=sys.stderr)
    elif output_format == "markdown":
        write(notes_markdown(releases, full=full))
    else:
        write(notes_text(releases, Screen.of_stdout(), full=full))
