"""What a file format declares. Standard library only: the planner reads the declarations for every file."""

import importlib
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simverdict.data.field import Hints, Part
    from simverdict.readers.source import Source

Reader = Callable[["Source", "Hints"], Iterable["Part"]]


@dataclass(frozen=True)
class Format:
    """A file format: how it is recognised and opened, and what else bears on how it is read."""

    name: str
    open: Callable[[Any], AbstractContextManager[Reader]]
    label: str  # ends the sentence "It is ..."
    signature: bytes | None  # a regular expression for the first 1,024 bytes; None for whatever no other format claims
    options: tuple[str, ...] = ()  # the keys of a source that apply to it, besides those that apply to every format
    libraries: tuple[str, ...] = ()  # distributions whose version may change what is read
    text: bool = False  # may be in UTF-16, or inside gzip
    takes_bytes: bool = False  # `open` may be given the file's content in place of its path
    extensions: tuple[str, ...] = ()  # its usual ones; a file with no format's may have any format's sidecars
    sidecars: tuple[str, ...] = ()  # change how it is read; names made from {name}, {stem} and {extension}
    ignored: tuple[str, ...] = ()  # endings of other files that programs leave beside it, and that are no runs
    refers_to: Callable[[Path], list[Path]] | None = None  # the files that one with a usual extension keeps values in


def file_format(**facts: Any) -> Callable[[Callable[[Path], Iterator[Reader]]], Format]:
    """Declare a format, on a generator that opens a file, yields its reader, and then closes it."""
    return lambda opener: Format(opener.__name__, contextmanager(opener), **facts)


@cache
def all_formats() -> tuple[Format, ...]:
    """The formats that the modules of `readers.formats` declare."""
    package = importlib.import_module("simverdict.readers.formats")
    modules = (importlib.import_module(f"{package.__name__}.{m.name}") for m in pkgutil.iter_modules(package.__path__))
    return tuple(item for module in modules for item in vars(module).values() if isinstance(item, Format))


@cache
def signatures() -> tuple[tuple[Format, Callable[[bytes], object]], ...]:
    """Return each format with its test of a file's first bytes. Any file passes the last."""
    ordered = sorted(all_formats(), key=lambda each: each.signature is None)
    return tuple((each, re.compile(each.signature or b"").match) for each in ordered)
