"""The kernel cache, and what happens when Numba's private parts change."""

import errno
import importlib.util
import shutil
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest

from banditcomm.common import files
from banditcomm.compiled import cache, linking
from banditcomm.compiled.jit import kernel
from tests.runner.processes import PATIENCE, ROOT, python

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
CALL = "from banditcomm.top import top; print(top(), sum(top.stats.cache_hits.values()))"


@pytest.fixture
def install(tmp_path):
    """A copy of the compiler's part of the package, with a kernel whose answer comes from two files away."""
    package = tmp_path / "site" / "banditcomm"
    for part in "compiled", "common":
        shutil.copytree(ROOT / "banditcomm" / part, package / part, ignore=shutil.ignore_patterns("*.pyc"))
    (package / "__init__.py").touch()
    for name, source in MODULES.items():
        (package / f"{name}.py").write_text(source)
    return package


def call(install, before=""):
    cache = install.parents[1] / "cache"
    done = python(before + CALL, cwd=install.parent, PYTHONDONTWRITEBYTECODE=1, NUMBA_CACHE_DIR=cache)
    assert done.stderr == ""
    return done.stdout.strip()


def test_an_edited_callee_invalidates_the_cache(install):
    assert call(install) == "10 0"
    assert call(install) == "10 1"
    (install / "leaf.py").write_text(MODULES["leaf"].replace("1", "2"))
    assert call(install) == "20 0"


def test_an_untested_numba_compiles_in_the_ordinary_way_and_still_caches(install):
    newer = (
        "import numba; numba.version_info = numba.version_info._replace(short=(9, 0)); "
        "from banditcomm.compiled import linking; assert linking.LinkOnly is None; "
    )
    assert [call(install, newer), call(install, newer)] == ["10 0", "10 1"]


def test_compilation_is_announced_once_and_only_when_it_happens(tmp_path):
    code = "from tests.runner.toys import walk; walk(); walk(length=3)"
    first, second = (python(code, NUMBA_CACHE_DIR=tmp_path) for _ in range(2))
    assert (first.stdout, first.stderr.count("Compiling")) == ("", 1)
    assert (second.stdout, second.stderr) == ("", "")


def half(x):
    return x // 2


def first_field(pair):
    return pair.a


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def fresh(argument, function=half):
    """The answer and the cache hits of a new dispatcher, which knows no more than a new process would."""
    dispatcher = kernel(function)
    return dispatcher(argument), sum(dispatcher.stats.cache_hits.values())


RACER = """
import sys, time
from contextlib import contextmanager
from pathlib import Path
from banditcomm.common import files
from tests.runner.test_cache import fresh

atomic, meeting = files.atomic, Path({meeting!r})

def meet(stage):
    (meeting / f"{{stage}}-{argument}").touch()
    while len(list(meeting.glob(f"{{stage}}-*"))) < 2:
        time.sleep(0.005)

@contextmanager
def in_step(*arguments, **keywords):
    meet("missed")
    with atomic(*arguments, **keywords) as file:
        yield file
        meet("written")

files.atomic = in_step
print(fresh({argument}))
"""


def test_two_first_runs_forced_into_step_each_keep_their_own_code(folder):
    def race(argument):
        return python(RACER.format(meeting=str(folder), argument=argument), NUMBA_CACHE_DIR=folder).stdout

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(race, [7, 9.0])) == ["(3, 0)\n", "(4.0, 0)\n"]
    assert [repr(fresh(argument)) for argument in (7, 9.0)] == ["(3, 1)", "(4.0, 1)"]


def test_threads_that_start_together_each_keep_their_own_code(folder):
    start = threading.Barrier(4)

    def race(argument):
        start.wait(PATIENCE)
        return fresh(argument)[0]

    with ThreadPoolExecutor(4) as pool:
        assert repr(list(pool.map(race, [7, 9.0, 7, 9.0]))) == "[3, 4.0, 3, 4.0]"
    assert [repr(fresh(argument)) for argument in (7, 9.0)] == ["(3, 1)", "(4.0, 1)"]


def test_any_damage_is_a_miss_and_is_mended(folder):
    fresh(9.0)
    (other,) = folder.rglob("*.nbc")
    fresh(7)
    (entry,) = set(folder.rglob("*.nbc")) - {other}
    good = entry.read_bytes()
    middle = len(good) // 2
    flipped = good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :]
    for damaged in b"", good[:middle], bytes(len(good)), flipped, other.read_bytes():
        entry.write_bytes(damaged)
        assert repr([fresh(7), fresh(7)]) == "[(3, 0), (3, 1)]"


def test_types_that_print_alike_do_not_share_code(folder):
    forward, backward = namedtuple("Pair", "a b"), namedtuple("Pair", "b a")
    assert [fresh(kind(1, 2), first_field)[0] for kind in (forward, backward)] == [1, 2]


def test_a_failed_write_is_harmless(folder, monkeypatch, capfd):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    (folder / "banditcomm").touch()  # nobody can make a folder here, whereas root ignores permissions
    assert [fresh(7), fresh(7)] == [(3, 0), (3, 0)]
    (folder / "banditcomm").unlink()
    monkeypatch.setattr(files.Path, "replace", full)
    assert fresh(7) == (3, 0)
    assert not [path for path in folder.rglob("*") if path.is_file()]
    assert capfd.readouterr().err == ""


def test_a_kernel_whose_source_is_not_followed_is_not_cached(folder):
    (path := folder / "outside.py").write_text("def one(x):\n    return x\n")
    spec = importlib.util.spec_from_file_location("outside", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert [fresh(1, module.one), fresh(1, module.one)] == [(1, 0), (1, 0)]


def test_changes_to_numbas_private_parts_cost_only_time(folder, monkeypatch):
    from numba.core import caching, codegen, compiler

    assert fresh(7) == (3, 0)
    monkeypatch.delattr(compiler.CompileResult, "_rebuild")
    assert fresh(7) == (3, 0)
    assert not cache._stands_in_for(type("Newer", (caching.NullCache,), {"prefetch": lambda self: None}))
    assert not cache._stands_in_for(type("Newer", (caching.NullCache,), {"flush": lambda self, how: None}))
    monkeypatch.delattr(codegen.CPUCodeLibrary, "_finalize_final_module")
    assert linking.pipeline() is None
