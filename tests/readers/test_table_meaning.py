"""What a table states is used, and no row, column or code passes for another."""

import datetime

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simverdict.errors import StudyError


def workbook(study, rows, formats):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for row in book.active.iter_rows(min_row=2):
        for cell, shown in zip(row, formats, strict=True):
            cell.number_format = shown
    book.save(path := study.path("xlsx"))
    return path


@pytest.mark.parametrize("name", ["x", "Depth", "z (m)", "week", "t"])
def test_a_position_is_the_key(study, name):
    study.observe(f"{name},u\n1,5\n2,6\n4,8\n")
    assert_array_equal(study.run(f"u,{name}\n8,4\n6,2\n0,3\n5,1\n").values, [5, 6, 8])


def test_a_position_is_found_in_other_units(study):
    study.observe("x (m),u,v\n1,5,0\n2,6,0\n4,8,0\n", variable="u")
    assert_array_equal(study.run("cm,m/s\nx,u\n400,8\n200,6\n100,5\n").values, [5, 6, 8])


@pytest.mark.parametrize(
    ("header", "keys"),
    [
        ("chainage", ["1.5", "2.5", "7"]),
        ("well", "cab"),
        ("x,y", ["0,1", "1,1", "1,2"]),
        ("", ["1990", "1991", "1995"]),
    ],
)
def test_a_column_that_could_pair_both_sides_is_never_ignored(study, header, keys):
    rows = [f"{key},{value}\n" for key, value in zip(keys, [5, 8, 6], strict=True)]
    table, reverse = (f"{header},u\n" + "".join(order) for order in (rows, rows[::-1]))
    for compare in ("auto", "paired"):
        study.observe(table, variable="u", compare=compare)
        with pytest.raises(StudyError, match=r"Both the observations and the runs.*`key`"):
            study.runs(reverse, variable="u")
    assert_array_equal(study.run(table, variable="u").values, [5, 8, 6])
    study.observe(table, variable="u", compare="distribution")
    assert not study.run(reverse, variable="u").aligned
    study.observe(table, variable="u")
    assert not study.run("u\n1\n2\n").aligned


def test_an_index_of_dates_is_not_matched_with_one_of_row_numbers(study):
    study.observe(",q\n2020-01-01,1\n2020-01-02,2\n2020-01-03,4\n")
    assert_array_equal(study.run(",Date,q\n0,2020-01-01,5\n1,2020-01-02,6\n2,2020-01-03,7\n").values, [5, 6, 7])


def test_of_two_columns_of_dates_one_must_be_named(study):
    table = "issued,taken,read,q\n" + "".join(f"2019-12-01,2020-01-0{d},2020-01-0{d + 1},{d}\n" for d in (1, 2, 3))
    with pytest.raises(StudyError, match=r"`taken`, `read` could date a row. Set `key`"):
        study.observe(table)
    assert study.observe(table, key="read").describe_point(0) == "2020-01-02"
    assert_array_equal(study.run(table).values, [1, 2, 3])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("date,time", "2020-01-{d},{h:02d}:00"),
        ("date,hour", "2020-01-{d},{h}"),
        ("year,month,day,hour", "2020,1,{d},{h}"),
    ],
)
def test_hours_from_1_to_24_end_their_steps(study, header, row):
    rows = "".join(row.format(d=d, h=h) + f",{d}\n" for d in (29, 30, 31) for h in range(1, 25))
    observed = study.observe(f"{header},q\n{rows}", aggregate="day")
    assert (observed.values.tolist(), observed.describe_point(0)) == ([29, 30, 31], "2020-01-29")


@pytest.mark.parametrize(
    ("name", "zones"),
    [
        ("tz_cd", ["CDT", "CDT", "CST", "CST"]),
        ("utc_offset", ["-5", "-5", "-6", "-6"]),
        ("tz", ["-05:00", "-05:00", "-06:00", "-06:00"]),
        ("timezone", ["America/Chicago"] * 4),
    ],
)
def test_a_column_of_zones_counts(study, name, zones):
    rows = (f"2023-11-05 0{h}:00,{zone},{i}\n" for i, (h, zone) in enumerate(zip("0112", zones, strict=True)))
    study.observe(f"datetime,{name},q\n" + "".join(rows))
    run = "time,q\n" + "".join(f"2023-11-05T0{h}:00Z,{h}\n" for h in range(4, 10))
    assert_array_equal(study.run(run).values, [5, 6, 7, 8])
    assert_array_equal(study.run(run.replace("Z", "").replace("time", "time (UTC)")).values, [5, 6, 7, 8])


def test_a_zone_with_several_meanings_must_be_stated(study):
    table = "time,tz,q\n" + "".join(f"2023-01-01 1{h}:00,CST,{h}\n" for h in range(3))
    with pytest.raises(StudyError, match=r"`CST`.*`timezone`"):
        study.observe(table)
    assert study.observe(table, timezone="+08:00").describe_point(0) == "2023-01-01 02:00:00"


def test_a_sheet_with_a_date_and_a_time_in_separate_cells(study):
    rows = [[datetime.date(2020, 1, 1), hour / 24, hour] for hour in (0, 7, 23, 24)]
    observed = study.observe(workbook(study, [["Date", "Time", "q"], *rows], ["yyyy-mm-dd", "h:mm", "0"]))
    assert [observed.describe_point(i)[8:16] for i in range(4)] == ["01 00:00", "01 07:00", "01 23:00", "02 00:00"]


def test_a_cell_that_shows_a_percentage_is_in_percent(study):
    rows = [["year", "humidity"], [2000, 0.57], [2001, 0.07], [2002, 1]]
    for table in (workbook(study, rows, ["0", "0.0%"]), "year,humidity\n2000,57%\n2001,7 %\n2002,100%\n"):
        observed = study.observe(table)
        assert (observed.values.tolist(), observed.units) == ([57, 7, 100], "%")
    assert_allclose(study.observe(workbook(study, rows, ["0", '0.00"%"'])).values, [0.57, 0.07, 1])


@pytest.mark.parametrize("cells", [["5.9", "<2.2", "<2.2"], ["<2.2"] * 3, ["ND", "ND", "3"]])
def test_another_column_never_stands_in_for_a_censored_one(study, cells):
    table = "year,no3,temp\n" + "".join(f"200{i},{cell},1{i}\n" for i, cell in enumerate(cells))
    with pytest.raises(StudyError, match=f"Set `variable`.*`{cells[1]}`"):
        study.observe(table)


@pytest.mark.parametrize("first", ["<0.1,<0.2", "ND,ND", "bdl,0.3"])
def test_a_first_row_of_censored_values_is_data(study, first):
    with pytest.raises(StudyError, match=f"Row 1 .*`{first.partition(',')[0]}`"):
        study.observe(f"site,no3,po4\nA,{first}\nB,1,2\nC,2,3\nD,4,1\n", variable="no3", key="site")


@pytest.mark.parametrize("names", ["0,1,base", "0,1,2", "1,2,3", "0.5,1.5,2.5"])
def test_a_header_may_be_numbers(study, names):
    rows = "h1,1.5,2.5,3.5\nh2,2.5,3.5,4.5\nh3,4.5,5.5,6.5\n"
    study.observe("obsnme,obsval\nh1,1\nh2,2\nh3,4\n", key="obsnme")
    assert [run.part for run in study.runs(f"obsnme,{names}\n{rows}", columns="*")] == names.split(",")


def test_no_row_is_dropped_silently(study):
    with pytest.raises(StudyError, match=r"Row 1 .*`\(3.25\)`"):
        study.observe("depth\n(3.25)\n(2)\n1\n2\n4\n")
    assert "2 rows that began with `#`" in study.observe("well,q\n#1,5\na,1\nb,2\n#2,6\n# a note\nc,4\n").notes[0]
    assert study.observe("Place,Values\nsite,q\na,1\nb,2\nc,4\n", variable="q").values.tolist() == [1, 2, 4]


def test_a_commented_header_may_name_gauges_by_number(study):
    table = "# date,02GA010,04159492\n" + "".join(f"2011-01-0{d},{d},{2 * d}\n" for d in (1, 2, 3))
    assert study.observe(table, variable="04159492").values.tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("low", "high", "code", "size"),
    [(-5500, -500, -9999, 1), (-10900, -500, -9999, 1), (-2000, 0, -999, 30), (0, 40, 9999, 2), (-20, 30, -99, 1)],
)
def test_an_undeclared_code_is_never_a_value(study, low, high, code, size):
    values = np.random.default_rng(0).uniform(low, high, 500)
    values[:size] = code
    np.save(path := study.path("npy"), values)
    with pytest.raises(StudyError, match=f"Set `missing: {code}`"):
        study.observe(path)
    assert study.observe(path, missing=code).values.size == 500 - size
    assert study.observe(path, missing="none").values.size == 500


def test_whole_depths_may_equal_a_code(study):
    depths = np.random.default_rng(0).integers(-1500, 1000, 50_000)
    np.save(path := study.path("npy"), depths)
    assert_array_equal(study.observe(path).values, depths)
