"""What every figure is drawn with: its caption, its legend, and clouds of points."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D

from simverdict.data.arrays import Floats
from simverdict.report.layout import lay_out
from simverdict.report.style import DATA, MUTED
from simverdict.report.svg import DOTS_PER_INCH, POINTS_PER_INCH

MOST_VECTOR_POINTS = 400
BAND: dict[str, Any] = {"facecolor": DATA, "alpha": 0.2, "edgecolor": "none"}  # about the best run
ERROR_BARS = "Observed ± 1 SD"


@dataclass(frozen=True)
class Drawing:
    """A figure that is laid out, with its title and caption."""

    figure: Figure
    title: str
    caption: str
    when: str = ""  # the period and dates shown, which are written under it so that a saved file keeps them

    def __post_init__(self) -> None:
        lay_out(self.figure)


def legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Add a legend in one line above a figure. Labels are never a user's: matplotlib drops any like `_x`."""
    figure.legend(list(entries.values()), list(entries), loc="outside upper left", ncols=len(entries), borderpad=0.1)


def error_bars(axes: Axes, x: Floats, lower: Floats, upper: Floats) -> Artist:
    """Draw vertical error bars behind the data, and return them for a legend."""
    return axes.vlines(x, lower, upper, MUTED, linewidth=0.9, zorder=1.5, rasterized=x.size > MOST_VECTOR_POINTS)


def dots(axes: Axes, x: Floats, y: Floats, **style: Any) -> None:
    """Draw points, smaller and fainter the more there are, and as an image once they are many."""
    crowd = np.log10(max(np.size(x), 1))
    size, alpha = np.interp(crowd, (1.5, 3, 4.5), (5, 2.6, 1.4)), np.interp(crowd, (1.5, 3, 4.5), (0.9, 0.45, 0.3))
    usual: dict[str, Any] = {"marker": "o", "markersize": size, "alpha": alpha, "markeredgewidth": 0}
    axes.add_line((Cloud if np.size(x) > MOST_VECTOR_POINTS else Line2D)(x, y, linestyle="none", **usual | style))


class Cloud(Line2D):
    """Markers of one colour, which an SVG file holds as an image of their plot."""

    def draw(self, renderer: RendererBase) -> None:
        """Draw the markers as pixels, on a canvas no larger than the plot."""
        if not hasattr(renderer, "draw_tint"):
            super().draw(renderer)
            return
        assert self.axes
        box, zoom, transform = self.axes.bbox, DOTS_PER_INCH / POINTS_PER_INCH, self.get_transform()
        pixels = RendererAgg(math.ceil(box.width * zoom), math.ceil(box.height * zoom), DOTS_PER_INCH)
        self.set(transform=transform + Affine2D().translate(*-box.p0).scale(zoom), clip_on=False)
        super().draw(pixels)
        self.set(transform=transform, clip_on=True)
        renderer.draw_tint(*box.p0, np.asarray(pixels.buffer_rgba())[..., 3], self.get_color())
