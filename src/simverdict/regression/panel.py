"""Everything that the diagnostic panel of one run draws. All values are on the transformed scale."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from simverdict.data.arrays import Floats, Ints, inverse
from simverdict.data.layout import built_on
from simverdict.regression.checks.diagnose import cooks_distances
from simverdict.regression.checks.judge import COOK_FAILS, COOK_WARNS
from simverdict.regression.checks.neighbours import LONGEST_LAG, Neighbours
from simverdict.regression.coefficients import coefficient_table, standard_errors
from simverdict.regression.fit import FitRecord, fit_lines
from simverdict.regression.line import Lines, unexplained
from simverdict.regression.observations import Observations
from simverdict.regression.posterior import Prior, slope_density
from simverdict.regression.sampling import effective_count, even_sample, order_of
from simverdict.regression.smoothing import densities, trend

SCATTER_POINTS = 1900
EXTREMES = 20  # kept of each kind
SMOOTHED_POINTS = 50_000
REPLICATES = 20
QUANTILES = 400
CURVE_POINTS = 201
LAGS = 20

Curve = tuple[Floats, Floats]  # x and y, both empty where it is undefined
Intervals = dict[str, dict[str, tuple[float, float, float]]]  # method, then term: estimate, lower, upper


@dataclass(frozen=True)
class Correlogram:
    """The correlation of a run's residuals at several lags in one direction, with the band that chance allows."""

    direction: str  # time, space or level
    lags: Ints  # steps along the axis; between scattered places, along a path through near neighbours
    correlation: Floats
    band: Floats  # independent residuals stay within ± this, at the study's confidence


@dataclass(frozen=True)
class Panel:
    """The data of every plot in one run's diagnostic panel.

    For an exact fit the residuals are 0. For it and for a constant run, what is undefined is empty or NaN.
    """

    size: int  # points fitted
    exact: bool  # the line passes through every point
    constant: bool  # the run has one value, and so no slope
    intercept: float
    slope: float
    table: dict[str, list[float]]  # for each term: estimate, classical SE, and t and p against a perfect run
    fits: Intervals

    # The scatters: an entry for each point shown, which is all of them or an even sample with the extremes added.
    points: Ints  # index in the observations, rising
    observed: Floats
    simulated: Floats
    fitted: Floats
    residuals: Floats  # observed − fitted
    standardised: Floats  # each residual over its own SD, allowing for leverage and any fitted variance
    root_standardised: Floats  # √|standardised|, for scale-location
    leverage: Floats
    most_influential: Ints  # positions in these arrays of the three largest Cook's distances, largest first

    fitted_line: Curve  # its two ends: simulated, fitted
    residual_trend: Curve  # fitted, smoothed residual
    scale_trend: Curve  # fitted, smoothed root_standardised
    scale_expected: float  # the level of scale_trend under normal errors of equal variance

    density_at: Floats  # values of the variable
    observed_density: Floats
    replicate_densities: Floats  # a row for each data set simulated from the fit

    normal_quantiles: Floats  # theoretical; every rank in the tails, and fewer in the middle
    residual_quantiles: Floats  # of the standardised residuals; a good result lies on the 1:1 line
    quantile_lower: Floats  # pointwise band for independent normal errors
    quantile_upper: Floats

    cook_leverage: Floats
    cook_contours: Floats  # the standardised residuals at which the check warns and fails, a row each; mirror below 0

    correlograms: list[Correlogram]  # one for each direction in which points have neighbours

    slopes: Floats
    profile: Floats  # profile likelihood at `slopes`, with a peak of 1
    profile_cutoff: float  # the likelihood interval is where the profile is above this
    posterior: Floats  # posterior density at `slopes`, scaled to a peak of 1
    prior: Floats  # the slope's prior density, scaled likewise; empty when it is flat


def panel_data(
    observations: Observations,
    run_transformed: Floats,
    *,
    variance: str | None,
    confidence: float,
    prior: Prior | None,
    seed: int,
) -> Panel:
    """Regress the observations on one run, and return all that its diagnostic panel draws."""
    fit = fit_lines(observations, run_transformed, variance=variance)
    line, fits = fit.lines, fit.record
    standardised = line.each_point(lambda piece: piece.evened / np.sqrt(unexplained(piece.leverage)))
    standardised *= inverse(line.sigma)
    scatters = _scatters(observations, line, standardised)
    leverage = np.linspace(0, min(1.1 * scatters["leverage"].max(), 1), CURVE_POINTS)[1:]
    return Panel(
        size=line.size,
        exact=not line.residual_squares,
        constant=not line.spread,
        intercept=float(fits.intercept[0]),
        slope=float(fits.slope[0]),
        cook_leverage=leverage,
        cook_contours=np.sqrt(np.outer([COOK_WARNS, COOK_FAILS], (line.size - line.df) * (1 - leverage) / leverage)),
        table=_regression_table(line, fits),
        correlograms=_correlograms(observations, line, confidence),
        **scatters,
        **_smooths(observations, line, standardised, seed),
        **_normal_quantiles(standardised, observations.weights, confidence),
        **_estimates(fits, confidence, prior),
    )


def _regression_table(line: Lines, fits: FitRecord) -> dict[str, list[float]]:
    """Return the intercept's and slope's estimate and classical error, with t and p against 0 and 1.

    It is empty for an exact fit, a constant run, or one so large that classical p-values say nothing.
    """
    if line.size > SMOOTHED_POINTS or not (line.spread and line.residual_squares):
        return {}
    estimates, errors = np.array([fits.intercept[0], fits.slope[0]]), np.ravel(standard_errors(fits))
    t = (estimates - [0, 1]) / errors
    rows = np.column_stack([estimates, errors, t, 2 * special.stdtr(fits.df[0], -np.abs(t))])
    return dict(zip(("intercept", "slope"), rows.tolist(), strict=True))


def _largest(values: Floats, count: int) -> Ints:
    """The indices of the largest values, largest first."""
    # A sample's own largest bound those of the whole, which spares partitioning every point.
    sample = np.sort(values[even_sample(values.size)])
    bound = sample[-min(count, sample.size)]
    above = np.flatnonzero(values > bound)
    found = np.concatenate([above, np.flatnonzero(values == bound)[:count]])
    return found[np.argsort(-values[found], kind="stable")[:count]]


def _scatters(observations: Observations, line: Lines, standardised: Floats) -> dict:
    cooks = line.each_point(lambda piece: cooks_distances(piece, (piece.evened * inverse(line.sigma)) ** 2))
    sample = even_sample(line.size, SCATTER_POINTS)
    kept = [np.arange(line.size) if isinstance(sample, slice) else sample]
    kept += [_largest(cooks, EXTREMES), _largest(standardised, EXTREMES), _largest(-standardised, EXTREMES)]
    for each in (observations.transformed, line.predictor, line.residuals):
        kept.append(np.array([each.argmin(), each.argmax()]))
    points = np.unique(np.concatenate(kept))
    piece = line.piece(points)
    ends = np.array([line.predictor.argmin(), line.predictor.argmax()])
    return {
        "points": points,
        "observed": observations.transformed[points],
        "simulated": line.predictor[points],
        "fitted": line.level + line.rise * piece.position,
        "residuals": piece.residuals,
        "standardised": standardised[points],
        "root_standardised": np.sqrt(np.abs(standardised[points])),
        "leverage": piece.leverage,
        "most_influential": _largest(cooks[points], 3),
        "fitted_line": (line.predictor[ends], line.level + line.rise * line.piece(ends).position),
    }


def _smooths(observations: Observations, line: Lines, standardised: Floats, seed: int) -> dict:
    where = even_sample(line.size, SMOOTHED_POINTS)
    piece, random = line.piece(where), np.random.default_rng(seed)
    fitted = line.level + line.rise * piece.position
    spread = line.sigma if piece.precision is None else line.sigma / np.sqrt(piece.precision)
    replicates = fitted + spread * random.standard_normal((REPLICATES, fitted.size))
    at, (observed, *replicated) = densities([observations.transformed[where], *replicates], piece.importance)
    return {
        "residual_trend": trend(fitted, piece.residuals, piece.importance),
        "scale_trend": trend(fitted, np.sqrt(np.abs(standardised[where])), piece.importance),
        "scale_expected": 2**0.25 * math.gamma(0.75) / math.sqrt(math.pi),
        "density_at": at,
        "observed_density": observed,
        "replicate_densities": np.array(replicated),
    }


def _normal_quantiles(standardised: Floats, weights: Floats | None, confidence: float) -> dict:
    size = standardised.size
    ranks = np.arange(size)
    if size > QUANTILES:
        reach = special.ndtri(0.5 / size)
        ranks = np.unique((special.ndtr(np.linspace(reach, -reach, QUANTILES)) * size).astype(np.int64))
    if weights is None:
        values, below, count = np.sort(standardised)[ranks], ranks + 0.5, float(size)
    else:
        order = order_of(standardised)[0]
        count = effective_count(weights, size)
        values = standardised[order[ranks]]
        below = (np.cumsum(weights[order])[ranks] - weights[order[ranks]] / 2) * (count / size)
    # The share of a normal curve below an order statistic follows a beta distribution.
    lower, middle, upper = (
        special.ndtri(special.betaincinv(below + 0.5, count - below + 0.5, share))
        for share in ((1 - confidence) / 2, 0.5, (1 + confidence) / 2)
    )
    return {"normal_quantiles": middle, "residual_quantiles": values, "quantile_lower": lower, "quantile_upper": upper}


def _correlograms(observations: Observations, line: Lines, confidence: float) -> list[Correlogram]:
    if not line.residual_squares:
        return []
    layout = observations.layout if observations.is_plain_series else observations.arrangement  # lags span the gaps
    neighbours, found = built_on(layout, observations.weights, Neighbours), []
    weighted = neighbours.weighted(line.each_point(lambda piece: piece.evened))
    for direction in neighbours.directions:
        longest = int(np.clip(line.size ** (1 / direction.dimensions) / 4, 1, LONGEST_LAG))
        # Every short lag, then wider steps.
        lags = np.unique(np.rint(np.maximum(np.geomspace(1, longest, LAGS), np.arange(1, LAGS + 1)).clip(1, longest)))
        correlation, pairs = neighbours.correlogram(weighted, direction, lags.astype(np.int64))
        kept = pairs > 0
        band = special.ndtri((1 + confidence) / 2) * np.sqrt(direction.variance * direction.pairs / pairs[kept])
        found.append(Correlogram(direction.name, lags[kept].astype(np.int64), correlation[kept], band))
    return found


def _estimates(fits: FitRecord, confidence: float, prior: Prior | None) -> dict:
    intervals: Intervals = {}
    for row in coefficient_table(fits, confidence=confidence, prior=prior).itertuples():
        intervals.setdefault(row.method, {})[row.term] = (row.estimate, row.lower, row.upper)
    size, df, estimate = fits.points[0], fits.df[0], fits.slope[0]
    se = float(standard_errors(fits)[1][0])
    slopes = profile = posterior = prior_density = np.empty(0)
    if se > 0 and np.isfinite(intervals["bayes"]["slope"]).all():
        # A grid about each curve, as a firm prior can make one far narrower than the other.
        about = {intervals["least_squares"]["slope"], intervals["bayes"]["slope"]}
        slopes = np.unique([middle + (high - low) * np.linspace(-1, 1, CURVE_POINTS) for middle, low, high in about])
        excess = np.log1p(((slopes - estimate) / se) ** 2 / df)
        profile = np.exp(-size / 2 * excess)
        posterior = slope_density(fits, prior, slopes) if prior else np.exp(-(df + 1) / 2 * excess)
        if prior and "slope" in prior:
            prior_density = np.exp(-0.5 * ((slopes - prior["slope"][0]) / prior["slope"][1]) ** 2)
    return {
        "slopes": slopes,
        "profile": profile,
        "profile_cutoff": math.exp(-special.chdtri(1, 1 - confidence) / 2),
        "posterior": posterior / (posterior.max(initial=0) or 1),
        "prior": prior_density,
        "fits": intervals,
    }
