"""One read of a small table serves its digest, its format and its values."""

import gzip
import hashlib

import pytest

from simverdict.cache.reading import OpenFiles
from simverdict.data.field import Hints
from simverdict.readers.source import Source

TEXT = b"date,flow\n2001-01-01,1.5\n2001-01-02,2.5\n"


@pytest.mark.parametrize("content", [TEXT, gzip.compress(TEXT), TEXT.decode().encode("utf-16")])
def test_the_values_are_those_of_the_bytes_that_were_hashed(tmp_path, content):
    (path := tmp_path / "run.csv").write_bytes(content)
    with OpenFiles(tmp_path, ["run.csv"]) as opened:
        assert opened.version[2] == hashlib.sha256(content).hexdigest()
        path.write_bytes(b"other")
        assert next(opened.files[0].parts(Source(path="-"), Hints())).load().values.tolist() == [1.5, 2.5]
        assert not opened.is_unchanged()
