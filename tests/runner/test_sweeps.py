import itertools
import math

import numpy as np
import pandas as pd
import pytest

from banditcomm import InputError, estimate, load, sweep
from banditcomm.runner import recheck
from tests.runner.processes import logged
from tests.runner.toys import slow, walk


def test_a_row_holds_the_estimate_of_the_same_call_made_alone():
    table = sweep(walk, {"length": range(2, 4), "drift": np.array([0, 0.5])}, seeds=12, statistic="iqm")
    frame = pd.DataFrame(table)
    assert list(frame) == ["length", "drift", "metric", "value", "low", "high"]
    assert (frame.length.dtype, frame.drift.dtype) == (np.int64, np.float64)
    want = [
        (length, drift, metric, *estimate(values, "iqm"))
        for length, drift in itertools.product([2, 3], [0.0, 0.5])
        for metric, values in walk(length, drift, seeds=12).metrics().items()
    ]
    assert list(frame.itertuples(index=False, name=None)) == want
    assert "iqm over seeds" in repr(table)
    assert table._repr_html_().count("<tr>") == 9


def test_per_seed_rows_pair_the_seeds():
    table = sweep(walk, {"drift": [0.0, 1.0]}, per_seed=True, seeds=40, first_seed=3)
    final = (
        pd.DataFrame(table).query("metric == 'final'").pivot(index="seed", columns="drift", values="value")
    )
    assert list(final.index) == list(range(3, 43))
    np.testing.assert_allclose(final[1.0] - final[0.0], 5)
    assert "Showing 60 of 160 rows" in repr(table)


def test_one_seed_has_no_interval():
    table = sweep(slow, {"length": [3]}, seeds=1)
    assert np.isnan([table["low"], table["high"]]).all()
    assert "nan" not in repr(table)


def test_any_values_get_labels_that_pandas_can_group_by():
    frame = pd.DataFrame(sweep(slow, {"label": [[1, 2], np.array([3, 4]), "ring", 7]}, seeds=1))
    assert list(frame.groupby("label", sort=False).size().index) == [(1, 2), (3, 4), "ring", 7]
    table = sweep(slow, {"length": {"short": 2, "long": 9}}, seeds=1)
    assert dict(zip(table["length"], table["value"], strict=True)) == {"short": 1, "long": 8}


def test_a_sweep_resumes_and_gains_values_and_seeds(tmp_path, monkeypatch):
    monkeypatch.setattr(recheck, "LONGEST_SAMPLE", 0)  # so that the log holds only new seeds
    common = {"out": tmp_path / "runs", "log": tmp_path / "log"}
    sweep(slow, {"length": [2, 3]}, seeds=10, **common)
    table = sweep(slow, {"length": [4, 3, 2]}, seeds=15, **common)
    assert len(logged(tmp_path / "log")) == 3 * 15
    assert [load(folder).settings["length"] for folder in table["folder"]] == list(table["length"])


def test_a_bad_last_combination_is_found_before_the_first_runs(tmp_path):
    with pytest.raises(InputError, match="^seeds"):
        sweep(slow, {"seeds": [5, 0]}, log=tmp_path / "log", out=tmp_path / "runs")
    assert not list(tmp_path.iterdir())
    assert len(slow().seeds) == 20


@pytest.mark.parametrize(
    "grid",
    [
        *({}, None, 0, math.nan, [1, 2], {1: [2]}),
        *({"length": values} for values in ([], 3, "abc", None, [2, 2], range(10**18), np.array(3))),
        *({name: [1]} for name in ("label", "threads", "out", "value")),
        {"length": range(1000), "offset": range(1000)},
    ],
)
def test_a_bad_grid_is_named(grid):
    with pytest.raises(InputError, match="^grid"):
        sweep(slow, grid, label="fixed")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("simulation", value) for value in (None, "gossip", dict, lambda **k: slow(**k).seeds)),
        *(("statistic", "median"), ("per_seed", 1), ("out", ""), ("lenght", 3)),
    ],
)
def test_other_bad_arguments_are_named(name, value):
    with pytest.raises(InputError, match=f"^{name}"):
        sweep(**{"simulation": slow, "grid": {"length": [2]}, name: value})
