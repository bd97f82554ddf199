"""Settings, from flags, PRIORA_* variables and priora.toml."""
