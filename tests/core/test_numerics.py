"""Random numbers, packs, behaviour policies and statistics, against known answers."""

import numpy as np
import pytest
from scipy import stats as reference
from scipy.special import softmax

from banditcomm import InputError, estimate
from banditcomm.compiled import qlearning, rng, simd
from banditcomm.compiled.jit import kernel
from banditcomm.results import stats
from banditcomm.results.tables import Table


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


def test_the_bootstrap_resamples_seeds():
    assert estimate([0, 0, 0, 10, 10]) == (4, 0, 8)
    assert estimate([3.0]) == (3, None, None)
    assert str(estimate([3.0])) == "3"


def test_iqm_is_the_trimmed_mean():
    for count in range(1, 14):
        values = np.random.default_rng(count).normal(size=count)
        assert estimate(values, "iqm").value == pytest.approx(reference.trim_mean(values, 0.25))


@pytest.mark.parametrize("statistic", ["mean", "iqm", "ratio"])
def test_the_normal_limit_matches_the_bootstrap_where_they_meet(statistic):
    """On skewed data, each end is within 6% of the interval's width; resampling noise alone is about 2%."""
    values, below = np.random.default_rng(0).exponential(size=(2, stats.BOOTSTRAP_LIMIT + 1))
    if statistic == "ratio":
        limit = stats.ratio(values, below)
        resampled = stats.bootstrap((values, below), lambda a, b, axis: a.mean(axis) / b.mean(axis))
    else:
        limit, resampled = (
            estimate(values, statistic),
            stats.bootstrap((values,), stats.STATISTICS[statistic]),
        )
    np.testing.assert_allclose(limit, resampled, atol=0.06 * (resampled.high - resampled.low))


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (([],), "values"),
        (([1, np.nan],), "values"),
        (([1], "median"), "statistic"),
        (([1], "mean", 1), "confidence"),
    ],
)
def test_estimate_names_bad_input(arguments, name):
    with pytest.raises(InputError, match=name):
        estimate(*arguments)


def test_a_table_keeps_text_as_text():
    table = Table("<b>", ["a|b"], [["<script>"]])
    assert "<script>" not in table._repr_html_()
    assert r"a\|b" in table.markdown()
