"""The verdict in plain words: which run is closest, which others could be, and whether it is close at all."""

from dataclasses import dataclass

from simverdict.ranking.calibration.sweeps import sweep_advice, sweep_sentences
from simverdict.ranking.scorecard.scorecard import Scorecard
from simverdict.ranking.verdict import any_study, closeness, many_sites, one_site, unsure
from simverdict.ranking.verdict.caution import Caution
from simverdict.ranking.verdict.closeness import Tone
from simverdict.ranking.verdict.suspicions import suspicions
from simverdict.ranking.verdict.untied import noisy_leader, out_of_order


@dataclass(frozen=True)
class Verdict:
    closest: str
    suspicions: list[str]  # that the data were misread
    ties: str
    closeness: str
    grade: str  # `closeness` in a few words
    tone: Tone
    cautions: list[str]  # those that could overturn the answer come first
    robustness: str  # the other sites, periods, scales and measures at which the lead holds
    advice: list[str]  # for whoever set up the study

    @property
    def text(self) -> str:
        parts = [self.closest, *self.suspicions, self.ties, self.closeness, *self.cautions, self.robustness]
        return " ".join(filter(None, [*parts, *self.advice]))


def give_verdict(scorecard: Scorecard) -> Verdict:
    overall, references = scorecard.overall, scorecard.against_references
    if overall.is_combined:
        closest, (holds, fails), own = (
            many_sites.closest(overall),
            many_sites.robustness(overall),
            many_sites.cautions(overall),
        )
    else:
        ranking = overall.rankings[0]
        closest, (holds, fails), own = (
            one_site.closest(ranking),
            one_site.robustness(ranking),
            one_site.cautions(ranking),
        )
    periods = [any_study.in_other_period(overall, each) for each in scorecard.other_periods]
    found = [
        *(text for text, keeps_lead in periods if not keeps_lead),
        fails,
        noisy_leader(overall),
        any_study.luck(scorecard),
        *own,
        unsure.lost_members(overall),
        unsure.on_spread_of_members(overall),
        unsure.on_intervals(overall, scorecard.other_periods),
        *any_study.undefined_measures(overall),
        *any_study.left_out(scorecard),
        any_study.set_aside(overall),
        *sweep_sentences(scorecard.sweeps),
        any_study.missing_parameters(scorecard),
    ]
    cautions = [Caution(each) if isinstance(each, str) else each for each in found if each]
    grade, tone = closeness.grade(overall, references)
    return Verdict(
        closest=_joined(closest, unsure.on_members(overall)),
        suspicions=suspicions(scorecard),
        ties=_joined(any_study.ties(overall), out_of_order(overall)),
        closeness=_joined(
            closeness.of_many(overall) if overall.is_combined else closeness.of_one(overall),
            any_study.on_references(overall, references),
            unsure.on_error_bars(overall),
        ),
        grade=grade,
        tone=tone,
        cautions=[each.finding for each in cautions],
        robustness=_joined(*(text for text, keeps_lead in periods if keeps_lead), holds),
        advice=[each.advice for each in cautions if each.advice] + sweep_advice(scorecard.sweeps),
    )


def _joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))
