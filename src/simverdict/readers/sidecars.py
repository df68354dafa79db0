"""Which other files belong to a file. Standard library only: the planner calls it for every file."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from simverdict.readers.registry import all_formats


def _split(name: str) -> tuple[str, str]:
    if name[-3:].lower() == ".gz" and len(name) > 3:
        name = name[:-3]
    start, _, extension = name.rpartition(".")
    # The end of `run_0.5` or `k_1.5e3` is part of a number.
    if start and extension.isalnum() and extension[0].isalpha():
        return start, extension.lower()
    return name, ""


def stem(name: str) -> str:
    """Return a file's name less its extension: `a` for `a.csv.gz`, and `run_0.5` for `run_0.5.asc`."""
    return _split(name)[0]


def sidecar_names(name: str) -> list[str]:
    """Return the names of the files beside a raster whose content would change how it is read."""
    start, extension = _split(name)
    return [each.format(name=name, stem=start, extension=extension) for each in _patterns(extension)]


def stands_alone(name: str) -> bool:
    """Return whether a file's extension shows that no other file bears on it."""
    start, _, extension = name.rpartition(".")
    return bool(start) and extension in _lone_extensions()


@cache
def _lone_extensions() -> frozenset[str]:
    extensions = {extension for each in all_formats() for extension in each.extensions}
    return frozenset(each for each in extensions - _finders().keys() if not _patterns(_split(f"a.{each}")[1]))


def referred_files(path: str) -> list[str]:
    """Return the files that hold the values of one that only lists them, such as the steps of a `.pvd`."""
    find = _finders().get(path.rpartition(".")[2].lower())
    return list(map(str, find(Path(path)))) if find else []


@cache
def _finders() -> dict[str, Callable[[Path], list[Path]]]:
    return {extension: each.refers_to for each in all_formats() if each.refers_to for extension in each.extensions}


def is_sidecar(name: str) -> bool:
    """Return whether a file's ending shows that it only describes another file."""
    return name.lower().endswith(_endings())


@cache
def _patterns(extension: str) -> tuple[str, ...]:
    formats = [each for each in all_formats() if extension in each.extensions] or all_formats()
    return tuple(pattern for each in formats for pattern in each.sidecars)


@cache
def _endings() -> tuple[str, ...]:
    names = [(p, extension) for each in all_formats() for extension in each.extensions for p in each.sidecars]
    endings = {pattern.format(name="", stem="", extension=extension).lower() for pattern, extension in names}
    return tuple(endings.union(*(each.ignored for each in all_formats())))
