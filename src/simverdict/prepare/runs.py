"""Runs, read and lined up with the observations."""

import dataclasses
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from simverdict.data import dates, geometry, units
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import Axis, Coordinates, Field, Part
from simverdict.data.layout import Layout
from simverdict.errors import InputError
from simverdict.prepare.chain import Chain, measured, only, settled
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.pairing import align, interpolate
from simverdict.prepare.pairing.matching import check_meaning, check_slices, check_steps
from simverdict.prepare.quantity import angles
from simverdict.prepare.settings import Preparation
from simverdict.prepare.step import Step
from simverdict.prepare.time import periods
from simverdict.prepare.zeros import odd_zeros

_FLIP_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class PreparedRun:
    part: str | None  # the column or `by` value; None when the file is one run
    values: Floats  # aligned: at the observed points, NaN where lacking. Otherwise its own finite values.
    aligned: bool
    layout: Layout | None = None
    weights: Floats | None = None
    notes: tuple[str, ...] = ()
    units: str | None = None  # its own, where the observations state none to convert them to
    impossible: Bools | None = None  # the observed points whose dates its calendar does not have
    read_units: str | None = None
    time: Axis | None = None  # as it was read
    parameters: dict[str, float | str] = dataclasses.field(default_factory=dict)  # where its file holds them


@dataclass(frozen=True)
class Fault:
    part: str | None  # None for the whole file
    reason: str


@dataclass(frozen=True)
class _Route:
    """All that is done to the runs on the same coordinates, worked out once."""

    chain: Chain
    pairing: align.Pairing | None = None
    notes: tuple[str, ...] = ()
    impossible: Bools | None = None


class RunPreparer:
    def __init__(self, observed: PreparedObservations, preparation: Preparation) -> None:
        self.observed, self.preparation = observed, settled(preparation, observed.as_read)
        # Coordinates are told apart by identity. Readers hand out the same one for the same key or grid.
        remember = lru_cache(maxsize=4 if observed.values.size < 10**6 else 1)
        self._placed, self._route = remember(self._place), remember(self._find_route)
        self._reducer = None
        if observed.unreduced:
            from simverdict.prepare.reduced_runs import Reducer  # needs xarray, which is slow to import

            self._reducer = Reducer(observed, preparation, RunPreparer)

    def prepare(self, part: Part) -> PreparedRun | Fault:
        """Read a part and take it through the steps. A fault in its content is returned, not raised."""
        try:
            return self.lined_up(part.name, part.load())
        except InputError as error:
            return Fault(part.name, str(error))

    def line_up(self, name: str | None, field: Field) -> PreparedRun | Fault:
        """Prepare a field that is in memory. It is left as it is, and the result may be a view of its values."""
        return self.prepare(Part(name, field.variable, lambda: field))

    def lined_up(self, name: str | None, read: Field) -> PreparedRun:
        if _all_missing(read.values):
            raise InputError(f"All {read.values.size:,} of its values are missing.")
        if self.preparation.align == "coordinates":
            check_meaning(self.observed.as_read, read, self.preparation.aggregate)
        if self._reducer:
            return self._reducer.run(name, read)
        observed, circular = self.observed, self._circular(read)
        placed, notes = (placement := self._placed(read.coords)) or (read.coords, ())
        field = measured(
            read if placed is read.coords else replace(read, coords=placed), self.preparation, observed.as_read
        )
        route = self._route(field.coords, placement is not None)
        values, layout, weights = route.chain.apply(field.values, circular=circular), None, None
        if route.pairing:
            values = self._aligned(read.coords, route, values, circular)
        else:
            values, layout, weights = self._unaligned(route.chain, values)
        notes = field.notes + notes + route.notes
        if zeros := odd_zeros(values, observed.values):
            notes += (f"It has {zeros}",)
        left_in = None if observed.as_read.units else field.units
        time = placed.axis("time")
        return PreparedRun(
            name, values, layout is None, layout, weights, notes, left_in, route.impossible, read.units, time
        )

    def _circular(self, field: Field) -> float | None:
        """The period of the angles, in the observed units. Either side may say that they are angles."""
        observed = self.observed.as_read
        if observed.circular or not field.circular:
            return observed.circular
        if self.observed.aggregated:
            raise InputError(
                "It holds angles, but the observations were averaged as if they did not. Give them `circular`."
            )
        return float(units.convert(np.array([field.circular]), field.units, observed.units)[0][0])

    def _place(self, coords: Coordinates) -> tuple[Coordinates, tuple[str, ...]] | None:
        """The run's coordinates, or the observed ones where it has none. None if its points cannot be paired."""
        stored = self.observed.stored
        if self.observed.compare == "paired":
            if self.preparation.align == "coordinates":
                check_slices(stored, coords)
            return align.by_position(coords, stored, self.preparation)
        if coords.spatial and stored.spatial:  # grids are lined up if they can be, so that both cover the same cells
            with suppress(InputError):
                return align.by_position(coords, stored, self.preparation)
        return None

    def _find_route(self, coords: Coordinates, pairable: bool) -> _Route:
        observed, chain = self.observed, Chain.along_time(coords, self.preparation, self.observed.stored.axis("time"))
        if pairable:
            try:
                pairing = interpolate.pair(observed.coords, chain.coords, self.preparation)
                if observed.baseline:
                    pairing = self._on_common_baseline(pairing, chain.coords, *observed.baseline)
                return _Route(chain, pairing, pairing.notes, _impossible(observed.coords, chain.coords))
            except InputError:
                if observed.compare == "paired":
                    raise
        ours, theirs = observed.coords.axis("time"), chain.coords.axis("time")
        if ours and theirs and {ours.step, theirs.step} & {"month", "quarter", "year"}:
            check_steps(ours, theirs)
        return self._with_footprint(chain) if coords.spatial and observed.coords.spatial else _Route(chain)

    def _on_common_baseline(
        self, pairing: align.Pairing, coords: Coordinates, baseline: Coordinates, anomalies: Floats
    ) -> align.Pairing:
        """Take both sides' baselines over the dates that both have, or a gap in either would pass for a bias."""
        at_baseline = interpolate.pair(baseline, coords, self.preparation).take
        means_of = periods.series_means(baseline, self.observed.coords)
        return replace(pairing, take=lambda values: pairing.take(values) - means_of(at_baseline(values) - anomalies))

    def _with_footprint(self, chain: Chain) -> _Route:
        """A run on the observed grid, but of other times, is still compared over the observed cells alone."""
        coords = self.observed.coords
        note = "It is on another grid, so all its cells count, wherever the observations are missing or masked."
        if coords.scattered:
            return _Route(chain)
        plane = replace(coords, axes=coords.plane, cells=None)
        footprint = np.full(plane.size, np.nan)
        footprint[coords.flat_cells() % plane.size] = 0
        try:
            offsets = align.pair(chain.coords, plane, Preparation(compare="distribution"), broadcast=True).take(
                footprint
            )
        except InputError:
            return _Route(chain, notes=(note,))
        return _Route(chain.then(Step(chain.coords, lambda values: values + offsets, "masked")))

    def _aligned(self, coords: Coordinates, route: _Route, values: Floats, circular: float | None) -> Floats:
        assert route.pairing
        mixes = self.preparation.interpolate or self.preparation.regrid
        taken = angles.averaged(route.pairing.take, values, circular if mixes else None)
        if _all_missing(taken):
            partly = f": no {self.preparation.aggregate} is wholly covered" if _all_missing(values) else ""
            raise InputError(f"It has no value at any observed point{partly}.")
        unsure = coords.spatial and coords.placed != self.observed.stored.placed and not coords.tabular
        if unsure and self.preparation.align == "coordinates" and self.observed.compare == "paired":
            flipped = np.flip(values.reshape(route.chain.coords.shape), route.chain.coords.position("row"))
            if self._likeness(route.pairing.take(flipped.reshape(-1))) > max(0.5, self._likeness(taken) + 0.1):
                raise InputError(
                    "Only one side has coordinates, and this run fits the observations far better upside down, so its "
                    "rows may run the other way. Flip it, or set `align: position` to pair the rows as they are stored."
                )
        paired = self.observed.compare == "paired"
        return angles.beside(self.observed.values, taken, circular) if circular and paired else taken

    def _likeness(self, values: Floats) -> float:
        """The correlation with the observations, less the share of them that the run lacks."""
        some = slice(None, None, max(1, values.size // _FLIP_POINTS))
        present = ~np.isnan(values[some])
        run, observed = values[some][present], self.observed.values[some][present]
        varied = run.size > 2 and np.ptp(run) > 0 and np.ptp(observed) > 0
        return float(np.corrcoef(run, observed)[0, 1] - 1 + present.mean()) if varied else -1

    def _unaligned(self, chain: Chain, values: Floats) -> tuple[Floats, Layout, Floats | None]:
        coords, values = chain.own_points(values, self.preparation)
        if (weights := self._weights_at(coords) if values.size else None) is not None:
            (coords, values), weights = only(weights > 0, coords, values), weights[weights > 0]
        if not values.size:
            raise InputError("None of its values is left after `period`, `aggregate` and the observed mask or weights.")
        return values, geometry.layout_of(coords), geometry.averaging_one(weights)

    def _weights_at(self, coords: Coordinates) -> Floats | None:
        """A weighted distribution is not the unweighted one, so weights apply to both sides or the run is set aside."""
        if layer := self.observed.weight_layer:
            try:
                if not (coords.keyed and layer.field.coords.keyed):
                    raise InputError("Without a key or coordinates on both sides, nothing says which weight is whose.")
                return layer.at(coords, self.preparation)
            except InputError as error:
                raise InputError(
                    f"The `weights` apply to the observations, but cannot be put on its points. The weights: {error}"
                ) from None
        areas = None if self.preparation.weights == "none" else geometry.cell_areas(coords)
        if areas is None and self.observed.weights is not None and not coords.located:
            raise InputError(
                "The observed cells are weighted by their area, but it has no coordinates from which to find its own. "
                "Give it coordinates, or set `weights: none`."
            )
        return areas


def _impossible(observed: Coordinates, coords: Coordinates) -> Bools | None:
    ours, theirs = observed.axis("time"), coords.axis("time")
    if not (ours and theirs) or ours.calendar == theirs.calendar or ours.step not in ("instant", "day"):
        return None
    lacked = dates.lacked_by(theirs.calendar, ours.coordinates)
    return lacked[observed.along(observed.position("time"))] if lacked.any() else None


def _all_missing(values: Floats) -> bool:
    return bool(np.isnan(values[0]) and np.isnan(values[values.size // 2]) and np.isnan(values).all())
