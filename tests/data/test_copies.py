"""A changed copy is what `dataclasses.replace` gives."""

from dataclasses import dataclass
from functools import cached_property

import pytest

from simverdict.data.copies import replaced


@dataclass(frozen=True)
class Box:
    width: int
    height: int = 2

    @cached_property
    def area(self):
        return self.width * self.height


def test_a_copy_has_the_changes_and_none_of_what_was_cached():
    box = Box(3)
    assert box.area == 6
    assert (replaced(box, width=4), replaced(box, width=4).area, box.width) == (Box(4), 8, 3)


def test_an_unknown_field_is_refused():
    with pytest.raises(TypeError, match="depth"):
        replaced(Box(3), depth=1)
