"""Nothing that is said of angles depends on where their zero is."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import simverdict
from simverdict.errors import StudyError

TIME = pd.date_range("2001-01-01", periods=150, freq="5D")
STATED = {"standard_name": "wind_from_direction", "units": "degree"}


def directions(values, attributes=STATED):
    coords = {"time": TIME} | ({"station": ["a", "b"]} if np.ndim(values) == 2 else {})
    return xr.DataArray(values % 360, dict(reversed(coords.items())), name="wind", attrs=attributes)


@pytest.mark.parametrize("kind", ["series", "sites", "pooled", "distribution", "members"])
def test_turning_both_sides_changes_no_column_and_no_word(kind):
    random = np.random.default_rng(len(kind))
    truth = random.normal(0, random.uniform(10, 70), TIME.size)
    if kind in ("sites", "pooled"):
        truth = np.array([truth, truth[::-1] + 170])
    size = (4 if kind == "members" else 1, *truth.shape)
    errors = {
        "near": random.normal(3, 10, size),
        "off": random.normal(40, 20, size),
        "wild": random.normal(0, 99, size),
    }
    settings = {"pooled": {"combine": "pooled"}, "distribution": {"compare": "distribution"}}.get(kind, {})

    def ranked(turn):
        runs = {name: [directions(truth + each + turn) for each in own] for name, own in errors.items()}
        runs = runs if kind == "members" else {name: own[0] for name, own in runs.items()}
        return simverdict.rank(directions(truth + turn), runs, **settings)

    first = ranked(0)
    for turn in random.uniform(0, 360, 2):
        turned = ranked(turn)
        pd.testing.assert_frame_equal(turned, first, rtol=1e-6)
        assert turned.attrs["verdict"] == first.attrs["verdict"]


@pytest.mark.parametrize("attributes", [STATED, {}])
def test_the_baseline_of_directions_about_north_is_as_hard_as_any(attributes):
    truth = np.random.default_rng(0).uniform(-20, 20, TIME.size)
    table = simverdict.rank(directions(truth, attributes), {"off": directions(truth + 40)})
    assert table.skill[0] == pytest.approx(1 - 40**2 / truth.var())
    assert table[["kge", "intercept", "pbias"]].isna().all(axis=None)
    assert ("`circular: 360`" in table.attrs["verdict"]) == (not attributes)


def test_a_seasonal_cycle_of_directions_may_cross_any_of_them():
    noise = np.random.default_rng(0).normal(0, 5, TIME.size)
    truth = 30 * TIME.month.to_numpy() + noise
    table = simverdict.rank(directions(truth), {"off": directions(truth + 12)})
    assert 12 / np.sqrt(1 - table.skill[0]) == pytest.approx(5, rel=0.2)


@pytest.mark.parametrize("setting", [{"rank_by": "kge"}, {"transform": "sqrt"}])
def test_settings_that_need_a_zero_are_refused(setting):
    with pytest.raises(StudyError, match="where their zero is"):
        simverdict.rank(directions(np.arange(150.0)), {"a": directions(np.arange(150.0) + 1)}, **setting)
