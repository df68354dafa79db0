"""The ranking as the page lists it: columns that explain themselves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simverdict.data.numbers import ABSENT, count, number
from simverdict.measures.registry import MeasureFacts
from simverdict.ranking.verdict.unsure import HONEST_SPREAD
from simverdict.regression.checks.judge import STATUSES
from simverdict.report.cells import Cells, as_efficiency, as_parameter, as_texts, to_errors, to_fixed, written_by
from simverdict.report.context import UNTIED_BY, ReportContext, capitalised

PARAMETERS_SHOWN, MOST_PARAMETERS, MOST_TARGETS = 3, 8, 6
# For each of UNTIED_BY.
RULE_NAMES = {
    "gap": "its gap",
    "hopeless": "huge errors",
    "capped": "usual errors",
    "ratio": "error bounds",
    "rival": "a tied run",
    "undefined": "no score",
}


@dataclass(frozen=True)
class Column:
    """One column of the page's ranking table: its heading, its explanation and its cells."""

    title: str
    meaning: str
    cells: Cells
    units: str | None = None
    kind: str = "number"  # or "text", or "name"
    extra: bool = False  # hidden until all columns are asked for

    def text(self, row: int) -> str:
        """Return the text of this column in a row, or a dash where it has none."""
        texts, codes = self.cells
        return texts[codes[row]] if row < codes.size and codes[row] >= 0 else ABSENT


def list_columns(context: ReportContext) -> list[Column]:
    """Return the columns of the page's ranking table, in order."""
    everyone = np.arange(len(context.names))
    return [
        Column("Rank", "Best first. Runs with the same score share a rank.", written_by(context.column("rank"), count)),
        Column("Run", "Its name, and whether it is tied with the best.", (context.names, everyone), kind="name"),
        *_scores(context),
        *_periods(context),
        *_members(context),
        *(_over_sites(context) if context.is_combined else _of_one_site(context)),
        *_parameters(context),
    ]


def for_script(context: ReportContext, columns: list[Column]) -> dict[str, Any]:
    """Pack every row for the page's script, which sorts numbers by the codes of their ordered texts."""
    return {
        "columns": [_packed(column.cells) for column in columns],
        "standing": _packed(as_texts(pd.Series(context.standing))),
        "reason": _packed(as_texts(context.ranking["reason"])),
    }


def _packed(cells: Cells) -> dict[str, list]:
    """Each code as the step from the one before, which is small in a column that the rank follows."""
    return {"texts": cells[0], "steps": np.diff(cells[1], prepend=0).tolist()}


def _scores(context: ReportContext) -> list[Column]:
    errors, units = context.column("gap_se"), context.score_units
    score, gap = context.column("score"), context.column("gap")
    rank_by = context.plot_data.measure
    meaning = f"{rank_by.meaning} It decides the rank, and {rank_by.best}er is better.".strip()
    columns = [Column(_title(rank_by), meaning, to_errors(score, errors), units)]
    if context.scored > 1:
        columns.append(Column("Gap", "How far the score is behind the best run's.", to_errors(gap, errors), units))
    if (errors > 0).any():
        meaning = f"An end of the gap's interval at {context.level} confidence. A tied run's interval reaches zero."
        for title, name in (("Gap at least", "gap_lower"), ("Gap at most", "gap_upper")):
            ends = np.where(errors > 0, context.column(name), np.nan)
            columns.append(Column(title, meaning, to_errors(ends, errors), units))
    rules = context.ranking["untied_by"].iloc[: context.scored].replace("", None)
    if causes := [f"“{RULE_NAMES[rule]}” if {cause}" for rule, cause in UNTIED_BY.items() if (rules == rule).any()]:
        meaning = f"Why it is not tied: {'; '.join(causes)}."
        unexplained = (rules.notna().to_numpy() & ~(context.column("gap_lower")[: context.scored] > 0)).any()
        columns.append(
            Column("Not tied by", meaning, as_texts(rules.map(RULE_NAMES)), kind="text", extra=not unexplained)
        )
    return columns


def _of_one_site(context: ReportContext) -> list[Column]:
    return [*_measures(context), *_fit(context), *_tests(context)] if context.has_numbers else _measures(context)


def _title(measure: MeasureFacts) -> str:
    return measure.label if measure.own else capitalised(measure.label)


def _measures(context: ReportContext) -> list[Column]:
    """Return a column for each defined measure. Only the usual few and the user's own are shown at first."""
    method, columns = context.site.method, []
    usual = (
        ("bias", "nse", *["cramer"] * (not context.is_combined)) if context.paired else ("bias", "wasserstein", "ks")
    )
    # These are defined only where the study asks for them.
    usual += ("chi2", "coverage", "width", "csi", "pod", "far", "frequency_bias", "fss", "accuracy", "kappa", "iou")
    for name, measure in sorted(context.plot_data.facts.items(), key=lambda item: item[0] not in usual):
        values = context.column(name) if name in context.ranking else np.full(1, np.nan)
        repeats_score = name == method.rank_by.name and not (method.score_is_transformed or context.is_combined)
        repeats_score |= name == "crps" and context.most_members == 1  # it is then the MAE
        if measure.on_fitted_scale or repeats_score or np.isnan(values).all():
            continue
        errors = None if context.is_combined else context.site.measures.get(f"{name}_se")
        cells = as_efficiency(values) if measure.perfect == 1 else to_errors(values, errors)
        if measure.is_count:
            cells = written_by(values, count)
        units, extra = context.units if measure.units == "data" else measure.units, not (name in usual or measure.own)
        meaning = measure.meaning or "The author's own measure."
        if name == "bias" and any(each.weights for each in context.plot_data.targets):
            meaning += " Both means are weighted."
        over = "sites and leads" if context.plot_data.leads else "sites"
        if context.is_combined and measure.is_count:
            meaning += f" This is its sum over the {over}."
        elif context.is_combined:
            units, meaning = (
                ", ".join(filter(None, ["median", units])),
                f"{meaning} This is its median over the {over}.",
            )
        columns.append(Column(_title(measure), meaning, cells, units, extra=extra))
    return columns


def _periods(context: ReportContext) -> list[Column]:
    meaning = f"The {context.measure} in another period, which does not decide the rank."
    return [Column(f"In {each.name}", meaning, to_errors(each.scores)) for each in context.plot_data.periods]


def _members(context: ReportContext) -> list[Column]:
    if context.most_members == 1:
        return []
    columns = [Column("Members", "How many of its members were scored.", written_by(context.column("members"), count))]
    if np.isfinite(ratio := context.column("spread_ratio")).any():
        meaning = (
            "The error that the members' scatter suggests, over that of their mean. It should be near 1: under "
            f"{number(1 / HONEST_SPREAD, 2)} they are too alike, and over {HONEST_SPREAD} they scatter too much."
        )
        columns.append(Column("Spread ratio", meaning, to_fixed(ratio, 2)))
    return columns


def _over_sites(context: ReportContext) -> list[Column]:
    scores = context.plot_data.scores
    assert scores is not None
    out_of, kinds = f"of {count(len(scores.labels))}", f"{scores.kind}s"
    columns = [
        Column(name, f"The {context.measure} for this target alone.", to_errors(values), context.measure)
        for name, values in list(scores.by_target.items())[:MOST_TARGETS]
    ]
    paired = sum(max(each.sites, 1) for each in context.plot_data.targets if each.compare != "distribution")
    if paired and context.plot_data.leads:
        paired = sum(context.plot_data.targets[at].compare != "distribution" for at in scores.targets)
    baseline = Column(
        "Beats baseline in",
        f"The number of {kinds} in which it is shown to do better than the baseline, a forecast that needs no model.",
        written_by(scores.beats_baseline.sum(axis=1), count),
        f"of {count(paired)}",
    )
    return [
        *columns,
        Column(
            "First in",
            f"The number of {kinds} in which it ranks first.",
            written_by(context.column("wins"), count),
            out_of,
        ),
        *[baseline] * bool(paired),
        *_measures(context),
    ]


def _fit(context: ReportContext) -> list[Column]:
    line = "the observations regressed on the run" if context.paired else "the line through the quantile-quantile plot"
    slope, r2 = to_fixed(context.column("slope"), 2), as_efficiency(context.column("r2"))
    columns = [
        Column("Slope", f"Of {line}. A perfect run has 1.", slope, context.scale, extra=True),
        Column("R²", f"Of {line}. It ignores bias and scale.", r2, context.scale, extra=True),
    ]
    if not context.site.method.rank_by.on_fitted_scale:
        meaning = "AIC above the ranked runs' lowest. It takes points to be independent, so it decides no ties."
        columns.append(Column("ΔAIC", meaning, to_fixed(context.column("delta_aic"), 1), context.scale, extra=True))
    return columns


def _tests(context: ReportContext) -> list[Column]:
    margin = " ".join(filter(None, [number(context.site.margin), context.units]))

    def outcomes(title: str, moment: str, limits: str) -> Column:
        codes = (context.column(f"{moment}_equivalent") + 2 * context.column(f"{moment}_differs")).astype(np.int64)
        meaning = f"Whether the data show, at {context.level} confidence, that it is within {limits}, or outside."
        return Column(title, meaning, (["undecided", "within", "outside"], codes), kind="text")

    failed = (context.plot_data.statuses == STATUSES.index("fail")).sum(axis=1).astype(float)
    return [
        outcomes("Mean", "mean", f"{margin} of the observed mean"),
        outcomes("SD", "spread", "0.8 to 1.25 times the observed SD"),
        Column(
            "Failed checks", "How many of the checks it fails. They never change a rank.", written_by(failed, count)
        ),
    ]


def _parameters(context: ReportContext) -> list[Column]:
    names = context.plot_data.parameters
    meaning = "From the parameter table." + " ranking.csv has more of them." * (len(names) > MOST_PARAMETERS)
    columns = []
    for index, name in enumerate(names[:MOST_PARAMETERS]):
        values, sweep = context.ranking[name], context.summary["parameters"].get(name)
        cells = (
            as_parameter(values.to_numpy(dtype=float, na_value=np.nan), sweep["swept"]) if sweep else as_texts(values)
        )
        kind = "number" if sweep else "text"
        columns.append(Column(name, meaning, cells, kind=kind, extra=index >= PARAMETERS_SHOWN))
    return columns
