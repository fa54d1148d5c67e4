"""What was learnt of each node's moving values, and those values as each state began."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("node_residues", sa.Column("motion", sa.Text))
    op.add_column("node_states", sa.Column("moving", sa.Text))
