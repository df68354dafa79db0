"""How often the ties keep equally good runs on a mesh whose faces differ a hundredfold in area.

Usage: python scripts/calibrate_meshes.py [DRAWS [CASE ...]]
"""

import sys
from functools import cache, partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.random import Generator
from scipy.ndimage import gaussian_filter, map_coordinates

import simverdict

SIDE, PIXELS, RUNS = 56, 128, 5


@cache
def mesh(layout: str) -> tuple[np.ndarray, np.ndarray]:
    """Triangles in the unit square: fine at a `corner`, along a `shore`, or in a `patch` with an abrupt edge."""
    widths = {
        "corner": [np.geomspace(1, 10, SIDE)] * 2,
        "shore": [np.ones(SIDE), np.geomspace(1, 100, SIDE)],
        "patch": [np.repeat([10, 1, 10], [7, SIDE - 14, 7])] * 2,
    }[layout]
    edges = [np.append(0, np.cumsum(each)) / each.sum() for each in widths]
    at = np.arange((SIDE + 1) ** 2).reshape(SIDE + 1, -1)
    quads = np.stack([at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]], axis=-1).reshape(-1, 4)
    return np.stack(np.meshgrid(*edges), axis=-1).reshape(-1, 2), np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])


def as_ugrid(nodes: np.ndarray, faces: np.ndarray, values: np.ndarray) -> xr.Dataset:
    topology = {"cf_role": "mesh_topology", "node_coordinates": "node_x node_y", "face_node_connectivity": "corners"}
    variables = {"mesh": ((), 0, topology), "node_x": ("node", nodes[:, 0]), "node_y": ("node", nodes[:, 1])}
    level = ("time", "face")[-values.ndim :], values
    return xr.Dataset(variables | {"corners": (("face", "corner"), faces), "level": level})


def smooth(rng: Generator, places: np.ndarray, length: float) -> np.ndarray:
    """A field with unit variance: white noise under a Gaussian kernel whose SD is `length` of the square's side."""
    size, width = int(PIXELS * (1 + 6 * length)), PIXELS * length  # its ends wrap outside the square
    image = gaussian_filter(rng.normal(size=(size, size)), width, mode="wrap") * 2 * np.sqrt(np.pi) * width
    return map_coordinates(image, places.T * PIXELS, order=1, mode="grid-wrap")


def draw(rng: Generator, layout: str, length: float, **settings: object) -> pd.DataFrame:
    """Equally good runs, and one with twice their error."""
    nodes, faces = mesh(layout)
    field = partial(smooth, rng, nodes[faces].mean(axis=1), length)
    truth, errors = 2 * field(), {f"equal_{number}": 1 for number in range(RUNS)} | {"worse": 2}
    runs = {name: as_ugrid(nodes, faces, truth + error * field()) for name, error in errors.items()}
    return simverdict.rank(as_ugrid(nodes, faces, truth), runs, **settings)


CASES = {
    f"{layout}_{name}": partial(draw, layout=layout, length=length)
    for layout in ("corner", "shore", "patch")
    for name, length in {"short": 0.015, "middle": 0.04, "broad": 0.08}.items()
} | {"corner_events": partial(draw, layout="corner", length=0.04, threshold={"above": 1.0})}


def calibrate(case: str, draws: int) -> tuple[float, float, float]:
    """The share of equal runs that are tied, its standard error, and the share of worse ones that are."""
    tied = pd.DataFrame(
        CASES[case](np.random.default_rng(seed)).set_index("simulation").tied.astype(float) for seed in range(draws)
    )
    kept = tied.drop(columns="worse").mean(axis=1)
    return kept.mean(), kept.sem(), tied["worse"].mean()


if __name__ == "__main__":
    print("case          equal runs tied  worse run tied")
    for case in sys.argv[2:] or CASES:
        kept, error, worse = calibrate(case, int(sys.argv[1]) if sys.argv[1:] else 300)
        print(f"{case:13} {kept:8.1%} ± {error:.1%} {worse:15.1%}", flush=True)
