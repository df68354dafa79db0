"""Observations that are too large for `memory` give the scores, ranks and ties of those that are held whole."""

import os
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import run_rules, write_study

import simverdict
from simverdict import StudyError
from simverdict.cache import batching
from simverdict.cache.resources import for_batch
from simverdict.data import limits
from simverdict.measures.sums import COMMON, Slab, Sums, weight
from simverdict.prepare import observed_stream, sample
from simverdict.ranking.scoring import streaming
from simverdict.steps.ranking import batches_in
from simverdict.storage import load_record
from simverdict.uncertainty.blocks import Piece

EXACT = ["score", "n", "bias", "rmse", "mae", "nse", "kge", "aic", "slope", "intercept", "r2", "regression_aic"]
COORDS = {"time": pd.date_range("2004-01-01", periods=91), "lat": np.linspace(70, 10, 13), "lon": np.arange(21.0)}


@pytest.fixture
def little_memory(monkeypatch):
    """Makes `memory: 1GB` too little for these grids, and `4GB` enough."""
    monkeypatch.setattr(limits, "BYTES_PER_POINT", 100_000)
    monkeypatch.setattr(sample, "SAMPLE_POINTS", 1500)
    monkeypatch.setattr(sample, "SAMPLE_TIMES", 24)
    monkeypatch.setattr(observed_stream, "SLAB_POINTS", 1700)
    monkeypatch.setattr(streaming, "STRETCH_VALUES", 4000)


def fields(seed=0):
    rng = np.random.default_rng(seed)

    def noise():
        return xr.DataArray(rng.normal(size=(91, 13, 21)), COORDS, name="tas", attrs={"units": "degC"})

    observed = noise() * 3 + 10
    errors = {"a": 1, "b": 1.001, "c": 2}
    runs = {name: (observed + sd * noise()).assign_attrs(units="degC") for name, sd in errors.items()}
    runs["kelvin"] = (runs["c"] + 273.4).assign_attrs(units="K").isel(lat=slice(None, None, -1))
    return observed.where(observed.lon + observed.lat / 10 > 4).assign_attrs(units="degC"), runs


def assert_same(observed, runs, **settings):
    streamed, held = (simverdict.score(observed, runs, memory=memory, **settings) for memory in ("1GB", "4GB"))
    assert "rest on a sample" in streamed.attrs["verdict"]
    assert "rest on a sample" not in held.attrs["verdict"]
    labels = ["simulation", "period", "status", "rank", "tied"]
    pd.testing.assert_frame_equal(streamed[labels], held[labels])
    np.testing.assert_allclose(streamed[EXACT].astype(float), held[EXACT].astype(float), rtol=1e-9, atol=1e-10)
    assert streamed.attrs["points"] == held.attrs["points"]
    np.testing.assert_allclose(streamed.gap_se, held.gap_se, rtol=0.6)
    return streamed, held


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rank_by": "kge", "weights": "none"},
        {"rank_by": "mae", "periods": {"early": ["2004-01", "2004-02-10"], "late": ["2004-02-11", "2004-03"]}},
        {"aggregate": "week", "period": ["2004-01-10", "2004-03-20"]},
        {"mask": xr.DataArray(np.tri(13, 21), {"lat": COORDS["lat"], "lon": COORDS["lon"]})},
    ],
    ids=lambda settings: "+".join(settings),
)
def test_streaming_changes_no_score(little_memory, settings):
    assert_same(*fields(), transform="none", **settings)


@pytest.mark.parametrize("settings", [{}, {"aggregate": "week"}, {"regrid": "linear"}], ids=str)
@pytest.mark.parametrize("has_gaps", [True, False])
def test_single_precision_loses_nothing_more_by_streaming(little_memory, settings, has_gaps):
    observed, runs = fields()
    observed = observed if has_gaps else observed.fillna(10)
    singles = {name: run.astype(np.float32) for name, run in runs.items()}
    assert_same(observed.astype(np.float32), singles, transform="none", **settings)


@pytest.mark.parametrize("changes", [True, False])
def test_weights_stay_with_their_times_where_a_slab_is_cut(little_memory, monkeypatch, changes):
    monkeypatch.setattr(streaming, "POINTS_PER_PIECE", 600)
    weights = xr.DataArray(np.random.default_rng(1).uniform(0, 1, (91, 13, 21)).round(1), COORDS)
    assert_same(*fields(), transform="none", weights=weights if changes else weights.isel(time=0, drop=True))


def test_gaps_between_the_sampled_points_are_seen(little_memory):
    observed, runs = fields()
    runs["c"][40, 0, 20] = np.nan
    runs["b"] = runs["b"].convert_calendar("noleap")
    streamed, held = assert_same(observed, runs, transform="none")
    assert streamed.set_index("simulation").status["c"] == "incomplete"
    assert streamed.attrs["account"] == held.attrs["account"]
    assert set(assert_same(observed, runs, transform="none", min_coverage=0.9)[0].status) == {"ranked"}


@pytest.mark.parametrize("slab_points", [100, 1700])
def test_observed_gaps_may_change_with_time(little_memory, monkeypatch, slab_points):
    monkeypatch.setattr(observed_stream, "SLAB_POINTS", slab_points)
    observed, runs = fields()
    observed[50, 7:, 15] = np.nan
    assert_same(observed, {name: runs[name] for name in "ac"}, transform="none")


@pytest.mark.parametrize("day", range(40, 46))
def test_a_fault_between_the_sampled_points_is_seen_and_costs_only_its_run(little_memory, monkeypatch, day):
    monkeypatch.setattr(observed_stream, "SLAB_POINTS", 300)  # or the sample's slabs would hold every day
    observed, runs = fields()
    runs["a"][day, 0, 20], runs["b"][day, 0, 20] = 1e200, np.inf
    reasons = simverdict.rank(observed, runs, memory="1GB").set_index("simulation").reason
    assert "blew up" in reasons["a"]
    assert "infinite" in reasons["b"]


@pytest.mark.parametrize("settings", [{"anomaly": ["2004-01", "2004-02"]}, {"compare": "distribution"}], ids=str)
def test_what_needs_the_whole_is_refused_with_the_memory_that_it_needs(little_memory, settings):
    with pytest.raises(StudyError, match=f"`{next(iter(settings))}` needs all 24,843 .* Set `memory: 3GB`"):
        simverdict.rank(*fields(), memory="1GB", **settings)


def test_files_are_streamed_and_a_change_between_the_sampled_points_is_seen(little_memory, tmp_path):
    observed, runs = fields()
    runs["c"][40, 0, 20] = np.nan
    for name, run in runs.items():
        run.to_netcdf(tmp_path / f"run_{name}.nc")
    study = write_study(tmp_path, "memory: 1GB\nmin_coverage: 0.9", "observed.nc", "run_*.nc")
    for change in (0, 500):
        observed[7, 1, 19] += change
        observed.to_netcdf(tmp_path / "observed.nc")
        squares = ((runs["a"] - observed) ** 2).where(runs["c"].notnull())
        expected = np.sqrt(squares.weighted(np.cos(np.deg2rad(observed.lat))).mean().item())
        assert run_rules(study).ranking.rmse["run_a"] == pytest.approx(expected, rel=1e-10)
    manifests = list((tmp_path / "results").glob(".cache/batches/*/*.manifest"))
    assert {for_batch(each, attempt=1)["mem_mb"] for each in manifests} == {1400}


def test_the_report_gives_the_dates_that_were_compared_and_not_those_of_the_sample(little_memory, tmp_path):
    observed, runs = fields()
    observed[-1] = runs["a"][:2] = np.nan
    for name, values in {"observed": observed, "run_a": runs["a"], "run_b": runs["b"]}.items():
        values.to_netcdf(tmp_path / f"{name}.nc")
    found = run_rules(write_study(tmp_path, "memory: 1GB\nmin_coverage: 0.9", "observed.nc", "run_*.nc"))
    (plot_data,) = found.folder.glob(".cache/builds/*/plot_data.npz")
    assert "rest on a sample" in found.summary["verdict"]
    assert load_record(plot_data).when == "2004-01-03 to 2004-03-30"


def test_a_long_run_is_shared_among_jobs_whose_sums_add(little_memory, tmp_path, monkeypatch):
    observed, runs = fields()
    runs["c"][40, 0, 20] = np.nan
    observed.to_netcdf(tmp_path / "observed.nc")
    for name in "ac":
        runs[name].to_netcdf(tmp_path / f"run_{name}.nc")
    study = write_study(tmp_path, "memory: 1GB\nmin_coverage: 0.9", "observed.nc", "run_*.nc")
    in_one_job = run_rules(study, results="alone")
    monkeypatch.setattr(batching, "SECONDS_PER_STREAMED_VALUE", 1.0)
    summed, sum_up = tmp_path / "summed.txt", streaming.GroupStream._sum_up

    def noting(*arguments):
        with summed.open("a") as file:
            print(os.getpid(), file=file)
        return sum_up(*arguments)

    monkeypatch.setattr(streaming.GroupStream, "_sum_up", noting)
    planned = []

    def note_the_plan():
        planned.extend(batches_in(next(tmp_path.glob("results/.cache/builds/*/plan.json"))))

    assert run_rules(study, cores=4, after_planning=note_the_plan).csv == in_one_job.csv
    assert [batch.values for batch in planned] == [observed.size // 2] * 4
    # Eight stretches of both runs, and of one again on the shared points: each is summed once, by a share.
    assert sorted(Counter(summed.read_text().split()).values()) == [2] * 4 + [4] * 4
    assert not list(tmp_path.glob("results/.cache/batches/*/*.sums"))


def test_the_compiled_pass_loses_no_digits_to_an_offset():
    rng = np.random.default_rng(0)
    run, observed = 2.0**30 + rng.normal(size=(2, 1, 4000))
    labels, weights = np.repeat(np.arange(8, dtype=np.uint8) % 3, 500), np.repeat(rng.uniform(size=16), 250)
    origin = np.array([2.0**30])
    found = Sums.of(Slab(Piece.of(slice(None), labels, weights, 3), run, origin, observed, origin), [*COMMON, weight])
    e, x, y = (run - observed)[0], run[0] - 2**30, observed[0] - 2**30
    expected = [np.bincount(labels, weights * each) for each in (e, e * e, abs(e), x * y, x, x * x, y, y * y, 1)]
    np.testing.assert_allclose(np.vstack(list(found.values())), expected, rtol=1e-12)
