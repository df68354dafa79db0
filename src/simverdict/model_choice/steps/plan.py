"""What the plan of a model choice holds."""

from typing import NamedTuple

from simverdict.cache.build import BuildFolder
from simverdict.storage import read_json
from simverdict.study.choice import LikelihoodStudy, PointPatternStudy

Choice = PointPatternStudy | LikelihoodStudy
CHAINS, QUESTION = "chains", "question.npz"


class Input(NamedTuple):
    """One input file of a model choice, and its digest."""

    name: str  # of a file of draws; otherwise the setting that names the file
    path: str  # as the study file would spell it
    sha256: str


class Round(NamedTuple):
    """The entries of `chains/` that one round of a study uses, and how many of them were there already."""

    entries: list[str]
    reused: int


def rounds(build: BuildFolder) -> list[Round]:
    """The rounds planned so far. Each review plans the next, and an empty one ends the sampling."""
    return [Round(*build.plan["first_round"]), *(Round(*read_json(path)) for path in build.reviews())]
