"""The step that runs the user's model once, in a folder of its own."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from itertools import count
from pathlib import Path

from simverdict.cache.build import BuildFolder, study_from
from simverdict.cache.lock import in_turn
from simverdict.cache.resources import ATTEMPTS
from simverdict.steps import ONE_THREAD, cores_of_job
from simverdict.storage import write_json
from simverdict.study.model import change_of_model, read_templates, two_models
from simverdict.study.placeholders import filled_command, filled_template
from simverdict.study.ranking import RankingStudy
from simverdict.study.simulate import LOG, OUTCOME
from simverdict.study.simulations import folder_of, lacking_output, read_sets

SET_ASIDE, LOCKS = ".set_aside", ".locks"  # in the folder of the simulations
# These come from a user, a scheduler or a lack of memory, and so say nothing of the parameters.
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
KILLED = "was killed at each attempt, most likely for lack of memory or time"
SECONDS_TO_END, SECONDS_TO_BE_STOPPED = 5, 0.5
LOG_LINES, LOG_CHARACTERS = 3, 300


class Killed(SystemExit):
    """Something else ended the model, so the job fails and Snakemake tries it again."""


def simulate(mark: Path) -> None:
    """Run the simulation that the rule's output is named after, unless it has already ended.

    The output is only a mark in the cache, since Snakemake deletes the outputs of a job that starts or fails.
    """
    study: RankingStudy = study_from(BuildFolder(mark.parent).request)
    run, seed, _ = mark.stem.split(".")
    folder = folder_of(study, run, int(seed))
    # A job of an earlier command that was killed may still be at work on it.
    with in_turn(study.simulations_folder / LOCKS / f"{run}.{seed}") as lock:
        if not (folder / OUTCOME).exists():
            values = next(each.values for each in read_sets(study) if each.run == run)
            _attempt(study, folder, values, {"study": str(study.folder), "run": run, "seed": seed}, lock)
    mark.touch()


def set_aside(study: RankingStudy, folder: Path) -> None:
    """Move a folder out of the way if it exists, so that a model never finds what another attempt left."""
    if os.path.lexists(folder):
        (kept := study.simulations_folder / SET_ASIDE).mkdir(exist_ok=True)
        name = ".".join(folder.relative_to(study.simulations_folder).parts)
        folder.rename(next(path for number in count(1) if not (path := kept / f"{name}.{number}").exists()))


def _attempt(study: RankingStudy, folder: Path, values: dict[str, str], others: dict[str, str], lock: int) -> None:
    gives_up = int(os.environ.get("SIMVERDICT_ATTEMPT", "1")) >= ATTEMPTS and (folder / LOG).exists()
    if not gives_up:
        _refuse_another_model(study)
        set_aside(study, folder)
        folder.mkdir(parents=True)
        for path, (name, content) in zip(study.simulating.templates or (), read_templates(study).items(), strict=True):
            (folder / name).write_bytes(filled_template(content, values | others))
            (folder / name).chmod(study.locate(path).stat().st_mode & 0o777 | 0o200)
    with chdir(folder):  # so that the outcome stays with the output, even if the user renames the folder meanwhile
        command, variables = filled_command(study.simulating.command, values | others)
        fault = KILLED if gives_up else _run(command, variables, study.simulating.timeout, lock)
        outcome: dict[str, object] = {"values": values, "command": command, "variables": variables, "fault": fault}
        outcome |= {"had_output": not lacking_output(Path(), study.outputs), "end_of_log": _end_of_log(study)}
        write_json(Path(OUTCOME), outcome, indent=1)


def _refuse_another_model(study: RankingStudy) -> None:
    if change := change_of_model(study):
        raise two_models(study, change)


def _run(command: str, variables: Mapping[str, str], timeout: float | None, lock: int) -> str | None:
    """Run a command in the working directory, and say how it failed, if it did."""
    environment = {**os.environ, **dict.fromkeys(ONE_THREAD, str(cores_of_job())), **variables, "PWD": str(Path.cwd())}
    # Without these options, a model that fails before the command's last step would count as finished.
    words = [shutil.which("bash") or "bash", "-e", "-o", "pipefail", "-c", command]
    with Path(LOG).open("wb") as log, _process_group(lock) as group:
        model = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, process_group=group
        )
        try:
            status = model.wait(timeout)
        except subprocess.TimeoutExpired:
            os.killpg(group, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                model.wait(SECONDS_TO_END)
            return f"was stopped at the `timeout` of {timeout:g} s"
    if not status:
        return None
    time.sleep(SECONDS_TO_BE_STOPPED)  # if the whole job is being stopped, the model may only have heard first
    ending = -status if status < 0 else status - 128  # as bash reports a signal
    if ending in FROM_OUTSIDE:
        raise Killed(f"The simulation in {Path.cwd()} was killed ({signal.Signals(ending).name}).")
    if shutil.disk_usage(".").free < 1e6:
        raise Killed(f"The simulation in {Path.cwd()} failed, and its disk is full.")
    return (
        f"crashed ({signal.Signals(ending).name})" if ending in set(signal.Signals) else f"ended with status {status}"
    )


@contextmanager
def _process_group(lock: int) -> Iterator[int]:
    """Yield a process group that is killed when the block or this process ends, in whatever way."""
    watch = ["sh", "-c", "trap '' TERM INT HUP; read _; kill -s KILL 0"]
    with subprocess.Popen(watch, stdin=subprocess.PIPE, process_group=0, pass_fds=[lock]) as leader:
        yield leader.pid


def _end_of_log(study: RankingStudy) -> str:
    """Return the log's last lines as one, with paths that do not depend on where the study is."""
    with suppress(FileNotFoundError), Path(LOG).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 20 * LOG_CHARACTERS))
        text = file.read().decode(errors="replace")
        for place in (Path.cwd(), study.folder):
            text = text.replace(f"{place}{os.sep}", "")
        lines = ("".join(filter(str.isprintable, " ".join(line.split()))) for line in text.splitlines())
        return " | ".join([line for line in lines if line.strip("^~ ")][-LOG_LINES:])[-LOG_CHARACTERS:]
    return ""
