"""What a value is of its interval, by its CF cell methods, and from which finer values that can be made."""

from typing import NamedTuple

from simverdict.data import dates
from simverdict.data.field import Field
from simverdict.data.unit_text import as_rate

_PLURALS = {"mean": "means", "sum": "totals", "min": "minima", "max": "maxima", "point": "snapshots"}


class Method(NamedTuple):
    """The statistic that a value is, which may be one of daily values. Each is None where nothing is stated."""

    statistic: str | None
    of_daily: str | None = None

    def then(self, statistic: str, length: float) -> "Method":
        """Return what comes of taking a statistic of such values, each of which covers `length` milliseconds."""
        if self.statistic is None or self.statistic == statistic:
            return self
        if self.statistic == "point" or (self.statistic == "mean" and length <= dates.DAY):
            return Method(statistic, self.of_daily)
        if length == dates.DAY and not self.of_daily:
            return Method(statistic, self.statistic)
        return Method(f"{statistic} of {self.statistic}", self.of_daily)

    def __str__(self) -> str:
        own = _PLURALS.get(self.statistic, f"`{self.statistic}` values") if self.statistic else "values"
        return f"{own} of daily {Method(self.of_daily)}" if self.of_daily else own


def method_of(field: Field) -> Method:
    """Return what a field states of its values in time."""
    return Method(field.statistic, field.of_daily)


def as_converted(field: Field, *, totals: bool) -> str | None:
    """Return a field's statistic after its units are converted. A rate is a mean, unless it is made into `totals`."""
    if field.statistic in ("mean", "sum") and not field.of_daily and field.units and as_rate(field.units):
        return "sum" if totals else "mean"
    return field.statistic


def recipe(wanted: Method, held: Method, length: float) -> Method | None:
    """Return what to take of finer values, each of `length` milliseconds, to get the `wanted`; None if nothing will do.

    Its `of_daily` is what to take of each day first, if anything.
    """
    if wanted.statistic not in ("mean", "sum", "min", "max"):
        return None
    if wanted.of_daily and length < dates.DAY:
        return wanted if recipe(Method(wanted.of_daily), held, length) else None
    if held.statistic is None:
        return Method(wanted.statistic)
    if held.statistic == "mean" and wanted.statistic == "sum":  # without a rate, nothing says what it is a mean of
        return None
    made = held.then(wanted.statistic, length)
    return Method(wanted.statistic) if _plain(made) == _plain(wanted) else None


def _plain(method: Method) -> Method:
    """A daily mean is what a day's value is taken for anyway."""
    return Method(method.statistic) if method.of_daily == "mean" else method


def differ(ours: Method, theirs: Method) -> bool:
    """Return whether both sides state what their values are, and state different things."""
    return bool(ours.statistic and theirs.statistic) and _plain(ours) != _plain(theirs)
