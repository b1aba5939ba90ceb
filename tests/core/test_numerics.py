"""Random numbers, packs and behaviour policies, against known answers."""

import numpy as np
import pytest
from scipy import stats as reference
from scipy.special import softmax

from banditcomm.compiled import qlearning, rng, simd
from banditcomm.compiled.jit import kernel
from banditcomm.compiled.sampling import categorical


@kernel
def draws(seed, purpose, out):
    key = rng.stream(seed, purpose)
    for i in range(out.shape[1]):
        out[0, i], out[1, i], out[2, i] = rng.uniform(key, i), rng.normal(key, i), rng.below(key, i, 7)


def drawn(seed, purpose, count=1_000_000):
    out = np.empty((3, count))
    draws(seed, purpose, out)
    return out


def test_bits_are_splitmix64():
    with np.errstate(over="ignore"):
        first = [int(rng.bits(np.uint64(1234567), k)) for k in range(3)]
    assert first == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_distributions():
    """Each test has a false alarm rate of 1e-4. The tail count checks the ziggurat's rare branch."""
    uniform, normal, whole = drawn(1, 2)
    assert reference.kstest(uniform, "uniform").pvalue > 1e-4
    assert reference.kstest(normal, "norm").pvalue > 1e-4
    assert reference.chisquare(np.bincount(whole.astype(int), minlength=7)).pvalue > 1e-4
    for cut in 3.0, 3.7, 4.1:
        count = int((np.abs(normal) > cut).sum())
        assert reference.binomtest(count, len(normal), 2 * reference.norm.sf(cut)).pvalue > 1e-4


def test_neighbouring_streams_are_unrelated():
    rows = [drawn(seed, purpose, 40_000)[0] for seed, purpose in [(0, 0), (0, 1), (1, 0), (1, 1)]]
    assert len(np.unique(rows)) == 160_000
    assert np.abs(np.corrcoef(rows) - np.eye(4)).max() < 0.02  # four standard errors


@kernel
def on_packs(x, exp, tanh, turned):
    for i in range(0, len(x), 8):
        simd.store(exp, i, simd.exp(simd.load(x, i)))
        simd.store(tanh, i, simd.tanh(simd.load(x, i)))
    a, b = simd.load(x, 0), simd.repeat(x, 9)
    rows = (
        a,
        b,
        simd.larger(a, b),
        simd.smaller(a, b),
        a / b,
        simd.root(a * a),
        1.0 - a,
        simd.splat(simd.total(a)),
    )
    for k in range(8):
        simd.store(turned, 8 * k, simd.transpose(rows)[k])


@pytest.mark.parametrize("function", [on_packs, on_packs.py_func])
def test_packs_match_numpy(function):
    x = np.random.default_rng(0).uniform(-30, 30, 4000).astype(np.float32)
    exp, tanh, turned = np.empty_like(x), np.empty_like(x), np.empty(64, np.float32)
    function(x, exp, tanh, turned)
    np.testing.assert_allclose(exp, np.exp(x.astype(float)), rtol=5e-6)
    np.testing.assert_allclose(tanh, np.tanh(x.astype(float)), atol=2e-6)
    a, b = x[:8], x[9]
    rows = np.broadcast_arrays(a, b, np.maximum(a, b), np.minimum(a, b), a / b, np.abs(a), 1 - a, a.sum())
    np.testing.assert_allclose(turned.reshape(8, 8), np.transpose(rows), rtol=1e-5)


@pytest.mark.parametrize("row", [[1.0, 2.0], [2.0, 2.0], [3.0, 1.0], [0.0, 2.0, 2.0], [900.0, 899.0, -900.0]])
def test_behaviour_policies_have_the_right_chances(row):
    row, uniforms = np.array(row), (np.arange(2000) + 0.5) / 2000

    def chances(policy):
        return np.bincount([policy(u) for u in uniforms], minlength=len(row)) / len(uniforms)

    best = (row == row.max()) / (row == row.max()).sum()
    np.testing.assert_allclose(
        chances(lambda u: qlearning.epsilon_greedy(row, 0.3, u)), 0.3 / len(row) + 0.7 * best, atol=1e-3
    )
    np.testing.assert_allclose(chances(lambda u: qlearning.softmax_action(row, u)), softmax(row), atol=1e-3)


@kernel
def categories(cumulative, uniforms, out):
    for i in range(len(out)):
        out[i] = categorical(cumulative, uniforms[i])


@pytest.mark.parametrize("size", [1, 2, 3, 7, 51, 64])
def test_a_category_is_the_first_whose_cumulative_chance_exceeds_the_draw(size):
    random = np.random.default_rng(size)
    weights = random.random(size) * (random.random(size) < 0.7) / size  # some zeros, and a sum below 1
    cumulative = weights.cumsum().astype(np.float32)
    uniforms = np.concatenate([[0], cumulative, random.random(200)])
    categories(cumulative, uniforms, found := np.empty(len(uniforms), int))
    np.testing.assert_array_equal(found, np.searchsorted(cumulative, uniforms, "right").clip(max=size - 1))
