"""The formats of finite element and finite volume models: VTK and XDMF."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from simverdict.errors import InputError
from simverdict.readers import files
from simverdict.readers.registry import Reader, file_format

_OPTIONS = ("variable", "by", "where", "duplicates", "step", "stamp", "timezone")
_LIBRARIES = ("meshio",) if find_spec("meshio") else ()
_XML_START = rb"(?s)(?:\xef\xbb\xbf)?\s*+(?:(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\])?\s*+>)\s*+)*+"


def _named_in(path: Path, pattern: bytes) -> list[Path]:
    """Return the files that an index names and that exist."""
    with suppress(OSError):  # reading it will say what is wrong
        if path.is_file():
            names = dict.fromkeys(found[-1] for found in re.findall(pattern, path.read_bytes()))
            named = (path.parent / html.unescape(name.decode(errors="replace")) for name in names)
            return [each for each in named if each.is_file()]
    return []


def _files_of_vtk(path: Path) -> list[Path]:
    def listed(index: Path) -> list[Path]:
        is_index = index.suffix.lower() in (".pvd", ".pvtu")
        return _named_in(index, rb"""\s(?:file|Source)\s*=\s*(["'])(.*?)\1""") if is_index else []

    return [each for step in listed(path) for each in (step, *listed(step))]


def _files_of_xdmf(path: Path) -> list[Path]:
    return _named_in(path, rb"""Format\s*=\s*(["'])HDF\1[^>]*>\s*([^<]*):""")


def _needs_meshio(label: str) -> None:
    if not find_spec("meshio"):
        raise InputError(f'It is {label}, which needs the extra `vtk`: pip install "simverdict[vtk]".')


@file_format(
    label="a VTK file",
    signature=_XML_START + rb"<VTKFile",
    options=_OPTIONS,
    libraries=_LIBRARIES,
    extensions=("vtu", "pvtu", "pvd"),
    refers_to=_files_of_vtk,
)
def vtk(path: Path) -> Iterator[Reader]:
    """Yield the reader of a VTU file, or of the pieces or the series that a PVTU or PVD file lists."""
    _needs_meshio("a VTK file")
    from simverdict.readers.vtk import vtk_reader

    if path.suffix.lower() not in (".vtu", ".pvtu", ".pvd"):  # or a change in the files that it lists would go unseen
        raise InputError("It is a VTK file, but only those that end in `.vtu`, `.pvtu` or `.pvd` are read.")
    yield files.guarded(path, "VTK", lambda: vtk_reader(path))


@file_format(
    label="an XDMF file",
    signature=_XML_START + rb"<Xdmf",
    options=_OPTIONS,
    libraries=(*_LIBRARIES, "h5py"),
    extensions=("xdmf", "xmf"),
    refers_to=_files_of_xdmf,
)
def xdmf(path: Path) -> Iterator[Reader]:
    """Yield the reader of an XDMF file."""
    _needs_meshio("an XDMF file")
    from simverdict.readers.xdmf import xdmf_reader

    if path.suffix.lower() not in (".xdmf", ".xmf"):
        raise InputError("It is an XDMF file, so its name must end in `.xdmf` or `.xmf`.")
    yield files.guarded(path, "XDMF", lambda: xdmf_reader(path))
