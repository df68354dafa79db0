"""Members that share a file are read as one array, and must come out as they do one by one."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from simverdict.cache.reading import OpenFiles
from simverdict.ranking.scoring.question import read_question
from simverdict.ranking.scoring.reader import SpecReader
from simverdict.ranking.scoring.run import MemberStack
from simverdict.study.load import load_study
from simverdict.study.runs import RunSpec
from tests.studies import write_study

DAYS, SITES, MEMBERS = pd.date_range("2020", periods=130), list("abcd"), [3, 10, 1, 2]
RANDOM = np.random.default_rng(0)
OBSERVED = xr.DataArray(RANDOM.uniform(5, 9, (4, 130)), {"site": SITES, "time": DAYS}, name="z", attrs={"units": "m"})
NOISE = xr.DataArray(RANDOM.normal(size=(4, 4, 130)), {"member": MEMBERS, "site": SITES, "time": DAYS})
RUN = (OBSERVED + NOISE).astype(np.float32).rename("z").assign_attrs(units="m")


def with_value(value, days=1):
    run = RUN.copy()
    run.loc[{"member": 2, "site": "b", "time": DAYS[:days]}] = value
    return run


def read(folder, files, keys="", settings=""):
    OBSERVED.to_netcdf(folder / "observed.nc")
    names = [f"run_{number}.nc" for number in range(len(files))]
    for name, each in zip(names, files, strict=True):
        each.to_netcdf(folder / name)
    path = write_study(folder, settings, "observed.nc", f"{{path: 'run_*.nc', member: member, {keys}}}")
    (study,) = load_study(path).by_target.values()
    reader, spec = SpecReader(read_question("", study).target, study), RunSpec("run", names, 0, 0, *[False] * 5)
    with OpenFiles(folder, names) as opened:
        return next(opened.runs(spec, reader, study.completed(study.sources[0]))).run


@pytest.mark.parametrize("order", [("member", "site", "time"), ("time", "member", "site"), ("site", "time", "member")])
def test_members_are_rows_at_the_observed_points_in_any_order_of_axes(tmp_path, order):
    shorter = RUN.isel(time=slice(5, 80), site=[2, 0, 1])
    run = read(tmp_path, [shorter.transpose(*order)])
    assert list(run.members) == ["1", "2", "3", "10"]
    assert run.members.rows.dtype == np.float32
    expected = shorter.reindex_like(OBSERVED).sortby("member").transpose("member", "site", "time")
    np.testing.assert_array_equal(run.members.rows, expected.values.reshape(4, -1))


EARLY, LATE = RUN.isel(time=slice(50)), RUN.isel(time=slice(40, None))
CASES = {  # whether they can be read together, the files, and the keys of the source and of the study
    "other units": (True, [RUN.assign_attrs(units="ft")]),
    "means": (True, [RUN], "", "aggregate: month"),
    "events": (True, [RUN], "", "threshold: {above: 7}"),
    "a declared code": (True, [with_value(-9999)], "missing: -9999"),
    "filled": (True, [with_value(np.nan)], "fill: 0.1"),
    "zeros": (True, [with_value(0, 60)]),
    "joined": (True, [EARLY, LATE.assign_attrs(units="ft")], "duplicates: mean"),
    "joined in one unit": (True, [EARLY, (LATE * 1.1).assign_attrs(units="m")], "duplicates: mean"),
    "tiles": (True, [RUN.isel(site=[0, 1]), RUN.isel(site=[2, 3])]),
    "other members later": (False, [EARLY, LATE.isel(member=[0, 1, 2])]),
    "an undeclared code": (False, [with_value(-9999)]),
    "a code that is one member's lowest value": (False, [with_value(-99, 5).where(RUN.member != 1, RUN - 200)]),
    "infinity": (False, [with_value(np.inf)]),
    "out of range": (False, [with_value(100).assign_attrs(valid_max=np.float32(50))]),
    "an empty member": (False, [RUN.where(RUN.member != 3)]),
    "blown up": (False, [RUN.astype(float) * xr.where(RUN.member == 3, 1e60, 1)]),
}


@pytest.mark.parametrize("case", CASES)
def test_members_come_out_as_they_do_one_by_one(tmp_path, monkeypatch, case):
    is_stacked, files, *keys = CASES[case]
    together = read(tmp_path, [each.rename("z") for each in files], *keys)
    monkeypatch.setattr(SpecReader, "_together", lambda *_: None)
    apart = read(tmp_path, [each.rename("z") for each in files], *keys)
    assert isinstance(together.members, MemberStack) == is_stacked
    assert (together.reasons, together.facts.notes) == (apart.reasons, apart.facts.notes)
    np.testing.assert_array_equal(together.arrays, apart.arrays)
