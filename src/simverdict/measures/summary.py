"""A run's level and spread against the observed ones, with standard errors."""

from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Bools, Floats
from simverdict.data.records import Record
from simverdict.measures.errors import rmse
from simverdict.measures.pair import Pair
from simverdict.measures.sums import product
from simverdict.regression.fit import FitRecord
from simverdict.uncertainty.blocks import Blocks, add_variances
from simverdict.uncertainty.equivalence import SD_RATIO_LIMIT, is_outside, is_within

MOST_QUANTILE_PAIRS = 1_000_000


@dataclass(frozen=True)
class Summary(Record):
    """Each run's mean and SD, how far they are from the observed ones, and how sure that is."""

    n: Floats
    mean: Floats
    sd: Floats
    bias: Floats
    bias_se: Floats
    bias_df: Floats
    log_sd_ratio: Floats
    log_sd_ratio_se: Floats
    log_sd_ratio_df: Floats
    correlation: Floats  # row by row, even for distributions that happen to have one length
    effective_points: Floats
    kappa: Floats  # of events and classes, which have none of the above but `n`: their agreement beyond chance
    kappa_se: Floats
    kappa_df: Floats

    def equivalent(self, margin: float, confidence: float) -> tuple[Bools, Bools]:
        """Tell whether the data show that the bias is within ±`margin`, and the ratio of SDs within 0.8 to 1.25."""
        mean, spread = (is_within(*each, confidence) for each in self._tested(margin))
        return mean, spread

    def different(self, margin: float, confidence: float) -> tuple[Bools, Bools]:
        """Tell whether the data show that the bias is beyond ±`margin`, and the ratio of SDs beyond 0.8 to 1.25."""
        mean, spread = (is_outside(*each, confidence) for each in self._tested(margin))
        return mean, spread

    def _tested(self, margin: float) -> list[tuple[float, Floats, Floats, Floats]]:
        return [
            (margin, self.bias, self.bias_se, self.bias_df),
            (np.log(SD_RATIO_LIMIT), self.log_sd_ratio, self.log_sd_ratio_se, self.log_sd_ratio_df),
        ]


def summarise(pair: Pair) -> Summary:
    """Compare each run's level and spread with the observed ones."""
    observed, run = pair.observed, pair.run
    if run.blocks is observed.blocks:
        sides = [_standard_errors(run.blocks, run.influences - observed.influences)]
    else:
        sides = [_standard_errors(side.blocks, side.influences) for side in (observed, run)]
    variances, df = add_variances([(errors**2, df) for errors, df in sides])
    offset = pair.moments.bias
    if pair.paired:
        squared = rmse.compute(pair) ** 2
        scatter, covariance = squared - offset**2, pair.moments.covariance
        worth = np.where(scatter > 1e-12 * squared, scatter / variances[0], np.inf)
    else:
        worth = (observed.sd / _standard_errors(observed.blocks, observed.influences)[0][0]) ** 2
        covariance = _row_covariance(pair)
    return Summary.of(
        len(run.values),
        n=pair.stands_for or run.size,
        mean=run.mean,
        sd=run.sd,
        bias=offset,
        bias_se=np.sqrt(variances[0]),
        bias_df=df[0],
        log_sd_ratio=np.log(run.sd / observed.sd),
        log_sd_ratio_se=np.sqrt(variances[1]),
        log_sd_ratio_df=df[1],
        correlation=np.clip(covariance * run.size / np.sqrt(run.sum_of_squares) / observed.sum_of_squares**0.5, -1, 1),
        effective_points=np.fmin(observed.size, worth),
    )


def _standard_errors(blocks: Blocks, influences: Floats) -> tuple[Floats, Floats]:
    errors, df = blocks.standard_errors(influences.reshape(-1, blocks.count))
    return errors.reshape(2, -1), df.reshape(2, -1)


def _row_covariance(pair: Pair) -> Floats:
    if pair.run.size != pair.observed.size:
        return np.full(1, np.nan)
    return pair.sums(product)[0].sum(axis=1) / pair.observed.size


def quantile_line(pair: Pair) -> FitRecord:
    """Regress the observed quantiles on each run's, with as many pairs as the smaller sample has values."""
    pairs = min(pair.observed.size, pair.run.size, MOST_QUANTILE_PAIRS)
    levels = (np.arange(pairs) + 0.5) / pairs
    x, y = (np.vstack([each.mid_quantiles(levels) for each in side.ordered]) for side in (pair.run, pair.observed))
    dx, dy = (each - each.mean(axis=1, keepdims=True) for each in (x, y))
    slope = np.where(x[:, 0] == x[:, -1], np.nan, np.vecdot(dx, dy) / np.vecdot(dx, dx))
    r2 = np.minimum(slope * np.vecdot(dx, dy) / np.vecdot(dy, dy), 1.0)
    return FitRecord.of(len(x), intercept=y.mean() - slope * x.mean(axis=1), slope=slope, r2=r2)
