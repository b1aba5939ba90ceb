import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a folder's tests in one worker, so that two do not compile the same kernels."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
