"""Five methods on one Adam state, against a plain Adam in float64."""

from collections import defaultdict

import numpy as np
import pytest

import banditcomm
from banditcomm import InputError
from banditcomm.restless.kernels.network import WEIGHTS
from banditcomm.restless.shared_optimizer import train_in_lockstep
from banditcomm.restless.team import Team
from tests.restless import reference

FIVE = "comm", "no_comm", "fixed", "nearest", "random"
START, EPOCHS, RATE = 3, 9, 5e-3
SMALL = {"env": "sis", "preset": "released", "arms": 5, "noisy_arms": 3, "learning_rate": RATE}
SMALL |= {"comm_start": START, "epochs": EPOCHS, "comm_period": 2, "final_episodes": 3}


class Adam:
    def __init__(self):
        self.first = self.second = self.steps = 0

    def step(self, gradient):
        self.steps += 1
        self.first = 0.9 * self.first + 0.1 * gradient
        self.second = 0.999 * self.second + 0.001 * gradient**2
        first, second = self.first / (1 - 0.9**self.steps), self.second / (1 - 0.999**self.steps)
        return -RATE * first / (np.sqrt(second) + 1e-8)


def weights(team):
    return team.learner.nets.state[:, WEIGHTS].astype(float)


def test_the_methods_step_one_adam_state_in_turn_and_overwritten_arms_take_no_step(monkeypatch):
    gradients, train = defaultdict(dict), Team.train

    def train_and_record(team, until):
        for epoch in range(team.epoch, until):
            before = weights(team)
            train(team, epoch + 1)
            gradients[team][epoch] = [reference.Loss(team, arm).gradient(before[arm]) for arm in range(5)]

    monkeypatch.setattr(Team, "train", train_and_record)
    trunk = reference.team(**SMALL, shared_optimizer=True)
    trunk.train(START)
    teams = {name: training.team for name, training in train_in_lockstep(trunk, []).items()}
    for arm, is_noisy in enumerate(trunk.scenario.noisy[0]):
        adam, moved = Adam(), dict.fromkeys(FIVE, 0)
        for epoch in range(START):
            adam.step(gradients[trunk][epoch][arm])
        overwritten = ["fixed"] if is_noisy else ["nearest", "random"]
        for epoch in range(START, EPOCHS):
            for name in FIVE:
                if name not in overwritten:
                    moved[name] += adam.step(gradients[teams[name]][epoch][arm])
        for name in FIVE:
            got = weights(teams[name])[arm] - weights(trunk)[arm]
            np.testing.assert_allclose(got, moved[name], atol=0.01 * RATE)


def run(methods, **changes):
    return banditcomm.rmab(**SMALL | {"seeds": 2} | changes, methods=methods, keep_policies=True)


def test_all_five_are_trained_whichever_are_asked_for_and_other_methods_are_untouched():
    everything = (*FIVE, "self", "no_noise", "shuffled")
    separate, shared = run(everything), run(everything, shared_optimizer=True)
    for name in everything:
        alone = run({"mine": name}, shared_optimizer=True) if name in (*FIVE, "shuffled") else separate
        label = "mine" if alone is not separate else name
        for array in "policy", "returns":
            np.testing.assert_array_equal(alone[f"{label}.{array}"], shared[f"{name}.{array}"])
    for name in FIVE:
        assert not np.array_equal(shared[f"{name}.policy"], separate[f"{name}.policy"])
        np.testing.assert_array_equal(shared.returns(name, START), separate.returns(name, START))
    assert "were all trained" in shared.table().note and "were all trained" not in separate.table().note


def test_it_changes_nothing_before_communication_starts():
    separate, shared = (run(FIVE, epochs=2, shared_optimizer=switch) for switch in (False, True))
    np.testing.assert_array_equal(shared["fixed.policy"], separate["fixed.policy"])


def test_the_settings_of_methods_that_are_not_shown_still_act():
    usual, changed = (run("no_comm", shared_optimizer=True, overwrite=switch) for switch in (True, False))
    assert not np.array_equal(usual["no_comm.policy"], changed["no_comm.policy"])


@pytest.mark.parametrize(
    "settings", [{"preset": "paper"}, {"learner": "tabular"}, {"methods": "self,no_noise"}], ids=str
)
def test_it_is_refused_where_it_cannot_act(settings):
    with pytest.raises(InputError, match="^shared_optimizer: "):
        banditcomm.rmab(**{"preset": "released"} | settings, shared_optimizer=True)
