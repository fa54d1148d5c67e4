"""Looks over an installation, and says what to do about each thing that is wrong. It changes nothing."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from email.utils import parsedate_to_datetime
from typing import Literal

import orjson
from pydantic import BaseModel

from fleetdiff import __version__
from fleetdiff.client import Client, ClientError
from fleetdiff.model.errors import InputError
from fleetdiff.model.source import sources
from fleetdiff.model.times import stamp
from fleetdiff.model.words import counted
from fleetdiff.notify import outbox
from fleetdiff.server import stored_secrets
from fleetdiff.server.startup import check_config
from fleetdiff.service import keyring, redaction_key, sync, tokens
from fleetdiff.service.context import Context
from fleetdiff.service.history import saved
from fleetdiff.service.settings import Settings, load_settings
from fleetdiff.store import diagnosis
from fleetdiff.store.access import audit as access
from fleetdiff.store.errors import DatabaseError
from fleetdiff.store.nodes import reading as nodes

SQLITE_NODES = 1000
EXPIRY_WARNING = timedelta(days=14)
EVALUATION_OVERDUE = timedelta(minutes=30)
CLOCK_TOLERANCE = timedelta(minutes=1)
_MANY = 1000


class Check(BaseModel):
    status: Literal["ok", "warning", "failed"]
    check: str
    detail: str


def _ok(check: str, detail: str) -> Check:
    return Check(status="ok", check=check, detail=detail)


def _warning(check: str, detail: str) -> Check:
    return Check(status="warning", check=check, detail=detail)


def _failed(check: str, detail: str) -> Check:
    return Check(status="failed", check=check, detail=detail)


def examine_installation() -> Iterator[Check]:
    """With the service's own environment. It stops where nothing further could be judged."""
    try:
        settings = load_settings()
    except InputError as error:
        yield _failed("settings", str(error))
        return
    yield from list(_settings(settings, os.environ)) or [_ok("settings", "valid")]
    try:
        yield from examine(Context(settings))
    except DatabaseError as error:
        yield _failed("database", str(error))


def examine(context: Context) -> Iterator[Check]:
    found = diagnosis.examine(context.db)
    if found.schema != "current":
        advice = {
            "none": "has no tables; check FLEETDIFF_DATABASE_URL, or let `fleetdiff serve` make them",
            "older": "is from an earlier release; back it up, and `fleetdiff serve` will migrate it",
            "newer": "is from a later release; upgrade fleetdiff",
        }
        yield _failed("database", f"{context.db} {advice[found.schema]}")
        return
    yield _ok("database", f"{context.db}, {found.version}, {found.size / 1e6:,.1f} MB")
    if unsafe := " and ".join(found.unsafe_settings):
        yield _warning("database", f"{unsafe} off: a crash can lose acknowledged snapshots")
    if found.clock:
        yield _clock("the database's", found.clock)
    try:
        check_config(context)
    except InputError as error:
        yield _failed("config", str(error))
        return
    yield _ok("config", str(context.settings.config or "the defaults; FLEETDIFF_CONFIG names no file"))
    yield _encryption(context)
    yield from _tokens(context)
    yield from _fleet(context)
    yield from _redaction(context)
    if troubled := outbox.troubled(context):
        yield _warning("deliveries", f"{troubled} failed or being retried; the page /deliveries says why")
    for source in sources():
        if sync.configured(context, source) and (reading := sync.last_sync(context, source)):
            yield from (_warning(source, problem) for problem in reading.problems)
            if not reading.problems:
                yield _ok(source, f"last read at {stamp(reading.at)}")


def _settings(settings: Settings, environment: Mapping[str, str]) -> Iterator[Check]:
    known = [name.upper() for name in Settings.model_fields]
    for name in sorted(environment):
        short = name.removeprefix("FLEETDIFF_")
        if short != name and short not in known and (meant := get_close_matches(short, known, 1, 0.8)):
            yield _warning("settings", f"{name} is not a setting; did you mean FLEETDIFF_{meant[0]}?")
    if settings.demo:
        yield _warning("settings", "FLEETDIFF_DEMO is on: anyone on this machine is an admin of the pages")
    if not settings.public_url:
        yield _warning("settings", "FLEETDIFF_PUBLIC_URL is not set, so links in reports will not lead here")


def _encryption(context: Context) -> Check:
    if why := stored_secrets.why_locked(context):
        return _failed("encryption", why)
    if not context.keyring:
        advice = f"set {keyring.VARIABLE}, and {keyring.HOW_TO_MAKE_ONE}"
        return _warning("encryption", f"the redaction key and destinations are stored in the clear; {advice}")
    found = stored_secrets.by_protection(context)
    if behind := len(found.get("none", ())) + len(found.get("other key", ())):
        return _warning(
            "encryption", f"{counted(behind, 'secret')} not under the first key; run `fleetdiff key encrypt`"
        )
    return _ok("encryption", "every stored secret is under the first key, and no other key is needed")


def _tokens(context: Context) -> Iterator[Check]:
    now = context.now()
    active = tokens.listing(context, limit=_MANY)
    yield _ok("tokens", f"{len(active)} active, apart from the nodes' own")
    if not any(token.scope in ("enroll", "ingest") for token in active):
        yield _warning("tokens", "none for new nodes; make one with `fleetdiff token create --scope enroll`")
    for token in active:
        if token.expires_at and token.expires_at - now < EXPIRY_WARNING:
            yield _warning("tokens", f"{token.name} ({token.scope}) expires on {token.expires_at:%Y-%m-%d}")
    entries = access.audit_entries(context.db, limit=_MANY, action="node.reenroll")
    today = [entry for entry in entries if now - entry.at < timedelta(days=1)]
    if taken := {entry.subject for entry in today if entry.detail.get("earlier_token_last_used_at")}:
        advice = "see `fleetdiff audit --action node.reenroll`"
        yield _warning("tokens", f"{len(taken)} of the nodes enrolled again in the last day; {advice}")


def _fleet(context: Context) -> Iterator[Check]:
    now, limits = context.now(), context.config.thresholds
    known = nodes.count_nodes(context.db, seen_since=now - limits.retire_after)
    fresh = nodes.count_nodes(context.db, seen_since=now - limits.stale_after)
    if not known:
        yield _warning("nodes", "none has reported lately; the first page shows the command that enrols one")
        return
    if fresh < known:
        yield _warning("nodes", f"{known - fresh:,} of {known:,} have fallen silent; the report names them")
    else:
        yield _ok("nodes", f"{fresh:,} reporting")
    if known > SQLITE_NODES and not context.db.is_postgres:
        yield _warning("database", f"SQLite has one writer and one machine; move {known:,} nodes to Postgres")
    latest = saved.latest_stamp(context)
    last = f"last at {stamp(latest.at)}" if latest else "never yet"
    if latest and now - latest.at <= EVALUATION_OVERDUE:
        yield _ok("evaluation", last)
    else:
        yield _failed("evaluation", f"{last}, so no report is sent; does a replica run, with FLEETDIFF_JOBS on?")


def _redaction(context: Context) -> Iterator[Check]:
    fresh = nodes.current_nodes(context.db, seen_since=context.now() - context.config.thresholds.stale_after)
    held: Counter[str] = Counter()
    for redaction, count in Counter(node.redaction for node in fresh if node.is_collected and node.redaction).items():
        if key_id := orjson.loads(redaction).get("key_id"):
            held[str(key_id)] += count
    if not held or not (fleets := redaction_key.current_id(context)):
        return
    if others := held.total() - held[fleets]:
        advice = "a collector fetches it after a check-in, unless it has --key-file or is too old to"
        yield _warning("redaction", f"{others:,} of {held.total():,} nodes lack the key {fleets}; {advice}")
    else:
        yield _ok("redaction", f"every node has the key {fleets}")


def _clock(whose: str, theirs: datetime) -> Check:
    apart = abs(theirs - datetime.now(UTC))
    if apart <= CLOCK_TOLERANCE:
        return _ok("clock", f"agrees with {whose}")
    return _warning("clock", f"{apart.total_seconds():,.0f} s apart from {whose}; staleness and schedules go by it")


def examine_service(client: Client) -> Iterator[Check]:
    """From outside, as a person or a pipeline sees it."""
    try:
        reply = client.request("GET", "/readyz")
    except ClientError as error:
        yield _failed("service", str(error))
        return
    version = reply.headers.get("Fleetdiff-Version")
    if version is None:
        yield _failed("service", f"{client.server} answers, but it is not fleetdiff")
        return
    yield _ok("service", f"{client.server} is ready, version {version}")
    if version != __version__:
        yield _warning("service", f"this command is version {__version__}")
    if sent_at := reply.headers.get("Date"):
        yield _clock("the service's", parsedate_to_datetime(sent_at).replace(tzinfo=UTC))
    try:
        report = client.report()
    except ClientError as error:
        if error.status == 403:
            yield _ok("token", "valid, but it may not read, so the fleet was not looked at")
        else:
            yield _failed("token" if error.status == 401 else "report", str(error))
        return
    yield _ok("token", "valid, and it may read")
    groups = [group for environment in report.environments for group in environment.groups]
    fresh, stale = sum(group.nodes for group in groups), sum(group.stale for group in groups)
    judge = _ok if fresh and not stale else _warning
    yield judge("nodes", f"{fresh:,} reporting and {stale:,} silent, as of {stamp(report.as_of)}")
