"""A target: one quantity to match, with the sites and periods in which it is scored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simverdict.data.arrays import Bools, Floats, Where
from simverdict.data.field import Axis, Coordinates, Field
from simverdict.data.options import Span
from simverdict.errors import InputError, StudyError, TooLittleData
from simverdict.measures.registry import Measure
from simverdict.measures.user import measures_with
from simverdict.prepare import sites as by_site
from simverdict.prepare.observed import MIN_POINTS, PreparedObservations
from simverdict.prepare.observed_steps import prepare_observed, read_observed
from simverdict.prepare.settings import Preparation
from simverdict.prepare.uncertainty import with_uncertainty
from simverdict.ranking.scoring.method import Method, choose_measure, require_pairs
from simverdict.ranking.scoring.true_zero import has_true_zero
from simverdict.readers.source import Source
from simverdict.regression.observations import Observations
from simverdict.regression.transform import choose_transform
from simverdict.study.analysis import Analysis
from simverdict.study.periods import Periods
from simverdict.study.ranking import ErrorBars, TargetSettings

UNUSABLE = f"Its usable observations are constant, or fewer than {MIN_POINTS}."


@dataclass(frozen=True, eq=False)
class Choice:
    """What is stored of a `SitePeriod`; the rest follows from its target."""

    name: str
    period: str
    field: int  # which of the target's observed fields holds it
    span: Span | None
    method: Method
    xy: list[float] | None


@dataclass(frozen=True, eq=False)
class SitePeriod(Choice):
    """Observations that have a ranking of their own. `name` is empty without sites, and `period` without periods."""

    observed: PreparedObservations
    points: Where  # among those of its field

    def observations(self, keep: Bools | None) -> Observations | None:
        """Those of these points, or None where they cannot be scored on."""
        values, layout, weights = self.observed.values, self.observed.layout, self.observed.weights
        if keep is not None:
            values, layout = values[keep], layout.subset(keep)
            if not can_be_scored(values):
                return None
            weights = None if weights is None else weights[keep] / weights[keep].mean()
        uncertainty = self.observed.uncertainty
        return Observations(
            values,
            layout,
            weights,
            self.method.transform,
            uncertainty if keep is None or uncertainty is None else uncertainty[keep],
        )


@dataclass(frozen=True, eq=False)
class Target:
    fields: list[PreparedObservations]  # what runs are lined up with: one for each site, or one that holds them all
    field_names: list[str]  # those sites, or the empty name
    field_spans: list[Span | None]  # distributions are not lined up, so each of their periods is a field
    site_axis: Axis | None  # as a file of all sites would have it
    choices: list[Choice]
    periods: list[str]  # in the study's order
    left_out: list[tuple[str, str, str]]  # site, period and reason

    @cached_property
    def sites(self) -> list[SitePeriod]:
        fields = [
            (self.fields[at.field], "" if self.field_names[at.field] else at.name, at.span) for at in self.choices
        ]
        cuts = [_cut(*each) for each in fields]
        return [
            SitePeriod(**vars(at), observed=cut[0], points=cut[1]) for at, cut in zip(self.choices, cuts, strict=True)
        ]

    @cached_property
    def sites_of_field(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.fields]
        for number, choice in enumerate(self.choices):
            found[choice.field].append(number)
        return found

    def fields_of(self, sites: Sequence[str]) -> list[int]:
        """The fields that files of these sites bear on. With none named, they bear on all."""
        return [number for number, name in enumerate(self.field_names) if not (name and sites) or name in sites]

    @property
    def site_names(self) -> list[str]:
        """Every observed site, scored or not."""
        return [] if self.site_axis is None else [self.site_axis.spell(at) for at in range(self.site_axis.size)]

    @property
    def scored_periods(self) -> list[str]:
        """The empty name stands for observations that have no periods."""
        held = {choice.period for choice in self.choices}
        return [period for period in (*self.periods, "") if period in held]

    @property
    def compare(self) -> str:
        return self.fields[0].compare

    @property
    def points(self) -> int:
        return sum(field.values.size for field in self.fields)


def read_target(study: TargetSettings) -> Target:
    source, preparation = study.completed(study.observed), study.preparation
    sources = {site: source.model_copy(update={"path": str(path)}) for site, path in study.observed_files.items()}
    fields = {site: read_observed(each, preparation) for site, each in sources.items()}
    periods = Periods(study.locate(study.periods) if isinstance(study.periods, str) else study.periods)

    def prepare(field: Field, site: str, span: Span | None) -> PreparedObservations:
        observed = prepare_observed(field, sources.get(site, source), within(preparation, span))
        given = study.observed.uncertainty
        if isinstance(given, ErrorBars):
            bars = {
                name: read_observed(each.model_copy(update={"variable": given.variable, "units": None}), preparation)
                for name, each in sources.items()
                if not site or name in (site, "")
            }
            own = bars.get(site) or (by_site.split_by_site(bars[""])[site][0] if site else by_site.join_sites(bars))
            return with_uncertainty(observed, preparation, own, inverse=given.inverse)
        return with_uncertainty(observed, preparation, given) if given else observed

    by_path = study.has_runs_by_site
    return make_target(fields, prepare, study, measures_with(study.own_measures), periods, source, by_path=by_path)


def within(preparation: Preparation, span: Span | None) -> Preparation:
    return preparation.model_copy(update={"period": span}) if span else preparation


def make_target(
    fields: dict[str, Field],
    prepare: Callable[[Field, str, Span | None], PreparedObservations],
    analysis: Analysis,
    measures: dict[str, Measure],
    periods: Periods,
    source: Source | None = None,
    *,
    by_path: bool = False,
) -> Target:
    """`fields` are by site, or one under the empty name. `by_path` says that runs come in a file for each site."""
    whole, pooled, apart_in_time = fields.get(""), analysis.combine == "pooled", analysis.compare == "distribution"
    if analysis.derive:
        from simverdict.prepare.quantity.derive import pools_sites, reduces_time  # which loads xarray

        pooled, apart_in_time = (
            pooled or pools_sites(analysis.preparation),
            apart_in_time or reduces_time(analysis.preparation),
        )
    declared = whole is None or by_path or bool(source and source.site_columns)
    try:
        whole = by_site.join_sites(fields) if whole is None and pooled else whole
        sited = whole is None or by_site.has_sites(whole.coords, declared=declared)
        pieces = {} if whole is None or not sited else by_site.split_by_site(whole)
    except InputError as error:
        raise StudyError(f"The observations: {error}") from None
    if by_path and not sited:
        raise StudyError(
            "The runs' paths have `{site}`, but the observations have no sites. Put `{site}` in their path too, set "
            "their `site_columns`, or give them a `key` such as `[station, date]`."
        )
    names = list(pieces or fields) if sited else []
    place = whole.coords.axis("place") if whole else None
    site_axis = Axis(place.name if place else "site", "place", len(names), np.array(names)) if sited else None
    # Runs are lined up with all sites at once where they can be, which is quicker, and lets a grid meet stations.
    one_by_one = by_path or analysis.compare == "distribution" or (apart_in_time and periods.are_by_site)
    if whole and (pooled or not sited or not one_by_one):
        fields = {"": whole}
    elif whole:
        fields = {name: piece for name, (piece, _) in pieces.items()}
    target = Target([], [], [], site_axis, [], periods.names, [])
    cuts = []
    for name, field in fields.items():
        apart = _spans(periods, name, field.coords, target) if apart_in_time else {"": None}
        if analysis.period and any(apart.values()):
            raise StudyError(
                "Set `period` or `periods`, but not both, for distributions and for what `derive` takes over time."
            )
        for period, span in apart.items():
            try:
                target.fields.append(prepare(field, name, span))
            except TooLittleData:
                if not name:
                    raise
                target.left_out.append((name, period, UNUSABLE))
                continue
            target.field_names.append(name)
            target.field_spans.append(span)
            for site, own_period, own_span, observed in _cuts_of_last_field(
                target, period, periods, sited and not pooled
            ):
                cuts.append((site, own_period, len(target.fields) - 1, own_span, observed))
    true_zero = has_true_zero([observed for *_, observed in cuts], analysis)
    for site, period, number, span, observed in cuts:
        xy, method = pieces[site][1] if site in pieces else None, _method(observed, analysis, measures, true_zero)
        target.choices.append(Choice(site, period, number, span, method, None if xy is None else xy.tolist()))
    _refuse_unusable(target)
    return target


def _cuts_of_last_field(
    target: Target, period: str, periods: Periods, apart: bool
) -> Iterator[tuple[str, str, Span | None, PreparedObservations]]:
    """Each site and period in it that can be scored. The others are noted in the target."""
    observed, name = target.fields[-1], target.field_names[-1]
    sites = [name]
    if apart and not name and by_site.has_sites(observed.coords, declared=True):
        sites = by_site.names_of(observed)
        target.left_out.extend((each, "", UNUSABLE) for each in sorted({*target.site_names} - {*sites}))
    for site in sites:
        spans = {period: None} if period else _spans(periods, site, observed.coords, target)
        for own_period, span in spans.items():
            own = _cut(observed, "" if name else site, span)[0]
            if own is None or not can_be_scored(own.values):
                target.left_out.append((site, own_period, UNUSABLE))
            else:
                yield site, own_period, span, own


def _spans(periods: Periods, site: str, coords: Coordinates, target: Target) -> dict[str, Span | None]:
    """Observations with no time, such as a map, have no periods, and count in all."""
    time = coords.axis("time")
    if not periods.names or time is None or time.labels is None:
        return {"": None}
    if periods.are_by_site and not site:
        raise StudyError("`periods` is a table by site, but the observations are one sample. Give `[first, last]`.")
    spans = periods.at(site)
    lacking = [name for name in periods.names if name not in spans]
    target.left_out.extend((site, name, "The table of periods has no row for it.") for name in lacking)
    return {name: spans[name] for name in periods.names if name in spans}


def _cut(observed: PreparedObservations, site: str, span: Span | None) -> tuple[Any, Where]:
    """The observations of a site within a field, in a period; None if it has none. And which points those are."""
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


def _method(
    observed: PreparedObservations, analysis: Analysis, measures: dict[str, Measure], true_zero: bool
) -> Method:
    rank_by = choose_measure(analysis.rank_by, observed.compare, measures).facts()
    if analysis.variance:
        require_pairs(observed.compare, "variance")
    transform = choose_transform(observed.values, observed.weights, analysis.transform, true_zero=true_zero)
    named = analysis.transform not in ("auto", "none")
    if named and observed.uncertainty is not None and np.ptp(observed.uncertainty):
        raise StudyError(
            "`uncertainty` is in the data's units, so errors on another scale cannot be weighted by it. "
            "Drop `transform`."
        )
    return Method(observed.compare, transform, rank_by, named, analysis.variance, analysis.rank_by == "auto", true_zero)


def _refuse_unusable(target: Target) -> None:
    if not target.choices:
        site, _, reason = target.left_out[0]
        remedy = " To take all sites as one sample, set `combine: pooled`." * (bool(site) and reason == UNUSABLE)
        raise StudyError(f"No site or period can be scored. {f'At {site}: ' if site else ''}{reason}{remedy}")
    scored = {choice.period for choice in target.choices}
    for period in target.periods if scored != {""} else ():
        if period not in scored:
            raise StudyError(f"`periods`: `{period}` holds too few observations to be scored, or only constant ones.")
    if len({field.compare for field in target.fields}) > 1:
        keyless = next(
            name for name, at in zip(target.field_names, target.fields, strict=True) if at.compare != "paired"
        )
        raise StudyError(f"The observations of {keyless} have no key, unlike the others. Set `key` or `compare`.")


def can_be_scored(observed_values: Floats) -> bool:
    return observed_values.size >= MIN_POINTS and bool(observed_values.min() < observed_values.max())
