"""All SQL. Each module is functions over a `Store`, which `priora_migrations.open_store` opens."""
