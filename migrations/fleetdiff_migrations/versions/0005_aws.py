"""The latest reading of AWS."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "aws_sync",
        sa.Column("id", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("outcome", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_aws_sync"),
    )
