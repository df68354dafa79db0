"""Reading a spec's files, and knowing which version of them was read."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from simverdict.cache.digests import Fingerprint, content_digest, fingerprint, whole_content
from simverdict.cache.store import Entry
from simverdict.ranking.scoring.reader import LinedUp, SpecReader
from simverdict.readers.formats import InputFile
from simverdict.study.ranking import RunSource
from simverdict.study.runs import RunSpec, absolute

MOST_BYTES_HELD = 1 << 20  # of files that are read once, to be both hashed and parsed


class OpenFiles:
    """The files of a spec, each opened once for all the specs that name it."""

    def __init__(self, folder: Path | str, files: Sequence[str]) -> None:
        self._paths = absolute(folder, files)
        self.files = [InputFile(path) for path in self._paths]
        self._version: tuple[Fingerprint, bool, str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for file in reversed(self.files):
            file.close()

    @property
    def version(self) -> tuple[Fingerprint, bool, str]:
        """The fingerprint, whether it can be trusted, and the digest. Ask before reading."""
        if self._version is None:
            before = fingerprint(*self._paths)
            is_settled, held = before.is_settled(), dict[str, bytes]()
            for file in self.files if before.size <= MOST_BYTES_HELD else ():
                if (content := whole_content(file.label)) is not None:
                    file.content = held[file.label] = content
            self._version = before, is_settled, content_digest(*self._paths, held=held)
        return self._version

    def is_version(self, entry: Entry) -> bool:
        """Whether these are the files of the entry. Its fingerprint, if it has one, spares hashing them."""
        if (now := fingerprint(*self._paths)).text == entry.fingerprint:
            self._version = now, True, entry.digest
        return self.version[2] == entry.digest

    def is_unchanged(self) -> bool:
        """Tell whether the files are still the version that was noted before reading."""
        before, trusted, digest = self.version
        return fingerprint(*self._paths) == before and (trusted or content_digest(*self._paths) == digest)

    def runs(self, spec: RunSpec, reader: SpecReader, source: RunSource) -> Iterator[LinedUp]:
        """Yield each of a spec's runs in the files, lined up with the observations."""
        return reader.runs(self.files, spec, source)
