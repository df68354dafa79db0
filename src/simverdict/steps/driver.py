"""Running the workflow for `simverdict run`: plan, and call Snakemake only if there is something to do."""

import io
import os
import shutil
import sys
import tempfile
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path

import yaml

from simverdict import SNAKEFILE
from simverdict.cache.build import BuildFolder, Machine, new_build, request_build
from simverdict.cache.digests import evaluating_code
from simverdict.cache.isolation import isolated
from simverdict.cache.lock import locked
from simverdict.cache.provenance import record_nothing_evaluated
from simverdict.data.imports import lasting, packages_listed_once, postponed, without
from simverdict.errors import StudyError
from simverdict.steps import STUDY_ERROR
from simverdict.steps.interruption import interruptible
from simverdict.steps.job_server import job_server
from simverdict.steps.kinds import action_for
from simverdict.steps.launch import BUILD_NAME, KIND, SIMULATES, TARGETS
from simverdict.study.base import Study

PROFILES = Path(SNAKEFILE).parent / "profiles"
LOCAL_EXECUTORS = (None, "local", "dryrun", "touch")
# Options with which Snakemake only says what it would do.
ONLY_LOOKING = ("dryrun", "dag", "rulegraph", "filegraph", "d3dag", "summary", "list_rules")
# Snakemake's libraries import these if they can, for remote files and for a report of its own.
UNUSED_BY_SNAKEMAKE = ("requests", "boto3", "google", "azure", "paramiko", "tornado", "PIL", "pygments")
SHARE_OF_MEMORY = 0.8
LOG = "snakemake.log"


class JobFailed(RuntimeError):
    """Snakemake did not finish. The cause is in its log."""


def log_of(study: Study) -> Path:
    """Return the file that holds what Snakemake and the local jobs said in the latest run."""
    return study.cache_folder / LOG


def run_study(
    study: Study,
    *,
    cores: int,
    profile: str | None,
    options: Sequence[str],
    resources: Sequence[str],
    watching: Callable[[BuildFolder], AbstractContextManager[None]],
) -> str | None:
    """Bring the results up to date. If options such as a dry run keep Snakemake from that, return what it said."""
    has_options, only_looks = bool(options), False
    arguments = ["--snakefile", SNAKEFILE, "--workflow-profile", "none", *_default_options()]
    os.environ.pop("SNAKEMAKE_PROFILE", None)  # only `--profile` sends a study to a cluster
    if profile:
        arguments += ["--profile", _profile_folder(profile)]
    machine = Machine(cores, cluster=False)
    if profile or options:
        asked = _parsed([*arguments, *options])
        machine = Machine(cores, cluster=asked.executor not in LOCAL_EXECUTORS)
        only_looks = asked.executor == "dryrun" or any(getattr(asked, name) for name in ONLY_LOOKING)
        if resources:  # the last `--default-resources` replaces all others
            given = asked.default_resources.args if asked.default_resources else []
            options = [*options, "--default-resources", *given, *resources]
    arguments += [*_limits(machine), *options]
    if only_looks:
        return _look(study, arguments)
    with locked(study) as locks, ExitStack() as server:
        _ensure_user_cache(study.cache_folder / ".snakemake" / "user")
        targets: list[int] = []
        # The steps up to the plan would run on this machine anyway, and here they list the files only once.
        plan = partial(isolated, lambda: action_for(study, "plan")(study, machine), study)
        plans_here = not (machine.cluster or _simulates(study))
        # Without results there is sure to be work, so the server plans and imports while Snakemake loads.
        if is_first := plans_here and not (study.results_folder / "run.json").exists():
            planned = server.enter_context(job_server(study, cores, locks, plan))
            _load_snakemake()
            build = planned()
        elif plans_here:
            build = plan()
        elif not (build := isolated(lambda: action_for(study, "current")(study))):
            build, targets = new_build(study), action_for(study, "unprepared")(study)
        if build.is_published:
            record_nothing_evaluated(study)
            if not has_options:
                return None
        request_build(build, study, machine)
        if not (is_first or machine.cluster):
            server.enter_context(job_server(study, cores, locks))
            _load_snakemake()
        with watching(build):
            _call_snakemake(study.cache_folder, [*arguments, *_config(study, build, targets)])
        return None if build.is_published else log_of(study).read_text(encoding="utf-8", errors="replace")


def _look(study: Study, arguments: list[str]) -> str:
    """Return what Snakemake says it would do. It writes wherever it works, so it works in a folder of its own."""
    build = isolated(lambda: action_for(study, "current")(study)) or new_build(study)
    arguments = [*arguments, *_config(study, build, action_for(study, "unprepared")(study))]
    with tempfile.TemporaryDirectory() as folder:
        for name in ("builds", "batches", "chains"):
            if (study.cache_folder / name).is_dir():
                Path(folder, name).symlink_to(study.cache_folder / name)
        _ensure_user_cache(Path(folder, "user"))
        try:
            _call_snakemake(Path(folder), arguments)
        except JobFailed:
            raise StudyError(f"Snakemake stopped:\n{Path(folder, LOG).read_text(errors='replace')}") from None
        return Path(folder, LOG).read_text(encoding="utf-8", errors="replace")


def _config(study: Study, build: BuildFolder, targets: list[int]) -> list[str]:
    given = {
        BUILD_NAME: f"builds/{build.folder.name}",
        KIND: study.kind,
        TARGETS: targets,
        SIMULATES: _simulates(study),
    }
    return ["--config", *(f"{name}={value}" for name, value in given.items())]


def _simulates(study: Study) -> bool:
    return bool(getattr(study, "simulate", None))


def _default_options() -> list[str]:
    """Return the workflow's default profile as options. Given the profile, Snakemake would parse all twice."""
    settings = yaml.safe_load((PROFILES / "default" / "config.yaml").read_bytes())
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in settings.items()]


def _profile_folder(profile: str) -> str:
    if profile == "slurm":
        if not shutil.which("sbatch"):
            raise StudyError("`--profile slurm` needs Slurm's `sbatch`, which is not on the PATH of this machine.")
        return str(PROFILES / "slurm")
    # Snakemake looks for any other name among the user's own profiles.
    return str(Path(profile).absolute()) if Path(profile).exists() else profile


def _parsed(arguments: list[str]) -> Namespace:
    from snakemake.cli import parse_args

    try:
        with redirect_stderr(said := io.StringIO()), redirect_stdout(said):
            return parse_args(arguments)[1]
    except (SystemExit, Exception) as error:
        cause = said.getvalue().strip().rpartition("\n")[2] if isinstance(error, SystemExit) else error
        raise StudyError(f"Snakemake refused the profile or the options after `--`: {cause}") from None


def _ensure_user_cache(substitute: Path) -> None:
    """Snakemake and numba stop if they cannot write under `~/.cache`, as on many clusters and in containers."""
    from platformdirs import user_cache_path

    try:
        (folder := user_cache_path("snakemake")).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        os.environ["XDG_CACHE_HOME"] = str(substitute)


def _limits(machine: Machine) -> list[str]:
    if machine.cluster:
        return ["--local-cores", str(machine.cores)]
    # Run no more batches at once than fit in memory, but always one.
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") * SHARE_OF_MEMORY / 1e6
    return ["--cores", str(machine.cores), "--resources", f"mem_mb={int(memory)}"]


def _load_snakemake() -> None:
    """Import Snakemake for local jobs. With a profile or options, which may ask for more, it is loaded already."""
    if "snakemake.cli" not in sys.modules:
        with postponed("pandas", "numpy"), without(*UNUSED_BY_SNAKEMAKE), packages_listed_once(), lasting():
            for module in ("snakemake.cli", "snakemake.report.html_reporter", "smart_open"):
                import_module(module)
    evaluating_code()  # which the Snakefile asks for


def _call_snakemake(folder: Path, arguments: list[str]) -> None:
    from snakemake.cli import main

    study_error = folder / STUDY_ERROR
    study_error.unlink(missing_ok=True)
    status: object = 0
    with _output_to(folder / LOG), interruptible(), packages_listed_once():
        try:
            main(["--directory", str(folder), *arguments])
        except SystemExit as ending:
            status = ending.code
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):  # Snakemake's scheduler leaves some, and Python would wait for them
            thread.cancel()
    if status and study_error.exists():
        raise StudyError(study_error.read_text(encoding="utf-8"))
    if status:
        raise JobFailed


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    """Send this process's output, and so that of its jobs, to the log."""
    with log.open("w", encoding="utf-8", errors="replace", buffering=1) as file, ExitStack() as undo:
        for number, stream in ((1, sys.stdout), (2, sys.stderr)):
            undo.callback(os.close, saved := os.dup(number))
            undo.callback(os.dup2, saved, number)
            undo.callback(stream.flush)
            os.dup2(file.fileno(), number)
        yield
