import hashlib
import json
import os
import sys

import numpy as np
import pytest

from priora.artifacts.array_files import in_unnamed_file, write_array
from priora.artifacts.files import MANIFEST, load_artifact, save_artifact
from priora.errors import BrokenModel
from tests.core.tiny_model import tiny_artifact

FACTORS = "model.users.rows.factors.npy"


@pytest.fixture
def saved(tmp_path):
    save_artifact(tiny_artifact(position=9), tmp_path / "model")
    return tmp_path / "model"


def edit_manifest(directory, old, new):
    manifest = directory / MANIFEST
    assert old in manifest.read_text()
    manifest.write_text(manifest.read_text().replace(old, new))


def test_a_saved_model_loads_whole_and_read_only(saved):
    loaded, original = load_artifact(saved), tiny_artifact(position=9)
    assert (loaded.position, loaded.rules, loaded.metrics) == (9, original.rules, original.metrics)
    assert loaded.model.users.ids.row("求人") == 1
    assert loaded.history.events.rating[: loaded.history.indptr[1]].tolist() == [4]
    np.testing.assert_array_equal(
        loaded.model.items.embeddings.draws, original.model.items.embeddings.draws, strict=True
    )
    assert not loaded.model.users.factors.flags.writeable


def test_an_unnamed_file_shows_nowhere_until_its_array_or_a_part_of_it_is_saved(tmp_path):
    mapped = in_unnamed_file([np.arange(4), np.arange(4, 9)], 9, tmp_path)
    assert not list(tmp_path.iterdir())
    for name, rows in {"whole": slice(None), "part": slice(3), "reversed": slice(None, None, -1)}.items():
        write_array(mapped if name == "whole" else mapped[rows], tmp_path / name)
        assert np.load(tmp_path / name).tolist() == [*range(9)][rows]
    if sys.platform == "linux":
        assert (tmp_path / "whole").stat().st_ino == os.fstat(mapped.base.descriptor).st_ino


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_a_mapped_array_is_saved_with_what_was_written_to_it(tmp_path, monkeypatch, mode):
    monkeypatch.setattr("priora.data.paging._NUMBERS_AT_ONCE", 5)
    np.save(tmp_path / "zeros.npy", np.zeros((7, 2)))
    mapped = np.asarray(np.load(tmp_path / "zeros.npy", mmap_mode=mode))
    mapped += np.arange(14).reshape(7, 2)
    write_array(mapped, tmp_path / "saved")
    assert np.load(tmp_path / "saved").ravel().tolist() == [*range(14)]


def test_a_truncated_or_missing_file_is_refused_by_name(saved):
    (saved / FACTORS).write_bytes((saved / FACTORS).read_bytes()[:-4])
    with pytest.raises(BrokenModel, match=FACTORS):
        load_artifact(saved)
    (saved / FACTORS).unlink()
    with pytest.raises(BrokenModel, match=FACTORS):
        load_artifact(saved)


def test_a_nan_is_refused_even_with_a_right_checksum(saved):
    entry = json.loads((saved / MANIFEST).read_text())["artifact"]["model"]["users"]["rows"]["factors"]
    np.save(saved / FACTORS, np.full((2, 3), np.nan, np.float32))
    digest = hashlib.sha256((saved / FACTORS).read_bytes()).hexdigest()
    edit_manifest(saved, entry["sha256"], digest)
    with pytest.raises(BrokenModel, match=f"{FACTORS} holds a value that is not finite"):
        load_artifact(saved)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 1', '"format_version": 99', "upgrade Priora"),
        ('"type": "Rows"', '"type": "Popen"', "manifest.json is damaged"),
        ('"artifact": {', '"artifact": ', "manifest.json is damaged"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(saved, old, new, cause):
    edit_manifest(saved, old, new)
    with pytest.raises(BrokenModel, match=cause):
        load_artifact(saved)


def test_a_model_that_is_not_finite_leaves_nothing_on_disk(tmp_path):
    with pytest.raises(BrokenModel):
        save_artifact(tiny_artifact(factor=np.inf), tmp_path / "models" / "one")
    assert list((tmp_path / "models").iterdir()) == []
