import numpy as np
import pytest

from banditcomm.common.digest import digest
from tests.runner.processes import python

SOURCE = """
import math, types
import numpy as np
from numba import njit, vectorize

config = types.ModuleType("config")
config.RATE = 0.25
SCALE, TABLE = 2.0, np.array([1.0, 5.0])

@njit
def helper(n):
    return 1 if n in {0, 1} else n * helper(n - 1)

@vectorize
def shifted(x):
    return x + 11

def make(bonus):
    @njit
    def index(mean, pulls, floor=0.5):
        '''Some words.'''
        inner = lambda x: x + 7 * SCALE
        reach = bonus * math.sqrt(helper(pulls))
        return inner(mean) + reach + TABLE[0] + config.RATE + np.log(shifted(floor))
    return index

function = make(3.0)
"""


def digest_of(source):
    names = {}
    exec(source, names)
    return digest(names["function"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(mean) +", "(mean) -"),
        ("math.sqrt", "math.exp"),
        ("np.log", "np.exp"),
        ("7 *", "8 *"),
        ("2.0,", "2.5,"),
        ("5.0]", "6.0]"),
        ("n - 1", "n - 2"),
        ("make(3.0)", "make(4.0)"),
        ("floor=0.5", "floor=0.6"),
        ("+ 11", "+ 12"),
        ("0.25", "0.26"),
    ],
)
def test_whatever_a_function_reads_changes_its_digest(old, new):
    assert digest_of(SOURCE.replace(old, new)) != digest_of(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"), [("Some words.", "Others."), ("def make", "# a note\n\ndef make"), ("index", "score")]
)
def test_comments_and_names_do_not(old, new):
    assert digest_of(SOURCE.replace(old, new)) == digest_of(SOURCE)


def test_a_digest_is_the_same_in_another_process():
    code = (
        SOURCE
        + "from banditcomm.common.digest import digest; print(digest(function), digest({'a', 'b', 'c'}))"
    )
    assert python(code, PYTHONHASHSEED=1).stdout.split() == [digest_of(SOURCE), digest({"c", "b", "a"})]


def test_arrays_count_by_values_shape_and_type_but_not_layout():
    x = np.arange(6.0).reshape(2, 3)
    values = [
        x,
        x.T,
        x.reshape(3, 2),
        x.astype("f4"),
        x + 1e-15,
        x[:0],
        [x],
        [[1], 2],
        [1, [2]],
        1,
        "1",
        None,
    ]
    assert len(set(map(digest, values))) == len(values)
    assert digest(x) == digest(np.asfortranarray(x)) == digest(x.repeat(2, axis=1)[:, ::2])
    assert digest({"a": 1, "b": x}) == digest({"b": x, "a": np.int64(1)})


def test_stored_digests_of_arrays_stay_valid():
    assert digest(np.arange(9.0)[::2]) == "f9d5bf0a04a02d9d"
