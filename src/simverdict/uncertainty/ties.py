"""Which runs could be the best: each that truly is stays in the set with probability `confidence`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints, PerRun, row_medians
from simverdict.uncertainty.critical import CriticalValues
from simverdict.uncertainty.equivalence import is_rare
from simverdict.uncertainty.gaps import GapsToBest, finite
from simverdict.uncertainty.joined import AnyDependence as Dependence
from simverdict.uncertainty.joined import learn_dependence
from simverdict.uncertainty.sizes import Sizes

MOST_POOLED = 64
NEAR = 50  # standard errors of the leader's own score
CLEARLY_BEATEN = 0.001  # the chance, over all runs, of leaving an equal of the leader out of the contenders
NOISIER = 2  # a leader with this many times another run's noise is not the only one that runs are tested against
SECOND_TEST = 0.2  # its share of the risk of the first

# From the leaders and some runs: those of them that have spikes, and their gaps without, with the leaders last.
Cap = Callable[[Ints, Ints], Iterable[tuple[Ints, GapsToBest]]]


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
    """The outcome of the tie test: each run's gap to the leader, its error, and the rule that excluded it.

    Of a stack of groups, every field has a first axis for those.
    """

    gap: Floats  # behind the leader
    gap_se: Floats
    untied_by: Ints  # of `UntiedBy`
    independent_blocks: PerRun
    enough: PerRun  # False where there are so few independent blocks that close runs cannot be told apart
    critical: PerRun  # a run whose gap exceeds this many `gap_se` is not tied
    steadier: PerRun  # the tied run that the others were also tested against, as the leader is noisy; or −1

    @classmethod
    def undefined(cls, groups: int, runs: int) -> "Ties":
        """Return the ties of groups at which no run has a score."""
        gaps, of_groups = np.full((2, groups, runs), np.nan), (np.full(groups, each) for each in (0, True, np.nan, -1))
        return cls(gaps[0], gaps[1], np.full((groups, runs), UntiedBy.UNDEFINED), *of_groups)

    def as_stack(self) -> "Ties":
        """Return the ties of one group as those of a stack."""
        return Ties(*(np.asarray(each)[None] for each in vars(self).values()))

    def only(self) -> "Ties":
        """Return the ties of the one group of a stack."""
        return Ties(*(each[0] if each.ndim == 2 else each.item() for each in vars(self).values()))

    @property
    def tied(self) -> Bools:
        """Whether each run could be the best, because no rule excluded it."""
        return self.untied_by == UntiedBy.NONE

    def of_gaps(self, gap: Floats) -> "Ties":
        """Return the ties with these wider gaps, and with errors that keep the lower ends of their intervals."""
        gap = gap.reshape(self.gap.shape)
        wider = np.where(gap > self.gap, gap - self.gap, 0) / np.asarray(self.critical)[..., None]
        return replace(self, gap=gap, gap_se=self.gap_se + wider)


@np.errstate(all="ignore")  # NaN and infinite scores pass through, and fail every comparison
def find_ties(gaps: GapsToBest, sizes: Sizes | None, cap: Cap | None, *, confidence: float, seed: int) -> Ties:
    """Test every run against its leader, and return which could be the best. docs/methods/ties.md gives the method.

    The rows are those of one group after another, with as many for each. A measure has `sizes` if it has a perfect
    score, and `cap` if it is made of a loss at each point.
    """
    group, shape = gaps.group, (gaps.leaders.size, -1)
    near, rivals, places = _near_the_top(gaps)
    dependence = learn_dependence(*_successive_differences(gaps, near, rivals, places), gaps.blocks)
    errors, df = gaps.errors_of_gaps(dependence, np.arange(group.size))
    ratios = gaps.behind / errors

    contenders = near[~is_rare(df[near], ratios[near], CLEARLY_BEATEN / rivals[group[near]])]
    contenders = contenders[np.bincount(group[contenders])[group[contenders]] > 2]  # for two, the values are known
    simulated = gaps.loadings(dependence, contenders), gaps.own_errors[contenders]
    counts = np.bincount(group[contenders], minlength=rivals.size)
    criticals = CriticalValues.simulate(*simulated, counts, confidence=confidence, seed=seed)
    tests = _Tests(sizes, cap, dependence, criticals, rivals, 1 - confidence)
    limits = criticals.at(df, group)
    is_defined, is_beaten = np.isfinite(gaps.behind), ratios > limits
    untied_by = np.where(is_defined, UntiedBy.GAP.value * is_beaten, UntiedBy.UNDEFINED.value)
    doubtful = np.flatnonzero(is_defined & ~is_beaten & (gaps.behind > 0))
    untied_by[doubtful] = tests.further_rules(gaps.leaders, doubtful)
    steadier = _steadier_rivals(gaps, untied_by == UntiedBy.NONE)
    if (steadier >= 0).any():
        risk = (1 - confidence) * SECOND_TEST
        tests = replace(tests, criticals=replace(criticals, confidence=1 - risk), risk=risk)
        second = gaps.led_by(np.where(steadier >= 0, steadier, gaps.leaders))
        doubtful = np.flatnonzero((untied_by == UntiedBy.NONE) & (second.behind > 0) & (steadier >= 0)[group])
        untied_by[doubtful] = UntiedBy.RIVAL * tests.beaten_by(second, doubtful)

    # Each error is scaled for its degrees of freedom, so that one critical value serves all gaps.
    # Where no run is near, the runner-up stands in. The leader's gap to itself has no degrees of freedom to speak of.
    others = np.where(is_defined, gaps.behind, np.inf)
    others[gaps.leaders] = np.inf
    runners_up = others.reshape(shape).argmin(axis=1) + group.size // rivals.size * np.arange(rivals.size)
    typical, behind = np.full(group.size, np.nan), np.append(near[places > 0], runners_up[rivals == 1])
    typical[behind] = df[behind]
    critical = criticals.at(row_medians(typical.reshape(shape)), np.arange(rivals.size))
    errors = np.where(is_defined, errors * limits / critical[group], np.nan)
    blocks = np.rint(dependence.independent_blocks.min(axis=0)).astype(np.int64)
    steadier = np.where(steadier >= 0, steadier % (group.size // rivals.size), -1)
    of_runs = gaps.behind.reshape(shape), errors.reshape(shape), untied_by.reshape(shape)
    return Ties(*of_runs, blocks, dependence.enough, critical, steadier)


@dataclass(frozen=True)
class _Tests:
    sizes: Sizes | None
    cap: Cap | None
    dependence: Dependence
    criticals: CriticalValues
    rivals: Ints  # how many are near the top at each group
    risk: float

    def further_rules(self, leaders: Ints, runs: Ints) -> Ints:
        """Return the first rule after the gap test that excludes each of `runs`, which must be in rising order."""
        found = np.zeros(runs.size, np.int64)  # `UntiedBy.NONE`
        sizes = self.sizes.behind(leaders) if self.sizes and runs.size else None
        if sizes:
            found[sizes.hopeless(self.dependence, runs, self.rivals, self.risk / 10)] = UntiedBy.HOPELESS
        # A spike inflates the error as much as the gap, and would hide that a run is also worse everywhere else.
        for spiky, gaps in self.cap(leaders, runs[found == 0]) if self.cap and runs.size else ():
            found[np.searchsorted(runs, spiky[self._by_gap(gaps, np.arange(spiky.size))])] = UntiedBy.CAPPED
        if sizes and (left := np.flatnonzero(found == 0)).size:
            found[left[sizes.worse_by_ratio(self.dependence, runs[left], self.risk)]] = UntiedBy.RATIO
        return found

    def beaten_by(self, gaps: GapsToBest, runs: Ints) -> Bools:
        beaten = self._by_gap(gaps, runs) if runs.size else np.zeros(0, bool)
        beaten[~beaten] = self.further_rules(gaps.leaders, runs[~beaten]) != UntiedBy.NONE
        return beaten

    def _by_gap(self, gaps: GapsToBest, runs: Ints) -> Bools:
        errors, df = gaps.errors_of_gaps(self.dependence, runs)
        return gaps.behind[runs] / errors > self.criticals.at(df, gaps.group[runs])


def _best_first(gaps: GapsToBest, chosen: Bools) -> tuple[Ints, Ints, Ints]:
    """Return some runs by group and then best first, how many each group has, and each one's place among those."""
    runs = np.flatnonzero(chosen)
    runs, counts = runs[np.lexsort((gaps.scores[runs], gaps.group[runs]))], chosen.reshape(gaps.leaders.size, -1).sum(1)
    return runs, counts, np.arange(runs.size) - (counts.cumsum() - counts).repeat(counts)


def _near_the_top(gaps: GapsToBest) -> tuple[Ints, Ints, Ints]:
    """Return the runs near their leaders, as `_best_first` does. Only they set the dependence and critical values."""
    near = gaps.behind <= NEAR * gaps.errors_of_leaders[0][gaps.group]
    near[gaps.leaders] = True
    return _best_first(gaps, near)


def _successive_differences(gaps: GapsToBest, near: Ints, counts: Ints, places: Ints) -> tuple[Floats, Ints]:
    """Influences on the gaps between neighbours in the ranking, which share little; and the group of each.

    A run that is alone near the top stands for itself.
    """
    runs = near[places % -(-counts // MOST_POOLED)[gaps.group[near]] == 0]
    influences, group = finite(gaps.influences(runs)), gaps.group[runs]
    later, is_alone = np.append(False, group[1:] == group[:-1]), counts[group] == 1
    found = influences[later | is_alone]
    before = influences[np.flatnonzero(later | is_alone) - 1]
    before[is_alone[later | is_alone]] = 0
    return np.subtract(found, before, out=found), group[later | is_alone]


def _steadier_rivals(gaps: GapsToBest, tied: Bools) -> Ints:
    """Return each group's tied run with the best upper bound if the leader is far noisier than it, and otherwise −1.

    A noisy leader rules out few runs, so they are tested against this one too.

    What all runs' scores have in common cancels in their gaps, so it does not count as noise.
    """
    behind, counts, _ = _best_first(gaps, tied & (gaps.behind > 0))
    found, starts, pooled = np.full(counts.size, -1), np.cumsum(counts) - counts, np.minimum(counts, MOST_POOLED)
    for count in set(pooled[pooled >= 2].tolist()):
        groups = np.flatnonzero(pooled == count)
        runs = np.column_stack([gaps.leaders[groups], behind[starts[groups, None] + np.arange(count)]])
        influences = finite(gaps.influences(runs.ravel())).reshape(*runs.shape, -1)
        (rising := influences.swapaxes(1, 2).copy()).sort()
        influences -= (rising[:, None, :, count // 2] + rising[:, None, :, (count + 1) // 2]) / 2
        noise = np.hypot(np.sqrt(np.vecdot(influences, influences)), gaps.own_errors[runs])
        best = np.arange(groups.size), np.argmin(gaps.scores[runs] + 2 * noise, axis=1)
        found[groups] = np.where(noise[:, 0] > NOISIER * noise[best], runs[best], -1)
    return found
