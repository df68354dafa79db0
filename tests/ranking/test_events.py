"""Studies of events and classes: their settings, what stops them, and what the verdict and the report say."""

import re

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from studies import run_rules, write_study

import simverdict
from simverdict import StudyError
from simverdict.examples import write_example

DISTANCE = np.abs(np.arange(30) - 15 - 4 * np.sin(np.arange(40) / 5)[:, None]).T  # from a river
DAYS = pd.date_range("2001-01-01", periods=400)
NUMERIC_WORDS = re.compile(r"RMSE|\bSD\b|regress|Taylor|[Rr]esidual|margin|Equivalence|[Dd]istributions|checks|\bnan\b")


def depth(width, dry=np.nan):
    return np.where(width > DISTANCE, (width - DISTANCE) / 4, dry)


def write_tiff(path, values, colours=None):
    path.parent.mkdir(exist_ok=True)
    kind = {"dtype": "uint8"} if colours else {"dtype": "float32", "nodata": -9999}
    place = rasterio.Affine(10, 0, 0, 0, -10, 300)
    with rasterio.open(path, "w", driver="GTiff", height=30, width=40, count=1, transform=place, **kind) as raster:
        raster.write(np.nan_to_num(values, nan=-9999).astype(kind["dtype"]), 1)
        if colours:
            raster.write_colormap(1, colours)


def cover(codes=(10, 11, 90), names="forest town water", shift=0):
    values = np.array(codes)[np.digitize(DISTANCE + shift, [3, 8])]
    return xr.DataArray(values, dims=("y", "x"), attrs={"flag_values": np.array(codes), "flag_meanings": names})


def series(seed, sites="ab"):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(DAYS.size, len(sites))), DAYS, list(sites))


def test_a_threshold_is_strict_whatever_the_precision_or_units():
    observed = xr.DataArray([0.1, 0.2, 0.0, 0.1, 0.3], [("time", DAYS[:5])], attrs={"units": "m"})
    runs = {"single": observed.astype("float32"), "cm": (observed * 100).assign_attrs(units="cm")}
    for rule, events in ({"above": 0.1}, 2), ({"below": 0.2}, 3), ({"below": 0.3}, 4):
        ranking = simverdict.rank(observed, runs, threshold=rule)
        assert ranking.hits.tolist() == [events, events]
        assert ranking.csi.tolist() == [1, 1]


@pytest.mark.parametrize("combine", ["auto", "pooled"])
def test_a_quantile_is_that_of_each_site(combine):
    observed = series(0) * [1, 100]
    run = observed + series(1) * [0.5, 50]
    ranking = simverdict.rank(observed, {"run": run}, threshold={"above_quantile": 0.9}, combine=combine)
    seen, simulated = observed > observed.quantile(0.9), run > observed.quantile(0.9)
    assert ranking.hits[0] == (seen & simulated).sum(axis=None)
    assert ranking.false_alarms[0] == (~seen & simulated).sum(axis=None)


def test_the_threshold_follows_a_derived_quantity():
    observed, run = series(0).a, series(0).a + series(1).a / 2
    ranking = simverdict.rank(observed, {"run": run}, derive="change", threshold={"above": 1})
    assert ranking.hits[0] == ((observed.diff() > 1) & (run.diff() > 1)).sum()


def test_a_source_has_its_threshold_in_its_own_units_and_after_aggregate(tmp_path):
    hours = pd.date_range("2001-01-01", periods=24 * 40, freq="h", name="time")
    stage = pd.Series(np.random.default_rng(0).normal(100, 30, hours.size), hours, name="stage (cm)")
    (tmp_path / "runs").mkdir()
    stage.to_csv(tmp_path / "runs" / "model.csv")
    daily = stage.resample("D").mean()
    (daily > 101).astype(int).rename("flooded (1)").to_csv(tmp_path / "observed.csv")
    for limit in (101, 105):  # the second must not come from the cache
        source = f"{{path: runs/*.csv, threshold: {{above: {limit}}}}}"
        results = run_rules(write_study(tmp_path, "aggregate: day", simulations=source))
        assert results.ranking.hits["model"] == (daily > limit).sum()
        assert results.ranking.false_alarms["model"] == 0
        assert f"An event is an observed 1, or a simulated value above {limit}" in results.summary["verdict"]
    daily.to_csv(tmp_path / "observed.csv")
    with pytest.raises(StudyError, match="must be yes or no"):
        run_rules(tmp_path / "study.yaml")


@pytest.mark.parametrize("settings", [{}, {"threshold": {"above": 0.1}}])
@pytest.mark.parametrize("other", [4, 3.2])  # the narrower lacks observed points, and is set aside
def test_nodata_that_may_mean_dry_stops_until_fill_says(settings, other):
    observed, runs = depth(4), {"near": depth(other) + 0.02, "everywhere": np.fmax(depth(4), 0.3)}
    with pytest.raises(StudyError, match=r"nodata (may )?means? dry.*`fill: 0`"):
        simverdict.rank(observed, runs, **settings)
    filled = simverdict.rank(observed, runs, fill=0, **settings)
    by_hand = simverdict.rank(depth(4, 0), {name: np.nan_to_num(run) for name, run in runs.items()}, **settings)
    assert filled.attrs["best"] == "near"
    assert filled.score.tolist() == by_hand.score.tolist()
    assert simverdict.rank(observed, runs, fill="missing", **settings).n[0] == np.isfinite(observed).sum()


def test_nodata_is_no_question_where_it_cannot_mean_dry():
    clouded = np.where(DISTANCE > 12, np.nan, depth(4, 0))
    assert simverdict.rank(clouded, {"run": depth(5, 0)}, threshold={"above": 0.1}).n[0] == (DISTANCE <= 12).sum()
    land = {"a": np.fmax(depth(4), 0.3), "b": np.fmax(depth(5), 0.3)}  # an island, and runs that cover the sea too
    assert simverdict.rank(depth(4), land).attrs["best"] == "a"
    assert simverdict.rank(depth(4), land, threshold={"above": 0.5}, mask=DISTANCE < 4).csi[0] == 1


def test_a_run_whose_nodata_may_mean_dry_is_not_scored_without_its_dry_cells():
    ranking = simverdict.rank(depth(4, 0), {"zeros": depth(5, 0), "nodata": depth(4)}, threshold={"above": 0.1})
    assert ranking.status.tolist() == ["ranked", "failed"]
    assert "`fill: 0`" in ranking.reason[1]


def test_classes_are_matched_by_their_meanings():
    runs = {
        "renumbered": cover((3, 2, 1), "Forest Town Water"),
        "swapped": cover(names="water town forest"),
        "renamed": cover(names="forest urban water"),
        "codes": cover().drop_attrs(),
    }
    ranking = simverdict.rank(cover(), runs).set_index("simulation")
    assert ranking.accuracy[["renumbered", "codes"]].tolist() == [1, 1]
    assert ranking.accuracy["swapped"] == pytest.approx(float((cover() == 11).mean()))
    assert re.search("`urban`.*`town`", ranking.reason["renamed"])


def test_amounts_with_a_few_flags_stay_amounts():
    ice = xr.DataArray(DISTANCE, dims=("y", "x"), attrs={"flag_values": [251, 254], "flag_meanings": "pole land"})
    assert simverdict.rank(ice, {"run": ice + 1}).rmse[0] == pytest.approx(1)
    assert simverdict.rank(cover(), {"run": cover() + 1}, classes=False).rmse[0] == pytest.approx(1)


def test_a_colour_table_stops_until_classes_says(tmp_path):
    colours = {10: (0, 120, 0, 255), 11: (200, 0, 0, 255), 90: (0, 0, 255, 255)}
    write_tiff(tmp_path / "observed.tif", cover().values, colours)
    write_tiff(tmp_path / "runs" / "a.tif", cover(shift=1).values, colours)
    sources = {"observed": "observed.tif", "simulations": "runs/*.tif"}
    with pytest.raises(StudyError, match=r"colour table.*`classes: true`"):
        run_rules(write_study(tmp_path, **sources))
    results = run_rules(write_study(tmp_path, "classes: true", **sources))
    assert results.ranking.accuracy["a"] == pytest.approx(float((cover() == cover(shift=1)).mean()))
    assert results.table("diagnostics").empty
    assert run_rules(write_study(tmp_path, "classes: false", **sources)).summary["rank_by"] == "rmse"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"threshold": 0.1}, "Give one rule"),
        ({"threshold": {"above": 0, "below": 1}}, "Give one rule"),
        ({"threshold": {"over": 1}}, "`over`"),
        ({"threshold": {"above_quantile": 90}}, "above_quantile"),
        ({"threshold": {"above": 99}}, "None of its values.*is an event"),
        ({"threshold": {"above": 0.1}, "classes": True}, "does not go with `classes"),
        ({"threshold": {"above": 0.1}, "compare": "distribution"}, "point by point"),
        ({"threshold": {"above": 0.1}, "rank_by": "rmse"}, "does not go with events.*csi"),
        ({"threshold": {"above": 0.1}, "transform": "log"}, "`transform` does not go with events"),
        ({"threshold": {"above": 0.1}, "uncertainty": 0.1}, "`uncertainty` does not go with events"),
        ({"threshold": {"above": 0.1}, "neighbourhood": 31}, "31 cells wide"),
        ({"threshold": {"above": 0.1}, "blend": 2}, "`blend` does not go with events"),
        ({"rank_by": "csi"}, "Set a `threshold`"),
        ({"rank_by": "iou"}, "`classes: true`"),
        ({"neighbourhood": 3}, "can have no effect"),
        ({"classes": True}, "whole numbers"),
        ({"classes": True, "regrid": "linear"}, "`regrid: nearest`"),
        ({"fill": "dry"}, "such as 0, or `missing`"),
    ],
)
def test_settings_that_do_not_suit_stop(settings, cause):
    with pytest.raises(StudyError, match=cause):
        simverdict.rank(depth(4, 0), {"run": depth(5, 0)}, **settings)


def test_a_study_of_numbers_has_no_column_of_events_and_may_use_their_names():
    def csi(observed, run, weights):
        return 0.25

    sides = depth(4, 0), {"run": depth(5, 0)}
    ranking = simverdict.rank(*sides, measures=[csi])
    assert ranking.csi[0] == 0.25
    assert not {"hits", "brier", "fss", "iou", "kappa"} & set(ranking)
    with pytest.raises(StudyError, match="already have a column `csi`"):
        simverdict.rank(*sides, measures=[csi], threshold={"above": 0.1})


def test_the_luckiest_of_many_useless_runs_does_not_beat_chance():
    ranking = simverdict.rank(series(0).a, {seed: series(seed).a for seed in range(1, 30)}, threshold={"above": 1})
    assert ranking.skill[0] > 0
    assert ranking.attrs["beats_baseline"] is False
    assert "do not show that it does better than chance" in ranking.attrs["verdict"]


def test_the_verdict_says_when_events_are_few_and_where_there_are_none():
    observed = series(0, "abc") * [1, 1, 0.1]
    runs = {"exact": observed, "dry": observed * 0}
    verdict = simverdict.rank(observed, runs, threshold={"above": 2.3}).attrs["verdict"]
    assert re.search(r"lie in only \d+ blocks", verdict)
    assert "1 site could not be scored: c. Its observations are all alike" in verdict


def test_suggestions_follow_the_score_of_events():
    widths = {f"w{width}": width for width in (1, 2, 2.5, 3, 5, 5.5, 6, 7, 8, 10)}
    runs, parameters = {name: depth(width, 0) for name, width in widths.items()}, pd.DataFrame({"stage": widths})
    ranking = simverdict.rank(depth(4, 0), runs, parameters=parameters, threshold={"above": 0.1})
    assert "estimates" not in ranking.attrs
    assert 3 < simverdict.suggest(ranking, count=1).stage.iloc[0] < 5


def test_the_flood_example_finds_its_roughness(tmp_path):
    write_example(tmp_path, "flood")
    assert run_rules(tmp_path / "study.yaml").summary["best"] == "n055"


@pytest.mark.parametrize(
    ("observed", "runs", "settings", "figures"),
    [
        (
            depth(4, 0),
            {"a": [depth(4.5, 0), depth(3, 0)], "b": [depth(9, 0), depth(8, 0)]},
            {"threshold": {"above": 0.1}},
            {"outcomes", "performance", "reliability", "gaps", "leaders"},
        ),
        (cover(names="$forest$ <town> water"), {"a": cover(shift=1).values}, {}, {"outcomes", "confusion"}),
        (
            series(0),
            {"a": series(0) + series(1)},
            {"threshold": {"above": 1}},
            {"portrait", "site_scores", "performance", "site_1_outcomes", "site_2_outcomes"},
        ),
    ],
    ids=["members", "classes", "sites"],
)
def test_the_report_has_their_figures_and_nothing_that_needs_numbers(observed, runs, settings, figures):
    page = simverdict.report(observed, runs, **settings).html
    assert set(re.findall(r'<figure id="figure-(\w+)"', page)) == figures
    assert "<town>" not in page
    text = re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]*>", " ", page)
    assert not NUMERIC_WORDS.findall(text)


def test_a_few_rounded_zeros_do_not_hide_that_nodata_means_dry():
    rounded, runs = depth(4).round(1), {"near": depth(4.3, 0), "everywhere": np.fmax(depth(4), 0.3)}
    assert (rounded == 0).any()
    with pytest.raises(StudyError, match="nodata may mean dry"):
        simverdict.rank(rounded, runs, threshold={"above": 0.1})
    with pytest.raises(StudyError, match="If nodata means dry"):
        simverdict.rank(rounded, runs)
    ranking = simverdict.rank(depth(4, 0), runs | {"rounded": rounded}, threshold={"above": 0.1})
    assert "`fill: 0`" in ranking.set_index("simulation").reason["rounded"]


def test_runs_in_different_units_never_meet_one_number(tmp_path):
    wet = (series(0).a > 0.5).astype(int)
    wet.rename("wet").to_csv(tmp_path / "observed.csv")
    for unit, factor in ("m", 1), ("cm", 100):
        (series(0).a * factor).rename(f"stage ({unit})").to_csv(tmp_path / f"in_{unit}.csv")
    for top, source in ("threshold: {above: 0.5}", "in_*.csv"), ("", "{path: in_*.csv, threshold: {above: 0.5}}"):
        with pytest.raises(StudyError, match="in_cm is in cm and in_m is in m"):
            run_rules(write_study(tmp_path, top, simulations=source))
    each = "[{path: in_m.csv, threshold: {above: 0.5}}, {path: in_cm.csv, threshold: {above: 50}}]"
    assert run_rules(write_study(tmp_path, simulations=each)).ranking.csi.tolist() == [1, 1]


@pytest.mark.parametrize("members", [1, 6])
def test_a_sharp_forecast_beats_the_observed_frequency_and_a_vague_one_does_not(members):
    observed = series(0)
    for error, sites in (0.1, "all 2|both"), (3, "none|neither"):
        run = [observed + error * series(9) + 0.1 * series(seed + 1) for seed in range(members)]
        ranking = simverdict.rank(observed, {"run": run}, threshold={"above": 0.5}, rank_by="brier")
        assert ranking.attrs["beats_baseline"] == (error < 1)
        assert re.search(f"the observed frequency.*, at ({sites})", ranking.attrs["verdict"])


def flagged(values, meanings):
    return xr.DataArray(values * 1.0, dims=("y", "x"), attrs={"flag_values": [0, 1], "flag_meanings": meanings})


@pytest.mark.parametrize(
    ("observed", "run", "settings", "cause"),
    [
        (np.where(DISTANCE > 12, 255, DISTANCE < 4), depth(4, 0), {"threshold": {"above": 0.1}}, r"missing: \[255\]"),
        (cover().where(DISTANCE < 12, 0).assign_attrs(cover().attrs), cover(), {}, r"missing: \[0\]"),
        (cover().values, cover((1, 2, 3)).values, {"classes": True}, "None of its codes"),
        (flagged(DISTANCE < 4, "dry wet"), flagged(DISTANCE > 4, "wet dry"), {"threshold": {"above": 0.5}}, "code for"),
    ],
)
def test_codes_that_would_be_misread_are_refused(observed, run, settings, cause):
    with pytest.raises(StudyError, match=cause):
        simverdict.rank(observed, {"run": run}, **settings)


def test_yes_and_no_scored_as_amounts_get_a_word():
    assert "set a `threshold`" in simverdict.rank(DISTANCE < 4, {"run": DISTANCE < 5}).attrs["verdict"]


def test_a_sharp_ensemble_is_shown_to_beat_the_observed_frequency():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=400)
    members = [truth + 0.2 * rng.normal(size=400) for _ in range(4)]
    found = simverdict.rank(truth, {"a": members}, compare="paired", threshold={"above": 0.3}).attrs
    assert (found["rank_by"], found["baseline_outcome"]) == ("brier", "better")
