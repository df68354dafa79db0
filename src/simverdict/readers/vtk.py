"""VTK's unstructured grids: one `.vtu` file, the pieces of a `.pvtu`, or the series of a `.pvd`."""

import mmap
import re
from collections import defaultdict
from functools import lru_cache, partial
from pathlib import Path
from xml.etree import ElementTree

import meshio
import numpy as np

from simverdict.data import limits
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.readers.mesh_series import Piece, Step, names_in, series_parts
from simverdict.readers.registry import Reader


def vtk_reader(path: Path) -> Reader:
    """Return the reader of a VTK file, which reads the files of a series one step at a time."""
    files: dict[float | None, list[Path]] = defaultdict(list)
    if _kind(path) == "Collection":
        parts: dict[tuple[str | None, ...], str] = {}
        for entry in ElementTree.parse(path).iter("DataSet"):
            # A model that was restarted lists a step again, and ParaView too shows the later one.
            parts[entry.get("timestep"), entry.get("part", "0"), entry.get("group")] = entry.attrib["file"]
        for (time, *_), name in parts.items():
            files[None if time is None else float(time)].append(_beside(path, name))
    else:
        files[None].append(path)
    if not files:
        raise InputError("It lists no files. Its model may have stopped before the first step.")
    load = lru_cache(maxsize=1)(lambda time: [piece for each in files[time] for piece in _pieces(each)])
    steps = [Step(time, partial(load, time)) for time in sorted(files, key=lambda time: time or 0)]
    return partial(series_parts, dict.fromkeys(names_in(steps[0]), steps), "VTK")


def _beside(index: Path, name: str) -> Path:
    if not (path := index.parent / name).is_file():
        raise InputError(f"It lists {quote(name)}, which is not there.")
    return path


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        found = re.search(rb"<VTKFile[^>]*?\stype=.(\w+)", file.read(4096))
    kind = found[1].decode() if found else "unknown"
    if kind not in ("Collection", "UnstructuredGrid", "PUnstructuredGrid"):
        raise InputError(f"It has a VTK file of the type {quote(kind)}. Only unstructured grids (`.vtu`) are read.")
    return kind


def _pieces(path: Path) -> list[Piece]:
    if _kind(path) == "PUnstructuredGrid":
        files = [_beside(path, entry.attrib["Source"]) for entry in ElementTree.parse(path).iter("Piece")]
    else:
        files = [path]
    # A process may have had no cells to write.
    pieces = [_piece(each, cells) for each in files if (cells := _announced_cells(each))]
    if not pieces:
        raise InputError("It has no cells, and so no mesh.")
    return pieces


def _announced_cells(path: Path) -> int:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        size = sum(map(int, re.findall(rb"NumberOfCells=.\s*(\d+)", content)))
    limits.check_values([size])
    return size


def _piece(path: Path, announced: int) -> Piece:
    mesh = meshio.vtu.read(path)
    # meshio passes over all pieces of a file but the last, and over the types of cell that it does not know.
    if sum(len(block) for block in mesh.cells) != announced:
        raise InputError(
            "It has several pieces in one file, or cells of a rare type. Save it again with ParaView's Merge Blocks "
            "and Triangulate."
        )
    return Piece(
        mesh.points,
        [(block.type, block.data) for block in mesh.cells],
        {name: partial(np.asarray, values) for name, values in mesh.point_data.items()},
        {name: partial(np.concatenate, blocks) for name, blocks in mesh.cell_data.items()},
    )
