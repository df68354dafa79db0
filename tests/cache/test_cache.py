"""Whatever happens between runs, the ranking is a fresh run's, and only what changed is evaluated."""

import os
import shutil
import uuid

import numpy as np
import pandas as pd
import pytest
from studies import TRUTH, noisy, run_rules, series_study, snapshot, write_study

from simverdict.cache import build, digests, targets
from simverdict.cache.batching import split
from simverdict.cache.build import BuildFolder, Machine
from simverdict.cache.provenance import changed_inputs
from simverdict.steps.clean import clean, size_of
from simverdict.steps.ranking import progress
from simverdict.study.load import load_study


@pytest.fixture(autouse=True)
def files_settle_at_once(monkeypatch):
    """Without this every file here is too fresh for its fingerprint to be used."""
    monkeypatch.setattr(digests, "SETTLING_NANOSECONDS", 0)


@pytest.fixture
def study(tmp_path):
    path = series_study(tmp_path)
    assert run_rules(path).counts == (4, 0)
    return path


def fresh(study, **options):
    return run_rules(study, results=str(study.parent / f".fresh-{uuid.uuid4().hex}"), **options)


def assert_rerun(study, counts):
    again = run_rules(study)
    assert again.counts == counts
    assert again.csv == fresh(study).csv
    return again


def test_nothing_new_leaves_the_results_untouched(study):
    before = (study.parent / "results" / "ranking.csv").stat()
    assert run_rules(study).counts == (0, 4)
    assert (study.parent / "results" / "ranking.csv").stat().st_ino == before.st_ino


def test_a_new_run_is_the_only_one_evaluated(study):
    noisy(0.5).to_csv(study.parent / "runs" / "new.csv")
    assert assert_rerun(study, (1, 4)).summary["best"] == "new"


def test_a_change_that_keeps_size_and_mtime_is_seen(study):
    path = study.parent / "runs" / "run_1.csv"
    before, lines = path.stat(), path.read_text().splitlines(keepends=True)
    lines[5] = lines[5][:11] + "9" + lines[5][12:]
    path.write_text("".join(lines))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert assert_rerun(study, (1, 3)).summary["best"] == "run_2"


def test_touching_renaming_copying_swapping_and_deleting_evaluate_nothing(study):
    runs = study.parent / "runs"
    (runs / "run_1.csv").touch()
    (study.parent / "observed.csv").touch()
    assert_rerun(study, (0, 4))
    (runs / "run_1.csv").rename(runs / "was_1.csv")
    (runs / "run_2.csv").rename(runs / "run_1.csv")
    shutil.copyfile(runs / "run_3.csv", runs / "copy.csv")
    (runs / "run_4.csv").unlink()
    assert assert_rerun(study, (0, 4)).ranking["rank"].to_dict() == {"was_1": 1, "run_1": 2, "copy": 3, "run_3": 3}


def test_a_copied_study_keeps_its_cache(study, tmp_path_factory):
    copy = shutil.copytree(study.parent, tmp_path_factory.mktemp("copy") / "study")
    assert_rerun(copy / "study.yaml", (0, 4))


@pytest.mark.parametrize(
    ("setting", "evaluated"),
    [
        ("confidence: 0.8", 0),
        ("margin: 0.01", 0),
        ("parameters: sweep.csv", 0),
        ("prior: {slope: [1, 0.1]}", 0),
        ("seed: 7", 0),
        ("transform: log", 4),
        ("period: [2001-02, 2001-05]", 4),
    ],
)
def test_a_setting_evaluates_only_if_it_must(study, setting, evaluated):
    (study.parent / "sweep.csv").write_text("run,k\nrun_1,1\nrun_2,2\n")
    assert_rerun(write_study(study.parent, setting), (evaluated, 4 - evaluated))


def test_a_changed_parameter_table_reaches_the_ranking(study):
    for value in (1, 5):
        (study.parent / "sweep.csv").write_text(f"run,k\nrun_1,{value}\n")
        assert run_rules(study, parameters="sweep.csv").ranking.loc["run_1", "k"] == value


def test_new_observations_evaluate_everything(study):
    noisy(4).to_csv(study.parent / "observed.csv")
    assert assert_rerun(study, (4, 0)).summary["best"] == "run_4"


def test_new_code_evaluates_everything_and_a_new_report_nothing(study, monkeypatch):
    monkeypatch.setattr(build, "code_digest", lambda: "another template")
    assert_rerun(study, (0, 4))
    monkeypatch.setattr(targets, "evaluating_code", lambda: "another statistic")
    assert_rerun(study, (4, 0))


def test_the_code_digest_follows_the_source(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "PACKAGE", tmp_path)
    found = set()
    for source in ("a = 1", "a = 2"):
        (tmp_path / "module.py").write_text(source)
        found.add(digests.code_digest.__wrapped__())
    assert len(found) == 2


def test_changed_shared_points_bring_a_second_round_which_is_cached_too(study):
    write_study(study.parent, "min_coverage: 0.5")
    noisy(1.5).iloc[:150].to_csv(study.parent / "runs" / "short.csv")
    assert set(assert_rerun(study, (5, 0)).ranking["n"]) == {150}
    noisy(2.5).to_csv(study.parent / "runs" / "new.csv")
    assert set(assert_rerun(study, (1, 5)).ranking["n"]) == {150}
    (study.parent / "runs" / "short.csv").unlink()
    assert set(assert_rerun(study, (0, 5)).ranking["n"]) == {200}


def test_a_new_column_beside_the_observations_is_the_only_one_evaluated(tmp_path):
    table = pd.DataFrame({"seen": TRUTH, "m1": noisy(1), "m2": noisy(2)})
    table.to_csv(tmp_path / "all.csv")
    study = write_study(tmp_path, "", "{path: all.csv, variable: seen}", "{path: all.csv, columns: '*'}")
    assert run_rules(study).counts == (2, 0)
    table.assign(m2=noisy(2.5), m3=noisy(3)).to_csv(tmp_path / "all.csv")
    assert list(assert_rerun(study, (2, 1)).ranking.index) == ["m1", "m2", "m3"]


@pytest.mark.parametrize("short", [0, 20])
def test_a_table_that_gains_columns_is_kept_once_in_each_round(tmp_path, short):
    table = pd.DataFrame({"short": noisy(9)[short:], "m0": noisy(1)})
    study = write_study(series_study(tmp_path).parent, "min_coverage: 0.5", simulations="{path: all.csv, columns: '*'}")
    for number in range(1, 4):
        table[f"m{number}"] = noisy(1 + number)
        table.to_csv(tmp_path / "all.csv")
        assert run_rules(study).counts[0] == (3 if number == 1 else 1)
    rows = [len(pd.read_parquet(shard)) for shard in tmp_path.glob("results/.cache/batches/*/*.parquet")]
    assert rows == [5] * (2 if short else 1)


def test_masks_and_sidecars_count_by_their_content(tmp_path):
    import rasterio

    def grid(name, values):
        np.savetxt(
            tmp_path / name, values, header="ncols 8\nnrows 8\nxllcorner 0\nyllcorner 0\ncellsize 1", comments=""
        )

    random = np.random.default_rng(1)
    for name in ("observed.asc", "run_a.asc", "run_b.asc"):
        grid(name, random.normal(size=(8, 8)))
        (tmp_path / name).with_suffix(".prj").write_text(rasterio.CRS.from_epsg(32617).to_wkt())
    study = write_study(tmp_path, "mask: mask.asc", "observed.asc", "run_*")
    for rows in (4, 6):
        grid("mask.asc", np.arange(64).reshape(8, 8) < rows * 8)
        assert assert_rerun(study, (2, 0)).summary["points"] == rows * 8
    (tmp_path / "run_b.prj").write_text(rasterio.CRS.from_epsg(32618).to_wkt())
    assert assert_rerun(study, (1, 1)).ranking.loc["run_b", "status"] == "failed"


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_ends_as_a_fresh_run_does(tmp_path, seed):
    random, runs = np.random.default_rng(seed), tmp_path / "runs"
    study = series_study(tmp_path, "min_coverage: 0.5")
    for step in range(5):
        for action in random.integers(5, size=2):
            files = sorted(runs.iterdir())
            one, new = files[random.integers(len(files))], runs / f"r{random.integers(99)}.csv"
            run = noisy(random.uniform(1, 3), step).iloc[random.choice([0, 0, 10]) : random.choice([200, 200, 170])]
            if action < 2:
                run.to_csv((one, new)[action])
            elif action == 2:
                one.rename(new)
            elif action == 3:
                new.write_text("date,flow\n")
            elif len(files) > 4:
                one.unlink()
        last = run_rules(study, batch_size=int(random.integers(1, 4)), cores=int(random.integers(1, 4)))
    again = fresh(study)
    for table in ("ranking.csv", "coefficients.csv", "diagnostics.csv", "comparisons.csv", "summary.json"):
        assert (last.folder / table).read_bytes() == (again.folder / table).read_bytes()


def test_clean_drops_dead_entries_and_keeps_the_live(study):
    run_rules(study, transform="log")
    (study.parent / "runs" / "run_4.csv").unlink()
    run_rules(study)
    settings = load_study(study)
    results, before = snapshot(settings.results_folder), size_of(settings.cache_folder)
    clean(settings)
    assert size_of(settings.cache_folder) < before
    assert sum(len(pd.read_parquet(shard)) for shard in settings.cache_folder.glob("batches/*/*.parquet")) == 3
    assert snapshot(settings.results_folder) == results
    assert_rerun(study, (0, 3))


@pytest.mark.parametrize(
    ("costs", "machine", "sizes"),
    [
        ([0.001] * 10, Machine(8, False), [10]),
        ([1.0] * 12, Machine(4, False), [3] * 4),
        ([10.0] * 12, Machine(2, False), [3] * 4),
        ([10.0] * 24, Machine(2, True), [12] * 2),
        ([], Machine(2, False), []),
    ],
)
def test_batches_give_every_core_work_and_a_cluster_job_minutes(costs, machine, sizes):
    assert [len(batch) for batch in split(costs, machine, "auto")] == sizes


def test_a_very_large_file_is_not_hashed_whole_yet_any_write_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "MOST_BYTES_HASHED", 1000)
    monkeypatch.setattr(digests, "BLOCK_BYTES", 4)
    monkeypatch.setattr(digests, "BLOCKS_SAMPLED", 1)
    study, run = series_study(tmp_path), tmp_path / "runs" / "run_1.csv"
    first = run_rules(study)
    assert first.run["inputs"]["runs/run_1.csv"].startswith("sample:")
    assert run_rules(study).counts == (0, 4)
    assert changed_inputs(first.folder) == (5, {})
    before, value = run.stat(), f"{noisy(1).iloc[100]}"
    run.write_text(run.read_text().replace(value, f"9{value[1:]}"))
    os.utime(run, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert changed_inputs(first.folder)[1]["runs/run_1.csv"].startswith("written or copied since")
    second = run_rules(study)
    assert second.counts == (1, 3)
    assert second.ranking.rmse["run_1"] > 4 * first.ranking.rmse["run_1"]


def test_progress_counts_values(tmp_path):
    seen = []

    def look():
        seen.append(progress(BuildFolder(next(tmp_path.glob("results/.cache/builds/*/plan.json")).parent)))

    run_rules(series_study(tmp_path), after_planning=look, after_evaluating=look)
    assert seen == [("Comparing values", 0, 4 * TRUTH.size), ("Ranking", 0, 0)]
