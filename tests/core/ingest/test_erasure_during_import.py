from functools import partial

import pytest

from priora.data.catalogue import User
from priora.data.interactions import Interaction
from priora.ingest.formats import files
from priora.ingest.importing import ProgressListener, import_table
from priora.ingest.options import Options
from priora.store import catalogue
from priora.store.interactions import log
from priora.store.models import registry
from priora.store.reading import exports
from tests.core.tiny_model import tiny_artifact
from tests.service.planting import publish


class Eraser(ProgressListener):
    """Erases a user and deletes an item at one stage of an import, and then prunes, as a trainer would."""

    def __init__(self, store, stage, after_rows):
        self.store, self.moment = store, (stage, after_rows)

    def progress(self, stage, done=0, total=None):
        if self.moment == (stage, bool(done)):
            self.moment = None
            catalogue.erase_user(self.store, "gone")
            deleted, _ = catalogue.delete_item(self.store, "withdrawn")
            publish(self.store, tiny_artifact(deleted.position))
            registry.prune(self.store, "default", 1)


def run_import(store, file, kind, *moment):
    read = partial(files.read_file, path=file, kind=kind, options=Options())
    return import_table(store, read, kind, Options(), Eraser(store, *moment))


@pytest.mark.parametrize("moment", [("Checking", False), ("Storing", True)])
def test_a_user_erased_during_an_import_is_not_in_it(store, save, load, moment):
    rows = "".join(f"gone,i{n}\nstays,i{n}\nstays,withdrawn\n" for n in range(4_000))
    run_import(store, save(f"user_id,item_id\n{rows}"), "interactions", *moment)
    assert list(exports.read_all(store, "interactions", ["user_id", "item_id"])) == [
        ("stays", f"i{n}") for n in range(4_000)
    ]
    assert load("user_id,item_id\ngone,back\n").added == 1
    assert log.find(store, user_id="gone", limit=9)[0][1] == Interaction("gone", "back")


def test_a_user_erased_during_an_import_of_users_gets_no_tags(store, save):
    assert run_import(store, save("user_id,tags\ngone,a\nstays,b\n"), "users", "Checking", False).added == 1
    assert catalogue.get(store, User, ["gone", "stays"]) == [User("stays", ["b"])]
