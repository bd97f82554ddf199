"""Whether anything but the data has changed since a model was last trained, by the scheduler or by hand."""

import hashlib

from priora.config.settings import Settings
from priora.store import key_values
from priora.store.database import Store
from priora.store.models import registry


def record(settings: Settings, store: Store, name: str) -> None:
    """Note that the model has just been trained under these settings."""
    key_values.put(store, key_values.recipe_key(name), _digest(settings, store, name))


def has_changed(settings: Settings, store: Store, name: str) -> bool:
    return bool(key_values.get(store, key_values.recipe_key(name)) != _digest(settings, store, name))


def _digest(settings: Settings, store: Store, name: str) -> str:
    model = registry.find_model(store, name) or registry.Model(name)
    inputs = model.algorithm, model.settings, settings.model(name), settings.feedback_rules(name)
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
