"""One score over sites, targets and periods, against pandas."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from calibrate_sites import GOOD, kept_by_ties

import simverdict
from simverdict import StudyError

DATES = pd.date_range("2001-01-01", periods=300, name="date")
SCALES = pd.Series([1.0, 10, 300, 3], pd.Index(["a", "b", "c", "d"], name="site"))
WAVE = np.sin(np.arange(300) / 11)[:, None]
WIDE = pd.DataFrame(8 + 2 * WAVE + np.random.default_rng(0).normal(0, 0.5, (300, 4)), DATES, SCALES.index) * SCALES
HALVES = {"first": ("2001-01", "2001-05"), "second": ("2001-06", "2001-12")}


def long(wide):
    return wide.unstack().dropna().rename("flow")


def noisy(error, seed):
    return WIDE + np.random.default_rng(seed).normal(size=WIDE.shape) * np.asarray(error) * SCALES.to_numpy()


RUNS = {"good": noisy(0.5, 1), "as_good": noisy(0.5, 2), "poor": noisy(1, 3), "bad": noisy(3, 4)}


def rank(runs=RUNS, observed=WIDE, function=simverdict.rank, **settings):
    return function(long(observed), {name: long(run) for name, run in runs.items()}, **settings).set_index("simulation")


def relative_errors(run, observed=WIDE):
    return np.sqrt(((run - observed) ** 2).mean() / observed.var(ddof=0) + 0.05**2)


def nse(run):
    return 1 - ((run - WIDE) ** 2).mean() / WIDE.var(ddof=0)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, lambda run: np.exp(np.log(relative_errors(run)).mean())),
        ({"combine": "mean"}, lambda run: relative_errors(run).mean()),
        ({"combine": "median"}, lambda run: relative_errors(run).median()),
        ({"rank_by": "nse"}, lambda run: nse(run).median()),
        ({"rank_by": "nse", "combine": "mean"}, lambda run: nse(run).mean()),
        (
            {"rank_by": "mae"},
            lambda run: np.exp(np.log(np.hypot((run - WIDE).abs().mean() / WIDE.std(ddof=0), 0.05)).mean()),
        ),
        ({"combine": "pooled"}, lambda run: np.sqrt(((run - WIDE) ** 2).to_numpy().mean())),
    ],
)
def test_the_combined_score(settings, expected):
    table = rank(**settings)
    assert table["score"].to_dict() == pytest.approx({name: expected(run) for name, run in RUNS.items()}, rel=1e-10)
    assert set(table.attrs["tied"]) == {"good", "as_good"}
    assert list(table.index[2:]) == ["poor", "bad"]


def test_each_site_is_scored_as_it_would_be_alone():
    scores, table = rank(function=simverdict.score), rank()
    for site in WIDE:
        alone = simverdict.rank(WIDE[site], {name: run[site] for name, run in RUNS.items()}).set_index("simulation")
        columns = [name for name in alone if name in scores]
        pd.testing.assert_frame_equal(scores.loc[scores["site"] == site, columns], alone[columns], check_dtype=False)
    assert table["nse"].to_dict() == pytest.approx({name: nse(run).median() for name, run in RUNS.items()})
    assert table["wins"].to_dict() == (scores["rank"] == 1).groupby("simulation").sum().to_dict()
    assert list(scores.reset_index())[:9] == [
        "simulation",
        "target",
        "site",
        "period",
        "status",
        "reason",
        "rank",
        "tied",
        "n",
    ]


def test_a_flat_line_at_each_site_is_not_close():
    table = rank({"flat": WIDE * 0 + WIDE.mean(), "off": WIDE + 3 * SCALES})
    assert not table["beats_baseline"].any()
    assert "It is not close." in table.attrs["verdict"]


@pytest.mark.parametrize("rank_by", ["rmse", "nse"])
def test_a_run_cannot_win_by_lacking_a_site_and_keeps_its_rows(rank_by):
    runs = RUNS | {"cheat": noisy([0.1, 0.1, 0.1, 9], 5).drop(columns="d")}
    table, scores = rank(runs, rank_by=rank_by), rank(runs, function=simverdict.score, rank_by=rank_by)
    assert table.loc["cheat", ["status", "reason", "wins"]].tolist() == ["incomplete", "It has no values for d.", 3]
    assert scores.loc["cheat", "status"].tolist() == ["ranked"] * 3 + ["incomplete"]
    assert table["score"].dropna().to_dict() == rank(rank_by=rank_by)["score"].to_dict()
    let_in = rank(runs, min_coverage=0.75)
    assert let_in.attrs["best"] == "cheat"
    assert "Too many runs lack d" in let_in.attrs["verdict"]


def test_a_run_gains_nothing_by_an_undefined_score():
    flat = noisy(0.1, 5).assign(a=8.0, b=80.0, c=2400.0)
    assert rank(RUNS | {"flat": flat}, rank_by="kge").index[-1] == "flat"


def test_most_runs_lacking_different_sites_stops_the_study():
    runs = {site: noisy(1, 5).drop(columns=site) for site in "abc"} | {"whole": noisy(2, 6)}
    with pytest.raises(StudyError, match="3 of 4 runs lack a site or target"):
        rank(runs)


def test_constant_and_short_sites_are_left_out_and_counted():
    observed = WIDE.assign(a=1.0, b=WIDE["b"].iloc[:2])
    table = rank(observed=observed)
    assert table.loc["poor", "score"] == pytest.approx(relative_errors(RUNS["poor"])[["c", "d"]].prod() ** 0.5)
    assert [each["site"] for each in table.attrs["left_out"]] == ["a", "b"]
    assert "2 sites could not be scored: a and b." in table.attrs["verdict"]


def test_the_verdict_names_the_site_that_decides():
    table = rank({"even": noisy(0.6, 1), "carried": noisy([0.001, 0.9, 0.9, 0.9], 2)})
    assert (table.attrs["best"], table.attrs["decided_by"]) == ("carried", {"a": "even"})
    assert "first at 1 of the 4 sites" in table.attrs["verdict"]
    assert "Its lead hangs on a: without that, even is clearly ahead." in table.attrs["verdict"]
    assert "Without a it would be 2nd, though still tied for the lead." in rank().attrs["verdict"]
    alone = rank({"good": noisy(0.3, 1), "poor": noisy(0.9, 2)})
    assert "It would also lead without any one site." in alone.attrs["verdict"]


@pytest.mark.parametrize("by_site", [False, True])
def test_one_period_ranks_and_the_others_are_scored_beside_it(by_site):
    overfitted = pd.concat([noisy(0.1, 5)[:"2001-05"], noisy(2, 6)["2001-06":]])
    rows = [(site, period, *span) for site in WIDE for period, span in HALVES.items()]
    periods = pd.DataFrame(rows, columns=["site", "period", "first", "last"]) if by_site else HALVES
    runs = RUNS | {"overfitted": overfitted}
    for period, (first, last) in HALVES.items():
        expected = {
            name: np.exp(np.log(relative_errors(run[first:last], WIDE[first:last])).mean())
            for name, run in runs.items()
        }
        assert rank(runs, periods=periods, rank_on=period)["score"].to_dict() == pytest.approx(expected)
    table = rank(runs, periods=periods)
    assert (table.attrs["best"], table.attrs["periods"]["second"]["leader_rank"]) == ("overfitted", 4)
    assert "It does not keep that lead in second: there it is 4th of 5" in table.attrs["verdict"]
    assert len(rank(runs, function=simverdict.score, periods=periods)) == 5 * 4 * 2


def test_one_series_in_periods_keeps_its_own_measure():
    runs = {name: run["a"] for name, run in RUNS.items()}
    table = simverdict.rank(WIDE["a"], runs, periods=HALVES)
    pd.testing.assert_frame_equal(table, simverdict.rank(WIDE["a"], runs, period=HALVES["first"]))


def test_distributions_are_compared_by_site_and_period():
    scores = rank(function=simverdict.score, compare="distribution", periods=HALVES)
    for (site, period), rows in scores.groupby(["site", "period"], observed=True):
        during = slice(*HALVES[period])
        expected = {name: run.loc[during, site].mean() - WIDE.loc[during, site].mean() for name, run in RUNS.items()}
        assert rows["bias"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"periods": HALVES, "rank_on": "secnd"}, "Did you mean `second`"),
        ({"rank_on": "first"}, "has no `periods`"),
        ({"periods": HALVES | {"later": (2030, 2031)}}, "`later` holds too few observations"),
        ({"targets": {"a": {"confidence": 0.9}}}, "belongs at the top level"),
        ({"targets": {"a": {"rank_by": "kge"}, "b": {}}}, "cannot become one score"),
    ],
)
def test_settings_that_cannot_hold(settings, message):
    with pytest.raises(StudyError, match=message):
        rank(**settings)


def targets_of(wide, factor=1.0):
    return {"flow": long(wide[["a", "b", "c"]]), "level": wide["d"] * factor}


def test_targets_count_by_their_weight_whatever_their_number_of_sites():
    runs = {name: targets_of(run) for name, run in RUNS.items()}
    table = simverdict.rank(targets_of(WIDE), runs, targets={"flow": {}, "level": {"weight": 3}}).set_index(
        "simulation"
    )
    expected = {
        name: np.exp(np.log(relative_errors(run)) @ [1 / 12, 1 / 12, 1 / 12, 3 / 4]) for name, run in RUNS.items()
    }
    assert table["score"].to_dict() == pytest.approx(expected)
    assert table["rmse"].isna().all()
    lacking = simverdict.rank(targets_of(WIDE), runs | {"cheat": {"flow": targets_of(WIDE)["flow"]}})
    assert lacking.set_index("simulation").loc["cheat", "status"] == "incomplete"


def test_datasets_and_wide_frames_give_the_same():
    def dataset(wide):
        return xr.Dataset(
            {"flow": (("date", "site"), wide), "level": ("date", wide["d"])}, {"date": DATES, "site": list(wide)}
        )

    def frames(wide):
        return {"flow": wide, "level": wide["d"]}

    tables = [
        simverdict.rank(form(WIDE), {name: form(run) for name, run in RUNS.items()}) for form in (dataset, frames)
    ]
    pd.testing.assert_frame_equal(*tables)
    assert (tables[0].attrs["targets"], tables[0].attrs["sites"]) == (["flow", "level"], list(WIDE))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("settings", [{}, {"combine": "mean"}, {"rank_by": "nse"}])
def test_units_the_order_of_sites_and_a_bad_run_change_no_order(seed, settings):
    rng = np.random.default_rng(seed)
    runs = {f"r{number}": noisy(rng.uniform(0.3, 1.5, 4), number) for number in range(6)}

    def ranked(runs, form):
        table = simverdict.rank(form(WIDE), {name: form(run) for name, run in runs.items()}, **settings)
        return table.set_index("simulation")[["score", "tied"]].drop("awful", errors="ignore")

    plain, factor = ranked(runs, targets_of), 10.0 ** rng.uniform(-6, 6)
    renamed = dict(zip("abc", rng.permutation(list("xyz")), strict=True))
    pd.testing.assert_frame_equal(plain, ranked(runs, lambda wide: targets_of(wide, factor)))
    pd.testing.assert_frame_equal(
        plain, ranked(runs, lambda wide: targets_of(wide) | {"flow": long(wide[[*renamed]].rename(columns=renamed))})
    )
    pd.testing.assert_series_equal(plain["score"], ranked(runs | {"awful": noisy(50, 9)}, targets_of)["score"])


@pytest.mark.parametrize(
    "name",
    [
        "12 sites, correlation 0.8, unequal records",
        "A series and a grid",
        "Median NSE of 12 sites, correlation 0.8, unequal records",
    ],
)
def test_ties_keep_equally_good_runs_and_drop_worse_ones(name):
    kept = kept_by_ties(name, 50)
    assert kept[:, :GOOD].mean() >= 0.93
    assert kept[:, GOOD:].mean() <= 0.03
