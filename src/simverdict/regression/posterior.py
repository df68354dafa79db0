"""The posterior of a line under independent normal priors on its intercept and slope, and a flat one on log σ.

Given σ the line's posterior is normal, so one integral remains: over t = log(σ² / s²), where s is the least-squares
estimate. The trapezoid rule does it, on a grid that each run has to itself.
"""

from dataclasses import dataclass, fields

import numpy as np
from scipy import special

from simverdict.data.arrays import Floats, Ints
from simverdict.regression.fit import FitRecord

Prior = dict[str, tuple[float, float]]
Normal = tuple[Floats, Floats]  # mean and variance

NEGLIGIBLE = 18.0  # a fall in log density
FEWEST_NODES, MOST_NODES = 24, 24 * 2**12
NODES_AT_ONCE = 2**16
FINER_FOR_SIGMA = 4
FARTHEST = 200.0  # t, past which a prior and the data are beyond reconciling in floating point


@dataclass(frozen=True)
class Posterior:
    """The least-squares lines of some runs and a prior, which together define each line's posterior.

    Each array is a column with a row per run. Variances are those at σ = s.
    """

    df: Floats
    intercept: Floats
    slope: Floats
    centre: Floats
    level_variance: Floats
    slope_variance: Floats
    prior: Prior

    @classmethod
    def of(cls, fits: FitRecord, prior: Prior) -> "Posterior":
        """Return the posterior of each fitted line under the prior."""
        level = fits.sigma**2 / fits.weight
        columns = fits.df, fits.intercept, fits.slope, fits.centre, level, level / fits.spread**2
        return cls(*(each[:, None] for each in columns), prior)  # type: ignore[call-arg, arg-type]

    def rows(self, rows: Ints) -> "Posterior":
        """Return the posterior of only the runs in these rows."""
        return Posterior(**{each.name: getattr(self, each.name)[rows] for each in fields(self)[:-1]}, prior=self.prior)

    def given(self, t: Floats) -> tuple[Floats, Normal, Normal]:
        """Return the log density of t, and the normal posteriors of intercept and slope at that t.

        Their means are counted from the least-squares estimates.
        """
        scale = np.exp(t)
        log_density = -0.5 * self.df * (t + 1 / scale)
        level, slope_variance, slope = self.level_variance * scale, self.slope_variance * scale, np.zeros(t.shape)
        if "slope" in self.prior:
            mean, sd = self.prior["slope"]
            both = slope_variance + sd**2
            log_density -= 0.5 * (np.log(both) + (mean - self.slope) ** 2 / both)
            slope, slope_variance = (mean - self.slope) * slope_variance / both, slope_variance * (sd**2 / both)
        lever = self.centre * slope_variance
        intercept, intercept_variance = -self.centre * slope, level + self.centre * lever
        if "intercept" in self.prior:
            mean, sd = self.prior["intercept"]
            both, miss = intercept_variance + sd**2, mean - self.intercept - intercept
            log_density -= 0.5 * (np.log(both) + miss**2 / both)
            slope, slope_variance = slope - lever * miss / both, slope_variance * ((level + sd**2) / both)
            intercept = intercept + miss * intercept_variance / both
            intercept_variance = intercept_variance * (sd**2 / both)
        return log_density, (intercept, intercept_variance), (slope, slope_variance)

    def support(self) -> tuple[Floats, Floats]:
        """Bounds on t that hold all but a negligible part of the posterior, however far the prior is from the data."""
        slope = self.prior["slope"][0] - self.slope if "slope" in self.prior else 0.0
        level = self.prior["intercept"][0] - self.intercept + self.centre * slope if "intercept" in self.prior else 0.0
        # No mode lies above the residual variance about the prior's own line.
        highest = np.log1p((slope**2 / self.slope_variance + level**2 / self.level_variance) / self.df)
        fall = 2 * NEGLIGIBLE / self.df
        low = -np.log1p(2 / self.df) - np.minimum(np.sqrt(2 * fall), 1 + np.log1p(fall))
        high = np.minimum(highest, FARTHEST) + np.sqrt(2 * fall) + fall
        return self._narrowed(low, high)

    def nodes_needed(self, low: Floats, high: Floats) -> Ints:
        """Return how many nodes each run's grid from `low` to `high` needs to resolve its peak.

        The narrowest peak is √(2 / points) wide. Counts rise in doublings, so that runs share a size.
        """
        wanted = (high - low)[:, 0] / np.minimum(0.8 * np.sqrt(2 / (self.df[:, 0] + 2)), 0.4)
        doublings = np.ceil(np.log2(np.clip(wanted, FEWEST_NODES, MOST_NODES) / FEWEST_NODES))
        return FEWEST_NODES * 2 ** doublings.astype(np.int64)

    def _narrowed(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        active = np.arange(len(low))
        while active.size:
            part, width = self.rows(active), (high - low)[active]
            step = width / (FEWEST_NODES - 1)
            t = _grid(low[active], high[active], FEWEST_NODES)
            log_density = part.given(t)[0]
            # A peak between two nodes may stand this much above them.
            hidden = (part.df + 2) * step**2 / 8
            kept = log_density >= log_density.max(axis=1, keepdims=True) - NEGLIGIBLE - hidden
            low[active] = np.maximum(np.where(kept, t, np.inf).min(axis=1, keepdims=True) - step, low[active])
            high[active] = np.minimum(np.where(kept, t, -np.inf).max(axis=1, keepdims=True) + step, high[active])
            active = active[((high - low)[active] < 0.8 * width)[:, 0]]
        return low, high


def posterior_intervals(fits: FitRecord, confidence: float, prior: Prior, flat: Floats) -> Floats:
    """Return posterior means and central intervals, indexed by term, bound and run.

    `flat` is the result with no prior, and has the same shape.

    The estimate of σ is 1 / √(mean of 1/σ²), which under a flat prior is the least-squares one. An exact fit leaves a
    prior nothing to move, and a constant run has no line for it to be about.
    """
    result = np.where(fits.sigma == 0, flat, np.nan)
    # Beyond these sizes, as in a run that blew up, the variances leave floating point.
    runs = np.flatnonzero((fits.sigma > 0) & (fits.spread > fits.sigma * 1e-60) & (fits.spread < fits.sigma * 1e60))
    for batch in np.array_split(runs, runs.size * FEWEST_NODES // NODES_AT_ONCE + 1):
        posterior = Posterior.of(fits[batch], prior)
        low, high = posterior.support()
        nodes = posterior.nodes_needed(low, high)
        for count in np.unique(nodes).tolist():
            alike = np.flatnonzero(nodes == count)
            for rows in np.array_split(alike, min(alike.size * count // NODES_AT_ONCE + 1, alike.size)):
                result[..., batch[rows]] = _intervals(posterior.rows(rows), low[rows], high[rows], count, confidence)
    result[2][:, runs] *= fits.sigma[runs]
    return result


def slope_density(fits: FitRecord, prior: Prior, slopes: Floats) -> Floats:
    """Return the slope's posterior density at `slopes`, for `fits` that hold one run."""
    posterior = Posterior.of(fits, prior)
    low, high = posterior.support()
    log_density, _, (means, variances) = posterior.given(_grid(low, high, int(posterior.nodes_needed(low, high)[0])))
    squares = (slopes[:, None] - posterior.slope - means) ** 2
    peaks = special.softmax(log_density, axis=1) / np.sqrt(2 * np.pi * variances)
    return np.exp(-0.5 * squares / variances) @ peaks[0]


def _grid(low: Floats, high: Floats, nodes: int) -> Floats:
    return low + (high - low) * np.linspace(0, 1, nodes)


def _intervals(posterior: Posterior, low: Floats, high: Floats, nodes: int, confidence: float) -> Floats:
    shares = ((1 - confidence) / 2, (1 + confidence) / 2)
    t = _grid(low, high, nodes)
    log_density, *terms = posterior.given(t)
    mass, found = special.softmax(log_density, axis=1), []
    for (means, variances), estimate in zip(terms, (posterior.intercept, posterior.slope), strict=True):
        bounds = [_mixture_quantile(mass, means, np.sqrt(variances), share) for share in shares]
        found.append(estimate[:, 0] + np.array([(mass * means).sum(axis=1), *bounds]))
    sigma = (mass * np.exp(-t)).sum(axis=1) ** -0.5
    t = _grid(low, high, nodes * FINER_FOR_SIGMA)
    mass = special.softmax(posterior.given(t)[0], axis=1)
    return np.array([*found, [sigma, *(np.exp(_grid_quantile(mass, t, share) / 2) for share in shares)]])


def _grid_quantile(mass: Floats, t: Floats, share: float) -> Floats:
    """Return a quantile of each row's mass on the grid `t`.

    It interpolates on the normal scale, where the cumulative mass is nearly straight.
    """
    # The second term is Euler and Maclaurin's correction to the midpoint rule.
    below = mass.cumsum(axis=1)[:, :-1] + np.diff(mass, axis=1) / 24
    rows, after = np.arange(len(t)), np.maximum((below >= share).argmax(axis=1), 1)
    first, second = (special.ndtri(np.clip(below[rows, node], 1e-300, 1 - 1e-16)) for node in (after - 1, after))
    steps = 0.5 + (special.ndtri(share) - first) / (second - first)
    return t[rows, after - 1] + steps * (t[:, 1] - t[:, 0])


def _mixture_quantile(mass: Floats, means: Floats, sds: Floats, share: float) -> Floats:
    """Return a quantile of each row's mixture of normal distributions.

    It uses Newton's method on the normal scale, and halves a bracket wherever a step would leave it.
    """
    goal = special.ndtri(share)
    own = means + goal * sds
    low, high, at = own.min(axis=1), own.max(axis=1), (mass * own).sum(axis=1)
    scale, rows = (mass * sds).sum(axis=1), np.arange(len(at))
    for _ in range(100):
        z = (at[rows, None] - means[rows]) / sds[rows]
        reached = special.ndtri(np.clip((mass[rows] * special.ndtr(z)).sum(axis=1), 1e-200, 1 - 1e-16))
        rate = (mass[rows] / sds[rows] * np.exp(-0.5 * z * z)).sum(axis=1) * np.exp(0.5 * reached**2)
        low[rows], high[rows] = np.where(reached < goal, (at[rows], high[rows]), (low[rows], at[rows]))
        newton = at[rows] + (goal - reached) / np.maximum(rate, 1e-12 / scale[rows])
        inside = (newton >= low[rows]) & (newton <= high[rows])
        at[rows] = np.where(inside, newton, (low[rows] + high[rows]) / 2)
        rows = rows[~(inside & (np.abs(goal - reached) < 1e-3)) & (high[rows] - low[rows] > 1e-9 * scale[rows])]
        if not rows.size:
            break
    return at
