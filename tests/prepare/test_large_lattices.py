"""The compiled passes over large lattices give what numpy gives."""

from itertools import permutations

import numpy as np
import pytest

from simverdict.kernels import large, lattices
from simverdict.prepare.zeros import zeros_note


@pytest.fixture
def calls(monkeypatch):
    made = []
    monkeypatch.setattr(large, "FEWEST_VALUES", 1)
    for name in ("turn", "widen_ends"):
        kernel = getattr(lattices, name)
        monkeypatch.setattr(lattices, name, lambda *given, kernel=kernel: made.append(kernel(*given)))
    return made


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(16, 16), (3, 141, 37), (2, 19, 3, 24)])
def test_a_copy_in_any_order_of_axes_fills_just_its_part(calls, kind, shape):
    whole = np.random.default_rng(0).normal(size=(2 * shape[0], *shape[1:])).astype(kind)
    whole[whole > 2] = np.nan
    for stored in (whole[::2], whole[::-2], whole[: shape[0], ..., ::-1], np.broadcast_to(whole[0], shape)):
        for source in map(stored.transpose, permutations(range(len(shape)))):
            found, expected = np.zeros((2, *np.add(source.shape, 3)), kind)
            inside = (slice(1, -2),) * len(shape)
            expected[inside] = source
            large.copy_into(found[inside], source)
            np.testing.assert_array_equal(found, expected)
    assert calls


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(7, 5, 16), (1, 5, 23), (3, 5, 2, 9)])
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_the_ends_along_an_axis_pass_over_gaps(calls, kind, shape):
    cube = np.random.default_rng(0).normal(size=shape).astype(kind)
    cube[abs(cube) < 0.5], cube[:, 0], cube[:, 1] = np.nan, np.nan, np.inf
    cube[0, 2].flat[0], cube[-1, 3].flat[-1] = -np.inf, 9999.9
    for position in range(len(shape)):
        others = tuple(at for at in range(len(shape)) if at != position)
        expected = np.nanmin(cube, others), np.nanmax(cube, others)
        np.testing.assert_array_equal(large.ends_along(cube, position), expected, strict=True)
    assert calls


def test_the_zeros_of_a_stack_are_those_of_each_member():
    stack = np.ones((4, 2000))
    stack[1, 7:47], stack[2, :39], stack[3, -90:] = 0, 0, 0
    notes = zeros_note(stack, np.ones(9))
    assert notes == sum((zeros_note(row, np.ones(9)) for row in stack), ())
    assert [note.split()[2] for note in notes] == ["40", "90"]
