"""Logs that go wrong in the ways that real ones do: each gives the clean log's plan, or names its fault."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from banditcomm import InputError, plan
from bench import cohorts
from tests.logs.helpers import by_id, called, cohort_log, said, scores

FAULTS = Path(__file__).with_name("faults")


@pytest.fixture(scope="module")
def clean():
    return plan(FAULTS / "reference.csv", 5)


@pytest.fixture
def log():
    """The reference log, with its week's number."""
    frame = pd.read_csv(FAULTS / "reference.csv", parse_dates=["time"])
    return frame.assign(week=(frame["time"] - frame["time"].min()).dt.days // 7)


def days(count):
    return pd.to_timedelta(np.asarray(count), "D")


def test_the_reference(clean):
    assert called(clean) == ["M15", "M06", "M16", "M09", "M05"]
    assert (clean.summary.transitions, clean.summary.period) == (200, 7)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("any_weekday", {}), ("cp1252", {}), ("called_already", {}), ("twice_weekly", {"period": 7})],
)
def test_files_with_the_clean_plan(clean, name, settings):
    result = plan(FAULTS / f"{name}.csv", 5, **settings)
    assert result.records() == clean.records() and result.summary.period == 7


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("twice_weekly", "actions come on Mondays. Give --period 7"),
        ("week_wrap", "from 46 to 52 and from 1 to 4, like weeks"),
        ("code99", r"row 7 .*5 such cells; also row 37, 101, 123, 187.*--missing 99"),
        ("year_typo", r"row 69 \(id 'M07'\) is later"),
    ],
)
def test_files_that_name_their_fault(name, message):
    with pytest.raises(InputError, match=message):
        plan(FAULTS / f"{name}.csv", 5)


def test_quarters():
    summary = plan(FAULTS / "quarters.csv", 5).summary
    assert (summary.ids, summary.transitions) == (2, 4)


def test_an_id_that_left_rests():
    row = by_id(plan(FAULTS / "left.csv", 20))["M15"]
    assert (row["action"], row["blocked"], row["periods_ago"]) == (0, "stale", 9)
    for max_age, blocked in [(8, "stale"), (9, ""), (None, ""), ("none", "")]:
        assert by_id(plan(FAULTS / "left.csv", 5, max_age=max_age))["M15"]["blocked"] == blocked


def test_an_old_state_is_carried_forward_under_the_actions_since(log):
    log.loc[(log["id"] == "M06") & (log["week"] >= 9), "state"] = np.nan
    log.loc[log["id"] == "M06", "action"] = [0, 1, 0, 0, 1, 0, 0, 0, 0, 1, np.nan]
    result = plan(log, 5)
    place, row = result.columns["id"].tolist().index("M06"), by_id(result)["M06"]
    chances = result.transitions[place]
    belief = chances[row["state"], 0] @ chances[:, 1]
    np.testing.assert_allclose(result.beliefs[place], belief)
    assert row["periods_ago"] == 2 and row["good_if_rest"] == pytest.approx(
        belief @ chances[:, 0, 1], abs=1e-4
    )
    assert by_id(plan(log, 5, min_gap=1))["M06"]["blocked"] == "min_gap"


def test_an_absent_ids_score_allows_for_its_having_left():
    _, log = cohort_log(cohorts.additive, 100, 20)
    left = (log["id"] < 30) & (log["time"] > 10)
    returned = log["id"].between(30, 39) & log["time"].between(5, 5 + log["id"] % 2)  # after 1 or 2 periods
    absent = (log["id"] >= 98) & (log["time"] > 116 - log["id"])
    log = log[~(left | returned | absent)]
    got, plain = scores(plan(log, 5)), scores(plan(log, 5, max_age=30))
    assert [got[id] / plain[id] for id in (97, 98, 99)] == pytest.approx([1, 11 / 41, 6 / 36])


def test_a_call_in_the_latest_row_counts_toward_the_gap():
    assert by_id(plan(FAULTS / "called_already.csv", 5, min_gap=2))["M15"]["blocked"] == "min_gap"
    assert called(plan(FAULTS / "reference.csv", 5, min_gap=2))[0] == "M15"


def test_a_few_early_entries_do_not_move_the_present(log):
    early = pd.DataFrame({"id": ["new"], "time": log["time"].max() + days(7), "state": 0})
    assert not plan(pd.concat([log, early]), 5).columns["periods_ago"].any()


def test_own_counters_are_refused_but_turnover_is_not():
    _, log = cohort_log(cohorts.additive, 100, 40)
    own = log[log["time"] < 10 + log["id"] * 0.3]
    with pytest.raises(
        InputError, match="^max_age: .*own periods.*--max-age none.*one calendar.*--max-age 3"
    ):
        plan(own, 5)
    assert not plan(own, 5, max_age=None).columns["periods_ago"].any()
    assert (plan(own, 5, max_age=3).columns["blocked"] == "stale").sum() > 80
    turnover = log[(log["time"] - log["id"] * 0.45).between(-8, 4)]
    assert (plan(turnover, 5).columns["blocked"] == "stale").mean() > 0.6


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kolkata", "Europe/London", "America/Denver"])
def test_working_days_in_a_zone(log, tmp_path, zone):
    log["time"] = pd.to_datetime(np.busday_offset("2026-03-24", log["week"]))
    want = plan(log, 5, min_gap=4)
    log["time"] = log["time"].dt.tz_localize(zone)
    log.to_csv(tmp_path / "log.csv")
    duckdb.from_df(log).write_parquet(str(tmp_path / "utc.parquet"))
    for source in (log, tmp_path / "log.csv", tmp_path / "utc.parquet"):
        assert plan(source, 5, min_gap=4).records() == want.records()
    assert want.summary.transitions == 200


SHIFTS = {
    "any day of weeks from Sunday": lambda log, rng: log["time"] + days(rng.integers(-1, 6, len(log))),
    "any hour": lambda log, rng: log["time"] + days(rng.random(len(log)) * 7),
    "any day of the month": lambda log, rng: (
        (np.datetime64("2025-09") + log["week"].to_numpy()).astype("M8[s]")
        + days(rng.integers(28, size=len(log)))
    ),
    "any day of the fortnight": lambda log, rng: (
        log["time"] + days(7 * log["week"] + rng.integers(14, size=len(log)))
    ),
    "about every ten days": lambda log, rng: (
        log["time"] + days(3 * log["week"] + rng.integers(2, size=len(log)))
    ),
    "spreadsheet serials": lambda log, rng: 46027 + 7 * log["week"] + rng.integers(7, size=len(log)),
    "periods": lambda log, rng: log["time"].dt.to_period("W"),
}


@pytest.mark.parametrize("name", SHIFTS)
def test_rows_anywhere_in_their_period(log, clean, name):
    log["time"] = SHIFTS[name](log, np.random.default_rng(0))
    assert plan(log, 5).records() == clean.records()


def test_calls_in_rows_of_their_own(log, clean):
    calls = log[log["action"] == 1].assign(state=np.nan, time=lambda rows: rows["time"] + days(3))
    assert plan(pd.concat([log.assign(action=0), calls]), 5).records() == clean.records()


def test_twice_a_week_is_a_period_if_both_days_count(log, clean):
    log["time"] = np.busday_offset("2026-01-05", log["week"], weekmask="1001000")
    result = plan(log, 5)
    assert result.records() == clean.records() and result.summary.period == 3.5


@pytest.mark.parametrize(("first", "cycle", "weeks"), [(30, 52, 52), (50, 53, 11), (10, 12, 8), (9, 12, 12)])
def test_numbers_that_start_again(first, cycle, weeks):
    _, log = cohort_log(cohorts.additive, 20, weeks)
    plan(log.assign(time=log["time"] + 1).sort_values("time", ascending=False), 5)
    with pytest.raises(InputError, match="start again"):
        plan(log.assign(time=(log["time"] + first - 1) % cycle + 1), 5)


@pytest.mark.parametrize("typo", ["2027-01-26", "2026-04-06"])
def test_late_strays_are_refused_and_early_ones_named(log, typo):
    log.loc[67, "time"] = pd.Timestamp(typo)
    with pytest.raises(InputError, match="row 68 .*later"):
        plan(log, 5)
    log.loc[67, "time"] = pd.Timestamp("2025-01-26")
    assert "earlier than the rest of the log, with empty periods between: 1, the first at row 68" in said(
        plan(log, 5)
    )


def test_a_break_for_everybody_is_no_fault(log):
    log.loc[log["week"] == 10, "time"] += days(70)
    assert plan(log, 5).summary.transitions == 180


LOSSES = {
    "never seen in two periods": lambda log, rng: log[(log["id"] % 2 == 0) | (log["time"] % 3 == 0)],
    "period had changed": lambda log, rng: log[(log["time"] < 18) | (log["time"] % 2 == 0)],
    "missing row": lambda log, rng: log[rng.random(len(log)) < 0.4],
    "actions lack a state": lambda log, rng: log.assign(
        state=log["state"].mask((log["action"] == 1) & (log["id"] > 9))
    ),
    "blank action": lambda log, rng: log.assign(
        action=log["action"].mask((log["action"] == 0) & (log["id"] > 20))
    ),
    "steps (stay within|are not near|pass over)": lambda log, rng: log.assign(time=rng.random(len(log)) * 30),
}


@pytest.mark.parametrize("cause", LOSSES)
def test_large_losses_are_refused_with_their_cause(cause):
    _, log = cohort_log(cohorts.additive, 50, 30)
    with pytest.raises(InputError, match=cause):
        plan(LOSSES[cause](log, np.random.default_rng(0)), 5)


def test_ordinary_losses_are_not_refused():
    _, log = cohort_log(cohorts.additive, 50, 30)
    assert plan(log.sample(frac=0.65, random_state=0), 5).summary.period == 1
    assert plan(log.sample(frac=0.4, random_state=0), 5, period=1).summary.transitions > 200
    grid = log.assign(state=log["state"].mask(log["time"] < log["id"] / 2))  # blank until each id joins
    assert plan(grid, 5).summary.transitions == grid["state"].count() - 50


def test_blank_actions_can_mean_rest(log, clean):
    for word in (1, "call"):
        log["action"] = log["action"].map({1: word})
        assert scores(plan(log, 5, blank_action="rest")) == scores(clean)


def test_declared_codes_are_blank(log):
    coded = pd.read_csv(FAULTS / "code99.csv")
    want = plan(coded.assign(state=coded["state"].mask(coded["state"] == 99)), 5).records()
    assert plan(FAULTS / "code99.csv", 5, missing=99).records() == want
    assert plan(coded.astype(object).replace(99, "Refused"), 5, missing=["refused", -1]).records() == want
    assert len(plan(coded, 5, missing="none").summary.states) == 3


@pytest.mark.parametrize(
    ("column", "code"), [("state", -99), ("state", 9), ("state", 11), ("reward", 999), ("age", -999)]
)
def test_undeclared_codes_are_refused(log, column, code):
    log = log.assign(reward=log["state"] * 2.5, age=20 + log.index % 20)
    log.loc[[3, 50], column] = code
    with pytest.raises(InputError, match="row 4 .*missing"):
        plan(log if column == "reward" else log.drop(columns="reward"), 5, features="age")


def test_a_threshold_makes_states_of_a_measure(log, clean):
    log["state"] = 30 * log["state"] + np.arange(len(log)) % 30
    assert plan(log, 5, threshold=30).records() == clean.records()
    assert [state["name"] for state in plan(log, 5, threshold=[10, 30]).summary.states] == [0, 1, 2]
    for code in (99, -1):
        log.loc[[3, 50, 70], "state"] = code
        with pytest.raises(InputError, match=f"--missing {code} "):
            plan(log, 5, threshold=30)


def test_underscores_do_not_make_numbers(log, clean):
    log["state"] = log["state"].map({0: "0_5", 1: "6_10"})
    with pytest.raises(InputError, match="^state_rewards: .*'0_5', '6_10'"):
        plan(log, 5)
    assert scores(plan(log, 5, state_rewards={"0_5": 0, "6_10": 1})) == scores(clean)


@pytest.mark.parametrize(("usual", "odd"), [(int, 0.4), (bool, 2)])
def test_a_frames_rare_values_are_kept(usual, odd):
    _, log = cohort_log(cohorts.additive, 1000, 20)
    log["state"] = log["state"].astype(usual).astype(object)
    log.loc[[1003, 7777, 12345, 15001], "state"] = odd
    assert {state["name"]: state["transitions"] for state in plan(log, 5).summary.states}[odd] == 4


def test_names_that_differ_in_case_clash(log):
    with pytest.raises(InputError, match="^state: .*2 columns"):
        plan(log.assign(State=1), 5)


def test_unusual_columns_of_a_frame(log, clean):
    log["band"], log["lists"] = pd.cut(log.index % 20, 3), [[1]] * len(log)
    log["state"], log["action"] = log["state"].astype("category"), log["action"].astype("Int64")
    assert plan(log, 5).records() == clean.records()
    assert len(plan(log, 5, features="band").summary.call_rates) == 5
    with pytest.raises(InputError, match="one value"):
        plan(log, 5, features="lists")


def test_polars(clean):
    polars = pytest.importorskip("polars")
    log = polars.read_csv(FAULTS / "reference.csv", try_parse_dates=True)
    zoned = log.with_columns(polars.col("time").cast(polars.Datetime).dt.replace_time_zone("Asia/Kolkata"))
    for source in (log, zoned, log.lazy()):
        assert plan(source, 5).records() == clean.records()
