"""The Python API, on data frames and sparse matrices."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from priora.errors import InvalidInput
from priora_trainer import fit, load
from tests.trainer.synthetic import GROUPS, planted


def frame(target):
    events = planted(target).events
    return pd.DataFrame({"user_id": events.user_index, "item_id": events.item_index, "rating": events.rating})


def test_ratings_give_unseen_items_of_the_user_s_group_with_intervals(tmp_path):
    ratings = frame("rating")
    model = fit(ratings, factors=np.int64(4), epochs=40)
    best = model.recommend(1, k=3)
    assert model.algorithm == "bpmf" and model.metrics["evaluation"]["model"]["rmse"]["value"] < 0.6
    assert all(int(item.item_id) % GROUPS == 1 and item.lower < 4.5 < item.upper for item in best)
    assert not {int(item.item_id) for item in best} & set(ratings.item_id[ratings.user_id == 1])
    assert model.preference("1", best[0].item_id, 2) > 0.9

    model.save(tmp_path / "model")
    assert load(tmp_path / "model").recommend(1, k=3) == best
    with pytest.raises(InvalidInput, match="exists"):
        model.save(tmp_path / "model")


def test_a_sparse_matrix_gives_what_its_frame_gives():
    clicks = frame("ranking").sort_values(["item_id", "user_id"])
    matrix = sparse.coo_array((np.ones(len(clicks)), (clicks.user_id, clicks.item_id)))
    assert fit(matrix, evaluate=False, epochs=1).algorithm == "bpr"
    lists = [fit(data, "svd", evaluate=False, factors=4).recommend(7) for data in (matrix, clicks)]
    assert [item.item_id for item in lists[0]] == [item.item_id for item in lists[1]]


def test_ids_stay_text_and_an_unknown_user_gets_the_popular():
    model = fit(pd.DataFrame({"user_id": [1.0, 2.0, 2.0, 3.0], "item_id": ["007", "007", "7", "NA"]}), "svd")
    assert {item.item_id for item in model.recommend(1)} == {"7", "NA"}
    assert len(model.recommend("1", include_seen=True)) == 3
    assert model.recommend("unknown")[0].item_id == "007"
    assert [item.item_id for item in model.predict(2, ["new", 7])] == ["new", "7"]


@pytest.mark.parametrize(
    "as_times",
    [
        lambda days: days,
        lambda days: pd.to_datetime(days, unit="D"),
        lambda days: pd.to_datetime(days, unit="D", utc=True),
        lambda days: pd.to_datetime(days, unit="D").astype(str),
    ],
)
def test_the_later_of_two_ratings_counts_however_times_are_written(as_times):
    times = as_times(pd.Series([20_002, 20_001, None, 20_000]))
    ratings = pd.DataFrame(
        {"user_id": 1, "item_id": list("aaab"), "rating": [1, 5, 5, 5], "timestamp": times}
    )
    assert [item.item_id for item in fit(ratings, "popularity", min_rating=4).recommend(2)] == ["b"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"user": [1], "item_id": [1]}, "no column 'user_id', only user, item_id"),
        ({"user_id": [1, None], "item_id": [1, 2]}, "user_id of row 1 is nan"),
        ({"user_id": [1], "item_id": [1.5]}, "item_id of row 0 is 1.5"),
        ({"user_id": [1], "item_id": [1], "rating": ["good"]}, "rating must hold numbers"),
        ({"user_id": [1], "item_id": [1], "rating": [np.inf]}, "rating of row 0 is infinite"),
        ({"user_id": [1], "item_id": [1], "timestamp": ["soon"]}, "timestamp must hold dates"),
        ({"user_id": [], "item_id": []}, "no interactions"),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause(columns, message):
    with pytest.raises(InvalidInput, match=message):
        fit(pd.DataFrame(columns))


def test_importing_the_package_is_cheap_and_the_api_needs_no_database():
    script = """if True:
        import sys, priora_trainer
        assert "numpy" not in sys.modules
        priora_trainer.fit
        assert not {"sqlalchemy", "pandas", "fastapi"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_arguments_of_the_wrong_kind_are_named():
    model = fit(frame("ranking"), "popularity", evaluate=False)
    for call, message in [
        (lambda: fit("ratings.csv"), "not a str"),
        (lambda: fit(np.ones((3, 2))), "not a ndarray"),
        (lambda: model.predict(1, 50), "a list of IDs"),
        (lambda: model.recommend(1, k=2.5), "whole number"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            call()


def test_ratings_that_are_all_equal_get_a_warning():
    ones = frame("rating").assign(rating=1)
    assert fit(ones, evaluate=False, epochs=2).algorithm == "bpr"
    model = fit(ones, "bpmf", evaluate=False, epochs=2)
    assert "All the ratings are equal" in model.metrics["warnings"][0]
