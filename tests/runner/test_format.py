"""Results stored in format 1, which every later release must open. Once released, the files never change.

`python -m tests.runner.test_format` stores any that are missing, as for a new kind of result.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import banditcomm
from banditcomm.results.result import _KINDS
from banditcomm.theory.api import samples_needed

STORED = Path(__file__).parent / "format1"
MAKERS = {
    "rmab": lambda: banditcomm.rmab(
        arms=3, epochs=4, comm_start=2, comm_period=1, learner="tabular", keep_policies=True, seeds=2
    ),
    "gossip": lambda: banditcomm.gossip(agents=2, arms=4, horizon=200, checkpoints=3, seeds=3),
    "chain": lambda: banditcomm.chain(n=2, episodes=20, checkpoints=2, seeds=3, first_seed=5),
    "samples": lambda: samples_needed([[[1.0], [1.0]]], [[0.0, 1.0]], discount=0.5, seeds=3),
}


@pytest.mark.parametrize("kind", list(_KINDS))
def test_a_stored_file_opens_with_its_numbers_and_summarises(kind):
    result = banditcomm.load(STORED / f"{kind}.npz")
    with np.load(STORED / f"{kind}.npz") as file:
        about = json.loads(file["about.json"])
        for member in set(file) - {"about.json"}:
            np.testing.assert_array_equal(result[member.partition("/")[2]], file[member], strict=True)
    assert (about["format"], result.kind, result.version) == (1, kind, "0.1.0")
    assert about["settings"].items() <= result.settings.items()
    assert {values.shape for values in result.metrics().values()} == {(len(result.seeds),)}
    assert result.table().rows


def test_a_stored_folder_opens():
    folder = banditcomm.load(STORED / "folder")
    assert folder.seeds == range(5, 8)
    np.testing.assert_array_equal(folder["error_true"], banditcomm.load(STORED / "chain.npz")["error_true"])


if __name__ == "__main__":
    for kind, make in MAKERS.items():
        if not (STORED / f"{kind}.npz").exists():
            make().save(STORED / f"{kind}.npz")
    if not (STORED / "folder").exists():
        banditcomm.chain(n=2, episodes=20, checkpoints=2, seeds=3, first_seed=5, out=STORED / "folder")
        (STORED / "folder/.lock").unlink(missing_ok=True)
