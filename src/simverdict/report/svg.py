"""Matplotlib's SVG backend, with quicker ways to measure text and to store images."""

import base64
import io
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.transforms import Affine2D, Affine2DBase
from matplotlib.typing import ColorType
from PIL import Image

POINTS_PER_INCH, DOTS_PER_INCH = 72, 200  # of a drawing, and of the images in it
WIDEST_LETTER = 1.2  # ems, for a letter that the viewer's fonts must supply
NO_METADATA: dict[str, Any] = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@lru_cache(4096)
def size_in_ems(text: str, weight: str | int = "normal", style: Any = "normal") -> tuple[float, float, float]:
    """Return the width of a line of text, and how far it reaches above and below its baseline."""
    if len(text) != 1:
        widths, ascents, descents = zip((0, 0, 0), *(size_in_ems(each, weight, style) for each in text), strict=True)
        return sum(widths), max(ascents), max(descents)
    font = get_font(findfont(FontProperties(weight=weight, style=style)))
    if not font.get_char_index(ord(text)):
        return WIDEST_LETTER, 0.8, 0.2
    font.set_size(100, POINTS_PER_INCH)
    glyph = font.load_char(ord(text), LoadFlags.NO_HINTING)
    return glyph.linearHoriAdvance / 65536 / 100, glyph.bbox[3] / 64 / 100, -glyph.bbox[1] / 64 / 100


class Renderer(RendererSVG):
    """Measures text letter by letter, which is close enough since the viewer sets it in a font of its own."""

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> tuple[float, float, float]:
        """Return the size of a line of text in points."""
        width, ascent, descent = size_in_ems(s, prop.get_weight(), prop.get_style())
        size = prop.get_size_in_points()
        return width * size, (ascent + descent) * size, descent * size

    def draw_image(self, gc: GraphicsContextBase, x: float, y: float, im: Any, transform: Any = None) -> None:
        """Draw an image that lies within its plot. `transform` maps the unit square to it; else it has our dots."""
        if im.size:
            self._embed(_with_palette(im if transform else im[::-1]), x, y, transform)

    def draw_tint(self, x: float, y: float, opacity: np.ndarray, colour: ColorType) -> None:
        """Draw an image of one colour from its lower left corner."""
        image, rgb = Image.fromarray(opacity), [round(255 * each) for each in to_rgb(colour)]
        image.putpalette([part for alpha in range(256) for part in (*rgb, alpha)], "RGBA")
        self._embed(image, x, y, None)

    def _embed(self, image: Image.Image, x: float, y: float, transform: Affine2DBase | None) -> None:
        image.save(png := io.BytesIO(), "png", compress_level=2)
        (width, height), dot = image.size, POINTS_PER_INCH / DOTS_PER_INCH
        attributes = {"width": str(width), "height": str(height)}
        if transform:
            attributes["style"] = "image-rendering:crisp-edges;image-rendering:pixelated"
            to_points = Affine2D().scale(1 / width, 1 / height) + transform
        else:
            to_points = Affine2D().translate(0, -height).scale(dot, -dot)
        matrix = Affine2D(to_points.get_matrix()).translate(x, y - self.height).scale(1, -1).to_values()
        attributes["transform"] = f"matrix({' '.join(f'{each:.7g}' for each in matrix)})"
        attributes["xlink:href"] = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        self.writer.element("image", attrib=attributes)

    def open_group(self, s: str, gid: str | None = None) -> None:
        """Write no groups: each figure would number them from one, and a page's ids must differ."""

    def close_group(self, s: str) -> None:
        """Close nothing, as nothing was opened."""


def _with_palette(pixels: np.ndarray) -> Image.Image:
    """Return an image of RGBA pixels. If it has few colours, each takes one byte, and less time to compress."""
    image = Image.fromarray(pixels := np.ascontiguousarray(pixels))
    if counted := image.getcolors(256):
        colours = np.sort(np.array([colour for _, colour in counted], np.uint8).view(np.uint32).ravel())
        image = Image.fromarray(np.searchsorted(colours, pixels.view(np.uint32)[..., 0]).astype(np.uint8))
        image.putpalette(colours.tobytes(), "RGBA")
    return image


class Canvas(FigureCanvasSVG):
    """The canvas of a figure whose unit is the point. It is laid out with the sizes that it is then drawn with."""

    def get_renderer(self) -> Renderer:
        """Return a renderer to measure with."""
        return self._measuring

    def draw(self) -> None:
        """Do nothing, as there is no screen. Seaborn would draw the whole figure to measure its own labels."""
        self.figure.stale = False

    def drawing(self) -> str:
        """Return the figure as the text of an SVG file."""
        renderer = self._renderer_to(file := io.StringIO())
        width, height = self.figure.get_size_inches()
        mixed: Any = MixedModeRenderer(self.figure, width, height, DOTS_PER_INCH, renderer)
        self.figure.draw(mixed)
        renderer.finalize()
        return file.getvalue()

    @cached_property
    def _measuring(self) -> Renderer:
        return self._renderer_to(io.StringIO())

    def _renderer_to(self, file: io.StringIO) -> Renderer:
        width, height = self.figure.get_size_inches() * POINTS_PER_INCH
        return Renderer(width, height, file, image_dpi=DOTS_PER_INCH, metadata=NO_METADATA)
