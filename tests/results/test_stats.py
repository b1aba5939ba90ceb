"""Statistics against SciPy and known answers. test_coverage.py measures the intervals."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats as reference

from banditcomm import Estimate, InputError, estimate
from banditcomm.results.stats import bounded_mean, decimals, dominance_note, estimates, ratio


def student(values, confidence=0.95):
    return reference.ttest_1samp(values, 0).confidence_interval(confidence)


def test_an_interval_is_at_least_as_wide_as_students():
    value, low, high = estimate([0, 0, 0, 10, 10])
    assert value == 4 and low <= -2.8 and high >= 10.8
    assert high - value > value - low  # the tail is on the right


@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
@pytest.mark.parametrize("values", [[1, 4], [1, 2, 3], [-9, -2, -1, 0, 1, 2, 9]])
def test_symmetric_seeds_get_exactly_students_interval(values, confidence):
    np.testing.assert_allclose(estimate(values, confidence=confidence)[1:], student(values, confidence))


def test_the_iqm_is_the_trimmed_mean_with_yuens_interval():
    for count in range(1, 14):
        values = np.random.default_rng(count).normal(size=count)
        assert estimate(values, "iqm").value == pytest.approx(reference.trim_mean(values, 0.25))
    values = np.array([-50, -7, -3, -1, 1, 3, 8, 900.0])
    error = -1 / reference.ttest_ind(values, 1 + 1e-6 * values, equal_var=False, trim=0.25).statistic
    assert estimate(values, "iqm").high == pytest.approx(reference.t.ppf(0.975, 3) * error)


def test_too_few_seeds_or_tied_ones_have_no_interval():
    assert estimate([3.0]) == (3, None, None) and str(estimate([3.0])) == "3"
    assert estimate([1, 2, 3, 9], "iqm") == (2.5, None, None)
    assert estimate([1, 2, 3, 4, 9], "iqm").low < 3
    assert estimate([25, 25, 25]) == estimate([1, 25, 25, 25, 90], "iqm") == (25, None, None)
    assert estimate([0, 0, 0]) == (0, 0, 0)


@settings(deadline=None, derandomize=True, max_examples=60)
@given(
    st.lists(st.integers(-1000, 1000), min_size=5, max_size=30, unique=True),
    st.sampled_from([1e-200, -1e-3, 1e200]),
    st.sampled_from(["mean", "iqm"]),
)
def test_an_interval_scales_with_the_values(values, scale, statistic):
    plain, scaled = estimate(values, statistic), estimate(np.multiply(values, scale), statistic)
    assert plain.low < plain.value < plain.high
    np.testing.assert_allclose(sorted(np.divide(scaled, scale)), sorted(plain), atol=1e-8)


@pytest.mark.parametrize("statistic", ["mean", "iqm"])
@pytest.mark.parametrize("seeds", [1, 2, 5, 201])
def test_a_curve_is_the_estimate_at_each_checkpoint(seeds, statistic):
    values = np.random.default_rng(seeds).exponential(size=(seeds, 3)) * [1, 1e6, 0] + 7
    assert estimates(values, statistic) == [estimate(column, statistic) for column in values.T]


def test_a_ratio_holds_the_values_that_a_t_test_cannot_reject():
    top, bottom = np.array([3.0, 9, 4, 8, 6]), np.array([10.0, 12, 13, 9, 11])
    value, low, high = ratio(top, bottom)
    assert value == pytest.approx(6 / 11)
    for end in low, high:  # these seeds are symmetric, so nothing is added for skew
        assert reference.ttest_1samp(top - end * bottom, 0).pvalue == pytest.approx(0.05)


def test_a_ratio_without_a_clear_denominator_has_no_interval():
    found = [
        ratio([1, 2, 3], [-1, 0.5, 2]),
        ratio([1, 2], [0, 0]),
        ratio([1], [2]),
        ratio([9, 10], [90, 100]),
    ]
    assert found == [(4, None, None), (0, None, None), (0.5, None, None), (0.1, None, None)]
    assert "NaN" not in json.dumps(found)


@pytest.mark.parametrize(("count", "total"), [(0, 1), (0, 50), (3, 50), (50, 50), (1, 10**5)])
def test_a_bounded_mean_of_zeros_and_ones_has_clopper_and_pearsons_interval(count, total):
    exact = reference.binomtest(count, total).proportion_ci()
    np.testing.assert_allclose(bounded_mean(np.arange(total) < count, 0, 1)[1:], exact, atol=1e-11)


def test_a_bounded_mean_is_near_gaffkes_interval():
    """Within 1.5% of the range. The Dirichlet draws alone are off by about 0.2%."""
    random = np.random.default_rng(0)
    values, weights = random.uniform(10, 30, 8), random.dirichlet(np.ones(9), 40_000)
    ends = [np.quantile(weights @ np.append(values, end), level) for end, level in [(10, 0.025), (30, 0.975)]]
    np.testing.assert_allclose(bounded_mean(values, 10, 30)[1:], ends, atol=0.3)


def test_dominating_seeds_are_named_and_ordinary_tails_are_not():
    note = dominance_note([30, 35, 40, 45] * 5 + [2000])
    assert "furthest 1 of 21, it would be 38 and not 131" in note
    random = np.random.default_rng(0)
    for values in [5], [1, 100], [0] * 9, [7] * 9, random.normal(size=20), random.exponential(size=1000):
        assert dominance_note(values) == ""


@pytest.mark.parametrize(
    ("column", "shown"),
    [
        ([Estimate(154.72, 153.1, 156.3), None], "154.7 [153.1, 156.3]"),
        ([Estimate(0.00123, 0.00101, 0.00145)], "0.00123 [0.00101, 0.00145]"),
        ([Estimate(-20.0, -20.004, -19.996)], "-20.000 [-20.004, -19.996]"),
        ([Estimate(3.0, 3 - 1e-15, 3 + 1e-15)], "3.00000 [3.00000, 3.00000]"),
        ([Estimate(2e6, None, None)], "2000000.0"),
        ([Estimate(0.0, 0.0, 0.0)], "0.0 [0.0, 0.0]"),
    ],
)
def test_a_column_is_readable_at_any_scale(column, shown):
    assert f"{column[0]:.{decimals(column)}f}" == shown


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
