"""Sample runs on one large mesh at gauges, with simverdict and with a loop over xugrid's `sel_points`.

Usage: python scripts/benchmark_meshes.py SCRATCH [RUNS [FACES [GAUGES]]]

Both sides read the same files in this process, and are timed in processor seconds. The files take 80 MB each.
"""

import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import xarray as xr
import xugrid

from simverdict.data import mesh_search
from simverdict.prepare.observed_steps import prepare_observed, read_observed
from simverdict.prepare.reading import RunReader
from simverdict.prepare.settings import Preparation
from simverdict.readers.formats import InputFile
from simverdict.readers.source import Source

TIMES = pd.date_range("2020-01-01", periods=6, freq="h")


def write(folder: Path, runs: int, faces: int, gauges: int) -> tuple[list[Path], np.ndarray]:
    """Runs on jittered triangles, and the gauges' table. Return the runs' paths and the gauges' places."""
    rng, side = np.random.default_rng(0), round((faces / 2) ** 0.5)
    at = np.arange((side + 1) ** 2).reshape(side + 1, -1)
    quads = np.stack([at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]], axis=-1).reshape(-1, 4)
    x, y = (each + rng.uniform(-0.2, 0.2, at.size) for each in np.divmod(at.ravel(), side + 1))
    grid = xugrid.Ugrid2d(x, y, -1, np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]]))
    mesh, paths = grid.to_dataset(), [folder / f"run_{number:03}.nc" for number in range(runs)]
    for path in paths:
        level = xr.DataArray(
            rng.random((TIMES.size, grid.n_face), "f4"), {"time": TIMES}, ("time", grid.face_dimension)
        )
        mesh.assign(level=level).to_netcdf(path)
    xy = rng.uniform(1, side - 1, (gauges, 2))
    places = pd.DataFrame({"site": [f"g{number:04}" for number in range(gauges)], "x": xy[:, 0], "y": xy[:, 1]})
    table = places.merge(pd.DataFrame({"time": TIMES}), how="cross")
    table.assign(level=rng.random(len(table))).to_csv(folder / "gauges.csv", index=False)
    return paths, xy


def by_simverdict(paths: list[Path]) -> np.ndarray:
    source, preparation = (
        Source(path=str(paths[0].parent / "gauges.csv"), key=["site", "time"]),
        Preparation(regrid="nearest"),
    )
    reader, found = (
        RunReader(prepare_observed(read_observed(source, preparation), source, preparation), preparation),
        [],
    )
    for path in paths:
        with InputFile(path) as file:
            found += [run.values for run in reader.read(file, Source(path=str(path)), holds_observed=False)]
    return np.array(found)


def by_xugrid(paths: list[Path], xy: np.ndarray) -> np.ndarray:
    found = []
    for path in paths:
        with xr.open_dataset(path) as dataset:
            level = xugrid.UgridDataset(dataset.load())["level"]  # quicker than reading each gauge from the file
            found.append(level.ugrid.sel_points(x=xy[:, 0], y=xy[:, 1]).values.T.ravel())
    return np.array(found)


def main(folder: Path, runs: int = 100, faces: int = 1_000_000, gauges: int = 500) -> None:
    (folder / "small").mkdir(parents=True, exist_ok=True)
    paths, xy = write(folder / "small", 1, 200, 5)
    by_simverdict(paths), by_xugrid(paths, xy)  # neither is timed on its imports
    paths, xy = write(folder, runs, faces, gauges)
    with mock.patch.object(mesh_search, "CellTree2d", wraps=mesh_search.CellTree2d) as trees:
        start, ours = time.process_time(), by_simverdict(paths)
    middle, theirs = time.process_time(), by_xugrid(paths, xy)
    seconds = middle - start, time.process_time() - middle
    np.testing.assert_array_equal(ours, theirs)
    print(f"simverdict {seconds[0]:.1f} s, with {trees.call_count} search tree; xugrid {seconds[1]:.1f} s")
    print(f"{seconds[1] / seconds[0]:.1f} times as fast, with the same values")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
