"""The look that all figures share, and saving one as a file for print that the page also embeds."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from simverdict.data.imports import without
from simverdict.report.layout import NORMAL, SMALL, TITLE, any_letters, lay_out, shortened
from simverdict.report.svg import POINTS_PER_INCH, Canvas
from simverdict.storage import write_text

# Seaborn does without these if it cannot import them, and they would add a third to the time that the figures take.
with without("scipy.stats", "scipy.cluster"):
    import seaborn

# From Okabe and Ito's palette, whose colours stay apart under the common kinds of colour blindness.
REFERENCE = "#1b1f24"  # the observations, and whatever a good result would follow
DATA = "#0072b2"  # the run or model in question
TROUBLE = "#d55e00"
SECOND = "#56b4e9"  # data of second rank, such as tied runs
ACCENT = "#e69f00"
OTHER = "#009e73"
MUTED = "#a9b1ba"
FAINT = "#e6e9ed"
SILHOUETTE = "#dde1e6"  # a shape behind the data, or a place without any
TINT = "#e3f0f9"  # a range, behind the data
NOTE = "#57606a"  # small print

FULL_WIDTH, HALF_WIDTH, HALF_HEIGHT = 10.0, 4.85, 4.2  # inches
PIXELS_PER_INCH = 104  # on the page, where it has room
FOOTNOTE = 13  # points of height
UNSEEN_DIGITS = re.compile(r"(?<=\.\d\d)\d+")  # of a place, in points

TICKS = {"color": MUTED, "labelcolor": NOTE, "labelsize": SMALL, "major.size": 3}
THEME: dict[Any, Any] = {
    "text.parse_math": False,
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "font.size": NORMAL,
    "text.hinting": "no_hinting",
    "axes.edgecolor": MUTED,
    "axes.labelsize": NORMAL,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": TITLE,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "grid.color": FAINT,
    "legend.frameon": False,
    "legend.fontsize": SMALL,
    "legend.handlelength": 1.3,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
    "figure.constrained_layout.w_pad": 0.07,
    "figure.constrained_layout.h_pad": 0.05,
    "svg.fonttype": "none",
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in TICKS.items()},
}
DASHED: dict[str, Any] = {"color": REFERENCE, "linewidth": 0.9, "linestyle": (0, (4, 2.5))}  # what is good follows it


@contextmanager
def themed() -> Iterator[None]:
    """Apply the report's theme to all that is drawn within, apart from the user's own matplotlib settings."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        seaborn.set_theme("paper", "ticks", [DATA, ACCENT, OTHER, SECOND, TROUBLE], color_codes=False, rc=THEME)
        yield


def new_figure(width: float, height: float) -> Figure:
    """A figure in the report's theme, of a size in inches. Text is never read as mathtext, so `$` is safe in it."""
    return Canvas(Figure((width, height), POINTS_PER_INCH, layout="constrained")).figure


def save_figure(figure: Figure, results: Path | None, name: str, description: str, footnote: str = "") -> Markup:
    """Write figures/`name`.svg under any `results`, and return the drawing for the page. `name` is never a user's."""
    lay_out(figure)
    assert isinstance(figure.canvas, Canvas)
    with any_letters(), matplotlib.rc_context({"svg.hashsalt": name}):
        svg = figure.canvas.drawing()
    svg = re.sub(r'<path d="[^"]*', lambda path: UNSEEN_DIGITS.sub("", path[0]), svg)
    if footnote:
        svg = _with_footnote(svg, figure, footnote)
    if results:
        write_text(results / "figures" / f"{name}.svg", svg)
    pixels = round(figure.get_figwidth() * PIXELS_PER_INCH)
    opening = f'<svg role="img" aria-label="{escape(description)}" style="--width:{pixels}px"'
    if figure.get_figwidth() > FULL_WIDTH / 2:
        opening += ' class="broad"'
    return Markup(opening + svg.partition("<svg")[2])


def _with_footnote(svg: str, figure: Figure, text: str) -> str:
    """Add a line of small print under a saved figure, whose own layout stays as it is."""
    width, height = 72 * figure.get_size_inches()
    taller, text = f"{height + FOOTNOTE:g}", shortened(text, figure.get_figwidth() - 0.2)
    svg = re.sub(
        r'height="[\d.]+pt" viewBox="[^"]*"', f'height="{taller}pt" viewBox="0 0 {width:g} {taller}"', svg, count=1
    )
    line = (
        f'<rect y="{height - 0.5:g}" width="{width:g}" height="{FOOTNOTE + 0.5}" fill="#fff"/>'
        f'<text x="{width - 5:g}" y="{height + FOOTNOTE - 4:g}" text-anchor="end" fill="{NOTE}" font-size="{SMALL}" '
        f'font-family="{", ".join(THEME["font.sans-serif"])}, sans-serif">{escape(text)}</text>'
    )
    return f"{svg.rpartition('</svg>')[0]}{line}\n</svg>\n"
