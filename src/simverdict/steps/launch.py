"""What the Snakefile needs to know, under the command, under `snakemake`, as a module or in a cluster job."""

import atexit
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from simverdict.cache.build import BuildFolder, Machine, new_build, request_build, study_from
from simverdict.cache.lock import locked
from simverdict.cache.provenance import record_nothing_evaluated
from simverdict.errors import StudyError
from simverdict.steps import STUDY_ERROR, job_client
from simverdict.steps.host import Host
from simverdict.steps.interruption import end_at_sigterm
from simverdict.steps.job_server import separate_job_server
from simverdict.steps.kinds import action_for
from simverdict.steps.slurm import choose_status_command
from simverdict.storage import RESULT_NAMES, write_text
from simverdict.study.base import Study
from simverdict.study.load import load_study, parse_study
from simverdict.study.simulate import Simulate

# The command starts Snakemake in the cache, and passes these in place of a study.
BUILD_NAME, KIND, TARGETS = "simverdict_build", "simverdict_kind", "simverdict_targets"
SIMULATES = "simverdict_simulates"


class Launch:
    """One reading of the Snakefile. Nothing is listed, locked or written until the DAG asks for the results."""

    def __init__(self, config: dict[str, Any], workflow: Any, default_study: str | None = None) -> None:
        self._config, self._workflow, self._earlier_default = config, workflow, workflow.default_target
        self._is_module = not workflow.modifier.is_main_snakefile()
        self._host: Host | None = None  # None under the command, which holds the lock and has chosen the build
        if BUILD_NAME in config:
            self.kind, self.cache = config[KIND], ""
            self.simulates = bool(config[SIMULATES])
            self.published = [f"{config[BUILD_NAME]}/published"]
            return
        with self._stopping():
            self._host = Host(workflow, _configured_study(config, workflow, default_study), config.get("inputs"))
        study = self._host.study
        self.kind, self.cache = study.kind, f"{study.cache_folder}/"
        self.simulates = bool(self.simulate)
        names = RESULT_NAMES if study.kind == "ranking" else RESULT_NAMES[:3]
        self.published = [self._host.spelled(study.results_folder / name) for name in names]

    @cached_property
    def build(self) -> BuildFolder:
        """The build that the results are, or will be, made in."""
        workflow, runs_jobs = self._workflow, self._runs_jobs
        with self._stopping():
            if runs_jobs:
                choose_status_command(workflow.executor_settings)
            if self._host is None:
                return BuildFolder(Path(self._config[BUILD_NAME]).absolute())
            self._host.refuse_unlisted_runs()
            build = self._choose_build(self._host.study, runs_jobs)
        if runs_jobs:
            self._host.watch_for_late_runs(build)
        return build

    @property
    def _runs_jobs(self) -> bool:
        """`--dag`, `--report`, `--archive` and the like have no executor."""
        return self._workflow.executor_plugin is not None and not self._workflow.dryrun

    @cached_property
    def simulate(self) -> Simulate | None:
        """The study's `simulate`. None too in the command's dry run, which has written no request."""
        if self._host:
            return getattr(self._host.study, "simulate", None)
        with suppress(FileNotFoundError):
            return study_from(BuildFolder(Path(self._config[BUILD_NAME])).request).simulate
        return None

    def inputs(self, *, runs: bool) -> list[str]:
        """Return the study's files as a rule's inputs, with or without those of the runs."""
        if self._host is None:
            return []
        # Naming thousands of runs takes a while, and serves nothing if the results stand and no list is compared.
        if runs and self._runs_jobs and self.build.is_published:
            runs = any(each.name == "INPUT" for each in self._workflow.dag_settings.rerun_triggers)
        return self._host.inputs(runs=runs)

    def made(self) -> list[str]:
        """Return the files that the host's rules make for the study."""
        return self._host.made() if self._host else []

    def targets(self) -> list[int]:
        """Return the numbers of the targets that need the rule `prepare_target`."""
        if self._host is None:
            return list(self._config.get(TARGETS, ()))
        study = self._host.study
        if self._host.makes_named_inputs and not self.simulates:
            return list(range(len(study.by_target)))  # type: ignore[attr-defined]
        prepared = [int(path.stem.removeprefix("target")) for path in self.build.folder.glob("target*.prepared")]
        return sorted({*prepared, *action_for(study, "unprepared")(study)})

    def threads(self, most: int | None) -> int:
        """Return the cores for a job that can use `most`, or all. A cluster job takes one, so it fits any node."""
        is_local = self._workflow.is_main_process and self._workflow.local_exec
        return (most or self._workflow.resource_settings.cores or 1) if is_local else 1

    def command(self, step: str) -> str:
        """Return the start of the shell command that runs `MODULE:FUNCTION` of this package."""
        words = [sys.executable, "-S", "-P", job_client.__file__, "simverdict.steps", self.cache or ".", step]
        return shlex.join(words).replace("{", "{{").replace("}", "}}")

    def before_first_job(self) -> None:
        """Let SIGTERM cancel the command's jobs as Ctrl-C does."""
        if self._host is None:
            end_at_sigterm()

    def leave_default_target(self) -> None:
        """As a module, leave the default target to the host's first rule, even one that comes later."""
        if self._is_module and self._workflow.default_target and not self._earlier_default:
            self._workflow.default_target = _UntilTheHostHasOne(self._workflow.default_target)

    def _choose_build(self, study: Study, runs_jobs: bool) -> BuildFolder:
        if runs_jobs:
            held = ExitStack()
            held.enter_context(locked(study))
            atexit.register(held.close)
        build = None
        with suppress(StudyError):  # a rule may yet make what is lacking, and otherwise the plan will say so
            build = action_for(study, "current")(study)
        if build is None:
            build = new_build(study)
            # Snakemake would not make a missing plan for results that exist.
            self._workflow.dag.forcefiles.add(f"{self.cache}builds/{build.folder.name}/plan.json")
        if runs_jobs:
            (study.cache_folder / STUDY_ERROR).unlink(missing_ok=True)
            machine = Machine(self._workflow.resource_settings.cores or 1, cluster=not self._workflow.local_exec)
            request_build(build, study, machine)
            if build.is_published:
                record_nothing_evaluated(study)
            elif not machine.cluster and not self._workflow.deployment_settings.deployment_method:
                held.enter_context(separate_job_server(study, machine.cores))
        return build

    @contextmanager
    def _stopping(self) -> Iterator[None]:
        try:
            yield
        except StudyError as error:
            if BUILD_NAME in self._config:
                write_text(Path(STUDY_ERROR), str(error))
            print(f"simverdict: {error}", file=sys.stderr)
            sys.exit(2)


class _UntilTheHostHasOne(str):
    """A rule's name that is false, so that Snakemake replaces it as the default target with the next rule's."""

    def __bool__(self) -> bool:
        return False


def _configured_study(config: dict[str, Any], workflow: Any, default_study: str | None) -> Study:
    # A module's config is its own; the files named on the command line belong to its host.
    files = [] if workflow.modifier.skip_configfile else list(workflow.overwrite_configfiles or [])
    if len(files) > 1:
        raise StudyError("Give one study file to --configfile.")
    given = workflow.config_settings.config if files else config
    settings = {key: value for key, value in given.items() if key != "inputs"}
    if files:
        return load_study(Path(files[0]), settings)
    if "study" in settings:
        return load_study(Path(settings.pop("study")), settings)
    if default_study and "observed" not in settings:
        return load_study(Path(default_study), settings)
    return parse_study(settings, Path.cwd())
