"""Splitting the files that need evaluating into batches, each described by a manifest."""

import math
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from simverdict.cache.build import Machine, plain_study, study_from
from simverdict.cache.digests import MOST_BYTES_HASHED, evaluating_code, file_digest
from simverdict.cache.resources import BASE_MB, MARGIN_MB, MAX_FILE_MB
from simverdict.cache.store import Entry, Place, Store
from simverdict.cache.targets import StoredTarget
from simverdict.errors import StudyError
from simverdict.storage import read_json, write_json
from simverdict.study.ranking import RankingStudy
from simverdict.study.runs import RunSpec

# Rough costs, which decide only how work is split and what is asked of a scheduler.
SECONDS_PER_FILE, SECONDS_PER_BYTE, SECONDS_PER_POINT = 1e-3, 1e-8, 6e-8
SECONDS_PER_STREAMED_VALUE, SECONDS_PER_WORKBOOK_BYTE = 1.5e-8, 1e-6
JOB_START_SECONDS, LEAST_SHARE_SECONDS = 0.5, 4
LOCAL_BATCH_SECONDS, CLUSTER_BATCH_SECONDS = 30, 120
BYTES_PER_POINT, BYTES_PER_FILE_BYTE, BYTES_PER_MEMBER_POINT = 100, 8, 16
# Gathering holds a row of scores for each run, site and period, and the values of the leading runs.
BYTES_PER_SCORE_ROW, LEADERS_MB, SCORE_ROWS_PER_MINUTE, POINTS_PER_MINUTE = 5_000, 500, 10_000, 2_000_000


class Task(NamedTuple):
    """One spec that a batch must evaluate, and the key of its results."""

    spec: RunSpec
    key: str
    size: int  # of its files
    earlier: Place | None  # the files' last results, some of whose runs may be unchanged
    values: int = 0  # about how many it compares, once it is in a manifest


class Share(NamedTuple):
    """Which part of a long batch's values a job sums."""

    batch: str
    number: int
    of: int


class Batch(NamedTuple):
    """The work of one job: the name of its manifest, and about how many values it compares."""

    name: str
    values: int
    alone: bool = False  # whether it is one run, which has killed a job before

    @classmethod
    def of(cls, name: str, manifest: dict[str, Any]) -> "Batch":
        """Describe a batch from the content of its manifest."""
        return cls(name, sum(values for *_, values in manifest["tasks"]), bool(manifest["killed_at_mb"]))


def due_for(store: Store, name: str) -> list[Batch]:
    """Return the jobs that an unfinished batch needs next: those of its shares, if any are left, or else its own."""
    content = read_json(store.manifest(name))
    shares = [share for share in content["shares"] if not store.index(share).exists()]
    return [Batch.of(share, read_json(store.manifest(share))) for share in shares] or [Batch.of(name, content)]


class Manifest(NamedTuple):
    """All that a job is told. It never reads the study file or lists a folder, as either may have changed."""

    study: RankingStudy
    targets: list[str]  # the names of their files
    gaps: list[list[str]] | None  # of the shared points at each target and site, once those are known
    leads: list[list[Any]] | None  # that rank at each target, likewise
    cluster: bool
    killed_at_mb: int  # for a run by itself, the memory of the job that it killed
    tasks: list[Task]
    shares: Sequence[str] = ()  # the batches that sum a share of this one's values each, before it runs
    share: Share | None = None  # if this is one of those

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        """Load a manifest, and stop if the code has changed since it was written."""
        content = read_json(path)
        if path.parent.name != evaluating_code() or any(file_digest(at) != sha for at, sha in content["code"].items()):
            raise StudyError("simverdict or your own code has changed since this job was planned. Run the study again.")
        tasks = [
            Task(RunSpec(*spec), key, size, place and Place(*place), values)
            for spec, key, size, place, values in content["tasks"]
        ]
        facts = content["targets"], content["gaps"], content["leads"], content["cluster"], content["killed_at_mb"]
        share = Share(*content["share"]) if "share" in content else None
        return cls(study_from(content), *facts, tasks, content["shares"], share)


def write_manifests(
    study: RankingStudy,
    machine: Machine,
    targets: Sequence[StoredTarget],
    inputs: dict[str, str],
    tasks: dict[int, Task],
    gaps: list[list[str]] | None,
    leads: list[list[Any]] | None = None,
) -> tuple[list[Batch], dict[int, Place]]:
    """Split tasks into batches and write their manifests. Returns the first jobs, and each task's place."""
    by_files: dict[tuple[str, ...], list[int]] = {}
    # A site at a time, so that its runs can be stacked.
    for number, task in sorted(tasks.items(), key=lambda item: list(item[1].spec.sites[:1])):
        by_files.setdefault(tuple(task.spec.files), []).append(number)
    groups = list(by_files.values())
    tasks = {number: Task(*task[:-1], _values_of(task, targets)) for number, task in tasks.items()}
    costs = [_seconds_for([tasks[at] for at in group], targets) for group in groups]
    code = {str(path): inputs[study.label(path)] for each in study.by_target.values() for path in each.code_files}
    common: dict[str, Any] = {"targets": [each.name for each in targets], "gaps": gaps, "cluster": machine.cluster}
    common["leads"] = leads
    batches: list[Batch] = []
    places: dict[int, Place] = {}
    store, ranges = Store.of(study.cache_folder), split(costs, machine, study.batch_size)
    for members in ranges:
        chosen = [number for group in members for number in groups[group]]
        mem_mb = _memory_for([(tasks[at].spec, tasks[at].size) for at in chosen], targets)
        name, own = uuid.uuid4().hex, [tasks[at] for at in chosen]
        jobs = _jobs_for(sum(task.values for task in own if targets[task.spec.target].streamed), machine, len(ranges))
        # Ten times the estimate, as a cluster's disks can be that much slower.
        minutes = 10 + math.ceil(10 * sum(costs[group] for group in members) / jobs / 60)
        resources = {"mem_mb": mem_mb, "runtime": minutes}
        content = plain_study(study) | common | {"code": code, "resources": resources, "killed_at_mb": 0}
        content |= {"tasks": own, "shares": []}
        shares = _write_shares(store, name, content, jobs) if jobs > 1 else []
        write_json(store.manifest(name), content | {"shares": [share.name for share in shares]})
        batches += shares or [Batch.of(name, content)]
        places |= {number: Place(name, slot) for slot, number in enumerate(chosen)}
    return batches, places


def _jobs_for(streamed_values: int, machine: Machine, batches: int) -> int:
    """Return how many jobs should sum a batch: none may take too long, and no core of this machine should idle."""
    seconds = streamed_values * SECONDS_PER_STREAMED_VALUE
    if machine.cluster:
        return max(round(seconds / CLUSTER_BATCH_SECONDS), 1)
    return max(min(machine.cores // batches, int(seconds / LEAST_SHARE_SECONDS)), 1)


def _write_shares(store: Store, batch: str, content: dict[str, Any], count: int) -> list[Batch]:
    """Write the manifests of the jobs that share a batch."""
    tasks, shares = [task._replace(values=task.values // count) for task in content["tasks"]], []
    for number in range(count):
        name, own = uuid.uuid4().hex, {"tasks": tasks, "share": Share(batch, number, count)}
        write_json(store.manifest(name), content | own)
        shares.append(Batch.of(name, content | own))
    return shares


def _values_of(task: Task, targets: Sequence[StoredTarget]) -> int:
    target = targets[task.spec.target]
    compared = _points_of(task.spec, target) * max(target.streamed / target.points, 1)
    return round(compared * _runs_in(task.spec, task.size, target))


def _runs_in(spec: RunSpec, size: int, target: StoredTarget) -> float:
    """Guess how many runs a spec's files hold, from their size."""
    return max(size / (4 * (target.streamed or target.points)), 1) if spec.holds_many else 1


def _seconds_for(tasks: Sequence[Task], targets: Sequence[StoredTarget]) -> float:
    """Estimate the time of some tasks that read the same files."""
    per_byte = SECONDS_PER_WORKBOOK_BYTE if tasks[0].spec.files[0].endswith((".xlsx", ".xlsm")) else SECONDS_PER_BYTE
    seconds = SECONDS_PER_FILE + min(tasks[0].size, MOST_BYTES_HASHED) * per_byte
    for task in tasks:
        seconds += task.values * (
            SECONDS_PER_STREAMED_VALUE if targets[task.spec.target].streamed else SECONDS_PER_POINT
        )
    return seconds


def split_manifest(store: Store, batch: str, undone: dict[int, Entry]) -> tuple[list[Batch], dict[Place, Place]]:
    """Plan again the slots that a killed job left: each suspect file by itself, and the rest together.

    Returns the new batches, and where each slot has moved to.
    """
    content = read_json(store.manifest(batch)) if undone else {}
    groups: dict[str | None, list[int]] = {}
    for slot, entry in undone.items():
        groups.setdefault(entry.path if entry.killed_at_mb else None, []).append(slot)
    batches, moved = [], dict[Place, Place]()
    for slots in groups.values():
        name, killed_at_mb = uuid.uuid4().hex, undone[slots[0]].killed_at_mb
        tasks = [content["tasks"][slot] for slot in slots]
        write_json(store.manifest(name), own := content | {"tasks": tasks, "killed_at_mb": killed_at_mb, "shares": []})
        batches.append(Batch.of(name, own))
        moved |= {Place(batch, slot): Place(name, number) for number, slot in enumerate(slots)}
    return batches, moved


def resources_to_gather(
    specs: Sequence[RunSpec], sizes: Sequence[int], targets: Sequence[StoredTarget], leads: Sequence[int] = ()
) -> dict[str, int]:
    """Estimate the memory and time of the steps that hold every run's scores, and read the leaders again.

    How many `leads` each target has is known only once the runs have been read.
    """
    rows = 0.0
    for spec, size in zip(specs, sizes, strict=True):
        target = targets[spec.target]
        runs = _runs_in(spec, size, target) * max(leads[spec.target] if leads else 1, 1)
        rows += runs * (len(set(spec.sites)) or len(target.sites) or 1) * max(len(target.periods), 1)
    mem_mb = _memory_for(list(zip(specs, sizes, strict=True)), targets) + LEADERS_MB + rows * BYTES_PER_SCORE_ROW / 1e6
    minutes = 20 + rows / SCORE_ROWS_PER_MINUTE + sum(each.points for each in targets) / POINTS_PER_MINUTE
    return {"mem_mb": math.ceil(mem_mb), "runtime": math.ceil(minutes)}


def _memory_for(files: Sequence[tuple[RunSpec, int]], targets: Sequence[StoredTarget]) -> int:
    """In MB, to hold the observations and the largest of these specs, each given with the size of its files."""
    if all(each.memory_mb for each in targets):
        return max(each.memory_mb for each in targets) + MARGIN_MB
    file_mb = min(max(size for _, size in files) * BYTES_PER_FILE_BYTE / 1e6, MAX_FILE_MB)
    members = max((_points_of(spec, targets[spec.target]) for spec, _ in files if spec.members), default=0)
    observed = sum(each.points for each in targets)
    return math.ceil(BASE_MB + file_mb + (observed * BYTES_PER_POINT + members * BYTES_PER_MEMBER_POINT) / 1e6)


def _points_of(spec: RunSpec, target: StoredTarget) -> float:
    return (
        target.points * max(len(set(spec.members)), 1) * (len(set(spec.sites)) / len(target.sites) if spec.sites else 1)
    )


def split(costs: Sequence[float], machine: Machine, batch_size: int | str) -> list[range]:
    """Consecutive files of about equal cost: enough batches for every core, none so long that losing it hurts."""
    if isinstance(batch_size, int):
        return [range(start, min(start + batch_size, len(costs))) for start in range(0, len(costs), batch_size)]
    total = sum(costs)
    if machine.cluster:
        count = math.ceil(total / CLUSTER_BATCH_SECONDS)
    else:
        rounds = math.ceil(total / LOCAL_BATCH_SECONDS / machine.cores)
        count = min(rounds * machine.cores, math.ceil(total / JOB_START_SECONDS))
    starts: list[int] = []
    done = 0.0
    for number, cost in enumerate(costs):
        if done + cost / 2 >= len(starts) * total / count and len(starts) < count:
            starts.append(number)
        done += cost
    return [range(start, end) for start, end in zip(starts, [*starts[1:], len(costs)], strict=False)]
