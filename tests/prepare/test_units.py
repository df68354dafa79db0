"""Units as their fields mean them. The factors are by definition."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from prepare.test_time import series

from simverdict.data import units
from simverdict.data.field import Coordinates, Field
from simverdict.errors import InputError
from simverdict.prepare.quantity.conversion import in_observed_units


def converted(have, want, **facts):
    field = Field(Coordinates.keyless(1), np.ones(1), "v", "", have, **facts)
    return in_observed_units(field, replace(field, units=want), totals=False).values[0]


@pytest.mark.parametrize(
    ("have", "want", "expected"),
    [
        *(
            (text, "mm/day", 86400)
            for text in ("kg m-2 s-1", "kgm-2s-1", "kg/m2/s", "kg/m2s", "kg m**-2 s**-1", "mms-1")
        ),
        *((text, "m/s", 1) for text in ("ms-1", "ms^-1", "m s⁻¹", "m.s-1", "m/sec")),
        *((text, "degC", -272.15) for text in ("degree Kelvin", "degrees_K", "°K", "deg K", "kelvin")),
        *((text, "m/yr", 1e-3) for text in ("mm/a", "mm a-1", "mm/y", "m/ka", "km/Ma", "mm w.e./a", "cm/decade")),
        ("mph", "m/s", 0.44704),
        ("kph", "m/s", 1 / 3.6),
        ("mm/3h", "mm/day", 8),
        ("m3s-1", "cfs", 0.3048**-3),
        ("m of water equivalent", "kg m-2", 1000),
        ("kg/s", "m3/s", 1e-3),
        ("deg F", "°C", -31 / 1.8),
        ("psu", "1", 1),
        ("ppt", "PSU", 1),
        ("ppt", "ppb", 1e-3),
        ("g/kg", "kg kg-1", 1e-3),
        ("mg/kg", "ppm", 1),
        ("m3 m-3", "%", 100),
        ("rad", "deg", 180 / np.pi),
    ],
)
def test_conversions(have, want, expected):
    assert converted(have, want) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("have", "want"),
    [("degree", "%"), ("kg/kg", "mol/mol"), ("kg kg-1", "ppm"), ("ppt", "1"), ("s", "Hz"), ("mm", "mm/day")],
)
def test_misreadings_are_refused(have, want):
    with pytest.raises(InputError, match="convert"):
        converted(have, want)


def test_what_the_file_says_of_the_quantity_counts():
    assert converted("degF", "K", difference=True) == pytest.approx(5 / 9)
    assert converted("K", "degC", difference=True) == 1
    assert converted("0.001", "1", standard_name="sea_water_salinity") == 1
    assert converted("0.001", "1") == 0.001
    for name in ("surface_snow_thickness", "soil_carbon_content"):
        with pytest.raises(InputError):
            converted("kg m-2", "m", standard_name=name)


def test_a_word_in_a_header_is_not_taken_for_units():
    assert [units.guessed(text) for text in ("a", "observed", "mm/a")] == [None, None, "mm/a"]


def test_each_month_and_year_has_its_own_length(study):
    rates = series("2000-01-01", 1096, "D").abs()
    totals = rates.resample("MS").sum()
    study.observe(totals.to_csv(), units="mm/month", aggregate="month")
    for run in (rates, rates.resample("MS").mean()):
        assert_allclose(study.run(run.to_csv(), units="mm/d").values, totals)
    study.observe(rates.to_csv(), units="mm/day", aggregate="year")
    assert_allclose(study.run(totals.to_csv(), units="mm month-1").values, rates.resample("YS").mean())
    assert_allclose(study.run(totals.resample("YS").sum().to_csv(), units="mm/a").values, rates.resample("YS").mean())


@pytest.mark.parametrize("observed_units", ["mm", "mm/month"])
def test_rates_add_up_to_amounts(study, observed_units):
    amounts = series("2001-01-01", 360, "6h").abs()
    totals = amounts.resample("MS").sum()
    observed = study.observe(totals.to_csv(), units=observed_units, aggregate="month", statistic="sum")
    assert observed.units == "mm"
    assert_allclose(observed.values, totals)
    for run, unit in ((amounts / 21600, "kg m-2 s-1"), (amounts / 10, "cm"), (amounts.resample("D").sum(), "mm/day")):
        assert_allclose(study.run(run.to_csv(), units=unit).values, totals)


def test_the_study_overrides_the_units_of_a_file(study):
    assert study.observe(pd.Series([1, 2, 3], name="z (ft)").to_csv(index=False), units="m").units == "m"
