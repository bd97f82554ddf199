"""Building a model's knowledge from a store, and bringing it up to date."""

from priora.config.settings import DEFAULT_MODEL, Settings
from priora.data.catalogue import Item, User
from priora.recommend.state.serving_model import Knowledge, untrained
from priora.store import catalogue
from priora.store.database import Store
from priora.store.models import registry
from priora.store.reading.changes import read_changes


def load(store: Store, settings: Settings, name: str, live: tuple[int, str] | None) -> Knowledge:
    """`live` is a version and its directory. With none, the answers are of what is popular."""
    rules = settings.feedback_rules(name)
    version, artifact = (live[0], store.files.load(live[1])) if live else (None, untrained(rules))
    knowledge = Knowledge(artifact, version, rules, settings.new_item_share)
    with store.read() as connection:
        knowledge.read_catalogue(
            catalogue.unchanged_after(connection, Item, artifact.position),
            catalogue.unchanged_after(connection, User, artifact.position),
        )
    catch_up(store, knowledge)
    return knowledge


def load_live(store: Store, settings: Settings, name: str) -> Knowledge:
    require_model(store, settings, name)
    return load(store, settings, name, registry.live_directories(store).get(name))


def require_model(store: Store, settings: Settings, name: str) -> None:
    """A model exists, trained or not, if it is the default, is configured or has been registered."""
    if name != DEFAULT_MODEL and name not in settings.models:
        registry.get_model(store, name)


def catch_up(store: Store, knowledge: Knowledge) -> None:
    if changes := read_changes(store, knowledge.position):
        knowledge.apply(changes)
