"""Scopes, and the documents about access that the service and its client share."""

from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

Scope = Literal["enroll", "ingest", "read", "deploy", "admin"]
TokenScope = Literal["enroll", "ingest", "read", "deploy", "admin", "node"]
SCOPES: tuple[Scope, ...] = get_args(Scope)

# Each thing that a caller may want to do, and the scopes that allow it, the narrowest first.
Permission = Literal["enroll", "ingest", "read", "deploy", "redact", "admin"]
ALLOWED_SCOPES: dict[Permission, tuple[TokenScope, ...]] = {
    "enroll": ("enroll", "ingest", "admin"),
    "ingest": ("node", "ingest", "admin"),
    "read": ("read", "deploy", "admin"),
    "deploy": ("deploy", "admin"),
    # Not `read`: with the key and the hashes in a report, one could guess weak secrets offline.
    "redact": ("deploy", "node", "ingest", "admin"),
    "admin": ("admin",),
}


class Token(BaseModel):
    """All that is kept of a token. The token itself is not."""

    id: str = Field(description="Also the middle part of the token: fd_ID_SECRET.")
    name: str
    scope: TokenScope
    state: Literal["active", "expired", "revoked"]
    node_id: str | None = Field(description="The one node that a node token may report for.")
    created_at: datetime
    created_by: str
    expires_at: datetime | None
    revoked_at: datetime | None
    last_used_at: datetime | None = Field(description="To the hour; for a node token, to the day.")


class NewToken(Token):
    token: str = Field(description="Shown this once.")


class RedactionKey(BaseModel):
    redaction_key: str = Field(description="The fleet's key, in hex.")
    key_id: str


class KeyRotation(BaseModel):
    key_id: str | None = Field(description="Of the new redaction key. Null after a dry run.")
    previous_key_id: str | None = Field(description="Null if there was none, or it could not be decrypted.")


class Enrollment(RedactionKey):
    token: str = Field(description="Writes this node's snapshots, and reads nothing.")


class AuditEntry(BaseModel):
    id: int
    at: datetime
    actor: str
    action: str
    subject: str
    detail: dict[str, Any]
