"""Checks of Propositions 2 and 4, on small MDPs with a discount of 0.9 and an accuracy of 0.1."""

import numpy as np

from banditcomm.compiled import rng
from banditcomm.papers.theory.cases import Cases
from banditcomm.papers.theory.evidence import (
    CONFIDENCE,
    ROUNDING,
    Evidence,
    at_most,
    proportion,
    ratio_of_waits,
)
from banditcomm.results.stats import estimate
from banditcomm.theory.chains import chain_transitions
from banditcomm.theory.coverage import concentratability, coverage, sample_bounds
from banditcomm.theory.markov import Behaviour, closed_classes

DISCOUNT, ACCURACY = 0.9, 0.1
BATCH = 32  # samples between redraws of a sparse sender
SEEDS = 200  # of a run that counts samples
DRAWS = 20_000  # of a check that needs no learner


def ring(actions: int) -> tuple[np.ndarray, np.ndarray]:
    """Four states that pay 0 to 1. Action a moves a places on with chance 0.3, and anywhere otherwise."""
    targets = (np.arange(4)[:, None] + np.arange(actions)) % 4
    return 0.3 * np.eye(4)[targets] + 0.7 / 4, np.linspace(0, 1, 4)


def specialists(states: int, actions: int, rare: float) -> np.ndarray:
    """One sender for each action. It takes every other action with chance `rare`."""
    return np.repeat((rare + (1 - actions * rare) * np.eye(actions))[:, None], states, axis=1)


def _generator(cases: Cases, purpose: int) -> np.random.Generator:
    return rng.generator(cases.lab.first_seed, 520 + purpose)


def prop2_algebra(cases: Cases) -> Evidence:
    random = _generator(cases, 0)
    pairs, discount = random.integers(2, 1000, DRAWS), random.uniform(0.5, 1, DRAWS)
    accuracy = 10 ** random.uniform(-3, 0, DRAWS)
    least_share, most_time = 2 * (1 - discount) ** 2 / pairs, 1 / (accuracy**2 * (1 - discount) ** 4)
    edge = sample_bounds(pairs, least_share, most_time, discount, accuracy)
    worst = float((edge.communicating / edge.alone).max())
    share, time = np.array([least_share, most_time]) * 2 ** random.uniform(-1, 1, (2, DRAWS))
    met, alone, communicating = sample_bounds(pairs, share, time, discount, accuracy)
    broken = int(np.count_nonzero(met & (communicating >= alone)))
    return Evidence(
        "Eq. 12 puts the bound of Eq. 23 below that of Eq. 22",
        "share of random settings that break it",
        0.0 if worst <= 1 + ROUNDING else None,
        proportion(broken, int(met.sum())),
        worst <= 1 + ROUNDING and not broken,
        f"At the edge of the condition, where it is largest, the ratio of the bounds is {worst:.6g}.",
    )


def prop2_speedup(cases: Cases) -> Evidence:
    transitions, rewards = ring(2)
    policy = specialists(4, 2, 0.02)[0]
    found = coverage(transitions, policy, discount=DISCOUNT, accuracy=ACCURACY)
    predicted = found.bounds_tv.communicating / found.bounds_tv.alone
    following = cases.samples("ring-sender", SEEDS, (transitions, rewards), policy)
    measured = ratio_of_waits(following, cases.samples("ring-alone", SEEDS, (transitions, rewards)))
    return Evidence(
        "A sender that meets Eq. 12 makes Q-learning faster",
        "samples, following / alone (exact: the bounds' ratio)",
        predicted,
        measured,
        at_most(measured, 1),
        f"The sender has mu_min = {found.mu_min:.3g} and mixes in {found.mixing_time_tv} step. The learner "
        "alone is eps-greedy. The weaker form compares the two upper bounds, as the proof does.",
        weakened=predicted < 1,
        comparable=False,
        applies=found.bounds_tv.condition,
    )


def prop2_chains(cases: Cases) -> Evidence:
    closed = closed_classes(chain_transitions(4).mean(axis=1))
    return Evidence(
        "Proposition 2 covers the chains of Lemmas 5 and 6",
        "stationary distributions that the others are mixtures of",
        len(closed),
        None,
        None,
        f"Only the states {sorted(state for states in closed for state in states)} recur, so every "
        "stationary distribution has mu_min = 0. The paper does not apply the proposition to them.",
        applies=len(closed) == 1,
    )


def eq11(cases: Cases) -> Evidence:
    blocks = np.kron([[0.999, 0.001], [0.001, 0.999]], np.full((2, 2), 0.5))
    found = coverage(np.stack([blocks, blocks], axis=1), np.full((4, 2), 0.5))
    random, states = _generator(cases, 1), np.zeros(DRAWS, int)
    for _ in range(int(found.mixing_time)):
        states = random.multinomial(1, blocks[states]).argmax(axis=1)
    return Evidence(
        "Eq. 11 is the mixing time that Eq. 23 needs",
        "chance of the starting block at that time (1/2 if mixed)",
        float(np.linalg.matrix_power(blocks, int(found.mixing_time))[0, :2].sum()),
        proportion(int(np.count_nonzero(states < 2)), DRAWS),
        found.mixing_time >= found.mixing_time_tv,
        "For two blocks of four pairs that swap with chance 0.001, Eq. 11 gives "
        f"{found.mixing_time}, and total variation gives {found.mixing_time_tv}.",
    )


def td_gradient(q: np.ndarray, rewards: np.ndarray, buffer: np.ndarray) -> np.ndarray:
    """The gradient of Eqs. 13 and 14 for a tabular Q. A buffer's rows are (state, action, next state)."""
    states, actions, following = buffer.T
    errors = q[states, actions] - rewards[states] - DISCOUNT * q[following].max(axis=1)
    return np.bincount(states * q.shape[1] + actions, 2 * errors, q.size) / len(buffer)


def eq15(cases: Cases) -> Evidence:
    (transitions, rewards), random = ring(3), _generator(cases, 2)
    q, buffers = random.random((4, 3)), []
    for policy in specialists(4, 3, 0.1):
        steps = Behaviour(transitions, policy).pairs[..., None] * transitions
        buffers.append(
            np.transpose(np.unravel_index(random.choice(steps.size, 500, p=steps.ravel()), steps.shape))
        )
    sparse = np.array([td_gradient(q, rewards, buffer) for buffer in buffers])

    def gap(pooled: list[np.ndarray]) -> float:
        dense = td_gradient(q, rewards, np.concatenate(pooled))
        return float(np.linalg.norm(dense - sparse.mean(axis=0)) / np.linalg.norm(dense))

    dense = td_gradient(q, rewards, np.concatenate(buffers))
    return Evidence(
        "The dense gradient is the mean of the sparse ones",
        "the gradient's largest entry",
        float(dense.max()),
        estimate(random.choice(sparse[:, dense.argmax()], DRAWS), confidence=CONFIDENCE),
        gap(buffers) < ROUNDING,
        f"With the paper's equal buffers, the relative gap is {gap(buffers):.1g}. With one buffer "
        f"three times the size, it is {gap([*buffers, buffers[0], buffers[0]]):.2g}.",
    )


def _coefficients(transitions: np.ndarray, rare: float) -> tuple[float, float]:
    """The concentratability of two specialists together, and of the better one alone."""
    senders = specialists(len(transitions), 2, rare)
    return concentratability(transitions, senders), min(concentratability(transitions, s) for s in senders)


def prop4_fixed(cases: Cases) -> Evidence:
    mdp, senders, one_state = ring(2), specialists(4, 2, 0.01), np.ones((1, 2, 1))
    dense, sparse = _coefficients(mdp[0], 0.01)
    runs = [cases.samples(f"ring-fixed{k}", SEEDS, mdp, policy) for k, policy in enumerate(senders)]
    better = min(runs, key=lambda run: run["waited"].mean())
    measured = ratio_of_waits(better, cases.samples("ring-dense", SEEDS, mdp, senders))
    together, each = _coefficients(one_state, 0.01)
    return Evidence(
        "One fixed sender of d needs at most O(d) times the samples",
        "samples, better sender / dense, d = 2 (exact: Eq. 16's ratio)",
        sparse / dense,
        measured,
        at_most(measured, len(senders)),
        "Eqs. 17-21 prove kappa_sparse >= kappa_dense / d, but the claim needs an upper bound. Even with one "
        f"state, senders (0.99, 0.01) and (0.01, 0.99) have kappa = {together:.4g} together and "
        f"{each:.4g} each. With 0.0001 for 0.01, each has {_coefficients(one_state, 0.0001)[1]:,.0f}, so no "
        "constant factor helps.",
        comparable=False,
    )


def prop4_redrawn(cases: Cases) -> Evidence:
    mdp, senders = ring(2), specialists(4, 2, 0.01)
    seeds = 10 * SEEDS  # these runs are short
    redrawn = cases.samples("ring-redrawn", seeds, mdp, senders, redraw=BATCH)
    measured = ratio_of_waits(redrawn, cases.samples("ring-dense", seeds, mdp, senders))
    mixed = concentratability(mdp[0], senders.mean(axis=0))  # on the ring, no policy favours any state
    return Evidence(
        "A sender redrawn for each batch needs at most O(d) times the samples",
        "samples, redrawn / dense, d = 2 (exact: Eq. 16's ratio)",
        mixed / _coefficients(mdp[0], 0.01)[0],
        measured,
        at_most(measured, len(senders)),
        f"Drawing a sender for every {BATCH} samples makes the data follow the pooled distribution. This "
        "is the strategy of Eq. 14, and it is enough for the proposition, which asks only that one exists.",
        comparable=False,
    )
