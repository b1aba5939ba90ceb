import itertools
import math
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from banditcomm import InputError, chain, estimate, load, sweep
from banditcomm.common.settings import Settings, real, setting, whole
from banditcomm.results import style, sweep_folder
from banditcomm.runner import blocks, recheck
from banditcomm.runner.run import run
from banditcomm.runner.simulation import simulation
from tests.runner.processes import contents, logged
from tests.runner.toys import SlowJob, ToyResult, slow, walk


@dataclass(frozen=True)
class ToySettings(Settings):
    length: int = whole(4, 1, 9, "Steps.")
    noisy: int = whole(0, 0, 9, "How many times the scale is added.")
    scale: float | None = real(None, 0, 9, "Acts only if `noisy` is above 0.")
    epochs: int = whole(1, 1, 9, "Never acts, and may be given all the same.", may_idle=True)
    log: object = setting(None, "Gets a line for each seed computed.")


class ToyJob(SlowJob):
    def idle(self):
        return {"epochs": "nothing learns"} | ({} if self.label[0] else {"scale": "nothing is noisy"})


@simulation(ToySettings, ToyResult, seeds=3)
def toy(given):
    """A simulation whose final value is 1000 seed + length - 1 + noisy * scale."""
    scale = 1 if given.scale is None else given.scale
    return ToyJob(given.length, [given.noisy, scale], offset=given.noisy * scale, log=given.log)


def passing_on(**keywords):
    return toy(**keywords)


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


def test_a_mean_that_a_few_seeds_dominate_is_pointed_out():
    def spiked(spike):
        return ToyResult({}, range(20), {"path": np.array([[1.0, 1.0]] * 19 + [[1.0, spike]])}, {}, 0.0)

    note = sweep(spiked, {"spike": [2, 1000]}).note
    assert "In 1 of the rows a few seeds dominate the mean, first at final, spike = 1000" in note
    assert "dominate" not in sweep(spiked, {"spike": [1000]}, statistic="iqm").note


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


@pytest.mark.parametrize("function", [toy, partial(toy, 2)])
@pytest.mark.parametrize("grid", [{"seeds": [5, 0]}, {"noisy": [1, -1]}, {"scale": [1, 2]}])
def test_a_bad_last_combination_is_found_before_the_first_runs(function, grid, tmp_path):
    with pytest.raises(InputError, match=f"^{next(iter(grid))}"):
        sweep(function, grid, log=tmp_path / "log", out=tmp_path / "runs")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("function", [toy, passing_on])
def test_a_setting_must_act_in_some_combination(function):
    table = sweep(function, {"noisy": [0, 5]}, scale=2, epochs=3, seeds=1)
    assert list(table["value"]) == [0, 3, 10, 13]
    assert len(sweep(function, {"noisy": [0, 1], "scale": [1, 2]})["value"]) == 8
    for name, grid, fixed in [
        ("scale", {"length": [2, 3]}, {"scale": 2}),
        ("scale", {"scale": [None, 2]}, {}),
        ("epochs", {"epochs": [1, 2]}, {}),
    ]:
        with pytest.raises(InputError, match=f"^{name}: would have no effect in any combination: nothing"):
            sweep(function, grid, **fixed)
    with pytest.raises(InputError, match="^scale: would have no effect: "):
        function(scale=2)


def test_a_users_function_is_called_once_for_each_combination_and_nothing_is_thrown_through_it():
    finished = []

    @wraps(toy)
    def doubled(length, **keywords):
        result = toy(2 * length, **keywords)
        finished.append(length)
        return result

    assert list(sweep(doubled, {"length": [1, 3]}, seeds=1)["value"]) == [0, 1, 0, 5]
    assert finished == [1, 3]


def test_every_way_of_calling_a_simulation_shares_its_subfolders(tmp_path):
    common = {"grid": {"length": [2, 3]}, "log": tmp_path / "log"}
    out = tmp_path / "runs"
    tables = [
        sweep(partial(toy, out=out), **common),
        *(sweep(f, out=out, **common) for f in (toy, passing_on)),
    ]
    assert len({tuple(table["folder"]) for table in tables}) == 1
    assert len(logged(tmp_path / "log")) == 2 * 3
    assert not set(sweep(passing_on, noisy=1, out=out, **common)["folder"]) & set(tables[0]["folder"])


def test_a_function_that_builds_its_own_paths_from_out_gets_one_for_each_combination(tmp_path):
    def mine(out, **keywords):
        result = toy(out=Path(out), **keywords)
        result.save(f"{out}/mine.npz")
        return result

    for _ in range(2):
        table = sweep(mine, {"length": [2, 3]}, out=tmp_path / "runs", log=tmp_path / "log")
    assert len(logged(tmp_path / "log")) == 2 * 3
    assert [load(f"{folder}/mine.npz").settings["length"] for folder in table["folder"]] == [2, 2, 3, 3]
    assert load(tmp_path / "runs").to_frame().equals(table.to_frame())


def test_a_sweep_resumes_under_a_release_that_adds_a_setting(tmp_path, monkeypatch):
    class NextRelease(SlowJob):
        def settings(self):
            return super().settings() | {"offset": self.offset}

    def upgraded(length, offset, **options):
        return run(NextRelease(length, offset=offset), ToyResult, **options)

    old = sweep(slow, {"length": [2, 3]}, seeds=4, out=tmp_path)
    before = {folder: contents(folder) for folder in old["folder"]}
    monkeypatch.setitem(blocks.build(), "source", "the next release")
    grid = {"offset": [1, 0], "length": [2, 3]}
    for _ in range(2):
        new = sweep(upgraded, grid, seeds=6, out=tmp_path)
        assert list(new["folder"][new["offset"] == 0]) == list(old["folder"])
        assert len(set(new["folder"])) == 4
        assert (
            list(new["value"])
            == list(sweep(upgraded, grid, seeds=6)["value"])
            == list(load(tmp_path)["value"])
        )
    assert all(stored.items() < contents(folder).items() for folder, stored in before.items())


@pytest.mark.parametrize("how", [{}, {"per_seed": True}, {"statistic": "iqm"}])
def test_load_gives_the_table_of_the_last_sweep_in_a_folder(how, tmp_path):
    sweep(slow, {"length": [2, 7]}, seeds=9, out=tmp_path)
    table = sweep(
        slow, {"length": {"long": 5, "short": 2}, "label": [None, [1, 2]]}, seeds=6, out=tmp_path, **how
    )
    loaded = load(tmp_path)
    pd.testing.assert_frame_equal(loaded.to_frame(), table.to_frame())
    assert "Runs of other sweeps in the folder: 1." in repr(loaded)


def test_without_its_record_a_folder_is_labelled_by_the_settings_that_vary(tmp_path):
    def derived(length, **options):
        return slow(length=length, label={"twice": 2 * length}, **options)

    table = sweep(derived, {"length": [2, 9, 10]}, out=tmp_path)
    (record := tmp_path / sweep_folder.RECORD).write_text("{")
    with pytest.raises(InputError, match="json: is damaged. .* delete this file"):
        load(tmp_path)
    record.unlink()
    loaded = load(tmp_path)
    pd.testing.assert_frame_equal(loaded.to_frame().drop(columns="label.twice"), table.to_frame())
    assert list(loaded.gains(length=9)["value"]) == [0, -7, 0, 1]


@pytest.mark.parametrize("kept", [10**6, 0])
def test_gains_are_paired_by_seed(kept, tmp_path, monkeypatch):
    monkeypatch.setattr("banditcomm.results.sweep.KEPT_BYTES", kept)
    table = sweep(walk, {"length": [2, 4], "drift": [0, 1, 3]}, seeds=9, out=tmp_path)
    final = table.gains(drift=1).to_frame().query("metric == 'final'")
    assert list(zip(final.length, final.drift, strict=True)) == [(2, 0), (2, 3), (4, 0), (4, 3)]
    for column in "value", "low", "high":  # the noise cancels, as both have the same seeds
        np.testing.assert_allclose(final[column], [-2, 4, -4, 8])
    last = table.gains("first").to_frame().iloc[-1]
    path = walk(4, 3, seeds=9)["path"]
    assert (last.metric, last.value, last.low, last.high) == ("final", *estimate(path[:, -1] - path[:, 0]))


def test_gains_pair_only_the_seeds_that_both_sides_ran():
    gains = sweep(slow, {"first_seed": [0, 2]}, seeds=4, per_seed=True).gains(first_seed=0)
    assert (list(gains["seed"]), list(gains["value"])) == ([2, 3, 2, 3], [0] * 4)
    with pytest.raises(InputError, match="share no seeds"):
        sweep(slow, {"first_seed": [0, 4]}, seeds=4).gains(first_seed=0)


def test_a_bad_baseline_is_named(monkeypatch):
    table = sweep(slow, {"length": [2]})
    for arguments, keywords, message in [
        ((), {}, "^baseline: give one"),
        (("first",), {"length": 2}, "^baseline: give one"),
        (("last",), {}, "^baseline: must be one of first, final"),
        ((), {"drift": 2}, "^drift: is not a setting of this sweep"),
        ((), {"length": 3}, "^length: is never 3"),
        ((), {"length": 2}, "^baseline: .* nothing to compare"),
    ]:
        with pytest.raises(InputError, match=message):
            table.gains(*arguments, **keywords)
    monkeypatch.setattr("banditcomm.results.sweep.KEPT_BYTES", 0)
    with pytest.raises(InputError, match="^out: this sweep was too large"):
        sweep(slow, {"length": [2]}).gains("first")


@pytest.mark.parametrize("per_seed", [False, True])
def test_a_plot_draws_each_estimate_against_its_setting(per_seed):
    table = sweep(walk, {"length": [4, 2], "drift": {"$none": 0, "up": 1}}, seeds=9, per_seed=per_seed)
    figure, (left, right) = style.panels(1, 2)
    rising = table.plot(metrics="final", ax=left).lines[1]
    want = [estimate(walk(length, 1, seeds=9).metrics()["final"]) for length in (2, 4)]
    assert rising.get_label() == "final, drift = up"
    np.testing.assert_allclose(rising.get_xydata(), [[2, want[0].value], [4, want[1].value]])
    band = left.collections[1].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose(np.unique(band), np.unique(np.array(want)[:, 1:]))
    table.gains("first").plot("drift", ax=right)
    assert [text.get_text() for text in right.get_xticklabels()] == ["$none", "up"]
    assert right.get_title() == "Paired difference from first"
    figure.draw_without_rendering()
    for name in "x", "metrics":
        with pytest.raises(InputError, match=f"^{name}"):
            table.plot(**{name: "other"})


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
        *(("statistic", "median"), ("per_seed", 1), ("out", ""), ("lenght", 3), ("client", 0)),
    ],
)
def test_other_bad_arguments_are_named(name, value):
    with pytest.raises(InputError, match=f"^{name}"):
        sweep(**{"simulation": slow, "grid": {"length": [2]}, name: value})


def test_a_chance_that_never_came_up_keeps_an_honest_interval():
    """Clopper and Pearson's upper end for 0 in n is 1 - 0.025 ** (1 / n)."""
    row = sweep(chain, {"n": [2]}, episodes=10**4, seeds=10).to_frame().iloc[0]
    assert (row.metric, row.value, row.low) == ("censored", 0, 0)
    assert row.high == pytest.approx(1 - 0.025**0.1)
