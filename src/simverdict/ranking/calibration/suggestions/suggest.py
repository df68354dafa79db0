"""From a ranking to a table of parameter values to run next."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats
from simverdict.data.numbers import briefly, to_decimals
from simverdict.data.wording import listed
from simverdict.errors import StudyError
from simverdict.ranking.calibration.influence import Influence, influences
from simverdict.ranking.calibration.parameter_axes import Axis, is_bookkeeping, varied
from simverdict.ranking.calibration.suggestions.ranked_runs import RankedRuns, Results, ranked_runs
from simverdict.ranking.calibration.suggestions.search import FEWEST_SETS, Search, Source
from simverdict.ranking.calibration.suggestions.space import Space

MOST_SUGGESTIONS = 1000
MOST_FEATURES = 100


class NothingLeft(StudyError):
    """Every parameter set that could be suggested has been run."""


def suggest(
    ranking: Results | None = None,
    count: int = 10,
    *,
    space: Mapping[str, Any] | None = None,
    extend: bool = True,
    seed: int = 0,
) -> pd.DataFrame:
    """Suggest parameter values to run next.

    Args:
        ranking: What `simverdict.rank` returned, or a study's results folder. `None` asks for a first design.
        count: How many parameter sets, up to 1,000. There are fewer if fewer are left untried.
        space: Each parameter's limits, as in a study file. Unless given, the `space` that the runs were ranked with.
        extend: Whether a parameter that is not in `space` may step beyond the sweep, where the best run is on its edge.
        seed: The same ranking and seed give the same table.

    Returns:
        A row for each set and a column for each parameter. Its `attrs` hold the `method` (`"errors"`, `"emulator"` or
        `"space filling"`), the cross-validated `skill` of the emulator of the score (`None` if none was fitted), each
        row's `purpose` (`"improve"` or `"explore"`), the new limit of each parameter that is `extended`, whether the
        search has `settled`, so that further runs are unlikely to be told from the best, and `notes` in words.

    Raises:
        StudyError: There are no results, no parameter was varied, or every possible set has been run.
    """
    if not isinstance(count, Integral) or not 1 <= count <= MOST_SUGGESTIONS:
        raise StudyError(f"`count` must be a whole number from 1 to {MOST_SUGGESTIONS:,}, not {count!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise StudyError(f"`seed` must be a whole number, 0 or more, not {seed!r}.")
    runs = ranked_runs(ranking, space)
    axes = _axes_to_vary(runs)
    effects = _effects(axes, runs)
    # With the number of runs, one seed serves every round of a search.
    search = Search(_space(axes, effects, runs, extend), runs, np.random.default_rng([seed, runs.losses.size]))
    points, sources = search.batch(count)
    if not len(points):
        raise NothingLeft(_nothing_left(axes))

    chosen = dict(zip(axes, points.T, strict=True))
    table = _table(runs, chosen, len(points))
    table.attrs = {
        "method": "errors" if search.descent else "emulator" if search.emulator else "space filling",
        "skill": search.skill,
        "purpose": ["explore" if each in ("explore", "unknown") else "improve" for each in sources],
        "extended": {
            axis.name: float(values.min() if values.min() < axis.limits[0] else values.max())
            for axis, values in chosen.items()
            if values.min() < axis.limits[0] or values.max() > axis.limits[1]
        },
        "settled": search.is_settled,
    }
    table.attrs["notes"] = [_method_note(search, sources), *_cautions(table, runs, effects, count)]
    return table


def _axes_to_vary(runs: RankedRuns) -> list[Axis]:
    axes = [axis for axis in runs.axes if axis.stated and np.ptp(axis.limits)]
    axes += [axis for axis in varied(runs.axes) if not axis.stated]
    if not axes:
        raise StudyError(
            "`space` fixes every parameter, so there is nothing to vary."
            if runs.space
            else "No parameter differs between these runs, seeds aside, so there is no range to suggest from. "
            "Give their limits as `space`."
        )
    width = sum(1 if axis.labels is None else len(axis.labels) for axis in axes)
    if width > MOST_FEATURES:
        raise StudyError(
            f"Suggestions take up to {MOST_FEATURES} varied parameters, counting each value of a text parameter as "
            f"one. These runs have {width:,}."
        )
    return axes


def _effects(axes: list[Axis], runs: RankedRuns) -> dict[Axis, Influence]:
    """Test the influence of the parameters whose limits come from the sweep."""
    if all(axis.stated for axis in axes) or np.isnan(runs.ranks).all():
        return {}
    return {axis: effect for axis, effect in zip(axes, influences(axes, runs.ranks), strict=True) if not axis.stated}


def _space(axes: list[Axis], effects: dict[Axis, Influence], runs: RankedRuns, extend: bool) -> Space:
    limits = np.array([axis.limits for axis in axes])
    for axis, ends in zip(axes, limits, strict=True):
        if extend and axis in effects and effects[axis].matters is not False:
            edge = axis.edge(axis.values[np.nanargmin(runs.losses)])
            if edge and (limit := axis.beyond(edge)) is not None:
                ends[int(edge == "upper")] = limit
    return Space(axes, limits)


def _nothing_left(axes: list[Axis]) -> str:
    if all(axis.stated for axis in axes):
        return "Every combination in `space` has been run."
    return (
        "Every combination of these parameters has been run. A parameter whose values are all whole numbers is given "
        "only whole numbers; if it may lie between them, give its limits in `space`."
    )


def _table(runs: RankedRuns, chosen: dict[Axis, Floats], count: int) -> pd.DataFrame:
    """Return the chosen values beside the constant ones, under the names that `space` or else the ranking uses."""
    names, columns = dict(zip(runs.axes, runs.space, strict=False)), dict[str, Any]()
    for axis in runs.axes:
        if axis in chosen or axis.stated or (axis.levels.size == 1 and not is_bookkeeping(axis.name)):
            values = chosen.get(axis, axis.limits[[0] * count])
            if axis.labels is not None:
                columns[names.get(axis, axis.name)] = [axis.labels[int(code)] for code in values]
            else:
                columns[names.get(axis, axis.name)] = values.astype(np.int64) if axis.whole else values
    return pd.DataFrame(columns)


def _method_note(search: Search, sources: list[Source]) -> str:
    exploring = sum(each in ("explore", "unknown") for each in sources)
    aims = f"Aimed at the likely best: {len(sources) - exploring}; at the unknown: {exploring}."
    if not search.runs.losses.size:
        return "There are no runs yet, so this is a first design that fills the space."
    if search.descent:
        return f"These come from an emulator of the errors of the best {len(search.descent.points)} runs. {aims}"
    if search.skill is None:
        return f"An emulator needs scores for {FEWEST_SETS} parameter sets, so these suggestions only fill space."
    skill = f"cross-validated skill is {to_decimals(search.skill, 2)} (1 is perfect, 0 is none)"
    if not search.emulator:
        return f"The emulator's {skill}, too low to trust, so these suggestions only fill space."
    return f"The emulator's {skill}. {aims}"


def _cautions(table: pd.DataFrame, runs: RankedRuns, effects: dict[Axis, Influence], count: int) -> list[str]:
    notes = ["Further runs are unlikely to be told from the best one."] if table.attrs["settled"] else []
    if runs.space and (unstated := [axis.name for axis in effects]):
        notes.append(f"`space` does not name {listed(unstated)}, so the values tried stand for its limits.")
    if limits := [f"{name} = {briefly(limit)}" for name, limit in table.attrs["extended"].items()]:
        notes.append(
            f"The best run is on the edge of the sweep, so they go beyond it, to {listed(limits)}. "
            "Check that your model allows that."
        )
    if failed := int(runs.failed.sum()):
        notes.append(f"They keep away from where runs gave no score ({failed:,} of {runs.losses.size:,}).")
    if together := [axis.name for axis, effect in effects.items() if effect.untested == "varied with others"]:
        notes.append(f"The sweep varied {listed(together)} in step with other parameters; these suggestions do not.")
    if partial := [axis.name for axis in effects if np.isnan(axis.values).any()]:
        notes.append(f"Some runs have no value of {listed(partial)}; every suggestion has one.")
    if left_out := [axis.name for axis in runs.axes if not axis.stated and axis.name not in table.columns]:
        notes.append(f"Left out, as a seed, a round or a label: {listed(left_out)}.")
    if len(table) < count:
        notes.append(f"Untried combinations ran out after {len(table):,}.")
    return notes
