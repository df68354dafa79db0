"""How runs will be measured: the settings with every `auto` resolved from the observations."""

from dataclasses import dataclass

from simverdict.errors import StudyError
from simverdict.measures.comparisons import COMPARISONS
from simverdict.measures.registry import Measure, MeasureFacts
from simverdict.measures.user import refuse_taken_names
from simverdict.regression.transform import Transform
from simverdict.study.messages import did_you_mean

SCALE_NAMES = {"sqrt": "square-root", "log": "log", "boxcox": "Box-Cox", "yeojohnson": "Yeo-Johnson"}


@dataclass(frozen=True)
class Method:
    """How runs are measured at one group."""

    compare: str
    transform: Transform
    rank_by: MeasureFacts
    named_transform: bool  # the user named it, so it applies to the ranking too
    variance: str | None
    is_default: bool = False  # the measure is that of `auto`, which CRPS replaces where runs have enough members
    true_zero: bool = False

    @property
    def is_pointwise(self) -> bool:
        """Whether each observed point has an error, so that there are fits, baselines and maps of errors."""
        return COMPARISONS[self.compare].is_pointwise

    @property
    def is_numeric(self) -> bool:
        """Whether values are amounts, and not events or classes, so that they have a mean, a spread and checks."""
        return COMPARISONS[self.compare].is_numeric

    @property
    def score_is_transformed(self) -> bool:
        """Whether the score that ranks is on the scale of the fits."""
        applies = self.named_transform if self.rank_by.follows_transform else self.rank_by.on_fitted_scale
        return applies and self.transform.name != "none"

    @property
    def score_has_units(self) -> bool:
        """Whether the score that ranks is in the data's units."""
        return self.rank_by.units == "data" and not self.score_is_transformed


def choose_measure(rank_by: str, compare: str, measures: dict[str, Measure]) -> Measure:
    """Return the measure that `rank_by` names, or stop with the reason why it cannot rank these data."""
    refuse_taken_names(compare, measures)
    allowed = [name for name, each in measures.items() if compare in each.ranks]
    measure = measures.get(COMPARISONS[compare].default_measure if rank_by == "auto" else rank_by)
    if measure and compare in measure.ranks:
        return measure
    if measure is None:
        cause = f"names no measure.{did_you_mean(rank_by, measures)}"
    elif measure.ranks:
        cause = _does_not_apply(compare, measure.ranks[0])
    elif measure.own:
        cause = 'needs to know which way is better. Put `@simverdict.measure(best="low")` or `"high"` above it.'
    else:
        cause = "is shown in the table, but cannot rank."
    raise StudyError(f"`rank_by: {rank_by}` {cause} These data can be ranked by {', '.join(allowed)}.")


def require_pairs(compare: str, setting: str) -> None:
    """Stop if a setting that needs paired numbers is used for any other comparison."""
    if compare != "paired":
        raise StudyError(f"`{setting}` {_does_not_apply(compare, 'paired')}")


def _does_not_apply(compare: str, needed: str) -> str:
    if not COMPARISONS[compare].is_numeric:
        return f"does not go with {compare}."
    if not COMPARISONS[needed].is_numeric:
        return f"is for {needed}. Set {'a `threshold`' if needed == 'events' else '`classes: true`'}."
    if compare == "paired":
        return "compares distributions, but these data are paired. Set `compare: distribution`."
    return (
        "needs paired data, but these are compared as distributions. Name the `key` that pairs them, "
        "or set `compare: paired` to pair by row."
    )
