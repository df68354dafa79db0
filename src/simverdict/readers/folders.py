"""Folders that count as one file: a Zarr store, or a Parquet table in parts. Standard library only."""

from pathlib import Path

ENDINGS = (".zarr", ".parquet", ".pq")
_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


def is_dataset(path: Path) -> bool:
    """Return whether a path is a folder whose ending says that it is one input."""
    return path.suffix.lower() in ENDINGS and path.is_dir()


def is_zarr(folder: Path) -> bool:
    """Return whether a folder is a Zarr store, by its ending or its metadata."""
    return folder.suffix.lower() == ".zarr" or any((folder / name).is_file() for name in _ZARR_MARKS)


def parts_of(folder: Path) -> list[Path]:
    """Return the files that make up a dataset, in order."""
    found = [path for path in folder.rglob("*") if path.is_file()]
    if not is_zarr(folder):
        # Parquet's writers keep their own records in files whose names begin with a dot or an underscore.
        found = [path for path in found if not any(name[0] in "._" for name in path.relative_to(folder).parts)]
    return sorted(found, key=lambda path: (path.parent, len(path.name), path.name))
