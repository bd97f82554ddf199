"""The database and model files: functions over a `Store`, which `priora_migrations.open_store` opens."""
