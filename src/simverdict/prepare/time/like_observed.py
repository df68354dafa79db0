"""A run as the statistic that the observations are, over the intervals that they cover."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from simverdict.data import dates
from simverdict.data.field import Axis, Field
from simverdict.errors import InputError
from simverdict.prepare.calendar_period import CalendarPeriod
from simverdict.prepare.settings import Preparation
from simverdict.prepare.time import bins, coverage, methods
from simverdict.prepare.time.aggregate import check_zones, has_own_periods, is_merged_by, once_a_year, step_adjective
from simverdict.prepare.time.merging import STATISTICS, Merging, Straddling, merging
from simverdict.prepare.time.methods import Method

_WAY_OUT = "Set `align: position` to compare them all the same."
_FINER = 1.5  # how many times shorter a value must be to be a part of an interval
_BRIEF = 1.01 * dates.HOUR  # a mean this short stands for each moment in it
_MOST_SPLIT = 0.2  # of an interval: how long such a mean may be, if it is shared between two
_SAME = 0.05  # of a day, month or year: bounds that are this close count as the same


@dataclass(frozen=True)
class LikeObserved:
    """Decides from the facts of both sides how a run is made into what each observed value is."""

    observed: Field  # as it was read
    run: Field  # in the observed units
    preparation: Preparation
    ours: Axis
    theirs: Axis

    def mergings(self) -> list[Merging]:
        """Return the mergings that do it: none if the run is that already, or if `aggregate` will make it so.

        A run of which the observed statistic cannot be made is refused.
        """
        if self.preparation.align == "coordinates":
            self._check_extremes()
        if self._needs_merging():
            with suppress(*self._left_to_aggregate()):
                return self._merged()
        if self.preparation.align == "coordinates":
            self._check_snapshots()
            self._check_statistic()
            self._check_beginning()
            self._check_periods()
            self._check_water_years()
        return []

    @property
    def statistic(self) -> str:
        """What is taken of the run over each observed interval."""
        given, stated = self.preparation.statistic, self._wanted.statistic
        if given and not self._is_merged:
            return given
        return stated or ("sum" if self.run.statistic == "sum" else given or "mean")

    @property
    def _wanted(self) -> Method:
        statistic = methods.as_converted(self.observed, totals=self.preparation.statistic == "sum")
        return Method(statistic, self.observed.of_daily)

    @property
    def _is_merged(self) -> bool:
        """Whether `aggregate` goes on to merge the observed values."""
        return is_merged_by(self.ours, self.preparation.calendar_period)

    @property
    def _length(self) -> float:
        """How long an observed value is. Dates without bounds are single days, however far apart."""
        if self.ours.step == "day" and coverage.intervals(self.ours) is None:
            return dates.DAY
        return coverage.usual_length(self.ours)

    @property
    def _is_finer(self) -> bool:
        spans = coverage.intervals(self.ours)
        longest = float((spans[1] - spans[0]).max()) if spans else self._length
        return _FINER * coverage.usual_length(self.theirs) < longest

    def _needs_merging(self) -> bool:
        ours, period = self.ours, self.preparation.calendar_period
        bounded = coverage.stated_bounds(ours) is not None
        if any(axis.times and axis.times.climatology for axis in (ours, self.theirs)):
            return False
        if not bounded and (ours.step == "instant" or not self.preparation.aggregate):
            return False
        if _same_intervals(ours, self.theirs):
            return False
        if self._wanted.statistic == "point" and (self._is_merged or not self.preparation.statistic):
            return False
        if period and bins.is_regular(ours) and not coverage.phase(ours):
            # The observed intervals are the calendar's, so `aggregate` alone gives the same, if it takes the same.
            in_two_stages = self._wanted.of_daily or self.statistic != (self.preparation.statistic or "mean")
            return bool(in_two_stages) and self._is_finer and not ours.yearly_in
        if period and not bounded:
            return self._is_finer and self.statistic != (self.preparation.statistic or "mean")
        if self._is_merged and (_overlap(ours) or (bins.is_regular(ours) and not self._is_finer)):
            return False
        return self._is_finer or (bounded and self._has_other_bounds())

    def _has_other_bounds(self) -> bool:
        """Return whether values about as long as the observed ones cover other times. Longer ones are not judged."""
        ours, theirs = self.ours, self.theirs
        own = coverage.stated_bounds(theirs)
        if own is None and theirs.step not in ("week", "month"):
            return False  # nothing says that they are not the same
        if self.preparation.interpolate or not self.preparation.pairs(self.observed.coords):
            return False
        if ours.step != theirs.step and coverage.usual_length(theirs) > _FINER * self._length:
            return False
        if ours.step == theirs.step and self.preparation.align == "position":
            return False
        wanted, held = coverage.stated_bounds(ours), coverage.exact_intervals(theirs)
        assert wanted is not None
        assert held
        wanted = dates.elapsed(wanted, theirs.calendar)
        if wanted.min() >= held[1].max() or wanted.max() <= held[0].min():
            return False
        _, at, own_at = np.intersect1d(pairing_labels(ours), pairing_labels(theirs), return_indices=True)
        if ours.step != theirs.step or not at.size:
            return True
        apart = np.abs(wanted[at] - np.column_stack(held)[own_at]).max(axis=1)
        lengths = np.diff(wanted[at])[:, 0]
        share = _SAME if bins.is_regular(ours) else 0.005
        return bool(((apart > share * lengths) & (lengths > 0)).any())

    def _left_to_aggregate(self) -> tuple[type[InputError], ...]:
        """Return the faults after which a run can still be taken straight over the longer periods of `aggregate`."""
        return (Straddling,) if self._is_merged else ()

    def _merged(self) -> list[Merging]:
        ours, theirs, coords = self.ours, self.theirs, self.run.coords
        if ours.yearly_in:
            raise InputError(once_a_year(ours, "The observations have"))
        check_zones(ours, theirs)
        if not self._is_finer and self.preparation.align == "coordinates":
            self._check_beginning()
        recipe, found = self._recipe(), []
        assert recipe.statistic
        if recipe.of_daily:
            found.append(merging(coords, bins.by_calendar(theirs, CalendarPeriod("day"), ours), recipe.of_daily))
            coords = found[0].operation.coords
        over = bins.of_observed(coords.axes[coords.position("time")], ours)
        most_split = self._most_split(recipe.statistic)
        if most_split < np.inf and theirs.step == "day" and abs(coverage.phase(theirs) or 0) > _SAME * dates.DAY:
            over = replace(over, exact=True)  # days from 09:00 straddle the ends of months
        return [*found, merging(coords, over, recipe.statistic, most_split=most_split)]

    def _most_split(self, statistic: str) -> float:
        asked = self.preparation.calendar_period and bins.is_regular(self.ours) and self._is_finer
        if asked or self.preparation.interpolate or self.preparation.align == "position":
            return np.inf
        return _MOST_SPLIT if statistic in ("mean", "sum") and coverage.usual_length(self.theirs) <= _BRIEF else 0

    def _recipe(self) -> Method:
        wanted, held, length = self._wanted, methods.method_of(self.run), coverage.usual_length(self.theirs)
        if wanted.statistic != self.statistic:  # the observations state none, or `statistic` overrides it
            return Method(self.statistic)
        if not self._is_finer:
            recipe = None if methods.differ(wanted, held) else Method(self.statistic)
        else:
            recipe = methods.recipe(wanted, held, length)
        if recipe and recipe.statistic in STATISTICS:
            return recipe
        if self.preparation.align == "position" and self.statistic in STATISTICS:
            return Method(self.statistic)
        raise self._other_statistic(wanted, held)

    def _check_extremes(self) -> None:
        """Refuse to take extremes of long means, which would fall short and so favour a run that overshoots."""
        wanted, held = self._wanted, methods.method_of(self.run)
        extreme = wanted.of_daily or wanted.statistic
        if extreme not in ("min", "max") or held != Method("mean") or extreme == self.preparation.given_statistic:
            return
        merges = self.preparation.aggregate or coverage.stated_bounds(self.ours) is not None
        if merges and self._is_finer and coverage.usual_length(self.theirs) > _BRIEF:
            way_out = f"Set `statistic: {extreme}` if the observed ones are of such means too."
            raise self._other_statistic(wanted, held, _WAY_OUT if wanted.of_daily or self._is_merged else way_out)

    def _check_snapshots(self) -> None:
        """Refuse to let `aggregate` make a mean of a run, where the observations stay single moments."""
        period, settings = self.preparation.calendar_period, self.preparation
        stay = self._wanted.statistic == "point" and not (self._is_merged or settings.statistic)
        if period and stay and self._is_finer and self.ours.step != self.theirs.step:
            step = "day" if self.theirs.step == "day" else "hour"
            raise InputError(
                f"The observations are snapshots (`time: point`), which its means by {period.noun} are not. Drop "
                f"`aggregate`, and give `observed` the key `step: {step}`; or set `statistic: mean`."
            )

    def _check_statistic(self) -> None:
        """Refuse a run that is not the observed statistic, and that `aggregate` will not make into it."""
        wanted, held = self._wanted, methods.method_of(self.run)
        period, taken = self.preparation.calendar_period, self.preparation.statistic or "mean"
        if not wanted.statistic or not held.statistic:
            return
        length = coverage.usual_length(self.theirs)
        if self.theirs.step == "day" and coverage.intervals(self.theirs) is None:
            length = dates.DAY
        as_long = 1 / _FINER <= length / self._length <= _FINER or self.ours.step == self.theirs.step == "instant"
        if as_long and not methods.differ(wanted, held):
            return
        if self._is_merged:
            wanted = wanted.then(taken, self._length)
        if period and length < 0.85 * period.length:
            if wanted.statistic != taken and self.preparation.statistic:
                return  # it overrides what the observations state
            fits = methods.recipe(wanted, held, length) == Method(taken)
        else:
            # Interpolation takes a mean for the state at its middle.
            by_state = {wanted.statistic, held.statistic} == {"mean", "point"}
            fits = not methods.differ(wanted, held) or bool(by_state and self.preparation.interpolate)
            fits |= not period and not as_long and not self.preparation.interpolate  # pairing asks for `aggregate`
        if not fits:
            raise self._other_statistic(self._wanted, held)

    def _other_statistic(self, wanted: Method, held: Method, way_out: str = _WAY_OUT) -> InputError:
        return InputError(
            f"It has {step_adjective(self.theirs)} {held}, and the observations are "
            f"{step_adjective(self.ours)} {wanted}, which cannot be made from those. {way_out}"
        )

    def _check_periods(self) -> None:
        """Refuse a run whose weeks, seasons or water years are not those of `aggregate`."""
        period, theirs = self.preparation.calendar_period, self.theirs
        if not period or period.name not in ("week", "season", "water_year") or has_own_periods(self.ours, period):
            return
        if has_own_periods(theirs, period) and coverage.usual_length(theirs) > 0.85 * period.length:
            raise InputError(
                f"By the time bounds, its values begin {_beginning(theirs, 1)}, and not when a {period.noun} of "
                f"`aggregate` does. {_WAY_OUT}"
            )

    def _check_water_years(self) -> None:
        """Refuse to pair years that are named as water years with years that nothing sets apart from the calendar's."""
        if self.preparation.aggregate or not self.ours.step == self.theirs.step == "year":
            return
        for named, other in ((self.ours, self.theirs), (self.theirs, self.ours)):
            if (
                named.yearly_in
                and named.times
                and dates.month_of(named.times.written[0]) == 1
                and not (other.yearly_in or coverage.phase(other))
            ):
                raise InputError(
                    f"`{named.name}` counts water years, and `{other.name}` may count calendar years. If both are "
                    f"water years, give the source of `{named.name}` the key `step: year`."
                )

    def _check_beginning(self) -> None:
        """Refuse a run whose days, months or years begin at another time than those that are compared."""
        ours, theirs, period = self.ours, self.theirs, self.preparation.calendar_period
        step = period.step if period else ours.step
        if theirs.step != step or (period and period.first_month != 1 and not has_own_periods(ours, period)):
            return
        assert step
        held, wanted = coverage.phase(theirs), coverage.phase(ours) if ours.step == step else 0
        if held is not None and wanted is not None and abs(wanted - held) > _SAME * dates.LENGTH[step]:
            raise InputError(
                f"By the time bounds, its {step}s begin {_beginning(theirs, held)}, and the observed ones "
                f"{_beginning(ours, wanted)}. {_WAY_OUT}"
            )


def pairing_labels(axis: Axis) -> np.ndarray:
    """Return what the values of an axis with bounds are paired by: their labels, or for times of day their starts."""
    bounds = coverage.stated_bounds(axis)
    return dates.told_apart(bounds[:, 0]) if axis.step == "instant" and bounds is not None else axis.coordinates


def _same_intervals(ours: Axis, theirs: Axis) -> bool:
    """Return whether all the intervals of one side are the other's too. Those of several sites may overlap."""
    wanted, held = coverage.stated_bounds(ours), coverage.stated_bounds(theirs)
    if wanted is None or held is None or ours.step != theirs.step or not _overlap(theirs):
        return False
    return len(np.unique(np.concatenate([wanted, held]), axis=0)) == max(len(wanted), len(held))


def _overlap(axis: Axis) -> bool:
    bounds = coverage.stated_bounds(axis)
    return bounds is not None and bool((bounds[1:, 0] < bounds[:-1, 1]).any())


def _beginning(axis: Axis, phase: int) -> str:
    if not phase or axis.times is None or axis.times.bounds is None:
        return "by the calendar"
    return f"as on {dates.spell(axis.times.bounds[0, 0], 'instant').removesuffix(':00')}"
