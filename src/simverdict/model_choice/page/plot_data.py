"""What a choice between two models found, as summary.json and in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from simverdict.data.arrays import Floats
from simverdict.data.numbers import p_value
from simverdict.data.wording import listing
from simverdict.model_choice.inference import BOTH, NEITHER, DevianceTest
from simverdict.model_choice.patterns import Geometry
from simverdict.model_choice.review import Review

# Points that leave this much of the window empty at its sides, where this many were due, suggest a wrong window.
DOUBTFUL_SHARE_SPANNED, DOUBTFUL_POINTS_MISSING = 0.9, 30


@dataclass(frozen=True)
class Pattern:
    """The observed point pattern and its window, with patterns simulated from each fit."""

    observed: Floats
    geometry: Geometry
    simulated: dict[str, list[Floats]]  # three patterns for each model
    simulated_statistics: dict[str, Floats]  # a row for each of those
    share_spanned: float

    @property
    def has_empty_margins(self) -> bool:
        """Whether the points leave so much of the window's sides empty that the window may be wrong."""
        missing = len(self.observed) * (1 / self.share_spanned - 1)
        return self.share_spanned < DOUBTFUL_SHARE_SPANNED and missing > DOUBTFUL_POINTS_MISSING


@dataclass(frozen=True)
class PlotData:
    """All that the report and the summary of a model choice are made from."""

    review: Review
    clouds: dict[str, Floats]  # statistics drawn at each distinct fit
    settings: dict[str, Any]
    pattern: Pattern | None = None

    def misfits(self, model: str) -> dict[str, float]:
        """Return the statistics that a model does not reproduce, each with the observed value's distance in SDs."""
        return self.review.misfits(model)

    @property
    def standing(self) -> list[str]:
        """The models that pass the tests and also reproduce the data."""
        return self.review.standing


def summary_of(plot_data: PlotData) -> dict[str, Any]:
    """Return the content of summary.json for a model choice."""
    review, question = plot_data.review, plot_data.review.question

    def by_model(field: str) -> dict[str, dict[str, float]]:
        return {
            name: {question.statistics[at]: float(getattr(fit, field)[at]) for at in question.models[name].columns}
            for name, fit in review.fits.items()
        }

    return {
        "kind": plot_data.settings["kind"],
        "choice": review.choice,
        "verdict": " ".join([conclusion(review), *cautions(plot_data)]),
        "confidence": question.confidence,
        "statistics": dict(zip(question.statistics, question.observed.tolist(), strict=True)),
        "fits": by_model("theta"),
        "standard_errors": by_model("standard_errors"),
        "mc_errors": by_model("mc_errors"),
        "tests": {
            name: {field: getattr(test, field) for field in ("deviance", "mc_se", "df", "p", "p_chisq")}
            for name, test in review.tests.items()
        },
        "not_reproduced": {name: review.misfits(name) for name in review.fits},
        "too_short": [chain.name for chain in review.short],
        "draws": len(review.pool.draws),
    }


def conclusion(review: Review) -> str:
    """Write the sentences that say which model is chosen, with the evidence on each."""
    unfit = [name for name in review.passed if name not in review.standing]
    if not unfit:
        return _by_tests(review)
    said = [f"The {review.choice} model is chosen." if review.standing else "Neither model fits."]
    for name in review.question.rivals:
        test, far = review.tests.get(name), _misfit(review.misfits(name))
        if name in unfit:
            passes = f"passes the test ({_evidence(test)})" if test else "is the better of the two"
            said.append(f"The {name} model {passes}, but does not reproduce the data: for that model, {far}.")
        elif test is None:
            said.append(f"The larger {name} model is not clearly better.")
        else:
            outcome = "is not rejected" if name in review.passed else "is rejected"
            said.append(f"The {name} model {outcome} ({_evidence(test)}).")
    return " ".join(said)


def _misfit(missed: dict[str, float]) -> str:
    far = (f"{key} is {abs(sds):.0f} SDs too {'high' if sds > 0 else 'low'}" for key, sds in missed.items())
    return f"the observed {', '.join(far)}"


def _by_tests(review: Review) -> str:
    first, second = review.question.rivals
    said = {name: _evidence(test) for name, test in review.tests.items()}
    if len(said) == 1:
        (smaller,) = said
        larger = second if smaller == first else first
        if review.choice == smaller:
            return f"The {smaller} model stands: the larger {larger} model is not clearly better ({said[smaller]})."
        return (
            f"The {larger} model is chosen: the {smaller} model, a special case of it, is rejected ({said[smaller]})."
        )
    if review.choice == BOTH:
        return (
            f"Both models fit, and these data do not tell them apart: against the model that combines them, neither "
            f"{first} ({said[first]}) nor {second} ({said[second]}) is rejected."
        )
    if review.choice == NEITHER:
        return (
            f"Neither model fits: against the model that combines them, both {first} ({said[first]}) and {second} "
            f"({said[second]}) are rejected."
        )
    chosen, other = (first, second) if review.choice == first else (second, first)
    return (
        f"The {chosen} model fits and the {other} model does not: against the model that combines them, {other} is "
        f"rejected ({said[other]}) and {chosen} is not ({said[chosen]})."
    )


def cautions(plot_data: PlotData) -> Iterator[str]:
    """Yield a sentence for each doubt about the conclusion: a close call, files left out, or a wrong window."""
    review = plot_data.review
    for name in review.close_calls:
        level = 1 - review.question.confidence
        yield f"The test of {name} is too close to call: its p is within Monte Carlo error of {level:.3g}."
    if review.short and not plot_data.pattern:
        names = listing([chain.name for chain in review.short])
        yield f"Files too short to tell their own error were left out: {names}."
    if plot_data.pattern and plot_data.pattern.has_empty_margins:
        yield (
            f"The points span only {plot_data.pattern.share_spanned:.0%} of the window. If the rest was not surveyed, "
            "it passes for clustering: correct the window."
        )


def _evidence(test: DevianceTest) -> str:
    p = p_value(test.p)
    return f"deviance {test.deviance:.2f} ± {test.mc_se:.2f}, p {p if p.startswith('<') else f'= {p}'}"
