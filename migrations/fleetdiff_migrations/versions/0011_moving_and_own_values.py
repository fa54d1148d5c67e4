"""What was learnt of each node's moving values, those values as each state began, and templates' bases."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("node_residues", sa.Column("motion", sa.Text))
    op.add_column("node_states", sa.Column("moving", sa.Text))
    # Alembic would add the foreign key by itself, which SQLite cannot do.
    op.execute("ALTER TABLE templates ADD COLUMN base TEXT CONSTRAINT fk_templates_base REFERENCES templates (digest)")
    op.create_index("ix_templates_base", "templates", ["base"])
