"""The flags that the commands share, on a toy command."""

import json
import os
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from banditcomm.cli import common
from banditcomm.runner import run as runner
from tests.runner.processes import ROOT
from tests.runner.toys import slow


@click.command(cls=common.Command)
@common.run_options
@common.plot_option
def toy(as_json, plot=None, **options):
    common.echo_json({"seeds": slow(log="log", **options)["seed"]})
    common.write_plot(plot, lambda ax: ax.plot([0, 1]))


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "file").touch()
    return lambda *words: CliRunner().invoke(toy, words)


NUMBERS = ["", "x", "-1", "1.5", "nan", "inf", "1e30", "9" * 5000]
BAD = {
    "--seeds": [*NUMBERS, "0"],
    "--first-seed": NUMBERS,
    "--threads": [*NUMBERS, "0"],
    "--backend": NUMBERS,
    "--scheduler": NUMBERS,
    "--out": ["", "file", "file/below", "x" * 5000],
    "--plot": ["", "curves", "curves.docx", "folder.png", "file/curves.png", "x" * 5000 + ".png"],
}


@pytest.mark.parametrize("flag", BAD)
def test_a_bad_flag_is_named_before_anything_runs(flag, invoke, tmp_path):
    for value in BAD[flag]:
        result = invoke(flag, value)
        assert (result.exit_code, result.stdout) == (2, "")
        assert flag in result.stderr.splitlines()[-1]
    assert {path.name for path in tmp_path.iterdir()} == {"folder.png", "file"}


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("new/b.pdf", b"%PDF"), ("c.svg", b"<?xml")]
)
def test_a_plot_is_written_in_the_format_of_its_name(name, start, invoke, tmp_path):
    result = invoke("--plot", name, "--seeds", "3e0", "--first-seed", "4")
    assert json.loads(result.stdout) == {"seeds": [4, 5, 6]}
    assert (tmp_path / name).read_bytes().startswith(start)


def test_ctrl_c_says_what_is_saved(invoke, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(runner.Schedule, "observe", interrupt)
    result = invoke("--seeds", "1", "--out", "run")
    assert result.exit_code == 130
    assert result.stderr == "Interrupted. 1 of 1 seeds are saved in run. Run again to continue.\n"


PRINTING = """
from banditcomm.cli import common
from banditcomm.cli.main import main
main.command("short", cls=common.Command)(lambda: print("buffered"))
main.command("long", cls=common.Command)(lambda: common.echo_json({"x": [0] * 10**5}))
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files as Linux does")
@pytest.mark.parametrize("word", ["short", "long", "--help"])
def test_output_that_cannot_be_written_gives_one_message_and_a_closed_pipe_none(word, tmp_path):
    def finish(stdout, before=""):
        command = [sys.executable, "-B", "-c", before + PRINTING, word]
        done = subprocess.run(command, cwd=ROOT, stdout=stdout, stderr=subprocess.PIPE, text=True)
        return done.returncode, done.stderr

    with open(tmp_path / "output", "w") as file:
        no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
        assert finish(file, no_room) == (2, "Error: cannot write the output: File too large\n")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert finish(pipe) == (1, "")
