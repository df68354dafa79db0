"""A target: the prepared observations of one quantity, in groups that each have a ranking of their own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from simverdict.data.arrays import Bools, Floats, Where
from simverdict.data.copies import replaced
from simverdict.data.field import Axis
from simverdict.data.leads import Lead, common_unit
from simverdict.data.options import Span
from simverdict.data.selection import spanning
from simverdict.prepare import sites as by_site
from simverdict.prepare.observed import MIN_POINTS, PreparedObservations
from simverdict.prepare.settings import Preparation
from simverdict.prepare.time import periods
from simverdict.ranking.scoring.method import Method
from simverdict.ranking.scoring.point_sets import Points
from simverdict.regression.observations import Observations
from simverdict.regression.transform import SKEW_THAT_MATTERS, skewness
from simverdict.uncertainty.tiling import tile

MOST_REMEMBERED = 1_000_000  # points, up to which what is worked out at each lead is kept


@dataclass(frozen=True, eq=False)
class GroupSpec:
    """What is stored of a `Group`; the rest follows from its target."""

    site: str  # empty without sites
    period: str  # empty without periods
    field: int  # which of the target's observed fields holds it
    span: Span | None
    method: Method
    xy: list[float] | None


@dataclass(frozen=True, eq=False)
class Group(GroupSpec):
    """The observed points that bear one label: a site, a period and a lead. A study with none has one group."""

    observed: PreparedObservations
    points: Where  # among those of its field
    lead: Lead | None = None
    persistence: Callable[[], Floats | None] | None = None  # at a lead: that forecast at all the points of its field

    @property
    def label(self) -> str:
        """The site, period and lead as messages name them; empty where there are none."""
        return ", ".join(filter(None, (self.site_and_lead, self.period)))

    @property
    def site_and_lead(self) -> str:
        """The site and lead, as in "Wye, 3 days ahead"."""
        return ", ".join(filter(None, (self.site, self.lead and f"{self.lead.text} ahead")))

    @cached_property
    def point_set(self) -> Points:
        """All the group's points, from which those that runs lack or share are taken."""
        record = self.observed.streamed
        times = slice(0, record.coords.shape[0] if record else 0)
        if record and self.span:
            inside = periods.in_span(record.coords.axes[0], self.span, "periods", wholly=self.observed.aggregated)
            times = spanning(np.flatnonzero(inside))
        return Points(self.observed, times)

    def observations(self, keep: Bools | None) -> Observations | None:
        """Return the observations at the points to `keep`, or None where they cannot be scored on."""
        values, layout, weights = self.observed.values, self.observed.layout, self.observed.weights
        if keep is not None:
            values, layout = values[keep], layout.subset(keep)
            if not can_be_scored(values):
                return None
            weights = None if weights is None else weights[keep] / weights[keep].mean()
        uncertainty = self.observed.uncertainty
        is_forecast_series = self.lead is not None and self.method.is_pointwise and len(layout.axes) == 1
        return Observations(
            values,
            layout,
            weights,
            self.method.transform,
            uncertainty if keep is None or uncertainty is None else uncertainty[keep],
            self.observed.categories.neighbourhood if self.observed.categories else None,
            # A streamed run is summed before its gaps are known, so they must not move the blocks.
            tile(self.observed.layout, self.observed.weights).at(keep) if self.observed.streamed else None,
            at_lead=self.lead is not None,
            # A few large values, such as floods, need short blocks for the ties to hold.
            long_blocks=is_forecast_series and bool(abs(skewness(values)) <= SKEW_THAT_MATTERS),
        )


@dataclass(frozen=True, eq=False)
class Target:
    """The observed fields of one quantity, and the groups into which their points fall."""

    fields: list[PreparedObservations]  # what runs are lined up with: one for each site, or one that holds them all
    field_names: list[str]  # those sites, or the empty name
    field_spans: list[Span | None]  # distributions are not lined up, so each of their periods is a field
    site_axis: Axis | None  # as a file of all sites would have it
    group_specs: list[GroupSpec]
    periods: list[str]  # in the study's order
    left_out: list[tuple[str, str, str]]  # site, period and reason
    leads: Sequence[Lead] = ()  # of forecasts. The fields and groups of `plain` then come once for each.
    plain: "Target | None" = None

    def at_leads(self, leads: Sequence[Lead]) -> "Target":
        """Return the target with its fields and groups repeated for each of some leads."""
        offsets = range(0, len(leads) * len(self.fields), len(self.fields))
        return replace(
            self,
            fields=self.fields * len(leads),
            field_names=self.field_names * len(leads),
            field_spans=self.field_spans * len(leads),
            group_specs=[replaced(spec, field=spec.field + at) for spec in self.group_specs for at in offsets],
            leads=leads,
            plain=self,
        )

    @property
    def without_leads(self) -> "Target":
        """The target as it was prepared from the observations."""
        return self.plain or self

    def fields_at(self, field: int, lead: Lead | None) -> list[int]:
        """Return what a field of `without_leads` is at a lead. A run that has no lead counts at all."""
        if self.plain is None:
            return [field]
        unit = self.leads[0].unit
        own = lead.to(unit) if lead and common_unit([unit, lead.unit]) else lead
        return [at * len(self.plain.fields) + field for at, each in enumerate(self.leads) if own in (None, each)]

    @cached_property
    def groups(self) -> list[Group]:
        """Every site in every period, and at every lead, with its observations."""
        groups = []
        if self.plain:
            from simverdict.ranking.scoring.persistence import persistence

            of_field = lru_cache(maxsize=len(self.leads) if self.plain.points < MOST_REMEMBERED else 0)(persistence)
            for number, spec in enumerate(self.group_specs):
                group, lead = self.plain.groups[number // len(self.leads)], self.leads[number % len(self.leads)]
                last = partial(of_field, self.fields[spec.field], lead)
                groups.append(replaced(group, field=spec.field, lead=lead, persistence=last))
            return groups
        for spec in self.group_specs:
            site = "" if self.field_names[spec.field] else spec.site
            observed, points = cut_group(self.fields[spec.field], site, spec.span)
            groups.append(Group(**vars(spec), observed=observed, points=points))
        return groups

    @cached_property
    def groups_of_field(self) -> list[list[int]]:
        """The numbers of the groups in each field."""
        found: list[list[int]] = [[] for _ in self.fields]
        for number, spec in enumerate(self.group_specs):
            found[spec.field].append(number)
        return found

    @cached_property
    def groups_in(self) -> list[list[Group]]:
        """The groups in each field."""
        return [[self.groups[number] for number in numbers] for numbers in self.groups_of_field]

    def fields_of(self, sites: Sequence[str]) -> list[int]:
        """Return the fields that files of these sites bear on. With none named, they bear on all."""
        return [number for number, name in enumerate(self.field_names) if not (name and sites) or name in sites]

    @property
    def site_names(self) -> list[str]:
        """The name of every observed site, scored or not."""
        return [] if self.site_axis is None else [self.site_axis.spell(at) for at in range(self.site_axis.size)]

    @property
    def scored_periods(self) -> list[str]:
        """The periods that have a group. The empty name stands for observations that have no periods."""
        held = {spec.period for spec in self.group_specs}
        return [period for period in (*self.periods, "") if period in held]

    @property
    def compare(self) -> str:
        """How runs are compared with this target, as a key of `COMPARISONS`."""
        return self.fields[0].comparison

    @property
    def points(self) -> int:
        """The number of observed values in all fields."""
        return sum(field.values.size for field in self.fields)


def can_be_scored(observed_values: Floats) -> bool:
    """Tell whether there are enough observed values, and whether they differ."""
    return observed_values.size >= MIN_POINTS and bool(observed_values.min() < observed_values.max())


def within(preparation: Preparation, span: Span | None) -> Preparation:
    """Return the settings with `span`, if there is one, as their `period`."""
    return preparation.model_copy(update={"period": span}) if span else preparation


def cut_group(observed: PreparedObservations, site: str, span: Span | None) -> tuple[Any, Where]:
    """Return a field's observations at a site and in a period, or None if it has none; and which points those are."""
    points = slice(0, observed.values.size)
    if site:
        observed, points = by_site.at_site(observed, site), by_site.points_of(observed, site)
    if span is None:
        return observed, points
    inside = np.flatnonzero(observed.in_period(span))
    if not inside.size:
        return None, inside
    contiguous = inside[-1] - inside[0] + 1 == inside.size
    within = (
        slice(points.start + int(inside[0]), points.start + int(inside[-1]) + 1)
        if contiguous
        else inside + points.start
    )
    return by_site.at_points(observed, inside), within
