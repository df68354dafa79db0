"""Reading the observations, and taking them through the steps with their mask and weights."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

from simverdict.data import limits
from simverdict.data.categories import Threshold
from simverdict.data.field import Coordinates, Field, Hints, LazyField
from simverdict.errors import InputError
from simverdict.prepare import categories, nodata
from simverdict.prepare.idle import refuse_idle_settings
from simverdict.prepare.join import run_parts
from simverdict.prepare.observed import (
    PreparedObservations,
    Unreduced,
    describe,
    hints_from,
    naming,
    without_values,
)
from simverdict.prepare.observed_stream import ObservedStream
from simverdict.prepare.pairing import align
from simverdict.prepare.pairing.layers import Layer, for_layers
from simverdict.prepare.settings import Preparation
from simverdict.prepare.steps.account import Account
from simverdict.prepare.steps.order import STEPS
from simverdict.prepare.steps.planner import Planner
from simverdict.prepare.steps.step import NamedLayer, Side
from simverdict.prepare.steps.target import as_target
from simverdict.prepare.time.aggregate import is_merged_by, settled
from simverdict.readers.formats import Input, open_file
from simverdict.readers.source import Source

Opener = Callable[[Source], Input]


def place_hints(preparation: Preparation) -> Hints:
    """Return whether the settings ask for the places of observed points, and for a track to be one series."""
    # Steps that merge or compare the values of a series must keep the places of a track apart.
    in_one_place = preparation.aggregate or preparation.anomaly or preparation.derive
    return Hints(placed=bool(preparation.regrid), tracks=bool(preparation.regrid) and not in_one_place)


def read_observed(
    source: Source, preparation: Preparation, open_input: Opener = open_file, hints: Hints | None = None
) -> Field:
    """Read the observations, and refuse the settings that can have no effect on them."""
    with open_observed(source, preparation, open_input, hints) as lazy:
        return lazy.whole


@contextmanager
def open_observed(
    source: Source, preparation: Preparation, open_input: Opener = open_file, hints: Hints | None = None
) -> Iterator[LazyField]:
    """Open the observations for reading on demand. A fault in them is raised with their name."""
    given, hints = (
        open_input(source),
        replace(hints or place_hints(preparation), replicates=preparation.compare == "distribution"),
    )
    with naming(_named("The observations", given)), _opened(given, source, hints) as lazy:
        coords, time = lazy.header.coords, lazy.header.coords.axis("time")
        # A ferry's few calls at one place are no weekly mean there.
        merged = coords.scattered and time and time.step and is_merged_by(time, preparation.calendar_period)
        too_sparse = coords.scattered and time and preparation.derive and math.prod(coords.shape) > limits.MAX_VALUES
        if (
            hints.placed
            and not hints.tracks
            and (merged or too_sparse or [axis.role for axis in coords.axes] == ["time"])
        ):
            with _opened(given, source, replace(hints, tracks=True)) as placed:
                _refuse_track(placed.header, preparation)
        refuse_idle_settings(lazy.header, preparation)
        yield lazy


def _refuse_track(observed: Field, preparation: Preparation) -> None:
    """Refuse a track under a setting that would take it for the series of one place."""
    setting = next((name for name in ("aggregate", "anomaly", "derive") if getattr(preparation, name)), None)
    if setting and any(axis.path is not None for axis in observed.coords.axes):
        raise InputError(
            f"It is a track, with each value at a place of its own, so `{setting}` has no series to work on. "
            "Leave that out, and `interpolate` the runs to its times. If it is of fixed sites, name them in `key`."
        )


def sample_observed(
    lazy: LazyField, source: Source, preparation: Preparation, open_input: Opener = open_file
) -> PreparedObservations:
    """Stream open observations once, and return their sample. Raises `NeedsWhole` if they cannot be streamed."""
    stream, layers = ObservedStream(lazy, preparation), _layers(lazy.header.coords, preparation, open_input)
    observed = stream.prepare(*(each.layer if each else None for each in layers))
    return replace(observed, step_stated=source.step is not None, where=dict(source.where or {}))


def prepare_observed(
    field: Field,
    source: Source,
    preparation: Preparation,
    open_input: Opener = open_file,
    of_runs: Sequence[Threshold] = (),
) -> PreparedObservations:
    """Take the observations through the steps, with the mask and weights that the settings name.

    `of_runs` are the thresholds in the runs' sources, any of which makes this a comparison of events.
    """
    preparation = settled(preparation, field)
    mask, weights = _layers(field.coords, preparation, open_input)
    before = Side(
        field,
        preparation,
        field,
        account=Account(field, preparation),
        mask_layer=mask,
        weight_layer=weights,
        stored=field.coords,
    )
    with naming(_named("The observations", open_input(source))):
        kind = categories.kind_of(field, preparation, of_runs)
        categories.refuse_unsuited(kind, field, preparation)
        if kind == "events":
            nodata.refuse_dry_observations(field, mask.layer if mask else None, preparation)
        after = Planner(STEPS).through(before)
        observed = as_target(after)
        if after.unreduced:
            observed = _with_unreduced(observed, before, after)
        if kind:
            observed = categories.observed_as(kind, observed, preparation, of_runs)
    return replace(
        observed,
        doubted_extent=None if kind or mask else nodata.extent_if_in_doubt(field),
        step_stated=source.step is not None,
        where=dict(source.where or {}),
        sheet=source.sheet,
        derived=tuple(name.rpartition(":")[2] for name, _ in preparation.derivations),
    )


def _layers(stored: Coordinates, preparation: Preparation, open_input: Opener) -> list[NamedLayer | None]:
    mask, weights = Source(path=preparation.mask) if preparation.mask else None, preparation.weights_source
    return [
        _layer("mask", mask, open_input(mask), stored, preparation) if mask else None,
        _layer("weights", weights, open_input(weights), stored, preparation) if weights else None,
    ]


def _layer(
    setting: Literal["mask", "weights"], source: Source, given: Input, stored: Coordinates, preparation: Preparation
) -> NamedLayer:
    """Read a mask or weights, and return it with its name for messages."""
    name, hints = _named(f"The `{setting}`", given), hints_from(stored, None, paired=True)
    with naming(name), _opened(given, source, hints) as lazy:
        field = lazy.whole
        coords, _ = align.by_position(field.coords, stored, for_layers(preparation))
    return NamedLayer(name, Layer(setting, replace(field, coords=replace(coords, cell_statistic=None))))


def _named(role: str, given: Input) -> str:
    return f"{role}, {given.label}" if given.label else role


@contextmanager
def _opened(given: Input, source: Source, hints: Hints) -> Iterator[LazyField]:
    if source.columns or source.by or source.rows:
        raise InputError("`columns`, `rows` and `by` make several runs of a file. Choose with `variable` and `where`.")
    try:
        with given:
            parts = run_parts([given.parts(source, hints)], source)
            yield next(parts).open()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"It cannot be opened: {error.strerror}.") from None


def _with_unreduced(final: PreparedObservations, before: Side, after: Side) -> PreparedObservations:
    """Return reduced observations with one account from the file to the result, and what it takes to reduce a run."""
    from simverdict.prepare.quantity.reductions import of_places  # needs xarray, which is slow to import

    points = after.unreduced
    assert points
    account = {reason: size for reason, size in points.account.items() if reason != "usable"}
    if merged := points.values.size - final.values.size:
        account["merged or left out by `derive`"] = merged
    mask, weights = (named.layer if named else None for named in (before.mask_layer, before.weight_layer))
    return replace(
        final,
        variable=points.variable,
        description=describe(before.field),
        account=account | {"usable": final.values.size},
        notes=points.notes,
        as_read=without_values(before.field),
        statistic=points.statistic,
        aggregated=points.aggregated,
        unreduced=Unreduced(points, final.as_read, mask, of_places(weights)),
    )
