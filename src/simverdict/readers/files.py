"""Opening a file, telling its format from its first bytes, and keeping faults of content apart from those of I/O."""

import errno
import gzip
import io
import mmap
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from simverdict.errors import InputError, StudyError
from simverdict.readers import registry, stalls
from simverdict.readers.folders import is_zarr, parts_of

FOLDER = rb"(?!)"  # the signature of a format that is never a single file
GZIP = b"\x1f\x8b"
_SIGNATURE_BYTES = 1024
_SMALL_BYTES = 1 << 24
_SPARE_BYTES = 1 << 28
_PASSING = {errno.EAGAIN, errno.EACCES, errno.EBUSY, errno.EINTR, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOLCK}
_PASSING |= {errno.ENOENT, errno.ENOMEM, errno.ESTALE, errno.ETIMEDOUT}
_NO_MEMORY = re.compile(r"out of memory|not enough memory|memory allocation|cannot allocate|bad_alloc", re.IGNORECASE)


@contextmanager
def unpacked(file: Path | bytes) -> Iterator[io.BufferedIOBase]:
    """Open a file's bytes, or those that were read from it, through gzip where they are compressed."""
    with io.BufferedReader(io.BytesIO(file)) if isinstance(file, bytes) else file.open("rb") as raw:
        if not raw.peek(2).startswith(GZIP):
            yield raw
            return
        try:
            with gzip.GzipFile(fileobj=raw) as stream:
                yield stream
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError("Its gzip stream is damaged or cut short.") from None


def format_of(file: Path | bytes) -> registry.Format:
    """Return a file's format by its first bytes. A folder is a Zarr store, or else the parts of a Parquet table."""
    if isinstance(file, bytes) and not file.startswith(GZIP):
        start, is_packed = file[:_SIGNATURE_BYTES], False
    elif isinstance(file, Path) and file.is_dir():
        name = "zarr" if is_zarr(file) else "parquet"
        return next(each for each in registry.all_formats() if each.name == name)
    else:
        with unpacked(file) as stream:
            start, is_packed = stream.read(_SIGNATURE_BYTES), isinstance(stream, gzip.GzipFile)
    if not start:
        raise InputError("The file is empty.")
    text = start.replace(b"\0", b"")
    for found, matches in registry.signatures():
        if matches(text if found.text else start):
            break
    if is_packed and not found.text:
        raise InputError("It is a binary file inside gzip, and only text is read that way. Unpack it.")
    return found


def guarded(path: Path, kind: str, open_reader: Callable[[], registry.Reader]) -> registry.Reader:
    """Open a reader so that it, and every read of its parts, has its faults turned as by `library_faults`."""

    limit = stalls.Limit(path)

    def guard(work: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"), limit:
                return work(*arguments)
        except Exception as error:
            _blame(error, path, kind)

    reader, latest = guard(open_reader), list[Any]()

    def parts(source: Any, hints: Any) -> Iterator[Any]:
        found = latest[2] if latest[:2] == [source, hints] else guard(lambda: list(reader(source, hints)))
        # Forecasts are asked for twice, as only the first answer shows that they are.
        latest[:] = (source, hints, found) if found and found[0].forecast and not latest else ()
        return (part.guarded(guard) for part in found)

    return parts


@contextmanager
def library_faults(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an `InputError`, and let faults of the machine through."""
    try:
        with warnings.catch_warnings(action="ignore"), stalls.Limit(path):
            yield
    except Exception as error:
        _blame(error, path, kind)


def _blame(error: Exception, path: Path, kind: str) -> NoReturn:
    if isinstance(error, StudyError | MemoryError | ImportError):
        raise error
    cause = error.__cause__ or error
    if isinstance(cause, MemoryError) or _NO_MEMORY.search(f"{error} {cause}"):
        raise MemoryError(str(cause)) from None
    if isinstance(cause, OSError) and cause.errno in _PASSING:
        raise cause from None
    # Libraries report all faults alike, so see whether there is memory to spare and the bytes can be read.
    mmap.mmap(-1, _SPARE_BYTES).close()
    for each in parts_of(path) if path.is_dir() else [path]:
        with each.open("rb") as file:
            while file.read(_SMALL_BYTES):
                pass
    detail = str(getattr(cause, "strerror", None) or cause).strip().partition("\n")[0]
    for name in (str(path.absolute()), str(path), path.name):
        detail = detail.replace(name, "the file")
    raise InputError(f"It cannot be read as {kind}: it is damaged or cut short ({detail[:160]}).") from None
