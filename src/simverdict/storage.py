"""Files that are whole or absent, and records of arrays that load without running code."""

import dataclasses
import importlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

PARTIAL_SUFFIX = ".partial"
SMALL_ARRAY_BYTES = 1 << 16  # such arrays of a record are stored together, as each member of an archive is slow
LOCK = ".simverdict.lock"
PUBLISHED = ".published.json"  # in a results folder: what was written there, and by which study
RUNS_SEEN = ".runs.json"  # in a results folder: a digest of each run, to tell what is new next time
# The cache's name in a results folder, and in the folder that `cache` names, where users have files of their own.
CACHE_NAMES = ".cache", "simverdict-cache"
RESULT_NAMES = (
    *("report.html", "summary.json", "run.json"),
    *(
        "ranking.csv",
        "ranking.parquet",
        "scores.csv",
        "scores.parquet",
        "members.csv",
        "coefficients.csv",
        "diagnostics.csv",
        "comparisons.csv",
    ),
)
POSSIBLE_RESULTS = (*RESULT_NAMES, "estimates.csv", "band.csv", "blend.csv")  # the last are only of some studies


@contextmanager
def replacing(path: Path, *, wait: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block ends without an error.

    Only a file that is checked before each use need not `wait` until it is on the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        if wait:
            with scratch.open("rb") as written:
                os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def start_saving(file: BinaryIO) -> None:
    """Have Linux begin to put what has been written on the disk, so that `replacing` does not wait for all of it."""
    import ctypes

    if start := getattr(ctypes.CDLL(None), "sync_file_range", None):
        start(file.fileno(), ctypes.c_int64(0), ctypes.c_int64(0), 2)  # the whole file, and SYNC_FILE_RANGE_WRITE


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file whole, or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any, *, indent: int | None = None) -> None:
    """Write a JSON file whole, or not at all."""
    write_text(path, json.dumps(content, indent=indent, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    """Return the content of a JSON file."""
    return json.loads(path.read_bytes())


def published_in(results: Path) -> dict[str, Any]:
    """Return a results folder's record of what was published there; empty if it has none."""
    try:
        return dict(read_json(results / PUBLISHED))
    except (OSError, ValueError, TypeError):
        return {}


def real(path: str | Path) -> Path:
    """Return a path without links. `Path.resolve` raises at a link to itself, which its opener should report."""
    return Path(os.path.realpath(path))


def save_record(path: Path, record: Any) -> None:
    """Save nested simverdict dataclasses, dicts with text keys, lists, tuples, scalars and non-object arrays."""
    import numpy as np

    arrays: dict[str, Any] = {}
    small = bytearray()

    def encode(item: Any) -> Any:
        if isinstance(item, (str, int, float)):  # as most are
            return item
        if isinstance(item, np.ndarray) and item.nbytes < SMALL_ARRAY_BYTES and item.dtype.kind in "biuf":
            start = len(small)
            small.extend(item.tobytes(order := "F" if np.isfortran(item) else "C") + bytes(-item.nbytes % 16))
            return {"small": [item.shape, item.dtype.str, start, order]}
        if isinstance(item, np.ndarray):
            name = f"array{len(arrays)}"
            arrays[name] = item
            return {"array": name}
        if isinstance(item, np.generic):
            return item.item()
        if dataclasses.is_dataclass(item):
            fields = {field.name: encode(getattr(item, field.name)) for field in dataclasses.fields(item) if field.init}
            return {"class": [type(item).__module__, type(item).__name__], "fields": fields}
        if isinstance(item, dict):
            return {"dict": {key: encode(value) for key, value in item.items()}}
        if isinstance(item, tuple):
            return {"tuple": [encode(value) for value in item]}
        return [encode(value) for value in item] if isinstance(item, list) else item

    outline = np.frombuffer(json.dumps(encode(record)).encode(), dtype=np.uint8)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, outline=outline, small=np.frombuffer(small, np.uint8), **arrays)


def load_record(path: Path) -> Any:
    """Load what `save_record` wrote. The archive's checksums turn damage into an error."""
    import numpy as np

    def decode(item: Any) -> Any:
        if isinstance(item, list):
            return [decode(value) if isinstance(value, (list, dict)) else value for value in item]
        if not isinstance(item, dict):
            return item
        if "small" in item:
            shape, dtype, start, order = item["small"]
            return np.ndarray(shape, dtype, small, start, order=order).copy("K")
        if "array" in item:
            return archive[item["array"]]
        if "tuple" in item:
            return tuple(decode(item["tuple"]))
        if "dict" in item:
            return {key: decode(value) for key, value in item["dict"].items()}
        return _own_dataclass(*item["class"])(**{key: decode(value) for key, value in item["fields"].items()})

    with np.load(path, allow_pickle=False) as archive:
        small = archive["small"]
        return decode(json.loads(archive["outline"].tobytes()))


def _own_dataclass(module: str, name: str) -> type:
    found = getattr(importlib.import_module(module), name) if module.startswith("simverdict.") else None
    if not (isinstance(found, type) and dataclasses.is_dataclass(found)):
        raise ValueError(f"{module}.{name} is not a simverdict record")
    return found
