"""Runs are scored at many groups in one stack, which must change no digit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import simverdict
from simverdict.ranking.scoring import evaluate
from simverdict.ranking.scoring.stacks import AlikeGroups, Rows

SITES, DAYS = list("abcde"), pd.date_range("2020", periods=60)


def study(seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform(5, 9, (len(SITES), DAYS.size)) * np.arange(1, 6)[:, None]
    values[3] = np.exp(rng.normal(size=DAYS.size))  # which has a transform of its own
    observed = xr.DataArray(values, {"station": SITES, "time": DAYS}, name="flow")
    observed = observed.assign_coords(lon=("station", np.arange(5.0)), lat=("station", np.arange(5.0) ** 2))
    runs = {}
    for name, count in {"one": 1, "two": 2, "few": 4, "same": 4, "many": 9}.items():
        noise = xr.DataArray(rng.normal(1, 0.1, (count, *values.shape)), dims=("member", "station", "time"))
        runs[name] = (observed * noise).assign_coords(member=np.arange(count)).rename("flow")
        runs[name].loc[{"station": "b", "time": DAYS[:3]}] = np.nan
    runs["few"].loc[{"station": "c", "member": 0, "time": DAYS[20:]}] = np.nan
    runs["same"].loc[{"station": "e"}] = 3.0
    return observed, runs | {name: runs["many"].isel(member=[at]).squeeze(drop=True) for at, name in enumerate("xy")}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rank_by": "kge"},
        {"rank_by": "regression_aic", "variance": "fitted"},
        {"rank_by": "crps", "transform": "sqrt"},
        {"threshold": {"above_quantile": 0.6}},
        {"threshold": {"above_quantile": 0.6}, "rank_by": "ets"},
    ],
)
def test_a_stack_of_groups_gives_the_digits_of_each_alone(settings, monkeypatch):
    (observed, runs), found, heights, score = study(0), [], [], evaluate.pack

    def recorded(stack):
        rows = [(replace(scorer), each) for each in stack for scorer in each.groups.scorers[each.rows]]
        heights.append(len({scorer.group.site for scorer, _ in rows}))
        packed = score(stack)
        for number, (scorer, (_, run, is_cut, _, _)) in enumerate(rows):
            cut = run if is_cut else run.at(scorer.group, 0.9)
            for together, alone in zip(
                packed, score([Rows(0, cut, True, AlikeGroups([scorer], [0]), slice(0, 1))]), strict=True
            ):
                found.extend((np.frombuffer(together[number]), np.frombuffer(each)) for each in alone)
        return packed

    monkeypatch.setattr(evaluate, "pack", recorded)
    of_plain = settings if "threshold" in settings else settings | {"rank_by": "mae"}
    simverdict.rank(observed, {name: runs.pop(name) for name in "xy"}, **of_plain)
    assert max(heights) > 1
    heights.clear()
    simverdict.rank(observed, runs, member="member", **settings)
    assert max(heights) > 1
    for together, alone in found:
        np.testing.assert_array_equal(together, alone)
