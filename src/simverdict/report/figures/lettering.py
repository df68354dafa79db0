"""Fitting text to the room that a figure has for it."""

from functools import cache

from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ft2font import LoadFlags

SMALL, NORMAL = 8.5, 9.0  # points
BOLDER = 1.17
WIDEST_LETTER = 1.2  # ems, for a letter that the viewer's fonts must supply


def width_of(text: str, size: float = SMALL) -> float:
    """In inches."""
    return sum(map(_ems, text)) * size / 72


def shortened(text: str, inches: float, size: float = SMALL) -> str:
    """A user's text on one line, without its middle if it is too long."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    kept, short = min(len(text), 200), text
    while width_of(short, size) > inches and kept > 2:
        kept -= 1
        short = f"{text[: kept // 2]}…{text[kept // 2 - kept :]}"
    return short


def wrapped(text: str, inches: float, size: float = SMALL) -> str:
    lines: list[str] = []
    for word in text.split():
        if lines and width_of(f"{lines[-1]} {word}", size) <= inches:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n".join(lines)


@cache
def _ems(letter: str) -> float:
    font = get_font(findfont(FontProperties()))
    if not font.get_char_index(ord(letter)):
        return WIDEST_LETTER
    font.set_size(100, 72)
    return font.load_char(ord(letter), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100
