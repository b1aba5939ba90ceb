"""Users' own methods: what they see, what they may return, and what they get for free."""

import gc
from functools import partial
from types import FunctionType, ModuleType

import numpy as np
import pytest
from scipy import sparse

import banditcomm
from banditcomm import InputError, Method, Mix, PlannerQ
from banditcomm.restless.kernels.world import World
from banditcomm.restless.methods.registry import Choice
from banditcomm.restless.models.base import Arms, Model
from banditcomm.restless.scenario import Scenario
from banditcomm.restless.training import Training
from banditcomm.results import style
from tests.cuda_tools import assert_same
from tests.restless import reference

SMALL = {"arms": 5, "epochs": 45, "comm_start": 20, "seeds": 3, "final_episodes": 10}
LEARNERS = ["c51", "tabular", "fitted"]


def disagreement(view):
    q = view.q(np.linspace(0, 1, 9))
    gain = q[..., 1] - q[..., 0]
    return np.abs(gain[:, None] - gain).mean(axis=2).argmax(axis=1)


def average(view):
    return Mix(np.full((view.arms, view.arms), 1 / view.arms))


def same(result, one, other):
    return np.array_equal(result[f"{one}.returns"], result[f"{other}.returns"])


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("env", "preset"), [("synthetic", "paper"), ("sis", "released")])
def test_rules_that_restate_built_in_methods_give_their_numbers(env, preset, learner):
    methods = {
        "own": lambda view: np.arange(view.arms),
        "silent": lambda view: [-1] * view.arms,
        "identity": lambda view: Mix(sparse.eye(view.arms)),
        "self": "self",
        "no_comm": "no_comm",
    }
    result = banditcomm.rmab(env, methods=methods, preset=preset, learner=learner, **SMALL)
    assert same(result, "own", "self")
    assert same(result, "silent", "no_comm")
    assert same(result, "identity", "no_comm")
    assert not same(result, "self", "no_comm")


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_mix_moves_the_parameters_and_the_planner_follows(learner):
    seen = []

    class Rotate(Method):
        def __call__(self, view):
            seen.append(view.q())
            return Mix(np.roll(np.eye(view.arms), 1, axis=1))

    team = reference.team(arms=3, epochs=30, comm_start=20, learner=learner, budget=1, price=0)
    training = Training(Choice.of("rotate", Rotate, "paper"), team)
    training.run(20)
    np.testing.assert_array_equal(training.views[0].q(), np.roll(seen[0], -1, axis=0))
    team.hyper = team.hyper._replace(epsilon=0.0)
    before = training.views[0].q((np.arange(1000) + 0.5) / 1000)
    team.train(21)
    for states, actions, *_ in team.learned.replay[400:420].transpose(0, 2, 1):
        q = before[np.arange(3), np.minimum(states * 1000, 999).astype(int)]
        gains = np.r_[0, q[:, 1] - q[:, 0]]
        assert gains[1:] @ actions > gains.max() - 1e-3


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_supplied_q_drives_the_planner_and_the_kept_policy(learner):
    """The action is the next state, so the return says which arm was acted on."""
    rewards = [[0, 1], [0, 10], [0, 100]]
    model = banditcomm.FiniteModel(np.tile(np.eye(2), (3, 2, 1, 1)), rewards, budget=1)

    def second(view):
        return PlannerQ(np.broadcast_to(np.array([[0, 0], [0, 1], [0, 0]])[:, None], (3, 2, 2)), price=0.25)

    result = banditcomm.rmab(model, methods=second, learner=learner, epochs=210, seeds=1, keep_policies=True)
    assert result.returns("second", 200)[0] == pytest.approx(1000)
    assert result.returns("second")[0] == pytest.approx(100)
    assert result["second.price"].tolist() == [0.25]
    assert result.policy("second").actions([0, 0, 0]).tolist() == [0, 1, 0]


@pytest.mark.parametrize("buffer", [40, 12_000])
def test_counts_cover_every_sample_even_past_the_buffer(buffer):
    class Reader(Method):
        def review(self, view):
            self.seen = view.transition_counts(), view.observed_rewards(), view.start_counts()

        def outputs(self):
            return dict(zip(("counts", "rewards", "starts"), self.seen, strict=True))

    settings = {"arms": 3, "epochs": 60, "epsilon": 1, "epsilon_decay": 1}
    result = banditcomm.rmab("sis", methods=Reader, seeds=1, buffer=buffer, comm_start=50, **settings)
    team = reference.team("sis", **settings)
    team.train(60)
    counts, rewards, starts = np.zeros((3, 51, 3, 51)), np.full((3, 51), np.nan), np.zeros((3, 51))
    for t, arm in np.ndindex(1200, 3):
        state, action, reward, reached = team.learned.replay[t, arm]
        counts[arm, int(state), int(action), int(reached)] += 1
        rewards[arm, int(reached)] = reward
        starts[arm, int(state)] += t % 20 == 0
    for name, want in {"counts": counts, "rewards": rewards, "starts": starts}.items():
        np.testing.assert_allclose(result[f"Reader.{name}"][0], want)


@pytest.mark.parametrize("learner", LEARNERS)
def test_no_path_leads_from_a_view_to_the_truth(learner):
    views = []
    rule = partial(lambda view, kept: kept.append(view) or view.nearest(), kept=views)
    banditcomm.rmab("sis", methods={"mine": rule}, learner=learner, **SMALL | {"seeds": 1})
    drawn = reference.scenario("sis", arms=5)
    secrets = drawn.true, drawn.observed, drawn.noisy, drawn.noisy[0], drawn.world.cumulative
    waiting, seen = [views[0]], set()
    while waiting:
        if id(item := waiting.pop()) in seen or isinstance(item, type | ModuleType | FunctionType):
            continue
        seen.add(id(item))
        assert not isinstance(item, Scenario | Model | Arms | World)
        if isinstance(item, np.ndarray):
            assert not any(np.array_equal(item, secret) for secret in secrets)
            waiting.append(item.base)
        waiting += gc.get_referents(item)
    assert len(seen) > 50
    assert not hasattr(views[0], "noisy")


def test_an_oracle_asks_for_the_truth_and_is_named():
    class Cheat(Method):
        oracle = True

        def __call__(self, view):
            assert view.true_rewards().shape == view.true_transitions().shape[:2]
            return np.where(view.noisy, view.nearest(~view.noisy)[:, 0], -1)

    result = banditcomm.rmab(methods=[Cheat, "fixed"], **SMALL)
    assert same(result, "Cheat", "fixed")
    assert "Cheat is an oracle" in repr(result)


class Counting:
    def __init__(self, step=1):
        self.calls, self.step = 0, step

    def __call__(self, view):
        assert (self.calls, view.epoch) == (view.round, 20 + 10 * view.round)
        self.calls += 1
        return (np.arange(view.arms) + self.step * self.calls + view.rng.integers(2)) % view.arms


def test_each_seed_has_its_own_instance_and_generator():
    methods = {"class": Counting, "object": Counting(), "partial": partial(Counting, step=1)}
    result = banditcomm.rmab(methods=methods, threads=2, **SMALL)
    assert same(result, "class", "object")
    assert same(result, "class", "partial")
    last = banditcomm.rmab(methods={"class": Counting}, **SMALL | {"seeds": 1, "first_seed": 2})
    np.testing.assert_array_equal(last.senders("class")[0], result.senders("class")[2])


def test_a_method_may_plan_without_learners_on_its_own_schedule():
    class Myopic(Method):
        learns = False

        @classmethod
        def schedule(cls, epochs, rounds):
            return range(0, epochs, 50)

        def review(self, view):
            counts = view.transition_counts() + 0.01
            return PlannerQ(counts @ [1, 0.5, 0] / counts.sum(axis=3))

    methods = [Myopic, "random_actions", "oracle"]
    result = banditcomm.rmab(banditcomm.maternal_health(), methods=methods, epochs=120, seeds=3)
    assert result.difference("Myopic", "random_actions").low > 5
    assert result.difference("oracle", "Myopic").value > 0


def test_own_methods_are_saved_resumed_plotted_and_swept(tmp_path):
    methods = {"mine, $v$2": disagreement, "_fedavg": average, "alone": "no_comm", "ceiling": "no_noise"}
    settings = SMALL | {"methods": methods, "learning_rate": 0.01}
    whole = banditcomm.rmab(**settings)
    banditcomm.rmab(**settings | {"seeds": 1}, out=tmp_path / "run")
    assert_same(banditcomm.rmab(**settings, out=tmp_path / "run"), whole)
    with pytest.raises(InputError, match="_fedavg.code"):
        banditcomm.rmab(**settings | {"methods": methods | {"_fedavg": disagreement}}, out=tmp_path / "run")
    loaded = banditcomm.load(tmp_path / "run")
    assert repr(loaded) == repr(whole)
    assert "Gain on alone" in repr(loaded)
    ax = loaded.plot(style.panels()[1][0])
    loaded.plot(ax, methods="alone", label="again")
    assert {text.get_text().strip() for text in ax.get_legend().get_texts()} == {*methods, "again"}
    assert len({line.get_color() for line in ax.lines if len(line.get_xdata()) > 2}) == 5
    swept = banditcomm.sweep(banditcomm.rmab, {"noise_scale": [0.5, 1.0]}, **settings)
    assert swept["value"][4:].tolist() == [whole.returns(name).mean() for name in methods]


def wrong(reply):
    def rule(view):
        if (view.seed, view.round) != (1, 2):
            return np.arange(5)
        return reply(view) if callable(reply) else reply

    return rule


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (None, "got None"),
        (np.arange(4), r"shape \(5,\)"),
        (np.zeros((5, 2), int), "senders=2"),
        ([[0], [1, 2]], "rectangular"),
        ([0, 1, 5, 0, 0], r"entry \[2\] is 5"),
        ([0, 1, -2, 0, 0], r"entry \[2\] is -2"),
        ([0, 0.5, 0, 0, 0], r"entry \[1\] is 0.5"),
        ([0, np.nan, 0, 0, 0], r"entry \[1\] is nan"),
        (np.ones(5, bool), "not True and False"),
        (Mix(np.eye(4)), r"shape \(5, 5\)"),
        (Mix(np.full((5, 5), np.nan)), "nan"),
        (Mix(sparse.eye(5) * np.nan), "NaN"),
        (Mix(np.full((5, 5), 1e30)), "huge"),
        (PlannerQ(np.zeros((5, 2, 53))), r"shape \(5, 53, 2\)"),
        (PlannerQ(np.full((5, 53, 2), np.inf)), "inf"),
        (lambda view: view.q([2.0]), "states: must lie from 0 to 1"),
        (lambda view: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_wrong_reply_names_the_method_seed_and_round(reply, cause):
    with pytest.raises(InputError, match=f"^methods: mine failed at seed 1, round 2 .*{cause}"):
        banditcomm.rmab(methods={"mine": wrong(reply)}, **SMALL)


@pytest.mark.parametrize(
    "methods", [{}, {"a": 3}, {"": "self"}, {1: "self"}, {"upper_bound": "self"}, [lambda v: 0, lambda v: 1]]
)
def test_bad_methods_are_refused(methods):
    with pytest.raises(InputError, match="^methods: "):
        banditcomm.rmab(methods=methods)
