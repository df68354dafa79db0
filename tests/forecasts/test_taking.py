"""Slots come out as numpy picks them, and held values are neither copied needlessly nor open to change."""

import numpy as np
import pytest

from simverdict.data.field import Axis, Coordinates, Field, LazyField
from simverdict.data.selection import everything
from simverdict.errors import InputError
from simverdict.readers.forecasts.taking import Taking, in_order, slot_axis

CUBE = np.random.default_rng(0).normal(size=(6, 3, 4, 5))
BY_SLOT = CUBE.transpose(2, 0, 1, 3).reshape(24, 3, 5)


def slots(held):
    roles = {"start": "level", "member": "member", "lead": "level", "site": "place"}
    coords = Coordinates(tuple(Axis(*each, size) for each, size in zip(roles.items(), CUBE.shape, strict=True)))
    header = Field(coords, np.zeros(0), "t", "", members=("a", "b", "c"))
    field = in_order(np.arange(24), ["lead", "start"]).of(LazyField(header, lambda box, _: (CUBE[box].flatten(), ())))
    return field.held() if held else field


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("chosen", [[6, 7, 8, 9, 10, 11], [1, 3, 5], [2, 8, 14], [9, 8, 7], [0, 1, 3], [5, 6, 23], [4]])
def test_any_slots_are_taken_in_whole_or_in_part(held, chosen):
    taken = Taking(np.array(chosen), slot_axis(len(chosen)), np.arange(len(chosen))).of(slots(held))
    for box in everything(taken.header.coords), (slice(len(chosen) // 2, len(chosen)), slice(1, 3), slice(2, 3)):
        np.testing.assert_array_equal(taken.cube(box), BY_SLOT[chosen][box])
        values = taken.read(box)[0]
        np.testing.assert_array_equal(values, BY_SLOT[chosen][box].ravel())
        assert values.flags.c_contiguous


def test_a_held_lead_is_a_view_that_cannot_be_changed():
    held = slots(True)
    lead = Taking(np.arange(6, 12), slot_axis(6), np.arange(6)).of(held)
    view = lead.cube(everything(lead.header.coords))
    assert np.shares_memory(view, held.cube((slice(6, 12), slice(0, 3), slice(0, 5))))
    assert not view.flags.writeable
    assert not np.shares_memory(view, lead.whole.values)


def test_held_slots_that_disagree_are_a_fault_before_any_is_asked_for():
    with pytest.raises(InputError, match="different values"):
        Taking(np.arange(3), slot_axis(2), np.array([0, 1, 1])).of(slots(True))
