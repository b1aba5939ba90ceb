"""The comparison that bench/cuda.py makes on a GPU passes equal laws and fails unequal ones."""

from bench.cuda import FALSE_ALARM, least_p_value
from tests.runner.toys import walk


def test_a_shift_of_a_fifth_of_a_deviation_is_found():
    sample = walk(length=1, seeds=4096)
    assert least_p_value(sample, walk(length=1, seeds=1024, first_seed=4096)) > FALSE_ALARM
    assert least_p_value(sample, walk(length=1, drift=0.2, seeds=1024, first_seed=4096)) < FALSE_ALARM
    assert least_p_value(walk(drift=float("nan")), walk()) == 0
