"""Studies of every form that a report must take, each made once for all tests."""

import re
import warnings
from functools import cached_property
from html import unescape
from itertools import combinations

import numpy as np
import pandas as pd
import yaml
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from meshes import mixed, ugrid
from studies import DATES, TRUTH, noisy, run_rules, write_study

from simverdict.cache.build import BuildFolder
from simverdict.examples import write_example
from simverdict.ranking.notebook import scorecard_of_objects
from simverdict.report.figures import figures_of
from simverdict.report.in_memory import context_of, make_report
from simverdict.report.ruler import Ruler
from simverdict.report.style import themed
from simverdict.steps.report import load_context, report

ODD_NAMES = ["<script>alert(1)</script>", "$x^$", "=1+1", "_hidden", "模型 модель", "`seed` & </script>"]


class Report:
    def __init__(self, study):
        self.results = run_rules(study)
        self.build = BuildFolder(next((self.results.folder / ".cache" / "builds").iterdir()))
        self.context = load_context(self.build, self.results.run["settings"])

    @cached_property
    def path(self):
        report(self.build.folder / "plan.json")
        return self.build.results / "report.html"

    @cached_property
    def text(self):
        """What the page says, but for its figures."""
        html = re.sub(r"<(svg|script|style)\b.*?</\1>", "", self.path.read_text(encoding="utf-8"), flags=re.DOTALL)
        html = re.sub(r"</?(span|bdi|code|b)\b[^>]*>", "", html)
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())

    @cached_property
    def drawings(self):
        with themed():
            return {name: drawing for name, draw in figures_of(self.context).items() if (drawing := draw())}


class InMemory(Report):
    def __init__(self, folder, observed, runs, **settings):
        self.folder = folder
        self.scorecard = scorecard_of_objects(
            observed, {name: (False, runs[name]) for name in sorted(runs)}, None, settings
        )

    @cached_property
    def context(self):
        return context_of(self.scorecard)

    @cached_property
    def path(self):
        return make_report(self.scorecard).save(self.folder / "report.html")


def label_faults(figure):
    """The labels that leave the figure, and the pairs that overlap, by matplotlib's own extents."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    for ruler in figure.findobj(Ruler):
        ruler.axis.get_majorticklabels()  # which makes the ticks that it stands in for
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        for legend in figure.legends:
            legend.draw(renderer)  # which places its entries
        labels = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
        boxes = [(text.get_text(), text.get_window_extent(renderer)) for text in labels]
    cut = [name for name, box in boxes if not all(figure.bbox.padded(0.5).contains(*at) for at in box.corners())]
    return cut + [(a, b) for (a, first), (b, second) in combinations(boxes, 2) if first.padded(-0.5).overlaps(second)]


def wide_study(folder, runs, settings="", truth=TRUTH):
    truth.to_csv(folder / "observed.csv")
    pd.DataFrame(runs, index=truth.index).reset_index().to_parquet(folder / "runs.parquet")
    return write_study(folder, settings, simulations="{path: runs.parquet, columns: '*'}")


def odd_names(folder):
    """With a constant run, a blown-up one, and two that are set aside."""
    runs = {name: noisy(1 + index / 2) for index, name in enumerate(ODD_NAMES)}
    runs |= {"flat": TRUTH * 0 + 20, "blown": TRUTH * np.geomspace(1, 1e25, TRUTH.size)}
    return wide_study(folder, runs | {"short": noisy(1.1).iloc[50:], "empty": TRUTH * np.nan})


def ten_thousand(folder):
    random, size = np.random.default_rng(1), 10_000
    names = [f"a_fairly_long_name_for_a_run_{index}" for index in range(size)]
    sweep = pd.DataFrame({"rate": 10 ** random.uniform(-6, -2, size), "gain": random.uniform(0.3, 1.6, size)}, names)
    sweep.to_csv(folder / "sweep.csv", index_label="run")
    truth = TRUTH.iloc[:64]
    values = 20 + np.outer(truth - 20, sweep["gain"]) + 2 * (np.log10(sweep["rate"].to_numpy()) + 4)
    runs = pd.DataFrame(values + random.normal(size=values.shape), truth.index, names)
    return wide_study(folder, runs, "parameters: sweep.csv", truth)


def long_names(folder):
    centres = ["HadGEM3-GC31-LL", "EC-Earth3-Veg-LR", "CNRM-CM6-1-HR", "ACCESS-ESM1-5", "MPI-ESM1-2-HR"]
    names = [f"CMIP6_{centre}_historical_r{member}i1p1f3" for centre in centres for member in range(1, 8)]
    return wide_study(folder, {name: noisy(1 + index / 10) for index, name in enumerate(names)}, "rank_by: kge")


def endless_names(folder):
    truth = (TRUTH * 1e-7 + 1e3).rename("Soil moisture in the top ten centimetres " * 3 + "(mean)")
    runs = {f"{'W' * 90}{index}{'M' * 90}": noisy(index) * 1e-7 + 1e3 for index in (1, 2, 3)}
    return wide_study(folder, runs, "rank_by: mae", truth)


def one_run(folder):
    return wide_study(folder, {"only": noisy(2)})


def perfect_and_constant(folder):
    return wide_study(folder, {"copy": TRUTH, "flat": TRUTH * 0 + 20}, "rank_by: regression_aic")


def three_points(folder):
    truth = TRUTH.iloc[:3]
    return wide_study(folder, {"near": truth + np.array([0.1, 0.3, -0.2]), "opposed": -truth}, truth=truth)


def floods(folder):
    """A long, skewed series with errors that last, and a ranked run with a gap."""
    random, days = np.random.default_rng(2), pd.date_range("1990-01-01", periods=3000, name="date")

    def wander():
        return pd.Series(random.normal(size=days.size), days).ewm(alpha=0.1).mean() * 4

    truth = np.exp(wander()).rename("flow")
    runs = {f"model_{index}": truth * np.exp(wander() * index / 5) for index in (1, 2, 3)}
    runs["model_3"] = runs["model_3"].iloc[30:]
    return wide_study(folder, runs, "min_coverage: 0.9\nvariance: fitted\nprior: {slope: [1, 0.02]}", truth)


def scattered(folder):
    random = np.random.default_rng(3)
    x, y = random.uniform([512_000, 4_100_000], [521_000, 4_106_000], (300, 2)).round().T
    truth = pd.Series(
        np.sin(x / 2000) + np.cos(y / 1500), pd.MultiIndex.from_arrays([x, y], names=["x", "y"]), name="h"
    )
    return wide_study(folder, {f"m{k}": truth + random.normal(0, k / 5, 300) for k in (1, 2)}, "key: [x, y]", truth)


def on_mesh(folder):
    (nodes, faces), random = mixed(), np.random.default_rng(0)
    (folder / "runs").mkdir(parents=True)
    truth = nodes.prod(axis=1)
    for name, error in {"observed": 0, "runs/a": 1, "runs/b": 2}.items():
        ugrid(nodes, faces, truth + random.normal(0, error, truth.size), on="node").to_netcdf(folder / f"{name}.nc")
    return write_study(folder, "", "observed.nc", "runs/*.nc")


def stations(folder):
    random = np.random.default_rng(4)
    index = pd.MultiIndex.from_product([[f"Gauge {each}" for each in "ABCDEF"], DATES[:60]], names=["station", "date"])
    truth = pd.Series(random.normal(size=index.size), index, name="build").sample(frac=0.9, random_state=1)
    runs = {f"m{k}": truth + random.normal(0, k / 5, truth.size) for k in (1, 2)}
    return wide_study(folder, runs, "key: [station, date]\ncombine: pooled", truth)


def globe(folder, settings=""):
    """Monthly grids, weighted by area."""
    random, months = np.random.default_rng(5), pd.date_range("2000-01", periods=24, freq="MS")
    axes = {"time": months, "lat": np.linspace(-85, 85, 18), "lon": np.arange(0, 360, 10.0)}
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    climate = pd.Series(268 + 30 * np.cos(np.deg2rad(index.get_level_values("lat") - 20)), index, name="tas")
    observed, *runs = (climate + random.normal(0, error, index.size) for error in (0.5, 1, 2))
    return wide_study(folder, {"m1": runs[0], "m2": runs[1]}, f"key: [time, lat, lon]\n{settings}", observed)


def grids_as_distributions(folder):
    return globe(folder, "compare: distribution\nrank_by: aic\ntransform: yeojohnson")


def gauges(sites, runs=4, seed=6):
    """Records of very different sizes, and runs whose errors grow with their number and along the sites."""
    random, sizes = np.random.default_rng(seed), np.geomspace(1, 300, sites)
    observed = pd.DataFrame(np.outer(TRUTH, sizes), DATES, [f"gauge {at + 1}" for at in range(sites)])
    errors = sizes * np.linspace(0.5, 2, sites)
    return observed, {f"m{k}": observed + k * errors * random.normal(size=observed.shape) for k in range(1, runs + 1)}


PERIODS = {"calibration": ["2001-01", "2001-04"], "validation": ["2001-05", "2001-07"]}


def few_sites(folder):
    """With periods, coordinates, and a site that is left out."""
    observed, runs = gauges(6)
    observed["gauge 2"] = 1.0
    rows = "".join(f"Gauge {at},{at % 3},{50 + at / 2}\n" for at in range(1, 6))
    (folder / "sites.csv").write_text(f"Site,Longitude,Latitude\n{rows}")
    return InMemory(folder, observed, runs, periods=PERIODS, site_coordinates=folder / "sites.csv")


def many_sites(folder):
    observed, runs = gauges(60, runs=45)
    return InMemory(folder, observed, runs | {"m7": observed * 0 + 1}, rank_by="kge")


def two_targets(folder):
    """m1 is best for flow and m3 for level; m2 lies between, and m4 is worse than all for both."""
    flow, flows = gauges(3)
    errors = {"m1": 4, "m2": 1.6, "m3": 1, "m4": 6}
    runs = {name: {"flow": flows[name], "level": noisy(error)} for name, error in errors.items()}
    targets = {"flow": {"weight": 2, "months": [1, 2, 3]}, "level": {"aggregate": "week", "statistic": "max"}}
    return InMemory(folder, {"flow": flow, "level": TRUTH}, runs, targets=targets)


def two_periods(folder):
    return InMemory(folder, TRUTH, {f"m{k}": noisy(k) for k in (1, 2, 3)}, periods=PERIODS, rank_on="validation")


def lead_changes(folder):
    """Over four years. m12 is last in the two that rank, and first in the others."""
    random, days = np.random.default_rng(7), pd.date_range("2001", "2004-12-31", name="date")
    truth = pd.Series(random.normal(size=days.size), days, name="flow")
    errors = {f"m{k}": k for k in range(1, 12)} | {"m12": np.where(days.year < 2003, 15, 0.2)}
    runs = {name: truth + error * random.normal(size=days.size) / 10 for name, error in errors.items()}
    return InMemory(folder, truth, runs, periods={"early": ["2001", "2002"], "late": ["2003", "2004"]})


def sites_as_distributions(folder):
    return InMemory(folder, *gauges(2, runs=1), compare="distribution")


def with_members(folder):
    """The members of `narrow` are too alike."""
    shifts = {"right": TRUTH * 0, "narrow": noisy(2) - TRUTH}
    centre = noisy(1)
    runs = {
        name: [centre + shifts[name] + noisy(scatter, seed) - TRUTH for seed in range(1, 8)]
        for name, scatter in (("right", 1), ("narrow", 0.3))
    }
    return InMemory(folder, TRUTH, runs)


def profile(folder):
    """With error bars, and runs that have intervals."""
    observed = pd.Series(np.sin(np.arange(15) / 3), pd.Index(np.arange(15) * 0.5, name="z"), name="W (m/s)")
    runs = {}
    for k in (1, 2, 3):
        values = observed + k * np.cos(np.arange(15) * k) / 10
        runs[f"mesh_{k}"] = pd.DataFrame({"W (m/s)": values, "low": values - 0.2, "high": values + 0.2})
    interval = {"lower": "low", "upper": "high", "level": 0.9}
    return InMemory(folder, observed, runs, compare="paired", uncertainty=observed * 0 + 0.1, interval=interval)


def example(name):
    def write(folder):
        write_example(folder, name)
        return folder / "study.yaml"

    return write


def erosion(folder):
    """The example with one seed, on elevation alone."""
    write_example(folder, "erosion")
    study = yaml.safe_load((folder / "study.yaml").read_text())
    del study["targets"]
    (folder / "study.yaml").write_text(yaml.safe_dump(study | {"simulations": "data/runs/{run}/seed_1.asc"}))
    return folder / "study.yaml"


def each_seed(folder):
    """More runs than the table shows at first."""
    study = yaml.safe_load(erosion(folder).read_text())
    del study["parameters"]
    (folder / "study.yaml").write_text(yaml.safe_dump(study | {"simulations": "data/runs/*/*.asc"}))
    return folder / "study.yaml"


STUDIES = {
    study.__name__: study
    for study in (
        *(odd_names, ten_thousand, long_names, endless_names, one_run, perfect_and_constant, three_points),
        *(erosion, each_seed, floods, scattered, stations, on_mesh, globe, grids_as_distributions),
        *(few_sites, many_sites, two_targets, two_periods, lead_changes, sites_as_distributions, with_members, profile),
    )
} | {name: example(name) for name in ("distributions", "coast")}
