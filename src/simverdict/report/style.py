"""The look that all figures share, and saving one as a file for print that the page also embeds."""

import base64
import io
import re
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
from markupsafe import Markup, escape
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from PIL import Image

from simverdict.storage import write_text

# From Okabe and Ito's palette, whose colours stay apart under the common kinds of colour blindness.
REFERENCE = "#1b1f24"  # the observations, and whatever a good result would follow
DATA = "#0072b2"  # the run or model in question
TROUBLE = "#d55e00"
SECOND = "#56b4e9"  # data of second rank, such as tied runs
ACCENT = "#e69f00"
OTHER = "#009e73"
MUTED = "#a9b1ba"
FAINT = "#e6e9ed"
TINT = "#e3f0f9"  # a range, behind the data
NOTE = "#57606a"  # small print

FULL_WIDTH, HALF_WIDTH, HALF_HEIGHT = 10.0, 4.85, 4.2  # inches
PIXELS_PER_INCH = 104  # on the page, where it has room
LARGE_PNG = re.compile(r'<image xlink:href="data:image/png;base64,([^"]{30000,})"')

THEME: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "text.color": REFERENCE,
    "text.hinting": "no_hinting",
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.7,
    "axes.labelcolor": REFERENCE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.prop_cycle": cycler(color=[DATA, ACCENT, OTHER, SECOND, TROUBLE]),
    "grid.color": FAINT,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "svg.fonttype": "none",
    "savefig.dpi": 200,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("color", MUTED), ("labelcolor", NOTE))},
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("labelsize", 8.5), ("major.size", 3))},
}


def new_figure(width: float, height: float, **options: Any) -> Figure:
    """A figure in the report's theme, of a size in inches. Text is never read as mathtext, so `$` is safe in it."""
    _apply_theme()
    return Figure((width, height), **options)


def save_figure(figure: Figure, results: Path, name: str, description: str) -> Markup:
    """Write figures/`name`.svg under `results`, and return the same drawing for the page. `name` is never a user's."""
    drawing = io.StringIO()
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.hashsalt": name}):
        # Text stays text, so the viewer's own fonts supply whatever letters matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # Every figure numbers its groups from one, and a page's ids must differ.
    svg = re.sub(r'<g id="[^"]*"', "<g", drawing.getvalue())
    write_text(results / "figures" / f"{name}.svg", svg)
    pixels = round(figure.get_figwidth() * PIXELS_PER_INCH)
    opening = f'<svg role="img" aria-label="{escape(description)}" style="--width:{pixels}px"'
    if figure.get_figwidth() > FULL_WIDTH / 2:
        opening += ' class="broad"'
    return Markup(opening + LARGE_PNG.sub(_as_webp, svg.partition("<svg")[2]))


def _as_webp(png: re.Match[str]) -> str:
    """The same pixels in half the bytes, which keeps a page of 10,000 runs small enough to mail."""
    webp = io.BytesIO()
    Image.open(io.BytesIO(base64.b64decode(png[1]))).save(webp, "webp", lossless=True, method=1, quality=0)
    return f'<image xlink:href="data:image/webp;base64,{base64.b64encode(webp.getvalue()).decode()}"'


@cache
def _apply_theme() -> None:
    matplotlib.rcdefaults()  # a user's matplotlibrc must not change the report
    matplotlib.rcParams.update(THEME)
