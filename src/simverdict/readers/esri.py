"""ESRI ASCII grids. GDAL would read a stray word as 0 and ignore surplus values, so Arrow splits the text instead."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simverdict.data import limits
from simverdict.data.arrays import Floats
from simverdict.data.field import Coordinates, Field, grid_coordinates
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.readers import files, sidecars
from simverdict.readers.missing import without_codes
from simverdict.readers.source import Source
from simverdict.readers.text import cells
from simverdict.readers.text.encoding import encoding_of

_FIELD = re.compile(
    r"\s*+(?:#.*\s++)*+(ncols|nrows|[xy]ll(?:corner|center)|cellsize|d[xy]|nodata(?:_value)?)[ \t]+(\S+)", re.IGNORECASE
)
_BLOCK_BYTES = 1 << 20
_BYTES_PER_CELL = 64  # more than any number needs, so that endless blanks are refused too


def read_esri(path: Path, source: Source) -> Field:
    """Read an ESRI ASCII grid, with the CRS of any `.prj` file beside it."""
    with files.unpacked(path) as stream:
        blocks = _blocks(stream)
        fields, rest = _header(next(blocks))
        rows, columns = (_size(fields, name) for name in ("nrows", "ncols"))
        limits.check_values((rows, columns))
        coords = _grid(rows, columns, *_geometry(fields), _projection(path))
        raw = _values(chain([rest], blocks), rows, columns, source)
    values, notes = without_codes(raw, source, "cell", [fields[name] for name in fields if name.startswith("nodata")])
    return Field(coords, values, "value", "an ESRI ASCII grid", source.units, notes)


def _blocks(stream: io.BufferedIOBase) -> Iterator[str]:
    """The text in pieces that end between numbers."""
    block = stream.read(_BLOCK_BYTES)
    decoder = codecs.getincrementaldecoder(encoding_of(block))(errors="replace")
    carried = ""
    while block:
        text = carried + decoder.decode(block).lstrip("\ufeff")
        block = stream.read(_BLOCK_BYTES)
        end = max(map(text.rfind, " \t\r\n")) + 1 or len(text) if block else len(text)
        carried = text[end:]
        yield text[:end]


def _header(text: str) -> tuple[dict[str, float], str]:
    fields, position = {}, 0
    while found := _FIELD.match(text, position):
        try:
            fields[found[1].lower()] = float(found[2].replace(",", ".").lower().replace("d", "e"))
        except ValueError:
            raise InputError(f"Its header gives {quote(found[2])} for `{found[1]}`, which is not a number.") from None
        position = found.end()
    return fields, text[position:]


def _field(fields: dict[str, float], *names: str) -> float:
    value = next((fields[name] for name in names if name in fields), np.nan)
    if not np.isfinite(value):
        raise InputError(f"Its ESRI ASCII header has no usable `{names[0]}`.")
    return value


def _size(fields: dict[str, float], name: str) -> int:
    size = _field(fields, name)
    if size < 1 or size % 1:
        raise InputError(f"Its header gives {size:g} for `{name}`, which must be a positive whole number.")
    return int(size)


def _geometry(fields: dict[str, float]) -> tuple[float, float, float, float]:
    """The centre of the lower left cell, and the cell's width and height."""
    width, height = _field(fields, "cellsize", "dx"), _field(fields, "cellsize", "dy")
    if min(width, height) <= 0:
        raise InputError(f"Its header gives {min(width, height):g} for `cellsize`, which must be positive.")
    x, y = (
        _field(fields, f"{axis}llcorner", f"{axis}llcenter") + (size / 2 if f"{axis}llcorner" in fields else 0)
        for axis, size in (("x", width), ("y", height))
    )
    return x, y, width, height


@lru_cache(maxsize=8)
def _grid(rows: int, columns: int, x: float, y: float, width: float, height: float, crs: str | None) -> Coordinates:
    return grid_coordinates(y + height * np.arange(rows - 1, -1, -1), x + width * np.arange(columns), crs)


def _projection(path: Path) -> str | None:
    for name in sidecars.sidecar_names(path.name):
        if name.lower().endswith(".prj") and (beside := path.with_name(name)).is_file():
            with beside.open("rb") as file:
                text = file.read(1 << 16).decode("utf-8-sig", errors="replace").strip()
            # Old ArcInfo files are not WKT. All that matters of them is whether they are in degrees.
            return 'GEOGCS["unknown"]' if re.match(r"Projection\s+GEOGRAPHIC", text, re.IGNORECASE) else text or None
    return None


def _values(blocks: Iterator[str], rows: int, columns: int, source: Source) -> Floats:
    values, filled, length = np.empty(rows * columns), 0, 0

    def locate(index: int) -> str:
        row, column = divmod(filled + index, columns)
        return f"Row {row + 1:,}, column {column + 1:,} of the grid"

    for block in blocks:
        length += len(block)
        text = block.strip(" \t\r\n\x1a")
        words = pc.ascii_split_whitespace(pa.array([text])).flatten() if text else ()
        if filled + len(words) > values.size or length > _BLOCK_BYTES + _BYTES_PER_CELL * values.size:
            raise InputError(f"It holds more than the {rows:,} × {columns:,} values that its header announces.")
        if text:
            decimal = source.decimal or ("comma" if "," in text else None)
            numbers = cells.to_numbers(words, locate, decimal=decimal, codes=source.missing or ())
            values[filled : filled + len(words)] = numbers
            filled += len(words)
            if filled == values.size and block.endswith(text):
                cells.refuse_if_cut(words)
    if filled < values.size:
        raise InputError(
            f"It is cut short: it holds {filled:,} of the {values.size:,} values that its header announces."
        )
    return values
