"""Targets that are too large to hold: when they are streamed, and summing a run over all their points."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from simverdict.data import limits
from simverdict.data.arrays import Bools, Floats, Where, part, weighted_mean
from simverdict.data.field import LazyField
from simverdict.data.selection import Selection, shape_of, size_of, tiles
from simverdict.errors import InputError, StudyError
from simverdict.measures.comparisons import Member
from simverdict.measures.errors import mae
from simverdict.measures.registry import Measure
from simverdict.measures.streamed import StreamedSums
from simverdict.measures.sums import Slab, Sums, weight
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.observed_steps import Opener, open_observed, sample_observed
from simverdict.prepare.observed_stream import ObservedSlab, ObservedStream
from simverdict.prepare.runs import Fault, RunStream
from simverdict.prepare.sample import Bits
from simverdict.prepare.steps.planner import NeedsWhole
from simverdict.ranking.scoring.run import PLAIN, Run, blow_up
from simverdict.ranking.scoring.stretches import Stretch, StretchSums, Summer
from simverdict.ranking.scoring.target import Group
from simverdict.readers.source import Source
from simverdict.study.ranking import TargetSettings
from simverdict.uncertainty.blocks import POINTS_PER_PIECE, Piece
from simverdict.uncertainty.tiling import MOST_BLOCKS, Labels, tile

STRETCH_VALUES = 1 << 24
# Any other setting needs the observations whole, so a new one is safe until it is listed here.
STREAMABLE = {
    *(
        "observed",
        "simulations",
        "references",
        "variable",
        "key",
        "parameters",
        "replicates",
        "kind",
        "results",
        "cache",
    ),
    *("batch_size", "memory", "seed", "confidence", "margin", "min_coverage", "true_zero", "validity", "weight"),
    *("periods", "rank_on", "combine", "site_coordinates", "align", "regrid", "interpolate", "period", "aggregate"),
    *("statistic", "mask", "weights", "space", "fill"),
}


def sample_if_large(
    lazy: LazyField, source: Source, study: TargetSettings, measures: Mapping[str, Measure], open_input: Opener
) -> PreparedObservations | None:
    """Return the sample of observations that need more than `memory`; None if they are to be held whole.

    What cannot be streamed is refused if `memory` was given, and otherwise held up to the limit on values.
    """
    size = lazy.header.coords.size
    if lazy.fetch is None or limits.memory_for(size) <= study.memory_bytes:
        return None
    thresholds = [each.threshold for each in (source, *study.sources)]
    may_be_categories = lazy.header.meanings or lazy.header.has_colour_table or any(thresholds)
    if (obstacle := "A comparison of events or classes" if may_be_categories else _obstacle(study, measures)) is None:
        try:
            return sample_observed(lazy, source, study.preparation, open_input)
        except NeedsWhole:
            obstacle = "Anything but a grid or mesh of plain numbers"
    if study.memory is None and size <= limits.MAX_VALUES:
        return None
    raise InputError(needs_memory(obstacle, size))


def needs_memory(obstacle: str, size: int) -> str:
    """Say that observations of this size must be held whole, and what to do."""
    remedy = f"Set `memory: {-(-limits.memory_for(size) // 10**9)}GB`, or crop"
    if size > limits.MAX_VALUES:
        remedy = f"No `memory` holds over {limits.MAX_VALUES:,}, so crop"
    return f"{obstacle} needs all {size:,} observed values at once, which take more than `memory`. {remedy} the data."


def _obstacle(study: TargetSettings, measures: Mapping[str, Measure]) -> str | None:
    """Name a setting that needs the observations whole, if there is one."""
    ranks_whole = study.rank_by in measures and measures[study.rank_by].whole
    allowed = {"compare": study.compare == "paired", "transform": study.transform == "none", "rank_by": not ranks_whole}
    for name, field in type(study).model_fields.items():
        if name not in STREAMABLE and getattr(study, name) != field.default and not allowed.get(name):
            return f"`{name}`"
    others = {
        "A measure of your own": any(each.own for each in measures.values()),
        "`uncertainty`": study.observed.uncertainty,
        "`interval`": any(each.interval for each in study.sources),
        "A run with members": any(each.member or study.pattern(each).member for each in study.sources),
    }
    return next((name for name, is_used in others.items() if is_used), None)


class _OfTheRun(Exception):
    """Carries a run's fault out past the open observations, which would take it for their own."""


class GroupStream:
    """Sums runs over all the points of one group of streamed observations, reading both sides a slab at a time."""

    def __init__(
        self, group: Group, number: int, study: TargetSettings, measures: Mapping[str, Measure], open_input: Opener
    ) -> None:
        assert group.observed.streamed
        self._group, self._record, self._study, self._open = group, group.observed.streamed, study, open_input
        adding = (each for each in measures.values() if each.needs is None and "paired" in each.compares)
        self._number = number
        self._statistics = list(dict.fromkeys([weight, *(at for each in adding for at in each.statistics)]))
        self._latest: tuple[object, Where, Piece | None] = None, slice(None), None
        self._origin = float(weighted_mean(group.observed.values, group.observed.weights))

    def summed(self, run: Run, shared_gaps: bytes | None, summer: Summer) -> Run | Fault:
        """Return a run at the group, with its sums over the points outside the `shared_gaps` that it has."""
        if not run.is_plain:
            raise StudyError(needs_memory("A run with members", self._record.coords.size))
        assert run.facts.stream
        points, values = self._group.point_set, run.members[PLAIN].values[self._group.points]
        present = values[~np.isnan(values)]
        origin = float(present[0] if present.size and not np.ptp(present) else present.mean() if present.size else 0)
        try:
            sums, lacking = self._scan(run, origin, shared_gaps, summer)
        except _OfTheRun as wrapped:
            if not isinstance(error := wrapped.args[0], InputError):
                raise error from None
            return Fault(run.part, str(error))
        # Beside a value that blew up, no other adds anything to the sum of absolute errors.
        extreme = sums.sums[mae.statistics[0]].sum() * max(sums.points, 1) / max(sums.sums[weight].sum(), 1e-300)
        if reason := blow_up(np.array([extreme]), np.abs(self._group.observed.values).max()):
            return Fault(run.part, reason)
        gaps, impossible = points.as_gaps(lacking), b""
        if (times := run.facts.stream.impossible) is not None:
            usable = self._record.usable[points.times]
            impossible = points.as_gaps((usable.T * times[points.times]).T.reshape(-1))
        member, lacks = Member(values, streamed=sums), np.isnan(values)
        return Run(
            replace(run.facts, stream=None), {PLAIN: member}, {}, lacks if lacks.any() else None, (gaps, impossible)
        )

    def _scan(self, run: Run, origin: float, shared_gaps: bytes | None, summer: Summer) -> tuple[StreamedSums, Bits]:
        """Return a run's sums, and the points that it lacks. Stretches are added in order, whoever sums them."""
        assert run.facts.stream
        study, points, usable = self._study, self._group.point_set, self._record.usable
        lacking, unshared = np.zeros(usable.shape, np.uint8), None
        if shared_gaps:
            unshared = np.zeros(usable.shape, np.uint8)
            unshared[points.times] = points.of(shared_gaps).reshape(usable[points.times].shape)
        total, size = np.zeros((len(self._statistics), 1, MOST_BLOCKS)), 0
        with open_observed(study.completed(study.observed), study.preparation, self._open) as lazy:
            observed = ObservedStream(lazy, study.preparation)
            for number, slabs in enumerate(self._stretches()):
                read = (observed.slab(self._record, *each, points.times) for each in slabs)
                sum_up = partial(self._sum_up, read, run.facts.stream, origin, unshared)
                values = sum(size_of(where) for _, where in slabs)
                if found := summer(Stretch(run.part, self._number, number, values, sum_up)):
                    total, size = total + found.sums, size + found.points
                    for (_, where), own in zip(slabs, found.lacking, strict=True):
                        if own is not None:
                            lacking[where[:-1]] = own
        sums = Sums(zip(self._statistics, total, strict=True))
        return StreamedSums(sums, size, origin, self._origin), lacking[points.times].reshape(-1)

    def _stretches(self) -> list[list[tuple[int, Selection]]]:
        """Return the slabs that reach into the group, each with its number, in stretches."""
        times, height = self._group.point_set.times, max(STRETCH_VALUES // self._record.slab_values, 1)
        slabs = enumerate(self._record.slabs())
        own = [(number, at) for number, at in slabs if at[0].stop > times.start and at[0].start < times.stop]
        return [own[start : start + height] for start in range(0, len(own), height)]

    @np.errstate(all="ignore")  # a run that blew up is refused afterwards
    def _sum_up(
        self, slabs: Iterable[ObservedSlab], stream: RunStream, origin: float, unshared: Bits | None
    ) -> StretchSums:
        total = Sums(dict.fromkeys(self._statistics, np.zeros((1, MOST_BLOCKS))))
        size, lacking = 0, list[Bits | None]()
        for slab in slabs:
            try:
                values, keep, shape = stream.read(slab.where), slab.usable, shape_of(slab.where)
            except (InputError, OSError) as error:
                raise _OfTheRun(error) from None
            lacking.append(None)
            if np.isnan(values.max()):
                absent = np.isnan(values) if keep is None else np.isnan(values) & keep
                lacking[-1] = np.packbits(absent.reshape(shape), axis=-1) if absent.any() else None
                keep = ~absent if keep is None else keep & ~absent
            if unshared is not None:
                shared = np.unpackbits(~unshared[slab.where[:-1]], axis=-1, count=shape[-1]).view(bool).reshape(-1)
                keep = shared if keep is None else keep & shared
            for piece in self._pieces(slab, values, keep, origin):
                total += Sums.of(piece, total)
                size += piece.run.size
        return StretchSums(np.array(list(total.values())), size, lacking)

    def _pieces(self, slab: ObservedSlab, values: Floats, keep: Bools | None, origin: float) -> Iterator[Slab]:
        """Yield the points to `keep`, about a map at a time."""
        origins, start = (np.array([origin]), np.array([self._origin])), 0
        for where in tiles(slab.where, max(size_of(slab.where[1:]), POINTS_PER_PIECE)):
            own = slice(start, start := start + size_of(where))
            at, piece = self._cut(where, slab, own, None if keep is None else keep[own])
            if piece:
                yield Slab(piece, values[own][at][None], origins[0], slab.values[own][at][None], origins[1])

    def _cut(self, where: Selection, slab: ObservedSlab, own: slice, keep: Bools | None) -> tuple[Where, Piece | None]:
        """Return the points to `keep` of a part of a slab, and their piece. Most parts have those of the one before."""
        nearest = [picks[along] for picks, along in zip(self._record.nearest_picks, where, strict=True)]
        labels = self._tiles.take(nearest[0], axis=0)  # each point has that of the nearest point of the sample
        place = where[1:] if self._record.layers_last else where
        key = place, labels.tobytes(), None if keep is None else keep.tobytes()
        if key != self._latest[0]:
            for axis, picks in enumerate(nearest[1:], 1):
                labels = labels.take(picks, axis=axis)
            at: Where = slice(None) if keep is None else np.flatnonzero(keep)
            labels, weights = labels.reshape(-1)[at], part(part(slab.weights, own), at)
            self._latest = key, at, Piece.of(slice(None), labels, weights, MOST_BLOCKS) if labels.size else None
        return self._latest[1:]

    @cached_property
    def _tiles(self) -> Labels:
        """The tile of each point of the sample's lattice. One that has no value takes that of the nearest that has."""
        coords = self._group.observed.coords
        labels, empty = np.zeros(coords.shape, np.uint8), np.ones(coords.shape, bool)
        labels.reshape(-1)[coords.flat_cells()] = tile(self._group.observed.layout, self._group.observed.weights).labels
        empty.reshape(-1)[coords.flat_cells()] = False
        if not empty.any():
            return labels
        from scipy.ndimage import distance_transform_edt

        return labels[tuple(distance_transform_edt(empty, return_distances=False, return_indices=True))]
