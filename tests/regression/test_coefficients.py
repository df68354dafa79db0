import numpy as np
import pytest
import statsmodels.api as sm
from calibrate_checks import joined
from pytest import approx
from regression.fitting import AWKWARD_RUNS, NOISY, OBSERVED, intervals_of, record_of, target_of
from scipy import integrate, optimize, stats

from simverdict.regression.coefficients import METHODS, TERMS, coefficient_table

pytestmark = pytest.mark.filterwarnings("error")

PRIOR = {"intercept": (0.0, 0.5), "slope": (1.0, 0.1)}


def summarise(axis, density):
    below = integrate.cumulative_simpson(density, x=axis, initial=0)
    return [np.average(axis, weights=density), *np.interp([0.025, 0.975], below / below[-1], axis)]


def brute_force(observed, run, prior, found):
    """Likelihood × prior on a grid over the intercept, the slope and log σ."""
    intercepts, slopes = (
        found["bayes", term][0] + np.ptp(found["bayes", term]) * np.linspace(-2.5, 2.5, 601) for term in TERMS[:2]
    )
    a, b = intercepts[:, None], slopes
    squares = sum((y - a - b * x) ** 2 for y, x in zip(observed, run, strict=True))
    log_prior = sum(stats.norm.logpdf({"intercept": a, "slope": b}[term], *prior[term]) for term in prior)
    # The integral over σ of σ^−(n+1) exp(−squares / 2σ²) is a power of the squares, and 1/σ² is then gamma.
    log_density = log_prior - observed.size / 2 * np.log(squares)
    density = np.exp(log_density - log_density.max())
    density /= density.sum()
    kept = density > 1e-10

    def below(sigma, share):
        return density[kept] @ stats.chi2.sf(squares[kept] / sigma**2, observed.size) - share

    return {
        "intercept": summarise(intercepts, density.sum(axis=1)),
        "slope": summarise(slopes, density.sum(axis=0)),
        "sigma": [
            (density * observed.size / squares).sum() ** -0.5,
            *(optimize.brentq(below, 0.01, 100, args=(share,), xtol=1e-5) for share in (0.025, 0.975)),
        ],
    }


@pytest.mark.parametrize(
    ("size", "prior"),
    [
        (60, PRIOR),
        (8, PRIOR),
        (20, {"slope": (1.0, 0.05)}),
        (20, {"intercept": (-2.0, 1.0)}),
        (60, {"intercept": (30.0, 0.2), "slope": (-1.0, 0.02)}),
        (12, {"slope": (3.6, 0.41)}),
    ],
    ids=["both", "few points", "slope", "intercept", "far from the data", "two modes"],
)
def test_informative_prior_matches_brute_force(size, prior):
    observed, run = OBSERVED[:size], NOISY[:size]
    found = intervals_of(record_of(target_of(observed), run), prior=prior)
    for term, expected in brute_force(observed, run, prior, found).items():
        assert found["bayes", term] == approx(expected, abs=1e-3 * np.ptp(expected)), term


@pytest.mark.parametrize("size", [4, 60, 200_000])
def test_a_vague_prior_gives_least_squares(size):
    random = np.random.default_rng(size)
    run = random.normal(5, 1, size)
    record = record_of(target_of(run + random.normal(size=size)), run)
    flat, vague = intervals_of(record), intervals_of(record, prior={"intercept": (0, 1e6), "slope": (0, 1e6)})
    for term in TERMS:
        assert list(flat["bayes", term]) == list(flat["least_squares", term])
        assert vague["bayes", term] == approx(flat["bayes", term], abs=1e-3 * np.ptp(flat["bayes", term]))


def test_profile_intervals_end_where_the_likelihood_has_fallen_enough():
    found = intervals_of(record_of(target_of(OBSERVED), NOISY), confidence=0.9)
    best = sm.OLS(OBSERVED, sm.add_constant(NOISY)).fit()
    at_ends = [sm.OLS(OBSERVED - end, NOISY).fit().llf for end in found["likelihood", "intercept"][1:]]
    at_ends += [stats.norm.logpdf(best.resid, scale=end).sum() for end in found["likelihood", "sigma"][1:]]
    assert 2 * (best.llf - np.array(at_ends)) == approx([stats.chi2.ppf(0.9, 1)] * 4)
    assert found["likelihood", "sigma"][0] == approx(best.resid.std())
    assert found["least_squares", "sigma"][1:] == approx(np.sqrt(best.ssr / stats.chi2.ppf([0.95, 0.05], 58)))


def test_robust_errors_of_independent_points_are_near_whites():
    random = np.random.default_rng(0)
    run = random.normal(3, 1, 20_000)
    observed = run + random.normal(size=run.size) * (run - 3)
    record = record_of(target_of(observed), run)
    whites = sm.OLS(observed, sm.add_constant(run)).fit(cov_type="HC3").bse
    assert [record("robust_intercept_se"), record("robust_slope_se")] == approx(whites, rel=0.25)


@pytest.mark.parametrize("prior", [None, PRIOR])
def test_awkward_runs_share_a_table(prior):
    records = [record_of(target_of(OBSERVED), run) for run in AWKWARD_RUNS.values()]
    records.append(record_of(target_of([1, 2, 4]), [1, 3, 4]))
    table = coefficient_table(joined([record.fits for record in records]), confidence=0.95, prior=prior)
    assert list(table.columns) == ["run", "method", "term", "estimate", "lower", "upper"]
    assert list(zip(table.method, table.term, strict=True))[:12] == [(m, t) for m in METHODS for t in TERMS]
    alone = np.concatenate([list(intervals_of(record, prior=prior).values()) for record in records])
    np.testing.assert_array_equal(table[["estimate", "lower", "upper"]], alone)
    defined = table.dropna()
    assert ((defined.lower <= defined.estimate) & (defined.estimate <= defined.upper)).all()
    perfect = table[(table.run == list(AWKWARD_RUNS).index("perfect")) & (table.term == "slope")]
    assert perfect[["estimate", "lower", "upper"]].to_numpy() == approx(np.ones((4, 3)))
