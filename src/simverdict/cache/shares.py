"""Sharing a long batch among jobs: each sums some stretches of its runs, and the batch's own job adds them up."""

from contextlib import suppress
from zipfile import BadZipFile

from simverdict.cache.batching import Manifest
from simverdict.cache.digests import digest_of
from simverdict.cache.store import Store
from simverdict.ranking.scoring.stretches import Stretch, StretchSums
from simverdict.storage import load_record, save_record


class SharedSums:
    """The sums of stretches that pass from the jobs of a batch's shares to its own."""

    def __init__(self, store: Store, batch: str, manifest: Manifest) -> None:
        self._share, self._is_shared = manifest.share, bool(manifest.shares)
        self._folder = store.sums(manifest.share.batch if manifest.share else batch)

    def is_own(self, slot: int, stretch: Stretch) -> bool:
        """Whether this job needs a stretch's sums."""
        if self._share is None:
            return True
        first = int(digest_of(slot, stretch.run, stretch.group), 16)  # so that short runs are spread out too
        return (first + stretch.number) % self._share.of == self._share.number

    def sums(self, slot: int, content: str, stretch: Stretch) -> StretchSums:
        """Return a stretch's sums for this content of a slot's files. What no share has left is summed here."""
        name = digest_of(slot, content, stretch.run, stretch.lead, stretch.group, stretch.number)
        if self._is_shared:
            with suppress(OSError, ValueError, EOFError, BadZipFile):
                return load_record(self._folder / name)
        found = stretch.sum_up()
        if self._share:
            save_record(self._folder / name, found)
        return found
