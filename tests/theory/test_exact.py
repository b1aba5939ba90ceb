import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from banditcomm.theory.api import exact_chain
from banditcomm.theory.exact import NoExactSolution
from banditcomm.theory.results import probability_text
from tests.theory import reference

TABLE = {  # E[T] at n = 4, 8 and 12, then M(100) at n = 8
    "noise_free": ["4", "16", "64", "0.00157445"],
    "local": ["25.5411", "1104.35", "49047.9", "0.670426"],
    "replay": ["16.0079", "175.981", "1522.36", "0.305689"],
    "l5_greedy": ["1.38408", "1.91569", "2.65147", None],
    "l5_softmax": ["1.00000", "1.00000", "1.00003", None],
    "l6_greedy": ["44.4444", "1975.31", "87791.5", "0.950623"],
    "l6_softmax": ["28036.9", "335570", "4016385", "0.999702"],
}
SOLVED = [*TABLE, "l5_story"]


@pytest.mark.parametrize("learner", TABLE)
def test_reference_values_to_their_printed_digits(learner):
    found = [exact_chain(n=n, learner=learner).expected_episodes for n in (4, 8, 12)]
    found.append(exact_chain(n=8, learner=learner).miss_probability(100))
    for value, printed in zip(found, TABLE[learner], strict=True):
        if printed is None:
            assert value < 1e-30
        else:
            assert f"{value:.{len(printed.partition('.')[2])}f}" == printed


@pytest.mark.parametrize("epsilon", [Fraction(1, 10**9), Fraction(3, 10), Fraction(99, 100), Fraction(1)])
@pytest.mark.parametrize("forks", [1, 2, 5])
def test_local_matches_rational_arithmetic(forks, epsilon):
    mean, misses = reference.local_law(forks, epsilon, 20)
    exact = exact_chain(n=2 * forks, epsilon=float(epsilon))
    assert exact.expected_episodes == pytest.approx(float(mean), rel=1e-12)
    np.testing.assert_allclose([exact.miss_probability(k) for k in range(21)], np.array(misses, float), 1e-12)


@pytest.mark.parametrize("epsilon", [0.001, 0.3, 0.6, 0.9, 0.999])
def test_local_interpolation_matches_the_full_mixture(epsilon):
    weights, gaps = np.ones(1), np.ones(1)
    for _ in range(16):
        kept = 1 / (1 + (1 - epsilon) * gaps)
        weights = np.concatenate([weights * kept, weights * kept * (1 - epsilon) * gaps])
        gaps = np.concatenate([gaps * epsilon / 2, (1 + gaps) / 2])
    exact = exact_chain(n=32, epsilon=epsilon)
    assert exact.expected_episodes == pytest.approx(weights @ (1 / gaps), rel=1e-12)
    for episodes in np.rint(np.geomspace(1, 600 / gaps.min(), 60)):
        logs = special.xlog1py(episodes, -gaps)
        assert exact.miss_probability(episodes) == pytest.approx(weights @ np.exp(logs), rel=1e-11, abs=0)
        assert exact.hit_probability(episodes) == pytest.approx(weights @ -np.expm1(logs), rel=1e-11, abs=0)


def test_local_at_n_200_keeps_tiny_chances():
    exact, u = exact_chain(n=200), 2.0**-100
    assert exact.hit_probability(1) == pytest.approx(u, rel=1e-12, abs=0)
    assert exact.hit_probability(2) == pytest.approx(u + (1 - u) * 0.3 * u, rel=1e-12, abs=0)


@pytest.mark.parametrize(("forks", "discount"), [(1, 0.9), (3, 0.2), (3, 0.999), (4, 0.7)])
def test_replay_matches_a_sum_over_rankings(forks, discount):
    mean, misses = reference.replay_law(forks, Fraction(1, 4), discount, 45)
    exact = exact_chain(n=2 * forks, learner="replay", epsilon=0.25, discount=discount)
    assert exact.expected_episodes == pytest.approx(mean, rel=1e-9)
    np.testing.assert_allclose([exact.miss_probability(k) for k in range(46)], misses, 1e-9)


@pytest.mark.parametrize("epsilon", [0.001, 0.3, 0.95, 1])
@pytest.mark.parametrize(("n", "discount"), [(2, 0.9), (4, 0.001), (10, 0.9999)])
def test_replay_contour_matches_stepping(n, discount, epsilon):
    exact = exact_chain(n=n, learner="replay", epsilon=epsilon, discount=discount)
    stepped = np.fromiter(exact.rankings.misses(), float, 901)
    for episodes in (41, 60, 200, 900):
        assert exact.miss_probability(episodes) == pytest.approx(stepped[episodes], rel=1e-10, abs=0)


def test_replay_tail_decays_at_the_slowest_rate():
    exact = exact_chain(n=8, learner="replay")
    slope = exact.log_miss_probability(10**6 + 1000) - exact.log_miss_probability(10**6)
    assert slope == pytest.approx(1000 * math.log1p(-(0.15**4)), rel=1e-9)


@pytest.mark.parametrize("learner", ["noise_free", "l5_greedy", "l5_softmax", "l6_greedy", "l6_softmax"])
@pytest.mark.parametrize("n", [2, 24, 200])
def test_fixed_behaviours_match_high_precision(learner, n):
    with localcontext(prec=150):
        beta, m = Decimal("0.9"), n // 2
        success = {
            "noise_free": Decimal("0.5") ** m,
            "l5_greedy": Decimal("0.85") ** m,
            "l6_greedy": Decimal("0.15") ** m,
            "l5_softmax": math.prod(1 / (1 + (-20 * beta**k).exp()) for k in range(1, m + 1)),
            "l6_softmax": (1 + beta.exp()) ** (1 - m) / (1 + (10 * beta).exp()),
        }[learner]
        log_miss, hit = 1000 * (1 - success).ln(), 1 - (1 - success) ** 1000
    exact = exact_chain(n=n, learner=learner)
    assert exact.expected_episodes == pytest.approx(float(1 / success), rel=1e-12)
    assert exact.log_miss_probability(1000) == pytest.approx(float(log_miss), rel=1e-12, abs=0)
    assert exact.hit_probability(1000) == pytest.approx(float(hit), rel=1e-12, abs=0)


def test_the_story_runs_from_no_advice_to_perfect_advice():
    means = [exact_chain(learner="l5_story", sender_episodes=k).expected_episodes for k in (1, 30, 10**9)]
    assert means[0] == pytest.approx(16) and means[2] == pytest.approx(0.85**-4)
    assert means[0] > means[1] > means[2]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from(SOLVED),
    st.integers(1, 500),
    st.floats(1e-12, 1),
    st.floats(0.3, 1, exclude_max=True),
    st.floats(1e-6, 1e100),
)
def test_any_case_gives_a_distribution_or_a_refusal(learner, forks, epsilon, discount, goal_reward):
    n = 2 * (1 + forks % 5 if learner == "replay" else forks % 60 + 1 if learner == "l5_story" else forks)
    try:
        exact = exact_chain(n=n, learner=learner, epsilon=epsilon, discount=discount, goal_reward=goal_reward)
    except NoExactSolution as refusal:
        assert "1e-300" in str(refusal)
        return
    episodes = np.array([0, 1, 2, 40, 41, 1e6, 1e12, 1e100, 1e300])
    misses = np.array([exact.miss_probability(k) for k in episodes])
    assert misses[0] == 1 and (np.diff(misses) <= 1e-10).all() and misses[-1] >= 0
    assert ((episodes + 1) * misses <= exact.expected_episodes * (1 + 1e-9)).all()  # Markov's inequality
    assert 1 - 1e-12 <= exact.expected_episodes < math.inf


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ({"learner": "per_step"}, "learner: per_step has no exact solver"),
        ({"learner": "l6_story"}, "learner: l6_story has no exact solver"),
        ({"learner": "replay", "n": 20}, "n: .* stops at n = 18"),
        ({"n": 1000}, "n: .* below 1e-300"),
        ({"learner": "l6_greedy", "epsilon": 5e-324}, "n: .* below 1e-300"),
    ],
)
def test_refusals_give_their_reason(case, reason):
    with pytest.raises(NoExactSolution, match=reason):
        exact_chain(**case)


def test_probabilities_below_the_float_range_still_print():
    assert (
        probability_text(exact_chain(n=2, learner="noise_free").log_miss_probability(2000)) == "8.70981e-603"
    )
    assert probability_text(math.log(0.25)) == "0.25"
