import itertools
import json
import pickle
import shutil
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from banditcomm import InputError, __version__, estimate, load
from banditcomm.common import limits
from banditcomm.results import archive
from banditcomm.results.archive import OnDisk
from tests.runner.toys import ToyResult, assert_expected, expected, slow


@pytest.fixture
def path(tmp_path):
    slow(seeds=3, length=2, label="é").save(tmp_path / "saved")
    return tmp_path / "saved"


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as new:
        for name, content in members.items():
            new.writestr(name, content)


def test_a_saved_result_keeps_everything_and_numpy_alone_reads_it(tmp_path):
    result = slow(seeds=30, first_seed=5, label={"a": [1, "é"]})
    result.save(path := tmp_path / "new" / "result.npz")
    loaded = load(str(path))
    assert_expected(loaded, range(5, 35))
    assert type(loaded) is ToyResult
    assert (loaded.settings, loaded.seconds, loaded.version) == (result.settings, result.seconds, __version__)
    with np.load(path, allow_pickle=False) as file:
        assert json.loads(file["about.json"])["format"] == 1
        np.testing.assert_array_equal(file["seed/cube"], result["cube"])


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(
    arrays.arrays(
        st.sampled_from(["?", "i1", "u8", "f4", "f8", "U3"]).map(np.dtype),
        st.tuples(st.integers(1, 9), st.lists(st.integers(0, 5), max_size=3)).map(lambda s: (s[0], *s[1])),
    )
)
def test_any_array_survives_saving_twice(tmp_path, on_disk, values):
    result = ToyResult({}, range(len(values)), {"x": values}, {"y": values[::-1], "z": np.array(2.5)}, 0.0)
    for name in "first", "second", "second":  # from memory, from disk, and onto its own file
        result.save(tmp_path / name)
        np.testing.assert_array_equal(result["x"], values, strict=True)
        result = load(tmp_path / name)
    np.testing.assert_array_equal(result["x"], values, strict=True)
    np.testing.assert_array_equal(result["y"], values[::-1], strict=True)
    assert result["z"] == 2.5
    assert result.shape("x") == values.shape
    for k in range(values.shape[1] if values.ndim > 1 else 0):
        np.testing.assert_array_equal(result.column("x", k), values[:, k], strict=True)


def test_a_result_on_disk_reads_like_one_in_memory(tmp_path, on_disk):
    slow(seeds=100, out=tmp_path)
    result, want = slow(seeds=70, first_seed=9, out=tmp_path), slow(seeds=70, first_seed=9)
    assert isinstance(result.per_seed, OnDisk)
    assert_expected(result, range(9, 79))
    assert_expected(pickle.loads(pickle.dumps(result)), range(9, 79))
    np.testing.assert_array_equal(result.column("cube", -1), expected(result.seeds)["cube"][:, -1])
    for each, seed in itertools.product([result, want], [9, 40, 78]):
        np.testing.assert_array_equal(each.row("cube", seed), expected(range(seed, seed + 1))["cube"][0])
    assert result.curve("path", "iqm") == want.curve("path", "iqm")
    assert repr(result) == repr(want)


@pytest.mark.parametrize("statistic", ["mean", "iqm"])
@pytest.mark.parametrize("seeds", [1, 2, 3, 5, 8, 201, 2001])
def test_a_curve_is_the_estimate_at_each_checkpoint(seeds, statistic, monkeypatch):
    monkeypatch.setattr("banditcomm.results.result.VALUES_AT_ONCE", 1000)
    values = np.random.default_rng(seeds).exponential(size=(seeds, 3))
    values[:, 1], values[:, 2] = values[:, 1].round(), 7  # ties, and no spread at all
    got = ToyResult({}, range(seeds), {"x": values}, {}, 0.0).curve("x", statistic)
    want = [estimate(column, statistic) for column in values.T]
    np.testing.assert_allclose(np.array(got, float), np.array(want, float), rtol=1e-12, atol=1e-12)


def test_a_small_result_outlives_its_folder_and_a_large_one_says_what_happened(tmp_path, monkeypatch):
    small = slow(out=tmp_path / "run")
    monkeypatch.setattr(archive, "EAGER_BYTES", 0)
    large = load(tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    assert_expected(small, range(20))
    with pytest.raises(InputError, match="cannot be read any more"):
        large.column("path", 0)


def test_a_replaced_file_is_never_read_as_the_old_one(path, on_disk):
    old = load(path)
    slow(seeds=9).save(path)
    with pytest.raises(InputError, match="has changed since it was opened"):
        old["path"]


def test_a_whole_array_that_cannot_fit_is_refused(path, on_disk, monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 10)
    with pytest.raises(InputError, match="path: the whole array would need .*`column`"):
        load(path)["path"]


def test_a_failed_save_keeps_the_old_file(path):
    before, result = path.read_bytes(), slow()
    result.shared["bad"] = np.array([object()])
    with pytest.raises(InputError, match="bad: holds Python objects"):
        result.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_no_wrong_byte_and_no_cut_gives_wrong_numbers(path):
    data, caught = path.read_bytes(), 0
    cuts = [data[:size] for size in range(0, len(data), 7)]
    flips = [data[:k] + bytes([data[k] ^ (1 << k % 8)]) + data[k + 1 :] for k in range(len(data))]
    for content in cuts + flips:
        path.unlink()  # overwriting in place makes some file systems wait for the disk
        path.write_bytes(content)
        try:
            result = load(path)
        except archive.Damaged as error:
            caught += error.name == str(path)
        else:  # such as a time stamp
            assert_expected(result, range(3), 2)
            assert result.settings == {"length": 2, "label": "é"}
    assert caught > 0.7 * len(cuts + flips)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"id,time\n1,2\n"),
        lambda file: pickle.dump({}, file),
        lambda file: np.save(file, np.zeros(3)),
        lambda file: np.savez(file, about=np.zeros(3)),
    ],
)
def test_a_foreign_file_is_refused(write, path):
    with open(path, "wb") as file:
        write(file)
    with pytest.raises(InputError, match="saved: is not a banditcomm result"):
        load(path)


def test_an_array_of_objects_is_refused(path):
    rewrite(path, "seed/seed.npy", lambda content: content.replace(b"'<i8'", b"'|O' "))
    with pytest.raises(InputError, match="not a plain array"):
        load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2, "version": "9.0"}, r"format 2, from banditcomm 9\.0.* upgrade"),
        ({"kind": "future"}, "kind of result .* lacks .'future'"),
    ],
)
def test_a_newer_file_says_so(change, message, path):
    rewrite(path, "about.json", lambda content: json.dumps(json.loads(content) | change))
    with pytest.raises(InputError, match=message):
        load(path)


def test_bad_arguments_are_named(path):
    result = load(path)
    for value in "", None, 0, np.nan, [], "x" * 5000, path / "below", path.parent:
        for call in load, result.save:
            with pytest.raises(InputError, match=r"^(path|/|xxx)"):
                call(value)
    for checkpoint in 2, -3, 0.5, np.nan, "", None, 10**30:
        with pytest.raises(InputError, match="^checkpoint"):
            result.column("path", checkpoint)
        with pytest.raises(InputError, match="^seed"):
            result.row("path", 3 if checkpoint == 2 else checkpoint)
    for name in "", None, 0, "seed", "cube", []:
        with pytest.raises(InputError, match="^name"):
            result.curve(name)
    with pytest.raises(KeyError, match="the arrays are seed, path, cube, times"):
        result["regret"]


def test_a_frame_has_a_row_for_each_seed_and_metric_or_for_each_point_of_a_curve(tmp_path, on_disk):
    result = slow(seeds=2, first_seed=3, length=2, out=tmp_path)
    assert result.to_frame().to_dict("list") == {
        "seed": [3, 4, 3, 4],
        "metric": ["first", "first", "final", "final"],
        "value": [3000, 4000, 3001, 4001],
    }
    assert result.to_frame(curves=True).to_dict("list") == {
        "seed": [3, 3, 4, 4],
        "time": [0, 1, 0, 1],
        "metric": ["path"] * 4,
        "value": [3000, 3001, 4000, 4001],
    }


def test_a_frame_without_pandas_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(InputError, match="to_frame: needs the `pandas` extra"):
        slow().to_frame()
