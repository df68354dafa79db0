"""Finding the results that the cache already holds for each file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from simverdict.cache.digests import Fingerprint, content_digest, fingerprint
from simverdict.cache.store import Entry, Place
from simverdict.data.used_files import digest_as_used
from simverdict.storage import read_json, write_json
from simverdict.study.base import Study
from simverdict.study.runs import RunSpec, absolute

# A new file of a known size may be a copy. Past this much, reading them all to find out is left to the jobs.
BYTES_TO_READ_FOR_COPIES = 256_000_000


class KnownDigests:
    """The digests that the planner has taken, so that it reads a file once for each change."""

    def __init__(self, cache: Path) -> None:
        self._file = cache / "digests.json"
        try:
            self._stored = {path: (text, digest) for path, (text, digest) in read_json(self._file).items()}
        except (OSError, ValueError, TypeError, AttributeError):
            self._stored = {}
        self._used: dict[str, tuple[str, str]] = {}

    def of(self, *paths: str, whole: bool = False) -> str:
        """Return the `content_digest` of files, reading them only if their fingerprint is new."""
        path, before = f"whole {paths[0]}" if whole else paths[0], fingerprint(*paths)
        text, digest = self._stored.get(path, ("", ""))
        if text != before.text:
            settled = before.is_settled()
            digest = content_digest(*paths, whole=whole)
            if not settled or fingerprint(*paths) != before:
                return digest
        self._used[path] = before.text, digest
        return digest

    def save(self) -> None:
        """Write down the digests that were asked for, if they differ from those stored."""
        if self._used != self._stored:
            write_json(self._file, self._used)


def labelled(study: Study, digests: Mapping[str, str]) -> dict[str, str]:
    """Return the digests of files by their paths as results spell them, in order."""
    return {study.label(path): digests[path] for path in sorted(digests)}


class UsedByCode:
    """The files that the user's code imported or read for earlier results, as they are now."""

    def __init__(self, study: Study, digests: KnownDigests) -> None:
        self._folder, self._digests, self._now = study.folder, digests, dict[str, str]()

    def changed(self, used: Mapping[str, str] | None) -> list[str]:
        """Return those of the files that no longer have these digests."""
        return [label for label, digest in (used or {}).items() if self._digest_of(label) != digest]

    def _digest_of(self, label: str) -> str:
        if label not in self._now:
            path = self._folder / label
            try:
                self._now[label] = self._digests.of(str(path), whole=True).partition("+")[0] if path.is_file() else ""
            except OSError:
                self._now[label] = ""
            self._now[label] = self._now[label] or digest_as_used(str(path))
        return self._now[label]


class Lookup:
    """What a store's batch indexes say, arranged for looking specs up by their keys."""

    def __init__(self, indexes: dict[str, list[Entry]], used: UsedByCode) -> None:
        self._by_content = defaultdict[str, dict[str, Place]](dict)  # by key, and then by digest
        self._by_path = defaultdict[str, dict[str, tuple[tuple[Entry, Place], ...]]](dict)  # likewise
        self._sizes: dict[int, set[int]] = {}
        for batch, entries in indexes.items():
            for slot, entry in enumerate(entries):
                if entry.transient_error is None and not (entry.used and used.changed(entry.used)):
                    place, by_path = Place(batch, slot), self._by_path[entry.key]
                    self._by_content[entry.key].setdefault(entry.digest, place)
                    by_path[entry.path] = (*by_path.get(entry.path, ()), (entry, place))
                    self._sizes.setdefault(entry.size, set()).add(entry.modified)

    def find(
        self, folder: Path, specs: Sequence[RunSpec], keys: Sequence[str], digests: KnownDigests
    ) -> tuple[list[Place | None], list[int]]:
        """Each spec's place, None where it must be evaluated; and the size of its files."""
        places: list[Place | None] = []
        sizes, suspects, start = [], {}, str(folder)
        for number, (spec, key) in enumerate(zip(specs, keys, strict=True)):
            now, history = _fingerprint_if_present(absolute(start, spec.files)), self._history(spec, key)
            same = [place for entry, place in history if entry.fingerprint == now.text] if now and history else ()
            places.append(same[0] if same else None)
            sizes.append(now.size if now else 0)
            if not same and now and now.size in self._sizes:
                touched = now.modified in self._sizes[now.size] or any(entry.size == now.size for entry, _ in history)
                suspects[number] = now.size, touched
        try_all = sum(size for size, _ in suspects.values()) <= BYTES_TO_READ_FOR_COPIES
        for number, (_, touched_or_renamed) in suspects.items():
            if try_all or touched_or_renamed:
                with suppress(OSError):  # the job will say why it cannot be read
                    digest = digests.of(*absolute(folder, specs[number].files))
                    places[number] = self.holding(specs[number], keys[number], digest)
        return places, sizes

    def holding(self, spec: RunSpec, key: str, digest: str) -> Place | None:
        """Return the place of the results for this content and key, preferring those of the spec's own path."""
        own = (place for entry, place in self._history(spec, key) if entry.digest == digest)
        return next(own, None) or self._by_content.get(key, {}).get(digest)

    def latest(self, spec: RunSpec, key: str) -> Place | None:
        """Where the results of the last known version of a file of many runs are."""
        history = self._history(spec, key) if spec.holds_many else []
        return max(history, key=lambda item: item[0].modified)[1] if history else None

    def _history(self, spec: RunSpec, key: str) -> Sequence[tuple[Entry, Place]]:
        return self._by_path.get(key, {}).get(spec.files[0], ())


def _fingerprint_if_present(paths: list[str]) -> Fingerprint | None:
    try:
        return fingerprint(*paths)
    except OSError:
        return None
