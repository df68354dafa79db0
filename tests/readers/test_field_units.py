"""Units as the fields write them give the factor that their definitions do, or are refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simverdict.data import units
from simverdict.data.unit_text import as_rate
from simverdict.errors import InputError

GALLON, SURVEY_FOOT = 231 * 0.0254**3, 1200 / 3937
THOUSANDS = ["10³ m³", "1000 m3", "1,000 m3", "10^3 m^3", "10**3 m**3", "×10³ m³", "x1000 m3", "1e3 m3", "1000m3"]
MILLIONS = ["Mm3", "Mm³", "MCM", "10⁶ m³", "million m3", "Millions of cubic metres", "hm3", "10^6 M3", "GL"]
SURVEY_FEET = ["US survey foot", "US survey feet", "ftUS", "us-ft", "Foot_US", "US_survey_foot"]


@pytest.mark.parametrize(
    ("have", "want", "expected"),
    [
        *((text, "m3", 1e3) for text in THOUSANDS),
        *((text, "m3", 1e6) for text in MILLIONS),
        *((text, "m", SURVEY_FOOT) for text in SURVEY_FEET),
        *((text, "K", 273.25) for text in ("0.1 °C", "0.1°C", "tenths of degrees C", "degC/10", "0.1 C")),
        *((text, "mm", 0.1) for text in ("0.1 mm", "tenths of mm", "mm/10", "10⁻¹ mm", "tenth of a millimetre")),
        *((text, "m3/day", 1e6 * GALLON) for text in ("Mgal/d", "MGD", "MGAL/DAY", "million gallons per day")),
        *((text, "L/s", 1e3) for text in ("M3/S", "M3/s", "M**3 S-1", "M3/SEC", "cubic meters per second")),
        *((text, "g m-2 d-1", 86_400e3) for text in ("kg C m-2 s-1", "kgC/m2/s", "kgCm-2s-1", "kg(N) m-2 s-1")),
        ("0.1 degF", "degC", (0.1 - 32) / 1.8),
        ("1/10 mm", "mm", 0.1),
        ("Mha", "Mkm2", 0.01),
        ("MAF", "kaf", 1e3),
        ("kWh/m2", "MJ/m2", 3.6),
        ("Mm3/day", "m3/s", 1e6 / 86_400),
        ("Mm-1", "km-1", 1e-3),
        ("km3", "Mm3", 1e3),
        ("Sv", "m3/s", 1e6),
        ("Sv", "mSv", 1e3),
        ("Sv", "rem", 100),
        ("gal", "cm/s2", 1),
        ("gpm", "L/min", 1e3 * GALLON),
        ("gpm", "km", 1e-3),
        ("kt", "m/s", 1852 / 3600),
        ("kt C/yr", "Mt C/yr", 1e-3),
        ("1000 ac-ft", "ft3", 43_560e3 * (SURVEY_FOOT / 0.3048) ** 3),
        ("1000 cfs", "ft3/s", 1e3),
        ("MM/DAY", "m/d", 1e-3),
        ("W/M2", "kW/m2", 1e-3),
        ("MG/L", "g/m3", 1),
        ("ML/d", "m3/d", 1e3),
        ("mS/cm", "S/m", 0.1),
        ("µM", "mmol m-3", 1),
        ("mm H2O/s", "mm/h", 3600),
        ("PgC/yr", "Gt C/yr", 1),
        ("tC/ha", "g C m⁻²", 100),
        ("µmol CO₂ m-2 s-1", "gC m-2 d-1", 12.011e-6 * 86_400),
        ("umolCO2 m-2 s-1", "mol m-2 s-1", 1e-6),
        ("kg CO2", "kg C", 12.011 / 44.009),
        ("mg/L as NO3", "mg NO3-N/L", 14.007 / 62.004),
        ("kg N2O", "kg N", 2 * 14.007 / 44.013),
        ("mmol N m-3", "mg N/L", 0.014007),
    ],
)
def test_a_spelling_converts_by_its_definition(have, want, expected):
    assert units.guessed(have) == have
    converted = units.convert(np.ones(1), have, want)[0]
    assert_allclose(converted, expected, rtol=1e-6)
    assert_allclose(units.convert(converted, want, have)[0], 1, rtol=1e-9)


@pytest.mark.parametrize(
    ("have", "want", "cause"),
    [
        ("kg N/ha", "kg C/ha", "one is of N, and the other of C"),
        ("kg CH4", "kg CO2", "one is of CH4"),
        ("t CO2e", "t CO2", "one is of CO2e"),
        ("m2/gC", "m2/kg DM", "one is of per C"),
        ("kg CO2 m-2", "kg m-2", "may be of CO2 or of C"),
        ("kg C m-2", "mm", "do not convert"),
        ("degC*10", "degC", "not understood"),
        ("m3 x 10^6", "m3", "not understood"),
        ("106 m3", "m3", "not understood"),
        ("cells/mL", "cells/L", "not understood"),
        ("MG/D", "m3/s", "not understood"),
    ],
)
def test_units_that_leave_a_doubt_are_refused(have, want, cause):
    assert units.guessed(have) == have
    with pytest.raises(InputError, match=cause):
        units.convert(np.ones(1), have, want, "water")


def test_a_total_keeps_its_substance():
    amounts = [as_rate(rate)[0] for rate in ("kg CO2/d", "gC/s")]
    assert_allclose(units.convert(np.ones(1), *amounts)[0], 12_011 / 44.009)
    assert units.differ("kg C", "kg CO2")


@pytest.mark.parametrize(
    "text",
    ["10 m", "2 m", "0.1 m", "1000 hPa", "1000 yr", "100 kg/ha", "10-20 cm", "1e-3", "2020", "2020/21", "n/a", "w/o"],
)
def test_a_level_or_a_label_in_a_header_is_no_unit(text):
    assert units.guessed(text) is None
