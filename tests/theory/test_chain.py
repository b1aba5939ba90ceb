import json
import math
import tracemalloc

import numpy as np
import pytest

import banditcomm
from banditcomm import InputError, chain
from banditcomm.results import style
from banditcomm.runner.job import Machine, Stopped
from banditcomm.theory import chain_job
from banditcomm.theory.api import exact_chain
from banditcomm.theory.chains import LEARNERS, chain_transitions, log_spaced
from tests.theory import reference
from tests.theory.test_exact import SOLVED


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("n", "epsilon", "discount", "rate"), [(2, 1.0, 0.3, 1.0), (6, 0.6, 0.5, 0.7)])
def test_every_learner_matches_a_literal_one(learner, n, epsilon, discount, rate):
    case = {"n": n, "learner": learner, "epsilon": epsilon, "discount": discount}
    case |= reference.read_by(learner, learning_rate=rate, sender_episodes=25)
    run = chain(**case, goal_reward=3, episodes=40, checkpoints=5, keep_q=True, seeds=6)
    transitions, true = chain_transitions(n), 3 * np.eye(n + 1)[n]
    for seed in run.seeds:
        first, rewards, history = reference.learn_chain(seed, n, learner, epsilon, 40, discount, 3, rate, 25)
        assert (run["waited"][seed], run["reached"][seed]) == (first or 40, first is not None)
        np.testing.assert_allclose(run["rewards"][seed], rewards, 1e-15)
        np.testing.assert_allclose(run["q"][seed], history[-1], 1e-12)
        for name, paid in [("error_observed", rewards), ("error_true", true)]:
            optimal = reference.value_iteration(transitions, paid, discount)
            errors = [np.abs(history[k - 1] - optimal).max() for k in run["checkpoints"]]
            np.testing.assert_allclose(run[name][seed], errors, atol=1e-12)


@pytest.mark.parametrize("learner", SOLVED)
@pytest.mark.parametrize(("n", "epsilon", "discount"), [(4, 0.1, 0.6), (8, 0.3, 0.9), (12, 0.8, 0.5)])
def test_simulation_follows_the_exact_law(learner, n, epsilon, discount):
    """The Dvoretzky-Kiefer-Wolfowitz band, and a binomial test of the tail, each at a level of 1e-4."""
    case = {"n": n, "learner": learner, "epsilon": epsilon, "discount": discount}
    case |= reference.read_by(learner, sender_episodes=20)
    run, exact = chain(**case, episodes=50, seeds=50_000), exact_chain(**case)
    hits = np.bincount(run["waited"][run["reached"]], minlength=51).cumsum() / 50_000
    gap = np.abs(hits - [exact.hit_probability(k) for k in range(51)]).max()
    assert gap < math.sqrt(math.log(2 / 1e-4) / (2 * 50_000))
    _, low, high = run.miss_probability(confidence=1 - 1e-4)
    assert low <= exact.miss_probability(50) <= high


@pytest.mark.parametrize("learner", ["local", "replay", "l6_greedy"])
def test_uncensored_mean_matches(learner):
    run = chain(n=6, learner=learner, epsilon=0.45, episodes=10**12, seeds=30_000)
    _, low, high = run.mean(confidence=0.9999)
    assert low < run.exact().expected_episodes < high < 1.1 * low


def test_a_first_trap_visit_changes_no_fork_in_ordinary_q_learning():
    _, low, high = chain(n=4, learner="per_step", episodes=2, seeds=100_000).miss_probability(
        confidence=0.9999
    )
    assert low < 0.75**2 < high < exact_chain(n=4, learner="replay").miss_probability(2)


@pytest.mark.parametrize("learner", LEARNERS)
def test_shortcuts_batches_and_threads_change_no_seed(learner, monkeypatch):
    case = {"n": 6, "learner": learner, "episodes": 150, "discount": 0.5}
    case |= reference.read_by(learner, sender_episodes=31)
    full = chain(**case, checkpoints=7, seeds=500, threads=2)
    np.testing.assert_array_equal(chain(**case, seeds=500, threads=1)["waited"], full["waited"])
    monkeypatch.setattr(chain_job, "batch_size", lambda *_: 7)
    monkeypatch.setattr(chain_job, "span_steps", lambda *_: 40)
    np.testing.assert_array_equal(chain(**case, seeds=20, first_seed=99)["waited"], full["waited"][99:119])
    last = chain(**case, checkpoints=1, seeds=20, first_seed=99)["error_true"][:, 0]
    np.testing.assert_array_equal(last, full["error_true"][99:119, -1])


def test_censored_runs_are_never_averaged():
    run = chain(seeds=3000)
    assert 0 < run.censored == np.count_nonzero(~run["reached"]) and run.mean() is None
    assert run.as_json()["simulated"]["expected_episodes"] is None and "unknown (censored)" in repr(run)
    _, low, high = run.restricted_mean(confidence=0.9999)
    assert low < sum(run.exact().miss_probability(k) for k in range(100)) < high
    assert set(run.metrics()) == {"censored", "restricted_episodes"}


def test_reaching_the_goal_in_the_last_episode_is_not_censoring():
    run = chain(n=2, learner="l5_softmax", episodes=1, seeds=50)
    assert run.censored == 0 and run.mean().value == 1 and run.miss_probability(0).value == 1


def test_a_million_seeds_need_little_more_than_their_results():
    chain(seeds=1)
    tracemalloc.start()
    run = chain(n=8, episodes=5, seeds=10**6, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 9 * 10**6  # each seed returns 9 bytes, and its Q table alone would take 144
    assert (
        abs(run.miss_probability().value - run.exact().miss_probability(5)) < 0.0015
    )  # four standard errors


def test_an_endless_seed_can_be_stopped():
    machine = Machine()
    machine.stop.set()
    job = chain.prepare(n=200, learner="l6_greedy", episodes=10**12).job
    with pytest.raises(Stopped):
        job.run(range(1), machine)


@pytest.mark.parametrize(("episodes", "count"), [(1, 5), (7, 7), (100, 1), (100, 99), (10**12, 1000)])
def test_checkpoints_rise_to_the_last_episode(episodes, count):
    spread = log_spaced(episodes, count)
    assert (
        len(spread) == min(episodes, count) and spread[-1] == episodes and (np.diff([0, *spread]) > 0).all()
    )


def test_results_resume_save_and_plot(tmp_path):
    case = {"n": 4, "learner": "l5_story", "sender_episodes": 9, "checkpoints": 3, "keep_q": True}
    chain(**case, seeds=10, out=tmp_path / "run")
    chain(**case, seeds=30, out=tmp_path / "run").save(tmp_path / "run.npz")
    loaded, fresh = banditcomm.load(tmp_path / "run.npz"), chain(**case, seeds=30)
    assert repr(loaded) == repr(fresh) and json.dumps(loaded.as_json(), allow_nan=False)
    np.testing.assert_array_equal(loaded["q"], fresh["q"])
    _, (left, right) = style.panels(1, 2)
    assert loaded.plot(left) is left and "95%" in left.get_legend().get_title().get_text()
    np.testing.assert_allclose(
        loaded.plot_error(right).lines[1].get_ydata(), fresh["error_true"].mean(axis=0)
    )
    with pytest.raises(InputError, match="checkpoints: was 0"):
        chain(seeds=1).plot_error(right)


def test_labelled_results_share_axes_in_their_own_colours():
    _, (left, right) = style.panels(1, 2)
    for learner in ("local", "replay"):
        run = chain(n=4, learner=learner, checkpoints=3, seeds=20)
        run.plot(left, label=f"${learner}")
        run.plot_error(right, label=learner)
    names = {text.get_text() for text in left.get_legend().get_texts()}
    assert names == {"$local: exact", "$local: simulated", "$replay: exact", "$replay: simulated"}
    assert len({line.get_color() for line in left.lines}) == 2 and left.get_title() == ""
    assert len({line.get_color() for line in right.lines}) == 4
    with pytest.raises(InputError, match="label: must be text"):
        run.plot(left, label=3)


def test_a_wait_that_a_few_seeds_dominate_says_so():
    assert "A few seeds dominate" in repr(chain(n=12, learner="replay", episodes=10**9, seeds=200))
    assert "dominate" not in repr(chain(learner="noise_free", episodes=10**9, seeds=200))


def test_a_case_beyond_the_solver_is_still_simulated():
    run = chain(n=20, learner="replay", seeds=10)
    assert "stops at n = 18" in repr(run) and run.as_json()["exact"]["miss_probability"] is None
    assert len(run.plot(style.panels()[1][0]).containers) == 1
