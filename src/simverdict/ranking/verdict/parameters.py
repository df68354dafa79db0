"""What the verdict says of the parameters: the best values, their intervals or their influence, and where to go on."""

import math
from collections.abc import Sequence
from typing import Any

from simverdict.data.numbers import briefly, digits_across, percent, rounded
from simverdict.data.wording import listed
from simverdict.ranking.calibration.calibrate import MOST_PARAMETERS, Calibration
from simverdict.ranking.calibration.estimates import Estimate
from simverdict.ranking.calibration.parameter_axes import Axis, is_bookkeeping, own_name
from simverdict.ranking.calibration.sweeps import Sweep

NAMED = 3  # parameters in one list of a sentence
INTERVALS_NAMED = 5


def sweep_sentences(sweeps: Sequence[Sweep], calibration: Calibration | None = None) -> list[str]:
    """Write the best run's values, and then the parameters' intervals or, without those, which of them matter."""
    changing = [sweep for sweep in sweeps if len(set(sweep.swept)) > 1 and not is_bookkeeping(sweep.label)]
    if not changing:
        return []
    if calibration and calibration.estimates.has_intervals:
        values = [_best_value(sweep, with_notes=isinstance(sweep.best, str)) for sweep in changing]
        return [f"The best run has {listed(values, INTERVALS_NAMED)}.", _intervals(calibration)]
    changing.sort(key=lambda sweep: (not sweep.matters, sweep.matters is False, -(sweep.influence or 0)))
    values = [_best_value(sweep, with_notes=True) for sweep in changing if sweep.best is not None]
    ways, matters = _where_to_extend(changing), _what_matters(changing)
    sentences = [f"The best run has {listed(values, NAMED)}."] if values else []
    sentences.append(f"{matters}; {ways} than was tried may fit better." if ways else f"{matters}.")
    if calibration and calibration.estimates.rows:
        sentences[-1] += f" {_why_no_intervals(calibration, matters)}"
    return sentences


def sweep_advice(sweeps: Sequence[Sweep], calibration: Calibration | None = None) -> list[str]:
    """Write the advice to extend the sweep or to refine it, as far as the runs support either."""
    advice = []
    has_intervals = calibration is not None and calibration.estimates.has_intervals
    if ways := _where_to_extend(list(sweeps)):
        cause = "The errors are least" if has_intervals and calibration and calibration.follows_the_score else ""
        advice.append(f"{cause or 'The best run is'} on the edge of the sweep, so extend it to {ways}.")
    between = [
        f"{sweep.label} between {_shown(sweep, sweep.refine[0])} and {_shown(sweep, sweep.refine[1])}"
        for sweep in sweeps
        if sweep.refine
    ]
    if between:
        advice.append(f"To refine the sweep, try {', and '.join(between[:NAMED])}.")
    if unsure := [sweep.label for sweep in sweeps if sweep.both_sides]:
        advice.append(
            f"For {listed(unsure, NAMED)}, the best run is on the edge of the sweep, so try both sides of it."
        )
    matters = any(each.matters and isinstance(each.best, float) for each in sweeps)
    if (matters or (calibration and calibration.estimates.rows)) and not (has_intervals or advice):
        advice.append("`simverdict suggest` gives parameter values to run next.")
    return advice


def on_band(calibration: Calibration | None, ranking_period: str) -> str | None:
    """Say how much the band holds of the periods to which it was not fitted; None if there are none."""
    coverage = calibration.band.coverage if calibration and calibration.band else {}
    others = {period: share for period, share in coverage.items() if period not in ("", ranking_period)}
    if not (others and calibration):
        return None
    shares = listed([f"{share:.0%} in {period}" for period, share in others.items()], NAMED)
    return f"Of the observations, the best run's {percent(calibration.confidence)} band holds {shares}."


def _intervals(calibration: Calibration) -> str:
    rows, axes = calibration.estimates.rows, {own_name(axis.name): axis for axis in calibration.axes}
    held = f", with {listed(calibration.held, NAMED)} as in that run" if calibration.held else ""
    sentences = []
    if known := [_interval(row) for row in rows if row.status == "constrained"]:
        kind = f"{percent(calibration.confidence)} interval{'s' if known[1:] else ''}"
        sentences.append(f"Least squares gives {listed(known, INTERVALS_NAMED)} ({kind}{held}).")
    if cut := [row.parameter for row in rows if _is_cut_off(row, axes[row.parameter])]:
        sentences.append(f"For {listed(cut, INTERVALS_NAMED)}, it is a limit of the range that ends the interval.")
    if limited := [_at_limit(row, axes[row.parameter]) for row in rows if row.status == "at_limit"]:
        effect = ", and the other intervals assume that" if known else ""
        sentences.append(f"The errors are least with {listed(limited, NAMED)}{effect}.")
    if free := [row.parameter for row in rows if row.status == "unconstrained"]:
        within = "`space`" if all(axes[name].stated for name in free) else "the values tried"
        sentences.append(f"Within {within}, the data do not constrain {listed(free, INTERVALS_NAMED)}.")
    return " ".join(sentences)


def interval_words(row: Estimate) -> list[str]:
    """Write an estimate and the two ends of its interval, to the digits that the interval's width supports."""
    assert row.lower is not None and row.upper is not None
    half, numbers = (row.upper - row.lower) / 2, [row.estimate, row.lower, row.upper]
    if all(each is not None and each.is_integer() for each in numbers):
        return [briefly(each or 0, 15) for each in numbers]
    # On a log scale, an end may be far smaller than the interval is wide.
    return [rounded(each, min(half, abs(each or half))) for each in numbers]


def _interval(row: Estimate) -> str:
    value, low, high = interval_words(row)
    return f"{row.parameter} = {value} [{low} to {high}]"


def _is_cut_off(row: Estimate, axis: Axis) -> bool:
    if row.status != "constrained":
        return False
    ends = zip((row.lower, row.upper), axis.reach.tolist(), strict=True)
    return any(end is not None and math.isclose(end, limit, rel_tol=1e-9) for end, limit in ends)


def _at_limit(row: Estimate, axis: Axis) -> str:
    assert row.estimate is not None
    end = "lowest" if row.estimate < axis.limits.mean() else "highest"
    return f"{row.parameter} at the {end} value {'allowed' if axis.stated else 'tried'} ({briefly(row.estimate, 4)})"


def _why_no_intervals(calibration: Calibration, said: str) -> str:
    names = [own_name(axis.name) for axis in calibration.axes]
    if len(names) > MOST_PARAMETERS:
        return f"Intervals are given for up to {MOST_PARAMETERS} parameters, and these runs vary {len(names):,}."
    what = "the parameters intervals" if names[1:] else f"{names[0]} an interval"
    if said.startswith("The runs are too few"):
        return f"Nor do they give {what}."
    return f"The runs near the best are too few to give {what}."


def _shown(sweep: Sweep, value: Any) -> str:
    return value if isinstance(value, str) else briefly(value, max(digits_across(sweep.swept) - 1, 4))


def _best_value(sweep: Sweep, *, with_notes: bool) -> str:
    notes = []
    if sweep.edge and sweep.matters is None and sweep.best in sweep.swept:
        notes.append(f"the {'lowest' if sweep.edge == 'lower' else 'highest'} tried")
    if sweep.tied == sweep.swept:
        notes.append("tied runs span all values" if notes else "tied runs span all values tried")
    elif isinstance(sweep.best, str) and sweep.tied and sweep.tied[1:]:
        notes.append(f"tied runs: {listed(sweep.tied, NAMED)}")
    text = f"no {sweep.label}" if sweep.best is None else f"{sweep.label} = {_shown(sweep, sweep.best)}"
    return f"{text} ({'; '.join(notes)})" if notes and with_notes else text


def _what_matters(sweeps: list[Sweep]) -> str:
    def names(matters: bool | None) -> list[str]:
        return [sweep.label for sweep in sweeps if sweep.matters is matters]

    if shown := names(True):
        rest = [
            f"{how} {listed(names(kind), NAMED)}"
            for kind, how in ((None, "and perhaps on"), (False, "but hardly on"))
            if names(kind)
        ]
        return ", ".join([f"The score depends on {listed(shown, NAMED)}", *rest])
    together = [sweep.label for sweep in sweeps if sweep.untested == "varied with others"]
    if len(together) > 1:
        return f"The sweep varies {listed(together, NAMED)} together, so it cannot show which of them matters"
    if not names(None):
        return f"The score hardly depends on {listed(names(False), NAMED)}"
    question = f"whether {sweeps[0].label} matters" if len(sweeps) == 1 else "which parameters matter"
    few = all(sweep.untested == "too few runs" for sweep in sweeps)
    return f"The runs {'are too few to' if few else 'do not'} show {question}"


def _where_to_extend(sweeps: list[Sweep]) -> str:
    ways = [f"{'lower' if sweep.extend == 'lower' else 'higher'} {sweep.label}" for sweep in sweeps if sweep.extend]
    return listed(ways, NAMED) if ways else ""
