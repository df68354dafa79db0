from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from calibrate_ties import kept_by_ties
from scipy import stats
from tie_cases import CASES, smooth, summary_of, ties_among

import simverdict
from simverdict.data.layout import Layout
from simverdict.measures.pair import Pair
from simverdict.measures.registry import built_in_measures
from simverdict.measures.score import score_by
from simverdict.measures.ties import ties_under
from simverdict.ranking.notebook import scorecard_of_objects
from simverdict.ranking.verdict.untied import noisy_leader, out_of_order
from simverdict.regression.observations import Observations
from simverdict.regression.transform import Transform
from simverdict.uncertainty.critical import CriticalValues
from simverdict.uncertainty.ties import UntiedBy

MEASURES = ["rmse", "mae", "nse", "kge", "regression_aic", "cramer", "aic"]


def ties_of(observed, runs, rank_by="rmse", confidence=0.95):
    target = Observations(observed, Layout.series(observed.size), None, Transform())
    return ties_among(target, runs, rank_by, confidence=confidence)


def sweep(size=600, count=30, seed=0):
    """Runs that worsen by small steps, so that some lie near the edge of the tie set."""
    rng = np.random.default_rng(seed)
    observed = rng.normal(20, 2, size)
    return observed, observed + (1 + 1.5 * np.linspace(0, 1, count)[:, None] ** 3) * rng.standard_normal((count, size))


@pytest.mark.parametrize(
    ("name", "draws", "least_good", "most_bad"),
    [
        ("independent, 1.3 times the error", 60, 0.93, 0.01),
        ("AR(0.9)", 80, 0.93, 0.01),
        ("smooth grid, masked", 80, 0.9, 0.05),
        ("distributions, unequal sizes", 40, 0.93, 0.05),
        ("distributions, beside five runs of 30 values", 10, 0.93, 0.05),
        ("very smooth series", 60, 0.93, 1),
        ("kge, AR(0.9)", 40, 0.93, 0.05),
        ("regression_aic, AR(0.9)", 40, 0.93, 0.01),
    ],
)
def test_good_runs_are_kept_and_bad_ones_are_not(name, draws, least_good, most_bad):
    tied, _ = kept_by_ties(name, draws)
    assert tied[:, : CASES[name].good].mean() >= least_good
    assert tied[:, CASES[name].good :].mean() <= most_bad


def test_the_run_with_mean_140_stands_alone():
    tied, _ = kept_by_ties("distributions example", 100)
    assert tied[:, 0].all()
    assert np.mean(tied.sum(axis=1) == 1) >= 0.95


@pytest.mark.parametrize(("rivals", "df"), [(1, 10), (4, 10), (4, 200), (20, 20)])
def test_the_critical_value_of_independent_runs_is_dunnetts(rivals, df):
    shared, own = np.eye(rivals + 1), np.ones(rivals + 1)
    for loadings, own_errors in ((shared, 0 * own), (0 * shared, own)):
        values = CriticalValues.simulate(loadings, own_errors, np.array([rivals + 1]), confidence=0.95, seed=0)
        (critical,) = values.at(np.array([df]), np.array([0]))
        rivals_t = stats.multivariate_t(shape=(np.eye(rivals) + 1) / 2, df=df, seed=0)
        assert rivals_t.cdf(np.full(rivals, critical), maxpts=20_000) == pytest.approx(0.95, abs=0.008)


@pytest.mark.parametrize("rank_by", MEASURES)
def test_gap_se_is_the_spread_of_the_gap(rank_by):
    rng, gaps, errors = np.random.default_rng(2), [], []
    for _ in range(100):
        observed = rng.normal(20, 2, 1000)
        runs = observed + [[1.0], [1.5]] * rng.standard_normal((2, 1000))
        if rank_by in ("cramer", "aic"):
            runs = rng.normal([[20.5], [21.5]], 2, (2, 1000))
        ties = ties_of(observed, runs, rank_by)
        gaps.append(ties.gap[1])
        errors.append(ties.gap_se[1])
    assert np.median(errors) == pytest.approx(np.std(gaps), rel=0.25)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rank_by", MEASURES)
class TestEveryMeasure:
    def test_identical_runs_tie(self, rank_by):
        observed, runs = sweep()
        ties = ties_of(observed, [runs[0], runs[-1] * 2, runs[0]], rank_by)
        assert ties.gap[[0, 2]].tolist() == [0, 0]
        assert ties.tied[[0, 2]].all()

    def test_one_run(self, rank_by):
        observed, runs = sweep()
        ties = ties_of(observed, runs[:1], rank_by)
        assert (ties.gap[0], ties.gap_se[0], ties.tied[0], ties.enough) == (0, 0, True, True)

    def test_a_perfect_run_stands_alone(self, rank_by):
        observed, runs = sweep()
        ties = ties_of(observed, [runs[-1] + 2, observed, observed], rank_by)
        assert ties.tied.tolist() == [False, True, True]
        assert ties.enough

    def test_units_change_nothing(self, rank_by):
        observed, runs = sweep()
        metres, other = ties_of(observed, runs, rank_by), ties_of(observed * 1e-9, runs * 1e-9, rank_by)
        assert 1 < metres.tied.sum() < len(runs)
        assert metres.tied.tolist() == other.tied.tolist()
        assert other.gap_se == pytest.approx(metres.gap_se * other.gap.max() / metres.gap.max(), rel=1e-6)

    def test_wild_runs_change_nothing(self, rank_by):
        observed, runs = sweep(size=3000)
        wild = observed + 1e6 * smooth(5)(np.random.default_rng(3), (40, observed.size))
        alone, beside = ties_of(observed, runs, rank_by), ties_of(observed, [*runs, *wild], rank_by)
        assert beside.tied.tolist() == alone.tied.tolist() + [False] * 40
        assert beside.critical == pytest.approx(alone.critical)

    def test_a_run_beyond_its_interval_is_never_tied(self, rank_by):
        ties = ties_of(*sweep(), rank_by)
        assert ((ties.untied_by == UntiedBy.GAP) == (ties.gap > ties.critical * ties.gap_se)).all()

    def test_more_confidence_keeps_more(self, rank_by):
        loose, strict = (ties_of(*sweep(), rank_by, confidence).tied for confidence in (0.6, 0.999))
        assert (strict >= loose).all()
        assert strict.sum() > loose.sum()


def test_an_undefined_score_is_not_tied():
    observed, runs = sweep()
    constant = np.full(observed.size, 20.0)
    ties = ties_of(observed, [constant, *runs[:2]], "kge")
    assert np.isnan([ties.gap[0], ties.gap_se[0]]).all()
    assert ties.tied.tolist() == [False, True, True]


def test_four_points_tell_only_the_hopeless_apart():
    observed, runs = sweep(size=4, count=5)
    ties = ties_of(observed, [*runs, observed + 1e4 * (runs[0] - observed)])
    assert not ties.enough
    assert ties.tied.tolist() == [True] * 5 + [False]


def test_a_smooth_drift_far_above_the_noise_is_not_tied():
    time = np.linspace(0, 1, 200)
    observed = np.sin(6 * time) + np.random.default_rng(6).normal(0, 0.05, 200)
    ties = ties_of(observed, [np.sin(6 * time) + drift * time for drift in (0, 0.1, 0.15, 0.2, 0.25, 1, 5)])
    assert ties.tied[[0, -2, -1]].tolist() == [True, False, False]


def test_a_spike_does_not_shield_a_worse_run():
    observed, runs = sweep(size=2000)
    runs[-1, 700] += 120
    assert ties_of(observed, runs[[0, -1]]).untied_by.tolist() == [UntiedBy.NONE, UntiedBy.CAPPED]


def test_one_flood_does_not_decide():
    observed, _ = sweep(size=2000)
    runs = observed + np.random.default_rng(4).standard_normal((2, 2000))
    runs[:, 700] += [300, 600]
    assert ties_of(observed, runs).tied.all()


def test_steady_offsets_are_told_apart():
    observed, _ = sweep(size=50)
    assert ties_of(observed, [observed + 0.5, observed + 1, observed - 0.5]).tied.tolist() == [True, False, True]


def test_effective_points_fall_with_dependence():
    """Noise smoothed over σ points is worth one independent value in 2σ√π."""
    rng, (observed, runs) = np.random.default_rng(5), sweep(size=20_000, count=5)
    target = Observations(observed, Layout.series(observed.size), None, Transform())
    assert summary_of(target, runs, "paired").effective_points[0] > 12_000
    smoothed = summary_of(target, observed + smooth(10)(rng, runs.shape), "paired")
    assert np.median(smoothed.effective_points) == pytest.approx(20_000 / (20 * np.pi**0.5), rel=0.4)


def test_a_sweep_with_seasonal_errors_does_not_keep_runs_with_three_times_the_error():
    random = np.random.default_rng(0)
    observed = 5 * np.sin(np.arange(200) / 9) + random.normal(size=200)
    gains, offsets = random.uniform(0.3, 1.6, (500, 1)), random.uniform(-4, 4, (500, 1))
    target = Observations(observed, Layout.series(200), None, Transform())
    runs = gains * observed + offsets + random.normal(0, 1.5, (500, 200))
    errors = np.sqrt(np.mean((runs - observed) ** 2, axis=1))
    assert errors[ties_among(target, runs, "rmse", seed=1).tied].max() < 2.5 * errors.min()


def test_nse_has_the_ties_of_rmse():
    observed, runs = sweep()
    assert ties_of(observed, runs, "nse").tied.tolist() == ties_of(observed, runs).tied.tolist()


def overall_of(observed, runs, **settings):
    return scorecard_of_objects(observed, {name: (False, runs[name]) for name in sorted(runs)}, None, settings).overall


def test_a_landscape_with_many_times_the_relief_is_not_tied():
    observed, *fields = 1 + smooth(8, 8)(np.random.default_rng(1), (23, 48, 48))
    runs = {f"run_{at:02}": field if at < 2 else 20 * (field - field.min()) ** 2 for at, field in enumerate(fields)}
    table = simverdict.rank(observed, runs, compare="distribution").set_index("simulation").sort_index()
    assert table["tied"].tolist() == [True] * 2 + [False] * 20
    assert table["untied_by"].iloc[:2].tolist() == ["", ""]
    assert "hopeless" in set(table["untied_by"])


@pytest.mark.parametrize("rank_by", ["rmse", "nse", "kge", "regression_aic"])
class TestOwnErrors:
    @staticmethod
    def ties(rank_by, worse, own_errors):
        """Of two runs, the worse with a spike, whose own errors are so many times their gap."""
        rng, measure = np.random.default_rng(0), built_in_measures()[rank_by]
        target = Observations(rng.normal(20, 2, 2000), Layout.series(2000), None, Transform())
        runs = target.values + [[0.1], [0.1 * worse]] * rng.standard_normal(2000)
        runs[1, 700] += worse - 1
        score, influences = score_by(Pair.of_points(target, runs), measure)
        own = replace(score, own_error=np.ptp(score.value) * np.array(own_errors), own_df=np.full(2, 4.0))
        evidence = own, np.full(2, 2000), influences, target.blocks
        return ties_under(measure, *evidence, confidence=0.95, seed=0, observed_sd=2)

    def test_every_rule_counts_a_runs_and_the_leaders(self, rank_by):
        assert self.ties(rank_by, 6, [0, 0]).tied.tolist() == [True, False]
        assert self.ties(rank_by, 6, [3, 0]).tied.all()
        assert self.ties(rank_by, 6, [0, 3]).tied.all()

    def test_they_are_in_the_units_of_the_score(self, rank_by):
        ties = self.ties(rank_by, 1.05, [3, 4])
        assert ties.gap_se[1] == pytest.approx(5 * ties.gap[1], rel=0.03)


def test_a_noisy_leader_shelters_no_other_run():
    rng = np.random.default_rng(3)
    observed, *errors = rng.standard_normal((4, 2000))
    erratic = np.where(np.arange(2000) % 700 == 350, 25, 0)  # an RMSE of 0.97, from three points
    runs = {"erratic": erratic, "steady": errors[0], "worse": 1.25 * errors[1]}
    overall = overall_of(observed, {name: observed + error for name, error in runs.items()}, compare="paired")
    assert overall.ties.untied_by.tolist() == [UntiedBy.NONE, UntiedBy.NONE, UntiedBy.RIVAL]
    assert "The score of erratic owes much more to chance than that of steady" in noisy_leader(overall)
    assert out_of_order(overall) is None


def test_a_tied_run_behind_one_that_is_not_gets_a_sentence():
    observed, noise = np.random.default_rng(3).standard_normal((2, 2000))
    runs = {"best": noise, "close": 1.02 * noise, "erratic": np.where(np.arange(2000) % 700 == 350, 30, 0)}
    overall = overall_of(observed, {name: observed + error for name, error in runs.items()}, compare="paired")
    assert out_of_order(overall).startswith("erratic is tied although close, which scores better, is not")
    assert noisy_leader(overall) is None


@pytest.mark.parametrize("rank_by", ["rmse", "mae", "nse"])
def test_a_spike_does_not_shield_a_run_that_is_worse_at_every_site(rank_by):
    rng = np.random.default_rng(0)
    observed = pd.DataFrame(rng.normal(20, 2, (730, 3)), pd.date_range("2001", periods=730), list("abc"))
    runs = {name: observed + size * rng.standard_normal((730, 3)) for name, size in (("good", 1), ("spiky", 1.5))}
    runs["spiky"].iloc[300] += 1500 if rank_by == "mae" else 80
    assert simverdict.score(observed, runs, rank_by=rank_by).groupby("simulation")["tied"].sum().tolist() == [3, 0]
    assert simverdict.rank(observed, runs, rank_by=rank_by)["untied_by"].tolist() == ["", "capped"]


def test_the_gap_to_a_distant_leader_has_the_error_of_the_runners_up_score():
    rng = np.random.default_rng(0)
    observed, errors = rng.normal(size=(2, 2000))
    found = [ties_of(observed, observed + np.array([size * errors[::-1], errors]), "mae") for size in (0, 1e-9, 1e-3)]
    assert [each.gap_se[1] for each in found] == pytest.approx([found[0].gap_se[1]] * 3, rel=0.01)
    assert found[0].gap_se[1] == pytest.approx(np.abs(errors).std() / np.sqrt(errors.size), rel=0.15)
