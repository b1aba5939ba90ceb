"""Checks of Lemmas 5 and 6 and of the equations in their proofs.

Simulations use the smallest chain that tells the cases apart. A claim about growth is tested on the exact
solver at long chains, reading the paper's O(.) as an order of magnitude: as an upper bound alone it would
say nothing of how hard the chains are.
"""

import itertools
import math

import numpy as np

from banditcomm.papers.theory.cases import Cases
from banditcomm.papers.theory.evidence import CONFIDENCE, ROUNDING, Evidence, proportion, ratio_of_waits
from banditcomm.results.stats import estimate
from banditcomm.theory.results import probability_text

N = 4  # the simulated chain
FORKS = 2
LONG = 200
SIZES, HORIZON = (4, 8, 12), 40  # the n and K over which an inequality is tested
UNTIL_GOAL = 10**9


def _chances(cases: Cases, n: int) -> tuple[float, float]:
    """An episode's chance of the goal when every fork is tied, and when every fork prefers its trap."""
    return 0.5 ** (n // 2), (cases.epsilon / 2) ** (n // 2)


def _misses(cases: Cases, learner: str, n: int, episodes: int = HORIZON) -> np.ndarray:
    """M(1), ..., M(episodes)."""
    exact = cases.exact(learner, n)
    return np.array([exact.miss_probability(k) for k in range(1, episodes + 1)])


def _margins(cases: Cases, learner: str, equation: int) -> tuple[float, float]:
    """The least log margin by which Eq. 25 or 26 clears its lower bound, and its upper bound."""
    lower, upper = [], []
    for n in SIZES:
        u, q = _chances(cases, n)
        steps = np.diff(np.log(_misses(cases, learner, n)))
        margins = np.array([steps - math.log1p(-cases.epsilon * u), math.log1p(-q) - steps])
        if equation == 26:  # the product of Eq. 25 over episodes
            margins = margins.cumsum(axis=1)
        lower.append(margins[0].min())
        upper.append(margins[1].min())
    return float(min(lower)), float(min(upper))


def _miss_values(cases: Cases, learner: str, episodes: int) -> dict:
    return {
        "quantity": f"M({episodes}), {learner}",
        "exact": cases.exact(learner, N).miss_probability(episodes),
        "simulated": cases.chain(learner, N, episodes).miss_probability(confidence=CONFIDENCE),
    }


def _hit_values(cases: Cases, learner: str, episodes: int) -> dict:
    run = cases.chain(learner, N, episodes)
    return {
        "quantity": f"1 - M({episodes}), {learner}",
        "exact": cases.exact(learner, N).hit_probability(episodes),
        "simulated": proportion(len(run.seeds) - run.censored, len(run.seeds)),
    }


def threshold(cases: Cases) -> Evidence:
    beta = cases.discount

    def goal_is_best(goal_reward: float) -> float:
        return float(np.minimum(1, goal_reward * beta ** np.arange(FORKS)).prod())

    reward = beta ** (2 - FORKS) * (1 + 0.45 * (1 / beta - 1))  # between the printed and the right threshold
    q = cases.chain("replay", N, 150, 20_000, epsilon=1.0, goal_reward=reward, keep_q=True)["q"][:, :N:2]
    return Evidence(
        "C > beta^-(m-2) makes the goal optimal",
        f"chance that it is, at C = {reward:.4g}",
        goal_is_best(reward),
        proportion(int((q[..., 0] > q[..., 1]).all(axis=1).sum()), len(q)),
        goal_is_best(reward) > 1 - ROUNDING,
        f"Advancing is worth {reward * beta**FORKS / (1 - beta):.4g}, and the first trap up to "
        f"{beta / (1 - beta):.4g}. "
        f"With the exponent m-1, the chance is {goal_is_best(beta ** (1 - FORKS)):.6g}.",
    )


def eq24(cases: Cases) -> Evidence:
    """Multiply the proof's own conditional chances, averaged over the sets of visited traps."""
    sets, product = {frozenset[int](): 1.0}, 1.0
    for _ in range(10):
        following: dict[frozenset[int], float] = {}
        for (visited, chance), trap in itertools.product(sets.items(), range(FORKS)):
            advance = [cases.epsilon / 2 if fork in visited else 0.5 for fork in range(trap + 1)]
            enters = chance * math.prod(advance[:-1]) * (1 - advance[-1])
            following[visited | {trap}] = following.get(visited | {trap}, 0.0) + enters
        miss = sum(
            chance * (1 - cases.epsilon ** len(visited) * 0.5**FORKS) for visited, chance in sets.items()
        )
        sets, product = {visited: chance / miss for visited, chance in following.items()}, product * miss
    values = _miss_values(cases, "local", 10)
    return Evidence(
        "M(K) is the product of the conditional chances of a miss",
        as_stated=math.isclose(product, values["exact"], rel_tol=ROUNDING),
        finding=f"The product of the proof's ten factors is {product:.6g}.",
        **values,
    )


def _bounds_verdict(cases: Cases, equation: int) -> dict:
    lower, upper = _margins(cases, "local", equation)
    return {"as_stated": min(lower, upper) > ROUNDING, "weakened": min(lower, upper) > -ROUNDING}


def eq25(cases: Cases) -> Evidence:
    first, second = _misses(cases, "local", N, 2)
    run, (u, _) = cases.chain("local", N, 2), _chances(cases, N)
    waiting = int(np.count_nonzero(run["waited"] == 2))
    return Evidence(
        "1 - eps u < M(k)/M(k-1) < 1 - q, for the proof's learner",
        "M(2)/M(1), local",
        float(second / first),
        proportion(run.censored, waiting) if waiting else None,
        finding=f"The lower bound is {1 - cases.epsilon * u:.6g}. The weaker form allows equality.",
        **_bounds_verdict(cases, 25),
    )


def miss_bounds(cases: Cases, n: int, episodes: int) -> tuple[float, float]:
    """Eq. 26."""
    u, q = _chances(cases, n)
    return (1 - u) * (1 - cases.epsilon * u) ** (episodes - 1), (1 - u) * (1 - q) ** (episodes - 1)


def eq26(cases: Cases) -> Evidence:
    return Evidence(
        "(1-u)(1 - eps u)^(K-1) < M(K) < (1-u)(1-q)^(K-1), for the proof's learner",
        finding=f"The lower bound is {miss_bounds(cases, N, 2)[0]:.6g}. The weaker form allows equality.",
        **_bounds_verdict(cases, 26),
        **_miss_values(cases, "local", 2),
    )


def replay_lower(cases: Cases) -> Evidence:
    return Evidence(
        "The lower bounds of Eqs. 25 and 26, for a learner that replays",
        as_stated=min(_margins(cases, "replay", equation)[0] for equation in (25, 26)) > -ROUNDING,
        finding=f"The lower bound is {miss_bounds(cases, N, 2)[0]:.6g}. Replay carries a deep trap's value "
        "back to the earlier forks, which draws later episodes towards the goal.",
        **_miss_values(cases, "replay", 2),
    )


def replay_upper(cases: Cases) -> Evidence:
    return Evidence(
        "The upper bounds of Eqs. 25 and 26, for a learner that replays",
        as_stated=min(_margins(cases, "replay", equation)[1] for equation in (25, 26)) > ROUNDING,
        finding=f"The upper bound is {miss_bounds(cases, N, 10)[1]:.6g}.",
        **_miss_values(cases, "replay", 10),
    )


def eq27(cases: Cases) -> Evidence:
    formulas = {n: (1 - _chances(cases, n)[0]) ** np.arange(1, HORIZON + 1) for n in SIZES}
    return Evidence(
        "Without noise, M(K) = (1-u)^K",
        as_stated=all(np.allclose(_misses(cases, "noise_free", n), formulas[n], ROUNDING, 0) for n in SIZES),
        finding=f"The formula gives {formulas[N][9]:.6g}.",
        **_miss_values(cases, "noise_free", 10),
    )


def lemma5_alone(cases: Cases) -> Evidence:
    """While the goal is unseen its Q is 0, so the error outlasts K episodes with chance at least M(K)."""
    long = cases.exact("local", LONG)
    claimed = long.log_miss_probability(int(cases.epsilon ** -(LONG + 1)))
    weaker = long.miss_probability(round(1 / _chances(cases, LONG)[1]))
    return Evidence(
        "On these chains, a lone arm's Q error of order beta^-|S| can last eps^-|S| episodes",
        as_stated=claimed > math.log(0.01),
        weakened=weaker > 0.01,
        finding=f"At n = {LONG}, the goal is still unseen after eps^-|S| episodes with chance "
        f"{probability_text(claimed)}. The weaker form has (2/eps)^m episodes, after which the chance is "
        f"{weaker:.3g}. Until then the error is C/(1-beta), which is exponential only because C is.",
        **_miss_values(cases, "local", int(cases.epsilon ** -(N + 1))),
    )


def lemma5_helped(cases: Cases) -> Evidence:
    """Every trap is visited in the end, so Q converges to the Q* of the noisy rewards."""
    episodes = round(100 / (cases.epsilon * (1 - cases.discount)))
    run = cases.chain("l5_greedy", N, episodes, 2500, checkpoints=1)
    expected = FORKS / (FORKS + 1) / (1 - cases.discount)  # the mean of the largest trap reward, for ever
    observed = float(run.column("error_observed", 0).max())
    speed_up = cases.exact("local", 12).expected_episodes / cases.exact("l5_greedy", 12).expected_episodes
    return Evidence(
        "With communication, the Q error falls to 0",
        "final error against the true rewards",
        expected,
        estimate(run.column("error_true", 0), confidence=CONFIDENCE),
        expected < ROUNDING,
        "Communication changes the actions and leaves the noise. The weaker form measures the error against "
        f"the observed rewards, which ends at {observed:.2g} or less. At n = 12 the goal is found "
        f"{speed_up:,.0f} times sooner than by the proof's learner.",
        weakened=observed < 1e-3 * expected,
    )


def eq28(cases: Cases) -> Evidence:
    u, q = _chances(cases, N)
    episodes = np.arange(1, math.ceil(1 / q) + 1)  # beyond these, the bound is above 1
    true_at = episodes[1 - _misses(cases, "local", N, len(episodes)) > u + episodes * q]
    where = f"only for K = {true_at[0]} to {true_at[-1]}" if len(true_at) else "for no K"
    return Evidence(
        "On the noisy arm, 1 - M(K) > u + K q",
        as_stated=len(true_at) == len(episodes),
        finding=f"The bound is {u + q:.6g}, and is true {where}. Eq. 26's upper bound can take its place.",
        **_hit_values(cases, "local", 1),
    )


def _eq29(cases: Cases, learner: str, policy: str) -> Evidence:
    """The chance in K episodes is at most K times the chance in one, whose ratio to q must stay bounded."""
    ratios = {
        n: cases.exact(learner, n).hit_probability(1) / _chances(cases, n)[1] for n in range(2, LONG + 1, 2)
    }
    above = [n for n, ratio in ratios.items() if ratio > 1 + ROUNDING]
    return Evidence(
        f"Following Lemma 6's sender {policy}, 1 - M(K) = O(K q)",
        as_stated=ratios[LONG] <= ratios[LONG // 2] * (1 + ROUNDING),
        finding=f"One episode's chance is {ratios[N]:.3g} times q at n = {N} and {ratios[LONG]:.3g} times q "
        f"at n = {LONG}." + (f" It first exceeds q at n = {above[0]}." if above else ""),
        **_hit_values(cases, learner, 100),
    )


def eq29_greedy(cases: Cases) -> Evidence:
    return _eq29(cases, "l6_greedy", "eps-greedily")


def eq29_softmax(cases: Cases) -> Evidence:
    return _eq29(cases, "l6_softmax", "by softmax (Eq. 4)")


def _lemma6(cases: Cases, alone: str, sizes: tuple[int, ...]) -> Evidence:
    costs = [
        cases.exact("l6_greedy", n).expected_episodes / cases.exact(alone, n).expected_episodes for n in sizes
    ]
    growth = (costs[-1] / costs[-2]) ** (1 / (sizes[-1] - sizes[-2]))
    listed = ", ".join(f"{cost:.3g} at n = {n}" for n, cost in zip(sizes, costs, strict=True))
    runs = [cases.chain(learner, N, UNTIL_GOAL, 20_000) for learner in ("l6_greedy", alone)]
    return Evidence(
        f"On these chains, communication costs eps^-|S| times more episodes than {alone} learning",
        f"E[T], l6_greedy / {alone}",
        costs[0],
        ratio_of_waits(*runs),
        growth >= (1 - ROUNDING) / cases.epsilon,
        f"The ratio is {listed}. Each further state multiplies it by {growth:.3g}, where the lemma has "
        f"{1 / cases.epsilon:.3g}.",
    )


def lemma6_local(cases: Cases) -> Evidence:
    return _lemma6(cases, "local", (*SIZES, LONG))


def lemma6_replay(cases: Cases) -> Evidence:
    return _lemma6(cases, "replay", SIZES)
