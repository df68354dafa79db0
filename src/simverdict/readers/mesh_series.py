"""A series of meshes with values, as VTK and XDMF store them, read as a UGRID dataset one step at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from xarray.core import indexing

from simverdict.data import limits
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Hints, Part
from simverdict.data.mesh import Mesh, joined_meshes, stacked
from simverdict.data.wording import listing, not_found, quote
from simverdict.errors import InputError
from simverdict.readers.groups import relabelled
from simverdict.readers.netcdf import dataset_parts
from simverdict.readers.selection import named_variable
from simverdict.readers.source import Source

Arrays = Mapping[str, Callable[[], np.ndarray]]

GHOSTS, _HIDDEN = "vtkGhostType", 1 | 32  # a cell that another process owns, or that is blanked
# The straight-sided faces between the nodes of a quadratic cell, by its number of corners and of nodes.
_PARTS = {
    (3, 6): [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]],
    (4, 8): [[0, 4, 7], [4, 1, 5], [5, 2, 6], [7, 6, 3], [4, 5, 6, 7]],
    (4, 9): [[0, 4, 8, 7], [4, 1, 5, 8], [8, 5, 2, 6], [7, 8, 6, 3]],
}


class Piece(NamedTuple):
    """What one file, or one process, holds of one step."""

    points: Floats
    cells: list[tuple[str, np.ndarray]]  # each block's type, by meshio's name, and its nodes
    at_points: Arrays
    at_cells: Arrays  # over all the blocks

    def has_mesh_of(self, other: "Piece") -> bool:
        """Tell whether two pieces have the same points and cells."""
        ours, theirs = ([each.points, *(block for _, block in each.cells)] for each in (self, other))
        return len(ours) == len(theirs) and all(
            a is b or np.array_equal(a, b) for a, b in zip(ours, theirs, strict=True)
        )


class Step(NamedTuple):
    """One time of a series, or the only state of a file that states none."""

    time: float | None
    load: Callable[[], list[Piece]]


def names_in(step: Step) -> list[str]:
    """Return the names of the arrays of a step."""
    first = step.load()[0]
    return [name for name in {**first.at_points, **first.at_cells} if name != GHOSTS]


def series_parts(steps: Mapping[str, Sequence[Step]], kind: str, source: Source, hints: Hints) -> list[Part]:
    """Return the runs that a source selects. `steps` are those at which each array is stored."""
    names = list(steps)
    name = named_variable(names, source, hints) or (names[0] if len(names) == 1 and not source.variable else None)
    if name is None:
        if source.variable:
            raise InputError(not_found("array", source.variable, "variable", names))
        held = f"{len(names)} arrays: {listing(names)}. Set `variable` to the one to compare"
        raise InputError(f"It has {held if names else 'a mesh, but no values on it'}.")
    dataset = _Series(name, steps[name]).dataset()
    return relabelled(dataset_parts(dataset, source.model_copy(update={"variable": name}), hints), kind)


@dataclass(eq=False)
class _Series(xr.backends.BackendArray):
    """One array through all its steps, with the shape (time, face or node, component)."""

    name: str
    steps: Sequence[Step]

    def __post_init__(self) -> None:
        self._first = self.steps[0].load()
        self._on_nodes = self.name in self._first[0].at_points
        self.dtype = np.dtype(np.float64)
        self._components = self._array(self._first[0]).shape[1]

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of steps, of values in a map, and of components."""
        return len(self.steps), self._layout[0].size, self._components

    def dataset(self) -> xr.Dataset:
        """Return the series as a UGRID dataset whose values are read on demand."""
        mesh, count = self._layout[0], self._components
        topology = {"cf_role": "mesh_topology", "face_node_connectivity": "corners"}
        variables = {
            "mesh_topology": ((), 0, topology | {"node_coordinates": "mesh_node_x mesh_node_y"}),
            "mesh_node_x": ("node", mesh.nodes[:, 0]),
            "mesh_node_y": ("node", mesh.nodes[:, 1]),
            "corners": (("face", "corner"), mesh.faces),
        }
        coords: dict[str, Any] = {"component": list("xyz"[:count] if count <= 3 else map(str, range(count)))}
        if self.steps[0].time is not None:
            coords["time"] = ("time", [step.time for step in self.steps], {"axis": "T"})
        values = xr.Variable(("time", mesh.noun, "component"), indexing.LazilyIndexedArray(self))
        values.encoding["preferred_chunks"] = {"time": 1}
        return xr.Dataset({self.name: values}, variables | coords)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        wanted = np.arange(len(self.steps))[key[0]]
        maps = np.array([self._map(int(at))[key[1:]].copy() for at in np.ravel(wanted)])
        return maps if np.ndim(wanted) else maps[0]

    def _map(self, at: int) -> np.ndarray:
        pieces = self.steps[at].load() if at else self._first
        if len(pieces) != len(self._first) or not all(map(Piece.has_mesh_of, pieces, self._first)):
            raise InputError(
                f"Its mesh at time {self.steps[at].time:.10g} is not the first one. A mesh that moves or adapts must "
                "be interpolated to a fixed one."
            )
        mesh, moves = self._layout
        arrays = [self._array(piece) for piece in pieces]
        # Single precision is kept, since a code for a gap is known by its exact value.
        values = np.full((mesh.size, self._components), np.nan, np.result_type(np.float32, *arrays))
        for array, (stored, placed) in zip(arrays, moves, strict=True):
            values[placed] = array[stored]
        return values

    def _array(self, piece: Piece) -> np.ndarray:
        arrays = piece.at_points if self._on_nodes else piece.at_cells
        if self.name not in arrays:
            raise InputError(f"Only some of its steps have the array {quote(self.name)}.")
        array = arrays[self.name]()
        size = len(piece.points) if self._on_nodes else sum(len(block) for _, block in piece.cells)
        if len(array) != size:
            parts = "points" if self._on_nodes else "cells"
            raise InputError(f"Its {quote(self.name)} has {len(array):,} values for {size:,} {parts}.")
        return array.reshape(size, -1)

    @cached_property
    def _layout(self) -> tuple[Mesh, list[tuple[Ints, Ints]]]:
        """The mesh of all pieces, and for each the values that count and their positions on that mesh."""
        limits.check_values([sum(piece.points.size for piece in self._first)])
        plane = _plane(np.concatenate([piece.points for piece in self._first]))
        meshes, stored = [], []
        for piece in self._first:
            faces, cells = _faces(piece, on_nodes=self._on_nodes)
            meshes.append(Mesh(piece.points[:, plane].astype(np.float64), faces, self._on_nodes))
            stored.append(np.unique(faces[faces >= 0]) if self._on_nodes else cells)
        mesh, positions = joined_meshes(meshes) if meshes[1:] else (meshes[0], [np.arange(meshes[0].size)])
        return mesh, [(own, at[own] if self._on_nodes else at) for own, at in zip(stored, positions, strict=True)]


def _plane(points: Floats) -> list[int]:
    """Return which two coordinates are x and y: the first two, unless one is constant, as in a vertical section."""
    spans = np.ptp(points, axis=0)
    varying = np.flatnonzero(spans > 1e-9 * spans.max()).tolist()
    return varying if len(varying) == 2 else [0, 1]


def _faces(piece: Piece, *, on_nodes: bool) -> tuple[np.ndarray, Ints]:
    """Return a piece's polygons, and which of its cells they are. Lines and points, as on a boundary, are left out."""
    blocks, cells, start = [], [], 0
    ghosts = piece.at_cells[GHOSTS]().ravel().astype(int) & _HIDDEN if GHOSTS in piece.at_cells else None
    for kind, block in piece.cells:
        own, start = np.arange(start, start + len(block)), start + len(block)
        name, nodes = kind.lower().removeprefix("vtk_lagrange_"), np.shape(block)[-1]
        if name.startswith(("line", "vertex", "curve")):
            continue
        corners = 3 if name.startswith("triangle") else 4 if name.startswith(("quad", "pixel")) else nodes
        flat = name.startswith(("triangle", "quad", "pixel", "polygon"))
        if not flat or (on_nodes and nodes != corners and (corners, nodes) not in _PARTS):
            raise InputError(
                f"It has cells of the type {quote(kind)}, and only surfaces of linear or quadratic cells are read. "
                "Save a slice or the surface that was observed."
            )
        if block.min() < 0 or block.max() >= len(piece.points):
            raise InputError(f"Its cells name points that it lacks: it has {len(piece.points):,}.")
        keep = slice(None) if ghosts is None else ghosts[own] == 0
        whole = [[0, 1, 3, 2] if name == "pixel" else list(range(corners))]
        blocks += [block[keep][:, part] for part in (_PARTS.get((corners, nodes), whole) if on_nodes else whole)]
        cells.append(own[keep])
    if not blocks:
        raise InputError("It has only lines or points, and a mesh needs faces.")
    return stacked(blocks), np.concatenate(cells)
