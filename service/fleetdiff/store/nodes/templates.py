"""Templates and sets of them, each stored once under the hash of its content.

Writers never trust a cache to say that a template is stored: they lock the row or insert it, and foreign keys
then keep it. So removing what nothing refers to is safe beside ingest, on any number of replicas.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from operator import attrgetter
from sys import intern

from sqlalchemy import Connection, Table, func, select

from fleetdiff.facts.split import TEMPLATE_VERSION
from fleetdiff.model.node import Template
from fleetdiff.store.bulk import insert_new
from fleetdiff.store.conditions import among
from fleetdiff.store.database import Database
from fleetdiff.store.nodes.tables import template_set_members, template_sets, templates
from fleetdiff.store.nodes.variants import Packed, Packer, unpacked

TemplateSet = Mapping[str, Template]
_ENTRY_BYTES, _MEMBER_BYTES = 400, 8
_section = attrgetter("section")
_packer = Packer()


def set_digest(members: TemplateSet) -> str:
    return hashlib.sha256("".join(sorted(each.digest for each in members.values())).encode()).hexdigest()[:32]


def lacking(connection: Connection, table: Table, digests: Iterable[str]) -> list[str]:
    """Those not in `table`, sorted so that writers cannot deadlock. The rest stay until this transaction ends."""
    wanted = set(digests)
    query = select(table.c.digest).where(among(connection, table.c.digest, wanted))
    return sorted(wanted.difference(connection.scalars(query.with_for_update(read=True, key_share=True))))


def save_template_sets(connection: Connection, sets: Mapping[str, TemplateSet]) -> None:
    if not (new := lacking(connection, template_sets, sets)):
        return
    given = {template.digest: template for digest in new for template in sets[digest].values()}
    _save_templates(connection, [_packer.pack(given[digest]) for digest in lacking(connection, templates, given)])
    insert_new(connection, template_sets, [{"digest": digest} for digest in new])
    members = [{"template_set": digest, "template": each.digest} for digest in new for each in sets[digest].values()]
    insert_new(connection, template_set_members, members)


def _save_templates(connection: Connection, new: list[Packed]) -> None:
    bases = {each.base.template.digest: each.base for each in new if each.base}
    whole = {digest: bases[digest] for digest in lacking(connection, templates, bases)} if bases else {}
    whole |= {each.template.digest: each for each in new if not each.base}
    insert_new(connection, templates, [_row(whole[digest]) for digest in sorted(whole)])
    insert_new(connection, templates, [_row(each) for each in new if each.base])


def _row(packed: Packed) -> dict[str, object]:
    return {
        "digest": packed.template.digest,
        "section": packed.template.section,
        "version": TEMPLATE_VERSION,
        "body": packed.frame,
        "base": packed.base.template.digest if packed.base else None,
    }


def read_template_sets(db: Database, connection: Connection, digests: Iterable[str]) -> dict[str, TemplateSet]:
    """One mapping for each set, which all nodes that point at it share."""

    def read_members(unknown: list[str]) -> Iterator[tuple[str, tuple[str, ...], int]]:
        of_set, template = template_set_members.c
        query = select(of_set, func.aggregate_strings(template, " ")).where(among(connection, of_set, unknown))
        listed = {row[0]: row[1] for row in connection.execute(query.group_by(of_set)).all()}
        for digest in unknown:
            each = tuple(map(intern, listed.get(digest, "").split()))
            yield digest, each, _ENTRY_BYTES + _MEMBER_BYTES * len(each)

    members = db.content_cache.through("set", digests, read_members)
    found = _read_templates(db, connection, chain.from_iterable(members.values()))
    return {
        digest: {template.section: template for template in sorted(map(found.__getitem__, each), key=_section)}
        for digest, each in members.items()
    }


def _read_templates(db: Database, connection: Connection, digests: Iterable[str]) -> dict[str, Template]:
    def read(unknown: list[str]) -> Iterator[tuple[str, Template, int]]:
        query = select(*templates.c["digest", "section", "body", "base"])
        rows = connection.execute(query.where(among(connection, templates.c.digest, unknown))).all()
        bases = _read_templates(db, connection, {base for *_, base in rows if base})
        for digest, section, frame, base in rows:
            template = bases.get(digest) or unpacked(intern(section), intern(digest), frame, base and bases[base])
            yield digest, template, _ENTRY_BYTES + (len(frame) if base else template.size)

    return db.content_cache.through("template", digests, read)
