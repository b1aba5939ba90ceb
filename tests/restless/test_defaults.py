"""Defaults that work on users' models, and settings that are refused because they could not."""

import numpy as np
import pytest
from numba import njit

import banditcomm
from banditcomm import ContinuousModel, FiniteModel, InputError
from banditcomm.restless.settings import RmabSettings
from tests.restless import reference

RNG = np.random.default_rng(2027)
MOTHERS = banditcomm.maternal_health(20)


def circulant():
    moves = np.stack([(np.eye(4) + np.roll(np.eye(4), shift, axis=1)) / 2 for shift in (-1, 1)], axis=1)
    return FiniteModel([moves] * 20, [-1, 0, 0, 1], paid="current", budget=4)


def far_goal():
    """Only six actions in a row reach the reward, which random actions never manage."""
    moves = np.stack([np.eye(7)[np.clip(np.arange(7) + step, 0, 6)] for step in (-1, 1)], axis=1)
    return FiniteModel([moves] * 10, np.arange(7) == 6, budget=2, start=0)


@njit
def fade(state, action, parameters, uniform, normal):
    jolt = 0.3 * (uniform < 0.05)
    return min(
        max(state - parameters[0] + parameters[1] * action * (1 - state) - jolt + 0.03 * normal, 0.0), 1.0
    )


MODELS = {
    "maternal": lambda: MOTHERS,
    "circulant": circulant,
    "a far goal": far_goal,
    "unordered": lambda: FiniteModel(
        RNG.dirichlet([0.5] * 7, (12, 7, 3)), RNG.normal(size=7), [0, 1, 3], budget=5
    ),
    "continuous": lambda: ContinuousModel(
        fade, RNG.uniform([0, 0.1], [0.1, 0.6], (8, 2)), reward=np.sqrt, budget=2
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_default_learner_gets_nine_tenths_of_the_way_to_the_oracle(name):
    """It gets about 0.99, and 400 paired episodes on two seeds measure that to 0.02."""
    methods = "random_actions", "no_comm", "oracle"
    result = banditcomm.rmab(MODELS[name](), methods=methods, seeds=2, final_episodes=400, eval_period=600)
    floor, learned, best = (result.returns(method).mean() for method in methods)
    assert best > floor + 1
    assert (learned - floor) / (best - floor) > 0.9


def test_fitted_q_solves_the_samples_own_bellman_equation():
    """With thousands of samples the prior barely counts. The common level lags the newest samples."""
    model = FiniteModel(RNG.dirichlet([2] * 3, (2, 3, 2)), [0, 1, 0.3], budget=2)
    team = reference.team(model, price=0.1, epsilon=1, epsilon_decay=1)
    team.train(600)
    states, actions, rewards, reached = team.learned.replay[:, 1].T
    q = np.zeros((3, 2))
    for _ in range(200):
        targets = rewards - 0.1 * actions + 0.9 * q.max(axis=1)[reached.astype(int)]
        q = np.array([[targets[(states == s) & (actions == a)].mean() for a in range(2)] for s in range(3)])
    got = team.policy()[0, 1].reshape(-1, 2)[:3]
    np.testing.assert_allclose(got, q, atol=0.05)
    np.testing.assert_allclose(got - got.mean(), q - q.mean(), atol=0.002)


def test_fitted_q_is_exact_for_linear_continuous_values():
    """With s' = s / 2 + a / 4 and reward s', acting for ever gives V(s) = (s / 2 + 2.5) / 0.55."""
    model = ContinuousModel(njit(lambda s, a, p, u, z: s / 2 + a / 4), [0.0], budget=1)
    team = reference.team(model, epsilon=1, epsilon_decay=1)
    team.train(600)
    x = np.linspace(0.1, 0.5, 9)  # where nearly all the samples are
    reached = x[:, None] / 2 + [0, 0.25]
    want = reached + 0.9 * (reached / 2 + 2.5) / 0.55
    np.testing.assert_allclose(team.observations.q(0, x)[0], want, atol=0.03)


@pytest.mark.parametrize("scale", [2.0**-17, 2.0**19])
def test_rewards_of_any_scale_give_the_same_run_and_a_readable_table(scale):
    moves = MOTHERS.draw(0, 20).parameters
    settings = {"methods": "no_comm,self,consensus", "epochs": 40, "comm_start": 20, "seeds": 3}
    plain, scaled = (
        banditcomm.rmab(FiniteModel(moves, np.multiply([1, 0, -1], factor), budget=2), **settings)
        for factor in (1, scale)
    )
    for method in "no_comm", "self", "consensus":
        np.testing.assert_allclose(scaled.returns(method), scale * plain.returns(method), rtol=1e-6)
    printed = float(scaled.table().rows[0][1].split()[0])
    assert printed == pytest.approx(scaled.returns("no_comm").mean(), rel=0.01)


def test_planners_report_their_price_and_obey_a_given_one():
    def run(**changes):
        return banditcomm.rmab(
            "sis", methods="consensus,oracle", arms=6, budget=2, epochs=30, seeds=1, **changes
        )

    tuned, free, released = run(), run(price=0), run(preset="released")
    for method in "consensus", "oracle":
        assert tuned[f"{method}.price"][0] > 0.03
        assert released[f"{method}.price"][0] == tuned[f"{method}.price"][0]
        assert run(price=0.3)[f"{method}.price"][0] == 0.3
        assert free.returns(method)[0] != tuned.returns(method)[0]


CHANGES = {
    "budget": 1, "noisy_arms": 2, "noise": "uniform", "noise_scale": 0.1, "noise_bias": 0.5,
    "reward_spread": 0.9, "noise_kind": "smooth", "noisy_states": 0.3, "observed": lambda state: state % 2,
    "groups": "a,b,c,d,e",
    "steps": 7, "discount": 0.3, "learning_rate": 0.2, "buffer": 20, "epsilon": 0.9, "epsilon_decay": 0.5,
    "hidden": 5, "layers": 1, "atoms": 9, "target_period": 3, "replays": 1, "price": 0.3, "price_cap": 1e-4,
    "price_step": 0.9, "senders": 2, "overwrite": True,
}  # fmt: skip
RUNS = [
    {"methods": "no_comm"},
    {"methods": "nearest", "learner": "tabular"},
    {"methods": "no_noise", "learner": "fitted"},
    {"methods": "pooled"},
    {"methods": "oracle"},
    {"methods": "random_actions"},
    {"methods": "no_comm", "preset": "released"},
    {"methods": "no_comm", "noisy_arms": 0},
]


@pytest.mark.parametrize("run", RUNS, ids=str)
def test_a_setting_is_refused_exactly_when_it_changes_nothing(run):
    base = {"env": "sis", "arms": 5, "epochs": 25, "comm_start": 5, "seeds": 1, "final_episodes": 5} | run

    def numbers(**changes):
        result = banditcomm.rmab.prepare(**base | changes, keep_policies=True).run()
        return [result[name].tolist() for name in result.per_seed if name.endswith((".returns", ".policy"))]

    unchanged = numbers()
    for name, value in CHANGES.items():
        try:
            banditcomm.rmab.prepare(**base | {name: value}).refuse_idle()
        except InputError as error:
            assert (error.name, numbers(**{name: value})) == (name, unchanged)
        else:
            assert numbers(**{name: value}) != unchanged, name


def test_the_audit_covers_every_setting():
    always = {"env", "methods", "arms", "epochs", "upper_bound", "keep_policies", "preset", "learner"}
    schedule = {"comm_start", "comm_period", "eval_period", "eval_steps", "eval_episodes", "final_episodes"}
    apart = {"gradient", "comm_rate", "comm_episodes", "shared_optimizer"}
    assert {*RmabSettings.declarations()} == {*CHANGES} | always | schedule | apart


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"env": MOTHERS, "noise_scale": 2}, "noise_scale"),
        (
            {"env": FiniteModel(np.ones((2, 1, 2, 1)), [1], observed=[0], budget=1), "noise_bias": 1},
            "noise_bias",
        ),
        ({"learner": "tabular", "gradient": "per_sample"}, "gradient"),
        ({"methods": "self", "comm_rate": 0.1}, "comm_rate"),
        ({"methods": "self", "comm_episodes": 3}, "comm_episodes"),
        ({"price": 0.1, "price_cap": 1}, "price_cap"),
        ({"price": 1e20}, "price"),
        ({"discount": 0.999}, "discount"),
        ({"discount": 0.99, "learner": "tabular"}, "discount"),
        ({"discount": 0.999999, "methods": "oracle"}, "discount"),
        ({"discount": 0.999999, "env": MOTHERS}, "discount"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(settings, name):
    with pytest.raises(InputError, match=f"^{name}: "):
        banditcomm.rmab(**settings)


def test_a_sweep_of_noise_on_a_noiseless_model_is_refused():
    with pytest.raises(InputError, match="noise_scale.*no arm is noisy"):
        banditcomm.sweep(banditcomm.rmab, {"noise_scale": [0.5, 1, 2]}, env=MOTHERS)
