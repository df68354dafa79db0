"""The store: the batches that one version of the code has evaluated.

The planner writes a batch's manifest. A job writes its shard of results and then its index, which says what was read
and vouches for the shard. A shard is never rewritten.
"""

import hashlib
import json
import sys
from collections.abc import Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from simverdict.cache.digests import evaluating_code, file_checksum
from simverdict.storage import write_text


class Place(NamedTuple):
    """Where the results of one `RunSpec` are."""

    batch: str
    slot: int


class Entry(NamedTuple):
    """A batch index's line on one `RunSpec`."""

    path: str  # of its first file
    key: str
    digest: str = ""
    fingerprint: str = ""  # empty if a file was too fresh for it to be trusted
    size: int = 0
    modified: int = 0
    transient_error: str | None = None  # a fault that is not in the files' content, so they are tried again
    used: dict[str, str] | None = None  # the digests of the files that the user's code had imported or read
    is_undone: bool = False  # its job was killed, so a later round evaluates it
    killed_at_mb: int = 0  # that job's memory, if this was in hand
    needed_mb: int = 0  # the memory of a cluster job that it had to itself


@dataclass(frozen=True)
class Store:
    """The folder that holds the batches of one version of the code."""

    folder: Path
    _whole: dict[str, list[Entry] | None] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, cache: Path) -> "Store":
        """Return the store of the running code in a cache."""
        return cls(cache / "batches" / evaluating_code())

    def manifest(self, batch: str) -> Path:
        """Return the file that tells a batch's job what to do."""
        return self.folder / f"{batch}.manifest"

    def shard(self, batch: str) -> Path:
        """Return the file of a batch's results."""
        return self.folder / f"{batch}.parquet"

    def index(self, batch: str) -> Path:
        """Return the file that lists what a batch read, and marks it as finished."""
        return self.folder / f"{batch}.index"

    def progress(self, batch: str) -> Path:
        """Return the file in which a running batch counts the values that it has compared."""
        return self.folder / f"{batch}.progress"

    def sums(self, batch: str) -> Path:
        """Return the folder in which the jobs that share a long batch leave their sums."""
        return self.folder / f"{batch}.sums"

    def in_hand(self, batch: str) -> Path:
        """Return the file in which a batch's job notes what it is working on."""
        return self.folder / f"{batch}.in_hand"

    def entries(self, batch: str) -> list[Entry]:
        """Return the index of a batch that the running build has already found to be whole."""
        self.check([batch])
        if (entries := self._whole[batch]) is None:
            raise RuntimeError(f"{self.shard(batch)} was damaged during the run. The next run will rebuild it.")
        return entries

    def check(self, batches: Iterable[str], threads: int = 1) -> None:
        """Read the `entries` of some batches. Each shard is hashed only once for as long as this object lasts."""
        new = [batch for batch in batches if batch not in self._whole]
        with ThreadPoolExecutor(threads) as pool:
            self._whole.update(
                zip(new, (pool.map if threads > 1 and new[1:] else map)(self.read_index, new), strict=True)
            )

    def write_index(self, batch: str, entries: list[Entry]) -> None:
        """Write a batch's entries, with a checksum of them and of its shard."""
        body = json.dumps(entries)
        header = [self._seal(batch, body.encode()), *sorted({entry.key for entry in entries})]
        write_text(self.index(batch), f"{' '.join(header)}\n{body}")

    def read_index(self, batch: str, keys: Container[str] | None = None) -> list[Entry] | None:
        """Return a batch's entries; None if its index or shard is missing or damaged, or has none of the `keys`."""
        try:
            with self.index(batch).open("rb") as file:
                seal, *held = file.readline().decode().split()
                if keys is not None and not any(key in keys for key in held):
                    return None
                body = file.read()
            if seal != self._seal(batch, body):
                return None
            return [Entry(path, sys.intern(key), *rest) for path, key, *rest in json.loads(body)]
        except (OSError, ValueError):
            return None

    def finished(self, keys: Container[str] | None = None) -> dict[str, list[Entry]]:
        """Return the entries of each whole batch, or only of those with one of the `keys`."""
        indexes = {path.stem: self.read_index(path.stem, keys) for path in sorted(self.folder.glob("*.index"))}
        return {batch: entries for batch, entries in indexes.items() if entries}

    def _seal(self, batch: str, body: bytes) -> str:
        return hashlib.sha256(file_checksum(self.shard(batch)).encode() + body).hexdigest()


def as_places(rows: list[Any]) -> list[Place | None]:
    """Return the places that JSON holds as lists."""
    return [row and Place(*row) for row in rows]
