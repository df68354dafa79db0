"""Reading the observations, and taking them through the chain with their mask and weights."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from simverdict.data import geometry
from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates, Field, Hints
from simverdict.data.wording import count, number_text
from simverdict.errors import InputError
from simverdict.prepare.chain import Chain, measured, only, settled
from simverdict.prepare.idle import refuse_idle_settings
from simverdict.prepare.observed import MIN_POINTS, PreparedObservations, Unreduced, describe, hints_from, naming
from simverdict.prepare.pairing import align
from simverdict.prepare.pairing.layers import Layer, for_layers
from simverdict.prepare.settings import Preparation
from simverdict.prepare.stated import as_stated
from simverdict.prepare.step import NothingLeft, Step
from simverdict.prepare.time import periods
from simverdict.readers.formats import Input, open_file
from simverdict.readers.source import Source

Opener = Callable[[Source], Input]


def read_observed(source: Source, preparation: Preparation, open_input: Opener = open_file) -> Field:
    """Read the observations, and refuse the settings that can have no effect on them."""
    with naming(_named("The observations", open_input(source))):
        field = _read(open_input(source), source, Hints(replicates=preparation.compare == "distribution"))
        refuse_idle_settings(field, preparation)
        return field


def prepare_observed(
    field: Field, source: Source, preparation: Preparation, open_input: Opener = open_file
) -> PreparedObservations:
    """Take the observations through the steps, with the mask and weights that the settings name."""
    mask = Source(path=preparation.mask) if preparation.mask else None
    weights = preparation.weights_source
    layers = [
        _layer("mask", mask, open_input(mask), field.coords, preparation) if mask else None,
        _layer("weights", weights, open_input(weights), field.coords, preparation) if weights else None,
    ]
    with naming(_named("The observations", open_input(source))):
        prepare = _prepare_derived if preparation.derive else _prepare
        observed = prepare(field, source, settled(preparation, field), *layers)
    return replace(observed, derived=tuple(name.rpartition(":")[2] for name, _ in preparation.derivations))


def _layer(
    setting: Literal["mask", "weights"], source: Source, given: Input, stored: Coordinates, preparation: Preparation
) -> tuple[str, Layer]:
    """Read a mask or weights, and return it with its name for messages."""
    with naming(name := _named(f"The `{setting}`", given)):
        field = _read(given, source, hints_from(stored, None, paired=True))
        coords, _ = align.by_position(field.coords, stored, for_layers(preparation))
    return name, Layer(setting, replace(field, coords=coords))


def _named(role: str, given: Input) -> str:
    return f"{role}, {given.label}" if given.label else role


def _read(given: Input, source: Source, hints: Hints) -> Field:
    if source.columns or source.by or source.rows:
        raise InputError("`columns`, `rows` and `by` make several runs of a file. Choose with `variable` and `where`.")
    try:
        with given:
            return next(as_stated(part.load(), source) for part in given.parts(source, hints))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"It cannot be opened: {error.strerror}.") from None


class _Account:
    """Counts what each step takes from the values, so that the counts add up."""

    def __init__(self, field: Field, statistic: str) -> None:
        self.merged = {"mean": "means", "sum": "totals"}.get(statistic, "extremes")
        self.left = field.values.size + field.repeated
        self.counts = {"read": self.left}
        self.lose("repeated", field.repeated)
        self.after("missing", field.values)

    def lose(self, reason: str, size: int) -> None:
        if size:
            self.counts[reason] = self.counts.get(reason, 0) + size
            self.left -= size

    def after(self, reason: str, values: Floats) -> None:
        self.lose(reason, self.left - int(np.count_nonzero(~np.isnan(values))))

    def watch(self, step: Step, values: Floats) -> None:
        if step.sizes:
            self.lose(step.loss, self.left - int(step.sizes()[~np.isnan(values)].sum()))
        self.after(f"merged into {self.merged}" if step.sizes else step.loss, values)


def _prepare(
    field: Field,
    source: Source,
    preparation: Preparation,
    mask: tuple[str, Layer] | None,
    weights: tuple[str, Layer] | None,
) -> PreparedObservations:
    statistic = preparation.statistic or "mean"
    account = _Account(field, statistic)
    quantity = measured(field, preparation, field)
    if preparation.derive:
        account.after("without a derived value", quantity.values)
    coords, values = geometry.arranged(quantity.coords, quantity.values)
    chain = Chain.along_time(coords, preparation, field.coords.axis("time"))
    values, baseline = chain.apply(values, account.watch, field.circular), None
    if preparation.anomaly:
        inside = periods.in_baseline(chain.coords, preparation.anomaly, preparation.months)
        baseline = only(inside & ~np.isnan(values), chain.coords, values)
    coords, values = chain.own_points(values, preparation, account.watch)
    if mask and values.size:
        with naming(mask[0]):
            coords, values = only(mask[1].at(coords, preparation) != 0, coords, values)
        account.after("masked", values)
    notes, sizes = list(quantity.notes), None
    if weights and values.size:
        with naming(weights[0]):
            sizes = weights[1].at(coords, preparation)
        (coords, values), sizes = only(sizes > 0, coords, values), sizes[sizes > 0]
        account.after("without weight", values)
    elif preparation.weights == "auto" and (sizes := geometry.cell_areas(coords)) is not None:
        notes.append("Cells are weighted by their area.")
    _check_usable(values, account.counts)
    layout = geometry.layout_of(coords)
    paired = preparation.compare == "paired" or (preparation.compare == "auto" and coords.keyed)
    return PreparedObservations(
        values=values,
        layout=layout,
        weights=geometry.averaging_one(sizes),
        compare="paired" if paired else "distribution",
        variable=field.variable,
        units=quantity.units,
        description=describe(field),
        account=account.counts | {"usable": values.size},
        notes=notes,
        lattice=coords if geometry.place_axes(coords) > 1 else replace(coords, cells=None),
        as_read=replace(field, values=np.zeros(0), origin="", notes=()),
        statistic=statistic,
        aggregated=chain.aggregated,
        step_stated=source.step is not None,
        weight_layer=weights[1] if weights and not paired else None,
        where=dict(source.where or {}),
        sheet=source.sheet,
        baseline=baseline,
    )


def _prepare_derived(
    field: Field,
    source: Source,
    preparation: Preparation,
    mask: tuple[str, Layer] | None,
    weights: tuple[str, Layer] | None,
) -> PreparedObservations:
    """Reductions come last, so that `period` and `mask` choose what goes into them."""
    from simverdict.prepare.quantity import reductions  # needs xarray, which is slow to import

    taken, todo = reductions.already_taken(field.coords, preparation), reductions.to_take(field.coords, preparation)
    if not (taken or todo):
        return _prepare(field, source, preparation, mask, weights)

    def fitting(layer: tuple[str, Layer] | None, coords: Coordinates) -> tuple[str, Layer] | None:
        spent = layer and reductions.has_places(layer[1].field.coords) and not reductions.has_places(coords)
        return None if spent else layer

    given = reductions.reduce(field, taken, lambda coords: None, None)
    layers = [fitting(layer, given.coords) for layer in (mask, weights)]
    points = _prepare(given, source, reductions.settings_after(taken, preparation), *layers)
    of_places = weights[1] if weights and reductions.has_places(weights[1].field.coords) else None
    coords, values = reductions.whole_lattice(points.coords, points.values)
    result = replace(given, coords=coords, values=values, units=points.units, notes=(), repeated=0)
    result = reductions.reduce(
        result, todo, lambda at: reductions.weights_at(at, of_places, preparation), preparation.months
    )
    reductions.check_enough(result, todo)
    final = _prepare(result, source, reductions.settings_for_result(preparation), None, fitting(weights, result.coords))
    account = {reason: size for reason, size in points.account.items() if reason != "usable"}
    if merged := points.values.size - final.values.size:
        account["merged or left out by `derive`"] = merged
    return replace(
        points,
        **{name: getattr(final, name) for name in ("values", "layout", "weights", "compare", "units", "lattice")},
        description=describe(field),
        account=account | {"usable": final.values.size},
        as_read=replace(field, values=np.zeros(0), origin="", notes=()),
        weight_layer=final.weight_layer,
        baseline=None,
        unreduced=Unreduced(points, final.as_read, mask[1] if mask else None, of_places),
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
