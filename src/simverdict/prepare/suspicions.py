"""Signs in the data that a source lacks a key, or that a file is unfinished. They never change the data."""

import math
from collections.abc import Mapping

import numpy as np

from simverdict.data import dates, units
from simverdict.data.arrays import Floats
from simverdict.data.field import Axis
from simverdict.data.numbers import number
from simverdict.data.unit_text import as_rate
from simverdict.errors import StudyError
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.quantity import angles
from simverdict.prepare.runs import PreparedRun
from simverdict.prepare.settings import Preparation
from simverdict.prepare.time import coverage
from simverdict.prepare.time.aggregate import is_weekly
from simverdict.prepare.zeros import odd_zeros

_LARGE_FACTOR, _NOTABLE_FACTOR = 8, 2.5
_FAR_BETTER = 0.5  # of the mean squared error
_FEWEST_STEPS = 30
_MOST_POINTS = 200_000


def suspect(
    observed: PreparedObservations,
    preparation: Preparation,
    leader: PreparedRun,
    run_means: Floats,
    rivals: Mapping[str, PreparedRun] | None = None,
) -> list[str]:
    """Return sentences on what may be wrong with the inputs, or raise `StudyError` if a ranking would be nonsense.

    `run_means` are those of all ranked runs, and `rivals` are the next few runs after the leader.
    """
    if observed.categories:
        late = _a_step_away(observed, leader, rivals or {}) if observed.comparison == "events" else None
        return [late] if late else []
    factors = _factors(observed, leader, run_means)
    _refuse_totals_against_means(observed, preparation, leader, factors)
    _refuse_offset_differences(observed, leader, run_means)
    sentences = [
        _weeks_against_days(observed, preparation, leader, factors),
        _units_on_one_side(observed, leader, factors),
        _a_step_away(observed, leader, rivals or {}),
        _unwritten_zeros(observed, leader, rivals or {}),
        _angles_on_one_side(observed, leader),
        _yes_or_no(observed),
    ]
    return [sentence for sentence in sentences if sentence]


def _yes_or_no(observed: PreparedObservations) -> str | None:
    values = observed.values[:_MOST_POINTS], observed.values
    if observed.compare != "paired" or not all(((each == 0) | (each == 1)).all() for each in values):
        return None
    return (
        "The observations are all 0 or 1, and were scored as amounts. If they are yes or no, set a `threshold`, so "
        "that runs are ranked by their hits, misses and false alarms."
    )


def _factors(observed: PreparedObservations, leader: PreparedRun, run_means: Floats) -> Floats:
    """How many times the observed size each run is. Means say nothing of values that lie around zero."""
    if leader.circular:
        return np.ones(1)
    values, means = observed.values, run_means[np.isfinite(run_means)]
    present = ~np.isnan(leader.values)
    values = values[present] if leader.aligned else values
    if means.size and (values.min() >= 0 or abs(values.mean()) > values.std()) and values.mean():
        return np.abs(means / values.mean())
    # The closest run may well be the flattest, so only one that is too large speaks for all.
    size = math.sqrt(np.mean(leader.values[present] ** 2) / max(float(np.mean(values**2)), 1e-300))
    return np.array([max(size, 1.0)])


def _step_length(axis: Axis | None) -> float | None:
    return float(np.median(coverage.durations(axis))) if axis and axis.step else None


def _nearer(factors: Floats, ratio: float) -> bool:
    """Whether the median run is off by something nearer to `ratio` than to 1."""
    factor = float(np.median(factors))
    return factor > 0 and abs(math.log(factor / ratio)) < abs(math.log(factor)) and _off(factors) > 1.8


def _off(factors: Floats) -> float:
    factor = max(float(np.median(factors)), 1e-300)
    return max(factor, 1 / factor)


def _how_far(factors: Floats) -> str:
    return f"{number(_off(factors), 2)} times too {'large' if np.median(factors) > 1 else 'small'}"


def _refuse_totals_against_means(
    observed: PreparedObservations, preparation: Preparation, leader: PreparedRun, factors: Floats
) -> None:
    ours, theirs = _step_length(observed.stored.axis("time")), _step_length(leader.time)
    if not ((preparation.aggregate or leader.aggregated) and ours and theirs) or preparation.statistic:
        return
    if observed.statistic != "mean" or leader.statistic == "sum" or (observed.as_read.statistic and leader.statistic):
        return
    converted_rates = observed.units and leader.read_units and as_rate(observed.units)
    if not converted_rates and max(ours / theirs, theirs / ours) > 2 and _nearer(factors, theirs / ours):
        raise StudyError(
            f"The median run is {_how_far(factors)}, as if totals were compared with means: one side has "
            f"{number(max(ours / theirs, theirs / ours), 2)} values for each of the other's. Set `statistic: sum` to "
            f"compare totals by {preparation.period_noun}, or `statistic: mean` if means are meant."
        )


def _refuse_offset_differences(observed: PreparedObservations, leader: PreparedRun, run_means: Floats) -> None:
    """Stop if every run is off by the offset of its units: a table cannot say that it holds anomalies."""
    ours, theirs = observed.as_read.units, leader.read_units
    if not (ours and theirs and units.convertible(theirs, ours)):
        return
    offset = float(units.convert(np.zeros(1), theirs, ours)[0][0])
    if abs(offset) > 100 and (np.abs(run_means - observed.values.mean() - offset) < abs(offset) / 5).all():
        raise StudyError(
            f"Every run is off by about the {number(abs(offset))} {ours} that converting from {theirs} shifted it by. "
            "If the values are differences of temperature, such as anomalies, give both sides the same `units`."
        )


def _weeks_against_days(
    observed: PreparedObservations, preparation: Preparation, leader: PreparedRun, factors: Floats
) -> str | None:
    axis = observed.stored.axis("time")
    if preparation.aggregate or leader.aggregated or observed.step_stated or not (axis and is_weekly(axis)):
        return None
    if ((leader.time and leader.time.skipped_step) or _step_length(leader.time)) != dates.DAY:
        return None
    advice = (
        "If they are weekly means, set `aggregate: week`; if totals, also `statistic: sum`; and if each is of its one "
        "day, give `observed` the key `step: day`."
    )
    if _nearer(factors, 1 / 7):
        raise StudyError(f"The observations are weekly, and the median daily run is {_how_far(factors)}. {advice}")
    return f"The observations are weekly, and each was compared with the runs' value on that one day. {advice}"


def _units_on_one_side(observed: PreparedObservations, leader: PreparedRun, factors: Floats) -> str | None:
    ours, theirs = observed.as_read.units, leader.read_units
    least = max(float(factors.min()), 1 / max(float(factors.max()), 1e-300))
    if bool(ours) == bool(theirs) or least < _NOTABLE_FACTOR:
        return None
    stated = (
        f"the observations are in {ours} and the runs" if ours else f"the runs are in {theirs} and the observations"
    )
    sentence = (
        f"Every run is off by a large factor, the median one being {_how_far(factors)}, while {stated} state no "
        f"units. Give {'`simulations`' if ours else '`observed`'} the key `units`."
    )
    if _off(factors) >= _LARGE_FACTOR:
        raise StudyError(sentence)
    return sentence


def _unwritten_zeros(
    observed: PreparedObservations, leader: PreparedRun, rivals: Mapping[str, PreparedRun]
) -> str | None:
    for name, run in {"The closest run": leader, **rivals}.items():
        if zeros := odd_zeros(run.values, observed.values):
            return f"{name} has {zeros}"
    return None


def _angles_on_one_side(observed: PreparedObservations, leader: PreparedRun) -> str | None:
    """Return a sentence if only the runs are known to be angles, and the observed ones lie on both sides of the cut."""
    period = leader.circular
    if not period or observed.as_read.circular:
        return None
    if np.ptp(angles.unwrapped(observed.values, period) - observed.values) < period / 2:
        return None
    return (
        "The runs are angles, but the observations do not say that they are, so all that rests on their spread "
        f"depends on where zero is. Give `observed` the key `circular: {period:.10g}`."
    )


def _a_step_away(observed: PreparedObservations, leader: PreparedRun, rivals: Mapping[str, PreparedRun]) -> str | None:
    """Return a sentence if a leading run fits far better one step away. The leader may hide such stamps."""
    coords = observed.coords
    axis = coords.axis("time")
    if (
        observed.compare != "paired"
        or axis is None
        or not axis.step
        or axis.size < _FEWEST_STEPS
        or observed.aggregated
    ):
        return None
    position, cells = coords.position("time"), coords.flat_cells()
    stride = math.prod(coords.shape[position + 1 :])
    now = np.arange(0, cells.size, max(1, cells.size // _MOST_POINTS))
    then = np.minimum(np.searchsorted(cells, cells[now] + stride), cells.size - 1)
    steps = np.append(np.diff(dates.elapsed(axis.coordinates, axis.calendar)), np.inf)
    adjacent = (cells[then] == cells[now] + stride) & (steps[cells[now] // stride % axis.size] < 1.5 * np.median(steps))
    now, then = now[adjacent], then[adjacent]

    def errors(run: PreparedRun) -> list[Floats]:
        """As it is, with its next values, and with its previous ones."""
        present = ~np.isnan(run.values[now] + run.values[then])
        pairs = ((now, now), (then, now), (now, then)) if present.sum() >= _FEWEST_STEPS else ()
        return [(run.values[at] - observed.values[to])[present] for at, to in pairs] or [np.zeros(1)] * 3

    placed = leader.time is not None and leader.time.times is not None and leader.time.times.bounds is not None
    best, is_forecast = np.mean(errors(leader)[0] ** 2), leader.time is not None and leader.time.at_one_lead
    # Any forecast that keeps close to persistence is late, so its rivals are no sign.
    for name, run in {"The closest run": leader, **({} if placed or is_forecast else rivals)}.items():
        own, later, earlier = errors(run)
        moved = min(later, earlier, key=lambda error: float(error.var()))
        # A bias is no matter of timing, but it does decide whether the moved run would be near the lead.
        if moved.var() < _FAR_BETTER * own.var() and np.mean(moved**2) < 2 * best:
            late = moved is later
            step = axis.step if axis.step != "instant" and steps.min() <= dates.LENGTH[axis.step] else "step"
            found = f"{name} fits far better when it is moved one {step} {'earlier' if late else 'later'}."
            if is_forecast:
                persists = "it only repeats what was observed at its start, or " * late
                return f"{found} Check whether {persists}its leads count from another time than its `issued`."
            return (
                f"{found} If "
                f"{'the runs' if late else 'the observations'} are stamped at the end of each {step}, give their "
                "source `stamp: end`, which may change the ranking."
            )
    return None
