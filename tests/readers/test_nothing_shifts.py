"""No row, column or site of a table moves or vanishes, however the table was saved."""

import csv
import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simverdict.data import dates
from simverdict.data.field import Hints
from simverdict.errors import InputError
from simverdict.readers.formats import file_parts
from simverdict.readers.source import Source

NAN = np.nan
DAILY = {"start": "2020-01-01", "step": "day"}


def read(study, content, **options):
    return next(part.load() for part in file_parts(study.file(content), Source(path="-", **options), Hints()))


def times(field):
    return [dates.spell(stamp, "instant")[:16].replace("T", " ") for stamp in field.coords.axis("time").labels]


def sheet_of(study, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path := study.path("xlsx"))
    return path


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("gap", ["", " ", '""', "---", "NA"])
def test_an_empty_cell_in_one_column_keeps_its_place(study, ending, gap):
    values = np.random.default_rng(len(ending + gap)).uniform(1, 9, 30).round(2)
    values[[1, 7, 8, 28]] = NAN
    rows = [gap if np.isnan(value) else str(value) for value in values]
    for header in (["flow"], []):
        for last in ([], [""], ["", "", ""]):
            assert_array_equal(read(study, ending.join(header + rows + last), **DAILY).values, values)


def test_an_empty_row_keeps_its_place_only_without_a_key(study):
    assert_array_equal(read(study, "a,b\n1,2\n,\n3,4\n\n5,6\n,\n", variable="b").values, [2, NAN, 4, 6])
    assert_array_equal(read(study, "year,b\n2001,2\n,\n2002,4\n").values, [2, 4])
    assert_array_equal(read(study, sheet_of(study, [["q"], [1], [None], [3], [4]])).values, [1, NAN, 3, 4])
    book = sheet_of(study, [["a", "b"], [1, 2], [], [3, 4], [5, 6]])
    assert_array_equal(read(study, book, variable="b").values, [2, NAN, 4, 6])


@pytest.mark.parametrize("text", ["q\n\n1\n2\n4\n", "q\n1\n\n2\n\n4\n\n"])
def test_empty_rows_that_may_be_spacing_are_not_dated(study, text):
    assert_array_equal(read(study, text).values, [1, 2, 4])
    with pytest.raises(InputError, match=r"empty.*NA"):
        read(study, text, **DAILY)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_quoted_remarks_are_split_as_by_the_csv_module(study, separator):
    rng = np.random.default_rng(3)
    pieces = ['"', "\n", "\r\n", separator, "ice", " ", "#", "x" * 500]
    for _ in range(25):
        text = io.StringIO()
        rows = [(f"2020-01-{day:02d}", "a" + "".join(rng.choice(pieces, 4)), day + 0.5) for day in range(1, 9)]
        csv.writer(text, delimiter=separator).writerows([("date", "remark", "flow"), *rows])
        assert_array_equal(read(study, text.getvalue()).values, np.arange(1, 9) + 0.5)


def test_merged_cells_fill_their_rows_and_leave_titles_alone(study):
    index = pd.MultiIndex.from_product([["Avon", "Wye"], pd.date_range("2020", periods=3)], names=["site", "date"])
    pd.Series(np.arange(6.0), index, name="flow").to_excel(path := study.path("xlsx"))
    field = read(study, path, key=["site", "date"])
    assert field.coords.shape == (2, 3)
    assert_array_equal(field.values, range(6))
    rows = [["Flows"], ["date", "flow"], [None, "m3/s"], ["2020-01-01", 5], ["2020-01-02"], ["2020-01-03", 7]]
    field = read(study, sheet_of(study, rows, ["A1:B1", "A2:A3", "B4:B5"]))
    assert (field.variable, field.units, field.values.tolist()) == ("flow", "m3/s", [5, 5, 7])


@pytest.mark.parametrize("number", [27, 31, 57, 58])
def test_the_built_in_dates_of_east_asian_workbooks(study, number):
    book = openpyxl.Workbook()
    book.active.append(["日付", "flow"])
    for day in range(3):
        book.active.append([(datetime.date(2020, 1, 30) - datetime.date(1899, 12, 30)).days + day, day])
        cell = book.active.cell(day + 2, 1)
        cell.number_format = "0"
        cell._style.numFmtId = number
    book.save(path := study.path("xlsx"))
    assert [time[:10] for time in times(read(study, path))] == ["2020-01-30", "2020-01-31", "2020-02-01"]


@pytest.mark.parametrize(
    "text",
    [
        "Date(dd:mm:yyyy),Time(hh:mm:ss),q\n01:02:2020,12:00:00,1\n01:02:2020,12:30:00,2\n",
        "Date (MM/DD/YYYY),Time,q\n02/01/2020,12:00,1\n02/01/2020,12:30,2\n",
        "Datum;Zeit;q\nTT.MM.JJJJ;hh:mm;m\n01.02.2020;12:00;1\n01.02.2020;12:30;2\n",
        "TIMESTAMP_START,TIMESTAMP_END,q\n202002011200,202002011230,1\n202002011230,202002011300,2\n",
        "obs_time,q\n202002011200,1\n202002011230,2\n",
    ],
)
def test_dates_are_read_as_their_header_says(study, text):
    assert times(read(study, text)) == ["2020-02-01 12:00", "2020-02-01 12:30"]


@pytest.mark.parametrize("first", ["YYYY-MM-DD HH:MM:SS", "when", "date"])
def test_a_comment_of_gauge_numbers_is_a_header(study, first):
    rows = "2020-01-01,1,2\n2020-01-02,3,4\n"
    field = read(study, f"# {first},0415,0416\n{rows}", site_columns="0*")
    assert field.coords.axes[0].labels.tolist() == ["0415", "0416"]
    assert read(study, f"# 2019-12-31,7,8\n{rows}", variable="3").values.tolist() == [2, 4]


@pytest.mark.parametrize("flagged", ["{} e", "{}*", "E{}", "({})", "{} (est.)"])
def test_a_column_whose_every_value_is_flagged_is_not_passed_over(study, flagged):
    text = "date,Avon,Wye\n" + "".join(f"2020-01-0{day},{day},{flagged.format(day + 0.5)}\n" for day in (1, 2, 3))
    for options in ({"site_columns": "*"}, {}):
        with pytest.raises(InputError, match="`Wye`"):
            read(study, text, **options)


def test_a_column_of_words_among_sites_is_named(study):
    field = read(study, "date,Avon,Wye\n2020-01-01,1,Dry\n2020-01-02,2,Dry\n", site_columns="*")
    assert field.notes == ("Not taken as sites, as they hold no numbers: `Wye`.",)


@pytest.mark.parametrize("name", ["sim_{}", "sim{}_q", "sim-{}", "sim_{}.5", "sim2_{}"])
def test_numbered_columns_of_a_row_go_by_their_numbers(study, name):
    def row(numbers):
        return f"run,{','.join(map(name.format, numbers))}\na,{','.join(map(str, numbers))}\n"

    for numbers in (sorted(range(12), key=str), np.random.default_rng(0).permutation(12)):
        assert_array_equal(read(study, row(numbers), rows="sim*", **DAILY).values, range(12))
    with pytest.raises(InputError, match="skip from"):
        read(study, row([0, 1, 3, 4]), rows="sim*", **DAILY)


def test_a_column_of_units_states_each_rows_own(study):
    def table(*labels, header="flow,unit"):
        return f"year,{header}\n" + "".join(f"{2000 + i},2,{label}\n" for i, label in enumerate(labels))

    assert read(study, table("m3/s", "m3/s", "")).units == "m3/s"
    assert read(study, table("m3/s", "m3/s"), units="L/s").units == "L/s"
    assert read(study, table("m", "m", header="flow (L/s),Units")).units == "L/s"
    assert read(study, table("m,L/s", "m,L/s", header="flow,stage_unit,flow_unit")).units == "L/s"
    assert read(study, table("m,3,L/s", header="stage,unit,flow,unit"), variable="flow").units == "L/s"
    assert read(study, table("sand", "clay")).units is None
    mixed = read(study, table("m3/s", "L/s", "cfs"))
    assert mixed.units == "m3/s"
    assert_allclose(mixed.values, [2, 0.002, 2 * 0.3048**3])
    assert read(study, table("m3/s", "m", "m"), where={"unit": "m"}).units == "m"
    for labels in (("m3/s", "m"), ("m3/s", "L/s", ""), ("m3/s", "buckets")):
        with pytest.raises(InputError, match="not units of one kind"):
            read(study, table(*labels))
