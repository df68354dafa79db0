"""Where each run stands in a figure, so that the page can name a mark and mark a run."""

from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

from simverdict.data.arrays import Floats, Ints
from simverdict.report.packing import pack_numbers

Kind = Literal["point", "line", "row"]
STEPS_PER_POINT = 2


class RunMarks(Artist):
    """An invisible artist that records where runs are drawn. A line has its run's row at each vertex."""

    def __init__(self, kind: Kind, rows: Ints, x: Floats, y: Floats) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.kind, self.rows, self.xy = kind, rows, np.column_stack([x, y])
        self.for_script: dict[str, Any] = {}

    def draw(self, renderer: RendererBase) -> None:
        """Record the marks' places in the saved figure, and draw nothing."""
        axes, height = self.axes, renderer.get_canvas_width_height()[1]
        assert isinstance(axes, Axes)
        places = np.rint(axes.transData.transform(self.xy) * STEPS_PER_POINT) / STEPS_PER_POINT
        left, bottom, right, top = map(float, axes.bbox.extents)
        self.for_script = {
            "kind": self.kind,
            "box": [round(each, 1) for each in (left, height - top, right, height - bottom)],
            "steps": pack_numbers(np.diff(self.rows, prepend=0)),
            "x": pack_numbers(places[:, 0]),
            "y": pack_numbers(round(height) - places[:, 1]),
        }


def mark_runs(axes: Axes, kind: Kind, rows: Ints, x: Floats, y: Floats) -> None:
    """Record that the runs in `rows` are drawn at these places of a plot."""
    axes.add_artist(RunMarks(kind, rows, x, y))


def marks_of(figure: Figure) -> list[dict[str, Any]]:
    """Return where the runs are in a figure that has been saved, in the points of its SVG file."""
    return [each.for_script for axes in figure.axes for each in axes.artists if isinstance(each, RunMarks)]
