"""Features in combination, through the functions and through a study file, against a short xarray oracle.

To add a feature, write a subclass of `Feature` and put it in `FEATURES`. The combinations are drawn anew so that it
meets every other feature, each of the two on and off.
"""

import os
import re
from contextlib import chdir
from dataclasses import dataclass, field
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from meshes import rectangles, ugrid
from studies import Results, command, run_rules

import simverdict
from simverdict.errors import StudyError

DAYS = pd.date_range("2001-01-01", "2002-12-31")
POINTS = ("time", "y", "x")  # the dimensions that one score covers
OF_RUNS = ("run", "member")  # the dimensions that the observations lack
KEY = ["simulation", "site", "period", "lead"]


@dataclass
class Case:
    """One study, which can be given to the functions as objects or written as files."""

    observed: xr.DataArray
    runs: xr.Dataset
    rng: np.random.Generator
    uncertainty: xr.DataArray | None = None
    bounds: xr.DataArray | None = None  # of the observed times
    settings: dict = field(default_factory=dict)
    observed_keys: dict = field(default_factory=dict)  # in a study file, these stand beside a source's path
    run_keys: dict = field(default_factory=dict)
    layers: dict = field(default_factory=dict)  # settings that are objects for the functions, and files for a study
    in_tiles: bool = False  # in a study file, each run is two files that overlap, which the user's reader opens
    edges: np.ndarray | None = None  # of the faces of a mesh, for which `x` then stands

    def as_given(self, data):
        """Data as the user has them: on the mesh, if there is one."""
        if self.edges is None:
            return data
        faces = data.x.values.astype(int)
        mesh = ugrid(*rectangles(self.edges[faces[0] : faces[-1] + 2], [0, 1]), np.zeros(faces.size))
        return xr.merge([mesh.drop_vars("level"), data.drop_vars("x").rename(x="face")])

    def objects(self):
        return {str(name): self.runs.sel(run=name, drop=True) for name in self.runs.run.values}

    def observed_dataset(self):
        data = self.observed.to_dataset()
        if self.bounds is None:
            return data
        data = data.assign_coords(edges=self.bounds, time=data.time.assign_attrs(bounds="edges"))
        data.time.encoding["units"] = "days since 2001-01-01"
        return data

    def call(self, function):
        keys = self.settings | self.observed_keys | self.run_keys | self.layers
        if self.uncertainty is not None:
            keys["uncertainty"] = self.uncertainty
        keys |= {name: self.as_given(keys[name]) for name in keys if isinstance(keys[name], xr.DataArray)}
        runs = {name: self.as_given(run) for name, run in self.objects().items()}
        return function(self.as_given(self.observed if self.bounds is None else self.observed_dataset()), runs, **keys)

    def write(self, folder):
        (folder / "runs").mkdir()
        for name, run in self.objects().items():
            along = next(dim for dim in ("x", "site", "time") if dim in run.dims)
            pieces = (
                {"_1": slice(1, None), "_2": slice(min(3, run.sizes[along] - 1))}
                if self.in_tiles
                else {"": slice(None)}
            )
            for ending, at in pieces.items():
                self.as_given(run.isel({along: at})).to_netcdf(folder / "runs" / f"{name}{ending}.nc")
        source = {"path": "runs/{run}_*.nc", "reader": "my.py:read"} if self.in_tiles else {"path": "runs/*.nc"}
        (folder / "my.py").write_text("from xarray import open_dataset as read")
        observed, keys = self.observed_dataset(), self.observed_keys
        if self.uncertainty is not None:
            observed["sd"], keys = self.uncertainty.variable, keys | {"variable": "flow", "uncertainty": "sd"}
        for name, values in {"observed": observed, **self.layers}.items():
            self.as_given(values).to_netcdf(folder / f"{name}.nc")
        study = {
            "observed": {"path": "observed.nc", **keys},
            "simulations": source | self.run_keys,
            **{name: f"{name}.nc" for name in self.layers},
            **self.settings,
        }
        if self.bounds is not None:  # the functions are given a Dataset, whose variable is a named target
            study["targets"] = {"flow": {}}
        (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False), encoding="utf-8")
        return folder / "study.yaml"

    def random_layer(self):
        """A number between 0 and 1 for each cell of a grid, or else for each value that is compared."""
        like = self.observed
        if "x" in like.dims:
            like = like.isel(time=0, drop=True)
        elif "aggregate" in self.settings:
            like = like.resample(time="MS").first()
        return xr.DataArray(self.rng.uniform(size=like.shape), like.coords, name="layer")


def mean(values, weight):
    return values.weighted(weight).mean([dim for dim in POINTS if dim in values.dims])


def over_members(values):
    return values.mean("member") if "member" in values.dims else values


class Feature:
    """What a feature does to a study, and what the manual says that it does to the scores."""

    coords = ()  # the dimensions that it adds to the data, as (name, labels)
    refused_with = ()  # features beside which the study must stop
    never_with = ()  # features beside which there are no such data

    def set_up(self, case):
        """Change the case's data and settings."""

    def prepare(self, data, case):
        """Change the oracle's Dataset: the runs' variables, `observed`, its `sd`, and each point's `share`."""
        return data

    def measures(self, data):
        """Further columns of scores.csv; a `score` among them ranks. An error's `weight` is `share` / `sd`²."""
        return {}


class Sites(Feature):
    coords = (("site", ["Aire", "Brue", "Cam"]),)

    def set_up(self, case):
        size = xr.DataArray([1, 30, 0.2], self.coords)
        case.observed, case.runs = (case.observed * size).rename("flow"), case.runs * size


class Grid(Feature):
    coords = (("y", [10.0, 20.0, 30.0]), ("x", [10.0, 20.0, 30.0, 40.0]))
    never_with = ("sites",)


class Mesh(Feature):
    """A row of faces that count by their area, unless there are weights."""

    coords = (("x", range(9)),)
    never_with = ("sites", "grid")

    def set_up(self, case):
        case.edges = np.cumsum(case.rng.uniform(0.1, 10, 10))
        case.settings |= {"fill": "missing", "targets": {"flow": {}}}  # a Dataset's variables are targets

    def prepare(self, data, case):
        areas = xr.DataArray(np.diff(case.edges), dims="x")
        return data if "weights" in case.layers else data.assign(share=data.share * areas)


class Members(Feature):
    coords = (("member", [1, 2, 3]),)

    def set_up(self, case):
        case.run_keys["member"] = "member"

    def measures(self, data):
        size = data.sizes["member"]
        between = abs(data.flow - data.flow.rename(member="other")).sum(["member", "other"]) / (size * (size - 1))
        crps = mean(abs(data.flow - data.observed).mean("member") - between / 2, data.weight)
        return {"crps": crps, "score": crps}


class Tiles(Feature):
    def set_up(self, case):
        case.in_tiles = True


class Forecasts(Feature):
    """Kept by valid time, so that the oracle has no dates to move."""

    coords = (("lead", [1, 3]),)

    def set_up(self, case):
        case.run_keys |= {"lead": "lead", "valid": "time", "step": "day"}


class Intervals(Feature):
    refused_with = ("aggregation", "anomalies")

    def set_up(self, case):
        flow = case.runs.flow
        case.runs["low"] = flow * case.rng.uniform(0.85, 0.95, flow.shape)
        case.runs["high"] = flow * case.rng.uniform(1.05, 1.2, flow.shape)
        case.run_keys["interval"] = {"lower": "low", "upper": "high", "level": 0.8}

    def measures(self, data):
        width = data.high - data.low
        outside = (data.low - data.observed).clip(min=0) + (data.observed - data.high).clip(min=0)
        return {
            "coverage": over_members(mean((outside == 0).where(outside.notnull()), data.share)),
            "width": over_members(mean(width, data.share)),
            "interval_score": over_members(mean(width + 2 / (1 - 0.8) * outside, data.weight)),
        }


class Gaps(Feature):
    """In the observations. They lie within three months, so that most monthly means are left."""

    def set_up(self, case):
        stretch = case.observed.time.dt.strftime("%Y-%m").isin(["2001-03", "2001-10", "2002-07"])
        lost = case.observed.copy(data=case.rng.uniform(size=case.observed.shape)) < 0.04
        case.observed = case.observed.where(~(lost & stretch))


class Bounds(Feature):
    """The observations are means over dekads, which begin on the 1st, 11th and 21st. The runs stay daily."""

    starts = DAYS[DAYS.day.isin([1, 11, 21])]
    start_of_day = xr.DataArray(starts[starts.searchsorted(DAYS, "right") - 1], [("time", DAYS)], name="start")

    def means(self, values):
        return values.groupby(self.start_of_day).mean(skipna=False).rename(start="time")

    def set_up(self, case):
        case.observed = self.means(case.observed)
        ends = self.starts[1:].append(DAYS[-1:] + pd.Timedelta(days=1))
        case.bounds = xr.DataArray(np.column_stack([self.starts, ends]), {"time": self.starts}, ("time", "two"))

    def prepare(self, data, case):
        data = data.sel(time=self.starts).assign(self.means(data[list(case.runs)]))
        return data.assign(low=data.low * np.nan) if "low" in data else data  # a mean has no interval


class ShortRun(Feature):
    """One run stops early and is let in, so all are scored on the points that they share."""

    def set_up(self, case):
        case.runs = case.runs.where((case.runs.run != "b") | (case.runs.time < np.datetime64("2002-11-10")))
        case.settings["min_coverage"] = 0.7


class Uncertainty(Feature):
    def set_up(self, case):
        case.uncertainty = case.observed.copy(data=case.rng.uniform(0.5, 2, case.observed.shape)).rename("sd")

    def prepare(self, data, case):
        return data.assign(sd=case.uncertainty)

    def measures(self, data):
        return {"chi2": over_members(mean(((data.flow - data.observed) / data.sd) ** 2, data.share))}


class Pooled(Feature):
    def set_up(self, case):
        case.settings["combine"] = "pooled"

    def prepare(self, data, case):
        return data.rename(site="x") if "site" in data.dims else data  # its sites count as a grid's cells do


class Units(Feature):
    """Only the values state their units: an interval's bounds are in the same."""

    def set_up(self, case):
        case.runs = case.runs * 1.8 + 32
        case.observed.attrs["units"], case.runs.flow.attrs["units"] = "degC", "degF"

    def prepare(self, data, case):
        return data.assign((data[list(case.runs)] - 32) / 1.8)


class Aggregation(Feature):
    def set_up(self, case):
        case.settings["aggregate"] = "month"

    def prepare(self, data, case):
        return data.reindex(time=DAYS, method="ffill").resample(time="MS").mean(skipna=False)


class Anomalies(Feature):
    def set_up(self, case):
        case.settings["anomaly"] = ["2001-01", "2002-08"]

    def prepare(self, data, case):
        sides = data[["observed", "flow"]]
        baseline = sides.where(data.observed.notnull()).sel(time=slice("2001-01", "2002-08"))
        by_month = baseline.resample(time="MS").mean().notnull().groupby("time.month")
        normal = baseline.groupby("time.month").mean().where(by_month.all())
        return data.assign((sides.groupby("time.month") - normal).drop_vars("month"))


class Masks(Feature):
    def set_up(self, case):
        case.layers["mask"] = (case.random_layer() > 0.2).astype(int)

    def prepare(self, data, case):
        return data.assign(share=data.share * case.layers["mask"])


class Weights(Feature):
    def set_up(self, case):
        case.layers["weights"] = 0.1 + case.random_layer()

    def prepare(self, data, case):
        return data.assign(share=data.share * case.layers["weights"])


class Periods(Feature):
    def set_up(self, case):
        case.settings |= {"periods": {"early": [2001, 2001], "late": [2002, 2002]}, "rank_on": "late"}

    def prepare(self, data, case):
        year = xr.DataArray([2001, 2002], [("period", ["early", "late"])])
        return data.assign(share=data.share * (data.time.dt.year == year))


class Events(Feature):
    """The threshold is in the observed units, and comes after every other step."""

    refused_with = ("intervals", "uncertainty")

    def set_up(self, case):
        case.settings["threshold"] = {"above_quantile": 0.6}
        case.observed.attrs["units"] = "degC"  # or a map's gaps could mean dry

    def prepare(self, data, case):
        counted = data.observed.where(data.share.fillna(0) > 0)
        if "period" in counted.dims:
            counted = counted.max("period")
        pooled_sites = case.settings.get("combine") and "site" in case.observed.dims
        limit = counted.quantile(0.6, "time" if pooled_sites else [dim for dim in POINTS if dim in counted.dims])
        sides = data[["observed", "flow"]]
        return data.assign((sides > limit.drop_vars("quantile")).astype(float).where(sides.notnull()))

    def measures(self, data):
        hits = mean(data.flow * data.observed, data.weight)
        csi = over_members(hits / (mean(data.flow + data.observed, data.weight) - hits))
        found = dict.fromkeys(("bias", "mae", "rmse", "nse"), csi * np.nan) | {"csi": csi, "score": csi}
        if "member" not in data.dims:
            return found
        share, size = data.flow.mean("member"), data.sizes["member"]
        brier = mean((share - data.observed) ** 2 - share * (1 - share) / (size - 1), data.weight)
        return found | {"crps": csi * np.nan, "brier": brier, "score": brier}


# Set up and prepared in this order: first the data's own features, then the steps as the manual orders them.
FEATURES = {
    "sites": Sites(),
    "grid": Grid(),
    "mesh": Mesh(),
    "members": Members(),
    "tiles": Tiles(),
    "forecasts": Forecasts(),
    "intervals": Intervals(),
    "gaps": Gaps(),
    "short_run": ShortRun(),
    "bounds": Bounds(),
    "uncertainty": Uncertainty(),
    "units": Units(),
    "aggregation": Aggregation(),
    "anomalies": Anomalies(),
    "masks": Masks(),
    "weights": Weights(),
    "periods": Periods(),
    "pooled": Pooled(),
    "events": Events(),
}


def make_case(names=()):
    """Three runs that are about as good as each other, so that a wrong rule is likely to change the winner."""
    features = [FEATURES[name] for name in names]
    rng = np.random.default_rng(list("".join(names).encode()))
    coords = {"run": ["a", "b", "c"], "time": DAYS} | dict(pair for each in features for pair in each.coords)

    def noise(dims):
        return xr.DataArray(rng.normal(size=[len(coords[dim]) for dim in dims]), [(dim, coords[dim]) for dim in dims])

    observed = noise([dim for dim in coords if dim not in (*OF_RUNS, "lead")])
    observed = (observed + 20 + 5 * np.sin(observed.time.dt.dayofyear / 58)).rename("flow")
    flow = 2 * noise(list(coords)) + 0.3 * noise([dim for dim in coords if dim != "time"]) + observed
    case = Case(observed, flow.to_dataset(name="flow"), rng)
    for feature in features:
        feature.set_up(case)
    return case


def oracle(names, case):
    """The rows of scores.csv, and each run's overall score."""
    data = case.runs.assign(observed=case.observed, share=xr.ones_like(case.observed), sd=1.0)
    for name in names:
        data = FEATURES[name].prepare(data, case)
    error = data.flow - data.observed
    data["share"] = data.share * error.notnull().all([dim for dim in OF_RUNS if dim in error.dims])
    data["weight"] = (data.share / data.sd**2).fillna(0)
    variance = mean((data.observed - mean(data.observed, data.weight)) ** 2, data.weight)
    squared = over_members(mean(error**2, data.weight))
    scores = {
        "n": (data.weight > 0).sum([dim for dim in POINTS if dim in data.dims]),
        "bias": over_members(mean(error, data.weight)),
        "mae": over_members(mean(abs(error), data.weight)),
        "rmse": np.sqrt(squared),
        "nse": 1 - squared / variance,
        "score": np.sqrt(squared),
    }
    for name in names:
        scores |= FEATURES[name].measures(data)
    overall = scores["score"]
    groups = [dim for dim in ("site", "lead") if dim in overall.dims]
    if groups and "events" in names:
        overall = overall.median(groups)
    elif groups:
        overall = np.exp(np.log(np.sqrt(overall**2 / variance + 0.05**2)).mean(groups))
    if "period" in overall.dims:
        overall = overall.sel(period=case.settings["rank_on"])
    rows = by_key(xr.Dataset(scores).rename(run="simulation").to_dataframe().reset_index())
    higher_is_better = "events" in names and "members" not in names
    return rows, overall.to_series().round(13).sort_values(ascending=not higher_is_better, kind="stable")


def by_key(table):
    keys = table.reindex(columns=KEY).astype(object).fillna("")
    return table.drop(columns=KEY, errors="ignore").set_axis(pd.MultiIndex.from_frame(keys)).sort_index()


def clashes(names, kind):
    """The pairs among these features of which one lists the other under `kind`."""
    return [(name, other) for name in names for other in getattr(FEATURES[name], kind) if other in names]


def is_allowed(names):
    return not clashes(names, "refused_with") and not clashes(names, "never_with")


def pairs_in(names):
    """Every pair of features, with whether each of the two is on."""
    return set(combinations([(name, name in names) for name in FEATURES], 2))


def draw_combinations():
    """Allowed combinations, each the one of many random ones that has the most pairs that are still lacking."""
    rng = np.random.default_rng(1)
    drawn = [tuple(name for name in FEATURES if rng.uniform() < 0.5) for _ in range(1000)]
    candidates = {names: pairs_in(names) for names in drawn if is_allowed(names)}
    chosen, lacking = [], set().union(*candidates.values())
    while lacking:
        chosen.append(max(candidates, key=lambda names: len(candidates[names] & lacking)))
        lacking -= candidates[chosen[-1]]
    return chosen


ALLOWED = draw_combinations()
# The real command takes seconds to draw its figures, and a single series has the fewest.
THROUGH_COMMAND = next(names for names in ALLOWED if not {"sites", "grid"} & set(names))
REFUSED = clashes(FEATURES, "refused_with")


def test_every_pair_of_features_occurs():
    scored = set().union(*map(pairs_in, ALLOWED))
    for pair in combinations(FEATURES, 2):
        for states in product([False, True], repeat=2):
            on = [name for name, state in zip(pair, states, strict=True) if state]
            if is_allowed(on):
                assert tuple(zip(pair, states, strict=True)) in scored
            else:
                assert clashes(on, "never_with") or set(on) in map(set, REFUSED)


def assert_agrees(expected, scores, ranking, best):
    rows, overall = expected
    pd.testing.assert_frame_equal(by_key(scores)[rows.columns], rows, rtol=1e-9, atol=1e-11, check_dtype=False)
    np.testing.assert_allclose(ranking.set_index("simulation").score[overall.index], overall, rtol=1e-9)
    assert list(ranking.simulation) == list(overall.index)
    assert best == overall.index[0]


def run_command(study):
    command("run", study, "--cores", "1")
    return Results(study.parent / "results")


@pytest.mark.parametrize(
    "names",
    ALLOWED,
    ids="+".join,
)
def test_a_combination_equals_the_oracle(names, tmp_path):
    case = make_case(names)
    expected = oracle(names, case)
    ranking = case.call(simverdict.rank)
    assert_agrees(expected, case.call(simverdict.score), ranking, ranking.attrs["best"])
    run = run_command if names == THROUGH_COMMAND else run_rules
    results = run(case.write(tmp_path))
    assert_agrees(expected, results.table("scores"), results.table("ranking"), results.summary["best"])
    assert results.summary["verdict"] == ranking.attrs["verdict"]


def without_files(message, folder):
    """A message less what only a study has: the file at fault, its folder, and the source that holds a key."""
    place = re.escape(f"{folder}{os.sep}")
    return re.sub(rf"{place}study\.yaml: |, {place}\w+\.nc|{place}|(?<=`)(simulations|observed)\.", "", message)


def refusal(case, folder):
    """The words in which both the function and the study stop."""
    with pytest.raises(StudyError) as of_function, chdir(folder):
        case.call(simverdict.rank)
    with pytest.raises(StudyError) as of_study:
        run_rules(case.write(folder))
    assert without_files(str(of_study.value), folder) == without_files(str(of_function.value), folder)
    return without_files(str(of_function.value), folder)


@pytest.mark.parametrize("names", REFUSED, ids="+".join)
def test_a_refused_pair_stops_both_in_the_same_words(names, tmp_path):
    assert "does not go with" in refusal(make_case(names), tmp_path)


def test_the_command_prints_a_refusal_as_the_function_words_it(tmp_path):
    case = make_case()
    case.settings["rank_by"] = "rsme"
    words = refusal(case, tmp_path)
    assert "Did you mean `rmse`?" in words
    assert words in " ".join(command("run", tmp_path / "study.yaml", status=2).stderr.split())


def bad(cause, *, features=(), **keys):
    """Settings that must be refused with a message that holds `cause`."""
    return pytest.param(features, keys, cause, id=",".join(f"{key}={keys[key]}" for key in keys))


@pytest.mark.parametrize(
    ("features", "keys", "cause"),
    [
        bad("Did you mean `aggregate`?", agregate="month"),
        bad("`confidence` is `95`", confidence=95),
        bad("`statistic` can have no effect", statistic="sum"),
        bad("needs runs with members", rank_by="crps"),
        bad("Did you mean `late`?", features=["periods"], rank_on="lat"),
        bad("outside the `period`", period=[1990, 1991]),
        bad("`anomaly` baseline", anomaly=[1961, 1990]),
        bad("needs paired data", compare="distribution", variance="fitted"),
        bad("holds for the whole study", targets={"flow": {"seed": 2}}),
        bad("`interval.level` is `95`", interval={"lower": "low", "upper": "high", "level": 95}),
        bad("`nonesuch`", member="nonesuch"),
        bad("`member`", features=["members"], member=["member"]),
        bad("needs an `interval`", rank_by="interval_score"),
        bad("`interval`", features=["intervals"], interval=["low", "high"]),
        bad("does not go with `derive`", features=["intervals"], derive="change"),
        bad("does not go with `compare: distribution`", features=["intervals"], compare="distribution"),
        bad("`nonesuch`", variable="nonesuch"),
        bad("above zero", uncertainty=0),
        bad("`targets`", targets=["flow"]),
        bad("`targets`", targets={}),
        bad("The target `flow`", targets={"flow": 3}),
        bad("should name a Python file", measures=["peak"]),
        bad("nonesuch.csv", periods="nonesuch.csv"),
        bad("nonesuch.csv", parameters="nonesuch.csv"),
    ],
)
def test_bad_settings_stop_both_in_the_same_words(features, keys, cause, tmp_path):
    case = make_case(features)
    homes = {"member": case.run_keys, "interval": case.run_keys, "uncertainty": case.observed_keys}
    for key, value in keys.items():
        homes.get(key, case.settings)[key] = value
    assert cause in refusal(case, tmp_path)


@pytest.mark.parametrize(
    ("features", "side", "spoil", "cause"),
    [
        ([], "observed", xr.ones_like, "It is constant"),
        ([], "observed", lambda values: values.where(values < 25, np.inf), "infinite values"),
        ([], "observed", lambda values: xr.concat([values, values[:5] + 1], "time"), "appears more than once"),
        ([], "runs", lambda runs: runs * np.nan, "values are missing"),
        ([], "runs", lambda runs: runs.resample(time="MS").mean(), "Set `aggregate: month`"),
        (["sites"], "runs", lambda runs: runs.assign_coords(site=["Dee", "Exe", "Fal"]), "no `site` in common"),
        (["units"], "observed", lambda values: values.assign_attrs(units="m"), "do not convert"),
        ([], "runs", lambda runs: runs.rename(flow="p").assign(q=runs.flow), "`p`, `q`"),
    ],
)
def test_bad_data_stop_both_in_the_same_words(features, side, spoil, cause, tmp_path):
    case = make_case(features)
    setattr(case, side, spoil(getattr(case, side)))
    assert cause in refusal(case, tmp_path)
