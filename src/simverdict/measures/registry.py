"""The measures, each with all that is known of it. A module of this package adds one with `@measure`."""

import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.pair import Influence, Pair
from simverdict.measures.sums import MOMENTS, Means, Statistic

PAIRED, DISTRIBUTION, BOTH = ("paired",), ("distribution",), ("paired", "distribution")
EVENTS, CLASSES = ("events",), ("classes",)


@dataclass(frozen=True, kw_only=True)
class MeasureFacts:
    """What tables, sentences and figures need of a measure. It is stored with results, so it holds no function."""

    name: str  # its column, and its value of `rank_by`
    label: str  # as in a sentence
    title: str  # as in a methods paragraph
    meaning: str
    best: Literal["low", "high"] | None = None
    units: Literal["data", "%"] | None = None
    compares: tuple[str, ...] = PAIRED  # the comparisons in which it is defined
    ranks: tuple[str, ...] = ()  # and those that it can rank
    perfect: float | None = None  # where the distance from this grows in step with a run's errors
    power: float | None = None  # where that distance is this power of a mean loss
    degree: int | None = None  # of an error measure: over the observed SD, it is this power of a relative error
    follows_transform: bool = False  # a named transform applies when it ranks
    on_fitted_scale: bool = False  # its column is on the scale of the fits
    rescales: bool = False  # it forgives bias and scale, so the best run need not be the closest
    second_opinion: bool = False  # the verdict says whether the lead holds under it
    needs: Literal["members", "uncertainty", "interval", "grid"] | None = None  # without which its column is empty
    of_ratios: bool = False  # it divides by the observed mean, and so means something only with a true zero
    is_count: bool = False  # of points, so that it adds up over sites
    own: bool = False  # written by the user

    @property
    def proportional(self) -> bool:
        """Whether the measure tells how many times another's errors a run has."""
        return self.perfect is not None or self.power is not None or self.degree is not None

    @property
    def sign(self) -> int:
        """The factor that turns a score into a number of which less is better."""
        return -1 if self.best == "high" else 1


@dataclass(frozen=True, kw_only=True)
class Measure(MeasureFacts):
    """A measure: additive `statistics`, and a `finish` from their means to a value for each run.

    One that cannot add up, such as a user's function, is `whole`, and its finish gets the group's whole `Pair`.
    """

    finish: Callable[[Any], Floats]
    statistics: tuple[Statistic, ...] = ()
    whole: bool = False
    loss: Statistic | None = None  # where the value is the mean of this to the `power`
    stated_influence: Callable[[Pair], Influence] | None = None  # where it does not follow from the finish
    as_error: Callable[[Floats, Floats], Floats] | None = None  # from scores and counts, where `perfect` will not do

    def compute(self, pair: Pair) -> Floats:
        """Return the measure's value for each run of the pair."""
        return self.finish(pair if self.whole else pair.means(self.statistics))

    def influence(self, pair: Pair) -> Influence:
        """Return what the ties need: each block's sum of the loss, or else its influence on the value."""
        if self.stated_influence:
            return self.stated_influence(pair)
        return Influence(pair.sums(self.loss)[0]) if self.loss else pair.jackknife(self.finish, self.statistics)

    def facts(self) -> MeasureFacts:
        """Return the measure without its functions, so that it can be stored."""
        return MeasureFacts(**{each.name: getattr(self, each.name) for each in fields(MeasureFacts)})

    def errors(self, scores: Floats, counts: Floats) -> Floats:
        """Put scores on the scale on which gaps are tested: less is better, and 0 is perfect if anything is."""
        return self.as_error(scores, counts) if self.as_error else self.sign * (scores - (self.perfect or 0))


_REGISTRY: dict[str, Measure] = {}


def measure(
    *, pointwise: bool = False, influence: Callable[[Pair], Influence] | None = None, **facts: Any
) -> Callable[[Callable[..., Floats]], Measure]:
    """Register a function as a measure, under its name. The first paragraph of its docstring is its meaning.

    The function is the finish, from the `Means` of its `statistics`, which are its `loss` or else the moments, unless
    given. A `pointwise` function is itself the loss, and the measure is its mean to the `power`. A `whole` function
    gets the `Pair`, and must state its `influence` if it can rank.
    """

    def register(function: Callable[..., Floats]) -> Measure:
        parts: dict[str, Any] = {"finish": function, "statistics": () if facts.get("whole") else MOMENTS}
        if "loss" in facts:
            parts["statistics"] = (facts["loss"],)
        if pointwise:
            parts = {"finish": partial(_mean_loss, function, facts["power"]), "statistics": (function,)}
            parts["loss"] = function
        found = Measure(**described(function, facts) | parts | facts, stated_influence=influence)
        _REGISTRY[found.name] = found
        return found

    return register


def _mean_loss(loss: Statistic, power: float, means: Means) -> Floats:
    return np.power(means[loss], power)


def described(function: Callable[..., Any], facts: dict[str, Any]) -> dict[str, Any]:
    """Return the facts that follow from a function's name and docstring, and from the facts that were given."""
    label = facts.get("label") or function.__name__
    meaning = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
    ranks = facts.get("compares", PAIRED) if facts.get("best") else ()
    return {"name": function.__name__, "label": label, "title": label, "meaning": meaning, "ranks": ranks}


@cache
def built_in_measures() -> dict[str, Measure]:
    """Return every measure that a module of this package registers, by name."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    # In an order that does not depend on which module was imported first.
    return dict(sorted(_REGISTRY.items()))
