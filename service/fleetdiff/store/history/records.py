"""Saved evaluations, the lives of findings, their events, and deploys."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import Any

import zstandard
from sqlalchemy import ColumnElement, Select, Table, and_, delete, func, insert, or_, select

from fleetdiff.model.change import ChangeInProgress
from fleetdiff.model.history import Deploy, FindingEvent, FindingLife, State
from fleetdiff.store.bulk import save_rows
from fleetdiff.store.conditions import equal
from fleetdiff.store.database import Database
from fleetdiff.store.history.changes import CHANGES
from fleetdiff.store.history.tables import changes_in_progress, deploys, evaluations, finding_events, finding_lives

Record = Mapping[str, Any]


class Grade(IntEnum):
    """How long a saved evaluation is kept."""

    LATEST = 0  # until the next one
    DETAIL = 1  # until history is thinned: the first in each five minutes
    LASTING = 2  # the first in each hour, and each one in which the findings changed


@dataclass(frozen=True)
class Stamp:
    """A saved evaluation, without its document."""

    at: datetime
    verdict: str
    grade: int
    outline: str
    inputs: str
    seconds: float


_NEWEST_AT = select(func.max(evaluations.c.at)).correlate(None).scalar_subquery()
_LIVES = select(finding_lives.c.life)
_STAMPS = select(*(column for column in evaluations.c if column.name != "document"))


def pack(document: str) -> bytes:
    return zstandard.compress(document.encode(), level=6)


def list_evaluations(
    db: Database, *, since: datetime | None = None, until: datetime | None = None, limit: int
) -> list[Stamp]:
    query = _within(_STAMPS, evaluations, since, until).order_by(evaluations.c.at.desc()).limit(limit)
    return [Stamp(**row._asdict()) for row in db.rows(query)]


def first_saved_at(db: Database) -> datetime | None:
    return db.scalar(select(func.min(evaluations.c.at)))


def saved_evaluation(db: Database, at: datetime) -> bytes | None:
    """The newest one saved by then."""
    query = select(evaluations.c.document).where(evaluations.c.at <= at).order_by(evaluations.c.at.desc()).limit(1)
    return zstandard.decompress(packed) if (packed := db.scalar(query)) else None


def save_evaluation(
    db: Database,
    stamp: Stamp,
    document: str,
    lives: Sequence[Record],
    events: Sequence[Record],
    changes: Sequence[ChangeInProgress] = (),
    change_memory: str = "{}",
) -> None:
    """All or nothing, so that a replica killed here leaves no life without its event."""
    rows = [{**life, "life": pack(life["life"]), "memory": pack(life["memory"])} for life in lives]
    packed = pack(document)
    in_progress = {"id": 1, "changes": pack(CHANGES.dump_json(list(changes)).decode()), "memory": pack(change_memory)}
    with db.begin() as connection:
        # Only the row before this one can be LATEST; looking no further back keeps this off the whole table.
        passing = and_(evaluations.c.at == _NEWEST_AT, evaluations.c.grade == Grade.LATEST.value)
        connection.execute(delete(evaluations).where(or_(passing, evaluations.c.at == stamp.at)))
        connection.execute(insert(evaluations).values(**vars(stamp), document=packed))
        save_rows(connection, finding_lives, rows)
        save_rows(connection, changes_in_progress, [in_progress])
        if events:
            connection.execute(insert(finding_events), events)


def tracked_lives(
    db: Database, ids: Collection[str], environments: Collection[str] | None = None
) -> list[tuple[bytes, bytes]]:
    """The open lives and those named, each with the evaluator's memory of it."""
    query = select(finding_lives.c.life, finding_lives.c.memory).where(_open_or_named(ids))
    if environments is not None:
        query = query.where(finding_lives.c.environment.in_(list(environments)))
    return [(zstandard.decompress(life), zstandard.decompress(memory)) for life, memory in db.rows(query)]


def open_lives(
    db: Database, *, also: Collection[str] = (), closed_after: datetime | None = None
) -> dict[str, FindingLife]:
    """By id, the folded ones too."""
    wanted = _open_or_named(also)
    if closed_after is not None:
        wanted = or_(wanted, finding_lives.c.closed_at > closed_after)
    return {life.id: life for life in _lives(db, _LIVES.where(wanted).order_by(finding_lives.c.id))}


def list_lives(
    db: Database, *, environment: str | None = None, state: State | None = None, limit: int | None = 200
) -> list[FindingLife]:
    """Findings that are shown on their own: the open ones, newest first, then the most recently closed."""
    query = _LIVES.where(~finding_lives.c.folded, *equal(finding_lives, environment=environment, state=state))
    order = finding_lives.c.closed_at.desc().nulls_first(), finding_lives.c.opened_at.desc(), finding_lives.c.id
    return list(_lives(db, query.order_by(*order).limit(limit)))


def get_life(db: Database, finding_id: str) -> FindingLife | None:
    return next(_lives(db, _LIVES.where(finding_lives.c.id == finding_id)), None)


def opening_times(db: Database) -> dict[str, datetime]:
    query = select(finding_lives.c.id, finding_lives.c.opened_at).where(finding_lives.c.closed_at.is_(None))
    return {row.id: row.opened_at for row in db.rows(query)}


def titles_at_last_event(db: Database, ids: Collection[str]) -> dict[str, str]:
    events = finding_events.c
    last = select(func.max(events.id)).where(events.finding_id.in_(list(ids))).group_by(events.finding_id)
    query = select(events.finding_id, events.title).where(events.id.in_(last))
    return {row.finding_id: row.title for row in db.rows(query)}


def list_events(
    db: Database,
    *,
    finding_id: str | None = None,
    environment: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before_id: int | None = None,
    limit: int = 200,
) -> list[FindingEvent]:
    """Newest first. Those of folded findings are listed only under their own id."""
    query = select(finding_events).where(*equal(finding_events, finding_id=finding_id, environment=environment))
    if finding_id is None:
        query = query.where(~finding_events.c.folded)
    if before_id is not None:
        query = query.where(finding_events.c.id < before_id)
    query = _within(query, finding_events, since, until).order_by(finding_events.c.id.desc()).limit(limit)
    return [FindingEvent(**row._asdict()) for row in db.rows(query)]


def add_deploy(db: Database, deploy: Record) -> int:
    with db.begin() as connection:
        return int(connection.execute(insert(deploys).values(**deploy).returning(deploys.c.id)).scalar_one())


def list_deploys(
    db: Database,
    *,
    environment: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int | None = 200,
) -> list[Deploy]:
    """Newest first."""
    query = select(deploys).where(*equal(deploys, environment=environment))
    query = _within(query, deploys, since, until).order_by(deploys.c.at.desc(), deploys.c.id.desc()).limit(limit)
    return [Deploy(**row._asdict()) for row in db.rows(query)]


def thin_evaluations(db: Database, grade: Grade, before: datetime) -> None:
    """Remove those of this grade or less, but never the newest."""
    old = evaluations.c.at < before, evaluations.c.at < _NEWEST_AT, evaluations.c.grade <= grade.value
    db.write(delete(evaluations).where(*old))


def prune(db: Database, before: datetime) -> None:
    """Forget what ended before then. A finding that is still open keeps its whole life."""
    thin_evaluations(db, Grade.LASTING, before)
    ended = finding_lives.c.closed_at < before
    events = delete(finding_events).where(finding_events.c.finding_id.in_(select(finding_lives.c.id).where(ended)))
    db.write(events, delete(finding_lives).where(ended), delete(deploys).where(deploys.c.at < before))


def _open_or_named(ids: Collection[str]) -> ColumnElement[bool]:
    return or_(finding_lives.c.closed_at.is_(None), finding_lives.c.id.in_(list(ids)))


def _within(query: Select[Any], table: Table, since: datetime | None, until: datetime | None) -> Select[Any]:
    if since is not None:
        query = query.where(table.c.at > since)
    return query if until is None else query.where(table.c.at <= until)


def _lives(db: Database, query: Select[Any]) -> Iterator[FindingLife]:
    for (packed,) in db.rows(query):
        life = FindingLife.model_validate_json(zstandard.decompress(packed))
        life.finding.since = life.opened_at
        yield life
