"""Which files the user's code imports and reads, so that the cache can tell when its results are out of date."""

import ast
import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

# Compiled libraries and other programs open these without Python's knowing, so it is enough that the code names one.
OPENED_UNSEEN = (
    *(".nc", ".nc4", ".cdf", ".h5", ".hdf5", ".hdf", ".tif", ".tiff", ".asc", ".vrt", ".grib", ".grb", ".grib2"),
    *(".parquet", ".pq", ".feather", ".shp", ".gpkg", ".geojson", ".sqlite", ".so", ".py", ".r", ".sh", ".jl"),
)
NOT_THE_USERS = (
    *("/dev/", "/etc/", "/proc/", "/sys/", "/usr/lib/", "/usr/share/", f"{os.path.expanduser('~')}/."),  # noqa: PTH111
    *(f"{folder}/" for folder in (sysconfig.get_path("stdlib"), f"{sys.prefix}/share", Path(__file__).parents[1])),
)
OF_LIBRARIES = {"site-packages", "dist-packages", "__pycache__"}


def digest_as_used(path: str) -> str:
    """Return the SHA-256 of a file, or of the names in a folder; empty if there is neither."""
    with suppress(OSError):
        if Path(path).is_dir():
            return hashlib.sha256(repr(sorted(each.name for each in Path(path).iterdir())).encode()).hexdigest()
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


class UsedFiles:
    """The files that are opened, and the folders that are listed, while `recording` is set. Installed libraries,
    the system's files and whatever the code writes itself do not count."""

    def __init__(self) -> None:
        self._recording = self._is_hooked = False
        self._seen: dict[str, tuple[str, object]] = {}  # each path's digest, and what `stat` said
        self._written: set[str] = set()
        self._folders = {Path()}  # from which the code may name a file
        self._names: set[str] = set()  # in the code, of files that could be opened unseen
        # What a reader opened beside each input and for it alone. A change to one costs only that input's results.
        self._companions: dict[str, dict[str, str]] = {}
        self._input: tuple[Path, bool] | None = None

    def __contains__(self, path: object) -> bool:
        return path in self._seen

    def __bool__(self) -> bool:
        return bool(self._seen or self._companions)

    @property
    def recording(self) -> bool:
        """Whether the user's code is running."""
        return self._recording

    @recording.setter
    def recording(self, value: bool) -> None:
        if not self._is_hooked:  # a hook cannot be removed, and most studies need none
            sys.addaudithook(self._on_event)
        self._recording, self._is_hooked = value, True

    def digests(self, inputs: Iterable[str] | None = None) -> dict[str, str]:
        """Return each path's digest from when it was first used, with the companions of these inputs, or of all."""
        found = {path: digest for path, (digest, _) in self._seen.items()}
        for each in self._companions if inputs is None else inputs:
            found |= self._companions.get(os.path.abspath(each), {})  # noqa: PTH100
        return found

    @contextmanager
    def reading(self, path: Path, *, has_own_folder: bool) -> Iterator[None]:
        """Take what the block opens in an input's own folder, or under its name, for that input's companions."""
        path = Path(os.path.abspath(path))  # noqa: PTH100
        self._input = path, has_own_folder
        try:
            if str(path) not in self._companions:
                self._companions[str(path)] = {}
                named = (f"{path.parent}/{start}{name}" for name in self._names for start in ("", path.stem, path.name))
                self.add_named(named)
            yield
        finally:
            self._input = None

    def any_changed(self) -> bool:
        """Tell whether any of the files has been written to since it was used."""
        return any(_stamp(path) != stamp for path, (_, stamp) in self._seen.items())

    def clear(self) -> None:
        """Forget all that was used."""
        self._seen, self._written, self._folders = {}, set(), {Path()}
        self._names, self._companions = set(), {}

    def add_named(self, values: Iterable[Any]) -> None:
        """Add each of the values that is the path of a file which could be opened unseen."""
        for value in values:
            if isinstance(value, str | Path) and str(value).lower().endswith(OPENED_UNSEEN):
                for path in [os.path.abspath(folder / value) for folder in self._folders]:  # noqa: PTH100
                    if os.path.isfile(path):  # noqa: PTH113 - `Path.is_file` raises at a name that is too long
                        self._add(path)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._recording or event not in ("open", "os.listdir", "os.scandir"):
            return
        if not isinstance(arguments[0], str | bytes | os.PathLike):
            return
        if event != "open" and "importlib" in sys._getframe(1).f_code.co_filename:  # looking for a module
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
        self._recording = False  # since hashing opens the file too
        try:
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
                self._written.add(path)
                self._seen.pop(path, None)
                self._companions.get(str(self._input[0]) if self._input else "", {}).pop(path, None)
            else:
                with suppress(ValueError):
                    path = source_from_cache(path)
                self._add(path)
        finally:
            self._recording = True

    def _add(self, path: str) -> None:
        if path in self._seen or path in self._written or OF_LIBRARIES & set(Path(path).parts):
            return
        if self._input and not path.endswith(".py") and _belongs_to(Path(path), *self._input):
            own = self._companions[str(self._input[0])]
            if path not in own and not Path(path).is_relative_to(self._input[0]):  # the input has a digest already
                own[path] = digest_as_used(path)
            return
        is_beside_code = not self._seen or any(Path(path).is_relative_to(each) for each in self._folders - {Path()})
        if f"{path}/".startswith(NOT_THE_USERS) and not is_beside_code:
            return
        stamp = _stamp(path)
        self._seen[path] = digest_as_used(path), stamp
        if path.endswith(".py"):
            texts = _texts_in(Path(path))
            # As in `Path(__file__).parent / "data" / "mask.nc"`.
            within = (Path(path).parent / text for text in ("", *texts))
            self._folders |= {folder for folder in within if os.path.isdir(folder) and folder != Path("/")}  # noqa: PTH112
            self.add_named(texts)
            self._names |= {text for text in texts if text.lower().endswith(OPENED_UNSEEN)}


def _belongs_to(path: Path, given: Path, has_own_folder: bool) -> bool:
    if has_own_folder or path.is_relative_to(given):
        return path.is_relative_to(given.parent)
    return path.parent == given.parent and re.match(rf"{re.escape(given.stem)}($|[\W_])", path.name) is not None


def _texts_in(source: Path) -> set[str]:
    with suppress(OSError, SyntaxError, ValueError):
        constants = (node.value for node in ast.walk(ast.parse(source.read_bytes())) if isinstance(node, ast.Constant))
        return {each for each in constants if isinstance(each, str)}
    return set()


def _stamp(path: str) -> object:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
