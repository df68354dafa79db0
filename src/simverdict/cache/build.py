"""The build folder: where results are built in the cache, so that the earlier ones stay until the new are whole."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from simverdict.cache.digests import code_digest, digest_of, evaluating_code, file_checksum, library_versions
from simverdict.errors import StudyError
from simverdict.storage import (
    PARTIAL_SUFFIX,
    PUBLISHED,
    RESULT_NAMES,
    RUNS_SEEN,
    published_in,
    read_json,
    real,
    replacing,
    write_json,
)

if TYPE_CHECKING:
    from simverdict.study.base import Study

RUNS, SHARED_POINTS = "runs.json", "shared_points.json"  # a ranking's specs and their places, at each scoring
REQUEST = "request.json"  # the study and the machine, for a plan that Snakemake is to make
DRAFT = ".draft"
FILES_AT_ONCE = 4  # to publish, since most of the time is spent waiting for the disk
# These have rows for each run at each site, so they are moved into the results folder and not copied.
LONG_TABLES = "scores.csv", "scores.parquet", "coefficients.csv", "diagnostics.csv"
OWN_NAME = re.compile(r"[0-9a-f]{32}")


class Machine(NamedTuple):
    """Where the jobs will run, which decides how work is split and never a result."""

    cores: int
    cluster: bool


@dataclass(frozen=True)
class BuildFolder:
    """The folder of the cache in which one set of results is planned and made."""

    folder: Path

    @property
    def cache(self) -> Path:
        """The cache that holds this build."""
        return self.folder.parents[1]

    @property
    def results(self) -> Path:
        """The folder whose files are published."""
        return self.folder / "results"

    @cached_property
    def plan(self) -> dict[str, Any]:
        """The content of the build's plan.json."""
        return read_json(self.folder / "plan.json")

    @cached_property
    def request(self) -> dict[str, Any]:
        """The study and the machine that the jobs before the plan are given."""
        return read_json(self.folder / REQUEST)

    @property
    def listed_at(self) -> int:
        """The file system's time, in nanoseconds, just before the plan listed the runs."""
        mark = self.folder / "listed"
        return (mark if mark.exists() else self.folder / "plan.json").stat().st_mtime_ns

    def reviews(self) -> list[Path]:
        """Return the files that the checkpoint after each round has written so far, in order."""
        return self._numbered("round")

    def searches(self) -> list[Path]:
        """Return the files in which `next_round` has listed each round's simulations so far, in order."""
        return self._numbered("search")

    def _numbered(self, name: str) -> list[Path]:
        return list(takewhile(Path.exists, (self.folder / f"{name}{number}.json" for number in count(1))))

    @property
    def draft(self) -> "BuildFolder":
        """The build in which `next_round` ranks the runs so far. It is never published."""
        return BuildFolder(self.folder.with_suffix(DRAFT))

    def start_afresh(self) -> None:
        """Remove all that follows from a plan, since Snakemake makes one again if a rule has remade its inputs."""
        shutil.rmtree(self.results, ignore_errors=True)
        for name in ("published", "provisional", SHARED_POINTS, *(each.name for each in self.reviews())):
            (self.folder / name).unlink(missing_ok=True)
        (self.folder / "listed").touch()

    @cached_property
    def study(self) -> Any:
        """The study as it was when planned, whatever has happened to its file since."""
        return study_from(self.plan)

    @property
    def is_published(self) -> bool:
        """Whether the build's results have been copied into the results folder."""
        return (self.folder / "published").exists()

    def mark_provisional(self) -> None:
        """Say that a passing fault touched these results, so that the next run makes them again."""
        (self.folder / "provisional").touch()


def plain_study(study: "Study") -> dict[str, Any]:
    """Return a study as JSON can hold it, with all that decides where its paths point."""
    place = {"folder": str(study.folder), "file": study.file and str(study.file), "variables": study.variables}
    return {"study": study.model_dump(mode="json", exclude_unset=True)} | place


def study_from(plain: dict[str, Any]) -> Any:
    """Return the study that `plain_study` wrote down."""
    from simverdict.study.load import parse_study  # publishing needs no settings, and starts sooner without

    folder, file = Path(plain["folder"]), plain["file"] and Path(plain["file"])
    return parse_study(plain["study"], folder).at(folder, file, plain["variables"])


def identify(study: "Study", *inputs: Any) -> str:
    """A digest of all that decides the results: settings, code, libraries and the digests of the `inputs`."""
    return digest_of(study.settings(), code_digest(), library_versions(), inputs)


def current_build(study: "Study", identity: str) -> BuildFolder | None:
    """The build behind the results folder's files, if those are whole and were made from the same things."""
    record = published_in(study.results_folder)
    if record.get("identity") != identity:
        return None
    build = BuildFolder(study.cache_folder / "builds" / record["build"])
    try:
        intact = all(_checksum(study.results_folder / name) == sha for name, sha in record["files"].items())
        in_place = build.plan["results"] == str(study.results_folder)
    except (OSError, ValueError, TypeError, KeyError):
        return None
    return build if intact and in_place and build.is_published else None


def _checksum(result: Path) -> str:
    """Return a result's digest. That of run.json leaves out what even a command with nothing to do rewrites."""
    if result.name != "run.json":
        return file_checksum(result)
    content = read_json(result)
    rewritten = dict.fromkeys(("evaluated", "reused", "study_folder", "changes"))
    return digest_of(content | rewritten, content["evaluated"] + content["reused"])


def record_owner(study: "Study") -> None:
    """Note in the results folder that its study file has been renamed, if it has."""
    record = published_in(study.results_folder)
    if record.get("study") != _owner(study):
        write_json(study.results_folder / PUBLISHED, record | {"study": _owner(study)})


def refuse_anothers_results(study: "Study") -> None:
    """Results belong to the study file that wrote them, for as long as that file is there and sends them there."""
    from simverdict.study.load import load_study

    results = study.results_folder
    owner = published_in(results).get("study")
    file = Path(os.path.normpath(results / str(owner)))
    if not (owner and file.is_file()) or (study.file and file.samefile(study.file)):
        return
    with suppress(StudyError):  # one that cannot be read just now still counts
        if load_study(file).results_folder != results:
            return
    remedy = f"a line such as `results: results_{study.file.stem}`, or " if study.file else ""
    raise StudyError(
        f"{results} holds the results of another study, {file}. Give this one a folder of its own "
        f"with {remedy}`--out DIR`. To replace those results, delete that folder first."
    )


def _owner(study: "Study") -> str | None:
    return os.path.relpath(study.file, study.results_folder) if study.file else None


def builds_of_others(cache: Path, results: Path) -> list[BuildFolder]:
    """The latest build of each other study that shares the cache, and whose results folder is still there."""
    found = []
    for build in map(BuildFolder, cache.glob("builds/*")):
        with suppress(OSError, ValueError, TypeError, KeyError):
            theirs = Path(build.plan["results"])
            if theirs != results and theirs.is_dir() and build.plan["cache"] == str(cache):
                found.append(build)
    return found


def new_build(study: "Study") -> BuildFolder:
    """Name a build, and write nothing. Its name is new, so no job left by a killed run can write to it."""
    return BuildFolder(study.cache_folder / "builds" / uuid.uuid4().hex)


def request_build(build: BuildFolder, study: "Study", machine: Machine) -> None:
    """Leave the study for the jobs up to the plan, which must not read its file: that may be edited meanwhile."""
    _refuse_to_overwrite(study.results_folder, RESULT_NAMES)
    for earlier in build.folder.parent.glob(f"*/{REQUEST}"):  # so that no job of a killed command starts from now on
        earlier.unlink()
    write_json(build.folder / REQUEST, plain_study(study) | {"machine": machine})


def open_build(study: "Study", build: BuildFolder | None, identity: str, **details: Any) -> BuildFolder:
    """Write the `plan`, which holds `details`, of a build or of a new one, and remove the study's earlier builds."""
    _refuse_to_overwrite(study.results_folder, RESULT_NAMES)
    cache, results, build = study.cache_folder, study.results_folder, build or new_build(study)
    if build.folder.suffix != DRAFT:
        kept = (build, *builds_of_others(cache, results))
        remove_own_entries(cache / "builds", keep={each.folder.name for each in kept})
    plan = plain_study(study) | {"identity": identity, "results": str(results), "cache": str(cache)}
    plan |= {"owner": _owner(study), "store": evaluating_code()}
    # Snakemake redoes nothing after a plan that comes out the same, though `start_afresh` has removed all that.
    plan |= {"made": time.time_ns()}
    write_json(build.folder / "plan.json", plan | details)
    return build


def publish(build: BuildFolder) -> None:
    """Put the built results in the results folder, and only then rename them all into place."""
    target = Path(build.plan["results"])
    names = sorted(str(path.relative_to(build.results)) for path in build.results.rglob("[!.]*") if path.is_file())
    if "ranking.csv" in names and not set(LONG_TABLES).issubset(names):
        raise RuntimeError(f"The tables of {build.folder} have been moved to the results folder already.")
    _refuse_to_overwrite(target, names)
    earlier = published_in(target).get("files", {})
    # Claimed first, so that the run after a crash here knows these files for its own.
    owner = {"study": build.plan["owner"]}
    write_json(target / PUBLISHED, owner | {"files": dict.fromkeys([*earlier, *names])})
    for folder in (target, target / "figures"):
        for leftover in folder.glob(f".{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"):
            leftover.unlink()
    with ExitStack() as renames, ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        scratches = {
            name: renames.enter_context(replacing(target / name))
            for name in (*names, *[RUNS_SEEN] * (build.results / RUNS_SEEN).exists())
        }
        # A file from a cache elsewhere would not get the group and permissions of the results folder.
        moved = LONG_TABLES if build.cache.is_relative_to(target) else ()
        digests = {
            name: pool.submit(_put_on_disk, build.results / name, scratch, link=name in moved)
            for name, scratch in scratches.items()
        }
        files = {name: digest.result() for name, digest in digests.items()}
    files.pop(RUNS_SEEN, None)
    for name in earlier.keys() - set(names):
        if real(target / name).is_relative_to(target):
            (target / name).unlink(missing_ok=True)
    identity = None if (build.folder / "provisional").exists() else build.plan["identity"]
    write_json(target / PUBLISHED, owner | {"identity": identity, "build": build.folder.name, "files": files})
    (build.folder / "published").touch()
    for name in moved:  # only now, so that a step that fails can be tried again
        (build.results / name).unlink(missing_ok=True)


def _put_on_disk(source: Path, target: Path, *, link: bool) -> str:
    """Copy a result, or link it where the file system can, and return its checksum."""
    digest = _checksum(source)
    if link:
        with suppress(OSError):
            target.hardlink_to(source)
    if not target.exists():
        shutil.copyfile(source, target)
    target.touch()  # Snakemake wants no result to be older than the page
    with target.open("rb") as written:
        os.fsync(written.fileno())
    return digest


def remove_own_entries(folder: Path, keep: set[str] | None = None) -> None:
    """Remove what simverdict named in a folder of the cache, but for the digests in `keep`."""
    for entry in list(folder.glob("*")):
        name = entry.name.lstrip(".").partition(".")[0]
        if OWN_NAME.fullmatch(name) and name not in (keep or ()):
            shutil.rmtree(entry, ignore_errors=True) if entry.is_dir() else entry.unlink(missing_ok=True)


def _refuse_to_overwrite(results: Path, names: Sequence[str]) -> None:
    own = published_in(results).get("files", {})
    foreign = [name for name in names if name not in own and (results / name).exists()]
    if foreign and (own or not _has_our_provenance(results)):
        raise StudyError(
            f"{results / foreign[0]} was not written by simverdict, and a result would overwrite it. "
            "Move it, or choose another folder with `results` or `--out`."
        )


def _has_our_provenance(results: Path) -> bool:
    """Results that were copied without their hidden files are still ours."""
    try:
        return "simverdict" in read_json(results / "run.json")["versions"]
    except (OSError, ValueError, TypeError, KeyError):
        return False
