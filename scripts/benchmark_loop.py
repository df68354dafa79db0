"""What simverdict is measured against: `benchmark_loop.py analyse|read|bytes STUDY_FOLDER CORES`.

`analyse` is the loop that a scientist would write; `read` only reads each file as that loop does; `bytes` fills the
page cache.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

MODE, FOLDER, CORES = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])


def read(path: Path) -> Any:
    if path.suffix == ".csv":
        import pandas as pd

        return pd.read_csv(path, index_col="date")["flow"]
    import rasterio

    with rasterio.open(path) as raster:
        return raster.read(1)


@cache
def observations() -> Any:
    return read(next(FOLDER.glob("observed.*")))


def one_run(path: Path) -> dict[str, Any]:
    if MODE != "analyse":
        return {"size": len(path.read_bytes() if MODE == "bytes" else read(path))}
    import numpy as np
    from by_hand import analyse

    observed, simulated = observations(), read(path)
    if path.suffix == ".csv":
        observed, simulated = observed.align(simulated, join="inner")
        return {"simulation": path.stem} | analyse(observed.to_numpy(), simulated.to_numpy())
    present = np.isfinite(observed) & np.isfinite(simulated)
    return {"simulation": path.stem} | analyse(
        observed[present].astype(float), simulated[present].astype(float), present
    )


if __name__ == "__main__":
    paths = sorted((FOLDER / "runs").iterdir())
    with ProcessPoolExecutor(CORES) as pool:
        rows = list(pool.map(one_run, paths, chunksize=1 + len(paths) // 100))
    if MODE == "analyse":
        import pandas as pd

        pd.DataFrame(rows).sort_values("rmse").to_csv(FOLDER / "by_hand.csv", index=False)
