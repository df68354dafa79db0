"""All the runs at one site and period side by side, as arrays."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.data.scratch_arrays import BYTES_IN_A_BLOCK, Packed, Rows, ScratchArrays
from simverdict.measures.score import Scores
from simverdict.ranking.scorecard.shared_points import RunStatus, SharedPoints
from simverdict.ranking.scorecard.sharing import AlikeGroups, EvaluatedRun
from simverdict.ranking.scoring.question import Question

STATUSES = ("ranked", "reference", "incomplete", "failed")
Column = Literal["scores", "by_member", "by_crps"]
# Yields runs, in any order, each with that field of its evaluation.
ReadColumn = Callable[[Sequence[EvaluatedRun], Column], Iterable[tuple[EvaluatedRun, Sequence[Packed]]]]
_reasons = lru_cache(maxsize=8)(json.loads)  # which are the same for most runs


@dataclass(frozen=True, eq=False)
class Roster:
    """What became of each run, in order of name. Groups at which that is the same share one."""

    names: list[str]
    status: np.ndarray  # one of STATUSES
    reasons: list[str]
    notes: list[Sequence[str]]
    present: Bools  # whether it has any usable value here
    is_reference: Bools
    members: dict[str, dict[str, str]]  # of each run that has any: their names, and why any were set aside

    @classmethod
    def of(cls, names: list[str], runs: Sequence[RunStatus], incomplete: dict[str, str]) -> "Roster":
        """Return the roster of runs, of which the `incomplete` lack some shared points."""
        status = np.array(STATUSES)[
            [3 if run.reason is not None else 2 if run.name in incomplete else int(run.is_reference) for run in runs]
        ]
        reasons = [run.reason or incomplete.get(run.name, "") for run in runs]
        present, is_reference = np.array([run.is_usable for run in runs]), np.array([run.is_reference for run in runs])
        members = {run.name: _reasons(run.members) for run in runs if run.members}
        return cls(names, status, reasons, [run.notes for run in runs], present, is_reference, members)

    def equals(self, other: "Roster") -> bool:
        """Tell whether another roster of the same runs says the same of each."""
        said = [(at.form, at.present.tobytes(), at.reasons, at.notes, at.members) for at in (self, other)]
        return said[0] == said[1]

    @cached_property
    def name_type(self) -> pd.CategoricalDtype:
        """The names, as the categories of a table's column."""
        return pd.CategoricalDtype(self.names)

    @cached_property
    def kinds(self) -> np.ndarray:
        """Each run's status as its position in STATUSES."""
        return np.argmax([self.status == name for name in STATUSES], axis=0).astype(np.int8)

    @cached_property
    def form(self) -> bytes:
        """What rosters have in common in which each run has the same status."""
        return self.kinds.tobytes()

    @cached_property
    def reason_array(self) -> np.ndarray:
        """The reasons, from which those of many rows can be taken at once."""
        return np.array(self.reasons, dtype=object)

    @cached_property
    def is_scored(self) -> Bools:
        """Whether each run is ranked or a reference."""
        return (self.status == "ranked") | (self.status == "reference")

    @cached_property
    def ranked(self) -> Ints:
        """The rows of the ranked runs."""
        return np.flatnonzero(self.status == "ranked")

    @cached_property
    def scored(self) -> dict[str, int]:
        """The row of each run that is ranked or a reference."""
        return {self.names[row]: row for row in np.flatnonzero(self.is_scored).tolist()}

    @cached_property
    def with_members(self) -> dict[str, int]:
        """The row of each scored run that has members."""
        return {name: row for name, row in self.scored.items() if name in self.members}

    @cached_property
    def first_members(self) -> dict[str, int]:
        """The row of each such run's first member, in a table with a row for each of their members."""
        counts = [len(self.members[name]) for name in self.with_members]
        return dict(zip(self.with_members, np.cumsum([0, *counts]).tolist(), strict=False))


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """A row for each run of a roster. The numbers of a run that was set aside are NaN."""

    roster: Roster
    scores: Scores
    by_member: Floats | None = None  # the members' measures; see `Roster.first_members`. A forecast's are not kept.

    @property
    def names(self) -> list[str]:
        """The names of all the runs."""
        return self.roster.names

    @property
    def status(self) -> np.ndarray:
        """Each run's status, which is one of STATUSES."""
        return self.roster.status

    @property
    def without_blocks(self) -> Floats:
        """The matrix of the scores but for their influences, and so as wide at every group of a target."""
        return self.scores.matrix[:, : -self.scores.influences.shape[1]]


@dataclass(frozen=True)
class StoredScores:
    """The numbers of one target's evaluations, which are read only into the tables that hold them."""

    question: Question
    runs: Sequence[EvaluatedRun]
    read: ReadColumn

    def tables(
        self, alike: Iterable[AlikeGroups], shared: Sequence[SharedPoints | str], arrays: ScratchArrays
    ) -> dict[int, ScoreTable]:
        """Return the table of each group that has shared points. The runs must have been scored on those."""
        rosters, groups, measures = dict[int, Roster](), self.question.target.groups, list(self.question.measures)
        latest: dict[bytes, Roster] = {}  # of each form
        for numbers, names, runs in alike:
            known: dict[tuple[tuple[str, str], ...], Roster] = {}
            for number in numbers:
                if not isinstance(points := shared[number], SharedPoints):
                    continue
                if (key := tuple(points.incomplete.items())) not in known:
                    new = Roster.of(names, runs, points.incomplete)
                    known[key] = latest[new.form] = old if (old := latest.get(new.form)) and old.equals(new) else new
                rosters[number] = known[key]
        places = {number: (each.scored, len(each.names)) for number, each in sorted(rosters.items())}
        scores = self.matrices("scores", places, arrays)
        tables = {number: ScoreTable(rosters[number], Scores(matrix, measures)) for number, matrix in scores}
        places = {
            number: (each.first_members, sum(len(each.members[name]) for name in each.with_members))
            for number, each in rosters.items()
            if each.with_members and not groups[number].lead
        }
        for number, matrix in self.matrices("by_member", places, arrays, len(measures)):
            tables[number] = replace(tables[number], by_member=matrix)
        return tables

    def matrices(
        self, column: Column, places: dict[int, tuple[dict[str, int], int]], arrays: ScratchArrays, width: int = 0
    ) -> Iterator[tuple[int, Floats]]:
        """Yield groups with their matrices of one column.

        `places` gives each group's runs with their rows, and its height. Without a `width`, a run has one row.
        """
        groups = self.question.target.groups_of_field
        wanted = [dict[tuple[int, int], _Filling]() for _ in groups]
        for field, own in enumerate(groups):
            for at, number in enumerate(own):
                if number in places:
                    rows, height = places[number]
                    wanted[field].setdefault((id(rows), height), _Filling(rows, height, [], [])).entries.append(at)
        runs = [run for run in self.runs if not run.evaluation.reason and wanted[run.evaluation.field]]
        for run, packed in self.read(runs, column):
            for rows, height, entries, stacks in wanted[run.evaluation.field].values():
                if (row := rows.get(run.name)) is not None:
                    if not stacks:
                        stacks += _stacks({at: width or len(packed[at]) // 8 for at in entries}, height, arrays)
                    for chosen, stack in stacks:
                        stack.put(row, packed, chosen)
        for own, fillings in zip(groups, wanted, strict=True):
            for filling in fillings.values():
                assert filling.stacks
                while filling.stacks:  # so that a file of waiting rows goes as soon as it can
                    chosen, stack = filling.stacks.pop(0)
                    yield from zip([own[at] for at in chosen], stack.matrices(), strict=True)


class _Filling(NamedTuple):
    """The matrices of those groups of a field at which each run has the same row."""

    rows: dict[str, int]
    height: int
    entries: list[int]  # the groups' places in an evaluation's lists
    stacks: list[tuple[list[int], Rows]]  # of some of those each, once their widths are known


def _stacks(widths: dict[int, int], height: int, arrays: ScratchArrays) -> Iterator[tuple[list[int], Rows]]:
    alike = defaultdict[int, list[int]](list)
    for at, width in widths.items():
        alike[width].append(at)
    for width, own in alike.items():
        most = max(BYTES_IN_A_BLOCK // (8 * height * width), 1)
        for chosen in (own[start : start + most] for start in range(0, len(own), most)):
            yield chosen, arrays.rows(len(chosen), height, width)
