"""The memory and time that each job asks of a scheduler, at each attempt."""

import math
from pathlib import Path
from typing import Any

from simverdict.cache.build import BuildFolder, study_from
from simverdict.storage import read_json
from simverdict.study.simulate import Simulate

ATTEMPTS = 3
# After these, a batch has one more attempt, in which it only reports on what killed the others.
GROWTH, GROWTH_ALONE = (1, 2, 4), (2, 4, 16)
BATCH_ATTEMPTS = len(GROWTH) + 1
# A compressed file tells little of its size in memory, so this grows faster.
GROWTH_FOR_TARGET = (1, 3, 9)
BASE_MB, MAX_FILE_MB, BYTES_PER_OBSERVED_BYTE = 700, 8000, 25
MARGIN_MB = 400  # beyond `memory`, for the processes round the one that works
# Before the plan is made, as in a dry run.
UNKNOWN = {"mem_mb": BASE_MB, "runtime": 10}
SIMULATION = {"threads": 1, "mem_mb": 2000, "runtime": 60}
FIRST_ROUND = {"mem_mb": 1500, "runtime": 20}


def for_batch(manifest: Path, attempt: int) -> dict[str, int]:
    """Return `mem_mb` and `runtime` for a batch, or for a run by itself."""
    if not manifest.exists():  # a finished batch that has been cleaned away
        return UNKNOWN
    content = read_json(manifest)
    if attempt >= BATCH_ATTEMPTS:  # so that it is granted even where the others asked for more than any node has
        return content["resources"]
    factor = (GROWTH_ALONE if content["killed_at_mb"] else GROWTH)[attempt - 1]
    mem_mb = max(content["resources"]["mem_mb"], content["killed_at_mb"])
    return {"mem_mb": mem_mb * factor, "runtime": content["resources"]["runtime"] * min(factor, GROWTH[-1])}


def for_target(build: BuildFolder, number: int, attempt: int) -> dict[str, int]:
    """Return `mem_mb` and `runtime` for preparing a target, from the size of its files."""
    try:
        target = list(study_from(build.request).by_target.values())[number]
        size = sum(path.stat().st_size for path in target.inputs_by_setting() if path.exists())
        memory = target.memory
    except (OSError, ValueError):  # its files are yet to be made, or the job will say what is wrong
        size, memory = 0, None
    mem_mb = math.ceil(BASE_MB + min(size * BYTES_PER_OBSERVED_BYTE / 1e6, MAX_FILE_MB))
    mem_mb = memory // 10**6 + MARGIN_MB if memory else mem_mb
    runtime = UNKNOWN["runtime"] + math.ceil(size / 1e8)
    return {"mem_mb": mem_mb * GROWTH_FOR_TARGET[attempt - 1], "runtime": runtime * GROWTH[attempt - 1]}


def for_ranking(build: BuildFolder, attempt: int) -> dict[str, int]:
    """Return `mem_mb` and `runtime` for the steps that hold all runs' scores, as the latest round has put them."""
    planned = [build.folder / "plan.json", *build.reviews()]
    resources = read_json(planned[-1])["resources"] if planned[-1].exists() else UNKNOWN
    return {name: amount * GROWTH[attempt - 1] for name, amount in resources.items()}


def for_simulation(simulate: Simulate | None, attempt: int) -> dict[str, Any]:
    """Return the resources of one simulation. Its last attempt only records that the others were killed."""
    found: dict[str, Any] = dict(SIMULATION)
    if simulate:
        found |= ({"runtime": math.ceil(simulate.timeout / 60) + 5} if simulate.timeout else {}) | simulate.resources
    return found | {name: 2 * found[name] for name in ("mem_mb", "runtime") if 1 < attempt < ATTEMPTS}


def for_round(build: BuildFolder, attempt: int) -> dict[str, int]:
    """Return `mem_mb` and `runtime` for scoring a round of simulations, by what the one before it needed."""
    known = [FIRST_ROUND, for_target(build, 0, 1)]
    known += [read_json(path).get("resources", UNKNOWN) for path in build.searches()[-1:]]
    return {name: max(each[name] for each in known) * GROWTH_FOR_TARGET[attempt - 1] for name in UNKNOWN}
