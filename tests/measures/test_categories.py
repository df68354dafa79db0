"""The measures of events and classes, against `scores` and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from calibrate_events import calibrate
from scipy.ndimage import gaussian_filter
from scores.categorical import BinaryContingencyManager
from scores.probability import brier_score, brier_score_for_ensemble
from scores.spatial import fss_2d, fss_2d_single_field
from sklearn import metrics
from studies import run_rules, write_study

import simverdict

COUNTS = {"hits": "tp_count", "misses": "fn_count", "false_alarms": "fp_count", "correct_negatives": "tn_count"}
RATIOS = {
    "csi": "critical_success_index",
    "f1": "f1_score",
    "pod": "probability_of_detection",
    "far": "false_alarm_ratio",
    "ets": "equitable_threat_score",
    "frequency_bias": "frequency_bias",
}


def fields(seed, count, shape=(24, 31)):
    """The truth, and then runs that are near it."""
    truth, *errors = (
        6 * gaussian_filter(each, 1.5) for each in np.random.default_rng(seed).normal(size=(count, *shape))
    )
    return truth, *(truth + 0.6 * error + 0.1 for error in errors)


def scored(observed, run, **settings):
    return simverdict.rank(observed, {"run": run}, **settings).iloc[0]


@pytest.mark.parametrize(("seed", "limit", "width"), [(0, 0.5, 5), (1, -0.4, 4), (2, 1.3, 1), (3, 0.0, 24)])
def test_the_measures_of_events_equal_those_of_scores(seed, limit, width):
    observed, run = fields(seed, 2)
    row = scored(observed, run, threshold={"above": limit}, neighbourhood=width)
    sides = [xr.DataArray((each > limit).astype(float)) for each in (run, observed)]
    table = BinaryContingencyManager(*sides)
    assert {name: row[name] for name in COUNTS} == {name: table.get_counts()[key] for name, key in COUNTS.items()}
    for name, method in RATIOS.items():
        assert row[name] == pytest.approx(float(getattr(table, method)()), rel=1e-12), name
    assert row.brier == pytest.approx(float(brier_score(*sides)))
    assert row.skill == pytest.approx(float(table.heidke_skill_score()))
    assert row.fss == pytest.approx(
        fss_2d_single_field(run, observed, event_threshold=limit, window_size=(width, width))
    )
    assert row.score == row.csi


def test_fss_adds_up_over_times():
    observed, run = (xr.DataArray(each, dims=("time", "y", "x")) for each in fields(4, 2, (3, 12, 14)))
    expected = fss_2d(run, observed, event_threshold=0.2, window_size=(5, 5), spatial_dims=("y", "x"))
    assert scored(observed, run, threshold={"above": 0.2}, rank_by="fss").score == pytest.approx(float(expected))


def test_fss_counts_only_the_compared_cells_of_a_square():
    observed, run = fields(5, 2, (9, 10))
    observed[np.random.default_rng(0).uniform(size=observed.shape) < 0.2] = np.nan
    fractions = []
    for row, column in np.argwhere(~np.isnan(observed[1:-1, 1:-1])):
        square = np.s_[row : row + 3, column : column + 3]
        held = ~np.isnan(observed[square])
        fractions.append([(each[square][held] > 0).mean() for each in (observed, run)])
    p, q = np.transpose(fractions)
    row = scored(observed, run, threshold={"above": 0}, neighbourhood=3, fill="missing")
    assert row.fss == pytest.approx(1 - ((p - q) ** 2).sum() / (p**2 + q**2).sum())


@pytest.mark.parametrize("size", [2, 7])
def test_members_rank_by_the_fair_brier_score(size):
    observed, *members = fields(6, size + 1)
    ranking = simverdict.rank(observed, {"run": members}, threshold={"above": 0.3})
    ensemble = xr.DataArray(np.array(members), dims=("member", "y", "x"))
    expected = brier_score_for_ensemble(ensemble, xr.DataArray(observed, dims=("y", "x")), "member", 0.3).item()
    row, rate = ranking.iloc[0], (observed > 0.3).mean()
    assert ranking.attrs["rank_by"] == "brier"
    assert row.score == row.brier == pytest.approx(expected)
    assert row.skill == pytest.approx(1 - expected / (rate * (1 - rate)))
    each_csi = [metrics.jaccard_score((observed > 0.3).ravel(), (each > 0.3).ravel()) for each in members]
    assert row.csi == pytest.approx(np.mean(each_csi))


@pytest.mark.parametrize("weighted", [False, True])
def test_the_measures_of_classes_equal_those_of_scikit_learn(weighted):
    observed, run = (np.digitize(each, [-1, 0, 0.5, 1.2]) * 7 for each in fields(7, 2))
    run[:2] = 99  # a class that was never observed
    weights = np.random.default_rng(0).uniform(0.2, 3, observed.shape) if weighted else np.ones(observed.shape)
    row = scored(observed, run, classes=True, weights=weights)
    sides, by = (observed.ravel(), run.ravel()), {"sample_weight": weights.ravel()}
    assert row.accuracy == pytest.approx(metrics.accuracy_score(*sides, **by))
    assert row.kappa == pytest.approx(metrics.cohen_kappa_score(*sides, **by))
    assert row.iou == pytest.approx(metrics.jaccard_score(*sides, labels=np.unique(observed), average="macro", **by))
    assert row.score == row.iou
    assert row[["rmse", "bias", "nse", "slope", "aic", "mean_equivalent"]].isna().all()


def test_the_ties_keep_equally_good_runs_of_rare_events():
    kept, *_ = calibrate("csi_2", 25)
    assert kept > 0.88


def test_the_flood_at_buscot(public, tmp_path):
    folder = public / "flood_extent"
    expected = pd.read_csv(folder / "expected.csv", index_col="run").rename(columns={"fss5": "fss"})
    padded, runs = expected.pop("fss5_zero_padded"), f"{{path: {folder}/runs/*.tif, threshold: {{above: 0.05}}}}"
    results = run_rules(write_study(tmp_path, observed=folder / "BuscotFlood92.tiff", simulations=runs))
    np.testing.assert_allclose(results.ranking.loc[expected.index, expected.columns], expected, rtol=0, atol=5e-7)
    assert results.summary["best"] == "n060"

    def with_dry_border(path):
        with rasterio.open(path) as raster:
            return np.pad(raster.read(1), 2)

    depths = {name: with_dry_border(folder / "runs" / f"{name}.tif") for name in expected.index}
    ranking = simverdict.rank(with_dry_border(folder / "BuscotFlood92.tiff"), depths, threshold={"above": 0.05})
    np.testing.assert_allclose(ranking.set_index("simulation").fss[padded.index], padded, rtol=0, atol=5e-7)
