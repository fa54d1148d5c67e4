"""Templates, nodes, their history and their measures."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _create_shared_content()
    _create_nodes()
    _create_history()
    for table, column in (
        ("template_set_members", "template"),
        ("nodes", "label_set"),
        ("nodes", "template_set"),
        ("node_states", "since"),
        ("node_states", "label_set"),
        ("node_states", "template_set"),
    ):
        op.create_index(f"ix_{table}_{column}", table, [column])
    op.create_index("ix_measure_samples_tier_at", "measure_samples", ["tier", "at"])
    if op.get_bind().dialect.name == "postgresql":
        # Every check-in rewrites these rows. With room in the page, the old version is reclaimed without a vacuum.
        op.execute("ALTER TABLE nodes SET (fillfactor = 70)")
        op.execute("ALTER TABLE node_residues SET (fillfactor = 50)")
        # Both are compressed already. The settled layer lies outside the row, where an update leaves it alone.
        op.execute("ALTER TABLE node_residues ALTER recent SET STORAGE MAIN, ALTER settled SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE templates ALTER body SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE measure_samples SET (autovacuum_vacuum_scale_factor = 0.05)")


def _points_at(table: str, column: str, target: str, ondelete: str | None = None) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [target], name=f"fk_{table}_{column}", ondelete=ondelete)


def _create_shared_content() -> None:
    op.create_table(
        "templates",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("section", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_templates"),
    )
    op.create_table(
        "template_sets",
        sa.Column("digest", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_template_sets"),
    )
    op.create_table(
        "template_set_members",
        sa.Column("template_set", sa.Text, nullable=False),
        sa.Column("template", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("template_set", "template", name="pk_template_set_members"),
        _points_at("template_set_members", "template_set", "template_sets.digest", "CASCADE"),
        _points_at("template_set_members", "template", "templates.digest"),
    )
    op.create_table(
        "label_sets",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("labels", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_label_sets"),
    )


def _create_nodes() -> None:
    op.create_table(
        "nodes",
        sa.Column("key", SERIAL, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("label_set", sa.Text, nullable=False),
        sa.Column("template_set", sa.Text, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
        sa.Column("readings", sa.Text, nullable=False),
        sa.Column("collected_at", TIME, nullable=False),
        sa.Column("seen_at", TIME, nullable=False),
        sa.Column("received_at", TIME, nullable=False),
        sa.Column("undated", sa.Boolean, nullable=False),
        sa.Column("left_at", TIME),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_nodes"),
        sa.UniqueConstraint("id", "source", name="uq_nodes_id_source"),
        _points_at("nodes", "label_set", "label_sets.digest"),
        _points_at("nodes", "template_set", "template_sets.digest"),
    )
    op.create_table(
        "node_residues",
        sa.Column("node", SERIAL, nullable=False, autoincrement=False),
        sa.Column("ledger", sa.Text, nullable=False),
        sa.Column("recent", sa.LargeBinary, nullable=False),
        sa.Column("settled", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("node", name="pk_node_residues"),
        _points_at("node_residues", "node", "nodes.key", "CASCADE"),
    )


def _create_history() -> None:
    op.create_table(
        "node_states",
        sa.Column("node", sa.BigInteger, nullable=False),
        sa.Column("since", TIME, nullable=False),
        sa.Column("until", TIME),
        sa.Column("collected_at", TIME, nullable=False),
        sa.Column("received_at", TIME, nullable=False),
        sa.Column("label_set", sa.Text, nullable=False),
        sa.Column("template_set", sa.Text, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("node", "since", name="pk_node_states"),
        _points_at("node_states", "node", "nodes.key", "CASCADE"),
        _points_at("node_states", "label_set", "label_sets.digest"),
        _points_at("node_states", "template_set", "template_sets.digest"),
    )
    op.create_table(
        "node_shutdowns",
        sa.Column("node", sa.BigInteger, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("received_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("node", "at", name="pk_node_shutdowns"),
        _points_at("node_shutdowns", "node", "nodes.key", "CASCADE"),
    )
    op.create_table(
        "measure_samples",
        sa.Column("node", sa.BigInteger, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("tier", sa.SmallInteger, nullable=False),
        sa.Column("readings", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("node", "at", name="pk_measure_samples"),
        sqlite_with_rowid=False,
    )
