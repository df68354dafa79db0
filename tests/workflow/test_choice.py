"""Whole studies that choose between two models."""

import json
import os
import re
import shutil
import subprocess

import normal_family as family
import numpy as np
import pytest
from studies import ROOT, command, run_workflow, snapshot

from simverdict.cache.build import Machine
from simverdict.errors import StudyError
from simverdict.examples import write_example
from simverdict.model_choice.steps import conclude
from simverdict.model_choice.steps import planner as choice
from simverdict.study.load import load_study

POINTS = ROOT / "tests" / "data" / "points"
PATTERN = {"kind": "point_pattern", "observed": "points.csv", "window": "[0, 1, 0, 1]", "radius": 0.05}
DRAWS = {
    "kind": "likelihood",
    "observed": "observed.csv",
    "simulations": "draws/*.csv",
    "parameters": "theta.csv",
    "models": "{first: [one, a, square], second: [one, b, square]}",
}
HEADER = ",".join(family.STATISTICS)
Y = family.data(0.9, 0)


def write_study(folder, settings):
    (folder / "study.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items() if value))
    return folder / "study.yaml"


def write_table(path, header, rows):
    np.savetxt(path, np.atleast_2d(rows), delimiter=",", header=header, comments="", fmt="%.10g")


def pattern_study(folder, **settings):
    """A small one: 93 clustered points."""
    write_table(folder / "points.csv", "x,y", np.loadtxt(POINTS / "saturation.csv", delimiter=",", skiprows=1)[::4])
    return write_study(folder, PATTERN | {"models": "[poisson, saturation]"} | settings)


def add_draws(folder, rows, count=2000):
    """Do as a message asks: a file for each row of a name and its parameters."""
    for row in rows:
        name, *theta = row.split(",")
        rng = np.random.default_rng(len(list(folder.glob("draws/*"))))
        write_table(folder / "draws" / f"{name}.csv", HEADER, family.draws(np.array(theta, dtype=float), count, rng))
        with (folder / "theta.csv").open("a") as file:
            file.write(f"{row}\n")


def draws_study(folder, thetas=None, **settings):
    (folder / "draws").mkdir()
    write_table(folder / "observed.csv", HEADER, family.statistics(Y))
    (folder / "theta.csv").write_text(f"name,{HEADER}\n")
    thetas = thetas or [family.exact_fit(Y, name)[0] for name in family.MODELS]
    add_draws(folder, [",".join(map(str, [f"0{at}", *theta])) for at, theta in enumerate(thetas)])
    return write_study(folder, DRAWS | settings)


def results_of(path):
    summary, run = (json.loads((path.parent / "results" / name).read_text()) for name in ("summary.json", "run.json"))
    return summary, (run["evaluated"], run["reused"])


def run_rules(path, **overrides):
    run_workflow(path, **overrides)
    return results_of(path)


@pytest.fixture
def no_page(monkeypatch):
    def empty_page(results, plot_data):
        (results / "figures").mkdir()
        (results / "report.html").touch()

    monkeypatch.setattr(conclude, "write_report", empty_page)


def test_the_point_pattern_example_through_the_command(tmp_path):
    write_example(tmp_path, "point_pattern")
    study = tmp_path / "study.yaml"
    printed = command("run", study, "--cores", 1).stdout
    summary, counts = results_of(study)
    assert (summary["choice"], counts) == ("saturation", (5, 0))
    assert summary["verdict"] in printed
    assert {name: list(fit) for name, fit in summary["fits"].items()} == {
        "saturation": ["n", "u"],
        "triplets": ["n", "s", "w"],
        "combined": ["n", "s", "w", "u"],
    }
    assert summary["fits"]["saturation"]["u"] == pytest.approx(
        0.3626, abs=3 * summary["standard_errors"]["saturation"]["u"]
    )
    assert list(summary["tests"]["triplets"]) == ["deviance", "mc_se", "df", "p", "p_chisq"]
    page, figures = (tmp_path / "results" / "report.html").read_text(), list(tmp_path.glob("results/figures/*"))
    assert page.partition("<script")[0].count("<svg") == len(figures) == 9
    assert page.count("Simulated 3") == 3
    assert not re.search(r"""(src|href)=["']http""", page)
    assert "0 evaluated, 5 reused" in command("run", study).stdout


@pytest.mark.slow
def test_the_likelihood_example_through_snakemake(tmp_path):
    write_example(tmp_path, "likelihood")
    options = ["--snakefile", ROOT / "workflow" / "Snakefile", "--cores", 1, "--configfile", "study.yaml"]
    command(*options, module="snakemake", cwd=tmp_path)
    summary, counts = results_of(tmp_path / "study.yaml")
    assert (summary["choice"], counts) == ("sides", (6, 0))
    assert summary["fits"]["sides"]["sides"] == pytest.approx(
        0.25, abs=3 * summary["standard_errors"]["sides"]["sides"]
    )


@pytest.mark.skipif(not os.environ.get("SIMVERDICT_TEST_SLURM"), reason="no test Slurm is running")
@pytest.mark.slow
def test_slurm_gives_the_local_result(tmp_path, no_page):
    study = pattern_study(tmp_path, models="[poisson, triplets]", radius=0.06)
    options = ["--seconds-between-status-checks", "1"]
    command("run", study, "--profile", "slurm", "--", *options, "--slurm-init-seconds-before-status-checks", "1")
    summary, counts = results_of(study)
    folders = subprocess.check_output(["squeue", "--noheader", "--states", "all", "--format", "%Z %k"], text=True)
    assert len(re.findall(f"{tmp_path}.* rule_(fit_model|draw_chain)", folders)) == counts[0] >= 2
    shutil.rmtree(tmp_path / "results")
    assert run_rules(study)[0] == summary


def test_chains_are_reused_rebuilt_when_damaged_and_cleaned(tmp_path, no_page):
    study, chains = pattern_study(tmp_path), tmp_path / "results" / ".cache" / "chains"
    first, (made, _) = run_rules(study)
    assert (first["choice"], list(first["tests"])) == ("saturation", ["poisson"])
    stricter, counts = run_rules(study, confidence=0.9)
    assert (stricter["tests"], counts) == (first["tests"], (0, made))

    entry = max(chains.glob("*.fit.npz"))
    content = entry.read_bytes()
    entry.write_bytes(content[:50_000] + bytes(100) + content[50_100:])
    header, *rows = (tmp_path / "points.csv").read_text().splitlines()
    (tmp_path / "points.csv").write_text("\n".join([header, *rows[::-1]]))
    assert run_rules(study) == (first, (1, made - 1))

    other, (also_made, reused) = run_rules(study, seed=2)
    assert (other["tests"] != first["tests"], reused) == (True, 0)
    assert len(list(chains.glob("*.npz"))) == made + also_made
    choice.clean(load_study(study))
    assert len(list(chains.glob("*.npz"))) == made
    assert run_rules(study) == (first, (0, made))


def test_an_exploding_chain_leaves_earlier_results_alone(tmp_path, no_page):
    study, rng = pattern_study(tmp_path), np.random.default_rng(0)
    run_rules(study)
    before = snapshot(tmp_path / "results")
    clumps = rng.random((6, 1, 2)) + 0.04 * rng.standard_normal((6, 20, 2))
    write_table(tmp_path / "points.csv", "x,y", clumps.reshape(-1, 2) % 1)
    with pytest.raises(StudyError, match="The chain `triplets` exploded"):
        run_rules(study, models=["poisson", "triplets"], boundary="periodic")
    assert snapshot(tmp_path / "results") == before


def test_the_verdict_says_what_the_test_cannot_see(tmp_path):
    summary = run_rules(pattern_study(tmp_path, models="[poisson, strauss]", window="[0, 3, 0, 1]"))[0]
    assert summary["choice"] == "neither"
    assert summary["verdict"].startswith("Neither model fits. The poisson model passes the test")
    assert "but does not reproduce the data" in summary["verdict"]
    assert "The points span only 3" in summary["verdict"]
    assert summary["not_reproduced"]["poisson"]["s"] > 5
    assert "<h1>Neither model fits" in (tmp_path / "results" / "report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": "[0, 0, 1, 1]"}, "xmin is 0, which is not below xmax, 0"),
        ({"window": "[0, 1]"}, "Give four numbers"),
        ({"window": "[0, 0.5, 0, 1]"}, r"points\.csv: \d+ of the 93 points are outside the window"),
        ({"window": "[0, 100, 0, 100]"}, "Over 90% of the window"),
        ({"radius": None}, "`radius` is missing"),
        ({"radius": 5}, "spans the window"),
        ({"radius": 0.5, "boundary": "periodic"}, "must be under 0.5"),
        ({"radius": 0.00001}, "fit does not exist"),
        ({"models": "[straus, poisson]"}, "Did you mean `strauss`"),
        ({"models": "[poisson, Poisson]"}, "two different models"),
        ({"models": "poisson"}, "two different models"),
        ({"observed": "absent.csv"}, "absent.csv cannot be read"),
    ],
)
def test_a_pattern_study_that_cannot_run_says_why(tmp_path, settings, message):
    with pytest.raises(StudyError, match=message):
        choice.check(load_study(pattern_study(tmp_path, **settings)))


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("lon,lat", "0.5,0.5", "must be projected"),
        ("x,y", "0.5,NA", "Row 1 .*of column `y` is missing"),
        ("x,y", "0.5,none?", r"which is not a number\. Give each column"),
        ("x,y", "-9999,0.5", "Row 1 .*of column `x` is missing"),
    ],
)
def test_a_faulty_table_of_points_says_where(tmp_path, header, row, message):
    study = pattern_study(tmp_path)
    (tmp_path / "points.csv").write_text((tmp_path / "points.csv").read_text().replace("x,y", f"{header}\n{row}"))
    with pytest.raises(StudyError, match=message):
        choice.check(load_study(study))


@pytest.mark.parametrize(
    "spell",
    [
        lambda rows: rows,
        lambda rows: [
            "Y (m);tree;X (m)",
            *(f"{row.split(',')[1]};oak;{row.split(',')[0]}".replace(".", ",") for row in rows),
        ],
    ],
    ids=["no header", "spreadsheet"],
)
def test_points_are_read_as_people_save_them(tmp_path, spell):
    study = write_study(tmp_path, PATTERN)
    (tmp_path / "points.csv").write_text("\n".join(spell((POINTS / "saturation.csv").read_text().split()[1:])))
    assert "  n = 372, s = 750, w = 629, u = 1283.5" in choice.check(load_study(study))


def test_doing_as_the_messages_ask_leads_to_the_exact_deviances(tmp_path, no_page):
    study = draws_study(tmp_path, [(0.5, 0.5, 0.5, -0.4)])
    message = command("run", study, status=2).stderr
    assert "No verdict yet. The draws do not reach the fit of `first`." in message
    assert not (tmp_path / "results" / "summary.json").exists()
    for _ in range(15):
        rows = re.findall(r"^next_.*", message, re.MULTILINE)
        add_draws(tmp_path, rows)
        try:
            summary, counts = run_rules(study)
            break
        except StudyError as error:
            message = str(error)
    assert (summary["choice"], counts[0]) == ("first", len(rows))
    for name, test in summary["tests"].items():
        assert abs(test["deviance"] - family.exact_deviance(Y, name)) < 4 * test["mc_se"]
    assert summary["statistics"] == pytest.approx(dict(zip(family.STATISTICS, family.statistics(Y), strict=True)))


def test_short_files_are_named_and_left_out(tmp_path, no_page):
    study, rng = draws_study(tmp_path), np.random.default_rng(0)
    thetas = [family.exact_fit(Y, name)[0] for name in family.MODELS]
    for at, theta in enumerate(thetas):
        write_table(tmp_path / "draws" / f"0{at}.csv", HEADER, family.draws(theta, 100, rng, 0.98))
    with pytest.raises(StudyError, match="Every file of draws is too short"):
        run_rules(study)
    add_draws(tmp_path, [",".join(map(str, [f"long{at}", *theta])) for at, theta in enumerate(thetas)], 8000)
    summary = run_rules(study)[0]
    assert (summary["too_short"], summary["draws"]) == (["00", "01", "02"], 24_000)
    assert "were left out: `00`, `01`, `02`." in summary["verdict"]


def test_a_large_pattern_is_told_its_time_before_any_sampling(tmp_path, capsys):
    choice.plan(load_study(pattern_study(tmp_path)), Machine(1, cluster=False))
    assert not capsys.readouterr().err
    write_table(tmp_path / "points.csv", "x,y", np.random.default_rng(0).random((5000, 2)))
    study = load_study(write_study(tmp_path, PATTERN | {"radius": 0.02}))
    choice.plan(study, Machine(1, cluster=False))
    told = capsys.readouterr().err.strip()
    assert re.match(r"Sampling 5,000 points should take \d+ to \d+ minutes", told)
    assert told in choice.check(study)


def test_an_observation_at_the_end_of_its_range_is_named(tmp_path):
    study = draws_study(tmp_path)
    lowest = min(np.loadtxt(path, delimiter=",", skiprows=1)[:, 1].min() for path in tmp_path.glob("draws/*"))
    write_table(tmp_path / "observed.csv", HEADER, [40, lowest, 17, 75])
    with pytest.raises(StudyError, match=r"No draw of `a` is below the observed .* fit does not exist"):
        run_rules(study)


def test_parameters_are_found_by_name_and_remarks_ignored(tmp_path):
    study = draws_study(tmp_path)
    before = [line for line in choice.check(load_study(study)) if "parameters:" in line]
    rows = (line.partition(",") for line in (tmp_path / "theta.csv").read_text().split())
    (tmp_path / "theta.csv").write_text("".join(f"{theta},note,{name}\n" for name, _, theta in rows))
    assert [line for line in choice.check(load_study(study)) if "parameters:" in line] == before != []


def test_names_stay_text_in_the_page(tmp_path):
    name = "<script>$x$/../{a}"
    summary = run_rules(draws_study(tmp_path, models=f"{{'{name}': [one, a, square], second: [one, B, square]}}"))[0]
    page = (tmp_path / "results" / "report.html").read_text()
    assert summary["choice"] == name
    assert "<script>" not in page
    assert "The &lt;script&gt;$x$/../{a} model is chosen" in page


def edit(name, change):
    return lambda folder: (folder / name).write_text(change((folder / name).read_text()))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (edit("theta.csv", lambda text: text.replace("\n01,", "\n1,")), "theta.csv: It has no row for draws/01.csv"),
        (edit("theta.csv", lambda text: text + "01.csv,1,1,1,-1\n"), "2 rows for draws/01.csv"),
        (edit("theta.csv", lambda text: text.replace(",b,", ",theta_b,")), "no parameter column `b`"),
        (
            edit("theta.csv", lambda text: text.replace("00,", "x,", 1).replace("\n01,", "\n00,").replace("x,", "01,")),
            "do not agree.*canonical",
        ),
        (edit("observed.csv", lambda text: text + "1,2,3,4\n"), "observed.csv: It has 2 rows"),
        (edit("draws/01.csv", lambda text: text.replace("square", "squares")), "draws/01.csv: .*no column `square`"),
        (edit("draws/01.csv", lambda text: text + "1,2,inf,4\n"), r"Row 2,001 .*`b` is missing or infinite"),
        (edit("draws/01.csv", lambda text: "\n".join(text.split()[:20])), "19 draws, but a file needs 50"),
        (lambda folder: shutil.copy(folder / "draws/00.csv", folder / "draws/01.csv"), "hold the same draws"),
        (lambda folder: [(folder / f"draws/x{at}.csv").touch() for at in range(500)], "the limit is 500"),
        (lambda folder: shutil.rmtree(folder / "draws"), "no file matches"),
        (edit("study.yaml", lambda text: text.replace("one, b, square", "square, A, one")), "the same columns"),
        (edit("study.yaml", lambda text: text.replace("second", "both")), "cannot be named `both`"),
        (edit("study.yaml", lambda text: text.replace("]}", "], third: [a]}")), "Name two models"),
    ],
)
def test_faulty_draws_give_no_verdict(tmp_path, fault, message):
    study = draws_study(tmp_path)
    fault(tmp_path)
    with pytest.raises(StudyError, match=message):
        run_rules(study)
