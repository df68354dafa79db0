"""Finding points in a curvilinear grid."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from simverdict.data.arrays import Floats
from simverdict.data.geometry import in_space

_STEPS = 8
_SETTLED = 1e-7  # of a cell


class CurvilinearGrid:
    """A curvilinear grid, in which position and value are bilinear between four neighbouring centres."""

    def __init__(self, mesh: Floats, *, degrees: bool) -> None:
        self.degrees, self.shape = degrees, mesh.shape[1:]
        points, cells = in_space(*mesh, degrees=degrees), np.arange(mesh[0].size).reshape(self.shape)
        self.known = np.flatnonzero(np.isfinite(points).all(axis=-1))
        self.tree = KDTree(points.reshape(-1, 3)[self.known])
        self.joined = np.zeros(2, dtype=int)
        for axis in (0, 1):
            first, second, last = (points.take(i, axis) for i in (0, 1, -1))
            seam, step = (np.nanmedian(np.linalg.norm(first - other, axis=-1)) for other in (last, second))
            if self.shape[axis] > 3 and 0.5 * step < seam < 1.5 * step:  # its ends meet, as around the globe
                around = np.arange(-1, self.shape[axis] + 1)
                points, cells = (each.take(around, axis, mode="wrap") for each in (points, cells))
                self.joined[axis] = 1
        self.points, self.cells = points, cells

    def weights(self, x: Floats, y: Floats, *, linear: bool) -> sparse.csr_array:
        """Return a sparse matrix with the cells' weights for each point. Nothing is extrapolated beyond the edge."""
        to, at = self._locate(in_space(y, x, degrees=self.degrees))
        at = np.clip(at, 0, np.array(self.cells.shape) - 1)
        corner, part = self._corner(at if linear else np.floor(at + 0.5))
        corners = [(down, across) for down in (0, 1) for across in (0, 1)]
        of = np.concatenate([self.cells[*(corner + each).T] for each in corners])
        weight = np.concatenate([np.where(each, part, 1 - part).prod(axis=1) for each in corners])
        used = weight > 1e-12
        return sparse.csr_array((weight[used], (np.tile(to, 4)[used], of[used])), (x.size, np.prod(self.shape)))

    def _corner(self, at: Floats) -> tuple[np.ndarray, Floats]:
        corner = np.clip(np.floor(at), 0, np.array(self.cells.shape) - 2).astype(np.int64)
        return corner, at - corner

    def _locate(self, wanted: Floats) -> tuple[np.ndarray, Floats]:
        """The points that are in the grid, and their row and column: by Newton's method, from the nearest centre."""
        to = np.flatnonzero(np.isfinite(wanted).all(axis=1))
        wanted = wanted[to]
        at = np.column_stack(np.unravel_index(self.known[self.tree.query(wanted)[1]], self.shape)) + self.joined * 1.0
        moving, found = np.arange(to.size), np.zeros(to.size, dtype=bool)
        for _ in range(_STEPS):
            corner, part = self._corner(at[moving])
            a, b, c, d = (self.points[*(corner + each).T] for each in ((0, 0), (0, 1), (1, 0), (1, 1)))
            top, bottom = a + part[:, 1:] * (b - a), c + part[:, 1:] * (d - c)
            down, across = bottom - top, (b - a) + part[:, :1] * (d - c - b + a)
            off = wanted[moving] - top - part[:, :1] * down
            pairs = ((down, down), (down, across), (across, across), (down, off), (across, off), (off, off))
            dd, da, aa, do, ao, oo = (np.einsum("ij,ij->i", *pair) for pair in pairs)
            with np.errstate(all="ignore"):
                step = np.column_stack([aa * do - da * ao, dd * ao - da * do]) / (dd * aa - da**2)[:, None]
            size = np.abs(step).max(axis=1)
            found[moving] = ((size < 0.01) & (oo < dd + aa)) | (oo == 0)
            at[moving] += np.clip(np.nan_to_num(step), -1, 1)
            moving = moving[size > _SETTLED]
        found &= ((at > -0.501) & (at < np.array(self.cells.shape) - 0.499)).all(axis=1)
        return to[found], at[found]
