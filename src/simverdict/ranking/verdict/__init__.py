"""The verdict in plain words: which run is closest, which others could be, and whether it is close at all."""

from dataclasses import dataclass

from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.verdict import categories, closeness, leads, standing, unsure
from simverdict.ranking.verdict.blending import on_blend
from simverdict.ranking.verdict.cautions import Caution, cautions
from simverdict.ranking.verdict.closeness import Tone
from simverdict.ranking.verdict.closest import closest
from simverdict.ranking.verdict.headline import headline
from simverdict.ranking.verdict.parameters import on_band, sweep_advice, sweep_sentences
from simverdict.ranking.verdict.robustness import robustness
from simverdict.ranking.verdict.suspicions import suspicions
from simverdict.ranking.verdict.untied import noisy_leader, out_of_order


@dataclass(frozen=True)
class Verdict:
    """The answers of a study in sentences, kept apart so that the report can lay them out."""

    headline: str  # all that matters most, in at most 60 words
    lacking: str  # the runs that were lost through no fault of their own
    closest: str
    suspicions: list[str]  # that the data were misread
    ties: str
    closeness: str
    grade: str  # `closeness` in a few words
    tone: Tone
    cautions: list[str]  # those that could overturn the answer come first
    findings: list[str]  # facts that are no cause for doubt, such as the parameters' values
    robustness: str  # the other sites, periods, scales and measures at which the lead holds
    advice: list[str]  # for whoever set up the study

    @property
    def text(self) -> str:
        """All the sentences as one paragraph."""
        parts = [
            self.lacking,
            self.closest,
            *self.suspicions,
            self.ties,
            self.closeness,
            *self.cautions,
            *self.findings,
            self.robustness,
        ]
        return " ".join(filter(None, [*parts, *self.advice]))


def give_verdict(scorecard: Scorecard) -> Verdict:
    """Put the results of a study into words."""
    overall, references = scorecard.overall, scorecard.against_references
    order = leads.order_by_lead(overall)
    elsewhere = [each for other in scorecard.other_periods for each in standing.in_other_period(overall, other)]
    elsewhere += robustness(overall)
    spread = unsure.on_spread_of_members(overall)
    found = [
        order if isinstance(order, Caution) else None,
        *(each for each in elsewhere if isinstance(each, Caution)),
        noisy_leader(overall),
        standing.luck(scorecard),
        categories.few_events(overall),
        categories.rare_classes(overall),
        *cautions(overall),
        unsure.lost_members(overall),
        unsure.unequal_members(overall),
        *(each for each in spread if isinstance(each, Caution)),
        unsure.unscored_intervals(overall),
        unsure.on_intervals(overall, scorecard.other_periods),
        *standing.undefined_measures(overall),
        *leads.lacking_leads(scorecard),
        *standing.left_out(scorecard),
        standing.set_aside(overall),
        *standing.not_read(scorecard),
    ]
    findings = [
        *(each for each in spread if isinstance(each, str)),
        unsure.on_sample(overall),
        *sweep_sentences(scorecard.sweeps, scorecard.calibration),
        on_band(scorecard.calibration, overall.period),
        on_blend(scorecard.blend),
        standing.missing_parameters(scorecard),
    ]
    notes = [Caution(each) if isinstance(each, str) else each for each in found if each]
    grade, tone = closeness.grade(overall, references)
    suspected = suspicions(scorecard)
    return Verdict(
        headline=headline(scorecard, suspected, notes),
        lacking=standing.lost(scorecard),
        closest=_joined(closest(overall), categories.on_events(overall), unsure.on_members(overall)),
        suspicions=suspected,
        ties=_joined(standing.ties(overall), out_of_order(overall), order if isinstance(order, str) else None),
        closeness=_joined(
            closeness.describe(overall),
            standing.on_references(overall, references),
            unsure.on_error_bars(overall),
        ),
        grade=grade,
        tone=tone,
        cautions=[each.finding for each in notes],
        findings=[each for each in findings if each],
        robustness=_joined(*(each for each in elsewhere if isinstance(each, str))),
        advice=[each.advice for each in notes if each.advice] + sweep_advice(scorecard.sweeps, scorecard.calibration),
    )


def _joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))
