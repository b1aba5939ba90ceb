"""Late uploads, leavers, and calls that are dated outside the log."""

import numpy as np
import pandas as pd
import pytest

from banditcomm import InputError, plan


@pytest.fixture(scope="module")
def log():
    """300 ids over 16 weeks, of whom the first 90 leave for good, six a week."""
    rng, rows = np.random.default_rng(0), []
    for who in range(300):
        state = 0
        for week in range(1 + who // 6 if who < 90 else 16):
            action = int(rng.random() < 0.3 and week < 15)
            rows.append((who, pd.Timestamp("2026-01-05") + pd.Timedelta(weeks=week), state, action, who % 2))
            state = int(rng.random() < 0.1 + 0.7 * state + 0.3 * action * (1 - state))
    return pd.DataFrame(rows, columns=["id", "time", "state", "action", "region"])


def listed(rows, budget=20, **settings):
    return pd.DataFrame(plan(rows, budget, **settings).columns).set_index("id")


def test_a_late_upload_is_not_taken_for_leaving(log):
    whole, late = listed(log), listed(log[(log.time < log.time.max()) | (log.region == 0)])
    delayed, left = np.arange(91, 300, 2), np.arange(84, 90)
    assert late.score[delayed].mean() > 0.7 * whole.score[delayed].mean()
    assert whole.score[left].mean() < 0.1 * whole.score[delayed].mean()


def test_random_actions_skip_likely_leavers_and_count_only_what_can_be_spent(log):
    rows = listed(log, 200, explore=1)
    assert rows.explore.sum() == 200
    assert not rows.explore[np.arange(90)].any()
    assert listed(log, 100, group="region", quota=10, explore=0.2).explore.sum() == 4


def test_calls_outside_the_log_are_named(log):
    calls, states = log[log.action == 1][["id", "time"]], log[["id", "time", "state"]]
    assert "first action comes 8 periods" in str(
        plan(states, 5, calls=calls[calls.time >= "2026-03-02"]).summary
    )
    calls.iloc[-1, 1] = pd.Timestamp("2062-01-05")
    with pytest.raises(InputError, match="calls: an action for .*299.* after the log ends"):
        plan(states, 5, calls=calls)
