"""Runs on meshes are weighted by area, regridded, and sampled at stations and along tracks."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from meshes import areas_and_centres, mixed, rectangles, ugrid
from numpy.testing import assert_allclose
from studies import run_rules, write_study

import simverdict
from simverdict.data import limits, mesh_search
from simverdict.data.field import Hints
from simverdict.data.geometry import layout_of
from simverdict.errors import StudyError
from simverdict.prepare.pairing import align, interpolate
from simverdict.prepare.settings import Preparation
from simverdict.readers.formats import object_field
from simverdict.regression.checks.neighbours import Neighbours
from simverdict.uncertainty.blocks import Blocks

HOURS = pd.date_range("2020-01-01", periods=9, freq="3h")
SITES = {"pier": (1.3, 8.1), "bar": (6.2, 4.4), "mouth": (8.4, 2.2)}


def plane(xy, hours=0):
    """A field that linear interpolation reproduces exactly."""
    return 1 + 0.5 * xy[..., 0] - 0.2 * xy[..., 1] + 0.1 * hours


def elapsed(times):
    return np.asarray((times - HOURS[0]) / pd.Timedelta("1h"))


def moving_plane(on="node", seed=0):
    nodes, faces = mixed(seed)
    places = nodes if on == "node" else areas_and_centres(nodes, faces)[1]
    return ugrid(nodes, faces, plane(places, elapsed(HOURS)[:, None]), on=on, time=HOURS)


def field(data):
    return object_field(data, Hints(tracks=True), paired=True)


def moved(run, onto, regrid, **settings):
    run, preparation = field(run), Preparation(regrid=regrid, **settings)
    return interpolate.pair(field(onto).coords, run.coords, preparation).operation.apply(run.values)


def stations(xy, names=("x", "y")):
    return xr.DataArray(
        np.zeros(len(xy)),
        {name: ("station", side) for name, side in zip(names, np.transpose(xy), strict=True)},
        "station",
    )


def raster(x, y, values=None, names=("x", "y")):
    return xr.DataArray(np.zeros((len(y), len(x))) if values is None else values, [(names[1], y), (names[0], x)])


def buoys(sites=SITES):
    times = pd.date_range(HOURS[0], HOURS[-1], freq="50min")
    rows = [
        pd.DataFrame({"site": name, "x": x, "y": y, "time": times, "level": plane(np.array([x, y]), elapsed(times))})
        for name, (x, y) in sites.items()
    ]
    return pd.concat(rows)


def study_of(folder, observed, settings="regrid: linear\ninterpolate: linear", run=None):
    run = moving_plane() if run is None else run
    (folder / "runs").mkdir(exist_ok=True)
    for name, error in {"near": 0.1, "far": 0.3}.items():
        run.assign(level=run.level.copy(data=run.level.values + error)).to_netcdf(folder / "runs" / f"{name}.nc")
    return write_study(folder, settings, observed, "runs/*.nc")


@pytest.mark.parametrize("seed", range(3))
def test_faces_count_by_their_area_in_whatever_order_they_are_stored(seed):
    (nodes, faces), rng = mixed(seed), np.random.default_rng(seed)
    truth, error = rng.normal(size=(2, len(faces)))
    order = rng.permutation(len(faces))
    runs = {"a": ugrid(nodes, faces, truth + error), "b": ugrid(nodes, faces[order], (truth + error)[order], start=1)}
    ranking = simverdict.rank(ugrid(nodes, faces, truth), runs)
    assert_allclose(ranking.rmse, np.average(error**2, weights=areas_and_centres(nodes, faces)[0]) ** 0.5)


def test_a_node_counts_by_its_share_of_the_faces_around_it():
    nodes, faces = rectangles([0, 1, 4], [0, 2])
    error = np.array([1.0, 0, 0, 0, 2, 0])
    ranking = simverdict.rank(
        ugrid(nodes, faces, np.arange(6.0), on="node"), {"a": ugrid(nodes, faces, np.arange(6) + error, on="node")}
    )
    assert_allclose(ranking.rmse, ((0.5 * 1 + 2 * 4) / 8) ** 0.5)


def test_faces_in_degrees_have_their_area_on_the_globe_across_the_date_line():
    latitudes = np.array([0, 1, 2, 70, 71])
    nodes, faces = rectangles([179, 179.5, -179.5], latitudes)
    areas = field(ugrid(nodes, faces, np.zeros(8), degrees=True)).coords.axes[0].mesh.areas
    assert_allclose(areas, np.outer(np.diff(np.sin(np.deg2rad(latitudes))), np.deg2rad([0.5, 1])).ravel(), rtol=1e-3)


@pytest.mark.parametrize(
    "edges", [[170, 176, -178, -170], [-150, -90, -30, 30, 90, 150, -150], [30, 90, 150, 210, 270, 330, 30]]
)
def test_a_point_is_found_on_any_turn_of_the_globe(edges):
    nodes, faces = rectangles(edges, [0, 10])
    widths, run = np.diff(edges) % 360, ugrid(nodes, faces, np.arange(len(faces), dtype=float), degrees=True)
    for share, turn in [(0.1, 0), (0.9, 0), (0.1, -360), (0.9, 360)]:
        points = np.column_stack([edges[:-1] + share * widths + turn, np.full(len(faces), 5)])
        assert_allclose(moved(run, stations(points, ("lon", "lat")), "nearest"), np.arange(len(faces)))


@pytest.mark.parametrize("seed", range(3))
def test_nearest_takes_the_face_that_holds_the_point(seed):
    from matplotlib.path import Path

    (nodes, faces), points = mixed(seed), np.random.default_rng(seed).uniform(-1, 11, (200, 2))
    expected = np.full(200, np.nan)
    for number, face in enumerate(faces):
        expected[Path(nodes[face[face >= 0]]).contains_points(points)] = number
    far = np.array([5e5, 6e6])  # as in UTM
    run = ugrid(nodes + far, faces, np.arange(len(faces), dtype=float))
    assert_allclose(moved(run, stations(points + far), "nearest"), expected)


@pytest.mark.parametrize("on", ["node", "face"])
@pytest.mark.parametrize("seed", range(3))
def test_linear_reproduces_a_plane(on, seed):
    run, rng = moving_plane(on, seed).isel(time=0, drop=True), np.random.default_rng(seed)
    nodes, faces = mixed(seed)
    on_sides = (nodes[faces[:, 0]] + nodes[faces[:, 1]]) / 2
    points = np.concatenate([rng.uniform(0, 10, (200, 2)), nodes, on_sides, areas_and_centres(nodes, faces)[1]])
    values, inner = moved(run, stations(points), "linear"), (np.abs(points - 5) < 3.9).all(axis=1) | (on == "node")
    assert_allclose(values[inner], plane(points)[inner], atol=1e-9)
    assert run.level.min() - 1e-9 <= values.min() < values.max() <= run.level.max() + 1e-9


def test_faces_that_are_a_grid_are_sampled_as_that_grid_is():
    rng, centres = np.random.default_rng(0), np.arange(6) + 0.5
    values, points = rng.normal(size=(6, 6)), rng.uniform(0.5, 5.5, (50, 2))
    grid, at = raster(centres, centres, values), stations(points)
    run = ugrid(*rectangles(range(7), range(7)), values.ravel())
    assert_allclose(moved(run, at, "linear"), grid.interp(x=at.x, y=at.y))
    assert_allclose(moved(run, at, "nearest"), grid.sel(x=at.x, y=at.y, method="nearest"))


def test_nearest_on_nodes_takes_the_nearest_corner():
    nodes, faces = rectangles([0, 1, 4], [0, 2])
    run = ugrid(nodes, faces, np.arange(6.0), on="node")
    assert_allclose(moved(run, stations([(2.4, 0.9), (2.6, 1.1), (4.1, 2)]), "nearest"), [1, 5, np.nan])


@pytest.mark.parametrize("seed", range(3))
def test_an_average_keeps_the_mean_and_totals_keep_their_sum(seed):
    rng, first, second, centres = np.random.default_rng(seed), mixed(seed), mixed(seed + 9, 4), np.arange(1.0, 10, 2)
    sizes = [areas_and_centres(*first)[0], areas_and_centres(*second)[0], np.full(25, 4.0)]
    values = [rng.uniform(size=each.size) for each in sizes]
    for method, weigh in {"mean": np.dot, "sum": lambda values, _: values.sum()}.items():
        stated = {"cell_methods": f"area: {method}"}
        sides = [ugrid(*first, values[0], **stated), ugrid(*second, values[1], **stated)]
        sides.append(raster(centres, centres, values[2].reshape(5, 5)).assign_attrs(stated))
        for run, onto in [(0, 1), (1, 0), (0, 2), (2, 0)]:
            assert_allclose(
                weigh(moved(sides[run], sides[onto], "average"), sizes[onto]), weigh(values[run], sizes[run])
            )


def test_an_average_is_of_the_faces_in_each_cell_by_their_area_on_the_globe():
    nodes, faces = rectangles([0, 10, 20], [0, 20, 40, 60, 80])
    run = ugrid(nodes, faces, np.repeat([1.0, 2, 3, 4], 2), degrees=True)
    shares = np.diff(np.sin(np.deg2rad([0, 20, 40, 60, 80])))
    expected = [np.average([1, 2], weights=shares[:2]), np.average([3, 4], weights=shares[2:])]
    assert_allclose(
        moved(run, raster([365.0, 375], [20.0, 60], names=("lon", "lat")), "average"), np.repeat(expected, 2)
    )


@pytest.mark.parametrize("method", ["linear", "average"])
def test_a_plane_goes_between_meshes_rasters_and_curvilinear_grids(method):
    nodes, faces = mixed()
    centres, lines = areas_and_centres(nodes, faces)[1], np.arange(-8, 18, 0.1)
    y, x = np.meshgrid(lines, lines, indexing="ij")
    bent = np.stack([x + 0.2 * y, y - 0.1 * x], axis=-1)
    curvilinear = xr.DataArray(
        plane(bent), {"x": (("j", "i"), bent[..., 0]), "y": (("j", "i"), bent[..., 1])}, ("j", "i")
    )
    for run in (raster(lines, lines, plane(np.stack([x, y], -1))), curvilinear):
        assert_allclose(moved(run, ugrid(nodes, faces, np.zeros(len(faces))), method), plane(centres), atol=0.003)
    fine = mixed(1, 60)
    run, some = ugrid(*fine, plane(fine[0]), on="node"), slice(110, 150, 9)
    assert_allclose(moved(run, curvilinear[some, some], method), plane(bent[some, some]).ravel(), atol=0.01)


def test_another_mesh_needs_regrid_and_a_refined_one_is_another():
    nodes, faces = (
        np.array([[0.0, 0], [2, 0], [0, 2], [1, 0], [1, 1], [0, 1], [2, 2], [2, 1], [1, 2]]),
        np.array([[0, 1, 2], [1, 6, 2]]),
    )
    refined = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5], [1, 7, 4], [7, 6, 8], [4, 8, 2], [4, 7, 8]])
    observed, run = field(ugrid(nodes, faces, np.zeros(2))), field(ugrid(nodes, refined, np.zeros(8)))
    with pytest.raises(Exception, match=r"not on the observed mesh.*8 faces.*2 faces.*`regrid`"):
        align.pair(observed.coords, run.coords, Preparation())


def test_degrees_meet_metres_only_through_a_crs(tmp_path):
    from pyproj import Transformer

    run, table = moving_plane(), buoys()
    run = run.assign(node_x=run.node_x.copy(data=run.node_x + 5e5), node_y=run.node_y.copy(data=run.node_y + 6e6))
    table["lon"], table["lat"] = Transformer.from_crs(32631, 4326, always_xy=True).transform(
        table.pop("x") + 5e5, table.pop("y") + 6e6
    )
    table.to_csv(tmp_path / "buoys.csv", index=False)
    path = study_of(tmp_path, "{path: buoys.csv, key: [site, time]}", run=run)
    with pytest.raises(StudyError, match=r"in degrees and the other in m.*`crs`"):
        run_rules(path)
    path.write_text(path.read_text().replace("runs/*.nc", "{path: runs/*.nc, crs: 'EPSG:32631'}"))
    assert_allclose(run_rules(path).table("scores").query("simulation == 'near'").rmse, [0.1] * 3, atol=1e-5)


@pytest.mark.parametrize("form", ["columns", "table", "files", "wide"])
def test_named_stations_are_sampled_and_stay_sites(tmp_path, form):
    table, settings = buoys(), "regrid: linear\ninterpolate: linear\n"
    table.groupby("site")[["x", "y"]].first().to_csv(tmp_path / "places.csv")
    observed = "{path: buoys.csv, key: [site, time]}"
    if form == "files":
        observed = "buoy_{site}.csv"
        for site, rows in table.groupby("site"):
            rows[["time", "level"]].to_csv(tmp_path / f"buoy_{site}.csv", index=False)
    elif form == "wide":
        observed = "{path: buoys.csv, site_columns: '*'}"
        table.pivot(index="time", columns="site", values="level").to_csv(tmp_path / "buoys.csv")
    else:
        table.drop(columns=["x", "y"] * (form == "table")).to_csv(tmp_path / "buoys.csv", index=False)
    path = study_of(tmp_path, observed, settings + "site_coordinates: places.csv" * (form != "columns"))
    scores = run_rules(path).table("scores").query("simulation == 'near'").set_index("site")
    assert_allclose(scores.bias[list(SITES)], 0.1)
    if form == "table":  # a site that has moved is sampled anew
        (tmp_path / "places.csv").write_text("site,x,y\npier,2.3,8.1\nbar,6.2,4.4\nmouth,8.4,2.2\n")
        assert_allclose(run_rules(path).table("scores").query("simulation == 'near' and site == 'pier'").bias, 0.6)
        (tmp_path / "places.csv").write_text("site,x,y\npier,2.3,8.1\n")
        with pytest.raises(StudyError, match="no place for `bar`, `mouth`"):
            run_rules(path)


def test_points_outside_the_mesh_or_in_dry_cells_are_accounted_for(tmp_path):
    table = buoys(SITES | {"ashore": (12, 5)})
    table.to_csv(tmp_path / "buoys.csv", index=False)
    run = ugrid(*rectangles([0, 5, 10], [0, 5, 10]), np.arange(36.0).reshape(9, 4), time=HOURS)
    run.level[:2, 2] = np.nan  # the pier's face is dry until 06:00
    results = run_rules(
        study_of(tmp_path, "{path: buoys.csv, key: [site, time]}", "regrid: nearest\ninterpolate: linear", run)
    )
    dry, ashore = ((table.site == "pier") & (table.time < HOURS[2])).sum(), (table.site == "ashore").sum()
    account = results.summary["account"]
    assert (account["read"], account["compared"]) == (len(table), len(table) - dry - ashore)
    assert (account["lacked by most runs"], account["in other periods or at sites left out"]) == (dry, ashore)


@pytest.mark.parametrize("form", ["table", "repeated times", "trajectory", "points"])
@pytest.mark.parametrize("on_mesh", [True, False])
def test_a_track_is_one_sample_with_each_point_at_its_own_time(tmp_path, form, on_mesh):
    rng, lines = np.random.default_rng(0), np.linspace(0, 10, 6)
    times = HOURS[0] + pd.to_timedelta(
        rng.permutation(26 * 60)[:300]
        // (30 if form == "repeated times" else 1)
        * (30 if form == "repeated times" else 1),
        "min",
    )
    xy = np.where(np.arange(300)[:, None] < 20, 15, 0) + rng.uniform(0, 10, (300, 2))
    table = pd.DataFrame({"time": times, "x": xy[:, 0], "y": xy[:, 1], "level": plane(xy, elapsed(times))})
    table.to_csv(tmp_path / "track.csv", index=False)
    track = table.set_index("time") if form == "trajectory" else table.rename_axis("obs")
    track.to_xarray().drop_vars("obs", errors="ignore").to_netcdf(tmp_path / "track.nc")
    grid = raster(lines, lines, plane(np.stack(np.meshgrid(lines, lines), -1))) + xr.DataArray(
        0.1 * elapsed(HOURS), [("time", HOURS)]
    )
    observed = "track.nc" if form in ("trajectory", "points") else "{path: track.csv, key: [time, x, y]}"
    results = run_rules(study_of(tmp_path, observed, run=None if on_mesh else grid.to_dataset(name="level")))
    assert_allclose(results.ranking.rmse, [0.1, 0.3])
    assert set(results.ranking.n) == {(times[20:] <= HOURS[-1]).sum()}


def test_a_distribution_is_of_the_run_at_the_observed_places():
    places = np.array(list(SITES.values()))
    at_sites = (
        stations(places).assign_coords(station=list(SITES))
        + plane(places)
        + xr.DataArray(0.1 * elapsed(HOURS), [("time", HOURS)])
    )
    xy = np.random.default_rng(0).uniform(0, 10, (9, 2))
    track = pd.Series(plane(xy, elapsed(HOURS)), pd.MultiIndex.from_arrays([HOURS, *xy.T], names=["time", "x", "y"]))
    for observed in (at_sites, track):
        scores = simverdict.score(observed, {"a": moving_plane()}, regrid="linear", compare="distribution")
        assert_allclose(scores.wasserstein, 0, atol=1e-9)


def test_a_long_track_is_sampled_in_slabs_with_the_same_result():
    from simverdict.prepare.steps.slabs import Slabs
    from simverdict.readers.formats import open_object

    rng, times = np.random.default_rng(1), pd.date_range(HOURS[0], HOURS[-1], periods=20_001)
    xy = rng.uniform(0, 10, (times.size, 2))
    track = xr.DataArray(
        np.zeros(times.size), {"time": times, "x": ("time", xy[:, 0]), "y": ("time", xy[:, 1])}, "time"
    )
    nodes, faces = mixed(0, 60)
    run = open_object(
        ugrid(nodes, faces, plane(nodes, elapsed(HOURS)[:, None]), on="node", time=HOURS), Hints(), paired=True
    )
    pairing = interpolate.pair(
        field(track).coords, run.header.coords, Preparation(regrid="linear", interpolate="linear")
    )
    values, _ = Slabs([pairing.operation], 3 * len(nodes)).prepared(run, None, refuse_empty=True)
    assert_allclose(values, plane(xy, elapsed(times)), atol=1e-6)


def test_runs_on_one_mesh_share_one_search(tmp_path, monkeypatch):
    trees, build = [], mesh_search.CellTree2d
    monkeypatch.setattr(mesh_search, "CellTree2d", lambda *parts: trees.append(1) or build(*parts))
    observed = buoys().set_index(["site", "x", "y", "time"]).level
    runs = {str(last): moving_plane(seed=77).isel(time=slice(0, last)) for last in (9, 8, 7)}
    ranking = simverdict.rank(observed, runs, regrid="linear", interpolate="linear", min_coverage=0.5)
    assert (len(trees), list(ranking.status)) == (1, ["ranked"] * 3)


def test_events_on_a_mesh_count_by_area_and_ask_what_nodata_means():
    nodes, faces = mixed()
    areas, centres = areas_and_centres(nodes, faces)
    seen, depth = np.maximum(centres[:, 0] - 5, 0), np.maximum(centres[:, 1] - 4, 0)
    observed, settings = ugrid(nodes, faces, seen), {"threshold": {"above": 0.1}}
    ranking = simverdict.rank(observed, {"a": ugrid(nodes, faces, depth)}, **settings)
    assert_allclose(ranking.csi, areas[(seen > 0.1) & (depth > 0.1)].sum() / areas[(seen > 0.1) | (depth > 0.1)].sum())
    with pytest.raises(StudyError, match="nodata may mean dry"):
        simverdict.rank(observed, {"a": ugrid(nodes, faces, np.where(depth > 0, depth, np.nan))}, **settings)


def test_a_distribution_on_another_mesh_is_weighted_by_area():
    coarse, fine = rectangles([0, 1, 2, 10], [0, 1]), rectangles([0, 0.2, 0.4, 0.6, 1, 2, 10], [0, 1])
    ranking = simverdict.rank(
        ugrid(*coarse, [1.0, 2, 3]), {"a": ugrid(*fine, [1.0, 1, 1, 1, 2, 3])}, compare="distribution"
    )
    assert_allclose(ranking.wasserstein, 0, atol=1e-12)


def test_neighbours_are_the_faces_that_share_a_side():
    (nodes, faces), rng = mixed(), np.random.default_rng(0)
    values = rng.normal(size=len(faces))
    values -= values.mean()
    touching = np.array([[len({*a} & {*b} - {-1}) == 2 for b in faces] for a in faces])
    moran = len(faces) / touching.sum() * (values @ touching @ values) / (values @ values)
    neighbours = Neighbours(layout_of(field(ugrid(nodes, faces, values)).coords), None)
    assert_allclose(neighbours.correlations(values), [moran])


def test_blocks_have_like_areas_though_faces_do_not():
    edges = np.cumsum(np.geomspace(1, 10, 120))
    coords = field(ugrid(*rectangles(edges, edges), np.zeros(119**2))).coords
    blocks = Blocks(layout_of(coords), np.outer(np.diff(edges), np.diff(edges)).ravel())
    assert blocks.count > 200 and blocks.share.max() < 1.3 * blocks.share.min()


def test_observations_on_a_mesh_are_streamed_with_the_same_scores(monkeypatch):
    from simverdict.prepare import sample

    (nodes, faces), rng, days = mixed(0, 20), np.random.default_rng(0), pd.date_range("2020", periods=90)
    truth = rng.normal(size=(90, len(faces)))
    truth[:5, :40] = np.nan
    runs = {
        name: ugrid(nodes, faces, truth + rng.normal(0, size, truth.shape), time=days)
        for name, size in {"a": 1, "b": 1.1}.items()
    }
    mask = ugrid(nodes, faces, 1.0 * (areas_and_centres(nodes, faces)[1][:, 0] > 2))
    whole = simverdict.rank(ugrid(nodes, faces, truth, time=days), runs, mask=mask)
    monkeypatch.setattr(limits, "BYTES_PER_POINT", 10**6)
    monkeypatch.setattr(sample, "SAMPLE_POINTS", 64 * 200)
    streamed = simverdict.rank(ugrid(nodes, faces, truth, time=days), runs, mask=mask, memory="1GB")
    assert_allclose(streamed[["n", "rmse", "bias"]].astype(float), whole[["n", "rmse", "bias"]].astype(float))
    assert_allclose(streamed.gap_se, whole.gap_se, rtol=0.3)
    assert "sample" in streamed.attrs["verdict"]


def test_north_sea_waves_at_both_buoys_and_along_the_track(tmp_path, public):
    data = public / "north_sea_waves"
    (tmp_path / "study.yaml").write_text(
        f"simulations: {data}/runs/*.nc\nregrid: nearest\ninterpolate: linear\ntargets:\n"
        f"  buoys: {{observed: {{path: {data}/buoys.csv, key: [site, time]}}}}\n"
        f"  track: {{observed: {{path: {data}/track_c2.csv, key: [time, lon, lat]}}}}\n"
    )
    scores = run_rules(tmp_path / "study.yaml").table("scores").fillna({"site": "c2"}).set_index(["simulation", "site"])
    expected = pd.read_csv(data / "expected.csv").query("method == 'contained'").set_index(["run", "site"])
    found = scores.loc[expected.index, ["n", "rmse", "bias", "mae", "kge_r"]]
    assert_allclose(found, expected[["n", "rmse", "bias", "mae", "cc"]], atol=1e-5, rtol=0)


@pytest.mark.parametrize("setting", [{"derive": "area_mean"}, {"aggregate": "day"}])
def test_a_track_is_not_taken_for_the_series_of_one_place(setting):
    xy = np.random.default_rng(0).uniform(0, 10, (HOURS.size, 2))
    track = xr.DataArray(plane(xy), {"time": HOURS, "x": ("time", xy[:, 0]), "y": ("time", xy[:, 1])}, "time")
    with pytest.raises(StudyError, match=f"It is a track.*`{next(iter(setting))}`"):
        simverdict.rank(track.rename("level"), {"a": moving_plane()}, regrid="linear", **setting)


def test_a_run_that_lost_a_partition_is_no_mean_of_the_whole_area():
    nodes, faces = mixed()
    areas, centres = areas_and_centres(nodes, faces)
    values, west = plane(centres, elapsed(HOURS)[:, None]), centres[:, 0] < 7
    runs = {name: ugrid(nodes, faces, values + bias, time=HOURS) for name, bias in {"a": 0.4, "b": 0.6}.items()}
    runs["lost"] = ugrid(nodes, faces[west], values[:, west] + 0.7, time=HOURS)
    table = simverdict.rank(pd.Series(values @ areas / 100, HOURS), runs, derive="area_mean").set_index("simulation")
    assert table.rmse.dropna().to_dict() == pytest.approx({"a": 0.4, "b": 0.6})
    assert f"{areas[~west].sum():.0f}% less area" in table.reason["lost"]


def test_a_ferry_is_not_averaged_at_each_place_that_it_passes(tmp_path):
    xy = np.array(list(SITES.values()) * 3)
    table = pd.DataFrame({"time": HOURS, "x": xy[:, 0], "y": xy[:, 1], "level": plane(xy, elapsed(HOURS))})
    table.to_csv(tmp_path / "ferry.csv", index=False)
    moving_plane().to_netcdf(tmp_path / "a.nc")
    study = write_study(tmp_path, "regrid: linear\naggregate: day", "{path: ferry.csv, key: [time, x, y]}", "a.nc")
    with pytest.raises(StudyError, match=r"It is a track.*`aggregate`"):
        run_rules(study)


@pytest.mark.parametrize("on_the_mesh", [True, False])
def test_a_run_that_lost_a_partition_has_no_distribution_of_the_whole(on_the_mesh):
    nodes, faces = rectangles(np.arange(11), np.arange(6))
    centres = areas_and_centres(nodes, faces)[1]
    values, west = plane(centres, elapsed(HOURS)[:, None]), centres[:, 0] < 7
    runs = {name: ugrid(nodes, faces, values + bias, time=HOURS) for name, bias in {"a": 0.8, "b": 0.9}.items()}
    runs["lost"] = ugrid(nodes, faces[west], values[:, west] + 0.7, time=HOURS)
    observed = ugrid(nodes, faces, values, time=HOURS) if on_the_mesh else values.ravel()
    settings = {"compare": "distribution", "weights": "none"}
    table = simverdict.rank(observed, runs, **settings).set_index("simulation")
    assert table.wasserstein.dropna().to_dict() == pytest.approx({"a": 0.8, "b": 0.9})
    assert "30% less area" in table.reason["lost"]
    assert (simverdict.rank(observed, runs, align="position", **settings).status == "ranked").all()


@pytest.mark.parametrize(
    ("regrid", "message"), [("regrid: linear", "It is a track"), ("", "500 values lie at too many")]
)
def test_derive_says_that_a_long_track_is_one(tmp_path, regrid, message):
    x, y = np.random.default_rng(0).uniform(1, 9, (2, 500))
    track = {"time": pd.date_range("2020-01-01", periods=500, freq="min"), "x": x, "y": y, "level": x + y}
    pd.DataFrame(track).to_csv(tmp_path / "track.csv", index=False)
    moving_plane().to_netcdf(tmp_path / "a.nc")
    with pytest.raises(StudyError, match=f"{message}.*`derive`"):
        run_rules(write_study(tmp_path, f"derive: change\n{regrid}", "{path: track.csv, key: [time, x, y]}", "a.nc"))
