"""Whether a run is close to the observations at all, whatever the other runs do."""

import numpy as np
from scipy.special import ndtri, stdtr

from simverdict.data.arrays import Bools, Floats, Ints, PerRun
from simverdict.uncertainty.blocks import Blocks

SD_RATIO_LIMIT = 1.25  # and its inverse, 0.8


@np.errstate(all="ignore")
def is_rare(df: Floats, t: Floats, risk: PerRun) -> Bools:
    """Return whether Student's t exceeds each of these values with a chance of less than `risk`.

    Its tail lies between the normal one and that of four degrees of freedom, which decide most cases far sooner.
    """
    df, t, least, risk = np.broadcast_arrays(df, t, np.where(risk < 0.49, -ndtri(1.01 * risk), -np.inf), risk)
    sine = t / np.sqrt(t * t + 4)
    rare = np.asarray((df >= 4) & (t > 0) & ((1 - sine) ** 2 * (2 + sine) / 4 < 0.99 * risk))
    unsure = ~rare & (t >= least)
    rare[unsure] = stdtr(df[unsure], -t[unsure]) < risk[unsure]
    return rare


@np.errstate(all="ignore")
def is_within(limit: PerRun, estimate: Floats, error: Floats, df: Floats, confidence: float) -> Bools:
    """Return whether two one-sided t tests show that each estimate's true value is within ±`limit`."""
    room = limit - np.abs(estimate)
    return (room > 0) & is_rare(df, room / error, 1 - confidence)


@np.errstate(all="ignore")
def is_outside(limit: PerRun, estimate: Floats, error: Floats, df: Floats, confidence: PerRun) -> Bools:
    """Return whether a one-sided t test shows that each estimate's true value is beyond ±`limit`."""
    excess = np.abs(estimate) - limit
    return (excess > 0) & (np.isinf(excess) | is_rare(df, excess / error, 1 - confidence))


def is_within_held_out(limit: float, parts: Floats, folds: Ints, blocks: Blocks, confidence: float) -> bool:
    """Return whether the leader's estimate is shown to be within ±`limit` on data that did not pick the leader.

    Each fold's blocks are taken from the run that was picked without them.

    `parts`, `[fold, block]`, add up to that run's estimate. Runs that err in opposite directions would cancel, so the
    test must also pass with each turned the way that it erred where it was picked.
    """
    held_out = folds == np.arange(len(parts))[:, None]
    joined = parts.sum(axis=0, where=held_out)
    turned = joined * np.where(parts.sum(axis=1, where=~held_out) < 0, -1, 1)[folds]
    both = np.array([joined, turned])
    estimates = np.array([joined.sum(), max(turned.sum(), 0)])
    return bool(is_within(limit, estimates, *blocks.standard_errors(blocks.centred(both)), confidence).all())
