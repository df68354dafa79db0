"""What a sweep says of each parameter: the best value, the range that fits, whether it matters, where to extend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from simverdict.data.arrays import Bools
from simverdict.data.numbers import briefly, digits_across
from simverdict.data.wording import listed
from simverdict.ranking.calibration.influence import Influence, Untested, influences
from simverdict.ranking.calibration.parameter_axes import Axis, Side, is_seed, varied

SURE_GAP = 5  # standard errors
NAMED = 3  # parameters in one list of a sentence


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


def sweeps_of(table: pd.DataFrame, parameters: Sequence[str], best: str) -> list[Sweep]:
    """Return a `Sweep` for each of the ranking's columns `parameters`, but for text that is constant or a label.

    `table` is the finished ranking, and `best` is the name of its best run.
    """
    if not parameters:
        return []
    runs = table.loc[table["status"] != "reference", ["simulation", "rank", "tied", *parameters]]
    tied, row = runs["tied"].to_numpy(dtype=bool, na_value=False), int((runs["simulation"] == best).argmax())
    axes = [axis for name in parameters if (axis := Axis.of(name, runs[name])).levels.size]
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


def sweep_sentences(sweeps: Sequence[Sweep]) -> list[str]:
    """Write up to two sentences for the verdict: the best values, then what matters and where to look further."""
    changing = [sweep for sweep in sweeps if len(set(sweep.swept)) > 1 and not is_seed(sweep.name)]
    changing.sort(key=lambda sweep: (not sweep.matters, sweep.matters is False, -(sweep.influence or 0)))
    if not changing:
        return []
    values = [_best_value(sweep) for sweep in changing if sweep.best is not None]
    best = [f"The best run has {listed(values, NAMED)}."] if values else []
    ways = _where_to_extend(changing)
    return [*best, f"{_what_matters(changing)}{ways and f'; {ways} than was tried may fit better'}."]


def _best_value(sweep: Sweep) -> str:
    def show(value: Any) -> str:
        return value if isinstance(value, str) else briefly(value, max(digits_across(sweep.swept) - 1, 4))

    notes = []
    if sweep.edge and sweep.matters is None and sweep.best in sweep.swept:
        notes.append(f"the {'lowest' if sweep.edge == 'lower' else 'highest'} tried")
    if sweep.tied == sweep.swept:
        notes.append("tied runs span all values" if notes else "tied runs span all values tried")
    elif sweep.tied and len(set(sweep.tied)) > 1:
        ends = list(map(show, sweep.tied))
        notes.append(f"tied runs: {listed(ends, NAMED) if isinstance(sweep.best, str) else ' to '.join(ends)}")
    return f"{sweep.name} = {show(sweep.best)}" + (f" ({'; '.join(notes)})" if notes else "")


def _what_matters(sweeps: list[Sweep]) -> str:
    def names(matters: bool | None) -> list[str]:
        return [sweep.name for sweep in sweeps if sweep.matters is matters]

    if shown := names(True):
        rest = [
            f"{how} {listed(names(kind), NAMED)}"
            for kind, how in ((None, "and perhaps on"), (False, "but hardly on"))
            if names(kind)
        ]
        return ", ".join([f"The score depends on {listed(shown, NAMED)}", *rest])
    together = [sweep.name for sweep in sweeps if sweep.untested == "varied with others"]
    if len(together) > 1:
        return f"The sweep varies {listed(together, NAMED)} together, so it cannot show which of them matters"
    if not names(None):
        return f"The score hardly depends on {listed(names(False), NAMED)}"
    question = f"whether {sweeps[0].name} matters" if len(sweeps) == 1 else "which parameters matter"
    few = all(sweep.untested == "too few runs" for sweep in sweeps)
    return f"The runs {'are too few to' if few else 'do not'} show {question}"


def _where_to_extend(sweeps: list[Sweep]) -> str:
    ways = [f"{'lower' if sweep.extend == 'lower' else 'higher'} {sweep.name}" for sweep in sweeps if sweep.extend]
    return listed(ways, NAMED) if ways else ""


def sweep_advice(sweeps: Sequence[Sweep]) -> list[str]:
    """Write the advice to extend the sweep, if the best run is on the edge of a parameter that matters."""
    ways = _where_to_extend(list(sweeps))
    return [f"The best run is on the edge of the sweep, so extend it to {ways}."] if ways else []
