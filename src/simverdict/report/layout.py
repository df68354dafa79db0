"""Laying a figure out, and fitting its text to the room that it then has."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator
from numpy.typing import ArrayLike

from simverdict.report.svg import size_in_ems

SMALL, NORMAL, TITLE = 8.5, 9.0, 9.5  # points
CONTEXT = 6  # letters
WORD = re.compile(r"[^_ /]*[_ /]+|[^_ /]+")  # with the marks that end it
BOLDER = 1.17  # times as wide
GAP, LINE_HEIGHT = 0.14, 0.19  # inches between labels


def lay_out(figure: Figure) -> None:
    """Run constrained layout, once: left to itself, it would draw the whole figure twice when that is saved."""
    if (engine := figure.get_layout_engine()) is None:
        return
    for axes in figure.axes:
        # These are slow to measure, and within the plot or its labels anyway.
        for artist in (axes.patch, *axes.spines.values(), *axes.lines, *axes.collections, *axes.patches, *axes.images):
            artist.set_in_layout(False)
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_locator(), FixedLocator | NullLocator) and not axis.get_label_text():
                axis.set_visible(axis.get_visible() and len(axis.get_majorticklocs()) > 0)  # and so is an empty axis
        _fit(axes, 1.6)
    with any_letters():
        engine.execute(figure)
    figure.set_layout_engine(None)
    for axes in figure.axes:
        _fit(axes, 1)


def _fit(axes: Axes, room: float) -> None:
    """Shorten the title and labels, and thin out the ticks, to suit axes that are `room` times as large."""
    if (title := shortened(full := axes.get_title("left"), room * length_of(axes.xaxis), TITLE * BOLDER)) != full:
        axes.set_title(title)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_text(shortened(axis.get_label_text(), room * length_of(axis), NORMAL))
        if isinstance(ticks := axis.get_major_locator(), FixedLocator):
            values, step = list(ticks()), 1
            while not has_room(axis, values[::step], axis.get_major_formatter().format_ticks(values[::step])):
                step += 1
            axis.set_major_locator(FixedLocator(values[::step]))


@contextmanager
def any_letters() -> Iterator[None]:
    """Silence warnings of missing glyphs: text stays text, so the viewer's own fonts supply them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def length_of(axis: Axis) -> float:
    """Return the length of an axis in inches, the unit of all lengths here."""
    return axis.axes.bbox.size[0 if isinstance(axis, XAxis) else 1] / axis.axes.figure.dpi


def has_room(axis: Axis, values: ArrayLike, labels: Sequence[str]) -> bool:
    """Whether no tick's label would come near the next."""
    start, end, *places = axis.get_transform().transform(np.r_[axis.get_view_interval(), values]).ravel()
    sizes = np.array([width_of(label) + GAP if isinstance(axis, XAxis) else LINE_HEIGHT for label in labels])
    return bool(np.all(np.abs(np.diff(places) / (end - start)) * length_of(axis) >= (sizes[1:] + sizes[:-1]) / 2))


def width_of(text: str, size: float = SMALL) -> float:
    """Return the width of a text in inches, at a font size in points."""
    return size_in_ems(text)[0] * size / 72


def shortened(text: str, inches: float, size: float = SMALL) -> str:
    """A user's text on one line, without its middle if it is too long."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    kept, short = min(len(text), 200), text
    while width_of(short, size) > inches and kept > 2:
        kept -= 1
        short = f"{text[: kept // 2]}…{text[kept // 2 - kept :]}"
    return short


def distinguished(names: Sequence[str], inches: float, size: float = SMALL) -> list[str]:
    """Shorten names to a width so that they stay distinct, dropping first what they share."""
    names = _without_shared_words(names, inches, size)
    short = [shortened(name, inches, size) for name in names]
    long = [at for at, name in enumerate(names) if width_of(name, size) > inches]
    group, rest = list(long), list(names)
    for _ in range(len(long)):
        start = _shared_start([rest[at] for at in group])
        end = _shared_start([rest[at][start:][::-1] for at in group])
        for at in group:
            rest[at] = _without_ends(rest[at], start, end, inches, size)
            short[at] = shortened(rest[at], inches, size)
        alike = next((short[at] for at in long if short.count(short[at]) > 1), None)
        if not (group := [at for at in long if short[at] == alike]):
            break
    return short


def _without_shared_words(names: Sequence[str], inches: float, size: float) -> list[str]:
    """Drop from long names the words that all names of the same form have in the same place, the longest first."""
    families: dict[tuple[str, ...], dict[int, list[str]]] = {}  # by the words of the first name in each
    for at, name in enumerate(names):
        words = WORD.findall(name)
        alike = (each for each in families if len(each) == len(words) and any(map(str.__eq__, each, words)))
        families.setdefault(next(alike, tuple(words)), {})[at] = words
    short = list(names)
    for family in families.values():
        shared = [len(set(words)) == 1 for words in zip(*family.values(), strict=True)]
        stretches = [list(places) for same, places in groupby(range(len(shared)), shared.__getitem__) if same]
        first = next(iter(family.values()))
        for places in sorted(stretches, key=lambda places: -sum(len(first[place]) for place in places)):
            if all(shared) or all(width_of(short[at], size) <= inches for at in family):
                break
            for at, words in family.items():
                words[places[0] : places[-1] + 1] = ["…"] + [""] * (len(places) - 1)
                short[at] = re.sub("[_ /,]+…", "…", "".join(words))
    return short


def _shared_start(names: list[str]) -> int:
    alike = [len(set(letters)) == 1 for letters in zip(*names, strict=False)]
    return [*alike, False].index(False) if len(names) > 1 else 0


def _without_ends(name: str, start: int, end: int, inches: float, size: float) -> str:
    """Without its first `start` letters and, if it is still too long, its last `end`; a few stay, for sense."""
    start, end = max(start - CONTEXT, 0), max(end - CONTEXT, 0)
    start = max(start, max(name.rfind(mark, 0, start + CONTEXT) for mark in "_ /") + 1)
    name = f"…{name[start:]}" if start > 1 else name
    return f"{name[:-end]}…" if end > 1 and width_of(name, size) > inches else name
