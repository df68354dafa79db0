"""Leading runs that do not fit in memory are read once, and give the same results."""

import errno
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import run_rules

from simverdict.cache import leaders
from simverdict.data.scratch_arrays import ScratchArrays

SOURCES = {
    "plain": "variable: flow",
    "members": "variable: members, member: member",
    "interval": "variable: flow, interval: {lower: low, upper: high, level: 0.9}",
    "forecast": "variable: forecast, member: member, issued: init",
}


def write_sites(folder, kind):
    rng, days = np.random.default_rng(0), pd.date_range("2020", periods=90)
    truth = xr.DataArray(rng.normal(9, 1, (7, 90)), {"station": list("abcdefg"), "time": days}, name="flow")
    (folder / "runs").mkdir()
    truth.to_netcdf(folder / "observed.nc")
    for number in range(4):
        members = truth + xr.DataArray(rng.normal(0, 0.3, (7, 90, 3)), dims=(*truth.dims, "member"))
        members = members.astype(np.float32).assign_coords(member=range(3))
        flow, ahead = members.mean("member"), [members.shift(time=-lead).rename(time="init") for lead in (1, 2)]
        forecast = xr.concat(ahead, xr.DataArray([1, 2], dims="lead", attrs={"units": "days"}))
        run = {"forecast": forecast} if kind == "forecast" else {"flow": flow, "low": flow - 1, "high": flow + 1}
        xr.Dataset({"members": members} if kind == "members" else run).to_netcdf(folder / "runs" / f"{number}.nc")
    study = folder / "study.yaml"
    study.write_text(f"observed: observed.nc\nsimulations: {{path: runs/*.nc, {SOURCES[kind]}}}\n")
    return study


def assert_same(found, expected):
    assert found.summary == expected.summary
    for name in ("ranking.csv", "comparisons.csv"):
        assert (found.folder / name).read_bytes() == (expected.folder / name).read_bytes()


@pytest.mark.parametrize("kind", SOURCES)
def test_a_leader_without_room_is_read_once_for_all_its_sites(kind, tmp_path, monkeypatch):
    study, reads, read = write_sites(tmp_path, kind), Counter(), leaders.Leaders._runs_in
    expected = run_rules(study, results="kept")
    monkeypatch.setattr(leaders, "BYTES_KEPT", 0)
    monkeypatch.setattr(leaders.Leaders, "_runs_in", lambda self, at, keys: reads.update([at]) or read(self, at, keys))
    assert_same(run_rules(study), expected)
    assert list(reads.values()) == [1] * 4


def test_a_full_disk_costs_only_time(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    expected = run_rules(study := write_sites(tmp_path, "plain"), results="kept")
    monkeypatch.setattr(leaders, "BYTES_KEPT", 0)
    monkeypatch.setattr(ScratchArrays, "copy_in_file", full)
    assert_same(run_rules(study), expected)
