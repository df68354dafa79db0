"""Runs of several members, error bars and intervals, against the definitions written out."""

import calibrate_members
import numpy as np
import pandas as pd
import pytest
import scoringrules
import xarray as xr

import simverdict
from simverdict import StudyError
from simverdict.measures.members import rank_histogram

DATES = pd.date_range("2001-01-01", periods=200, name="date")
TRUTH = 10 + 2 * np.sin(np.arange(200) / 7)
OBSERVED = pd.Series(TRUTH + np.random.default_rng(0).normal(size=200), DATES)


def members(count, bias=0.0, noise=1.0, seed=1):
    rng = np.random.default_rng(seed)
    return [pd.Series(TRUTH + bias + noise * rng.normal(size=200), DATES) for _ in range(count)]


def rank(runs, observed=OBSERVED, **settings):
    return simverdict.rank(observed, runs, **settings).set_index("simulation")


def fair_crps(observed, run):
    values, count = np.array(run), len(run)
    pairs = np.abs(values[:, None] - values).sum(axis=(0, 1)) / (2 * count * (count - 1))
    return np.mean(np.abs(values - np.asarray(observed)).mean(axis=0) - pairs)


def rmse(observed, run):
    return np.sqrt(np.mean((np.array(run) - np.asarray(observed)) ** 2))


@pytest.mark.parametrize("seed", range(4))
def test_members_are_ranked_by_the_fair_crps(seed):
    runs = {"right": members(3 + seed, seed=seed + 1), "off": members(9, 2, seed=seed + 9)}
    runs["rounded"] = [each.round() for each in members(5, 1, seed=seed + 20)]
    table = rank(runs)
    assert table.index[0] == "right"
    assert not table.tied["off"]
    assert table.attrs["rank_by"] == "crps"
    for name, run in runs.items():
        assert table.score[name] == table.crps[name] == pytest.approx(fair_crps(OBSERVED, run), rel=1e-12)
        assert table.rmse[name] == pytest.approx(rmse(OBSERVED, run), rel=1e-12)
        assert table.members[name] == len(run)


@pytest.mark.parametrize("size", [1e14, -1e18, 3e25, -7e33])
def test_the_crps_does_not_depend_on_how_far_one_member_blew_up(size):
    def with_member(values):
        return rank({"wild": [values, *members(4)], "off": members(5, 2, seed=2), "far": members(5, 4, seed=3)})

    table, mild = with_member(OBSERVED * 0 + size), with_member(OBSERVED * 0 + np.sign(size) * 1e4)
    assert table.crps["wild"] == pytest.approx(fair_crps(OBSERVED, [OBSERVED * 0 + np.sign(size) * 1e4, *members(4)]))
    pd.testing.assert_frame_equal(table[["score", "gap_se", "tied"]], mild[["score", "gap_se", "tied"]], rtol=1e-9)


def test_with_fewer_than_three_members_their_mean_squared_error_ranks():
    runs = {"two": members(2), "five": members(5, 1, seed=2), "one": members(1, 2, seed=3)[0]}
    table = rank(runs)
    assert table.attrs["rank_by"] == "rmse"
    assert table.score["two"] == pytest.approx(rmse(OBSERVED, runs["two"]))
    assert "CRPS needs 3" in table.attrs["verdict"]


def test_the_luckiest_seed_does_not_win():
    lucky = [OBSERVED + 0.01, *(each + 6 for each in members(4))]
    flat = {f"{name}{at}": each for name, run in (("a", lucky), ("b", members(5))) for at, each in enumerate(run)}
    parameters = pd.DataFrame({"run": list(flat), "k": [1] * 5 + [2] * 5, "Random Seed": [*range(5)] * 2})
    table = simverdict.rank(OBSERVED, flat, parameters=parameters)
    assert (list(table.k), list(table.members), list(table.tied)) == ([2, 1], [5, 5], [True, False])
    assert "seed" not in table.attrs["verdict"].replace("their seeds", "").lower()
    assert simverdict.rank(OBSERVED, flat, parameters=parameters, replicates="off").simulation[0] == "a0"


@pytest.mark.parametrize("form", ["dimension", "level"])
def test_members_in_a_dimension_or_level(form):
    run = members(4)
    array = xr.DataArray(np.array(run), {"draw": range(4), "date": DATES}, name="x")
    table = rank({"a": array if form == "dimension" else array.to_series()}, member="draw")
    assert table.crps["a"] == pytest.approx(fair_crps(OBSERVED, run))


def test_members_at_sites():
    def sites(series):
        return pd.concat({"x": series, "y": 10 * series}, names=["site"])

    runs = {"a": members(4), "b": members(3, 1.5, seed=2)}
    scores = simverdict.score(sites(OBSERVED), {name: list(map(sites, run)) for name, run in runs.items()})
    crps = scores.set_index(["simulation", "site"]).crps
    assert crps["b", "y"] == pytest.approx(10 * fair_crps(OBSERVED, runs["b"]))
    assert crps["a", "x"] == pytest.approx(fair_crps(OBSERVED, runs["a"]))


@pytest.mark.parametrize("failed", [OBSERVED[:20], OBSERVED * np.nan, OBSERVED * 1e200])
def test_a_failed_member_is_set_aside_and_does_not_help(failed):
    good = members(4)
    table = rank({"a": [*good, failed], "b": members(4, 1, seed=2)})
    assert (table.members["a"], table.n["a"], table.n["b"]) == (4, 200, 200)
    assert table.score["a"] == pytest.approx(fair_crps(OBSERVED, good))
    assert "1 member of a was set aside" in table.attrs["verdict"]


def test_a_few_survivors_do_not_stand_for_a_run():
    table = rank({"a": [OBSERVED] * 3 + [OBSERVED * np.nan] * 3, "b": members(4)})
    assert table.status["a"] == "failed"
    assert "3 of its 6 members are unusable" in table.reason["a"]


@pytest.mark.parametrize(("noise", "words"), [(0.2, "too alike"), (1, "all its members (20)"), (3, "scatter more")])
def test_spread_against_error(noise, words):
    run = members(20, noise=noise)
    table = rank({"a": run})
    spread = np.sqrt(np.var(run, axis=0, ddof=1).mean() * 21 / 20)
    assert table.spread_ratio["a"] == pytest.approx(spread / rmse(OBSERVED, np.mean(run, axis=0)))
    assert words in table.attrs["verdict"]


def test_a_rank_histogram_shares_the_places_of_equal_values():
    shares = rank_histogram(np.array([0.0, 1, 5]), [np.array([1.0, 1, 1]), np.array([2.0, 2, 2])], None)
    assert shares == pytest.approx([1.5 / 3, 0.5 / 3, 1 / 3])


def test_members_of_distributions_are_pooled():
    rng = np.random.default_rng(0)
    runs = {name: [rng.normal(mean, 1, 300) for _ in range(4)] for name, mean in (("right", 0), ("off", 1))}
    observed = rng.normal(size=400)
    table = rank(runs, observed)
    assert list(table.tied) == [True, False]
    assert table.bias["off"] == pytest.approx(np.mean(runs["off"]) - observed.mean())


def test_error_bars_weight_the_errors():
    bars = pd.Series(np.linspace(0.5, 3, 200), DATES)
    runs = {"early": OBSERVED + 2 * (np.arange(200) < 50), "late": OBSERVED + 3 * (np.arange(200) >= 150)}
    table = rank(runs, uncertainty=bars)
    assert list(table.index) == ["late", "early"]
    assert table.chi2["late"] == pytest.approx((((runs["late"] - OBSERVED) / bars) ** 2).mean())
    assert table.rmse["late"] == pytest.approx(np.sqrt(np.average((runs["late"] - OBSERVED) ** 2, weights=bars**-2)))


@pytest.mark.parametrize(("bar", "words"), [(1.5, "is within observational"), (0.3, "is not within observational")])
def test_within_observational_error(bar, words):
    table = rank({"a": pd.Series(TRUTH, DATES)}, uncertainty=bar)
    assert words in table.attrs["verdict"]
    assert table.attrs["margin"] == pytest.approx(max(bar, 0.2 * OBSERVED.std()), rel=0.01)


def test_error_bars_that_are_missing_or_impossible():
    bars = pd.Series(1.0, DATES)
    assert rank({"a": members(1)[0]}, uncertainty=bars.mask(np.arange(200) < 7)).n["a"] == 193
    for value in (0, -1):
        with pytest.raises(StudyError, match="uncertainty"):
            rank({"a": members(1)[0]}, uncertainty=bars.mask(np.arange(200) == 7, value))


def test_intervals():
    def banded(half):
        return pd.DataFrame({"mean": TRUTH, "low": TRUTH - half, "high": TRUTH + half}, DATES)

    interval = {"lower": "low", "upper": "high", "level": 0.95}
    runs = {"narrow": banded(0.2), "honest": banded(2), "wide": banded(9)}
    table = rank(runs, interval=interval, rank_by="interval_score")
    outside = (np.abs(OBSERVED - TRUTH) - 0.2).clip(lower=0)
    assert table.index[0] == "honest"
    assert (table.coverage["narrow"], table.width["narrow"]) == pytest.approx(((outside == 0).mean(), 0.4))
    assert table.interval_score["narrow"] == pytest.approx(0.4 + 40 * outside.mean())
    assert "holds only" not in table.attrs["verdict"]
    assert '"95%" interval holds only' in rank({"narrow": runs["narrow"]}, interval=interval).attrs["verdict"]


@pytest.mark.parametrize("count", [3, 10])
def test_the_fair_crps_is_that_of_scoringrules(count):
    run = members(count, bias=0.3)
    expected = scoringrules.crps_ensemble(OBSERVED.to_numpy(), np.array(run).T, estimator="fair", backend="numpy")
    assert rank({"a": run}).crps["a"] == pytest.approx(expected.mean(), rel=1e-9)


def test_seeds_with_a_lasting_offset_keep_equal_runs_tied_and_shelter_no_bad_one():
    kept, _ = calibrate_members.kept_and_winners([10] * 8, days=730, draws=150, draws_per_record=10)
    assert kept[:, : calibrate_members.GOOD].mean() >= 0.93
    assert kept[:, calibrate_members.GOOD :].mean() <= 0.05


def test_a_coarse_grid_with_seeds_shows_which_parameter_matters():
    sweep = pd.DataFrame([(k, inert) for k in (1, 2, 3) for inert in (1, 2)], list("abcdef"), ["k", "inert"])
    runs = {name: members(5, bias=2 * (k - 2), seed=seed + 1) for seed, (name, k) in enumerate(sweep.k.items())}
    assert "The score depends on k, and perhaps on inert." in rank(runs, parameters=sweep).attrs["verdict"]


def at_sites(run, sites="xyz"):
    return [pd.DataFrame(dict.fromkeys(sites, each)) for each in run]


def test_a_run_that_is_set_aside_changes_neither_the_measure_nor_the_ties():
    runs = {"a": at_sites(members(6)), "b": at_sites(members(3, 0.5, 0.1, seed=2))}
    observed, columns = at_sites([OBSERVED])[0], ["score", "gap_se", "tied"]
    beside = rank(runs | {"z": at_sites(members(1), "xy")}, observed)
    assert beside.status["z"] == "incomplete"
    pd.testing.assert_frame_equal(beside.loc[["a", "b"], columns], rank(runs, observed)[columns])


def test_a_failed_member_does_not_change_the_measure_in_its_runs_favour():
    narrow = members(2, 0.5, 0.1, seed=2)
    table = rank({"a": members(6), "b": [*narrow, narrow[0] * np.nan]})
    assert (table.attrs["rank_by"], table.attrs["best"]) == ("crps", "a")
    assert table.score["b"] == pytest.approx(fair_crps(OBSERVED, narrow))


def test_a_reference_without_members_counts_on_the_log_scale():
    reference = OBSERVED * 1.001
    table = rank({"a": members(4)}, transform="log", references={"r": reference})
    assert table.score["r"] == pytest.approx(np.log(1.001), rel=1e-6)
    assert table.attrs["references"] == {"r": "ahead"}


def test_seeds_that_only_a_file_name_keeps_apart_stop_the_study():
    sweep = pd.DataFrame({"k": [1, 1, 2, 2], "seed": [1, 2, 1, 2], "file": list("wxyz")}, list("abcd"))
    runs = dict(zip(sweep.index, members(4), strict=True))
    with pytest.raises(StudyError, match="but for `file`, which differs in every row"):
        rank(runs, parameters=sweep)
    assert len(rank(runs, parameters=sweep, replicates="off")) == 4
    assert len(rank(runs, parameters=sweep.assign(seed=[5, 6, 7, 8], file=[0.1, 0.2, 0.3, 0.4]))) == 4


@pytest.mark.parametrize("statistic", ["mean", "sum"])
def test_an_uncertainty_is_aggregated_alike_as_a_number_and_as_a_column(statistic):
    (run,) = members(1)
    errors = (run - OBSERVED)[:"2001-06"].resample("MS").mean()
    for given in 1.2, OBSERVED * 0 + 1.2:
        table = rank({"a": run}, uncertainty=given, aggregate="month", statistic=statistic)
        assert table.chi2["a"] == pytest.approx(np.mean((errors / 1.2) ** 2))


def test_error_bars_do_not_weight_the_coverage():
    precise = np.arange(200) % 4 == 0
    run = pd.DataFrame({"q": OBSERVED + 3 * ~precise}).assign(
        low=lambda at: at.q - 1, high=lambda at: at.q + 1 + precise
    )
    bars, interval = pd.Series(np.where(precise, 0.1, 2), DATES), {"lower": "low", "upper": "high", "level": 0.95}
    table = rank({"a": run}, uncertainty=bars, interval=interval)
    assert (table.coverage["a"], table.width["a"]) == pytest.approx((0.25, 2.25))


def test_each_target_has_its_own_members_error_bars_and_sentences():
    run = {"f": members(5, noise=0.2), "g": members(5, noise=4)}
    table = rank({"a": run}, {"f": OBSERVED, "g": OBSERVED}, uncertainty={"g": OBSERVED * 0 + 0.5})
    assert table.members["a"] == 5
    for words in "show how wrong it is for f", "more than they need to for g", "not within observational error for g":
        assert words in table.attrs["verdict"]


@pytest.mark.parametrize("count", [1, 2])
def test_hopeless_runs_with_few_members_do_not_change_the_measure(count):
    runs = {"honest": members(6), "overconfident": members(6, 0.3, 0.1, seed=2)}
    hopeless = {f"hopeless_{seed}": members(count, 30, seed=seed) for seed in range(3)}
    table, columns = rank(runs | hopeless), ["rank", "score", "tied"]
    assert (table.attrs["rank_by"], table.attrs["best"]) == ("crps", "honest")
    pd.testing.assert_frame_equal(table.loc[list(runs), columns], rank(runs)[columns])


def test_hopeless_runs_with_many_members_do_not_change_the_measure():
    runs = {"a": members(1)[0], "b": members(1, 0.5, seed=2)[0]}
    hopeless = {f"hopeless_{seed}": members(5, 30, seed=seed) for seed in range(3)}
    assert rank(runs | hopeless).score["a"] == pytest.approx(rmse(OBSERVED, [runs["a"]]))


@pytest.mark.parametrize(("stopping", "late_members"), [(1, 3), (2, None), (3, None)])
def test_a_member_that_stops_early_counts_in_the_periods_that_it_covers(stopping, late_members):
    whole, periods = members(4), {"early": ["2001-01", "2001-03"], "late": ["2001-04", "2001-07"]}
    runs = {"a": [each[:"2001-03"] for each in whole[:stopping]] + whole[stopping:]}
    runs |= {"b": members(4, 1, seed=2), "c": members(4, 2, seed=3)}
    scores = simverdict.score(OBSERVED, runs, periods=periods).query("simulation == 'a'").set_index("period")
    assert scores.members["early"] == 4
    assert scores.crps["early"] == pytest.approx(fair_crps(OBSERVED[:90], [each[:90] for each in whole]))
    if late_members:
        assert scores.members["late"] == late_members
        assert scores.crps["late"] == pytest.approx(fair_crps(OBSERVED[90:], [each[90:] for each in whole[1:]]))
    else:
        assert scores.status["late"] != "ranked"


def banded_run(scale, units, bound_units=None):
    def variable(values, unit):
        return xr.DataArray(values * scale, {"date": DATES}, attrs={"units": unit} if unit else {})

    ends = {"low": variable(TRUTH - 1, bound_units), "high": variable(TRUTH + 2, bound_units)}
    return xr.Dataset({"head": variable(TRUTH, units)} | ends)


def test_bounds_are_converted_with_their_values():
    observed = xr.DataArray(OBSERVED, name="head", attrs={"units": "m"})
    mixed = banded_run(100, "cm", "mm")
    mixed["low"], mixed["high"] = (mixed[end].copy(data=mixed[end] * 10) for end in ("low", "high"))
    runs = {"metres": banded_run(1, "m"), "unstated": banded_run(100, "cm"), "mixed": mixed}
    table = rank(runs, observed, interval={"lower": "low", "upper": "high"})
    assert list(table.width) == pytest.approx([3] * 3)
    assert list(table.coverage) == pytest.approx([OBSERVED.between(TRUTH - 1, TRUTH + 2).mean()] * 3)


def test_an_interval_without_a_score_is_said():
    crossed = banded_run(1, "m")
    crossed["low"][5] = 99
    table = rank({"crossed": crossed, "sound": banded_run(1, "m")}, interval={"lower": "low", "upper": "high"})
    assert "The interval of crossed has no score" in table.attrs["verdict"]


@pytest.mark.parametrize("sites", ["x", "xy"])
def test_another_leader_under_mae_is_named_at_any_number_of_sites(sites):
    spiky = OBSERVED + 4.5 * (np.arange(200) % 10 == 0)
    steady = OBSERVED + np.resize([1.0, -1.0], 200)
    observed, *runs = at_sites([OBSERVED, steady, spiky], sites)
    table = rank(dict(zip(("steady", "spiky"), runs, strict=True)), observed)
    assert table.attrs["best"] == "steady"
    assert "spiky is clearly better under MAE" in table.attrs["verdict"]


def test_spread_is_judged_with_the_stated_error_of_the_observations():
    random = np.random.default_rng(0)
    truth, *members = 10 + np.sin(np.arange(400) / 9) + random.normal(0, 0.4, (7, 400))
    observed = truth + random.normal(0, 1, 400)
    table = simverdict.rank(observed, {"honest": members}, compare="paired", uncertainty=1.0)
    expected = np.var(members, axis=0, ddof=1).mean() * 7 / 6 + 1
    assert table.spread_ratio[0] == pytest.approx((expected / np.mean((np.mean(members, 0) - observed) ** 2)) ** 0.5)
    assert "too alike" not in table.attrs["verdict"]
