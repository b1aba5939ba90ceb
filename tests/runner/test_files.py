"""The one way in which files are written."""

import errno
import os
import stat

import pytest

from banditcomm import InputError
from banditcomm.common import files


def write(path, content=b"new"):
    with files.atomic(path) as file:
        file.write(content)


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old").write_bytes(b"old")
    return path


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_permissions_even_while_it_is_written(mode, old):
    old.chmod(mode)
    with files.atomic(old) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        file.write(b"new")
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == (b"new", mode)


def test_a_new_file_gets_its_folders_and_ordinary_permissions(old, tmp_path):
    write(new := tmp_path / "a" / "b" / "new")
    assert (new.read_bytes(), new.stat().st_mode) == (b"new", old.stat().st_mode)


@pytest.mark.parametrize("target", ["old", "absent"])
def test_a_link_stays_and_its_target_is_written(target, old, tmp_path):
    (link := tmp_path / "link").symlink_to(target)
    write(link)
    assert link.is_symlink()
    assert (tmp_path / target).read_bytes() == b"new"


def test_what_is_not_a_writable_file_is_refused_and_kept(old, tmp_path, monkeypatch):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to any file
    causes = {
        "loop": "links",
        "folder": "folder",
        "pipe": "device",
        "old/below": "Not a dir",
        "old": "read-only",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: cannot be written: .*{cause}"):
            write(tmp_path / name)
        with pytest.raises(InputError, match=f"^out: cannot write .*{cause}"):
            files.writable_file("out", tmp_path / name)
    assert (len(list(tmp_path.iterdir())), old.read_bytes()) == (4, b"old")


def test_a_failure_keeps_the_old_file_and_gives_one_message(old, tmp_path):
    def fail(error):
        with files.atomic(old) as file:
            file.write(b"half")
            raise error

    full = OSError(errno.ENOSPC, "No space left")
    with pytest.raises(InputError, match="old: cannot be written: No space left$"):
        fail(full)
    with pytest.raises(InputError, match="^plot: cannot draw: No space left$"), files.blame("plot", "draw"):
        fail(full)
    with pytest.raises(KeyboardInterrupt):
        fail(KeyboardInterrupt())
    assert (list(tmp_path.iterdir()), old.read_bytes()) == ([old], b"old")
