"""The report of a study with several sites, targets or periods."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from report.reports import PERIODS, InMemory, gauges

from simverdict.errors import StudyError
from simverdict.report.group_table import group_table
from simverdict.report.in_memory import make_report
from simverdict.report.methods import write_methods
from simverdict.report.plot_data.scores import pareto_set
from simverdict.report.plot_data.site_coordinates import read_coordinates

SITES = {"gaps", "leaders", "portrait", "site_scores", "site_1_series", "site_1_diagnostics_1", "site_2_series"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("few_sites", SITES | {"periods", "portrait_2", "site_map"}),
        ("two_targets", SITES | {"trade_off", "site_3_series"}),
        ("sites_as_distributions", {"portrait", "site_scores", "site_1_densities", "site_2_densities"}),
    ],
)
def test_the_figures_suit_the_study(report_of, name, expected):
    assert set(report_of(name).drawings) == expected


def test_the_portrait_holds_each_sites_relative_error(report_of):
    observed, runs = gauges(6)
    observed = observed.drop(columns="gauge 2").loc[:"2001-04"]
    ratios = [((run.reindex_like(observed) - observed) ** 2).mean() / observed.var(ddof=0) for run in runs.values()]
    np.testing.assert_allclose(report_of("few_sites").context.plot_data.scores.terms, np.sqrt(np.add(ratios, 0.05**2)))


def test_the_page_names_the_sites_that_it_shows_and_those_left_out(report_of):
    report = report_of("few_sites")
    assert "m1 is the closest of 4 runs in calibration" in report.text
    assert "Where the best run does worst: gauge 6" in report.text
    assert "gauge 2 in validation: Its usable observations are constant" in report.text
    assert "No coordinates were given for gauge 6." in report.text
    shown = report.context.site.views.track.layers["observed"]
    np.testing.assert_allclose(shown, gauges(6)[0].loc[:"2001-04", "gauge 6"])


def test_a_site_shows_the_overall_leader_even_where_another_run_is_first(tmp_path):
    observed, runs = gauges(4, runs=2)
    runs["m1"]["gauge 1"] += 4
    report = InMemory(tmp_path, observed, runs)
    site = report.context.site
    assert (report.context.names[0], site.label, report.context.plot_data.scores.first[0, 0]) == (
        "m1",
        "gauge 1",
        False,
    )
    np.testing.assert_allclose(site.views.track.layers["run"], runs["m1"]["gauge 1"])


def test_pooled_sites_are_not_averaged_into_one_series(tmp_path):
    observed, runs = gauges(3)
    site = InMemory(tmp_path, observed, runs, combine="pooled").context.site
    assert site.views.track.place == site.leaders[0].residuals.place == "gauge 3"
    np.testing.assert_allclose(site.views.track.layers["observed"], observed["gauge 3"])


def test_one_site_has_its_periods_side_by_side(report_of):
    report = report_of("two_periods")
    (period,) = report.context.plot_data.periods
    assert (period.name, report.drawings["periods"].title) == ("calibration", "Validation against calibration")
    np.testing.assert_allclose(period.scores, [1, 2, 3], rtol=0.15)


def test_every_site_has_its_scores_in_every_period(report_of):
    observed, runs = gauges(6)
    table = group_table(report_of("few_sites").context)
    for row, run in enumerate(runs.values()):
        shown = pd.DataFrame(table.lines[row], columns=[each.title for each in table.columns])
        assert len(shown) == 10
        for _, line in shown.iterrows():
            truth = observed.loc[slice(*PERIODS[line["Period"]]), line["Site"]]
            squares = ((run[line["Site"]] - truth) ** 2).mean()
            rmse, nse = (float(line[name].replace("−", "-").replace(",", "")) for name in ("RMSE", "NSE"))
            assert rmse == pytest.approx(squares**0.5, rel=0.006)
            assert nse == pytest.approx(1 - squares / truth.var(ddof=0), abs=0.006)


def test_the_pareto_set_is_the_runs_that_none_dominates(report_of):
    random = np.random.default_rng(0)
    for _ in range(50):
        points = random.integers(0, 6, (12, 2)).astype(float)
        free = [at for at, own in enumerate(points) if not ((points <= own).all(1) & (points < own).any(1)).any()]
        assert sorted(pareto_set(*points.T)) == free
    named = report_of("two_targets").drawings["trade_off"].caption.partition("that is ")[2].partition(".")[0]
    assert set(named.replace(" and", ",").split(", ")) == {"m1", "m2", "m3"}


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("few_sites", ["600 observations at 5 sites between 2001-01-01 and 2001-04-30", "validation (2001-05 to"]),
        ("many_sites", ["the median of Kling-Gupta", "sites counting equally"]),
        ("two_targets", ["For flow, only values in January, February and March", "weekly maxima", "2 for flow"]),
    ],
)
def test_the_methods_cover_sites_targets_and_periods(report_of, name, said):
    methods = write_methods(report_of(name).context, "1.0")
    assert [words for words in said if words not in methods] == [], methods


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,x,y\na,1,2", "needs the columns `site`"),
        ("site,x,y\na,1,north", "of column `y` holds `north`"),
        ("site,x,y\na,1,\nb,2,3", "the `y` of `a` is empty"),
        ("site,longitude,latitude\na,40,-105", "off the globe"),
        ("site,x,y\na,1,2\na,1,3", "two rows that differ"),
    ],
)
def test_a_bad_table_of_coordinates_is_refused(tmp_path, table, message):
    (tmp_path / "sites.csv").write_text(table)
    with pytest.raises(StudyError, match=message):
        read_coordinates(tmp_path / "sites.csv")


def test_so_is_one_of_other_sites(tmp_path):
    pd.DataFrame({"site": ["well"], "x": [1], "y": [2]}).to_csv(tmp_path / "sites.csv", index=False)
    with pytest.raises(StudyError, match="no row of the table names a site"):
        make_report(InMemory(tmp_path, *gauges(2), site_coordinates=tmp_path / "sites.csv").scorecard)


def test_a_report_in_a_notebook_leaves_its_plots_alone(report_of):
    with matplotlib.rc_context({"font.size": 31}):
        report = make_report(report_of("sites_as_distributions").scorecard)
        assert matplotlib.rcParams["font.size"] == 31
    assert "31px" not in report.html
    assert report._repr_html_().count("<") == 2
