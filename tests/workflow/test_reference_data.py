"""Real ensembles against R's values."""

import numpy as np
import pandas as pd
import pytest
from studies import run_rules, write_study

import simverdict

LEAF_RIVER = ["ABC", "GR4J", "HYMOD", "TOPMO", "AWBM", "NAM", "HBV", "SAC-SMA", "observed"]


def assert_matches_r(results, folder):
    expected = pd.read_csv(folder / "expected.csv", index_col="simulation").drop(columns="morans_i", errors="ignore")
    ranking = results.table("ranking").set_index("simulation").query("status == 'ranked'")
    assert list(ranking.index) == list(expected.index)
    np.testing.assert_allclose(ranking[expected.columns], expected, rtol=1e-6)


def test_hugo(public, tmp_path):
    hugo = public / "hugo"
    settings = f"transform: none\nparameters: {hugo}/parameters.csv\nreferences: {hugo}/initial_condition.asc"
    results = run_rules(write_study(tmp_path, settings, hugo / "hugo_site.asc", hugo / "runs" / "*.asc"))
    assert_matches_r(results, hugo)
    moran = results.table("diagnostics").query("check == 'independence'").set_index("simulation")["statistic"]
    expected = pd.read_csv(hugo / "expected.csv", index_col="simulation")["morans_i"]
    np.testing.assert_allclose(moran[expected.index], expected, rtol=1e-6)
    assert len(results.table("comparisons")) == 10
    assert len(results.table("coefficients").query("simulation == 'run_15'")[["method", "term"]]) >= 11
    assert set(results.summary["parameters"]) == {"K_sp", "linear_diffusivity"}


def test_hugo_as_other_writers_save_it(public, tmp_path):
    hugo = public / "hugo"
    runs = f"['{hugo}/runs/run_11.asc', '{hugo}/runs_other_writers/run_11.*']"
    study = write_study(tmp_path, "", hugo / "hugo_site.asc", runs)
    ranking = run_rules(study).ranking
    rmse = pytest.approx(ranking.loc["run_11", "rmse"], rel=1e-4)
    assert ranking.loc["run_11.write_netcdf", "rmse"] == rmse
    assert ranking.loc["run_11.write_raster_netcdf", "rmse"] == rmse
    assert ranking.loc["run_11.to_netcdf", "reason"] or ranking.loc["run_11.to_netcdf", "rmse"] == rmse
    assert "align" in ranking.loc["run_11.write_esri_ascii", "reason"]
    assert run_rules(study, align="position").ranking.loc["run_11.write_esri_ascii", "rmse"] == rmse


def test_leaf_river(public, tmp_path):
    table = f"path: {public}/leaf_river/discharge_data.txt, names: {LEAF_RIVER}"
    study = write_study(tmp_path, "compare: paired", f"{{{table}, variable: observed}}", f"{{{table}, columns: '*'}}")
    plain = run_rules(study, transform="none")
    assert_matches_r(plain, public / "leaf_river")
    default = run_rules(study)
    assert (default.summary["transform"], default.summary["points"]) == ("log", 13_150)
    pd.testing.assert_frame_equal(default.ranking[["rank", "score"]], plain.ranking[["rank", "score"]])


def test_leaf_river_without_its_worst_days_does_not_win(public):
    flows = pd.DataFrame(np.loadtxt(public / "leaf_river" / "discharge_data.txt"), columns=LEAF_RIVER)
    observed = flows.pop("observed")
    error = (flows["GR4J"] - observed).abs()
    flows.loc[error > error.quantile(0.99), "GR4J"] = np.nan
    table = simverdict.rank(observed, flows, compare="paired").set_index("simulation")
    assert (table.attrs["best"], table.attrs["points"]) == ("SAC-SMA", 13_150)
    assert table.loc["GR4J", "status"] == "incomplete"


def test_cmip6(public, tmp_path):
    cmip6 = public / "cmip6"
    observed = f"{{path: {cmip6}/obs_annual.csv, where: {{Source: GISTEMP}}}}"
    settings = "aggregate: year\nanomaly: [1961, 1990]\ntransform: none"
    study = write_study(tmp_path, settings, observed, cmip6 / "models" / "*.csv")
    default = run_rules(study)
    assert (default.summary["ranked"], default.summary["points"]) == (20, 135)
    assert default.ranking.query("status == 'incomplete'")["reason"].str.contains("1901–1949").sum() == 15
    gistemp = pd.read_csv(cmip6 / "obs_annual.csv").query("Source == 'GISTEMP'").set_index("Year")["Mean"].sort_index()
    (tmp_path / "annual").mkdir()
    for path in (cmip6 / "models").glob("*.csv"):
        monthly = pd.read_csv(path, index_col=0, comment="#")["world"]
        months = pd.PeriodIndex(monthly.index, freq="M")
        days, years = months.days_in_month.to_series(monthly.index), months.year.rename("year")
        annual = (monthly * days).groupby(years).sum() / days.groupby(years).sum()
        error = (annual - annual.loc[1961:1990].mean()) - (gistemp - gistemp.loc[1961:1990].mean())
        if default.ranking.loc[path.stem, "status"] == "ranked":
            assert default.ranking.loc[path.stem, "rmse"] == pytest.approx(np.sqrt((error**2).mean()), rel=1e-9)
        monthly.groupby(years).mean().to_csv(tmp_path / "annual" / path.name)  # R took all months to be as long
    assert_matches_r(run_rules(study, simulations="annual/*.csv", min_coverage=0.5), cmip6)


def test_groundwater(public, tmp_path):
    wells = public / "groundwater"
    forms = f"{wells}/submissions/{{run}}/submission_form_{{site}}.csv"
    interval = "{lower: 95% Lower Bound, upper: 95% Upper Bound, level: 0.95}"
    runs = f"{{path: '{forms}', variable: Simulated Head, duplicates: first, interval: {interval}}}"
    study = write_study(
        tmp_path,
        f"periods: {wells}/periods.csv",
        f"{{path: '{wells}/data/{{site}}/heads_full.csv', duplicates: first}}",
        runs,
    )
    calibrated = run_rules(study)
    assert calibrated.ranking["score"].iloc[:1].to_dict() == {"team_Janis": pytest.approx(0.087, abs=5e-4)}
    assert "It does not keep that lead in validation" in calibrated.summary["verdict"]
    validated = run_rules(study, rank_on="validation")
    assert validated.counts[0] == 0
    assert list(validated.ranking.index[:3]) == ["team_haidro", "team_Janis", "team_GEUS"]
    assert validated.ranking["score"].iloc[0] == pytest.approx(0.561, abs=5e-4)
    key, columns = ["simulation", "site", "period"], ["n", "bias", "rmse", "nse", "coverage", "width", "interval_score"]
    scores = validated.table("scores").query("status == 'ranked'").set_index(key).sort_index()
    expected = pd.read_csv(wells / "expected.csv", index_col=key).sort_index()
    pd.testing.assert_frame_equal(scores[columns], expected[columns], rtol=1e-6, atol=0, check_dtype=False)
    assert not scores.xs(("Sweden_1", "validation"), level=key[1:])["beats_baseline"].any()
    assert '"95%" interval holds only' in validated.summary["verdict"]


def assert_has_expected_chi2(results, folder):
    expected = pd.read_csv(folder / "expected.csv", dtype={"simulation": str}).set_index("simulation")
    assert list(results.ranking.index) == list(expected.index)
    np.testing.assert_allclose(results.ranking[["n", "chi2"]].astype(float), expected[["n", "chi2"]], rtol=1e-6)


def test_freyberg(public, tmp_path):
    aquifer = public / "freyberg"
    weights = "uncertainty: {variable: weight, inverse: true}"
    observed = f"{{path: {aquifer}/freyberg6_run_ies.obs_data.csv, variable: obsval, key: obsnme, {weights}}}"
    study = write_study(tmp_path, "", observed, f"{{path: {aquifer}/freyberg6.0.obs.csv, rows: '*'}}")
    assert_has_expected_chi2(run_rules(study), aquifer)


def test_methanol(public, tmp_path):
    fire = public / "methanol"
    observed = f"{{path: {fire}/Methanol_100_cm_TC_r=0_cm_Sung_2021.csv, variable: TG, uncertainty: UC_TG}}"
    study = write_study(
        tmp_path, "key: z\ninterpolate: linear", observed, f"{{path: {fire}/runs/*.csv, variable: T_CL}}"
    )
    assert_has_expected_chi2(run_rules(study), fire)


def test_hugo_seeds(public, tmp_path):
    hugo = public / "hugo"
    runs = f"{hugo}/seeds/K{{K}}_D{{D}}/seed_{{member}}.asc"
    results = run_rules(write_study(tmp_path, "compare: distribution", hugo / "hugo_site.asc", runs))
    ranking = results.ranking
    assert list(ranking.members) == [6] * 9
    assert (sorted(set(ranking.K)), sorted(set(ranking.D))) == ([1e-5, 2e-5, 4e-5], [0.001, 0.003, 0.01])
    assert not ranking.tied[ranking.K == 1e-5].any()
    assert len(results.table("members")) == 54
    assert "try K between 2e−5 and 4e−5" in results.summary["verdict"]  # where the bias changes sign
    assert "extend" not in results.summary["verdict"]


def test_spotpy(public, tmp_path):
    hymod = public / "spotpy"
    runs = f"{{path: {hymod}/hymod_lhs.csv, rows: 'simulation_*', start: 2013-01-01, step: day}}"
    ranking = run_rules(
        write_study(tmp_path, "", f"{{path: {hymod}/hymod_input.csv, variable: Discharge}}", runs)
    ).ranking
    own = pd.read_csv(hymod / "hymod_lhs.csv")["like1"]
    np.testing.assert_allclose(ranking.nse[[str(row) for row in own.index]], own, atol=1e-6)


def test_helium(public, tmp_path):
    plume, settings = public / "helium", "key: x\ninterpolate: linear\nmin_coverage: 0.8"
    sides = f"{{path: {plume}/Sandia_He_1m_p4.csv, variable: W}}", f"{{path: {plume}/runs/*/*.csv, variable: Wp4}}"
    ranking, expected = run_rules(write_study(tmp_path, settings, *sides)).ranking, pd.read_csv(plume / "expected.csv")
    assert list(ranking.index) == list(expected.simulation)
    np.testing.assert_allclose(ranking[["rmse", "n"]].astype(float), expected[["rmse", "n"]], rtol=1e-8)


@pytest.mark.parametrize(
    ("observed", "run", "settings", "bias", "within"),
    [
        ("tas_pcmdi*", "tas_GFDL*", "regrid: average", -0.626, 0.02),
        ("tos_Had*", "nemo*", "regrid: average", 0.1, 0.1),
        ("tos_Had*", "nemo*", "compare: distribution", 0.1, 0.1),
    ],
)
def test_climatologies(public, tmp_path, observed, run, settings, bias, within):
    study = write_study(tmp_path, settings, *(next((public / "climate").glob(each)) for each in (observed, run)))
    assert run_rules(study).ranking.bias.item() == pytest.approx(bias, abs=within)
