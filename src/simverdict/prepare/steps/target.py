"""The observations after their steps, as what the runs are compared with."""

from dataclasses import replace

from simverdict.data import geometry
from simverdict.data.arrays import Floats
from simverdict.data.wording import count, number_text
from simverdict.prepare.axes import NothingLeft
from simverdict.prepare.observed import MIN_POINTS, PreparedObservations, describe, without_values
from simverdict.prepare.steps.step import Side


def as_target(side: Side) -> PreparedObservations:
    """Return the observations at the end of the list of steps. Too few values, or constant ones, are refused."""
    assert side.account
    coords, values, preparation = side.coords, side.field.values, side.preparation
    _check_usable(values, side.account.counts)
    paired = preparation.pairs(coords)
    return PreparedObservations(
        values=values,
        layout=geometry.layout_of(coords),
        weights=geometry.averaging_one(side.weights),
        compare="paired" if paired else "distribution",
        variable=side.observed.variable,
        units=side.field.units,
        description=describe(side.observed),
        account=side.account.counts | {"usable": values.size},
        notes=list(map(str, side.field.notes)),
        lattice=coords if geometry.place_axes(coords) > 1 else replace(coords, cells=None),
        as_read=without_values(side.observed),
        statistic=preparation.statistic or "mean",
        aggregated=side.aggregated,
        step_stated=False,
        weight_layer=side.weight_layer.layer if side.weight_layer and not paired else None,
        where={},
        sheet=None,
        baseline=side.baseline,
    )


def _check_usable(values: Floats, counts: dict[str, int]) -> None:
    if values.size < MIN_POINTS:
        told = ", ".join(f"{size:,} {reason}" for reason, size in counts.items())
        raise NothingLeft(
            f"It has {count(values.size, 'usable value')} ({told}), and at least {MIN_POINTS} are needed."
        )
    if values.min() == values.max():
        raise NothingLeft(
            f"It is constant: all {values.size:,} values are {number_text(values[0])}. There is nothing for a run to "
            "match but one number. Check `variable`."
        )
