"""What the job server imports for a study, and when. A wrong guess costs only time."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from simverdict.data.imports import lasting, postponed, without
from simverdict.study.base import Study
from simverdict.study.ranking import RankingStudy

READERS = {".nc": "netcdf_file", ".tif": "geotiff"}
LOWESS = "statsmodels.nonparametric.smoothers_lowess"
UNUSED_PARTS = ("numpy.f2py", "numpy.testing")  # scipy imports every part of numpy

# xarray imports each of these that is installed, in every process, to see whether an array is one of theirs.
OTHER_ARRAYS = ("dask", "pint", "sparse", "cupy")


class Imports(NamedTuple):
    """The modules that a study's jobs need, in the order in which they need them."""

    to_plan: list[str]
    for_first_jobs: list[str]
    for_later_jobs: list[str]
    last_step: str | None  # whose libraries no other step uses
    never: Sequence[str] = ()  # installed or not


def imports_for(study: Study) -> Imports:
    """Guess which steps, readers and compiled loops a study's jobs will import."""
    if not isinstance(study, RankingStudy):
        if study.kind != "point_pattern":
            return Imports([], [], [], None)
        return Imports([], ["simverdict.model_choice.steps.sample"], [], "model_choice.steps.conclude")
    targets = study.by_target.values()
    suffixes = {Path(source.path).suffix for each in targets for source in (each.observed, *each.simulations)}
    readers = sorted({f"simverdict.readers.{READERS.get(suffix, 'columns')}" for suffix in suffixes})
    return Imports(
        ["pandas", *readers, "simverdict.ranking.scoring.question"],
        ["simverdict.steps.evaluate", "simverdict.steps.first_score"],
        [*(f"simverdict.steps.{step}" for step in ("review", "gather", "publish")), LOWESS],
        "steps.report",
        () if any(each.code_files for each in targets) else OTHER_ARRAYS,
    )


def preload(modules: Iterable[str]) -> None:
    """Import modules for forks to share, and call the `get_ready` of any that has one.

    Any error is left for a job to meet again and report.
    """
    with lasting(), suppress(Exception), postponed(*UNUSED_PARTS), without("mpl_toolkits.mplot3d"):
        for module in modules:
            getattr(import_module(module), "get_ready", lambda: None)()
