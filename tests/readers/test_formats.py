import subprocess
import sys

import numpy as np
import pytest

from simverdict.data.field import Hints
from simverdict.readers import formats, registry, sidecars
from simverdict.readers.source import Source

TALLY = """
from simverdict.readers.registry import file_format

opened = []


@file_format(label="a tally", signature=b"TALLY", libraries=("marks",), extensions=("tally",), sidecars=("{stem}.key",))
def tally(path):
    import numpy as np

    from simverdict.data.field import Coordinates, Field, Part

    opened.append(path)
    values = np.array([float(len(marks)) for marks in path.read_text().split()[1:]])
    yield lambda source, hints: [Part(None, "n", lambda: Field(Coordinates.keyless(values.size), values, "n", "tally"))]
    opened.remove(path)
"""


@pytest.fixture
def tally(tmp_path, monkeypatch):
    (tmp_path / "tally.py").write_text(TALLY)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    caches = registry.all_formats, registry.signatures, sidecars._patterns, sidecars._lone_extensions, sidecars._endings
    for cache in caches:
        cache.cache_clear()
    registry.all_formats()
    yield sys.modules["simverdict.readers.formats.tally"]
    del sys.modules["simverdict.readers.formats.tally"]
    for cache in caches:
        cache.cache_clear()


def test_a_format_is_added_in_one_module(tally, study):
    study.observe("1\n2\n4\n", compare="paired")
    assert study.run("TALLY | ||| ||").values.tolist() == [1, 3, 2]
    assert study.fault("TALLY | ||| ||", by="run") == "It is a tally, to which `by` does not apply."
    assert "marks" in formats.libraries()
    assert sidecars.sidecar_names("a.tally") == ["a.key"]
    assert sidecars.is_sidecar("a.key")


def test_a_file_is_opened_once_and_its_field_handed_out_again(tally, study):
    path = study.file("TALLY | ||")
    with formats.InputFile(path) as file:
        first, second = (next(file.parts(Source(path="-"), Hints(name))).load() for name in "ab")
        assert tally.opened == [path]
    assert first is second
    assert np.array_equal(first.values, [1, 2])
    assert not tally.opened


def test_declarations_import_no_library():
    code = (
        "import sys; from simverdict.readers import formats, sidecars; sidecars.is_sidecar('a');"
        "assert 'netCDF4' in formats.libraries(); assert not {'numpy', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_long_banner_is_passed_over(study):
    assert study.observe("# - - #  \n#\n" * 80 + "q\n1\n2\n4\n").values.tolist() == [1, 2, 4]
