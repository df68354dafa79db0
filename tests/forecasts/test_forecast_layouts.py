"""Forecasts in every layout are compared at their valid times, lead by lead."""

import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from forecast_data import LEADS, STARTS, by_lead, forecast, long_table, observations
from numpy.testing import assert_allclose
from studies import run_rules, write_study

import simverdict
from simverdict.data import dates
from simverdict.errors import StudyError
from simverdict.readers.forecasts.slots import start_in_path
from simverdict.readers.source import Source

OBSERVED, AT_SITES = observations(), observations(sites=["Aa", "Bb"])
NAMED = "issued: init, lead: lead"


def with_cf_names(run):
    hours = ("step", run["lead"].values * 24, {"standard_name": "forecast_period", "units": "hours"})
    run = run.rename(init="time", lead="step").assign_coords(step=hours)
    run["time"].attrs["standard_name"] = "forecast_reference_time"
    return run


def by_valid_time(run):
    one = long_table(run.assign_coords(lead=run["lead"].values))
    return one.set_index([name for name in ("member", "site", "valid_date") if name in one])["t"]


def netcdf(run, folder):
    run.to_netcdf(folder / "a.nc")
    return f"runs/*, {NAMED}", 1


def cf(run, folder):
    with_cf_names(run).to_netcdf(folder / "a.nc")
    return "runs/*", 24


def zarr(run, folder):
    pytest.importorskip("zarr")
    with_cf_names(run).to_zarr(folder / "a.zarr", consolidated=False)
    return "runs/*", 24


def starts_by_valid_times(run, folder):
    long_table(run).set_index([*run.dims[:-2], "init", "valid_date"])["t"].to_xarray().to_netcdf(folder / "a.nc")
    return "runs/*, issued: init", 1


def valid_times_by_leads(run, folder):
    long_table(run).set_index([*run.dims[:-2], "valid_date", "lead"])["t"].to_xarray().to_netcdf(folder / "a.nc")
    return "runs/*, lead: lead, step: day", 1


def records(run, folder):
    run.stack(record=["init", "lead"]).reset_index("record").to_netcdf(folder / "a.nc")
    return f"runs/*, {NAMED}", 1


def netcdf_for_each_start(run, folder):
    for start in STARTS:
        run.sel(init=start, drop=True).to_netcdf(folder / f"a_{start:%Y%m%d%H}.nc")
    return "'runs/{run}_{issued}.nc'", 1


def cf_for_each_start(run, folder):
    for at, start in enumerate(STARTS):
        own = by_valid_time(run.isel(init=[at])).to_xarray().rename(valid_date="time")
        began = (), start, {"standard_name": "forecast_reference_time"}
        own.assign_coords(reftime=began).to_netcdf(folder / f"a_{at}.nc")
    return "'runs/{run}_*.nc'", 1


def netcdf_for_each_fortnight(run, folder):
    for at in (0, 15):
        with_cf_names(run.isel(init=slice(at, at + 15))).to_netcdf(folder / f"a_{at}.nc")
    return "'runs/{run}_*.nc'", 24


def csv_for_each_start(run, folder):
    for at, start in enumerate(STARTS):
        by_valid_time(run.isel(init=[at])).rename_axis(index={"valid_date": "date"}).to_csv(
            folder / f"{start:%F}-a.csv"
        )
    return r"'runs/{issued,\d+-\d+-\d+}-{run}.csv'", 1


def long_csv(run, folder):
    long_table(run).drop(columns="valid_date").sample(frac=1, random_state=0).to_csv(folder / "a.csv", index=False)
    return f"runs/*, {NAMED}, step: day", 1


def parquet_without_leads(run, folder):
    long_table(run).drop(columns="lead").to_parquet(folder / "a.parquet")
    return "runs/*, issued: init", 1


LAYOUTS = [netcdf, cf, zarr, starts_by_valid_times, valid_times_by_leads, records, netcdf_for_each_start]
LAYOUTS += [cf_for_each_start, netcdf_for_each_fortnight, csv_for_each_start, long_csv, parquet_without_leads]


def study(folder, source, settings="", observed=OBSERVED):
    observed.to_dataframe().to_csv(folder / "observed.csv")
    key = ", key: [site, date]" if "site" in observed.dims else ""
    return run_rules(write_study(folder, settings, f"{{path: observed.csv{key}}}", f"{{path: {source}}}"))


@pytest.fixture
def runs(tmp_path):
    (tmp_path / "runs").mkdir()
    return tmp_path / "runs"


@pytest.mark.parametrize(
    "layout, members", [*((each, 3) for each in LAYOUTS), (netcdf, 0), (cf_for_each_start, 0), (csv_for_each_start, 0)]
)
def test_every_layout_gives_the_same_scores(runs, layout, members):
    observed = AT_SITES if members else OBSERVED
    run = forecast(observed, [1, 2, 3], members)
    source, hours = layout(run, runs)
    scores = study(runs.parent, source + ", member: member" * bool(members), observed=observed).table("scores")
    assert scores["lead"].tolist() == list(LEADS * hours) * (2 if members else 1)
    assert set(scores["n"]) == {STARTS.size}
    assert_allclose(scores["score"], by_lead(observed, run), rtol=1e-9)


def test_dimensions_may_come_in_any_order():
    run = forecast(AT_SITES, members=3)
    orders = {str(at): run.transpose(*dims) for at, dims in enumerate(list(itertools.permutations(run.dims))[::5])}
    scores = simverdict.score(AT_SITES, orders, issued="init", member="member")
    for _, own in scores.groupby("simulation"):
        assert_allclose(own["score"], by_lead(AT_SITES, run), rtol=1e-9)


def test_a_notebook_takes_durations_and_long_tables():
    run = forecast(OBSERVED, members=3)
    table = long_table(run).drop(columns="valid_date").assign(lead=lambda own: pd.to_timedelta(own["lead"], "D"))
    runs = {"durations": run.assign_coords(lead=LEADS.astype("m8[D]").astype("m8[ns]")), "days": run, "table": table}
    scores = simverdict.score(OBSERVED, runs, issued="init", lead="lead", member="member")
    assert scores.attrs["lead_unit"] == "hour"
    for _, own in scores.groupby("simulation"):
        assert own["lead"].tolist() == [24, 48, 96]
        assert_allclose(own["score"], by_lead(OBSERVED, run), rtol=1e-9)


def test_values_are_read_one_lead_at_a_time_where_they_do_not_fit(runs, monkeypatch):
    monkeypatch.setattr("simverdict.prepare.forecasts.HELD", 0)
    run = forecast(AT_SITES, members=3)
    source, _ = netcdf_for_each_fortnight(run, runs)
    scores = study(runs.parent, f"{source}, member: member", observed=AT_SITES).table("scores")
    assert_allclose(scores["score"], by_lead(AT_SITES, run), rtol=1e-9)


def hub(runs):
    """Two teams' weekly samples, numbered through each file, beside quantiles. One lacks a place in one week."""
    weeks = pd.date_range("2020-02-08", periods=12, freq="7D", name="init")
    observed = observations(120, ["01", "US"]).isel(date=slice(2, None, 7))
    made = {}
    for team, error in (("good", 1), ("poor", 3)):
        made[team] = forecast(observed, error, 4, weeks, np.array([0, 7, 14]), seed=error)
        table = long_table(made[team]).sort_values(["init", "site", "member"])
        for start, own in table.groupby("init"):
            samples = pd.DataFrame(
                {"reference_date": start, "target": "cases", "horizon": own["lead"] // 7, "location": own["site"]}
                | {"target_end_date": own["valid_date"], "output_type": "sample", "value": own["t"]}
                | {"output_type_id": own["site"] + own["member"].astype(str)}
            )
            quantiles = samples.assign(output_type="quantile", output_type_id=0.5, value=0).drop_duplicates()
            (runs / team).mkdir(exist_ok=True)
            pd.concat([samples, quantiles]).to_csv(runs / team / f"{start:%F}-{team}.csv", index=False)
    return observed, made


def test_a_hub_keeps_samples_as_members(runs):
    observed, made = hub(runs)
    observed = observed.rename("value")
    source = "'runs/{run}/*.csv', issued: reference_date, lead: horizon, member: output_type_id"
    typed = min(runs.glob("good/*.csv"))
    typed.write_text(typed.read_text().replace(",sample,", ", sample ,", 1))
    results = study(runs.parent, f"{source}, where: {{output_type: sample, target: cases}}", observed=observed)
    assert (results.summary["best"], results.summary["lead_unit"]) == ("good", "week")
    for team, own in results.table("scores").groupby("simulation"):
        assert (own["lead"].tolist(), set(own["members"])) == ([0, 1, 2] * 2, {4})
        assert_allclose(own["crps"], by_lead(observed, made[team]), rtol=1e-9)
    with pytest.raises(StudyError, match="`quantile` are no samples"):
        study(runs.parent, source, observed=observed)


def test_one_table_may_hold_many_models_with_other_leads(runs):
    made = {"long": forecast(OBSERVED, 1, 3), "short": forecast(OBSERVED, 2, 3, leads=LEADS[:2])}
    pd.concat(long_table(run).assign(model=name) for name, run in made.items()).to_csv(runs / "a.csv", index=False)
    results = study(runs.parent, "runs/a.csv, issued: init, by: model, member: member")
    for name, own in results.table("scores").groupby("simulation"):
        assert_allclose(own["crps"], by_lead(OBSERVED, made[name])[:2], rtol=1e-9)
    assert "No run was judged at 4 days, which short lacks" in results.summary["verdict"]


@pytest.mark.parametrize("together", [True, False])
def test_grib_needs_no_settings(runs, together):
    eccodes = pytest.importorskip("eccodes")
    days, run = STARTS[:5], forecast(OBSERVED, starts=STARTS[:5])
    grid = {"Ni": 2, "Nj": 2, "iDirectionIncrementInDegrees": 1, "jDirectionIncrementInDegrees": 1}
    grid |= {"latitudeOfFirstGridPointInDegrees": 1, "latitudeOfLastGridPointInDegrees": 0}
    grid |= {"longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 1}
    for start, lead in itertools.product(days, LEADS.tolist()):
        message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
        for key, value in (grid | {"dataDate": int(f"{start:%Y%m%d}"), "dataTime": 0, "step": 24 * lead}).items():
            eccodes.codes_set(message, key, value)
        eccodes.codes_set_values(message, np.full(4, float(run.sel(init=start, lead=lead))))
        with (runs / f"a_{0 if together else start.day}.grib2").open("ab") as file:
            eccodes.codes_write(message, file)
        eccodes.codes_release(message)
    OBSERVED.expand_dims(lat=[1.0, 0.0], lon=[0.0, 1.0]).assign_attrs(units="K").to_netcdf(runs.parent / "observed.nc")
    results = run_rules(write_study(runs.parent, "", "observed.nc", "'runs/{run}_*.grib2'"))
    assert results.table("scores")["lead"].tolist() == list(LEADS * (24 if together else 1))
    assert_allclose(results.table("scores")["rmse"], by_lead(OBSERVED, run), rtol=1e-5)


def test_months_are_those_of_the_calendar_and_monthly_starts_need_not_be_monthly_values():
    starts = pd.date_range("2001-01-01", periods=24, freq="MS")
    for unit, times in (
        ("months", pd.date_range("2001", periods=30, freq="MS")),
        ("days", pd.date_range("2001", "2003")),
    ):
        observed = pd.Series(np.random.default_rng(0).normal(size=times.size), times)
        exact = [observed[starts + pd.DateOffset(**{unit: lead})].to_numpy() for lead in (0, 3)]
        run = xr.DataArray(exact, {"lead": ("lead", [0, 3], {"units": unit}), "init": starts})
        scores = simverdict.score(observed, {"a": run}, issued="init")
        assert (scores["n"].tolist(), scores["rmse"].tolist()) == ([24, 24], [0, 0])


def test_hourly_leads_meet_hourly_observations_but_make_no_daily_means():
    observed = pd.Series(np.random.default_rng(0).normal(size=800), pd.date_range(STARTS[0], periods=800, freq="h"))
    for hours in ([24, 48], [6, 12, 18, 24]):
        exact = [observed[STARTS + pd.Timedelta(hours=lead)].to_numpy() for lead in hours]
        run = xr.DataArray(exact, {"lead": ("lead", hours, {"units": "h"}), "init": STARTS.values})
        assert simverdict.score(observed, {"a": run}, issued="init")["rmse"].tolist() == [0] * len(hours)
    with pytest.raises(StudyError, match="would join values of different forecasts"):
        simverdict.rank(observed, {"a": run}, issued="init", aggregate="day")


def test_a_total_is_of_the_day_between_its_leads():
    run = forecast(OBSERVED, 0).assign_attrs(cell_methods="lead: sum")
    run = run.assign_coords(lead=("lead", LEADS + 1, {"units": "days", "bounds": "edges"})).to_dataset()
    run = run.assign_coords(edges=(("lead", "ends"), np.column_stack([LEADS, LEADS + 1])))
    assert simverdict.score(OBSERVED, {"a": run}, issued="init")["rmse"].tolist() == [0, 0, 0]


def test_one_start_and_a_restarted_simulation_are_plain_series(runs):
    for at in (0, 20):
        piece = OBSERVED[at : at + 20].rename(date="time")
        began = (), piece["time"].values[0], {"standard_name": "forecast_reference_time"}
        (piece + 1).assign_coords(reftime=began).to_netcdf(runs / f"restarted_{at}.nc")
    one = forecast(OBSERVED, 0, starts=OBSERVED.indexes["date"][:1], leads=np.arange(40))
    with_cf_names(one).to_netcdf(runs / "once_0.nc")
    results = study(runs.parent, "'runs/{run}_*.nc'")
    assert "lead" not in results.table("scores") and "skilful_until" not in results.summary
    assert_allclose(results.ranking["rmse"][["once", "restarted"]], [0, 1], atol=1e-9)


def test_analyses_single_maps_and_soil_horizons_are_no_forecasts():
    months = pd.date_range("2001", periods=40, freq="MS").values
    monthly = OBSERVED.rename(date="time").assign_coords(time=months)
    analyses = with_cf_names(monthly.rename(time="init").expand_dims(lead=[0])).assign_coords(
        valid_time=("time", months)
    )
    scores = simverdict.score(monthly, {"analyses": analyses, "soil": monthly.assign_coords(horizon=2)})
    assert scores["rmse"].tolist() == [0, 0] and "lead" not in scores
    grid = xr.DataArray(np.arange(12.0).reshape(3, 4), {"y": [0.0, 1, 2], "x": [0.0, 1, 2, 3]})
    began = (), months[0], {"standard_name": "forecast_reference_time"}
    run = grid.assign_coords(start=began, time=months[2], step=months[2] - months[0])
    assert simverdict.rank(grid.assign_coords(time=months[2]), {"a": run})["rmse"].tolist() == [0]
    with pytest.raises(StudyError, match="It is at `valid time` 2001-03-01"):
        simverdict.rank(grid.assign_coords(time=months[0]), {"a": run})


def test_observations_that_are_a_forecast_stand_at_their_valid_times():
    observed = with_cf_names(forecast(OBSERVED, 0))
    assert simverdict.rank(observed, {"a": OBSERVED})["rmse"].tolist() == [0]


@pytest.mark.parametrize(
    "write, source, message",
    [
        (lambda run: run.to_netcdf, "", "If `init` is the start, give its source `issued: init` and `lead: lead`"),
        (lambda run: run.isel(lead=1).to_netcdf, "", "looks like the lead of a forecast"),
        (lambda run: run.to_netcdf, ", lead: lead", "nothing says when each forecast started"),
        (lambda run: run.assign_coords(lead=LEADS).to_netcdf, f", {NAMED}", "has no unit. Give its source a `step`"),
        (lambda run: run.drop_vars("lead").to_netcdf, ", issued: init", "nothing says when each value is valid"),
        (lambda run: run.isel(lead=1).to_dataframe().to_csv, ", variable: t", "looks like the lead of a forecast"),
        (lambda run: run.to_dataframe().to_csv, ", variable: t, duplicates: mean", "looks like the lead"),
    ],
)
def test_a_lead_that_cannot_be_placed_stops_the_study(runs, write, source, message):
    write(forecast(OBSERVED))(runs / "a")
    with pytest.raises(StudyError, match=message) as stop:
        study(runs.parent, f"runs/*{source}")
    assert str(stop.value).startswith("runs/a: ")


def test_dates_that_are_said_to_be_valid_times_and_lead_the_metal_are_read_as_they_are(runs):
    table = (OBSERVED + 1).to_dataframe()
    table.assign(lead=48).to_csv(runs / "said.csv")
    table.assign(lead=np.linspace(0.1, 2, len(table))).to_csv(runs / "metal.csv")
    for source in ("runs/said.csv, valid: date", "runs/metal.csv"):
        assert_allclose(study(runs.parent, source).ranking["rmse"], 1)


def test_decadal_hindcasts_have_the_fair_crps_of_scores(public, tmp_path):
    folder = public / "decadal_hindcasts"
    source = f"{{path: {folder}/runs/*.nc, {NAMED}, member: member}}"
    scores = run_rules(write_study(tmp_path, "", folder / "ERSSTv4.nc", source)).table("scores")
    both = scores.merge(pd.read_csv(folder / "expected.csv"), left_on=["simulation", "lead"], right_on=["run", "lead"])
    assert len(both) == len(scores) == 20 and set(both["n_x"]) == {45}
    assert_allclose(both["crps"], both["crps_fair"], atol=1e-6, rtol=0)


def test_one_day_of_each_weekly_start_is_no_weekly_mean():
    daily = observations(70)
    weekly = daily.to_series().groupby(daily.indexes["date"].to_period("W")).mean()[1:-1]
    run = forecast(daily, 0, starts=pd.date_range("2020-02-09", periods=8, freq="7D"), leads=np.arange(1, 8))
    with pytest.raises(StudyError, match="start less often than they have values, so making the observed intervals"):
        simverdict.rank(weekly, {"exact": run}, issued="init", lead="lead")
    dated = simverdict.rank(weekly.to_timestamp(), {"exact": run}, issued="init", lead="lead")
    assert "compared with the runs' value on that one day" in dated.attrs["verdict"]


def test_monthly_forecasts_of_each_season_meet_the_months_of_daily_observations():
    daily = observations(800).to_series()
    monthly, starts = daily.resample("MS").mean(), pd.date_range("2020-03-01", periods=8, freq="3MS")
    values = [[monthly[start + pd.DateOffset(months=lead)] + 1 + lead for lead in (0, 1)] for start in starts]
    run = xr.DataArray(values, {"init": starts, "lead": ("lead", [0, 1], {"units": "months"})})
    scores = simverdict.score(daily, {"a": run}, issued="init", lead="lead", aggregate="month")
    assert_allclose(scores["rmse"], [1, 2])


def test_durations_in_parquet_are_leads_in_hours(runs):
    table = long_table(run := forecast(OBSERVED)).drop(columns="valid_date")
    table.assign(lead=pd.to_timedelta(table["lead"], "D")).to_parquet(runs / "a.parquet")
    scores = study(runs.parent, f"runs/*, {NAMED}").table("scores")
    assert_allclose(scores[["lead", "rmse"]].T, [LEADS * 24, by_lead(OBSERVED, run)])


def test_the_distribution_of_a_lead_meets_that_of_its_valid_times(tmp_path):
    OBSERVED.to_netcdf(tmp_path / "observed.nc")
    for name, bias in {"a": 0, "b": 2}.items():
        (forecast(OBSERVED, 0) + bias).to_netcdf(tmp_path / f"run_{name}.nc")
    study = write_study(tmp_path, "compare: distribution", "observed.nc", f"{{path: run_*.nc, {NAMED}}}")
    scores = run_rules(study).table("scores").sort_values("simulation")
    assert_allclose(scores.wasserstein, [0, 0, 0, 2, 2, 2], atol=1e-9)
    assert (scores.n == STARTS.size).all()


def test_hourly_leads_of_daily_starts_are_not_advised_to_aggregate(tmp_path):
    OBSERVED.to_netcdf(tmp_path / "observed.nc")
    coords = {"init": STARTS.values, "lead": ("lead", [6, 12, 18, 24], {"units": "hours"})}
    xr.DataArray(np.arange(120.0).reshape(30, 4), coords, name="t").to_netcdf(tmp_path / "a.nc")
    with pytest.raises(StudyError, match=r"every 6 hours.*Save each forecast by day") as caught:
        run_rules(write_study(tmp_path, "", "observed.nc", f"{{path: a.nc, {NAMED}}}"))
    assert "aggregate" not in str(caught.value)


def test_one_cell_of_a_hub_in_another_case_or_width_changes_no_score(tmp_path):
    AT_SITES.to_dataframe().to_csv(tmp_path / "observed.csv")
    run = forecast(AT_SITES, members=3)
    table = long_table(run).astype(str).assign(output_type="sample")
    wide = {code: code + 0xFEE0 for code in range(33, 127)}
    changes = {"site": "AA", "t": table.t[0].translate(wide), "lead": table.lead[0].translate(wide)}
    for name, cell in (changes | {"output_type": "SAMPLE"}).items():
        table.assign(**{name: [cell, *table[name][1:]]}).to_csv(tmp_path / f"run_{name}.csv", index=False)
    source = f"{{path: run_*.csv, {NAMED}, valid: valid_date, member: member, where: {{output_type: sample}}}}"
    results = run_rules(write_study(tmp_path, "", "{path: observed.csv, key: [site, date]}", source))
    assert "also holds `SAMPLE` in 1 row" in results.ranking.reason["run_output_type"]
    scores = results.table("scores").sort_values(["site", "lead"])
    for name in changes:
        assert_allclose(scores.crps[scores.simulation == f"run_{name}"], by_lead(AT_SITES, run), rtol=1e-6)


@pytest.mark.parametrize(
    ("names", "other"), [(["AA", *["Aa"] * 39, *["Bb"] * 40], "Bb"), (["Aa"] * 40 + ["aa"] * 40, "aa")]
)
def test_case_tells_observed_sites_apart_only_if_they_share_a_time(tmp_path, names, other):
    table = AT_SITES.to_dataframe().reset_index().assign(site=names)
    table.to_csv(tmp_path / "observed.csv", index=False)
    table.assign(site=["Aa"] * 40 + [other] * 40, t=table.t + 1).to_csv(tmp_path / "a.csv", index=False)
    scores = run_rules(write_study(tmp_path, "", "{path: observed.csv, key: [site, date]}", "a.csv")).table("scores")
    assert scores.set_index("site").n.to_dict() == {"Aa": 40, other: 40}


def test_a_lead_is_checked_whole_though_the_observations_need_only_part_of_it():
    observed = observations(60)
    run = forecast(observed)
    runs = {"good": run, "twice": xr.concat([run, run.isel(init=[0]) + 1], "init"), "empty": run * np.nan}
    reasons = simverdict.rank(observed[12:], runs, issued="init").set_index("simulation")["reason"]
    assert "different values" in reasons["twice"]
    assert "All 30 of its values are missing" in reasons["empty"]


@pytest.mark.parametrize("layout", ["%Y%m%d%H", "%Y%m%d_%H", "%Y%m%dT%HZ", "%Y%m%d%H%M", "%Y-%m-%dT%H", "%Y-%m-%d_%H"])
def test_a_start_in_a_path_may_be_spelled_in_several_ways(layout):
    start, source = pd.Timestamp("2024-02-29 18:00"), Source(path="a.nc")
    assert start_in_path(start.strftime(layout), source) == dates.from_datetime64(start.to_datetime64())
    assert start_in_path("20240229", source) == dates.from_datetime64(np.datetime64("2024-02-29"))
