"""The tables of periods, parameters and site coordinates are read as any other table is."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from studies import TRUTH, noisy, run_rules, series_study, write_study

import simverdict
from simverdict.errors import StudyError
from simverdict.readers.source import TableSource
from simverdict.report.plot_data.site_coordinates import read_coordinates
from simverdict.study.periods import Periods
from simverdict.study.row_names import runs_of_rows

TABLE = pd.DataFrame(
    {
        "Site": ["Avon", "avon", "Wye"],
        "Period": ["Cal", "val", "cal"],
        "First": pd.to_datetime(["2000-01-02", "2000-04-01", "2000-02-01"]),
        "Last": pd.to_datetime(["2000-03-31", "2000-06-05", "2000-03-01"]),
    }
)
AVON = {"Cal": ("2000-01-02", "2000-03-31"), "val": ("2000-04-01", "2000-06-05")}


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y%m%d", "xlsx", None]
)
def test_periods_in_any_spelling_and_case(tmp_path, spelling):
    path = tmp_path / "periods.xlsx"
    if spelling == "xlsx":
        TABLE.to_excel(path)
    else:
        TABLE.to_csv(path, sep=";", date_format=spelling, index=False)
    periods = Periods(path if spelling else TABLE.set_index("Site"))
    assert periods.names == ["Cal", "val"]
    assert periods.at("AVON") == periods.at("Avon") == AVON
    assert periods.at("Wye") == {"Cal": ("2000-02-01", "2000-03-01")}


def test_periods_keep_their_precision(tmp_path):
    rows = "a,p,1990,Mar 2000\nb,p,0.5,250000\nc,p,13/01/2000 06:30,14/01/2000\nA,p,2001,2002-02\n"
    (path := tmp_path / "periods.csv").write_text(f"site,period,first,last\n{rows}")
    periods = Periods(path)
    spans = [("1990", "2000-03"), ("0.5", "250000"), ("2000-01-13 06:30:00", "2000-01-14"), ("2001", "2002-02")]
    assert [periods.at(site)["p"] for site in "abcA"] == spans


def test_periods_take_the_keys_of_a_source(tmp_path):
    (path := tmp_path / "periods.csv").write_text(
        "Avon,cal,01/02/2000,01/03/2000,new\nAvon,cal,13/01/2001,13/01/2002,old\n"
    )
    keys = {"path": str(path), "names": ["site", "period", "first", "last", "split"], "where": {"split": "new"}}
    with pytest.raises(StudyError, match=r"`periods`.*Row 1 of column `first`.*`date_order`"):
        Periods(TableSource(**keys))
    assert Periods(TableSource(**keys, date_order="dmy")).at("Avon") == {"cal": ("2000-02-01", "2000-03-01")}


def test_a_study_takes_its_tables_as_sources_and_follows_their_keys(tmp_path):
    pd.DataFrame({"Site": ["a"], "Longitude (deg)": ["1,5"], "Latitude (deg)": ["50,25"]}).to_csv(
        tmp_path / "sites.csv", sep=";", index=False
    )
    assert read_coordinates(TableSource(path=str(tmp_path / "sites.csv"))) == ({"a": [1.5, 50.25]}, True)
    (tmp_path / "periods.csv").write_text("site,period,first,last\nA,Cal,01/02/2001,01/04/2001\n")
    (tmp_path / "design.csv").write_text("run;k;batch\nRUN_1;1,234;1\nRun_2.csv;-1;1\nrun_2;7;2\n")
    (tmp_path / "runs").mkdir()
    TRUTH.rename("a").to_csv(tmp_path / "observed.csv")
    for error in (1, 2):
        noisy(error).rename("a").to_csv(tmp_path / f"runs/run_{error}.csv")
    settings = (
        "periods: {{path: periods.csv, date_order: {}}}\nrank_on: CAL\nsite_coordinates: {{path: sites.csv}}\n"
        "parameters: {{path: design.csv, decimal: comma, missing: -1, where: {{batch: 1}}}}"
    )
    for order, days in (("dmy", 60), ("mdy", 3)):
        study = write_study(tmp_path, settings.format(order), "{path: observed.csv, site_columns: a}")
        if days < 10:
            study.write_text(study.read_text().replace("decimal: comma", "decimal: point"))
        ranking = run_rules(study).ranking.sort_index()
        assert ranking.n.tolist() == [days, days]
        assert_allclose(ranking.k, [1.234 if days > 10 else 1234, np.nan])


@pytest.mark.parametrize(
    ("periods", "said"),
    [({"a": 1990}, "^`periods` is `1990`, but should be a list"), ({"path": "a", "dateorder": "dmy"}, "`date_order`")],
)
def test_a_faulty_setting_is_told_as_what_it_was_meant_for(periods, said):
    with pytest.raises(StudyError, match=said):
        simverdict.rank(TRUTH, {"run": noisy(1)}, periods=periods)


def test_case_counts_only_where_it_tells_runs_apart():
    labels = ["A", "a", "out/B.csv", "C", "dd"]
    assert runs_of_rows(labels, ["a", "b", "c", "Dd", "dD"]) == {"a": "a", "out/B.csv": "b", "C": "c"}


@pytest.mark.parametrize("aggregate", [None, "month"])
def test_a_percentage_of_uncertainty_is_of_each_value(tmp_path, aggregate):
    observed, run = TRUTH[:"2001-06"], noisy(1)[:"2001-06"]
    ours, theirs = (each.resample("MS").mean() if aggregate else each for each in (observed, run))
    expected = (((theirs - ours) / (0.05 * ours)) ** 2).mean()
    ranking = simverdict.rank(observed, {"run": run}, uncertainty="5%", aggregate=aggregate)
    assert ranking.chi2.iloc[0] == pytest.approx(expected)
    series_study(tmp_path, errors=[1])
    pd.DataFrame({"flow": observed, "sd (%)": 5}).to_csv(tmp_path / "observed.csv")
    source = "{path: observed.csv, variable: flow, uncertainty: sd}"
    results = run_rules(write_study(tmp_path, f"aggregate: {aggregate}" if aggregate else "", source))
    assert results.ranking.chi2.iloc[0] == pytest.approx(expected)
