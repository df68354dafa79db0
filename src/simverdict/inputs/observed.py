"""The observations, read and prepared once for every job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from simverdict.errors import InputError, StudyError
from simverdict.inputs import align, dates, formats, geometry, timing
from simverdict.inputs.options import Preparation, Source
from simverdict.inputs.sample import Axis, Frame, Hints, Sample
from simverdict.inputs.wording import count, number_text
from simverdict.stats.arrays import Bools, Floats
from simverdict.stats.layout import Layout

MIN_POINTS = 3
_SHOWN_STRETCHES = 3


@dataclass(frozen=True, eq=False)
class Observed:
    values: Floats  # finite, in the layout's order
    layout: Layout
    weights: Floats | None  # positive and averaging 1; None when equal
    compare: Literal["paired", "distribution"]
    variable: str
    units: str | None
    description: str
    account: dict[str, int]  # "read", then what was left out and why, then "usable"
    notes: list[str]
    lattice: Frame  # its cells are left to the layout where they are the same, so as to be stored once
    stored: Frame  # as the file has it
    where: dict[str, list[str]]
    sheet: str | None
    baseline: tuple[Frame, Floats] | None  # under `anomaly`: the baseline's points, and the anomalies there

    @cached_property
    def frame(self) -> Frame:
        """The frame of `values`."""
        return self.lattice if geometry.place_axes(self.lattice) > 1 else replace(self.lattice, cells=self.layout.cells)

    @property
    def _layout_axes(self) -> tuple[Axis, ...]:
        leading = geometry.place_axes(self.lattice)
        if leading <= 1:
            return self.lattice.axes
        name = ", ".join(axis.name for axis in self.lattice.axes[:leading])
        return (Axis(name, "place", self.layout.shape[0]), *self.lattice.axes[leading:])

    @property
    def axis_names(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self._layout_axes)

    def lattice_coordinates(self) -> tuple[np.ndarray, ...]:
        """For each axis of the layout, numbers to plot against. Dates are decimal years."""

        def numbers(axis: Axis) -> Floats:
            if axis.step:
                return dates.decimal_years(axis.coordinates, axis.calendar)
            return axis.coordinates if axis.numeric and axis.role != "place" else np.arange(1.0, axis.size + 1)

        return tuple(map(numbers, self._layout_axes))

    def describe_point(self, i: int) -> str:
        frame = self.frame
        where = np.unravel_index(i if frame.cells is None else frame.cells[i], frame.shape)
        return ", ".join(
            axis.spell(int(at)) if axis.step else f"{axis.name} {axis.spell(int(at))}"
            for axis, at in zip(frame.axes, where, strict=True)
        )

    def describe_gap(self, lacking: Bools) -> str:
        """The points where `lacking` holds, as in "49 years (1901–1949)"."""
        frame, size = self.frame, int(lacking.sum())
        axis = frame.axes[0] if len(frame.axes) == 1 else frame.axis("time")
        noun = "cell" if frame.spatial and not frame.scattered else "point" if frame.keyed else "row"
        if axis is None or not size:
            return count(size, noun)
        along = frame.along(frame.axes.index(axis))
        held, hit = np.unique(along), np.unique(along[lacking])
        breaks = (
            np.flatnonzero(np.diff(np.searchsorted(held, hit)) > 1) if axis.role != "place" else np.arange(size - 1)
        )
        stretches = list(zip(hit[np.append(0, breaks + 1)], hit[np.append(breaks, -1)], strict=True))
        dash = "–" if axis.step == "year" or axis.labels is None else " to "
        shown = [dash.join(dict.fromkeys(map(axis.spell, ends))) for ends in stretches[:_SHOWN_STRETCHES]]
        listed = ", ".join(shown + ["…"] * (len(stretches) > _SHOWN_STRETCHES))
        unit = {"instant": "time", None: noun if len(frame.axes) == 1 else "time"}.get(axis.step, str(axis.step))
        if len(frame.axes) == 1:
            return f"{count(size, unit)} ({listed})"
        return f"{count(size, noun)} in {count(hit.size, unit)} ({listed})"

    def period_without(self, lacking: Bools) -> tuple[str, str] | None:
        """The `period` that keeps most points and none of those where `lacking` holds."""
        axis = self.frame.axis("time")
        if axis is None or not axis.step:
            return None
        along = self.frame.along(self.frame.position("time"))
        held, sizes = np.unique(along, return_counts=True)
        clear = ~np.isin(held, along[lacking])
        stretch = np.cumsum(~clear)
        totals = np.bincount(stretch, sizes * clear)
        if totals.max() < MIN_POINTS:
            return None
        best = held[clear & (stretch == totals.argmax())]
        return axis.spell(best[0]), axis.spell(best[-1])

    def hints(self) -> Hints:
        return _hints_from(self.stored, self.variable, paired=self.compare == "paired")


def _hints_from(stored: Frame, variable: str | None, *, paired: bool) -> Hints:
    key = tuple(axis.name for axis in stored.axes if axis.labels is not None)
    return Hints(variable, None, key, stored.spatial, by_row=paired and not stored.keyed, replicates=not paired)


def load_observed(source: Source, preparation: Preparation) -> Observed:
    with _naming(f"The observations, {source.path}"):
        if source.columns or source.by:
            raise InputError("`columns` and `by` make several runs of a file. Choose with `variable` and `where`.")
        sample = _read(source, Hints(replicates=preparation.compare == "distribution"))
        return _prepare(sample, source, preparation, *_file_layers(preparation))


def observed_from_object(data: Any, preparation: Preparation, *, mask: Any = None, weights: Any = None) -> Observed:
    """`mask` and `weights` are arrays or labelled objects, and take the place of the files that the settings name."""

    def layer(name: str, given: Any, otherwise: _Layer | None) -> _Layer | None:
        return otherwise if given is None else _Layer(name, partial(formats.object_sample, given, paired=True))

    mask_file, weights_file = _file_layers(preparation)
    with _naming("The observations"):
        hints = Hints(replicates=preparation.compare == "distribution")
        sample = formats.object_sample(data, hints, paired=preparation.compare == "paired")
        layers = layer("The `mask`", mask, mask_file), layer("The `weights`", weights, weights_file)
        return _prepare(sample, Source(path="-"), preparation, *layers)


@dataclass(frozen=True)
class _Layer:
    """A mask or weights."""

    name: str
    read: Callable[[Hints], Sample]

    def at(self, points: Frame, stored: Frame, preparation: Preparation) -> Floats:
        # A mask holds classes, which must not be interpolated.
        settings = Preparation(compare="paired", align=preparation.align, regrid=preparation.regrid and "nearest")
        with _naming(self.name):
            sample = self.read(_hints_from(stored, None, paired=True))
            frame, _ = align.by_position(sample.frame, stored, settings)
            return align.pair(points, frame, settings, broadcast=True).take(sample.values)


def _file_layers(preparation: Preparation) -> tuple[_Layer | None, _Layer | None]:
    def layer(setting: str, path: str | None) -> _Layer | None:
        return _Layer(f"The `{setting}`, {path}", partial(_read, Source(path=path))) if path else None

    weights = None if preparation.weights in ("auto", "none") else preparation.weights
    return layer("mask", preparation.mask), layer("weights", weights)


@contextmanager
def _naming(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise StudyError(f"{what}: {error}") from None


def _read(source: Source, hints: Hints) -> Sample:
    try:
        return next(part.load() for part in formats.file_parts(Path(source.path), source, hints))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"It cannot be opened: {error.strerror}.") from None


class _Account:
    """Counts what each step takes from the values, so that the counts add up."""

    def __init__(self, sample: Sample) -> None:
        self.left = sample.values.size + sample.repeated
        self.counts = {"read": self.left}
        self.lose("repeated", sample.repeated)
        self.after("missing", sample.values)

    def lose(self, reason: str, size: int) -> None:
        if size:
            self.counts[reason] = size
            self.left -= size

    def after(self, reason: str, values: Floats) -> None:
        self.lose(reason, self.left - int(np.count_nonzero(~np.isnan(values))))


def _prepare(
    sample: Sample, source: Source, preparation: Preparation, mask: _Layer | None, weights: _Layer | None
) -> Observed:
    account = _Account(sample)
    frame, values, baseline = _along_time(*geometry.arranged(sample.frame, sample.values), preparation, account)
    frame, values = _only(~np.isnan(values), frame, values)
    if mask and values.size:
        flags = mask.at(frame, sample.frame, preparation)
        frame, values = _only((flags != 0) & ~np.isnan(flags), frame, values)
        account.after("masked", values)
    notes, sizes = list(sample.notes), None
    if weights and values.size:
        sizes = weights.at(frame, sample.frame, preparation)
        if (sizes < 0).any():
            raise StudyError(f"{weights.name}: It holds {np.nanmin(sizes):g}, but a weight cannot be negative.")
        (frame, values), sizes = _only(sizes > 0, frame, values), sizes[sizes > 0]
        account.after("without weight", values)
    elif preparation.weights == "auto" and (sizes := geometry.cell_areas(frame)) is not None:
        notes.append("Cells are weighted by their area.")
    _check_usable(values, account.counts)
    layout = geometry.layout_of(frame)
    paired = preparation.compare == "paired" or (preparation.compare == "auto" and frame.keyed)
    return Observed(
        values=values,
        layout=layout,
        weights=geometry.averaging_one(sizes),
        compare="paired" if paired else "distribution",
        variable=sample.variable,
        units=sample.units,
        description=describe(sample),
        account=account.counts | {"usable": values.size},
        notes=notes,
        lattice=frame if geometry.place_axes(frame) > 1 else replace(frame, cells=None),
        stored=sample.frame,
        where=dict(source.where or {}),
        sheet=source.sheet,
        baseline=baseline,
    )


def describe(sample: Sample) -> str:
    points = sample.frame.describe()
    link = ", by" if points.startswith("`") else ":"  # a key's name straight after the column's would run into it
    return f"Read as {sample.origin}{f', in {sample.units}' if sample.units else ''}{link} {points}."


def _only(keep: Bools, frame: Frame, values: Floats) -> tuple[Frame, Floats]:
    return (frame, values) if keep.all() else (frame.subset(keep), values[keep])


def _along_time(
    frame: Frame, values: Floats, preparation: Preparation, account: _Account
) -> tuple[Frame, Floats, tuple[Frame, Floats] | None]:
    means = timing.means(frame, preparation.aggregate) if preparation.aggregate else None
    if means:
        frame, values = means.frame, means.of(values)
        averaged = int(means.sizes()[~np.isnan(values)].sum())
        account.lose(f"in a partly covered {preparation.aggregate}", account.left - averaged)
        account.after("merged into means", values)
    baseline = None
    if preparation.anomaly:
        values = timing.anomalies(frame, preparation.anomaly)(values)
        account.after("without a baseline", values)
        baseline = _only(timing.in_span(frame, preparation.anomaly) & ~np.isnan(values), frame, values)
    if preparation.period:
        frame, values = timing.within(frame, values, preparation.period, wholly=means is not None)
        account.after("outside the period", values)
    return frame, values, baseline


def _check_usable(values: Floats, counts: dict[str, int]) -> None:
    if values.size < MIN_POINTS:
        told = ", ".join(f"{size:,} {reason}" for reason, size in counts.items())
        raise InputError(f"It has {count(values.size, 'usable value')} ({told}), and at least {MIN_POINTS} are needed.")
    if values.min() == values.max():
        raise InputError(
            f"It is constant: all {values.size:,} values are {number_text(values[0])}. There is nothing for a run to "
            "match but one number. Check `variable`."
        )
