"""A status and a sentence for each check of each run.

`p_value` is the classical one. The status rests on `adjusted_p`, which allows for dependence, and on the effect.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from simverdict.data.arrays import Bools, Floats, Ints
from simverdict.regression.checks import advice
from simverdict.regression.checks.features import FEATURES, GAP_THAT_MATTERS
from simverdict.regression.checks.neighbours import DIRECTIONS
from simverdict.regression.checks.record import FEWEST_POINTS, CheckRecord
from simverdict.regression.fit import FitRecord

QUESTIONS = advice.QUESTIONS
CHECKS = tuple(QUESTIONS)
STATUSES = ("pass", "warn", "fail", "unchecked")
EXTRAS = ("adjusted_p", "effective_size", "levene_f", "levene_p", "skewness", "kurtosis", "leverage", "max_leverage")

WARN_P, FAIL_P = 0.05, 0.01
MATTERS = {"linearity": 0.02, "independence": 0.2, "equal_variance": 1.5, "normality": 1.0}
COOK_WARNS, COOK_FAILS = 0.5, 1.0
LEAST_SPAN, MOST_MISSED = 0.6, 0.2


@dataclass
class _Findings:
    """The status, advice and numbers of one check, for all runs."""

    runs: int
    sentences: dict[str, int]  # shared by all checks: the code of each sentence used so far
    numbers: dict[str, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.status = np.zeros(self.runs, np.int8)
        self.advice: Ints = np.zeros(self.runs, np.int64)

    def say(self, where: Bools | int | slice, status: str, sentence: str) -> None:
        """Give the selected runs a status and a sentence, in place of any that they had."""
        self.status[where] = STATUSES.index(status)
        self.advice[where] = self.sentences.setdefault(sentence, len(self.sentences))

    def grade(self, matters: float, sentences: Sequence[str], among: Bools | bool = True, **words: str) -> None:
        """Give the runs `among` a status and one of four sentences, by their adjusted p-value and their effect."""
        p, large = self.numbers["adjusted_p"], np.abs(self.numbers["effect"]) >= matters
        outcomes = (np.ones(self.runs, bool), p < WARN_P, (p < WARN_P) & large, (p < FAIL_P) & large)
        for where, status, sentence in zip(outcomes, ("pass", "warn", "warn", "fail"), sentences, strict=True):
            self.say(where & among, status, sentence.format(**words))
        excused = ~(p < WARN_P) & (self.numbers["p_value"] < WARN_P)
        self.say(excused & among, "pass", advice.CHANCE.format(passed=sentences[0].format(**words), **words))

    def explain_undefined(self, checks: CheckRecord, otherwise: str = "constant") -> None:
        """Mark the runs whose statistic is undefined as unchecked, and say why."""
        undefined = np.isnan(self.numbers["statistic"])
        self.say(undefined, "unchecked", advice.UNCHECKED[otherwise])
        constant = checks.constant == 1
        reasons = {
            # A constant run still has residuals when paired, and they may lack neighbours.
            "constant": constant & (np.isnan(checks.normality_skewness) | (otherwise != "no_neighbours")),
            "few": checks.points < FEWEST_POINTS,
            "exact": checks.exact == 1,
        }
        for reason, holds in reasons.items():
            self.say(undefined & holds, "unchecked", advice.UNCHECKED[reason])


def judge(
    checks: CheckRecord,
    fits: FitRecord,
    *,
    compare: str,
    ranked_by_fit: bool = False,
    validity: str | None,
    describe_point: Callable[[int, int], str],
) -> pd.DataFrame:
    """Return the status, numbers and advice of each check of each run: eight rows a run.

    `describe_point` names a point, given the run's row and the point's index. `fits` is read only for paired data.
    """
    return _table(*_judge(checks, fits, compare, ranked_by_fit, validity, describe_point))


def statuses_of_checks(checks: CheckRecord, fits: FitRecord, compare: str) -> np.ndarray:
    """Return just the statuses that `judge` gives, as positions in STATUSES, `[run, check]`."""
    found, _ = _judge(checks, fits, compare, False, None, lambda run, point: "")
    return np.column_stack([each.status for each in found])


def _judge(
    checks: CheckRecord,
    fits: FitRecord,
    compare: str,
    ranked_by_fit: bool,
    validity: str | None,
    describe_point: Callable[[int, int], str],
) -> tuple[list[_Findings], list[str]]:
    runs, words = checks.points.size, advice.WORDS[compare] | (advice.RANKED_BY_FIT if ranked_by_fit else {})
    sentences: dict[str, int] = {}
    found = {check: _Findings(runs, sentences) for check in CHECKS}
    found["validity"].say(slice(None), "unchecked", validity or advice.VALIDITY_PROMPT)
    _representativeness(found["representativeness"], checks)
    _features(found["features"], checks, words)
    _independence(found["independence"], checks, words)
    _normality(found["normality"], checks, words)
    if compare == "paired":
        _linearity(found["linearity"], checks, words)
        _equal_variance(found["equal_variance"], checks, words, fits.reweighted == 1)
        _influence(found["influence"], checks, describe_point)
    else:
        for check in ("linearity", "equal_variance", "influence"):
            found[check].say(slice(None), "unchecked", advice.UNCHECKED["unpaired"])
    return list(found.values()), list(sentences)


def _table(found: list[_Findings], sentences: list[str]) -> pd.DataFrame:
    runs, blank = found[0].runs, np.full(found[0].runs, np.nan)

    def numbers(*names: str) -> dict[str, Floats]:
        return {name: np.array([each.numbers.get(name, blank) for each in found]).T.ravel() for name in names}

    said = pd.Categorical.from_codes(np.column_stack([each.advice for each in found]).ravel(), sentences)
    return pd.DataFrame(
        {
            "run": np.repeat(np.arange(runs), len(CHECKS)),
            "check": pd.Categorical.from_codes(np.tile(np.arange(len(CHECKS)), runs), CHECKS),
            "status": pd.Categorical.from_codes(np.column_stack([each.status for each in found]).ravel(), STATUSES),
            **numbers("statistic", "p_value", "effect"),
            "advice": said,
            **numbers(*EXTRAS),
        },
        copy=False,
    )


def _representativeness(found: _Findings, checks: CheckRecord) -> None:
    span, missed = checks.representativeness_span, checks.representativeness_missed
    found.numbers = {"statistic": span, "effect": missed}
    found.say(slice(None), "pass", advice.REPRESENTATIVENESS["pass"])
    found.say((span < LEAST_SPAN) | (missed > MOST_MISSED), "warn", advice.REPRESENTATIVENESS["warn"])


def _features(found: _Findings, checks: CheckRecord, words: dict[str, str]) -> None:
    simulated, p = checks.features_simulated, checks.features_p
    gap = simulated - checks.features_observed
    found.numbers = {"statistic": simulated, "p_value": p, "effect": gap, "adjusted_p": p}
    found.say(slice(None), "pass", advice.FEATURES_PASS.format(**words))
    for index, (feature, matters) in enumerate(zip(FEATURES, GAP_THAT_MATTERS, strict=True)):
        for difference, differs in (("too many", gap >= matters), ("too few", gap <= -matters)):
            sentence = advice.FEATURES_WARN.format(
                difference=difference, region=advice.FEATURE_REGIONS[feature], **words
            )
            found.say((checks.features_which == index) & differs & (p < WARN_P), "warn", sentence)
    found.explain_undefined(checks)


def _linearity(found: _Findings, checks: CheckRecord, words: dict[str, str]) -> None:
    f, terms = checks.linearity_f, checks.linearity_terms
    p = special.fdtrc(terms, checks.linearity_df, f)
    robust = special.fdtrc(terms, checks.linearity_robust_df, checks.linearity_robust_f)
    effect = checks.linearity_share
    found.numbers = {"statistic": f, "p_value": p, "effect": effect, "adjusted_p": np.fmax(p, robust)}
    found.grade(MATTERS["linearity"], advice.LINEARITY, True, **words)
    found.explain_undefined(checks, "two_values")


def _independence(found: _Findings, checks: CheckRecord, words: dict[str, str]) -> None:
    correlation, durbin_watson = checks.independence_correlation, checks.independence_durbin_watson
    found.numbers = {
        "statistic": np.where(np.isnan(durbin_watson), correlation, durbin_watson),
        "p_value": checks.independence_p,
        "effect": correlation,
        "adjusted_p": checks.independence_p,
        "effective_size": checks.independence_effective_size,
    }
    for index, direction in enumerate(DIRECTIONS):
        among = checks.independence_direction == index
        found.grade(MATTERS["independence"], advice.INDEPENDENCE, among, where=advice.WHERE[direction], **words)
    found.explain_undefined(checks, "no_neighbours")


def _equal_variance(found: _Findings, checks: CheckRecord, words: dict[str, str], reweighted: Bools) -> None:
    statistic, ratio = checks.equal_variance_bp, checks.equal_variance_ratio
    with np.errstate(invalid="ignore"):
        p = special.erfc(np.sqrt(statistic / 2))  # χ² on one degree of freedom, for which `chdtrc` is slow
    robust = special.fdtrc(1, checks.equal_variance_robust_df, checks.equal_variance_robust_f)
    levene, groups = checks.equal_variance_levene, checks.equal_variance_levene_groups
    left = checks.equal_variance_levene_points - groups
    found.numbers = {
        "statistic": statistic,
        "p_value": p,
        "effect": ratio,
        "adjusted_p": np.fmax(p, robust),
        "levene_f": levene,
        "levene_p": special.fdtrc(groups - 1, left, levene),
    }
    matters = MATTERS["equal_variance"]
    found.grade(matters, advice.EQUAL_VARIANCE, True, **words)
    found.grade(matters, (*advice.EQUAL_VARIANCE[:-1], advice.STILL_UNEQUAL), reweighted, **words)
    # Breusch-Pagan sees only a steady trend. Levene's test sees a bulge or a waist too.
    inflation = np.maximum(checks.equal_variance_levene_points / checks.independence_effective_size, 1)
    uneven = found.numbers["levene_p"] < FAIL_P
    uneven[uneven] = special.fdtrc(groups[uneven] - 1, left[uneven], (levene / inflation)[uneven]) < FAIL_P
    unseen = ~((found.numbers["adjusted_p"] < WARN_P) & (ratio >= matters))
    found.say(uneven & unseen & (checks.equal_variance_widest >= matters), "warn", advice.UNEVEN)
    found.explain_undefined(checks, "one_size")


def _normality(found: _Findings, checks: CheckRecord, words: dict[str, str]) -> None:
    skewness, kurtosis, log_p = checks.normality_skewness, checks.normality_kurtosis, checks.normality_log_p
    found.numbers = {
        "statistic": np.where(np.isnan(checks.normality_w), checks.normality_jarque_bera, checks.normality_w),
        "p_value": np.exp(log_p),
        "effect": np.maximum(np.abs(skewness), np.abs(kurtosis) / 2),
        # −2 log p is χ² on 2 degrees of freedom, which dependence inflates.
        "adjusted_p": np.exp(log_p / checks.normality_inflation),
        "skewness": skewness,
        "kurtosis": kurtosis,
    }
    skewed = np.abs(skewness) >= MATTERS["normality"]
    for shape, among in zip(advice.SHAPES, (skewed, ~skewed & (kurtosis > 0), ~skewed & (kurtosis <= 0)), strict=True):
        found.grade(MATTERS["normality"], advice.NORMALITY, among, shape=shape, **words)
    found.explain_undefined(checks)


def _influence(found: _Findings, checks: CheckRecord, describe_point: Callable[[int, int], str]) -> None:
    cook = checks.influence_cook
    found.numbers = {
        "statistic": cook,
        "effect": cook,
        "leverage": checks.influence_leverage,
        "max_leverage": checks.influence_max_leverage,
    }
    found.say(slice(None), "pass", advice.INFLUENCE_PASS)
    for status, flagged in (("warn", (cook > COOK_WARNS) & (cook <= COOK_FAILS)), ("fail", cook > COOK_FAILS)):
        for run in np.flatnonzero(flagged).tolist():
            point = describe_point(run, int(checks.influence_point[run]))
            found.say(run, status, advice.INFLUENCE[status].format(point=point))
    found.explain_undefined(checks)
