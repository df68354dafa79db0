"""The ranking as the page lists it: columns that explain themselves, with numbers rounded to their uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from simverdict.report.numbers import ABSENT, briefly, count, digits_across, number, to_decimals
from simverdict.report.story import Story
from simverdict.stats.arrays import Floats, Ints
from simverdict.stats.checks import STATUSES

PARAMETERS_SHOWN, MOST_PARAMETERS = 3, 8
LEADING = 20  # runs whose errors set a column's decimals
FIGURE_SPACE, POINT_SPACE = "\u2007", "\u2008"
SCORES = {
    "rmse": "Root mean square error. Lower is better.",
    "mae": "Mean absolute error. Lower is better.",
    "kge": "Kling-Gupta efficiency (2009), from the correlation and the ratios of the SDs and means. 1 is perfect.",
    "regression_aic": "AIC of the observations regressed on the run, which forgives bias and scale. Lower is better.",
    "cramer": "The squared area between the run's distribution function and the observed one, less what chance alone "
    "would give, so it can fall a little below zero. Lower is better.",
    "aic": "AIC of the observations under a normal curve with the run's mean and SD. Lower is better.",
}

Cells = tuple[list[str], Ints]  # the distinct texts, in rising order, and each row's among them or −1


@dataclass(frozen=True)
class Column:
    title: str
    meaning: str
    cells: Cells
    units: str | None = None
    kind: str = "number"  # or "text", or "name"
    extra: bool = False  # hidden until all columns are asked for

    def text(self, row: int) -> str:
        texts, codes = self.cells
        return texts[codes[row]] if row < codes.size and codes[row] >= 0 else ABSENT


def list_columns(story: Story) -> list[Column]:
    everyone = np.arange(len(story.names))
    return [
        Column("Rank", "Best first. Runs with the same score share a rank.", _written(story.column("rank"), count)),
        Column("Run", "Its name, and whether it is tied with the best.", (story.names, everyone), kind="name"),
        *_scores(story),
        *_measures(story),
        *_fit(story),
        *_tests(story),
        *_parameters(story),
    ]


def for_script(story: Story, columns: list[Column]) -> dict[str, Any]:
    """Every row, compactly. As a column's texts are in order, the script sorts numbers by their codes."""
    return {
        "columns": [_packed(column.cells) for column in columns],
        "standing": _packed(_texts(pd.Series(story.standing))),
        "reason": _packed(_texts(story.ranking["reason"])),
    }


def _packed(cells: Cells) -> dict[str, list]:
    return {"texts": cells[0], "codes": cells[1].tolist()}


def _scores(story: Story) -> list[Column]:
    errors, units = story.column("gap_se"), story.score_units
    score, gap = story.column("score"), story.column("gap")
    title = story.measure[0].upper() + story.measure[1:]
    columns = [
        Column(title, SCORES[story.findings.method.rank_by] + " It decides the rank.", _to(score, errors), units)
    ]
    if story.scored > 1:
        columns.append(Column("Gap", "How far the score is behind the best run's.", _to(gap, errors), units))
    if (errors > 0).any():
        meaning = "The standard error of the gap, allowing for correlation between neighbouring points."
        columns.append(Column("±\u00a0SE", meaning, _to(np.where(errors > 0, errors, np.nan), errors), units))
    return columns


def _measures(story: Story) -> list[Column]:
    units, method = story.units, story.findings.method
    bias = _to(story.column("bias"), story.findings.measures["bias_se"])
    columns = [Column("Bias", "The run's mean minus the observed mean.", bias, units)]
    if story.paired:
        nse = "Nash-Sutcliffe efficiency: 1 is perfect, and 0 is no better than the observed mean."
        columns.append(Column("NSE", nse, _efficiency(story.column("nse"))))
        if method.rank_by != "kge":
            columns.append(Column("KGE", SCORES["kge"], _efficiency(story.column("kge")), extra=True))
        for name in ("rmse", "mae"):
            if name != method.rank_by or method.score_is_transformed:
                meaning = f"{SCORES[name]} In the data's own units."
                columns.append(Column(name.upper(), meaning, _to(story.column(name)), units, extra=True))
    shifts = "The mean distance between the run's quantiles and the observed ones."
    widest = "Kolmogorov-Smirnov distance: the widest gap between the two distribution functions, from 0 to 1."
    return [
        *columns,
        Column("Wasserstein", shifts, _to(story.column("wasserstein")), units, extra=story.paired),
        Column("KS", widest, _to(story.column("ks")), extra=story.paired),
    ]


def _fit(story: Story) -> list[Column]:
    line = "the observations regressed on the run" if story.paired else "the line through the quantile-quantile plot"
    slope = _fixed(story.column("slope"), 2)
    columns = [
        Column("Slope", f"Of {line}. A perfect run has 1.", slope, story.scale, extra=True),
        Column(
            "R²", f"Of {line}. It ignores bias and scale.", _efficiency(story.column("r2")), story.scale, extra=True
        ),
    ]
    if not story.findings.method.rank_by.endswith("aic"):
        meaning = "AIC above the lowest. It takes points to be independent, so it does not decide ties."
        columns.append(Column("ΔAIC", meaning, _fixed(story.column("delta_aic"), 1), story.scale, extra=True))
    return columns


def _tests(story: Story) -> list[Column]:
    margin = " ".join(filter(None, [number(story.summary["margin"]), story.units]))
    passed = (story.column("mean_equivalent") + 2 * story.column("spread_equivalent")).astype(np.int64)
    meaning = (
        f"Whether the data show, at {story.level} confidence, that the run's mean is within {margin} of the observed "
        "mean, and that its SD is 0.8 to 1.25 times the observed SD."
    )
    failed = (story.findings.statuses == STATUSES.index("fail")).sum(axis=1).astype(float)
    return [
        Column("Equivalent in", meaning, (["neither", "mean", "SD", "mean, SD"], passed), kind="text"),
        Column("Failed checks", "How many of the checks it fails. They never change a rank.", _written(failed, count)),
    ]


def _parameters(story: Story) -> list[Column]:
    names = story.ranking.columns[story.ranking.columns.get_loc("beats_baseline") + 1 :]
    meaning = "From the parameter table." + " ranking.csv has more of them." * (len(names) > MOST_PARAMETERS)
    columns = []
    for index, name in enumerate(names[:MOST_PARAMETERS]):
        values, sweep = story.ranking[name], story.summary["parameters"].get(name)
        cells = _parameter(values.to_numpy(dtype=float, na_value=np.nan), sweep["swept"]) if sweep else _texts(values)
        kind = "number" if sweep else "text"
        columns.append(Column(name, meaning, cells, kind=kind, extra=index >= PARAMETERS_SHOWN))
    return columns


def _parameter(values: Floats, swept: list[float]) -> Cells:
    digits = digits_across(swept)
    return _written(_rounded(values, digits - 1 - _exponents(values)), partial(briefly, most=digits))


def _texts(values: pd.Series) -> Cells:
    codes, distinct = pd.factorize(values)
    return [str(each) for each in distinct], codes


def _written(values: Floats, write: Callable[[float], str]) -> Cells:
    codes, distinct = pd.factorize(values, sort=True)
    return [write(value) for value in distinct.tolist()], codes


def _exponents(values: Floats) -> Floats:
    sizes = np.abs(values)
    return np.floor(np.log10(sizes, out=np.full(sizes.shape, np.nan), where=np.isfinite(sizes) & (sizes > 0)))


def _rounded(values: Floats, decimals: Floats) -> Floats:
    factor = 10.0 ** np.clip(np.nan_to_num(decimals), -250, 250)
    return np.rint(values * factor) / factor


def _to(values: Floats, errors: Floats | None = None) -> Cells:
    """To the second digit of each one's error, or the first where that evens out the column; else to three digits."""
    three_digits = 2 - _exponents(values)
    by_error = 1 - _exponents(np.zeros(values.size) if errors is None else errors)
    if np.isnan(by_error).all():
        return _fixed(values, _usual(three_digits))
    usual = _usual(by_error)
    decimals = np.where(np.isnan(by_error), np.fmax(usual, three_digits - 1), np.clip(usual, by_error - 1, by_error))
    return _cells(values, np.fmin(decimals, np.where(np.isnan(by_error), 3, 7) + three_digits), usual)


def _usual(decimals: Floats) -> float:
    """What most of the leaders need, and at least what the first does."""
    leading = decimals[np.isfinite(decimals)][:LEADING]
    return float(max(leading[0], np.quantile(leading, 0.25, method="higher"))) if leading.size else 0.0


def _efficiency(values: Floats) -> Cells:
    """Enough decimals to tell the leaders from a perfect 1."""
    return _fixed(values, float(np.clip(_usual(1 - _exponents(1 - values)), 2, 6)), digits=6)


def _fixed(values: Floats, decimals: float, digits: int = 4) -> Cells:
    """With these decimals, or fewer for a value so large that it would get more than these digits."""
    size = _exponents(values)
    most = np.where(size >= 7, 2 - size, np.maximum(digits - 1 - size, 0))
    return _cells(values, np.fmin(most, decimals), decimals)


def _cells(values: Floats, decimals: Floats, usual: float) -> Cells:
    known = ~np.isnan(values)
    pairs, which = np.unique(_pairs(values, decimals)[known], return_inverse=True)
    codes = np.full(values.size, -1)
    codes[known] = which
    return [_aligned(pair.real, int(pair.imag), int(usual)) for pair in pairs.tolist()], codes


def _pairs(values: Floats, decimals: Floats) -> np.ndarray:
    """Each rounded value with its decimals as one complex number, as those sort by value first."""
    pairs = _rounded(values, decimals).astype(complex)
    pairs.imag = decimals
    return pairs


def _aligned(value: float, decimals: int, usual: int) -> str:
    """Padded on the right, so that decimal points stand under one another."""
    text = to_decimals(value, decimals) if abs(value) < np.inf else number(value)
    if "e" in text or not 0 < usual <= 6:
        return text
    written = len(text.partition(".")[2])
    return text + POINT_SPACE * (not written) + FIGURE_SPACE * (usual - written)
