"""A made-up flood: water depths for several roughnesses, against a map of where a satellite saw water."""

from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from simverdict.data.arrays import Floats

ROWS, COLUMNS, CELL = 100, 160, 25.0  # metres
ROUGHNESSES, TRUE_ROUGHNESS = np.arange(20, 116, 5) / 1000, 0.054
NODATA = -9999
STUDY = """\
# Which roughness floods the cells that were seen to be wet? The data are made up.
observed: seen.asc # 1 is wet and 0 is dry; nodata is under cloud
simulations:
  path: runs/*.asc # water depth in metres
  threshold: {above: 0.1} # shallower water would not be seen
  fill: 0 # the model writes dry cells as nodata
parameters: roughness.csv
"""


def write_flood(folder: Path) -> None:
    """Write the flood example into a folder: its study file, the observed extent, the runs and their roughness."""
    rng = np.random.default_rng(4)
    rows, columns = np.indices((ROWS, COLUMNS))
    river = ROWS / 2 + 14 * np.sin(columns / 19)
    height = 0.09 * np.abs(rows - river) + 0.45 * _hummocks(rng, 5)  # above the river bed
    # The model's terrain lacks the smaller hummocks.
    seen = (_depth(height + 0.22 * _hummocks(rng, 2), TRUE_ROUGHNESS) > 0.1).astype(float)
    seen[np.hypot(rows - 25, (columns - 125) / 2) < 11] = NODATA
    _write_grid(folder / "seen.asc", seen)
    (folder / "runs").mkdir()
    table = ["run,manning_n"]
    for roughness in ROUGHNESSES:
        name, depth = f"n{1000 * roughness:03.0f}", _depth(height, roughness)
        _write_grid(folder / "runs" / f"{name}.asc", np.where(depth > 0, depth, NODATA))
        table.append(f"{name},{roughness}")
    (folder / "roughness.csv").write_text("\n".join(table) + "\n", encoding="utf-8")
    (folder / "study.yaml").write_text(STUDY, encoding="utf-8")


def _depth(height: Floats, roughness: float) -> Floats:
    """Return the depth of water over a valley. By Manning's formula, the stage grows as the 3/5 power of roughness."""
    return np.maximum(9 * roughness**0.6 - height, 0)


def _hummocks(rng: np.random.Generator, size: float) -> Floats:
    smooth = gaussian_filter(rng.normal(size=(ROWS, COLUMNS)), size)
    return smooth / smooth.std()


def _write_grid(path: Path, values: Floats) -> None:
    header = f"ncols {COLUMNS}\nnrows {ROWS}\nxllcorner 0\nyllcorner 0\ncellsize {CELL:g}\nNODATA_value {NODATA}"
    np.savetxt(path, values, fmt="%.4g", header=header, comments="")
