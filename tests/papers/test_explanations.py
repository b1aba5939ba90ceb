"""Prediction intervals for the printed scores, the readings of Table 1, and the tuned baseline."""

from unittest import mock

import numpy as np
import pytest

import banditcomm
from banditcomm import Estimate
from banditcomm.papers.lab import Lab
from banditcomm.papers.whisperer import printed, readings, runs, scores, tuning

TINY = {"final_episodes": 3, "steps": 5}


@pytest.fixture(scope="module")
def tiny_runs():
    with mock.patch.multiple(runs, QUICK=TINY, QUICK_SHORTENING=100):
        yield runs.Runs(Lab({"seeds": 2}, quick=True), ["released"], for_figures=False)


def direct(env="synthetic", **settings):
    common = {"preset": "released", "epochs": 6, "comm_start": 2, "seeds": 2}
    return banditcomm.rmab(env, **common | TINY | settings)


@pytest.mark.parametrize("seeds", [30, 200])
def test_the_interval_holds_95_percent_of_new_runs_of_the_authors_procedure(seeds):
    """Over 1,500 trials the share has an error of 0.6 points."""
    rng = np.random.default_rng(16)

    def run(count):
        room = 15 + 6 * rng.normal(size=count)
        gain = 0.4 * room + 3 * rng.normal(size=count)
        common = 10 * rng.normal(size=count)  # methods share an episode's random numbers
        return [np.array([each, each + common + 4 * rng.normal(size=count)]) for each in (gain, room)]

    inside = []
    for _ in range(1500):
        _, low, high = scores.prediction(*run(seeds))
        gain, room = run(scores.PRINTED_SEEDS)
        inside.append(low <= 100 * gain[1].mean() / room[1].mean() <= high)
    assert np.mean(inside) == pytest.approx(0.95, abs=0.02)


def test_a_score_whose_scale_may_be_zero_has_no_interval_and_is_not_inside():
    ours = scores.prediction(np.ones((2, 4)), np.array([[1, 1, 1, 1], [-50, 50, -50, 54]]))
    assert ours == (100, None, None)
    assert not scores.Cell("comm", 100, ours).is_inside


def test_a_cell_is_judged_on_the_ends_that_are_shown():
    cells = [scores.Cell("comm", score, Estimate(50, 40.4, 61.6)) for score in (39, 40, 62, 63)]
    assert [cell.is_inside for cell in cells] == [False, True, True, False]


def test_the_first_episode_is_what_a_run_of_one_episode_gives():
    many, one = (direct(methods="no_comm", final_episodes=count) for count in (3, 1))
    np.testing.assert_array_equal(many["no_comm.first_episode"], one["no_comm.returns"])
    assert (many["no_comm.returns"] != one["no_comm.returns"]).all()


def test_each_printed_cell_is_counted_once_and_the_stand_in_never(tiny_runs):
    counts, main, *_ = printed.printed(tiny_runs)
    totals = {row[0].split(":")[0]: int(row[2].split()[-1]) for row in counts.rows}
    by_table = [totals[name] for name in ("The main setting", "Table 1", "Table 2", "Table 3", "Table 5")]
    assert by_table == [10, 20, 20, 20, 8]
    assert (totals["All"], totals["All on SIS"], totals["All for random"]) == (78, 35, 14)
    shared = direct(shared_optimizer=True, methods="no_comm,no_noise")
    assert main.rows[2][:3] == ["Synthetic", "100%", "shared"]
    assert main.rows[2][4].split()[0] == f"{shared.score('no_comm').value:.0f}"


def test_a_reading_takes_its_own_start_epochs_and_scales(tiny_runs):
    rows = {tuple(row[:4]): row[4:] for row in readings.readings(tiny_runs)[1].rows}
    for reading, scale, schedule in (
        ("One start, job script", 1.2, {"epochs": 9, "comm_start": 3}),
        ("One start, scales 1, 2, 3", 3, {}),
    ):
        first, last = direct(**schedule), direct(noise_scale=scale, **schedule)
        start = first.before_communication().mean()
        want = 100 * (last.returns("comm").mean() - start) / (first.returns("no_noise").mean() - start)
        assert rows["Synthetic", reading, "separate", "120%"][0].split()[0] == f"{want:.0f}"


@pytest.mark.parametrize("preset", runs.PRESETS)
def test_tuning_chooses_on_other_seeds_and_its_returns_are_those_of_plain_runs(tiny_runs, preset):
    with mock.patch.object(tuning, "RATES", (5e-4, 2e-2, 5e-2)):
        study = tuning.Study(tiny_runs, "synthetic", preset)

    def plain(method, setting, **options):
        changes = {"learning_rate": setting.rate, "epochs": setting.epochs // 100}
        return direct(methods=method, preset=preset, **changes, **options).returns(method)

    for method, sweep in study.sweeps.items():
        for setting, returns in sweep.items():
            np.testing.assert_array_equal(returns, plain(method, setting, first_seed=tuning.CHOOSING_OFFSET))
        best = study.chosen["Rate and epochs"][method]
        assert sweep[best].mean() == max(returns.mean() for returns in sweep.values())
        assert study.chosen["Rate"][method].epochs == 600
        for search, settings in study.chosen.items():
            np.testing.assert_array_equal(study.returns(method, search), plain(method, settings[method]))
