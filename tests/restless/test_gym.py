"""`make_env`."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import SyncVectorEnv
from scipy import stats

import banditcomm
from banditcomm import InputError, make_env
from banditcomm.restless.models.base import at_centres
from tests.restless.reference import scenario
from tests.restless.test_worlds import CYCLE, walk

ENVS = {
    "synthetic": lambda: "synthetic",
    "sis": lambda: "sis",
    "armman": lambda: "armman",
    "finite": banditcomm.maternal_health,
    "continuous": lambda: banditcomm.ContinuousModel(walk, [[0.1, 0.1]] * 4, [0, 1.5], budget=4),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ENVS)
def test_gymnasium_accepts_it(name):
    env = make_env(ENVS[name](), steps=3)
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    twins, action = [env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))], env.action_space.sample()
    assert len({twin.step(action)[1] for twin in twins}) == 1
    assert [env.step(action)[2:4] for _ in range(2)] == [(False, False), (False, True)]
    with pytest.raises(InputError, match="reset"):
        env.step(action)


@pytest.mark.parametrize("name", ENVS)
def test_the_vector_form_is_the_single_ones_side_by_side(name):
    settings = {"env": ENVS[name](), "steps": 3, "noisy_arms": 2, "reward_spread": 0.5}
    ours = make_env(seed=5, seeds=3, **settings)
    theirs = SyncVectorEnv([lambda seed=seed: make_env(seed=seed, **settings) for seed in (5, 6, 7)])
    np.testing.assert_array_equal(ours.reset(seed=9)[0], theirs.reset(seed=9)[0])
    for _ in range(9):
        assert (actions := ours.action_space.sample()) in theirs.action_space
        np.testing.assert_equal(ours.step(actions), theirs.step(actions))


@pytest.mark.parametrize("name", ["synthetic", "sis"])
def test_it_has_the_arms_and_noise_of_rmabs_seed(name):
    env, drawn = make_env(name, seed=3), scenario(name, seed=3)
    env.reset(seed=0)
    states, total, _, _, info = env.step(env.action_space.sample())
    at = np.arange(len(states)), drawn.model.grid.cells(states)
    for key, lines in ("rewards", drawn.observed), ("true_rewards", drawn.true):
        np.testing.assert_allclose(info[key], lines[at][:, 0] + lines[at][:, 1] * states, atol=1e-6)
    assert total == pytest.approx(info["rewards"].sum())
    result = banditcomm.rmab(name, methods="random_actions", epochs=1, seeds=1, first_seed=3)
    np.testing.assert_equal(result.arm_parameters(3), env.arm_parameters)
    np.testing.assert_array_equal(result["noisy"][0], env.noisy)
    assert not np.array_equal(at_centres(drawn.true, drawn.model.grid), drawn.observed[..., 0])


def test_steps_follow_the_arms_parameters():
    """Away from the ends, the standardised steps are normal (false alarm rate 1e-4)."""
    env, surprises = make_env(steps=1, budget=21), []
    mu, sigma = env.arm_parameters["mu"], env.arm_parameters["sigma"]
    env.reset(seed=0)
    for _ in range(500):
        states, actions = env.reset()[0], np.arange(21) % 2
        means = states + (2 * actions - 1) * mu
        moved = env.step(actions)[0]
        low, high = -means / sigma, (1 - means) / sigma
        surprises += [*stats.truncnorm.cdf((moved - means) / sigma, low, high)[(moved > 0) & (moved < 1)]]
    assert stats.kstest(surprises, "uniform").pvalue > 1e-4


def test_sampled_actions_earn_what_random_actions_does():
    """Within 0.6, which is four standard errors."""
    model = banditcomm.maternal_health()
    env = make_env(model, seeds=2000, steps=10)
    env.reset(seed=0)
    env.action_space.seed(0)
    total = sum(env.step(env.action_space.sample())[4]["true_rewards"].sum(axis=1) for _ in range(10))
    result = banditcomm.rmab(model, methods="random_actions", epochs=1, seeds=1, final_episodes=10_000)
    assert total.mean() == pytest.approx(result.returns("random_actions")[0], abs=0.6)
    np.testing.assert_array_equal(result.arm_parameters()["transitions"], model.draw(0, 20).parameters)


@pytest.mark.parametrize(("paid", "expected"), [("arrival", 20), ("current", 2)])
def test_it_pays_as_the_model_says(paid, expected):
    env = make_env(banditcomm.FiniteModel(CYCLE, [1, 10, 100], paid=paid, start=0, budget=1))
    env.reset()
    assert env.step([0, 1])[1] == expected


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ([2, 1, 0], "cost 3, which is over the budget of 2"),
        ([3, 0, 0], r"entry \[0\] is 3"),
        (np.array([0, -1, 0]), r"entry \[1\] is -1"),
        ([0, 0, 0.5], r"entry \[2\] is 0.5"),
        ([0, np.nan, 0], "nan"),
        ([0, 0], "shape"),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(action, cause):
    env, twin = (make_env("sis", arms=3, budget=2) for _ in range(2))
    for each in env, twin:
        each.reset(seed=0)
    with pytest.raises(InputError, match=f"^actions: .*{cause}"):
        env.step(action)
    assert np.array(action).dtype == float or np.array(action) not in env.action_space
    np.testing.assert_equal(env.step([1, 1, 0]), twin.step([1, 1, 0]))


@pytest.mark.parametrize(
    "settings", [{"epochs": 5}, {"seeds": 0}, {"seeds": 10**7}, {"noisy_arms": 0, "noise_scale": 2}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=f"^{[*settings][-1]}: "):
        make_env("sis", **settings)
