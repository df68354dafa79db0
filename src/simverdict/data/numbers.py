"""Numbers as a reader wants them: few digits, a true minus sign, and a dash where there is none."""

import math
from collections.abc import Sequence

ABSENT = "–"
MOST_DIGITS = 10


def number(value: float | None, digits: int = 3) -> str:
    """Write a number to `digits` significant digits. Under ten million, no digit before the point is dropped."""
    if value is None or not math.isfinite(value) or value == 0:
        return _plain(value)
    exponent = _exponent(value, digits)
    return to_decimals(value, digits - 1 - exponent if exponent >= 7 else max(digits - 1 - exponent, 0))


def rounded(value: float | None, error: float | None) -> str:
    """Write a number to the second significant digit of its `error`; to three digits if that is unknown or zero."""
    if value is None or error is None or not (math.isfinite(value) and math.isfinite(error) and error > 0):
        return number(value)
    decimals = 1 - _exponent(error, 2)
    if value:
        decimals = min(decimals, MOST_DIGITS - 1 - _exponent(value, MOST_DIGITS))
    return to_decimals(value, decimals)


def briefly(value: float, most: int = 6) -> str:
    """Write a number that someone chose, such as a parameter, with up to `most` digits and no trailing zeros."""
    if not math.isfinite(value) or value == 0:
        return _plain(value)
    digits = len(f"{abs(value):.{most - 1}e}".partition("e")[0].replace(".", "").rstrip("0"))
    return to_decimals(value, digits - 1 - _exponent(value, most))


def digits_across(ends: Sequence[float]) -> int:
    """Return how many significant digits tell apart values that differ by a thousandth of the range `ends`."""
    size, spread = max(map(abs, ends)), ends[1] - ends[0]
    return min(4 + max(int(math.log10(size / spread)), 0), MOST_DIGITS) if spread else 6


def in_steps(values: Sequence[float], *, grouped: bool) -> list[str]:
    """Write evenly spaced round numbers, such as an axis's ticks, with just the decimals that tell them apart.

    Unless they are `grouped`, numbers that could be years have no comma.
    """
    decimals, largest = -_exponent(values[1] - values[0], 1), max(map(abs, values))
    texts = [to_decimals(value, decimals, largest) if abs(value) > 10.0**-decimals / 2 else "0" for value in values]
    return texts if grouped or largest >= 2600 else [text.replace(",", "") for text in texts]


def with_error(value: float | None, error: float | None) -> str:
    """Write a number as `1.23 ± 0.45`, or alone if its error is unknown or zero."""
    known = error is not None and math.isfinite(error) and error > 0
    return f"{rounded(value, error)} ± {rounded(error, error)}" if known else number(value)


def with_units(value: float | None, units: str | None) -> str:
    """Write a number followed by its units, unless it has none or they are `1`."""
    return f"{number(value)} {units}" if units and units != "1" else number(value)


def p_value(p: float | None) -> str:
    """Write a p-value to two significant digits, or as `< 0.001`."""
    return "< 0.001" if p is not None and p < 0.001 else number(p, 2)


def count(total: float) -> str:
    """Write a count as a whole number with commas between the thousands."""
    return f"{total:,.0f}"


def percent(share: float) -> str:
    """Write a share as a percentage, such as `95%` for 0.95."""
    return f"{share * 100:.10g}%"


def _plain(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ABSENT
    return "0" if value == 0 else "∞" if value > 0 else "−∞"


def _exponent(value: float, digits: int) -> int:
    """The power of ten after rounding, so that 0.9996 to three digits counts as 1.00."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def to_decimals(value: float, decimals: int, like: float = 0.0) -> str:
    """Write a number to so many decimals; negative `decimals` round to tens, hundreds and so on.

    It takes an exponent if it is very large or small. If `like` is given, the size of that decides instead.
    """
    value = round(float(value), decimals) + 0.0
    if value == 0 and decimals > 6:
        return "0"
    if value and not 1e-4 <= abs(like or value) < 1e7:
        mantissa, _, power = f"{value:.{max(decimals + _exponent(value, 15), 0)}e}".partition("e")
        return f"{mantissa}e{int(power)}".replace("-", "−")
    return f"{value:,.{max(decimals, 0)}f}".replace("-", "−")
