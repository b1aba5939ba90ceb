"""The tutorial's commands run, and print and write what it shows."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from banditcomm.cli.main import main

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
DECIMAL = r"\d+\.\d+"


def test_the_tutorial_shows_real_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    *blocks, (_, weekly) = re.findall(
        r"```(sh|csv|text)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL
    )
    assert len(blocks) == 6
    for (_, line), (kind, shown) in zip(blocks[::2], blocks[1::2], strict=True):
        result = CliRunner().invoke(main, (words := shlex.split(line))[1:], catch_exceptions=False)
        assert result.exit_code == 0
        real = (
            Path(words[-1]).read_text() if kind == "csv" else result.stderr[result.stderr.index("Effect") :]
        )
        real = "".join(real.splitlines(keepends=True)[: shown.count("\n")])
        assert re.sub(DECIMAL, "", real) == re.sub(DECIMAL, "", shown)
        numbers = [list(map(float, re.findall(DECIMAL, text))) for text in (real, shown)]
        assert numbers[0] == pytest.approx(numbers[1], abs=2e-4)
    assert CliRunner().invoke(main, shlex.split(weekly)[1:]).exit_code == 0
    assert Path("plan.xlsx").exists() and "random" in Path("plan.html").read_text()
