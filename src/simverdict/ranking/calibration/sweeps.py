"""What a sweep says of each parameter: the best value, whether it matters, and where to look further."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from simverdict.data.arrays import Bools
from simverdict.ranking.calibration.calibrate import Calibration
from simverdict.ranking.calibration.estimates import Estimates
from simverdict.ranking.calibration.influence import Influence, Untested, influences
from simverdict.ranking.calibration.intervals import ON_EDGE
from simverdict.ranking.calibration.parameter_axes import Axis, Side, axes_of, own_name, varied
from simverdict.study.space import Limits

SURE_GAP = 5  # standard errors
WELL_INSIDE = 0.25  # of a step of the sweep


@dataclass(frozen=True)
class Sweep:
    """What the ranking shows of one parameter: its best value, its tied and swept ranges, and its influence.

    Runs that were set aside count as swept. For text, a range lists all its values.
    """

    name: str  # its column in the ranking
    best: float | str | None
    tied: tuple[Any, ...] | None
    swept: tuple[Any, ...]
    edge: Side | None  # where the best run sits on it
    matters: bool | None  # None where the runs show neither
    influence: float | None  # the share of the variance of the ranks that it alone explains
    untested: Untested | None
    extend: Side | None  # the edge, if the parameter matters and there is room beyond
    refine: tuple[float, float] | None = None  # values tried, between which a better one may lie
    both_sides: bool = False  # the best run is on the edge, and a better one may lie on either side

    @property
    def label(self) -> str:
        """The parameter's name in sentences."""
        return own_name(self.name)


def sweeps_of(
    table: pd.DataFrame, parameters: Sequence[str], best: str, space: Mapping[str, Limits] | None = None
) -> list[Sweep]:
    """Return a `Sweep` for each of the ranking's columns `parameters`, but for text that is constant or a label.

    `table` is the finished ranking, and `best` is the name of its best run.
    """
    if not parameters:
        return []
    runs = table.loc[table["status"] != "reference", ["simulation", "rank", "tied", *parameters]]
    tied, row = runs["tied"].to_numpy(dtype=bool, na_value=False), int((runs["simulation"] == best).argmax())
    axes = [axis for axis in axes_of(runs, parameters, space) if axis.levels.size]
    tested, ranks = varied(axes), runs["rank"].to_numpy(dtype=float, na_value=np.nan)
    found = dict(zip(tested, influences(tested, ranks), strict=True)) if tested else {}
    for axis in _decisive(tested, ~tied & ~np.isnan(ranks), row):
        found[axis] = replace(found[axis], matters=found[axis].matters or None)
    if "members" in table and (table["members"][runs.index][~np.isnan(ranks)] > 1).all():  # the gaps allow for noise
        far = (table["gap"] > SURE_GAP * table["gap_se"])[runs.index].to_numpy(dtype=bool, na_value=False)
        found |= {
            axis: replace(found[axis], matters=True, untested=None) for axis in _decisive(tested, far & ~tied, row)
        }
    kept = [axis for axis in axes if axis.labels is None or axis in found]
    return [_sweep(axis, found.get(axis, Influence()), tied, row) for axis in kept]


def _decisive(axes: list[Axis], beaten: Bools, row: int) -> list[Axis]:
    """Return the parameters whose change alone turns the best run, at `row`, into one that is `beaten`.

    Such a change may be noise, but it is not slight.
    """
    differs = [(axis.values != axis.values[row]) & ~np.isnan(axis.values) for axis in axes]
    in_one = beaten & (np.sum(differs, axis=0) == 1)
    return [axis for axis, where in zip(axes, differs, strict=True) if (where & in_one).any()]


def _sweep(axis: Axis, influence: Influence, tied: Bools, row: int) -> Sweep:
    def span(values: np.ndarray) -> tuple[Any, ...]:
        if axis.labels is None:
            return float(values.min()), float(values.max())
        return tuple(sorted(str(axis.labels[int(code)]) for code in np.unique(values)))

    best, among_tied = axis.values[row], axis.values[tied & ~np.isnan(axis.values)]
    edge = axis.edge(best)
    return Sweep(
        name=axis.name,
        best=None if np.isnan(best) else span(np.array([best]))[0],
        tied=span(among_tied) if among_tied.size else None,
        swept=span(axis.levels),
        edge=edge,
        matters=influence.matters,
        influence=influence.share,
        untested=influence.untested,
        extend=edge if edge and influence.matters and axis.beyond(edge) is not None else None,
    )


def with_advice(sweeps: Sequence[Sweep], axes: list[Axis], calibration: Calibration | None) -> list[Sweep]:
    """Return the sweeps with the advice that the errors support: to extend, to refine, or to try both sides.

    A best run on the edge does not show that the best value lies beyond it, since it may lie just inside.
    """
    numbers = {axis.name: axis for axis in varied(axes) if axis.labels is None}
    estimates = calibration.estimates if calibration else Estimates([])
    follows, found = bool(calibration and calibration.follows_the_score), []
    for sweep in sweeps:
        if (axis := numbers.get(sweep.name)) is None:
            found.append(replace(sweep, extend=None))
            continue
        least = estimates.least.get(sweep.name)
        side = None if least is None else _end_at(axis, least)
        extend, refine = side if side == sweep.extend else None, None
        counts = bool(sweep.matters or (len(numbers) == 1 and sweep.matters is None and sweep.tied != sweep.swept))
        if estimates.has_intervals:
            is_held = (sweep.label, "at_limit") in ((row.parameter, row.status) for row in estimates.rows)
            has_room = side and not axis.stated and axis.beyond(side) is not None
            extend = side if is_held and has_room and (follows or side == sweep.edge) else None
        elif counts and (len(numbers) == 1 or 2 * axis.levels.size <= axis.values.size):
            refine = _around(sweep, axis, least)
        is_open = counts and not (extend or refine or (estimates.has_intervals and follows))
        both_sides = bool(is_open and sweep.edge and axis.beyond(sweep.edge) is not None)
        found.append(replace(sweep, extend=extend, refine=refine, both_sides=both_sides))
    return found


def _end_at(axis: Axis, position: float) -> Side | None:
    lowest, highest = axis.to_unit(axis.levels[[0, -1]]).clip(0, 1)
    return "lower" if position < lowest + ON_EDGE else "upper" if position > highest - ON_EDGE else None


def _around(sweep: Sweep, axis: Axis, least: float | None) -> tuple[float, float] | None:
    """Return the values tried on each side of the best, if the errors are `least` well between them.

    Where that is not known, the best run must lie inside the sweep.
    """
    if not isinstance(sweep.best, float) or sweep.tied == sweep.swept:
        return None
    at = int(np.searchsorted(axis.levels, sweep.best))
    near = axis.levels[max(at - 1, 0) : at + 2]
    low, high = float(near[0]), float(near[-1])
    if axis.whole and high - low < near.size:
        return None
    if least is None:
        return None if sweep.edge else (low, high)
    start, stop = axis.to_unit(near[[0, -1]])
    margin = WELL_INSIDE * (stop - start) / (near.size - 1)
    return (low, high) if start + margin < least < stop - margin else None
