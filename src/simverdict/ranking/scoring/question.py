"""Reading a target's observations, from files or from a notebook's objects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple

from simverdict.data.field import Field
from simverdict.data.options import Span
from simverdict.errors import StudyError
from simverdict.measures.registry import Measure
from simverdict.measures.user import measures_for, measures_with
from simverdict.prepare import sites as by_site
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.observed_steps import Opener, open_observed, place_hints, prepare_observed, read_observed
from simverdict.prepare.settings import Preparation
from simverdict.prepare.uncertainty import as_absolute, with_uncertainty
from simverdict.ranking.scoring.grouping import make_target
from simverdict.ranking.scoring.method import require_pairs
from simverdict.ranking.scoring.streaming import sample_if_large
from simverdict.ranking.scoring.target import Target, within
from simverdict.readers.formats import Input, open_file
from simverdict.readers.site_table import PlacedInput, read_coordinates
from simverdict.readers.source import Source, TableSource, located
from simverdict.study.periods import Periods
from simverdict.study.ranking import ErrorBars, TargetSettings


class Question(NamedTuple):
    """A target, with all that the study says of it."""

    name: str
    target: Target
    analysis: TargetSettings
    all_measures: dict[str, Measure]  # of any kind of comparison
    open_input: Opener = open_file  # for observations that are read again, as they are streamed
    unshared_leads: tuple[str, Sequence[str]] | None = None  # the leads that do not rank, and the runs that lack them
    empty_leads: str = ""  # at which no run is usable
    without_leads: Sequence[str] = ()  # the runs among forecasts that have no lead, and so count at all

    @property
    def measures(self) -> dict[str, Measure]:
        """The measures that have a column for this target."""
        on_grid = all(each.categories and each.categories.neighbourhood for each in self.target.fields)
        return measures_for(self.target.compare, self.all_measures, on_grid=on_grid)


@dataclass(frozen=True)
class InMemory:
    """What a notebook gives for one target where a study file would name a file."""

    inputs: Mapping[str, Input] = field(default_factory=dict)  # by the path or variable that stands for each
    periods: Any = None  # a table
    measures: Sequence[Callable[..., float] | str] = ()

    def open(self, source: Source) -> Input:
        """Return the object that a source stands for, or else open its file."""
        held = self.inputs.get(source.variable or "") or self.inputs.get(PurePath(source.path).name)
        return held or open_file(source)


def read_question(name: str, study: TargetSettings, given: InMemory | None = None) -> Question:
    """Read and prepare a target's observations, and refuse the settings that do not suit them."""
    given = given or InMemory()
    source, preparation = study.completed(study.observed), study.preparation
    measures = measures_with(given.measures or study.own_measures)
    sources = {site: source.model_copy(update={"path": str(path)}) for site, path in study.observed_files.items()}
    of_runs = [each.threshold.rule(each.units) for each in study.sources if each.threshold]
    fields, sampled = dict[str, Field](), None
    places = (
        read_coordinates(located(study.site_coordinates, study.locate))
        if study.site_coordinates and study.regrid
        else None
    )

    def opener(site: str) -> Opener:
        return (lambda source: PlacedInput(given.open(source), *places, site)) if places else given.open

    for site, each in sources.items():
        with open_observed(each, preparation, opener(site)) as lazy:
            sampled = sample_if_large(lazy, each, study, measures, given.open) if not site else None
            fields[site] = sampled.as_read if sampled else lazy.whole
    periods = located(study.periods, study.locate) if isinstance(study.periods, str | TableSource) else study.periods

    def error_bars(site: str, variable: str) -> Field:
        plain, column = Preparation(compare=preparation.compare), {"variable": variable, "units": None, "fill": None}
        wanted = {
            name: each.model_copy(update=column) for name, each in sources.items() if not site or name in (site, "")
        }
        try:
            bars = {
                name: read_observed(each, plain, opener(name), place_hints(preparation))
                for name, each in wanted.items()
            }
        except StudyError as error:
            raise StudyError(str(error).replace("`variable` names", "`uncertainty` names")) from None
        return bars.get(site) or (by_site.split_by_site(bars[""])[site] if site else by_site.join_sites(bars))

    def prepare(field: Field, site: str, span: Span | None) -> PreparedObservations:
        if sampled:
            return sampled
        own, bars = within(preparation, span), study.observed.uncertainty
        observed = prepare_observed(field, sources.get(site, source), own, given.open, of_runs)
        if bars and observed.categories:
            require_pairs(observed.comparison, "uncertainty")
        if isinstance(bars, ErrorBars):
            column = error_bars(site, bars.variable)
            return with_uncertainty(
                observed, own, column if bars.inverse else as_absolute(column, field), inverse=bars.inverse
            )
        return with_uncertainty(observed, own, as_absolute(bars, field)) if bars else observed

    by_period = Periods(periods if given.periods is None else given.periods)
    target = make_target(fields, prepare, study, measures, by_period, source, by_path=study.has_runs_by_site)
    if any(each.interval for each in study.sources):
        require_pairs(target.compare, "interval")
    if study.blend:
        require_pairs(target.compare, "blend")
    if study.priors:
        require_pairs(target.compare, "prior")
    return Question(name, target, study, measures, given.open)
