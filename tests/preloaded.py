"""What a forked command has done already: the slow imports, and Numba's set-up."""

import gc
from importlib import import_module

from numba.core.registry import cpu_target

for name in [
    "alembic.command",
    "priora_migrations",
    "priora_service.app",
    "priora_trainer.jobs.training_run",
    "typer",
    "uvicorn",
]:
    import_module(name)
cpu_target.target_context.refresh()
gc.freeze()
