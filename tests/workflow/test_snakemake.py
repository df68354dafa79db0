"""The workflow under plain `snakemake`, and inside another workflow."""

import re
import shutil
import sys
import tarfile

import pytest
from studies import ROOT, Results, command, make_clone, noisy, run_rules, series_study

from simverdict.cache.build import LONG_TABLES

# The later a run, the smaller its bias.
MODEL = """
import sys
header, *rows = open("observed.csv").read().split()
print(header, *(f"{row[:10]},{float(row[11:]) + 12 - int(sys.argv[1])}" for row in rows), sep="\\n")
"""
HOST_WITH_A_PREFIX = """
import simverdict
module verdict:
    snakefile: simverdict.SNAKEFILE
    config: {"study": "study.yaml"}
    prefix: "sub"
use rule * from verdict as verdict_*
rule undeclared:
    input: "sub/results/ranking.csv"
    output: touch("done")
    shell: "cp best.txt runs/late.csv"
"""


def snakemake(*arguments, **options):
    return command("--cores", 2, *arguments, module="snakemake", **options)


@pytest.mark.slow
def test_a_clone_runs_its_example_and_leaks_none_of_it_into_another_study(tmp_path):
    clone = make_clone(tmp_path / "clone")
    snakemake(cwd=clone)
    example = Results(clone / "results")
    assert (example.summary["ranked"], example.summary["beats_baseline"]) == (16, True)
    assert "erodibility" in example.ranking
    assert "Nothing to be done" in snakemake(cwd=clone).stderr
    assert Results(clone / "results").counts == (0, 17)
    long_tables = [(clone / "results" / name).read_bytes() for name in LONG_TABLES]
    snakemake("--forcerun", "publish_results", cwd=clone)
    assert [(clone / "results" / name).read_bytes() for name in LONG_TABLES] == long_tables

    study = series_study(tmp_path / "mine")
    dry_run = snakemake("--configfile", study, "--dry-run", cwd=clone).stdout
    assert f"{study.parent}/results/ranking.csv" in dry_run
    assert not (study.parent / "results").exists()
    assert f"{study.parent}/runs/run_1.csv" in dry_run
    assert "sweep.csv" not in dry_run

    study.write_text("observed: observed.csv\nsimulatoins: runs/*.csv\n")
    refused = snakemake("--configfile", study, cwd=clone, status=2).stderr
    assert "Did you mean `simulations`" in refused
    assert "Traceback" not in refused


@pytest.mark.slow
def test_the_documented_module_ranks_what_its_host_makes(tmp_path):
    study = series_study(tmp_path, errors=())
    (tmp_path / "runs").rmdir()
    (tmp_path / "model.py").write_text(MODEL)
    page = (ROOT / "docs" / "clusters.md").read_text(encoding="utf-8")
    documented = page.split("```python\n")[1].split("```")[0].replace("python model.py", f"{sys.executable} model.py")
    (tmp_path / "Snakefile").write_text(documented.replace("range(12)", "range(8)"))
    snakemake(cwd=tmp_path)
    assert (tmp_path / "best.csv").read_text().splitlines()[1].startswith("1,7,")

    (tmp_path / "Snakefile").write_text(re.sub(r', "inputs": RUNS', "", documented))
    assert "Your rule `simulate` can make runs" in snakemake(cwd=tmp_path, status=2).stderr

    (tmp_path / "Snakefile").write_text(documented)
    staged = ["--default-storage-provider", "fs", "--local-storage-prefix", tmp_path / "staged"]
    snakemake(*(staged if shutil.which("rsync") else ()), cwd=tmp_path)
    results = Results(tmp_path / "results")
    assert (results.counts, results.csv) == ((4, 8), run_rules(study, results="fresh").csv)
    assert results.run["changes"] == {"added": ["10", "11", "8", "9"], "changed": [], "gone": [], "previous_best": "7"}
    assert (tmp_path / "best.csv").read_text().splitlines()[1].startswith("1,11,")


@pytest.mark.slow
def test_under_a_prefix_the_module_leaves_the_default_target_and_notices_undeclared_runs(tmp_path):
    study = series_study(tmp_path)
    noisy(0.5).to_csv(tmp_path / "best.txt")
    (tmp_path / "Snakefile").write_text(HOST_WITH_A_PREFIX)
    snakemake("--archive", "all.tar", cwd=tmp_path)
    with tarfile.open(tmp_path / "all.tar") as archive:
        assert {"study.yaml", "observed.csv", "runs/run_4.csv"} < set(archive.getnames())
    assert not (tmp_path / "sub").exists()
    run_rules(study, results=str(tmp_path / "sub" / "results"))
    assert "runs/late.csv was written after" in snakemake(cwd=tmp_path, status=2).stderr
