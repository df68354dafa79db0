"""The user's own measures: plain functions of two arrays."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any, Literal, TypeVar

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.user_code import call, load_function
from simverdict.errors import StudyError
from simverdict.measures.pair import Influence, Pair, influences_from
from simverdict.measures.registry import BOTH, CLASSES, EVENTS, Measure, built_in_measures, described
from simverdict.measures.sample import Sample

Function = TypeVar("Function", bound=Callable[..., Any])
OTHER_COLUMNS = (
    *("rank", "simulation", "status", "reason", "score", "gap", "gap_se", "tied", "n", "delta_aic", "within_2_aic"),
    *("intercept", "slope", "r2", "regression_bic", "mean_equivalent", "spread_equivalent", "failed_checks"),
    *("beats_baseline", "target", "site", "period", "wins", "untied_by", "gap_lower", "gap_upper"),
    *("members", "member", "spread_ratio", "skill", "baseline", "mean_differs", "spread_differs"),
)


def measure(
    *, best: Literal["low", "high"] | None = None, label: str | None = None, in_data_units: bool = False
) -> Callable[[Function], Function]:
    """Declare a function `f(observed, run, weights)` that returns one number to be a measure.

    Args:
        best: Whether `"low"` or `"high"` values are better. Without it the measure is a column, and cannot rank.
        label: Its name in the verdict and the report; the function's name unless given.
        in_data_units: Whether its values have the units of the data.
    """
    if best not in ("low", "high", None):
        raise StudyError(f'`best` of a measure is "low" or "high", not {best!r}.')

    def declare(function: Function) -> Function:
        facts = {"best": best, "label": label or function.__name__, "units": "data" if in_data_units else None}
        function.simverdict_measure = facts  # type: ignore[attr-defined]
        return function

    return declare


def measures_with(own: Sequence[str | Callable[..., Any]]) -> dict[str, Measure]:
    """Return the built-in measures, and then the `own` functions, each given as itself or as `FILE.py:NAME`.

    One may take the name of a measure of events or classes, which a study of numbers does not have.
    """
    measures = dict(built_in_measures())
    for each in own:
        function = load_function(each, "measures") if isinstance(each, str) else each
        if not getattr(function, "__name__", "").isidentifier():
            raise StudyError("`measures`: a measure's column takes its name, so write it with `def`.")
        replaced = measures.pop(function.__name__, None)
        if function.__name__ in OTHER_COLUMNS or (replaced and _is_of_numbers(replaced)):
            raise _name_is_taken(function.__name__)
        facts: dict[str, Any] = getattr(function, "simverdict_measure", {}) | {
            "compares": BOTH + EVENTS + CLASSES,
            "own": True,
        }
        parts: dict[str, Any] = {"finish": partial(_of_each_run, function), "whole": True}
        parts["stated_influence"] = partial(_jackknife, function)
        measures[function.__name__] = Measure(**described(function, facts) | facts | parts)
    return measures


def measures_for(compare: str, measures: dict[str, Measure], *, on_grid: bool) -> dict[str, Measure]:
    """Return the measures that have a column in one kind of comparison. Those of numbers always do, if empty."""
    return {
        name: each
        for name, each in measures.items()
        if _is_of_numbers(each) or (compare in each.compares and (on_grid or each.needs != "grid"))
    }


def refuse_taken_names(compare: str, measures: dict[str, Measure]) -> None:
    """Stop if a user's measure has the name of a built-in one that this kind of comparison has."""
    for name, each in built_in_measures().items():
        if compare in each.compares and name in measures and measures[name].own:
            raise _name_is_taken(name)


def _is_of_numbers(measure: Measure) -> bool:
    return not set(measure.compares).isdisjoint(BOTH)


def _name_is_taken(name: str) -> StudyError:
    return StudyError(f"`measures`: the results already have a column `{name}`. Rename yours.")


def _of_each_run(function: Callable[..., Any], pair: Pair) -> Floats:
    return np.array([_value(function, pair, row, None, None) for row in range(len(pair.run.values))])


def _jackknife(function: Callable[..., Any], pair: Pair) -> Influence:
    def influences(side: Sample, of_observed: bool, of_run: bool) -> Floats:
        without = np.empty((len(pair.run.values), side.blocks.count))
        for block in range(side.blocks.count):
            kept = side.blocks.labels != block
            for row in range(len(without)):
                without[row, block] = _value(
                    function, pair, row, kept if of_observed else None, kept if of_run else None
                )
        return influences_from(without, side.blocks)

    _of_each_run(function, pair)  # so that a fault is met on the whole run first
    if pair.run.blocks is pair.observed.blocks:
        return Influence(influences(pair.observed, True, True))
    return pair.of_both_sides(influences(pair.observed, True, False), influences(pair.run, False, True))


def _value(function: Callable[..., Any], pair: Pair, row: int, of_observed: Any, of_run: Any) -> float:
    """Call the function on one run. It gets copies, so that sorting one in place harms no other measure."""

    def kept(values: Floats | None, size: int, where: Any) -> Floats:
        values = np.ones(size) if values is None else values
        return values.copy() if where is None else values[where]

    observed, run = pair.observed, pair.run
    weights: Any = kept(observed.weights, observed.size, of_observed)
    if not pair.paired:
        weights = weights, kept(run.weights, run.size, of_run)
    sides = kept(observed.values[0], 0, of_observed), kept(run.values[row], 0, of_run)
    value = call(function, *sides, weights, row=row)
    if not (isinstance(value, Real) or (isinstance(value, np.ndarray) and value.shape == ())):
        shown = f"an array of {value.size:,} values" if isinstance(value, np.ndarray) else repr(value)[:60]
        raise StudyError(f"The measure `{function.__name__}` must return one number, but returned {shown}.")
    # An infinitely good value comes of a logarithm of zero or the like, and must not win.
    best = getattr(function, "simverdict_measure", {}).get("best") or ""
    return np.nan if value == {"low": -np.inf, "high": np.inf}.get(best) else float(value)
