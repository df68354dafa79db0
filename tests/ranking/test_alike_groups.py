"""Groups that are ranked together, or by several processes, come out as each would by itself."""

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from scipy.signal import lfilter
from scipy.stats import t
from studies import run_rules, write_study

import simverdict
from simverdict.ranking.scorecard import scorecard
from simverdict.steps import gather
from simverdict.uncertainty.equivalence import is_rare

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
