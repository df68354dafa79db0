"""The verdict claims only what the data show: the winner's luck, the baseline, the margin and a true zero."""

import calibrate_luck
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import TRUTH, noisy

import simverdict

MONTHS = pd.date_range("1981-01-01", periods=240, freq="MS", name="date")
CYCLE, WARMING = 5 * np.sin(np.arange(240) * np.pi / 6), np.linspace(-1, 1, 240)
WEATHER = pd.Series(CYCLE + WARMING + np.random.default_rng(0).normal(0, 0.2, 240), MONTHS)
FLOW = pd.Series(np.random.default_rng(0).lognormal(0, 1.2, 200), TRUTH.index)


def lucky_runs(observed, count, seed=0, bias=0.0):
    random = np.random.default_rng(seed)
    return {f"r{number:03}": observed + bias + random.normal(size=observed.shape) for number in range(count)}


def held_out(losses):
    """The mean of `[run, point]`, each fifth from the run that is best on the rest."""
    by_fold = losses.reshape(len(losses), 5, -1).mean(axis=2)
    return by_fold[(by_fold.sum(axis=1, keepdims=True) - by_fold).argmin(axis=0), range(5)].mean()


def test_the_best_of_many_biased_runs_is_seldom_called_within_the_margin():
    study = calibrate_luck.study(300)
    both = [calibrate_luck.means(study, biases, 400) for biases in ((0.25,), (0.25, -0.25))]
    found = calibrate_luck.Draw(*np.mean(both, axis=0))
    assert found.own_test > 0.2
    assert found.verdict <= 0.07
    assert found.score < 0.45
    assert found.held_out_score == pytest.approx(np.hypot(0.5, 0.25), abs=0.025)
    assert calibrate_luck.means(study, (0.0,), 60).verdict > 0.15


@pytest.mark.parametrize("rank_by", ["rmse", "mae", "nse"])
def test_held_out_score_is_that_of_five_fold_cross_validation(rank_by):
    runs = lucky_runs(TRUTH, 30)
    losses = np.abs(np.array(list(runs.values())) - TRUTH.to_numpy()) ** (1 if rank_by == "mae" else 2)
    loss = held_out(losses)
    table = simverdict.rank(TRUTH, runs, rank_by=rank_by)
    expected = {"rmse": loss**0.5, "mae": loss, "nse": 1 - loss / TRUTH.var(ddof=0)}[rank_by]
    assert table.attrs["held_out_score"] == pytest.approx(expected)
    assert "Being picked as the best flatters it" in table.attrs["verdict"]


@pytest.mark.parametrize("seed", range(6))
def test_runs_that_differ_in_one_fold_alone_are_not_told_apart_by_it(seed):
    errors = np.random.default_rng(seed).normal(size=TRUTH.size)
    lucky = np.where(np.arange(TRUTH.size) < TRUTH.size // 10, 0, errors)
    found = simverdict.rank(TRUTH, {"a": TRUTH + errors, "b": TRUTH + lucky}).attrs
    assert (found["best"], found["held_out_score"]) == ("b", pytest.approx(np.sqrt(np.mean(errors**2))))


def test_held_out_score_under_a_measure_that_is_no_mean_loss():
    early, late = TRUTH + 1.0 * (np.arange(200) < 40), TRUTH + 1.2 * (np.arange(200) >= 160)
    joined = simverdict.rank(TRUTH, {"joined": early + late - TRUTH})["kge"][0]
    assert simverdict.rank(TRUTH, {"a": early, "b": late}, rank_by="kge").attrs["held_out_score"] == pytest.approx(
        joined
    )


def test_sites_are_held_out_together_by_date():
    observed = pd.concat({"a": TRUTH, "b": 3 * TRUTH}, names=["site"])
    runs = lucky_runs(observed, 30)
    squares = np.square(np.array(list(runs.values())) - observed.to_numpy()).reshape(30, 2, 5, 40).sum(axis=3)

    def combined(mean_squares):
        return np.sqrt(np.sqrt(mean_squares / (TRUTH.var(ddof=0) * np.array([1, 9])) + 0.05**2).prod(axis=-1))

    leaders = [combined((squares.sum(axis=2) - squares[..., fold]) / 160).argmin() for fold in range(5)]
    expected = combined(sum(squares[row, :, fold] for fold, row in enumerate(leaders)) / 200)
    assert simverdict.rank(observed, runs).attrs["held_out_score"] == pytest.approx(expected)


def test_the_tables_agree_with_a_verdict_that_allows_for_luck():
    observed = TRUTH[:40]
    runs, settings = lucky_runs(observed, 200, bias=0.6), {"margin": 0.55}
    table = simverdict.rank(observed, runs, **settings)
    alone = simverdict.rank(observed, {"best": runs[table.attrs["best"]]}, **settings)
    assert (alone.attrs["mean_equivalent"], table.attrs["mean_equivalent"]) == (True, False)
    assert not table["mean_equivalent"][0]
    assert not simverdict.score(observed, runs, **settings)["mean_equivalent"][0]
    assert "allowing for a winner's luck could be within or outside the margin" in table.attrs["verdict"]


def test_runs_with_members_are_held_out_by_their_crps():
    random, truth = np.random.default_rng(0), TRUTH[:50].to_xarray()
    runs = {f"r{at}": truth + xr.DataArray(random.normal(size=(3, 50)), dims=["seed", "date"]) for at in range(20)}
    table = simverdict.rank(TRUTH[:50], runs, member="seed")
    errors = np.array([(run - truth).transpose("seed", "date") for run in runs.values()])
    crps = np.abs(errors).mean(axis=1) - np.abs(errors[:, None] - errors[:, :, None]).sum(axis=(1, 2)) / 12
    assert table.attrs["held_out_score"] == pytest.approx(held_out(crps))
    assert table["skill"][0] == pytest.approx(
        1 - np.mean(errors[list(runs).index(table.attrs["best"])].mean(axis=0) ** 2) / TRUTH[:50].var(ddof=0)
    )


def test_a_run_whose_warming_is_reversed_does_not_beat_the_seasonal_cycle():
    runs = {"right": pd.Series(CYCLE + WARMING, MONTHS), "reversed": pd.Series(CYCLE - WARMING, MONTHS)}
    table = simverdict.rank(WEATHER, runs)
    assert table["nse"].min() > 0.85
    assert (table.attrs["baseline"], table["beats_baseline"].tolist()) == ("seasonal cycle", [True, False])
    said = simverdict.rank(WEATHER, {"reversed": runs["reversed"]}).attrs["statements"]
    assert said["closeness"].startswith("It does no better than the observed seasonal cycle")
    assert (said["tone"], said["advice"]) == ("bad", [])


@pytest.mark.parametrize("kept", [0.7, 1])
def test_skill_is_against_each_cells_months_in_the_other_years(kept):
    random, axes = np.random.default_rng(1), {"time": MONTHS[:48].rename("time"), "lat": [0.0, 60], "lon": [0.0, 1, 2]}
    values = CYCLE[:48, None, None] * random.normal(size=(2, 3)) + random.normal(size=(48, 2, 3))
    observed = xr.DataArray(np.where(random.random(values.shape) < kept, values, np.nan), axes)
    rows = observed.to_series().dropna().rename("y").reset_index()
    cell = rows.groupby(["lat", "lon", rows["time"].dt.month])["y"]
    others = (cell.transform("sum") - rows["y"]) / (cell.transform("size") - 1)
    forecast = others.fillna(rows.groupby(["lat", "lon"])["y"].transform("mean"))
    weights = xr.DataArray([[1.0] * 3, [0.5] * 3], {name: axes[name] for name in ("lat", "lon")})
    error = np.average((forecast - rows["y"]) ** 2, weights=np.where(rows["lat"] == 0, 1, 0.5))
    table = simverdict.rank(observed, {"a": xr.DataArray(values + 0.5, axes)}, weights=weights)
    assert table["skill"][0] == pytest.approx(1 - 0.25 / error)


def test_the_baseline_is_a_mean_where_no_cycle_can_be_had_or_it_does_worse():
    noise = pd.Series(np.random.default_rng(0).normal(size=240), MONTHS)
    for observed in (TRUTH, noise, pd.Series(CYCLE, MONTHS)):
        table = simverdict.rank(observed, {"near": observed + 0.1, "flat": observed * 0 + observed.mean()})
        assert (table.attrs["baseline"], table["beats_baseline"].tolist()) == ("mean", [True, False])
        np.testing.assert_allclose(table["skill"], table["nse"], atol=1e-12)
    wells = pd.concat({"a": TRUTH, "b": TRUTH + 100}, names=["well"])
    table = simverdict.rank(wells, {"high": wells + 5}, combine="pooled")
    assert (table.attrs["baseline"], table["skill"][0]) == ("local mean", pytest.approx(1 - 25 / TRUTH.var(ddof=0)))


def test_distributions_claim_no_baseline_and_share_the_risk_among_tied_runs():
    random = np.random.default_rng(0)
    observed, runs = random.normal(size=400), {f"r{at}": random.normal(size=400) for at in range(100)}
    summary = simverdict.rank(observed, runs).attrs
    assert [summary[name] for name in ("baseline", "skill", "beats_baseline", "held_out_score")] == [None] * 4
    assert "better than" not in summary["verdict"]
    assert simverdict.rank(observed, {"best": runs[summary["best"]]}).attrs["mean_equivalent"]
    assert not summary["mean_equivalent"]


@pytest.mark.parametrize(
    ("reference", "outcome", "words", "tone"),
    [
        (noisy(3), "beaten", "It is clearly better than the reference start.", "good"),
        (TRUTH + 1.01 * (noisy(1) - TRUTH).to_numpy()[::-1], "tied", "not clearly better than the reference", "mixed"),
        (noisy(0.3), "ahead", "No run is closer than the reference start.", "bad"),
    ],
)
def test_the_leader_is_tested_against_references(reference, outcome, words, tone):
    summary = simverdict.rank(TRUTH, {"a": noisy(1), "b": noisy(2)}, references={"start": reference}).attrs
    assert (summary["references"], summary["statements"]["tone"]) == ({"start": outcome}, tone)
    assert words in summary["verdict"]


@pytest.mark.parametrize(
    ("factor", "words", "columns"),
    [
        (1.02, "(2.0%) too high, which is within the margin", [True, False]),
        (0.9, "(10%) too low, which could be within or outside the margin", [False, False]),
        (1.3, "(30%) too high, which is outside the margin", [False, True]),
    ],
)
def test_the_mean_has_three_outcomes_against_a_tenth_of_a_flow(factor, words, columns):
    table = simverdict.rank(FLOW, {"a": FLOW * factor})
    assert table.attrs["margin"] == pytest.approx(FLOW.mean() / 10)
    assert words in table.attrs["verdict"]
    assert table.loc[0, ["mean_equivalent", "mean_differs"]].tolist() == columns


@pytest.mark.parametrize(
    ("shift", "units", "settings", "expected"),
    [
        (0, None, {}, True),
        (0, "m", {}, True),
        (300, "m3/s", {}, True),
        (300, "m", {}, False),
        (300, None, {}, False),
        (-1, "m3/s", {}, False),
        (0, "degC", {}, False),
        (280, "K", {}, False),
        (0, None, {"anomaly": ["2001-01", "2001-03"]}, False),
        (300, "m", {"true_zero": True}, True),
        (0, None, {"true_zero": False}, False),
    ],
)
def test_ratios_and_logs_speak_only_with_a_true_zero(shift, units, settings, expected):
    observed = (FLOW + shift).to_xarray().assign_attrs({"units": units} if units else {})
    table = simverdict.rank(
        observed, {"a": observed.copy(data=observed + 0.1), "b": observed.copy(data=observed + 1)}, **settings
    )
    text = table.attrs["verdict"]
    assert [table.attrs["true_zero"], "KGE" in text, table["pbias"].notna().all()] == [expected] * 3
    assert expected or (table.attrs["transform"] == "yeojohnson" and "%)" not in text and "scale" not in text)


def test_ranking_by_kge_without_a_true_zero_is_cautioned():
    summary = simverdict.rank(TRUTH + 300, {"a": noisy(1) + 300}, rank_by="kge").attrs
    assert summary["statements"]["cautions"][0].startswith("KGE needs a true zero")
