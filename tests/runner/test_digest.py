import functools
import sys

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
    names = {"__name__": "__main__"}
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


PLAIN = """
import abc, dataclasses, functools, logging, threading, typing
import numpy as np, scipy.stats
from fractions import Fraction
from banditcomm import InputError

LIMIT, rng, lock = 3, np.random.default_rng(), threading.Lock()
log, noise, seeded = logging.getLogger("mine"), scipy.stats.norm(0, 0.7), np.random.default_rng(41)

@functools.cache
def weight(k):
    return k + 0.125

class Base(abc.ABC):
    patience = 10

    def choose(self, view):
        '''Some words.'''
        with lock:
            log.info("choosing")
        return view.rng.integers(LIMIT) + weight(2) + noise.mean() + seeded.random()

@dataclasses.dataclass
class Rule(Base):
    share: Fraction = Fraction(1, 6)
    seen: list = dataclasses.field(default_factory=lambda: [55])

    def __call__(self, view):
        if view is None:
            raise InputError("view", "is missing")
        return super().choose(view) * self.twice

    @property
    def twice(self):
        return 22 * self.share

    @functools.cached_property
    def table(self):
        return np.ones(33)

    @staticmethod
    def helper():
        return 44

class Slotted:
    __slots__ = "level", "me"

    def __init__(self, level):
        self.level, self.me = level, {self}

class Pair(typing.NamedTuple):
    a: int

    def __call__(self):
        return self.a + 66

rule = Rule(Fraction(2, 7), [Slotted(77), Pair(88), {Slotted(1): 0, Slotted(2): 1}])
function = [rule, rule.choose, functools.partial(Base.choose, view=99), Rule]
"""


@pytest.mark.parametrize(
    "old", ["= 3", "0.7", "41", "125", "10", "1, 6", "55", "22", "33", "44", "66", "2, 7", "77", "88", "99"]
)
def test_whatever_plain_python_depends_on_changes_its_digest(old):
    assert digest_of(PLAIN.replace(old, old + "1")) != digest_of(PLAIN)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("rule.choose", "rule.__call__", False),
        ("Base(abc.ABC)", "Base", False),
        ("stats.norm", "stats.cauchy", False),
        ("Some words.", "Others.", True),
        ("function = ", "rule.table, weight(5), log.info('used'); function = ", True),
    ],
)
def test_methods_and_bases_count_but_caches_do_not(old, new, same):
    assert (digest_of(PLAIN.replace(old, new)) == digest_of(PLAIN)) == same


def test_plain_python_has_the_same_digest_in_a_script():
    code = PLAIN + "from banditcomm.common.digest import digest; print(digest(function))"
    assert python(code, PYTHONHASHSEED=1).stdout.strip() == digest_of(PLAIN)


def test_a_users_modules_count_however_they_are_reached(tmp_path, monkeypatch):
    (tmp_path / "digested").mkdir()
    (tmp_path / "digested" / "__init__.py").write_text("from digested import config")
    (tmp_path / "digested" / "config.py").write_text("RATE = 1")
    monkeypatch.syspath_prepend(tmp_path)

    def imports():
        from digested.config import RATE

        return RATE

    first = digest(imports)
    package = sys.modules["digested"]
    values = imports, lambda: package.config.RATE, functools.partial(print, package.config)
    before = list(map(digest, values))
    package.config.RATE = 2
    assert first == before[0]
    assert not set(before) & set(map(digest, values))


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="bytecode differs between Python releases")
def test_stored_digests_of_functions_stay_valid():
    more = """
import collections, pathlib, random, numba
from math import exp
from numpy import clip, float32, tanh
POINT, size, sum = collections.namedtuple("Point", "x y")(1, 2.5), 7, pathlib.Path()
@njit
def function(s, p):
    for _ in numba.prange(p.size):
        s += exp(tanh(float32(POINT.x))) + clip(p, 0, math.pi).sum() + random.gauss(0, 1) + helper(2)
    return s
"""
    assert [digest_of(SOURCE), digest_of(SOURCE + more)] == ["77466cf4743b1c18", "e94845bdc1eda7b6"]
