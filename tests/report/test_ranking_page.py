import re

import numpy as np
import pandas as pd
import pytest
import studies
from report.reports import Report, wide_study

import simverdict
from simverdict.cache.leaders import Leaders
from simverdict.report.listing import list_columns
from simverdict.report.methods import write_methods
from simverdict.steps.report import report as write_report

HEADINGS = ["What was compared", "Ranking", "A closer look", "Evidence", "Methods", "Provenance"]


def methods_of(report):
    return write_methods(report.context, "1.0")


def test_the_page_opens_with_the_whole_verdict(report_of):
    report = report_of("odd_names")
    html, statements = report.path.read_text(encoding="utf-8"), dict(report.results.summary["statements"])
    assert re.findall("<h2>(.*)</h2>", html) == HEADINGS
    opening = report.text.partition("What was compared Observations")[0].replace("`", "")
    statements["headline"] = statements["headline"].replace("). ", ") ", 1)  # a heading has no full stop
    for statement in [text for each in statements.values() for text in (each if isinstance(each, list) else [each])]:
        assert statement.replace("`", "") in opening
    assert str(report.results.folder.parent) not in html


def test_the_answers_come_before_cautions_and_facts_are_not_among_those(report_of):
    report = report_of("erosion")
    header = report.path.read_text(encoding="utf-8").partition("</header>")[0]
    assert header.index("<h1") < header.index("<figure") < header.index('class="answers"')
    assert 'class="caution' not in header.partition('class="answers"')[0]
    assert report.results.summary["statements"]["findings"]
    assert 'class="caution' not in header.split('id="findings"')[1]


def test_runs_set_aside_are_named_with_their_reasons(report_of):
    report = report_of("odd_names")
    for name in ("short", "empty"):
        assert f"{name}: {report.results.ranking.loc[name, 'reason']}".replace("`", "") in report.text


def test_every_point_is_accounted_for(report_of):
    text = report_of("floods").text
    assert "Read 3,000 lacked by a ranked run −30 Compared 2,970" in text
    assert "This run cost 30 points. 30 points lacking model_3" in text
    effective = float(re.search(r"Effective sample size About ([\d,]+), of 2,970 points", text)[1].replace(",", ""))
    assert effective == pytest.approx(report_of("floods").results.summary["effective_points"], rel=0.05)


@pytest.mark.parametrize(
    ("name", "method", "words"), [("floods", "robust", "robust"), ("stations", "least_squares", "least-squares")]
)
def test_robust_intervals_are_quoted_only_when_a_check_calls_for_them(report_of, name, method, words):
    report = report_of(name)
    failed = set(report.results.ranking["failed_checks"].iloc[0].split())
    assert bool(failed & {"independence", "equal_variance"}) == (method == "robust")
    slope = report.results.table("coefficients").query("method == @method and term == 'slope'").iloc[0]
    quoted = re.search(r"a slope of (\S+) \((\S+) to (\S+)\)", report.text).groups()
    expected = slope[["estimate", "lower", "upper"]].to_numpy(dtype=float)
    np.testing.assert_allclose(np.array(quoted, dtype=float), expected, atol=(expected[2] - expected[1]) / 40)
    assert f"These are the {words} 95% intervals" in report.text


def test_the_classical_table_is_shown_where_it_applies(report_of):
    report = report_of("stations")
    slope = report.results.table("coefficients").query("method == 'least_squares' and term == 'slope'").iloc[0]
    row = re.search(r"classical regression table .*? Slope (\S+) (\S+) (\S+)", report.text.replace("−", "-"))
    error = (slope.upper - slope.lower) / 2 / 1.967  # Student's t for some 320 points
    assert list(map(float, row.groups())) == pytest.approx([slope.estimate, error, (slope.estimate - 1) / error], 0.05)
    assert "classical regression table" not in report_of("perfect_and_constant").text


def test_rivals_are_named_as_they_are_and_not_as_the_csv_guards_them(report_of):
    rivals = report_of("odd_names").text.partition("Does a rival know")[2]
    assert " 3 =1+1 " in rivals
    assert "This does not say which is closer" in rivals


def test_a_sweep_gives_its_ranges_and_what_matters(tmp_path):
    (tmp_path / "sweep.csv").write_text("run,noise,scheme\nlow,1,upwind\nmid,2,upwind\nhigh,4,central\n")
    runs = {"low": studies.noisy(1), "mid": studies.noisy(2), "high": studies.noisy(4)}
    text = Report(wide_study(tmp_path, runs, "parameters: sweep.csv")).text
    assert "noise 1 1 to 4 too few runs" in text
    assert "scheme upwind central and upwind" in text


@pytest.mark.parametrize(
    ("name", "said", "unsaid"),
    [
        (
            "erosion",
            ["16 simulations", "(in m, from", "RMSE", "1 reference", "flat prior", "10 near", "lower 95% confidence"],
            ["weighted", "scale"],
        ),
        ("floods", ["leaving out 30", "log scale", "untransformed", "(mean 1, SD 0.02)", "itself fitted"], ["flat"]),
        ("distributions", ["as distributions", "Cramér", "own sampling error"], ["regress", "RESET", "rival"]),
        ("grids_as_distributions", ["cell area", "on the Yeo-Johnson scale", "λ ="], ["Cramér", "skewed"]),
        ("one_run", ["1 simulation with", "The simulation was scored"], ["tied", "rival", "ranked"]),
        ("odd_names", ["1 for lacking points that the others had and 1 as unusable"], ["reference"]),
        ("three_points", ["too few independent blocks"], ["RESET"]),
        ("long_names", ["Kling-Gupta", "Gupta et al. 2009"], ["RMSE", "capped"]),
        ("endless_names", ["mean absolute error"], ["RMSE"]),
        ("perfect_and_constant", ["AIC of a linear regression"], ["RMSE"]),
    ],
)
def test_the_methods_say_what_was_done_and_nothing_else(report_of, name, said, unsaid):
    methods = methods_of(report_of(name))
    assert [words for words in said if words not in methods] == []
    assert [words for words in unsaid if words in methods] == []


@pytest.mark.parametrize(
    "name", ["odd_names", "ten_thousand", "endless_names", "perfect_and_constant", "distributions"]
)
def test_the_listed_numbers_are_the_ranking_rounded(report_of, name):
    context = report_of(name).context
    columns = list_columns(context)
    for column, source in ((columns[2], "score"), (columns[3], "gap")):
        for row in range(min(context.scored, 300)):
            shown = float(column.text(row).replace(",", "").replace("−", "-"))
            value, error = context.column(source)[row], np.nan_to_num(context.column("gap_se")[[row, 1]]).max()
            assert abs(shown - value) <= max(error / 2, abs(value) / 200), (source, row)


@pytest.mark.parametrize("name", ["perfect_and_constant", "three_points"])
def test_what_is_undefined_is_never_written_raw(report_of, name):
    assert re.findall(r"\b(?:nan|inf|None(?! is)|NA)\b", report_of(name).text) == []


def test_a_leader_that_changed_on_disk_is_left_out_and_said_to_be(tmp_path, monkeypatch):
    read = Leaders.read_again
    monkeypatch.setattr(Leaders, "read_again", lambda *call: None if call[-1] == "run_1" else read(*call))
    report = Report(studies.series_study(tmp_path))
    assert "run_1 changed on disk after being scored" in report.text
    assert not {"series.svg", "diagnostics_1.svg"} & {path.name for path in (report.path.parent / "figures").iterdir()}


def test_more_cores_write_the_same_files(report_of, monkeypatch):
    report = report_of("distributions")
    before = studies.snapshot(report.path.parent)
    monkeypatch.setenv("SIMVERDICT_CORES", "2")
    write_report(report.build.folder / "plan.json")
    assert studies.snapshot(report.path.parent) == before


def test_the_first_screen_and_the_methods_claim_only_what_the_verdict_does():
    days = pd.date_range("2001", periods=1461, name="date")
    rng, seasons = np.random.default_rng(0), 10 * np.sin(2 * np.pi * days.day_of_year / 365.25)
    observed, run = (pd.Series(seasons + rng.normal(0, 2, days.size), days) for _ in range(2))
    paired = simverdict.report(observed, {"a": run}, uncertainty=pd.Series(rng.uniform(1, 2, days.size), days)).html
    for words in ("no better than the observed seasonal cycle", "against the observed seasonal cycle,"):
        assert words in paired
    assert "weighted by the inverse square of that uncertainty" in paired
    unpaired = simverdict.report(observed, {"a": run}, compare="distribution").html.partition("<script")[0]
    assert not re.search("(?i)no better than|skill|the baseline", unpaired)


def test_what_holds_of_one_target_is_not_said_of_all():
    rng, days = np.random.default_rng(0), pd.date_range("2001", periods=100, name="date")
    observed = {name: pd.Series(rng.gamma(9, size=100), days) for name in ("flow", "soil", "rain")}

    def member():
        return {name: each + rng.normal(0, 9 if name == "soil" else 0.5, 100) for name, each in observed.items()}

    targets = {"flow": {"variance": "fitted"}, "soil": {}, "rain": {"compare": "distribution"}}
    runs = {name: [member() for _ in range(3)] for name in "ab"}
    page = simverdict.report(observed, runs, targets=targets, references={"r": member()}).html
    for words in (
        "not close for soil",
        "Simulations had 3 members. For flow and soil, measures",
        "For rain, each simulation",
        "For flow, the fits were weighted",
        "taking its square root for the Cramér distance",
    ):
        assert words in page
