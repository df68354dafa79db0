"""A run's level and spread against the observed ones, with standard errors."""

from dataclasses import dataclass

import numpy as np

from simverdict.data.arrays import Bools, Floats, PerRun
from simverdict.data.records import Record
from simverdict.measures.errors import rmse
from simverdict.measures.pair import Pair
from simverdict.measures.sums import product
from simverdict.regression.fit import FitRecord
from simverdict.regression.observations import Observations, worked_out_once
from simverdict.uncertainty.blocks import Blocks, add_variances, jackknifed
from simverdict.uncertainty.equivalence import SD_RATIO_LIMIT, is_outside, is_within
from simverdict.uncertainty.tail import Tail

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
    log_error_ratio_se: Floats  # of the mean squared error over the baseline's
    log_error_ratio_df: Floats
    correlation: Floats  # row by row, even for distributions that happen to have one length
    effective_points: Floats
    kappa: Floats  # of events and classes, which have none of the above but `n`: their agreement beyond chance
    kappa_se: Floats
    kappa_df: Floats

    def equivalent(self, margin: PerRun, confidence: float) -> tuple[Bools, Bools]:
        """Tell whether the data show that the bias is within ±`margin`, and the ratio of SDs within 0.8 to 1.25."""
        mean, spread = (is_within(*each, confidence) for each in self._tested(margin))
        return mean, spread

    def different(self, margin: PerRun, confidence: float) -> tuple[Bools, Bools]:
        """Tell whether the data show that the bias is beyond ±`margin`, and the ratio of SDs beyond 0.8 to 1.25."""
        mean, spread = (is_outside(*each, confidence) for each in self._tested(margin))
        return mean, spread

    def _tested(self, margin: PerRun) -> list[tuple[PerRun, Floats, Floats, Floats]]:
        return [
            (margin, self.bias, self.bias_se, self.bias_df),
            (np.log(SD_RATIO_LIMIT), self.log_sd_ratio, self.log_sd_ratio_se, self.log_sd_ratio_df),
        ]


def summarise(pair: Pair, baseline: Floats | None = None) -> Summary:
    """Compare each run's level and spread with the observed ones, and its errors with a `baseline`'s block sums."""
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
        variances[1] = np.fmax(variances[1], _least_error_of_log_sd(pair) ** 2)
    against: tuple[Floats | float, Floats | float] = np.nan, np.nan
    if baseline is not None:
        against = error_of_log_ratio(pair.sums(*rmse.statistics)[0], baseline, run.blocks)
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
        log_error_ratio_se=against[0],
        log_error_ratio_df=against[1],
        correlation=np.clip(covariance * run.size / np.sqrt(run.sum_of_squares) / observed.sum_of_squares**0.5, -1, 1),
        effective_points=np.fmin(observed.size, worth),
    )


@np.errstate(all="ignore")
def error_of_log_ratio(losses: Floats, reference: Floats, blocks: Blocks) -> tuple[Floats, Floats]:
    """Return the standard error and df of the log of each run's loss over a reference's, from their block sums."""
    rest = [np.maximum(1 - each / each.sum(axis=-1, keepdims=True), 1e-4) for each in (losses, reference)]
    return blocks.standard_errors(jackknifed(np.nan_to_num(np.log(rest[0] / rest[1])), blocks))


def _standard_errors(blocks: Blocks, influences: Floats) -> tuple[Floats, Floats]:
    errors, df = blocks.standard_errors(influences.reshape(-1, blocks.count))
    return errors.reshape(2, -1), df.reshape(2, -1)


def _least_error_of_log_sd(pair: Pair) -> Floats | float:
    """Return the error that the ratio of two samples' SDs has from the rare values that either may lack."""
    if (tail := _tail(pair.observations)) is None:
        return 0.0
    if pair.run.blocks is not pair.observed.blocks:
        return tail.error_of_log_sd
    run, observed = pair.run.influences[1], pair.observed.influences[1]  # on one grid they may lack the same ones
    apart = np.vecdot(run - observed, run - observed) / (np.vecdot(run, run) + np.vecdot(observed, observed))
    return tail.error_of_log_sd * np.sqrt(apart)


@worked_out_once
def _tail(observations: Observations) -> Tail | None:
    return Tail.of(observations.values, observations.blocks)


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
