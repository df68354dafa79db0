"""run.json: what a result was made from, and how much of it was reused."""

import os
import platform
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from simverdict.cache.build import BuildFolder, record_owner
from simverdict.cache.digests import SAMPLED, STAMP, code_digest, content_digest, library_versions
from simverdict.data.used_files import digest_as_used
from simverdict.errors import StudyError
from simverdict.storage import RUNS_SEEN, read_json, real, write_json
from simverdict.study.base import Study


def write_provenance(
    results: Path,
    *,
    settings: dict[str, Any],
    inputs: dict[str, str],
    evaluated: int,
    reused: int,
    changes: dict[str, Any] | None = None,
) -> None:
    """Write run.json.

    `inputs` maps each input's path, relative to the study where it is inside its folder, to its SHA-256.
    """
    plan = BuildFolder(results.parent).plan
    versions = {"simverdict": version("simverdict"), "code": code_digest(), "python": platform.python_version()}
    others = {name: version(name) for name in ("snakemake", "matplotlib", "seaborn", "bokeh", "numba")}
    content = {
        "evaluated": evaluated,
        "reused": reused,
        "made": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": settings,
        "versions": versions | library_versions() | others,
        "study_folder": os.path.relpath(real(plan["folder"]), plan["results"]),
        "inputs": inputs,
        "left_out": plan.get("left_out", {}),
    }
    searches = map(read_json, BuildFolder(results.parent).searches())
    if search := next((each for each in searches if not each["simulations"]), None):
        content["search"] = {name: search[name] for name in ("runs", "rounds", "ended")}
    write_json(results / "run.json", content | ({"changes": changes} if changes else {}), indent=1)


def record_changes(build: BuildFolder, runs: dict[str, str], best: str) -> dict[str, Any]:
    """Return what has changed since the folder's last result, and leave the runs' digests for the next."""
    write_json(build.results / RUNS_SEEN, {"runs": runs, "best": best})
    earlier, previous_best = _last_result(Path(build.plan["results"]))
    return {
        "added": sorted(runs.keys() - earlier.keys()),
        "changed": sorted(name for name in runs.keys() & earlier.keys() if earlier[name] not in (runs[name], None)),
        "gone": sorted(earlier.keys() - runs.keys()),
        "previous_best": previous_best,
    }


def _last_result(results: Path) -> tuple[dict[str, str | None], str | None]:
    with suppress(OSError, ValueError, TypeError, KeyError):
        record = read_json(results / RUNS_SEEN)
        return dict(record["runs"]), record["best"]
    with suppress(
        OSError, ValueError, TypeError, KeyError
    ):  # copied without hidden files, or made before there were any
        import pandas as pd

        with (results / "ranking.parquet").open("rb") as file:
            table = pd.read_parquet(file, columns=["simulation", "status"], use_threads=False)
        return dict.fromkeys(table["simulation"][table["status"] != "missing"]), table["simulation"][0]
    return {}, None


def record_nothing_evaluated(study: Study) -> None:
    """Note in run.json that the latest command found the results up to date."""
    record_owner(study)
    results = study.results_folder
    content = read_json(results / "run.json")
    now = content | {"evaluated": 0, "reused": content["reused"] + content["evaluated"]}
    now["study_folder"] = os.path.relpath(real(study.folder), results)
    if "changes" in content:
        best = read_json(results / "summary.json")["best"]
        now["changes"] = {"added": [], "changed": [], "gone": [], "previous_best": best}
    if now != content:
        write_json(results / "run.json", now, indent=1)


def changed_inputs(results: Path, folder: Path | None = None) -> tuple[int, dict[str, str]]:
    """Return how many inputs a results folder records, and what is wrong with each that is not as recorded.

    `folder` is the study's, if it is no longer where the results say.
    """
    try:
        run = read_json(results / "run.json")
        inputs = {str(label): str(digest) for label, digest in run["inputs"].items()}
        folder = folder or real(results) / run.get("study_folder", "..")
    except OSError as error:
        raise StudyError(f"{results} is no results folder: its run.json cannot be read ({error.strerror}).") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise StudyError(f"{results / 'run.json'} is damaged, or was not written by simverdict.") from None
    # A file that could not be read has no digest, and nothing was made from it.
    faults = {label: _fault_in(folder / label, digest) for label, digest in inputs.items() if digest}
    return len(faults), {label: fault for label, fault in faults.items() if fault}


def _fault_in(path: Path, digest: str) -> str | None:
    try:
        now = content_digest(str(path), whole=not digest.startswith(SAMPLED))
        if now != digest and now.partition(STAMP)[0] == digest.partition(STAMP)[0]:
            return "written or copied since. It was too large to hash whole, and the sample of its bytes still matches"
        return None if now == digest else "changed"
    except FileNotFoundError:
        return "gone"
    except IsADirectoryError:  # that the user's code listed
        return None if digest_as_used(str(path)) == digest else "changed"
    except OSError as error:
        return f"cannot be read ({error.strerror})"
