"""A run uses the constants that a step function reads as they are when the run starts."""

import pickle
import runpy
import sys

import numpy as np
import pytest
from numba import float64, njit
from numba.experimental import jitclass
from numba.extending import overload

from banditcomm import ContinuousModel, InputError, rmab
from banditcomm.compiled.frozen import freeze
from tests.runner.processes import python

# The step is a constant, so every return and the bound are `level` for each arm and step.
SOURCE = """
import collections, types
import numpy as np
from numba import cfunc, njit, vectorize
from numba.extending import register_jitable

A = B = C = D = E = 0.0625
TABLE, PAIR = np.array([0.0625]), collections.namedtuple("Pair", "table")(np.array([0.0625]))
config = types.ModuleType("config")
config.inner = types.ModuleType("config.inner")
config.inner.RATE = 0.0625

@njit
def recursive(n):
    return B if n == 0 else recursive(n - 1)

config.typed = njit("float64(int64)")(lambda n: C + n)
jitable = register_jitable(lambda: D)
shifted = vectorize(["float64(float64)"])(lambda x: x + E)
callback = cfunc("float64()")(lambda: 0 * A)

def make(cell=0.0625):
    @njit
    def step(s, a, p, u, n):
        called = recursive(2) + config.typed(0.9) + jitable() + shifted(0.0) + callback()
        return A + TABLE[0] + PAIR.table[0] + config.inner.RATE + cell + called
    return step

step = make()
cell = step.py_func.__closure__[0]
"""
EDITS = "A = B = C = D = E = TABLE[0] = PAIR.table[0] = config.inner.RATE = cell.cell_contents = 0.03125"
RUN = {"methods": "oracle", "seeds": 1, "epochs": 1, "eval_steps": 1, "upper_bound": True, "threads": 1}


def levels(result):
    return [result.returns("oracle")[0], result["upper_bound"][0]]


def test_every_edit_reaches_a_model_made_before_it():
    names = {}
    exec(SOURCE, names)
    step, arguments = names["step"], (0.0, 0, np.zeros(1), 0.0, 0.0)
    model = ContinuousModel(step, [0.0], budget=1)
    before, sent = rmab(model, **RUN), pickle.dumps(model)
    assert step(*arguments) == 9 / 16
    exec(EDITS, names)
    after = rmab(model, **RUN)
    assert levels(before) + levels(after) == pytest.approx([9 / 16] * 2 + [9 / 32] * 2)
    assert before.settings["step"] != after.settings["step"]
    assert step(*arguments) == 9 / 16 and len(step.signatures) == 1  # the user's dispatcher is untouched
    earlier = rmab(pickle.loads(sent), **RUN)
    assert (levels(earlier), earlier.settings) == (levels(before), before.settings)


def test_a_worker_gets_the_edited_value_and_ignores_the_users_disk_cache(tmp_path, monkeypatch):
    (tmp_path / "edited_config.py").write_text("RATE = 0.25")
    (tmp_path / "edited_step.py").write_text(
        "import edited_config, numba\n"
        "rate = numba.njit(cache=True)(lambda: edited_config.RATE)\n"
        "step = numba.njit(cache=True)(lambda s, a, p, u, n: rate())"
    )
    monkeypatch.syspath_prepend(tmp_path)
    names = runpy.run_module("edited_step")
    assert names["step"](0.0, 0, np.zeros(1), 0.0, 0.0) == 0.25
    sys.modules["edited_config"].RATE = 0.75
    model = ContinuousModel(names["step"], [0.0], budget=1)
    (tmp_path / "model").write_bytes(pickle.dumps(model))
    worker = f"""
import pickle, sys, numpy
sys.path.append({str(tmp_path)!r})
model = pickle.load(open({str(tmp_path / "model")!r}, "rb"))
print(model.step.function(0.0, 0, numpy.zeros(1), 0.0, 0.0), model.describe()["step"])
"""
    assert python(worker).stdout.split() == ["0.75", model.describe()["step"]]


def test_a_jitted_reward_is_read_afresh_by_a_new_model():
    scale = np.ones(1)
    reward, step = njit(lambda s: scale[0] * s), njit(lambda s, a, p, u, n: s)
    assert reward(0.5) == 0.5
    scale[0] = 4
    assert ContinuousModel(step, [0.0], reward=reward).reward_range[1] == pytest.approx(4, abs=0.01)


def test_code_that_cannot_be_copied_is_refused():
    @jitclass([("x", float64)])
    class Box:
        def __init__(self):
            self.x = 0.5

    def special():
        pass

    overload(special)(lambda: lambda: 0.5)
    for name, function in ("Box", njit(lambda: Box().x)), ("special", njit(lambda: special())):
        with pytest.raises(InputError, match=f"step: uses {name}, .*numba.njit"):
            freeze("step", function)
