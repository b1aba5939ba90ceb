import json
from collections import Counter
from unittest import mock

import pytest
from click.testing import CliRunner

import banditcomm
from banditcomm import Estimate, InputError
from banditcomm.cli.main import main
from banditcomm.papers import api, claims, lab

TINY = {"epochs": 4, "comm_start": 2, "comm_period": 1, "final_episodes": 2, "steps": 5}


@pytest.fixture(autouse=True)
def tiny_runs():
    with mock.patch.object(lab, "QUICK", TINY):
        yield


def test_every_whisperer_target_is_written_and_shares_its_runs(tmp_path):
    with mock.patch.object(lab, "rmab", wraps=lab.rmab) as rmab:
        report = banditcomm.reproduce(
            api.TARGETS[:-2], preset="released", quick=True, seeds=2, folder=tmp_path
        )
    assert max(Counter(map(str, rmab.call_args_list)).values()) == 1
    assert {path.name for path in tmp_path.iterdir()} == {
        *(f"whisperer_{target}.md" for target in api.TARGETS[:-2]),
        *("whisperer_figure1.png", "whisperer_figure2.png"),
    }
    rows = {tuple(row[:3]): row[3:] for row in report.tables["table1"][0].rows}
    run = banditcomm.rmab("sis", preset="released", noise_scale=1.1, seeds=2, **TINY)
    assert rows["SIS", "110%", "comm"] == [
        "55",
        f"{run.score('comm'):.0f}",
        f"{banditcomm.estimate(run.returns('comm')):.1f}",
    ]
    assert ("ARMMAN stand-in", "120%", "consensus") in rows


def test_the_command_resumes_and_prints_json(tmp_path):
    arguments = [
        "reproduce",
        "table5",
        "--quick",
        "--seeds=2",
        "--json",
        f"--folder={tmp_path}",
        f"--out={tmp_path}/runs",
    ]
    first, again = (json.loads(CliRunner().invoke(main, arguments).stdout) for _ in range(2))
    assert first["tables"] == again["tables"]
    assert len(list((tmp_path / "runs").iterdir())) == 9  # three settings, for two presets and consensus


def test_a_verdict_comes_from_the_interval():
    intervals = [(1, 0.5, 2), (1, -0.1, 2), (-1, -2, -0.1), (1, None, None)]
    assert [claims.sign(Estimate(*one)) for one in intervals] == ["holds", "unclear", "reversed", "unclear"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("targets", "table4"),
        ("targets", []),
        ("targets", 3),
        ("preset", ""),
        ("quick", "yes"),
        ("folder", __file__),
        ("seeds", 0),
        ("epochs", 5),
    ],
)
def test_bad_input_is_named(name, value, tmp_path):
    with pytest.raises(InputError, match=f"^{name}: "):
        banditcomm.reproduce(**{"folder": tmp_path, name: value})
