"""The kernel cache and imports, each in a fresh interpreter."""

import shutil

import pytest

from tests.runner.processes import ROOT, python

MODULES = {
    "leaf": "from banditcomm.compiled.jit import body\n@body\ndef leaf():\n    return 1\n",
    "middle": (
        "from banditcomm.compiled.jit import inline\nfrom banditcomm.leaf import leaf\n"
        "@inline\ndef middle():\n    return 10 * leaf()\n"
    ),
    "top": (
        "from banditcomm.compiled.jit import kernel\nfrom banditcomm.middle import middle\n"
        "@kernel\ndef top():\n    return middle()\n"
    ),
}
CALL = """
import numba
before = numba.config.CACHE_DIR
from banditcomm.top import top
print(top(), sum(top.stats.cache_hits.values()), numba.config.CACHE_DIR == before)
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the core, with a kernel whose answer comes from two files away."""
    package = tmp_path / "site" / "banditcomm"
    shutil.copytree(
        ROOT / "banditcomm/compiled", package / "compiled", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "__init__.py").touch()
    for name, source in MODULES.items():
        (package / f"{name}.py").write_text(source)
    return package


def call(install, **environment):
    done = python(CALL, cwd=install.parent, PYTHONDONTWRITEBYTECODE=1, **environment)
    assert done.stderr == ""
    return done.stdout.strip()


def edit(install):
    (install / "leaf.py").write_text(MODULES["leaf"].replace("1", "2"))


def test_an_edited_callee_invalidates_the_cache(install, tmp_path):
    cache = {"NUMBA_CACHE_DIR": tmp_path / "cache"}
    assert call(install, **cache) == "10 0 True"
    assert call(install, **cache) == "10 1 True"
    edit(install)
    assert call(install, **cache) == "20 0 True"


@pytest.mark.parametrize("install_is_writable", [False, True])
def test_without_a_writable_cache_kernels_run_uncached(install_is_writable, install, tmp_path):
    # Nobody can make a folder below a plain file, whereas root ignores permissions.
    (home := tmp_path / "home").touch()
    if not install_is_writable:
        (install / "__pycache__").touch()
    nowhere = {"HOME": home, "XDG_CACHE_HOME": home / "cache", "NUMBA_CACHE_DIR": ""}
    assert call(install, **nowhere) == "10 0 True"
    assert not list(tmp_path.rglob("*.nbi"))  # beside the source, the cache would go stale


def test_compilation_is_announced_once_and_only_when_it_happens(tmp_path):
    code = "from tests.runner.toys import walk; walk(); walk(length=3)"
    first, second = (python(code, NUMBA_CACHE_DIR=tmp_path) for _ in range(2))
    assert (first.stdout, first.stderr.count("Compiling")) == ("", 1)
    assert (second.stdout, second.stderr) == ("", "")


SIDE_EFFECTS = """
import importlib, logging, os, pkgutil, random, signal, sys, threading
import banditcomm
assert not {"numpy", "numba", "matplotlib"} & set(sys.modules)

import matplotlib, numba, numpy as np
def state():
    return (
        np.geterr(), np.get_printoptions(), str(np.random.get_state()), random.getstate(),
        repr(dict.items(matplotlib.rcParams)),  # this holds the backend, and does not resolve it
        numba.config.CACHE_DIR, dict(os.environ), signal.getsignal(signal.SIGINT),
        threading.active_count(), list(logging.root.handlers),
    )
before = state()
for module in pkgutil.walk_packages(banditcomm.__path__, "banditcomm."):
    if not module.name.startswith("banditcomm.logs."):  # these need an extra
        importlib.import_module(module.name)
assert state() == before
assert not {"matplotlib.pyplot", "numba.cuda", "distributed", "pandas"} & set(sys.modules)
"""


def test_importing_has_no_side_effects():
    done = python(SIDE_EFFECTS)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
