"""A column of numbers as text: rounded to their uncertainty, and aligned on the decimal point."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats, Ints
from simverdict.data.numbers import briefly, digits_across, number, to_decimals

LEADING = 20  # runs whose errors set a column's decimals
FIGURE_SPACE, POINT_SPACE = "\u2007", "\u2008"

Cells = tuple[list[str], Ints]  # the distinct texts, in rising order, and each row's among them or −1


def as_parameter(values: Floats, swept: list[float]) -> Cells:
    """Write a parameter's values with enough digits to tell the swept values apart."""
    digits = digits_across(swept)
    return written_by(_rounded(values, digits - 1 - _exponents(values)), partial(briefly, most=digits))


def as_texts(values: pd.Series) -> Cells:
    """Write values as plain text, in the order in which they first appear."""
    codes, distinct = pd.factorize(values)
    return [str(each) for each in distinct], codes


def written_by(values: np.ndarray, write: Callable[[Any], str]) -> Cells:
    """Write each distinct value once with `write`, and return the texts with each row's code."""
    codes, distinct = pd.factorize(values, sort=True)
    return [write(value) for value in distinct.tolist()], codes


def _exponents(values: Floats) -> Floats:
    sizes = np.abs(values)
    return np.floor(np.log10(sizes, out=np.full(sizes.shape, np.nan), where=np.isfinite(sizes) & (sizes > 0)))


def _rounded(values: Floats, decimals: Floats) -> Floats:
    factor = 10.0 ** np.clip(np.nan_to_num(decimals), -250, 250)
    return np.rint(values * factor) / factor


def to_errors(values: Floats, errors: Floats | None = None) -> Cells:
    """Round values to the first or second digit of their standard errors, or to three digits without any."""
    three_digits = 2 - _exponents(values)
    by_error = 1 - _exponents(np.zeros(values.size) if errors is None else errors)
    if np.isnan(by_error).all():
        return to_fixed(values, _usual(three_digits))
    usual = _usual(by_error)
    decimals = np.where(np.isnan(by_error), np.fmax(usual, three_digits - 1), np.clip(usual, by_error - 1, by_error))
    return _cells(values, np.fmin(decimals, np.where(np.isnan(by_error), 3, 7) + three_digits), usual)


def _usual(decimals: Floats) -> float:
    """Return the decimals that most of the leading runs need, and at least what the first run needs."""
    leading = decimals[np.isfinite(decimals)][:LEADING]
    return float(max(leading[0], np.quantile(leading, 0.25, method="higher"))) if leading.size else 0.0


def as_efficiency(values: Floats) -> Cells:
    """Write scores with enough decimals to tell the leading runs from a perfect 1."""
    return to_fixed(values, float(np.clip(_usual(1 - _exponents(1 - values)), 2, 6)), digits=6)


def to_fixed(values: Floats, decimals: float, digits: int = 4) -> Cells:
    """Write values with fixed decimals, or fewer where a value would get more than `digits` digits."""
    size = _exponents(values)
    most = np.where(size >= 7, 2 - size, np.maximum(digits - 1 - size, 0))
    return _cells(values, np.fmin(most, decimals), decimals)


def _cells(values: Floats, decimals: Floats, usual: float) -> Cells:
    pairs = _rounded(values, decimals).astype(complex)  # which sort by their real part first
    pairs.imag = decimals
    return written_by(pairs, lambda pair: _aligned(pair.real, int(pair.imag), int(usual)))


def _aligned(value: float, decimals: int, usual: int) -> str:
    """Write a value padded on the right, so that decimal points stand under one another."""
    text = to_decimals(value, decimals) if abs(value) < np.inf else number(value)
    if "e" in text or not 0 < usual <= 6:
        return text
    written = len(text.partition(".")[2])
    return text + POINT_SPACE * (not written) + FIGURE_SPACE * (usual - written)
