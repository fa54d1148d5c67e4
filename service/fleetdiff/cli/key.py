"""`fleetdiff key`."""

from typing import Annotated

import typer

from fleetdiff.cli.options import DryRunOption, ServerOption, connect, local_actor, local_context
from fleetdiff.model.errors import InputError
from fleetdiff.model.words import counted

app = typer.Typer(no_args_is_help=True, help="Encrypt the secrets in the database, and rotate the redaction key.")


@app.command()
def encrypt() -> None:
    """Encrypt the secrets in FLEETDIFF_DATABASE_URL with the first key of FLEETDIFF_ENCRYPTION_KEYS.

    Run it with the service's own environment. `fleetdiff serve` does the same when it starts.

    Example: FLEETDIFF_ENCRYPTION_KEYS=$NEW,$OLD fleetdiff key encrypt
    """
    from fleetdiff.server import stored_secrets
    from fleetdiff.service.keyring import HOW_TO_MAKE_ONE, VARIABLE

    context = local_context()
    if not context.keyring:
        raise InputError(f"{VARIABLE} holds no key; {HOW_TO_MAKE_ONE}")
    print(f"Encrypted {counted(stored_secrets.encrypt(context, actor=local_actor()), 'secret')} with the first key.")
    if why := stored_secrets.why_locked(context):
        raise InputError(why)


@app.command("rotate-redaction")
def rotate_redaction(
    force: Annotated[bool, typer.Option("--force", help="Even though waivers name hashes of the present key.")] = False,
    dry_run: DryRunOption = False,
    server: ServerOption = None,
) -> None:
    """Replace the key with which nodes hash their secrets: through --server, or else in FLEETDIFF_DATABASE_URL.

    Collectors take it up after their next check-in. Until all have, secrets compare among nodes that share a key.

    Example: fleetdiff key rotate-redaction
    """
    if server:
        rotation = connect(server).rotate_redaction_key(force=force, dry_run=dry_run)
    else:
        from fleetdiff.service import key_rotation

        rotation = key_rotation.rotate(local_context(), actor=local_actor(), force=force, dry_run=dry_run)
    if dry_run:
        print("Would replace the redaction key.")
    else:
        print(f"The redaction key is {rotation.key_id}. `fleetdiff doctor` says how many nodes still lack it.")
