"""One score over sites and targets, and each block's influence on it. See docs/methods/sites.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.errors import StudyError
from simverdict.measures.registry import MeasureFacts
from simverdict.measures.ties import slope_of_errors
from simverdict.ranking.scorecard.evidence import Evidence
from simverdict.ranking.scoring.method import SCALE_NAMES
from simverdict.uncertainty.gaps import GapsToBest, ceiling_over, finite
from simverdict.uncertainty.joined import JoinedBlocks
from simverdict.uncertainty.sizes import Sizes
from simverdict.uncertainty.tail import shrunk
from simverdict.uncertainty.ties import Ties, find_ties

FLOOR = 0.05  # so that one nearly exact site cannot outweigh all the others
SPIKE_SHARE = 0.05  # of a site's loss; among many sites some block always passes the cap by a little
Average = Literal["geometric mean", "median", "mean"]


@dataclass(frozen=True)
class Rule:
    """How the scores at several groups become one."""

    average: Average
    relative: bool  # each site's error is taken over its observed SD
    measure: MeasureFacts  # the combined score, as tables and sentences speak of it
    alone: bool = False  # the study has one group, whose score stands as it is

    @classmethod
    def of(cls, combine: str, groups: Sequence[Evidence], *, alone: bool = False) -> "Rule":
        """Choose the rule from the setting `combine`, and the measures of the groups."""
        measures = {each.measure.name: each.measure for each in groups}
        measure, relative = next(iter(measures.values())).facts(), all(each.degree for each in measures.values())
        if len(measures) > 1 and not relative:
            raise StudyError(
                f"The targets are ranked by {' and '.join(measures)}, which cannot become one score. Give them the "
                "same `rank_by`, or choose each one's from rmse, mae and cramer."
            )
        usual: Average = "geometric mean" if relative else "mean" if measure.on_fitted_scale else "median"
        average: Average = "median" if combine == "median" else "mean" if combine == "mean" else usual
        if alone:
            return cls(average, relative, measure, alone)
        label, title = f"{average} {measure.label}", f"the {average} of {measure.title}"
        over = "sites, targets and leads" if any(at.ranking.group.lead for at in groups) else "sites and targets"
        meaning = f"The {average} over {over}. {measure.meaning}"
        if relative:
            labels = " or ".join(each.label for each in measures.values())
            ratio = f"{labels} over the observed SD" + "".join(
                f", taking its square root for the {each.label}" for each in measures.values() if each.degree == 2
            )
            label = "relative error" if average == usual else f"{average} relative error"
            title = f"the {average} of the relative errors ({ratio}, with a floor of {FLOOR})"
            meaning = f"The {average}, over {over}, of {ratio}. At best it is {FLOOR}."
        if scales := {each.ranking.method.transform.name for each in groups if each.transformed}:
            everywhere = len(scales) == 1 and all(each.transformed for each in groups)
            scale = f"the {SCALE_NAMES[min(scales)]} scale" if everywhere else "each target's own scale"
            label, meaning = f"{label} on {scale}", f"{meaning} It is taken on {scale}."
        units = None if relative or len({each.ranking.target for each in groups}) > 1 else measure.units
        return cls(average, relative, replace(measure, label=label, title=title, meaning=meaning, units=units))

    def over(self, groups: Sequence[Evidence], rows: Ints) -> "Combination":
        """Combine the groups for the runs at `rows`, which must be scored in all of them."""
        return (OneGroup if self.alone else Combination)(self, groups, rows)


@dataclass(frozen=True, eq=False)
class Combination:
    """The combined score of the runs at `rows`, which are scored in every group."""

    rule: Rule
    groups: Sequence[Evidence]
    rows: Ints
    capped_by: int | None = None  # the leader's row, where the runs are forgiven their spikes

    @cached_property
    def weights(self) -> Floats:
        """Each group's weight: targets count by their `weight`, and sites equally within a target."""
        sites = np.bincount([each.ranking.target for each in self.groups])
        weights = np.array([each.ranking.analysis.weight / sites[each.ranking.target] for each in self.groups])
        return weights / weights.sum()

    @cached_property
    def terms(self) -> Floats:
        """What is averaged, `[run, group]`."""
        return self._terms_and_slopes[0]

    @cached_property
    def _terms_and_slopes(self) -> tuple[Floats, Floats]:
        if self.capped_by is None:
            return self._terms(np.array([each.score.value for each in self.groups]).T[self.rows])
        return self._terms(np.column_stack([self._at_group(each)[0] for each in self.groups]))

    @cached_property
    def scores(self) -> Floats:
        """Each run's combined score."""
        return self.average(self.weights)

    def of(self, scores: Sequence[Floats] | Floats) -> Floats:
        """Return what other scores at each group would combine to."""
        return self.average(self.weights, self._terms(np.array(scores).T)[0])

    @cached_property
    def _log_terms(self) -> Floats:
        return np.log(self.terms)

    @np.errstate(all="ignore")
    def average(self, weights: Floats, terms: Floats | None = None) -> Floats:
        """Average the terms by the rule, under these weights."""
        counted, sign = weights > 0, self.rule.measure.sign
        if self.rule.average == "geometric mean":
            logs = self._log_terms if terms is None else np.log(terms)
            return np.exp(np.vecdot(logs.compress(counted, axis=1), weights[counted] / weights.sum()))
        terms = (self.terms if terms is None else terms).compress(counted, axis=1)
        weights = weights[counted] / weights.sum()
        if self.rule.average == "mean":
            return np.vecdot(terms, weights)
        # An undefined score is the worst, so that a run gains nothing by being flat where it would do badly.
        medians = _weighted_median(np.where(np.isnan(terms), np.inf, sign * terms), weights)
        return np.where(medians == np.inf, np.nan, sign * medians)

    @np.errstate(all="ignore")
    def ties(self, confidence: float) -> Ties:
        """Find the runs that cannot be told from the best over all groups. At least one score must be defined."""
        losses, (blocks, as_scored, errors) = self.rule.measure.sign * self.scores, self._joined
        leader = int(errors.leaders[0])

        def cap(leaders: Ints, runs: Ints) -> Iterator[tuple[Ints, GapsToBest]]:
            leader = int(leaders[0])
            if (spiky := runs[self._have_spikes(leader, runs)]).size:
                capped = replace(self, rows=self.rows[np.append(spiky, leader)], capped_by=int(self.rows[leader]))
                yield spiky, self._as_tested(capped._errors(blocks, spiky.size))

        sizes = Sizes(errors) if self._has_sizes else None
        ties = find_ties(
            self._as_tested(errors),
            sizes,
            cap if sizes else None,
            confidence=confidence,
            seed=self.groups[0].ranking.analysis.seed,
        )
        ties = ties.only().of_gaps(self._as_tested(as_scored).behind)
        gap = np.where(losses == losses[leader], 0.0, losses - losses[leader])
        at_leader = losses if self.rule.relative else 1
        return replace(ties, gap=gap, gap_se=ties.gap_se * np.where(ties.gap > 0, gap / ties.gap, at_leader))

    @cached_property
    def _joined(self) -> tuple[JoinedBlocks, GapsToBest, GapsToBest]:
        """The common blocks; and the errors on them as they were scored, and allowing for the tails."""
        blocks = JoinedBlocks([each.ranking.placed for each in self.groups], self.weights)
        errors = self._errors(blocks, int(np.nanargmin(self.rule.measure.sign * self.scores)))
        return blocks, errors, shrunk(errors, self._for_tails(errors, blocks)) if self._has_sizes else errors

    def _for_tails(self, errors: GapsToBest, blocks: JoinedBlocks) -> Floats:
        """Return the factor on each run's size of error that allows for the floods that the records may lack."""
        tails = {number: tail for number, group in enumerate(self.groups) if (tail := group.tail)}
        places, logs = np.zeros((1, blocks.count)), np.zeros(self.rows.size)
        for number, tail in tails.items():
            group, weight = self.groups[number], self.weights[number]
            logs += weight * (group.measure.power or 0) * tail.allowance(group.influences[self.rows], errors.leaders[0])
            blocks.add(places, number, weight * tail.places[None] / tail.places.size)
        if logs.any():  # sites with weather of their own do not all lack floods
            apart = sum(self.weights[number] * tail.error for number, tail in tails.items())
            logs *= min(blocks.standard_error(places[0])[0] / apart, 1)
        return np.exp(-logs)

    @property
    def _has_sizes(self) -> bool:
        return self.rule.relative or self.rule.measure.perfect is not None

    def _errors(self, blocks: JoinedBlocks, leader: int) -> GapsToBest:
        """The scores, as sizes of error if they have any, with the influences of all sites on their common blocks."""
        errors, says = self.rule.measure.sign * self.scores, self._says()
        if self._has_sizes and not self.rule.relative:
            measure, counts = self.groups[0].measure, np.ones(self.rows.size)
            errors = measure.errors(self.scores, counts)
            says = says * slope_of_errors(measure, self.scores, counts)[:, None]
        slopes = finite(says * self._terms_and_slopes[1]).T
        total = blocks.total(self.rows.size, lambda at: self._influences(self.groups[at], slopes[at]))
        # A run's own sampling errors at its sites may well be one and the same.
        own_errors = (np.abs(slopes) * finite(np.array([at.score.own_error for at in self.groups])[:, self.rows])).sum(
            0
        )
        own_df = np.nan_to_num(np.fmin.reduce([each.score.own_df for each in self.groups])[self.rows], nan=1, posinf=1)
        return GapsToBest(errors, total, blocks, None, own_errors, own_df, np.array([leader]), np.zeros_like(self.rows))

    def _as_tested(self, errors: GapsToBest) -> GapsToBest:
        """Put relative errors on logs, where a gap's error does not grow with a run's own, so that none hides."""
        if not self.rule.relative:
            return errors
        size = errors.scores
        return replace(
            errors, scores=np.log(size), losses=errors.losses / size[:, None], own_errors=errors.own_errors / size
        )

    def _have_spikes(self, leader: int, runs: Ints) -> Bools:
        found = np.zeros(runs.size, bool)
        for group in self.groups if runs.size else ():
            if (ceiling := _ceiling(group, self.rows[leader])) is not None:
                losses = group.influences[self.rows[runs]]
                found |= np.maximum(losses - ceiling, 0).sum(axis=1) > SPIKE_SHARE * losses.sum(axis=1)
        return found

    def _says(self) -> Floats:
        """Return how far the score moves with each term, `[run, group]`."""
        if self.rule.average == "geometric mean":
            return self.weights * self.scores[:, None] / self.terms
        if self.rule.average == "mean":
            return np.broadcast_to(self.weights, self.terms.shape)
        # A site has a say in the median as far as chance could make it the middle one.
        errors = np.column_stack([np.linalg.norm(self._influences(at), axis=1) for at in self.groups])
        errors *= np.abs(self._terms_and_slopes[1])
        apart = np.nan_to_num(np.abs(self.terms - self.scores[:, None]), nan=np.inf, posinf=np.inf)
        reach = np.hypot(np.nan_to_num(errors), apart.min(axis=1, keepdims=True)) + 1e-150
        says = self.weights * np.exp(-np.square(apart / reach) / 2) / reach
        says /= says.sum(axis=1, keepdims=True)
        # The median of many like values varies π/2 times as much as their mean.
        return says * np.sqrt(1 + (np.pi / 2 - 1) * (1 - np.square(says).sum(axis=1, keepdims=True)))

    @np.errstate(all="ignore")
    def _terms(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the terms in the average of scores, `[run, group]`, and their derivatives by those."""
        scores = np.ascontiguousarray(scores)
        if not self.rule.relative:
            # Targets differ in their units, which must not decide.
            is_plain = bool(self.rule.measure.units)
            factors = [1.0 if is_plain or at.measure.units != "data" else 1 / at.observed_spread for at in self.groups]
            return scores * factors, np.broadcast_to(factors, scores.shape)
        spreads, is_square = self._spreads_and_squares
        share = np.maximum(scores, 0) / spreads
        relative = np.sqrt(np.where(is_square, share, share**2) + FLOOR**2)
        return relative, np.where(is_square, 1, 2 * share) / (2 * relative * spreads)

    @cached_property
    def _spreads_and_squares(self) -> tuple[Floats, Bools]:
        spreads = np.array([each.observed_spread for each in self.groups])
        return spreads, np.array([each.measure.degree == 2 for each in self.groups])

    @np.errstate(all="ignore")
    def _influences(self, group: Evidence, factors: Floats | None = None) -> Floats:
        """Return the influences of a group's own blocks on its score, with any factor for each run."""
        (value, found), power, share = self._at_group(group), group.measure.power, group.blocks.share
        if power:  # as `jackknifed` of the log of what is left without each block, but in place
            found /= -found.sum(axis=1, keepdims=True)
            np.maximum(np.add(found, 1, out=found), 1e-4, out=found)
            np.log(np.divide(found, 1 - share, out=found), out=found)
            found *= power * (share - 1)
            found -= found.sum(axis=1, keepdims=True) * share
            found *= self._by_log_error(group, value)[:, None]
        found = finite(found)
        return found if factors is None else np.multiply(found, factors[:, None], out=found)

    def _by_log_error(self, group: Evidence, value: Floats) -> Floats:
        """The derivative of a site's score by the logarithm of its size of error."""
        measure, counts = group.measure, group.counts[self.rows]
        errors = measure.sign * measure.errors(value, counts)
        return errors / slope_of_errors(measure, value, counts) if measure.as_error else errors

    def _at_group(self, group: Evidence) -> tuple[Floats, Floats]:
        """Return a group's scores, and its blocks' sums of loss or their influences."""
        value, found = group.score.value[self.rows], group.influences[self.rows]
        if self.capped_by is None or (ceiling := _ceiling(group, self.capped_by)) is None:
            return value, found
        measure, capped = group.measure, np.minimum(found, ceiling)
        distance = value - (measure.perfect or 0)
        exponent = (measure.power or 1) * self._by_log_error(group, value) / distance
        kept = (capped.sum(axis=1) / found.sum(axis=1)) ** exponent
        return (measure.perfect or 0) + distance * np.where(np.isnan(kept), 1, kept), capped


class OneGroup(Combination):
    """The combination of a study that has one group: its score and its ties are that group's."""

    @cached_property
    def scores(self) -> Floats:
        """Each run's score at the group."""
        return self.groups[0].score.value[self.rows]

    def of(self, scores: Sequence[Floats] | Floats) -> Floats:
        """Return the other scores as they are."""
        return scores[0]

    def ties(self, confidence: float) -> Ties:
        """Find the runs that cannot be told from the best at the group."""
        return self.groups[0].ties(self.rows, confidence)


def _ceiling(group: Evidence, leader: int) -> Floats | None:
    power = group.measure.power
    return ceiling_over(group.influences[leader], group.blocks.share, power) if power else None


def _weighted_median(values: Floats, weights: Floats) -> Floats:
    """Return the weighted median of each row. Where two values are the middle ones, it is halfway between them."""
    order = np.argsort(values, axis=1)
    ordered, below = np.take_along_axis(values, order, axis=1), np.cumsum(weights[order], axis=1)
    middles = [(below < half).sum(axis=1, keepdims=True) for half in (0.5 - 1e-9, 0.5 + 1e-9)]
    return np.take_along_axis(ordered, np.hstack(middles), axis=1).mean(axis=1)
