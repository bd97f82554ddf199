"""The log's fingerprints, the data check of each run, and model files that are still to be deleted."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    fingerprint = sa.Column("fingerprint", sa.BigInteger(), nullable=False, server_default="0")
    op.add_column("priora_counter", fingerprint)
    op.add_column("priora_runs", sa.Column("anomalies", sa.JSON()))
    op.create_table(
        "priora_commits",
        sa.Column("position", _KEY, autoincrement=False, nullable=False),
        sa.Column("fingerprint", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_table(
        "priora_discarded",
        sa.Column("directory", _ID, nullable=False),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("directory"),
    )
