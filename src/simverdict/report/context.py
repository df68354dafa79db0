"""Everything that the report of a ranking is made from, and the words for it that its parts share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simverdict.data.arrays import Floats
from simverdict.data.numbers import percent
from simverdict.data.wording import listed, split_units
from simverdict.measures.comparisons import COMPARISONS
from simverdict.ranking.scoring.method import SCALE_NAMES
from simverdict.report.plot_data.collect import PlotData
from simverdict.report.plot_data.site import SiteData
from simverdict.report.plot_data.targets import TargetData

UNTIED_BY = {
    "gap": "its gap is too large for chance",
    "hopeless": "its errors are many times the best run's",
    "capped": "it is still behind when its worst stretches are forgiven",
    "ratio": "a lower bound on its error exceeds an upper bound on the best run's",
    "rival": "a tied run whose score is surer than the best run's clearly beats it",
    "undefined": "its score is undefined",
}
UNTELLING_NAMES = ("value", "values", "observed", "observations", "obs", "mean")


@dataclass(frozen=True)
class ReportContext:
    """The ranking, summary and plot data of a study, with one of its sites in focus."""

    plot_data: PlotData
    ranking: pd.DataFrame
    summary: dict[str, Any]
    settings: dict[str, Any]  # as resolved
    at: int = 0  # which of the sites that are looked at closely

    @property
    def site(self) -> SiteData:
        """The plot data of the site in focus."""
        return self.plot_data.sites[self.at]

    @property
    def target(self) -> TargetData:
        """The description of the target to which the site in focus belongs."""
        return self.plot_data.targets[self.site.target]

    def at_site(self, at: int) -> "ReportContext":
        """Return this context with another of the plotted sites in focus."""
        return self if at == self.at else replace(self, at=at)

    @property
    def is_combined(self) -> bool:
        """Whether the ranking combines several sites or targets."""
        return self.plot_data.scores is not None

    @property
    def where(self) -> str:
        """The label of the site in focus, as the end of a title; empty if there is only one."""
        return f": {self.site.label}" if self.is_combined else ""

    @cached_property
    def names(self) -> list[str]:
        """The name of the run in each row of the ranking."""
        return self.ranking["simulation"].tolist()

    @property
    def ranked(self) -> int:
        """The number of ranked runs."""
        return int(self.summary["ranked"])

    @property
    def scored(self) -> int:
        """The number of ranked runs and references, which come first in the ranking."""
        return self.plot_data.scored

    @cached_property
    def standing(self) -> np.ndarray:
        """Each row's standing: best, tied, other, reference, incomplete, failed or missing."""
        status = self.ranking["status"].to_numpy(dtype=str)
        first = (self.ranking["rank"] == 1).to_numpy(dtype=bool, na_value=False)
        tied = self.ranking["tied"].to_numpy(dtype=bool, na_value=False)
        return np.select([first, tied, status == "ranked"], ["best", "tied", "other"], status)

    def leads(self, row: int) -> str:
        """Return words to follow a run's name, such as " (leads in validation)", where there are several periods."""
        periods = [each.name for each in self.plot_data.periods if each.leader == row]
        periods = [self.summary["rank_on"]] * bool(row == 0 and self.plot_data.periods) + periods
        return f" (leads in {listed(periods, 3)})" if periods else ""

    def column(self, name: str) -> Floats:
        """Return a numeric column of the ranking, for the ranked runs and references."""
        return self.ranking[name].iloc[: self.scored].to_numpy(dtype=float, na_value=np.nan)

    @cached_property
    def most_members(self) -> int:
        """The largest number of members that a scored run has."""
        return int(np.nanmax(self.column("members"))) if "members" in self.ranking else 1

    @property
    def what_is_fitted(self) -> str:
        """Words for what the observations were regressed on: the run, or its members' mean."""
        return "the mean of the run's members" if self.most_members > 1 else "the run"

    @property
    def paired(self) -> bool:
        """Whether the site in focus was compared as numbers, point by point."""
        return self.site.method.compare == "paired"

    @property
    def has_numbers(self) -> bool:
        """Whether any target is compared as numbers, so that there are checks and tests of its mean and spread."""
        return any(COMPARISONS[each.compare].is_numeric for each in self.plot_data.targets)

    @property
    def names_all(self) -> bool:
        """Whether the ranked runs are few enough for a figure to list them all."""
        return bool(self.ranked - 1 in self.plot_data.named)

    @property
    def units(self) -> str | None:
        """The units of the site in focus, or None if it has none."""
        return None if self.site.units == "1" else self.site.units

    @property
    def variable(self) -> str | None:
        """The name of the compared variable, or None where it would tell a reader nothing."""
        return telling_name(self.target.name or self.site.variable, self.site.units)

    @property
    def quantity(self) -> str:
        """The variable, as the label of an axis."""
        return self.quantity_of(self.target, self.site.variable, self.site.units)

    @staticmethod
    def quantity_of(target: TargetData, variable: str, units: str | None) -> str:
        """Return the axis label for a target's variable, without its units."""
        name = telling_name(target.name or variable, units)
        if target.settings["anomaly"]:
            return f"{name} anomaly" if name else "Anomaly"
        return name or "Value"

    @property
    def measure(self) -> str:
        """The label of the measure that ranks."""
        return self.plot_data.measure.label

    @property
    def higher_is_better(self) -> bool:
        """Whether a higher score is a better one."""
        return self.plot_data.measure.best == "high"

    @property
    def scale(self) -> str | None:
        """Words for the scale of the fits, such as "log scale"; None if they are untransformed."""
        name = SCALE_NAMES.get(self.site.method.transform.name)
        return name and f"{name} scale"

    @property
    def fitted_units(self) -> str | None:
        """The units or scale of the values as they were fitted."""
        names = {"none": self.units, "log": "natural log", "sqrt": "square root"}
        return names.get(self.site.method.transform.name, self.scale)

    @property
    def score_units(self) -> str | None:
        """The units or scale of the score, if it has any."""
        method = self.site.method
        if self.is_combined:
            return self.units if self.plot_data.measure.units == "data" and method.score_has_units else None
        return self.units if method.score_has_units else self.scale if method.score_is_transformed else None

    @property
    def level(self) -> str:
        """The confidence level as text, such as "95%"."""
        return percent(self.summary["confidence"])


def telling_name(variable: str, units: str | None) -> str | None:
    """A variable's name without the units that are given beside it; None where it would tell a reader nothing."""
    name, own_units = split_units(variable)
    name = name if own_units and units else variable
    return None if not name or name.lower() in UNTELLING_NAMES else name


def capitalised(text: str) -> str:
    """Return a text with its first letter in upper case, unless that letter is not ASCII."""
    return text[:1].upper() + text[1:] if text[:1].isascii() else text  # χ has a capital like X


def bracketed(label: str, *details: str | None) -> str:
    """A label with its units, or whatever else there is to add."""
    given = ", ".join(filter(None, details))
    return f"{label} ({given})" if given else label
