"""What a plan counts, whom it chooses, and what it refuses."""

import itertools
import json
import math
import os
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from banditcomm import InputError, plan, whittle
from banditcomm.cli import plan as commands
from banditcomm.logs.example import example_log, simulate
from banditcomm.planning.policy import lagrangian_policy
from tests.logs.helpers import BODY, HEADER, by_id, changed, frame, run, scores, with_cell, write
from tests.planning.test_whittle import ITS_REWARDS, NOT_INDEXABLE

WEEKS = sorted({row[1] for row in BODY})


def added(name, *weeks):
    """The example's rows, and an id with these (week, state, action) rows."""
    return [*BODY, *([name, WEEKS[week], state, action, 30, "own", "yes"] for week, state, action in weeks)]


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(2, 3), st.integers(0, 3))
def test_counts_and_limits_match_a_plain_loop(seed, states, actions, gap):
    rng = np.random.default_rng(seed)
    log = frame(rng.integers(states, size=(9, 30)), rng.integers(actions, size=(9, 30)))
    log = log.mask(rng.random(log.shape) < [0, 0, 0.1, 0.1]).sample(frac=0.85, random_state=seed)
    cells = {(arm, time): (state, action) for arm, time, state, action in log.itertuples(index=False)}
    want = Counter(
        (arm, state, action, cells.get((arm, time + 1), [math.nan])[0])
        for (arm, time), (state, action) in cells.items()
    )
    result = plan(log, 2, min_gap=gap, max_age=30, blank_action="unknown")
    got = {(result.columns["id"][i], *at): result.counts[i, *at] for i, *at in np.argwhere(result.counts)}
    assert got == {key: n for key, n in want.items() if not np.isnan(key).any()}
    assert (result.columns["action"] > 0).sum() <= 2
    seen = log.dropna(subset="state").sort_values("time").groupby("id").tail(1).set_index("id")
    now = seen["time"].max()
    for arm, record in by_id(result).items():
        blocked = gap > 0 and any(cells.get((arm, t), (0, 0))[1] > 0 for t in range(now - gap, 30))
        assert (record["state"], record["periods_ago"]) == (seen["state"][arm], now - seen["time"][arm])
        assert record["blocked"] == ("min_gap" if blocked else "") and not (blocked and record["action"])


def test_a_gap_is_not_a_transition(tmp_path):
    rows = added("gap", (1, 0, 0), (2, 1, 0), (4, 0, 1), (5, 1, ""))
    assert by_id(plan(write(tmp_path, rows), 3))["gap"]["transitions"] == 2
    nobody_has_it = plan(write(tmp_path, [row for row in rows if row[1] != WEEKS[3]]), 3)
    assert by_id(nobody_has_it)["gap"]["transitions"] == 2
    assert "not one period long" in str(nobody_has_it.summary)


def test_thin_ids_get_the_population_and_a_mark(tmp_path):
    rows = added("never", *((week, week % 2, 0) for week in range(14))) + added("once", (13, 0, ""))[-1:]
    got = by_id(plan(write(tmp_path, rows), 3))
    assert got["never"]["thin"] and got["once"]["thin"] and not all(row["thin"] for row in got.values())
    assert (got["never"]["acted"], got["once"]["transitions"]) == (0, 0)
    others = [row["score"] for name, row in got.items() if row["state"] == 0 and name != "once"]
    assert min(others) < got["once"]["score"] < max(others) and math.isfinite(got["never"]["score"])


@pytest.mark.parametrize(("action", "gap"), [("1", 0), ("7", 2), ("to do", 2)])
def test_the_last_action_is_ignored(tmp_path, action, gap):
    rows = [[*row[:3], row[3] or action, *row[4:]] for row in BODY]
    assert (
        plan(write(tmp_path, rows), 3, min_gap=gap).records()
        == plan(write(tmp_path), 3, min_gap=gap).records()
    )


def test_the_summary_names_what_was_skipped(tmp_path):
    rows = with_cell(4, "state", "n/a", with_cell(7, "action", "", added("unseen", (13, "", ""))))
    result = plan(write(tmp_path, with_cell(9, "state", "2", [*rows, rows[0]])), 3)
    text = " ".join(str(result.summary).split())
    assert "unseen" not in by_id(result)
    for part in (
        "state: 2, the first at row 4",
        "action: 1, the first at row 7",
        "Repeated rows: 1",
        "'unseen'",
    ):
        assert part in text
    assert "2 is very rare, first at row 9" in text


@pytest.mark.parametrize(("budget", "cost", "calls"), [(0, 1, 0), (3, 1, 3), (0.3, 0.1, 3), (0.57, 0.29, 1)])
def test_the_best_eligible_indices_get_the_budget(tmp_path, budget, cost, calls):
    top = plan(write(tmp_path), 1).columns["id"][0]
    rows = [[*row[:-1], "no" if row[0] == top and row[1] == WEEKS[-1] else "yes"] for row in BODY]
    result = plan(write(tmp_path, rows), budget, costs=[0, cost], eligible="consent", discount=0.8)
    got = result.columns
    indices = whittle(result.transitions, result.rewards, 0.8)[np.arange(12), got["state"].astype(int)]
    np.testing.assert_allclose(got["score"], indices, atol=1e-9)
    ranked = [name for name in got["id"][np.argsort(-indices)] if name != top]
    assert got["id"][got["action"] == 1].tolist() == ranked[:calls]
    assert by_id(result)[top]["blocked"] == "ineligible" and result.summary.spent <= budget


def test_a_harmful_action_leaves_the_budget_unspent():
    harm = np.tile([[[0.3, 0.7], [0.8, 0.2]]] * 2, (40, 1, 1, 1))
    result = plan(frame(*simulate(harm, 30, 0.4, np.random.default_rng(0))), 1e300)
    assert result.summary.spent == 0 and (result.columns["score"] < 0).all()


def test_three_actions_follow_the_lagrangian_policy():
    rng = np.random.default_rng(0)
    actions = rng.integers(3, size=(60, 30))
    states = np.roll(rng.random((60, 30)) < 0.2 + actions * rng.uniform(0.1, 0.35, (60, 1)), 1, axis=1) * 1
    log = frame(states, np.array(["none", "text", "call"])[actions])
    result = plan(log, 12.1, costs={"Call": 1, "none": 0, "text": 0.3})
    want = lagrangian_policy(
        result.transitions, result.rewards, [0, 0.3, 1], 12.1, result.columns["state"], 0.9
    )
    assert result.columns["action"].tolist() == [["none", "text", "call"][a] for a in want]
    assert result.summary.policy == "lagrangian" and 11.8 < result.summary.spent <= 12.1


def test_arms_without_an_index_still_get_a_plan():
    states, actions = simulate(
        np.repeat(NOT_INDEXABLE, 20, axis=0) * 0.999 + 0.001 / 3, 300, 0.5, np.random.default_rng(0)
    )
    result = plan(frame(states, actions, reward=ITS_REWARDS[0][states, actions]), 5)
    assert result.summary.policy == "lagrangian" and result.summary.spent == 5
    order = [state["name"] for state in result.summary.states]
    np.testing.assert_allclose(result.rewards, np.broadcast_to(ITS_REWARDS[:, order], (20, 3, 2)), atol=1e-12)


def test_rewards_follow_the_id_and_noise_is_shrunk(tmp_path):
    plain = scores(plan(write(tmp_path), 3))
    rows = [[*row, int(row[2]) * int(row[0])] for row in BODY]
    weighted = scores(plan(write(tmp_path, rows, [*HEADER, "reward"]), 3))
    for name in {row[0] for row in BODY if row[2] == "1"}:
        assert weighted[name] == pytest.approx(plain[name] * int(name), abs=1e-7)
    reversed_ = plan(write(tmp_path, changed("state", lambda text: 1 - int(text))), 3, state_rewards=[1, 0])
    assert scores(reversed_) == plain
    rng = np.random.default_rng(0)
    states, actions = rng.integers(2, size=(2, 200, 20))
    noisy = plan(frame(states, actions, reward=states + rng.normal(size=states.shape)), 3).rewards
    assert np.sqrt(np.mean((noisy - [[0], [1]]) ** 2)) < 0.1  # each id's own means would be 0.45 off


BAD = {
    "log": ["", None, 3, [], {}],
    "budget": [-1, math.nan, math.inf, 10**400, "3", None, True, []],
    "discount": [1, -0.1, math.nan, "", None],
    "min_gap": [-1, 0.5, math.nan, 1e30, "1", None],
    "period": [0, -7, math.nan, 1e300, 1000, "week"],
    "costs": [
        [],
        {},
        [0],
        [0, -1],
        [0, math.nan],
        [1, 2],
        [0, 1, 2],
        [0, 1e300],
        "0,1",
        1,
        {0: 0, "0": 0, 1: 1},
    ],
    "state_rewards": [[], {}, [0], [0, math.nan], [0, 1e300], "x", {"up": 1}, {0: None, 1: 1}],
    "features": [[""], ["height"], [3], 3, None, "", ["age"] * 101],
    "date_format": ["", 3, "%Q"],
    "encoding": ["", "klingon", "hex", 3],
    "max_age": [-1, 0.5, "soon", True, []],
    "explore": [-0.1, 1.1, math.nan, "0.1", None],
    "seed": [-1, 0.5, "1", None],
    "quota": [3, -1, math.nan, "3"],
    "threshold": [[], [2, 1], math.nan, "1", 7],
    "missing": ["", [None], {}, [[1]]],
    "blank_action": ["", "skip", 0],
    "calls": [3, []],
    "keep": [[""], ["height"], 3],
    "sheet": ["", "Log", 1],
    "out": ["", 3, "plan.xls"],
    "report": ["", 3, "report.csv"],
    "time": ["id"],
    **{name: ["", "absent", 0, ["id"]] for name in ("id", "state", "action", "reward", "eligible", "group")},
}


@pytest.mark.parametrize("name", BAD)
def test_bad_arguments_are_named(tmp_path, name):
    for value in BAD[name]:
        with pytest.raises(InputError, match=f"^{name}: "):
            plan(**{"log": write(tmp_path), "budget": 3, name: value})


def test_size_limits():
    rng = np.random.default_rng(0)
    coins, counter = rng.integers(2, size=(200, 5)), np.arange(1000).reshape(200, 5)
    for name, log in [("state", frame(counter / 7, coins)), ("action", frame(coins, counter))]:
        with pytest.raises(InputError, match=f"^{name}: .*limit"):
            plan(log, 3)
    with pytest.raises(InputError, match="^features: .*limit"):
        plan(frame(coins, coins[::-1], name=np.char.add("n", counter.astype(str))), 3, features="name")


def test_the_command_prints_the_apis_plan(tmp_path):
    path = write(tmp_path, header=["who", *HEADER[1:]])
    want = plan(path, 2.5, id="who", features=["age", "phone"], costs=[0, 0.5], min_gap=1)
    flags = [
        path,
        "--budget",
        2.5,
        "--id",
        "who",
        "--features",
        "age,phone",
        "--costs",
        "no=0,1=.5",
        "--min-gap",
        1,
    ]
    plain = run(*flags)
    assert plain.stdout == want.to_csv() and plain.stderr.endswith(f"{want.summary}\n")
    assert json.loads(run(*flags, "--json").stdout) == want.to_dict()
    assert run(*flags, "--out", tmp_path / "plan.csv").stdout == ""
    assert (tmp_path / "plan.csv").read_text() == want.to_csv()
    assert str(want.summary) in repr(want) and want.columns["id"][0] in repr(want)


def test_a_failed_run_leaves_files_intact(tmp_path, monkeypatch):
    (out := tmp_path / "plan.csv").write_text("yesterday")
    log = write(tmp_path).read_text()
    assert run(tmp_path / "log.csv", "--budget", 3, "--state", "absent", "--out", out).exit_code == 2
    assert (
        "is the log itself" in run(tmp_path / "log.csv", "--budget", 3, "--out", tmp_path / "log.csv").stderr
    )

    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    assert "--out: cannot write" in run(tmp_path / "log.csv", "--budget", 3, "--out", out).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "plan.csv": "yesterday",
        "log.csv": log,
    }


def test_bad_flags_exit_with_2_and_are_named(tmp_path):
    numbers, path = ["", "-1", "nan", "1e999", "x"], write(tmp_path)
    cases = [
        *itertools.product(
            [
                "--budget",
                "--discount",
                "--min-gap",
                "--period",
                "--costs",
                "--max-age",
                "--explore",
                "--seed",
                "--quota",
                "--threshold",
            ],
            numbers,
        ),
        *itertools.product(["--id", "--time", "--state", "--action", "--reward", "--eligible"], ["", "x"]),
        *itertools.product(
            ["--features", "--state-rewards", "--encoding", "--keep", "--group", "--report"],
            ["", "x", "0=1,0=2", "=1"],
        ),
        *itertools.product(["--out"], ["", tmp_path, path / "plan.csv"]),
        ("--date-format", ""),
    ]
    for flag, value in cases:
        result = run(path, "--budget", 3, flag, value)
        assert (result.exit_code, result.stdout) == (2, "") and flag in result.stderr, (flag, value)
    for flag, value in itertools.product(["--ids", "--weeks", "--seed"], [*numbers, "1e30"]):
        result = run(flag, value, command=commands.example_log)
        assert result.exit_code == 2 and flag in result.stderr, (flag, value)
    for log in (tmp_path / "absent.csv", tmp_path):
        result = run(log, "--budget", 3)
        assert result.exit_code == 2 and str(log) in result.stderr


def test_the_example_is_reproducible(tmp_path):
    run("--ids", 5, "--out", tmp_path / "log.csv", command=commands.example_log)
    assert (tmp_path / "log.csv").read_text() == example_log(5) != example_log(5, seed=1)
    assert run("--ids", 5, command=commands.example_log).stdout == example_log(5)


def test_no_output_replaces_a_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, result = write(tmp_path).read_text(), plan("log.csv", 3)
    (tmp_path / "link.csv").symlink_to("log.csv")
    monkeypatch.chdir(tmp_path.parent)
    for name in ("log.csv", "link.csv"):
        with pytest.raises(InputError, match="^path: .*the log itself"):
            result.save(tmp_path / name)
        refused = run("--out", tmp_path / name, command=commands.example_log)
        assert refused.exit_code == 2 and "other data" in refused.stderr
    assert (tmp_path / "log.csv").read_text() == before
    for _ in range(2):
        assert run("--ids", 5, "--out", tmp_path / "new.csv", command=commands.example_log).exit_code == 0
