import itertools
from pathlib import Path

import pytest

from simverdict import storage
from simverdict.prepare.observed_steps import prepare_observed, read_observed
from simverdict.prepare.reading import RunReader
from simverdict.prepare.runs import Fault, PreparedRun
from simverdict.prepare.settings import Preparation
from simverdict.readers.formats import InputFile
from simverdict.readers.source import Source


class Study:
    """Writes inputs to a scratch folder and reads them as the workflow does. An input is a path, text or bytes."""

    def __init__(self, folder):
        self.folder, self.numbers = folder, itertools.count()

    def path(self, extension):
        return self.folder / f"secret{next(self.numbers)}.{extension}"

    def file(self, content, extension="csv"):
        if isinstance(content, Path):
            return content
        path = self.path(extension)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def netcdf(self, data, **options):
        data.to_netcdf(path := self.path("nc"), **options)
        return path

    def observe(self, content, **settings):
        self.preparation = Preparation(**{k: settings.pop(k) for k in list(settings) if k in Preparation.model_fields})
        self.source = Source(path=str(self.file(content)), **settings)
        storage.save_record(
            self.folder / "observed.npz",
            prepare_observed(read_observed(self.source, self.preparation), self.source, self.preparation),
        )
        self.observed = storage.load_record(self.folder / "observed.npz")
        counts = list(self.observed.account.values())
        assert counts[0] == sum(counts[1:])
        assert counts[-1] == self.observed.values.size == self.observed.layout.size
        self.reader = RunReader(self.observed, self.preparation)
        return self.observed

    def runs(self, content, **settings):
        path = self.file(content)
        source = Source(path=str(path), **settings)
        with InputFile(path) as file:
            found = list(self.reader.read(file, source, holds_observed=source.path == self.source.path))
        assert not any(isinstance(item, Fault) and path.stem in item.reason for item in found)
        return found

    def run(self, content, **settings):
        (run,) = self.runs(content, **settings)
        assert isinstance(run, PreparedRun), run
        return run

    def fault(self, content, **settings):
        (fault,) = self.runs(content, **settings)
        assert isinstance(fault, Fault), fault
        return fault.reason


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)
