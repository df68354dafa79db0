"""The runs of a study, as their files are now."""

import os
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from simverdict.data.site_names import SiteNames
from simverdict.data.wording import listing
from simverdict.errors import StudyError
from simverdict.readers.sidecars import stem
from simverdict.storage import real
from simverdict.study.discover import LeftOut, Match, find_files, no_match, printable
from simverdict.study.ranking import RankingStudy, RunSource, TargetSettings
from simverdict.study.replicates import Replicates
from simverdict.study.row_names import runs_of_rows
from simverdict.study.simulations import read_sets, runs_to_read, simulations_of, without_results
from simverdict.study.wildcards import Pattern

SELECTORS = ("variable", "where", "sheet")
Unfinished = dict[str, tuple[str, str]]  # the runs that are not read, each with its status and the reason


class RunSpec(NamedTuple):
    """What is read for one run and target, or for one site of it; or for many runs, where a file holds many."""

    name: str
    files: Sequence[str]  # as `Study.label` spells them
    target: int  # position among the study's targets
    source: int  # position among that target's sources
    is_reference: bool
    holds_many: bool
    with_file_name: bool
    by_wildcard: bool
    holds_observed: bool
    sites: Sequence[str] = ()  # of each file, where its path says
    parameters: dict[str, str] | None = None  # that its path holds
    members: Sequence[str] = ()  # of each file, where its path or the parameter table says
    replicates: Replicates | None = None  # where the runs that its file holds are members of others
    waits_for: str | None = None  # the first of its `done` files that is not there yet
    issued: Sequence[str] = ()  # the start of each file's forecast, where its path says

    def name_of(self, part: str | None) -> str:
        """Return the name of the run that a part of the files holds, or of the only run."""
        if part is None:
            return self.name
        return f"{self.name}/{part}" if self.with_file_name else part


def reading_options(study: TargetSettings, source: RunSource) -> dict[str, Any]:
    """Return the keys of a source that decide which values are read from its files."""
    # The reader as the study spells it, so that its folder can be moved.
    keys = study.completed(source).model_copy(update={"reader": source.reader})
    return keys.model_dump(mode="json", exclude={"path", "with_file_name", "done"}, exclude_none=True)


def list_runs(
    study: RankingStudy,
    sites: Sequence[list[str]] | None = None,
    replicates: Replicates | None = None,
    left_out: LeftOut | None = None,
    unfinished: Unfinished | None = None,
) -> list[RunSpec]:
    """Return the specs of the runs that are done, and add the name of each other, with the reason, to `unfinished`.

    `sites` holds the names of each target's observed sites. What is matched but not used joins `left_out`.
    """
    specs = all_runs(study, sites, replicates, left_out)
    waiting = {spec.name: printable(spec.waits_for) for spec in reversed(specs) if spec.waits_for}
    done = [spec for spec in specs if spec.name not in waiting]
    if waiting and len({spec.target for spec in done if not spec.is_reference}) < len(study.by_target):
        raise StudyError(f"No run is done yet. The first waits for {waiting[min(waiting)]}, which `done` names.")
    if unfinished is not None:
        unfinished |= {
            name: ("incomplete", f"It is not done: there is no {PurePath(waiting[name]).name} yet.")
            for name in sorted(waiting)
        }
        if study.simulate:
            unfinished |= without_results(simulations_of(study, read_sets(study)))
    return done


def all_runs(
    study: RankingStudy,
    sites: Sequence[list[str]] | None = None,
    replicates: Replicates | None = None,
    left_out: LeftOut | None = None,
) -> list[RunSpec]:
    """Return the specs of all runs and references that have files, whether they are done or not."""
    targets, passed = enumerate(study.by_target.values()), LeftOut()
    specs = [spec for at, each in targets for spec in _runs_for(study, each, at, sites[at] if sites else [], passed)]
    if study.simulate:  # what a failed simulation has left is not its output
        worked = runs_to_read(simulations_of(study, read_sets(study)))
        specs = [spec for spec in specs if spec.is_reference or spec.name in worked]
    if passed and left_out is not None:
        used = set(absolute(str(study.folder), [path for spec in specs for path in spec.files]))
        left_out |= {path: reason for path, reason in passed.items() if path not in used}
    return as_members(specs, replicates) if replicates else specs


def as_members(specs: list[RunSpec], replicates: Replicates) -> list[RunSpec]:
    """Make one run of the specs whose other parameters are equal. A row of the table may also name its run's file."""
    names = runs_of_rows(replicates, (spec.name for spec in specs)) if replicates else {}
    runs = {name: replicates[label] for label, name in names.items()}
    grouped: dict[object, RunSpec] = {}
    for number, spec in enumerate(specs):
        if spec.holds_many and not spec.is_reference and not spec.with_file_name:
            grouped[number] = spec._replace(replicates=replicates)
        elif spec.is_reference or spec.holds_many or spec.name not in runs:
            grouped[number] = spec
        else:
            members = [f"{spec.name}/{each}" for each in spec.members] or [spec.name] * len(spec.files)
            key = runs[spec.name], spec.target, spec.source, spec.sites[0] if len(set(spec.sites)) == 1 else None
            grouped[key] = _joined(grouped.get(key), spec._replace(name=key[0], members=members))
    return list(grouped.values())


def _joined(earlier: RunSpec | None, spec: RunSpec) -> RunSpec:
    if earlier is None:
        return spec
    of_files = ("files", "sites", "members", "issued")
    lists: dict[str, Any] = {at: [*getattr(earlier, at), *getattr(spec, at)] for at in of_files}
    return spec._replace(**lists, waits_for=earlier.waits_for or spec.waits_for)


def _runs_for(
    whole: RankingStudy, study: TargetSettings, target: int, sites: list[str], left_out: LeftOut
) -> list[RunSpec]:
    """Every simulation and reference once. A file that is named as a reference is not also a simulation."""
    options = [reading_options(study, source) for source in study.sources]
    specs: dict[tuple[str, int], RunSpec] = {}
    folder = str(study.folder)
    for number, first_alike in enumerate(map(options.index, options)):
        for spec in _specs_of(whole, study, target, number, sites, left_out):
            specs[os.path.normpath(absolute(folder, spec.files)[0]), first_alike] = spec
    references = {path: each for (path, _), each in specs.items() if each.is_reference and not each.holds_many}
    kept = [
        each
        for (path, _), each in specs.items()
        if each.is_reference
        or each.holds_many
        or path not in references
        or not _select_alike(options[each.source], options[references[path].source])
    ]
    refuse_repeated_names([(each.name, each, each.sites[:1]) for each in kept if not each.holds_many])
    return kept


def _specs_of(
    whole: RankingStudy, study: TargetSettings, target: int, number: int, sites: list[str], left_out: LeftOut
) -> list[RunSpec]:
    source, is_reference = study.sources[number], number >= len(study.simulations)
    pattern, inside = study.pattern(source, sites), f"{study.folder}{os.sep}"
    setting = "references" if is_reference else "simulations"
    of_observed = study.completed(study.observed).model_dump(mode="json", exclude_none=True)
    observed = set(map(real, study.observed_files.values()))
    may_hold_observed = source.holds_many or not _select_alike(reading_options(study, source), of_observed)
    excluded = set(map(real, whole.named_inputs())) - (observed if may_hold_observed else set())
    passed = LeftOut()
    matches, site_named = find_files(study, pattern.glob, excluded=excluded, left_out=passed), SiteNames(sites)
    specs: dict[object, RunSpec] = {}
    unobserved = []
    marks = {match.path: _done_file(source, pattern, match) for match in matches} if source.done else {}
    all_marks, holds_many = set(marks.values()), source.holds_many
    names_the_run, is_pooled = pattern.names_the_run, study.combine == "pooled"
    for path, name, by_wildcard in matches:
        if path in all_marks:  # that a run is done is no news
            continue
        values = pattern.values_in(path) if pattern.wildcards else {}
        if values is None:
            passed[path] = f"It does not fit the wildcards of `{source.path}`."
            continue
        site = values.get("site") and (site_named.find(values["site"]) if sites else values["site"])
        if "site" in values and not site:
            unobserved.append(values["site"])
            passed[path] = "Its site has no usable observations."
            continue
        name = printable(pattern.name_of(values, name)) if values else name
        holds_observed = (may_hold_observed or not by_wildcard) and real(path) in observed
        facts = is_reference, holds_many, source.with_file_name, by_wildcard, holds_observed
        parameters = {each: printable(values[each]) for each in pattern.parameters} or None
        spec = RunSpec(name, [path.removeprefix(inside)], target, number, *facts, [site] if site else (), parameters)
        spec = spec._replace(members=[printable(values[pattern.member])]) if pattern.member else spec
        spec = spec._replace(issued=[printable(values["issued"])]) if "issued" in values else spec
        if marks and not os.path.exists(marks[path]):  # noqa: PTH110
            spec = spec._replace(waits_for=marks[path].removeprefix(inside))
        together: object = path
        if names_the_run or pattern.member or (site and is_pooled):
            together = name, str(parameters), None if is_pooled else site
        specs[together] = _joined(specs.get(together), spec)
    if unobserved and not specs:
        raise StudyError(
            f"`{setting}`: the files of `{source.path}` are of the sites {listing(sorted(set(unobserved)), 5)}, but "
            f"the observed sites are {listing(sites, 5)}."
        )
    if not specs:
        raise no_match(study, setting, source.path, passed)
    left_out |= passed
    return list(specs.values())


def _done_file(source: RunSource, pattern: Pattern, match: Match) -> str:
    """The path that `done` names beside a file. Where the pattern has no `{run}`, that is the file's stem."""
    folder, _, name = match.path.rpartition(os.sep)
    values = {"run": stem(name)} | ((pattern.wildcards and pattern.values_in(match.path)) or {})
    try:
        return os.path.normpath(PurePath(folder, str(source.done).format_map(values)))
    except (KeyError, ValueError, IndexError, AttributeError):
        known = listing([f"{{{each}}}" for each in dict.fromkeys(["run", *pattern.wildcards])])
        raise StudyError(f"`done` is `{source.done}`, but its wildcards can only be {known}.") from None


def _select_alike(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Whether two sources take the same values from a file, unless they say otherwise."""
    return all(first[key] == second[key] for key in SELECTORS if key in first and key in second)


def refuse_repeated_names(runs: Iterable[tuple[str, RunSpec, Sequence[object]]]) -> None:
    """Stop if two runs have one name. Each comes with its spec, and with whatever tells its sites apart."""
    seen: dict[tuple[object, ...], RunSpec] = {}
    for name, spec, site in runs:
        if other := seen.get((name, spec.target, *site)):
            remedy = "A name is the parts of the path that hold a wildcard, so put one where the paths differ."
            if spec.holds_many or other.holds_many:
                remedy = "Set `with_file_name: true` beside `columns` or `by` to name runs after their files too."
            if spec.files == other.files:
                remedy = "To take several runs from one file, use `columns` or `by`, which give each its own name."
            raise StudyError(f"Two runs are named {name}: in {other.files[0]} and in {spec.files[0]}. {remedy}")
        seen[name, spec.target, *site] = spec


def absolute(folder: object, files: Sequence[str]) -> list[str]:
    """Return the absolute paths of files that are spelled relative to a study's folder."""
    return [path if path.startswith("/") else f"{folder}/{path}" for path in files]
