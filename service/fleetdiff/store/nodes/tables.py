"""Templates, nodes, their history and their measures. docs/reference/storage.md explains the shape."""

from sqlalchemy.schema import Column, ForeignKey, Index, Table, UniqueConstraint
from sqlalchemy.types import BigInteger, Boolean, Double, Integer, LargeBinary, SmallInteger, Text

from fleetdiff.store.base import Serial, UTCDateTime, metadata

templates = Table(
    "templates",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("section", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),  # see variants.py
    Column("base", Text, ForeignKey("templates.digest"), index=True),
)

# The templates of one node, a section each. Nodes that are alike point at one set.
template_sets = Table("template_sets", metadata, Column("digest", Text, primary_key=True))

template_set_members = Table(
    "template_set_members",
    metadata,
    Column("template_set", Text, ForeignKey("template_sets.digest", ondelete="CASCADE"), primary_key=True),
    Column("template", Text, ForeignKey("templates.digest"), primary_key=True, index=True),
)

label_sets = Table(
    "label_sets",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("labels", Text, nullable=False),  # JSON
)

# No column that a steady check-in changes has an index, so Postgres updates the row within its page.
nodes = Table(
    "nodes",
    metadata,
    Column("key", Serial, primary_key=True),
    Column("id", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("label_set", Text, ForeignKey("label_sets.digest"), nullable=False, index=True),
    Column("template_set", Text, ForeignKey("template_sets.digest"), nullable=False, index=True),
    Column("details", Text, nullable=False),  # JSON: identity, boot, unread sections
    Column("readings", Text, nullable=False),  # JSON: see rows.readings_of
    Column("collected_at", UTCDateTime, nullable=False),  # by the node's clock
    Column("seen_at", UTCDateTime, nullable=False),  # the same moment by the service's clock
    Column("received_at", UTCDateTime, nullable=False),
    Column("undated", Boolean, nullable=False),  # the node's clock said nothing, so seen_at is the arrival
    Column("left_at", UTCDateTime),
    Column("revision", BigInteger, nullable=False),
    UniqueConstraint("id", "source"),
)

# What only a check-in reads, kept apart so that a report scans narrow rows.
node_residues = Table(
    "node_residues",
    metadata,
    Column("node", Serial, ForeignKey("nodes.key", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    Column("ledger", Text, nullable=False),  # JSON: dating.Ledger
    Column("recent", LargeBinary, nullable=False),  # the two layers of facts.residue
    Column("settled", LargeBinary, nullable=False),
    Column("motion", Text),  # JSON: facts.motion.Motion
)

# A span in which a node reported without a break and only measures and moving values changed.
node_states = Table(
    "node_states",
    metadata,
    Column("node", BigInteger, ForeignKey("nodes.key", ondelete="CASCADE"), primary_key=True),
    Column("since", UTCDateTime, primary_key=True, index=True),
    Column("until", UTCDateTime),  # its last snapshot; NULL for the node's current state
    Column("collected_at", UTCDateTime, nullable=False),  # of its first snapshot, as is received_at
    Column("received_at", UTCDateTime, nullable=False),
    Column("label_set", Text, ForeignKey("label_sets.digest"), nullable=False, index=True),
    Column("template_set", Text, ForeignKey("template_sets.digest"), nullable=False, index=True),
    Column("details", Text, nullable=False),
    Column("moving", Text),  # JSON: what filled its stencils in its first snapshot
)

node_shutdowns = Table(
    "node_shutdowns",
    metadata,
    Column("node", BigInteger, ForeignKey("nodes.key", ondelete="CASCADE"), primary_key=True),
    Column("at", UTCDateTime, primary_key=True),
    Column("received_at", UTCDateTime, nullable=False),
)

node_stalls = Table(
    "node_stalls",
    metadata,
    Column("node", BigInteger, ForeignKey("nodes.key", ondelete="CASCADE"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("at", UTCDateTime, nullable=False, index=True),
    Column("core", Integer, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("process", Text),
    Column("function", Text),
    Column("samples", Integer, nullable=False),
    Column("not_sampled", Text),
    Column("stacks", LargeBinary, nullable=False),  # JSON in zlib: [frames, samples] for each
)

# A row for each snapshot. It has no foreign key, which would cost a look-up on every check-in.
measure_samples = Table(
    "measure_samples",
    metadata,
    Column("node", BigInteger, primary_key=True),
    Column("at", UTCDateTime, primary_key=True),
    Column("tier", SmallInteger, nullable=False),  # samples.Tier: how long thinning spares it
    Column("readings", LargeBinary, nullable=False),
    Index(None, "tier", "at"),
    sqlite_with_rowid=False,
)
