"""`simverdict check`: how each input would be read and paired. Writes nothing."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from simverdict.cache.lookup import KnownDigests
from simverdict.cache.reading import OpenFiles
from simverdict.cache.run_index import named_runs
from simverdict.cache.targets import digests_of_named_inputs, replicates_of
from simverdict.data.arrays import weighted_mean
from simverdict.data.wording import count, listed
from simverdict.measures.comparisons import COMPARISONS
from simverdict.measures.registry import built_in_measures
from simverdict.ranking.scorecard.leads import at_shared_leads
from simverdict.ranking.scorecard.members import has_enough_for_crps
from simverdict.ranking.scorecard.shared_points import SharedPoints
from simverdict.ranking.scorecard.sharing import EvaluatedRun, share_points
from simverdict.ranking.scoring.evaluate import Evaluation, Evaluator
from simverdict.ranking.scoring.field_reader import ALL_FIELDS
from simverdict.ranking.scoring.method import SCALE_NAMES
from simverdict.ranking.scoring.question import Question, read_question
from simverdict.ranking.scoring.reader import SpecReader
from simverdict.ranking.scoring.target import Target
from simverdict.steps.ranking import refuse_unusable_settings
from simverdict.study.discover import LeftOut, printable
from simverdict.study.ranking import RankingStudy, TargetSettings
from simverdict.study.runs import RunSpec, Unfinished, list_runs
from simverdict.study.simulations import has_results

FILES_READ, POINTS_READ, RUNS_READ_AT_LEAST = 200, 200_000_000, 8
GROUPS_SHOWN, NAMES_SHOWN, SITES_SHOWN = 10, 2, 5


def check(study: RankingStudy) -> list[str]:
    """Return lines that say how a ranking's inputs would be read and paired, from a sample of its runs."""
    if study.simulate and not has_results(study):
        return list(_before_simulating(study))
    inputs = digests_of_named_inputs(study, KnownDigests(study.cache_folder))
    questions = study.for_each_target(read_question)
    targets, studies = [each.target for each in questions], list(study.by_target.values())
    replicates, left_out, unfinished = replicates_of(study, inputs, store=False), LeftOut(), Unfinished()
    specs = list_runs(study, [target.site_names for target in targets], replicates, left_out, unfinished)
    refuse_unusable_settings(study, [(target.compare, target.scored_periods) for target in targets], specs)
    sample = _sample(specs, sum(target.points for target in targets))
    readers = [SpecReader(target, each) for target, each in zip(targets, studies, strict=True)]
    at_leads, runs = at_shared_leads(
        questions, named_runs(sample, [(*at, -1) for at in _screened(questions, sample, readers)])
    )
    shared, lines = share_points(at_leads, runs), []
    scored = [run for run in runs if not (run.is_reference or run.evaluation.reason)]
    by_crps = has_enough_for_crps([len(_members(run)) for run in scored])
    for number, (name, each) in enumerate(study.by_target.items()):
        own = [run for run in runs if run.target == number]
        listed_specs, read = ([spec for spec in some if spec.target == number] for some in (specs, sample))
        lines += [
            *([f"TARGET {name}"] if name else []),
            *_on_observations(each, targets[number], by_crps),
            "",
            *_on_files(each, listed_specs, read, readers[number]),
            *_on_members(own),
            *_grouped("Done in reading", [(note, run.name) for run in own for note in run.evaluation.notes]),
            "",
            *_on_outcome(own, at_leads[number].target, shared[number], sampled=len(sample) < len(specs)),
            "",
        ]
    if unfinished:
        lines += [*_grouped("Would not be read", [(reason, name) for name, (_, reason) in unfinished.items()]), ""]
    passed = [(reason, printable(study.label(path))) for path, reason in sorted(left_out.items())]
    return [*lines, *_grouped("Matched, but left out", passed)] if passed else lines[:-1]


def _before_simulating(study: RankingStudy) -> Iterator[str]:
    simulate = study.simulating
    for (name, each), question in zip(study.by_target.items(), study.for_each_target(read_question), strict=True):
        yield from [f"TARGET {name}"] if name else []
        yield from _on_observations(each, question.target, has_enough_for_crps([len(simulate.members)]))
        yield ""
    seeds = f", each with {len(simulate.members)} seeds," if simulate.has_members else ""
    yield (
        f"No simulation has worked yet. Up to {count(simulate.runs, 'parameter set')}{seeds} would be run in "
        f"{study.label(study.simulations_folder)}/, {simulate.at_once:,} at a time. "
        f"Each must write {listed(list(dict.fromkeys(study.outputs)))}."
    )


def _sample(specs: list[RunSpec], points: int) -> list[RunSpec]:
    """All the files of evenly spread runs, so that a fault in the first or the last of a sweep shows."""
    names: dict[tuple[int, int], dict[str, None]] = defaultdict(dict)
    for spec in specs:
        names[spec.target, spec.source][spec.name] = None
    files_per_run = sum(len(spec.files) for spec in specs) // len({spec.name for spec in specs})
    count, chosen = max(RUNS_READ_AT_LEAST, min(FILES_READ // files_per_run, POINTS_READ // points)), set()
    for own in map(list, names.values()):
        chosen |= {own[at] for at in np.linspace(0, len(own) - 1, min(count, len(own))).round().astype(int)}
    return [spec for spec in specs if spec.name in chosen]


def _screened(
    questions: list[Question], specs: list[RunSpec], readers: list[SpecReader]
) -> Iterator[tuple[int, Evaluation]]:
    evaluators = [Evaluator(each) for each in questions]
    for number, spec in enumerate(specs):
        study, reader = questions[spec.target].analysis, readers[spec.target]
        try:
            with OpenFiles(study.folder, spec.files) as opened:
                for run in opened.runs(spec, reader, study.completed(study.sources[spec.source])):
                    yield number, evaluators[spec.target].screen(run)
        except OSError as error:
            for field in reader.target.fields_of(spec.sites):
                yield number, Evaluation(None, field, f"It could not be read: {error.strerror}.")


def _on_observations(study: TargetSettings, target: Target, by_crps: bool) -> Iterator[str]:
    yield f"Observed: {study.label(study.locate(study.observed.path))}"
    for name, observed in list(zip(target.field_names, target.fields, strict=True))[:SITES_SHOWN]:
        values, units = observed.values, f" {observed.units}" if observed.units else ""
        mean = (
            f"{'Mean' if observed.weights is None else 'Weighted mean'} {weighted_mean(values, observed.weights):.7g}"
        )
        yield f"  {name and f'{name}: '}{observed.description}"
        yield from (f"  {note}" for note in observed.notes)
        yield "  Values: " + ", ".join(f"{total:,} {what}" for what, total in observed.account.items() if total)
        yield f"  {mean}, from {values.min():.7g} to {values.max():.7g}{units}"
    if sites := list(dict.fromkeys(group.site for group in target.groups if group.site)):
        yield f"  {count(len(sites), 'site')}, each scored by itself: {listed(sites, SITES_SHOWN)}."
    if periods := [period for period in target.scored_periods if period]:
        yield f"  Periods: {listed(periods)}. The one that ranks is {study.rank_on or periods[0]}."
    yield from _grouped(None, [(f"left out. {why}", _place(site, period)) for site, period, why in target.left_out])
    method, scales = target.groups[0].method, {group.method.transform.name for group in target.groups}
    comparison = COMPARISONS[method.compare].phrase
    scale = "" if scales == {"none"} else "; each site's fits are on a scale of its own"
    if scale and len(scales) == 1:
        scale = f"; fits are on the {SCALE_NAMES[method.transform.name]} scale"
    by_members = COMPARISONS[method.compare].members_measure if by_crps and method.is_default else None
    measure = built_in_measures()[by_members].label if by_members else method.rank_by.label
    yield f"  Runs are {comparison}, and ranked by {measure}{scale}."


def _on_files(study: TargetSettings, specs: list[RunSpec], sample: list[RunSpec], reader: SpecReader) -> Iterator[str]:
    for number, source in enumerate(study.sources):
        read = [spec for spec in sample if spec.source == number]
        total, files = (sum(len(spec.files) for spec in some if spec.source == number) for some in (specs, read))
        role = "Simulations" if number < len(study.simulations) else "References"
        yield f"{role}: {source.path} matches {count(total, 'file')}" + f", of which {files} were read" * (
            files < total
        )
        described = []
        for spec in read:
            with suppress(OSError), OpenFiles(study.folder, spec.files) as opened:  # or it is listed as set aside
                own = study.completed(source)
                own = own.model_copy(update={"by": own.member}) if own.member and not own.holds_many else own
                text = reader.description(opened.files, spec, own)
                described.append((text, " at ".join([spec.name, *spec.sites[:1]])))
        yield from _grouped(None, described)


def _on_outcome(
    runs: list[EvaluatedRun], target: Target, shared: list[SharedPoints | str], sampled: bool
) -> Iterator[str]:
    failed = {(run.name, run.evaluation.field): run.evaluation.reason for run in runs if run.evaluation.reason}
    names, costs, aside = sorted({run.name for run in runs if not run.is_reference}), [], []
    for number, (group, points) in enumerate(zip(target.groups, shared, strict=True)):
        place = group.label
        if isinstance(points, str):
            yield f"{place} would be left out: {points}"
            continue
        reasons = {name: why for (name, field), why in failed.items() if field in (group.field, ALL_FIELDS)}
        reasons |= points.incomplete | _failures_at(runs, target, number)
        ranked, usable, at = (
            [name for name in names if name not in reasons],
            group.point_set.size,
            place and f" ({place})",
        )
        if number < SITES_SHOWN * max(len(target.periods), 1):
            yield (
                f"{place and f'{place}: '}{'Of the runs read, ' if sampled else ''}{len(ranked):,} would be ranked on "
                f"{points.size:,} of the {usable:,} usable observed points: "
                f"{_some(ranked)}."
            )
        costs += [
            (f"lacks {total:,} of the points that most runs have", name + at) for name, total in points.costs.items()
        ]
        aside += [(reason, name + at) for name, reason in reasons.items()]
    yield from _grouped("Runs that cost shared points", costs)
    yield from _grouped("Would be set aside", aside)


def _failures_at(runs: list[EvaluatedRun], target: Target, group: int) -> dict[str, str]:
    field = target.groups[group].field
    at = target.groups_of_field[field].index(group)
    own = {run.name: run.evaluation.failures for run in runs if run.evaluation.field == field}
    return {name: failures[at] for name, failures in own.items() if failures and failures[at]}


def _on_members(runs: list[EvaluatedRun]) -> Iterator[str]:
    """A run's members may differ between its sites."""
    runs = [run for run in runs if run.evaluation.members]
    yield from _grouped("Members", [(count(_usable_members(run), "member"), run.name) for run in runs])
    lost = [(reason, f"{label} of {run.name}") for run in runs for label, reason in _members(run).items() if reason]
    yield from _grouped("Members that would be set aside", lost)


def _members(run: EvaluatedRun) -> dict[str, str]:
    """Return each member's label, and why it is set aside at any group."""
    found = {} if run.evaluation.members else {"": ""}
    for reasons in map(json.loads, dict.fromkeys(run.evaluation.members)):
        found |= {label: found.get(label) or reason for label, reason in reasons.items()}
    return found


def _usable_members(run: EvaluatedRun) -> int:
    return list(_members(run).values()).count("")


def _some(names: list[str]) -> str:
    """A name that is made of parameters holds commas of its own."""
    return listed([f"({name})" if ", " in name and names[1:] else name for name in names], NAMES_SHOWN)


def _place(site: str, period: str) -> str:
    return ", ".join(filter(None, (site, period)))


def _grouped(title: str | None, remarks: list[tuple[str, str]]) -> Iterator[str]:
    """Each distinct remark once, with the runs that it is about."""
    names = defaultdict(list)
    for remark, name in dict.fromkeys(remarks):
        names[remark].append(name)
    if names and title:
        yield f"{title}:"
    for remark in sorted(names, key=lambda remark: -len(names[remark]))[:GROUPS_SHOWN]:
        yield f"  {_some(names[remark])}: {remark}"
    if len(names) > GROUPS_SHOWN:
        yield f"  and {len(names) - GROUPS_SHOWN:,} other kinds"
