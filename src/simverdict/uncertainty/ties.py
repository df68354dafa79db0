"""Which runs could be the best: each that truly is stays in the set with probability `confidence`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy.special import stdtr

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.uncertainty.critical import CriticalValues
from simverdict.uncertainty.gaps import GapsToBest, finite
from simverdict.uncertainty.joined import AnyDependence as Dependence
from simverdict.uncertainty.joined import learn_dependence
from simverdict.uncertainty.sizes import Sizes

MOST_POOLED = 64
NEAR = 50  # standard errors of the leader's own score
CLEARLY_BEATEN = 0.001  # the chance, over all runs, of leaving an equal of the leader out of the contenders
NOISIER = 2  # a leader with this many times another run's noise is not the only one that runs are tested against
SECOND_TEST = 0.2  # its share of the risk of the first

# From a leader and some runs: those of them that have spikes, and their gaps without, in which the leader comes last.
Cap = Callable[[int, Ints], Iterable[tuple[Ints, GapsToBest]]]


class UntiedBy(IntEnum):
    """The rules that exclude a run, in the order in which they are tried."""

    NONE = 0
    UNDEFINED = 1
    GAP = 2
    HOPELESS = 3
    CAPPED = 4
    RATIO = 5
    RIVAL = 6

    @property
    def word(self) -> str:
        """The rule's name as ranking.csv gives it, which is empty for a tied run."""
        return self.name.lower() if self else ""


@dataclass(frozen=True)
class Ties:
    """The outcome of the tie test: each run's gap to the leader, its error, and the rule that excluded it."""

    gap: Floats  # behind the leader
    gap_se: Floats
    untied_by: Ints  # of `UntiedBy`
    independent_blocks: int
    enough: bool  # False where there are so few independent blocks that close runs cannot be told apart
    critical: float  # a run whose gap exceeds this many `gap_se` is not tied
    steadier: int | None = None  # the tied run that the others were also tested against, as the leader is noisy

    @property
    def tied(self) -> Bools:
        """Whether each run could be the best, because no rule excluded it."""
        return self.untied_by == UntiedBy.NONE

    def of_gaps(self, gap: Floats) -> "Ties":
        """Return the ties with these wider gaps, and with errors that keep the lower ends of their intervals."""
        return replace(self, gap=gap, gap_se=self.gap_se + np.where(gap > self.gap, gap - self.gap, 0) / self.critical)


@np.errstate(all="ignore")  # NaN and infinite scores pass through, and fail every comparison
def find_ties(gaps: GapsToBest, sizes: Sizes | None, cap: Cap | None, *, confidence: float, seed: int) -> Ties:
    """Test every run against the leader, and return which could be the best. docs/methods/ties.md gives the method.

    A measure has `sizes` if it has a perfect score, and `cap` if it is made of a loss at each point.
    """
    near = _near_the_top(gaps)
    dependence = learn_dependence(_successive_differences(gaps, near), gaps.blocks)
    errors, df = gaps.errors_of_gaps(dependence, np.arange(gaps.scores.size))
    ratios = gaps.behind / errors

    contenders = near[~(stdtr(df[near], -ratios[near]) < CLEARLY_BEATEN / near.size)]
    loadings, own_errors = gaps.loadings(dependence, contenders), gaps.own_errors[contenders]
    criticals = CriticalValues.simulate(loadings, own_errors, confidence=confidence, seed=seed)
    tests = _Tests(sizes, cap, dependence, criticals, near.size, 1 - confidence)
    limits = criticals.at(df)
    untied_by = np.where(np.isfinite(gaps.behind), UntiedBy.GAP * (ratios > limits), UntiedBy.UNDEFINED)
    doubtful = np.flatnonzero((untied_by == UntiedBy.NONE) & (gaps.behind > 0))
    untied_by[doubtful] = tests.further_rules(gaps.leader, doubtful)
    if (steadier := _steadier_rival(gaps, untied_by == UntiedBy.NONE)) is not None:
        risk = (1 - confidence) * SECOND_TEST
        strict = CriticalValues.simulate(loadings, own_errors, confidence=1 - risk, seed=seed)
        tests = replace(tests, criticals=strict, risk=risk)
        doubtful = np.flatnonzero((untied_by == UntiedBy.NONE) & (gaps.scores > gaps.scores[steadier]))
        untied_by[doubtful] = UntiedBy.RIVAL * tests.beaten_by(replace(gaps, leader=steadier), doubtful)

    # Each error is scaled for its degrees of freedom, so that one critical value serves all gaps.
    critical = float(criticals.at(np.median(df[near[1:] if near.size > 1 else near])))
    errors = np.where(np.isfinite(gaps.behind), errors * limits / critical, np.nan)
    blocks = round(min(dependence.independent_blocks))
    return Ties(gaps.behind, errors, untied_by, blocks, dependence.enough, critical, steadier)


@dataclass(frozen=True)
class _Tests:
    sizes: Sizes | None
    cap: Cap | None
    dependence: Dependence
    criticals: CriticalValues
    rivals: int
    risk: float

    def further_rules(self, leader: int, runs: Ints) -> Ints:
        """Return the first rule after the gap test that excludes each of `runs`, which must be in rising order."""
        found = np.full(runs.size, UntiedBy.NONE)
        sizes = self.sizes.behind(leader) if self.sizes and runs.size else None
        if sizes:
            found[sizes.hopeless(self.dependence, runs, self.rivals, self.risk / 10)] = UntiedBy.HOPELESS
        # A spike inflates the error as much as the gap, and would hide that a run is also worse everywhere else.
        for spiky, gaps in self.cap(leader, runs[found == UntiedBy.NONE]) if self.cap else ():
            found[np.searchsorted(runs, spiky[self._by_gap(gaps, np.arange(spiky.size))])] = UntiedBy.CAPPED
        if sizes and (left := np.flatnonzero(found == UntiedBy.NONE)).size:
            found[left[sizes.worse_by_ratio(self.dependence, runs[left], self.risk)]] = UntiedBy.RATIO
        return found

    def beaten_by(self, gaps: GapsToBest, runs: Ints) -> Bools:
        beaten = self._by_gap(gaps, runs) if runs.size else np.zeros(0, bool)
        beaten[~beaten] = self.further_rules(gaps.leader, runs[~beaten]) != UntiedBy.NONE
        return beaten

    def _by_gap(self, gaps: GapsToBest, runs: Ints) -> Bools:
        errors, df = gaps.errors_of_gaps(self.dependence, runs)
        return gaps.behind[runs] / errors > self.criticals.at(df)


def _near_the_top(gaps: GapsToBest) -> Ints:
    """Return the runs near the leader, best first. Only they set the dependence and the critical values."""
    near = gaps.behind <= NEAR * gaps.error_of_leader[0]
    near[gaps.leader] = True
    return np.flatnonzero(near)[np.argsort(gaps.scores[near], kind="stable")]


def _successive_differences(gaps: GapsToBest, near: Ints) -> Floats:
    """Influences on the gaps between neighbours in the ranking, which unlike gaps to the leader share little."""
    influences = finite(gaps.influences(near[:: -(-near.size // MOST_POOLED)]))
    return np.diff(influences, axis=0) if len(influences) > 1 else influences


def _steadier_rival(gaps: GapsToBest, tied: Bools) -> int | None:
    """Return the tied run with the best upper bound if the leader is far noisier than it, and otherwise None.

    A noisy leader rules out few runs, so they are tested against this one too.

    What all runs' scores have in common cancels in their gaps, so it does not count as noise.
    """
    runs = np.flatnonzero(tied & (gaps.behind > 0))
    if runs.size < 2:
        return None
    runs = np.append(gaps.leader, runs[np.argsort(gaps.scores[runs], kind="stable")[:MOST_POOLED]])
    influences = finite(gaps.influences(runs))
    influences -= np.sort(influences, axis=0)[(runs.size - 1) // 2 : runs.size // 2 + 1].mean(axis=0)
    noise = np.hypot(np.sqrt(np.vecdot(influences, influences)), gaps.own_errors[runs])
    best = int(np.argmin(gaps.scores[runs] + 2 * noise))
    return int(runs[best]) if noise[0] > NOISIER * noise[best] else None
