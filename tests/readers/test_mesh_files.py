"""Meshes as UGRID, VTK and XDMF store them, and as xugrid holds them."""

import sys
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from meshes import areas_and_centres, mixed, rectangles, ugrid
from numpy.testing import assert_allclose
from studies import run_rules, write_study

import simverdict
from simverdict.data.field import Hints
from simverdict.errors import InputError, StudyError
from simverdict.readers.formats import file_parts
from simverdict.readers.source import Source

NODES, FACES = mixed()
AREAS, CENTRES = areas_and_centres(NODES, FACES)
VALUES = CENTRES[:, 0] * CENTRES[:, 1]


@pytest.fixture
def meshio():
    return pytest.importorskip("meshio")


def read(path, **options):
    return next(part.load() for part in file_parts(path, Source(path="-", **options), Hints()))


def assert_is_the_field(field, times=1):
    mesh = field.coords.axis("mesh").mesh
    assert_allclose(np.sort(mesh.areas), np.sort(AREAS))
    assert_allclose(field.values.reshape(times, -1), np.arange(1, times + 1)[:, None] * mesh.centres.prod(axis=1))


def blocks(meshio, which=slice(None), factor=1, nodes=NODES, **more):
    """Some faces as meshio holds them, after a line on the boundary."""
    faces, values, short = FACES[which], factor * VALUES[which], FACES[which, 3] < 0
    cells = [("line", [[0, 1]]), ("triangle", faces[short, :3]), ("quad", faces[~short])]
    data = {
        name: [np.zeros(1, each.dtype), each[short], each[~short]] for name, each in ({"level": values} | more).items()
    }
    return meshio.Mesh(np.column_stack([nodes, np.zeros(len(nodes))]), cells, cell_data=data)


def series(path, entries):
    rows = "".join(f'<DataSet timestep="{time}" part="{part}" file="{name}"/>' for time, part, name in entries)
    path.write_text(f'<?xml version="1.0"?>\n<VTKFile type="Collection"><Collection>{rows}</Collection></VTKFile>')
    return path


FORMS = {
    "plain": lambda data: data,
    "corners first": lambda data: data.transpose("corner", ...),
    "no attributes on the values": lambda data: data.assign(level=data.level.drop_attrs()),
    "no face dimension": lambda data: data.assign(mesh=data.mesh.assign_attrs(face_dimension="")),
    "spare corners": lambda data: ugrid(NODES, np.pad(FACES, ((0, 0), (0, 40)), constant_values=-1), VALUES),
    "zero for no corner": lambda data: data.assign(
        face_nodes=data.face_nodes.clip(0).drop_attrs().astype("u4").assign_attrs(start_index=1)
    ),
    "y first": lambda data: data.assign(
        mesh=data.mesh.assign_attrs(node_coordinates="node_y node_x"),
        node_y=data.node_y.assign_attrs(standard_name="projection_y_coordinate"),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_ugrid_in_the_forms_that_models_write(tmp_path, form):
    FORMS[form](ugrid(NODES, FACES, VALUES, start=1)).to_netcdf(tmp_path / "run.nc")
    assert_is_the_field(read(tmp_path / "run.nc"))


FAULTS = {
    "name nodes that it lacks": lambda data: data.assign(face_nodes=data.face_nodes.assign_attrs(start_index=0)),
    "lacks its `face_node_connectivity`": lambda data: data.drop_vars("face_nodes"),
    "have no coordinates": lambda data: data.assign(node_x=data.node_x.where(data.node_x > 0)),
    "the mesh `mesh`, which it lacks": lambda data: data[["level"]],
    "edges of a mesh": lambda data: data.assign(
        level=("edge", [1.0, 2, 3]), mesh=data.mesh.assign_attrs(edge_dimension="edge")
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_mesh_is_refused_with_its_cause(tmp_path, fault):
    FAULTS[fault](ugrid(NODES, FACES, VALUES, start=1)).to_netcdf(tmp_path / "run.nc")
    with pytest.raises(InputError, match=fault):
        read(tmp_path / "run.nc", variable="level")


def test_partitions_are_one_run_and_other_meshes_are_not(study):
    from simverdict.prepare.join import run_parts
    from simverdict.readers.formats import InputFile

    def joined(*pieces, **options):
        source = Source(path="-", **options)
        with ExitStack() as stack:
            files = [stack.enter_context(InputFile(study.netcdf(each))) for each in pieces]
            return next(run_parts([each.parts(source, Hints()) for each in files], source)).load()

    def partition(inside, own):
        return ugrid(NODES, FACES[inside], np.where(own, VALUES, -1.5)[inside])

    x = CENTRES[:, 0]
    assert_is_the_field(joined(partition(x < 7, True), partition(x > 3, True)))
    stale = partition(x < 8, x < 7), partition(x > 2, x > 3)
    with pytest.raises(InputError, match="tiles overlap"):
        joined(*stale)
    assert_is_the_field(joined(*stale, duplicates="last"))
    with pytest.raises(InputError, match="not partitions of one mesh"):
        joined(partition(x > 0, True), ugrid(NODES + 0.1, FACES, VALUES))


def test_xugrid_objects_and_files_are_meshes_with_their_crs(tmp_path):
    xugrid = pytest.importorskip("xugrid")
    grid = xugrid.Ugrid2d(*NODES.T, -1, FACES)
    grid.set_crs(epsg=32631)
    observed = xugrid.UgridDataArray(xr.DataArray(VALUES, dims=grid.face_dimension), grid)
    run = (observed + CENTRES[:, 0]).rename("level")
    runs = {"array": run, "dataset": run.to_dataset(), "plain": run.ugrid.to_dataset(), "members": [run, run]}
    assert_allclose(simverdict.rank(observed, runs).rmse, np.average(CENTRES[:, 0] ** 2, weights=AREAS) ** 0.5)
    run.ugrid.to_netcdf(tmp_path / "run.nc")
    assert "UTM zone 31N" in read(tmp_path / "run.nc").coords.crs


def test_a_series_of_vtu_files_is_one_run_whose_changes_are_seen(tmp_path, meshio):
    (tmp_path / "a").mkdir()
    for step in (1, 2, 3):
        blocks(meshio, factor=step).write(tmp_path / "a" / f"{step}.vtu")
    path = series(tmp_path / "a.pvd", [(3600 * step, 0, f"a/{step}.vtu") for step in (2, 1, 3)])
    assert_is_the_field(read(path), 3)
    hours = pd.date_range("2020-01-01 01:00", periods=3, freq="h")
    ugrid(NODES, FACES, np.outer([1, 2, 3], VALUES), time=hours).to_netcdf(tmp_path / "seen.nc")
    study = write_study(tmp_path, "", "seen.nc", "{path: '*.pvd', start: 2020-01-01, step: second}")
    assert_allclose(run_rules(study).ranking.rmse, 0, atol=1e-12)
    blocks(meshio, factor=4).write(tmp_path / "a" / "3.vtu")
    assert_allclose(run_rules(study).ranking.bias, np.average(VALUES, weights=AREAS) / 3)
    blocks(meshio, nodes=NODES * 1.01).write(tmp_path / "a" / "3.vtu")
    with pytest.raises(StudyError, match="mesh at time 10800 is not the first"):
        run_rules(study)
    (tmp_path / "a" / "3.vtu").unlink()
    with pytest.raises(StudyError, match=r"lists `a/3.vtu`, which is not there"):
        run_rules(study)


def test_the_pieces_of_a_parallel_run_count_each_cell_once(tmp_path, meshio):
    ghosts = (np.arange(len(FACES)) >= 40).astype("u1")
    first = blocks(meshio, slice(0, 50), np.where(ghosts[:50], 0, 1), vtkGhostType=ghosts[:50])
    first.write(tmp_path / "0.vtu")
    blocks(meshio, slice(30, None)).write(tmp_path / "1.vtu")
    pieces = '<Piece Source="0.vtu"/><Piece Source="1.vtu"/>'
    (tmp_path / "a.pvtu").write_text(
        f'<VTKFile type="PUnstructuredGrid"><PUnstructuredGrid>{pieces}</PUnstructuredGrid></VTKFile>'
    )
    assert_is_the_field(read(tmp_path / "a.pvtu"))
    assert_is_the_field(read(series(tmp_path / "a.pvd", [(0, 1, "1.vtu"), (0, 0, "0.vtu")])))


def test_quadratic_cells_and_vertical_sections_keep_all_their_nodes(tmp_path, meshio):
    x, z = rectangles([0, 1, 2], [0, 2, 4])[0].T
    mesh = meshio.Mesh(np.column_stack([x, 0 * x + 7, z]), [("quad9", [[0, 2, 8, 6, 1, 5, 7, 3, 4]])], {"head": x + z})
    mesh.write(tmp_path / "a.vtu")
    field = read(tmp_path / "a.vtu")
    assert_allclose(field.coords.axes[0].mesh.areas, np.outer([1, 2, 1], [0.5, 1, 0.5]).ravel())
    assert_allclose(field.values, field.coords.axes[0].places.sum(axis=1))


def test_vtk_files_that_cannot_be_read_say_why(tmp_path, meshio, monkeypatch):
    path = tmp_path / "a.vtu"
    meshio.Mesh(np.eye(4, 3), [("tetra", [[0, 1, 2, 3]])], {"a": np.ones(4), "b": np.ones(4)}).write(path)
    with pytest.raises(InputError, match="2 arrays: `a`, `b`"):
        read(path)
    with pytest.raises(InputError, match=r"`tetra`.*slice"):
        read(path, variable="a")
    blocks(meshio).write(path)
    start, piece, end = path.read_text().replace("<Piece", "\0<Piece").replace("</Piece>", "</Piece>\0").split("\0")
    path.write_text(start + 2 * piece + end)
    with pytest.raises(InputError, match="several pieces"):
        read(path)
    path.write_text(start + piece[:-400])
    with pytest.raises(InputError, match="damaged or cut short"):
        read(path)
    monkeypatch.setitem(sys.modules, "meshio", None)
    with pytest.raises(InputError, match=r"simverdict\[vtk\]"):
        read(path)


@pytest.mark.parametrize("heavy", ["HDF", "XML"])
def test_xdmf_holds_a_state_or_a_series(tmp_path, meshio, heavy, monkeypatch):
    from simverdict.cache.digests import sidecars

    monkeypatch.chdir(tmp_path)  # where meshio puts the values of a series
    mesh = blocks(meshio)
    mesh.write(tmp_path / "state.xdmf", data_format=heavy)
    assert_is_the_field(read(tmp_path / "state.xdmf"))
    with meshio.xdmf.TimeSeriesWriter(tmp_path / "series.xdmf", heavy) as writer:
        writer.write_points_cells(mesh.points, mesh.cells[1:])
        for step in (1, 2):
            writer.write_data(
                step / 2, {"wind": step * mesh.points}, {"level": blocks(meshio, factor=step).cell_data["level"][1:]}
            )
    field = read(tmp_path / "series.xdmf", variable="level")
    assert_is_the_field(field, 2)
    assert list(field.coords.axis("time").labels) == [0.5, 1]
    assert_allclose(
        read(tmp_path / "series.xdmf", variable="wind", where={"component": "y"}).values,
        np.outer([1, 2], NODES[:, 1]).ravel(),
    )
    assert sidecars(str(tmp_path / "series.xdmf")) == [str(tmp_path / "series.h5")] * (heavy == "HDF")


def test_xdmf_with_a_series_for_each_array_as_fenics_writes_it(tmp_path, meshio):
    def item(shape, text, kind="Float"):
        return f'<DataItem Dimensions="{shape}" NumberType="{kind}" Format="XML">{text}</DataItem>'

    include = "<xi:include xpointer=\"xpointer(/Xdmf/Domain/Grid[@GridType='Uniform'][1]/*[self::Topology])\"/>"
    grids = f'<Grid Name="mesh"><Topology TopologyType="Triangle" NumberOfElements="1">{item("1 3", "0 1 2", "Int")}'
    grids += f'</Topology><Geometry GeometryType="XY">{item("3 2", "0 0 3 0 0 2")}</Geometry></Grid>'
    for name, times in {"u": (1, 2), "p": (5, 6, 7)}.items():
        steps = (
            f'<Grid>{include}<Time Value="{at}"/><Attribute Name="{name}">{item("3 1", f"{at} 0 0")}</Attribute></Grid>'
            for at in times
        )
        grids += f'<Grid GridType="Collection" CollectionType="Temporal">{"".join(steps)}</Grid>'
    head = '<?xml version="1.0"?>\n<!DOCTYPE Xdmf SYSTEM "Xdmf.dtd" []>\n<Xdmf xmlns:xi="https://www.w3.org/2001/XInclude">'
    (tmp_path / "a.xdmf").write_text(f"{head}<Domain>{grids}</Domain></Xdmf>")
    assert list(read(tmp_path / "a.xdmf", variable="u").values[::3]) == [1, 2]
    assert list(read(tmp_path / "a.xdmf", variable="p").values[::3]) == [5, 6, 7]


@pytest.mark.parametrize(
    "column", ["temperature", "pressure", "displacement_x", "displacement_y", "liquid_density_avg"]
)
def test_an_opengeosys_series_has_the_values_that_vtk_finds(public, meshio, column):
    from simverdict.prepare.observed_steps import prepare_observed, read_observed
    from simverdict.prepare.runs import RunPreparer
    from simverdict.prepare.settings import Preparation

    preparation = Preparation(regrid="nearest" if column == "liquid_density_avg" else "linear")
    source = Source(path=str(public / "vtu" / "expected.csv"), key=["point", "time"], variable=column)
    observed = prepare_observed(read_observed(source, preparation), source, preparation)
    vector = {"variable": "displacement", "where": {"component": column[-1]}} if "displacement" in column else {}
    run = read(public / "vtu" / "runs" / "tunnel_heat_tunnel_restart.pvd", **{"variable": column} | vector)
    values = RunPreparer(observed, preparation).line_up(None, run).values
    assert values.size == 20
    assert_allclose(values, observed.values, rtol=1e-5)
