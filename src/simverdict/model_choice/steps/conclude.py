"""The last step of a choice between two models: the summary, the provenance, the figures and the page."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from simverdict.cache.build import BuildFolder
from simverdict.cache.provenance import write_provenance
from simverdict.model_choice.inference import COMBINED
from simverdict.model_choice.page.plot_data import Pattern, PlotData, summary_of
from simverdict.model_choice.page.write import write_report
from simverdict.model_choice.patterns import canonical_statistics, share_spanned
from simverdict.model_choice.review import Review
from simverdict.model_choice.steps.plan import QUESTION, Input, rounds
from simverdict.storage import load_record, write_json

CLOUD_DRAWS = 1_500


def conclude(plan: Path) -> None:
    """Test the two models of a build, and write its summary, provenance, figures and page."""
    build = BuildFolder(plan.parent)
    plot_data = _of_pattern(build) if build.study.kind == "point_pattern" else _of_draws(build)
    write_json(build.results / "summary.json", summary_of(plot_data), indent=1)
    planned = rounds(build)
    reused = sum(each.reused for each in planned)
    write_provenance(
        build.results,
        settings=build.study.settings(),
        inputs={file.path: file.sha256 for file in map(Input._make, build.plan["inputs"])},
        evaluated=sum(len(each.entries) for each in planned) - reused,
        reused=reused,
    )
    write_report(build.results, plot_data)


def _of_draws(build: BuildFolder) -> PlotData:
    from simverdict.model_choice.steps.draws import review_draws

    return _findings(build, review_draws(build))


def _of_pattern(build: BuildFolder) -> PlotData:
    from simverdict.model_choice.steps.points import samples_of

    asked, samples = load_record(build.folder / QUESTION), samples_of(build)
    review = asked.next_round(samples)[0]
    patterns = {sample.chain.name: sample.patterns for each in samples for sample in each}
    simulated = {name: patterns[review.pool.nearest(fit.theta).name] for name, fit in review.fits.items()}
    statistics = {
        name: np.array([canonical_statistics(points, asked.geometry) for points in three])
        for name, three in simulated.items()
    }
    pattern = Pattern(asked.points, asked.geometry, simulated, statistics, share_spanned(asked.points, asked.geometry))
    return replace(_findings(build, review), pattern=pattern)


def _findings(build: BuildFolder, review: Review) -> PlotData:
    pool, question, rng = review.pool, review.question, np.random.default_rng(build.study.seed)
    shown = [name for name in review.fits if name != COMBINED or len(question.tested) == 2]
    return PlotData(
        review=review,
        clouds={name: rng.choice(pool.draws, CLOUD_DRAWS, p=pool.weights(review.fits[name].theta)) for name in shown},
        settings=build.study.settings(),
    )
