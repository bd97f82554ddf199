"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "priora_counter",
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("visible", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "priora_deletions",
        sa.Column("position", _KEY, autoincrement=False, nullable=False),
        sa.Column("user_id", _ID),
        sa.Column("item_id", _ID),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_table(
        "priora_imports",
        sa.Column("first_position", _KEY, autoincrement=False, nullable=False),
        sa.Column("last_position", sa.BigInteger(), nullable=False),
        sa.Column("visible_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("first_position"),
    )
    op.create_index("ix_priora_imports_visible_at", "priora_imports", ["visible_at"])
    op.create_table(
        "priora_interactions",
        sa.Column("position", _KEY, autoincrement=False, nullable=False),
        sa.Column("user_id", _ID, nullable=False),
        sa.Column("item_id", _ID, nullable=False),
        sa.Column("event", _ID),
        sa.Column("rating", sa.Double()),
        sa.Column("timestamp", sa.BigInteger()),
        sa.Column("event_id", _ID),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_index(
        "priora_interactions_event",
        "priora_interactions",
        ["event_id"],
        unique=True,
        sqlite_where=sa.text("event_id IS NOT NULL"),
        postgresql_where=sa.text("event_id IS NOT NULL"),
    )
    op.create_index("priora_interactions_user", "priora_interactions", ["user_id", "timestamp"])
    op.create_table(
        "priora_items",
        sa.Column("item_id", _ID, nullable=False),
        sa.Column("title", sa.Text()),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("hidden", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.BigInteger()),
        sa.Column("deleted", sa.Boolean(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("item_id"),
    )
    op.create_index("ix_priora_items_position", "priora_items", ["position"])
    op.create_table(
        "priora_keys",
        sa.Column("digest", _ID, nullable=False),
        sa.Column("name", _ID, nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "priora_leases",
        sa.Column("name", _ID, nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("process_id", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "priora_models",
        sa.Column("name", _ID, nullable=False),
        sa.Column("algorithm", sa.Text()),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("last_version", sa.Integer(), nullable=False),
        sa.Column("live_version", sa.Integer()),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "priora_notes",
        sa.Column("name", _ID, nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "priora_runs",
        sa.Column("run_id", _KEY, nullable=False),
        sa.Column("model", _ID, nullable=False),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text()),
        sa.Column("progress", sa.Double()),
        sa.Column("cause", sa.Text()),
        sa.Column("version", sa.Integer()),
        sa.Column("position", sa.BigInteger()),
        sa.Column("directory", sa.Text(), nullable=False),
        sa.Column("requested_at", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger()),
        sa.Column("finished_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("run_id"),
    )
    op.create_index("ix_priora_runs_status", "priora_runs", ["status"])
    op.create_table(
        "priora_users",
        sa.Column("user_id", _ID, nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("user_id"),
    )
    op.create_index("ix_priora_users_position", "priora_users", ["position"])
    op.create_table(
        "priora_versions",
        sa.Column("model", _ID, nullable=False),
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("directory", sa.Text(), nullable=False),
        sa.Column("algorithm", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("config", sa.JSON(), nullable=False),
        sa.Column("metrics", sa.JSON(), nullable=False),
        sa.Column("passed", sa.Boolean(), nullable=False),
        sa.Column("reasons", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("promoted_at", sa.BigInteger()),
        sa.ForeignKeyConstraint(
            ["model"],
            ["priora_models.name"],
        ),
        sa.PrimaryKeyConstraint("model", "version"),
    )
    op.create_index(
        "priora_interactions_item", "priora_interactions", [sa.text("(position >> 16)"), "item_id"]
    )
    op.execute("INSERT INTO priora_counter (position, visible) VALUES (0, 0)")
