"""Predictions can be assigned to the frame that they are for, however that frame was made."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fasttree.dask import DaskDecisionTreeClassifier

ROWS = pd.DataFrame({"x": np.arange(400) * 37 % 101, "shop": np.arange(400) % 23}).eval("y = x > 50")
SHOPS = pd.DataFrame({"shop": range(23), "staff": range(23)})
FRAMES = {
    "plain": lambda frame: frame,
    "merged": lambda frame: frame.merge(dd.from_pandas(SHOPS, npartitions=3)),
    "shuffled": lambda frame: frame.shuffle("shop"),
    "indexed": lambda frame: frame.set_index("shop"),
    "filtered": lambda frame: frame[frame["x"] % 3 > 0],
    "joined": lambda frame: dd.concat([frame, frame]),
}


@pytest.fixture(scope="module")
def model(client):
    frame = dd.from_pandas(ROWS, npartitions=2)
    return DaskDecisionTreeClassifier().fit(frame[["x"]], frame["y"])


@pytest.mark.parametrize("making", FRAMES)
def test_each_row_gets_its_own_prediction(making, model):
    frame = FRAMES[making](dd.from_pandas(ROWS, npartitions=4))
    X = frame[["x"]]
    scored = frame.assign(label=model.predict(X), chance=model.predict_proba(X)[:, 1])
    scored["leaf"] = model.apply(X)
    found = scored[["y", "label", "chance", "leaf"]].compute()
    assert len(found) == len(frame)
    for column in found["label"], found["chance"], found["leaf"] - 1:
        assert_array_equal(column, found["y"])


def test_predictions_are_still_an_array(model):
    frame = dd.from_pandas(ROWS, npartitions=4)
    predicted = model.predict(frame[["x"]])
    assert isinstance(predicted, da.Array)
    for same in predicted, predicted.persist(), predicted.astype(int), dask.delayed(np.copy)(predicted):
        assert_array_equal(same.compute(), ROWS["y"])
    predicted[predicted] = False
    assert not frame.assign(label=predicted).compute()["label"].any()


def test_predictions_for_other_rows_are_refused(model):
    frame = dd.from_pandas(ROWS, npartitions=4)
    with pytest.raises(ValueError, match="Take X from"):
        frame.assign(label=model.predict(frame.repartition(npartitions=2)[["x"]]))
    with pytest.raises(ValueError, match="Take X from"):
        frame.assign(label=model.predict(frame[frame["y"]][["x"]])).compute()


def test_assigned_text_can_be_written(client, tmp_path):
    frame = FRAMES["merged"](dd.from_pandas(ROWS.assign(y=np.where(ROWS["y"], "high", "low")), npartitions=4))
    model = DaskDecisionTreeClassifier().fit(frame[["x"]], frame["y"])
    frame.assign(label=model.predict(frame[["x"]])).to_parquet(tmp_path)
    written = pd.read_parquet(tmp_path)
    assert written["label"].tolist() == written["y"].tolist()
