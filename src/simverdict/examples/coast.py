"""Made-up waves in a bay: runs on a mesh for several bed frictions, against five buoys and a satellite's passes."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter
from scipy.spatial import Delaunay

from simverdict.data.arrays import Floats

FRICTIONS, TRUE_FRICTION = np.arange(10, 70, 5) / 1000, 0.037
TIMES = pd.date_range("2024-01-01", "2024-01-31", freq="3h")
WEST, EAST, NORTH, ISLAND = 3.0, 5.0, 54.0, (4.3, 53.32)
BUOYS = {"Bar": (3.62, 53.2), "Harbour": (4.05, 52.93), "Lee": (4.36, 53.17), "Point": (4.8, 53.14), "Sea": (3.7, 53.8)}
STUDY = """\
# Which bed friction gives the measured wave heights? The data are made up.
simulations: runs/*.nc # UGRID, with a value for each triangle every three hours
parameters: friction.csv
regrid: linear # from the triangles to each measured place
interpolate: linear # and to each measured time
targets:
  buoys:
    observed: {path: buoys.csv, key: [site, time], units: m} # each site has its `lon` and `lat`
  satellite:
    observed: {path: track.csv, key: [time, lon, lat], units: m}
"""


def write_coast(folder: Path) -> None:
    """Write the coast example into a folder: its study file, the buoys, the track, the runs and their friction."""
    rng = np.random.default_rng(3)
    nodes, faces = _mesh(rng)
    hours = np.asarray((TIMES - TIMES[0]) / pd.Timedelta("1h"))
    centres = nodes[faces].mean(axis=1)
    (folder / "runs").mkdir()
    names = [f"friction_{1000 * each:03.0f}" for each in FRICTIONS]
    for name, friction in zip(names, FRICTIONS, strict=True):
        heights = _height(centres[:, 0], centres[:, 1], hours[:, None], friction)
        _as_ugrid(nodes, faces, heights).to_netcdf(folder / "runs" / f"{name}.nc")
    pd.DataFrame({"run": names, "friction": FRICTIONS}).to_csv(folder / "friction.csv", index=False)
    hourly = np.arange(0.5, hours[-1])
    buoys = [_measured(rng, *place, hourly).assign(site=name) for name, place in BUOYS.items()]
    pd.concat(buoys)[["site", "lon", "lat", "time", "wave_height"]].to_csv(folder / "buoys.csv", index=False)
    passes, along = [], np.linspace(0, 1, 24)
    for hour in np.arange(7.3, hours[-1], 23.4):
        lon, lat = rng.uniform(3.1, 4.9) + rng.choice([-0.5, 0.5]) * (along - 0.5), 52.9 + 1.2 * along
        passes.append(_measured(rng, lon, lat, hour + np.arange(24) / 3600)[_is_sea(lon, lat)])
    pd.concat(passes).to_csv(folder / "track.csv", index=False)
    (folder / "study.yaml").write_text(STUDY, encoding="utf-8")


def _shore(lon: Floats) -> Floats:
    return 53.1 - 0.3 * np.exp(-(((lon - 4.05) / 0.45) ** 2))


def _from_island(lon: Floats, lat: Floats) -> Floats:
    return np.hypot((lon - ISLAND[0]) / 0.2, (lat - ISLAND[1]) / 0.06)


def _is_sea(lon: Floats, lat: Floats) -> np.ndarray:
    return (lat > _shore(lon)) & (_from_island(lon, lat) > 1)


def _mesh(rng: np.random.Generator) -> tuple[Floats, np.ndarray]:
    """Return nodes and triangles, which are small at the shore and large at sea."""
    rows = []
    for share in np.expm1(np.linspace(0, 2, 21)) / np.expm1(2):
        lon = np.linspace(WEST, EAST, round(64 / (1 + 5 * share)))
        lon[1:-1] += rng.uniform(-0.2, 0.2, lon.size - 2) * (lon[1] - lon[0])
        rows.append(np.column_stack([lon, _shore(lon) + share * (NORTH - _shore(lon))]))
    nodes, angles = np.concatenate(rows), np.linspace(0, 2 * np.pi, 20, endpoint=False)
    ring = ISLAND + np.column_stack([0.2 * np.cos(angles), 0.06 * np.sin(angles)])
    nodes = np.concatenate([nodes[_from_island(*nodes.T) > 1.25], ring])
    faces = Delaunay(nodes * [0.6, 1]).simplices
    lon, lat = nodes[faces].mean(axis=1).T
    return nodes, faces[_is_sea(lon, lat - 0.003)]


def _height(lon: Floats, lat: Floats, hours: Floats, friction: float) -> Floats:
    """Return the height of waves that come from the north, and lose more to friction in shallow water."""
    at_sea = 2.2 + np.sin((hours - 4 * (NORTH - lat)) / 17) + 0.7 * np.sin(hours / 41 + lon)
    shallows = np.exp(-(lat - _shore(lon)) / 0.4)
    shelter = 0.3 * np.exp(-(((lon - ISLAND[0]) / 0.2) ** 2) - ((lat - ISLAND[1] + 0.15) / 0.12) ** 2)
    return at_sea * np.exp(-20 * friction * shallows) * (1 - shelter)


def _measured(rng: np.random.Generator, lon: Floats | float, lat: Floats | float, hours: Floats) -> pd.DataFrame:
    """Return what an instrument reads, with errors that last for some readings."""
    errors = lfilter([0.04], [1, -0.93], rng.normal(size=hours.size + 50))[50:]
    heights = _height(np.asarray(lon), np.asarray(lat), hours, TRUE_FRICTION) * np.exp(errors)
    times = (TIMES[0] + pd.to_timedelta(hours, "h")).round("s")
    return pd.DataFrame(
        {"time": times, "lon": np.round(lon, 4), "lat": np.round(lat, 4), "wave_height": heights.round(2)}
    )


def _as_ugrid(nodes: Floats, faces: np.ndarray, heights: Floats) -> xr.Dataset:
    topology = {"cf_role": "mesh_topology", "topology_dimension": 2}
    topology |= {"node_coordinates": "node_lon node_lat", "face_node_connectivity": "face_nodes"}
    variables = {
        "mesh": ((), 0, topology),
        "node_lon": ("node", nodes[:, 0], {"standard_name": "longitude", "units": "degrees_east"}),
        "node_lat": ("node", nodes[:, 1], {"standard_name": "latitude", "units": "degrees_north"}),
        "face_nodes": (("face", "corner"), faces, {"cf_role": "face_node_connectivity", "start_index": 0}),
        "wave_height": (("time", "face"), heights.astype("f4"), {"units": "m", "mesh": "mesh", "location": "face"}),
    }
    return xr.Dataset(variables, {"time": TIMES}, {"Conventions": "CF-1.9 UGRID-1.0"})
