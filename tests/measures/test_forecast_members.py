from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from simverdict.data.layout import Layout
from simverdict.measures.comparisons import Member, PointByPoint
from simverdict.measures.registry import built_in_measures
from simverdict.measures.sums import Ensemble
from simverdict.regression.observations import Observations
from simverdict.regression.transform import Transform

MEASURES = built_in_measures()
ADDING_UP = ("rmse", "mae", "bias", "pbias", "nse", "kge", "kge_r", "kge_alpha", "kge_beta", "crps")


def comparison_of(observed, rank_by="crps", weights=None, transform=None):
    observations = Observations(observed, Layout.series(observed.shape[-1]), weights, transform or Transform())
    baseline = observations.blocks.sums(np.square(observed - observed.mean()))
    return PointByPoint(observations, MEASURES, MEASURES[rank_by], bool(transform), None, baseline, is_sampled=True)


@pytest.mark.parametrize("count", [*range(1, 19), 31, 32, 33, 51, 150, 151, 200, 255, 256, 257])
def test_the_members_give_the_sums_of_all_their_pairs(count):
    rng = np.random.default_rng(count)
    observed, members = rng.normal(size=(2, 150)), rng.normal(size=(2, count, 150)).round(count % 3 + 1)
    found, errors = Ensemble.of(members, observed), np.abs(members - observed[:, None]).mean(axis=1)
    apart = np.abs(members[:, :, None] - members[:, None]).sum(axis=2)
    crps = errors - apart.sum(axis=1) / max(2 * count * (count - 1), 1)
    np.testing.assert_allclose(found.by_point, [members.mean(axis=1), members.var(axis=1), errors, crps], atol=1e-12)
    shared = ((count - 2) * np.abs(members - observed[:, None]) - apart) / 2  # but for what is common to all members
    np.testing.assert_allclose(found.shared - found.shared[:, :1], shared - shared[:, :1], rtol=1e-11, atol=1e-10)


@pytest.mark.parametrize("rank_by", ["crps", "rmse", "mae", "nse"])
@pytest.mark.parametrize(
    ("size", "weighted", "transform"),
    [(5, False, None), (300, True, None), (300, False, Transform("log", floor=1.0)), (70_000, True, Transform("sqrt"))],
)
def test_a_forecast_has_the_scores_of_its_members_taken_one_by_one(rank_by, size, weighted, transform):
    rng = np.random.default_rng(size)
    observed, weights = rng.uniform(5, 9, size), rng.uniform(0.5, 2, size)
    members = (observed + rng.normal(size=(2, 1, size)) / 2 + rng.normal(size=(2, 5, size)) / 2).astype(np.float32)
    comparison = comparison_of(observed, rank_by, weights / weights.mean() if weighted else None, transform)
    lists = [[Member(row.astype(float)) for row in run] for run in members]
    full = replace(comparison, is_sampled=False).of_each_run(lists, also_by_crps=True)
    for found in (comparison.of_each_run(runs, also_by_crps=True) for runs in (members, lists)):
        kept = [
            np.column_stack(
                [
                    *(each.scores.measures[name] for name in ADDING_UP),
                    *(each.scores.score.value, each.scores.score.on_other_scale, each.scores.influences),
                    *(each.scores.fit.matrix(), each.scores.checks.matrix(), each.by_crps[:, :2], each.by_crps[:, 5:]),
                    *(each.scores.members.spread, each.scores.members.error_of_mean, each.scores.summary.bias),
                    each.scores.summary.log_error_ratio_se,
                ]
            )
            for each in (found, full)
        ]
        np.testing.assert_allclose(*kept, rtol=1e-8, atol=1e-10)


def test_distances_are_those_of_one_draw_from_each_forecast():
    rng = np.random.default_rng(0)
    observed, members = rng.normal(size=100), rng.normal(size=(1, 7, 100))
    draw = members[0, np.arange(100) % 7, np.arange(100)]
    found = comparison_of(observed).of_each_run(members).scores.measures
    assert found["wasserstein"] == pytest.approx(stats.wasserstein_distance(observed, draw))


def test_members_that_never_change_have_no_spread_and_no_correlation():
    observed = np.random.default_rng(0).normal(size=100)
    found = comparison_of(observed).of_each_run(np.zeros((1, 6, 100))).scores
    assert (found.summary.sd, found.measures["kge_alpha"], found.checks.constant) == (0, 0, 1)
    assert np.isnan(found.measures["kge_r"])


@pytest.mark.parametrize("rank_by", ["crps", "rmse"])
def test_the_error_from_seeds_is_the_scatter_that_their_lasting_biases_add(rank_by):
    rng = np.random.default_rng(1)
    observed, shared = rng.normal(size=(2, 400))
    fresh, comparison = observed + 1 + shared + rng.normal(size=(1000, 8, 400)), comparison_of(observed, rank_by)
    without, lasting = (
        comparison.of_each_run(fresh + size * rng.normal(size=(1000, 8, 1))).scores for size in (0, 0.3)
    )
    added = lasting.score.value.var() - without.score.value.var()
    assert lasting.members.between.mean() / 8 == pytest.approx(added, rel=0.15)
    assert -added / 20 < without.members.between.mean() / 8 < 0


@pytest.mark.parametrize("is_sampled", [True, False])
def test_members_that_are_all_the_same_have_no_spread(is_sampled):
    observed, *runs = np.random.default_rng(0).normal(size=(30, 100))
    comparison = replace(comparison_of(observed), is_sampled=is_sampled)
    assert not comparison.of_each_run(np.repeat(np.array(runs)[:, None], 7, axis=1)).scores.members.spread.any()
