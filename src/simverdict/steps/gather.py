"""The step that gathers: from the shards to the ranking, the tables and what the report shows."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from simverdict.cache.build import BuildFolder
from simverdict.cache.cached_runs import CachedRuns
from simverdict.cache.lookup import KnownDigests, UsedByCode
from simverdict.cache.provenance import record_changes, write_provenance
from simverdict.cache.run_index import RunIndex
from simverdict.cache.targets import StoredTarget
from simverdict.errors import StudyError
from simverdict.ranking.calibration.parameters import own_parameters, parameters_of
from simverdict.ranking.scorecard import tables
from simverdict.ranking.scorecard.absent import Expected
from simverdict.ranking.scorecard.overall import Overall
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.scorecard.turns import in_turns
from simverdict.ranking.sequence import rank_runs
from simverdict.ranking.verdict.summary import summarise
from simverdict.report.plot_data.collect import MANY_POINTS, collect_plot_data, records_of
from simverdict.report.tables import write_csv, write_csv_and_parquet
from simverdict.steps import cores_of_job
from simverdict.steps.ranking import PLOT_DATA, batches_in
from simverdict.steps.shared_points import first_round, questions_of, second_round
from simverdict.storage import save_record, write_json
from simverdict.study.replicates import Replicates, group_replicates
from simverdict.study.runs import RunSpec

POINTS_WORTH_A_CHILD = 1_500_000  # over all the rivals
LARGE_GROUP = 500_000  # points
DRAFT = f"draft_{PLOT_DATA}"  # the plot data take their name last, as the sign that the step is done


def gather(plan: Path) -> None:
    """Rank a build's evaluated runs, and write the tables, the JSON files and the data for the report."""
    build = BuildFolder(plan.parent)
    scorecard, store, first, second = scorecard_of(build)
    points = [each.observations.size for each in scorecard.overall.rankings]
    rivals = min(tables.rivals_tested(len(points)), scorecard.overall.ranked.size - 1)
    has_room = max(points) <= MANY_POINTS  # for a child to hold runs too
    rivals_are_long = has_room and sum(points) * rivals > POINTS_WORTH_A_CHILD
    records_are_long = has_room and max(points) > LARGE_GROUP
    with (
        in_turns(store.aside, _writing_tables(build.results, scorecard), True) as finish_tables,
        store.aside(lambda: _compare_rivals(build.results, scorecard.overall), rivals_are_long) as wait_for_rivals,
        store.aside(lambda: records_of(scorecard), records_are_long) as wait_for_records,
    ):
        write_json(build.results / "summary.json", summary := summarise(scorecard), indent=1)
        save_record(build.folder / DRAFT, collect_plot_data(scorecard, wait_for_rivals, wait_for_records))
        _write_provenance(build, store, [first, second], summary)
        finish_tables()
    if store.is_provisional:
        build.mark_provisional()
    (build.folder / DRAFT).replace(build.folder / PLOT_DATA)


def _compare_rivals(results: Path, overall: Overall) -> list[tables.Rivals]:
    best_first = overall.names(overall.ranked[: tables.RIVALS + 1])
    rivals = tables.rivals_at_each_site(overall.rankings, best_first)
    write_csv(results / "comparisons.csv", tables.comparisons_of(overall.rankings, best_first[0], rivals))
    return rivals


def _write_provenance(build: BuildFolder, store: CachedRuns, indexes: list[RunIndex], summary: dict[str, Any]) -> None:
    first = indexes[0]
    digests = {
        path: digest
        for number, spec in enumerate(first.specs)
        for path, digest in zip(spec.files, first.entry(number).digest.split(" "), strict=False)
    }
    write_provenance(
        build.results,
        settings=_resolved(build.study.settings(), summary),
        inputs=_used_by_code(build, indexes) | build.plan["inputs"] | digests,
        evaluated=len(store.evaluated),
        reused=len(store.digests) - len(store.evaluated),
        changes=record_changes(build, store.digests, summary["best"]),
    )


def scorecard_of(build: BuildFolder) -> tuple[Scorecard, CachedRuns, RunIndex, RunIndex]:
    """Rank a build's evaluated runs. Also returns their store, and where their first and second scores are."""
    questions, first = questions_of(build), first_round(build)
    shared, second = second_round(build, first)
    planned = (*build.searches(), build.folder / "plan.json", *build.reviews())
    new = {batch.name for path in planned for batch in batches_in(path)}
    store = CachedRuns(build.study, questions, first, second, shared, new, cores_of_job())
    return rank_runs(questions, store, _expected(build, first.specs)), store, first, second


def _expected(build: BuildFolder, specs: Sequence[RunSpec]) -> Expected:
    parameters = own_parameters(
        {spec.name: spec.parameters for spec in specs if spec.parameters and not spec.holds_many}
    )
    replicates: Replicates = {}
    if build.study.parameters:
        replicates, table = group_replicates(parameters_of(build.study), build.study.replicates)
        parameters.append(table)
    return Expected(parameters, replicates, build.plan["unfinished"])


def _used_by_code(build: BuildFolder, indexes: list[RunIndex]) -> dict[str, str]:
    """The files that the user's code imported or read. All results must be of one version of them."""
    records = [StoredTarget(*each).used for each in build.plan["targets"]]
    records += [index.entry(at).used or {} for index in indexes for at, place in enumerate(index.places) if place]
    now = UsedByCode(build.study, KnownDigests(build.cache))
    if changed := next((label for used in records for label in now.changed(used)), None):
        raise StudyError(f"{changed}, which your own code reads, changed while the study was running. Run it again.")
    return dict(sorted({label: digest for used in records for label, digest in used.items() if digest}.items()))


def _writing_tables(results: Path, scorecard: Scorecard) -> list[Callable[[], None]]:
    """Return a task for each table, with the longest first."""

    def write_fitted() -> None:
        for name, table in tables.fitted_tables(scorecard.calibration, scorecard.blend).items():
            write_csv(results / f"{name}.csv", table)

    return [
        lambda: write_csv_and_parquet(results / "scores.csv", tables.scores_of(scorecard.rankings)),
        lambda: write_csv(results / "diagnostics.csv", tables.diagnostics_of(scorecard.ranking_period)),
        lambda: write_csv(results / "members.csv", tables.members_of(scorecard.rankings)),
        lambda: write_csv(results / "coefficients.csv", tables.coefficients_of(scorecard.ranking_period)),
        lambda: write_csv_and_parquet(results / "ranking.csv", [scorecard.table]),
        write_fitted,
    ]


def _resolved(settings: dict[str, Any], summary: dict[str, Any]) -> dict[str, Any]:
    used = {name: summary[name] for name in ("compare", "transform", "rank_by", "margin", "rank_on") if summary[name]}
    return settings | used | {"transform_as_set": settings["transform"]}
