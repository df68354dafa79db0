"""The user's own code: what it imports and reads, and how it can fail."""

import numpy as np
import pytest
import xarray as xr
from studies import TRUTH, noisy, run_rules, series_study

import simverdict
from simverdict import StudyError

SCALING = """
from pathlib import Path
import netCDF4
from helpers.factors import FIRST

HERE = Path(__file__).parent
SECOND = float((HERE / "second.txt").read_text())

def scaled(data):
    from helpers.late import THIRD

    with netCDF4.Dataset(HERE / "helpers" / "fourth.nc") as file:
        fourth = float(file["value"][...])
    fifth = float((HERE / "fifth.txt").read_text()) if list(HERE.glob("helpers/*.on")) else 1
    return data * FIRST * SECOND * THIRD * fourth * fifth
"""
MEASURE = """
import os, signal, time, itertools
import simverdict

@simverdict.measure(best="low")
def error(observed, run, weights):
    value = abs(observed - run).mean()
    if 1.2 < value < 2:
        {fault}
    return value
"""


def test_an_edit_to_anything_that_the_code_uses_reaches_both_sides(tmp_path):
    study = series_study(tmp_path, "derive: my.py:scaled", errors=(1, 2))
    (tmp_path / "my.py").write_text(SCALING)
    (tmp_path / "helpers").mkdir()
    (tmp_path / "fifth.txt").write_text("2")
    writers = [
        lambda value: (tmp_path / "helpers" / "factors.py").write_text(f"FIRST = {value}"),
        lambda value: (tmp_path / "second.txt").write_text(str(value)),
        lambda value: (tmp_path / "helpers" / "late.py").write_text(f"THIRD = {value}"),
        lambda value: xr.Dataset({"value": value}).to_netcdf(tmp_path / "helpers" / "fourth.nc"),
        lambda value: value == 2 and (tmp_path / "helpers" / "fifth.on").touch(),
    ]
    for write in writers:
        write(1)
    rmse = np.sqrt(np.mean((noisy(1) - TRUTH.round(4)) ** 2))
    assert run_rules(study).ranking.loc["run_1", "rmse"] == pytest.approx(rmse)
    (tmp_path / "plot.py").write_text("print('no part of the study')")
    assert run_rules(study).counts == (0, 2)
    for edits, write in enumerate(writers, 1):
        write(2)
        results = run_rules(study)
        assert results.ranking.loc["run_1", "rmse"] == pytest.approx(rmse * 2**edits)
    assert {"helpers/factors.py", "second.txt", "helpers/fourth.nc"} < set(results.run["inputs"])

    writers[0](3)
    in_a_notebook = simverdict.rank(TRUTH.round(4), {"run_1": noisy(1)}, derive=f"{tmp_path}/my.py:scaled")
    assert in_a_notebook["rmse"][0] == pytest.approx(rmse * 48)
    with pytest.raises(StudyError, match=r"second\.txt, which your own code reads, changed"):
        run_rules(study, after_planning=lambda: writers[1](5))


def measured(folder, fault):
    (folder / "my.py").write_text(MEASURE.format(fault=fault))
    return series_study(folder, "measures: my.py:error\nrank_by: error\nfunction_timeout: 0.2")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("os._exit(3)", r"crashed \(exit code 3\)"),
        ("time.sleep(100)", r"did not return, and was stopped \(line 9 of my.py\)"),
        ("sum(itertools.repeat(0))", "did not return"),
    ],
)
def test_a_measure_that_crashes_or_never_ends_names_its_run(tmp_path, fault, message):
    with pytest.raises(StudyError, match=f"`error` {message}.*The run was run_2"):
        run_rules(measured(tmp_path, fault))


def test_a_measure_that_exhausts_memory_costs_only_its_run(tmp_path):
    results = run_rules(measured(tmp_path, "raise MemoryError"))
    assert results.ranking["status"].to_dict() == {"run_2": "failed"} | {f"run_{at}": "ranked" for at in (1, 3, 4)}
    assert results.summary["verdict"].startswith("The ranking lacks the run run_2")


@pytest.mark.parametrize(("best", "sign"), [("low", 1), ("high", -1)])
def test_an_infinitely_good_value_does_not_win(best, sign):
    @simverdict.measure(best=best)
    def error(observed, run, weights):
        return sign * (-np.inf if np.ptp(run) == 0 else abs(observed - run).mean())

    ranking = simverdict.rank(TRUTH, {"flat": TRUTH * 0, "close": noisy(1)}, measures=[error], rank_by="error")
    assert list(ranking["simulation"]) == ["close", "flat"]
