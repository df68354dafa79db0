"""Installed outside the checkout, where the workflow and the templates must come from the package."""

import re
import shutil
import subprocess
import sysconfig
import tomllib
import venv

import pytest
import yaml
from studies import ROOT, Results, command, series_study


def install(source, folder):
    """A new environment with this copy of simverdict, which borrows every other package from ours."""
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed", "--no-cache-dir"]
    command("--python", folder / "bin" / "python", "install", *options, source, module="pip")
    return packages / "simverdict"


@pytest.mark.slow
def test_a_wheel_runs_a_study(tmp_path):
    command("--wheel", "--no-isolation", "--outdir", tmp_path, ROOT, module="build")
    package = install(next(tmp_path.glob("*.whl")), tmp_path / "environment")
    series_study(tmp_path / "work")
    arguments = ["run", "--observed", "observed.csv", "--simulations", "runs/*.csv"]
    script = tmp_path / "environment" / "bin" / "simverdict"
    printed = subprocess.check_output([script, *arguments], cwd=tmp_path / "work", text=True)
    results = Results(tmp_path / "work" / "results")
    assert printed.startswith("run_1 is the closest")
    assert "run_1" in (results.folder / "report.html").read_text()
    assert (package / "workflow" / "Snakefile").is_file()


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="not a git checkout")
@pytest.mark.slow
def test_a_git_url_installs_the_workflow_and_the_examples(tmp_path):
    package = install(f"git+{ROOT.as_uri()}", tmp_path / "environment")
    python = tmp_path / "environment" / "bin" / "python"
    found = subprocess.check_output([python, "-c", "import simverdict; print(simverdict.SNAKEFILE)"], text=True)
    assert found.strip() == str(package / "workflow" / "Snakefile")
    for name in ("workflow/profiles/slurm/config.yaml", "workflow/rules/ranking.smk", "examples/erosion.yaml"):
        assert (package / name).is_file()


def test_the_conda_environment_asks_for_what_the_package_does():
    *from_conda, from_pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    listed = {re.sub(" |-base|^python-", "", each) for each in from_conda + from_pip["pip"]}
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {each.lower() for each in needed} <= listed
