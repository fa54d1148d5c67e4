"""Tokens, enrolment and the fleet's redaction key."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from fleetdiff.api.auth import client_address
from fleetdiff.api.deps import Admin, Ctx, Enroller, Redactor
from fleetdiff.api.errors import errors
from fleetdiff.api.paging import Page, Paging, page_of
from fleetdiff.model.access import Enrollment, KeyRotation, NewToken, RedactionKey, Scope, Token, TokenScope
from fleetdiff.model.snapshot import MAX_NAME_LENGTH
from fleetdiff.service import key_rotation, redaction_key, tokens

router = APIRouter(tags=["Access"])
_SECRET_REPLY = {"Cache-Control": "no-store"}
TokenId = Annotated[str, Path(description="The token's `id`.")]
WithNodes = Annotated[bool, Query(description="Also the tokens of the nodes that it enrolled.")]


class TokenRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"scope": "deploy", "name": "ci", "expires_in_seconds": 7776000}]},
    )

    scope: Scope
    name: str | None = Field(None, max_length=tokens.MAX_NAME, description="Stands for the token in the audit log.")
    expires_in_seconds: int | None = Field(
        None, ge=1, le=int(tokens.MAX_LIFETIME.total_seconds()), description="Without it, the token never expires."
    )


class EnrollRequest(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"node_id": "i-0a1b2c3d4e5f60718"}]})

    node_id: str = Field(min_length=1, max_length=MAX_NAME_LENGTH, description="As in the node's snapshots.")


@router.post("/api/v1/tokens", summary="Create a token", status_code=201)
def create_token(context: Ctx, caller: Admin, wanted: TokenRequest, response: Response) -> NewToken:
    """The reply is the only place where the token ever appears."""
    response.headers.update(_SECRET_REPLY)
    lifetime = timedelta(seconds=wanted.expires_in_seconds) if wanted.expires_in_seconds else None
    return tokens.create(context, wanted.scope, name=wanted.name, lifetime=lifetime, actor=caller.name)


@router.get("/api/v1/tokens", summary="List tokens")
def list_tokens(
    context: Ctx,
    _: Admin,
    paging: Paging,
    scope: Annotated[TokenScope | None, Query(description="Only tokens of this scope.")] = None,
    node_id: Annotated[str | None, Query(description="Only this node's tokens.")] = None,
    include_ended: Annotated[bool, Query(description="Also expired and revoked tokens.")] = False,
) -> Page[Token]:
    """Nodes' own tokens are listed only with `scope=node` or a `node_id`."""
    found = tokens.listing(
        context, limit=paging.limit + 1, after=paging.after, scope=scope, node_id=node_id, include_ended=include_ended
    )
    return page_of(found, paging, lambda token: token.id)


@router.get("/api/v1/tokens/{token_id}", summary="Describe a token")
def get_token(context: Ctx, _: Admin, token_id: TokenId) -> Token:
    """Its name, scope, state and last use."""
    return tokens.get(context, token_id)


@router.delete("/api/v1/tokens/{token_id}", summary="Revoke a token")
def revoke_token(context: Ctx, caller: Admin, token_id: TokenId, with_nodes: WithNodes = False) -> Token:
    """Every replica refuses it within about a second, and its sessions end. Revoking twice changes nothing."""
    return tokens.revoke(context, token_id, actor=caller.name, with_nodes=with_nodes)


@router.post("/api/v1/enroll", summary="Enrol a node", responses=errors(409))
def enroll(context: Ctx, caller: Enroller, node: EnrollRequest, request: Request, response: Response) -> Enrollment:
    """Exchanges an enrolment token for the node's own, and the fleet's redaction key.

    Enrolling a node again revokes its earlier token and leaves `node.reenroll` in the audit log.
    """
    response.headers.update(_SECRET_REPLY)
    address = client_address(request.scope)
    return tokens.enroll(context, node.node_id, actor=caller.name, enrolled_with=caller.token_id, address=address)


@router.get("/api/v1/redaction-key", summary="The fleet's redaction key")
def get_redaction_key(context: Ctx, _: Redactor, response: Response) -> RedactionKey:
    """For redacting proposed user data before a preflight, so that its secrets compare with the nodes'.

    A collector fetches it when a receipt names another key than its own.
    """
    response.headers.update(_SECRET_REPLY)
    return redaction_key.described(context)


@router.post("/api/v1/redaction-key/rotate", summary="Replace the redaction key", responses=errors(409))
def rotate_redaction_key(
    context: Ctx,
    caller: Admin,
    force: Annotated[bool, Query(description="Even though waivers name hashes of the present key.")] = False,
    dry_run: Annotated[bool, Query(description="Only see whether it would be refused.")] = False,
) -> KeyRotation:
    """Collectors take up the new key after their next check-in. Secrets compare among the nodes that share a key."""
    return key_rotation.rotate(context, actor=caller.name, force=force, dry_run=dry_run)
