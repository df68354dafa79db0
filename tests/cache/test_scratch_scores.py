"""Rows of scores that wait on disk."""

import numpy as np
import pandas as pd
import pytest
from studies import noisy, run_rules, write_study

from simverdict.data import scratch_arrays
from simverdict.ranking.scorecard import tables


@pytest.mark.parametrize("held", [0, 10**6])
def test_rows_come_back_in_their_places_and_leave_no_file(tmp_path, monkeypatch, held):
    monkeypatch.setattr(scratch_arrays, "BYTES_HELD", held)
    monkeypatch.setattr(scratch_arrays, "BYTES_IN_A_BLOCK", 48)
    arrays = scratch_arrays.ScratchArrays(tmp_path)
    first, second = arrays.rows(2, 4, 2), arrays.rows(1, 1, 3)
    first.put(2, [np.array([5.0, 6, 7, 8]).tobytes(), b"", np.zeros(4).tobytes()], [0, 2])
    second.put(0, [np.array([9.0, 10, 11]).tobytes()], [0])
    first.put(0, [np.array([3.0, 4]).tobytes(), np.array([1.0, 2]).tobytes()], [1, 0])

    gap = [np.nan, np.nan]
    np.testing.assert_array_equal(first.matrices(), [[[1, 2], gap, [5, 6], [7, 8]], [[3, 4], gap, [0, 0], [0, 0]]])
    np.testing.assert_array_equal(arrays.keep(second.matrices()[0]), [[9, 10, 11]])
    assert not list(tmp_path.iterdir())


def test_scores_in_a_scratch_file_and_tables_in_parts_give_the_same_results(tmp_path, monkeypatch):
    rng, gauges = np.random.default_rng(0), ["a", "b", "c"]
    observed = pd.DataFrame({name: noisy(1, seed) for seed, name in enumerate(gauges)})
    (tmp_path / "runs").mkdir()
    for name, table in {"observed": observed, **{f"runs/{at}": observed + at for at in range(1, 6)}}.items():
        long = (table + rng.normal(size=table.shape)).rename_axis(columns="station").stack().rename("flow")
        (long.drop("b", level="station") if name == "runs/4" else long).to_csv(tmp_path / f"{name}.csv")
    study = write_study(tmp_path, "key: [station, date]")
    held = run_rules(study, results="held")
    monkeypatch.setattr(scratch_arrays, "BYTES_HELD", 0)
    monkeypatch.setattr(scratch_arrays, "BYTES_IN_A_FILE", 30_000)
    monkeypatch.setattr(scratch_arrays, "SECONDS_BETWEEN_RELEASES", 0.001)
    monkeypatch.setattr(scratch_arrays, "BYTES_IN_A_BLOCK", 7000)
    monkeypatch.setattr(tables, "RUNS_IN_A_PART", 3)
    spilled = run_rules(study)
    assert spilled.summary["verdict"] == held.summary["verdict"]
    assert len(held.table("scores")) == 15
    for name in ("ranking", "scores", "diagnostics", "coefficients"):
        pd.testing.assert_frame_equal(spilled.table(name), held.table(name), rtol=1e-10)
    pd.testing.assert_frame_equal(*(pd.read_parquet(each.folder / "scores.parquet") for each in (spilled, held)))
