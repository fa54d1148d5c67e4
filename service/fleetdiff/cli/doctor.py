"""`fleetdiff doctor`."""

import typer

from fleetdiff.cli.listing import FormatOption, print_listing
from fleetdiff.cli.options import ServerOption, connect

app = typer.Typer()


@app.command()
def doctor(output_format: FormatOption = "text", server: ServerOption = None) -> None:
    """Check the settings, the database, fleetdiff.toml, tokens, nodes and jobs. Exit 1 if a check fails.

    Run it with the service's own environment. With --server, it checks the way from here to the service instead.

    Example: fleetdiff doctor --server https://fleetdiff.example.com
    """
    from fleetdiff.server.doctor import examine_installation, examine_service

    checks = list(examine_service(connect(server)) if server else examine_installation())
    print_listing(checks, ("status", "check", "detail"), output_format)
    if any(check.status == "failed" for check in checks):
        raise typer.Exit(1)
