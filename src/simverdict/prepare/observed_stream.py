"""Observations as a stream of slabs, each with its weights."""

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simverdict.data import geometry, limits
from simverdict.data.arrays import Bools, Floats
from simverdict.data.field import LazyField, flagged_in
from simverdict.data.selection import Selection, shape_of, window
from simverdict.errors import StudyError
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.pairing.layers import Layer
from simverdict.prepare.sample import Bits, Streamed, pick_sample
from simverdict.prepare.settings import Preparation
from simverdict.prepare.steps import points
from simverdict.prepare.steps.account import FLAGGED, Account
from simverdict.prepare.steps.order import STEPS
from simverdict.prepare.steps.planner import NeedsWhole, Planner
from simverdict.prepare.steps.step import Side
from simverdict.prepare.steps.target import as_target
from simverdict.prepare.time.aggregate import settled

SLAB_POINTS = 1 << 21  # few enough for the processor's cache to help


class ObservedSlab(NamedTuple):
    """The prepared observations of one selection, flat."""

    where: Selection
    values: Floats
    weights: Floats | None  # not scaled to any mean
    usable: Bools | None  # None if all are


class _Layers(NamedTuple):
    weights: Floats | None
    inside: Bools | None  # the mask
    weighted: Bools | None  # where the weight is not zero


class ObservedStream:
    """Takes a lazy field of observations through the steps, and gives it a slab at a time."""

    def __init__(self, source: LazyField, preparation: Preparation) -> None:
        header = source.header
        self._preparation = preparation = settled(preparation, header)
        slab_values = limits.slab_values(preparation.memory_bytes)
        # Which points count is settled for each slab, since a mask of them all is as large as the values.
        planner = Planner(STEPS[: STEPS.index(points.mask)], slab_values)
        self._stream = planner.stream(Side(header, preparation, header, stored=header.coords), source)
        coords = self._stream.side.coords
        if (
            coords.cells is not None
            or not coords.space
            or len(coords.axes) < 2
            or coords.axis("place")
            or header.circular
        ):
            raise NeedsWhole
        # A slab holds whole chunks of the file if it can, and its source must fit too.
        per_time, shrinks = math.prod(coords.shape[1:]), max(header.coords.size // coords.size, 1)
        chunk = max(source.chunk // shrinks, 1) * per_time
        self._slab_values = min(max(SLAB_POINTS // shrinks // chunk, 1) * chunk, max(2 * slab_values // shrinks, 1))
        self._latest: tuple[Selection, _Layers] | None = None

    def prepare(self, mask: Layer | None, weights: Layer | None) -> PreparedObservations:
        """Read the observations once, and return their sample, which knows what it stands for."""
        coords = self._stream.side.coords
        plane = replace(coords, axes=coords.space)
        is_map = mask is not None and len(mask.field.coords.axes) == len(mask.field.coords.space)
        picks = pick_sample(coords, mask.at(plane, self._preparation) != 0 if mask and is_map else None)
        usable = np.zeros((1, *coords.shape[1:-1], -(-coords.shape[-1] // 8)), np.uint8)
        record = Streamed(coords, picks, self._slab_values, usable, np.zeros(0, np.int64), mask, weights)
        sample, sizes = np.full((2, *(each.size for each in picks)), np.nan)
        lost, checksums = Counter[str](), []
        for where in record.slabs():
            values, (own, inside, weighted) = self._stream.read(where), self._layers(record, where)
            checksums.append(_checksum(values))
            keep, left = ~np.isnan(values), values.size
            for reason, layer in ("missing", None), ("masked", inside), ("without weight", weighted):
                keep = keep if layer is None else keep & layer
                lost[reason] += left - (left := int(np.count_nonzero(keep)))
            usable = _with_slab(usable, where, np.packbits(keep.reshape(shape_of(where)), axis=-1), coords.shape[0])
            record.take_sample(values if left == values.size else np.where(keep, values, np.nan), where, sample)
            if own is not None:
                record.take_sample(own, where, sizes)
        record = replace(record, stored_usable=usable, checksums=np.array(checksums))
        return self._sampled(record, sample.ravel(), sizes.ravel(), +lost)

    def slab(self, record: Streamed, number: int, where: Selection, times: slice) -> ObservedSlab:
        """Read one of the record's slabs. Only its points in a range of the first axis are usable."""
        values, shape = self._stream.read(where), shape_of(where)
        if _checksum(values) != record.checksums[number]:
            raise StudyError("The observations changed while the study was running. Run it again.")
        bits, weights = record.usable[where[:-1]], self._layers(record, where).weights
        is_inside = times.start <= where[0].start and where[0].stop <= times.stop
        if is_inside and np.bitwise_count(bits).sum() == values.size:
            return ObservedSlab(where, values, weights, None)
        usable = np.unpackbits(bits, axis=-1, count=shape[-1]).view(bool)
        usable[: max(times.start - where[0].start, 0)] = usable[times.stop - where[0].start :] = False
        return ObservedSlab(where, values, weights, usable.reshape(-1))

    def _layers(self, record: Streamed, where: Selection) -> _Layers:
        """Return the mask and the weights in a selection. Those without time serve the next selection too."""
        key = (slice(0, shape_of(where)[0]), *where[1:]) if record.layers_last else where
        if self._latest is None or self._latest[0] != key:
            coords, preparation = window(record.coords, where), self._preparation
            inside, weights = (each.at(coords, preparation) if each else None for each in (record.mask, record.weights))
            if weights is None and preparation.weights == "auto":
                weights = geometry.cell_areas(coords)
            self._latest = key, _Layers(weights, *(None if each is None else each != 0 for each in (inside, weights)))
        return self._latest[1]

    def _sampled(self, record: Streamed, values: Floats, sizes: Floats, lost: Counter[str]) -> PreparedObservations:
        held, side = ~np.isnan(values), self._stream.side
        weighted = not np.isnan(sizes).all()
        if weighted and not record.weights:
            side = replace(
                side, field=replace(side.field, notes=(*side.field.notes, "Cells are weighted by their area."))
            )
        side = side.holding(record.sample_coords.subset(held), values[held], weights=sizes[held] if weighted else None)
        observed = as_target(replace(side, account=Account(side.field, self._preparation)))
        read, size = side.observed.coords.size, record.coords.size
        if flagged := min(flagged_in(side.field.notes), lost["missing"]) if read == size else 0:
            lost = Counter({FLAGGED: flagged}) + (lost - Counter(missing=flagged))
        account = {"read": read, **({"merged or outside the period": read - size} if read > size else {}), **lost}
        return replace(observed, account=account | {"usable": size - lost.total()}, streamed=record)


def _with_slab(usable: Bits, where: Selection, own: Bits, length: int) -> Bits:
    """Add the next slab's usable points. One time stands for all `length` of them, until another differs."""
    if len(usable) < length:
        first = usable[(slice(None), *where[1:-1])]
        if where[0].start == 0:
            first[:] = own[:1]
        if (own == first).all():
            return usable
        usable = usable.repeat(length, axis=0)
    usable[where[:-1]] = own
    return usable


def _checksum(values: Floats) -> int:
    return int(np.ascontiguousarray(values).view(kind := f"i{values.itemsize}").sum(dtype=kind))
