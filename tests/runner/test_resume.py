import errno
import os
import shutil
import signal
import tracemalloc
import zipfile

import filelock
import numpy as np
import pytest

from banditcomm import InputError, load
from banditcomm.results import archive
from banditcomm.runner import backends, blocks, lock, recheck
from banditcomm.runner import run as runner
from tests.runner.processes import PATIENCE, background, contents, logged, python, saved, until
from tests.runner.processes import blocks as block_files
from tests.runner.toys import SlowJob, ToyResult, assert_expected, slow

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "some" / "run"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


def script(**keywords):
    return f"from tests.runner.toys import slow; slow(**{keywords})"


def assert_resumes(out, count, log):
    """The run finishes, and computes exactly the seeds that were not saved."""
    kept, before = saved(out), contents(out)
    log.unlink(missing_ok=True)
    assert_expected(slow(seeds=count, out=out, log=log), range(count))
    assert sorted(logged(log)) == sorted(set(range(count)) - kept)
    assert before.items() <= contents(out).items()
    assert {path.name for path in out.iterdir()} - {".lock"} == set(contents(out))


@pytest.fixture(autouse=True)
def no_recheck(monkeypatch):
    """Keep the seeds that are computed again as a check out of the logs. `edit_the_source` undoes this."""
    monkeypatch.setattr(recheck, "LONGEST_SAMPLE", 0)


def test_a_folder_extends_in_both_directions_and_serves_any_part(out, log):
    for seeds in range(50, 60), range(50, 200), range(20, 70), range(55, 58), range(300, 310), range(400):
        result = slow(seeds=len(seeds), first_seed=seeds.start, out=out, log=log)
        assert_expected(result, seeds)
    assert sorted(logged(log)) == list(range(400))
    assert_expected(load(out), range(400))


def test_a_killed_run_loses_nothing_that_it_saved(out, log):
    for seeds_done in 1, 10, 60:
        log.unlink(missing_ok=True)
        before = contents(out)
        with background(script(seeds=5000, pause=0.01, threads=2, out=str(out), log=str(log))) as process:
            until(lambda: len(logged(log)) >= seeds_done)  # noqa: B023
            process.kill()
        assert before.items() <= contents(out).items()
    assert len(saved(out)) >= 10
    assert_resumes(out, 5000, log)


def test_a_kill_in_the_middle_of_a_write_leaves_no_half_block(out, log):
    slow(seeds=5, out=out)
    dying = (
        "import os; from banditcomm.results import archive; archive._write_array = lambda *_: os._exit(9); "
    )
    assert python(dying + script(seeds=50, out=str(out))).returncode == 9
    assert saved(out) == set(range(5))
    assert list(out.glob("*.part"))
    assert_resumes(out, 50, log)


def test_ctrl_c_saves_every_finished_seed_and_says_so(out, log):
    with background(script(seeds=10**5, pause=0.01, threads=2, out=str(out), log=str(log))) as process:
        until(lambda: len(logged(log)) >= 30)
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=PATIENCE)[1]
    assert saved(out) == set(logged(log))
    assert f"KeyboardInterrupt\n{len(saved(out))} of 100,000 seeds are saved" in message
    assert_resumes(out, 10**5, log)


def test_ctrl_c_abandons_a_long_seed(out):
    with background(script(seeds=2, pause=10 * PATIENCE, out=str(out), progress=True)) as process:
        process.stderr.read(1)  # the bar is up
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=PATIENCE)[1]


def test_a_failing_seed_stops_the_run_and_keeps_the_rest(out, log):
    with pytest.raises(ArithmeticError, match="seed 30 failed"):
        slow(seeds=100, failing=30, out=out, threads=1)
    assert 0 in saved(out)
    assert 30 not in saved(out)
    assert_resumes(out, 100, log)


def test_a_full_disk_gives_one_error_and_the_run_resumes(out, log, monkeypatch):
    write = archive._write_array

    def filling(*content):
        if len(block_files(out)) >= 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(*content)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="out: .* No space left") as caught:
        patch.setattr(archive, "_write_array", filling)
        slow(seeds=500, out=out)
    assert f"{len(saved(out))} of 500 seeds are saved" in caught.value.__notes__[0]
    assert_resumes(out, 500, log)


def flip_a_value(data):
    at = data.rindex(b"\x93NUMPY") + 130
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-1], lambda b: bytes(len(b)), flip_a_value],
)
@pytest.mark.parametrize("which", [0, -1])
def test_a_damaged_block_is_found_and_computed_again(damage, which, out, log, capsys):
    slow(seeds=100, out=out)
    victim = block_files(out)[which]
    victim.write_bytes(damaged := damage(victim.read_bytes()))
    with pytest.raises(InputError, match=f"{victim.name}: is damaged"):
        load(out)
    assert_expected(slow(seeds=100, out=out, log=log), range(100))
    assert f"{victim.name} is damaged" in capsys.readouterr().err
    assert victim.with_suffix(".npz.damaged").read_bytes() == damaged
    first, last = map(int, victim.stem.split("-")[1:])
    assert sorted(logged(log)) == list(range(first, last + 1))
    assert_expected(load(out), range(100))


def test_an_unfinished_folder_loads_up_to_its_first_gap_with_a_warning(out):
    slow(seeds=100, out=out)
    for victim in block_files(out)[-1], block_files(out)[2]:
        victim.unlink()
        with pytest.warns(UserWarning, match="unfinished: of seeds 0 to 99"):
            assert_expected(load(out), range(int(victim.stem.split("-")[1])))


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ({"length": 4}, {"length": 5}, "length is 4 there and 5 here"),
        ({"label": {"a": {"b": 1, "c": 2}}}, {"label": {"a": {"b": 1, "c": 3}}}, "run: label.a.c is 2 there"),
        ({"label": [0] * 50}, {"label": [0] * 49 + [1]}, r"label\[49\] is 0 there and 1 here"),
    ],
)
def test_other_settings_are_refused_by_name(first, second, named, out):
    slow(out=out, **first)
    block_files(out)[0].write_bytes(b"")
    before = contents(out)
    with pytest.raises(InputError, match=named):
        slow(out=out, seeds=40, **second)
    assert contents(out) == before


def test_another_simulation_or_device_is_refused(out, monkeypatch):
    slow(out=out)
    with pytest.raises(InputError, match="the simulation is 'toy' there and 'other' here"):
        runner.run(SlowJob(), type("Other", (ToyResult,), {"kind": "other"}), out=out)
    monkeypatch.setattr(backends.Threads, "device", "cuda")
    with pytest.raises(InputError, match="the device is 'cpu' there and 'cuda' here"):
        slow(out=out)


def test_tuples_and_numpy_values_in_settings_resume(out):
    label = (np.float64(0.1), np.int64(3), np.arange(2))
    assert slow(out=out, label=label).settings == slow(out=out, label=label).settings == load(out).settings


@pytest.fixture
def edit_the_source(monkeypatch):
    monkeypatch.setattr(recheck, "LONGEST_SAMPLE", 4096)
    monkeypatch.setattr(recheck, "ENOUGH_SECONDS", PATIENCE)
    return lambda: monkeypatch.setitem(blocks.build(), "source", "edited")


def test_an_edit_that_keeps_the_numbers_resumes(out, log, edit_the_source):
    slow(seeds=50, out=out)
    slow(seeds=50, out=out, log=log)
    assert not logged(log)
    edit_the_source()
    assert_expected(slow(seeds=80, out=out, log=log), range(80))
    assert set(logged(log)) & set(range(50))


def test_an_edit_that_changes_the_numbers_is_refused(out, edit_the_source):
    slow(seeds=50, out=out)
    before = contents(out)
    edit_the_source()
    with pytest.raises(InputError, match="other kernels.* differ in path .source is .* and 'edited' here"):
        slow(seeds=80, out=out, offset=1e-9)
    assert contents(out) == before
    assert_expected(load(out), range(50))


def test_a_change_outside_the_source_to_only_some_seeds_is_refused(out, edit_the_source):
    class Edited(SlowJob):
        def run(self, seeds, machine):
            arrays = super().run(seeds, machine)
            arrays["path"][arrays["seed"] % 20 == 7] += 1
            return arrays

    slow(seeds=2000, out=out)
    with pytest.raises(InputError, match="other kernels.*under the same release"):
        runner.run(Edited(), ToyResult, seeds=2001, out=out)


def test_a_second_run_on_a_folder_is_refused_until_the_first_is_gone(out, log):
    with background(script(seeds=5000, pause=0.05, out=str(out))):
        until(lambda: saved(out))
        with pytest.raises(InputError, match="out: another run is using"):
            slow(seeds=5000, out=out)
    assert_resumes(out, 5000, log)


def test_blocks_from_several_folders_combine_unless_their_runs_differ(out, tmp_path):
    slow(seeds=60, out=out)
    slow(seeds=60, first_seed=33, out=tmp_path / "overlapping")
    shutil.copytree(tmp_path / "overlapping", out, dirs_exist_ok=True)
    assert_expected(load(out), range(93))
    slow(seeds=1, first_seed=93, length=2, out=tmp_path / "other")
    shutil.copytree(tmp_path / "other", out, dirs_exist_ok=True)
    with pytest.raises(InputError, match="is from another run.* length is 2 there"):
        load(out)


def test_files_that_a_run_does_not_own_are_left_alone(out, monkeypatch):
    out.mkdir(parents=True)
    (notes := out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="out: .* is a file"):
        slow(out=notes)
    with pytest.raises(InputError, match="out: cannot write"):
        slow(out=notes / "below")
    slow(out=out)
    assert notes.read_text() == "mine"
    before = contents(out)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="upgrade banditcomm"):
        patch.setattr(archive, "FORMAT", 0)
        slow(out=out)
    assert contents(out) == before
    block_files(out)[0].rename(out / "seeds-7-8.npz")
    with pytest.raises(InputError, match="was renamed"):
        slow(out=out)


def recompress(path):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in members.items():
            new.writestr(name, content)


@pytest.mark.parametrize(
    "replace",
    [
        recompress,
        lambda path: np.savez_compressed(path, **dict(np.load(path))),
        lambda path: np.savez(path, mine=np.arange(3)),
        lambda path: path.write_text("my notes"),
    ],
)
@pytest.mark.parametrize("length", [4, 5])
def test_a_file_that_we_cannot_tell_is_ours_stops_the_run_and_is_kept(replace, length, out):
    slow(seeds=1, out=out)
    replace(*block_files(out))
    before = contents(out)
    with pytest.raises(InputError, match="0.npz: is named like a block of seeds, but .* Nothing was changed"):
        slow(seeds=9, length=length, out=out)
    assert contents(out) == before


def test_the_users_files_with_names_like_ours_are_left_alone(out):
    out.mkdir(parents=True)
    np.savez(out / "seeds-0-9.npz", mine=np.arange(3))
    (out / ".banditcomm-notes.part").write_text("mine")
    before = {path: path.read_bytes() for path in out.iterdir()}
    assert_expected(slow(out=out), range(20))
    assert_expected(load(out), range(20))
    assert {path: path.read_bytes() for path in before} == before


def test_damage_to_every_block_does_not_skip_the_check_of_settings(out):
    slow(seeds=1, out=out)
    (block,) = block_files(out)
    block.write_bytes(block.read_bytes()[:-40])
    with pytest.raises(InputError, match="different run: length is 4 there and 5 here"):
        slow(length=5, out=out)
    assert block_files(out) == [block]


def gather(out, *folders):
    out.mkdir(parents=True, exist_ok=True)
    for block in (block for folder in folders for block in block_files(folder)):
        shutil.copy(block, out)


@pytest.mark.parametrize("offset", [0, 1])
def test_tasks_that_ran_other_code_load_together_only_after_a_recheck(offset, out, tmp_path, edit_the_source):
    slow(seeds=10, out=tmp_path / "first")
    edit_the_source()
    slow(seeds=10, first_seed=10, offset=offset, out=tmp_path / "second")
    gather(out, tmp_path / "first", tmp_path / "second")
    before = contents(out)
    with pytest.raises(InputError, match="made by other code .*source is 'edited' there.* Repeat the run"):
        load(out)
    if offset:
        for either in 0, 1:
            with pytest.raises(InputError, match="other kernels"):
                slow(offset=either, out=out)
        with pytest.raises(InputError, match="made by other code"):
            load(out)
    else:
        slow(seeds=1, out=out)
        assert_expected(load(out), range(20))
    assert contents(out) == before


def test_tasks_on_different_processors_load_together(out, tmp_path, monkeypatch):
    slow(seeds=10, out=tmp_path / "first")
    monkeypatch.setitem(blocks.build(), "processor", "another")
    slow(seeds=10, first_seed=10, out=tmp_path / "second")
    gather(out, tmp_path / "first", tmp_path / "second")
    assert_expected(load(out), range(20))


def test_the_blocks_of_a_folder_resumed_under_several_edits_load_anywhere(out, tmp_path, monkeypatch):
    for edit in range(3):
        monkeypatch.setitem(blocks.build(), "source", f"edit {edit}")
        slow(seeds=10, first_seed=10 * edit, out=tmp_path / "resumed")
    gather(out, tmp_path / "resumed")
    assert_expected(load(out), range(30))


def forget_the_rechecks(folder):
    """Make the blocks as release 0.1.0 wrote them."""
    for path in block_files(folder):
        stored = archive.read(path)
        about = {name: value for name, value in stored.about.items() if name != "agreed"}
        archive.write(
            path, about, stored.seeds, dict(archive.OnDisk([(stored, stored.seeds)])), stored.shared()
        )


def test_the_first_release_left_enough_to_tell_a_resumed_folder_from_a_gathered_one(
    out, tmp_path, edit_the_source
):
    for name in "resumed", "first":
        slow(seeds=10, out=tmp_path / name)
    edit_the_source()
    slow(seeds=20, out=tmp_path / "resumed")
    slow(seeds=10, first_seed=10, offset=1, out=tmp_path / "second")
    gather(out, tmp_path / "first", tmp_path / "second")
    for folder in out, tmp_path / "resumed":
        forget_the_rechecks(folder)
    assert_expected(load(tmp_path / "resumed"), range(20))
    with pytest.raises(InputError, match="made by other code"):
        load(out)


class NextRelease(SlowJob):
    """`offset` has become a setting, and there is one more array."""

    def settings(self):
        return super().settings() | {"offset": self.offset}

    def run(self, seeds, machine):
        return super().run(seeds, machine) | {"extra": np.ones(len(seeds))}


def test_a_release_that_adds_a_setting_and_an_array_resumes_where_the_numbers_agree(
    out, edit_the_source, capsys
):
    slow(seeds=10, out=out)
    with pytest.raises(InputError, match="different run: offset is None there"):  # within one release
        runner.run(NextRelease(), ToyResult, out=out)
    edit_the_source()
    with pytest.raises(InputError, match="differ in path.*offset is None there and 1 here"):
        runner.run(NextRelease(offset=1), ToyResult, out=out)
    with pytest.raises(InputError, match="different run: length"):
        runner.run(NextRelease(length=5), ToyResult, out=out)
    before = contents(out)
    assert_expected(runner.run(NextRelease(), ToyResult, out=out), range(20))
    assert "a release that did not store extra" in capsys.readouterr().err
    assert before.items() < contents(out).items()
    assert_expected(load(out), range(20))
    assert "extra" in runner.run(NextRelease(), ToyResult, first_seed=10, seeds=10, out=out)


def test_a_release_that_no_longer_gives_a_stored_array_is_refused(out, edit_the_source):
    runner.run(NextRelease(), ToyResult, out=out)
    edit_the_source()
    with pytest.raises(InputError, match="differ in extra"):
        slow(seeds=30, out=out)


@pytest.mark.parametrize("kind", ["FileLock", "SoftFileLock"])
def test_a_lock_that_nobody_touches_is_taken_over(kind, out, monkeypatch):
    """The holder stands for a job that was killed on another node, whose lock the file system has kept."""
    monkeypatch.setattr(filelock, "FileLock", getattr(filelock, kind))
    out.mkdir(parents=True)
    with filelock.FileLock(path := out / ".lock"):
        with pytest.raises(InputError, match=f"another run is using .* was killed, delete {path}"):
            slow(out=out)
        monkeypatch.setattr(lock, "ABANDONED_SECONDS", -1)
        assert_expected(slow(out=out), range(20))


def test_a_live_run_keeps_its_lock_fresh(out, monkeypatch):
    monkeypatch.setattr(lock, "TOUCH_SECONDS", 0.01)
    with lock.locked(out):
        for _ in range(2):
            os.utime(out / ".lock", (0, 0))
            until(lambda: (out / ".lock").stat().st_mtime > 0)
        with pytest.raises(InputError, match="another run is using"):
            slow(out=out)


def test_a_saved_run_and_its_summaries_never_hold_all_the_curves(out, monkeypatch):
    monkeypatch.setattr(archive, "EAGER_BYTES", 2**20)
    monkeypatch.setattr(archive, "SLAB_BYTES", 2**19)
    monkeypatch.setattr(backends, "BLOCK_BYTES", 2**20)
    slow(out=out, length=25)  # imports are not what is measured
    tracemalloc.start()
    try:
        result = slow(seeds=80_000, length=25, out=out, threads=2)  # 40 MB
        curve = result.curve("path")
        result.save(out / "whole.npz")
        assert load(out / "whole.npz").curve("path") == curve
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [point.value for point in curve] == [1000 * 79_999 / 2 + k for k in range(25)]
    assert peak < 12 * 10**6
