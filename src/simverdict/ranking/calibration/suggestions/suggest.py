"""From a ranking to a table of parameter values to run next."""

import os
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from simverdict.data.arrays import Floats
from simverdict.data.numbers import briefly, to_decimals
from simverdict.data.wording import listed
from simverdict.errors import StudyError
from simverdict.ranking.calibration.influence import Influence, influences
from simverdict.ranking.calibration.parameter_axes import Axis, is_seed, number_sets, varied
from simverdict.ranking.calibration.suggestions.batch import explores, filling_batch, guided_batch
from simverdict.ranking.calibration.suggestions.emulator import (
    Emulator,
    compressed,
    cross_validated_skill,
    rows_to_fit,
    success_model,
)
from simverdict.ranking.calibration.suggestions.ranked_runs import RankedRuns, ranked_runs
from simverdict.ranking.calibration.suggestions.space import Space

MOST_SUGGESTIONS = 1000
MOST_FEATURES = 100
FEWEST_SETS = 8
LEAST_SKILL = 0.1
CANDIDATES = 1000  # of each kind, and two more for each suggestion
LIKELY_TO_RUN = 0.7  # as a share of the best chance anywhere


def suggest(
    ranking: pd.DataFrame | str | os.PathLike[str], count: int = 10, *, extend: bool = True, seed: int = 0
) -> pd.DataFrame:
    """Suggest parameter values to run next.

    Args:
        ranking: What `simverdict.rank` returned, or a study's results folder.
        count: How many parameter sets, up to 1,000. There are fewer if fewer are left untried.
        extend: Whether they may step beyond the sweep, where the best run is on its edge.
        seed: The same ranking and seed give the same table.

    Returns:
        A row for each set and a column for each parameter. Its `attrs` hold the `method` (`"emulator"` or
        `"space filling"`), the emulator's cross-validated `skill` (`None` if none was fitted), each row's `purpose`
        (`"improve"` or `"explore"`), the new limit of each parameter that is `extended`, and `notes` in words.

    Raises:
        StudyError: There are no results, no parameter was varied, or every possible set has been run.
    """
    if not isinstance(count, Integral) or not 1 <= count <= MOST_SUGGESTIONS:
        raise StudyError(f"`count` must be a whole number from 1 to {MOST_SUGGESTIONS:,}, not {count!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise StudyError(f"`seed` must be a whole number, 0 or more, not {seed!r}.")
    runs, random = ranked_runs(ranking), np.random.default_rng(seed)
    axes = _axes_to_vary(runs)
    effects = influences(axes, runs.ranks)
    space = _space(axes, effects, int(np.nanargmin(runs.losses)), extend)
    emulator, skill, leaders = _emulate(space, runs.losses, random)
    points = _choose(space, emulator, leaders, ~np.isnan(runs.losses), count, random)

    chosen = dict(zip(axes, points.T, strict=True))
    kept = [axis for axis in runs.axes if axis in chosen or (axis.levels.size == 1 and not is_seed(axis.name))]
    table = pd.DataFrame({axis.name: _column(axis, chosen.get(axis, axis.levels[[0] * len(points)])) for axis in kept})
    table.attrs = {
        "method": "emulator" if emulator else "space filling",
        "skill": skill,
        "purpose": ["improve" if emulator and not explores(place) else "explore" for place in range(len(table))],
        "extended": {
            axis.name: float(values.min() if values.min() < axis.levels[0] else values.max())
            for axis, values in chosen.items()
            if values.min() < axis.levels[0] or values.max() > axis.levels[-1]
        },
    }
    table.attrs["notes"] = [
        _method_note(table.attrs),
        *_cautions(table, runs, dict(zip(axes, effects, strict=True)), count),
    ]
    return table


def _axes_to_vary(runs: RankedRuns) -> list[Axis]:
    if not (axes := varied(runs.axes)):
        raise StudyError("No parameter differs between these runs, seeds aside, so there is no range to suggest from.")
    width = sum(1 if axis.labels is None else len(axis.labels) for axis in axes)
    if width > MOST_FEATURES:
        raise StudyError(
            f"Suggestions take up to {MOST_FEATURES} varied parameters, counting each value of a text parameter as "
            f"one. These runs have {width:,}."
        )
    return axes


def _space(axes: list[Axis], effects: list[Influence], best: int, extend: bool) -> Space:
    limits = np.array([axis.levels[[0, -1]] for axis in axes])
    for axis, effect, ends in zip(axes, effects, limits, strict=True):
        edge = axis.edge(axis.values[best]) if extend and effect.matters is not False else None
        if edge and (limit := axis.beyond(edge)) is not None:
            ends[int(edge == "upper")] = limit
    return Space(axes, limits)


def _emulate(space: Space, losses: Floats, random: Generator) -> tuple[Emulator | None, float | None, Floats]:
    """Return an emulator if it has skill enough, its cross-validated skill, and the best five parameter sets."""
    scored = ~np.isnan(losses)
    points, losses = space.tried[scored], compressed(losses[scored])
    sets = number_sets(points)
    seeds = np.bincount(sets)
    means = np.bincount(sets, losses) / seeds
    between_seeds = np.square(losses - means[sets]).sum() / max(losses.size - seeds.size, 1)
    rows = rows_to_fit(means, random)
    points = points[np.unique(sets, return_index=True)[1][rows]]
    if rows.size < FEWEST_SETS:
        return None, None, points[:5]
    data = space.features(points), means[rows], between_seeds / seeds[rows]
    skill = round(cross_validated_skill(*data, random), 3) if np.ptp(means) > 0 else 0.0
    return Emulator.fit(*data) if skill >= LEAST_SKILL else None, skill, points[:5]


def _choose(
    space: Space, emulator: Emulator | None, leaders: Floats, succeeded: np.ndarray, count: int, random: Generator
) -> Floats:
    tried, size = space.features(space.tried), CANDIDATES + 2 * count
    chance_at = success_model(tried, succeeded, random)
    points = space.anywhere(size, random)
    if emulator:
        points = np.vstack([points, space.near(leaders, size, random)])
        for _ in range(3):  # close in on the predicted best
            features = space.features(points)
            predicted = np.where(_likely(chance_at(features), 5), emulator.mean(features), np.inf)
            points = np.vstack([points, space.near(points[np.argsort(predicted)[:5]], size // 3, random)])
    points = space.untried(points)
    if not len(points):
        raise StudyError(
            "Every combination of these parameters has been run. A parameter whose values are all whole numbers is "
            "given only whole numbers; if it may lie between them, add one such run."
        )
    count, chance = min(count, len(points)), chance_at(space.features(points))
    likely = _likely(chance, count)
    points, chance = points[likely], chance[likely]
    if emulator:
        spacing = (len(tried) + count) ** (-1 / len(space.axes))
        return points[guided_batch(emulator, space.features(points), chance, count, spacing)]
    return points[filling_batch(tried, space.features(points), chance, count)]


def _likely(chance: Floats, fewest: int) -> np.ndarray:
    return chance >= min(LIKELY_TO_RUN * chance.max(), np.sort(chance)[-fewest])


def _column(axis: Axis, values: Floats) -> Any:
    if axis.labels is not None:
        return [axis.labels[int(code)] for code in values]
    return values.astype(np.int64) if axis.whole else values


def _method_note(facts: dict[str, Any]) -> str:
    if facts["skill"] is None:
        return f"An emulator needs scores for {FEWEST_SETS} parameter sets, so these suggestions only fill space."
    skill = f"cross-validated skill is {to_decimals(facts['skill'], 2)} (1 is perfect, 0 is none)"
    if facts["method"] != "emulator":
        return f"The emulator's {skill}, too low to trust, so these suggestions only fill space."
    improving, exploring = (facts["purpose"].count(purpose) for purpose in ("improve", "explore"))
    return f"The emulator's {skill}. Aimed at the likely best: {improving}; at the unknown: {exploring}."


def _cautions(table: pd.DataFrame, runs: RankedRuns, effects: dict[Axis, Influence], count: int) -> list[str]:
    notes = []
    if limits := [f"{name} = {briefly(limit)}" for name, limit in table.attrs["extended"].items()]:
        notes.append(
            f"The best run is on the edge of the sweep, so they go beyond it, to {listed(limits)}. "
            "Check that your model allows that."
        )
    if failed := int(np.isnan(runs.losses).sum()):
        notes.append(f"They keep away from where runs gave no score ({failed:,} of {runs.losses.size:,}).")
    if together := [axis.name for axis, effect in effects.items() if effect.untested == "varied with others"]:
        notes.append(f"The sweep varied {listed(together)} in step with other parameters; these suggestions do not.")
    if partial := [axis.name for axis in effects if np.isnan(axis.values).any()]:
        notes.append(f"Some runs have no value of {listed(partial)}; every suggestion has one.")
    if left_out := [axis.name for axis in runs.axes if axis.name not in table.columns]:
        notes.append(f"Left out, as a seed or a label: {listed(left_out)}.")
    if len(table) < count:
        notes.append(f"Untried combinations ran out after {len(table):,}.")
    return notes
