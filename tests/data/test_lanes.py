import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simverdict.data.arrays import as_stored
from simverdict.data.lanes import LANES, load_up_to, log, store_up_to


@numba.njit
def logs_of(values, size, found):
    for at in range(0, size, LANES):
        store_up_to(found, at, size - at, log(load_up_to(values, at, size - at)))


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 1999])
def test_logarithms_are_numpys_and_nothing_is_written_past_the_end(size):
    random = np.random.default_rng(size)
    values = np.concatenate([10 ** random.uniform(-300, 300, 1000), random.uniform(0.5, 2, 996), [1, 2, 2**0.5, 9]])
    logs_of(values, size, found := np.zeros(values.size))
    assert_allclose(found[:size], np.log(values[:size]), rtol=4e-16, atol=3e-16)
    assert not found[size:].any()


def test_numba_still_has_its_own_builtins():
    assert numba.njit(lambda a, b, c: (min(a, b, c), max([a, b]), abs(a - c)))(1.0, 2.0, 4.0) == (1, 2, 3)


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int16, ">f4"])
@pytest.mark.parametrize(
    "view",
    [
        lambda cube: cube,
        lambda cube: cube[:, 1:, 2:5].swapaxes(0, 1),
        lambda cube: cube[::-1],
        lambda cube: cube[..., ::2],
        lambda cube: cube[:1, :, :1].T,
        lambda cube: np.broadcast_to(cube[0, 1], (2, 3, 7)),
    ],
)
def test_stored_rows_are_those_of_any_view(view, kind):
    stack = view(np.arange(84).reshape(3, 4, 7).astype(kind))
    memory, starts = as_stored(stack)
    assert_array_equal([memory[at : at + stack.shape[-1]] for at in starts], stack.reshape(-1, stack.shape[-1]))
    assert memory.flags.c_contiguous and not memory.flags.writeable
