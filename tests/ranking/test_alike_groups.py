"""Groups that are ranked together, or by several processes, come out as each would by itself."""

import os
import signal
import time
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from scipy.signal import lfilter
from scipy.stats import t
from studies import run_rules, write_study

import simverdict
from simverdict.cache.isolation import ChildEnded, meanwhile
from simverdict.ranking.scorecard import scorecard
from simverdict.ranking.scorecard.turns import in_turns
from simverdict.steps import gather
from simverdict.uncertainty.equivalence import is_rare
from simverdict.uncertainty.gaps import with_seeds

SITES, DAYS = [f"site_{number}" for number in range(8)], pd.date_range("2001", periods=400)


def study(seed):
    """Observations with floods and a gap; and runs that are close, spiky, noisy in one spell, or hopeless."""
    rng = np.random.default_rng(seed)

    def weather():
        return lfilter([1], [1, -0.7], rng.normal(size=(len(SITES), DAYS.size)))

    def field(values):
        return xr.DataArray(np.exp(values / 3), {"site": SITES, "time": DAYS}, ["site", "time"], name="flow")

    truth, day = weather() + 3 * np.sin(np.arange(DAYS.size) / 30), np.arange(DAYS.size)
    errors = [weather() * rng.uniform(0.3, 0.45, (len(SITES), 1)) for _ in range(7)]
    errors[4][:, 100:104] += 15
    errors[5] *= np.where(day < 40, 2.6, 0.1)
    errors[6] += 14
    observed = field(truth)
    observed[2, 5] = np.nan
    return observed, {f"run_{number}": field(truth + each) for number, each in enumerate(errors)}


@pytest.mark.parametrize("settings", [{"rank_by": "rmse"}, {"rank_by": "kge"}, {"compare": "distribution"}], ids=str)
def test_each_site_is_ranked_as_it_is_alone(settings):
    (observed, runs), settings = study(0), settings | {"transform": "none", "true_zero": True}
    together = simverdict.score(observed, runs, **settings).set_index(["site", "simulation"])
    assert together["untied_by"].nunique() > 1
    for site in SITES:
        cut = {name: run.sel(site=site, drop=True) for name, run in runs.items()}
        alone = simverdict.score(observed.sel(site=site, drop=True), cut, **settings).set_index("simulation")
        names = ["rank", "tied", "untied_by", "gap", "gap_se", "gap_upper", "beats_baseline", "mean_differs"]
        pd.testing.assert_frame_equal(together.loc[site, names], alone[names], rtol=1e-7)


def test_children_write_the_same_results(tmp_path, monkeypatch):
    observed, runs = study(1)
    (tmp_path / "runs").mkdir()
    for name, values in {"observed": observed, **{f"runs/{name}": run for name, run in runs.items()}}.items():
        values.to_dataframe().to_csv(tmp_path / f"{name}.csv")
    path = write_study(tmp_path, "key: [site, time]")
    alone = run_rules(path, results="alone")
    monkeypatch.setenv("SIMVERDICT_CORES", "2")
    monkeypatch.setattr(psutil.Process, "num_threads", lambda _: 1)
    monkeypatch.setattr(scorecard, "MANY_ROWS", 0)
    monkeypatch.setattr(gather, "POINTS_WORTH_A_CHILD", 0)
    shared = run_rules(path)
    assert shared.summary == alone.summary
    for name in ("ranking", "scores", "diagnostics", "coefficients", "comparisons"):
        assert (shared.folder / f"{name}.csv").read_bytes() == (alone.folder / f"{name}.csv").read_bytes()


def test_the_short_cuts_of_the_t_test_decide_as_scipy_does():
    values = np.append(np.linspace(-3, 40, 2000), [np.inf, -np.inf, np.nan])
    df, values, risk = np.meshgrid([1, 3.9, 4, 30, 1e6, np.nan], values, [1e-5, 0.05, 0.6])
    assert np.array_equal(is_rare(df, values, risk), t.sf(values, df) < risk)


def test_tasks_are_shared_with_a_child_and_come_back_in_order(tmp_path, monkeypatch):
    def task(number):
        (tmp_path / str(number)).touch()
        wait_for(1)  # so that the child is held at the first until its parent has taken the second
        return number, os.getpid()

    def wait_for(number):
        end = time.monotonic() + 30
        while not (tmp_path / str(number)).exists() and time.monotonic() < end:
            time.sleep(0.001)

    def in_child(work, is_long):
        return meanwhile(work) if is_long else nullcontext(work)

    monkeypatch.setattr(psutil.Process, "num_threads", lambda _: 1)
    tasks = [partial(task, number) for number in range(6)]
    with in_turns(in_child, tasks, True) as results:
        wait_for(0)
        numbers, processes = zip(*results(), strict=True)
    assert numbers == tuple(range(6))
    assert processes[0] != processes[1] == os.getpid()
    with in_turns(in_child, tasks, False) as results:
        assert results() == [(number, os.getpid()) for number in range(6)]

    def killed():
        (tmp_path / "killed").touch()
        if os.getpid() != processes[1]:
            signal.raise_signal(signal.SIGKILL)

    with pytest.raises(ChildEnded), in_turns(in_child, [killed], True) as results:
        wait_for("killed")
        results()


def test_the_seeds_errors_are_pooled_over_the_better_half_of_each_group():
    rng = np.random.default_rng(0)
    losses, between, errors = rng.uniform(size=(3, 4, 9))
    members, ranked = rng.integers(2, 9, losses.shape).astype(float), rng.uniform(size=losses.shape) < 0.8
    losses[0, :3], between[1, :2], members[1, :2], ranked[2] = np.nan, np.nan, np.nan, False
    found = with_seeds(errors := errors / 2, np.ones(losses.shape), losses, between, members, ranked)
    for group in (0, 1, 3):
        known = np.flatnonzero(ranked[group] & ~np.isnan(between[group]))
        better = group, known[np.argsort(losses[group, known], kind="stable")[: (known.size + 1) // 2]]
        own = np.sqrt(np.average(between[better], weights=members[better] - 1) / np.fmax(members[group], 1))
        expected = np.maximum(own, errors[group]), np.where(own >= errors[group], (members[better] - 1).sum(), 1)
        np.testing.assert_allclose(found[:, group], expected, rtol=1e-13)
    np.testing.assert_array_equal(found[:, 2], [errors[2], np.ones(9)])
