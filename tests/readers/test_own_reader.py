"""`reader: my.py:read`: what it may return, what the cache follows, and what its faults cost."""

import json

import numpy as np
import pytest
from studies import TRUTH, noisy, run_rules, write_study

from simverdict.errors import StudyError

READER = """
import ctypes, time
from pathlib import Path
import numpy as np, pandas as pd
from scaling import SCALE

def read(path):
    if (word := path.read_bytes()[:4]) == b"segv":
        ctypes.string_at(0)
    if word == b"slow":
        time.sleep(60)
    if word == b"none":
        return None
    values = np.fromfile(path) * SCALE + float(path.with_suffix(".offset").read_text())
    return pd.Series(values, pd.date_range("2001-01-01", periods=200))
"""


def own_study(folder, settings="", observed="observed.csv", name="runs/{}.bin"):
    TRUTH.to_csv(folder / "observed.csv")
    (folder / "my.py").write_text(READER)
    (folder / "scaling.py").write_text("SCALE = 1")
    for error in (1, 2, 3):
        (path := folder / name.format(error)).parent.mkdir(parents=True, exist_ok=True)
        noisy(error).to_numpy().tofile(path)
        path.with_suffix(".offset").write_text("0")
    return write_study(folder, settings, observed, f"{{path: {name.format('*')}, reader: 'my.py:read'}}")


def rmse(values):
    return pytest.approx(np.sqrt(((values - TRUTH) ** 2).mean()))


@pytest.mark.parametrize("name", ["runs/{}.bin", "runs/{}/flow.bin"])
def test_the_cache_follows_the_reader_its_imports_and_each_run_s_other_files(tmp_path, name):
    study = own_study(tmp_path, name=name)
    assert run_rules(study).ranking.rmse["2"] == rmse(noisy(2))
    (tmp_path / name.format(2)).with_suffix(".offset").write_text("5")
    results = run_rules(study)
    assert (results.counts, results.ranking.rmse["2"]) == ((1, 2), rmse(noisy(2) + 5))
    assert name.format(2).replace(".bin", ".offset") in json.dumps(results.run)
    noisy(4).to_numpy().tofile(tmp_path / name.format(1))
    assert run_rules(study).counts == (1, 2)
    (tmp_path / "scaling.py").write_text("SCALE = 2")
    assert run_rules(study).ranking.rmse["3"] == rmse(2 * noisy(3))
    (tmp_path / "my.py").write_text(READER.replace("* SCALE", "/ SCALE"))
    assert run_rules(study).ranking.rmse["3"] == rmse(noisy(3) / 2)


def test_a_file_that_the_reader_keeps_from_its_first_call_counts_for_every_run(tmp_path):
    study = own_study(tmp_path)
    kept = "import functools\n@functools.cache\ndef shift(folder): return float((folder / 'shift.txt').read_text())\n"
    (tmp_path / "my.py").write_text(kept + READER.replace("* SCALE", "+ shift(path.parent)"))
    for shift in (1, 2):
        (tmp_path / "runs/shift.txt").write_text(str(shift))
        assert run_rules(study).ranking.rmse["3"] == rmse(noisy(3) + shift)


def test_each_fault_of_the_reader_costs_one_run(tmp_path):
    study = own_study(tmp_path, "function_timeout: 2")
    for word in ("segv", "slow", "none", "lone"):
        (tmp_path / f"runs/{word}.bin").write_bytes(word.encode() * 2)
    ranking = run_rules(study).ranking
    assert ranking.index[ranking.rmse.notna()].tolist() == ["1", "2", "3"]
    assert "crashed (SIGSEGV)" in ranking.reason["segv"]
    assert "`function_timeout`" in ranking.reason["slow"]
    assert "returned nothing" in ranking.reason["none"]
    assert "`read` raised FileNotFoundError" in ranking.reason["lone"]
    assert "'lone.offset' (line 14 of my.py)" in ranking.reason["lone"]


def test_it_reads_the_observations_too(tmp_path):
    study = own_study(tmp_path, observed="{path: truth.bin, reader: 'my.py:read'}")
    TRUTH.to_numpy().tofile(tmp_path / "truth.bin")
    for offset in (0, 1):
        (tmp_path / "truth.offset").write_text(str(offset))
        assert run_rules(study).ranking.rmse["1"] == rmse(noisy(1) - offset)
    (tmp_path / "truth.bin").write_bytes(b"segv")
    with pytest.raises(StudyError, match=r"truth\.bin.*crashed"):
        run_rules(study)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [("my.py", "`my.py:read`"), ("my.py:reed", "no function `reed`"), ("yours.py:read", "`reader`: .*yours.py")],
)
def test_a_reader_that_is_not_there_stops_the_study(tmp_path, spec, cause):
    study = own_study(tmp_path)
    study.write_text(study.read_text().replace("my.py:read", spec))
    with pytest.raises(StudyError, match=cause):
        run_rules(study)


@pytest.mark.parametrize(
    ("result", "keys"),
    [
        ("long", {"by": "model", "variable": "flow"}),
        ("long.set_index(['model', 'date']).to_xarray()", {"by": "model"}),
        ("long.pivot(index='date', columns='model', values='flow')", {"columns": "*"}),
    ],
)
def test_the_keys_of_a_source_choose_from_its_result(study, result, keys):
    code = (
        f"import pandas as pd\ndef read(path):\n    long = pd.read_csv(path, parse_dates=['date'])\n    return {result}"
    )
    study.observe("date,flow\n" + "".join(f"2001-01-{day:02},{day}\n" for day in range(1, 13)))
    rows = "".join(f"{name},2001-01-{day:02},{day + up}\n" for name, up in (("a", 1), ("b", 2)) for day in range(1, 13))
    runs = study.runs(f"model,date,flow\n{rows}", reader=f"{study.file(code, 'py')}:read", **keys)
    assert {run.part: set(run.values - study.observed.values) for run in runs} == {"a": {1}, "b": {2}}
