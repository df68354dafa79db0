"""One axis of a plot, or a scale of colours: its limits, its label, and its ticks, all in the data's units."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import FuncNorm
from matplotlib.scale import FuncScale
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from simverdict.data.arrays import Floats
from simverdict.data.numbers import briefly, in_steps
from simverdict.regression.transform import Transform
from simverdict.report.layout import has_room, length_of, shortened, width_of
from simverdict.report.ruler import Ruler

LINEAR, LOGARITHMIC = Transform(), Transform("log", floor=1e-150)
LONGEST_NAME = 1.5  # inches


@dataclass(frozen=True)
class AxisScale:
    """The limits, label and transform of an axis or a colour scale."""

    low: float
    high: float
    label: str = ""
    transform: Transform = LINEAR
    named: dict[str, float] = field(default_factory=dict)  # ticks to choose from, in place of numbers
    whole: bool = False  # a count or a year, which has no ticks between whole numbers

    @classmethod
    def over(cls, *values: ArrayLike, pad: float = 0.05, **facts: Any) -> "AxisScale":
        """Return a scale that is just wide enough for all the finite values."""
        joined = np.concatenate([np.ravel(each) for each in values]).astype(float)
        joined = joined[np.isfinite(joined)]
        span = np.array([joined.min(), joined.max()]) if joined.size else np.zeros(2)
        if span[1] - span[0] <= 1e-13 * abs(span[0]):
            span += np.array([-1, 1]) * (abs(span[0]) / 10 or 1)
        tight = cls(*span, **facts)
        ends = tight.forward(span)
        return cls(*tight.inverse(ends + pad * np.ptp(ends) * np.array([-1, 1])), **facts)

    def forward(self, values: ArrayLike) -> Floats:
        """Transform values to their places along the axis."""
        return self.transform.apply(np.asarray(values, dtype=float).ravel()).reshape(np.shape(values))

    def inverse(self, places: Any) -> Floats:
        """Return the values at places along the axis, from a table that stays finite where a transform is bounded."""
        if self.transform == LINEAR:
            return places
        sizes = max(abs(self.low), abs(self.high)) * np.geomspace(1e-60, 1e6, 4000)
        near = self.low + (self.high - self.low) * np.linspace(-1, 2, 1501)
        values = np.sort(np.r_[-sizes, sizes, near])
        return np.interp(places, self.forward(values), values)

    @property
    def norm(self) -> FuncNorm:
        """The matplotlib norm that maps this scale onto 0 to 1."""
        return FuncNorm((self.forward, self.inverse), self.low, self.high)

    def near(self, values: Floats) -> Floats:
        """Clip values that lie far outside the limits, as SVG viewers garble huge numbers."""
        if self.transform == LOGARITHMIC:
            return np.clip(values, self.low / 20, self.high * 20)
        return np.clip(values, self.low - 20 * (self.high - self.low), self.high + 20 * (self.high - self.low))

    def set_on(self, axis: Axis) -> None:
        """Give an axis these limits, this label, and as many ticks as it has room for."""
        name = "x" if isinstance(axis, XAxis) else "y"
        if self.transform != LINEAR:
            axis.axes.set(**{f"{name}scale": FuncScale(axis, (self.forward, self.inverse))})
        getattr(axis.axes, f"set_{name}lim")(self.low, self.high)
        axis.label.set_text(self.label)
        most = int(np.clip(length_of(axis) / (0.5 if name == "x" else 0.36), 3, 8))
        for values, labels in self._ticks(most):
            if has_room(axis, values, labels):
                break
        axis.set_major_locator(FixedLocator(values))
        axis.set_major_formatter(lambda value, _: labels[values.index(value)] if value in values else "")
        axis.set_minor_locator(NullLocator())
        if axis.get_visible():
            Ruler(axis)
        # A label that places itself measures every tick again, each time that it is measured or drawn.
        at, by = ((0.5, 0), (0, -0.27)) if name == "x" else ((0, 0.5), (-0.15 - max(map(width_of, ["", *labels])), 0))
        axis.set_label_coords(at[0], at[1], offset_copy(axis.axes.transAxes, axis.get_figure(root=True), *by))

    def colour_bar(self, plots: list[Axes], colours: str, slimness: int = 28) -> None:
        """Draw this scale as a colour bar under some plots."""
        shades = ScalarMappable(self.norm, colours)
        bar = plots[0].figure.colorbar(shades, ax=plots, location="bottom", aspect=slimness * len(plots), pad=0.03)
        bar.ax.spines[:].set_visible(False)
        self.set_on(bar.ax.xaxis)

    def _ticks(self, most: int) -> Iterator[tuple[list[float], list[str]]]:
        """Yield ever fewer tick values, with their labels."""
        low, high = sorted((self.low, self.high))
        names = {at: shortened(name, LONGEST_NAME) for name, at in self.named.items() if low <= at <= high}
        for step in range(1, len(names) + 2) if self.named else ():
            yield list(names)[::step], list(names.values())[::step]
        for bins in range(most, 0, -1):
            if self.transform == LINEAR:
                even = self._even(bins)
                inside = (even >= low) & (even <= high)
                yield even[inside].tolist(), np.array(in_steps(even.tolist(), grouped=not self.whole))[inside].tolist()
            else:
                yield (values := self._roundest(0.75 / bins)), [briefly(value, 12) for value in values]

    def _even(self, bins: int) -> Floats:
        return np.asarray(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=self.whole).tick_values(self.low, self.high))

    def _roundest(self, apart: float) -> list[float]:
        """Zero, powers of ten, their simple multiples and even steps, each if this share of the axis from the rest."""
        top = max(abs(self.low), abs(self.high))
        powers = [LogLocator(subs=subs, numticks=99).tick_values(top / 1e30, top)[::-1] for subs in ([1], [2, 5], [3])]
        values = np.concatenate(
            [[0], *(np.r_[each, -np.array(each)] for each in powers), *map(self._even, (5, 10, 30))]
        )
        values = values[(values >= self.low) & (values <= self.high)]
        chosen: dict[float, float] = {}
        for value, place in zip(values.tolist(), self.norm(values).tolist(), strict=True):
            if all(abs(place - other) >= apart for other in chosen.values()):
                chosen[value] = place
        return sorted(chosen)


def set_scales(axes: Axes, x: AxisScale, y: AxisScale) -> None:
    """Apply a scale to each axis of a plot."""
    x.set_on(axes.xaxis)
    y.set_on(axes.yaxis)
