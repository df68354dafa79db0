import os
from pathlib import Path

import pytest

# Two test workers with a pool of BLAS threads each are slower than with one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def public():
    """Other people's data, which is kept beside the checkout and never in it."""
    folder = Path(__file__).parents[2] / "shared" / "data" / "public"
    if not folder.is_dir():
        pytest.skip("the public reference data are not at ../shared/data/public")
    return folder


def pytest_make_parametrize_id(val, argname):
    """Keep a file's bytes out of a test's name. A packed file holds the time, on which the workers would differ."""
    return argname if isinstance(val, bytes) else None
