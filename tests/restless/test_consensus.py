"""The model-based planners, the oracle and the bound."""

import numpy as np
import pytest

import banditcomm
from banditcomm.planning.bound import least_bound
from banditcomm.planning.sparse import sparse_arms
from banditcomm.restless.methods.registry import Choice
from banditcomm.restless.methods.transitions import estimate_transitions
from banditcomm.restless.models import truth
from banditcomm.restless.models.domains import Synthetic
from banditcomm.restless.models.grid import interval_grid
from banditcomm.restless.team import Team
from banditcomm.restless.training import Training
from banditcomm.runner.job import Machine
from tests.restless.reference import scenario


@pytest.mark.parametrize("shuffle", [False, True])
def test_transitions_are_smoothed_only_where_order_means_something(shuffle):
    generator, model = np.random.default_rng(0), Synthetic()
    order = generator.permutation(53) if shuffle else np.arange(53)
    true, values = model.transitions(model.draw(0, 4))[:, order][..., order], model.grid.centres[order]
    counts = generator.multinomial(30, true)
    estimated = estimate_transitions(
        counts.transpose(0, 2, 1, 3).astype(float), model.grid.centres, np.tile(values, (4, 1))
    )
    error, raw = (np.abs((moves - true) @ values).mean() for moves in (estimated, counts / 30))
    assert error < (1.05 if shuffle else 0.5) * raw
    np.testing.assert_allclose(estimated.sum(axis=3), 1)


def test_consensus_is_blind_to_the_truth_and_keeps_to_the_budget():
    drawn = scenario("sis", arms=6, epochs=60, keep_policies=True)
    hidden = [arms._replace(rewards=None, parameters=None) for arms in drawn.arms]
    blind = drawn._replace(arms=hidden, noisy=None, true=np.zeros_like(drawn.true))
    choice = Choice.of("consensus", "consensus", "paper")
    runs = [Training(choice, Team(one, Machine(), learns=False, keeps_counts=True)) for one in (drawn, blind)]
    for run in runs:
        run.run(60)
    np.testing.assert_array_equal(*(run.outputs()["policy"] for run in runs))
    assert runs[0].views[0].transition_counts().sum() == 60 * 20 * 6
    assert runs[0].team.learned.replay[..., 1].sum(axis=1).max() == drawn.settings.budget


def test_consensus_ignores_the_preset_and_the_learner():
    one = banditcomm.rmab(methods="consensus", seeds=1, epochs=30)
    other = banditcomm.rmab(methods="consensus", seeds=1, epochs=30, preset="released", learner="tabular")
    np.testing.assert_array_equal(one["consensus.returns"], other["consensus.returns"])


@pytest.mark.parametrize(("env", "most"), [("synthetic", 0.01), ("sis", 0.025), ("armman", 0.01)])
def test_consensus_comes_near_the_bound_and_nothing_passes_it(env, most):
    """With 1,000 episodes on each of three seeds, 0.5 is over three standard errors."""
    result = banditcomm.rmab(
        env, methods="consensus,oracle", upper_bound=True, seeds=3, final_episodes=1000, eval_period=600
    )
    for method in result.methods:
        assert result.shortfall(method).value > -0.5
        assert np.median(1 - result.returns(method) / result["upper_bound"]) < most


def test_consensus_works_with_a_thousand_arms():
    result = banditcomm.rmab(methods="consensus", arms=1000, epochs=20, seeds=1, final_episodes=5)
    assert (result["consensus.judged_noisy"] == result["noisy"]).mean() > 0.99


def test_the_bound_barely_moves_on_a_finer_grid():
    drawn, finer = scenario("armman", arms=8), type(scenario("armman").model)()
    finer.grid = interval_grid(np.arange(1000) // 5)
    arms = finer.draw(0, 8)
    moves = finer.transitions(arms)
    chains = sparse_arms(moves, moves @ finer.grid.centres, finer.costs, arms.start)
    exact = least_bound(chains, drawn.settings.budget, 10).value
    bound, error = truth.upper_bound(drawn.model, drawn.settings, drawn.arms[0])
    assert abs(bound - exact) < error < 0.002 * exact
    assert bound == pytest.approx(exact, rel=5e-4)
