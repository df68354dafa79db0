"""Records of arrays."""

import numpy as np

from simverdict.storage import load_record, save_record


def test_arrays_of_any_size_type_and_order_come_back_as_they_were(tmp_path):
    grid = np.arange(12.0).reshape(3, 4)
    arrays = [grid, grid.T, grid[::2, 1:], grid > 4, np.array(3, np.int8), np.empty((0, 2)), grid.astype(">f4")]
    arrays += [np.arange(100_000), np.array(["a", "bc"]), np.array(["2000-01-01"], "M8[D]"), np.empty(0)]
    save_record(tmp_path / "record.npz", {"arrays": arrays, "rest": (1, ["a", None])})
    loaded = load_record(tmp_path / "record.npz")
    assert loaded["rest"] == (1, ["a", None])
    for back, given in zip(loaded["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(back, given, strict=True)
        assert back.flags.writeable
        assert np.isfortran(back) == np.isfortran(given)
