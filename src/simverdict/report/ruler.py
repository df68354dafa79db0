"""An axis drawn in one go. Matplotlib makes five artists for each tick, which took a third of a figure's time."""

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axis import Axis, XAxis
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Bbox, IdentityTransform

from simverdict.data.arrays import Floats
from simverdict.report.svg import size_in_ems

ASCENT, DESCENT = 0.73, 0.21  # ems


class Ruler(Artist):
    """Stands in for a bottom or left axis: its major ticks and grid in the theme's look, and its placed label."""

    def __init__(self, axis: Axis) -> None:
        super().__init__()
        self.axis, self._is_x = axis, isinstance(axis, XAxis)
        self.set(zorder=axis.zorder, clip_on=False)
        axis.set_visible(False)
        axis.axes.add_artist(self)

    def get_window_extent(self, renderer: RendererBase | None = None) -> Bbox:
        """Return the box round the ticks and the label, which counts only across the axis, as in any layout."""
        places, labels = self._ticks()
        size = rcParams["xtick.labelsize"] * self._pixels
        x, y = self._anchors(places).T
        widths = size * np.array([size_in_ems(each)[0] for each in labels])
        left = x - widths / (2 if self._is_x else 1)
        corners = [*zip(left, y - DESCENT * size, strict=True), *zip(left + widths, y + ASCENT * size, strict=True)]
        corners += list(self.axis.axes.bbox.get_points())
        if self.axis.label.get_text():
            box = self.axis.label.get_window_extent(renderer)
            corners.append((box.intervalx.mean(), box.y0) if self._is_x else (box.x0, box.intervaly.mean()))
        return Bbox([np.min(corners, axis=0), np.max(corners, axis=0)])

    def draw(self, renderer: RendererBase) -> None:
        """Draw the grid, the ticks, their labels and the axis's label."""
        places, labels = self._ticks()
        start, end = self.axis.axes.bbox.get_points()[:, int(self._is_x)]
        pen = renderer.new_gc()
        if self.axis.get_tick_params().get("gridOn"):
            self._rule(renderer, pen, places, (start, end), rcParams["grid.color"], rcParams["grid.linewidth"])
        marks = start, start - rcParams["xtick.major.size"] * self._pixels
        self._rule(renderer, pen, places, marks, rcParams["xtick.color"], rcParams["xtick.major.width"])
        pen.set_foreground(rcParams["xtick.labelcolor"])
        anchor = Text(ha="center" if self._is_x else "right", size=rcParams["xtick.labelsize"])
        anchor.set_transform(IdentityTransform())
        font, height = anchor.get_fontproperties(), renderer.get_canvas_width_height()[1]
        for (x, y), label in zip(self._anchors(places).tolist(), labels, strict=True):
            anchor.set_position((x, y))
            left = x - size_in_ems(label)[0] * font.get_size() * self._pixels / (2 if self._is_x else 1)
            renderer.draw_text(pen, left, height - y if renderer.flipy() else y, label, font, 0, mtext=anchor)
        pen.restore()
        self.axis.label.draw(renderer)

    @property
    def _pixels(self) -> float:
        """In a point."""
        return self.axis.axes.figure.dpi / 72

    def _ticks(self) -> tuple[Floats, list[str]]:
        """Return the place along the axis and the label of each tick that is in view."""
        values = np.asarray(self.axis.get_majorticklocs(), dtype=float)
        start, end, *scaled = self.axis.get_transform().transform(np.append(self.axis.get_view_interval(), values))
        shares = (np.array(scaled) - start) / (end - start)
        seen = np.abs(shares - 0.5) <= 0.5 + 1e-10
        low, high = self.axis.axes.bbox.get_points()[:, int(not self._is_x)]
        return low + shares[seen] * (high - low), self.axis.get_major_formatter().format_ticks(values[seen].tolist())

    def _anchors(self, places: Floats) -> Floats:
        """Return the point of each label's baseline that stands at its tick."""
        ascent = ASCENT * rcParams["xtick.labelsize"] * self._pixels
        edge = self.axis.axes.bbox.p0[int(self._is_x)]
        across = np.full_like(
            places, edge - (rcParams["xtick.major.size"] + rcParams["xtick.major.pad"]) * self._pixels
        )
        return np.column_stack([places, across - ascent] if self._is_x else [across, places - ascent / 2])

    def _rule(
        self,
        renderer: RendererBase,
        pen: GraphicsContextBase,
        places: Floats,
        ends: tuple[float, float],
        colour: str,
        width: float,
    ) -> None:
        """Draw a line across the axis at each place."""
        if places.size:
            points = np.column_stack([places.repeat(2), np.tile(ends, places.size)])[:, :: 1 if self._is_x else -1]
            pen.set_foreground(colour)
            pen.set_linewidth(width)
            renderer.draw_path(pen, Path(points, [Path.MOVETO, Path.LINETO] * places.size), IdentityTransform())
