"""Sites and targets from files: every layout gives one result, and only what changed is evaluated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from ranking.test_scorecard import RUNS, WIDE, long, noisy, rank
from studies import run_rules

from simverdict import StudyError
from simverdict.readers.formats import InputFile
from simverdict.steps.check import check
from simverdict.study.load import load_study

SITES = WIDE.rename(columns={"a": "Sweden_1", "b": "1"}).columns


def save(folder, layout, name, wide):
    """Write a table in a layout, and return its source."""
    wide, folder = wide.rename(columns={"a": "Sweden_1", "b": "1"}), folder / layout
    folder.mkdir(parents=True, exist_ok=True)
    path = f"{folder.parent.name}/{layout}/{'obs' if name == 'obs' else '{run}'}"
    if layout == "paths":
        for site in wide:
            wide[site].rename("flow").to_csv(folder / f"{name}_{site}.csv")
        return {"path": f"{path}_{{site}}.csv"}
    if layout == "netcdf":
        ids = ("station", list(wide)[::-1], {"cf_role": "timeseries_id"})
        flow = ("time", "station"), wide.to_numpy()[:, ::-1]
        xr.Dataset({"flow": flow}, {"time": wide.index.to_numpy(), "id": ids}).to_netcdf(folder / f"{name}.nc")
        return {"path": f"{path}.nc"}
    (wide if layout == "wide" else long(wide)).to_csv(folder / f"{name}.csv")
    return {"path": f"{path}.csv", **({"site_columns": "*"} if layout == "wide" else {"key": ["site", "date"]})}


def study_of(folder, observed="wide", simulations="wide", runs=RUNS, **settings):
    sources = [save(folder / "runs", simulations, name, run) for name, run in runs.items()]
    return written(folder, observed=save(folder / "data", observed, "obs", WIDE), simulations=sources[0], **settings)


def written(folder, **settings):
    (folder / "study.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return folder / "study.yaml"


@pytest.mark.parametrize(
    ("observed", "simulations", "combine"),
    [
        ("paths", "paths", "auto"),
        ("wide", "paths", "auto"),
        ("paths", "netcdf", "auto"),
        ("long", "wide", "auto"),
        ("netcdf", "long", "auto"),
        ("paths", "paths", "pooled"),
        ("long", "long", "pooled"),
    ],
)
def test_every_layout_of_sites_gives_the_functions_result(tmp_path, observed, simulations, combine):
    runs = RUNS | {"lacks_one": noisy(0.1, 7).drop(columns="c")}
    study = study_of(tmp_path, observed, simulations, runs, combine=combine)
    results, expected = run_rules(study), rank(runs, combine=combine)
    columns = ["rank", "status", "score", "gap", "gap_se", "tied", "n", "nse"]
    pd.testing.assert_frame_equal(results.ranking[columns], expected[columns], rtol=1e-9 if combine == "auto" else 0.2)
    pd.testing.assert_series_equal(results.ranking["score"], expected["score"], rtol=1e-9)
    sites = set(results.table("scores")["site"].dropna())
    assert sites == (set(SITES) if combine == "auto" else set())
    assert (
        set(results.table("diagnostics")["site"].dropna())
        == set(results.table("comparisons")["site"].dropna())
        == sites
    )
    assert "lacks_one" in "\n".join(check(load_study(study))).partition("Would be set aside")[2]


def test_a_site_whose_runs_have_gaps_is_rescored_on_its_own_shared_points(tmp_path):
    runs = RUNS | {"gappy": noisy(0.7, 8).assign(c=lambda run: run["c"].iloc[30:])}
    scores = run_rules(study_of(tmp_path, "paths", "paths", runs, min_coverage=0.8)).table("scores")
    assert scores.groupby("site")["n"].unique().map(list).to_dict() == {
        "1": [300],
        "Sweden_1": [300],
        "c": [270],
        "d": [300],
    }
    expected = np.sqrt(((RUNS["poor"] - WIDE)["c"].iloc[30:] ** 2).mean())
    assert scores.query("site == 'c' and simulation == 'poor'")["rmse"].item() == pytest.approx(expected)


def test_a_file_is_read_once_and_a_new_target_is_the_only_one_evaluated(tmp_path, monkeypatch):
    WIDE.to_csv(tmp_path / "observed.csv")
    for name, run in RUNS.items():
        run.to_csv(tmp_path / f"run_{name}.csv")
    opened, log, opening = InputFile.__init__, tmp_path / "log.txt", "opened"

    def logged(self, path):
        with log.open("a") as file:
            print(opening, Path(path).name, file=file)
        opened(self, path)

    monkeypatch.setattr(InputFile, "__init__", logged)

    def evaluated(**targets):
        log.write_text("")
        periods = {"first": ["2001-01", "2001-05"], "second": ["2001-06", "2001-12"]}
        study, seen = (
            written(tmp_path, observed="observed.csv", simulations="run_{run}.csv", periods=periods, targets=targets),
            [],
        )
        before = set(tmp_path.glob("results/.cache/batches/*/*.parquet"))
        results = run_rules(study, after_evaluating=lambda: seen.extend(log.read_text().splitlines()))
        rows = sum(
            len(pd.read_parquet(each)) for each in set(tmp_path.glob("results/.cache/batches/*/*.parquet")) - before
        )
        assert results.csv == run_rules(study, results=f"fresh_{len(list(tmp_path.iterdir()))}").csv
        return rows, seen.count("opened run_good.csv")

    first, second = {"variable": "a"}, {"variable": "b"}
    assert evaluated(x=first, y=second) == (8, 1)
    assert evaluated(z={"variable": "c"}, x=first, y=second) == (4, 1)
    assert evaluated(x=first | {"weight": 2}, y=second | {"transform": "log"}) == (4, 1)
    assert evaluated(renamed=first, y=second) == (0, 0)


def test_paths_give_parameters_and_join_parts(tmp_path):
    WIDE["a"].to_csv(tmp_path / "observed.csv")
    for (k, d), run in zip([("1e-05", "0.001"), ("2e-05", "0.01")], (RUNS["good"], RUNS["bad"]), strict=True):
        (tmp_path / f"K{k}_D{d}").mkdir()
        run["a"][:"2001-03"].to_csv(tmp_path / f"K{k}_D{d}" / "flow_1.csv")
        run["a"]["2001-04":].to_csv(tmp_path / f"K{k}_D{d}" / "flow_2.csv")
    ranking = run_rules(written(tmp_path, observed="observed.csv", simulations="K{K}_D{D}/flow_*.csv")).ranking
    assert list(ranking.index) == ["K=1e-05, D=0.001", "K=2e-05, D=0.01"]
    assert ranking[["n", "K", "D"]].to_numpy().tolist() == [[300, 1e-5, 0.001], [300, 2e-5, 0.01]]
    assert ranking["rmse"].iloc[0] == pytest.approx(np.sqrt(((RUNS["good"] - WIDE)["a"] ** 2).mean()))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"observed": "data/paths/obs_c.csv"}, "but the observations have no sites"),
        ({"observed": "data/paths/{run}_{site}.csv"}, "no wildcard but"),
        ({"simulations": "runs/paths/{run}_c.csv"}, "but the observations are of several sites"),
        ({"simulations": "runs/paths/{site}_{run}.csv"}, "but the observed sites are"),
        ({"simulations": "runs/paths/{run_c.csv"}, "double a literal brace"),
        ({"targets": {"flow": {"variabel": "q"}}}, "The target `flow`: Unknown key `variabel`"),
    ],
)
def test_a_pattern_that_cannot_hold_says_why(tmp_path, settings, message):
    whole = yaml.safe_load(study_of(tmp_path, "paths", "paths").read_text())
    with pytest.raises(StudyError, match=message):
        check(load_study(written(tmp_path, **whole | settings)))
