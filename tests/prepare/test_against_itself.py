"""One record, written twice at random intervals, statistics, units and calendars, equals itself or is refused."""

import os
import re
from functools import cache
from typing import NamedTuple

import cftime
import numpy as np
import pandas as pd
import xarray as xr
from numpy.testing import assert_allclose

from simverdict.prepare.runs import Fault

DRAWS = int(os.environ.get("SIMVERDICT_DRAWS", 60))
SINCE, DAYS = "hours since 2003-01-01", 4 * 360
CALENDARS = ["standard", "standard", "noleap", "360_day", "all_leap", "julian"]
RATES = {"mm/h": 1, "mm/day": 24, "kg m-2 s-1": 1 / 3600, "in/d": 24 / 25.4}  # of 1 mm an hour
AMOUNTS = {"mm": 1, "kg m-2": 1, "m": 1e-3, "in": 1 / 25.4}
METHODS = {
    "mean": "time: mean",
    "sum": "area: mean time: sum",
    "max": "time: maximum (interval: 1 hour)",
    "min": "time: minimum",
    "mean of daily max": "time: maximum within days time: mean over days",
}
CAUSES = (
    r"straddle|cannot be made from|do not convert|`aggregate|begin (by|as on)|no value at any|covers \d|fall between"
)


class Writing(NamedTuple):
    """How one side is written."""

    intervals: str
    statistic: str
    units: str
    table: bool


@cache
def days_of(calendar):
    """The month and the day of the month of each day."""
    days = cftime.num2date(np.arange(DAYS + 1) * 24, SINCE, calendar)
    return np.array([[day.month, day.day] for day in days]).T


def edges(kind, calendar, rng):
    """The hours at which intervals of a kind begin and end."""
    month, day = days_of(calendar)
    midnights = np.arange(DAYS + 1) * 24
    at = {
        **{f"{hours} hours": np.arange(0, DAYS * 24 + 1, hours) for hours in (1, 3, 6, 12)},
        **{f"{days} days": midnights[rng.integers(days) :: days] for days in (1, 5, 7, 8, 14, 28)},
        "days from 09:00": midnights[:-1] + 9,
        "weeks from 09:00": midnights[rng.integers(7) : -1 : 7] + 9,
        "dekads": midnights[np.isin(day, [1, 11, 21])],
        "months": midnights[day == 1],
        "months from the 16th": midnights[day == 16],
        "quarters": midnights[(day == 1) & (month % 3 == 1)],
        "seasons": midnights[(day == 1) & (month % 3 == 0)],
        "winters": midnights[(day == 1) & np.isin(month, [3, 12])][1:],
        "years": midnights[(day == 1) & (month == 1)],
        "water years": midnights[(day == 1) & (month == rng.choice([4, 7, 10]))],
        "samplers by day": np.sort(rng.choice(midnights, rng.choice([30, 100, 400]), replace=False)),
        "samplers by hour": np.sort(rng.choice(DAYS * 24, rng.choice([30, 400]), replace=False)),
    }[kind]
    bounds = np.column_stack([at[:-1], at[1:]])
    if kind == "winters":
        return bounds[::2]
    return bounds[rng.uniform(size=len(bounds)) < 0.8] if kind.startswith("samplers") else bounds


FINE = ["1 hours", "3 hours", "6 hours", "1 days"]
KINDS = [
    *FINE,
    *("12 hours", "5 days", "7 days", "8 days", "14 days", "28 days", "days from 09:00", "weeks from 09:00", "dekads"),
    *("months", "months from the 16th", "quarters", "seasons", "winters", "years", "water years"),
    *("samplers by day", "samplers by hour"),
]


def taken(hourly, bounds, statistic):
    if statistic == "mean of daily max":
        return np.array([hourly[first:stop].reshape(-1, 24).max(axis=1).mean() for first, stop in bounds])
    reducer = {"max": np.maximum, "min": np.minimum}.get(statistic, np.add)
    found = reducer.reduceat(np.append(hourly, 0), bounds.reshape(-1))[::2]
    return found / np.diff(bounds)[:, 0] if statistic == "mean" else found


def write(study, hourly, calendar, kind, statistic, rng, *, may_be_table=True, on_map=None):
    """Return a file of the record, and how it is written."""
    bounds = edges(kind, calendar, rng)
    statistic = "max" if statistic == "mean of daily max" and (bounds % 24).any() else statistic
    factors = AMOUNTS if statistic == "sum" else RATES
    units = str(rng.choice(list(factors)))
    values = taken(hourly, bounds, statistic) * factors[units]
    may_be_table &= on_map is None and calendar == "standard" and statistic == "mean"
    if may_be_table and len(bounds) < 2000 and rng.uniform() < 0.6:
        first, last = (pd.Timestamp("2003") + pd.to_timedelta(hours, "h") for hours in bounds.T)
        if not (bounds % 24).any() and rng.uniform() < 0.7:
            last -= pd.Timedelta(days=1)
        elif not (bounds % 24).any():
            first, last = (times.strftime("%Y-%m-%d %H:%M") for times in (first, last))
        table = pd.DataFrame({"start_date": first, "end_date": last, f"rain ({units})": values})
        return study.file(table.to_csv(index=False)), Writing(str(kind), str(statistic), units, True)
    stamps = bounds[:, 0] + rng.choice([0, 0.5, 1]) * np.diff(bounds)[:, 0]
    data = xr.Dataset(
        {
            "rain": ("time", values, {"units": units, "cell_methods": METHODS[statistic]}),
            "edges": (("time", "two"), bounds[:, :: rng.choice([1, 1, -1])].astype(float)),
        },
        {"time": ("time", stamps, {"units": SINCE, "calendar": calendar, "bounds": "edges"})},
    )
    if on_map is not None:
        methods = f"{on_map.cell_methods} {METHODS[statistic].removeprefix('area: mean ')}"
        data["rain"] = (data.rain * on_map).assign_attrs(units=units, cell_methods=methods)
    if rng.uniform() < 0.2:
        data = data.isel(time=slice(None, None, -1))
    return study.netcdf(data), Writing(str(kind), str(statistic), units, False)


def two_maps(rng):
    """A pattern on a coarse grid and on a fine one, as means or as totals of each cell."""
    method = rng.choice(["mean", "sum"])
    fine = xr.DataArray(rng.uniform(1, 2, (4, 4)), [("y", np.arange(4) * 10.0), ("x", np.arange(4) * 10.0)])
    coarse = getattr(fine.coarsen(y=2, x=2), method)()
    return [each[:: rng.choice([1, -1])].assign_attrs(cell_methods=f"area: {method}") for each in (coarse, fine)]


def outcome(study, seed):
    """Return the cause for which a draw is refused, or None if it is compared and equal."""
    rng = np.random.default_rng(seed)
    calendar, hourly = rng.choice(CALENDARS), rng.gamma(2, size=DAYS * 24) * np.repeat(rng.gamma(2, size=DAYS), 24)
    statistic = rng.choice(["mean", "sum", *METHODS])
    coarse, fine = two_maps(rng) if seed % 6 == 0 else (None, None)
    observed, ours = write(study, hourly, calendar, rng.choice(KINDS), statistic, rng, on_map=coarse)
    kind = rng.choice([rng.choice(FINE), rng.choice(FINE), rng.choice(KINDS), ours.intervals])
    # A table cannot say which statistic it holds, so it meets only means and totals.
    other = rng.choice([statistic, rng.choice(["mean", "sum"] if ours.table else list(METHODS))])
    run, theirs = write(
        study, hourly, calendar, kind, other, rng, may_be_table=statistic in ("mean", "sum"), on_map=fine
    )
    drawn = f"seed {seed}, {calendar}: {ours} against {theirs}"
    values = study.observe(observed, regrid=None if fine is None else "average").values
    (found,) = study.runs(run)
    if isinstance(found, Fault):
        assert re.search(CAUSES, found.reason), f"{drawn}: {found.reason}"
        can_be_made = theirs.intervals == "1 hours" != ours.intervals and theirs.statistic in (
            ours.statistic,
            "mean",
            "sum",
        )
        assert not can_be_made, f"{drawn}: {found.reason}"
        return f"{drawn}: {found.reason}"
    present = ~np.isnan(found.values)
    assert present.any(), drawn
    assert_allclose(found.values[present], values[present], rtol=1e-9, err_msg=drawn)
    return None


def test_a_series_or_field_equals_itself_or_is_refused_with_the_cause(study):
    refusals = [outcome(study, seed) for seed in range(DRAWS)]
    assert refusals.count(None) > DRAWS / 3
