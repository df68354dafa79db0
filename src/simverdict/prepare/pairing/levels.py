"""Vertical levels: one that the observations state, and those that follow the terrain."""

from dataclasses import replace

import numpy as np

from simverdict.data import units
from simverdict.data.field import Axis, Coordinates
from simverdict.data.wording import bare, quote
from simverdict.errors import InputError
from simverdict.prepare.operation import Operation, chained, take_along_axes
from simverdict.prepare.pairing import interpolate
from simverdict.prepare.pairing.matching import counterparts, match_labels
from simverdict.prepare.settings import Preparation

_MEASURED = frozenset({"z", "depth", "height", "altitude", "elevation", "p", "pressure", "plev"})


def check_model_levels(observed: Coordinates, run: Coordinates) -> None:
    """Refuse to pair sigma, hybrid or numbered model levels with heights, depths or pressures."""
    for ours, theirs in ((observed, run), (run, observed)):
        model = next((axis for axis in ours.axes if axis.vertical == "model"), None)
        if model is None or any(axis.vertical == "model" for axis in (*theirs.axes, *theirs.fixed)):
            continue
        # The one level of the other side says nothing of an axis that it has as well.
        levels = [axis for axis in theirs.axes if axis.role == "level"] or theirs.fixed
        if measured := next(filter(_is_measured, levels), None):
            first, second = ("Its", "the observed") if ours is run else ("The observed", "its")
            raise InputError(
                f"{first} {quote(model.name)} holds model levels, such as sigma or hybrid ones, and {second} "
                f"{quote(measured.name)} holds heights, depths or pressures, so equal numbers are not the same level. "
                "Put the model levels on those by their `formula_terms` first."
            )


def _is_measured(axis: Axis) -> bool:
    """Return whether an axis holds heights, depths or pressures, by what it states or else by its name."""
    if axis.role != "level":
        return False
    if axis.vertical or bare(axis.name) in _MEASURED:
        return True
    return axis.units is not None and any(units.convertible(axis.units, unit) for unit in ("m", "Pa"))


def at_stated_level(observed: Coordinates, run: Coordinates, preparation: Preparation) -> Operation | None:
    """Return the operation that takes a run with several levels at the one that the observations state, if any."""
    paired = counterparts(observed, run)
    free = tuple(axis for at, axis in enumerate(run.axes) if axis.role == "level" and at not in paired)
    stated = tuple(axis for axis in observed.fixed if axis.role == "level")
    if not (free and stated) or len(run.axes) == 1:
        return None
    for level, partner in zip(stated, counterparts(Coordinates(stated), Coordinates(free)), strict=True):
        if partner is not None:
            return _at_level(run, run.axes.index(free[partner]), level, preparation)
    return None


def _at_level(run: Coordinates, position: int, level: Axis, preparation: Preparation) -> Operation:
    theirs = run.axes[position]
    lacks = f"It has no value at the observed level, {spell_level(level)}: it has {theirs.describe()}."
    if not preparation.interpolate and match_labels(level, theirs)[0] < 0:
        raise InputError(f"{lacks} Set `interpolate` to take it between two of those.")
    one = replace(run.with_axis(position, level), cells=None)
    taking = interpolate.pair(one, run, Preparation(compare="paired", interpolate=preparation.interpolate)).operation
    others = [at for at in range(len(one.axes)) if at != position]
    flat = replace(one, axes=tuple(one.axes[at] for at in others), fixed=(*one.fixed, level))
    dropping = take_along_axes(one, flat, others, [np.arange(size) for size in flat.shape])
    return replace(chained(taking, dropping), if_empty=lambda _: InputError(lacks))


def spell_level(level: Axis) -> str:
    """Return a single level with its units, as text for a message."""
    return f"{level.spell(0)} {level.units or ''}".rstrip()
