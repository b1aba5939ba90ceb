import pytest

from banditcomm.results import archive
from banditcomm.results.kinds import KINDS, Kind
from banditcomm.runner import cluster


@pytest.fixture(autouse=True)
def toy_kind(monkeypatch):
    monkeypatch.setitem(KINDS, "toy", Kind("tests.runner.toys", "ToyResult", "(path)", "times", "time"))


@pytest.fixture
def on_disk(monkeypatch):
    """Treat even the smallest result as too large for memory, and copy it in small slabs."""
    monkeypatch.setattr(archive, "EAGER_BYTES", 0)
    monkeypatch.setattr(archive, "SLAB_BYTES", 100)


@pytest.fixture(scope="package")
def client():
    pytest.importorskip("distributed", reason="needs the `dask` extra")
    with cluster.local_client(2) as client:
        yield client
