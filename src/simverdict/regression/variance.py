"""Weighted least squares, with an error SD that is itself fitted to the run's values."""

import numpy as np

from simverdict.data.arrays import Floats, PerRun, add_up, column, inverse, weighted_mean, weighted_sum
from simverdict.regression.line import Lines, Piece, least_squares, stretches, unexplained

WIDEST_LOG_RATIO = np.log(1000)
LONGEST_LOG_STEP = np.log(4)
MOST_ROUNDS = 30
SETTLED = 0.005


def with_fitted_variance(response: Floats, plain: Lines, wanted: PerRun) -> Lines:
    """Refit the line of each `wanted` run by weighted least squares, with an SD that changes along it.

    It takes the likelier of two fits: one whose SD is a straight line, and one whose log SD is.

    The first suits errors in proportion to the value. Where the SD curves upward, it alone would give the points at one
    end far too much weight.
    """
    deviances, ratios = zip(*(_alternate(response, plain, wanted, each) for each in (False, True)), strict=True)
    logarithmic = deviances[1] < deviances[0]
    return _refit(response, plain, np.where(logarithmic, ratios[1], ratios[0]), logarithmic)


def _alternate(response: Floats, plain: Lines, wanted: PerRun, logarithmic: bool) -> tuple[PerRun, PerRun]:
    """Fit the line and its SD in turn, and return the deviance and the SD's one parameter.

    That parameter is the log of the SD's ratio between the run's two ends.
    """
    log_ratio = np.zeros(wanted.shape)
    for rounds in range(MOST_ROUNDS + 1):
        lines = _refit(response, plain, log_ratio, logarithmic)
        # REML's, up to a constant. The plain likelihood rewards a tiny SD at a point that the line then passes through.
        deviance = lines.df * np.log(lines.residual_squares) + 2 * np.log(lines.total * lines.spread)
        step = np.clip(_step(lines, log_ratio, logarithmic), -LONGEST_LOG_STEP, LONGEST_LOG_STEP)
        del lines  # two arrays of the stack's size
        proposed = np.clip(log_ratio + step, -WIDEST_LOG_RATIO, WIDEST_LOG_RATIO)
        moving = wanted & (np.abs(proposed - log_ratio) >= SETTLED)
        if rounds == MOST_ROUNDS or not moving.any():
            break
        log_ratio = np.where(moving, proposed, log_ratio)
    return deviance, log_ratio


def _share_of_span(lines: Lines, piece: Piece) -> Floats:
    return (piece.position - lines.ends[..., :1]) * inverse(np.diff(lines.ends))


def _step(lines: Lines, log_ratio: PerRun, logarithmic: bool) -> PerRun:
    """Return Fisher scoring's step in `log_ratio`: the slope of the residuals' sizes on the log SD's derivative."""

    def sums(at: slice) -> list[PerRun]:
        piece = lines.piece(at)
        share, ratio = _share_of_span(lines, piece), column(np.exp(log_ratio))
        derivative = share if logarithmic else share * ratio / (1 + share * (ratio - 1))
        sizes = np.abs(piece.evened) / np.sqrt(unexplained(piece.leverage))
        return [weighted_sum(each, piece.importance) for each in (derivative, derivative**2, sizes, sizes * derivative)]

    mean, square, size, product = add_up(map(sums, stretches(lines.size))) / lines.size
    return (product / size - mean) / (square - mean**2)


def _refit(response: Floats, plain: Lines, log_ratio: PerRun, logarithmic: PerRun) -> Lines:
    """Return the lines refitted with weights 1 / SD², for an SD with this log ratio between the run's two ends.

    The weights have a geometric mean of 1: σ is then the typical SD, and the likelihood keeps its form.
    """

    def log_sd(piece: Piece) -> Floats:
        share = _share_of_span(plain, piece)
        logs = share * column(np.where(logarithmic, log_ratio, np.expm1(log_ratio)))
        return np.log1p(logs, out=logs, where=column(np.logical_not(logarithmic)))

    logs = plain.each_point(log_sd)
    logs -= column(weighted_mean(logs, plain.importance))
    logs *= -2
    return least_squares(response, plain.predictor, plain.importance, np.exp(logs, out=logs))
