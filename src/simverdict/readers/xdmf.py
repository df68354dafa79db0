"""XDMF: a mesh and the steps of its arrays, which mostly lie in an HDF5 file beside it.

meshio's readers take one series of a file, and all its arrays at once. FEniCS writes a series for each array.
"""

import re
from collections import defaultdict
from functools import lru_cache, partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import h5py
import numpy as np
from meshio.xdmf.common import translate_mixed_cells, xdmf_to_meshio_type, xdmf_to_numpy_type

from simverdict.data import limits
from simverdict.data.wording import quote
from simverdict.errors import InputError
from simverdict.readers.mesh_series import Piece, Step, series_parts
from simverdict.readers.registry import Reader

_CELL_TYPES = {name.lower(): kind for name, kind in xdmf_to_meshio_type.items()} | {"polygon": "polygon"}


class _File:
    """The grids of an XDMF file, whose heavy data are read on demand."""

    def __init__(self, path: Path) -> None:
        self._folder, self._root = path.parent, ElementTree.parse(path).getroot()
        self._mesh = lru_cache(maxsize=1)(self._read_mesh)

    def steps(self) -> dict[str, list[Step]]:
        """Return the steps of each array. The grids that have it at one time are its pieces."""
        grids: dict[str, dict[float | None, list[Element]]] = defaultdict(lambda: defaultdict(list))
        waiting: list[tuple[Element, float | None, bool]] = [
            (grid, None, False) for grid in self._root.iterfind("Domain/Grid")
        ]
        for grid, time, in_series in waiting:
            own = grid.find("Time")
            time = float(own.attrib["Value"]) if own is not None and "Value" in own.attrib else time
            children = grid.findall("Grid")
            listed = self._array(own).ravel().tolist() if own is not None and own.get("TimeType") == "List" else None
            temporal = in_series or grid.get("CollectionType") == "Temporal"
            waiting += [(child, listed[at] if listed else time, temporal) for at, child in enumerate(children)]
            for name in _arrays(grid, "Node") | _arrays(grid, "Cell"):
                if temporal and time is None:
                    raise InputError("A step of its series has no time.")
                grids[name][time].append(grid)
        return {
            name: [Step(time, partial(self._pieces, own[time])) for time in sorted(own, key=lambda time: time or 0)]
            for name, own in grids.items()
        }

    def _pieces(self, grids: list[Element]) -> list[Piece]:
        return [
            Piece(
                *self._mesh(*(self._part(grid, tag) for tag in ("Geometry", "Topology"))),
                *(
                    {name: partial(self._array, at) for name, at in _arrays(grid, on).items()}
                    for on in ("Node", "Cell")
                ),
            )
            for grid in grids
        ]

    def _part(self, grid: Element, tag: str) -> Element:
        """Return a grid's geometry or topology: its own, or that of the grid that it includes, by name or the first."""
        if (own := grid.find(tag)) is not None and len(own):
            return own
        names = re.findall(r"@Name=.([^'\"]+)", " ".join(each.get("xpointer", "") for each in grid))
        holders = [each for each in self._root.iter() if names and each.get("Name") == names[-1]]
        found = (part for holder in (*holders, self._root) for part in holder.iter(tag) if len(part))
        if (part := next(found, None)) is None:
            raise InputError(f"Its grid has no {tag}, and so no mesh.")
        return part

    def _read_mesh(self, geometry: Element, topology: Element) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
        layout = geometry.get("GeometryType", geometry.get("Type", "XYZ")).upper()
        kind = topology.get("TopologyType", topology.get("Type", ""))
        if layout not in ("XY", "XYZ") or kind.lower() not in (*_CELL_TYPES, "mixed"):
            raise InputError(f"Its grid is {quote(kind)} with {quote(layout)} points, and not an unstructured mesh.")
        points = self._array(geometry).reshape(-1, len(layout))
        nodes = self._array(topology).astype(np.int64) - int(topology.get("BaseOffset", 0))
        if kind.lower() == "mixed":
            return points, [(block.type, block.data) for block in translate_mixed_cells(nodes.ravel())]
        cells = int(topology.get("NumberOfElements", topology.get("Dimensions", str(len(nodes)))).split()[0])
        return points, [(_CELL_TYPES[kind.lower()], nodes.reshape(cells, -1))]

    def _array(self, holder: Element) -> np.ndarray:
        items = holder.findall("DataItem")
        if len(items) != 1 or len(items[0]) or items[0].get("Reference") or items[0].get("Format") == "Binary":
            raise InputError(f"Its {holder.tag} is not one plain array in HDF5 or in the file itself, as it must be.")
        item, text = items[0], (items[0].text or "").strip()
        shape = [int(size) for size in item.attrib["Dimensions"].split()]
        limits.check_values(shape)
        if item.get("Format") != "HDF":
            kind = item.get("DataType", item.get("NumberType", "Float")), item.get("Precision", "8")
            return np.array(text.split(), float).astype(xdmf_to_numpy_type[kind]).reshape(shape)
        name, _, inside = text.rpartition(":")
        if not (self._folder / name).is_file():
            raise InputError(f"Its values are in {quote(name)}, which is not there.")
        with h5py.File(self._folder / name, "r") as file:
            limits.check_values(file[inside].shape)
            return np.reshape(file[inside][()], shape)


def _arrays(grid: Element, centre: str) -> dict[str, Element]:
    # The values of a finite element function are in the order of its own unknowns, and not of the nodes.
    plain = (each for each in grid.iterfind("Attribute") if each.get("ItemType") != "FiniteElementFunction")
    return {each.attrib["Name"]: each for each in plain if each.get("Center", "Node") == centre}


def xdmf_reader(path: Path) -> Reader:
    """Return the reader of an XDMF file."""
    return partial(series_parts, _File(path).steps(), "XDMF")
