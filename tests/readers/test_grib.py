"""GRIB's values stand at the times for which they are valid."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from simverdict.data import dates
from simverdict.data.field import Hints
from simverdict.errors import InputError
from simverdict.readers.formats import file_parts
from simverdict.readers.source import Source


def read(path, **options):
    return {part.name: part.load() for part in file_parts(path, Source(path="-", **options), Hints())}


def days(field):
    axis = field.coords.axis("time") or next(axis for axis in field.coords.fixed if axis.step)
    return [dates.spell(stamp, "day") for stamp in axis.labels]


def grib(path, messages, edition=2):
    """Each message is of 2 × 3 cells that hold its position in the file."""
    eccodes = pytest.importorskip("eccodes")
    grid = {"Ni": 3, "Nj": 2, "iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 1}
    grid |= {"latitudeOfFirstGridPointInDegrees": 51, "latitudeOfLastGridPointInDegrees": 50}
    grid |= {"longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 2}
    with path.open("wb") as file:
        for position, keys in enumerate(messages):
            message = eccodes.codes_grib_new_from_samples(f"regular_ll_sfc_grib{edition}")
            for key, value in (grid | {"dataDate": 20200101, "dataTime": 0} | keys).items():
                eccodes.codes_set(message, key, value)
            eccodes.codes_set_values(message, np.full(6, float(position)))
            eccodes.codes_write(message, file)
            eccodes.codes_release(message)
    return path


@pytest.mark.parametrize("edition", [1, 2])
def test_forecasts_stand_at_their_valid_times_and_leave_no_index(tmp_path, edition):
    messages = [{"dataDate": start, "step": step} for start in (20200101, 20200102) for step in (24, 48)]
    path = grib(tmp_path / "a", messages, edition)
    with pytest.raises(InputError, match="are valid at 2020-01-03"):
        read(path)
    for where, values in (({"step": 48}, [1, 3]), ({"time": "2020-01-02"}, [2, 3])):
        field = read(path, where=where)[None]
        assert days(field) == ["2020-01-03", "2020-01-04"]
        assert_allclose(field.values, np.repeat(values, 6))
    assert list(tmp_path.iterdir()) == [path]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cut short"):
        read(path, where={"step": 24})


def test_a_total_is_of_the_day_that_it_covers(tmp_path):
    def totals(*ranges):
        return grib(tmp_path / "a.grib2", [{"stepType": "accum", "stepRange": each} for each in ranges])

    field = read(totals("0-24", "24-48"))[None]
    assert (days(field), field.statistic) == (["2020-01-01", "2020-01-02"], "sum")
    with pytest.raises(InputError, match="overlap"):
        read(totals("0-24", "0-48"))


def test_totals_from_several_starts_are_of_the_days_that_they_cover(tmp_path):
    def totals(*ranges):
        starts = (20200101, 20200103)
        messages = [{"dataDate": at, "stepType": "accum", "stepRange": each} for at in starts for each in ranges]
        return grib(tmp_path / "a.grib2", messages)

    field = read(totals("0-24", "24-48"))[None]
    assert (days(field), field.statistic) == ([f"2020-01-0{day}" for day in range(1, 5)], "sum")
    assert_allclose(field.values, np.repeat(range(4), 6))
    with pytest.raises(InputError, match="overlap"):
        read(totals("0-24", "0-48"))


def test_a_name_on_several_kinds_of_level_is_told_apart(tmp_path):
    path = grib(tmp_path / "a.grib2", [{}, *({"typeOfLevel": "isobaricInhPa", "level": each} for each in (850, 500))])
    with pytest.raises(InputError, match="`surface/t`, `isobaricInhPa/t`"):
        read(path, variable="t")
    assert_allclose(read(path, variable="isobaricInhPa/t", where={"isobaricInhPa": 500})[None].values, [2] * 6)


def test_without_the_extra_its_name_is_given(tmp_path, monkeypatch):
    (path := tmp_path / "a.grib").write_bytes(b"GRIB\0\0\0\2")
    monkeypatch.setitem(sys.modules, "cfgrib", None)
    monkeypatch.delitem(sys.modules, "simverdict.readers.grib", raising=False)
    with pytest.raises(InputError, match=r"simverdict\[grib\]"):
        read(path)


def test_real_files_give_the_values_that_eccodes_does(public):
    pytest.importorskip("cfgrib")
    expected = pd.read_csv(public / "grib/expected.csv").sort_values("valid_time")
    for (name, start), rows in expected.groupby(["file", "start"]):
        fields = read(public / "grib/runs" / name, by="number", where={"time": start.replace("T", " ")})
        assert set(fields) == set(map(str, rows.member))
        for member, own in rows.groupby("member"):
            values = fields[str(member)].values.reshape(len(own), -1)
            found = np.column_stack([values.mean(1), values.min(1), values.max(1)])
            assert_allclose(found, own[["mean", "min", "max"]], rtol=1e-5)
            ends = pd.to_datetime(own.valid_time) - pd.DateOffset(months=int("seasonal" in name))
            assert days(fields[str(member)]) == ends.dt.strftime("%Y-%m-%d").tolist()
