import os

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers already fill the cores


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a folder's tests in one worker, so that two do not compile the same kernels."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
