import numpy as np

from simverdict.data.layout import Layout
from simverdict.uncertainty.blocks import Blocks
from simverdict.uncertainty.tail import Tail


def test_blocks_with_equal_means_share_their_place_in_any_units():
    readings = np.random.default_rng(0).lognormal(0, 1, 256).repeat(4).round(1) + np.tile([0.1, 0.2, 0.3, 0], 256)
    shuffled = np.random.default_rng(1).permuted(readings.reshape(256, 4), axis=1).ravel()
    blocks = Blocks(Layout.series(readings.size), None)
    whole = Tail.of((readings * 10).round(), blocks)
    for values in (readings, shuffled, shuffled * 0.3048):
        np.testing.assert_allclose(Tail.of(values, blocks).places, whole.places, atol=1e-12)


def test_each_row_of_a_stack_has_the_tail_that_it_has_alone():
    normal, blocks = np.random.default_rng(0).normal(size=(3, 200)), Blocks(Layout.series(200), None)
    stack = np.array([np.exp(normal[0]), normal[1], -np.exp(2 * normal[2])])
    rising, none, falling = Tail.of_each(stack, blocks)
    assert none is None
    for found, alone in (rising, Tail.of(stack[0], blocks)), (falling, Tail.of(stack[2], blocks)):
        assert (found.length, found.error, *found.places) == (alone.length, alone.error, *alone.places)
