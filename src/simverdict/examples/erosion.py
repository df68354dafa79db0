"""A demonstration on real terrain: a toy erosion model wears a taller, rougher copy of it down again.

The elevations, around the Jacksboro fault in Tennessee, are from the Matplotlib project's sample data.
"""

import shutil
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data
from scipy.ndimage import laplace

from simverdict.data.arrays import Floats, Ints

ROWS, COLUMNS, CELL = 90, 120, 90.0  # cells are about 90 m across
STRETCH, ROUGHNESS = 1.15, 15  # of the starting surface: times as tall, and metres of noise
STEPS, YEARS_PER_STEP = 20, 5000
ERODIBILITIES = (3e-7, 1e-6, 3e-6, 1e-5)  # per year
DIFFUSIVITIES = (0.005, 0.015, 0.04, 0.12)  # square metres per year
SEEDS = 3
NEIGHBOURS = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column]


def write_erosion(folder: Path) -> None:
    """Write the erosion example into a folder: its study file, and its data under `data`."""
    write_data(folder / "data")
    shutil.copyfile(Path(__file__).with_name("erosion.yaml"), folder / "study.yaml")


def write_data(folder: Path) -> None:
    """Write the erosion example's survey, starting surface, runs and table of parameters into a folder."""
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    with np.load(str(get_sample_data("jacksboro_fault_dem.npz", asfileobj=False))) as survey:
        observed = survey["elevation"][120 : 120 + ROWS, 60 : 60 + COLUMNS].astype(float)
    # As this start comes from the answer, the best parameters mean nothing geologically.
    taller = observed.min() + STRETCH * (observed - observed.min())
    _write_grid(folder / "jacksboro.asc", observed)
    _write_grid(folder / "starting_surface.asc", _roughened(taller, seed=0))
    rows = ["run,erodibility,diffusivity"]
    for number, (erodibility, diffusivity) in enumerate(product(ERODIBILITIES, DIFFUSIVITIES), start=1):
        (run := folder / "runs" / f"run_{number:02d}").mkdir(exist_ok=True)
        for member in range(1, SEEDS + 1):
            surface = erode(_roughened(taller, seed=SEEDS * number + member), erodibility, diffusivity)
            _write_grid(run / f"seed_{member}.asc", surface)
        rows.append(f"{run.name},{erodibility:g},{diffusivity:g}")
    (folder / "sweep.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")


def erode(surface: Floats, erodibility: float, diffusivity: float) -> Floats:
    """Return a surface after 100,000 years of erosion by rivers and of diffusion on hillslopes.

    Rivers cut down at erodibility × √(drained area) × slope.
    """
    for _ in range(STEPS):
        receivers, distances = _steepest_descent(surface)
        heights = surface.ravel()
        rate = erodibility * YEARS_PER_STEP * np.sqrt(_drained_cells(receivers) * CELL**2) / distances
        surface = ((heights + rate * heights[receivers]) / (1 + rate)).reshape(surface.shape)
        surface = surface + diffusivity * YEARS_PER_STEP / CELL**2 * laplace(surface, mode="nearest")
    return surface


def _roughened(surface: Floats, seed: int) -> Floats:
    return surface + np.random.default_rng(seed).normal(0, ROUGHNESS, surface.shape)


def _steepest_descent(surface: Floats) -> tuple[Ints, Floats]:
    """The cell that each drains to (itself, in a pit), and how far that is."""
    padded = np.pad(surface, 1, constant_values=np.inf)
    lengths = CELL * np.hypot(*np.transpose(NEIGHBOURS))
    around = np.stack([padded[1 + row :][:ROWS, 1 + column :][:, :COLUMNS] for row, column in NEIGHBOURS])
    slopes = ((surface - around) / lengths[:, None, None]).reshape(len(NEIGHBOURS), -1)
    steepest = slopes.argmax(axis=0)
    steps = np.array([row * COLUMNS + column for row, column in NEIGHBOURS])
    return np.arange(surface.size) + np.where(slopes.max(axis=0) > 0, steps[steepest], 0), lengths[steepest]


def _drained_cells(receivers: Ints) -> Floats:
    drained, water = np.ones(receivers.size), np.arange(receivers.size)
    while (water := receivers[water[receivers[water] != water]]).size:
        drained += np.bincount(water, minlength=receivers.size)
    return drained


def _write_grid(path: Path, values: Floats) -> None:
    header = f"ncols {COLUMNS}\nnrows {ROWS}\nxllcorner 0\nyllcorner 0\ncellsize {CELL:g}\nNODATA_value -9999"
    np.savetxt(path, values, fmt="%.2f", header=header, comments="")
