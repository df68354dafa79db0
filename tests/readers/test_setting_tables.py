"""The tables of periods, parameters and site coordinates are read as any other table is."""

import pandas as pd
import pytest

from simverdict.errors import StudyError
from simverdict.readers.source import TableSource
from simverdict.study.periods import Periods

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
