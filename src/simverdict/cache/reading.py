"""Reading a spec's files, and knowing which version of them was read."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from simverdict.cache.digests import Fingerprint, content_digest, fingerprint
from simverdict.cache.store import Entry
from simverdict.ranking.scoring.reader import LinedUp, SpecReader
from simverdict.readers.formats import InputFile
from simverdict.study.ranking import RunSource
from simverdict.study.runs import RunSpec, absolute


class OpenFiles(ExitStack):
    """The files of a spec, each opened once for all the specs that name it."""

    def __init__(self, folder: Path, files: Sequence[str]) -> None:
        super().__init__()
        self._paths = absolute(folder, files)
        self.files = [self.enter_context(InputFile(Path(path))) for path in self._paths]

    @cached_property
    def version(self) -> tuple[Fingerprint, bool, str]:
        """The fingerprint, whether it can be trusted, and the digest. Ask before reading."""
        before = fingerprint(*self._paths)
        return before, before.is_settled(), content_digest(*self._paths)

    def is_version(self, entry: Entry) -> bool:
        """Whether these are the files of the entry. Its fingerprint, if it has one, spares hashing them."""
        if (now := fingerprint(*self._paths)).text == entry.fingerprint:
            self.version = now, True, entry.digest
        return self.version[2] == entry.digest

    def is_unchanged(self) -> bool:
        """Tell whether the files are still the version that was noted before reading."""
        before, trusted, digest = self.version
        return fingerprint(*self._paths) == before and (trusted or content_digest(*self._paths) == digest)

    def runs(self, spec: RunSpec, reader: SpecReader, source: RunSource) -> Iterator[LinedUp]:
        """Yield each of a spec's runs in the files, lined up with the observations."""
        return reader.runs(self.files, spec, source)
