"""Small studies on disk, and two ways to run them."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from simverdict.cache.build import Machine, new_build, request_build
from simverdict.cache.isolation import FORK, isolated
from simverdict.cache.lock import locked
from simverdict.cache.provenance import record_nothing_evaluated
from simverdict.cache.resources import BATCH_ATTEMPTS, for_batch
from simverdict.cache.store import Store
from simverdict.steps.evaluate import evaluate
from simverdict.steps.gather import gather
from simverdict.steps.kinds import action_for
from simverdict.steps.publish import publish
from simverdict.steps.ranking import batches_in, simulations_in
from simverdict.steps.review import review_batches
from simverdict.study.load import load_study

ROOT = Path(__file__).parents[1]
DATES = pd.date_range("2001-01-01", periods=200, name="date")
TRUTH = pd.Series(20 + 5 * np.sin(np.arange(200) / 9) + np.random.default_rng(0).normal(size=200), DATES, name="flow")


def noisy(error, seed=None):
    """A run whose errors have this SD."""
    seed = round(error * 1000) if seed is None else seed
    return (TRUTH + np.random.default_rng(seed).normal(0, error, TRUTH.size)).round(4)


def series_study(folder, settings="", errors=(1, 2, 3, 4)):
    """`run_1.csv` and so on, each with the error of its name."""
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    TRUTH.round(4).to_csv(folder / "observed.csv")
    for error in errors:
        noisy(error).to_csv(folder / "runs" / f"run_{error}.csv")
    return write_study(folder, settings)


def write_study(folder, settings="", observed="observed.csv", simulations="runs/*.csv"):
    path = folder / "study.yaml"
    path.write_text(f"observed: {observed}\nsimulations: {simulations}\n{settings}\n", encoding="utf-8")
    return path


class Results:
    def __init__(self, folder):
        self.folder = folder
        self.csv = (folder / "ranking.csv").read_bytes()
        self.ranking = pd.read_parquet(folder / "ranking.parquet").set_index("simulation")
        self.summary = json.loads((folder / "summary.json").read_text())
        self.run = json.loads((folder / "run.json").read_text())
        self.counts = self.run["evaluated"], self.run["reused"]

    def table(self, name):
        return pd.read_csv(self.folder / f"{name}.csv")


def run_rules(path, **options):
    return Results(run_workflow(path, **options))


def run_workflow(path, *, cores=1, cluster=False, after_planning=None, after_evaluating=None, **overrides):
    """Call the workflow's steps in order, in this process, without Snakemake and with no page drawn for a ranking.

    That is far quicker than the command, which tests/workflow/ covers. With `cluster`, each attempt at a batch is a
    process group of its own, which finds the memory that it asked for in SIMVERDICT_MEM_MB.
    """
    study, machine = load_study(path, overrides), Machine(cores, cluster)
    with locked(study), mock.patch("os.fsync"):
        build = _search(study, machine) if getattr(study, "simulate", None) else None
        if not (build and build.is_published):
            build = isolated(lambda: action_for(study, "plan")(study, machine, build), study)
        if build.is_published:
            record_nothing_evaluated(study)
            return study.results_folder
        if after_planning:
            after_planning()
        if study.kind == "ranking":
            _rank(build, _submit if cluster else evaluate, after_evaluating)
        else:
            _choose(build)
        publish(build.folder / "plan.json")
    return Path(build.plan["results"])


def _search(study, machine):
    from simverdict.steps.next_round import next_round
    from simverdict.steps.simulate import Killed, simulate

    if published := action_for(study, "current")(study):
        return published
    request_build(build := new_build(study), study, machine)
    for number in itertools.count(1):
        next_round(listing := build.folder / f"search{number}.json")
        if not simulations_in(listing):
            break
        for name, attempt in itertools.product(simulations_in(listing), "123"):
            with mock.patch.dict(os.environ, SIMVERDICT_ATTEMPT=attempt), suppress(Killed):
                simulate(build.folder / f"{name}.simulated")
    return build


def _rank(build, evaluate_batch, after_evaluating):
    planned = build.folder / "plan.json"
    for number in itertools.count(1):
        for batch in batches_in(planned):
            evaluate_batch(Store.of(build.cache).manifest(batch.name))
        if after_evaluating and number == 1:
            after_evaluating()
        review_batches(planned := build.folder / f"round{number}.json")
        if not batches_in(planned):
            break
    gather(build.folder / "plan.json")
    (build.results / "report.html").touch()


def _submit(manifest):
    def job():
        os.setpgid(0, 0)
        os.environ.update(
            SIMVERDICT_ATTEMPT=str(attempt), SIMVERDICT_MEM_MB=str(for_batch(manifest, attempt)["mem_mb"])
        )
        evaluate(manifest)

    for attempt in range(1, BATCH_ATTEMPTS + 1):  # noqa: B007
        (process := FORK.Process(target=job)).start()
        process.join()
        if not process.exitcode:
            return
    raise AssertionError("A batch failed at every attempt.")


def _choose(build):
    from simverdict.model_choice.steps import conclude, points, sample
    from simverdict.model_choice.steps.plan import CHAINS, rounds

    plan = build.folder / "plan.json"
    while build.study.kind == "point_pattern" and (entries := rounds(build)[-1].entries):
        for entry in (build.cache / CHAINS / name for name in entries):
            if not entry.exists():
                sample.sample(entry)
        points.review_round(plan)
    conclude.conclude(plan)


def command(*arguments, module="simverdict", status=0, **options):
    words = [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def make_clone(folder):
    """What a fresh clone has of the workflow and its example."""
    shutil.copytree(ROOT / "workflow", folder / "workflow")
    shutil.copytree(ROOT / "config", folder / "config", ignore=shutil.ignore_patterns("data"))
    for name in ("Snakefile", "profiles", "Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    return folder


def snapshot(folder):
    """The content of every file that a user sees in a folder."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if not path.parts[0].startswith(".")}
