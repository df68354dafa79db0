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
from simverdict.uncertainty.blocks import jackknifed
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
        return np.column_stack([term for term, _ in self._terms_and_slopes])

    @cached_property
    def _terms_and_slopes(self) -> list[tuple[Floats, Floats]]:
        return [self._term(each) for each in self.groups]

    @cached_property
    def scores(self) -> Floats:
        """Each run's combined score."""
        return self.average(self.weights)

    def of(self, scores: Sequence[Floats]) -> Floats:
        """Return what other scores at each group would combine to."""
        terms = [self._term(each, own)[0] for each, own in zip(self.groups, scores, strict=True)]
        return self.average(self.weights, np.column_stack(terms))

    @np.errstate(all="ignore")
    def average(self, weights: Floats, terms: Floats | None = None) -> Floats:
        """Average the terms by the rule, under these weights."""
        counted, sign = weights > 0, self.rule.measure.sign
        terms, weights = (self.terms if terms is None else terms)[:, counted], weights[counted] / weights.sum()
        if self.rule.average == "geometric mean":
            return np.exp(np.vecdot(np.log(terms), weights))
        if self.rule.average == "mean":
            return np.vecdot(terms, weights)
        # An undefined score is the worst, so that a run gains nothing by being flat where it would do badly.
        medians = _weighted_median(np.where(np.isnan(terms), np.inf, sign * terms), weights)
        return np.where(medians == np.inf, np.nan, sign * medians)

    @np.errstate(all="ignore")
    def ties(self, confidence: float) -> Ties:
        """Find the runs that cannot be told from the best over all groups. At least one score must be defined."""
        losses = self.rule.measure.sign * self.scores
        leader, blocks = (
            int(np.nanargmin(losses)),
            JoinedBlocks([each.ranking.placed for each in self.groups], self.weights),
        )
        as_scored = self._errors(blocks, leader)
        errors = shrunk(as_scored, self._for_tails(as_scored, blocks)) if self._has_sizes else as_scored

        def cap(leader: int, runs: Ints) -> Iterator[tuple[Ints, GapsToBest]]:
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
        ).of_gaps(self._as_tested(as_scored).behind)
        gap = np.where(losses == losses[leader], 0.0, losses - losses[leader])
        at_leader = losses if self.rule.relative else 1
        return replace(ties, gap=gap, gap_se=ties.gap_se * np.where(ties.gap > 0, gap / ties.gap, at_leader))

    def _for_tails(self, errors: GapsToBest, blocks: JoinedBlocks) -> Floats:
        """Return the factor on each run's size of error that allows for the floods that the records may lack."""
        tails = {number: tail for number, group in enumerate(self.groups) if (tail := group.tail)}
        places, logs = np.zeros((1, blocks.count)), np.zeros(self.rows.size)
        for number, tail in tails.items():
            group, weight = self.groups[number], self.weights[number]
            logs += weight * (group.measure.power or 0) * tail.allowance(group.influences[self.rows], errors.leader)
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
        total, own_errors = np.zeros((self.rows.size, blocks.count)), np.zeros(self.rows.size)
        own_df = np.full(self.rows.size, np.inf)
        errors, says = self.rule.measure.sign * self.scores, self._says()
        if self._has_sizes and not self.rule.relative:
            measure, counts = self.groups[0].measure, np.ones(self.rows.size)
            errors = measure.errors(self.scores, counts)
            says = says * slope_of_errors(measure, self.scores, counts)[:, None]
        for number, (group, say) in enumerate(zip(self.groups, says.T, strict=True)):
            slope, score = finite(say * self._terms_and_slopes[number][1]), group.score
            blocks.add(total, number, slope[:, None] * self._influences(group))
            # A run's own sampling errors at its sites may well be one and the same.
            own_errors += np.abs(slope) * finite(score.own_error[self.rows])
            own_df = np.fmin(own_df, score.own_df[self.rows])
        return GapsToBest(errors, total, blocks, None, own_errors, np.nan_to_num(own_df, posinf=1), leader)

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
        errors = [np.abs(self._term(at)[1]) * np.linalg.norm(self._influences(at), axis=1) for at in self.groups]
        apart = np.nan_to_num(np.abs(self.terms - self.scores[:, None]), nan=np.inf, posinf=np.inf)
        reach = np.hypot(np.nan_to_num(np.column_stack(errors)), apart.min(axis=1, keepdims=True)) + 1e-150
        says = self.weights * np.exp(-np.square(apart / reach) / 2) / reach
        says /= says.sum(axis=1, keepdims=True)
        # The median of many like values varies π/2 times as much as their mean.
        return says * np.sqrt(1 + (np.pi / 2 - 1) * (1 - np.square(says).sum(axis=1, keepdims=True)))

    @np.errstate(all="ignore")
    def _term(self, group: Evidence, score: Floats | None = None) -> tuple[Floats, Floats]:
        """Return a group's term in the average, and its derivative by the group's score."""
        measure = group.measure
        if score is None:
            score = group.score.value[self.rows] if self.capped_by is None else self._at_group(group)[0]
        if not self.rule.relative:
            # Targets differ in their units, which must not decide.
            factor = 1 / group.observed_spread if measure.units == "data" and not self.rule.measure.units else 1.0
            return score * factor, np.full(score.size, factor)
        share, power = np.maximum(score, 0) / group.observed_spread, 2 / (measure.degree or 1)
        relative = np.sqrt(share**power + FLOOR**2)
        return relative, power * share ** (power - 1) / (2 * relative * group.observed_spread)

    @np.errstate(all="ignore")
    def _influences(self, group: Evidence) -> Floats:
        """Return the influences of a group's own blocks on its score."""
        (value, found), measure, blocks = self._at_group(group), group.measure, group.blocks
        if measure.power:
            left = np.maximum(1 - found / found.sum(axis=1, keepdims=True), 1e-4) / (1 - blocks.share)
            found = jackknifed(np.log(left) * measure.power, blocks) * self._by_log_error(group, value)[:, None]
        return finite(found)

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

    def of(self, scores: Sequence[Floats]) -> Floats:
        """Return the other scores as they are."""
        return scores[0]

    def ties(self, confidence: float) -> Ties:
        """Find the runs that cannot be told from the best at the group."""
        return self.groups[0].ties(self.rows, confidence)


def _ceiling(group: Evidence, leader: int) -> Floats | None:
    power = group.measure.power
    return ceiling_over(group.influences[leader], group.blocks, power) if power else None


def _weighted_median(values: Floats, weights: Floats) -> Floats:
    """Return the weighted median of each row. Where two values are the middle ones, it is halfway between them."""
    order = np.argsort(values, axis=1)
    ordered, below = np.take_along_axis(values, order, axis=1), np.cumsum(weights[order], axis=1)
    middles = [(below < half).sum(axis=1, keepdims=True) for half in (0.5 - 1e-9, 0.5 + 1e-9)]
    return np.take_along_axis(ordered, np.hstack(middles), axis=1).mean(axis=1)
