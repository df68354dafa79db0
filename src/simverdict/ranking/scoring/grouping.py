"""Making a target: dividing the observed fields into groups, by site and period."""

from collections.abc import Callable, Iterator

import numpy as np

from simverdict.data.field import Axis, Coordinates, Field
from simverdict.data.options import Span
from simverdict.errors import InputError, StudyError, TooLittleData
from simverdict.measures.registry import Measure
from simverdict.prepare import sites as by_site
from simverdict.prepare.observed import MIN_POINTS, PreparedObservations
from simverdict.ranking.scoring.method import Method, choose_measure, require_pairs
from simverdict.ranking.scoring.target import GroupSpec, Target, can_be_scored, cut_group
from simverdict.ranking.scoring.true_zero import has_true_zero
from simverdict.readers.source import Source
from simverdict.regression.transform import Transform, choose_transform
from simverdict.study.analysis import Analysis
from simverdict.study.periods import Periods

UNUSABLE = f"Its usable observations are constant, or fewer than {MIN_POINTS}."
UNIFORM = "Its observations are all alike, so no error or false alarm counts there. `combine: pooled` would count them."


def make_target(
    fields: dict[str, Field],
    prepare: Callable[[Field, str, Span | None], PreparedObservations],
    analysis: Analysis,
    measures: dict[str, Measure],
    periods: Periods,
    source: Source,
    *,
    by_path: bool = False,
) -> Target:
    """Prepare the observed fields, and divide them into groups.

    `fields` are by site, or one under the empty name. `by_path` says that runs come in a file for each site.
    """
    whole, pooled, apart_in_time = fields.get(""), analysis.combine == "pooled", analysis.compare == "distribution"
    if analysis.derive:
        from simverdict.prepare.quantity.derive import pools_sites, reduces_time  # which loads xarray

        pooled, apart_in_time = (
            pooled or pools_sites(analysis.preparation),
            apart_in_time or reduces_time(analysis.preparation),
        )
    declared = whole is None or by_path or bool(source.site_columns)
    try:
        sampled = analysis.regrid and not by_path  # a run's maps are then read once for all sites
        whole = by_site.join_sites(fields) if whole is None and (pooled or sampled) else whole
        sited = whole is None or by_site.has_sites(whole.coords, declared=declared)
        places = {} if whole is None or not sited else by_site.places_of(whole.coords)
    except InputError as error:
        raise StudyError(f"The observations: {error}") from None
    if by_path and not sited:
        raise StudyError(
            "The runs' paths have `{site}`, but the observations have no sites. Put `{site}` in their path too, set "
            "their `site_columns`, or give them a `key` such as `[station, date]`."
        )
    names = list(places or fields) if sited else []
    place = whole.coords.axis("place") if whole else None
    site_axis = Axis(place.name if place else "site", "place", len(names), np.array(names)) if sited else None
    # Runs are lined up with all sites at once where they can be, which is quicker, and lets a grid meet stations.
    one_by_one = by_path or analysis.compare == "distribution" or (apart_in_time and periods.are_by_site)
    if whole and (pooled or not sited or not one_by_one):
        fields = {"": whole}
    elif whole:
        fields = {
            name: by_site.standing_at(piece, places[name], whole.coords) if analysis.regrid else piece
            for name, piece in by_site.split_by_site(whole).items()
        }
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
        xy, method = places.get(site), _method(observed, analysis, measures, true_zero)
        target.group_specs.append(GroupSpec(site, period, number, span, method, None if xy is None else xy.tolist()))
    _refuse_unusable(target)
    return target


def _cuts_of_last_field(
    target: Target, period: str, periods: Periods, apart: bool
) -> Iterator[tuple[str, str, Span | None, PreparedObservations]]:
    """Yield each site and period of the newest field that can be scored. The others are noted in the target."""
    observed, name = target.fields[-1], target.field_names[-1]
    sites = [name]
    if apart and not name and by_site.has_sites(observed.coords, declared=True):
        sites = by_site.names_of(observed)
        target.left_out.extend((each, "", UNUSABLE) for each in sorted({*target.site_names} - {*sites}))
    for site in sites:
        spans = {period: None} if period else _spans(periods, site, observed.coords, target)
        for own_period, span in spans.items():
            own = cut_group(observed, "" if name else site, span)[0]
            if own is None or not can_be_scored(own.values):
                is_uniform = own is not None and own.values.size >= MIN_POINTS and own.categories
                target.left_out.append((site, own_period, UNIFORM if is_uniform else UNUSABLE))
            else:
                yield site, own_period, span, own


def _spans(periods: Periods, site: str, coords: Coordinates, target: Target) -> dict[str, Span | None]:
    """Return a site's periods by name. Observations with no time, such as a map, have none, and count in all."""
    time = coords.axis("time")
    if not periods.names or time is None or time.labels is None:
        return {"": None}
    if periods.are_by_site and not site:
        raise StudyError("`periods` is a table by site, but the observations are one sample. Give `[first, last]`.")
    spans = periods.at(site)
    lacking = [name for name in periods.names if name not in spans]
    target.left_out.extend((site, name, "The table of periods has no row for it.") for name in lacking)
    return {name: spans[name] for name in periods.names if name in spans}


def _method(
    observed: PreparedObservations, analysis: Analysis, measures: dict[str, Measure], true_zero: bool
) -> Method:
    rank_by = choose_measure(analysis.rank_by, observed.comparison, measures).facts()
    if categories := observed.categories:
        _refuse_settings_of_numbers(analysis, categories.kind)
        if rank_by.needs == "grid" and not categories.neighbourhood:
            raise StudyError(f"`rank_by: {rank_by.name}` needs a grid that is as wide as its `neighbourhood`.")
        return Method(categories.kind, Transform(), rank_by, False, None, analysis.rank_by == "auto")
    if analysis.variance:
        require_pairs(observed.compare, "variance")
    named = analysis.transform not in ("auto", "none")
    if observed.as_read.circular and (named or rank_by.of_ratios or analysis.true_zero is True):
        setting = "`transform`" if named else f"`rank_by: {rank_by.name}`" if rank_by.of_ratios else "`true_zero`"
        raise StudyError(f"The observations are angles, so {setting} would depend on where their zero is. Drop it.")
    scale = "none" if observed.streamed or observed.as_read.circular else analysis.transform
    transform = choose_transform(observed.values, observed.weights, scale, true_zero=true_zero)
    if named and observed.uncertainty is not None and np.ptp(observed.uncertainty):
        raise StudyError(
            "`uncertainty` is in the data's units, so errors on another scale cannot be weighted by it. "
            "Drop `transform`."
        )
    return Method(observed.compare, transform, rank_by, named, analysis.variance, analysis.rank_by == "auto", true_zero)


def _refuse_settings_of_numbers(analysis: Analysis, kind: str) -> None:
    for name in ("transform", "variance", "margin", "true_zero"):
        if getattr(analysis, name) not in (Analysis.model_fields[name].default, "none"):
            require_pairs(kind, name)


def _refuse_unusable(target: Target) -> None:
    if not target.group_specs:
        site, _, reason = target.left_out[0]
        remedy = " To take all sites as one sample, set `combine: pooled`." * (bool(site) and reason == UNUSABLE)
        raise StudyError(f"No site or period can be scored. {f'At {site}: ' if site else ''}{reason}{remedy}")
    scored = {spec.period for spec in target.group_specs}
    for period in target.periods if scored != {""} else ():
        if period not in scored:
            lack = "no event" if target.compare == "events" else "only constant ones"
            raise StudyError(f"`periods`: `{period}` holds too few observations to be scored, or {lack}.")
    if len({field.categories is None for field in target.fields}) > 1:
        raise StudyError("Only some of the observed files state classes. Set `classes` to `true` or `false`.")
    if len({field.compare for field in target.fields}) > 1:
        keyless = next(
            name for name, at in zip(target.field_names, target.fields, strict=True) if at.compare != "paired"
        )
        raise StudyError(f"The observations of {keyless} have no key, unlike the others. Set `key` or `compare`.")
