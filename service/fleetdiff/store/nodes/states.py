"""Writes a node's history: spans in which it reported without a break, and only measures and moving values changed."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import orjson
from sqlalchemy import Connection, RowMapping, func, select, update

from fleetdiff.facts.motion import MOST_EDITS
from fleetdiff.store import bulk
from fleetdiff.store.nodes.rows import moving_in, past_readings, same_boot, same_details
from fleetdiff.store.nodes.samples import Tier, pack, tier_of
from fleetdiff.store.nodes.tables import measure_samples, node_states

LONGEST_SILENCE = timedelta(minutes=20)

Columns = Mapping[str, Any] | RowMapping


def same_state(one: Columns, other: Columns) -> bool:
    return (
        one["template_set"] == other["template_set"]
        and one["label_set"] == other["label_set"]
        and same_details(one["details"], other["details"])
    )


def state_row(key: int, columns: Columns, since: datetime, until: datetime | None) -> dict[str, Any]:
    copied = ("collected_at", "received_at", "label_set", "template_set", "details")
    moving = columns["moving"] if "moving" in columns else _moving_of(columns["readings"])
    return {"node": key, "since": since, "until": until, "moving": moving} | {name: columns[name] for name in copied}


def _moving_of(readings: str | bytes) -> str | None:
    return orjson.dumps(values).decode() if (values := moving_in(readings)) else None


def save_states(connection: Connection, rows: list[dict[str, Any]]) -> None:
    """Of two states that begin at the same moment, the later arrival stays."""
    bulk.replace_rows(connection, node_states, rows)


def begin_state(connection: Connection, key: int, at: datetime) -> None:
    """With the snapshot that was recorded `at`, so that history shows when a moving value came to rest."""
    state = _state_at(connection, key, at)
    if state and state["since"] < at <= (state["until"] or at):
        just_before = at - timedelta(microseconds=1)
        _interrupt(connection, state, just_before, _last_sampled(connection, key, just_before))
        _spare_last_moves(connection, key, state["since"], at)


def _spare_last_moves(connection: Connection, key: int, since: datetime, rested_at: datetime) -> None:
    """From thinning: all of a setting's few edits, or of a reading the value that it had before it stuck."""
    own, at = measure_samples.c.node == key, measure_samples.c.at
    newest = select(at).where(own, at > since, at < rested_at).order_by(at.desc()).limit(MOST_EDITS + 1)
    if times := connection.scalars(newest).all():
        spared = times if len(times) <= MOST_EDITS else times[:1]
        connection.execute(update(measure_samples).where(own, at.in_(spared)).values(tier=int(Tier.DAILY)))


def _state_at(connection: Connection, key: int, at: datetime) -> RowMapping | None:
    earlier = select(node_states).where(node_states.c.node == key, node_states.c.since <= at)
    return connection.execute(earlier.order_by(node_states.c.since.desc()).limit(1)).mappings().first()


def _last_sampled(connection: Connection, key: int, at: datetime) -> datetime | None:
    earlier = (measure_samples.c.node == key) & (measure_samples.c.at <= at)
    last: datetime | None = connection.scalar(select(func.max(measure_samples.c.at)).where(earlier))
    return last


def insert_late(connection: Connection, key: int, columns: Columns, at: datetime) -> bool:
    """Puts a snapshot that is not its node's newest where it belongs. False if history has one at that time."""
    sample_before = _last_sampled(connection, key, at)
    if sample_before == at:
        return False
    before = _state_at(connection, key, at)
    later = select(node_states).where(node_states.c.node == key, node_states.c.since > at)
    after = connection.execute(later.order_by(node_states.c.since).limit(1)).mappings().first()
    first_of_boot = before is None or not same_boot(before["details"], columns["details"])
    tier = tier_of(at, None if first_of_boot else sample_before)
    sample = pack(columns["readings"])
    if before and at in (before["since"], before["until"]) and not same_state(before, columns):
        sample = pack(past_readings(before["moving"], sample))  # That state stays, and with it its stencils.
    connection.execute(measure_samples.insert().values(node=key, at=at, tier=tier, readings=sample))

    if before and (before["until"] is None or at <= before["until"]):
        if not same_state(before, columns) and at not in (before["since"], before["until"]):
            _interrupt(connection, before, at, sample_before)
            save_states(connection, [state_row(key, columns, at, at)])
    elif before and at - before["until"] <= LONGEST_SILENCE and same_state(before, columns):
        _change(connection, before, until=at)
    elif after and after["since"] - at <= LONGEST_SILENCE and same_state(after, columns):
        times = {name: columns[name] for name in ("collected_at", "received_at")}
        _change(connection, after, since=at, moving=_moving_of(columns["readings"]), **times)
    else:
        save_states(connection, [state_row(key, columns, at, at)])
    return True


def _interrupt(connection: Connection, state: RowMapping, at: datetime, sample_before: datetime | None) -> None:
    """Cuts a state in two, at the snapshots on either side of `at`."""
    samples = select(measure_samples).where(measure_samples.c.node == state["node"], measure_samples.c.at > at)
    later = connection.execute(samples.order_by(measure_samples.c.at).limit(1)).first()
    resumes = min(filter(None, (later.at if later else None, state["until"])), default=at + timedelta(microseconds=1))
    _change(connection, state, until=max(state["since"], sample_before or state["since"]))
    rest = state_row(state["node"], state, resumes, state["until"])
    if later and later.at == resumes:
        rest["moving"] = _moving_of(past_readings(state["moving"], later.readings, is_of_the_state=True))
    for name in ("collected_at", "received_at"):
        rest[name] = state[name] + (resumes - state["since"])
    save_states(connection, [rest])


def _change(connection: Connection, state: RowMapping, **values: datetime | str | None) -> None:
    this = (node_states.c.node == state["node"]) & (node_states.c.since == state["since"])
    connection.execute(update(node_states).where(this).values(values))
