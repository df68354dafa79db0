"""The message for draws that cannot carry a verdict: why not, and at which parameter values to simulate next."""

import csv
import io
from collections.abc import Iterator
from itertools import count

from simverdict.data.wording import listing, quote
from simverdict.model_choice.inference import COMBINED
from simverdict.model_choice.review import Need, Review

MIN_NEW_DRAWS = 2_000


def where_to_simulate(review: Review, parameters: str) -> str:
    """Return the message that says at which parameters further draws are needed."""
    causes = dict.fromkeys(_cause(review, need) for need in review.needs)
    draws = max(MIN_NEW_DRAWS, *(need.draws for need in review.needs))
    request = (
        f"Simulate about {draws:,} draws at each of these parameter values, each with a new seed, into files of "
        f"these names, and add the rows to {parameters}:"
    )
    return "\n".join(
        [
            " ".join(["No verdict yet.", *causes, *_short(review), *_limits(review), request]),
            *_rows(review),
            *_far(review),
        ]
    )


def _cause(review: Review, need: Need) -> str:
    model = "the combined model" if need.model == COMBINED else quote(need.model)
    if need.want == "length":
        return "Every file of draws is too short for how slowly its draws change, so their error cannot be known."
    if need.want == "reach":
        return f"The draws do not reach the fit of {model}."
    if need.want == "overlap":
        return f"The draws at the fit of {model} do not overlap with those at the combined model's."
    test = review.tests[need.model]
    return f"Monte Carlo error could turn the test of {model}: its deviance is {test.deviance:.2f} ± {test.mc_se:.2f}."


def _short(review: Review) -> Iterator[str]:
    if review.short and review.needs[0].want != "length":
        yield f"Too short to tell their own error, and so left out: {listing([chain.name for chain in review.short])}."


def _limits(review: Review) -> Iterator[str]:
    """Draws that meet an observed value and never pass it may have met the end of its range."""
    question = review.question
    for column in question.models[COMBINED].columns:
        draws, observed = review.pool.draws[:, column], question.observed[column]
        if observed in (draws.min(), draws.max()):
            side = "below" if observed == draws.min() else "above"
            yield (
                f"No draw of {quote(question.statistics[column])} is {side} the observed {observed:.10g}. If none "
                "can be, the maximum likelihood fit does not exist, and more draws will not help."
            )


def _rows(review: Review) -> list[str]:
    taken = {chain.name for chain in (*review.pool.chains, *review.short)}
    names = (name for number in count(1) if (name := f"next_{number}") not in taken)
    text = io.StringIO()
    rows = [[next(names), *(f"{value + 0.0:.10g}" for value in need.theta)] for need in review.needs]
    csv.writer(text, lineterminator="\n").writerows([["name", *review.question.statistics], *rows])
    return text.getvalue().splitlines()


def _far(review: Review) -> Iterator[str]:
    for need in review.needs:
        if need.heading is not None:
            guess = ", ".join(f"{value + 0.0:.4g}" for value in need.heading)
            yield (
                f"The fit of {quote(need.model)} is more than one such step away, roughly towards ({guess}). Going "
                "further saves rounds, where those values are valid."
            )
