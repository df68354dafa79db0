"""The last step of a choice between two models: the summary, the provenance, the figures and the page."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from simverdict.engine.provenance import write_provenance
from simverdict.engine.stage import Stage
from simverdict.likelihood.inference import COMBINED, leftovers
from simverdict.likelihood.patterns import canonical_statistics, share_spanned
from simverdict.likelihood.review import Review
from simverdict.report.choice.findings import Findings, Pattern, summary_of
from simverdict.report.choice.page import write_report
from simverdict.steps.choice.planner import QUESTION, Input, rounds
from simverdict.storage import load_record, write_json

CLOUD_DRAWS = 1_500


def conclude(folder: Path) -> None:
    stage = Stage(folder)
    findings = _of_pattern(stage) if stage.study.kind == "point_pattern" else _of_draws(stage)
    write_json(stage.results / "summary.json", summary_of(findings), indent=1)
    planned = rounds(stage)
    reused = sum(each.reused for each in planned)
    write_provenance(
        stage.results,
        settings=stage.study.settings(),
        inputs={file.path: file.sha256 for file in map(Input._make, stage.plan["inputs"])},
        evaluated=sum(len(each.entries) for each in planned) - reused,
        reused=reused,
    )
    write_report(stage.results, findings)


def _of_draws(stage: Stage) -> Findings:
    from simverdict.steps.choice.draws import review_draws

    return _findings(stage, review_draws(stage))


def _of_pattern(stage: Stage) -> Findings:
    from simverdict.steps.choice.points import samples_of

    asked, samples = load_record(stage.folder / QUESTION), samples_of(stage)
    review = asked.next_round(samples)[0]
    patterns = {sample.chain.name: sample.patterns for each in samples for sample in each}
    simulated = {name: patterns[review.pool.nearest(fit.theta).name] for name, fit in review.fits.items()}
    statistics = {
        name: np.array([canonical_statistics(points, asked.geometry) for points in three])
        for name, three in simulated.items()
    }
    pattern = Pattern(asked.points, asked.geometry, simulated, statistics, share_spanned(asked.points, asked.geometry))
    return replace(_findings(stage, review), pattern=pattern)


def _findings(stage: Stage, review: Review) -> Findings:
    pool, question, rng = review.pool, review.question, np.random.default_rng(stage.study.seed)
    shown = [name for name in review.fits if name != COMBINED or len(question.tested) == 2]
    return Findings(
        review=review,
        leftovers={name: leftovers(pool, question, fit) for name, fit in review.fits.items()},
        clouds={name: rng.choice(pool.draws, CLOUD_DRAWS, p=pool.weights(review.fits[name].theta)) for name in shown},
        settings=stage.study.settings(),
    )
