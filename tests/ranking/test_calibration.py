"""The space, suggestions from the errors, the parameters' intervals, the band and the blend."""

import io
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from studies import run_rules, write_study
from typer.testing import CliRunner

import simverdict
from simverdict import StudyError
from simverdict.cli.commands import app

DAYS = pd.date_range("2001-01-01", periods=730, name="date")
WAVE, RAMP = np.sin(np.arange(730) / 9), np.linspace(-1, 1, 730)
NOISE = np.random.default_rng(0).normal(0, 0.5, 730)
OBSERVED = pd.Series(2.3 * WAVE + 0.7 * RAMP + NOISE, DAYS, name="level")
SPACE = {"a": [0, 5], "b": [-2, 2]}
FORECASTS = Path(__file__).parents[3] / "shared/data/public/temperature_blend"


def line(a, b, **_):
    return pd.Series(a * WAVE + b * RAMP, DAYS, name="level")


def rank(sets, model=line, observed=OBSERVED, **settings):
    sets = sets.reset_index(drop=True).rename(index="run_{}".format)
    runs = {name: model(**values) for name, values in sets.to_dict("index").items()}
    return simverdict.rank(observed, runs, parameters=sets, **settings)


def design(count=20, **more):
    return simverdict.suggest(None, count, space=SPACE | more)


def estimates(ranking):
    return pd.DataFrame(ranking.attrs["estimates"]).set_index("parameter")


def test_a_first_design_fills_the_space():
    space = {"c": [1, 501], "k": {"min": 1e-4, "max": 1, "scale": "log"}, "g": {"values": [9.81]}}
    space |= {"n": {"min": 1, "max": 5, "integer": True}, "scheme": {"values": ["upwind", "central"]}}
    table = simverdict.suggest(None, 20, space=space)
    assert list(table) == list(space) and (table.g == 9.81).all()
    assert np.histogram(table.c, 10, (1, 501))[0].tolist() == [2] * 10
    assert np.histogram(np.log10(table.k), 4, (-4, 0))[0].tolist() == [5] * 4
    assert table.n.value_counts().to_dict() == dict.fromkeys(range(1, 6), 4)
    assert table.scheme.value_counts().to_dict() == {"upwind": 10, "central": 10}
    small = simverdict.suggest(
        None, 10, space={"n": {"min": 1, "max": 3, "integer": True}, "s": {"values": ["a", "b"]}}
    )
    assert sorted(small.to_numpy().tolist()) == [list(each) for each in product([1, 2, 3], "ab")]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (None, "needs a `space`"),
        ([1, 2], "must give each parameter its limits"),
        ({"a": [5, 1]}, "`a`: `min` must be below `max`"),
        ({"a": [1, 2, 3]}, "values: "),
        ({"a": ["upwind", "central"]}, "values: "),
        ({"a": {"min": 0, "max": 1, "scale": "log"}}, "cannot reach zero"),
        ({"a": {"min": 0.5, "max": 3, "integer": True}}, "whole numbers"),
        ({"a": {"min": 0, "max": np.inf}}, "finite"),
        ({"a": {"min": 0, "maxi": 1}}, "Did you mean `max`"),
        ({"a": {"values": [1, "1.0"]}}, "twice"),
        ({"round": [0, 1]}, "kept for the round"),
    ],
)
def test_a_space_that_makes_no_sense_is_refused(space, message):
    with pytest.raises(StudyError, match=message):
        simverdict.suggest(None, space=space)


def test_a_space_must_name_the_runs_parameters():
    with pytest.raises(StudyError, match="`space` names `B`, but the runs' parameters are `a`, `b`"):
        rank(design(3), space={"B": [0, 1]})


def test_the_errors_of_six_runs_lead_to_the_least_squares():
    least = np.linalg.lstsq(np.column_stack([WAVE, RAMP]), OBSERVED)[0]
    table = simverdict.suggest(rank(design(6), space=SPACE), 5)
    assert table.attrs["method"] == "errors" and not table.attrs["settled"]
    assert table.iloc[0].tolist() == pytest.approx(least, abs=0.15)
    assert table.attrs["purpose"].count("explore") == 1
    sets = pd.concat([design(30), pd.DataFrame([least], columns=["a", "b"])])
    assert simverdict.suggest(rank(sets, space=SPACE), 5).attrs["settled"]


def test_suggestions_stay_inside_a_space_that_leaves_out_the_best():
    def model(a, b, n, scheme):
        return line(a, b) + 0.3 * (n - 3) + (scheme == "16") * WAVE**2

    more = {"n": {"min": 1, "max": 6, "integer": True}, "scheme": {"values": ["16", "32", "64"]}}
    narrower = {"a": {"min": 0.1, "max": 1.5, "scale": "log"}, "b": [-2, 2], **more, "scheme": {"values": [16, 32]}}
    table = simverdict.suggest(rank(design(30, **more), model), 20, space=narrower)
    assert table.a.between(0.1, 1.5).all() and table.n.between(1, 6).all() and set(table.scheme) <= {16, 32}
    assert table.iloc[0].tolist() == pytest.approx([1.5, 0.7, 3, 32], abs=0.15)
    assert len(table.drop_duplicates()) == 20


def test_the_errors_do_not_lead_into_where_runs_fail():
    ranking = rank(design(40), lambda a, b: line(a, b) * (np.nan if a > 1.8 else 1), space=SPACE)
    assert 1.4 < simverdict.suggest(ranking, 10).a.max() < 1.95


def test_the_intervals_of_a_linear_model_are_those_of_least_squares():
    terms = np.column_stack([WAVE, RAMP])
    least, (squares,), *_ = np.linalg.lstsq(terms, OBSERVED)
    half = 1.96 * np.sqrt(np.diag(np.linalg.inv(terms.T @ terms)) * squares / 728)
    ranking = rank(design(30, idle=[0, 1]).assign(round=np.arange(30) // 10))
    found = estimates(ranking)
    assert found.status.to_dict() == {"a": "constrained", "b": "constrained", "idle": "unconstrained"}
    assert found.estimate[:2].tolist() == pytest.approx(least, abs=0.005)
    assert ((found.upper - found.lower)[:2] / 2).tolist() == pytest.approx(half, rel=0.25)
    assert (
        f"a = {found.estimate.a:.3f} [" in ranking.attrs["verdict"]
        and "do not constrain idle" in ranking.attrs["verdict"]
    )
    assert "tied runs" not in ranking.attrs["verdict"] and "round" not in ranking.attrs["verdict"]


def test_each_site_and_target_informs_its_own_parameter():
    def model(a, b):
        return {"flow": pd.DataFrame({"Aire": 1000 * a * WAVE, "Brue": a * WAVE}, DAYS), "heat": line(0, b)}

    observed = model(2.3, 0.7)
    observed = {"flow": observed["flow"] + np.outer(NOISE, [1000, 1]), "heat": observed["heat"] + NOISE[::-1]}
    found = estimates(rank(design(), model, observed))
    expected = 2.3 + NOISE @ WAVE / (WAVE @ WAVE), 0.7 + NOISE[::-1] @ RAMP / (RAMP @ RAMP)
    assert found.estimate.tolist() == pytest.approx(expected, abs=0.005)
    # The two sites have the same noise, so together they are worth one.
    assert (found.upper - found.lower)["a"] / 2 == pytest.approx(1.96 * 0.5 / np.sqrt(WAVE @ WAVE), rel=0.25)


def test_sites_that_disagree_are_fitted_where_their_combined_score_is_best():
    observed = pd.DataFrame({"Aire": 2 * WAVE + NOISE, "Brue": 3 * WAVE + 2 * NOISE[::-1]}, DAYS)

    def score(a):
        squares = observed.sub(a[0] * WAVE, axis=0).pow(2).mean() / observed.var(ddof=0)
        return np.log(squares + 0.05**2).sum()

    sets = pd.DataFrame({"a": [0.0, 1.5, 2.7, 4.0, 5.5]})
    found = estimates(rank(sets, lambda a: pd.DataFrame(dict.fromkeys(observed, a * WAVE), DAYS), observed))
    assert found.estimate["a"] == pytest.approx(minimize(score, [2]).x[0], abs=0.002)


def test_a_ridge_a_limit_and_too_few_runs_are_each_told():
    ridge = rank(design(40, c=[-2, 2]), lambda a, b, c: line(a, b + c))
    assert estimates(ridge).status.tolist() == ["constrained", "unconstrained", "unconstrained"]
    assert [(pair["first"], pair["second"]) for pair in ridge.attrs["trade_offs"]] == [("b", "c")]
    limited = rank(design(a=[0, 2]), space=SPACE | {"a": [0, 2]})
    assert estimates(limited).loc["a", ["estimate", "upper", "status"]].tolist() == [2, 2, "at_limit"]
    assert "highest value allowed" in limited.attrs["verdict"] and "extend" not in limited.attrs["verdict"]
    assert "extend it to higher a" in rank(design(a=[0, 2])).attrs["verdict"]
    for few in (rank(design(4)), rank(design(), lambda a, b: line(a + np.sin(40 * a * b), b))):
        assert (estimates(few).status == "too_few_runs").all() and estimates(few).lower.isna().all()


@pytest.mark.parametrize("compare", ["paired", "distribution"])
@pytest.mark.parametrize(
    ("truth", "advice"), [(143.7, "try mean between 140 and 150"), (171, "between 160 and 180"), (131, "to lower mean")]
)
def test_a_sweep_is_extended_only_if_the_best_value_lies_beyond_it(compare, truth, advice):
    sets = pd.DataFrame({"mean": np.arange(140.0, 201, 10)})
    found = rank(sets, lambda mean: mean + 20 * WAVE, truth + 20 * WAVE + NOISE, compare=compare).attrs
    if compare == "paired" and truth > 140:
        assert found["estimates"][0]["lower"] < truth < found["estimates"][0]["upper"]
    else:
        assert advice in found["verdict"]
    assert ("extend" in found["verdict"]) == (truth < 140)


@pytest.mark.parametrize(
    ("truth", "settings", "advice"),
    [
        (141, {"compare": "distribution"}, "try both sides"),
        (141, {"rank_by": "kge"}, "try both sides"),
        (131, {"rank_by": "kge"}, "extend it to lower mean"),
        (143.7, {"threshold": {"above": 150}}, "try both sides"),
        (171, {"threshold": {"above": 170}}, "between 160 and 180"),
    ],
)
def test_a_best_run_on_the_edge_is_by_itself_no_reason_to_extend(truth, settings, advice):
    sets = pd.DataFrame({"mean": np.arange(140.0, 201, 10)})
    found = rank(
        sets, lambda mean: mean + 40 * WAVE, truth + 40 * WAVE + NOISE, **{"compare": "paired"} | settings
    ).attrs
    assert advice in found["verdict"]
    assert found["parameters"]["mean"]["extend"] == ("lower" if truth < 140 else None)


def test_a_study_without_numeric_parameters_gains_nothing():
    found = rank(pd.DataFrame({"scheme": ["x", "y", "z"]}), lambda scheme: line(ord(scheme) - 119, 0)).attrs
    assert not {"estimates", "band_coverage", "leading_errors", "blend", "space"} & set(found)


def test_a_blend_has_the_least_squares_and_is_judged_on_held_out_blocks():
    random = np.random.default_rng(1)
    runs = pd.DataFrame({f"{size}": line(2.3, 0.7) + random.normal(0, size, 730) for size in (0.6, 0.7, 0.9, 5)})

    def weights(days):
        errors = (runs.to_numpy()[days, :3].T - OBSERVED.to_numpy()[days]).T
        one = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
        return minimize(
            lambda at: np.mean((errors @ at) ** 2), [1, 0, 0], bounds=[(0, 1)] * 3, constraints=one, tol=1e-12
        ).x

    blend = simverdict.rank(OBSERVED, runs, blend=3).attrs["blend"]
    assert blend["weights"] == pytest.approx(dict(zip(runs, weights(np.arange(730)), strict=False)), abs=1e-5)
    folds = np.arange(730) // 146
    held_out = np.concatenate([runs.to_numpy()[folds == fold, :3] @ weights(folds != fold) for fold in range(5)])
    rmse = [np.sqrt(np.mean((each - OBSERVED) ** 2)) for each in (held_out, runs["0.6"], runs.iloc[:, :3].mean(axis=1))]
    assert [blend[f"{name}held_out_score"] for name in ("", "best_", "mean_")] == pytest.approx(rmse, rel=1e-3)
    assert blend["beats_best"]
    assert not simverdict.rank(OBSERVED, runs.assign(true=line(2.3, 0.7)), blend=3).attrs["blend"]["beats_best"]
    with pytest.raises(StudyError, match="`blend` needs paired data"):
        simverdict.rank(OBSERVED, runs, blend=3, compare="distribution")


@pytest.mark.skipif(not FORECASTS.exists(), reason="The public reference data are not at ../shared/data/public.")
def test_the_blend_of_eight_forecasts_has_the_reference_weights():
    table = pd.read_csv(FORECASTS / "srft.csv", parse_dates=["date"]).set_index(["date", "station"])
    expected = pd.read_csv(FORECASTS / "expected.csv").set_index(["quantity", "dates", "name"]).sort_index().value
    periods = {"first": ["2004-01-01", "2004-01-27"], "second": ["2004-01-28", "2004-02-29"]}
    runs = {name: table[name] for name in table.columns[:8]}
    blend = simverdict.rank(table.observation, runs, blend=8, periods=periods, combine="pooled").attrs["blend"]
    assert blend["weights"] == pytest.approx(expected["weight", "first_half"].to_dict(), abs=1e-5)
    later = expected["rmse", "second_half"]
    assert blend["periods"]["second"] == pytest.approx(
        {"blend": later["stack"], "best": later["ETA"], "mean": later["mean"]}
    )


def test_a_study_writes_its_tables_and_the_command_goes_from_a_first_design_to_the_best(tmp_path):
    settings = "space: {a: [0, 5], b: [-2, 2]}\nparameters: sets.csv\nblend: 3\n"
    settings += "periods: {fit: [2001, 2001], test: [2002, 2002]}\n"
    study = write_study(tmp_path, settings, simulations="{path: runs.csv, columns: 'run_*'}")

    def suggested():
        return pd.read_csv(io.StringIO(CliRunner().invoke(app, ["suggest", str(study), "--count", "20"]).stdout))

    sets = suggested().rename(index="run_{}".format).rename_axis("run")
    sets.assign(round=np.arange(20) // 10).to_csv(tmp_path / "sets.csv")
    OBSERVED.to_csv(tmp_path / "observed.csv")
    runs = pd.DataFrame({name: line(**values) for name, values in sets.iterrows()})
    runs.to_csv(tmp_path / "runs.csv")
    results = run_rules(study)
    least = np.linalg.lstsq(np.column_stack([WAVE, RAMP])[:365], OBSERVED[:365])[0]
    assert suggested().iloc[0].tolist() == pytest.approx(least, abs=0.01)
    assert list(results.table("estimates")) == ["parameter", "best", "estimate", "lower", "upper", "status"]
    assert results.table("estimates").estimate.tolist() == pytest.approx(least, abs=0.01)
    assert results.table("blend").weight.sum() == pytest.approx(1)
    band = results.table("band")
    assert list(band) == ["target", "site", "period", "date", "observed", "best", "lower", "upper"]
    assert band.date.tolist() == DAYS.strftime("%Y-%m-%d").tolist()
    assert band.best.tolist() == pytest.approx(runs[results.summary["best"]].tolist())
    coverage = band.observed.between(band.lower, band.upper).groupby(band.period).mean()
    assert results.summary["band_coverage"] == pytest.approx(coverage.to_dict()) and 0.95 < coverage["fit"] < 0.99
