"""Checks of Lemmas 5 and 6 and of the equations in their proofs.

Simulations use the smallest chain that tells the cases apart. A claim about growth is tested on the exact
solver at long chains, reading the paper's O(.) as an order of magnitude: as an upper bound alone it would
say nothing of how hard the chains are.
"""

import itertools
import math

import numpy as np

from banditcomm.results.stats import estimate
from banditcomm.theory.evidence import CONFIDENCE, ROUNDING, Evidence, Lab, ratio_of_waits
from banditcomm.theory.results import probability_text, proportion

N = 4  # the simulated chain
FORKS = 2
LONG = 200
SIZES, HORIZON = (4, 8, 12), 40  # the n and K over which an inequality is tested
UNTIL_GOAL = 10**9


def _chances(lab: Lab, n: int) -> tuple[float, float]:
    """An episode's chance of the goal when every fork is tied, and when every fork prefers its trap."""
    return 0.5 ** (n // 2), (lab.epsilon / 2) ** (n // 2)


def _misses(lab: Lab, learner: str, n: int, episodes: int = HORIZON) -> np.ndarray:
    """M(1), ..., M(episodes)."""
    exact = lab.exact(learner, n)
    return np.array([exact.miss_probability(k) for k in range(1, episodes + 1)])


def _margins(lab: Lab, learner: str, equation: int) -> tuple[float, float]:
    """The least log margin by which Eq. 25 or 26 clears its lower bound, and its upper bound."""
    lower, upper = [], []
    for n in SIZES:
        u, q = _chances(lab, n)
        steps = np.diff(np.log(_misses(lab, learner, n)))
        gather = np.cumsum if equation == 26 else np.asarray
        lower.append(gather(steps - math.log1p(-lab.epsilon * u)).min())
        upper.append(gather(math.log1p(-q) - steps).min())
    return float(min(lower)), float(min(upper))


def _miss_values(lab: Lab, learner: str, episodes: int) -> dict:
    return {
        "quantity": f"M({episodes}), {learner}",
        "exact": lab.exact(learner, N).miss_probability(episodes),
        "simulated": lab.chain(learner, N, episodes).miss_probability(confidence=CONFIDENCE),
    }


def _hit_values(lab: Lab, learner: str, episodes: int) -> dict:
    run = lab.chain(learner, N, episodes)
    return {
        "quantity": f"1 - M({episodes}), {learner}",
        "exact": lab.exact(learner, N).hit_probability(episodes),
        "simulated": proportion(len(run.seeds) - run.censored, len(run.seeds), CONFIDENCE),
    }


def threshold(lab: Lab) -> Evidence:
    beta = lab.discount

    def goal_is_best(goal_reward: float) -> float:
        return float(np.minimum(1, goal_reward * beta ** np.arange(FORKS)).prod())

    reward = beta ** (2 - FORKS) * (1 + 0.45 * (1 / beta - 1))  # between the printed and the right threshold
    q = lab.chain("replay", N, 150, 20_000, epsilon=1.0, goal_reward=reward, keep_q=True)["q"][:, :N:2]
    return Evidence(
        "C > beta^-(m-2) makes the goal optimal",
        f"chance that it is, at C = {reward:.4g}",
        goal_is_best(reward),
        proportion(int((q[..., 0] > q[..., 1]).all(axis=1).sum()), len(q), CONFIDENCE),
        goal_is_best(reward) > 1 - ROUNDING,
        f"Advancing is worth {reward * beta**FORKS / (1 - beta):.4g}, and the first trap up to "
        f"{beta / (1 - beta):.4g}. "
        f"With the exponent m-1, the chance is {goal_is_best(beta ** (1 - FORKS)):.6g}.",
    )


def eq24(lab: Lab) -> Evidence:
    """Multiply the proof's own conditional chances, averaged over the sets of visited traps."""
    sets, product = {frozenset[int](): 1.0}, 1.0
    for _ in range(10):
        following: dict[frozenset[int], float] = {}
        for (visited, chance), trap in itertools.product(sets.items(), range(FORKS)):
            advance = [lab.epsilon / 2 if fork in visited else 0.5 for fork in range(trap + 1)]
            enters = chance * math.prod(advance[:-1]) * (1 - advance[-1])
            following[visited | {trap}] = following.get(visited | {trap}, 0.0) + enters
        miss = sum(
            chance * (1 - lab.epsilon ** len(visited) * 0.5**FORKS) for visited, chance in sets.items()
        )
        sets, product = {visited: chance / miss for visited, chance in following.items()}, product * miss
    values = _miss_values(lab, "local", 10)
    return Evidence(
        "M(K) is the product of the conditional chances of a miss",
        as_stated=math.isclose(product, values["exact"], rel_tol=ROUNDING),
        finding=f"The product of the proof's ten factors is {product:.6g}.",
        **values,
    )


def _bracket(lab: Lab, equation: int) -> dict:
    lower, upper = _margins(lab, "local", equation)
    return {"as_stated": min(lower, upper) > ROUNDING, "weakened": min(lower, upper) > -ROUNDING}


def eq25(lab: Lab) -> Evidence:
    first, second = _misses(lab, "local", N, 2)
    run, (u, _) = lab.chain("local", N, 2), _chances(lab, N)
    waiting = int(np.count_nonzero(run["waited"] == 2))
    return Evidence(
        "1 - eps u < M(k)/M(k-1) < 1 - q, for the proof's learner",
        "M(2)/M(1), local",
        float(second / first),
        proportion(run.censored, waiting, CONFIDENCE) if waiting else None,
        finding=f"The lower bound is {1 - lab.epsilon * u:.6g}. The weaker form allows equality.",
        **_bracket(lab, 25),
    )


def miss_bounds(lab: Lab, n: int, episodes: int) -> tuple[float, float]:
    """Eq. 26."""
    u, q = _chances(lab, n)
    return (1 - u) * (1 - lab.epsilon * u) ** (episodes - 1), (1 - u) * (1 - q) ** (episodes - 1)


def eq26(lab: Lab) -> Evidence:
    return Evidence(
        "(1-u)(1 - eps u)^(K-1) < M(K) < (1-u)(1-q)^(K-1), for the proof's learner",
        finding=f"The lower bound is {miss_bounds(lab, N, 2)[0]:.6g}. The weaker form allows equality.",
        **_bracket(lab, 26),
        **_miss_values(lab, "local", 2),
    )


def replay_lower(lab: Lab) -> Evidence:
    return Evidence(
        "The lower bounds of Eqs. 25 and 26, for a learner that replays",
        as_stated=min(_margins(lab, "replay", equation)[0] for equation in (25, 26)) > -ROUNDING,
        finding=f"The lower bound is {miss_bounds(lab, N, 2)[0]:.6g}. Replay carries a deep trap's value "
        "back to the earlier forks, which draws later episodes towards the goal.",
        **_miss_values(lab, "replay", 2),
    )


def replay_upper(lab: Lab) -> Evidence:
    return Evidence(
        "The upper bounds of Eqs. 25 and 26, for a learner that replays",
        as_stated=min(_margins(lab, "replay", equation)[1] for equation in (25, 26)) > ROUNDING,
        finding=f"The upper bound is {miss_bounds(lab, N, 10)[1]:.6g}.",
        **_miss_values(lab, "replay", 10),
    )


def eq27(lab: Lab) -> Evidence:
    formulas = {n: (1 - _chances(lab, n)[0]) ** np.arange(1, HORIZON + 1) for n in SIZES}
    return Evidence(
        "Without noise, M(K) = (1-u)^K",
        as_stated=all(np.allclose(_misses(lab, "noise_free", n), formulas[n], ROUNDING, 0) for n in SIZES),
        finding=f"The formula gives {formulas[N][9]:.6g}.",
        **_miss_values(lab, "noise_free", 10),
    )


def lemma5_alone(lab: Lab) -> Evidence:
    """While the goal is unseen its Q is 0, so the error outlasts K episodes with chance at least M(K)."""
    long = lab.exact("local", LONG)
    claimed = long.log_miss_probability(int(lab.epsilon ** -(LONG + 1)))
    weaker = long.miss_probability(round(1 / _chances(lab, LONG)[1]))
    return Evidence(
        "On these chains, a lone arm's Q error of order beta^-|S| can last eps^-|S| episodes",
        as_stated=claimed > math.log(0.01),
        weakened=weaker > 0.01,
        finding=f"At n = {LONG}, the goal is still unseen after eps^-|S| episodes with chance "
        f"{probability_text(claimed)}. The weaker form has (2/eps)^m episodes, after which the chance is "
        f"{weaker:.3g}. Until then the error is C/(1-beta), which is exponential only because C is.",
        **_miss_values(lab, "local", int(lab.epsilon ** -(N + 1))),
    )


def lemma5_helped(lab: Lab) -> Evidence:
    """Every trap is visited in the end, so Q converges to the Q* of the noisy rewards."""
    episodes = round(100 / (lab.epsilon * (1 - lab.discount)))
    run = lab.chain("l5_greedy", N, episodes, 2500, checkpoints=1)
    expected = FORKS / (FORKS + 1) / (1 - lab.discount)  # the mean of the largest trap reward, for ever
    observed = float(run.column("error_observed", 0).max())
    speed_up = lab.exact("local", 12).expected_episodes / lab.exact("l5_greedy", 12).expected_episodes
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


def eq28(lab: Lab) -> Evidence:
    u, q = _chances(lab, N)
    episodes = np.arange(1, math.ceil(1 / q) + 1)  # beyond these, the bound is above 1
    true_at = episodes[1 - _misses(lab, "local", N, len(episodes)) > u + episodes * q]
    where = f"only for K = {true_at[0]} to {true_at[-1]}" if len(true_at) else "for no K"
    return Evidence(
        "On the noisy arm, 1 - M(K) > u + K q",
        as_stated=len(true_at) == len(episodes),
        finding=f"The bound is {u + q:.6g}, and is true {where}. Eq. 26's upper bound can take its place.",
        **_hit_values(lab, "local", 1),
    )


def _eq29(lab: Lab, learner: str, policy: str) -> Evidence:
    """The chance in K episodes is at most K times the chance in one, whose ratio to q must stay bounded."""
    ratios = {
        n: lab.exact(learner, n).hit_probability(1) / _chances(lab, n)[1] for n in range(2, LONG + 1, 2)
    }
    above = [n for n, ratio in ratios.items() if ratio > 1 + ROUNDING]
    return Evidence(
        f"Following Lemma 6's sender {policy}, 1 - M(K) = O(K q)",
        as_stated=ratios[LONG] <= ratios[LONG // 2] * (1 + ROUNDING),
        finding=f"One episode's chance is {ratios[N]:.3g} times q at n = {N} and {ratios[LONG]:.3g} times q "
        f"at n = {LONG}." + (f" It first exceeds q at n = {above[0]}." if above else ""),
        **_hit_values(lab, learner, 100),
    )


def eq29_greedy(lab: Lab) -> Evidence:
    return _eq29(lab, "l6_greedy", "eps-greedily")


def eq29_softmax(lab: Lab) -> Evidence:
    return _eq29(lab, "l6_softmax", "by softmax (Eq. 4)")


def _lemma6(lab: Lab, alone: str, sizes: tuple[int, ...]) -> Evidence:
    costs = [
        lab.exact("l6_greedy", n).expected_episodes / lab.exact(alone, n).expected_episodes for n in sizes
    ]
    growth = (costs[-1] / costs[-2]) ** (1 / (sizes[-1] - sizes[-2]))
    listed = ", ".join(f"{cost:.3g} at n = {n}" for n, cost in zip(sizes, costs, strict=True))
    runs = [lab.chain(learner, N, UNTIL_GOAL, 20_000) for learner in ("l6_greedy", alone)]
    return Evidence(
        f"On these chains, communication costs eps^-|S| times more episodes than {alone} learning",
        f"E[T], l6_greedy / {alone}",
        costs[0],
        ratio_of_waits(*runs),
        growth >= (1 - ROUNDING) / lab.epsilon,
        f"The ratio is {listed}. Each further state multiplies it by {growth:.3g}, where the lemma has "
        f"{1 / lab.epsilon:.3g}.",
    )


def lemma6_local(lab: Lab) -> Evidence:
    return _lemma6(lab, "local", (*SIZES, LONG))


def lemma6_replay(lab: Lab) -> Evidence:
    return _lemma6(lab, "replay", SIZES)
